"""Classes of utilities."""
