"""What every kind of function of the state shares: arithmetic and extrema."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symrob.calculus.piecewise import Extremum


class Pointwise(ABC):
    @abstractmethod
    def _combine(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any: ...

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
