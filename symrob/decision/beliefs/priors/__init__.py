"""Priors in the forms that users bring."""
