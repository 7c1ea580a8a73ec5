"""The functions of one argument from which the ball route builds all others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flint import acb, arb, arb_series, ctx

NAN = arb.nan()
COMPLEX_NAN = acb(NAN, NAN)


@dataclass(frozen=True, eq=False)
class Primitive:
    """A real analytic function.

    `taylor(x, n)` encloses its first n Taylor coefficients at every point of the ball x.
    `continued(z)` is its analytic continuation, and nan wherever z may touch a branch cut.
    """

    name: str
    taylor: Callable[[arb, int], list[arb]]
    continued: Callable[[acb], acb]
    written_out: Any = None  # the Smooth that it stands for, if it is only a shorthand
    on_series: Callable[[arb_series], arb_series] | None = None  # quicker, for a narrow argument

    def coefficients(self, x: arb, count: int, order: int = 0) -> list[arb]:
        """Taylor coefficients of the `order`-th derivative."""
        found = self.taylor(x, count + order)
        return [found[k + order] * math.perm(k + order, order) for k in range(count)]

    def composed(self, argument: arb_series, order: int = 0) -> arb_series:
        """The series of the `order`-th derivative, taken at a series."""
        start, *rest = argument.coeffs() or [arb(0)]
        if self.on_series and not order and start.rad() < 1e-9:
            return self.on_series(argument)
        outer = arb_series(self.coefficients(start, argument.prec, order), prec=argument.prec)
        return outer(arb_series([0, *rest], prec=argument.prec))


def coefficients_of(series: arb_series, count: int) -> list[arb]:
    """The first `count` coefficients, with the trailing zeros that flint drops."""
    return [series[k] for k in range(count)]


def from_series(method: Callable[[Any], Any]) -> Callable[[arb, int], list[arb]]:
    """A `taylor` function from one that flint applies to power series."""
    return lambda x, count: coefficients_of(method(arb_series([x, 1], prec=count)), count)


def off_negative_axis(z: acb) -> bool:
    return bool(z.real > 0 or z.imag > 0 or z.imag < 0)


def guarded(method: Callable[[acb], acb], safe: Callable[[acb], bool]) -> Callable[[acb], acb]:
    return lambda z: method(z) if safe(z) else COMPLEX_NAN


def _erfcx_at(x: arb, count: int) -> list[arb]:
    # The recurrence y' = 2xy - 2/sqrt(pi) loses 2 log2(x) bits a step.
    size = int(x.abs_upper().max(arb(1)).log().ceil().mid().fmpq())
    with ctx.workprec(ctx.prec + 16 + 3 * size * (count + 1)):
        found = [2 / arb.pi().sqrt(), (x * x).exp() * x.erfc()]
        for k in range(1, count):
            found.append(
                2 * x * found[1] - found[0] if k == 1 else 2 * (x * found[k] + found[k - 1]) / k
            )
    return found[1:]


def _erfcx_taylor(x: arb, count: int) -> list[arb]:
    if not x.is_finite():
        return [NAN] * count
    if x.is_exact():
        return _erfcx_at(x, count)
    # Every derivative of exp(x^2) erfc(x) is monotone.
    ends = zip(_erfcx_at(x.lower(), count), _erfcx_at(x.upper(), count), strict=True)
    return [left.union(right) for left, right in ends]


def _erfcx(z: acb) -> acb:
    value = (z * z).exp() * z.erfc()
    return acb(arb(0, 1), arb(0, 1)) if z.real >= 0 and not value.rad() < 1 else value


def series_log1p(t: arb_series) -> arb_series:
    return arb_series([t[0].log1p(), *(t + 1).log().coeffs()[1:]], prec=t.prec)


LOG = Primitive("log", from_series(arb_series.log), lambda z: z.log(analytic=True))
SIN = Primitive("sin", from_series(arb_series.sin), acb.sin)
COS = Primitive("cos", from_series(arb_series.cos), acb.cos)
ATAN = Primitive(
    "atan",
    from_series(arb_series.atan),
    guarded(acb.atan, lambda z: bool(z.real > 0 or z.real < 0 or z.imag.abs_upper() < 1)),
)
LGAMMA = Primitive("lgamma", from_series(arb_series.lgamma), guarded(acb.lgamma, off_negative_axis))
ERFCX = Primitive("erfcx", _erfcx_taylor, _erfcx)

# Stands for any function with values in [-1, 1]: the sign of one that oscillates for ever.
WAVE = Primitive("wave", lambda _, count: [arb(0, 1)] + [NAN] * (count - 1), lambda _: COMPLEX_NAN)
