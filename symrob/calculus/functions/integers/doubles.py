"""Functions and measures on the integers in doubles, for searches and plots."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from symrob.calculus.doubles import Doubles
from symrob.calculus.functions.integers.measure import IntegerMeasure
from symrob.calculus.functions.integers.sequences import IntegerFunction, overlaps
from symrob.calculus.functions.integers.sums import Whole
from symrob.calculus.number import Number
from symrob.errors import PrecisionError

_STEPS = 600  # in a plot, about one for each pixel
_BITS = 56  # The sums of groups need no more than a double holds.
_GROWTH = 4  # Away from a peak, each group is longer than the last by one part in this many.
_SINGLE_STATES = 6000  # Bounds on an expected utility take time in proportion to this.
_GROUPS = 1000  # that carry the bulk, where it has more states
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
    return np.add.outer(np.array(chosen, float), [-0.5, 0.5]).ravel(), heights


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
    found, spare = [], _SINGLE_STATES
    for a, b, mass in sorted(coarse, key=lambda group: -group[2] / (group[1] - group[0] + 1)):
        count = min(math.ceil(_GROUPS * mass), b - a + 1) or 1
        if mass > _FAINT and b - a < spare:
            count, spare = b - a + 1, spare - (b - a + 1)
        cuts = [a + (b - a + 1) * k // count for k in range(count + 1)]
        found += [(i, j - 1, mass if count == 1 else share(i, j - 1)) for i, j in pairwise(cuts)]
    firsts, lasts, shares = np.array(sorted(found), float).T
    if abs(shares.sum() - 1) > _LOST:
        raise PrecisionError(
            "The posterior's tail is too heavy to be followed in doubles. Bound the states, or "
            "list some actions with among=."
        )
    return firsts, lasts, shares


def _widening(start: int, end: Whole) -> Iterator[tuple[int, int]]:
    """Ranges that grow longer on the way from one integer to another."""
    side, near = 1 if end > start else -1, 0
    while near <= min(abs(end - start), _FARTHEST):
        far = int(min(near + near // _GROWTH, abs(end - start)))
        first, last = sorted((start + side * near, start + side * far))
        yield first, last
        near = far + 1
