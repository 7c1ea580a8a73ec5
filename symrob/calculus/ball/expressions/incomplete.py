"""The incomplete gamma and beta functions, for positive shapes of any size.

As erfc is, each is written by its smaller tail: a steep kernel, which goes into the exponent,
times a tame function F. So nothing cancels or underflows, and an end has a germ.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count

import sympy as sp
from flint import acb, arb, arb_poly, ctx

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import COMPLEX_NAN, NAN, ZERO_TO_ONE, plus_or_minus, power_of_two
from symrob.calculus.ball.expressions.elementary import Application, Cells
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.powers import log_of_size, power_of_size
from symrob.calculus.ball.expressions.primitives import Primitive
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, constant, exp, whole
from symrob.calculus.ball.expressions.transcendental import LGAMMA
from symrob.calculus.ball.germs import Germ, TooEarlyError
from symrob.calculus.forms import Cell

_GUARD_BITS = 48  # for the logarithms of gamma functions of up to 10¹², which nearly cancel
_SHORTEST = 16  # terms of a series
_PRECISION_STEP = 255  # Precisions within so many bits share a series.
_NARROW = 2.0**-24  # On a ball where F changes by less, one value and a bound on F' serve.


class _Tail(Primitive):
    """F, the tail over the kernel. It is positive, and it and its derivatives are monotone.

    It is the integral of a positive measure against exp(±z t) or a power of 1 - z t, so that
    |F(z)| <= F(Re z). It solves (z + bend z²) F' = (rise z - shape) F + side.
    """

    side = 1  # for a lower tail, which rises; -1 for an upper one
    bend = 0
    shape: Smooth

    @property
    def rise(self) -> Smooth:
        return ONE

    @abstractmethod
    def _log_whole(self, x: arb) -> arb:
        """The logarithm of both tails together, over the kernel."""

    @abstractmethod
    def _other(self, x: arb) -> tuple[_Tail, arb]:
        """The other tail, and its argument."""

    @abstractmethod
    def _terms(self, x: arb) -> tuple[arb, Callable[[int], arb]]:
        """A series for F, by its first term and their ratios.

        What follows any point is between 0 and the next term over 1 - max(its ratio, 0).
        """

    @abstractmethod
    def _steepness(self, x: arb) -> arb:
        """A bound on |F'(z)| / F(Re z), for Re z in x. It is nan where F may not be analytic."""

    def _converges(self, x: arb) -> bool:
        """Whether its Taylor series at 0 is the quicker way."""
        return self.side > 0 and not abs(self.bend * x) > 0.5

    def _value(self, x: arb) -> arb:
        if not self._steepness(x).is_finite():
            return NAN
        if x <= 0:
            return self._summed(x)
        with ctx.workprec(ctx.prec + _GUARD_BITS):
            mean = _ball(self.shape) / _ball(self.rise)
            depth = float((self._log_whole(x) - self._log_whole(mean)).mid())
        is_deep, is_past = depth > ctx.prec, bool((x - mean) * self.side > 0)
        if self._converges(x) and not (is_deep and is_past):
            return self._summed(x)
        if is_deep and not is_past:
            return self._asymptotic(x)
        with ctx.workprec(ctx.prec + _GUARD_BITS + (0 if is_past else int(1.5 * depth))):
            other, y = self._other(x)
            return self._log_whole(x).exp() - (other._value if is_deep else other._summed)(y)

    def _summed(self, x: arb) -> arb:
        """By its Taylor series at 0, whose terms' ratios move steadily to their limit."""
        length, bits = _SHORTEST, (ctx.prec + _GUARD_BITS) | _PRECISION_STEP
        while True:
            balls.check_time()
            poly, following, ratio = _series(self, length, bits)
            ratio *= abs(x)
            rest = following * abs(x) ** length / (1 - ratio)
            if ratio < 1 and not rest > poly[0] * power_of_two(-ctx.prec):
                return poly(x) + plus_or_minus(rest)
            length += length // 2

    def ratio(self, k: int) -> arb:
        """Of the Taylor coefficient after the k-th at 0 to that one."""
        return (_ball(self.rise) - self.bend * k) / (_ball(self.shape) + k + 1)

    def _asymptotic(self, x: arb) -> arb:
        (term, ratio_at), total = self._terms(x), arb(0)
        negligible = term * power_of_two(-ctx.prec)
        for k in count():
            ratio = ratio_at(k)
            if not (abs(term) > negligible and abs(ratio) < 1):
                break
            total, term = total + term, term * ratio
        return total + term * ZERO_TO_ONE / (1 - ratio.max(0)) if ratio < 1 else NAN

    def _bound(self, x: arb) -> arb:
        """A quick upper bound on F over the ball."""
        x = x.upper().max(0) if self.side > 0 else x.lower()
        first, ratio_at = self._terms(x)
        ratio = ratio_at(0).max(0)
        bounds = [first / (1 - ratio)] if ratio < 1 else []
        bounds += [self._log_whole(x).exp()] if x > 0 and not ratio < 0.5 else []
        return min(bound.upper() for bound in bounds) if bounds else NAN

    def continued(self, z: acb) -> acb:
        x = z.real
        if not (z.is_finite() and (steepness := self._steepness(x)).is_finite()):
            return COMPLEX_NAN
        if (change := steepness * (x.rad() + z.imag.abs_upper())) < _NARROW:
            error = plus_or_minus(2 * change)
            return self._value(x.mid()) * acb(1 + error, 0 if z.imag.is_zero() else error)
        size = plus_or_minus(self._bound(x))
        return acb(size, 0 if z.imag.is_zero() else size)

    def taylor(self, x: arb, count: int) -> list[arb]:
        if not (x.is_finite() and (steepness := self._steepness(x)).is_finite()):
            return [NAN] * count
        if count == 1 and steepness * x.rad() < _NARROW:
            return [self.continued(acb(x)).real]
        if x.is_exact():
            return self._at_point(x, count)
        return list(map(arb.union, *(self._at_point(end, count) for end in (x.lower(), x.upper()))))

    def _at_point(self, x: arb, count: int) -> list[arb]:
        """By the differential equation, each step of which cancels some bits."""
        leading = x + self.bend * x * x
        size = 0 if x.is_zero() else abs(float(leading.abs_upper().log().mid()))
        loss = int(3 * size + 2 * math.log2(2 + float(_ball(self.shape + self.rise))))
        with ctx.workprec(ctx.prec + (count - 1) * loss):
            shape, rise, leading = _ball(self.shape), _ball(self.rise), x + self.bend * x * x
            found = [arb(0), self._value(x)]
            for k in range(count - 1):
                if x.is_zero():
                    found.append(found[-1] * self.ratio(k))
                    continue
                own = (rise * x - shape - k * (1 + 2 * self.bend * x)) * found[-1]
                earlier = (rise - self.bend * (k - 1)) * found[-2] if k else self.side
                found.append((own + earlier) / (leading * (k + 1)))
        return found[1:]

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        """In this form, the derivative of the whole tail is seen to be the density."""
        z = argument
        slope = (self.rise * z - self.shape) * self(z) + constant(self.side)
        return slope * z**-1 * (ONE + constant(self.bend) * z) ** -1

    def sign(self, order: int) -> int:
        return 1


@lru_cache(maxsize=256)
def _series(tail: _Tail, length: int, bits: int) -> tuple[arb_poly, arb, arb]:
    """So many Taylor coefficients at 0, the next, and a bound on the ratios of all later ones."""
    with ctx.workprec(bits):
        found, rise, shape = [1 / _ball(tail.shape)], _ball(tail.rise), _ball(tail.shape)
        for k in range(length):
            found.append(found[-1] * (rise - tail.bend * k) / (shape + k + 1))
        return arb_poly(found[:-1]), found[-1], tail.ratio(length).max(-tail.bend)


def _ball(fixed: Smooth) -> arb:
    return arb(constant_value(fixed))


@dataclass(frozen=True)
class _LowerGamma(_Tail):
    """γ(s, z) over z^s e^-z (DLMF 8.7.1)."""

    shape: Smooth

    def _log_whole(self, x: arb) -> arb:
        s = _ball(self.shape)
        return s.lgamma() - s * x.log() + x

    def _other(self, x: arb) -> tuple[_Tail, arb]:
        return _UpperGamma(self.shape), x

    def _terms(self, x: arb) -> tuple[arb, Callable[[int], arb]]:
        s = _ball(self.shape)
        return 1 / s, lambda k: x / (s + k + 1)

    def _steepness(self, x: arb) -> arb:
        return arb(1)


@dataclass(frozen=True)
class _UpperGamma(_Tail):
    """Γ(s, z) over z^s e^-z, the integral of e^(-z t) (1 + t)^(s - 1) (DLMF 8.6.5, 8.11.2)."""

    shape: Smooth
    side = -1
    _log_whole = _LowerGamma._log_whole

    def _other(self, x: arb) -> tuple[_Tail, arb]:
        return _LowerGamma(self.shape), x

    def _terms(self, x: arb) -> tuple[arb, Callable[[int], arb]]:
        s = _ball(self.shape)
        return 1 / x, lambda k: (s - k - 1) / x

    def _steepness(self, x: arb) -> arb:
        return (_ball(self.shape) + 1) / x.lower() if x > 0 else NAN

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        s, inverse = _ball(self.shape), z**-1
        scale, ball = inverse.envelope
        ratio = ((s - z.length - 1) * ball.abs_upper() * scale.supremum(z.start)).max(0)
        if not (ratio < 1 and z.sign() > 0):
            raise TooEarlyError
        result = z.bounded(ZERO_TO_ONE / (1 - ratio))
        for k in reversed(range(z.length)):
            result = (result * inverse).scaled(s - k - 1) + z.monomial(1)
        return result * inverse


@dataclass(frozen=True)
class _Beta(_Tail):
    """B_z(a, b) over z^a (1 - z)^b (DLMF 8.17.8 and 8.17.9)."""

    shape: Smooth
    second: Smooth
    bend = -1

    @property
    def rise(self) -> Smooth:
        return self.shape + self.second

    def _log_whole(self, x: arb) -> arb:
        a, b = _ball(self.shape), _ball(self.second)
        return a.lgamma() + b.lgamma() - (a + b).lgamma() - a * x.log() - b * (1 - x).log()

    def _other(self, x: arb) -> tuple[_Tail, arb]:
        return _Beta(self.second, self.shape), 1 - x

    def _terms(self, x: arb) -> tuple[arb, Callable[[int], arb]]:
        a, b, odds = _ball(self.shape), _ball(self.second), x / (1 - x)
        return 1 / (a * (1 - x)), lambda k: (b - k - 1) * odds / (a + k + 1)

    def _steepness(self, x: arb) -> arb:
        return (_ball(self.shape) + _ball(self.second)) / (1 - x.upper().max(0)) if x < 1 else NAN


def _raised(base: Smooth, power: Smooth, cell: Cell) -> Smooth:
    inside = balls.between(cell.lower, cell.upper)
    if power.poly is None:
        return exp(power * log_of_size(base, inside))
    return power_of_size(base, whole(power.poly[0]), inside, in_long_product=False)


def _are_plain(at: Application, shapes: list[Smooth]) -> bool:
    return not at.in_long_product and all(s.is_constant and _ball(s) > 0 for s in shapes)


def _by_signs(at: Application, *tests: Smooth) -> list[Cell]:
    """Cells that hold the sign of each test."""
    cells: list[Cell] = [Cell(at.lower, at.upper, ())]
    for test in tests:
        cells = [
            Cell(lower, upper, (*cell.form, sign))
            for cell in cells
            for lower, upper, sign in at.calculus.stretches(test, cell.lower, cell.upper)
        ]
    return cells


def _gamma(side: int, at: Application, s: Smooth) -> Cells | None:
    z, total = at.arguments[1], exp(LGAMMA(s))
    if not _are_plain(at, [s]):
        return None

    def form(cell: Cell) -> Smooth | None:
        positive, past = cell.form
        if positive != 1:
            return None if positive else ZERO if side > 0 else total
        function = _UpperGamma(s) if past > 0 else _LowerGamma(s)
        tail = _raised(z, s, cell) * exp(-z) * function(z)
        return tail if function.side == side else total - tail

    return _formed(at, _by_signs(at, z, z - s), form)


def _beta(at: Application, a: Smooth) -> Cells | None:
    _, b, _, z = at.arguments
    if not _are_plain(at, [a, b]):
        return None
    total = exp(LGAMMA(a) + LGAMMA(b) - LGAMMA(a + b))

    def form(cell: Cell) -> Smooth | None:
        positive, below_one, past = cell.form
        if (positive, below_one) != (1, 1):
            return ZERO if positive == 0 else total if below_one == 0 else None
        kernel = _raised(z, a, cell) * _raised(ONE - z, b, cell)
        return total - kernel * _Beta(b, a)(ONE - z) if past > 0 else kernel * _Beta(a, b)(z)

    return _formed(at, _by_signs(at, z, ONE - z, (a + b) * z - a), form)


def _formed(
    at: Application, cells: list[Cell], form: Callable[[Cell], Smooth | None]
) -> Cells | None:
    if any(None in cell.form for cell in cells):
        return None
    found = [cell._replace(form=form(cell)) for cell in cells]
    # With a whole shape, flint has a real value outside the range too.
    return None if at.arguments[-1].is_constant and found[0].form is None else found


# As `elementary.RULES`.
RULES: dict[type[sp.Expr], Callable[[Application, Smooth], Cells | None]] = {
    sp.lowergamma: partial(_gamma, 1),
    sp.uppergamma: partial(_gamma, -1),
    sp.betainc: _beta,
}
