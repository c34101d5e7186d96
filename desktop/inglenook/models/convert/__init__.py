"""Safetensors checkpoints to 16-bit GGUF, without torch."""
