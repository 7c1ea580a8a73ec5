"""An expression as a sum of coefficient * powers * exponential, which is what the rules match."""

import math
from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

import sympy as sp

from symrob.calculus.route import NoClosedFormError

X = sp.Dummy("x", real=True)  # the variable of every form
NOT_FINITE = (sp.nan, sp.zoo, sp.oo, -sp.oo)

# Past these sizes the algebra would use up the rules' time, for a result too long to read.
_MAX_PRODUCTS = 400
_MAX_EXPANDED_TERMS = 5000
_MAX_POWER_OF_POLYNOMIAL = 200
_MAX_POWER_OF_SUM = 8


class Product(NamedTuple):
    """coefficient * product of base**power * exp(exponent). The coefficient is free of X."""

    coefficient: sp.Expr
    powers: dict[sp.Expr, sp.Expr]
    exponent: sp.Expr = sp.S.Zero

    @property
    def prefactor(self) -> sp.Expr:
        return self.coefficient * sp.Mul(*(base**power for base, power in self.powers.items()))

    @property
    def reciprocal(self) -> Product:
        inverse = {base: -power for base, power in self.powers.items()}
        return Product(1 / self.coefficient, inverse, -self.exponent)

    def times(self, other: Product) -> Product:
        powers = dict(self.powers)
        for base, power in other.powers.items():
            powers[base] = powers.get(base, 0) + power
        powers = {base: power for base, power in powers.items() if power != 0}
        return Product(self.coefficient * other.coefficient, powers, self.exponent + other.exponent)


def products(expression: sp.Expr) -> list[Product]:
    """Sums are multiplied out, except for polynomials in X, which stay whole as bases."""
    if not expression.has(X):
        return [Product(expression, {})]
    if expression.is_Add and not expression.is_polynomial(X):
        return _collected([p for term in expression.args for p in products(term)])
    if expression.is_Mul:
        return reduce(_multiplied, map(products, expression.args))
    base, power = expression.as_base_exp()
    if power.has(X) and not base.has(X):
        constant, exponent = multiplied_out(power * sp.log(base)).as_independent(X, as_Add=True)
        return [Product(sp.exp(constant), {}, exponent)]
    if power.has(X):
        return [Product(sp.S.One, {expression: sp.S.One})]
    if power.is_Integer and 1 < power <= _MAX_POWER_OF_SUM and not base.is_polynomial(X):
        return reduce(_multiplied, [products(base)] * int(power))
    return [Product(sp.S.One, {base: power})]


def multiplied_out(expression: sp.Expr) -> sp.Expr:
    if _expanded_terms(expression) > _MAX_EXPANDED_TERMS:
        raise NoClosedFormError
    return sp.expand(expression, power_exp=False, power_base=False, log=False)


def _expanded_terms(expression: sp.Basic) -> float:
    """A bound on the work of multiplying out, which cannot be interrupted once it has begun."""
    counts = [_expanded_terms(argument) for argument in expression.args]
    if max(counts, default=1) > _MAX_EXPANDED_TERMS:
        return math.inf
    if expression.is_Pow and expression.exp.is_Rational and counts[0] > 1:
        power = abs(int(expression.exp))
        is_long = power > _MAX_POWER_OF_POLYNOMIAL
        return math.inf if is_long else math.comb(int(counts[0]) + power - 1, power)
    return sum(counts) if expression.is_Add else math.prod(counts) if expression.is_Mul else 1


def coefficients(polynomial: sp.Expr, x: sp.Symbol = X) -> list[sp.Expr]:
    """Lowest degree first."""
    found: dict[int, sp.Expr] = {}
    for term in sp.Add.make_args(multiplied_out(polynomial)):
        coefficient, power = term.as_independent(x, as_Add=False)
        k = int(power.as_base_exp()[1]) if power.has(x) else 0
        found[k] = found.get(k, sp.S.Zero) + (coefficient if k else term)
    top = max((k for k, c in found.items() if c != 0), default=0)
    return [found.get(k, sp.S.Zero) for k in range(top + 1)]


def degree(expression: sp.Expr) -> int | None:
    """Its degree in X, or None if it is not a polynomial."""
    return len(coefficients(expression)) - 1 if expression.is_polynomial(X) else None


def in_powers_of(polynomial: sp.Expr, line: sp.Expr) -> list[sp.Expr]:
    """The polynomial's coefficients in powers of a linear function of X."""
    offset, slope = coefficients(line)
    return coefficients(polynomial.xreplace({X: (X - offset) / slope}))


def _multiplied(first: list[Product], second: list[Product]) -> list[Product]:
    if len(first) * len(second) > _MAX_PRODUCTS:
        raise NoClosedFormError
    return _collected([p.times(q) for p in first for q in second])


def _collected(terms: list[Product]) -> list[Product]:
    merged: dict[Hashable, Product] = {}
    for term in terms:
        key = frozenset(term.powers.items()), term.exponent
        earlier = merged[key].coefficient if key in merged else 0
        merged[key] = term._replace(coefficient=earlier + term.coefficient)
    return [term for term in merged.values() if term.coefficient != 0]
