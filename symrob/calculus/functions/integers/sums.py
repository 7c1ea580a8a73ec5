"""Sums over integers with a proved error, however many terms they have.

The range is halved wherever the error is greatest. A short part is added up, and a long one is
bounded as a whole or summed as a Taylor polynomial with Lagrange's remainder. What lies beyond
them all is enclosed as tails.py says.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from heapq import heappop, heappush
from operator import mul

from flint import arb, arb_series, ctx, fmpq, fmpq_poly

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import Real, plus_or_minus, power_of_two
from symrob.calculus.ball.expressions.evaluation import evaluator, series, taylor_form, value_at
from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import Base, Smooth, X, exp
from symrob.calculus.ball.expressions.transcendental import LGAMMA
from symrob.calculus.functions.integers.tails import Tail, lasting_part, tail_of
from symrob.calculus.route import NotIntegrableError, UnresolvedError

type Whole = int | float  # an integer, or ±inf

# These steer the effort. Whatever their values, the ball holds the sum.
_SLACK_BITS = 8  # as in an integral
_GUARD_BITS = 24  # for the rounding errors of many terms
_TERMS_PER_COEFFICIENT = 10  # that can be added up in the time that Taylor series take
_MOST_COEFFICIENTS = 400  # A longer series costs more than the shorter parts that it would save.
_MAX_PARTS = 40  # for each bit of precision; a slowly falling power takes a tenth of that


def integers_around(x: Real) -> tuple[Whole, Whole]:
    """The last integer that is surely below x, and the first that is surely above it."""
    if balls.is_infinite(x):
        return x, x
    if isinstance(x, arb) and not x.rad() < 4:
        raise UnresolvedError("a root could not be placed between two integers")
    lower, upper = (x.lower().fmpq(), x.upper().fmpq()) if isinstance(x, arb) else (fmpq(x),) * 2
    return int(lower.ceil()) - 1, int(upper.floor()) + 1


def with_same_signs(f: Smooth) -> Smooth:
    """f without an exponential that all of its terms share, whose roots are simpler to find."""
    return f.by_growth[0][0] if len(f.by_growth) == 1 else f


def without_fading(f: Smooth, first: Whole, last: Whole) -> Smooth:
    """On a range with one infinite end: f, less some terms that have a finite sum."""
    if last == math.inf:
        return lasting_part(f, int(first))
    return lasting_part(f.compose(-X), int(-last)).compose(-X)


class Series:
    """Sums of one function, which is analytic over each range that it is asked about.

    It remembers its parts, so it serves one working precision.
    """

    def __init__(self, f: Smooth) -> None:
        self._f = f
        self._known_tail: Tail | None = None
        self._count = min(2 * (ctx.prec // 6), _MOST_COEFFICIENTS)  # It must be even.
        self._rough, self._remainder = cache(self._find_rough), cache(self._find_remainder)
        self._added, self._expanded = cache(self._add), cache(self._expand)

    def between(self, first: Whole, last: Whole, bits: int | None = None) -> Real:
        """It raises `NotIntegrableError` unless the sum converges absolutely."""
        if first == -math.inf:
            cut = min(last, 0)
            try:
                left = self._mirrored.between(-cut, math.inf, bits)
            except NotIntegrableError:
                raise NotIntegrableError(first) from None
            return left + self.between(cut + 1, last, bits) if cut < last else left
        if first == last:
            return value_at(self._f, fmpq(first))
        if self._f.poly is not None and last < math.inf:
            return _of_polynomial(self._f.poly, int(first), int(last))
        return self._refined(int(first), last, power_of_two(_SLACK_BITS - (bits or ctx.prec)))

    @cached_property
    def _mirrored(self) -> Series:
        return Series(self._f.compose(-X))

    def _refined(self, first: int, last: Whole, accuracy: arb) -> arb:
        total, size = arb(0), arb(0)
        waiting: list[tuple[float, int, Whole, arb]] = []

        def wait(first: int, last: Whole) -> None:
            value = self._rough(first, last)
            error = float(value.rad().log()) if value.rad() > 0 else -math.inf
            heappush(waiting, (-error if value.is_finite() else -math.inf, first, last, value))

        wait(first, last)
        for _ in range(_MAX_PARTS * ctx.prec):
            balls.check_time()
            if not waiting or waiting[0][3].rad() * len(waiting) <= size * accuracy:
                break
            _, first, last, _ = heappop(waiting)
            if last == math.inf:
                cut = (
                    1
                    << int(max(first, 1, integers_around(self._tail(first).start)[0])).bit_length()
                )
            elif (value := self._settled(first, int(last), size / 16, accuracy)) is not None:
                total, size = total + value, size + value.abs_lower()
                continue
            else:
                cut = _roundest(first, int(last))
            wait(first, cut - 1)
            wait(cut, last)
        total = sum((value for *_, value in waiting), total)
        if not total.is_finite():
            raise UnresolvedError("a sum over the states could not be bounded")
        return total

    def _settled(self, first: int, last: int, size: arb, accuracy: arb) -> arb | None:
        """The sum over a part, if it can be had without halving that."""
        if last - first < _TERMS_PER_COEFFICIENT * self._count:
            return self._added(first, last)
        error, own_size = self._remainder(first, last)
        if not error <= size.max(own_size) * accuracy:
            return None
        return self._expanded(first, last) + plus_or_minus(error)

    @contextmanager
    def _guarded(self, first: int, last: int) -> Iterator[arb]:
        """More bits, since log Γ is large where its differences are not. It gives the range."""
        cap, ctx.cap = ctx.cap, max(ctx.cap, self._count + 2)
        try:
            with ctx.workprec(ctx.prec + _GUARD_BITS + max(-first, last).bit_length()):
                yield arb(first).union(last)
        finally:
            ctx.cap = cap

    def _add(self, first: int, last: int) -> arb:
        with self._guarded(first, last):
            places, total = list(map(arb, range(first, last + 1))), arb(0)
            for rest, gammas in self._f.once(_apart_from_gammas):
                terms = map(evaluator(rest, arb, often=last - first > self._count), places)
                factors = _gamma_values(gammas, first, last, balls.whole_limbs(ctx.prec))
                total = sum(map(mul, terms, factors), total)
            return total

    def _find_rough(self, first: int, last: Whole) -> arb:
        if last == math.inf:
            start, beyond = self._tail(first)
            return beyond(first) if first > 1 and first >= start else balls.NAN
        total = arb(0)
        with self._guarded(first, int(last)) as x:
            for factor, exponent in self._f.by_growth:
                value, slope = evaluator(exponent, arb), evaluator(exponent.derivative, arb)(x)
                if slope >= 0 or slope <= 0:
                    top = value(arb(last if slope >= 0 else first))
                else:
                    top = value(x.mid()) + abs(slope).upper() * x.rad()
                total += abs(evaluator(factor, arb)(x)).upper() * top.upper().exp()
            return plus_or_minus(total * (last - first + 1))

    def _find_remainder(self, first: int, last: int) -> tuple[arb, arb]:
        """A bound on the error of `_expand`, and a guess at the size of the sum."""
        count, terms, coefficient = self._count, last - first + 1, arb(0)
        with self._guarded(first, last) as x:
            for factor, exponent in self._f.by_growth:
                part = series(factor, x, count + 1)
                if exponent.terms:
                    part *= _tight_series(exponent, x, count + 1).exp()
                coefficient += part[count]
            error = coefficient.abs_upper() * _power_sums(terms, count, ctx.prec)[-1]
            return error, (evaluator(self._f, arb)(x.mid()) * terms).abs_lower()

    def _expand(self, first: int, last: int) -> arb:
        with self._guarded(first, last):
            coefficients = series(self._f, arb(first + last) / 2, self._count)
            sums = _power_sums(last - first + 1, self._count, ctx.prec)[:-1]
            return sum((coefficients[2 * k] * total for k, total in enumerate(sums)), arb(0))

    def _tail(self, first: int) -> Tail:
        self._known_tail = self._known_tail or tail_of(self._f, first)
        return self._known_tail


def _apart_from_gammas(f: Smooth) -> list[tuple[Smooth, Smooth]]:
    """Pairs (g, h) for which f is the sum of g exp(h), and each h is a sum of log Γ."""

    def is_gamma(base: Base) -> bool:
        return isinstance(base, Call) and base.function is LGAMMA and bool(base.argument.poly)

    pairs = []
    for factor, exponent in f.by_growth:
        terms = (t for t in exponent.terms if t.factors and all(map(is_gamma, t.factors)))
        gammas = Smooth(tuple(t for t in terms if not t.exponent.terms))
        pairs.append((factor * exp(exponent - gammas), gammas))
    return pairs


@lru_cache(maxsize=256)  # They are the dear part of a term, and all sums over a prior share them.
def _gamma_values(gammas: Smooth, first: int, last: int, bits: int) -> list[arb]:
    with ctx.workprec(bits):
        value = evaluator(exp(gammas), arb)
        return [value(arb(k)) for k in range(first, last + 1)]


def _tight_series(f: Smooth, x: arb, count: int) -> arb_series:
    """As `series`, for a function whose terms cancel."""
    on_ball = series(f, x, count + 1)
    if f.derivative.is_constant:
        return on_ball
    model = taylor_form(series(f, x.mid(), count), on_ball, x.rad())
    return arb_series([min(model[k], on_ball[k], key=_width) for k in range(count)], prec=count)


def _width(x: arb) -> arb:
    return x.rad() if x.is_finite() else arb.pos_inf()


def _roundest(first: int, last: int) -> int:
    """Where to cut a range, so that different ranges come to share their parts."""
    if first < 0 <= last:
        return 0
    shift = (first ^ last).bit_length() - 1
    return last >> shift << shift


@lru_cache(maxsize=2048)
def _power_sums(terms: int, most: int, bits: int) -> list[arb]:
    """The sums of the even powers of the distances from their middle, of consecutive integers."""
    reach = arb(terms + 1) / 2
    return [2 * reach.bernoulli_poly(p + 1) / (p + 1) for p in range(0, most + 1, 2)]


def _of_polynomial(poly: fmpq_poly, first: int, last: int) -> fmpq:
    """Faulhaber's formula."""
    parts = (c * fmpq_poly.bernoulli_poly(p + 1) / (p + 1) for p, c in enumerate(poly.coeffs()))
    running = sum(parts, fmpq_poly())
    return running(last + 1) - running(first)
