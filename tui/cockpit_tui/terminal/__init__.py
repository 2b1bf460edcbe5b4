"""The terminal itself: its modes, its keys, its pace, its clipboard and its bell."""
