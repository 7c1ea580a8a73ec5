"""Reducing the sign of a function to the signs of polynomials, by factoring and by logarithms."""

from collections.abc import Callable

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import Product, X, coefficients, multiplied_out, products

_MAX_DEGREE = 24  # Factoring is slow past this, and cannot be interrupted.

SIGN_OF_ARGUMENT = (sp.erf, sp.erfi, sp.atan, sp.tanh, sp.sinh, sp.asinh)
POSITIVE = (sp.exp, sp.erfc, sp.cosh)

SignOf = Callable[[sp.Expr], int]


def sign_factors(form: sp.Expr, sign: SignOf) -> list[sp.Expr]:
    """Polynomials in X whose product has the sign of `form` on the cell, and the same roots.

    `sign` gives the sign of an expression that must keep one sign on the cell.
    """
    terms = products(form)
    if not terms:
        return [sp.S.Zero]
    common, terms = _pull_common(terms)
    found = _of_product(common, sign)
    if len(terms) == 1:
        return found + _of_product(terms[0], sign)
    groups: dict[sp.Expr, sp.Expr] = {}
    for term in terms:
        groups[term.exponent] = groups.get(term.exponent, sp.S.Zero) + term.prefactor
    if len(groups) == 1 and all(map(_is_rational, terms)):
        return [*found, *sp.fraction(sp.together(*groups.values()))]
    if len(terms) > len(groups) == 2 and all(map(_is_rational, terms)):
        pair = [products(polynomials.factor(f))[0]._replace(exponent=e) for e, f in groups.items()]
        common, terms = _pull_common(pair)
        found += _of_product(common, sign)
    signs = [sign(term.prefactor) for term in terms]
    if not all(signs):
        rest = (t.prefactor * sp.exp(t.exponent) for t, s in zip(terms, signs, strict=True) if s)
        return found + sign_factors(sp.Add(*rest), sign)
    if len(set(signs)) == 1:
        return [*found, sp.Integer(signs[0])]
    if len(terms) > 2:
        raise NoClosedFormError
    positive, negative = terms[:: signs[0]]
    ratio = positive.times(negative.reciprocal)
    return found + _of_logarithm(ratio._replace(coefficient=-ratio.coefficient), sign)


def polynomial_roots(polynomial: sp.Expr, sign: SignOf) -> tuple[int, list[sp.Expr]]:
    """Its sign far to the right, and its real roots with their multiplicities."""
    found = coefficients(polynomial)
    while len(found) > 1 and not sign(found[-1]):
        found.pop()
    leading = sign(found[-1])
    if len(found) <= 2:
        return leading, [_shortest(-found[0] / found[1])] if len(found) == 2 else []
    factors = polynomials.factor_list(sum(c * X**k for k, c in enumerate(found)), X)
    if len(factors) > 1 or factors[0][1] > 1:
        return leading, [r for f, n in factors for r in polynomial_roots(f, sign)[1] * int(n)]
    if len(found) > 3:
        raise NoClosedFormError
    centre = -found[1] / (2 * found[2])
    square = polynomials.factor(centre**2 - found[0] / found[2])
    if sign(square) < 0:
        return leading, []
    return leading, [_shortest(centre) + side * sp.sqrt(square) for side in (-1, 1)]


def _shortest(root: sp.Expr) -> sp.Expr:
    if not root.args:
        return root
    return min(multiplied_out(root), polynomials.cancel(root), key=sp.count_ops)


def _is_rational(term: Product) -> bool:
    if not all(power.is_Integer and base.is_polynomial(X) for base, power in term.powers.items()):
        return False
    return sum(abs(p) * sp.degree(base, X) for base, p in term.powers.items()) <= _MAX_DEGREE


def _pull_common(terms: list[Product]) -> tuple[Product, list[Product]]:
    common = {}
    for base, power in terms[0].powers.items():
        others = [term.powers.get(base) for term in terms]
        if all(other is not None and (other - power).is_number for other in others):
            common[base] = power + min(other - power for other in others)
    shared = Product(sp.S.One, common)
    return shared, [term.times(shared.reciprocal) for term in terms]


def _of_product(term: Product, sign: SignOf) -> list[sp.Expr]:
    found = [term.coefficient]
    for base, power in term.powers.items():
        # A cell is cut wherever the base of a fractional or negative power vanishes.
        if not power.is_Integer or (power < 0 and power.is_even) or isinstance(base, POSITIVE):
            continue
        if base.is_polynomial(X):
            inner = [base]
        elif isinstance(base, SIGN_OF_ARGUMENT):
            inner = sign_factors(base.args[0], sign)
        elif isinstance(base, sp.log):
            inner = sign_factors(base.args[0] - 1, sign)
        elif base.is_Add or base.is_Mul:
            inner = sign_factors(base, sign)
        else:
            raise NoClosedFormError
        found += inner * (1 if power.is_odd else 2)
    return found


def _of_logarithm(ratio: Product, sign: SignOf) -> list[sp.Expr]:
    """The sign factors of log(ratio), for a positive ratio. They are those of ratio - 1."""
    if not ratio.powers:
        level = sp.expand_log(sp.log(sp.powsimp(sp.factor_terms(ratio.coefficient))))
        gap = multiplied_out(ratio.exponent + level)
        if gap.is_polynomial(X):
            return [gap]
        if gap.has(sp.exp):
            raise NoClosedFormError
        return sign_factors(gap, sign)
    if ratio.exponent != 0:
        raise NoClosedFormError
    # (A / B)**k against a constant is A / B against its k-th root.
    first, *_ = powers = ratio.powers.values()
    unit = min((p for p in powers if (p / first).is_Rational), key=lambda p: abs(p / first))
    if not all((power / unit).is_Integer for power in powers):
        raise NoClosedFormError
    size = sp.powsimp(ratio.coefficient * sign(ratio.coefficient)) ** (1 / unit)
    for base, power in ratio.powers.items():
        size *= (base * sign(base)) ** (power / unit)
    if not all(map(_is_rational, products(size))):
        raise NoClosedFormError
    return [unit, *sign_factors(size - 1, sign)]
