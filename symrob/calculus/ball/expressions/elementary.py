"""SymPy's powers and functions, as `Smooth`s built from a few primitives."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import sympy as sp

from symrob.calculus.ball.balls import Real, between
from symrob.calculus.ball.expressions.powers import STEEP, log_of_size, power_of_size
from symrob.calculus.ball.expressions.primitives import Primitive
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Smooth, atom, constant, exp, whole
from symrob.calculus.ball.expressions.transcendental import ATAN, COS, ERFCX, LGAMMA, LOG_ERFC, SIN
from symrob.calculus.forms import Cell, Forms, Stretch

Cells = list[Cell[Smooth | None]]

_MAX_EXACT_POWER = 4096  # of a rational number; a higher one has too many digits to write out
_MAX_FACTORS = 200  # of a polynomial that is quick to write out

# Left unevaluated, or SymPy would turn some rewritten functions back.
_gamma, _sin, _cos = (partial(f, evaluate=False) for f in (sp.gamma, sp.sin, sp.cos))


def _asin(x: sp.Expr) -> sp.Expr:
    return 2 * sp.atan(x / (1 + sp.sqrt(1 - x**2)), evaluate=False)


def _from_zero(a: sp.Expr, b: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
    return None if lower == 0 else sp.betainc(a, b, 0, upper) - sp.betainc(a, b, 0, lower)


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    quotient = _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1))
    if not (k.is_Integer and 0 < k <= _MAX_FACTORS):
        return quotient
    # Below k the gamma functions have poles, where the polynomial has roots.
    polynomial = sp.Mul(*(n - j for j in range(k))) / sp.factorial(k)
    return sp.Piecewise((quotient, n > k - sp.S.Half), (polynomial, True))


REWRITES: dict[type[sp.Expr], Callable[..., sp.Expr | None]] = {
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
    sp.catalan: lambda n: 1 / (n * (n + 1) * sp.beta(n, n + 1, evaluate=False)),  # SymPy's for that
    sp.binomial: _binomial,
    sp.RisingFactorial: lambda x, k: _gamma(x + k) / _gamma(x),
    sp.FallingFactorial: lambda x, k: _gamma(x + 1) / _gamma(x - k + 1),
}


class Application(NamedTuple):
    """A function's arguments, on the piece (lower, upper) of the line."""

    calculus: Forms[Smooth]
    arguments: list[Smooth]
    lower: Real
    upper: Real
    in_long_product: bool  # If so, the piece is cut only where it has to be.

    def whole(self, form: Smooth | None) -> Cells:
        return [Cell(self.lower, self.upper, form)]

    def stretches(self, f: Smooth) -> list[Stretch]:
        return self.calculus.stretches(f, self.lower, self.upper)


def _on_whole_line(function: Primitive, at_zero: Smooth, at: Application, z: Smooth) -> Cells:
    return at.whole(at_zero if z == ZERO else function(z))


def _log(at: Application, z: Smooth) -> Cells:
    def logarithm(f: Smooth, part: Stretch) -> Smooth | None:
        return log_of_size(f, between(*part[:2]), at.in_long_product) if part.sign == 1 else None

    return _on_balanced(at, z, logarithm)


def _erfc(at: Application, z: Smooth) -> Cells:
    def by_small_tail(part: Stretch) -> Smooth:
        # In this form 1 + erf(z) far to the left cancels exactly.
        if not part.sign:
            return ONE
        tail = exp(-(z * z)) * ERFCX(z if part.sign > 0 else -z)
        return tail if part.sign > 0 else constant(2) - tail

    cells = at.calculus.by_sign(z, at.lower, at.upper, by_small_tail)
    return at.whole(exp(LOG_ERFC(z))) if at.in_long_product and len(cells) > 1 else cells


def _erf(at: Application, z: Smooth) -> Cells:
    return [Cell(a, b, form and ONE - form) for a, b, form in _erfc(at, z)]


def _log_gamma(at: Application, z: Smooth) -> Cells:
    return [Cell(a, b, LGAMMA(z) if side == 1 else None) for a, b, side in at.stretches(z)]


def _positive_gamma(at: Application, z: Smooth) -> Cells | None:
    parts = at.stretches(z)
    is_positive = all(part.sign == 1 for part in parts)
    return [Cell(a, b, exp(LGAMMA(z))) for a, b, _ in parts] if is_positive else None


def _power(at: Application, base: Smooth) -> Cells:
    exponent = at.arguments[1]
    power = whole(exponent.poly[0]) if exponent.poly is not None and exponent.is_constant else None
    if isinstance(power, int):
        is_number = base.poly is not None and base.poly.degree() == 0
        if (is_number and abs(power) <= _MAX_EXACT_POWER) or 0 <= power <= STEEP:
            return at.whole(base**power)

    def raised(f: Smooth, part: Stretch) -> Smooth | None:
        if part.sign == 0:
            signs = {s.sign for s in at.calculus.stretches(exponent, part.lower, part.upper)}
            return ZERO if signs == {1} else ONE if signs == {0} else None
        if part.sign == -1 and not isinstance(power, int):
            return None
        if power is None:
            return exp(exponent * log_of_size(f, between(*part[:2]), at.in_long_product))
        if isinstance(power, int) and -STEEP <= power < 0:
            return f**power
        size = power_of_size(f, power, between(*part[:2]), at.in_long_product)
        return -size if part.sign == -1 and power % 2 else size

    return _on_balanced(at, base, raised)


def _on_balanced(
    at: Application, f: Smooth, build: Callable[[Smooth, Stretch], Smooth | None]
) -> Cells:
    """`build` on each stretch of f, where 1 + exp(z) is first written as exp(z) (1 + exp(-z))."""
    cells = [Cell(at.lower, at.upper, f)]
    exponents = [] if at.in_long_product else list(dict.fromkeys(t.exponent for t in f.terms))
    if len(exponents) == 2 and not (gap := exponents[0] - exponents[1]).is_constant:
        cells = []
        for a, b, side in at.stretches(gap):
            largest = exponents[side == -1]
            cells.append(Cell(a, b, exp(largest) * atom(f * exp(-largest))))
    return [part for a, b, g in cells for part in at.calculus.by_sign(g, a, b, partial(build, g))]


# Each rule gets the first argument, and may return None to leave the function to special.py.
RULES: dict[type[sp.Expr], Callable[[Application, Smooth], Cells | None]] = {
    sp.Pow: _power,
    sp.exp: lambda at, z: at.whole(exp(z)),
    sp.log: _log,
    sp.sin: partial(_on_whole_line, SIN, ZERO),
    sp.cos: partial(_on_whole_line, COS, ONE),
    sp.atan: partial(_on_whole_line, ATAN, ZERO),
    sp.erf: _erf,
    sp.erfc: _erfc,
    sp.gamma: _positive_gamma,
    sp.loggamma: _log_gamma,
}
