"""Many values from a few solves in balls, by Chebyshev series that are checked at every point.

A point is a row of parameters. Trefethen (2013) has the theory of the series.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from symrob.calculus.doubles import Doubles, Flags
from symrob.errors import PrecisionError

Solve = Callable[[Doubles], Iterable[float]]

FEWEST_POINTS = 14  # fewer take about as many solves as the shortest series does

_DEGREES = (8, 16, 32)  # each one's nodes include those of the one before
_AGREEMENT = 3e-10  # well inside the promised 1e-9
_NO_VALUE = np.finfo(float).max  # nan and inf would agree with themselves
_LINE_SAVING = 1.5  # points for each degree, below which single solves cost no more
_PLANE_SAVING = 6  # points for each node, below which series along lines cost no more


def on_line(solve: Solve, points: Doubles, expected: Doubles) -> Doubles:
    """The function at points in order, for which another route has given the `expected` values.

    A point takes the series' value only if the two agree there. Every other one is solved.
    """
    at, values, ranges = _remembering(solve), np.empty(len(points)), [np.arange(len(points))]
    while ranges:
        rest = ranges.pop()
        # If the other route is wrong at both ends, it will confirm nothing between them.
        ends = rest[[0, -1]]
        if len(rest) < FEWEST_POINTS or not _agree(at(points[ends]), expected[ends]).any():
            values[rest] = at(points[rest])
            continue
        degrees = [d for d in _DEGREES if _LINE_SAVING * d < len(rest)]
        found = _series(at, points[rest], expected[rest], degrees)
        agreed = _agree(found, expected[rest])
        values[rest[agreed]] = found[agreed]
        ranges += [half for half in np.array_split(rest[~agreed], 2) if len(half)]
    return values


def on_plane(solve: Solve, points: Doubles, expected: Doubles) -> Doubles:
    """As `on_line`, by one series in two parameters. It is nan where the routes differ."""
    degrees = [d for d in _DEGREES if _PLANE_SAVING * (d + 1) ** 2 < len(points)]
    found = _series(_remembering(solve), points, expected, degrees)
    return np.where(_agree(found, expected), found, np.nan)


def _remembering(solve: Solve) -> Callable[[Doubles], Doubles]:
    known: dict[tuple[float, ...], float] = {}

    def at(points: Doubles) -> Doubles:
        keys = list(map(tuple, points.tolist()))
        new = [key for key in dict.fromkeys(keys) if key not in known]
        known.update(zip(new, solve(np.array(new)), strict=True))
        return np.array([known[key] for key in keys])

    return at


def _agree(found: Doubles, expected: Doubles) -> Flags:
    return np.isclose(found, expected, rtol=_AGREEMENT, atol=0, equal_nan=True)


def _series(
    at: Callable[[Doubles], Doubles], points: Doubles, expected: Doubles, degrees: list[int]
) -> Doubles:
    """The interpolant of the lowest degree that is good enough, or else the last that was tried."""
    found = np.full(len(points), _NO_VALUE)
    for degree in degrees:
        nodes, weights = zip(*(_axis(column, degree) for column in points.T), strict=True)
        try:
            heights = at(np.array(list(product(*nodes)))).reshape(list(map(len, nodes)))
        except PrecisionError:  # at a node, which nobody asked for
            break
        with np.errstate(all="ignore"):
            found = max(_fits(heights, *weights), key=lambda fit: _agree(fit, expected).sum())
            typical = np.median(np.abs(found / expected - 1))
        # Doubling the degree squares the error at best.
        is_hopeless = not min(typical, 1) ** (_DEGREES[-1] / degree) < _AGREEMENT
        if is_hopeless or (~_agree(found, expected)).sum() <= degree:
            break
    return found


def _axis(column: Doubles, degree: int) -> tuple[Doubles, Doubles]:
    """The nodes that span one parameter, and for each of its values the weights of the nodes."""
    lower, upper = column.min(), column.max()
    if lower == upper:
        return column[:1], np.ones((len(column), 1))
    # Over several orders of magnitude, most functions are smoother in the logarithm.
    wide = lower * upper > 0 and not 1 / 3 < upper / lower < 3
    start, stop, scale = (np.log(np.abs(x)) if wide else x for x in (lower, upper, column))
    standard = -np.cos(np.pi * (np.arange(degree + 1) / degree))
    inner = start + (standard[1:-1] + 1) / 2 * (stop - start)
    nodes = np.r_[lower, np.sign(lower) * np.exp(inner) if wide else inner, upper]
    polynomials = chebvander((2 * scale - start - stop) / (stop - start), degree)
    return nodes, polynomials @ np.linalg.inv(chebvander(standard, degree))


def _fits(heights: Doubles, *weights: Doubles) -> list[Doubles]:
    """A series for the heights, and one for their logarithms."""
    first = heights.flat[0]
    if not np.isfinite(heights).all():
        constant = np.array_equal(heights, np.full_like(heights, first), equal_nan=True)
        return [np.full(len(weights[0]), first if constant else _NO_VALUE)]

    def through(values: Doubles) -> Doubles:
        found = np.tensordot(weights[0], values - values.flat[0], 1)
        for along in weights[1:]:
            found = np.einsum("pk...,pk->p...", found, along)
        return values.flat[0] + found

    sign = np.sign(first)
    in_logs = [sign * np.exp(through(np.log(sign * heights)))] if (sign * heights > 0).all() else []
    return [through(heights), *in_logs]
