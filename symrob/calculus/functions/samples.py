"""A function on a large array of points, in doubles."""

import operator
from collections.abc import Callable, Sequence

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles
from symrob.calculus.functions.protocols import Extremum, Operation, Subset
from symrob.calculus.functions.tables import Table, TableSubset, mask_of
from symrob.calculus.number import Number
from symrob.calculus.route import Route

# The rounding error of a value, and that of a sum of differences, relative to their sizes.
_TIED_VALUES, _TIED_SUMS = 2.0**-48, 2.0**-43
_CACHED_ROWS = 2**14  # so many doubles fit the processor's cache
_MAY_CANCEL = 2.0**-30  # far above `_TIED_SUMS`, since only a sample of the terms is looked at
_NO_UNIT = 1e-300  # that of 0, so that in a sum the other term's unit is kept


class Samples(Table):
    """`unit` times a double at each point. The unit carries what a double cannot.

    A constant is stored once, as a broadcast array. If the prior leaves some points without mass,
    `support` marks the others.
    """

    _support: NDArray[np.bool_] | None = None
    _sorted: _Sorted | None = None

    def __init__(
        self,
        route: Route,
        values: Doubles,
        unit: Number = 1,
        support: NDArray[np.bool_] | None = None,
    ) -> None:
        self.route, self.values, self.unit, self._support = route, values, arb(unit).mid(), support

    @property
    def is_constant(self) -> bool:
        return bool(self.values.strides[0] == 0)

    def _like(self, values: Doubles, unit: Number) -> Samples:
        return Samples(self.route, values, unit, self._support)

    def __call__(self, index: int) -> Number:
        return self._number(self.values[index])

    def _number(self, value: float) -> Number:
        return float(value) if np.isinf(value) else arb(float(value)) * self.unit

    def _double(self, x: Number) -> float:
        return x if isinstance(x, float) else float(arb(x) / self.unit)

    def combined(self, other: Table, operation: Operation) -> Samples:
        assert isinstance(other, Samples)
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
        ball = arb(value)
        sign = float(ball > 0) - float(ball < 0)
        unit = abs(ball).mid() if sign else _NO_UNIT
        return self._like(np.broadcast_to(sign, self.values.shape), unit)

    def exp(self) -> Samples:
        # A point with no mass must not set the unit, or the others might underflow.
        values = (
            self.values if self._support is None else np.where(self._support, self.values, -np.inf)
        )
        top = values.max()
        unit = arb(self._number(top)).exp().mid()
        return self._like(np.exp((values - top) * float(self.unit)), unit)

    def masked(self, subset: Subset) -> Samples:
        return self._like(np.where(mask_of(subset), self.values, 0.0), self.unit)

    def sides(self, level: Number) -> NDArray[np.int8]:
        double = self._double(level)
        return (self.values > double).view(np.int8) - (self.values < double).view(np.int8)

    def _extremum(self, side: int) -> Extremum:
        index = int(self.values.argmin() if side > 0 else self.values.argmax())
        return Extremum(self(index), index, True)

    def levels(self, floor: Number) -> Sequence[Number]:
        self._sorted = self._sorted or _Sorted(self)
        ordered = self._sorted.values
        return _Levels(ordered[np.searchsorted(ordered, self._double(floor)) :], self._number)

    def total(self, masses: Table, over: Subset | None) -> Number:
        assert isinstance(masses, Samples) and isinstance(over, TableSubset | None)
        f = over and over.function
        if over and isinstance(f, Samples) and f._sorted and (self is f or self.is_constant):
            total = f._sorted.total(masses, f._double(over.level), over.signs, self is f)
            return arb(total) * masses.unit * (self.unit if self is f else self(0))
        terms = (self * masses).values
        return arb(_sum(terms if over is None else terms[over.mask])) * self.unit * masses.unit


class _Sorted:
    """A search over the levels of a function sorts it once, and then reads off each sum."""

    def __init__(self, f: Samples) -> None:
        self._unsorted, self.values = f.values, np.sort(f.values)
        self._sums: dict[Samples, tuple[_Blocks, _Blocks]] = {}

    def total(self, masses: Samples, level: float, signs: Sequence[int], times_f: bool) -> float:
        """The sum of the masses, or of f times them, where f - level has one of the signs."""
        if masses not in self._sums:
            ordered = masses.values[slice(None) if masses.is_constant else self._unsorted.argsort()]
            self._sums[masses] = _Blocks(ordered), _Blocks(ordered * self.values)
        equal = np.searchsorted(self.values, level), np.searchsorted(self.values, level, "right")
        cuts, sums = (0, *map(int, equal), len(self.values)), self._sums[masses][times_f]
        return sum(sums.between(cuts[sign + 1], cuts[sign + 2]) for sign in signs)


def _clear_rounding(differences: Doubles, operand: Doubles) -> None:
    """Makes 0.1 + 0.2 tie with 0.3. It works through the rows in parts that fit the cache."""
    for start in range(0, len(differences), _CACHED_ROWS):
        part = differences[start : start + _CACHED_ROWS]
        part[np.abs(part) < _TIED_VALUES * np.abs(operand[start : start + _CACHED_ROWS])] = 0


def _sum(terms: Doubles) -> float:
    """It is 0 if the terms cancel to within rounding. A sample of them shows whether they may."""
    total, stride = float(terms.sum()), len(terms) // _CACHED_ROWS + 1
    may_cancel = abs(total) < _MAY_CANCEL * stride * np.abs(terms[::stride]).sum()
    return 0.0 if may_cancel and abs(total) < _TIED_SUMS * np.abs(terms).sum() else total


class _Blocks:
    """Sums over ranges of an array. Unlike a running total, they keep the digits of small ones."""

    _SIZE = 1024  # about the root of a million, where blocks and ends cost the same

    def __init__(self, terms: Doubles) -> None:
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


class _Levels(Sequence[Number]):
    """Doubles that become the route's numbers only when they are read."""

    def __init__(self, doubles: Doubles, as_number: Callable[[float], Number]) -> None:
        self._doubles, self._as_number = doubles, as_number

    def __len__(self) -> int:
        return len(self._doubles)

    def __getitem__(self, index: int) -> Number:  # type: ignore[override]  # It is never sliced.
        return self._as_number(self._doubles[index])
