"""Simulated draws."""
