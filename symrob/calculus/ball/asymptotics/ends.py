"""The sign, the limit and the integral of a function next to an infinite or singular end.

They are proved from the function's germ where it has one, and estimated from samples otherwise.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple, TypeVar

from flint import acb, arb, ctx, fmpq

from symrob.calculus.ball.asymptotics.expansion import End, expand
from symrob.calculus.ball.asymptotics.germs import (
    Germ,
    NoExpansionError,
    TooEarlyError,
    TooShortError,
)
from symrob.calculus.ball.asymptotics.scales import Scale
from symrob.calculus.ball.balls import (
    Number,
    assume,
    is_infinite,
    plus_or_minus,
    power_of_two,
    sign,
)
from symrob.calculus.ball.expressions.evaluation import evaluator, value_at
from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError, UnresolvedError

T = TypeVar("T")

_LONGEST = 32
_FADING_WAVES = (
    "besselj", "bessely", "airyai", "airybi", "airyaiprime", "airybiprime", "Si", "Ci", "fresnels",
    "fresnelc",
)  # fmt: skip
_PER_DOUBLING = 24  # samples of such a wave, as the distance doubles
_ATTEMPTS = 12


class Tail(NamedTuple):
    """`beyond(y)` encloses the integral from position y to the end, for any y >= start."""

    start: arb
    beyond: Callable[[arb], arb]
    sampled: bool = False


def is_singular(f: Smooth, x: Number) -> bool:
    return is_infinite(x) or not evaluator(f, acb)(acb(x)).is_finite()


def first_start(end: End, other: Number) -> arb:
    """A y whose position is well inside the piece that reaches from `end` to `other`."""
    least = arb(4)
    if not is_infinite(other):
        least = least.max(abs(end.distance(other)) * (1.25 if is_infinite(end.point) else 4))
    if not least.is_finite():
        raise UnresolvedError("two breakpoints lie too close together")
    mantissa, exponent = least.upper().man_exp()
    return power_of_two(int(exponent + (mantissa - 1).bit_length()))


def settled_sign(f: Smooth, end: End, other: Number) -> tuple[int | None, Number]:
    """(s, x) such that f has the sign s between x and the end. s is None if f oscillates."""
    if not is_singular(f, end.point):
        value = value_at(f, end.point)
        if value > 0 or value < 0:
            return sign(value), end.point
    try:
        found, start = _from_germ(f, end, first_start(end, other), 2, _sign_of)
    except NoExpansionError:
        return sampled_sign(f, end, other)
    return found, end.position(start)


def sampled_sign(f: Smooth, end: End, other: Number) -> tuple[int | None, Number]:
    """As `settled_sign`, without proof."""
    samples = _samples(f, end, other)
    changes = [k for k, (a, b) in enumerate(pairwise(samples), 1) if a[1] * b[1] < 0]
    # Where no expansion outweighs a wave, it may dip below 0 too briefly for any sample to show.
    if len(changes) > 3 or (is_infinite(end.point) and f.calls("sin", "cos")):
        return None, end.position(samples[0][0])
    if is_infinite(end.point) and f.calls(*_FADING_WAVES):
        samples = _close_samples(f, end, samples[0][0])
        changes = [k for k, (a, b) in enumerate(pairwise(samples), 1) if a[1] * b[1] < 0]
        # The last dips are the narrowest, so the search for roots goes on well past those seen.
        if (past := max(changes, default=0) + 2 * _PER_DOUBLING) >= len(samples):
            return None, end.position(samples[0][0])
        return sign(samples[past][1]), end.position(samples[past][0])
    start, value = samples[min(max(changes, default=0) + 2, len(samples) - 1)]
    return sign(value) or sign(samples[0][1]), end.position(start)


def _close_samples(f: Smooth, end: End, start: arb) -> list[tuple[arb, arb]]:
    places = [(start * 2 ** (k / _PER_DOUBLING)).mid() for k in range(10 * _PER_DOUBLING)]
    return [(y, arb(value_at(f, end.position(y)))) for y in places]


def limit(f: Smooth, end: End, other: Number) -> Number | None:
    """The limit of f at the end, or None if it has none."""
    if not is_infinite(end.point):
        value = value_at(f, end.point)
        if not isinstance(value, arb) or (value.is_finite() and not value.contains(0)):
            return value
    try:
        return _from_germ(f, end, first_start(end, other), 2, _limit_of)
    except NoExpansionError:
        return _sampled_limit([value for _, value in _samples(f, end, other)])


def slices(f: Smooth, lower: Number, upper: Number) -> list[tuple[arb, arb]]:
    """The range of f on each of many equal parts of a finite interval, and the part's width."""
    width = (arb(upper) - lower) / 64
    return [(evaluator(f, arb)(lower + width * arb(k + 0.5, 0.5)), width) for k in range(64)]


def bounds_on(f: Smooth, lower: Number, upper: Number) -> tuple[Number, Number]:
    """Bounds on f, however it oscillates towards one of the two ends."""
    if not (is_infinite(lower) or is_infinite(upper)):
        values = reduce(arb.union, (values for values, _ in slices(f, lower, upper)))
        if values.is_finite():
            return values.lower(), values.upper()
    leftwards = is_singular(f, lower) and not is_infinite(upper)
    end, x = (End.of(f, lower, 1), upper) if leftwards else (End.of(f, upper, -1), lower)
    start = end.distance(x).lower()
    try:
        scale, ball = expand(f, end, start, 4).envelope
        reach = scale.supremum(start) * (1 if scale.trend == 0 else arb(0.5, 0.5))
    except (NoExpansionError, TooEarlyError, TooShortError):
        sizes = [abs(value).mid() for _, value in _ladder(f, end, start)]
        ball = arb(0, 1)
        reach = arb.pos_inf() if max(sizes[-3:]) > 2**20 * max(sizes[:6]) else 2 * max(sizes)
    if reach.is_finite():
        return (ball * reach).lower(), (ball * reach).upper()
    if not ball.contains(0):
        return (fmpq(0), math.inf) if ball > 0 else (-math.inf, fmpq(0))
    # A loose bound is no reason to report an infinite infimum: the values themselves must grow.
    values = [value.mid() for _, value in _ladder(f, end, start, stride=1.04)]
    far = 2**20 * max(abs(value) for value in values[:6])
    return (
        -math.inf if min(values) < -far else min(values),
        math.inf if max(values) > far else max(values),
    )


def tail(f: Smooth, end: End, other: Number) -> Tail:
    """The integral next to an end. Raises `NotIntegrableError` if it does not converge."""
    key = "tail", str(end), ctx.prec
    if key not in f.cache or f.cache[key].start < first_start(end, other):
        try:
            f.cache[key] = _proved_tail(f, end, other)
        except NoExpansionError:
            f.cache[key] = _sampled_tail(f, end, other)
    found: Tail = f.cache[key]
    if found.sampled:
        assume(Unproved.SAMPLED_END)
    return found


def _proved_tail(f: Smooth, end: End, other: Number) -> Tail:
    germs = [_convergent_germ(f, end, other)]
    length = min(max(ctx.prec // 9, 8), 64)
    if (error := germs[0].error) and not error[0].growth and -error[0].power < length:
        # Slow power tails cannot be outrun, so they are integrated term by term.
        germs = [_from_germ(f, end, 16 * germs[0].start, length, partial(_integrable, end))]

    def beyond(y: arb) -> arb:
        if y > 256 * germs[-1].start:
            # An error bound that had to hold from the start may be far too wide out here.
            with suppress(TooEarlyError, TooShortError, NoExpansionError):
                germs.append(_integrable(end, expand(f, end, y, germs[0].length)))
        return _integral_beyond(next(germ for germ in reversed(germs) if germ.start <= y), y)

    return Tail(germs[0].start, beyond)


def check_convergence(f: Smooth, end: End, other: Number) -> None:
    try:
        _convergent_germ(f, end, other)
    except NoExpansionError:
        _sampled_tail(f, end, other)


def _convergent_germ(f: Smooth, end: End, other: Number) -> Germ:
    return _from_germ(f, end, first_start(end, other), 2, partial(_integrable, end))


def _from_germ(f: Smooth, end: End, start: arb, length: int, read: Callable[[Germ], T]) -> T:
    """What `read` makes of the first germ that is long enough and starts far enough out."""
    stride = 2
    for _ in range(_ATTEMPTS):
        try:
            return read(expand(f, end, start, length))
        except TooShortError:
            if length >= _LONGEST:
                break
            length, start = 2 * length, 4 * start
        except TooEarlyError:
            start, stride = start * power_of_two(stride), stride + (stride + 1) // 2
    raise NoExpansionError


def _sign_of(germ: Germ) -> tuple[int, arb]:
    ball = germ.envelope[1]
    if ball.contains(0) and not ball.is_zero():
        raise TooEarlyError if germ.parts else TooShortError
    return sign(ball), germ.start


def _limit_of(germ: Germ) -> Number:
    if germ.trend < 0:
        return fmpq(0)
    if not germ.parts:
        if germ.trend == 0:
            raise TooShortError
        return _sign_of(germ)[0] * math.inf
    leader = germ.parts[0][1][0]
    if germ.trend > 0:
        return sign(leader) * math.inf
    return leader.fmpq() if leader.is_exact() else leader


def _converges(scale: Scale) -> bool:
    return (scale * Scale(power=1, logs=1)).trend < 0


def _integrable(end: End, germ: Germ) -> Germ:
    """The germ of the integrand in y."""
    if not is_infinite(end.point):
        germ = germ.scaled(1, Scale(power=-2))
    elif end.unit != 1:
        germ = germ.scaled(end.unit)
    if germ.parts and not _converges(germ.parts[0][0]):
        raise NotIntegrableError(end.point)
    if germ.error and not _converges(germ.error[0]):
        if germ.error[1].contains(0):
            raise TooShortError
        raise NotIntegrableError(end.point)
    if not _integral_beyond(germ, germ.start).is_finite():
        raise TooEarlyError
    return germ


def _integral_beyond(germ: Germ, y: arb) -> arb:
    total = germ.error[1] * _scale_integral(germ.error[0], y) if germ.error else arb(0)
    for scale, poly in germ.parts:
        if scale.growth:
            total += poly(arb(0.5, 0.5) / y) * _scale_integral(scale, y)
        else:
            for k, coefficient in enumerate(poly.coeffs()):
                total += coefficient * _scale_integral(scale.lowered(k), y)
    return total


def _scale_integral(scale: Scale, y: arb) -> arb:
    if scale.growth:
        return plus_or_minus(scale.lowered(-2).supremum(y) / y)
    decay, logs = arb(-1 - scale.power), arb(scale.logs)
    if not scale.logs:
        return y**-decay / decay
    if decay.is_zero():
        return y.log() ** (logs + 1) / -(logs + 1)
    return (decay * y.log()).gamma_upper(logs + 1) / decay ** (logs + 1)


def _samples(f: Smooth, end: End, other: Number) -> list[tuple[arb, arb]]:
    start = first_start(end, other)
    key = "samples", str((end, start)), ctx.prec
    assume(Unproved.SAMPLED_END)
    if key not in f.cache:
        f.cache[key] = _ladder(f, end, start)
    return list(f.cache[key])


def _ladder(f: Smooth, end: End, start: arb, stride: float = 1.4) -> list[tuple[arb, arb]]:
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


def _sampled_limit(values: list[arb]) -> Number | None:
    *_, early, middle, late = values
    if all(abs(late) * 2**16 <= max(abs(v).mid() for v in values[:k]) for k in (3, -2)) and (
        abs(late) * 4 <= abs(middle) or late.contains(0)
    ):
        return fmpq(0)
    step, previous = late - middle, middle - early
    if abs(step).lower() * 2**8 <= abs(late):
        return late + plus_or_minus(step)
    recent = values[-6:]
    if all((b - a) * step > 0 for a, b in pairwise(recent)) and abs(step) > abs(previous):
        return sign(step) * math.inf
    return None


def _sampled_tail(f: Smooth, end: End, other: Number) -> Tail:
    def weight(y: arb, value: arb) -> arb:
        return (abs(value) * y * end.unit if is_infinite(end.point) else abs(value) / y).upper()

    weights = [(y, weight(y, value)) for y, value in _samples(f, end, other)]
    if max(w for _, w in weights[-2:]) * 2**4 > max(w for _, w in weights[:-2]):
        raise NotIntegrableError(end.point)
    # Start past the peak of every term, which the samples themselves may have straddled.
    peaks = [max(weights, key=lambda pair: pair[1])[0]]
    for term in f.terms:
        if not term.exponent.is_constant:
            peaks.append(max(_samples(term.exponent, end, other), key=lambda p: p[1].mid())[0])

    def beyond(y: arb) -> arb:
        nearby = [weight(z, arb(value_at(f, end.position(z)))) for z in (y, 1.25 * y, 1.75 * y)]
        return plus_or_minus(64 * sum(nearby + [w for z, w in weights if z > y], arb(0)))

    return Tail(4 * max(y for y in peaks if y < weights[-1][0] or y is peaks[0]), beyond, True)
