"""What tests share: a scratch lab, a scripted agent, an MCP caller and a terminal."""
