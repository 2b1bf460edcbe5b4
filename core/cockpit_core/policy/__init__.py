"""Approval rules and shell splitting: pure functions."""
