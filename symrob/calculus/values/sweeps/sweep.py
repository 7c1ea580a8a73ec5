"""A sweep: each point by a closed form, by two routes that agree there, or by its own solve."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows
from symrob.calculus.doubles.expressions.arrays import compiled, holds
from symrob.calculus.doubles.expressions.rounding import with_error
from symrob.calculus.doubles.expressions.walk import Columns
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError
from symrob.calculus.values.closed_forms import branches, derived
from symrob.calculus.values.conditions import known_conditions
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.rules import RULE_SECONDS, under_rules
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.sweeps.interpolation import FEWEST_POINTS, Solve, on_line, on_plane
from symrob.calculus.values.sweeps.route import BatchRoute, NoPointsLeftError
from symrob.display.progress import progress
from symrob.errors import InputError

Arrays = Mapping[sp.Symbol | str, ArrayLike]  # as a user gives it

_MAX_POINTS = 10_000_000  # each step of a closed form takes 80 MB for so many
_ROUNDING_LIMIT = 1e-11  # for a closed form's running error estimate, which is no strict bound
_SIGN_LIMIT = 1e-6  # the estimate is linear, so it saturates once few digits are left
_SHORT_CUTS_FROM = 40  # points; below that, any algebra costs more than it saves
_PROMISED_DIGITS = 9
_DIGITS = 12  # three to spare, for the series that pass through these values
_SECONDS_PER_SOLVE = 0.002  # about the least that one takes
_ALGEBRA_SECONDS = 1.0  # what a short cut may take besides, with SciPy's import
_MAX_MISSES = 3  # passes that serve hardly any points, before the rest are solved singly
_BATCH = 10_000  # points at once, each of which may need a grid of some hundred states


class Pass(NamedTuple):
    """The points that took one path through a formula, and their values: nan if it refused them."""

    rows: Rows
    values: Doubles


def seconds_worth(count: int, seconds_each: float = 0) -> float:
    """How long a short cut may take: hardly longer than the solves that it spares."""
    return _ALGEBRA_SECONDS + max(seconds_each, _SECONDS_PER_SOLVE) * count


class PointSolver:
    """A plain object, because Dask would hash a partial's arguments field by field, caches too."""

    def __init__(self, formula: Formula[Number], scope: Scope, symbols: list[sp.Symbol]) -> None:
        self.formula, self.symbols = formula, symbols
        self.scope = replace(scope, foreseen_digits=_DIGITS)

    def __call__(self, point: Iterable[float]) -> float:
        try:
            bound = self.scope.bind(dict(zip(self.symbols, map(float, point), strict=True)))
            least = min(_PROMISED_DIGITS, bound.reach.least_digits)
            found = estimate(self.formula, bound, _DIGITS).require(least)
        except InputError:
            return math.nan
        return 0.0 if found.is_bound else float(found.value)

    def in_doubles(self, points: Doubles, seconds_each: float = 0) -> Iterator[Pass]:
        """Unchecked values, for as many points as can be had in the time that each is worth."""
        for start in range(0, len(points), _BATCH):
            rest, misses = np.arange(start, min(start + _BATCH, len(points))), 0
            while len(rest) >= FEWEST_POINTS and misses < _MAX_MISSES:
                columns = dict(zip(self.symbols, points[rest].T, strict=True))
                try:
                    with under_rules(self.scope, seconds_worth(len(rest), seconds_each)):
                        route = BatchRoute(self.scope.bindings, columns)
                        rows, values = self._one_pass(route)
                except NoClosedFormError:
                    return
                if len(rows):
                    yield Pass(rest[rows], values)
                misses += len(rows) < FEWEST_POINTS
                rest = rest[np.sort(np.concatenate([rows[:0], *route.postponed]))]

    def _one_pass(self, route: BatchRoute) -> Pass:
        """The pass that most of the route's points take."""
        try:
            with np.errstate(all="ignore"):
                for check in self.scope.checks:
                    check(route)
                if any(route.sign(margin(route)) < 0 for margin in self.scope.margins):
                    raise InputError("The preference does not hold.")
                values = route.doubles(self.formula(route))
        except InputError:
            return Pass(route.rows, np.full(len(route.rows), np.nan))
        except NoPointsLeftError:
            return Pass(route.rows[:0], np.empty(0))
        return Pass(route.rows[~np.isnan(values)], values[~np.isnan(values)])


def sweep(
    formula: Formula[Number], scope: Scope, mapping: Arrays, executor: Executor | None = None
) -> Doubles:
    """The values at the broadcast points, and NaN where the problem is not well posed."""
    symbols, points, shape = _points(scope, mapping)
    values = np.full(len(points), np.nan)
    todo = np.flatnonzero(np.isfinite(points).all(axis=1))
    solver = PointSolver(formula, scope, symbols)

    def solve(nodes: Doubles) -> Iterator[float]:
        return executor.map(solver, nodes) if executor else map(solver, nodes)

    with progress(len(todo), "points") as advance:
        short_cuts = scope.reach.closed_forms and len(todo) >= _SHORT_CUTS_FROM
        for short_cut in (_by_closed_form, partial(_by_two_routes, solve)) if short_cuts else ():
            solved = np.zeros(len(todo), dtype=bool)
            for rows, found in short_cut(solver, points[todo]) if len(todo) else ():
                values[todo[rows]], solved[rows] = found, True
                advance(len(rows))
            todo = todo[~solved]
        for row, value in zip(todo, solve(points[todo]), strict=True):
            values[row] = value
            advance(1)
    return values.reshape(shape)


def _points(scope: Scope, mapping: Arrays) -> tuple[list[sp.Symbol], Doubles, tuple[int, ...]]:
    symbols = [scope.parameter(key) for key in mapping]
    if missing := [str(symbol) for symbol in scope.free if symbol not in symbols]:
        raise InputError(
            f"The parameters {', '.join(missing)} have no values. Add them, or fix them with subs."
        )
    try:
        arrays = np.broadcast_arrays(*map(_as_doubles, mapping.values()))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The values must be arrays of numbers that broadcast together: {error}"
        ) from None
    if not arrays or arrays[0].size > _MAX_POINTS:
        raise InputError(f"A sweep needs a parameter, and takes at most {_MAX_POINTS:,} points.")
    return symbols, np.stack([array.ravel() for array in arrays], axis=1), arrays[0].shape


def _as_doubles(values: ArrayLike) -> Doubles:
    """Masked entries are NaN."""
    array: NDArray[np.generic] = np.ma.asarray(values)
    if array.dtype.kind in "cmM":
        raise TypeError(f"{array.dtype} is not a real number")
    return np.asarray(np.ma.filled(array.astype(float), np.nan))


def _by_closed_form(solver: PointSolver, points: Doubles) -> list[Pass]:
    """The points at which doubles are accurate enough, and those that lie surely outside."""
    columns = {s: x for s, x in zip(solver.symbols, points.T, strict=True) if (x != x[0]).any()}
    fixed = {s: float(points[0, k]) for k, s in enumerate(solver.symbols) if s not in columns}
    seconds = min(seconds_worth(len(points)), RULE_SECONDS)
    with suppress(NoClosedFormError, InputError), under_rules(solver.scope, seconds):
        scope = solver.scope.bind(fixed)
        closed = derived(solver.formula, scope, search=False)
        known = known_conditions(closed, scope)
        if columns and known.is_complete:
            return [_evaluated(closed, (known.condition, scope.all_conditions), columns)]
    return []


def _evaluated(closed: sp.Expr, conditions: Sequence[Boolean], columns: Columns) -> Pass:
    value, error = with_error(closed, columns)
    with np.errstate(all="ignore"):
        met = [holds(condition, columns) for condition in conditions]
    whole = [x == np.round(x) for symbol, x in columns.items() if symbol.is_integer]
    inside = reduce(np.logical_and, met + whole, np.ones(len(value), dtype=bool))
    accurate = (error <= _ROUNDING_LIMIT * np.abs(value)) & np.isfinite(value)
    # A running error cannot vouch for 0 or for oo, but a branch that is a plain number needs none.
    is_number = sp.Piecewise(*((int(x.is_Number), where) for x, where in branches(closed)))
    settled = accurate | (compiled(is_number, list(columns))(*columns.values()) == 1) | ~inside
    for relation in sp.Tuple(closed, *conditions).atoms(sp.Rel):
        # Rounding, underflow or overflow must not choose a branch or decide a condition.
        gap, error = with_error(relation.lhs - relation.rhs, columns)
        settled &= (error < _SIGN_LIMIT * np.abs(gap)) | (np.isnan(gap) & inside)
    return Pass(np.flatnonzero(settled), np.where(inside, value, np.nan)[settled])


def _by_two_routes(solve: Solve, solver: PointSolver, points: Doubles) -> Iterator[Pass]:
    """Across points that take one path in doubles, series through solves in balls."""
    axis = int(np.argmax([len(np.unique(column)) for column in points.T]))
    lines = np.unique(np.delete(points, axis, axis=1), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((points[:, axis], lines))
    order = order[np.bincount(lines)[lines[order]] >= FEWEST_POINTS]
    if not len(order):
        return
    points, lines = points[order], lines[order]
    start = time.process_time()
    solver(points[len(points) // 2])
    for rows, expected in solver.in_doubles(points, time.process_time() - start):
        if (np.ptp(points[rows], axis=0) > 0).sum() == 2:
            found = on_plane(solve, points[rows], expected)
            rest = np.isnan(found)
            yield Pass(order[rows[~rest]], found[~rest])
            rows, expected = rows[rest], expected[rest]
        breaks = np.flatnonzero((np.diff(rows) > 1) | (np.diff(lines[rows]) != 0)) + 1
        for run in np.split(np.arange(len(rows)), breaks) if len(rows) else ():
            _, first, each = np.unique(points[rows[run], axis], True, True)
            found = on_line(solve, points[rows[run[first]]], expected[run[first]])
            yield Pass(order[rows[run]], found[each])
