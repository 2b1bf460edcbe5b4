"""The built-in themes, installed as the package cockpit_themes."""
