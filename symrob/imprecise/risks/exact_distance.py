"""The distance for a model with one parameter, as piecewise functions on any route."""

from collections.abc import Callable
from functools import cached_property, reduce

import sympy as sp

from symrob.calculus.forms import Cell, Stretch
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import overlay, point_value
from symrob.calculus.number import Ends, Number
from symrob.calculus.route import Route
from symrob.errors import InputError
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Side
from symrob.imprecise.risks.distance import Block, Family, Group, Mass

_X = sp.Dummy("x", real=True)

_UPPER_RISK = (
    "The compatible distributions form a polytope, and the farthest is one of its vertices. The "
    "upper risk U is the greatest distance to one, squared if it is Euclidean."
)
_LOWER_RISK = (
    "The nearest compatible distribution leaves the most overloaded categories only the mass that "
    "they cannot shed. The lower risk L is the distance to it, squared if it is Euclidean."
)
_MINIMISERS = {
    UPPER: "The estimate is where the upper risk stops falling and starts to rise.",
    LOWER: "The estimate runs from where the lower risk stops falling to where it rises.",
}
_WITHIN_MINIMAX = "The estimate is where the lower risk is at most the least upper risk."
_AT_VERTICES = (
    "A difference of two distances is linear in the data, so the estimates lie between the "
    "minima of the distances to the vertices of the polytope of compatible distributions."
)


class ExactDistance:
    """It gives the sets of a `Risk` by their two ends, and records how it finds them."""

    def __init__(self, route: Route, family: Family) -> None:
        self._route, self._family, self._ends = route, family, family.ends(route)

    def minimisers(self, side: Side) -> Ends:
        return self._concluded(_MINIMISERS[side], lambda: self._lowest(self._risk(side)))

    def within_minimax(self) -> Ends:
        return self._concluded(_WITHIN_MINIMAX, self._sublevel)

    def ordinary_estimates(self, undominated: bool) -> Ends:
        return self._concluded(_AT_VERTICES, self._local_minima)

    def attained(self) -> Ends:
        """The least and the greatest ordinary estimate at a vertex."""
        return self._hull([end for f in self._vertices for end in self._lowest(f)])

    def minimiser(self, side: Side) -> Number:
        return self._lowest(self._risk(side))[0]

    def least_distance(self, side: Side) -> Number:
        least = self._risk(side).infimum.value
        distance = point_value(self._route, self._family.distance.finish(_X), {_X: least})
        assert distance is not None  # A risk is never negative.
        return distance

    def _concluded(self, reason: str, find: Callable[[], Ends]) -> Ends:
        with self._route.step(reason) as step:
            lower, upper = find()
            step.shows("lower", lower)
            step.shows("upper", upper)
        return lower, upper

    # The risks

    def _function(self, expression: Mass, ends: Ends) -> Piecewise:
        found = Piecewise.of(self._route, sp.sympify(expression), self._family.parameters[0], ends)
        if found.has_gaps:
            raise InputError(
                "The model gives probability 0 to a category that the data allow. Narrow the "
                "domain, or use the Euclidean distance."
            )
        return found

    def _to(self, shares: tuple[Mass, ...]) -> Piecewise:
        distance = self._family.between(shares, self._family.model.values(), sp.log)
        return self._function(distance, self._ends)

    def _risk(self, side: Side) -> Piecewise:
        if side == MIDDLE:
            return self._to(self._family.evenly())
        return self._upper if side == UPPER else self._lower

    @cached_property
    def _vertices(self) -> list[Piecewise]:
        return [self._to(vertex) for vertex in self._family.vertices()]

    @cached_property
    def _upper(self) -> Piecewise:
        """A distance is convex in the data, so it is greatest at a vertex."""
        with self._route.step(_UPPER_RISK) as step:
            first, *others = self._vertices
            step.shows("U", upper := reduce(self._greater, others, self._continuous(first.cells)))
        return upper

    @cached_property
    def _lower(self) -> Piecewise:
        with self._route.step(_LOWER_RISK) as step:
            lower = self._continuous(self._nearest(frozenset(), sp.S.Zero, self._ends))
            step.shows("L", lower)
        return lower

    def _continuous(self, cells: list[Cell]) -> Piecewise:
        return Piecewise(self._route, cells, lambda _: None)

    def _greater(self, first: Piecewise, second: Piecewise) -> Piecewise:
        layers = first.cells, second.cells, (second - first).signs.stretches
        cells: list[Cell] = []
        for lower, upper, (ours, theirs, sign) in overlay(self._route, layers):
            form = theirs if sign == 1 else ours
            start = cells.pop().lower if cells and cells[-1].form is form else lower
            cells.append(Cell(start, upper, form))
        return self._continuous(cells)

    def _nearest(self, done: Group, so_far: sp.Expr, ends: Ends) -> list[Cell]:
        """The lower risk between the ends, where the `done` categories contribute `so_far`."""
        if len(done) == len(self._family.model):
            return self._function(so_far, ends).cells
        cells = []
        for lower, upper, (categories, pooled) in self._most_overloaded(done, ends):
            part = self._family.distance.of_block(*pooled, sp.log)
            cells += self._nearest(done | categories, so_far + part, (lower, upper))
        return cells

    def _most_overloaded(self, done: Group, ends: Ends) -> list[Cell[Block]]:
        """For each stretch between the ends, the set of other categories with the highest load."""
        load = self._family.distance.load
        first, *rivals = self._family.blocks(done, self._family.model)
        leaders = [Cell(*ends, first)]
        for rival in rivals:
            top, bottom = load(*rival[1])
            earlier, leaders = leaders, []
            for lower, upper, leader in earlier:
                its_top, its_bottom = load(*leader[1])
                lead = sp.expand(top * its_bottom - its_top * bottom)
                for left, right, sign in self._function(lead, (lower, upper)).signs.stretches:
                    winner = rival if sign == 1 else leader
                    start = leaders.pop().lower if leaders and leaders[-1].form is winner else left
                    leaders.append(Cell(start, right, winner))
        return leaders

    # Their sets

    def _lowest(self, f: Piecewise) -> Ends:
        """The least and the greatest point at which f is lowest."""
        if self._family.is_linear:
            # It is convex, so the signs of its slope say all, and no heights need be compared.
            forms = self._route.forms
            slopes = [(forms.derivative(c.form), c.lower, c.upper) for c in f.cells]
            return self._valley([part for slope in slopes for part in forms.stretches(*slope)])
        heights = [run.first for run in f.runs] + [run.last for run in f.runs]
        places = [run.cell.lower for run in f.runs] + [run.cell.upper for run in f.runs]
        return self._hull([places[k] for k in self._route.least(heights)[1]])

    def _valley(self, slopes: list[Stretch]) -> Ends:
        """Where a function first stops falling, and where it last starts to rise."""
        first = next((s.lower for s in slopes if s.sign != -1), self._ends[1])
        return first, next((s.upper for s in reversed(slopes) if s.sign != 1), self._ends[0])

    def _hull(self, points: list[Number]) -> Ends:
        return self._route.least(points)[0], -self._route.least([-x for x in points])[0]

    def _sublevel(self) -> Ends:
        signs = self._lower.against(self._upper.infimum.value)
        inside = [stretch for stretch in signs.stretches if stretch.sign != 1]
        return (inside[0].lower, inside[-1].upper) if inside else self._lowest(self._lower)

    def _local_minima(self) -> Ends:
        if self._family.is_linear or len(self._vertices) == 1:
            return self.attained()
        # A curved model may have several minima, and a mixture of vertices may favour any point
        # between them. Only where every vertex's distance falls, or rises, is there none.
        points: list[Number] = []
        for f in self._vertices:
            points += self._valley([Stretch(*run.cell[:2], run.direction) for run in f.runs])
        return self._hull(points)
