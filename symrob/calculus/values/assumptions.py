"""Conditions on the parameters, as a user or a problem states them."""

from collections.abc import Iterable, Sequence

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.logic.boolalg import Boolean

from symrob.calculus.route import Bindings
from symrob.calculus.symbolic.facts import Fact, is_satisfiable
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, symbols_of, unify

# SymPy's assumptions about a symbol's sign, the strongest first.
_SIGNS = {
    "positive": ">",
    "nonnegative": ">=",
    "negative": "<",
    "nonpositive": "<=",
    "nonzero": "!=",
}
_CHECKED = {"real", "integer", *_SIGNS}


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


def declared(symbols: Iterable[sp.Symbol]) -> list[Boolean]:
    """What the symbols' own assumptions say of their signs, as relations that do not evaluate."""
    found = []
    for symbol in symbols:
        known = [relation for name, relation in _SIGNS.items() if symbol.assumptions0.get(name)]
        found += [sp.Rel(symbol, 0, relation, evaluate=False) for relation in known[:1]]
    return found


def check_declared(values: Bindings) -> None:
    """Refuse a value that is not real, or that its symbol's assumptions rule out."""
    for symbol, x in values.items():
        for name, is_wanted in ({"real": True} | symbol.assumptions0).items():
            if is_wanted and name in _CHECKED and check_assumptions(x, **{name: True}) is False:
                raise InputError(
                    f"{symbol} = {x} is not {name}, as {symbol} must be. Choose a value that is."
                )


def narrowed(conditions: Boolean, values: Bindings) -> Boolean:
    """What is left of the conditions once these values are put in. It raises if they fail."""
    try:
        found = sp.sympify(conditions.xreplace(values))
    except TypeError:  # SymPy's refusal to compare what is not a real number
        found = sp.false
    if found == sp.false:
        point = ", ".join(f"{symbol} = {value}" for symbol, value in values.items())
        raise InputError(
            f"{point} lies outside the conditions {conditions}. Choose values inside them."
        )
    return found


def real_dummies(
    symbols: Iterable[sp.Symbol], keeps_integers: bool = True
) -> dict[sp.Symbol, sp.Dummy]:
    """Stand-ins of unknown sign, so that SymPy does not evaluate a condition on that sign away."""
    return {
        s: sp.Dummy(s.name, real=True, integer=s.is_integer if keeps_integers else None)
        for s in symbols
    }
