"""The distance from a parametric model to the distributions that set-valued counts allow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from symrob.calculus.forms import Cell
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number, overlay, point_value
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.errors import InputError
from symrob.imprecise.data.categories import DISTANCES, Compatible, Group

_AT_VERTICES = (
    "A difference of two distances is linear in the data, so the estimates lie between the "
    "minima of the distances to the vertices of the polytope of compatible distributions."
)
_CONCLUSIONS = {
    "minimax": "The estimate is where the upper risk stops falling and starts to rise.",
    "minimin": "The estimate runs from where the lower risk stops falling to where it rises.",
    "interval_dominance": "The estimate is where the lower risk is at most the least upper risk.",
    "dominance": _AT_VERTICES,
    "black_box": _AT_VERTICES,
}


@dataclass(frozen=True, eq=False)
class Family:
    """A parametric model, the compatible distributions, and the distance between them."""

    model: dict[Any, sp.Expr]
    parameters: tuple[sp.Symbol, ...]
    domain: tuple[sp.Interval, ...]
    data: Compatible
    distance: str

    @cached_property
    def is_linear(self) -> bool:
        return all(
            not p.diff(s).has(*self.parameters)
            for p in self.model.values()
            for s in self.parameters
        )

    @property
    def evenly(self) -> tuple[Any, ...]:
        """The compatible distribution that splits each set's mass evenly."""
        return tuple(
            sum(share / len(group) for group, share in self.data.shares.items() if c in group)
            for c in self.model
        )

    def to(self, shares: tuple[Any, ...], chances: Any, log: Any) -> Any:
        return sum(
            DISTANCES[self.distance].term(s, p, log) for s, p in zip(shares, chances, strict=True)
        )

    def with_shares(self, shares: dict[Group, Any]) -> Family:
        return replace(self, data=Compatible(self.data.categories, shares))


class OnLine:
    """The risks of a model with one parameter as piecewise functions, on either route."""

    def __init__(self, route: Route, family: Family) -> None:
        self.route, self.family = route, family
        self._ends = tuple(number(route, end) for end in family.domain[0].args[:2])

    def _function(self, expression: Any, ends: Any = None) -> Piecewise:
        found = Piecewise.of(
            self.route,
            sp.sympify(expression),
            self.family.parameters[0],
            ends or self._ends,  # type: ignore[arg-type]
        )
        if found.has_gaps:
            raise InputError(
                "The model gives probability 0 to a category that the data allow. Narrow the "
                "domain, or use the Euclidean distance."
            )
        return found

    def to(self, shares: tuple[Any, ...]) -> Piecewise:
        return self._function(self.family.to(shares, self.family.model.values(), sp.log))

    @cached_property
    def vertices(self) -> list[Piecewise]:
        return [self.to(vertex) for vertex in self.family.data.vertices()]

    @cached_property
    def upper(self) -> Piecewise:
        """A distance is convex in the data, so it is greatest at a vertex."""
        reason = (
            "The compatible distributions form a polytope, and the farthest is one of its "
            "vertices. The upper risk U is the greatest distance to one, squared if it is "
            "Euclidean."
        )
        with self.route.step(reason) as step:
            cells = self.vertices[0].cells
            for other in self.vertices[1:]:
                cells = _greater(self._continuous(cells), other)
            step.shows("U", upper := self._continuous(cells))
        return upper

    @cached_property
    def lower(self) -> Piecewise:
        reason = (
            "The nearest compatible distribution leaves the most overloaded categories only the "
            "mass that they cannot shed. The lower risk L is the distance to it, squared if it "
            "is Euclidean."
        )
        with self.route.step(reason) as step:
            step.shows(
                "L", lower := self._continuous(self._nearest(frozenset(), sp.S.Zero, *self._ends))
            )
        return lower

    def _continuous(self, cells: list[Cell]) -> Piecewise:
        return Piecewise(self.route, cells, lambda _: None)

    def _nearest(self, done: Group, so_far: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        family, distance = self.family, DISTANCES[self.family.distance]
        if len(done) == len(family.model):
            return self._function(so_far, (lower, upper)).cells
        leaders: list[tuple[Number, Number, Any]] = []
        for block, mass in family.data.blocks(done):
            entry = block, sp.sympify(mass), sp.Add(*(family.model[c] for c in block))
            top, bottom = distance.load(entry[1], entry[2], len(block))
            contested, leaders = leaders, [] if leaders else [(lower, upper, entry)]
            for a, b, leader in contested:
                its_top, its_bottom = distance.load(leader[1], leader[2], len(leader[0]))
                for left, right, sign in self._function(
                    sp.expand(top * its_bottom - its_top * bottom), (a, b)
                ).signs.stretches:
                    winner = entry if sign == 1 else leader
                    left = leaders.pop()[0] if leaders and leaders[-1][2] is winner else left
                    leaders.append((left, right, winner))
        return [
            cell
            for a, b, (block, mass, chance) in leaders
            for cell in self._nearest(
                done | block, so_far + distance.of_block(mass, chance, len(block), sp.log), a, b
            )
        ]

    def minimisers(self, f: Piecewise) -> tuple[Number, Number]:
        """The least and the greatest point at which f is lowest."""
        route = self.route
        if self.family.is_linear:
            # It is convex, so the signs of its slope say all, and no heights need be compared.
            slopes = [
                s
                for c in f.cells
                for s in route.forms.stretches(route.forms.derivative(c.form), c.lower, c.upper)
            ]
            return (
                next((s.lower for s in slopes if s.sign != -1), self._ends[1]),
                next((s.upper for s in reversed(slopes) if s.sign != 1), self._ends[0]),
            )
        points = [(run.first, run.cell.lower) for run in f.runs] + [
            (run.last, run.cell.upper) for run in f.runs
        ]
        return self._hull([points[k][1] for k in route.least([value for value, _ in points])[1]])

    def _hull(self, points: list[Number]) -> tuple[Number, Number]:
        return self.route.least(points)[0], -self.route.least([-x for x in points])[0]

    def ends(self, rule: str) -> tuple[Number, Number]:
        with self.route.step(_CONCLUSIONS[rule]) as step:
            lower, upper = self._estimate(rule)
            step.shows("lower", lower)
            step.shows("upper", upper)
        return lower, upper

    def _estimate(self, rule: str) -> tuple[Number, Number]:
        if rule in ("minimax", "minimin"):
            return self.minimisers(self.upper if rule == "minimax" else self.lower)
        if rule == "interval_dominance":
            inside = [s for s in self.lower.against(self.risk(rule)).stretches if s.sign != 1]
            return (inside[0].lower, inside[-1].upper) if inside else self.minimisers(self.lower)
        if self.family.is_linear or len(self.vertices) == 1:
            return self.attained()
        # A curved model may have several minima, and a mixture of vertices may favour any point
        # between them. Only where every vertex's distance falls, or rises, is there none.
        points = []
        for f in self.vertices:
            points += [
                next((r.cell.lower for r in f.runs if r.direction != -1), self._ends[1]),
                next((r.cell.upper for r in f.runs[::-1] if r.direction != 1), self._ends[0]),
            ]
        return self._hull(points)

    def attained(self) -> tuple[Number, Number]:
        """The least and the greatest ordinary estimate at a vertex."""
        return self._hull([end for f in self.vertices for end in self.minimisers(f)])

    def criterion(self, rule: str) -> Piecewise:
        """The risk that one point of the estimate minimises."""
        if rule in ("minimax", "interval_dominance"):
            return self.upper
        return self.lower if rule == "minimin" else self.to(self.family.evenly)

    def risk(self, rule: str) -> Number:
        return self.criterion(rule).infimum.value


def _greater(first: Piecewise, second: Piecewise) -> list[Cell]:
    layers: list[Any] = [first.cells, second.cells, (second - first).signs.stretches]
    cells: list[Cell] = []
    for lower, upper, (ours, theirs, sign) in overlay(first.route, layers):
        form = theirs if sign == 1 else ours
        cells.append(
            Cell(cells.pop().lower if cells and cells[-1].form is form else lower, upper, form)
        )
    return cells


_X = sp.Dummy("x", real=True)


def attained_end(family: Family, end: int, route: Route) -> Number:
    return route.once(OnLine, family).attained()[end]


def answer(family: Family, rule: str, part: Any, route: Route) -> Number:
    """An end (0 or 1) of the estimate, one "point" of it, or the "risk"."""
    line = route.once(OnLine, family)
    if part == "point":
        return (
            line.ends(rule)[0]
            if rule in ("minimax", "minimin")
            else line.minimisers(line.criterion(rule))[0]
        )
    if part != "risk":
        return line.ends(rule)[part]
    least = line.risk(rule)
    return point_value(route, DISTANCES[family.distance].finish(_X), {_X: least})  # type: ignore[return-value]
