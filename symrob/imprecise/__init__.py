"""Estimation from data that are known only to lie in sets (Cattaneo, 2015)."""
