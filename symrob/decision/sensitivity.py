"""The formulas behind a threshold or a worst case."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symrob.calculus.functions.protocols import State
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import WorstPrior
from symrob.decision.comparison import Pair
from symrob.decision.expressions import Written
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """A choice against its rivals in a neighbourhood of a `given_size`, or at the threshold.

    Each method is a formula.
    """

    pairs: tuple[Pair, ...]
    neighbourhood: Neighbourhood
    given_size: sp.Expr | None = None

    def on(self, route: Route) -> LeastFavourable:
        """The least favourable member, against the rival that is the greatest threat."""
        return route.once(self._least_favourable)

    def _least_favourable(self, route: Route) -> LeastFavourable:
        comparisons, family = [pair.on(route) for pair in self.pairs], self.neighbourhood
        if self.given_size is None:
            members = list(map(family.at_threshold, comparisons))
        else:
            members = [family.at_size(each, number(route, self.given_size)) for each in comparisons]
        if len(members) == 1:
            return members[0]
        threats = [worst.size if self.given_size is None else worst.margin for worst in members]
        return members[route.least(threats)[1][0]]

    def check(self, route: Route) -> None:
        for pair in self.pairs:
            self.neighbourhood.check(pair.on(route))
        if self.given_size is not None:
            self.neighbourhood.check_size(route, self.given_size)

    def size(self, route: Route) -> Number:
        return self.on(route).size if self.given_size is None else number(route, self.given_size)

    def margin(self, route: Route) -> Number:
        return self.on(route).margin

    def attained(self, route: Route) -> bool:
        return self.on(route).attained

    def moved(self, route: Route) -> Sequence[State]:
        return self.on(route).moved

    def utility(self, route: Route) -> Written:
        return self.on(route).utility()

    def prior(self, route: Route) -> WorstPrior:
        return self.on(route).prior()
