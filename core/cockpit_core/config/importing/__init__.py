"""Bring in the roles that people have written for Codex, Claude Code, OpenCode and Gemini."""
