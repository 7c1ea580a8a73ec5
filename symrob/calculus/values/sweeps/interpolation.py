"""Many values from a few solves in balls, by Chebyshev series that are checked at every point."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles
from symrob.errors import PrecisionError

Solve = Callable[[Doubles], Doubles]

_DEGREES = (8, 16, 32)  # each one's nodes include those of the one before
_AGREEMENT = 3e-10  # well inside the promised 1e-9
_NO_VALUE = np.finfo(float).max  # nan and inf would agree with themselves
_PLANE_SAVING = 6  # points for each node, below which series along lines cost no more
FEWEST_POINTS = 14


def interpolated(solve: Solve, points: Doubles, expected: Doubles) -> Doubles:
    """The function at the sorted points, for which another route has given the `expected` values.

    A point takes the series' value only if the two agree there. Every other one is solved.
    """
    known: dict[float, float] = {}

    def at(places: Doubles) -> Doubles:
        new = np.array([x for x in dict.fromkeys(places) if x not in known])
        known.update(zip(new, solve(new), strict=True))
        return np.array([known[x] for x in places])

    values, ranges = np.empty(len(points)), [np.arange(len(points))]
    while ranges:
        rest = ranges.pop()
        # If the other route is wrong at both ends, it will confirm nothing between them.
        ends = rest[[0, -1]]
        if len(rest) < FEWEST_POINTS or not _agree(at(points[ends]), expected[ends]).any():
            values[rest] = at(points[rest])
            continue
        try:
            found = _series(at, points[rest], expected[rest])
        except PrecisionError:  # at a node, which nobody asked for
            found = np.full(len(rest), _NO_VALUE)
        agreed = _agree(found, expected[rest])
        values[rest[agreed]] = found[agreed]
        ranges += [half for half in np.array_split(rest[~agreed], 2) if len(half)]
    return values


def on_plane(solve: Solve, points: Doubles, expected: Doubles) -> Doubles:
    """As `interpolated`, by one series in two parameters. It is nan where the routes differ."""
    lower, upper = points.min(axis=0), points.max(axis=0)
    found, known = np.full(len(points), np.nan), dict[tuple[float, ...], float]()
    for degree in (d for d in _DEGREES if _PLANE_SAVING * (d + 1) ** 2 < len(points)):
        nodes = _nodes(degree)
        places = list(product(*(lower + (nodes[:, None] + 1) / 2 * (upper - lower)).T))
        new = [place for place in places if place not in known]
        try:
            known.update(zip(new, solve(np.array(new)), strict=True))
        except PrecisionError:
            break
        heights = np.reshape([known[place] for place in places], (degree + 1, -1))
        if not np.isfinite(heights).all():
            break
        series = chebyshev.chebfit(nodes, chebyshev.chebfit(nodes, heights, degree).T, degree).T
        across, along = ((2 * points - lower - upper) / (upper - lower)).T
        if _is_final(found := chebyshev.chebval2d(across, along, series), expected, degree):
            break
    return np.where(_agree(found, expected), found, np.nan)


def _nodes(degree: int) -> Doubles:
    return -np.cos(np.pi * (np.arange(degree + 1) / degree))


def _is_final(found: Doubles, expected: Doubles, degree: int) -> bool:
    """Whether a higher degree is needless, or hopeless: doubling it squares the error at best."""
    with np.errstate(all="ignore"):
        typical = np.median(np.abs(found / expected - 1))
    hopeless = not min(typical, 1) ** (_DEGREES[-1] / degree) < _AGREEMENT
    return bool(hopeless or (~_agree(found, expected)).sum() <= degree)


def _agree(found: Doubles, expected: Doubles) -> NDArray[np.bool_]:
    return np.isclose(found, expected, rtol=_AGREEMENT, atol=0, equal_nan=True)


def _series(at: Solve, points: Doubles, expected: Doubles) -> Doubles:
    """The interpolant of the lowest degree that is good enough, or else the best that was tried."""
    # Over several orders of magnitude, most functions are smoother in the logarithm.
    wide = points[0] * points[-1] > 0 and not 1 / 3 < points[-1] / points[0] < 3
    scale = np.log(np.abs(points)) if wide else points
    unit = (2 * scale - scale[0] - scale[-1]) / (scale[-1] - scale[0])
    found = np.full(len(points), _NO_VALUE)
    for degree in (d for d in _DEGREES if 1.5 * d < len(points)):
        nodes = _nodes(degree)
        places = scale[0] + (nodes[1:-1] + 1) / 2 * (scale[-1] - scale[0])
        places = np.sign(points[0]) * np.exp(places) if wide else places
        heights = at(np.r_[points[0], places, points[-1]])
        with np.errstate(all="ignore"):
            found = max(_fits(nodes, heights, unit), key=lambda f: _agree(f, expected).sum())
        if _is_final(found, expected, degree):
            break
    return found


def _fits(nodes: Doubles, heights: Doubles, unit: Doubles) -> list[Doubles]:
    """A series for the heights, and one for their logarithms."""
    if not np.isfinite(heights).all():
        constant = np.array_equal(heights, np.full_like(heights, heights[0]), equal_nan=True)
        return [np.full(len(unit), heights[0] if constant else _NO_VALUE)]

    def through(values: Doubles) -> Doubles:
        series = chebyshev.chebfit(nodes, values - values[0], len(nodes) - 1)
        return np.asarray(values[0] + chebyshev.chebval(unit, series))

    sign = np.sign(heights[0])
    in_logs = [sign * np.exp(through(np.log(sign * heights)))] if (sign * heights > 0).all() else []
    return [through(heights), *in_logs]
