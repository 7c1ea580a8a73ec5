"""The sign, the limit and the integral of a function next to an infinite or singular end.

They are proved from the function's germ where it has one, and estimated from samples otherwise.
"""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial, reduce

from flint import acb, arb, ctx, fmpq

from symrob.calculus.ball import balls, samples
from symrob.calculus.ball.balls import ZERO_TO_ONE, Real, is_infinite, sign
from symrob.calculus.ball.expansion import End, expand
from symrob.calculus.ball.expressions.evaluation import evaluator, value_at
from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.ball.germs import Germ, NoExpansionError, Scale, TooEarlyError, TooShortError
from symrob.calculus.ball.samples import Tail
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError

_LONGEST = 32  # terms; if so many cancel, the function is probably 0 in disguise
_ATTEMPTS = 12  # The strides grow, so the last starts some 400 doublings out.
_SLICES = 64  # Bounds on an oscillating function need only be rough.


def is_singular(f: Smooth, x: Real) -> bool:
    return is_infinite(x) or not evaluator(f, acb)(acb(x)).is_finite()


def settled_sign(f: Smooth, end: End) -> tuple[int | None, Real]:
    """(s, x) such that f has the sign s between x and the end. s is None if f oscillates."""
    if not is_singular(f, end.point) and balls.excludes_zero(value := value_at(f, end.point)):
        return sign(value), end.point
    try:
        found, start = _from_germ(f, end, end.first_start, _sign_of)
    except NoExpansionError:
        return samples.settled_sign(f, end)
    return found, end.position(start)


def limit(f: Smooth, end: End) -> Real | None:
    """The limit of f at the end, or None if it has none."""
    if not is_infinite(end.point):
        value = value_at(f, end.point)
        if not isinstance(value, arb) or (value.is_finite() and not value.contains(0)):
            return value
    try:
        return _from_germ(f, end, end.first_start, _limit_of)
    except NoExpansionError:
        return samples.limit(f, end)


def slices(f: Smooth, lower: Real, upper: Real) -> list[tuple[arb, arb]]:
    """The range of f on each of many equal parts of a finite interval, and the part's width."""
    width, values = (arb(upper) - lower) / _SLICES, evaluator(f, arb)
    return [(values(lower + width * arb(k + 0.5, 0.5)), width) for k in range(_SLICES)]


def bounds_on(f: Smooth, lower: Real, upper: Real) -> tuple[Real, Real]:
    """Bounds on f, however it oscillates towards one of the two ends."""
    if not (is_infinite(lower) or is_infinite(upper)):
        values = reduce(arb.union, (values for values, _ in slices(f, lower, upper)))
        if values.is_finite():
            return values.lower(), values.upper()
    first, last = End.both(f, lower, upper)
    end = first if is_singular(f, lower) and not is_infinite(upper) else last
    start = end.distance(end.other).lower()
    try:
        scale, ball = expand(f, end, start, 4).envelope
        reach = scale.supremum(start) * (1 if scale.trend == 0 else ZERO_TO_ONE)
    except NoExpansionError, TooEarlyError, TooShortError:
        ball, reach = balls.PLUS_OR_MINUS_ONE, samples.size(f, end, start)
    if reach.is_finite():
        return (ball * reach).lower(), (ball * reach).upper()
    if not ball.contains(0):
        return (fmpq(0), math.inf) if ball > 0 else (-math.inf, fmpq(0))
    # A loose bound is no reason to report an infinite infimum: the values themselves must grow.
    return samples.extremes(f, end, start)


def tail(f: Smooth, end: End) -> Tail:
    """The integral next to an end. Raises `NotIntegrableError` if it does not converge."""
    known = f.once(_tails_found, end.key, ctx.prec)
    if not known or known[-1][0].start < end.first_start:
        with balls.unproved_inside() as steps:
            try:
                known.append((_proved_tail(f, end), steps))
            except NoExpansionError:
                known.append((samples.tail(f, end), steps))
    # The function may outlive the run that first took these steps.
    for step in known[-1][1]:
        balls.assume(step)
    return known[-1][0]


def _tails_found(f: Smooth, end: Hashable, bits: int) -> list[tuple[Tail, set[Unproved]]]:
    """A place for tails with their unproved steps. One that starts far out serves every piece."""
    return []


def _proved_tail(f: Smooth, end: End) -> Tail:
    germs = [_integrable_germ(f, end, end.first_start)]
    length = min(max(ctx.prec // 9, 8), 64)  # enough from y = 2^9 on, but products cost its square
    if (error := germs[0].error) and not error[0].growth and -error[0].power < length:
        # Slow power tails cannot be outrun, so they are integrated term by term.
        germs = [_integrable_germ(f, end, 16 * germs[0].start, length)]

    def beyond(y: arb) -> arb:
        if y > 256 * germs[-1].start:
            # An error bound that had to hold from the start may be far too wide out here.
            with suppress(TooEarlyError, TooShortError, NoExpansionError):
                germs.append(
                    _integrable(end, expand(f, end, y, germs[0].length, germs[0].is_strict))
                )
        return _integral_beyond(next(germ for germ in reversed(germs) if germ.start <= y), y)

    return Tail(germs[0].start, beyond)


def check_convergence(f: Smooth, end: End) -> None:
    try:
        _integrable_germ(f, end, end.first_start)
    except NoExpansionError:
        samples.tail(f, end)


def _integrable_germ(f: Smooth, end: End, start: arb, length: int = 2) -> Germ:
    """Where terms cancel or a rate is irrational, a mere bound often proves what is needed."""
    steps: set[Unproved] = set()
    try:
        with balls.working(ctx.prec, steps, balls.deadline()):
            germ = _from_germ(f, end, start, partial(_integrable, end), length)
        if steps and steps <= {Unproved.TIE, Unproved.ROUNDED_EXPONENT}:
            others: set[Unproved] = set()
            with (
                suppress(TooEarlyError, TooShortError, NoExpansionError, NotIntegrableError),
                balls.working(ctx.prec, others, balls.deadline()),
            ):
                strict = _integrable(end, expand(f, end, germ.start, germ.length, is_strict=True))
                germ, steps = strict, others
        return germ
    finally:
        for step in steps:
            balls.assume(step)


def _from_germ[T](f: Smooth, end: End, start: arb, read: Callable[[Germ], T], length: int = 2) -> T:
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
            start, stride = start * balls.power_of_two(stride), stride + (stride + 1) // 2
    raise NoExpansionError


def _sign_of(germ: Germ) -> tuple[int, arb]:
    ball = germ.envelope[1]
    if ball.contains(0) and not ball.is_zero():
        raise TooEarlyError if germ.parts else TooShortError
    return sign(ball), germ.start


def _limit_of(germ: Germ) -> Real:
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
            total += poly(ZERO_TO_ONE / y) * _scale_integral(scale, y)
        else:
            for k, coefficient in enumerate(poly.coeffs()):
                total += coefficient * _scale_integral(scale.lowered(k), y)
    return total


def _scale_integral(scale: Scale, y: arb) -> arb:
    if scale.growth:
        # It is at most c / y², where c is the supremum of y² times it.
        return balls.plus_or_minus(scale.lowered(-2).supremum(y) / y)
    decay, logs = arb(-1 - scale.power), arb(scale.logs)
    if not scale.logs:
        return y**-decay / decay
    if decay.is_zero():
        return y.log() ** (logs + 1) / -(logs + 1)
    return (decay * y.log()).gamma_upper(logs + 1) / decay ** (logs + 1)
