"""The session engine of Subagent Cockpit, and the client that reaches it."""

__version__ = "0.5.0"
