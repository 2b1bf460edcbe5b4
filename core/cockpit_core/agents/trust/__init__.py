"""What a repository's own settings would make an agent run, and how to start it without that."""
