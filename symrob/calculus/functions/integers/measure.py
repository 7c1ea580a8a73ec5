"""Measures on consecutive integers."""

from collections.abc import Callable, Sequence
from functools import cached_property, cmp_to_key, partial

from symrob.calculus.functions.integers.sequences import (
    Block,
    IntegerFunction,
    Range,
    first_where,
    overlaps,
    ranges_of,
    shared,
)
from symrob.calculus.functions.integers.sums import Whole
from symrob.calculus.functions.protocols import Function, Measure, Subset
from symrob.calculus.number import Number


class IntegerMeasure(Measure):
    """masses / divisor. The divisor stays apart, so that sums can be shared."""

    is_discrete = False  # There may be too many values of a function to list.

    def __init__(self, masses: IntegerFunction, divisor: Number = 1) -> None:
        self.route, self.masses, self.divisor = masses.route, masses, divisor
        self._products: dict[Function, IntegerFunction] = {}

    def divided(self, divisor: Number) -> IntegerMeasure:
        found = IntegerMeasure(self.masses, self.divisor * divisor)
        found._products = self._products
        return found

    def weighted(self, f: Function) -> IntegerMeasure:
        assert isinstance(f, IntegerFunction)
        if f not in self._products:
            self._products[f] = f * self.masses
        return IntegerMeasure(self._products[f], self.divisor)

    def mass(self, over: Subset | None = None) -> Number:
        ranges = [self.masses.domain] if over is None else ranges_of(over)
        return self.masses.total(ranges) / self.divisor

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        return self.weighted(f).mass(over)

    @cached_property
    def locations(self) -> IntegerFunction:
        return IntegerFunction(self.route, [Block(*self.masses.domain, self.route.forms.variable)])

    @property
    def support(self) -> list[Range]:
        return self.masses.signs.where(1).ranges

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        """Only the values and the limits at which f starts or stops moving on the support."""
        assert isinstance(f, IntegerFunction)
        route, levels = self.route, []
        for first, last, (_, _, (direction, start, stop)), _ in overlaps(f.runs, self.support):
            ends = zip((first, last), (start, stop), strict=True)
            levels += [f(k) if isinstance(k, int) else y for k, y in ends] if direction else [start]
        kept = [y for y in levels if not route.is_infinite(y) and route.order(y, floor) >= 0]
        return sorted(kept, key=cmp_to_key(route.order))

    def level_between(
        self, f: Function, rising: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        """It is one of the values of f, so each of its runs is bisected in turn."""
        assert isinstance(f, IntegerFunction)

        def is_past(direction: int, k: int) -> bool:
            nonlocal lower, upper
            is_above = self.route.order(rising(f(k)), 0) >= 0
            lower, upper = (lower, f(k)) if is_above else (f(k), upper)
            return is_above == (direction > 0)

        for run in f.runs:
            if direction := run.entry.direction:
                left = shared(f.against(lower).where(1).ranges, f.against(upper).where(-1).ranges)
                for first, last in shared(left, [run]):
                    first_where(partial(is_past, direction), first, last)
        return upper

    def check_convergence(self) -> None:
        self.masses.check_convergence()

    @property
    def is_null(self) -> bool:
        return not self.support

    def where_massive(self, subset: Subset) -> tuple[Whole, ...]:
        return next(iter(shared(self.support, ranges_of(subset))), ())
