"""llama.cpp: the inference thread, and the child processes that touch new things first."""
