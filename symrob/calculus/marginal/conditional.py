"""The values of expressions that hold integrals, on arrays of doubles."""

from collections.abc import Callable, Hashable
from functools import lru_cache

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature.nested import integrals
from symrob.calculus.box.cubature.panels import ROUNDING, Sums
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs
from symrob.calculus.marginal.nodes import Integrated, Mean, outermost
from symrob.calculus.marginal.stable import stable

type Given = tuple[tuple[sp.Symbol, float], ...]  # the values of parameters

_CENTRE = sp.Dummy("centre", real=True)
_NOISY = 30  # times the tolerance: an error that is worth a second integral
_NESTED_TOLERANCE = 1e-11  # for two unknowns, where each further digit costs far more
_MAX_ROWS = 5000  # remembered for one integrand: those of several fits
_IN_RANGE = 600  # the logarithm of a number that a double holds


def evaluated(
    expression: sp.Expr, given: Given, state: sp.Symbol, points: Doubles, tolerance: float
) -> Sums:
    """Its values at the points, with integrals to a relative tolerance. A divergent one is nan."""
    columns = {symbol: np.full(points.size, x) for symbol, x in given} | {state: points.ravel()}
    with np.errstate(all="ignore"):
        found = _values(expression, columns, tolerance)
    return Sums._make(np.broadcast_to(x, points.size).reshape(points.shape) for x in found)


def _values(expression: sp.Expr, columns: dict[sp.Symbol, Doubles], tolerance: float) -> Sums:
    if isinstance(expression, Integrated):
        return _integrated(expression, columns, tolerance)
    f, symbols, nodes = _compiled(expression)
    inner = [_integrated(node, columns, tolerance) for node in nodes]
    parts = (x for found in inner for x in (found.logs, found.values))
    signs, logs = f(*(columns[s] for s in symbols), *parts)
    return Sums(signs, sum((found.errors for found in inner), np.zeros(())), logs)


@lru_cache(maxsize=256)
def _compiled(
    expression: sp.Expr,
) -> tuple[Callable[..., tuple[Doubles, Doubles]], list[sp.Symbol], list[Integrated]]:
    """A function of its symbols, and then of the two parts of each integral's value."""
    nodes = outermost(expression)
    parts = {node: (sp.Dummy(real=True), sp.Dummy(real=True)) for node in nodes}
    plain = expression.xreplace({node: sp.exp(log) * x for node, (log, x) in parts.items()})
    stand_ins = [symbol for pair in parts.values() for symbol in pair]
    symbols = list(plain.free_symbols - set(stand_ins))
    return compiled_in_logs(plain, symbols + stand_ins), symbols, nodes


def _integrated(node: Integrated, columns: dict[sp.Symbol, Doubles], tolerance: float) -> Sums:
    if not node.ranges:
        return _values(node.weight, columns, tolerance)
    limits = {
        symbol: (_number(lower, columns), _number(upper, columns))
        for symbol, (lower, upper) in node.ranges.items()
    }

    def integral(f: sp.Expr, columns: dict[sp.Symbol, Doubles]) -> Sums:
        outside, inside = f.as_independent(*limits, as_Add=False)
        inside = stable(inside, frozenset(s for s, ends in limits.items() if 0 in ends))
        used = {s: columns[s] for s in inside.free_symbols - limits.keys()}
        found, factor = (
            _remembered(inside, limits, used, tolerance),
            _values(outside, columns, tolerance),
        )
        errors = np.where(found.logs < np.inf, found.errors + factor.errors, np.nan)
        return Sums(found.values * factor.values, errors, found.logs + factor.logs)

    mass = integral(node.weight, columns)
    # A weight that is negative somewhere has an integral below that of its size.
    mass = mass._replace(errors=mass.errors + (np.abs(mass.values - 1) > 0.01 + mass.errors))
    is_empty = mass.logs == -np.inf
    if isinstance(node, Mean):
        found = _quotient(integral(node.quantity * node.weight, columns), mass)
        noisy = _NOISY * (tolerance if len(limits) == 1 else max(tolerance, _NESTED_TOLERANCE))
        centres = np.nan_to_num(found.values * np.exp(found.logs), posinf=0, neginf=0)
        if (found.errors > noisy).any() and (np.abs(found.logs) < _IN_RANGE).all():
            # About its mean, a quantity feels the weight's rounding only as much as it varies.
            size = max(map(len, columns.values()))
            around = columns | {_CENTRE: np.broadcast_to(centres, size)}
            rest = _quotient(integral((node.quantity - _CENTRE) * node.weight, around), mass)
            share = np.exp(rest.logs - found.logs)
            values = found.values + rest.values * share
            found = Sums(
                values, np.minimum(found.errors, rest.errors * share + ROUNDING), found.logs
            )
        # Where nothing has weight, any finite mean will do.
        mass, is_empty = found, is_empty | (found.logs == -np.inf)
    return Sums._make(np.where(is_empty, *pair) for pair in zip((0, 0, -np.inf), mass, strict=True))


def _remembered(
    f: sp.Expr,
    limits: dict[sp.Symbol, tuple[float, float]],
    columns: dict[sp.Symbol, Doubles],
    tolerance: float,
) -> Sums:
    """A double integral takes milliseconds, and all means divide by that of the same weight."""
    if len(limits) == 1 or not columns:
        return integrals(f, limits, columns, tolerance)
    symbols, tolerance = sorted(columns, key=str), max(tolerance, _NESTED_TOLERANCE)
    known = _rows(f, tuple(limits.items()), tolerance)
    if len(known) > _MAX_ROWS:
        known.clear()
    rows = list(zip(*(columns[s].tolist() for s in symbols), strict=True))
    if new := [row for row in rows if row not in known]:
        found = integrals(f, limits, dict(zip(symbols, np.array(new).T, strict=True)), tolerance)
        known |= dict(zip(new, np.array(found).T, strict=True))
    return Sums(*np.array([known[row] for row in rows]).T)


@lru_cache(maxsize=16)
def _rows(f: sp.Expr, limits: Hashable, tolerance: float) -> dict[tuple[float, ...], Doubles]:
    """A place for the integrals that are known."""
    return {}


def _quotient(total: Sums, mass: Sums) -> Sums:
    return Sums(total.values / mass.values, total.errors + mass.errors, total.logs - mass.logs)


def _number(end: sp.Expr, columns: dict[sp.Symbol, Doubles]) -> float:
    """The end of a range, which holds no symbols but parameters."""
    symbols = list(end.free_symbols)
    return float(compiled(end, symbols)(*(columns[s][0] for s in symbols)) if symbols else end)
