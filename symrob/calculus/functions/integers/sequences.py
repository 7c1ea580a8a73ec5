"""Functions on consecutive integers: arithmetic, sums, signs, extrema and level sets.

Each is a formula on each of a few blocks of integers. The line's calculus says where a formula
changes its sign or its direction, and the integers next to such a place are tried one by one.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.forms import Cell
from symrob.calculus.functions.integers.sums import (
    Series,
    Whole,
    integers_around,
    with_same_signs,
    without_fading,
)
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Extremum, Function, Operation, Subset
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.errors import InputError

NO_RULE = "no rule sums over so many states"
_FEW = 8  # So few integers are quicker to try than to study between.

type Range = tuple[Whole, Whole]  # Both ends belong to it, if they are finite.


class Block[Entry](NamedTuple):
    first: Whole
    last: Whole
    entry: Entry


class Trend(NamedTuple):
    """A function rises (1), is flat (0) or falls (-1), with these values or limits at the ends."""

    direction: int
    start: Number
    stop: Number


class NoValueError(Exception):
    """A formula is not a real number on this range."""

    def __init__(self, first: Whole, last: Whole) -> None:
        self.first, self.last = first, last


def overlaps(
    ours: Sequence[Sequence[Any]], theirs: Sequence[Sequence[Any]]
) -> Iterator[tuple[Whole, Whole, Any, Any]]:
    """What two sorted lists of blocks or ranges share, with the member of each that holds it."""
    i = j = 0
    while i < len(ours) and j < len(theirs):
        first, last = max(ours[i][0], theirs[j][0]), min(ours[i][1], theirs[j][1])
        if first <= last:
            yield first, last, ours[i], theirs[j]
        i, j = i + (ours[i][1] == last), j + (theirs[j][1] == last)


def shared(ours: Sequence[Sequence[Any]], theirs: Sequence[Sequence[Any]]) -> list[Range]:
    return [(first, last) for first, last, *_ in overlaps(ours, theirs)]


def united(ranges: Iterable[Range]) -> list[Range]:
    found: list[Range] = []
    for first, last in sorted(ranges):
        if found and first <= found[-1][1] + 1:
            first, end = found.pop()
            last = max(last, end)
        found.append((first, last))
    return found


def first_where(holds: Callable[[int], bool], first: Whole, last: Whole) -> Whole:
    """Where a condition starts to hold, or last + 1. Towards an infinite end it must change."""
    below, above, stride = first - 1, last + 1, 1
    while above - below > 1:
        if math.inf in (-below, above):
            k = int(below + stride if above == math.inf else above - stride)
            stride *= 2
        else:
            k = int((below + above) // 2)
        below, above = (below, k) if holds(k) else (k, above)
    return above


@dataclass(frozen=True)
class IntegerSubset:
    """The integers at which some function has one of the given `signs`."""

    chart: list[Block[int]]
    signs: Collection[int] = (-1, 0, 1)

    def where(self, *signs: int) -> IntegerSubset:
        return IntegerSubset(self.chart, signs)

    @cached_property
    def ranges(self) -> list[Range]:
        return united((first, last) for first, last, sign in self.chart if sign in self.signs)

    @property
    def has_room(self) -> bool:
        return bool(self.ranges)


def ranges_of(subset: Subset) -> list[Range]:
    assert isinstance(subset, IntegerSubset)
    return subset.ranges


def number_at(route: Route, k: Whole) -> Number:
    return route.atom(sp.Integer(k) if isinstance(k, int) else sp.sympify(k))


def _inside[Entry](
    parts: Iterable[tuple[Number, Number, Entry]], first: Whole, last: Whole
) -> Iterator[Block[Entry] | int]:
    """The integers of a range: in blocks, if they are surely inside a part, and else singly."""
    for lower, upper, entry in parts:
        start, stop = max(integers_around(lower)[1], first), min(integers_around(upper)[0], last)
        if start <= stop:
            yield from range(int(first), int(start)) if first < start else ()
            yield Block(start, stop, entry)
            first = stop + 1
    yield from range(int(first), int(last) + 1) if first <= last < math.inf else ()


class IntegerFunction(Function):
    """Each block's form is analytic from its first integer to its last."""

    def __init__(self, route: Route, blocks: list[Block[Smooth]]) -> None:
        self.route, self.blocks = route, blocks
        self.domain: Range = blocks[0].first, blocks[-1].last
        self._values: dict[int, Number] = {}
        self._series: dict[Smooth, Series] = {}

    @classmethod
    def of(
        cls,
        route: Route,
        expression: sp.Expr,
        variable: sp.Symbol,
        domain: Range,
        fixed: Mapping[sp.Symbol, Number] | None = None,
    ) -> IntegerFunction:
        """It raises `NoValueError` where the expression is not a real number."""
        route.numerics(NO_RULE)
        half, (lower, upper) = route.atom(sp.S.Half), (number_at(route, k) for k in domain)
        around = tuple(
            end if route.is_infinite(end) else end + side * half
            for side, end in ((-1, lower), (1, upper))
        )
        written = _without_poles(expression, variable)
        line = Piecewise.of(route, written, variable, (around[0], around[1]), fixed)
        blocks = []
        for part in _inside(line.cells, *domain):
            if isinstance(part, int):
                value = line(number_at(route, part))
                part = Block(part, part, None if value is None else route.forms.constant(value))
            if part.entry is None:
                raise NoValueError(part.first, part.last)
            blocks.append(part)
        return cls(route, blocks)

    @classmethod
    def at_points(
        cls, route: Route, values: Mapping[int, Number], domain: Range
    ) -> IntegerFunction:
        """These values, and 0 elsewhere."""
        blocks = [Block(k, k, route.forms.constant(values[k])) for k in sorted(values)]
        return cls._padded(route, blocks, domain)

    @classmethod
    def _padded(cls, route: Route, blocks: list[Block[Smooth]], domain: Range) -> IntegerFunction:
        whole, (start, stop) = [], domain
        for block in blocks:
            whole += [Block(start, block.first - 1, route.forms.zero)] * (start < block.first)
            whole.append(block)
            start = block.last + 1
        whole += [Block(start, stop, route.forms.zero)] * (start <= stop and start < math.inf)
        return cls(route, whole)

    def __call__(self, k: int) -> Number:
        # Balls are equal only to themselves, so one k must always give the very same value.
        if k not in self._values:
            self.route.numerics().check_time()
            form = next(form for _, last, form in self.blocks if k <= last)
            self._values[k] = self.route.forms.value(form, number_at(self.route, k))
        return self._values[k]

    def _within(self, ranges: Sequence[Range]) -> list[Block[Smooth]]:
        return [Block(a, b, ours.entry) for a, b, ours, _ in overlaps(self.blocks, ranges)]

    # Arithmetic

    def combined(self, other: IntegerFunction, operation: Operation) -> IntegerFunction:
        parts = overlaps(self.blocks, other.blocks)
        blocks = [Block(a, b, operation(ours.entry, theirs.entry)) for a, b, ours, theirs in parts]
        return IntegerFunction(self.route, blocks)

    def constant(self, value: Number) -> IntegerFunction:
        return IntegerFunction(self.route, [Block(*self.domain, self.route.forms.constant(value))])

    def exp(self) -> IntegerFunction:
        blocks = [Block(a, b, self.route.forms.exp(form)) for a, b, form in self.blocks]
        return IntegerFunction(self.route, blocks)

    def masked(self, subset: Subset) -> IntegerFunction:
        return self._padded(self.route, self._within(ranges_of(subset)), self.domain)

    # Sums

    def total(self, ranges: Sequence[Range], bits: int | None = None) -> Number:
        """The sum over sorted ranges, to the working precision or to fewer `bits`."""
        found = self.route.atom(sp.S.Zero)
        for first, last, form in self._within(ranges):
            if form != self.route.forms.zero:
                if form not in self._series:
                    self._series[form] = Series(form)
                found += self._series[form].between(first, last, bits)
        return found

    def _cell(self, first: Whole, last: Whole, form: Smooth) -> Cell[Smooth]:
        return Cell(number_at(self.route, first), number_at(self.route, last), form)

    def _far_cell(self, end: Whole) -> Cell[Smooth]:
        """All that matters of the function on the way to an infinite end."""
        first, last, form = self.blocks[-(end > 0)]
        first, last = (max(first, 0), last) if end > 0 else (first, min(last, 0))
        return self._cell(first, last, without_fading(form, first, last))

    def check_convergence(self) -> None:
        for end in filter(math.isinf, self.domain):
            if (cell := self._far_cell(end)).form != self.route.forms.zero:
                self.route.forms.check_convergence(cell)

    # Signs and levels

    def _charted(self, test: Callable[[Smooth], Smooth]) -> Iterator[Block[int] | int]:
        """Blocks inside which a form that is derived from ours has one sign, and the rest."""
        for first, last, form in self.blocks:
            if last - first < _FEW:
                yield from range(int(first), int(last) + 1)
                continue
            lower, upper, _ = self._cell(first, last, form)
            stretches = self.route.forms.stretches(with_same_signs(test(form)), lower, upper)
            settled = [(a, b, sign) for a, b, sign in stretches if sign is not None]
            if len(settled) < len(stretches):
                raise InputError(
                    "A function of the state oscillates without end, which cannot be followed on "
                    "the integers. Give the states as a sympy.Range."
                )
            yield from _inside(settled, first, last)

    @cached_property
    def signs(self) -> IntegerSubset:
        return IntegerSubset([
            Block(part, part, self.route.sign(self(part))) if isinstance(part, int) else part
            for part in self._charted(lambda form: form)
        ])  # fmt: skip

    @cached_property
    def runs(self) -> list[Block[Trend]]:
        """The blocks, cut at every turning point. Each has a finite end."""
        runs = []
        for part in self._charted(self.route.forms.derivative):
            first, last, direction = Block(part, part, 0) if isinstance(part, int) else part
            is_whole_line = first == -math.inf and last == math.inf
            for a, b in [(first, -1), (0, last)] if is_whole_line else [(first, last)]:
                if direction and a < b:
                    trend = Trend(direction, self._at_end(a), self._at_end(b))
                else:
                    value = self(int(min(a, b, key=abs)))
                    trend = Trend(0, value, value)
                runs.append(Block(a, b, trend))
        return runs

    def _at_end(self, end: Whole) -> Number:
        if isinstance(end, int):
            return self(end)
        if (cell := self._far_cell(end)).form == self.route.forms.zero:
            return self.route.atom(sp.S.Zero)
        return self.route.forms.limits(cell)[end > 0]

    def against(self, level: Number) -> IntegerSubset:
        return IntegerSubset([part for run in self.runs for part in self._crossed(run, level)])

    def _crossed(self, run: Block[Trend], level: Number) -> list[Block[int]]:
        route, (first, last, (direction, start, stop)) = self.route, run
        before, after = route.compare(start, level), route.compare(stop, level)
        # A limit is never reached.
        before = before or direction * (first == -math.inf)
        after = after or -direction * (last == math.inf)
        if before == after:
            return [Block(first, last, before)]

        def side(k: int) -> int:
            return direction * route.compare(self(k), level)

        reached = first_where(lambda k: side(k) >= 0, first, last)
        passed = first_where(lambda k: side(k) > 0, reached, last)
        parts = (
            (first, reached - 1, -direction),
            (reached, passed - 1, 0),
            (passed, last, direction),
        )
        return [Block(*part) for part in parts if part[0] <= part[1]]

    # Extrema

    def _extremum(self, side: int) -> Extremum:
        candidates = []
        for first, last, (direction, start, stop) in self.runs:
            k, value = (first, start) if direction == side else (last, stop)
            k = k if direction else min(first, last, key=abs)
            candidates.append(Extremum(value, k, isinstance(k, int)))
        # Ties go to the first.
        candidates.sort(key=lambda candidate: not candidate.attained)
        value, best = self.route.least([side * candidate.value for candidate in candidates])
        found = candidates[best[0]]
        return found if len(best) == 1 else found._replace(value=side * value)

    def point_below(self, level: Number) -> int:
        _, place, attained, _ = self.infimum
        if attained:
            return int(place)
        first, last = self.against(level).where(-1, 0).ranges[-(place > 0)]
        ends = [k for k in (first, last) if isinstance(k, int)]
        return ends[0] if ends else 0


@lru_cache(maxsize=64)
def _without_poles(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """With 0 where a pole of the gamma function makes a factor vanish at every integer."""
    k, half = sp.Dummy(integer=True), sp.S.Half

    def is_whole(z: sp.Expr) -> Boolean:
        rest, varying = z.as_independent(variable, as_Add=True)
        return (
            sp.Eq(sp.floor(rest), rest) if varying.xreplace({variable: k}).is_integer else sp.false
        )

    def vanishes(node: sp.Expr) -> Boolean:
        if isinstance(node, sp.binomial):
            top, bottom = node.args
            is_too_few = is_whole(top) & (top > -half) & (top - bottom < -half)
            return is_whole(bottom) & ((bottom < -half) | is_too_few)
        (z,) = node.base.args
        return is_whole(z) & (z < (half if isinstance(node.base, sp.gamma) else -half))

    def may_vanish(node: sp.Basic) -> bool:
        divides = (
            node.is_Pow and isinstance(node.base, sp.gamma | sp.factorial) and node.exp.is_negative
        )
        return bool((divides or isinstance(node, sp.binomial)) and node.has(variable))

    return expression.replace(may_vanish, lambda n: sp.Piecewise((0, vanishes(n)), (n, True)))
