"""Integrals over a box, one variable at a time."""

from functools import lru_cache, partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.space import Box
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number, point_value
from symrob.calculus.number import Ends, Number
from symrob.calculus.route import NoClosedFormError, Route
from symrob.calculus.values.closed_forms import closed_form
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError

# Past these, the algebra takes longer than the quasi-random points would.
_MAX_TERMS = 200
_MAX_POWER = 6
_MAX_OPERATIONS = 60
_MAX_JOINED_VARIABLES = 3


def iterated_integral(route: Route, expression: sp.Expr, box: Box) -> Number | None:
    """The integral, if it splits into products of single integrals or its inner ones are closed."""
    ends = dict(zip(box.variables, box.ends, strict=True))
    return _over(route, expression, ends, box.constants)


def _over(
    route: Route, expression: sp.Expr, ends: dict[sp.Symbol, Ends], fixed: dict[sp.Symbol, Number]
) -> Number | None:
    total = route.atom(sp.S.Zero)
    for term in _separated(expression, list(ends)):
        value = _term(route, term, ends, fixed)
        if value is None:
            return None
        total = total + value
    return total


def _term(
    route: Route, term: sp.Expr, ends: dict[sp.Symbol, Ends], fixed: dict[sp.Symbol, Number]
) -> Number | None:
    if not ends:
        return point_value(route, term, fixed)
    *others, last = ends
    outer, inner = term.as_independent(last, as_Add=False)
    rest = {variable: ends[variable] for variable in others}
    if not inner.has(*others):
        function = Piecewise.of(route, inner, last, ends[last], fixed)
        if function.has_gaps:
            raise InputError(
                f"{inner} is not a real number on the whole domain. Restrict the states with "
                "domain=."
            )
        value = _term(route, outer, rest, fixed)
        return None if value is None else value * function.integral()
    limits = tuple((variable, *map(route.express, pair)) for variable, pair in ends.items())
    if (
        sp.count_ops(inner) > _MAX_OPERATIONS
        or len(ends) > _MAX_JOINED_VARIABLES
        or sp.Tuple(*limits).has(sp.Float)
        or inner.has(*fixed)
        or (inner.has(sp.Piecewise) and any(x > 30 for x in inner.atoms(sp.Integer)))
    ):
        return None
    closed = closed_integral(route.substituted(inner), limits)
    return None if closed is None else _over(route, outer * closed, rest, fixed)


@lru_cache(maxsize=256)
def closed_integral(
    expression: sp.Expr, limits: tuple[tuple[sp.Expr, ...], ...], given: Boolean = sp.true
) -> sp.Expr | None:
    """The integral in the last of (variable, lower, upper), with the others within theirs."""
    *others, (variable, lower, upper) = limits
    inside = [relation for x, a, b in others for relation in (x > a, x < b) if expression.has(x)]
    holds = sp.And(given, *inside)
    free = sp.Tuple(expression, holds, lower, upper).free_symbols - {variable}
    scope = Scope().extended(free, holds)
    try:
        return closed_form(
            partial(_integral, expression, variable, lower, upper), scope, search=False
        )
    except InputError:
        return None


def _integral(
    expression: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr, route: Route
) -> Number:
    f = Piecewise.of(route, expression, variable, (number(route, lower), number(route, upper)))
    if f.has_gaps:
        raise NoClosedFormError
    return f.integral()


def _separated(expression: sp.Expr, variables: list[sp.Symbol]) -> list[sp.Expr]:
    """Terms that sum to it, with sums and exponentials that join variables multiplied out."""
    if sum(expression.has(x) for x in variables) < 2:
        return [expression]
    base, power = expression.as_base_exp()
    if base is sp.E:
        return [sp.Mul(*map(sp.exp, _by_variable(_separated(power, variables), variables)))]
    if expression.is_Add:
        return [term for part in expression.args for term in _separated(part, variables)]
    if not (expression.is_Mul or (base.is_Add and power.is_Integer and 1 < power <= _MAX_POWER)):
        return [expression]
    terms = [sp.S.One]
    for factor in expression.args if expression.is_Mul else [base] * int(power):
        terms = list(
            sp.Add.make_args(
                sp.Add(*(t * part for t in terms for part in _separated(factor, variables)))
            )
        )
        if len(terms) > _MAX_TERMS:
            return [expression]
    return terms


def _by_variable(terms: list[sp.Expr], variables: list[sp.Symbol]) -> list[sp.Expr]:
    groups: dict[tuple[bool, ...], sp.Expr] = {}
    for term in terms:
        key = tuple(term.has(x) for x in variables)
        groups[key] = groups.get(key, sp.S.Zero) + term
    return list(groups.values())
