"""The drawer with the open chat's own settings."""
