"""The Monte Carlo error of any formula over draws, from its values on halves of them.

The rows are cut into batches that outlast their autocorrelation, and a random half of the batches
is left out. This is the delete-d jackknife (Shao and Wu, 1989) on blocks (Künsch, 1989). Unlike a
derivative, it also sees what a quantile or the one worst draw adds to the error.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from flint import arb

from symrob.calculus.ball.balls import is_infinite
from symrob.calculus.doubles import Flags
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.sampling.chains import Subsample, slowest
from symrob.calculus.sampling.replicates import Replicates
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError, SymrobError
from symrob.inputs.columns import as_generator, check_level
from symrob.time_limit import seconds_showing

Seed = int | np.random.Generator | None

_MOST_BATCHES = 128  # more would add few degrees of freedom to those of the halves
_FEWEST_BATCHES = 4  # fewer have hardly any distinct halves
_BATCH_MEMORIES = 6  # a batch this long misses a sixth of the variance, which is added back
_FEWEST_HALVES, _FEWEST_IF_SLOW = 16, 5  # Student's quantile widens the interval to match
_ROWS_PER_HALF = 50_000  # past this many draws, fewer halves are taken
# Draws that lack the rare large weights have both a bias and too small an error. With lognormal
# weights, simulated intervals reach their level if the weights' concentration counts this often.
_UNSEEN_WEIGHTS = 12

# The most halves to take, and the processor seconds after which a few must do.
_Budget = tuple[int, float]
_FOR_DISPLAY, _FOR_INTERVAL = (100, 0.4), (200, 0.8)


@dataclass(frozen=True)
class Probability:
    """Marks a formula as the probability of an event, whose error is known even at 0 and 1."""

    formula: Formula[Number]

    def __call__(self, route: Route) -> Number:
        return self.formula(route)


def replicated(
    formula: Formula[Number], scope: Scope, rng: Seed = 0, budget: _Budget = _FOR_DISPLAY
) -> Replicates:
    (found,) = replicated_together(lambda route: [formula(route)], scope, rng, budget)
    if not isinstance(formula, Probability):
        return found
    value, halves = found.value * float(found.unit), found.halves * float(found.unit)
    return replace(found, unit=arb(1), value=value, halves=halves, is_probability=True)


def for_interval(formula: Formula[Number], scope: Scope, level: float, rng: Seed) -> Replicates:
    check_level(level)
    if not scope.reach.simulated:
        raise InputError("Only a number from draws has a Monte Carlo error. Use enclosure().")
    if is_infinite(scope.evaluate(formula)):
        raise InputError("This is infinite over the draws, so it has no interval. Simulate more.")
    return replicated(formula, scope, as_generator(rng), _FOR_INTERVAL)


def replicated_together(
    formula: Formula[Sequence[Number]], scope: Scope, rng: Seed = 0, budget: _Budget = _FOR_DISPLAY
) -> list[Replicates]:
    """For each of the numbers that the formula lists."""
    most, seconds = budget
    deadline = time.thread_time() + seconds - (seconds_showing() or 0)
    generator = as_generator(rng)
    with Subsample().active() as whole:
        values = scope.evaluate(formula)
    units = [_unit(value) for value in values]
    if not whole.columns_read:
        return [
            Replicates(unit, _over(value, unit), np.empty(0), 1, math.inf, 0, math.inf)
            for value, unit in zip(values, units, strict=True)
        ]
    *_, simulation = whole.columns_read.values()
    count, mixing = simulation.count, slowest(whole.columns_read)
    affordable = count / max(_BATCH_MEMORIES * mixing.memory, 1)
    batches = min(max(int(affordable), _FEWEST_BATCHES), _MOST_BATCHES, count)
    wanted = min(max(most * _ROWS_PER_HALF // count, _FEWEST_HALVES), most)
    halves: list[list[float]] = []
    while len(halves) < (wanted if time.thread_time() < deadline else _FEWEST_IF_SLOW):
        half = _half(count, batches, generator)
        rows = generator.permutation(half) if mixing.needs_shuffling else half
        try:
            with Subsample(rows).active():
                halves.append(list(map(_over, scope.evaluate(formula), units)))
        except SymrobError:
            halves.append([math.nan] * len(units))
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


def _half(count: int, batches: int, rng: np.random.Generator) -> Flags:
    """Half of the batches, which start at a random row and wrap around."""
    lengths = np.diff(np.arange(batches + 1) * count // batches)
    chosen = rng.permutation(batches) < batches / 2
    return np.roll(np.repeat(chosen, lengths), rng.integers(count))


def _unit(value: Number) -> arb:
    """1, unless the value is beyond doubles, as a margin is that holds a tiny likelihood."""
    size = abs(arb(value)).mid()
    return size if size.is_finite() and size > 0 and not 1e-100 < size < 1e100 else arb(1)


def _over(value: Number, unit: arb) -> float:
    return float(arb(value) / unit)
