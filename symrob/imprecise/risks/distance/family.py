"""A parametric model, the compatible distributions, and the distance between them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Ends
from symrob.calculus.route import Route
from symrob.imprecise.data.categories import Compatible, Distance, Group, Log, Mass


@dataclass(frozen=True, eq=False)
class Family:
    model: dict[Hashable, sp.Expr]
    parameters: tuple[sp.Symbol, ...]
    domain: tuple[sp.Interval, ...]
    data: Compatible
    distance: Distance

    @cached_property
    def is_linear(self) -> bool:
        slopes = (p.diff(s) for p in self.model.values() for s in self.parameters)
        return not any(slope.has(*self.parameters) for slope in slopes)

    @property
    def is_projection(self) -> bool:
        """Whether a fit is an orthogonal projection, and so piecewise linear in the data."""
        return self.is_linear and self.distance.is_quadratic

    def ends(self, route: Route) -> Ends:
        """Those of the first parameter's domain."""
        return number(route, self.domain[0].start), number(route, self.domain[0].end)

    def evenly(self) -> tuple[Mass, ...]:
        """The compatible distribution that splits each set's mass evenly."""
        shares = self.data.shares.items()
        return tuple(sum(p / len(group) for group, p in shares if c in group) for c in self.model)

    def between(self, shares: Iterable[Mass], chances: Iterable[Mass], log: Log) -> Mass:
        """The distance, squared if it is Euclidean."""
        return sum(self.distance.term(s, p, log) for s, p in zip(shares, chances, strict=True))

    def with_shares(self, shares: dict[Group, Mass]) -> "Family":
        return replace(self, data=Compatible(self.data.categories, shares))
