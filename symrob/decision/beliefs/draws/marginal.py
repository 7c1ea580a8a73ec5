"""A problem over draws, with each utility replaced by its regression on some columns."""

import sympy as sp

from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.draws.belief import Draws
from symrob.decision.expressions import Written
from symrob.errors import InputError


def draws_marginal(
    belief: Draws, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change."""
    raise InputError("The other columns cannot be averaged out.")
