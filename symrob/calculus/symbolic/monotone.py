"""Proving that an expression is never negative, by following it down to a boundary."""

import sympy as sp

from symrob.calculus.symbolic.facts import Fact, Facts
from symrob.calculus.symbolic.products import NOT_FINITE, multiplied_out
from symrob.calculus.symbolic.tidy import tidy


def is_never_negative(expression: sp.Expr, facts: Facts) -> bool:
    """True only with a proof. The expression must be continuous where the facts hold."""
    if expression.has(*NOT_FINITE):
        return False
    if not facts.consistent or -1 not in facts.signs(expression):
        return True
    # Dropping facts only widens the region, and what is left is convex.
    linear = [fact for fact in facts.facts if fact.signs != {-1, 1} and _is_linear(fact.expression)]
    for symbol in sorted(expression.free_symbols, key=str):
        slope = Facts(linear).signs(tidy(expression.diff(symbol)))
        if {-1, 1} <= slope:
            continue
        rising = -1 if -1 in slope else 1
        boundaries = [
            multiplied_out(symbol - fact.expression / step)
            for fact in linear
            if (step := fact.expression.diff(symbol)) and -rising * sp.sign(step) not in fact.signs
        ]
        if boundaries and all(
            _holds_on(expression, linear, {symbol: boundary}) for boundary in boundaries
        ):
            return True
    return False


def _holds_on(expression: sp.Expr, facts: list[Fact], boundary: dict[sp.Symbol, sp.Expr]) -> bool:
    closed = [Fact(multiplied_out(e.xreplace(boundary)), signs | {0}) for e, signs in facts]
    return is_never_negative(tidy(expression.xreplace(boundary)), Facts(closed))


def _is_linear(expression: sp.Expr) -> bool:
    return all(expression.diff(symbol).is_number for symbol in expression.free_symbols)
