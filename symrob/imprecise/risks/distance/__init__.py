"""The distance from a parametric model to the distributions that set-valued counts allow."""
