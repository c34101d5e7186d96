"""What it means to ask a model for a reply, wherever the model runs."""
