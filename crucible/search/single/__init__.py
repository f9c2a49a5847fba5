"""The plain strategy: one commit, one verdict."""
