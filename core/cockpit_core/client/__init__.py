"""Find or start the engine, call it, subscribe; the MCP relay."""
