"""The engine's process: socket, hello, start and stop."""
