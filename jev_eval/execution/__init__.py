"""What every kind of study shares: its folder, its journal, its limits and its dispatcher."""
