"""Is this change better, or no worse and cheaper? Two commits on the train pack, with no campaign."""
