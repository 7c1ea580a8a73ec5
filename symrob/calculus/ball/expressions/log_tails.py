"""log(1 + e^z) and log erfc(z): the terms of logistic, probit and mixture log-likelihoods.

Each has one formula that is stable left of 0 and another right of it, so no piece need be cut.
"""

from abc import abstractmethod

import numpy as np
from flint import acb, arb, arb_series

from symrob.calculus.ball.balls import COMPLEX_NAN, NAN, plus_or_minus, taylor_of
from symrob.calculus.ball.expressions.primitives import Doubles, Expand, Primitive
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, exp
from symrob.calculus.ball.expressions.transcendental import ERFCX, LOG, LOG1P

_NARROW = 1e-9  # On a smaller radius a formula's overestimate does no harm.


class _LogTail(Primitive):
    """A monotone function."""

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

    def far_form(self, argument: Smooth, order: int, expand: Expand) -> Smooth | None:
        if order > 1 or (z := expand(argument)).trend <= 0:
            return None
        return self._far(argument, order, rightwards=z.sign() > 0)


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
        error = plus_or_minus((-shift).log1p()) if shift < 1 else NAN
        return acb(self.on_ball(x) + error, error)

    def on_doubles(self, x: Doubles) -> Doubles:
        from scipy import special

        return special.log_ndtr(-np.sqrt(2) * x) + np.log(2)


SOFTPLUS, LOG_ERFC = _Softplus(), _LogErfc()
