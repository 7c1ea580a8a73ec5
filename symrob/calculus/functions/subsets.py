"""Sets of points on the line, given by the signs of a function."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from symrob.calculus.forms import Stretch
from symrob.calculus.number import Number
from symrob.calculus.route import Route


@dataclass(frozen=True)
class Subset:
    """The points at which some function has one of the given `signs`."""

    stretches: list[Stretch]
    sign_at: Callable[[Number], int | None]
    signs: Collection[int] = (-1, 0, 1)

    @classmethod
    def of(
        cls, route: Route, parts: list[tuple[Number, Number]], domain: tuple[Number, Number]
    ) -> Subset:
        """The union of disjoint open intervals, listed from left to right, within a domain."""
        stretches, (start, stop) = [], domain
        for lower, upper in parts:
            upper = upper if route.order(upper, stop) < 0 else stop
            if route.order(start, lower) < 0:
                stretches.append(Stretch(start, lower, 0))
                start = lower
            if route.order(start, upper) < 0:
                stretches.append(Stretch(start, upper, 1))
                start = upper
        if start is not stop:
            stretches.append(Stretch(start, stop, 0))
        return cls(stretches, lambda _: 0, (1,))

    def where(self, *signs: int) -> Subset:
        return Subset(self.stretches, self.sign_at, signs)

    @property
    def has_room(self) -> bool:
        """Whether it is more than single points."""
        return any(part.sign in self.signs for part in self.stretches)

    def __contains__(self, x: Number) -> bool:
        return self.sign_at(x) in self.signs
