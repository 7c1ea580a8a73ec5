"""A rare event: a few neighbouring rows whose responses are among the most extreme of all.

They are too few for a test of means over all the rows. Their ranks give an exact one.
"""

import math
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Flags
from symrob.inputs.columns import Floats

_EXTREMES = 40  # rows. An event in more of them is evident from its mean.
_END_PLACES = 10  # Runs of several lengths at either end count as so many tries.
_NEIGHBOURS, _GAP = 20, 2  # It stands so many times as far out as these rows on each side of it.
_AGREEMENT = 0.01  # the level at which its own rows must show a shift, and not just more noise


class Event(NamedTuple):
    """Its `strength` is -2 log of the chance of such a run, if the rows' order meant nothing."""

    rows: slice
    strength: float


def rare_event(y: Floats, is_new: Flags) -> Event | None:
    """In a centred response, sorted by a column that changes at the rows which are `is_new`."""
    found = (_at_peak(side, is_new) for side in (y, -y))
    return max(filter(None, found), key=lambda event: event.strength, default=None)


def _at_peak(y: Floats, is_new: Flags) -> Event | None:
    count, peak = len(y), int(np.argmax(y))
    start, stop, found = peak, peak + 1, []
    while stop - start < min(_EXTREMES, count // 4):
        if stop == count or (start and y[start - 1] > y[stop]):
            start -= 1
        else:
            stop += 1
        if is_new[start] and (stop == count or is_new[stop]) and _stands_out(y, start, stop):
            size, rank = stop - start, int(np.count_nonzero(y >= y[start:stop].min()))
            places = min(int(is_new.sum()), count if 0 < start < stop < count else _END_PLACES)
            odds = math.log(math.comb(count, size)) - math.log(math.comb(rank, size))
            found.append(Event(slice(start, stop), 2 * (odds - math.log(2 * places))))
        if y[start:stop].min() <= 0:
            break
    return max(found, key=lambda event: event.strength, default=None)


def _stands_out(y: Floats, start: int, stop: int) -> bool:
    from scipy.special import stdtrit

    own, size = y[start:stop], stop - start
    beside = np.concatenate([y[max(start - _NEIGHBOURS, 0) : start], y[stop : stop + _NEIGHBOURS]])
    if own.min() <= _GAP * np.abs(beside).max():
        return False
    error = own.std(ddof=1) / math.sqrt(size)
    return bool(own.mean() > stdtrit(size - 1, 1 - _AGREEMENT / 2) * error)
