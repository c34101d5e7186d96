"""Tools that a model may call: MCP servers, the connections to them, and built-in tools."""
