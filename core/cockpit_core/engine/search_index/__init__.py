"""The index that tells a search which stored items it need not read. Losing it loses nothing."""
