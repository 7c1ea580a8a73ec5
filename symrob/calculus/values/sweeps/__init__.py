"""A formula over arrays of parameter values. Nothing here knows what the formula computes."""
