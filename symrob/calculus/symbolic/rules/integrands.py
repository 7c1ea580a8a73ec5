"""The one shape in which the rules of integration see a function."""

from typing import NamedTuple

import sympy as sp

from symrob.calculus.symbolic.products import Product, X, coefficients, products

_MAX_MULTIPLIED_POWER = 60  # A higher one stays a power, for the Gamma and Beta integrals.
_MAX_POLE_ORDER = 8  # Partial fractions take a term for each order.


class Integrand(NamedTuple):
    """polynomial * product of base**power * exp(exponent), where the exponent has no constant term.

    Every factor of another kind is a base: erf(X) is {erf(X): 1}. Rational terms come together as
    one quotient, {denominator: -1}.
    """

    polynomial: sp.Expr
    powers: dict[sp.Expr, sp.Expr]
    exponent: sp.Expr = sp.S.Zero


def integrands(form: sp.Expr) -> list[Integrand]:
    """Terms that sum to the form, and that differ in more than their polynomials."""
    groups: dict[tuple[frozenset[tuple[sp.Expr, sp.Expr]], sp.Expr], Integrand] = {}
    rational = []
    for coefficient, powers, exponent in products(form):
        low = {b: p for b, p in powers.items() if _is_polynomial(b, p, _MAX_MULTIPLIED_POWER)}
        rest = {b: p for b, p in powers.items() if b not in low}
        polynomial = Product(coefficient, low).prefactor
        has_poles = rest and all(_is_polynomial(b, -p, _MAX_POLE_ORDER) for b, p in rest.items())
        if has_poles and exponent == 0:
            rational.append(Product(polynomial, rest).prefactor)
        else:
            key = frozenset(rest.items()), exponent
            earlier = groups[key].polynomial if key in groups else 0
            groups[key] = Integrand(earlier + polynomial, rest, exponent)
    quotient = []
    if rational:
        # Rational terms are taken together, since their tails often cancel.
        plain = groups.pop((frozenset(), sp.S.Zero), Integrand(sp.S.Zero, {}))
        numerator, denominator = sp.fraction(sp.together(sp.Add(*rational, plain.polynomial)))
        quotient.append(Integrand(numerator, {denominator: sp.S.NegativeOne}))
    return [f for f in (*groups.values(), *quotient) if coefficients(f.polynomial) != [0]]


def _is_polynomial(base: sp.Expr, power: sp.Expr, most: int) -> bool:
    return bool(power.is_Integer and 0 < power <= most and base.is_polynomial(X))
