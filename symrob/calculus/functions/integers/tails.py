"""What a function does on all the integers from some point on.

A germ needs rational rates of decay, and that of q^x is log q. So a term that falls exponentially
is compared with a geometric series, and only the others are left to their germs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from flint import arb, ctx, fmpq

from symrob.calculus.ball import ends
from symrob.calculus.ball.balls import Real, plus_or_minus
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions.evaluation import evaluator
from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import ZERO, Smooth, X, constant, exp

# Each derivative lets a power tail start sooner, but takes longer to expand.
_MOST_DERIVATIVES = 40
_MOST_TERMS = 6


class Tail(NamedTuple):
    """`beyond(k)` encloses the sum of the terms from k on, for any integer k >= start."""

    start: Real
    beyond: Callable[[int], arb]


def tail_of(f: Smooth, first: int) -> Tail:
    """For a function that is analytic from `first` on. It may raise `NotIntegrableError`."""
    tails, rest = _fading_and_rest(f, first)
    tails += [_by_integral(rest, first)] if rest.terms else []
    start = max(arb(tail.start).upper() for tail in tails)
    return Tail(start, lambda k: sum((tail.beyond(k) for tail in tails), arb(0)))


def lasting_part(f: Smooth, first: int) -> Smooth:
    """f without the terms that are proved to fall exponentially."""
    return _fading_and_rest(f, first)[1]


def _far_end(f: Smooth, first: int) -> End:
    return End.both(f, fmpq(first), math.inf)[1]


def _fading_and_rest(f: Smooth, first: int) -> tuple[list[Tail], Smooth]:
    tails, rest = [], ZERO
    for factor, exponent in f.by_growth:
        if tail := _geometric(factor, exponent, first):
            tails.append(tail)
        else:
            rest += factor * exp(exponent)
    return tails, rest if tails else f


def _geometric(factor: Smooth, exponent: Smooth, first: int) -> Tail | None:
    """For a term factor * exp(exponent), if its exponent comes to fall faster than 2c a step.

    Once |factor| <= exp(c x) too, each step divides a bound on the term by exp(c) or more.
    """
    slope = exponent.derivative
    limit = None if exponent.is_constant else ends.limit(slope, _far_end(slope, first))
    if limit is None or not limit < 0:
        return None
    size = (-arb(limit)).min(arb(1)).log_base(2).mid().floor()
    rate = fmpq(2) ** (int(size.unique_fmpz()) - 2)
    ceiling, starts = exp(constant(rate) * X), []
    for gap in (-slope - constant(2 * rate), ceiling - factor, ceiling + factor):
        sign, start = (1, first) if gap.is_constant and gap.ball() > 0 else _settled(gap, first)
        if sign != 1:
            return None
        starts.append(arb(start).upper())

    def beyond(k: int) -> arb:
        with ctx.workprec(ctx.prec + k.bit_length()):
            term = (evaluator(exponent, arb)(arb(k)) + rate * k).upper().exp()
        return plus_or_minus(term / -arb(-rate).expm1())

    return Tail(max(starts), beyond)


def _settled(f: Smooth, first: int) -> tuple[int | None, Real]:
    return ends.settled_sign(f, _far_end(f, first))


def _by_integral(f: Smooth, first: int) -> Tail:
    """The Euler–Maclaurin formula (DLMF 2.10.1), for a last derivative that has one sign.

    With the first derivative alone, it is the integral test.
    """
    end, derivatives = _far_end(f, first), _derivatives(f)
    integral = ends.tail(f, end)
    sign, settled = _settled(derivatives[-1], first)

    def beyond(k: int) -> arb:
        if sign is None:
            # It oscillates, so it is compared with c / x².
            least, most = ends.bounds_on(f * X * X, fmpq(k), math.inf)
            return plus_or_minus(abs(arb(least)).max(abs(arb(most))) / (k - 1))
        with ctx.workprec(ctx.prec + k.bit_length()):
            term, distance = evaluator(f, arb)(arb(k)), end.distance(fmpq(k))
            corrections = [
                -arb.bernoulli(n) / arb.fac_ui(n) * evaluator(derivatives[n - 1], arb)(arb(k))
                for n in range(2, len(derivatives), 2)
            ]
        error = plus_or_minus(corrections[-1] if corrections else term / 2)
        return sum(corrections, integral.beyond(distance) + term / 2 + error)

    return Tail(arb(end.position(integral.start)).max(arb(settled)).upper(), beyond)


def _derivatives(f: Smooth) -> list[Smooth]:
    """f and its first derivative, or as many more as stay simple, up to an even order."""
    found = [f, f.derivative]
    while len(found) <= min(ctx.prec // 8, _MOST_DERIVATIVES) and _is_simple(found[-1]):
        found.append(found[-1].derivative)
    return found if len(found) % 2 or len(found) == 2 else found[:-1]


def _is_simple(f: Smooth) -> bool:
    bases = (base for term in f.terms for base in term.factors if not base.is_constant)
    return (
        len(f.terms) <= _MOST_TERMS
        and not f.waves
        and not any(isinstance(base, Call) and base.order for base in bases)
    )
