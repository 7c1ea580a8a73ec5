"""What every kind of function of the state shares: arithmetic and extrema."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from symrob.calculus.forms import Cell
from symrob.calculus.number import Number


class Pointwise(ABC):
    @abstractmethod
    def _combine(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any: ...

    @abstractmethod
    def constant(self, value: Number) -> Any:
        """A constant function on the same states."""

    @abstractmethod
    def masked(self, subset: Any) -> Any:
        """The function inside the subset, and 0 elsewhere."""

    @abstractmethod
    def against(self, level: Number) -> Any:
        """The sign chart of f - level."""

    @abstractmethod
    def _extremum(self, side: int) -> Extremum:
        """The infimum if `side` is 1, and the supremum if it is -1."""

    @cached_property
    def infimum(self) -> Extremum:
        return self._extremum(1)

    @cached_property
    def supremum(self) -> Extremum:
        return self._extremum(-1)

    def __add__(self, other: Any) -> Any:
        return self._combine(other, operator.add)

    def __sub__(self, other: Any) -> Any:
        return self._combine(other, operator.sub)

    def __mul__(self, other: Any) -> Any:
        return self._combine(other, operator.mul)

    def scaled(self, factor: Number) -> Any:
        return self * self.constant(factor)

    def minimum(self, other: Any) -> Any:
        gap = other - self
        return self + gap.masked(gap.signs.where(-1))

    def clipped(self, shift: Number, bound: Number, side: int) -> Any:
        """f + shift, but never above (1) or below (-1) the bound."""
        chart, moved = self.against(bound - shift), self + self.constant(shift)
        return moved.masked(chart.where(0, -side)) + self.constant(bound).masked(chart.where(side))

    def without_ends(self, left: bool, right: bool) -> Any:
        """The function on a domain that is open on the left, on the right or both."""
        return self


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
    location: Number
    attained: bool
    run: Run | None = None
