"""Where a formula changes sign along one parameter, as far as trial values can show."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows
from symrob.calculus.values.sweeps.sweep import PointSolver
from symrob.display.progress import progress
from symrob.errors import PrecisionError
from symrob.time_limit import OutOfTime, time_limit

_EVEN_STEPS = 1500  # cheap in doubles, and fine enough to show a feature a thousandth as wide
_REACH = np.geomspace(1e-6, 1e9, 91)  # distances from a centre, six to each power of ten
_MAX_CENTRES, _MAX_MARKS = 9, 500  # with these, each adds about as many points as the even steps
_ROUNDS = 4  # of refinement, each of which is eight times as fine
_REFINED_EACH_ROUND = 6  # cells of each kind, at seven solves apiece
_SPOT_CHECKS = 7  # solves, to catch doubles that are wrong over a wide range
_PATIENCE = 40  # a solve may take this many times as long as the first
_MAX_MISSES = 3  # solves that run out of that time: one alone may be chance


class Bracket(NamedTuple):
    """Two close values, between which a formula ceases to be negative (1) or becomes so (-1)."""

    lower: float
    upper: float
    direction: int


class _TimedSolver:
    """Single solves. Far out, a problem can grow so hard that a scan would never end."""

    def __init__(self, solver: PointSolver) -> None:
        self.solver, self._seconds, self._misses = solver, math.inf, 0

    def __call__(self, places: Doubles) -> Doubles:
        values = np.full(len(places), np.nan)
        with progress(len(places), "trial values") as advance:
            for k in np.argsort(np.abs(places)):
                values[k] = self._at(places[k])
                advance(1)
        return values

    def _at(self, place: float) -> float:
        start = time.process_time()
        try:
            with time_limit(self._seconds, interrupt=False):
                value = self.solver([place])
        except PrecisionError:
            return math.nan
        except OutOfTime:
            self._misses += 1
            if self._misses < _MAX_MISSES:
                return math.nan
            raise PrecisionError(
                f"The margin is too slow to work out at {self.solver.symbols[0]} = {place:.3g}. "
                "Give a narrower range with within=."
            ) from None
        if math.isinf(self._seconds) and not math.isnan(value):
            self._seconds = _PATIENCE * max(time.process_time() - start, 0.02)
        return value


def sign_changes(
    solver: PointSolver, ends: tuple[float, float], marks: Sequence[Doubles], solves: int
) -> list[Bracket]:
    """Narrow features are expected near the `marks`. About `solves` points are solved singly."""
    solved, parameter = _TimedSolver(solver), solver.symbols[0]
    grid, values = _first_values(solved, trial_values(parameter, ends, marks), solves)
    return brackets_from(solved, grid, values, bool(parameter.is_integer))


def trial_values(
    parameter: sp.Symbol, ends: tuple[float, float], marks: Sequence[Doubles]
) -> Doubles:
    places = _grid(*ends, marks)
    places = np.unique(np.round(places) if parameter.is_integer else places)
    return places[(places > ends[0]) & (places < ends[1])]


def brackets_from(
    solved: Callable[[Doubles], Doubles], grid: Doubles, values: Doubles, is_whole: bool = False
) -> list[Bracket]:
    """The changes of sign in these values, and in more that are `solved` where one may hide."""
    for _ in range(_ROUNDS):
        cells = _suspect_cells(values)
        finer = np.linspace(grid[cells], grid[cells + 1], 9)[1:-1]
        finer = np.unique(np.round(finer) if is_whole else finer)
        grid, first = np.unique(np.r_[grid, finer], return_index=True)
        values = np.r_[values, solved(finer)][first]
    signs = np.where(values == 0, 1, np.sign(values))
    changes = np.flatnonzero(signs[1:] * signs[:-1] < 0)
    return [Bracket(grid[k], grid[k + 1], int(signs[k + 1])) for k in changes]


def _grid(lower: float, upper: float, marks: Sequence[Doubles]) -> Doubles:
    """Even steps, the marks, and steps that grow away from them, from 0 and from the ends."""
    marks = [np.unique(m[(m > lower) & (m < upper)]) for m in marks]
    centres = [x for m in marks if len(m) for x in dict.fromkeys(m[[0, len(m) // 2, -1]])]
    centres = [x for x in (0, lower, upper, *centres[:_MAX_CENTRES]) if np.isfinite(x)]
    inner = thinned(np.unique(np.concatenate([[], *marks])), _MAX_MARKS)
    parts = [inner, (inner[1:] + inner[:-1]) / 2]
    parts += [x + side * _REACH * min(upper - lower, 1) for x in centres for side in (-1, 1)]
    if np.isfinite(upper - lower):
        parts.append(np.linspace(lower, upper, _EVEN_STEPS))
    else:
        parts.append(centres[-1] + np.sinh(np.linspace(-14, 14, _EVEN_STEPS)) / 10)
    return np.concatenate(parts)


def thinned[Item: np.generic](points: NDArray[Item], most: int) -> NDArray[Item]:
    return points[np.unique(np.linspace(0, len(points) - 1, min(most, len(points))).astype(int))]


def _first_values(solved: _TimedSolver, grid: Doubles, solves: int) -> tuple[Doubles, Doubles]:
    """All of the grid that doubles can do at once, and as much of the rest as can be afforded."""
    solver = solved.solver
    values, known = np.full(len(grid), np.nan), np.zeros(len(grid), dtype=bool)
    for rows, found in solver.in_doubles(grid[:, None]) if solver.scope.reach.closed_forms else ():
        values[rows], known[rows] = found, found != 0  # 0 may be an underflow
    spots = thinned(np.flatnonzero(known), _SPOT_CHECKS)
    if not np.array_equal(np.sign(solved(grid[spots])), np.sign(values[spots]), True):
        known[:] = False
    singles = thinned(np.flatnonzero(~known), solves)
    values[singles], known[singles] = solved(grid[singles]), True
    return grid[known], values[known]


def _suspect_cells(values: Doubles) -> Rows:
    """Those at the border of where it is defined, and on both sides of its deepest dips to 0."""
    borders = np.flatnonzero(np.isnan(values[1:]) != np.isnan(values[:-1]))
    with np.errstate(all="ignore"):
        left, right = values[:-2] / values[1:-1], values[2:] / values[1:-1]
    depths = np.where((left > 1 + 1e-9) & (right > 1 + 1e-9), np.maximum(left, right), 0)
    dips = np.argsort(-depths)[: min(_REFINED_EACH_ROUND // 2, np.count_nonzero(depths))]
    return np.r_[borders[:_REFINED_EACH_ROUND], dips, dips + 1]
