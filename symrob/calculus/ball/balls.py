"""Numbers on the ball route, its working precision, and its record of unproved steps.

A number is an exact `fmpq`, a ball `arb` that holds the true value, or the float ±inf.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import lru_cache
from itertools import count

from flint import acb, arb, arb_series, ctx, fmpq

from symrob.calculus.proof import Unproved
from symrob.calculus.route import UnresolvedError
from symrob.time_limit import check_limit

type Real = arb | fmpq | float

NAN = arb.nan()
COMPLEX_NAN = acb(NAN, NAN)
ZERO_TO_ONE = arb(0.5, 0.5)
PLUS_OR_MINUS_ONE = arb(0, 1)
SERIES_LIMIT = 80  # terms; no power series here needs more, and flint cuts them there
_CLOCK_INTERVAL = 16  # steps; reading the clock is a system call, which costs more than most do

# flint's and mpmath's precisions are global to the process, so one thread computes at a time.
LOCK = threading.RLock()

_ticks = count()
_run: ContextVar[tuple[set[Unproved], float]] = ContextVar("run")


@contextmanager
def working(bits: int, unproved: set[Unproved], deadline: float) -> Iterator[None]:
    """Compute with `bits` bits, adding to `unproved` each step that is not proved."""
    with LOCK:
        saved = ctx.prec, ctx.cap
        token = _run.set((unproved, deadline))
        try:
            ctx.prec, ctx.cap = bits, SERIES_LIMIT
            yield
        finally:
            ctx.prec, ctx.cap = saved
            _run.reset(token)


def assume(step: Unproved) -> None:
    """Record that the result now rests on a step that is not proved."""
    _run.get()[0].add(step)


def deadline() -> float:
    """The processor time at which the present run gives up."""
    return _run.get()[1]


@contextmanager
def unproved_inside() -> Iterator[set[Unproved]]:
    """Gives the unproved steps that are taken inside. They go on the record too."""
    record, inside = _run.get()[0], set[Unproved]()
    try:
        with working(ctx.prec, inside, deadline()):
            yield inside
    finally:
        record |= inside


def check_time() -> None:
    if not next(_ticks) % _CLOCK_INTERVAL:
        check_limit()
        if time.thread_time() > deadline():
            raise UnresolvedError("the time limit was reached")


def whole_limbs(bits: int) -> int:
    """As many bits as fit in the same 64-bit words. They are free, so precisions share work."""
    return bits | 63


def exact_key(x: Real) -> Hashable:
    """A key that is equal only for the same number, or the same midpoint and radius."""
    if isinstance(x, arb):
        return x.mid()._mpf_, x.rad()._mpf_
    return (int(x.p), int(x.q)) if isinstance(x, fmpq) else x  # An fmpq is slow to hash.


def is_one(x: arb) -> bool:
    """Not the opposite of `x != 1`, which is false for every ball that holds 1."""
    return bool(x == 1)


def excludes_zero(x: Real) -> bool:
    return bool(x > 0 or x < 0)


def is_infinite(x: Real) -> bool:
    return isinstance(x, float)


def sign(x: Real) -> int:
    """The sign of x. A ball around 0 counts as 0, which is not proved."""
    if x > 0:
        return 1
    if x < 0:
        return -1
    if isinstance(x, arb) and not x.is_zero():
        if not x.is_finite():
            raise UnresolvedError("a value could not be bounded")
        assume(Unproved.TIE)
    return 0


def compare(x: Real, y: Real) -> int:
    """The sign of x - y, for infinite numbers too."""
    if x is y:
        return 0
    if isinstance(x, float):
        return 0 if isinstance(y, float) and x == y else int(math.copysign(1, x))
    if isinstance(y, float):
        return -int(math.copysign(1, y))
    return sign(x - y)


@lru_cache(maxsize=1024)
def power_of_two(exponent: int) -> arb:
    return arb((1, exponent))


def plus_or_minus(radius: arb) -> arb:
    return arb(0, radius.abs_upper())


def taylor_of(function: Callable[[arb_series], arb_series]) -> Callable[[arb, int], list[arb]]:
    """(x, count) -> Taylor coefficients at x, with the trailing zeros that flint drops."""

    def taylor(x: arb, count: int) -> list[arb]:
        found = function(arb_series([x, 1], prec=count))
        return [found[k] for k in range(count)]

    return taylor


def between(lower: Real, upper: Real) -> arb:
    """An exact point inside (lower, upper): it halves the width, or else the order of magnitude.

    It is a little off centre, and elsewhere at each precision, so that it seldom lands on a root.
    """
    share = 0.484375 + ctx.prec % 7 / 1024
    low = lower if is_infinite(lower) else arb(lower).upper()
    high = upper if is_infinite(upper) else arb(upper).lower()
    if is_infinite(low) and is_infinite(high):
        return arb(share)
    if is_infinite(high):
        return (low * low + share if low > 2 else arb(share) if low < -2 else low + 2 * share).mid()
    if is_infinite(low) or (high < 0 and low < 16 * high):
        return -between(-high, -low)
    if low > 0 and high > 16 * low:
        return arb(low * high).sqrt().mid()
    return (low + (high - low) * share).mid()


def nearby_rational(x: arb) -> fmpq:
    """The ball's value if it is exact, else a simple fraction that equal balls share."""
    if x.is_exact():
        return x.fmpq()
    assume(Unproved.ROUNDED_EXPONENT)
    mantissa, exponent = x.mid().man_exp()
    length = mantissa.bit_length()
    simple = Fraction(int(mantissa), 2**length).limit_denominator(2 ** (ctx.prec // 2 - 6))
    return fmpq(simple.numerator, simple.denominator) * fmpq(2) ** int(exponent + length)
