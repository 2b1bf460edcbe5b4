"""The handlers of the commands in `model/commands.py`. They hold no state."""
