"""A choice, its rivals and a neighbourhood: the formula behind a threshold or a worst case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symrob.calculus.functions.splitting import number
from symrob.calculus.route import Route
from symrob.decision.comparison import Pair
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood
from symrob.errors import InputError


def check_size(route: Route, size: sp.Expr, neighbourhood: Neighbourhood) -> None:
    value, (least, most) = number(route, size), map(route.atom, neighbourhood.sizes)
    if (
        route.is_infinite(value)
        or route.compare(value, least) < 0
        or route.compare(value, most) > 0
    ):
        raise InputError(
            f"The size {size} is out of range for '{neighbourhood}'. It must be finite, and "
            f"between {neighbourhood.sizes[0]} and {neighbourhood.sizes[1]}."
        )


@dataclass(frozen=True, eq=False)
class Siege:
    """At a given `size`, or with none at the threshold."""

    pairs: tuple[Pair, ...]
    neighbourhood: Neighbourhood
    size: sp.Expr | None = None

    def on(self, route: Route) -> LeastFavourable:
        """The worst through the rival that is the greatest threat."""
        return route.once(self._attack)

    def _attack(self, route: Route) -> LeastFavourable:
        comparisons = [pair.on(route) for pair in self.pairs]
        if self.size is None:
            members = [self.neighbourhood.at_threshold(comparison) for comparison in comparisons]
        else:
            members = [
                self.neighbourhood.at_size(comparison, number(route, self.size))
                for comparison in comparisons
            ]
        if len(members) == 1:
            return members[0]
        return members[
            route.least([a.size if self.size is None else a.margin for a in members])[1][0]
        ]

    def read(self, getter: Callable[[LeastFavourable], Any], route: Route) -> Any:
        return getter(self.on(route))

    def check(self, route: Route) -> None:
        for pair in self.pairs:
            self.neighbourhood.check(pair.on(route))
        if self.size is not None:
            check_size(route, self.size, self.neighbourhood)
