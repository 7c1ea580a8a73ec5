"""Observations that are known only to lie in sets."""
