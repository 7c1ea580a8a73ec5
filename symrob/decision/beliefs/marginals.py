"""Which unknowns a user names, and which kind of marginal their belief has."""

from collections.abc import Hashable, Sequence

import sympy as sp

from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import Belief
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.beliefs.box.marginal import box_marginal
from symrob.decision.beliefs.draws.belief import Draws
from symrob.decision.beliefs.draws.marginal import draws_marginal
from symrob.decision.expressions import Written
from symrob.errors import InputError

type Inputs = Hashable | Sequence[Hashable]  # a symbol or a name, or several


def named_inputs(belief: Belief, inputs: Inputs) -> tuple[sp.Symbol, ...]:
    known = {symbol.name: symbol for symbol in belief.variables}
    names = list(map(str, inputs if isinstance(inputs, tuple | list) else [inputs]))
    if unknown := [name for name in names or [""] if name not in known]:
        listed = ", ".join(list(known)[:20]) + ", ..." * (len(known) > 20)
        raise InputError(f"There is no input {unknown[0]!r}. There are: {listed or 'none'}.")
    return tuple(known[name] for name in dict.fromkeys(names))


def marginal_arguments(
    belief: Belief, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change if only these unknowns are kept."""
    if len(kept) == len(belief.variables):
        return {}
    if isinstance(belief, Draws):
        return draws_marginal(belief, kept, utility, scope)
    assert isinstance(belief, BoxBelief)
    return box_marginal(belief, kept, utility, scope)
