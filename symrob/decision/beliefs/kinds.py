"""Which kind of belief a prior, a state and a domain amount to."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import sympy as sp

from symrob.decision.beliefs.base import Belief, Domain
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.integers.reading import (
    has_integer_states,
    integer_belief,
    mixes_counts,
)
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.beliefs.payoffs import prior_table
from symrob.decision.beliefs.priors.distributions import (
    Distribution,
    Mixture,
    as_density,
    check_probabilities,
    recognised,
    table_of,
)
from symrob.decision.beliefs.priors.laws import Law
from symrob.decision.beliefs.priors.libraries import is_from_library, joint_kernel
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression


def belief_of(prior: object, state: object, domain: Domain | None) -> Belief:
    if isinstance(prior, Belief):
        return prior
    if prior is None:
        raise InputError(
            "A problem needs a prior: a density, a distribution or {state: probability}."
        )
    symbols = tuple(state) if isinstance(state, tuple | list) else () if state is None else (state,)
    if not all(isinstance(s, sp.Symbol) for s in symbols) or len({s.name for s in symbols}) < len(
        symbols
    ):
        raise InputError(
            "state must be a SymPy symbol, or a tuple of different ones, as from sympy.symbols."
        )
    if len(symbols) == 1 and isinstance(state, tuple | list) and isinstance(prior, tuple | list):
        prior = prior[0] if len(prior) == 1 else prior
    if len(symbols) > 1:
        return BoxBelief.of(_joint(prior, symbols), symbols, domain)
    prior = recognised(prior_table(prior, domain))
    symbol = symbols[0] if symbols else None
    if isinstance(prior, Mixture) and (table := _pooled(prior, symbol, domain)):
        return replace(FiniteBelief.of(table, symbol, domain), shares=prior.shares)
    if not (is_whole := has_integer_states(prior, symbol, domain)):
        prior = table_of(prior) or prior
        has_atoms_alone = isinstance(prior, Distribution) and prior.density == 0
        if (isinstance(prior, Mapping) or has_atoms_alone) and not isinstance(domain, sp.Interval):
            assert isinstance(prior, Mapping | Distribution)
            return FiniteBelief.of(prior, symbol, domain)
    if symbol is None:
        reason = " This prior has too many states for a list of payoffs." * is_whole
        raise InputError(f"Say which symbol is the state, with state=.{reason}")
    if is_whole:
        return integer_belief(prior, symbol, domain)
    if isinstance(prior, Law):
        prior = as_density(prior, symbol)
    return LineBelief.of(_with_atoms(prior), symbol, domain)


def _pooled(
    prior: Mixture, state: sp.Symbol | None, domain: Domain | None
) -> dict[Hashable, sp.Expr] | None:
    """A mixture of tables is a table, unless the domain has many more states."""
    if isinstance(domain, sp.Interval) or (isinstance(domain, tuple) and len(domain) == 2):
        return None
    # Within a domain a bare number may be a flat prior, which `Mixture.split` looks into.
    if domain is not None and not all(table_of(part) for _, part in prior.parts):
        return None
    table = None if mixes_counts(prior, state, domain) else prior.pooled(state)
    return table if table and not has_integer_states(table, state, domain) else None


def _with_atoms(prior: object) -> object:
    """A table as point masses among other states."""
    if not isinstance(prior, Mapping):
        return prior
    check_probabilities([as_expression(p, "mass") for p in prior.values()], "prior probabilities")
    return Distribution(atoms=prior)


def _joint(prior: object, state: tuple[sp.Symbol, ...]) -> object:
    """A prior on several unknowns, with other libraries' distributions written out."""
    if isinstance(prior, tuple | list) and len(prior) == len(state):
        pairs = zip(prior, state, strict=True)
        return tuple(as_density(p, symbol) if is_from_library(p) else p for p, symbol in pairs)
    return joint_kernel(prior, state) if is_from_library(prior) else _with_atoms(prior)
