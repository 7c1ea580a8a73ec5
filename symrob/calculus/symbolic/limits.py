"""Limits by rule: the leading behaviour of each product at an end of its cell."""

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.integrals import Span
from symrob.calculus.symbolic.products import Product, coefficients, products

_NOT_NUMBERS = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds)


def limit_by_rule(form: sp.Expr, span: Span, end: sp.Expr) -> sp.Expr:
    x = span.x
    if not end.is_infinite and not (value := form.xreplace({x: end})).has(*_NOT_NUMBERS):
        return value
    if form.is_rational_function(x):
        form = polynomials.cancel(form)
        numerator, denominator = sp.fraction(form)
        terms = [Product(sp.S.One, {numerator: sp.S.One, denominator: sp.S.NegativeOne})]
    else:
        terms = products(form, x)
    values = [_of_product(term, span, end) for term in terms]
    infinite = {value for value in values if value.is_infinite}
    if len(infinite) > 1:
        raise NoClosedFormError
    return infinite.pop() if infinite else sp.Add(*values)


def _of_product(term: Product, span: Span, end: sp.Expr) -> sp.Expr:
    leader, order = term.coefficient, sp.S.Zero
    for base, power in term.powers.items():
        coefficient, degree = _leading(base, span, end)
        leader, order = leader * coefficient**power, order + degree * power
    rate, degree = _leading(term.exponent, span, end) if term.exponent != 0 else (sp.S.Zero, 0)
    trend = span.sign(rate) if degree > 0 else span.sign(order)
    if trend:
        return sp.S.Zero if trend < 0 or not span.sign(leader) else span.sign(leader) * sp.oo
    return leader * sp.exp(rate if degree == 0 else 0)


def _leading(polynomial: sp.Expr, span: Span, end: sp.Expr) -> tuple[sp.Expr, int]:
    """(c, n) such that it behaves as c y^n, where y -> oo is |x| or 1 / |x - end|."""
    x = span.x
    if not polynomial.is_polynomial(x):
        raise NoClosedFormError
    inward = 1 if end == span.lower else -1
    local = polynomial.xreplace({x: -inward * x if end.is_infinite else end + inward * x})
    terms = list(enumerate(coefficients(local, x)))
    for degree, coefficient in reversed(terms) if end.is_infinite else terms:
        if span.sign(coefficient):
            return coefficient, degree if end.is_infinite else -degree
    return sp.S.Zero, 0
