"""The Lagrange multiplier λ at which the best paths delete a given mass, and the bounds it gives.

The best paths at any λ give a lower bound on the margin. Paths that delete exactly ε give an upper
bound, whether they are the best or not. Nothing else in the search has to be trusted.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.pieces import landmarks_of
from symrob.calculus.number import Number
from symrob.calculus.numerics import Ball
from symrob.decision.neighbourhoods.joint.chains import shortest_paths
from symrob.decision.neighbourhoods.joint.grid import ChainGrid
from symrob.decision.neighbourhoods.joint.paths import LostSwitchError, Paths, UtilityBand

_MAX_ROWS = 300  # Viterbi's loop over the rows runs in Python
_NODES = 20_000  # searched at each level, which takes some milliseconds
_MAX_TRIALS = 60  # levels: enough to find a bracket, and to halve it until it is tight
_APART = 2.0**-30  # how far from a tie doubles can tell two sets of paths apart
_ROUNDING = 1e-11  # what paths may lose by being chosen in doubles, relative to the level


class DualPoint(NamedTuple):
    """The best paths at one level."""

    level: Ball
    paths: Paths


# The nearest levels at which too much (True) and too little (False) is deleted.
_Bracket = dict[bool, DualPoint]


class DualSolution(NamedTuple):
    """Paths that delete the size, or two sets of which the first deletes more and the second less.

    `slack` is how much better other paths could do.
    """

    band: UtilityBand
    sides: list[DualPoint]
    slack: Number = 0

    @property
    def level(self) -> Ball:
        return self.sides[0].level

    @property
    def paths(self) -> list[Paths]:
        return [side.paths for side in self.sides]

    def lower_bound(self) -> Ball:
        costs = (paths.lagrangian(self.band, level) for level, paths in self.sides)
        return max(costs, key=lambda cost: cost.mid()) - self.slack

    def witness(self) -> Paths:
        """Paths that delete exactly the size."""
        if len(self.sides) == 1:
            return self.sides[0].paths
        (more, less), numerics = self.paths, self.band.shifted.numerics

        def surplus(cut: Ball) -> Ball:
            return more.spliced(less, cut).mass - self.band.size

        cut = numerics.root_between(surplus, 0, more.shifted.step, bits=numerics.bits - 12)
        return more.spliced(less, cut.mid())


class DualProblem:
    """The search for λ at one size. Levels are `unit` times those of the grid."""

    def __init__(self, band: UtilityBand, grid: ChainGrid, unit: Ball) -> None:
        self.band, self._grid, self._unit = band, grid, unit
        self._shifted, self._numerics = band.shifted, band.shifted.numerics

    def _scale(self, level: Ball) -> Ball:
        """The size of a level, which is never taken to be 0."""
        model = self._shifted.comparison.model
        return (abs(level) + self.band.size * model.evidence / model.normaliser / 64).mid()

    def floor(self, level: Ball) -> Ball:
        """The least level that the rows for this one also serve."""
        return (level - self._scale(level) / 32).mid()

    def rows(self, level: Ball) -> Doubles:
        # Rows whose reward is below the precision are left out, as far as a double can tell.
        floor, bits = float(self.floor(level) / self._unit), min(self._numerics.bits, 900)
        return self._grid.rows(float(self.band.size), floor, 2.0**-bits, _MAX_ROWS)[0]

    def solve(
        self, level: Ball, most: int, guess: DualSolution | None = None
    ) -> DualSolution | None:
        """Starts from a level or a guess. None if the paths delete more than `most` intervals."""
        rows, floor, stride = self.rows(level), self.floor(level), 2.0**-10
        bracket: _Bracket = {}
        for trial in range(_MAX_TRIALS):
            self._numerics.check_time()
            if level < floor:
                rows, floor, bracket = self.rows(level), self.floor(level), {}
            levels = [level] if guess is None else self._checks(guess)
            found = [DualPoint(x, p) for x in levels if (p := self._best_paths(rows, x, most))]
            if len(found) < len(levels):
                break
            if guess and all(map(Paths.matches, guess.paths, (side.paths for side in found))):
                density = sum(paths.unrefined for paths in guess.paths) / self._shifted.normaliser
                return self._with_slack(guess, rows, density * self._shifted.step)
            for side in found:
                surplus = side.paths.mass > self.band.size
                if surplus not in bracket or (side.level > bracket[surplus].level) == surplus:
                    bracket[surplus] = side
            if len(bracket) == 2 and self._is_tight(bracket[True].level, bracket[False].level):
                break
            # Every third step halves the bracket, whatever the guesses suggest.
            guess = None if trial % 3 == 2 else self._guess(side, bracket)
            if guess:
                level = guess.level
            elif len(bracket) == 2:
                level = ((bracket[True].level + bracket[False].level) / 2).mid()
            else:
                level = (side.level + (2 * surplus - 1) * stride * self._scale(level)).mid()
                stride *= 4
        if len(bracket) < 2:
            return None
        unrefined = DualSolution(self.band, [bracket[True], bracket[False]])
        return self._with_slack(unrefined, rows, self.band.size)

    def _is_tight(self, lower: Ball, upper: Ball) -> bool:
        return upper - lower < _APART**1.25 * self._scale(lower)

    def _checks(self, guess: DualSolution) -> list[Ball]:
        """The levels at which the best paths should be those of the guess."""
        offsets = [0] if len(guess.sides) == 1 else [-_APART, _APART]
        return [(guess.level + offset * self._scale(guess.level)).mid() for offset in offsets]

    def _best_paths(self, rows: Doubles, level: Ball, most: int) -> Paths | None:
        peaks = landmarks_of(self.band.highest_psi) - float(self._shifted.offset)
        # The count follows the precision, so that two runs also look at different residues.
        residues, _ = self._grid.residues(rows, _NODES + 60 * (self._numerics.bits % 97), peaks)
        size, price = float(self.band.size), float(level / self._unit)
        table = shortest_paths(self._grid.problem, rows, residues, size, price, 2 * most)
        paths = table and Paths.of(self._shifted, table)
        return paths if paths and len(paths.removed) <= most else None

    def _guess(self, latest: DualPoint, bracket: _Bracket) -> DualSolution | None:
        """The latest paths at the level that suits them, or else a tie across the bracket."""
        ends = {surplus: side.level for surplus, side in bracket.items()}

        def balanced(*sides: DualPoint) -> DualSolution | None:
            refined = [paths.refined(self.band, level) for level, paths in sides]
            return self.balanced(refined, latest.level, ends)

        if (found := balanced(latest)) or len(bracket) < 2:
            return found
        more, less = bracket[True], bracket[False]
        return None if more.paths.table.same_shape(less.paths.table) else balanced(more, less)

    def balanced(
        self, sides: list[Paths], start: Ball, ends: dict[bool, Ball]
    ) -> DualSolution | None:
        """One set of paths at the level where it deletes the size, or two where they cost the same.

        `ends` are those levels of the bracket that are known.
        """
        band, numerics = self.band, self._numerics

        def imbalance(level: Ball) -> Ball:
            sides[:] = [paths.followed(band, level) for paths in sides]
            if len(sides) == 1:
                return -sides[0].mass + band.size
            return sides[0].lagrangian(band, level) - sides[1].lagrangian(band, level)

        # The limits are widened, since the start is one of them and a tie may be at the other.
        lower, upper = ends.get(True, start), ends.get(False, start)
        room = (upper - lower if len(ends) == 2 else self._scale(start)) / 8
        limits = (lower - room).mid(), (upper + room).mid()
        with suppress(LostSwitchError):
            root = numerics.root_near(imbalance, start, room * 2.0**-24, limits, numerics.bits - 16)
            if root is not None:
                imbalance(level := root.mid())
                tolerance = numerics.power_of_two(-numerics.bits * 2 // 3) * band.size
                surplus = [paths.mass - band.size for paths in sides]
                if surplus[0] > -tolerance and surplus[-1] < tolerance:
                    return DualSolution(band, [DualPoint(level, paths) for paths in sides])
        return None

    def _with_slack(self, found: DualSolution, rows: Doubles, in_doubles: Number) -> DualSolution:
        """Adds what paths could earn in other rows, and on the mass whose fate doubles decided."""
        shifted, highest, scale = self._shifted, self.band.highest_psi, self._scale(found.level)
        # A lower level and twice the sum make it hold for sizes close by.
        level = (found.level - scale * 2.0**-16).mid()
        excess = (highest - highest.constant(level)).masked(highest.against(level).where(1))
        excess *= shifted.comparison.line.raw_prior.density
        breaks = np.flatnonzero(np.diff(rows) > 1)
        ends = np.c_[rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]]].ravel()
        gaps = [-np.inf, *(shifted.node(row, shifted.offset) for row in ends), np.inf]
        earned = sum(map(excess.between, gaps[::2], gaps[1::2]), self._numerics.ball(0))
        slack = 2 * earned / shifted.normaliser + _ROUNDING * scale * in_doubles
        return found._replace(slack=slack)
