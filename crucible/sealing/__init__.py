"""What follows a search: bundles, the sealed test and their verification."""
