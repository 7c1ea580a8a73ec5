"""Functions and measures on the integers in doubles, for searches and plots."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from flint import arb

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.pieces import Vectorised, vectorised
from symrob.calculus.forms import Cell
from symrob.calculus.functions.integers.measure import IntegerMeasure
from symrob.calculus.functions.integers.sequences import IntegerFunction, overlaps
from symrob.calculus.functions.integers.sums import Whole
from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.tables import PointMasses
from symrob.calculus.number import Number
from symrob.calculus.route import Route, UnresolvedError
from symrob.errors import PrecisionError

_STEPS = 600  # in a plot, about one for each pixel
_TAILS = 0.0025, 0.1  # the least and the most of the mass that a plot leaves out on each side
_VISIBLE = 1e-3  # of the tallest step
_BITS = 56  # The sums of groups need no more than a double holds.
_GROWTH = 4  # Away from a peak, each group is longer than the last by one part in this many.
_SINGLE_STATES = 6000  # Bounds on an expected utility take time in proportion to this.
_GROUPS = 1000  # that carry the bulk, where it has more states
_SMALL = 10**5  # Up to here log Γ in doubles leaves a probability nine digits.
_FAINT = 1e-12  # a probability that is not worth dividing
_FARTHEST = 2**80  # A power tail is followed this far,
_LOST = 1e-7  # and may hold this much beyond.


def staircases(
    shown: tuple[int, int], *quotients: tuple[IntegerFunction, Number]
) -> tuple[Doubles, list[Doubles]]:
    """The corners of a step for each integer in a range, or for some of them if they are many."""
    first, last = shown
    states = {*range(first, last, 1 + (last - first) // _STEPS), last}
    edges = (k for f, _ in quotients for block in f.blocks for k in block[:2])
    chosen = sorted(states | {int(k) for k in edges if first <= k <= last})
    heights = [np.repeat([float(f(k) / by) for k in chosen], 2) for f, by in quotients]
    return np.array([k + side for k in chosen for side in (-0.5, 0.5)]), heights


def groups(measure: IntegerMeasure, total: Number) -> tuple[Doubles, Doubles, Doubles]:
    """The first and the last states of groups, and their shares of the total mass.

    Where the mass is, each state is a group of its own, as long as they are not too many.
    """
    f, divisor = measure.masses, total * measure.divisor

    def share(first: int, last: int) -> float:
        return float((f(first) if first == last else f.total([(first, last)], _BITS)) / divisor)

    coarse = []
    for first, last, run, _ in overlaps(f.runs, measure.support):
        is_rising = run.entry.direction > 0 or first == -math.inf
        peak, end = (last, first) if is_rising and last < math.inf else (first, last)
        for a, b in _widening(int(peak), end):
            if not (mass := share(a, b)) and run.entry.direction * (end - peak) < 0:
                break
            coarse.append((a, b, mass))
    found: list[tuple[int, int, float]] = []
    spare, in_doubles = _SINGLE_STATES, _vectorised(f, divisor)
    for a, b, mass in sorted(coarse, key=lambda group: -group[2] / (group[1] - group[0] + 1)):
        count = min(math.ceil(_GROUPS * mass), b - a + 1) or 1
        if mass > _FAINT and b - a < spare:
            count, spare = b - a + 1, spare - (b - a + 1)
        cuts = [a + (b - a + 1) * k // count for k in range(count + 1)]
        if count > b - a > 0 and max(-a, b) < _SMALL:
            found += zip(cuts[:-1], cuts[:-1], in_doubles(np.array(cuts[:-1], float)), strict=True)
        else:
            found += [(i, j - 1, share(i, j - 1) if count > 1 else mass) for i, j in pairwise(cuts)]
    firsts, lasts, shares = np.array(sorted(found), float).T
    if abs(shares.sum() - 1) > _LOST:
        raise PrecisionError(
            "The posterior's tail is too heavy to be followed in doubles. Bound the states, or "
            "list some actions with among=."
        )
    return firsts, lasts, shares


def bulk(first: Doubles, last: Doubles, shares: Doubles) -> list[float]:
    """The ends of the `groups` worth plotting. A heavy tail is cut where it fades from view."""
    (lower, upper), inner = (np.searchsorted(np.cumsum(shares), [x, 1 - x]) for x in _TAILS)
    heights = shares / (last - first + 1)
    seen = [*np.flatnonzero(heights >= _VISIBLE * heights.max()), *inner]
    return [first[max(lower, min(seen))], last[min(upper, max(seen))]]


def on_grid(
    route: Route, measure: IntegerMeasure, functions: Sequence[Function]
) -> list[Measure | Function]:
    """A probability and some functions, at one state for each group."""
    first, last, masses = measure.route.once(_groups_of_probability, measure)
    states, sampled = np.floor((first + last) / 2)[masses > 0], []
    for f in functions:
        assert isinstance(f, IntegerFunction)
        # The greatest value is the unit, since a likelihood may be far too small for a double.
        places = [*states[masses[masses > 0] > _FAINT][[0, -1]], *(run.first for run in f.runs)]
        values = [abs(arb(f(int(k)))).mid() for k in places if math.isfinite(k)]
        unit = max(values) or arb(1)
        sampled.append(Samples(route, _vectorised(f, unit)(states), unit))
    return [PointMasses(Samples(route, masses[masses > 0])), *sampled]


def _groups_of_probability(route: Route, measure: IntegerMeasure) -> tuple[Doubles, ...]:
    try:
        return groups(measure, 1)
    except PrecisionError as error:
        raise UnresolvedError(str(error)) from None


def _vectorised(f: IntegerFunction, divisor: Number) -> Vectorised:
    return vectorised([Cell(a - 0.5, b + 0.5, form) for a, b, form in f.blocks], divisor)


def _widening(start: int, end: Whole) -> Iterator[tuple[int, int]]:
    """Ranges that grow longer on the way from one integer to another."""
    side, near = 1 if end > start else -1, 0
    while near <= min(abs(end - start), _FARTHEST):
        far = int(min(near + near // _GROWTH, abs(end - start)))
        first, last = sorted((start + side * near, start + side * far))
        yield first, last
        near = far + 1
