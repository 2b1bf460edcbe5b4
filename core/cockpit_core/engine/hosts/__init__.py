"""Other machines, as the engine that has them in its config sees them."""
