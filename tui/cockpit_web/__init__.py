"""The read-only cockpit in a browser. It needs the extra `web`."""
