"""Where a formula may jump, kink or fail.

A boundary is an expression in the parameters at whose roots it may. A hint is one that changes
wherever a quantity with no closed form may.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, islice

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import NoClosedFormError, Route
from symrob.calculus.symbolic.products import X
from symrob.calculus.symbolic.solvers import UnknownIntegral
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.rules import Dummies, under_rules
from symrob.calculus.values.scope import Point, Scope
from symrob.calculus.values.value import Value
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify.integrals import DefiniteIntegral
from symrob.verify.quantities import Quantity

STAIRCASES = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
SEARCH_SECONDS = 0.4  # for one boundary, so that dozens fit in the time of a verdict

# A staircase has too many steps to try them all. These are the likeliest, and one far out.
_STEPS = (0, 1, -1, 2, -2, 3, 10, -10, 1000)
_MAX_ROOTS = 20  # Each one costs three comparisons.
_NEAR = 12  # A staircase or a wave can be followed only so far: about two periods each way.
_READING_SECONDS = 1.0  # The rules have been through the formula once, and only fail again.
_MAX_FREQUENCIES = 200  # n waves have up to 3^n sums and differences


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


# Hints


def hints_of(quantity: Quantity) -> list[sp.Basic]:
    integrals = list(quantity.integrals.values())
    if quantity.is_result and quantity.form is None and quantity.value.parameters:
        integrals = _integrals_behind(quantity.value)
    hints = [hint for integral in integrals for hint in _of_integral(integral)]
    if quantity.integrals and quantity.outer is not None:
        nodes = quantity.outer.atoms(sp.Function, sp.Rel)
        hints += [node for node in nodes if not node.has(*quantity.integrals)]
    return list(dict.fromkeys(hints))


def searched_hints_of(quantity: Quantity) -> list[sp.Basic]:
    """A result's searched closed form, which is slow to get but may single out an integer."""
    value = quantity.value
    if quantity.is_result and quantity.form is None and any(s.is_integer for s in value.parameters):
        with suppress(InputError):
            return [] if value.exact is None else [value.exact]
    return []


def _integrals_behind(value: Value) -> list[DefiniteIntegral]:
    """Those that the rules could not do, as far as they are written in the parameters."""
    with suppress(NoClosedFormError, InputError), under_rules(value.scope, _READING_SECONDS):
        dummies = Dummies(value.scope)
        cases = dummies.explore(value.formula)
        unknowns = (unknown for case in cases for unknown in case.route.unknowns.values())
        parts = (sp.Tuple(u.form, X, *u.ends) for u in unknowns if isinstance(u, UnknownIntegral))
        found = [DefiniteIntegral(*part.xreplace(dummies.back)) for part in parts]
        return [each for each in found if each.parameters <= set(value.parameters)]
    return []


def _of_integral(integral: DefiniteIntegral) -> Iterator[sp.Basic]:
    integrand, x, lower, upper = integral
    inner = boundaries_of(integrand)
    inner += [power.exp + 1 for power in integrand.atoms(sp.Pow) if power.base.has(x)]
    phases = [call.args[0] for call in integrand.atoms(sp.exp, sp.sin, sp.cos)]
    inner += [phase.diff(x) for phase in phases if phase.is_polynomial(x)]
    places = [end for end in (lower, upper) if not end.is_infinite] or [sp.S.One]
    found = [upper - lower, *(each.xreplace({x: end}) for each in inner for end in places)]
    yield from (sp.sign(each, evaluate=False) for each in found if _is_usable(each))
    # Waves resonate where a sum or a difference of their frequencies is 0.
    beats = {-f if f.could_extract_minus_sign() else f for f in _beats(integrand, x)}
    yield from (sp.Eq(f, 0, evaluate=False) for f in sp.ordered(beats) if _is_usable(f))
    yield from (lower, upper)
    yield from (n for n in integrand.atoms(sp.Function) if not n.has(x) and n.free_symbols)


def _beats(node: sp.Basic, x: sp.Symbol) -> set[sp.Expr]:
    """The frequencies in x that it has once its products of waves are written as sums."""
    if not node.has(x) or not node.has(sp.sin, sp.cos, sp.sinc):
        return {sp.S.Zero}
    if isinstance(node, sp.sin | sp.cos | sp.sinc):
        # Phases such as m x² and 7 x² resonate just as m x and 7 x do.
        rate = sp.factor_terms(node.args[0].diff(x)).as_independent(x, as_Add=False)[0]
        return {sp.expand(rate), sp.expand(-rate)}
    if node.is_Pow and node.exp.is_Integer and 0 < node.exp < _MAX_FREQUENCIES:
        factors = [_beats(node.base, x)] * int(node.exp)
    elif node.is_Mul:
        factors = [_beats(factor, x) for factor in node.args]
    else:
        found = set().union(*(_beats(part, x) for part in node.args))
        # Any other function of a wave has its overtones, of which the first stand for the rest.
        return found if node.is_Add else {k * f for f in found for k in range(3)}
    sums = {sp.S.Zero}
    for factor in factors:
        sums = set(islice(sp.ordered({f + g for f in sums for g in factor}), _MAX_FREQUENCIES))
    return sums


def _is_usable(expression: sp.Expr) -> bool:
    return bool(expression.free_symbols) and not expression.has(sp.oo, -sp.oo, sp.zoo, sp.nan)
