"""Interval arithmetic on arrays of doubles (Moore, 1966)."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.expressions import special

# An exponential that underflows is below this, and is never taken for 0.
UNDERFLOW = 1e-200

_OVERFLOW = 1e300  # a lower bound that overflows is cut back to this
_ROUNDING = 2.0**-51  # each term of a sum may carry a few roundings of its own
_LEAST_GAMMA = 1.4616321449683623  # where the gamma function turns


class Enclosure(NamedTuple):
    """Bounds on the real values in each box. Both are NaN where there are none."""

    lower: Doubles
    upper: Doubles

    @classmethod
    def at(cls, points: Doubles | float) -> Enclosure:
        values = np.asarray(points, dtype=float)
        return cls(values, values)

    @property
    def size(self) -> Doubles:
        """The greatest absolute value."""
        lower, upper = self
        return np.abs(lower) if lower is upper else np.maximum(-lower, upper)

    @property
    def holds_zero(self) -> Flags:
        return (self.lower <= 0) & (self.upper >= 0)


def _capped(lower: Doubles, upper: Doubles) -> Enclosure:
    """No lower bound is +inf and no upper bound -inf, so sums of bounds are never NaN."""
    return Enclosure(np.minimum(lower, _OVERFLOW), np.maximum(upper, -_OVERFLOW))


def rising(f: Callable[[Doubles], Doubles], x: Enclosure) -> Enclosure:
    return _capped(f(x.lower), f(x.upper))


def endwise(f: Callable[..., Doubles]) -> Callable[..., Enclosure]:
    """For a function that rises with each of its arguments, and overflows no sooner than they."""
    return lambda *parts: Enclosure(*(f(*ends) for ends in zip(*parts, strict=True)))


def total(parts: list[Enclosure]) -> Enclosure:
    """Rounded outwards, so that a difference which is 0 in decimals is seen to hold 0."""
    lower = reduce(np.add, (part.lower - _ROUNDING * np.abs(part.lower) for part in parts))
    upper = reduce(np.add, (part.upper + _ROUNDING * np.abs(part.upper) for part in parts))
    return Enclosure(lower, upper)


def product(x: Enclosure, y: Enclosure) -> Enclosure:
    corners = [a * b for a in x[x.lower is x.upper :] for b in y[y.lower is y.upper :]]
    lower, upper = reduce(np.fmin, corners), reduce(np.fmax, corners)
    if np.isnan(lower).any():
        zero_times_infinity = np.isnan(lower) & ~np.isnan(x.lower) & ~np.isnan(y.lower)
        lower, upper = (np.where(zero_times_infinity, 0.0, end) for end in (lower, upper))
    return _capped(lower, upper)


def absolute(x: Enclosure) -> Enclosure:
    return Enclosure(np.maximum(np.maximum(x.lower, -x.upper), 0.0), x.size)


def _nonnegative_part(x: Enclosure) -> Enclosure:
    absent = np.where(x.upper < 0, np.nan, 0.0)
    return Enclosure(np.maximum(x.lower, absent), np.maximum(x.upper, absent))


def power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    if exponent.lower.ndim:
        found = exp(product(exponent, log(base)))
        if not (base.lower < 0).any():
            return found
        # A negative base has real powers, of either sign, at whole exponents.
        size = exp(product(exponent, log(absolute(base)))).upper
        whole = (base.lower < 0) & (np.floor(exponent.upper) >= exponent.lower)
        return Enclosure(np.where(whole, -size, found.lower), np.where(whole, size, found.upper))
    degree = float(exponent.lower)
    if degree < 0:
        x = power(base, Enclosure.at(-degree))
        lower = np.where((x.lower < 0) & (x.upper >= 0), -np.inf, 1 / np.abs(x.upper))
        upper = np.where(x.holds_zero, np.inf, 1 / x.lower)
        return _capped(np.where(x.upper < 0, -lower, lower), upper)
    x = base if degree % 2 == 1 else absolute(base) if degree % 2 == 0 else _nonnegative_part(base)
    return rising(lambda values: values**degree, x)


def _unless(unknown: Flags, x: Enclosure) -> Enclosure:
    return Enclosure(np.where(unknown, -np.inf, x.lower), np.where(unknown, np.inf, x.upper))


def exp(x: Enclosure) -> Enclosure:
    return _capped(np.exp(x.lower), np.maximum(np.exp(x.upper), UNDERFLOW))


def log(x: Enclosure) -> Enclosure:
    return rising(np.log, _nonnegative_part(x))


def erfc(x: Enclosure) -> Enclosure:
    f = special.scipy().erfc
    return Enclosure(f(x.upper), np.maximum(f(x.lower), UNDERFLOW))


def cosh(x: Enclosure) -> Enclosure:
    return rising(np.cosh, absolute(x))


def wave(f: Callable[[Doubles], Doubles], crest: float, x: Enclosure) -> Enclosure:
    def passes(phase: float) -> Flags:
        turns = [(end - phase) / (2 * np.pi) for end in x]
        return np.floor(turns[1]) >= turns[0]

    ends = f(x.lower), f(x.upper)
    lower = np.where(passes(crest + np.pi), -1.0, np.minimum(*ends))
    return Enclosure(lower, np.where(passes(crest), 1.0, np.maximum(*ends)))


def loggamma(x: Enclosure) -> Enclosure:
    x = _nonnegative_part(x)
    ends = (special.loggamma(np.maximum(end, UNDERFLOW)) for end in x)
    return _capped(special.loggamma(np.clip(_LEAST_GAMMA, *x)), np.maximum(*ends))


def gamma(x: Enclosure) -> Enclosure:
    return _unless(x.lower < 0, exp(loggamma(x)))


def polygamma(order: Enclosure, x: Enclosure) -> Enclosure:
    return _unless((x.lower <= 0) | (order.upper != 0), rising(special.scipy().psi, x))
