"""Special functions: from flint with proof where it has them, else from mpmath as estimates.

All that this route knows of one stands in its row of `_SPECIAL`. One with no row is estimated.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import mpmath
import sympy as sp
from flint import acb, arb, arb_poly, arb_series, ctx

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import COMPLEX_NAN, plus_or_minus, power_of_two, taylor_of
from symrob.calculus.ball.expressions.elementary import Application, Cells
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.primitives import Primitive, off_negative_axis
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, Waves, exp
from symrob.calculus.forms import Cell
from symrob.calculus.proof import Unproved
from symrob.errors import InputError

Taylor = Callable[..., list[arb]]
Range = tuple[Smooth | None, Smooth | None]  # None for no end

_ROUGH_BITS = 48  # for the range on a wide ball, which needs few digits
_FAILURES = ArithmeticError, ValueError, TypeError, NotImplementedError, mpmath.libmp.NoConvergence


class Special(NamedTuple):
    """It is real only where the argument at `main` lies within `real_range(*arguments)`.

    `taylor` and `on_complex` are as the methods of `Primitive`, for the last argument. They take
    the others after their own. `on_complex` is asked only where `is_analytic`.
    """

    taylor: Taylor | None = None
    on_complex: Callable[..., acb] = lambda *_: COMPLEX_NAN
    is_analytic: Callable[..., bool] = lambda *_: True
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


_lower_gamma = partial(_incomplete, arb.gamma_lower, _gamma_density)
_upper_gamma = partial(_incomplete, arb.gamma_upper, lambda x, s: -_gamma_density(x, s))
_bessel_i = partial(_bessel, arb.bessel_i, 1, 0.5)
_bessel_j = partial(_bessel, arb.bessel_j, -1, 0.5)
_bessel_k = partial(_bessel, arb.bessel_k, 1, -0.5)

_SPECIAL: dict[type[sp.Expr], Special] = {
    sp.gamma: Special(taylor_of(arb_series.gamma), acb.gamma),
    sp.erfi: Special(taylor_of(arb_series.erfi), acb.erfi),
    sp.Si: Special(taylor_of(arb_series.si), acb.si, waves=Waves.FADING),
    sp.airyai: Special(taylor_of(arb_series.airy_ai), acb.airy_ai, waves=Waves.FADING),
    sp.airybi: Special(taylor_of(arb_series.airy_bi), acb.airy_bi, waves=Waves.FADING),
    sp.lowergamma: Special(_lower_gamma, acb.gamma_lower, _off_cut, _positive),
    sp.uppergamma: Special(_upper_gamma, acb.gamma_upper, _off_cut, _positive),
    sp.betainc: Special(
        partial(_incomplete, _beta_from_zero, _beta_density),
        _beta_from_zero,
        lambda z, *_: off_negative_axis(z) and off_negative_axis(1 - z),
        lambda *_: (ZERO, ONE),
    ),
    sp.besseli: Special(_bessel_i, acb.bessel_i, _whole_or_off_cut, _positive_unless_whole),
    sp.besselj: Special(
        _bessel_j, acb.bessel_j, _whole_or_off_cut, _positive_unless_whole, waves=Waves.FADING
    ),
    sp.besselk: Special(_bessel_k, acb.bessel_k, _off_cut, _positive),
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
    if row.taylor and slot == len(fixed):
        return _FromFlint(row.taylor, row, fixed)
    return _Estimate(function, lists, slot, fixed, row.waves)


class _FromFlint(Primitive):
    def __init__(self, taylor: Taylor, row: Special, fixed: tuple[Smooth, ...]) -> None:
        self._taylor, self._row, self._fixed, self.waves = taylor, row, fixed, row.waves

    def taylor(self, x: arb, count: int) -> list[arb]:
        return self._taylor(x, count, *_as_balls(self._fixed))

    def continued(self, z: acb) -> acb:
        row, fixed = self._row, _as_balls(self._fixed)
        return row.on_complex(z, *fixed) if row.is_analytic(z, *fixed) else COMPLEX_NAN


def _as_balls(constants: tuple[Smooth, ...]) -> list[arb]:
    return [arb(constant_value(f)) for f in constants]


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


@cache  # Equal constants must share one primitive too.
def named_constant(named: sp.Expr) -> Smooth:
    """pi, Euler's constant and the like, at whatever precision is in force."""
    return _NamedConstant(named)(ZERO)


def _erfcinv(y: mpmath.mpf) -> mpmath.mpf:
    with mpmath.extraprec(max(0, -mpmath.mag(y)) if y else 0):
        return mpmath.erfinv(1 - y)


# Those that mpmath does not have under SymPy's name.
_IN_MPMATH = {
    "airyaiprime": partial(mpmath.airyai, derivative=1),
    "airybiprime": partial(mpmath.airybi, derivative=1),
    "erfcinv": _erfcinv,
}


class _Estimate(Primitive):
    """Samples a function that mpmath evaluates at points. Its error bounds are unproved guesses.

    It varies in the argument at `slot`. The others are `fixed`, or are `lists` of numbers.
    """

    def __init__(
        self,
        function: type[sp.Expr],
        lists: tuple[sp.Tuple, ...],
        slot: int,
        fixed: tuple[Smooth, ...],
        waves: Waves,
    ) -> None:
        symbols = sp.symbols(f"x:{len(fixed) + 1}", cls=sp.Dummy)
        self._compiled = sp.lambdify(symbols, function(*lists, *symbols), [_IN_MPMATH, "mpmath"])
        self._name, self._slot, self._fixed, self.waves = function.__name__, slot, fixed, waves
        self._fitted = lru_cache(maxsize=64)(self._fit)

    def _at(self, z: acb) -> acb:
        balls.assume(Unproved.MPMATH)
        balls.check_time()
        real, imag = z.real.mid(), z.imag.mid()
        if imag < 0:
            # By reflection, so that a function has a cut wherever it is not real on the axis.
            return self._at(z.conjugate()).conjugate()
        with mpmath.workprec(ctx.prec):
            try:
                point = mpmath.mpf(real) if imag.is_zero() else mpmath.mpc(real, imag)
                value = self._evaluate(point)
            except _FAILURES:
                return COMPLEX_NAN
            except NameError:
                raise InputError(
                    f"symrob cannot evaluate the function {self._name}. "
                    "Write it out in terms of SymPy's own functions."
                ) from None
        if not mpmath.isfinite(value):
            return COMPLEX_NAN
        found = acb(arb(value.real), arb(value.imag))
        error = plus_or_minus(abs(found) * power_of_two(4 - ctx.prec))
        return found + acb(error, error)

    def _evaluate(self, x: mpmath.mpf | mpmath.mpc) -> mpmath.mpc:
        fixed = _as_balls(self._fixed)
        arguments = [int(p.unique_fmpz()) if p.is_integer() else mpmath.mpf(p.mid()) for p in fixed]
        arguments.insert(self._slot, x)
        return mpmath.mpc(self._compiled(*arguments))

    def _real(self, x: arb) -> arb:
        value = self._at(acb(x))
        return value.real if value.imag.contains(0) else balls.NAN

    def _differences(self, x: arb, count: int, bits: int) -> list[arb]:
        """Taylor coefficients at a point, from a polynomial through values close by."""
        if count == 1:
            with ctx.workprec(bits):
                return [self._real(x)]
        balls.assume(Unproved.MPMATH)
        # One long fit serves the function and its derivative, in every term that they occur in.
        length = count if count <= 2 else max(count, 8)
        return self._fitted(*map(int, x.man_exp()), length, bits)[:count]

    def _fit(self, mantissa: int, exponent: int, count: int, bits: int) -> list[arb]:
        x, spacing = arb((mantissa, exponent)), bits // 3 + 8
        size = exponent + mantissa.bit_length()
        step = power_of_two(min(size, 0) - spacing)
        with ctx.workprec(bits + (spacing + abs(size) + 2) * (count + 1)):
            offsets = [step * (k - count // 2 - 1) for k in range(count + 2)]
            fit = arb_poly.interpolate(offsets, [self._real(x + h) for h in offsets])
        return [fit[k] + plus_or_minus(abs(fit[k]) * power_of_two(-bits)) for k in range(count)]

    def taylor(self, x: arb, count: int) -> list[arb]:
        if not x.is_finite():
            return [balls.NAN] * count
        if x.rel_one_accuracy_bits() > ctx.prec // 2:
            return self._differences(x.mid(), count, ctx.prec)
        if x.rad() > 0.5 and x.rad() * 4 > abs(x.mid()):
            # Three points say little about so wide a box.
            return [balls.NAN] * count
        rows = [self._differences(p, count, _ROUGH_BITS) for p in (x.lower(), x.mid(), x.upper())]
        hulls = [a.union(b).union(c) for a, b, c in zip(*rows, strict=True)]
        return [hull + plus_or_minus(2 * hull.rad()) for hull in hulls]

    def continued(self, z: acb) -> acb:
        if not z.is_finite():
            return COMPLEX_NAN
        radius = z.rad().max(abs(z.mid()).max(arb(1)) * power_of_two(-ctx.prec // 2))
        is_point = z.rel_one_accuracy_bits() > ctx.prec // 2
        if is_point and not z.real.mid().is_integer():
            return self._at(z)
        # An analytic function is the mean of its values on a circle; a cut or a pole spoils that.
        tiny = radius < 1e-8
        with ctx.workprec(max(53, ctx.prec * tiny)):
            centre = self._at(z)
            circle = [self._at(z.mid() + radius * acb(k / 4).exp_pi_i()) for k in range(8)]
        spread = max(abs(value - centre).upper() for value in circle)
        mean = sum(circle, acb(0)) / 8
        if not abs(mean - centre).lower() * (2**20 if tiny else 256) <= spread:
            return COMPLEX_NAN
        error = plus_or_minus(2 * spread)
        return self._at(z) if is_point else centre + acb(error, error)
