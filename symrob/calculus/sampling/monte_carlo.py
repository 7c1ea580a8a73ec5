"""The Monte Carlo error of any formula over draws, from its values on halves of them.

The rows are cut into batches that outlast their autocorrelation, and a random half of the batches
is left out. This is the delete-d jackknife on blocks. Unlike a derivative, it also sees
what a quantile or the one worst draw adds to the error.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray

from symrob.calculus.ball.balls import is_infinite
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.sampling.chains import slowest
from symrob.calculus.sampling.subsamples import Subsample
from symrob.calculus.values.scope import Scope
from symrob.display.printing import Line, Math
from symrob.errors import InputError, SymrobError
from symrob.inputs.columns import Floats, check_level
from symrob.inputs.seeds import as_generator
from symrob.time_limit import seconds_showing

Seed = int | np.random.Generator | None

LEVEL = 0.95
ROUNDING = 1e-12  # the relative error of a long sum in doubles

_MOST_BATCHES, _FEWEST_BATCHES = 128, 4
_BATCH_MEMORIES = 6  # a batch this long misses a sixth of the variance, which is added back
_FEWEST_HALVES, _FEWEST_IF_SLOW = 16, 5
_ROWS_PER_HALF = 50_000  # past this many draws, fewer halves are taken
_MOST_FAILURES = 0.16  # the share of halves that lie more than one standard error out on a side
# Draws that lack the rare large weights have both a bias and too small an error. With lognormal
# weights, simulated intervals reach their level if the weights' concentration counts this often.
_UNSEEN_WEIGHTS = 12

_SHORT_TABLE = 20  # rows
_STEADY_DIGITS = 10  # of a value that is the same on every half


class Effort(NamedTuple):
    """The most halves to take, and the processor time after which a few must do."""

    halves: int
    seconds: float


_FOR_DISPLAY, _FOR_INTERVAL = Effort(100, 0.4), Effort(200, 0.8)


@dataclass(frozen=True)
class Probability:
    """Marks a formula as the probability of an event, whose error is known even at 0 and 1."""

    formula: Formula[Number]

    def __call__(self, route: Route) -> Number:
        return self.formula(route)


@dataclass(frozen=True, eq=False)
class Replicates:
    """A statistic of `count` draws and its values on `halves` of them, in multiples of `unit`.

    Where a half has no value, it is NaN. A half's squared deviation times `inflation` estimates
    the statistic's variance, with `freedom` degrees of freedom over all of them.
    """

    unit: arb
    value: float
    halves: Floats
    inflation: float
    freedom: float
    count: int
    effective: float
    is_probability: bool = False

    @property
    def is_certain(self) -> bool:
        """Whether other draws would give the same value."""
        return not len(self.halves)

    @property
    def standard_error(self) -> float:
        """It is infinite if the statistic rests on so few draws that halves often have none."""
        if self.is_certain:
            return 0.0
        with np.errstate(all="ignore"):
            deviations = np.abs(self.halves - self.value)
        failed = ~np.isfinite(deviations)
        if failed.mean() > _MOST_FAILURES or self.count == 1:
            return math.inf
        deviations[failed] = deviations[~failed].max()
        error = math.hypot(*deviations) * math.sqrt(self.inflation / len(deviations))
        return error if error > ROUNDING * abs(self.value) else 0.0

    def unseen(self, level: float = LEVEL) -> float:
        """The most probability that states can have, if none of them was drawn."""
        return -math.expm1(math.log1p(-level) / self.effective)

    def interval(self, level: float) -> tuple[float, float]:
        lower, upper = (float(end * self.unit) for end in self._ends(level))
        return lower, upper

    def interval_in_logs(self, level: float) -> tuple[float, float]:
        """For a positive statistic whose error is a factor."""
        with np.errstate(all="ignore"):
            logs = replace(self, value=0, halves=np.log(self.halves / self.value))
            lower, upper = np.exp(logs._ends(level)) * float(self.value * self.unit)
        return float(lower), float(upper)

    def _ends(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        quantile, error = float(stdtrit(self.freedom, (1 + level) / 2)), self.standard_error
        if not self.is_probability or self.is_certain:
            return self.value - quantile * error, self.value + quantile * error
        # Wilson's interval, for the number of independent trials that has this error.
        p, pseudo = min(self.value, 1), quantile**2
        trials = p * (1 - p) / error**2 if 0 < error < math.inf else self.effective
        centre, total = p * trials + pseudo / 2, trials + pseudo
        reach = math.sqrt(pseudo * trials * p * (1 - p) + pseudo**2 / 4)
        return max((centre - reach) / total, 0), min((centre + reach) / total, 1)

    @cached_property
    def error(self) -> float:
        """How far the 95% interval reaches from the value."""
        return max(abs(end - self.value) for end in self._ends(LEVEL))

    def _decimal(self, x: float) -> Decimal:
        return Decimal((x * self.unit).mid().str(17, radius=False))

    @property
    def _last_place(self) -> Decimal:
        """That of the error's first digit, or of its second if the first is 1 or 2.

        A short table always has the second, so that its own numbers can be recognised.
        """
        divisor = 10 if self.count <= _SHORT_TABLE else 3
        return Decimal(1).scaleb((self._decimal(self.error) / divisor).adjusted())

    @property
    def digits(self) -> int:
        """How many significant digits the error supports, or 1 if it supports none."""
        if not 0 < self.error < math.inf:
            return 1 if self.error else _STEADY_DIGITS
        return max(self._decimal(self.value).adjusted() - self._last_place.adjusted() + 1, 1)

    def brief(self, most: int) -> sp.Expr:
        """The value to the digits that are supported, and to no more than these."""
        digits = min(self.digits, most)
        rounded = Context(digits).plus(self._decimal(self.value))
        is_whole = digits <= rounded.adjusted() + 1 <= _STEADY_DIGITS
        return sp.Integer(int(rounded)) if is_whole else sp.Float(str(rounded), digits)

    def figure(self) -> Line:
        """The value, and its error if that is known."""
        if not 0 < self.error < math.inf:
            rough = Context(self.digits + (self.error > 0)).normalize(self._decimal(self.value))
            return Line("roughly " * (self.error > 0), Math(rough))
        value, error = (
            self._decimal(x).quantize(self._last_place) for x in (self.value, self.error)
        )
        return Line(Math(value), " ± ", Math(error))

    def line(self) -> Line:
        if self.is_certain:
            evidence = "in every state"
        elif self.error == math.inf:
            evidence = f"it rests on too few of the {self.count:,} draws for a Monte Carlo error"
        elif self.error == 0:
            evidence = (
                f"no Monte Carlo error shows in {self.count:,} draws, which may miss states with a "
                f"probability of {self.unseen():.1g}"
            )
        else:
            evidence = f"Monte Carlo, {LEVEL:.0%}"
        return Line(self.figure(), f" ({evidence})")


def replicated(
    formula: Formula[Number], scope: Scope, rng: Seed = 0, effort: Effort = _FOR_DISPLAY
) -> Replicates:
    (found,) = replicated_together(lambda route: [formula(route)], scope, rng, effort)
    if not isinstance(formula, Probability):
        return found
    unit = float(found.unit)
    return replace(
        found,
        unit=arb(1),
        value=found.value * unit,
        halves=found.halves * unit,
        is_probability=True,
    )


def for_interval(formula: Formula[Number], scope: Scope, level: float, rng: Seed) -> Replicates:
    check_level(level)
    if not scope.reach.simulated:
        raise InputError("Only a number from draws has a Monte Carlo error. Use enclosure().")
    if is_infinite(scope.settle(formula)):
        raise InputError("This is infinite over the draws, so it has no interval. Simulate more.")
    return replicated(formula, scope, as_generator(rng), _FOR_INTERVAL)


def replicated_together(
    formula: Formula[Sequence[Number]], scope: Scope, rng: Seed = 0, effort: Effort = _FOR_DISPLAY
) -> list[Replicates]:
    """For each of the numbers that the formula lists."""
    deadline = time.thread_time() + effort.seconds - (seconds_showing() or 0)
    generator = as_generator(rng)
    with Subsample().active() as whole:
        values = scope.settle(formula)
    units = [_unit(value) for value in values]
    if not whole.readings:
        return [
            Replicates(unit, _over(value, unit), np.empty(0), 1, math.inf, 0, math.inf)
            for value, unit in zip(values, units, strict=True)
        ]
    *_, simulation = whole.readings.values()
    count, mixing = simulation.count, slowest(whole.readings)
    affordable = count / max(_BATCH_MEMORIES * mixing.memory, 1)
    batches = min(max(int(affordable), _FEWEST_BATCHES), _MOST_BATCHES, count)
    wanted = min(max(effort.halves * _ROWS_PER_HALF // count, _FEWEST_HALVES), effort.halves)
    evaluate = partial(_on_rows, formula, scope, units)
    halves: list[list[float]] = []
    while len(halves) < (wanted if time.thread_time() < deadline else _FEWEST_IF_SLOW):
        half = _half(count, batches, generator)
        halves.append(evaluate(generator.permutation(half) if mixing.needs_shuffling else half))
    kept = -(-batches // 2)
    missed = min(mixing.memory * batches / count, 1 / 2)
    inflation = kept / max(batches - kept, 1) / (1 - missed)
    # Batches that start anywhere overlap, which gives half as many degrees of freedom again.
    overlap = 1.5 if batches < count else 1
    uneven = _UNSEEN_WEIGHTS * simulation.concentration
    freedom = 1 / (1 / len(halves) + 1 / max(overlap * (batches - 1), 1) + uneven / (1 + uneven))
    effective = max(simulation.effective / mixing.time, 1)
    return [
        Replicates(unit, _over(value, unit), column, inflation, freedom, count, effective)
        for value, unit, column in zip(values, units, np.array(halves).T, strict=True)
    ]


def _half(count: int, batches: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Half of the batches, which start at a random row and wrap around."""
    lengths = np.diff(np.arange(batches + 1) * count // batches)
    chosen = rng.permutation(batches) < batches / 2
    return np.roll(np.repeat(chosen, lengths), rng.integers(count))


def _on_rows(
    formula: Formula[Sequence[Number]], scope: Scope, units: list[arb], kept: NDArray[np.bool_]
) -> list[float]:
    try:
        with Subsample(kept).active():
            return list(map(_over, scope.settle(formula), units))
    except SymrobError:
        return [math.nan] * len(units)


def _unit(value: Number) -> arb:
    """1, unless the value is beyond doubles, as a margin is that holds a tiny likelihood."""
    size = abs(arb(value)).mid()
    return size if size.is_finite() and size > 0 and not 1e-100 < size < 1e100 else arb(1)


def _over(value: Number, unit: arb) -> float:
    return float(arb(value) / unit)
