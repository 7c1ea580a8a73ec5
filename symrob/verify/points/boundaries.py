"""Boundaries: expressions in the parameters at whose roots a formula may jump, kink or fail."""

from contextlib import suppress
from functools import partial
from itertools import combinations

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.scope import Point, Scope
from symrob.errors import SymrobError
from symrob.inputs.expressions import as_expression
from symrob.time_limit import OutOfTime, time_limit

STAIRCASES = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
SEARCH_SECONDS = 0.4  # for one boundary, so that dozens fit in the time of a verdict

# A staircase has too many steps to try them all. These are the likeliest, and one far out.
_STEPS = (0, 1, -1, 2, -2, 3, 10, -10, 1000)
_MAX_ROOTS = 20  # Each one costs three comparisons.
_NEAR = 12  # A staircase or a wave can be followed only so far: about two periods each way.


def kinks_of(node: sp.Basic) -> list[sp.Expr]:
    if isinstance(node, sp.Max | sp.Min):
        return [first - second for first, second in combinations(node.args, 2)]
    return [node.args[0]] if isinstance(node, sp.Abs | sp.sign | sp.Heaviside) else []


def staircases_of(expression: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose whole values it takes a step."""
    nodes = [node for node in sp.preorder_traversal(expression) if isinstance(node, STAIRCASES)]
    found = (n.args[0] / n.args[1] if isinstance(n, sp.Mod) else n.args[0] for n in nodes)
    return list(dict.fromkeys(found))


def switches_of(expression: sp.Basic) -> list[sp.Expr]:
    """Expressions at whose roots it may jump or kink."""
    found = [staircase - step for staircase in staircases_of(expression) for step in _STEPS]
    for node in sp.preorder_traversal(expression):
        found += [node.lhs - node.rhs] if isinstance(node, sp.Rel) else kinks_of(node)
    return found


def boundaries_of(expression: sp.Basic) -> list[sp.Expr]:
    """Its switches, and expressions at whose roots it may cease to be a real number."""
    found = switches_of(expression)
    for node in sp.preorder_traversal(expression):
        if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
            found.append(node.base)
        elif isinstance(node, sp.log | sp.gamma | sp.loggamma):
            found.append(node.args[0])
        elif isinstance(node, sp.asin | sp.acos | sp.atanh | sp.acosh | sp.erfinv):
            found += [node.args[0] - 1, node.args[0] + 1]
    return [x for x in dict.fromkeys(found) if x.free_symbols and not x.has(sp.oo, -sp.oo)]


def linear_root(expression: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Its root in x, if it is linear in that."""
    slope = expression.diff(x) if expression.is_polynomial(x) else sp.S.Zero
    return None if slope == 0 or slope.has(x) else -expression.xreplace({x: sp.S.Zero}) / slope


def roots_of(boundary: sp.Expr, x: sp.Symbol, others: Point) -> list[sp.Expr] | None:
    """In closed form where the rules give one, so that a point can lie exactly on the boundary.

    None means that they were not found.
    """

    def within(limit: sp.Expr, route: Route) -> sp.Tuple:
        f = Piecewise.of(route, boundary, x, (route.atom(-limit), route.atom(limit))).filled()
        edges = [stretch.upper for stretch in f.signs.stretches[:-1]]
        middle = max(len(edges) - _MAX_ROOTS, 0) // 2
        return sp.Tuple(*map(route.express, edges[middle : middle + _MAX_ROOTS]))

    if boundary.is_polynomial() and (root := linear_root(boundary, x)) is not None:
        return [root] if (root := root.xreplace(others)).is_finite else []
    for limit in (sp.oo, sp.Integer(_NEAR)):
        with suppress(SymrobError, OutOfTime), time_limit(SEARCH_SECONDS):
            found = as_sympy(partial(within, limit), Scope(bindings=others), closed=True)
            return [as_expression(root, "point") for root in found if abs(root) < 1e100]
    return None
