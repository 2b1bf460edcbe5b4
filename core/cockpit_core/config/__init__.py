"""Files to typed settings: profiles, role files, saved rules."""
