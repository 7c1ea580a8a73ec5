"""SymPy's powers and functions, as `Smooth`s built from a few primitives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symrob.calculus.ball.balls import Number, between
from symrob.calculus.ball.expressions.log_tails import LOG_ERFC
from symrob.calculus.ball.expressions.powers import (
    STEEP,
    erfc_complement,
    log_of_size,
    power_of_size,
)
from symrob.calculus.ball.expressions.primitives import ATAN, COS, ERFCX, LGAMMA, SIN
from symrob.calculus.ball.expressions.smooth import (
    ONE,
    ZERO,
    Smooth,
    atom,
    call,
    constant,
    exp,
    whole,
)
from symrob.calculus.forms import Cell, Forms, Stretch

_TWO = constant(2)
_MAX_FACTORS = 200  # of a polynomial that is quick to write out


def _asin(x: sp.Expr) -> sp.Expr:
    return 2 * sp.atan(x / (1 + sp.sqrt(1 - x**2)), evaluate=False)


def _gamma(x: sp.Expr) -> sp.Expr:
    return sp.gamma(x, evaluate=False)


def _sin(x: sp.Expr) -> sp.Expr:
    return sp.sin(x, evaluate=False)


def _cos(x: sp.Expr) -> sp.Expr:
    return sp.cos(x, evaluate=False)


def _from_zero(a: sp.Expr, b: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
    return None if lower == 0 else sp.betainc(a, b, 0, upper) - sp.betainc(a, b, 0, lower)


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    quotient = _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1))
    if not (k.is_Integer and 0 < k <= _MAX_FACTORS):
        return quotient
    # Below k the gamma functions have poles, where the polynomial has roots.
    polynomial = sp.Mul(*(n - j for j in range(k))) / sp.factorial(k)
    return sp.Piecewise((quotient, n > k - sp.S.Half), (polynomial, True))


REWRITES: dict[Any, Callable[..., sp.Expr | None]] = {
    sp.betainc: _from_zero,
    sp.betainc_regularized: lambda a, b, *ends: sp.betainc(a, b, *ends) / sp.beta(a, b),
    sp.tan: lambda x: _sin(x) / _cos(x),
    sp.cot: lambda x: _cos(x) / _sin(x),
    sp.sec: lambda x: 1 / _cos(x),
    sp.csc: lambda x: 1 / _sin(x),
    sp.sinh: lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.cosh: lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.sech: lambda x: 2 / (sp.exp(x) + sp.exp(-x)),
    sp.csch: lambda x: 2 / (sp.exp(x) - sp.exp(-x)),
    sp.coth: lambda x: 1 / sp.tanh(x, evaluate=False),
    sp.tanh: lambda x: sp.Piecewise(
        (1 - 2 / (1 + sp.exp(2 * x)), x > 0), (2 / (1 + sp.exp(-2 * x)) - 1, True)
    ),
    sp.asin: _asin,
    sp.acos: lambda x: sp.pi / 2 - _asin(x),
    sp.acot: lambda x: sp.Piecewise((sp.pi / 2, sp.Eq(x, 0)), (sp.atan(1 / x), True)),
    sp.asinh: lambda x: sp.sign(x) * sp.log(abs(x) + sp.sqrt(1 + x**2)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x - 1) * sp.sqrt(x + 1)),
    sp.atanh: lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    sp.factorial: lambda x: _gamma(x + 1),
    sp.beta: lambda x, y: _gamma(x) * _gamma(y) / _gamma(x + y),
    sp.binomial: _binomial,
    sp.RisingFactorial: lambda x, k: _gamma(x + k) / _gamma(x),
    sp.FallingFactorial: lambda x, k: _gamma(x + 1) / _gamma(x - k + 1),
}


def apply(
    calculus: Forms[Smooth],
    node: sp.Expr,
    forms: list[Smooth],
    lower: Number,
    upper: Number,
    crowded: bool,
) -> list[Cell] | None:
    """The node's function of these forms, or None if it is not an elementary one."""
    first, function = erfc_complement(forms[0]), node.func
    if function is sp.Pow:
        return _power(calculus, first, forms[1], lower, upper, crowded)
    if function is sp.exp:
        return [Cell(lower, upper, exp(first))]
    if function is sp.log:
        return _on_balanced(calculus, first, lower, upper, partial(_logarithm, crowded), crowded)
    if function in (sp.sin, sp.cos, sp.atan):
        if first == ZERO:
            return [Cell(lower, upper, ONE if function is sp.cos else ZERO)]
        return [
            Cell(lower, upper, call({sp.sin: SIN, sp.cos: COS, sp.atan: ATAN}[function], first))
        ]
    if function in (sp.erf, sp.erfc):
        cells = calculus.by_sign(first, lower, upper, lambda part: _erfc(first, part.sign))
        if crowded and len(cells) > 1:
            cells = [Cell(lower, upper, exp(call(LOG_ERFC, first)))]
        return cells if function is sp.erfc else [c._replace(form=ONE - c.form) for c in cells]  # type: ignore[operator]
    if function in (sp.gamma, sp.loggamma):
        parts = calculus.stretches(first, lower, upper)
        if all(part.sign == 1 for part in parts) or function is sp.loggamma:
            logarithm = call(LGAMMA, first)
            form = exp(logarithm) if function is sp.gamma else logarithm
            return [Cell(a, b, form if side == 1 else None) for a, b, side in parts]
    return None


def _erfc(z: Smooth, side: int | None) -> Smooth:
    """Written with the small tail, so that 1 + erf(z) far to the left cancels exactly."""
    if not side:
        return ONE
    tail = exp(-(z * z)) * call(ERFCX, z if side > 0 else -z)
    return tail if side > 0 else _TWO - tail


def _power(
    calculus: Forms[Smooth],
    base: Smooth,
    exponent: Smooth,
    lower: Number,
    upper: Number,
    crowded: bool,
) -> list[Cell]:
    rational = exponent.poly is not None and exponent.is_constant
    power = whole(exponent.poly[0]) if rational and exponent.poly is not None else None
    if isinstance(power, int):
        number = base.poly is not None and base.poly.degree() == 0 and abs(power) <= 4096
        if number or 0 <= power <= STEEP:
            return [Cell(lower, upper, base**power)]

    def raised(positive: Smooth, part: Stretch) -> Smooth | None:
        if part.sign == 0:
            signs = {s.sign for s in calculus.stretches(exponent, part.lower, part.upper)}
            return ZERO if signs == {1} else ONE if signs == {0} else None
        if part.sign == -1 and not isinstance(power, int):
            return None
        if power is None:
            return exp(exponent * log_of_size(positive, between(*part[:2]), crowded))
        if isinstance(power, int) and -STEEP <= power < 0:
            return positive**power
        size = power_of_size(positive, power, between(*part[:2]), crowded)
        return -size if part.sign == -1 and power % 2 else size

    return _on_balanced(calculus, base, lower, upper, raised, crowded)


def _on_balanced(
    calculus: Forms[Smooth],
    f: Smooth,
    lower: Number,
    upper: Number,
    build: Callable[[Smooth, Stretch], Smooth | None],
    crowded: bool,
) -> list[Cell]:
    """`build` on each stretch of f, where 1 + exp(z) is first written as exp(z) (1 + exp(-z))."""
    cells = [Cell(lower, upper, f)]
    exponents = list(dict.fromkeys(t.exponent for t in f.terms))
    if len(exponents) == 2 and not crowded and not (gap := exponents[0] - exponents[1]).is_constant:
        cells = []
        for a, b, side in calculus.stretches(gap, lower, upper):
            largest = exponents[side == -1]
            cells.append(Cell(a, b, exp(largest) * atom(f * exp(-largest))))
    return [part for a, b, g in cells for part in calculus.by_sign(g, a, b, partial(build, g))]


def _logarithm(crowded: bool, f: Smooth, part: Stretch) -> Smooth | None:
    return log_of_size(f, between(*part[:2]), crowded) if part.sign == 1 else None
