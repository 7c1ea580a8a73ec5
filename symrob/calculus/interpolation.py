"""Many values of a costly, piecewise smooth function from few: adaptive Chebyshev interpolation."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

Array = Any
Outcome = tuple[Array, Hashable]  # the values at one point, and what is constant between kinks
Batch = Callable[[Sequence[float]], list[Outcome]]

_DEGREES = (8, 16, 32)
_TOLERANCE = 1e-10


def interpolate(evaluate: Batch, points: Array, finished: Callable[[int], Any]) -> list[Outcome]:
    """The outcome at each of the sorted points, to a relative 1e-9.

    A range is interpolated only if its nodes have one layout and their series has converged.
    Otherwise it is cut, and a short range is evaluated point by point.
    """
    known: dict[float, Outcome] = {}

    def at(places: Sequence[float]) -> list[Outcome]:
        new = [x for x in dict.fromkeys(places) if x not in known]
        known.update(zip(new, evaluate(new), strict=True))
        return [known[x] for x in places]

    results: list[Any] = [None] * len(points)
    ranges = [(0, len(points))]
    while ranges:
        start, stop = ranges.pop()
        part = points[start:stop]
        found = at(part) if len(part) <= 1.5 * _DEGREES[0] else _attempt(at, part)
        if isinstance(found, list):
            results[start:stop] = found
            finished(len(part))
        else:
            ranges += [(start + found, stop), (start, start + found)]
    return results


def _kind(outcome: Outcome) -> Hashable:
    values, layout = outcome
    return layout, np.where(
        np.isfinite(values), np.sign(values), np.nan_to_num(values, nan=2)
    ).tobytes()


def _attempt(at: Batch, points: Array) -> list[Outcome] | int:
    """The outcomes, or else where to cut."""
    if _kind(at([points[0]])[0]) != _kind(at([points[-1]])[0]):
        return _first_change(at, points, len(points) - 1)
    # Over several orders of magnitude, most functions are smoother in the logarithm.
    wide = points[0] * points[-1] > 0 and not 1 / 3 < points[-1] / points[0] < 3
    scale = np.log(np.abs(points)) if wide else points
    unit = (2 * scale - scale[0] - scale[-1]) / (scale[-1] - scale[0])
    for degree in (d for d in _DEGREES if 1.5 * d < len(points)):
        nodes = -np.cos(np.pi * (np.arange(degree + 1) / degree))
        places = scale[0] + (nodes + 1) / 2 * (scale[-1] - scale[0])
        places = np.r_[
            points[0], (np.sign(points[0]) * np.exp(places) if wide else places)[1:-1], points[-1]
        ]
        outcomes = at(places)
        if odd := [
            x
            for x, outcome in zip(places, outcomes, strict=True)
            if _kind(outcome) != _kind(outcomes[0])
        ]:
            return int(np.clip(np.searchsorted(points, odd[0]), 1, len(points) - 1))
        values = np.array([outcome[0] for outcome in outcomes])
        live = np.isfinite(values[0]) & (values[0] != 0)
        sizes = np.abs(values[:, live])
        errors, series, in_logs = _fitted(nodes, sizes)
        if errors[-1] < _TOLERANCE:
            found = np.tile(values[0], (len(points), 1))
            smooth = chebyshev.chebval(unit, series).T
            found[:, live] = np.sign(values[0, live]) * np.where(
                in_logs, np.exp(smooth * in_logs), smooth
            )
            return [(row, outcomes[0][1]) for row in found]
        # Going on is worthwhile only if the series is falling fast enough to get there.
        if degree > _DEGREES[0] and errors[-1] * (errors[-1] / errors[0]) ** 2 > 100 * _TOLERANCE:
            break
    return len(points) // 2


def _fitted(nodes: Array, sizes: Array) -> tuple[list[float], Array, Array]:
    """The relative size of the middle and the last terms, the series, and its columns in logs."""
    if not sizes.size:
        return [0.0], np.zeros((1, 0)), np.zeros(0, dtype=bool)
    degree = len(nodes) - 1
    plain, logs = (chebyshev.chebfit(nodes, y, degree) for y in (sizes, np.log(sizes)))
    relative = [np.abs(plain) / sizes.min(axis=0), np.abs(logs)]
    in_logs = relative[1][-3:].max(axis=0) < relative[0][-3:].max(axis=0)
    terms = np.where(in_logs, relative[1], relative[0])
    return (
        [terms[degree // 2 - 2 : degree // 2 + 1].max(), terms[-3:].max()],
        np.where(in_logs, logs, plain),
        in_logs,
    )


def _first_change(at: Batch, points: Array, different: int) -> int:
    """By bisection, some index at which the kind of outcome changes."""
    same, first = 0, _kind(at([points[0]])[0])
    while different - same > 1:
        middle = (same + different) // 2
        same, different = (
            (middle, different) if _kind(at([points[middle]])[0]) == first else (same, middle)
        )
    return different
