"""The primitives from which the elementary functions, erf and gamma are built.

DLMF is the NIST Digital Library of Mathematical Functions.
"""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from flint import acb, arb, arb_series, ctx

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import COMPLEX_NAN, NAN, PLUS_OR_MINUS_ONE, ZERO_TO_ONE, taylor_of
from symrob.calculus.ball.expressions.primitives import Doubles, Primitive, off_negative_axis
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, Waves, exp
from symrob.calculus.ball.germs import Germ, NoExpansionError

_NARROW = 1e-9  # On a smaller radius a formula's overestimate does no harm.


class _Log(Primitive):
    has_scale = False
    taylor = staticmethod(taylor_of(arb_series.log))

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.log(x)

    def continued(self, z: acb) -> acb:
        return z.log(analytic=True)

    def on_ball(self, x: arb, order: int = 0) -> arb:
        return x.log()

    def on_series(self, argument: arb_series, order: int = 0) -> arb_series:
        return argument.log()

    def stable_call(self, argument: Smooth) -> tuple[Primitive, Smooth]:
        excess = argument - ONE
        return (LOG1P, excess) if len(excess.terms) < len(argument.terms) else (self, argument)

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        return argument**-1

    def with_same_roots(self, argument: Smooth) -> Smooth:
        return argument - ONE

    def germ(self, z: Germ, order: int) -> Germ:
        return z.log()


class _Log1p(Primitive):
    """log(1 + x), which keeps its relative accuracy for a tiny x. It only evaluates a log."""

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.log1p(x)

    def taylor(self, x: arb, count: int) -> list[arb]:
        return taylor_of(self.on_series)(x, count)

    def continued(self, z: acb) -> acb:
        return z.log1p() if off_negative_axis(z + 1) else COMPLEX_NAN

    def on_ball(self, x: arb, order: int = 0) -> arb:
        return x.log1p()

    def on_series(self, t: arb_series, order: int = 0) -> arb_series:
        return arb_series([t[0].log1p(), *(t + 1).log().coeffs()[1:]], prec=t.prec)


class _Sinusoid(Primitive):
    waves = Waves.STEADY

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        return z.bounded(PLUS_OR_MINUS_ONE)


class _Sin(_Sinusoid):
    taylor = staticmethod(taylor_of(arb_series.sin))
    continued = staticmethod(acb.sin)

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.sin(x)

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        return COS(argument)


class _Cos(_Sinusoid):
    taylor = staticmethod(taylor_of(arb_series.cos))
    continued = staticmethod(acb.cos)

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.cos(x)

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        return -SIN(argument)


class _Atan(Primitive):
    taylor = staticmethod(taylor_of(arb_series.atan))

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.arctan(x)

    def continued(self, z: acb) -> acb:
        return z.atan() if z.real > 0 or z.real < 0 or z.imag.abs_upper() < 1 else COMPLEX_NAN

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        return (ONE + argument * argument) ** -1

    def with_same_roots(self, argument: Smooth) -> Smooth:
        return argument

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        return (z**-1).apply(self.taylor).scaled(-1) + z.monomial(arb.pi() / 2 * z.sign())


class _LogGamma(Primitive):
    """For a positive argument."""

    def taylor(self, x: arb, count: int) -> list[arb]:
        if count == 1:
            return [x.lgamma()]
        at = taylor_of(arb_series.lgamma)
        if x.is_exact() or not x > 0:
            return at(x, count)
        # From the first on, each derivative is monotone. flint's own bounds are far too wide.
        lower, upper = at(x.lower(), count), at(x.upper(), count)
        return [x.lgamma(), *map(arb.union, lower[1:], upper[1:])]

    def continued(self, z: acb) -> acb:
        return z.lgamma() if off_negative_axis(z) else COMPLEX_NAN

    def on_doubles(self, x: Doubles) -> Doubles:
        from scipy import special

        return special.gammaln(x)

    def germ(self, z: Germ, order: int) -> Germ:
        if z.trend >= 0 or order > 1:
            return super().germ(z, order)
        # At the pole, Γ(z) = Γ(z + 1) / z.
        pole = z**-1 if order else z.log()
        return super().germ(z + z.monomial(1), order) + pole.scaled(-1)

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        """Stirling's series (DLMF 5.11.1 and 5.11.2)."""
        terms = [arb.bernoulli(2 * j + 2) / ((2 * j + 2) * (2 * j + 1)) for j in _steps(z)]
        rest = _enveloping_series(terms, z, order)
        if order:
            return z.log() + (z**-1).scaled(-0.5) + rest
        head = (z + z.monomial(-0.5)) * z.log() + z.scaled(-1)
        return head + z.monomial((2 * arb.pi()).log() / 2) + rest


class _Erfcx(Primitive):
    """exp(x²) erfc(x), which is the integral of 2 exp(-t² - 2xt) / √π over t > 0.

    So its derivatives are monotone and alternate in sign, and its size is at most 1 if Re z >= 0.
    """

    def taylor(self, x: arb, count: int) -> list[arb]:
        if not x.is_finite():
            return [NAN] * count
        if x.is_exact():
            return self._at_point(x, count)
        return list(map(arb.union, *(self._at_point(end, count) for end in (x.lower(), x.upper()))))

    def _at_point(self, x: arb, count: int) -> list[arb]:
        # The recurrence y' = 2xy - 2/√π loses 2 log2(x) bits a step.
        size = int(x.abs_upper().max(arb(1)).log().ceil().mid().fmpq())
        with ctx.workprec(ctx.prec + 16 + 3 * size * (count + 1)):
            found = [-1 / arb.pi().sqrt(), (x * x).exp() * x.erfc()]
            for k in range(1, count):
                found.append(2 * (x * found[k] + found[k - 1]) / k)
        return found[1:]

    def continued(self, z: acb) -> acb:
        value = (z * z).exp() * z.erfc()
        is_loose = z.real >= 0 and not value.rad() < 1
        return acb(PLUS_OR_MINUS_ONE, PLUS_OR_MINUS_ONE) if is_loose else value

    def on_doubles(self, x: Doubles) -> Doubles:
        from scipy import special

        return special.erfcx(x)

    def sign(self, order: int) -> int:
        return -1 if order % 2 else 1

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        """DLMF 7.12.1."""
        root = arb.pi().sqrt()
        terms = [(-1) ** j * arb(math.perm(2 * j, j)) / (4**j * root) for j in _steps(z)]
        return _enveloping_series(terms, z, order)


class _UnknownWave(Primitive):
    """Stands for any function with values in [-1, 1]: the sign of one that oscillates for ever."""

    waves = Waves.UNKNOWN

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.zeros_like(x)

    def taylor(self, x: arb, count: int) -> list[arb]:
        return [PLUS_OR_MINUS_ONE] + [NAN] * (count - 1)

    def continued(self, z: acb) -> acb:
        return COMPLEX_NAN

    def germ(self, z: Germ, order: int) -> Germ:
        return z.bounded(PLUS_OR_MINUS_ONE)


class _LogTail(Primitive):
    """log(1 + e^z) or log erfc(z): the terms of logistic, probit and mixture log-likelihoods.

    It is monotone. One formula is stable left of 0 and another right of it, so no piece is cut.
    """

    @abstractmethod
    def _at(self, x: arb) -> arb: ...

    @abstractmethod
    def _left(self, t: arb_series, /) -> arb_series: ...

    @abstractmethod
    def _right(self, t: arb_series) -> arb_series: ...

    @abstractmethod
    def _far(self, z: Smooth, order: int, rightwards: bool) -> Smooth: ...

    def taylor(self, x: arb, count: int) -> list[arb]:
        if count == 1:
            at = self._at
            return [at(x) if x.rad() < _NARROW else at(x.lower()).union(at(x.upper()))]
        left, right = taylor_of(self._left), taylor_of(self._right)
        if x.rad() < 1 or not x.contains(0):
            return (left if x.mid() < 0 else right)(x, count)
        halves = left(x.lower().union(0), count), right(x.upper().union(0), count)
        return list(map(arb.union, *halves))

    def on_series(self, argument: arb_series, order: int = 0) -> arb_series:
        if order or not argument[0].rad() < _NARROW:
            return super().on_series(argument, order)
        return self._right(argument) if argument[0] > 0 else self._left(argument)

    def far_form(self, z: Smooth, order: int, expand: Callable[[Smooth], Germ]) -> Smooth | None:
        if order > 1 or (germ := expand(z)).trend <= 0:
            return None
        return self._far(z, order, rightwards=germ.sign() > 0)


class _Softplus(_LogTail):
    def _at(self, x: arb | acb) -> arb | acb:
        return x + (-x).exp().log1p() if x.real > 0 else x.exp().log1p()

    def _left(self, t: arb_series) -> arb_series:
        return LOG1P.on_series(t.exp())

    def _right(self, t: arb_series) -> arb_series:
        return t + self._left(-t)

    def _far(self, z: Smooth, order: int, rightwards: bool) -> Smooth:
        small = exp(-z if rightwards else z)
        if order:
            return (ONE if rightwards else small) * (ONE + small) ** -1
        return (z if rightwards else ZERO) + LOG(ONE + small)

    def continued(self, z: acb) -> acb:
        real = z.real
        if not real.contains(0):
            return self._at(z)
        # The nearest branch points are ±πi.
        if not (z.is_finite() and (angle := z.imag.abs_upper()) < 3):
            return COMPLEX_NAN
        if real.rad() < 0.2 and angle < 2:
            return self._at(z)
        # 1 + e^z lies on a ray from 1, which comes no closer to 0 than the sine of its angle.
        # Its size is at most 2 e^x, and log 2 < 0.7.
        return acb((real.upper() + 0.7).union(angle.max(arb(1.5)).sin().log()), z.imag.union(0))

    def on_doubles(self, x: Doubles) -> Doubles:
        return np.logaddexp(0, x)


class _LogErfc(_LogTail):
    def _at(self, x: arb | arb_series) -> arb | arb_series:
        return x.erfc().log()

    _left = _at

    def _right(self, t: arb_series) -> arb_series:
        return ERFCX.on_series(t).log() - t * t

    def _far(self, z: Smooth, order: int, rightwards: bool) -> Smooth:
        # erfc(z) is exp(steep) times rest.
        steep, rest = -(z * z), ERFCX(z)
        if not rightwards:
            steep, rest = ZERO, ONE + ONE - exp(steep) * ERFCX(-z)
        if order:
            return ERFCX(ZERO, 1) * exp(-(z * z) - steep) * rest**-1
        return steep + LOG(rest)

    def continued(self, z: acb) -> acb:
        if z.imag.is_zero():
            return acb(self.on_ball(z.real))
        if z.real > 0:
            # Here the logarithm of erfcx(z) (1 + z √π) is less than 0.4 in size.
            return -z * z - (1 + z * arb.pi().sqrt()).log() + acb(arb(0, 0.4), arb(0, 0.4))
        # erfc moves from its value on the real line by at most 2 |y| exp(y² - x²) / √π.
        x, y = z.real, z.imag.abs_upper()
        shift = 1.13 * y * (y * y - x.abs_lower() ** 2).exp() / x.upper().erfc()
        error = balls.plus_or_minus((-shift).log1p()) if shift < 1 else NAN
        return acb(self.on_ball(x) + error, error)

    def on_doubles(self, x: Doubles) -> Doubles:
        from scipy import special

        return special.log_ndtr(-np.sqrt(2) * x) + np.log(2)


LOG, LOG1P, SIN, COS, ATAN = _Log(), _Log1p(), _Sin(), _Cos(), _Atan()
LGAMMA, ERFCX, WAVE = _LogGamma(), _Erfcx(), _UnknownWave()
SOFTPLUS, LOG_ERFC = _Softplus(), _LogErfc()


def _steps(z: Germ) -> range:
    """Enough odd powers to fill the germ, and one more for the remainder."""
    return range(z.length // 2 + 2)


def _enveloping_series(terms: list[arb], z: Germ, order: int) -> Germ:
    """The sum of terms[j] / z^(2j + 1), or its derivative, as z -> +oo.

    The remainder must lie between 0 and the first term left out, which is the last one given.
    """
    if order > 1:
        raise NoExpansionError
    inverse = z**-1
    if z.sign() < 0:
        raise NoExpansionError
    if order:
        terms = [-(2 * j + 1) * term for j, term in enumerate(terms)]
    square = inverse * inverse
    result = z.bounded(terms[-1] * ZERO_TO_ONE)
    for term in reversed(terms[:-1]):
        result = result * square + z.monomial(term)
    return result * (square if order else inverse)
