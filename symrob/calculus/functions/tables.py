"""Functions, subsets and measures on finitely many points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, cmp_to_key

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symrob.calculus.functions.protocols import (
    Extremum,
    Function,
    Measure,
    Operation,
    State,
    Subset,
)
from symrob.calculus.functions.splitting import exp
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.errors import InputError


@dataclass(frozen=True, eq=False)
class TableSubset:
    """The points at which function - level has one of the given `signs`."""

    function: Table
    level: Number
    signs: tuple[int, ...] = (-1, 0, 1)

    def where(self, *signs: int) -> TableSubset:
        return TableSubset(self.function, self.level, signs)

    @property
    def has_room(self) -> bool:
        return bool(self.mask.any())

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        sides = self.function.sides(self.level)
        return np.logical_or.reduce([sides == sign for sign in self.signs])


def mask_of(subset: Subset) -> NDArray[np.bool_]:
    assert isinstance(subset, TableSubset)
    return subset.mask


class Table(Function):
    """One of the route's numbers at each point."""

    def __init__(self, route: Route, values: Sequence[Number] | np.ndarray) -> None:
        self.route = route
        self.values = np.asarray(values, dtype=object)

    def __call__(self, index: int) -> Number:
        return self.values[index]

    def combined(self, other: Table, operation: Operation) -> Table:
        return Table(self.route, operation(self.values, other.values))

    def constant(self, value: Number) -> Table:
        return Table(self.route, [value] * len(self.values))

    def exp(self) -> Table:
        return Table(self.route, np.array([exp(self.route, x) for x in self.values]))

    def masked(self, subset: Subset) -> Table:
        zeros = self.constant(self.route.atom(sp.S.Zero)).values
        return Table(self.route, np.where(mask_of(subset), self.values, zeros))

    def sides(self, level: Number) -> NDArray[np.int8]:
        """The sign of f - level at each point."""
        return np.array([self.route.compare(x, level) for x in self.values], dtype=np.int8)

    def against(self, level: Number) -> TableSubset:
        return TableSubset(self, level)

    @property
    def signs(self) -> TableSubset:
        return self.against(self.route.atom(sp.S.Zero))

    def _extremum(self, side: int) -> Extremum:
        value, where = self.route.least([side * x for x in self.values])
        return Extremum(side * value, where[0], True)

    def point_below(self, level: Number) -> State:
        return self.infimum.location

    def levels(self, floor: Number) -> Sequence[Number]:
        """Its values from `floor` up, in rising order."""
        kept = [x for x in self.values if self.route.order(x, floor) >= 0]
        return sorted(kept, key=cmp_to_key(self.route.order))

    def total(self, masses: Table, over: Subset | None) -> Number:
        """The sum of this function times the masses."""
        terms = self.values * masses.values
        return sum(terms if over is None else terms[mask_of(over)], self.route.atom(sp.S.Zero))


def no_locations() -> Function:
    raise InputError("This needs a single state that is a real number. Use another class.")


@dataclass(eq=False)
class PointMasses(Measure):
    """masses / divisor. `locate` gives the points' locations, if they are real numbers."""

    masses: Table
    divisor: Number = 1
    locate: Callable[[], Function] = no_locations
    is_discrete = True

    def __post_init__(self) -> None:
        self.route = self.masses.route
        self._one = self.masses.constant(self.route.atom(sp.S.One))

    def divided(self, divisor: Number) -> PointMasses:
        return replace(self, divisor=self.divisor * divisor)

    def weighted(self, f: Function) -> PointMasses:
        assert isinstance(f, Table)
        return replace(self, masses=self.masses * f)

    def mass(self, over: Subset | None = None) -> Number:
        return self.integral(self._one, over)

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        assert isinstance(f, Table)
        return f.total(self.masses, over) / self.divisor

    @property
    def locations(self) -> Function:
        return self.locate()

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        assert isinstance(f, Table)
        return f.levels(floor)

    def check_convergence(self) -> None:
        return

    @property
    def is_null(self) -> bool:
        return not self.masses.signs.where(1).has_room

    def where_massive(self, subset: Subset) -> tuple[int, ...]:
        return tuple(np.flatnonzero(mask_of(subset) & self.masses.signs.where(1).mask)[:1])
