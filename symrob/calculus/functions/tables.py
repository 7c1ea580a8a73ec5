"""Functions and measures on finitely many points.

They answer the same questions as `Piecewise` and `Measure`, so formulas need not tell them apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, cmp_to_key
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.functions.pointwise import Extremum, Pointwise
from symrob.calculus.number import Number
from symrob.calculus.route import Route

Array = Any


@dataclass(frozen=True, eq=False)
class Marks:
    """The points at which function - level has one of the given `signs`."""

    function: Table
    level: Number
    signs: tuple[int, ...] = (-1, 0, 1)

    def where(self, *signs: int) -> Marks:
        return Marks(self.function, self.level, signs)

    @property
    def has_room(self) -> bool:
        return bool(self.mask.any())

    @cached_property
    def mask(self) -> Array:
        sides = self.function.sides(self.level)
        return np.logical_or.reduce([sides == sign for sign in self.signs])


class Table(Pointwise):
    """One of the route's numbers at each point."""

    edges: tuple[()] = ()

    def __init__(self, route: Route, values: Any) -> None:
        self.route = route
        self.values = np.asarray(values, dtype=object)

    def __call__(self, index: int) -> Number:
        return self.values[index]

    def _combine(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        return Table(self.route, operation(self.values, other.values))

    def constant(self, value: Number) -> Table:
        return Table(self.route, [value] * len(self.values))

    def exp(self) -> Table:
        route = self.route
        return Table(
            route,
            [
                route.forms.constant_of(route.forms.exp(route.forms.constant(x)))
                for x in self.values
            ],
        )

    def masked(self, subset: Marks) -> Table:
        return Table(
            self.route, np.where(subset.mask, self.values, self.constant(self._zero).values)
        )

    @property
    def _zero(self) -> Number:
        return self.route.atom(sp.S.Zero)

    def sides(self, level: Number) -> Array:
        return np.array([self.route.compare(x, level) for x in self.values])

    def against(self, level: Number) -> Marks:
        return Marks(self, level)

    @property
    def signs(self) -> Marks:
        return Marks(self, self._zero)

    def _extremum(self, side: int) -> Extremum:
        value, where = self.route.least(list(self.values if side > 0 else -self.values))
        return Extremum(value if side > 0 else -value, where[0], True)

    def levels(self, floor: Number) -> Sequence[Number]:
        kept = [x for x in self.values if self.route.order(x, floor) >= 0]
        return sorted(kept, key=cmp_to_key(self.route.order))

    def total(self, masses: Table, over: Marks | None) -> Number:
        """The sum of this function times the masses."""
        terms = self.values * masses.values
        return sum(terms if over is None else terms[over.mask], self._zero)


class PointMasses:
    """A measure on the points of a table."""

    is_discrete = True

    def __init__(self, masses: Table, divisor: Number = 1) -> None:
        self.route, self.masses, self.divisor = masses.route, masses, divisor
        self._one = masses.constant(self.route.atom(sp.S.One))

    def divided(self, divisor: Number) -> PointMasses:
        return PointMasses(self.masses, self.divisor * divisor)

    def weighted(self, f: Table) -> PointMasses:
        return PointMasses(self.masses * f, self.divisor)

    def mass(self, over: Marks | None = None) -> Number:
        return self.integral(self._one, over)

    def integral(self, f: Table, over: Marks | None = None) -> Number:
        return f.total(self.masses, over) / self.divisor

    def plateaus(self, f: Table, floor: Number) -> Sequence[Number]:
        return f.levels(floor)

    def portion(self, subset: Marks, mass: Number) -> tuple[Marks, Number]:
        return subset, mass / self.mass(subset)

    def check_convergence(self) -> None:
        pass

    @property
    def is_null(self) -> bool:
        return not self.masses.signs.where(1).mask.any()

    def where_massive(self, subset: Marks) -> tuple[int, ...]:
        return tuple(np.flatnonzero(subset.mask & self.masses.signs.where(1).mask)[:1])
