"""Git changes and worktrees."""
