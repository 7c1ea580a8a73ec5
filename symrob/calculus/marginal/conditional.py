"""The values of expressions that hold integrals, on arrays of doubles."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs
from symrob.calculus.functions.splitting import JUMPS
from symrob.calculus.marginal.nodes import Integrated, Mass, Mean, outermost
from symrob.calculus.marginal.quadrature import Quadrature, Range, Rows, Scaled
from symrob.calculus.values.sweeps.landmarks import landmarks

type Columns = dict[sp.Symbol, Doubles]  # of shapes that broadcast together

SWITCHES = (*JUMPS, sp.Abs, sp.Max, sp.Min)
_MAX_MARKS = 12  # each costs a panel. Only a long likelihood has more, and that is smooth.
_ROWS_AT_ONCE = 2000  # so that the arrays stay in the processor's cache


def evaluated(expression: sp.Expr, columns: Columns, tolerance: float) -> Scaled:
    """Its values, which are nan where it is undefined. Integrals aim for a relative tolerance."""
    with np.errstate(all="ignore"):
        if isinstance(expression, Integrated):
            return _integrated(expression, columns, tolerance)
        return _plain(expression, columns, tolerance)


def _plain(expression: sp.Expr, columns: Columns, tolerance: float) -> Scaled:
    f, symbols, nodes = _compiled(expression)
    inner = [_integrated(node, columns, tolerance) for node in nodes]
    arrays = [columns[s] for s in symbols] + [a for part in inner for a in part[:2]]
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    signs, logs = f(*arrays)
    errors = sum((part.errors for part in inner), np.zeros(()))
    return Scaled(*(np.broadcast_to(a, shape) for a in (logs, signs, errors)))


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


def _integrated(node: Integrated, columns: Columns, tolerance: float) -> Scaled:
    used = {s: x for s, x in columns.items() if s in node.free_symbols}
    shape = np.broadcast_shapes(*map(np.shape, used.values()))
    used = {s: np.broadcast_to(x, shape).ravel() if np.ndim(x) else x for s, x in used.items()}
    # What does not vary inside the integral is evaluated once, and not at every point.
    outside, weight = sp.S.One, node.weight
    if node.ranges:
        outside, weight = weight.as_independent(*node.ranges, as_Add=False)
    functions = (weight, node.quantity) if isinstance(node, Mean) else (weight,)
    limits = [
        (symbol, Range(*(_number(end, columns) for end in ends)))
        for symbol, ends in node.ranges.items()
    ]
    rule = _Iterated(functions, tolerance, is_nested=len(limits) > 1)
    logs, values, errors = rule.over(limits, used, int(np.prod(shape)))
    if isinstance(node, Mass):
        factor = _plain(outside, used, tolerance)
        found = logs[0] + factor.logs, values[0] * factor.values, errors[0] + factor.errors
    else:
        # Where nothing has weight, any finite mean will do.
        is_empty = logs[0] == -np.inf
        found = np.where(is_empty, -np.inf, logs[1] - logs[0]), values[1], errors.sum(axis=0)
    return Scaled(*(a.reshape(shape) for a in found))


def _number(end: sp.Expr, columns: Columns) -> float:
    symbols = list(end.free_symbols)
    return float(compiled(end, symbols)(*(columns[s] for s in symbols)) if symbols else end)


class _Iterated:
    """The integrals of a weight, and of its product with a quantity, one unknown at a time."""

    def __init__(self, functions: tuple[sp.Expr, ...], tolerance: float, is_nested: bool) -> None:
        self._functions, self._tolerance = functions, tolerance
        self._tries_trapezoid = is_nested and not sp.Tuple(*functions).has(*SWITCHES)

    def over(self, limits: list[tuple[sp.Symbol, Range]], columns: Columns, count: int) -> Scaled:
        """Each column is a number, or has `count` entries."""
        if not limits:
            return self._at(columns | {sp.Dummy(): np.zeros(count)})
        starts = range(0, count, _ROWS_AT_ONCE)
        chunks = (np.arange(k, min(k + _ROWS_AT_ONCE, count)) for k in starts)
        parts = [self._rows(limits, _taken(columns, rows), len(rows)) for rows in chunks]
        return Scaled(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))

    def _rows(self, limits: list[tuple[sp.Symbol, Range]], columns: Columns, count: int) -> Scaled:
        (symbol, span), *inner = limits

        def integrand(rows: Rows, x: Doubles) -> Scaled:
            points = _taken(columns, rows) | {symbol: x}
            if not inner:
                return self._at(points)
            flat = {
                s: np.broadcast_to(a, x.shape).ravel() if np.ndim(a) else a
                for s, a in points.items()
            }
            return Scaled(*(a.reshape(-1, *x.shape) for a in self.over(inner, flat, x.size)))

        marks = [
            np.broadcast_to(_plain_values(mark, columns), count)
            for mark in _marks(self._functions, symbol, frozenset(columns))
        ]
        rule = Quadrature(integrand, span, np.reshape(marks, (-1, count)).T, self._tolerance)
        return rule.integrals(self._tries_trapezoid)

    def _at(self, columns: Columns) -> Scaled:
        weight, *others = (_plain(f, columns, self._tolerance) for f in self._functions)
        # A weight may be lost to rounding at a far end. One that is negative counts as error.
        is_lost = np.isnan(weight.values) | ~(weight.logs < np.inf)
        errors = np.where(weight.values < 0, 1, weight.errors)
        parts = [Scaled(np.where(is_lost, -np.inf, weight.logs), weight.values, errors)]
        for logs, values, errors in others:
            # Where the quantity is undefined, all of the weight counts as error.
            is_known = (logs < np.inf) & ~np.isnan(values)
            logs = np.where(is_known, logs, 0) + parts[0].logs
            errors = np.where(is_known, errors + weight.errors, 1)
            parts.append(Scaled(logs, np.where(is_known, values, 0), errors))
        logs, values, errors = map(np.array, zip(*parts, strict=True))
        return Scaled(logs, np.where(logs > -np.inf, values, 0), errors)


def _taken(columns: Columns, rows: Rows) -> Columns:
    return {s: x[rows] if np.ndim(x) else x for s, x in columns.items()}


def _plain_values(expression: sp.Expr, columns: Columns) -> Doubles:
    symbols = list(expression.free_symbols)
    return compiled(expression, symbols)(*(columns[s] for s in symbols))


@lru_cache(maxsize=256)
def _marks(
    functions: tuple[sp.Expr, ...], symbol: sp.Symbol, known: frozenset[sp.Symbol]
) -> list[sp.Expr]:
    """Where the functions may kink or peak in this unknown. The kinks come first."""
    whole = sp.Tuple(*functions)
    found = landmarks(sp.Tuple(*whole.atoms(*SWITCHES)), symbol) + landmarks(whole, symbol)
    usable = (m for m in dict.fromkeys(found) if m.free_symbols <= known and not m.has(Integrated))
    return list(usable)[:_MAX_MARKS]
