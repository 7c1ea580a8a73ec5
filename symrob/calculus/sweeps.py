"""A formula over arrays of parameter values. Nothing here knows what the formula computes."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.arrays import with_error
from symrob.calculus.closed_forms import closed_form
from symrob.calculus.digits import estimate
from symrob.calculus.interpolation import Outcome, interpolate
from symrob.calculus.route import Formula, Number
from symrob.calculus.scope import Scope, bits_for
from symrob.display.progress import progress
from symrob.errors import InputError

Array = Any

MAX_POINTS = 10_000_000

_DIGITS = 12
_FORMULA_FROM = 40  # points; below that, deriving a closed form costs more than it saves


def sweep(
    formula: Formula[Number],
    scope: Scope,
    mapping: Mapping[Any, Any],
    executor: Executor | None = None,
) -> Array:
    """The values at the broadcast points, and NaN where the problem is not well posed."""
    symbols, points, shape = _points(scope, mapping)
    values = np.full(len(points), np.nan)
    todo = np.flatnonzero(np.isfinite(points).all(axis=1))
    evaluate = _AtPoint(formula, scope, symbols)
    if len(todo) >= _FORMULA_FROM and len(symbols) > 1:
        todo = _by_closed_form(formula, scope, symbols, points, todo, values)
    with progress(len(todo), "points") as advance:
        run = partial(executor.map if executor else map, evaluate)
        values[todo] = _by_interpolation(run, points[todo], advance)
    return values.reshape(shape)


def _points(
    scope: Scope, mapping: Mapping[Any, Any]
) -> tuple[list[sp.Symbol], Array, tuple[int, ...]]:
    symbols = [scope.parameter(key) for key in mapping]
    if missing := [str(symbol) for symbol in scope.free if symbol not in symbols]:
        raise InputError(
            f"The parameters {', '.join(missing)} have no values. Add them, or fix them with subs."
        )
    try:
        arrays = np.broadcast_arrays(
            *(np.asarray(values, dtype=float) for values in mapping.values())
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The values must be arrays of numbers that broadcast together: {error}"
        ) from None
    if not arrays or arrays[0].size > MAX_POINTS:
        raise InputError(f"A sweep needs a parameter, and takes at most {MAX_POINTS:,} points.")
    return symbols, np.stack([array.ravel() for array in arrays], axis=1), arrays[0].shape


class _AtPoint:
    """A plain object, because Dask would hash a partial's arguments field by field, caches too."""

    def __init__(self, formula: Formula[Number], scope: Scope, symbols: list[sp.Symbol]) -> None:
        self._job = formula, replace(scope, foreseen_digits=_DIGITS), symbols

    def __call__(self, point: Sequence[float]) -> Outcome:
        formula, scope, symbols = self._job
        try:
            bound = scope.bind(dict(zip(symbols, map(float, point), strict=True)))
            found = estimate(formula, bound, _DIGITS).require(min(9, scope.reach.least_digits))
            layout = [bound.run(part, bits_for(_DIGITS))[0] for part in scope.layouts]
        except InputError:
            return np.array([np.nan]), None
        value = 0.0 if found.is_bound else float(found.value)
        # With too few digits, a series cannot show that it has converged: keep each point apart.
        return np.array([value]), (*layout, tuple(point) if found.digits < 11 else None)


def _by_interpolation(
    run: Callable[[Any], Any], points: Array, advance: Callable[[int], Any]
) -> Array:
    axes, places = zip(
        *(np.unique(column, return_inverse=True) for column in points.T), strict=True
    )
    if math.prod(map(len, axes)) <= 2 * len(points):
        order = sorted(range(len(axes)), key=lambda k: len(axes[k]))
        share = len(points) / max(len(axes[order[0]]), 1)
        grid = (
            _on_grid(run, axes, order, {}, lambda count: advance(round(count * share)))[0]
            if len(points)
            else np.empty(0)
        )
        return grid.reshape([len(axes[k]) for k in order])[tuple(places[k] for k in order)]
    values = []
    for outcome, _ in run(points):
        values.append(outcome[0])
        advance(1)
    return np.array(values)


def _on_grid(
    run: Callable[[Any], Any],
    axes: Sequence[Array],
    order: list[int],
    fixed: dict[int, float],
    advance: Any,
) -> Outcome:
    """Interpolates along one axis between whole slices, which are found in the same way."""
    axis, *rest = order

    def evaluate(places: Sequence[float]) -> list[Outcome]:
        if rest:
            return [_on_grid(run, axes, rest, fixed | {axis: x}, lambda _: None) for x in places]
        return list(run([[(fixed | {axis: x})[k] for k in range(len(axes))] for x in places]))

    outcomes = interpolate(evaluate, axes[axis], advance)
    layouts = tuple(dict.fromkeys(layout for _, layout in outcomes))
    return np.concatenate([values for values, _ in outcomes]), layouts


def _by_closed_form(
    formula: Formula[Number],
    scope: Scope,
    symbols: list[sp.Symbol],
    points: Array,
    todo: Array,
    values: Array,
) -> Array:
    """Fills in the points at which doubles are accurate enough, and returns the others."""
    forms = []
    with suppress(InputError):
        for part in (formula, *scope.margins):
            if (closed := closed_form(part, scope, search=False)) is None:
                break
            forms.append(closed)
    if len(forms) <= len(scope.margins):
        return todo
    columns = dict(zip(symbols, points[todo].T, strict=True))
    inside = with_error(sp.Piecewise((1, scope.all_conditions), (0, True)), columns)[0] == 1
    (value, error), *margins = (with_error(form, columns) for form in forms)
    outside = ~inside | np.any([m < -e for m, e in margins], axis=0)
    good = ~outside & (error <= 1e-11 * np.abs(value)) & np.all([m > e for m, e in margins], axis=0)
    # A formula knows nothing of a prior that turns negative, so the outermost points are checked.
    held = points[todo][good]
    directions = (*held.T, held.sum(axis=1), held[:, 0] - held[:, -1]) if len(held) else ()
    corners = {int(pick(along)) for pick in (np.argmin, np.argmax) for along in directions}
    evaluate = _AtPoint(formula, scope, symbols)
    if any(np.isnan(evaluate(held[k])[0][0]) for k in corners):
        return todo
    values[todo[good]] = value[good]
    return todo[~(good | outside)]
