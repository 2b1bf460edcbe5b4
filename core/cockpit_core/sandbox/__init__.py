"""Confine a program with bubblewrap. All of it reads the disk, so it belongs in a thread."""
