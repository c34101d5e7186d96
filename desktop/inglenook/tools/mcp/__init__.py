"""MCP, through the official SDK. That takes seconds to import, so only a server's own thread imports this package."""
