"""Speed and memory, measured through the installed commands: `make bench`."""
