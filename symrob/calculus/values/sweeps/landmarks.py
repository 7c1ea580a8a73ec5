"""The places next to which an expression may have narrow features."""

from contextlib import suppress
from itertools import pairwise

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic.products import coefficients


def landmarks(expression: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """The zeros of the lines in x, and the vertices of the parabolas, that lie inside functions.

    Those that move with other symbols come first.
    """
    found = set()
    for node in expression.atoms(sp.Function, sp.Pow, sp.Min, sp.Max, sp.Rel):
        parts = [node.lhs - node.rhs] if isinstance(node, sp.Rel) else node.args
        if isinstance(node, sp.Min | sp.Max):
            parts = [first - second for first, second in pairwise(node.args)]
        for part in parts:
            if isinstance(part, sp.Expr) and part.has(x) and part.is_polynomial(x):
                with suppress(NoClosedFormError):
                    *lower, leading = coefficients(part, x)
                    if len(lower) in (1, 2):
                        found.add(-lower[-1] / (len(lower) * leading))
    return sorted(found, key=lambda mark: (mark.is_number, sp.default_sort_key(mark)))
