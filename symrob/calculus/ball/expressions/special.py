"""Special functions: from flint with proof where it has them, else from mpmath as estimates."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import mpmath
import sympy as sp
from flint import acb, arb, arb_poly, arb_series, ctx

from symrob.calculus.ball.balls import Number, assume, check_time, plus_or_minus, power_of_two
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.primitives import (
    COMPLEX_NAN,
    NAN,
    Primitive,
    from_series,
    guarded,
    off_negative_axis,
)
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, call, constant, exp
from symrob.calculus.forms import Cell, Forms
from symrob.calculus.proof import Unproved
from symrob.errors import InputError

_REAL_RANGES: dict[type[sp.Function], tuple[int | None, int | None]] = {
    **dict.fromkeys(
        (sp.lowergamma, sp.uppergamma, sp.besselk, sp.bessely, sp.Ci, sp.Chi, sp.expint), (0, None)
    ),
    sp.betainc: (0, 1), sp.erfinv: (-1, 1), sp.erfcinv: (0, 2),
    sp.elliptic_k: (None, 1), sp.polylog: (None, 1),
}  # fmt: skip


def named_constant(named: sp.Expr) -> Smooth:
    """pi, E, Euler's constant and the like, at whatever precision is in force."""
    return call(_named(named), ZERO)


@cache
def _named(named: sp.Expr) -> Primitive:
    def taylor(_: arb, count: int) -> list[arb]:
        if named is sp.pi:
            return [arb.pi()]
        value = arb(named.evalf(ctx.dps + 5))
        return [value + plus_or_minus(value * power_of_two(-ctx.prec))]

    return Primitive(str(named), taylor, lambda _: COMPLEX_NAN)


def special(
    calculus: Forms[Smooth], node: sp.Expr, forms: list[Smooth], lower: Number, upper: Number
) -> list[Cell]:
    """The node's function of these forms, which is undefined where it is not real."""
    form = _called(node, forms)
    if form.is_constant:
        return [Cell(lower, upper, None if calculus.constant_of(form) is None else form)]
    cells = [Cell(lower, upper, form)]
    argument = forms[0 if node.func is sp.LambertW else -1]
    for end, outside in zip(_real_range(node), (-1, 1), strict=True):
        if end is not None:
            gap = argument - (constant(end) if isinstance(end, int) else end)
            cells = [part for cell in cells for part in _cut(calculus, cell, gap, outside)]
    return cells


def _cut(calculus: Forms[Smooth], cell: Cell, gap: Smooth, outside: int) -> list[Cell]:
    parts = calculus.stretches(gap, cell.lower, cell.upper)
    if all(part.sign != outside for part in parts):
        return [cell]
    return [Cell(a, b, None if sign == outside else cell.form) for a, b, sign in parts]


def _real_range(node: sp.Expr) -> tuple[int | Smooth | None, int | None]:
    """The ends of the range of its main argument, where they are known."""
    if node.func is sp.LambertW:
        return -exp(-ONE), 0 if node.args[1:] == (-1,) else None
    if node.func in (sp.besseli, sp.besselj):
        return 0 if node.args[0].is_integer is False else None, None
    if node.func is sp.elliptic_e and len(node.args) == 1:
        return None, 1
    return _REAL_RANGES.get(node.func, (None, None))


def _called(node: sp.Expr, forms: list[Smooth]) -> Smooth:
    """The node's function of the given arguments, of which at most one may vary."""
    varying = [k for k, form in enumerate(forms) if not form.is_constant] or [len(forms) - 1]
    if len(varying) > 1:
        raise InputError(
            f"{node} varies in more than one of its arguments, which symrob cannot follow. "
            "Rewrite it with functions of one varying argument, for instance with .rewrite()."
        )
    slot = varying[0]
    fixed = tuple(form for k, form in enumerate(forms) if k != slot)
    tuples = tuple(a for a in node.args if isinstance(a, sp.Tuple))
    if any(listed.free_symbols for listed in tuples):
        raise InputError(f"The lists in {node} must hold numbers. Substitute for their symbols.")
    return call(_primitive(node.func, tuples, slot, fixed), forms[slot])


def _bessel(name: str, alternating: bool, factor: float) -> Callable[..., Any]:
    """Taylor coefficients of a Bessel function, whose derivatives are sums over nearby orders."""
    step = -1 if alternating else 1

    def on_ball(order: arb, x: arb) -> arb:
        if order.is_integer() and order < 0:
            return on_ball(-order, x) * step ** int(order.unique_fmpz() % 2)
        method = getattr(arb, name)
        # flint's own bounds are far too wide on a wide ball. |J'| <= 1, and I and K are monotone.
        if alternating and (order.is_integer() or order > 1):
            return method(x.mid(), order) + plus_or_minus(x.rad())
        if not alternating and x > 0 and (order >= 0 or factor < 0):
            return method(x.lower(), order).union(method(x.upper(), order))
        return method(x, order)

    def taylor(order: arb, x: arb, count: int) -> list[arb]:
        near = {j: on_ball(order + j, x) for j in range(1 - count, count)}
        return [
            sum((step**j * math.comb(k, j) * near[2 * j - k] for j in range(k + 1)), arb(0))
            * factor**k
            / math.factorial(k)
            for k in range(count)
        ]

    return taylor


def _series(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *given: from_series(lambda x: method(*given[:-2], x))(*given[-2:])


def _monotone(value: Callable[..., arb], slope: Callable[..., arb_series]) -> Callable[..., Any]:
    """Taylor coefficients of an incomplete integral. flint's own are too wide on a wide ball."""

    def taylor(*given: Any) -> list[arb]:
        *fixed, x, count = given
        first = value(*fixed, x.lower())
        first = first if x.is_exact() else first.union(value(*fixed, x.upper()))
        rest = slope(*fixed, arb_series([x, 1], prec=count)) if count > 1 else ()
        return [first, *(rest[k - 1] / k for k in range(1, count))]

    return taylor


def _gamma_density(s: arb, x: arb_series) -> arb_series:
    return (x.log() * (s - 1) - x).exp()


def _beta_density(a: arb, b: arb, _: arb, x: arb_series) -> arb_series:
    return (x.log() * (a - 1) + (1 - x).log() * (b - 1)).exp()


def _always(_: acb) -> bool:
    return True


# function: (Taylor coefficients, value on a complex ball, where that is analytic).
# The fixed arguments come first, and the one that varies is the last.
_FROM_FLINT: dict[Any, tuple[Callable[..., Any], Callable[..., Any], Callable[[acb], bool]]] = {
    sp.gamma: (_series(arb_series.gamma), acb.gamma, _always),
    sp.erfi: (_series(arb_series.erfi), acb.erfi, _always),
    sp.Si: (_series(arb_series.si), acb.si, _always),
    sp.airyai: (_series(arb_series.airy_ai), acb.airy_ai, _always),
    sp.airybi: (_series(arb_series.airy_bi), acb.airy_bi, _always),
    sp.lowergamma: (
        _monotone(lambda s, x: x.gamma_lower(s), _gamma_density),
        lambda s, z: z.gamma_lower(s),
        off_negative_axis,
    ),
    sp.uppergamma: (
        _monotone(lambda s, x: x.gamma_upper(s), lambda s, x: -_gamma_density(s, x)),
        lambda s, z: z.gamma_upper(s),
        off_negative_axis,
    ),
    sp.betainc: (
        _monotone(lambda a, b, _, x: x.beta_lower(a, b), _beta_density),
        lambda a, b, _, z: z.beta_lower(a, b),
        lambda z: off_negative_axis(z) and off_negative_axis(1 - z),
    ),
    sp.besseli: (_bessel("bessel_i", False, 0.5), lambda n, z: z.bessel_i(n), off_negative_axis),
    sp.besselk: (_bessel("bessel_k", False, -0.5), lambda n, z: z.bessel_k(n), off_negative_axis),
    sp.besselj: (_bessel("bessel_j", True, 0.5), lambda n, z: z.bessel_j(n), off_negative_axis),
}


def _erfcinv(y: mpmath.mpf) -> mpmath.mpf:
    with mpmath.extraprec(max(0, -mpmath.mag(y)) if y else 0):
        return mpmath.erfinv(1 - y)


# Those that mpmath does not have under SymPy's name.
_IN_MPMATH = {
    "airyaiprime": partial(mpmath.airyai, derivative=1),
    "airybiprime": partial(mpmath.airybi, derivative=1),
    "erfcinv": _erfcinv,
}


@lru_cache(maxsize=256)
def _primitive(
    function: Any, tuples: tuple[sp.Tuple, ...], slot: int, fixed: tuple[Smooth, ...]
) -> Primitive:
    def parameters() -> list[Number]:
        return [arb(constant_value(form)) for form in fixed]

    if function in _FROM_FLINT and slot == len(fixed):
        taylor, value, analytic = _FROM_FLINT[function]
        if function in (sp.besseli, sp.besselj) and parameters()[0].is_integer():
            analytic = _always
        return Primitive(
            function.__name__,
            lambda x, count: taylor(*parameters(), x, count),
            guarded(lambda z: value(*parameters(), z), analytic),
        )
    symbols = sp.symbols(f"x:{len(fixed) + 1}", cls=sp.Dummy)
    compiled = sp.lambdify(symbols, function(*tuples, *symbols), [_IN_MPMATH, "mpmath"])

    def evaluate(x: Any) -> Any:
        arguments = [
            int(p.unique_fmpz()) if p.is_integer() else mpmath.mpf(p.mid()) for p in parameters()
        ]
        try:
            return compiled(*arguments[:slot], x, *arguments[slot:])
        except NameError:
            raise InputError(
                f"symrob cannot evaluate the function {function.__name__}. "
                "Write it out in terms of SymPy's own functions."
            ) from None

    estimate = _Estimate(evaluate)
    return Primitive(function.__name__, estimate.taylor, estimate.continued)


class _Estimate:
    """Stands in for ball arithmetic by sampling a function that mpmath evaluates at points."""

    def __init__(self, evaluate: Callable[[Any], Any]) -> None:
        self._evaluate = evaluate
        self._fitted = lru_cache(maxsize=64)(self._fit)

    def _at(self, z: acb) -> acb:
        assume(Unproved.MPMATH)
        check_time()
        point = z.mid()
        if point.imag < 0:
            # By reflection, so that a function has a cut wherever it is not real on the axis.
            return self._at(z.conjugate()).conjugate()
        with mpmath.workprec(ctx.prec):
            try:
                x = (
                    mpmath.mpf(point.real)
                    if point.imag.is_zero()
                    else mpmath.mpc(point.real, point.imag)
                )
                value = mpmath.mpc(self._evaluate(x))
            except InputError:
                raise
            except (
                ArithmeticError,
                ValueError,
                TypeError,
                NotImplementedError,
                mpmath.libmp.NoConvergence,
            ):
                return COMPLEX_NAN
        if not mpmath.isfinite(value):
            return COMPLEX_NAN
        found = acb(arb(value.real), arb(value.imag))
        error = plus_or_minus(abs(found) * power_of_two(4 - ctx.prec))
        return found + acb(error, error)

    def _real(self, x: arb) -> arb:
        value = self._at(acb(x))
        return value.real if value.imag.contains(0) else NAN

    def _differences(self, x: arb, count: int, bits: int) -> list[arb]:
        """Taylor coefficients at a point, from a polynomial through values close by."""
        if count == 1:
            with ctx.workprec(bits):
                return [self._real(x)]
        assume(Unproved.MPMATH)
        # One long fit serves the function and its derivative, in every term that they occur in.
        return self._fitted(*map(int, x.man_exp()), count if count <= 2 else max(count, 8), bits)[
            :count
        ]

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
            return [NAN] * count
        if x.rel_one_accuracy_bits() > ctx.prec // 2:
            return self._differences(x.mid(), count, ctx.prec)
        if x.rad() > 0.5 and x.rad() * 4 > abs(x.mid()):
            # Three points say little about so wide a box.
            return [NAN] * count
        rows = [self._differences(p, count, 48) for p in (x.lower(), x.mid(), x.upper())]
        hulls = [a.union(b).union(c) for a, b, c in zip(*rows, strict=True)]
        return [hull + plus_or_minus(2 * hull.rad()) for hull in hulls]

    def continued(self, z: acb) -> acb:
        if not z.is_finite():
            return COMPLEX_NAN
        radius = z.rad().max(abs(z.mid()).max(arb(1)) * power_of_two(-ctx.prec // 2))
        if z.rel_one_accuracy_bits() > ctx.prec // 2 and not z.real.mid().is_integer():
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
        if z.rel_one_accuracy_bits() > ctx.prec // 2:
            return self._at(z)
        return centre + acb(plus_or_minus(2 * spread), plus_or_minus(2 * spread))
