"""Integrals over some unknowns, as functions of the one that is left.

`nodes` write them in SymPy, and `conditional` evaluates them on arrays. `frames` find where they
matter, `fitting` and `tails` follow their values, and `functions` hands the result to the line.
"""
