"""The risk of any loss that is written in SymPy, found by search."""
