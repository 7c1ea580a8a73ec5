"""A formula over arrays of parameter values. Nothing here knows what the formula computes.

`sweep` and `scan` are the entries. `route` takes all the points through a formula at once.
"""
