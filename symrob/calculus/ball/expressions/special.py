"""Special functions: from flint with proof where it has them, else from mpmath as estimates.

All that this route knows of one stands in its row of `_SPECIAL`. One with no row is estimated.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import sympy as sp
from flint import acb, arb, arb_series, ctx

from symrob.calculus.ball.balls import COMPLEX_NAN, plus_or_minus, power_of_two, taylor_of
from symrob.calculus.ball.expressions.elementary import Application, Cells
from symrob.calculus.ball.expressions.estimates import Estimate
from symrob.calculus.ball.expressions.evaluation import constant_ball
from symrob.calculus.ball.expressions.primitives import Primitive, off_negative_axis
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, Waves, exp
from symrob.calculus.forms import Cell
from symrob.errors import InputError

Range = tuple[Smooth | None, Smooth | None]  # None for no end


class Enclosures(NamedTuple):
    """As the methods of `Primitive`, for the last argument. They take the others after their own.

    `on_complex` is asked only where `is_analytic`.
    """

    taylor: Callable[..., list[arb]]
    on_complex: Callable[..., acb]
    is_analytic: Callable[..., bool] = lambda *_: True


class Special(NamedTuple):
    """It is real only where the argument at `main` lies within `real_range(*arguments)`."""

    enclosures: Enclosures | None = None
    real_range: Callable[..., Range] = lambda *_: (None, None)
    main: int = -1
    waves: Waves = Waves.NONE


def _bessel(
    method: Callable[[arb, arb], arb], step: int, factor: float, x: arb, count: int, order: arb
) -> list[arb]:
    """Derivatives are sums over nearby orders (DLMF 10.6.7, 10.29.5). `step` is -1 for J alone."""

    def on_ball(order: arb) -> arb:
        if order.is_integer() and order < 0:
            return on_ball(-order) * step ** int(order.unique_fmpz() % 2)
        # flint's own bounds are far too wide on a wide ball. |J'| <= 1, and I and K are monotone.
        if step < 0 and (order.is_integer() or order > 1):
            return method(x.mid(), order) + plus_or_minus(x.rad())
        if step > 0 and x > 0 and (order >= 0 or factor < 0):
            return method(x.lower(), order).union(method(x.upper(), order))
        return method(x, order)

    near = {j: on_ball(order + j) for j in range(1 - count, count)}
    return [
        sum((step**j * math.comb(k, j) * near[2 * j - k] for j in range(k + 1)), arb(0))
        * factor**k
        / math.factorial(k)
        for k in range(count)
    ]


def _incomplete(
    value: Callable[..., arb], slope: Callable[..., arb_series], x: arb, count: int, *fixed: arb
) -> list[arb]:
    """An incomplete integral is monotone. flint's own bounds are too wide on a wide ball."""
    first = value(x.lower(), *fixed)
    first = first if x.is_exact() else first.union(value(x.upper(), *fixed))
    rest = slope(arb_series([x, 1], prec=count), *fixed) if count > 1 else ()
    return [first, *(rest[k - 1] / k for k in range(1, count))]


def _gamma_density(x: arb_series, s: arb) -> arb_series:
    return (x.log() * (s - 1) - x).exp()


def _beta_density(x: arb_series, a: arb, b: arb, _: arb) -> arb_series:
    return (x.log() * (a - 1) + (1 - x).log() * (b - 1)).exp()


def _beta_from_zero(x: arb | acb, a: arb, b: arb, _: arb) -> arb | acb:
    return x.beta_lower(a, b)


def _off_cut(z: acb, *_: arb) -> bool:
    return off_negative_axis(z)


def _whole_or_off_cut(z: acb, order: arb) -> bool:
    return order.is_integer() or off_negative_axis(z)


def _positive(*_: sp.Expr) -> Range:
    return ZERO, None


def _positive_unless_whole(order: sp.Expr, _: sp.Expr) -> Range:
    return ZERO if order.is_integer is False else None, None


_SPECIAL: dict[type[sp.Expr], Special] = {
    sp.gamma: Special(Enclosures(taylor_of(arb_series.gamma), acb.gamma)),
    sp.erfi: Special(Enclosures(taylor_of(arb_series.erfi), acb.erfi)),
    sp.Si: Special(Enclosures(taylor_of(arb_series.si), acb.si), waves=Waves.FADING),
    sp.airyai: Special(Enclosures(taylor_of(arb_series.airy_ai), acb.airy_ai), waves=Waves.FADING),
    sp.airybi: Special(Enclosures(taylor_of(arb_series.airy_bi), acb.airy_bi), waves=Waves.FADING),
    sp.lowergamma: Special(
        Enclosures(
            partial(_incomplete, arb.gamma_lower, _gamma_density), acb.gamma_lower, _off_cut
        ),
        _positive,
    ),
    sp.uppergamma: Special(
        Enclosures(
            partial(_incomplete, arb.gamma_upper, lambda x, s: -_gamma_density(x, s)),
            acb.gamma_upper,
            _off_cut,
        ),
        _positive,
    ),
    sp.betainc: Special(
        Enclosures(
            partial(_incomplete, _beta_from_zero, _beta_density),
            _beta_from_zero,
            lambda z, *_: off_negative_axis(z) and off_negative_axis(1 - z),
        ),
        lambda *_: (ZERO, ONE),
    ),
    sp.besseli: Special(
        Enclosures(partial(_bessel, arb.bessel_i, 1, 0.5), acb.bessel_i, _whole_or_off_cut),
        _positive_unless_whole,
    ),
    sp.besselj: Special(
        Enclosures(partial(_bessel, arb.bessel_j, -1, 0.5), acb.bessel_j, _whole_or_off_cut),
        _positive_unless_whole,
        waves=Waves.FADING,
    ),
    sp.besselk: Special(
        Enclosures(partial(_bessel, arb.bessel_k, 1, -0.5), acb.bessel_k, _off_cut), _positive
    ),
    **dict.fromkeys((sp.bessely, sp.Ci), Special(real_range=_positive, waves=Waves.FADING)),
    **dict.fromkeys((sp.Chi, sp.expint), Special(real_range=_positive)),
    **dict.fromkeys(
        (sp.airyaiprime, sp.airybiprime, sp.fresnels, sp.fresnelc), Special(waves=Waves.FADING)
    ),
    **dict.fromkeys((sp.elliptic_k, sp.polylog), Special(real_range=lambda *_: (None, ONE))),
    sp.elliptic_e: Special(real_range=lambda _, *incomplete: (None, None if incomplete else ONE)),
    sp.erfinv: Special(real_range=lambda _: (-ONE, ONE)),
    sp.erfcinv: Special(real_range=lambda _: (ZERO, ONE + ONE)),
    sp.LambertW: Special(
        real_range=lambda _, branch=0: (-exp(-ONE), ZERO if branch == -1 else None), main=0
    ),
}


def special(node: sp.Expr, at: Application) -> Cells:
    """The node's function of its arguments, which is undefined where it is not real."""
    form = _called(node, at.arguments)
    if form.is_constant:
        return at.whole(None if at.calculus.constant_of(form) is None else form)
    cells, row = at.whole(form), _SPECIAL.get(node.func, Special())
    for end, outside in zip(row.real_range(*node.args), (-1, 1), strict=True):
        if end is not None:
            gap = at.arguments[row.main] - end
            cells = [part for cell in cells for part in _cut(at, cell, gap, outside)]
    return cells


def _cut(at: Application, cell: Cell, gap: Smooth, outside: int) -> Cells:
    parts = at.calculus.stretches(gap, cell.lower, cell.upper)
    if all(part.sign != outside for part in parts):
        return [cell]
    return [Cell(a, b, None if sign == outside else cell.form) for a, b, sign in parts]


def _called(node: sp.Expr, forms: list[Smooth]) -> Smooth:
    """The node's function of the given arguments, of which at most one may vary."""
    slot, *others = [k for k, form in enumerate(forms) if not form.is_constant] or [len(forms) - 1]
    if others:
        raise InputError(
            f"{node} varies in more than one of its arguments, which symrob cannot follow. "
            "Rewrite it with functions of one varying argument, for instance with .rewrite()."
        )
    lists = tuple(a for a in node.args if isinstance(a, sp.Tuple))
    if any(listed.free_symbols for listed in lists):
        raise InputError(f"The lists in {node} must hold numbers. Substitute for their symbols.")
    return _primitive(node.func, lists, slot, (*forms[:slot], *forms[slot + 1 :]))(forms[slot])


@lru_cache(maxsize=256)  # Equal calls must share one primitive, to be seen to cancel.
def _primitive(
    function: type[sp.Expr], lists: tuple[sp.Tuple, ...], slot: int, fixed: tuple[Smooth, ...]
) -> Primitive:
    row = _SPECIAL.get(function, Special())
    if row.enclosures and slot == len(fixed):
        return _FromFlint(row.enclosures, fixed, row.waves)
    return Estimate(function, lists, slot, fixed, row.waves)


class _FromFlint(Primitive):
    def __init__(self, enclosures: Enclosures, fixed: tuple[Smooth, ...], waves: Waves) -> None:
        self._enclosures, self._fixed, self.waves = enclosures, fixed, waves

    def taylor(self, x: arb, count: int) -> list[arb]:
        return self._enclosures.taylor(x, count, *map(constant_ball, self._fixed))

    def continued(self, z: acb) -> acb:
        known, fixed = self._enclosures, list(map(constant_ball, self._fixed))
        return known.on_complex(z, *fixed) if known.is_analytic(z, *fixed) else COMPLEX_NAN


class _NamedConstant(Primitive):
    def __init__(self, named: sp.Expr) -> None:
        self._named = named

    def taylor(self, x: arb, count: int) -> list[arb]:
        if self._named is sp.pi:
            return [arb.pi()]
        value = arb(self._named.evalf(ctx.dps + 5))
        return [value + plus_or_minus(value * power_of_two(-ctx.prec))]

    def continued(self, z: acb) -> acb:
        return COMPLEX_NAN


_named = cache(_NamedConstant)


def named_constant(named: sp.Expr) -> Smooth:
    """pi, Euler's constant and the like, at whatever precision is in force."""
    return _named(named)(ZERO)
