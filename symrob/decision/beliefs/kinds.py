"""Which kind of belief a prior, a state and a domain amount to."""

from collections.abc import Mapping

import sympy as sp

from symrob.decision.beliefs.base import Belief, Domain
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.beliefs.priors.distributions import Distribution, check_probabilities
from symrob.decision.beliefs.priors.random_variables import probabilities_of
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, is_random


def belief_of(prior: object, state: object, domain: Domain | None) -> Belief:
    if isinstance(prior, Belief):
        return prior
    if prior is None:
        raise InputError(
            "A problem needs a prior: a density, a sympy.stats variable or {state: probability}."
        )
    symbols = tuple(state) if isinstance(state, tuple | list) else () if state is None else (state,)
    if not all(isinstance(s, sp.Symbol) for s in symbols) or len({s.name for s in symbols}) < len(
        symbols
    ):
        raise InputError(
            "state must be a SymPy symbol, or a tuple of different ones, as from sympy.symbols."
        )
    prior = (is_random(prior) and probabilities_of(prior)) or prior
    if (
        (isinstance(prior, Mapping) or (isinstance(prior, Distribution) and prior.density == 0))
        and len(symbols) < 2
        and not isinstance(domain, sp.Interval)
    ):
        return FiniteBelief.of(prior, symbols[0] if symbols else None, domain)
    if not symbols:
        raise InputError("Say which symbol is the state, with state=.")
    if isinstance(prior, Mapping):
        prior = Distribution(atoms=prior)
        check_probabilities(
            [as_expression(mass, "mass") for mass in prior.atoms.values()], "prior probabilities"
        )
    if len(symbols) > 1:
        return BoxBelief.of(prior, symbols, domain)
    return LineBelief.of(prior, symbols[0], domain)
