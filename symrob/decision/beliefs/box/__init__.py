"""Several real unknowns."""
