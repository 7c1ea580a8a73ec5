"""Reducing the sign of a function to the signs of polynomials, by factoring and by logarithms."""

from collections.abc import Callable

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import (
    Product,
    coefficients,
    multiplied_out,
    products,
    times,
)

_MAX_DEGREE = 24
_ODD_AND_RISING = (sp.erf, sp.atan, sp.tanh, sp.sinh, sp.asinh)
_POSITIVE = (sp.erfc, sp.cosh)

Side = Callable[[sp.Expr], int]


def sign_factors(form: sp.Expr, x: sp.Symbol, side: Side) -> list[sp.Expr]:
    """Polynomials in x whose product has the sign of `form` on the cell, and the same roots.

    `side` gives the sign of an expression that must keep one sign on the cell.
    """
    terms = products(form, x)
    if not terms:
        return [sp.S.Zero]
    common, terms = _pull_common(terms)
    found = _of_product(common, x, side)
    if len(terms) == 1:
        return found + _of_product(terms[0], x, side)
    groups: dict[sp.Expr, list[Product]] = {}
    for term in terms:
        groups.setdefault(term.exponent, []).append(term)
    if len(groups) == 1 and all(_is_rational(term, x) for term in terms):
        numerator, denominator = sp.fraction(sp.together(sp.Add(*(t.tame for t in terms))))
        return [*found, numerator, denominator]
    if len(terms) > 2 and len(groups) == 2 and all(_is_rational(term, x) for term in terms):
        factored = [
            polynomials.factor(sp.Add(*(t.tame for t in group))) for group in groups.values()
        ]
        pair = [
            products(f, x)[0]._replace(exponent=e) for f, e in zip(factored, groups, strict=True)
        ]
        common, terms = _pull_common(pair)
        found += _of_product(common, x, side)
    sides = [side(term.tame) for term in terms]
    if not all(sides):
        return found + sign_factors(
            sp.Add(*(t.whole for t, s in zip(terms, sides, strict=True) if s)), x, side
        )
    if len(set(sides)) == 1:
        return [*found, sp.Integer(sides[0])]
    if len(terms) > 2:
        raise NoClosedFormError
    positive, negative = terms[:: sides[0]]
    return found + _by_logarithms(positive, negative, x, side)


def polynomial_roots(polynomial: sp.Expr, x: sp.Symbol, sign: Side) -> tuple[int, list[sp.Expr]]:
    """Its sign far to the right, and its real roots with their multiplicities."""
    found = coefficients(polynomial, x)
    while len(found) > 1 and not sign(found[-1]):
        found.pop()
    leading = sign(found[-1])
    if len(found) <= 2:
        return leading, [_shortest(-found[0] / found[1])] if len(found) == 2 else []
    factors = polynomials.factor_list(sum(c * x**k for k, c in enumerate(found)), x)
    if len(factors) > 1 or factors[0][1] > 1:
        return leading, [r for f, n in factors for r in polynomial_roots(f, x, sign)[1] * int(n)]
    if len(found) > 3:
        raise NoClosedFormError
    centre = -found[1] / (2 * found[2])
    square = polynomials.factor(centre**2 - found[0] / found[2])
    if sign(square) < 0:
        return leading, []
    return leading, [_shortest(centre) + side * sp.sqrt(square) for side in (-1, 1)]


def _shortest(root: sp.Expr) -> sp.Expr:
    return (
        min(multiplied_out(root), polynomials.cancel(root), key=sp.count_ops) if root.args else root
    )


def _is_rational(term: Product, x: sp.Symbol) -> bool:
    if not all(power.is_Integer and base.is_polynomial(x) for base, power in term.powers.items()):
        return False
    return sum(abs(p) * sp.degree(base, x) for base, p in term.powers.items()) <= _MAX_DEGREE


def _pull_common(terms: list[Product]) -> tuple[Product, list[Product]]:
    common = {}
    for base, power in terms[0].powers.items():
        others = [term.powers.get(base) for term in terms]
        if all(other is not None and (other - power).is_number for other in others):
            common[base] = power + min(other - power for other in others)
    inverse = Product(sp.S.One, {base: -power for base, power in common.items()})
    return Product(sp.S.One, common), [times(term, inverse) for term in terms]


def _of_product(term: Product, x: sp.Symbol, side: Side) -> list[sp.Expr]:
    found = [term.coefficient]
    for base, power in term.powers.items():
        # A cell is cut wherever the base of a fractional or negative power vanishes.
        if not power.is_Integer or (power < 0 and power.is_even) or isinstance(base, _POSITIVE):
            continue
        if base.is_polynomial(x):
            inner = [base]
        elif isinstance(base, _ODD_AND_RISING):
            inner = sign_factors(base.args[0], x, side)
        elif isinstance(base, sp.log):
            inner = sign_factors(base.args[0] - 1, x, side)
        elif base.is_Add or base.is_Mul:
            inner = sign_factors(base, x, side)
        else:
            raise NoClosedFormError
        found += inner * (1 if power.is_odd else 2)
    return found


def _by_logarithms(positive: Product, negative: Product, x: sp.Symbol, side: Side) -> list[sp.Expr]:
    """The sum of two terms has the sign of log(positive / -negative)."""
    inverse = {base: -power for base, power in negative.powers.items()}
    ratio = times(positive, Product(-1 / negative.coefficient, inverse, -negative.exponent))
    if not ratio.powers:
        level = sp.expand_log(sp.log(sp.powsimp(sp.factor_terms(ratio.coefficient))))
        gap = multiplied_out(ratio.exponent + level)
        return [gap] if gap.is_polynomial(x) else _of_logarithm(gap, x, side)
    if ratio.exponent != 0:
        raise NoClosedFormError
    # (A / B)**k against a constant is A / B against its k-th root.
    unit = next(iter(ratio.powers.values()))
    unit = min(
        (p for p in ratio.powers.values() if (p / unit).is_Rational), key=lambda p: abs(p / unit)
    )
    if not all((power / unit).is_Integer for power in ratio.powers.values()):
        raise NoClosedFormError
    size = sp.powsimp(ratio.coefficient * side(ratio.coefficient)) ** (1 / unit)
    for base, power in ratio.powers.items():
        size *= (base * side(base)) ** (power / unit)
    if not all(_is_rational(term, x) for term in products(size, x)):
        raise NoClosedFormError
    return [unit, *sign_factors(size - 1, x, side)]


def _of_logarithm(gap: sp.Expr, x: sp.Symbol, side: Side) -> list[sp.Expr]:
    if gap.has(sp.exp):
        raise NoClosedFormError
    return sign_factors(gap, x, side)
