"""A function on a large array of points, in doubles."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from symrob.calculus.functions.pointwise import Extremum
from symrob.calculus.functions.tables import Marks, Table
from symrob.calculus.number import Number
from symrob.calculus.route import Route

Array = Any

# The rounding error of a value, and that of a sum of differences, relative to their sizes.
_TIED_VALUES, _TIED_SUMS = 2.0**-48, 2.0**-43
_CACHED_ROWS = 2**14


class Samples(Table):
    """`unit` times a double at each point. The unit carries what a double cannot.

    A constant is stored once, as a broadcast array. If the prior leaves some points without mass,
    `support` marks the others.
    """

    def __init__(
        self, route: Route, values: Array, unit: Number = 1, support: Array = None
    ) -> None:
        self.route, self.values, self.unit, self._support = route, values, arb(unit), support
        self._sums: dict[Samples, tuple[_Blocks, _Blocks]] = {}

    @property
    def is_constant(self) -> bool:
        return bool(self.values.strides[0] == 0)

    def _like(self, values: Array, unit: Number) -> Samples:
        return Samples(self.route, values, unit, self._support)

    def __call__(self, index: int) -> Number:
        return self._number(self.values[index])

    def _number(self, value: float) -> Number:
        return float(value) if np.isinf(value) else arb(float(value)) * self.unit

    def _double(self, x: Number) -> float:
        return x if isinstance(x, float) else float(arb(x) / self.unit)

    def _combine(self, other: Any, operation: Callable[[Any, Any], Any]) -> Samples:
        other = getattr(other, "samples", other)
        if operation is not operator.mul:
            unit = self.unit.max(other.unit).mid()
            first, second = (
                f.values if f.unit == unit else f.values * float(f.unit / unit)
                for f in (self, other)
            )
            values = operation(first, second)
            if operation is operator.sub:
                _clear_rounding(values, first)
            return self._like(values, unit)
        for first, second in ((self, other), (other, self)):
            if second.is_constant and second.values[0] == 1:
                return self._like(first.values, (self.unit * other.unit).mid())
        return self._like(self.values * other.values, (self.unit * other.unit).mid())

    def constant(self, value: Number) -> Samples:
        size, direction = abs(arb(value)).mid(), float(value > 0) - float(value < 0)  # type: ignore[operator]
        return self._like(
            np.broadcast_to(direction, self.values.shape), size if direction else 1e-300
        )

    def exp(self) -> Samples:
        # A point with no mass must not set the unit, or the others might underflow.
        values = (
            self.values if self._support is None else np.where(self._support, self.values, -np.inf)
        )
        top = values.max()
        return self._like(
            np.exp((values - top) * float(self.unit)),
            self._number(top).exp().mid(),  # type: ignore[attr-defined]
        )

    def masked(self, subset: Marks) -> Samples:
        return self._like(np.where(subset.mask, self.values, 0.0), self.unit)

    def sides(self, level: Number) -> Array:
        double = self._double(level)
        return (self.values > double).view(np.int8) - (self.values < double).view(np.int8)

    def _extremum(self, side: int) -> Extremum:
        index = int(self.values.argmin() if side > 0 else self.values.argmax())
        return Extremum(self(index), index, True)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.values)

    def levels(self, floor: Number) -> Sequence[Number]:
        return _Levels(self._sorted[np.searchsorted(self._sorted, self._double(floor)) :], self)

    def total(self, masses: Any, over: Marks | None) -> Number:
        if (
            over is not None
            and "_sorted" in over.function.__dict__
            and (self is over.function or self.is_constant)
        ):
            return self._sorted_total(masses, over)
        terms = (self * masses).values
        return arb(_sum(terms if over is None else terms[over.mask])) * self.unit * masses.unit

    def _sorted_total(self, masses: Samples, over: Marks) -> Number:
        """A search over levels sorts once, and then reads each sum from a running total."""
        f: Any = over.function
        if masses not in f._sums:
            ordered = masses.values if masses.is_constant else masses.values[np.argsort(f.values)]
            f._sums[masses] = _Blocks(ordered), _Blocks(ordered * f._sorted)
        level = f._double(over.level)
        cuts = (
            0,
            *(int(np.searchsorted(f._sorted, level, side)) for side in ("left", "right")),
            len(f.values),
        )
        sums = f._sums[masses][self is f]
        total = arb(sum(sums.between(*cuts[sign + 1 : sign + 3]) for sign in over.signs))
        return total * masses.unit * (self.unit if self is f else self(0))


def _clear_rounding(differences: Array, operand: Array) -> None:
    """Makes 0.1 + 0.2 tie with 0.3. It works through the rows in parts that fit the cache."""
    for start in range(0, len(differences), _CACHED_ROWS):
        part = differences[start : start + _CACHED_ROWS]
        part[np.abs(part) < _TIED_VALUES * np.abs(operand[start : start + _CACHED_ROWS])] = 0


def _sum(terms: Array) -> float:
    """It is 0 if the terms cancel to within rounding. A sample of them shows whether they may."""
    total, stride = float(terms.sum()), len(terms) // _CACHED_ROWS + 1
    may_cancel = abs(total) < 2.0**-30 * stride * np.abs(terms[::stride]).sum()
    return 0.0 if may_cancel and abs(total) < _TIED_SUMS * np.abs(terms).sum() else total


class _Blocks:
    """Sums over ranges of an array. Unlike a running total, they keep the digits of small ones."""

    _SIZE = 1024

    def __init__(self, terms: Array) -> None:
        self._terms = terms
        self._blocks = (
            terms[: len(terms) // self._SIZE * self._SIZE].reshape(-1, self._SIZE).sum(axis=1)
        )

    def between(self, start: int, stop: int) -> float:
        first, last = -(-start // self._SIZE), stop // self._SIZE
        if first >= last:
            return float(self._terms[start:stop].sum())
        ends = (
            self._terms[start : first * self._SIZE].sum()
            + self._terms[last * self._SIZE : stop].sum()
        )
        return float(ends + self._blocks[first:last].sum())


class _Levels(Sequence[Any]):
    def __init__(self, doubles: Array, function: Samples) -> None:
        self._doubles, self._function = doubles, function

    def __len__(self) -> int:
        return len(self._doubles)

    def __getitem__(self, index: Any) -> Any:
        return self._function._number(self._doubles[index])
