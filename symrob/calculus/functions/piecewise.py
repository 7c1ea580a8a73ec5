"""Piecewise smooth functions on an interval: arithmetic, integrals, signs, extrema, level sets."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cached_property, cmp_to_key
from itertools import compress

import sympy as sp

from symrob.calculus.forms import Cell, Stretch
from symrob.calculus.functions.protocols import Extremum, Function, Operation, Run, Subset
from symrob.calculus.functions.splitting import JUMPS, Splitter, exp, overlay, point_value
from symrob.calculus.functions.subsets import LineSubset
from symrob.calculus.number import ByNumber, Ends, Number
from symrob.calculus.route import Route
from symrob.errors import InputError, PrecisionError

_MANY_CELLS = 16  # from here on, bisecting the cells is quicker than trying each in turn

AtEdge = Callable[[Number], Number | None]


class Piecewise(Function):
    """A function given by a form on each cell, and by `at_edge` on the points between cells.

    Values on edges are kept, since a prior may have an atom on one. They are None where the
    function is not defined, and are worked out only on demand. It has no value at `excluded` ends.
    """

    def __init__(
        self, route: Route, cells: list[Cell], at_edge: AtEdge, excluded: tuple[Number, ...] = ()
    ) -> None:
        self.route, self.cells = route, cells
        self._at_edge, self._excluded = at_edge, excluded
        self._known: ByNumber[Number | None] = ByNumber()

    @classmethod
    def of(
        cls,
        route: Route,
        expression: sp.Expr,
        variable: sp.Symbol,
        domain: Ends,
        fixed: Mapping[sp.Symbol, Number] | None = None,
    ) -> Piecewise:
        """The expression as a function of `variable`, with the `fixed` symbols at their values."""
        fixed = fixed or {}
        cells = Splitter(route, fixed, variable).split(expression, *domain)
        # Among many kinks, the limits from each side cost far less than the whole expression.
        if len(cells) > _MANY_CELLS and not expression.has(*JUMPS):
            return cls(route, cells, lambda _: None)
        return cls(route, cells, lambda x: point_value(route, expression, {**fixed, variable: x}))

    @property
    def has_gaps(self) -> bool:
        """Whether it is not a real number on some cell."""
        return any(cell.form is None for cell in self.cells)

    def without_gaps(self) -> Piecewise:
        """Only the cells on which it has a value, which is enough for its runs and extrema."""
        return Piecewise(self.route, [cell for cell in self.cells if cell.form is not None], self)

    def filled(self) -> Piecewise:
        """The function with 0 on the cells where it has no value."""
        zero = self.route.forms.zero
        cells = [cell._replace(form=zero) if cell.form is None else cell for cell in self.cells]
        return Piecewise(self.route, cells, self._at_edge)

    def without_ends(self, left: bool, right: bool) -> Piecewise:
        """The function on a domain that is open on the left, on the right or both."""
        excluded = tuple(compress(self.domain, (left, right)))
        return Piecewise(self.route, self.cells, self._at_edge, excluded)

    @property
    def support(self) -> list[Cell]:
        """The cells on which it is not plainly 0."""
        return [cell for cell in self.cells if cell.form != self.route.forms.zero]

    @property
    def domain(self) -> Ends:
        return self.cells[0].lower, self.cells[-1].upper

    @property
    def edges(self) -> list[Number]:
        """The finite ends of the cells."""
        ends = [self.cells[0].lower, *(cell.upper for cell in self.cells)]
        return [x for x in ends if not self.route.is_infinite(x)]

    def __call__(self, x: Number) -> Number | None:
        """The value at x. A gap that has the same limit from each side is filled with it."""
        # Balls are equal only to themselves, so one x must always give the very same value.
        return self._known.get(x, self.value)

    def at_atom(self, x: Number) -> Number:
        if (value := self(x)) is None:
            raise InputError(
                f"The prior has an atom at {self.route.express(x)}, where the utility or the "
                "likelihood has no finite value. Define them there, or move the atom."
            )
        return value

    def value(self, x: Number) -> Number | None:
        """As calling the function, but the answer is not remembered."""
        route, touching = self.route, []
        if any(x is end for end in self._excluded):
            return None
        for cell in self._cells_near(x):
            after, before = route.compare(x, cell.lower), route.compare(cell.upper, x)
            if after > 0 and before > 0:
                return None if cell.form is None else route.forms.value(cell.form, x)
            if after >= 0 and before >= 0:
                touching.append((cell, after))
        value = self._at_edge(x) if touching else None
        if value is not None or not touching or any(cell.form is None for cell, _ in touching):
            return value
        value, equal = route.least([route.forms.limits(cell)[side] for cell, side in touching])
        return value if len(equal) == len(touching) and not route.is_infinite(value) else None

    def _cells_near(self, x: Number) -> list[Cell]:
        if len(self.cells) <= _MANY_CELLS:
            return self.cells
        first = bisect_left(self.cells, True, key=lambda c: self.route.compare(c.upper, x) >= 0)
        return self.cells[first : first + 2]

    # Arithmetic

    def combined(self, other: Piecewise, operation: Operation) -> Piecewise:
        def at_edge(x: Number) -> Number | None:
            first, second = self(x), other(x)
            return None if first is None or second is None else operation(first, second)

        layers = overlay(self.route, [self.cells, other.cells])
        cells = [Cell(a, b, operation(*forms)) for a, b, forms in layers]
        return Piecewise(self.route, cells, at_edge, self._excluded + other._excluded)

    def constant(self, value: Number) -> Piecewise:
        whole = Cell(*self.domain, self.route.forms.constant(value))
        return Piecewise(self.route, [whole], lambda _: value)

    def exp(self) -> Piecewise:
        route = self.route
        cells = [cell._replace(form=route.forms.exp(cell.form)) for cell in self.cells]
        return Piecewise(route, cells, lambda x: None if (y := self(x)) is None else exp(route, y))

    def shifted(self, by: Number, direction: int = 1) -> Piecewise:
        """x -> f(direction * x + by)."""
        route = self.route
        ends = [self.cells[0].lower, *(cell.upper for cell in self.cells)][::direction]
        ends = [direction * (x if route.is_infinite(x) else x - by) for x in ends]
        cells = [
            Cell(ends[k], ends[k + 1], route.forms.shift(cell.form, by, direction))
            for k, cell in enumerate(self.cells[::direction])
        ]
        return Piecewise(route, cells, lambda x: self(direction * x + by))

    def on(self, lower: Number, upper: Number) -> Piecewise:
        """The function on another domain: cut off, or continued by 0."""
        route, (start, stop) = self.route, self.domain
        if lower is start and upper is stop:
            return self
        everywhere = [
            Cell(route.atom(-sp.oo), start, route.forms.zero),
            *self.cells,
            Cell(stop, route.atom(sp.oo), route.forms.zero),
        ]
        cells = []
        for cell in everywhere:
            left = cell.lower if route.order(lower, cell.lower) < 0 else lower
            right = cell.upper if route.order(cell.upper, upper) < 0 else upper
            if route.order(left, right) < 0:
                cells.append(Cell(left, right, cell.form))

        def at_edge(x: Number) -> Number | None:
            inside = route.compare(start, x) <= 0 <= route.compare(stop, x)
            return self(x) if inside else route.atom(sp.S.Zero)

        return Piecewise(route, cells, at_edge)

    def masked(self, subset: Subset) -> Piecewise:
        assert isinstance(subset, LineSubset)
        route, zero = self.route, self.route.forms.zero
        # Neighbouring stretches are joined first, so that each cell is cut as little as possible.
        joined: list[Cell[bool | None]] = []
        for lower, upper, sign in subset.stretches:
            inside = None if sign is None else sign in subset.signs
            if joined and joined[-1].form is inside:
                lower = joined.pop().lower
            joined.append(Cell(lower, upper, inside))
        cells = []
        for lower, upper, (form, inside) in overlay(route, [self.cells, joined]):
            chosen = route.forms.either(form, zero) if inside is None else form if inside else zero
            cells.append(Cell(lower, upper, chosen))
        return Piecewise(route, cells, lambda x: self(x) if x in subset else route.atom(sp.S.Zero))

    # Integrals

    def integral(self) -> Number:
        return sum(map(self.route.forms.integrate, self.support), self.route.atom(sp.S.Zero))

    def between(self, lower: Number, upper: Number) -> Number:
        """The integral over an interval, outside whose domain the function counts as 0."""
        return self.on(lower, upper).integral()

    # Signs and levels

    @cached_property
    def signs(self) -> LineSubset:
        forms = self.route.forms
        stretches = [s for c in self.cells for s in forms.stretches(c.form, c.lower, c.upper)]
        return self._chart(stretches, self.route.atom(sp.S.Zero))

    def against(self, level: Number) -> LineSubset:
        route, stretches = self.route, []
        for cell, direction, first, last in self.runs:
            order = route.compare if direction == 0 else route.order
            start, stop = order(first, level), order(last, level)
            if start * stop >= 0:
                stretches.append(Stretch(cell.lower, cell.upper, start or stop))
            elif direction is None:
                stretches.append(Stretch(cell.lower, cell.upper, None))
            else:
                x = route.forms.invert(cell, level, direction)
                stretches += [Stretch(cell.lower, x, start), Stretch(x, cell.upper, stop)]
        return self._chart(stretches, level)

    def _chart(self, stretches: list[Stretch], level: Number) -> LineSubset:
        def sign_at(x: Number) -> int | None:
            value = self(x)
            return None if value is None else self.route.compare(value, level)

        return LineSubset(stretches, sign_at)

    @cached_property
    def runs(self) -> list[Run]:
        """The cells, cut at every turning point."""
        forms, runs = self.route.forms, []
        for start, stop, form in self.cells:
            for lower, upper, sign in forms.stretches(forms.derivative(form), start, stop):
                cell = Cell(lower, upper, form)
                if sign == 0:
                    first = last = forms.value(form, inner_point(self.route, lower, upper))
                else:
                    first, last = forms.bounds(cell) if sign is None else forms.limits(cell)
                runs.append(Run(cell, sign, first, last))
        return runs

    # Extrema

    def peaks(self) -> list[Number]:
        """Where the supremum is attained, in order. A flat stretch counts as one point."""
        route, candidates = self.route, self._candidates(-1)
        best = [candidates[k] for k in route.least([-c.value for c in candidates])[1]]
        flats = [
            run.cell
            for run in self.runs
            if run.direction == 0 and any(c.value is run.first for c in best)
        ]
        edges = [x for cell in flats for x in cell[:2]]
        places = [
            c.location for c in best if c.attained and not any(c.location is x for x in edges)
        ]
        return sorted(places, key=cmp_to_key(route.order))

    def _extremum(self, side: int) -> Extremum:
        candidates = self._candidates(side)
        value, best = self.route.least([side * candidate.value for candidate in candidates])
        return candidates[best[0]]._replace(value=side * value)

    def _candidates(self, side: int) -> list[Extremum]:
        """Where the infimum (1) or the supremum (-1) may be."""
        route, flats, limits = self.route, [], []
        turns: list[Extremum] = []
        edges = self.edges
        at_edges = set(map(id, edges))
        for run in self.runs:
            lower, upper, _ = run.cell
            if run.direction is None:
                far = lower if route.is_infinite(lower) or run is self.runs[0] else upper
                bound = run.first if side > 0 else run.last
                if route.is_infinite(bound):
                    limits.append(Extremum(bound, far, False, run))
            elif route.compare(lower, upper) == 0:
                continue
            elif run.direction == 0:
                flats.append(Extremum(run.first, inner_point(route, lower, upper), True))
            else:
                value, x = (run.first, lower) if run.direction == side else (run.last, upper)
                if route.is_infinite(x) or id(x) in at_edges:
                    limits.append(Extremum(value, x, False, run))
                elif not (turns and turns[-1].location is x):
                    turns.append(Extremum(value, x, True))
        points = [Extremum(y, x, True) for x in edges if (y := self(x)) is not None]
        # Ties go to the first, so a point that can safely be rounded is listed before an edge.
        return flats + turns + points + limits

    def point_below(self, level: Number) -> Number:
        route, lowest = self.route, self.infimum
        if lowest.run is None:
            return lowest.location
        cell, direction, first, last = lowest.run
        if direction is None:
            gap = self - self.constant(level)
            below = [s for s in gap.signs.stretches if s.sign == -1]
            if not below:
                raise PrecisionError("No state within reach is adverse enough. Try a larger size.")
            return inner_point(route, *below[0][:2])
        if route.order(last if direction > 0 else first, level) <= 0:
            return inner_point(route, cell.lower, cell.upper)
        return route.forms.invert(cell, level, direction)


def inner_point(route: Route, lower: Number, upper: Number) -> Number:
    if route.is_infinite(lower):
        return route.atom(sp.S.Zero) if route.is_infinite(upper) else upper - 1
    return lower + 1 if route.is_infinite(upper) else (lower + upper) / 2
