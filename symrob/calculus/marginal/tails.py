"""How a function goes on beyond its last series: as a power or a logarithm of the distance."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symrob.calculus.box.cubature.panels import ROUNDING, Sums
from symrob.calculus.doubles import Doubles
from symrob.calculus.marginal.frames import Side

_STEEPEST = 8  # power of the distance. Anything steeper has long since vanished or settled.
_QUARTERS = 4  # Powers are multiples of one over this.
_SIMPLE_SLOPE = 12  # the largest denominator of a slope that is taken to be exact
_USABLE = 1e-5  # A probe with a larger relative error ends the range.
_LARGEST_LOG = 300  # of a value whose square is still a double
_BLUR = 30  # roundings of the state, relative to the core's width, by which a far value may be off
_MAX_ERROR = 0.25  # It leaves no digit, and turns no sign.


class Tail(NamedTuple):
    """start + slope × shape(r), or `sign` times the exponential of that if it has a sign.

    r is the distance over that of the probe `first`. The shape is r^power - 1, or log r at 0.
    """

    first: int
    sign: int
    start: float
    slope: Fraction
    power: Fraction
    error: float = np.inf  # relative
    is_simple: bool = False  # whether it is a line with a simple slope, which a utility may cancel

    def shape(self, r: Doubles) -> Doubles:
        return np.asarray(r ** float(self.power) - 1 if self.power else np.log(r))


def tail_of(side: Side, found: Sums, tolerance: float) -> Tail | None:
    """The earliest that agrees with all the probes beyond it, or else the one that comes closest.

    It is None if the function is not known at enough of them.
    """
    is_usable = (found.errors < _USABLE) & (found.logs < np.inf)
    count = int(np.r_[is_usable, False].argmin())
    found = Sums(*(part[:count] for part in found))
    probes, best = np.array(side.probes[:count]), None
    # Faint probes end so soon that a tail which starts earlier would be checked at too few.
    firsts = range(max(count - 2, 2), count - 1) if side.is_faint else range(2, count - 2)
    for first in firsts:
        for tail in _candidates(first, probes, found):
            tail = tail._replace(error=_error(tail, probes, found))
            if tail.error <= tolerance:
                return tail
            best = tail if best is None or 2 * tail.error < best.error else best
    return best and best._replace(error=min(best.error, _MAX_ERROR))


def _candidates(first: int, probes: Doubles, found: Sums) -> Iterator[Tail]:
    """Those through the last three values up to the probe `first`."""
    values, _, logs = (part[first - 2 : first + 1] for part in found)
    ratio, signs = probes[first] / probes[first - 1], set(np.sign(values).tolist())
    series = []
    if signs in ({1}, {-1}):
        series.append((int(signs.pop()), logs + np.log(np.abs(values))))
    if np.all((np.abs(logs) < _LARGEST_LOG) | (values == 0)):
        series.append((0, np.where(values == 0, 0, values * np.exp(logs))))
    for sign, (before, last, start) in series:
        flat = Tail(first, sign, float(start), Fraction(0), Fraction(0))
        yield flat
        growth = np.log(abs((start - last) / (last - before))) / np.log(ratio)
        if np.isfinite(growth):
            power = round(np.clip(growth, -_STEEPEST, _STEEPEST) * _QUARTERS)
            tail = flat._replace(power=Fraction(power, _QUARTERS))
            slope = Fraction(float((last - start) / tail.shape(1 / ratio)))
            if sign and not power:
                yield tail._replace(slope=slope.limit_denominator(_SIMPLE_SLOPE))
            if not sign and tail.power == 1:
                distance = Fraction(probes[first])
                simple = (slope / distance).limit_denominator(_SIMPLE_SLOPE)
                yield tail._replace(slope=simple * distance, is_simple=True)
            yield tail._replace(slope=slope)


def _error(tail: Tail, probes: Doubles, found: Sums) -> float:
    values, errors, logs = (part[tail.first :] for part in found)
    guess = tail.start + float(tail.slope) * tail.shape(probes[tail.first :] / probes[tail.first])
    if tail.sign:
        gaps = np.abs(guess - logs - np.log(tail.sign * values))
    else:
        gaps = np.where((guess == 0) & (values == 0), 0, np.abs(guess * np.exp(-logs) - values))
    noise = errors + ROUNDING * np.where(np.isfinite(logs), np.abs(logs), 0)
    noise += (
        ROUNDING * _BLUR * probes[tail.first :] / probes[0] * (not tail.power and not tail.slope)
    )
    return float(np.nan_to_num(gaps - 2 * noise, nan=np.inf, posinf=np.inf).clip(errors[0]).max())
