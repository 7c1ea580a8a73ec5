"""Which priors and domains make the states whole numbers, and the belief that they amount to."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from symrob.decision.beliefs.base import Belief
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.integers.belief import IntegerBelief
from symrob.decision.beliefs.payoffs import state_key
from symrob.decision.beliefs.priors.distributions import (
    Distribution,
    Mixture,
    check_probabilities,
    table_of,
)
from symrob.decision.beliefs.priors.laws import MAX_TABLE, Law
from symrob.decision.beliefs.priors.random_variables import counts_of, is_count
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random, unify

_MAX_LISTED = 10_000  # states of a range, that are added to a table with the probability 0

type Ends = tuple[sp.Expr, sp.Expr]


def _is_integer_set(domain: object) -> bool:
    if isinstance(domain, sp.Intersection):
        return any(map(_is_integer_set, domain.args))
    return isinstance(domain, range | sp.Range | type(sp.S.Integers) | type(sp.S.Naturals))


def _is_count(prior: object) -> bool:
    return prior.is_discrete if isinstance(prior, Law) else is_random(prior) and is_count(prior)


def mixes_counts(prior: Mixture, state: sp.Symbol | None, domain: object) -> bool:
    """Whether its counts make the states a range of whole numbers that its table does not list."""
    counts = [part for _, part in prior.parts if _is_count(part)]
    if not all(map(table_of, counts)):
        return True
    table = prior.pooled(state) if counts and not isinstance(domain, list) else None
    if not (table and all(isinstance(k, int | sp.Integer) for k in table)):
        return False
    states = sp.Tuple(*map(state_key, table))
    return domain is not None or bool(max(states) - min(states) >= len(states))


def has_integer_states(prior: object, state: sp.Symbol | None, domain: object) -> bool:
    """Whether a recognised prior is one for `integer_belief`."""
    if isinstance(prior, Law) and prior.is_discrete:
        return domain is not None or not prior.table
    if isinstance(prior, Distribution) and prior.integers is not None:
        return True
    if table_of(prior) or (isinstance(prior, Distribution) and prior.density == 0):
        if not _is_integer_set(domain):
            return False
        lower, upper = _ends(domain, any_step=True)
        return not (upper - lower).is_Integer or upper - lower > _MAX_LISTED
    if isinstance(prior, Mixture) and mixes_counts(prior, state, domain):
        return True
    return _is_count(prior) or _is_integer_set(domain) or bool(state and state.is_integer)


def integer_belief(prior: object, state: sp.Symbol, domain: object) -> Belief:
    """It is a table if a formula gives the probabilities of few states."""
    if isinstance(prior, Distribution) and domain is None:
        domain = prior.integers
    is_formula = not isinstance(prior, Mixture | Distribution | Mapping)
    if is_formula and isinstance(domain, list | range | sp.Range) and _is_short(domain):
        return _table(_probability(prior, state), state, list(domain))
    ends = declared_range(state) if domain is None else _ends(domain)
    if domain is None and state.is_positive:
        _refuse_mass_at_zero(prior, state)
        ends = sp.S.One, sp.oo
    belief = IntegerBelief((state,), ends, fits_support=domain is None)
    if isinstance(prior, Mixture):
        _refuse_densities(prior)
        within = sp.Interval(*ends) if domain is not None and ends[0] != ends[1] else None
        parts, atoms = prior.split(state, within, _probability)
        return replace(belief, parts=parts, atoms=atoms, normalise_parts=True)
    if isinstance(prior, Distribution):
        parts = ((sp.S.One, as_expression(prior.density, "prior")),)
        return replace(belief, parts=parts, atoms=_atoms(prior.atoms))
    if not isinstance(prior, Law) and (table := table_of(prior)):
        check_probabilities([mass for _, mass in _atoms(table)], "prior probabilities")
        return replace(belief, atoms=_atoms(table))
    if domain is None and _is_count(prior):
        lower, upper = (
            (prior.lower, prior.upper) if isinstance(prior, Law) else counts_of(prior, state)[1]
        )
        belief = replace(belief, ends=(sp.Max(lower, ends[0]), sp.Min(upper, ends[1])))
    return replace(belief, parts=((sp.S.One, _probability(prior, state)),))


def _refuse_densities(prior: Mixture) -> None:
    laws = [p for _, p in prior.parts if (isinstance(p, Law) or is_random(p)) and not table_of(p)]
    if len(set(map(_is_count, laws))) > 1:
        raise InputError(
            f"The mixture holds a continuous distribution and a count of over {MAX_TABLE} states. "
            "Give the count as a table, or draw from the mixture and use Problem.from_draws."
        )


def _refuse_mass_at_zero(prior: object, state: sp.Symbol) -> None:
    """A symbol that was made positive by habit must not cut a count short."""
    k = sp.Dummy(integer=True)
    for part in [part for _, part in prior.parts] if isinstance(prior, Mixture) else [prior]:
        if _is_count(part) and _probability(part, k).xreplace({k: sp.S.Zero}) != 0:
            raise InputError(
                f"The prior has mass at 0, but {state} is declared positive. Make it "
                "nonnegative=True, or leave 0 out with domain=sympy.S.Naturals."
            )


def _is_short(states: list[object] | range | sp.Range) -> bool:
    if isinstance(states, sp.Range):
        return not states.free_symbols and bool(states.size <= MAX_TABLE)
    return isinstance(states, list) or len(states) <= MAX_TABLE


def _table(probability: sp.Expr, state: sp.Symbol, states: list[object]) -> FiniteBelief:
    probability = probability.xreplace(unify([probability], [state]))
    places = [as_expression(k, "state") for k in states]
    if not all(k.is_Integer for k in places) or len(set(places)) < len(places):
        raise InputError("The prior is one of whole numbers. List different ones in domain=.")
    masses = (as_expression(probability.xreplace({state: k}), f"prior at {k}") for k in places)
    return FiniteBelief((state,), tuple(map(int, places)), tuple(masses))


def _atoms(table: Mapping[object, object]) -> tuple[Ends, ...]:
    return tuple((as_expression(k, "state"), as_expression(p, "mass")) for k, p in table.items())


def _probability(prior: object, state: sp.Symbol) -> sp.Expr:
    """That of each whole number, up to a constant."""
    if not (isinstance(prior, Law) or is_random(prior)):
        return as_expression(prior, "prior")
    if not _is_count(prior):
        raise InputError(
            f"The state {state} takes whole numbers, but a prior for it is continuous. Give a "
            "discrete one, or the probability of each state as an expression."
        )
    return prior.at(state) if isinstance(prior, Law) else counts_of(prior, state)[0]


def _ends(domain: object, any_step: bool = False) -> Ends:
    """Those of a range of integers, or of an interval whose integers are meant."""
    if isinstance(domain, range | sp.Range):
        start, stop, step = sp.sympify(domain).args
        if abs(step) != 1 and not any_step:
            raise InputError(
                f"The domain {domain} leaves integers out. Number its states with a step of 1, "
                "and write the model in that number."
            )
        return (start, stop - 1) if step > 0 else (stop + 1, start)
    if isinstance(domain, sp.Intersection):
        lowers, uppers = zip(*map(_ends, domain.args), strict=True)
        return sp.Max(*lowers), sp.Min(*uppers)
    if isinstance(domain, sp.Set) and _is_integer_set(domain):
        return domain.inf, domain.sup
    lower, upper, left_open, right_open = as_interval(domain).args
    return (
        sp.floor(lower) + 1 if left_open else sp.ceiling(lower),
        sp.ceiling(upper) - 1 if right_open else sp.floor(upper),
    )
