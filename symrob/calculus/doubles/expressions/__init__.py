"""SymPy expressions on arrays: one walk over the tree, and one table of functions.

`walk.Arithmetic` has a subclass for each kind of result: values and their logarithms in `arrays`,
bounds over boxes in `enclosures`, rounding errors in `rounding`, and balls in `precise_rows`.
"""
