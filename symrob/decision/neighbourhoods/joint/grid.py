"""Which rows and residues the search has to look at, and estimates from them in doubles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.pieces import cells_between, edges_around
from symrob.calculus.numerics import Numerics
from symrob.calculus.route import UnresolvedError
from symrob.decision.neighbourhoods.joint.chains import (
    ChainProblem,
    Chains,
    ContinuumLimit,
    Integers,
)

_NEGLIGIBLE = 1e-9  # the share of the reward that an estimate may leave out, far below its error
_SECTIONS = 8  # of the bracket on λ in each round: arrays make nine levels little dearer than one

# Costs at some points, and the widths of the cells that those stand for.
Quadrature = tuple[Chains | ContinuumLimit, Doubles]


class Mesh(NamedTuple):
    """The most rows and nodes to follow, and the rounds of the search for λ."""

    rows: int
    nodes: int
    rounds: int = 6


class DualEstimate(NamedTuple):
    """A level λ, the integral of the cost there less ελ, and how far that may be from its best."""

    level: float
    value: float
    error: float


class ChainGrid:
    """Cells in t that crowd around the `landmarks`, next to which all narrow features lie."""

    def __init__(self, numerics: Numerics, problem: ChainProblem, landmarks: Doubles) -> None:
        self.problem, self._numerics, self._landmarks = problem, numerics, landmarks
        self._edges = edges_around(landmarks, problem.step)
        self._centres, self._widths = cells_between(self._edges)
        self._masses = problem.prior(self._centres) * self._widths

    def lowest_psi(self, size: float) -> float:
        return float(self.problem.extreme_psi(self._centres, size, -1).min())

    def rows(
        self, size: float, level: float, negligible: float, most: int
    ) -> tuple[Doubles, Integers]:
        """Up to `most` rows in which Ψ_v can exceed the level, and the cells left out."""
        step, highest = self.problem.step, self.problem.extreme_psi(self._centres, size, 1)
        excess = np.maximum(highest - level, 0) * self._masses
        order = np.argsort(-excess / self._widths)
        left = np.cumsum(np.stack([excess, (excess > 0) * self._masses])[:, order[::-1]], axis=1)
        order = order[: max(int((left > negligible * left[:, -1:]).any(axis=0).sum()), 1)]
        # A cell's neighbours are taken too, since the excess may reach into them.
        spans = self._edges.take(np.add.outer(order, [-1, 2]), mode="clip")
        taken = np.cumsum(self._widths[order]) < most * step
        ranges = np.unique(np.floor(spans[taken] / step) + [0, 2], axis=0)
        rows = np.concatenate([[], *(np.arange(*pair) for pair in ranges)], dtype=float)
        return np.unique(rows), order[~taken]

    def residues(self, rows: Doubles, nodes: int, peaks: ArrayLike = ()) -> tuple[Doubles, Doubles]:
        """The centres and the widths of cells in (0, h), as many as that number of nodes allows."""
        step, marks = self.problem.step, np.append(self._landmarks, peaks)
        # Even steps, and where the rows are few, steps that shrink towards each mark.
        count = int(np.clip(nodes / max(len(rows), 1), 7, nodes / 60))
        marks = marks[np.isin(np.floor(marks / step), np.r_[rows, rows - 1])]
        near = step * 2.0 ** np.linspace(-34, -3, 32) if len(rows) < 60 else np.empty(0)
        special = (marks[:, None] + np.r_[-near, 0, near]).ravel() % step
        return cells_between(np.unique(np.r_[np.linspace(0, step, count), special]))

    def estimate(self, size: float, mesh: Mesh) -> DualEstimate:
        """Beyond the mesh's rows, paths are taken as constant or alternating."""
        highest = self.problem.extreme_psi(self._centres, size, 1)
        order = np.argsort(-highest)
        above = np.cumsum(self._masses[order])

        def level_below(mass: float) -> float:
            return float(highest[order][min(np.searchsorted(above, mass), np.argmax(above))])

        # At most the mass above a level can be removed there, and often half of it is.
        ceiling = level_below(0.8 * size)
        floors = [level_below(share * size) for share in (1.3, 2.3, 4, 16)]
        for floor in (*floors, min(floors[-1], 0) + min(self.lowest_psi(size), 0) - size):
            self._numerics.check_time()
            levels = floor - 1e-6 * abs(floor), ceiling + 1e-6 * abs(ceiling)
            rows, rest = self.rows(size, levels[0], _NEGLIGIBLE, mesh.rows)
            limits = [self._continuum(rows, rest, size, mesh)] if len(rest) else []
            if found := self.estimate_in(rows, size, levels, mesh, *limits):
                lost = sum(limit.error(found.level) for limit, _ in limits) * self.problem.step
                return found._replace(error=found.error + lost)
        raise UnresolvedError("no level removes enough of the prior")

    def estimate_in(
        self, rows: Doubles, size: float, levels: tuple[float, float], mesh: Mesh, *more: Quadrature
    ) -> DualEstimate | None:
        """The λ at which these rows lose the mass `size`. None if at both levels they lose less."""
        parts, (lower, upper) = list(more), levels
        if len(rows):
            residues, widths = self.residues(rows, mesh.nodes)
            parts.insert(0, (Chains(self.problem, rows, residues, size), widths))
        for count in range(mesh.rounds):
            steps = lower, upper, _SECTIONS + 1
            trials = np.geomspace(*steps) if lower > 0 else np.linspace(*steps)
            cost, mass = np.sum([part.totals(trials) @ widths for part, widths in parts], axis=0)
            if not count and mass[0] < size:
                return None
            index = int(np.clip(np.count_nonzero(mass >= size), 1, _SECTIONS))
            lower, upper = trials[index - 1], trials[index]
        # The value is concave in λ, and its slope is the surplus of mass.
        error = (upper - lower) * abs(mass[index - 1 : index + 1] - size).min()
        return DualEstimate((lower + upper) / 2, float(np.max(cost - size * trials)), float(error))

    def _continuum(
        self, rows: Doubles, cells: Integers, size: float, mesh: Mesh
    ) -> tuple[ContinuumLimit, Doubles]:
        step, edges = self.problem.step, self._edges
        cells = np.unique(np.clip(cells[:, None] + [-1, 0, 1], 0, len(self._centres) - 1))
        parts = np.linspace(edges[cells], edges[cells + 1], 2 + mesh.nodes // (8 * len(cells)))
        centres, widths = cells_between(np.unique(np.r_[parts.ravel(), rows * step]))
        wanted = np.isin(np.searchsorted(edges, centres) - 1, cells)
        wanted &= ~np.isin(np.floor(centres / step), rows[:-1][np.diff(rows) == 1])
        return ContinuumLimit(self.problem, centres[wanted], size), widths[wanted]
