"""Functions and measures on a box of several unknowns."""
