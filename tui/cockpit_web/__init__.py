"""The web page: HTML from the shared views, kept current by server-sent events."""
