"""Integrals over some unknowns, as functions of the one that is left.

`nodes` write them in SymPy, `conditional` evaluates them on arrays by the rules of `quadrature`,
`fitting` puts series through those values, and `functions` hands the series to the line.
"""
