"""What the keys and the palette do: each `action_` method is one row of the keymap."""
