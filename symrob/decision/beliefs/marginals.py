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

_LISTED = 20  # names in a refusal


def named_inputs(belief: Belief, inputs: Inputs) -> tuple[sp.Symbol, ...]:
    known = {s.name: s for s in (belief.inputs if isinstance(belief, Draws) else belief.variables)}
    found: list[sp.Symbol] = []
    for name in map(str, (inputs or [""]) if isinstance(inputs, tuple | list) else [inputs]):
        if isinstance(belief, Draws):
            symbols = belief.named(name)
        else:
            symbols = [known[name]] if name in known else []
        if not symbols:
            listed = ", ".join(list(known)[:_LISTED]) + ", ..." * (len(known) > _LISTED)
            raise InputError(f"There is no input {name!r}. There are: {listed or 'none'}.")
        found += symbols
    return tuple(dict.fromkeys(found))


def marginal_arguments(
    belief: Belief, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change if only these unknowns are kept."""
    if isinstance(belief, Draws):
        return draws_marginal(belief, kept, utility, scope)
    if len(kept) == len(belief.variables):
        return {}
    assert isinstance(belief, BoxBelief)
    return box_marginal(belief, kept, utility, scope)
