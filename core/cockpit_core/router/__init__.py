"""The user's MCP servers behind two tools."""
