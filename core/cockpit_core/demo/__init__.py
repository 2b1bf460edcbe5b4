"""The embedded ACP agent and its scene."""
