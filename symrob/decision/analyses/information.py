"""What it is worth to know the state, and how likely an alternative is to be the best.

Neither depends on which alternative wins, so both hold across a change of the Bayes action.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import sympy as sp

from symrob.calculus.functions.protocols import Function
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.monte_carlo import Probability
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.analyses.clairvoyance import over_continuum
from symrob.decision.beliefs.marginals import Inputs
from symrob.decision.comparison import Pair
from symrob.decision.statement import Alternative, Statement
from symrob.errors import InputError


def least_gain(pairs: Sequence[Pair], route: Route) -> Function:
    """What the choice gains over the rival that is best in each state."""
    return reduce(lambda f, g: f.minimum(g), (pair.on(route).gain for pair in pairs))


def expected_regret(pairs: Sequence[Pair], route: Route) -> Number:
    model, gain = pairs[0].on(route).model, least_gain(pairs, route)
    with model.converging("The expected regret"):
        return -model.weight.integral(gain, gain.signs.where(-1)) / model.evidence


@dataclass(frozen=True, eq=False)
class _Contest:
    """Each alternative's `pairs` with all the others. Its methods are formulas."""

    pairs: list[list[Pair]]

    @classmethod
    def of(cls, problem: Statement, options: list[Alternative]) -> _Contest:
        return cls([[Pair(problem, a, b) for b in options if b is not a] for a in options])

    def perfect_information(self, route: Route) -> Number:
        """The expected regret of a Bayes action (Raiffa and Schlaifer, 1961)."""
        zero = route.atom(sp.S.Zero)
        if len(self.pairs) == 1:
            return zero
        best = route.least([zero, *(pair.raw_margin(route) for pair in self.pairs[0])])[1][0]
        return expected_regret(self.pairs[best], route)


def _listed(
    problem: Statement, among: Iterable[Hashable] | None
) -> tuple[list[Alternative], Scope]:
    if isinstance(among, str | sp.Set) or not isinstance(among, Iterable | None):
        raise InputError(f"among= takes a list of alternatives, not {among!r}.")
    options = list({option.label: option for option in problem.alternatives(among)}.values())
    if not options:
        raise InputError("among= is empty. List at least one alternative.")
    return options, problem.scope.extended(s for option in options for s in option.parameters)


def value_of_information(
    problem: Statement, about: Inputs | None, among: Iterable[Hashable] | None
) -> Value:
    """What `Problem.value_of_information` returns."""
    if among is None and not problem.names:
        return over_continuum(problem, about)
    problem = problem if about is None else problem.marginal(about)
    options, scope = _listed(problem, among)
    return Value(_Contest.of(problem, options).perfect_information, scope)


def _share_of_wins(pairs: list[Pair], route: Route) -> Number:
    if not pairs:
        return route.atom(sp.S.One)
    model, gain = pairs[0].on(route).model, least_gain(pairs, route)
    weight, signs = model.weight, gain.signs
    with model.converging("The posterior"):
        wins = weight.mass(signs.where(1))
        if weight.where_massive(signs.where(0)):
            one = gain.constant(route.atom(sp.S.One))
            equals = (one.masked(pair.on(route).gain.signs.where(0)) for pair in pairs)
            ties, tied = reduce(lambda f, g: f + g, equals), one.masked(signs.where(0))
            for count in range(1, len(pairs) + 1):
                so_many = ties.against(route.atom(sp.Integer(count))).where(0)
                wins = wins + weight.integral(tied, so_many) / (count + 1)
        return wins / weight.mass(signs)


def probability_best(
    problem: Statement, label: Hashable, among: Iterable[Hashable] | None
) -> Value:
    """What `Problem.probability_best` returns."""
    chosen = problem.alternative(label)
    options, scope = _listed(problem, among)
    pairs = [Pair(problem, chosen, rival) for rival in options if rival.label != chosen.label]
    return Value(Probability(partial(_share_of_wins, pairs)), scope.extended(chosen.parameters))
