"""log(1 + e^z) and log erfc(z): the terms of logistic, probit and mixture log-likelihoods.

Each has one formula that is stable left of 0 and another right of it, so no piece need be cut.
"""

from collections.abc import Callable
from typing import Any

from flint import acb, arb, arb_series

from symrob.calculus.ball.expressions.primitives import (
    COMPLEX_NAN,
    ERFCX,
    LOG,
    Primitive,
    from_series,
    series_log1p,
)
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Call, Smooth, call, exp

Formula = Callable[[Any], Any]


def _by_halves(value: Formula, *halves: Formula) -> Callable[[arb, int], list[arb]]:
    """A `taylor` function from a monotone `value` at points, and the two formulas for series."""
    left, right = map(from_series, halves)

    def taylor(x: arb, count: int) -> list[arb]:
        if count == 1:
            return [value(x) if x.rad() < 1e-9 else value(x.lower()).union(value(x.upper()))]
        if x.rad() < 1 or not x.contains(0):
            return (left if x.mid() < 0 else right)(x, count)
        parts = left(x.lower().union(0), count), right(x.upper().union(0), count)
        return list(map(arb.union, *parts))

    return taylor


def _softplus(x: Any) -> Any:
    return x + (-x).exp().log1p() if x.real > 0 else x.exp().log1p()


def _softplus_left(t: arb_series) -> arb_series:
    return series_log1p(t.exp())


def _softplus_right(t: arb_series) -> arb_series:
    return t + series_log1p((-t).exp())


def _softplus_continued(z: acb) -> acb:
    real = z.real
    if not real.contains(0):
        return _softplus(z)
    if not (z.is_finite() and (angle := z.imag.abs_upper()) < 3):
        return COMPLEX_NAN
    if real.rad() < 0.2 and angle < 2:
        return _softplus(z)
    # 1 + e^z lies on a ray from 1, which comes no closer to 0 than the sine of its angle.
    return acb((real.upper() + 0.7).union(angle.max(arb(1.5)).sin().log()), z.imag.union(0))


def _log_erfc(x: Any) -> Any:
    return x.erfc().log()


def _log_erfc_right(t: arb_series) -> arb_series:
    return ERFCX.composed(t).log() - t * t


def _log_erfc_continued(z: acb) -> acb:
    if z.imag.is_zero():
        return acb(LOG_ERFC.taylor(z.real, 1)[0])
    if z.real > 0:
        # Here the logarithm of erfcx(z) (1 + z √π) is less than 0.4 in size.
        return -z * z - (1 + z * arb.pi().sqrt()).log() + acb(arb(0, 0.4), arb(0, 0.4))
    # erfc moves from its value on the real line by at most 2 |y| exp(y² - x²) / √π.
    x, y = z.real, z.imag.abs_upper()
    shift = 1.13 * y * (y * y - x.abs_lower() ** 2).exp() / x.upper().erfc()
    error = arb(0, (-(-shift).log1p()).upper()) if shift < 1 else arb.nan()
    return acb(LOG_ERFC.taylor(x, 1)[0] + error, error)


SOFTPLUS = Primitive(
    "softplus",
    _by_halves(_softplus, _softplus_left, _softplus_right),
    _softplus_continued,
    on_series=lambda t: _softplus_right(t) if t[0] > 0 else _softplus_left(t),
)
LOG_ERFC = Primitive(
    "log_erfc",
    _by_halves(_log_erfc, _log_erfc, _log_erfc_right),
    _log_erfc_continued,
    on_series=lambda t: _log_erfc_right(t) if t[0] > 0 else _log_erfc(t),
)


def far_form(base: Call, rightwards: bool) -> Smooth:
    """Either function, or its derivative, in terms that have a germ where the argument grows."""
    z = base.argument
    if base.function is SOFTPLUS:
        small = exp(-z if rightwards else z)
        if base.order:
            return (ONE if rightwards else small) * (ONE + small) ** -1
        return (z if rightwards else ZERO) + call(LOG, ONE + small)
    # erfc(z) is exp(steep) times rest.
    steep, rest = -(z * z), call(ERFCX, z)
    if not rightwards:
        steep, rest = ZERO, ONE + ONE - exp(steep) * call(ERFCX, -z)
    if base.order:
        return call(ERFCX, ZERO, 1) * exp(-(z * z) - steep) * rest**-1
    return steep + call(LOG, rest)
