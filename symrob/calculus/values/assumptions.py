"""Conditions on the parameters, as a user or a problem states them."""

from collections.abc import Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.symbolic.facts import Fact, is_satisfiable
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, symbols_of, unify


def at_least_zero(expression: sp.Expr) -> Boolean:
    """expression >= 0 as a reader would write it: 1 - p gives p <= 1."""
    return Fact(expression, frozenset({0, 1})).relation


def assumed(given: object, parameters: Sequence[sp.Symbol]) -> Boolean:
    """The user's `assuming=`, as a condition on these parameters."""
    if given is None:
        return sp.true
    assuming = as_condition(given, "assuming")
    assuming = assuming.xreplace(unify([assuming], parameters))
    if strangers := symbols_of(assuming) - set(parameters):
        raise InputError(
            f"assuming= mentions {strangers.pop()}, which is not a parameter here. Leave it out."
        )
    if not is_satisfiable(assuming):
        raise InputError(f"No parameters satisfy assuming={assuming}. Check its inequalities.")
    return assuming
