"""A task of Inspect's as an assay."""
