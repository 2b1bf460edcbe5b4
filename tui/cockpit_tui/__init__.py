"""The cockpit and the command line: two faces on the engine."""
