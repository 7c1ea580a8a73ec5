"""Reading the `assuming=` that narrows a result's parameters."""

from collections.abc import Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.symbolic.facts import is_satisfiable
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, symbols_of, unify


def assumed(given: object, parameters: Sequence[sp.Symbol]) -> Boolean:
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
