"""Git: checkpoints, diffs, undo, worktrees and merges. The engine uses `workspace.Workspace`."""
