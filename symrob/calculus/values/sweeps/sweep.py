"""A sweep: each point by a closed form, by two routes that agree there, or by its own solve."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.expressions.rounding import with_error
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError
from symrob.calculus.values.closed_forms import branches, derived
from symrob.calculus.values.conditions import known_conditions
from symrob.calculus.values.rules import RULE_SECONDS, under_rules
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.sweeps.interpolation import FEWEST_POINTS, interpolated, on_plane
from symrob.calculus.values.sweeps.points import PointSolver
from symrob.calculus.values.sweeps.route import BatchRoute, NoPointsLeftError
from symrob.display.progress import progress
from symrob.errors import InputError

MAX_POINTS = 10_000_000

_ROUNDING_LIMIT = 1e-11  # for a closed form's running error estimate, which is no strict bound
_SIGN_LIMIT = 1e-6  # the estimate is linear, so it saturates once few digits are left
_SHORT_CUTS_FROM = 40  # points; below that, any algebra costs more than it saves
_SECONDS_PER_SOLVE = 0.002  # about the least; no short cut may take longer than what it spares
_ALGEBRA_SECONDS = 1.0  # what a short cut may take besides, with SciPy's import
_MAX_MISSES = 3  # passes that serve hardly any points, before the rest are solved singly
_BATCH = 10_000  # points at once, each of which may need a grid of some hundred states


class Pass(NamedTuple):
    """The points that took one path through a formula, and their values: nan if it refused them."""

    rows: Rows
    values: Doubles


def one_pass(
    formula: Formula[Number], scope: Scope, columns: Mapping[sp.Symbol, Doubles]
) -> tuple[Pass, Rows]:
    """The pass that most of the points take, and the points that are left to another one."""
    route = BatchRoute(scope.bindings, columns)
    with np.errstate(all="ignore"):
        try:
            for check in scope.checks:
                check(route)
            if any(route.sign(margin(route)) < 0 for margin in scope.margins):
                raise InputError("The preference does not hold.")
            values = route.doubles(formula(route))
            found = Pass(route.rows[~np.isnan(values)], values[~np.isnan(values)])
        except InputError:
            found = Pass(route.rows, np.full(len(route.rows), np.nan))
        except NoPointsLeftError:
            found = Pass(route.rows[:0], np.empty(0))
    return found, np.sort(np.concatenate([route.rows[:0], *route.postponed]))


def sweep(
    formula: Formula[Number],
    scope: Scope,
    mapping: Mapping[Any, Any],
    executor: Executor | None = None,
) -> Doubles:
    """The values at the broadcast points, and NaN where the problem is not well posed."""
    symbols, points, shape = _points(scope, mapping)
    values = np.full(len(points), np.nan)
    todo = np.flatnonzero(np.isfinite(points).all(axis=1))
    at_point = PointSolver(formula, scope, symbols)

    def solve(nodes: Doubles) -> Iterator[float]:
        return executor.map(at_point, nodes) if executor else map(at_point, nodes)

    with progress(len(todo), "points") as advance:
        short_cuts = scope.reach.closed_forms and len(todo) >= _SHORT_CUTS_FROM
        for short_cut in (_by_closed_form, partial(_by_two_routes, solve)) if short_cuts else ():
            solved = np.zeros(len(todo), dtype=bool)
            for rows, found in short_cut(at_point, points[todo]) if len(todo) else ():
                values[todo[rows]], solved[rows] = found, True
                advance(len(rows))
            todo = todo[~solved]
        for row, value in zip(todo, solve(points[todo]), strict=True):
            values[row] = value
            advance(1)
    return values.reshape(shape)


def _points(
    scope: Scope, mapping: Mapping[Any, Any]
) -> tuple[list[sp.Symbol], Doubles, tuple[int, ...]]:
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
    if not arrays or arrays[0].size > MAX_POINTS:
        raise InputError(f"A sweep needs a parameter, and takes at most {MAX_POINTS:,} points.")
    return symbols, np.stack([array.ravel() for array in arrays], axis=1), arrays[0].shape


def _as_doubles(values: Any) -> Doubles:
    """Masked entries are NaN."""
    if (array := np.ma.asarray(values)).dtype.kind in "cmM":
        raise TypeError(f"{array.dtype} is not a real number")
    return np.asarray(np.ma.filled(array.astype(float), np.nan))


def _by_closed_form(job: PointSolver, points: Doubles) -> list[Pass]:
    """The points at which doubles are accurate enough, and those that lie surely outside."""
    columns = {s: x for s, x in zip(job.symbols, points.T, strict=True) if (x != x[0]).any()}
    fixed = {s: float(x) for s, x in zip(job.symbols, points[0], strict=True) if s not in columns}
    seconds = min(_ALGEBRA_SECONDS + _SECONDS_PER_SOLVE * len(points), RULE_SECONDS)
    with suppress(NoClosedFormError, InputError), under_rules(job.scope, seconds):
        scope = job.scope.bind(fixed)
        closed = derived(job.formula, scope, search=False)
        known = known_conditions(closed, scope)
        if columns and known.is_complete:
            return [_evaluated(closed, (known.condition, scope.all_conditions), columns)]
    return []


def _evaluated(
    closed: sp.Expr, conditions: Sequence[Boolean], columns: dict[sp.Symbol, Doubles]
) -> Pass:
    value, error = with_error(closed, columns)
    inside = np.all([_are_whole(columns), *(_indicator(c, columns) for c in conditions)], axis=0)
    accurate = (error <= _ROUNDING_LIMIT * np.abs(value)) & np.isfinite(value)
    settled = accurate | _is_constant_there(closed, columns) | ~inside
    for relation in sp.Tuple(closed, *conditions).atoms(sp.Rel):
        # Rounding, underflow or overflow must not choose a branch or decide a condition.
        gap, error = with_error(relation.lhs - relation.rhs, columns)
        settled &= (error < _SIGN_LIMIT * np.abs(gap)) | (np.isnan(gap) & inside)
    return Pass(np.flatnonzero(settled), np.where(inside, value, np.nan)[settled])


def _indicator(holds: Boolean, columns: dict[sp.Symbol, Doubles]) -> NDArray[np.bool_]:
    indicator = sp.Piecewise((1, holds), (0, True), evaluate=False)
    return np.asarray(compiled(indicator, list(columns))(*columns.values()) == 1)


def _are_whole(columns: dict[sp.Symbol, Doubles]) -> NDArray[np.bool_]:
    """Whether the parameters that are declared to be integers are."""
    return np.all([(x == np.round(x)) | (not s.is_integer) for s, x in columns.items()], axis=0)


def _is_constant_there(closed: sp.Expr, columns: dict[sp.Symbol, Doubles]) -> NDArray[np.bool_]:
    """Whether the branch is a plain number. A running error cannot vouch for 0 or for oo."""
    flags = sp.Piecewise(*((int(value.is_Number), holds) for value, holds in branches(closed)))
    return np.asarray(compiled(flags, list(columns))(*columns.values()) == 1)


def _by_two_routes(
    solve: Callable[[Doubles], Iterator[float]], job: PointSolver, points: Doubles
) -> Iterator[Pass]:
    """Across points that take one path in doubles, series through solves in balls."""
    axis = int(np.argmax([len(np.unique(column)) for column in points.T]))
    lines = np.unique(np.delete(points, axis, axis=1), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((points[:, axis], lines))
    order = order[np.bincount(lines)[lines[order]] >= FEWEST_POINTS]
    if not len(order):
        return

    def through(start: Doubles, moved: int | NDArray[np.bool_], places: Doubles) -> Doubles:
        nodes = np.tile(start, (len(places), 1))
        nodes[:, moved] = places
        return np.array(list(solve(nodes)))

    start = time.process_time()
    job(points[order[len(order) // 2]])
    cost = max(time.process_time() - start, _SECONDS_PER_SOLVE)
    for rows, expected in in_doubles(job, points[order], cost):
        if (varying := np.ptp(points[order[rows]], axis=0) > 0).sum() == 2:
            across = partial(through, points[order[rows[0]]], varying)
            found = on_plane(across, points[order[rows]][:, varying], expected)
            rest = np.isnan(found)
            yield Pass(order[rows[~rest]], found[~rest])
            rows, expected = rows[rest], expected[rest]
        breaks = np.flatnonzero((np.diff(rows) > 1) | (np.diff(lines[order[rows]]) != 0)) + 1
        for run in np.split(np.arange(len(rows)), breaks) if len(rows) else ():
            part = order[rows[run]]
            places, first, each = np.unique(points[part, axis], True, True)
            found = interpolated(
                partial(through, points[part[0]], axis), places, expected[run][first]
            )
            yield Pass(part, found[each])


def in_doubles(
    job: PointSolver, points: Doubles, seconds_each: float = _SECONDS_PER_SOLVE
) -> Iterator[Pass]:
    """Unchecked values, for as many of the points as can be had in the time that each is worth."""
    for start in range(0, len(points), _BATCH):
        rest, misses = np.arange(start, min(start + _BATCH, len(points))), 0
        while len(rest) >= FEWEST_POINTS and misses < _MAX_MISSES:
            columns = dict(zip(job.symbols, points[rest].T, strict=True))
            try:
                with under_rules(job.scope, _ALGEBRA_SECONDS + seconds_each * len(rest)):
                    found, others = one_pass(job.formula, job.scope, columns)
            except NoClosedFormError:
                return
            if len(found.rows):
                yield Pass(rest[found.rows], found.values)
            misses += len(found.rows) < FEWEST_POINTS
            rest = rest[others]
