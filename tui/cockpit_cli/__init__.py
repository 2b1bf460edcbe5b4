"""The cockpit command."""
