"""The Tools page, and each chat's choice of tools."""
