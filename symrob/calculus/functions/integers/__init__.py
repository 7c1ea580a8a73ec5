"""Functions, subsets and measures on a range of integers, which may be endless."""
