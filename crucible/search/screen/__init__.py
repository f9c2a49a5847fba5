"""The `screen` strategy: many edits are tried in each episode, and those that help are confirmed together."""
