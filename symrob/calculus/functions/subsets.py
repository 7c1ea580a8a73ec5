"""Sets of points on the line, given by the signs of a function."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.forms import Stretch
from symrob.calculus.functions.protocols import Subset
from symrob.calculus.functions.splitting import overlay
from symrob.calculus.number import Ends, Number
from symrob.calculus.route import Route
from symrob.errors import InputError


@dataclass(frozen=True)
class LineSubset:
    """The points at which some function has one of the given `signs`."""

    stretches: list[Stretch]
    sign_at: Callable[[Number], int | None]
    signs: Collection[int] = (-1, 0, 1)

    @classmethod
    def of(cls, route: Route, parts: list[Ends], domain: Ends) -> LineSubset:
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

    def where(self, *signs: int) -> LineSubset:
        return LineSubset(self.stretches, self.sign_at, signs)

    @property
    def has_room(self) -> bool:
        return any(part.sign in self.signs for part in self.stretches)

    def __contains__(self, x: Number) -> bool:
        return self.sign_at(x) in self.signs


def on_line(subset: Subset) -> LineSubset:
    assert isinstance(subset, LineSubset)
    return subset


class Span(NamedTuple):
    """An interval on a route. A single point has the same two ends."""

    lower: Number
    upper: Number
    left_open: bool = True
    right_open: bool = True


def spans(route: Route, *subsets: LineSubset, points: bool = True) -> list[Span]:
    """The maximal intervals of the subsets' union. Without `points`, single points are ignored."""
    found: list[Span] = []

    def add(span: Span) -> None:
        if (
            found
            and found[-1].upper is span.lower
            and not (points and found[-1].right_open and span.left_open)
        ):
            last = found.pop()
            span = span._replace(lower=last.lower, left_open=last.left_open)
        found.append(span)

    def add_point(x: Number) -> None:
        if points and not route.is_infinite(x) and any(x in subset for subset in subsets):
            add(Span(x, x, False, False))

    if not subsets:
        return found
    start = subsets[0].stretches[0].lower
    add_point(start)
    for _, upper, signs in overlay(route, [subset.stretches for subset in subsets]):
        if None in signs and points:
            raise InputError(
                "This region has infinitely many intervals, or more than can be followed. Give "
                "the problem a bounded domain."
            )
        if points and route.compare(start, upper) == 0:
            continue
        if any(sign in subset.signs for sign, subset in zip(signs, subsets, strict=True)):
            add(Span(start, upper))
        add_point(upper)
        start = upper
    return found


def lies_in(route: Route, parts: list[Span], x: sp.Expr) -> Boolean:
    """That x lies in one of the intervals, ends included."""

    def inside(span: Span) -> Boolean:
        above = route.is_infinite(span.lower) or x >= route.express(span.lower)
        return sp.And(above, route.is_infinite(span.upper) or x <= route.express(span.upper))

    return sp.Or(*map(inside, parts))
