"""An integral over a box: by the rules as far as they reach, and then in doubles."""

import sympy as sp

from symrob.calculus.box.iterated import iterated_integral
from symrob.calculus.box.sobol import Points
from symrob.calculus.box.space import Box
from symrob.calculus.number import Number
from symrob.calculus.route import Route


def box_integral(route: Route, expression: sp.Expr, box: Box) -> Number:
    if expression == 0:
        return route.atom(sp.S.Zero)
    if (total := iterated_integral(route, expression, box)) is not None:
        return total
    return route.once(Points, box).integral(expression)
