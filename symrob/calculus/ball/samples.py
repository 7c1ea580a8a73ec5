"""What a function with no germ does next to an end, as far as samples show. None of it is proved.

The thresholds here are rules of thumb.
"""

import math
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import NamedTuple

from flint import arb, ctx, fmpq

from symrob.calculus.ball.balls import Real, assume, exact_key, is_infinite, plus_or_minus, sign
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions.evaluation import value_at
from symrob.calculus.ball.expressions.smooth import Smooth, Waves
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError, UnresolvedError

Samples = list[tuple[arb, arb]]  # (y, f)

_PER_DOUBLING = 24  # samples of a fading wave, as the distance doubles
_MAX_SIGN_CHANGES = 3  # More, among samples this sparse, mean that they never end.
_UNBOUNDED = 2**20  # A function that grows by this factor is taken to grow for ever.


class Tail(NamedTuple):
    """`beyond(y)` encloses the integral from position y to the end, for any y >= start."""

    start: arb
    beyond: Callable[[arb], arb]
    sampled: bool = False


def settled_sign(f: Smooth, end: End) -> tuple[int | None, Real]:
    """(s, x) such that f has the sign s between x and the end. s is None if f oscillates."""
    samples = _samples(f, end)
    nearest = samples[0][0]
    changes, oscillates = _sign_changes(samples), (None, end.position(nearest))
    waves = f.waves if is_infinite(end.point) else Waves.NONE
    # Where no expansion outweighs a wave, it may dip below 0 too briefly for any sample to show.
    if len(changes) > _MAX_SIGN_CHANGES or Waves.STEADY in waves:
        return oscillates
    if Waves.FADING in waves:
        places = [(nearest * 2 ** (k / _PER_DOUBLING)).mid() for k in range(10 * _PER_DOUBLING)]
        samples = [(y, arb(value_at(f, end.position(y)))) for y in places]
        # The last dips are the narrowest, so the search for roots goes on well past those seen.
        if (past := max(_sign_changes(samples), default=0) + 2 * _PER_DOUBLING) >= len(samples):
            return oscillates
        return sign(samples[past][1]), end.position(samples[past][0])
    start, value = samples[min(max(changes, default=0) + 2, len(samples) - 1)]
    return sign(value) or sign(samples[0][1]), end.position(start)


def limit(f: Smooth, end: End) -> Real | None:
    values = [value for _, value in _samples(f, end)]
    *_, early, middle, late = values
    has_fallen = all(abs(late) * 2**16 <= max(abs(v).mid() for v in values[:k]) for k in (3, -2))
    if has_fallen and (abs(late) * 4 <= abs(middle) or late.contains(0)):
        return fmpq(0)
    step, previous = late - middle, middle - early
    if abs(step).lower() * 2**8 <= abs(late):
        return late + plus_or_minus(step)
    recent = values[-6:]
    if all((b - a) * step > 0 for a, b in pairwise(recent)) and abs(step) > abs(previous):
        return sign(step) * math.inf
    return None


def size(f: Smooth, end: End, start: arb) -> arb:
    """A bound on |f| from `start` on, which may be infinite."""
    sizes = [abs(value).mid() for _, value in _towards(f, end, start)]
    return arb.pos_inf() if max(sizes[-3:]) > _UNBOUNDED * max(sizes[:6]) else 2 * max(sizes)


def extremes(f: Smooth, end: End, start: arb) -> tuple[Real, Real]:
    values = [value.mid() for _, value in _towards(f, end, start, stride=1.04)]
    far, least, most = _UNBOUNDED * max(map(abs, values[:6])), min(values), max(values)
    return -math.inf if least < -far else least, math.inf if most > far else most


def tail(f: Smooth, end: End) -> Tail:
    def weight(y: arb, value: arb) -> arb:
        return (abs(value) * y * end.unit if is_infinite(end.point) else abs(value) / y).upper()

    weights = [(y, weight(y, value)) for y, value in _samples(f, end)]
    if max(w for _, w in weights[-2:]) * 2**4 > max(w for _, w in weights[:-2]):
        raise NotIntegrableError(end.point)
    # Start past the peak of every term, which the samples themselves may have straddled.
    peaks = [max(weights, key=lambda pair: pair[1])[0]]
    for term in f.terms:
        if not term.exponent.is_constant:
            peaks.append(max(_samples(term.exponent, end), key=lambda p: p[1].mid())[0])

    def beyond(y: arb) -> arb:
        nearby = [weight(z, arb(value_at(f, end.position(z)))) for z in (y, 1.25 * y, 1.75 * y)]
        return plus_or_minus(64 * sum(nearby + [w for z, w in weights if z > y], arb(0)))

    return Tail(4 * max(y for y in peaks if y < weights[-1][0] or y is peaks[0]), beyond, True)


def _sign_changes(samples: Samples) -> list[int]:
    return [k for k, (a, b) in enumerate(pairwise(samples), 1) if a[1] * b[1] < 0]


def _samples(f: Smooth, end: End) -> Samples:
    assume(Unproved.SAMPLED_END)
    known = f.once(_samples_found, end.key, exact_key(end.first_start), ctx.prec)
    if not known:
        known += _towards(f, end, end.first_start)
    return known


def _samples_found(f: Smooth, end: Hashable, start: Hashable, bits: int) -> Samples:
    return []


def _towards(f: Smooth, end: End, start: arb, stride: float = 1.4) -> Samples:
    """(y, f) at ever longer strides towards the end, for as long as f can be evaluated."""
    assume(Unproved.SAMPLED_END)
    found, height = [], 0.0
    while height < 1.5 * ctx.prec:
        with ctx.workprec(30):
            y = (start * arb(2) ** arb(height)).mid()
        with ctx.workprec(ctx.prec + int(height) * (not is_infinite(end.point))):
            value = arb(value_at(f, end.position(y)))
        if not value.is_finite():
            break
        found.append((y, value))
        height = height + 0.55 if height < 12 else stride * height
    if len(found) < 3:
        raise UnresolvedError("a function could not be evaluated near an end of its domain")
    return found
