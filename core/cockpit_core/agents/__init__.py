"""Agent processes, the ACP transport, and one adapter per vendor."""
