"""An expression as a sum of coefficient * powers * exponential, which is what the rules match."""

import math
from functools import reduce
from typing import NamedTuple

import sympy as sp

from symrob.calculus.route import NoClosedFormError

MAX_PRODUCTS = 400
_MAX_EXPANDED_TERMS = 5000


class Product(NamedTuple):
    """coefficient * product of base**power * exp(exponent). The coefficient is free of x."""

    coefficient: sp.Expr
    powers: dict[sp.Expr, sp.Expr]
    exponent: sp.Expr = sp.S.Zero

    @property
    def tame(self) -> sp.Expr:
        return self.coefficient * sp.Mul(*(base**power for base, power in self.powers.items()))

    @property
    def whole(self) -> sp.Expr:
        return self.tame * sp.exp(self.exponent)


def products(expression: sp.Expr, x: sp.Symbol) -> list[Product]:
    """Sums are multiplied out, except for polynomials in x, which stay whole as bases."""
    if not expression.has(x):
        return [Product(expression, {})]
    if expression.is_Add and not expression.is_polynomial(x):
        return _collected([p for term in expression.args for p in products(term, x)])
    if expression.is_Mul:
        return reduce(_multiplied, (products(factor, x) for factor in expression.args))
    base, power = expression.as_base_exp()
    if power.has(x) and not base.has(x):
        constant, exponent = multiplied_out(power * sp.log(base)).as_independent(x, as_Add=True)
        return [Product(sp.exp(constant), {}, exponent)]
    if power.has(x):
        return [Product(sp.S.One, {expression: sp.S.One})]
    if power.is_Integer and 1 < power <= 8 and not base.is_polynomial(x):
        return reduce(_multiplied, [products(base, x)] * int(power))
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
        return math.inf if power > 200 else math.comb(int(counts[0]) + power - 1, power)
    return sum(counts) if expression.is_Add else math.prod(counts) if expression.is_Mul else 1


def coefficients(polynomial: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Lowest degree first."""
    found: dict[int, sp.Expr] = {}
    for term in sp.Add.make_args(multiplied_out(polynomial)):
        coefficient, power = term.as_independent(x, as_Add=False)
        degree = 0 if not power.has(x) else int(power.as_base_exp()[1])
        found[degree] = found.get(degree, sp.S.Zero) + (coefficient if degree else term)
    top = max((degree for degree, c in found.items() if c != 0), default=0)
    return [found.get(degree, sp.S.Zero) for degree in range(top + 1)]


def times(first: Product, second: Product) -> Product:
    powers = dict(first.powers)
    for base, power in second.powers.items():
        powers[base] = powers.get(base, 0) + power
    return Product(
        first.coefficient * second.coefficient,
        {base: power for base, power in powers.items() if power != 0},
        first.exponent + second.exponent,
    )


def _multiplied(first: list[Product], second: list[Product]) -> list[Product]:
    if len(first) * len(second) > MAX_PRODUCTS:
        raise NoClosedFormError
    return _collected([times(p, q) for p in first for q in second])


def _collected(terms: list[Product]) -> list[Product]:
    merged: dict[object, Product] = {}
    for term in terms:
        key = frozenset(term.powers.items()), term.exponent
        earlier = merged[key].coefficient if key in merged else 0
        merged[key] = term._replace(coefficient=earlier + term.coefficient)
    return [term for term in merged.values() if term.coefficient != 0]
