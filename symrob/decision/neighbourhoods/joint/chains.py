"""The search for the worst utility, in doubles: one shortest path for each residue.

Nodes lie at t = r + k h, where h = |b - a|. At a node the utility is at its lowest or its highest.
The edge from t to t + h is the state θ = t + max(a, b), and costs π min(Ψ_v, λ). Against the
worst utility for π itself, a path pays at each node where it goes against the sign of Δ, and earns
π (Ψ_v - λ) at each edge where that is positive.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RESOLUTION = 1e-11  # of a switch, as a share of h
KEPT = 0  # the mark of an edge that is not removed

_PROBES = 48
_TIE = 1e-12
_SECTIONS = 8


@dataclass(frozen=True)
class Landscape:
    """The problem in doubles, in t. The likelihood and the prior are taken at the edge from t."""

    utility: Callable[[Array], Array]
    delta: Callable[[Array], Array]
    likelihood: Callable[[Array], Array]
    prior: Callable[[Array], Array]
    step: float
    orientation: int
    bounds: tuple[float, float]

    def band(self, t: Array, size: float) -> Array:
        """The lowest and the highest utility, stacked."""
        u = self.utility(t)
        return np.stack(
            [np.maximum(u - size, self.bounds[0]), np.minimum(u + size, self.bounds[1])]
        )

    def extreme_psi(self, t: Array, size: float, side: int) -> Array:
        """The highest (1) or the lowest (-1) that Ψ_v can be on the edge from t."""
        left, right = self.band(t, size), self.band(t + self.step, size)
        state = int(side * self.orientation > 0)
        return self.orientation * self.likelihood(t) * (right[state] - left[1 - state])


class _Costs:
    """What a path can pay at the nodes t, and earn on the edges from them."""

    def __init__(self, landscape: Landscape, t: Array, size: float) -> None:
        band, following = landscape.band(t, size), landscape.band(t + landscape.step, size)
        self.prior, likelihood = landscape.prior(t), landscape.likelihood(t)
        # psi[i, j] is Ψ_v when this node is in state i and the next in state j.
        self.psi = landscape.orientation * likelihood * (following[None] - band[:, None])
        self.gap, self.weight = band[1] - band[0], self.prior * likelihood
        # What being high costs more than being low, if neither of the node's edges is removed.
        self.extra = self.gap * landscape.delta(t)


class Chains(_Costs):
    """The chains through the given rows k, at the given residues."""

    def __init__(self, landscape: Landscape, rows: Array, residues: Array, size: float) -> None:
        t = rows[:, None] * landscape.step + residues
        super().__init__(landscape, t, size)
        before = landscape.prior(t - landscape.step) * landscape.likelihood(t - landscape.step)
        linked = np.append(np.diff(rows) == 1, False)[:, None]
        # The edges that lead out of the rows are never removed. A nudge settles ties.
        outer = before * ~np.roll(linked, 1) - self.weight * ~linked
        nudge = _TIE * np.minimum(before, self.weight) * (2 + np.sin(rows)[:, None])
        self._own = self.gap * (landscape.orientation * outer + nudge)
        self.prior = self.prior * linked

    def shortest(self, levels: Array) -> tuple[Array, Array]:
        """Viterbi's algorithm, for several levels λ at once.

        For each row, level and residue: whether the node is high, and what its edge earns.
        """
        levels = levels[:, None]
        reward = self.prior[:, None] * np.maximum(self.psi[:, :, :, None] - levels, 0)
        cost = self.prior[:, None] * np.minimum(self.psi[:, :, :, None], levels)
        # Only differences between the two states are carried, so tiny rows keep their digits.
        from_high, to_high = cost[1] - cost[0], cost[:, 1] - cost[:, 0]
        count = len(self._own)
        came_high = np.zeros(from_high.shape, dtype=bool)
        lead = np.zeros(cost.shape[3:])
        for k in range(count):
            saving = np.minimum((lead + self._own[k]) + from_high[:, k], 0)
            came = came_high[:, k] = saving < 0
            lead = np.where(
                came[0] & came[1], to_high[1, k], to_high[0, k] + (saving[1] - saving[0])
            )
        high = np.zeros(came_high.shape[1:], dtype=bool)
        state = high[0]
        for k in reversed(range(count)):
            state = high[k] = np.where(state, came_high[1, k], came_high[0, k])
        following = np.roll(high, -1, axis=0)
        earned = [np.where(following, reward[i, 1], reward[i, 0]) for i in (0, 1)]
        return high, np.where(high, earned[1], earned[0])

    def totals(self, levels: Array) -> Array:
        """The cost and the removed mass, for each level and residue."""
        high, earned = self.shortest(levels)
        extra = self.extra[:, None]
        cost = high * extra - np.minimum(extra, 0) - earned
        return np.stack([cost.sum(axis=0), ((earned > 0) * self.prior[:, None]).sum(axis=0)])


class Blur(_Costs):
    """Where little changes from one node to the next, a best path is constant or alternates."""

    def _rewards(self, levels: Array) -> Array:
        return self.prior * np.maximum(self.psi[:, :, None] - levels[:, None], 0)

    def _options(self, reward: Array) -> Array:
        """The cost and the removed mass of staying low, of alternating and of staying high."""
        taken = np.stack([-reward, (reward > 0) * self.prior], axis=2)
        options = np.stack([taken[0, 0], (taken[0, 1] + taken[1, 0]) / 2, taken[1, 1]])
        options[:, 0] += np.array([0, 0.5, 1])[:, None, None] * self.extra - np.minimum(
            self.extra, 0
        )
        return options

    def totals(self, levels: Array) -> Array:
        """The cost and the removed mass, for each level and point."""
        options = self._options(self._rewards(levels))
        return np.take_along_axis(options, options[:, :1].argmin(axis=0)[None], axis=0)[0]

    def error(self, level: float) -> float:
        """How far, for each unit of h, real paths and the best ones can be from that cost.

        Share each node's cost between its edges so that both ways to alternate cost the same, and
        let each edge choose for itself: that is a lower bound, and it loses only the variation of
        the costs. A real path loses that too, and one edge wherever it changes its manner.
        """
        reward = self._rewards(np.array([level]))
        manner = self._options(reward)[:, 0, 0].argmin(axis=0)
        most = reward[:, :, 0].max(axis=(0, 1))
        costs = np.stack([reward[0, 1, 0], reward[1, 0, 0], self.extra * (most > 0)])
        variation = np.abs(np.diff(costs, prepend=0, append=0)).sum()
        return float(variation / 2 + most[np.flatnonzero(np.diff(manner))].sum())


class Price(NamedTuple):
    """A level λ, the integral of the cost there less ελ, and how far that may be from its best."""

    level: float
    value: float
    error: float


def best_level(
    parts: list[tuple[Chains | Blur, Array]], size: float, lower: float, upper: float, rounds: int
) -> Price | None:
    """The λ at which the mass `size` is removed. None if too little is, even at `lower`.

    Each part comes with the widths of its cells.
    """
    for count in range(rounds):
        levels = (np.geomspace if lower > 0 else np.linspace)(lower, upper, _SECTIONS + 1)
        cost, mass = np.sum([part.totals(levels) @ widths for part, widths in parts], axis=0)
        if not count and mass[0] < size:
            return None
        index = int(np.clip(np.count_nonzero(mass >= size), 1, _SECTIONS))
        lower, upper = levels[index - 1], levels[index]
    # The value is concave in λ, and its slope is the surplus of mass.
    error = (upper - lower) * abs(mass[index - 1 : index + 1] - size).min()
    return Price((lower + upper) / 2, float(np.max(cost - size * levels)), float(error))


class Outline(NamedTuple):
    """The removed edges as a step function of the residue: `cuts` lie around the columns.

    A removed edge is marked 1 + the state of its left node + twice that of its right. Every node
    that meets no such edge follows the sign of Δ.
    """

    rows: Array
    cuts: Array
    marks: Array

    @property
    def states(self) -> Array:
        """Whether each node is low (0), high (1) or left to follow Δ (-1)."""
        own, before = self.marks, np.roll(self.marks, 1, axis=0)
        return np.where(own != KEPT, (own - 1) % 2, (before - 1) // 2)

    def same_shape(self, other: "Outline") -> bool:
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.marks, other.marks)


def outline(
    landscape: Landscape, rows: Array, residues: Array, size: float, level: float, most: int
) -> Outline | None:
    """Finds each residue at which the best path changes. None if there are more than `most`."""

    def paths_at(points: Array) -> Array:
        high, earned = Chains(landscape, rows, points, size).shortest(np.array([level]))
        return (earned[:, 0] > 0) * (1 + high[:, 0] + 2 * np.roll(high[:, 0], -1, axis=0))

    resolution = RESOLUTION * landscape.step
    marks = paths_at(residues)
    gaps = [(residues[k], residues[k + 1], marks[:, k + 1]) for k in _changes(marks)]
    switches: list[tuple[float, Array]] = []
    while gaps:
        if len(gaps) + len(switches) > most:
            return None
        points = np.array([np.linspace(lower, upper, _PROBES) for lower, upper, _ in gaps])
        inner = paths_at(points.ravel()).reshape(-1, *points.shape)
        refined: list[tuple[float, float, Array]] = []
        for k, (lower, upper, after) in enumerate(gaps):
            changes = _changes(inner[:, k])
            # Flickering inside a narrow gap is rounding at a single switch.
            if upper - lower < resolution or (
                len(changes) > 2 and upper - lower < 1e5 * resolution
            ):
                switches.append(((lower + upper) / 2, after))
            else:
                refined += [(points[k, j], points[k, j + 1], inner[:, k, j + 1]) for j in changes]
        gaps = refined
    switches.sort(key=lambda switch: switch[0])
    cuts = np.array([0, *(at for at, _ in switches), landscape.step])
    marks = np.stack([marks[:, 0], *(after for _, after in switches)], axis=1)
    real = np.diff(cuts) > 8 * resolution
    cuts, marks = np.r_[0, cuts[:-1][real][1:]], marks[:, real]
    distinct = np.r_[0, _changes(marks) + 1]
    return Outline(rows, np.r_[cuts[distinct], landscape.step], marks[:, distinct])


def _changes(marks: Array) -> Array:
    return np.flatnonzero((marks[:, 1:] != marks[:, :-1]).any(axis=0))
