"""A problem on a box, with all but some of its unknowns integrated out."""

import sympy as sp

from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.expressions import Written
from symrob.errors import InputError


def box_marginal(
    belief: BoxBelief, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change."""
    raise InputError("The other unknowns cannot be integrated out.")
