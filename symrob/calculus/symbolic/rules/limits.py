"""Limits by rule: the leading behaviour of each product at an end of its cell."""

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import NOT_FINITE, Product, X, coefficients, products
from symrob.calculus.symbolic.rules.span import Span


def limit_by_rule(form: sp.Expr, span: Span, end: sp.Expr) -> sp.Expr:
    if not end.is_infinite:
        value = form.xreplace({X: end})
        if not value.has(*NOT_FINITE, sp.AccumBounds):
            return value
    if form.is_rational_function(X):
        numerator, denominator = sp.fraction(polynomials.cancel(form))
        terms = [Product(sp.S.One, {numerator: sp.S.One, denominator: sp.S.NegativeOne})]
    else:
        terms = products(form)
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
    if not polynomial.is_polynomial(X):
        raise NoClosedFormError
    inward = 1 if end == span.lower else -1
    local = polynomial.xreplace({X: -inward * X if end.is_infinite else end + inward * X})
    terms = list(enumerate(coefficients(local)))
    for degree, coefficient in reversed(terms) if end.is_infinite else terms:
        if span.sign(coefficient):
            return coefficient, degree if end.is_infinite else -degree
    return sp.S.Zero, 0
