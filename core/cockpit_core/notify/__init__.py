"""Reach the operator from outside any cockpit: their own command, and a push."""
