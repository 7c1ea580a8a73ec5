"""The arithmetic that every kind of function of the state shares."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any


class Pointwise(ABC):
    @abstractmethod
    def _combine(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any: ...

    def __add__(self, other: Any) -> Any:
        return self._combine(other, operator.add)

    def __sub__(self, other: Any) -> Any:
        return self._combine(other, operator.sub)

    def __mul__(self, other: Any) -> Any:
        return self._combine(other, operator.mul)
