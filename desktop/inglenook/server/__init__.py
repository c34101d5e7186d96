"""The API for other programs, in the dialects of OpenAI, Anthropic and Ollama."""
