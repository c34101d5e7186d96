"""The user's tool servers: which there are, which run, and what may be called without asking."""
