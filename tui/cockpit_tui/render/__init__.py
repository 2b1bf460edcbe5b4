"""Items, Markdown and diffs as styled lines."""
