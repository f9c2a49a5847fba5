"""One campaign: its file, set-up, frozen contract, measured episodes and status."""
