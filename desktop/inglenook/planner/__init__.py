"""The estimator's decisions, as pure functions: profile + machine + wishes -> plan."""
