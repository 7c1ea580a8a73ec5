"""Sets of priors, of utilities and of both, which grow with a size."""
