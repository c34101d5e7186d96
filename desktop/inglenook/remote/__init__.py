"""Another machine's OpenAI-compatible server, behind the same interface as the engine."""
