"""Sessions, items, requests, commands and errors: plain typed data, no I/O."""
