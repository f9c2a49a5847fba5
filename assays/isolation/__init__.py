"""What the command and Python assays share: each episode runs its arm's code, from a clean start."""
