"""What a formula may ask of a function of the state, of a set of states, and of a measure.

Each kind of state space has its own three classes, and mixes only with its own:

=============  ===============  =============  ==============
states         Function         Subset         Measure
=============  ===============  =============  ==============
an interval    Piecewise        LineSubset     LineMeasure
integers       IntegerFunction  IntegerSubset  IntegerMeasure
a few points   Table            TableSubset    PointMasses
many draws     Samples          TableSubset    PointMasses
a box          BoxFunction      BoxSubset      BoxMeasure
=============  ===============  =============  ==============

Nothing here supposes that the states are ordered or finitely many, or that a function has a
formula.
"""

import operator
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

from symrob.calculus.forms import Cell
from symrob.calculus.number import Number, Operand
from symrob.calculus.route import Route

# A number, a row or a point in a box. Only its own kind of state space can read it.
State = Any
Operation = Callable[[Operand, Operand], Operand]


class Run(NamedTuple):
    """A cell on which a function rises (1), is flat (0), falls (-1) or oscillates (None).

    `first` and `last` are its limits at the two ends, or bounds on it if it oscillates.
    """

    cell: Cell
    direction: int | None
    first: Number
    last: Number


class Extremum(NamedTuple):
    """If it is not attained, `run` leads to it and `location` is that run's end."""

    value: Number
    location: State
    attained: bool
    run: Run | None = None


class Subset(Protocol):
    """The states at which some function has one of some signs. With all three, a sign chart."""

    def where(self, *signs: int) -> Self:
        """The states at which the same function has one of these signs."""

    @property
    def has_room(self) -> bool:
        """Whether a measure with a density could give it mass."""


class BoundedBelow(Protocol):
    """Something with an infimum, which may be only a limit, or -oo."""

    @property
    def infimum(self) -> Extremum: ...

    def point_below(self, level: Number) -> State:
        """A state where it is at most `level`, which must exceed the infimum."""


class Function(BoundedBelow, Protocol):
    """A real function of the state, on one route. Its methods with a body are built on the rest."""

    route: Route

    def combined(self, other: Self, operation: Operation) -> Self:
        """Its sum, difference or product with another."""

    def constant(self, value: Number) -> Self:
        """A constant function on the same states."""

    def exp(self) -> Self: ...

    def masked(self, subset: Subset) -> Self:
        """The function inside the subset, and 0 elsewhere."""

    @property
    def signs(self) -> Subset:
        """The sign chart: `signs.where(1)` is the set on which the function is positive."""

    def against(self, level: Number) -> Subset:
        """The sign chart of f - level. It is cheap to ask at many levels."""

    def _extremum(self, side: int) -> Extremum:
        """The infimum (1) or the supremum (-1)."""

    @cached_property
    def infimum(self) -> Extremum:
        return self._extremum(1)

    @cached_property
    def supremum(self) -> Extremum:
        return self._extremum(-1)

    def __add__(self, other: Self) -> Self:
        return self.combined(other, operator.add)

    def __sub__(self, other: Self) -> Self:
        return self.combined(other, operator.sub)

    def __mul__(self, other: Self) -> Self:
        return self.combined(other, operator.mul)

    def scaled(self, factor: Number) -> Self:
        return self * self.constant(factor)

    def minimum(self, other: Self) -> Self:
        gap = other - self
        return self + gap.masked(gap.signs.where(-1))

    def clipped(self, shift: Number, bound: Number, side: int) -> Self:
        """f + shift, but never above (1) or below (-1) the bound."""
        chart, moved = self.against(bound - shift), self + self.constant(shift)
        return moved.masked(chart.where(0, -side)) + self.constant(bound).masked(chart.where(side))

    def on_support(self, weight: Self, elsewhere: Number) -> Self:
        """f where the weight is positive, and a constant where that is 0."""
        if not (vanishing := weight.signs.where(0)).has_room:
            return self
        return self.masked(weight.signs.where(1)) + self.constant(elsewhere).masked(vanishing)


class Measure(Protocol):
    """A measure on the states, on one route. It may be infinite."""

    route: Route
    is_discrete: bool  # whether every value of a function that has mass is one of its `plateaus`

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        """It raises `NotIntegrableError` unless the integral converges absolutely."""

    def mass(self, over: Subset | None = None) -> Number: ...

    def weighted(self, f: Function) -> Measure:
        """f times this measure."""

    def divided(self, divisor: Number) -> Measure: ...

    @property
    def locations(self) -> Function:
        """The state itself as a function. It raises unless each state is one real number."""

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        """In rising order from `floor` up, the values that f may take with positive mass."""

    def where_massive(self, subset: Subset) -> tuple[State, ...]:
        """A state in the subset that has mass, or the ends of such an interval, or nothing."""

    def portion(self, subset: Subset, mass: Number) -> tuple[Subset, Number]:
        """A part of the subset, and the share of that part which has the given mass."""
        return subset, mass / self.mass(subset)

    def upper_quantile(self, f: Function, mass: Number) -> Number:
        """The level above which f has this mass. Some of it may sit at the level itself."""
        return self.level_where(
            f, lambda chart, *signs: mass - self.mass(chart.where(*signs)), f.infimum.value
        )

    def level_where(self, f: Function, balance: Callable[..., Number], floor: Number) -> Number:
        """The level of f, from `floor` up, at which a balance turns positive.

        `balance(chart, *signs)` takes the sign chart of f - level, and the signs that count as
        above the level. It may jump at a plateau.
        """
        route, levels = self.route, self.plateaus(f, floor)
        index = bisect_left(
            levels, True, key=lambda level: route.order(balance(f.against(level), 1), 0) >= 0
        )
        if index < len(levels) and route.order(balance(f.against(levels[index]), 0, 1), 0) <= 0:
            return levels[index]
        if self.is_discrete:
            return levels[min(index, len(levels) - 1)] if len(levels) else floor
        lower = levels[index - 1] if index else floor
        upper = levels[index] if index < len(levels) else f.supremum.value
        return self.level_between(f, lambda level: balance(f.against(level), 1), lower, upper)

    def level_between(
        self, f: Function, rising: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        """The level of f at which a function of it turns positive, between two `plateaus`."""
        return self.route.solve("lambda", rising, lower, upper)

    def check_convergence(self) -> None:
        """Raise as `mass` would, at less cost."""

    @property
    def is_null(self) -> bool: ...
