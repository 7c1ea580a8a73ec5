"""What a formula may do with a number, whichever route it belongs to."""

from collections.abc import Callable
from typing import Any, Protocol

# Another number of the same route, or an int. No type can say "of the same route".
Operand = Any


class Number(Protocol):
    """A ball, a rational or a SymPy expression, or ±oo.

    It has no order of its own, since a sign may be uncertain or may depend on parameters: ask
    `Route.compare`. One object is always equal to itself, so pass a number on, and do not compute
    it again, where it has to be recognised.
    """

    def __add__(self, other: Operand, /) -> Number: ...
    def __radd__(self, other: Operand, /) -> Number: ...
    def __sub__(self, other: Operand, /) -> Number: ...
    def __rsub__(self, other: Operand, /) -> Number: ...
    def __mul__(self, other: Operand, /) -> Number: ...
    def __rmul__(self, other: Operand, /) -> Number: ...
    def __truediv__(self, other: Operand, /) -> Number: ...
    def __rtruediv__(self, other: Operand, /) -> Number: ...
    def __neg__(self) -> Number: ...
    def __float__(self) -> float: ...


Ends = tuple[Number, Number]


class ByNumber[T]:
    """What has been worked out for each number. A ball has no hash, and equals only itself."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Number, T]] = {}

    def get(self, x: Number, compute: Callable[[Number], T]) -> T:
        if id(x) not in self._known:
            self.put(x, compute(x))
        return self._known[id(x)][1]

    def put(self, x: Number, found: T) -> None:
        self._known[id(x)] = x, found  # Holding x keeps its id from being reused.
