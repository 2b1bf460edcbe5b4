"""MCP tools over the engine's commands."""
