"""Which rows and residues the search has to look at, and rough answers from them in doubles."""

import numpy as np
from numpy.typing import ArrayLike

from symrob.calculus.ball.balls import check_time
from symrob.calculus.doubles.pieces import cells_between, edges_around
from symrob.calculus.route import UnresolvedError
from symrob.decision.neighbourhoods.joint.chains import (
    Array,
    Blur,
    Chains,
    Landscape,
    Price,
    best_level,
)

_NEGLIGIBLE = 1e-9


class Survey:
    """Cells in t that crowd around the `landmarks`, next to which all narrow features lie."""

    def __init__(self, landscape: Landscape, landmarks: Array) -> None:
        self.landscape = landscape
        self._landmarks = landmarks
        self._edges = edges_around(landmarks, landscape.step)
        self._centres, self._widths = cells_between(self._edges)
        self._masses = landscape.prior(self._centres) * self._widths

    def lowest_psi(self, size: float) -> float:
        return float(self.landscape.extreme_psi(self._centres, size, -1).min())

    def rows(self, size: float, level: float, negligible: float, most: int) -> tuple[Array, Array]:
        """Up to `most` rows in which Ψ_v can exceed the level, and the cells left out."""
        step, edges = self.landscape.step, self._edges
        excess = (
            np.maximum(self.landscape.extreme_psi(self._centres, size, 1) - level, 0) * self._masses
        )
        order = np.argsort(-excess / self._widths)
        left = np.cumsum(np.stack([excess, (excess > 0) * self._masses])[:, order[::-1]], axis=1)
        order = order[: max(int((left > negligible * left[:, -1:]).any(axis=0).sum()), 1)]
        # A cell's neighbours are taken too, since the excess may reach into them.
        spans = edges[np.clip(order[:, None] + [-1, 2], 0, len(edges) - 1)]
        taken = np.cumsum(self._widths[order]) < most * step
        ranges = np.unique(np.floor(spans[taken] / step) + [0, 2], axis=0)
        rows = np.unique(np.concatenate([np.empty(0), *(np.arange(*pair) for pair in ranges)]))
        return rows, order[~taken]

    def residues(self, rows: Array, budget: int, peaks: ArrayLike = ()) -> Array:
        """Edges of cells in (0, h), as many as the budget of nodes allows."""
        step, marks = self.landscape.step, np.append(self._landmarks, peaks)
        count = int(np.clip(budget / max(len(rows), 1), 7, budget / 60))
        marks = marks[np.isin(np.floor(marks / step), np.r_[rows, rows - 1])]
        near = step * 2.0 ** np.linspace(-34, -3, 32) if len(rows) < 60 else np.empty(0)
        special = (marks[:, None] + np.r_[-near, 0, near]).ravel() % step
        return np.unique(np.r_[np.linspace(0, step, count), special])

    def rough(self, size: float, most: int = 40, budget: int = 4000, rounds: int = 4) -> Price:
        """The level λ, and the part of the margin that the removed mass changes.

        Paths are followed through `most` rows, and taken as constant or alternating beyond them.
        """
        highest = self.landscape.extreme_psi(self._centres, size, 1)
        order = np.argsort(-highest)
        above = np.cumsum(self._masses[order])

        def level_below(mass: float) -> float:
            return float(highest[order][min(np.searchsorted(above, mass), np.argmax(above))])

        # At most the mass above a level can be removed there, and often half of it is.
        ceiling = level_below(0.8 * size)
        floors = [level_below(share * size) for share in (1.3, 2.3, 4, 16)]
        for floor in (*floors, min(floors[-1], 0) + min(self.lowest_psi(size), 0) - size):
            check_time()
            floor -= 1e-6 * abs(floor)
            rows, rest = self.rows(size, floor, _NEGLIGIBLE, most)
            blurs = [self._blur(rows, rest, size, budget)] if len(rest) else []
            parts: list[tuple[Chains | Blur, Array]] = [*self._chains(rows, size, budget), *blurs]
            if found := best_level(parts, size, floor, ceiling + 1e-6 * abs(ceiling), rounds):
                blurred = sum(blur.error(found.level) for blur, _ in blurs) * self.landscape.step
                return found._replace(error=found.error + blurred)
        raise UnresolvedError("no level removes enough of the prior")

    def within(self, rows: Array, size: float, levels: tuple[float, float]) -> Price | None:
        """As `rough`, if mass may be removed from these rows only."""
        return best_level([*self._chains(rows, size, 20_000)], size, *levels, rounds=6)

    def _chains(self, rows: Array, size: float, budget: int) -> list[tuple[Chains, Array]]:
        residues, widths = cells_between(self.residues(rows, budget))
        return [(Chains(self.landscape, rows, residues, size), widths)] if len(rows) else []

    def _blur(self, rows: Array, cells: Array, size: float, budget: int) -> tuple[Blur, Array]:
        step, cells = (
            self.landscape.step,
            np.unique(np.clip(cells[:, None] + [-1, 0, 1], 0, len(self._centres) - 1)),
        )
        parts = np.linspace(
            self._edges[cells], self._edges[cells + 1], 2 + budget // (8 * len(cells))
        )
        centres, widths = cells_between(np.unique(np.r_[parts.ravel(), rows * step]))
        wanted = np.isin(np.searchsorted(self._edges, centres) - 1, cells)
        wanted &= ~np.isin(np.floor(centres / step), rows[:-1][np.diff(rows) == 1])
        return Blur(self.landscape, centres[wanted], size), widths[wanted]
