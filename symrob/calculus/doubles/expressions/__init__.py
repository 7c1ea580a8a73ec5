"""SymPy expressions on arrays: one walk over the tree, in five arithmetics."""
