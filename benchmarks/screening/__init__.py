"""The gain on held-out tasks for the episodes spent: `screen` and its rivals, on the same edits."""
