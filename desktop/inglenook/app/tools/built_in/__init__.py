"""The tools that need no server: Python, the web and a folder."""
