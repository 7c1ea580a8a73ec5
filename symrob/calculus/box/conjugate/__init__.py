"""Integrating out the unknowns whose conditional densities are of a known family."""
