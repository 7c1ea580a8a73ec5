"""The search for the worst utility, in doubles: one shortest path for each residue.

Nodes lie at t = r + k h, where h = |b - a|, r is the residue and k is the row. At a node the
utility is at its lowest or its highest. The edge from t to t + h is the state θ = t + max(a, b),
and costs π min(Ψ_v, λ). Against the worst utility for π itself, a path pays at each node where it
goes against the sign of Δ, and earns π (Ψ_v - λ) at each edge where that is positive.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles, Flags

Integers = NDArray[np.intp]

RESOLUTION = 1e-11  # of a switch, as a share of h: rounding in the costs allows little more
KEPT = 0  # the mark of an edge that is not removed
FREE = -1  # the state of a node that meets no removed edge, and so follows the sign of Δ

_PROBES = 48  # across a gap that holds a switch, so that six rounds reach the resolution
_TIE = 1e-12  # of a node's weight: above rounding, and below any cost that matters


class ChainProblem(NamedTuple):
    """The problem in doubles, in t. The likelihood and the prior are taken at the edge from t."""

    utility: Callable[[Doubles], Doubles]
    delta: Callable[[Doubles], Doubles]
    likelihood: Callable[[Doubles], Doubles]
    prior: Callable[[Doubles], Doubles]
    step: float
    orientation: int
    bounds: tuple[float, ...]

    def band(self, t: Doubles, size: float) -> Doubles:
        """The lowest and the highest utility, stacked."""
        u, (lower, upper) = self.utility(t), self.bounds
        return np.stack([np.maximum(u - size, lower), np.minimum(u + size, upper)])

    def extreme_psi(self, t: Doubles, size: float, side: int) -> Doubles:
        """The highest (1) or the lowest (-1) that Ψ_v can be on the edge from t."""
        left, right = self.band(t, size), self.band(t + self.step, size)
        state = int(side * self.orientation > 0)
        return self.orientation * self.likelihood(t) * (right[state] - left[1 - state])


class _Costs:
    """What a path can pay at the nodes t, and earn on the edges from them."""

    def __init__(self, problem: ChainProblem, t: Doubles, size: float) -> None:
        band, following = problem.band(t, size), problem.band(t + problem.step, size)
        self.prior, likelihood = problem.prior(t), problem.likelihood(t)
        # psi[i, j] is Ψ_v when this node is in state i and the next in state j.
        self.psi = problem.orientation * likelihood * (following[None] - band[:, None])
        self.gap, self.weight = band[1] - band[0], self.prior * likelihood
        # What being high costs more than being low, if neither of the node's edges is removed.
        self.extra = self.gap * problem.delta(t)


class Chains(_Costs):
    """The chains through the given rows, at the given residues."""

    def __init__(
        self, problem: ChainProblem, rows: Doubles, residues: Doubles, size: float
    ) -> None:
        t = rows[:, None] * problem.step + residues
        super().__init__(problem, t, size)
        before = problem.prior(t - problem.step) * problem.likelihood(t - problem.step)
        linked = np.append(np.diff(rows) == 1, False)[:, None]
        # The edges that lead out of the rows are never removed. A nudge settles ties.
        outer = before * ~np.roll(linked, 1) - self.weight * ~linked
        nudge = _TIE * np.minimum(before, self.weight) * (2 + np.sin(rows)[:, None])
        self._own = self.gap * (problem.orientation * outer + nudge)
        self.prior = self.prior * linked

    def shortest(self, levels: Doubles) -> tuple[Flags, Doubles]:
        """Viterbi's algorithm (1967), for several levels λ at once.

        For each row, level and residue: whether the node is high, and what its edge earns.
        """
        levels = levels[:, None]
        reward = self.prior[:, None] * np.maximum(self.psi[:, :, :, None] - levels, 0)
        cost = self.prior[:, None] * np.minimum(self.psi[:, :, :, None], levels)
        # Only differences between the two states are carried, so tiny rows keep their digits.
        from_high, to_high = cost[1] - cost[0], cost[:, 1] - cost[:, 0]
        came_high = np.zeros(from_high.shape, dtype=bool)
        lead = np.zeros(cost.shape[3:])
        for k, own in enumerate(self._own):
            saving = np.minimum((lead + own) + from_high[:, k], 0)
            came = came_high[:, k] = saving < 0
            lead = np.where(
                came[0] & came[1], to_high[1, k], to_high[0, k] + (saving[1] - saving[0])
            )
        high = np.zeros(came_high.shape[1:], dtype=bool)
        state = high[0]
        for k in reversed(range(len(high))):
            state = high[k] = np.where(state, came_high[1, k], came_high[0, k])
        following = np.roll(high, -1, axis=0)
        earned = [np.where(following, reward[i, 1], reward[i, 0]) for i in (0, 1)]
        return high, np.where(high, earned[1], earned[0])

    def totals(self, levels: Doubles) -> Doubles:
        """The cost and the removed mass, for each level and residue."""
        high, earned = self.shortest(levels)
        extra = self.extra[:, None]
        cost = high * extra - np.minimum(extra, 0) - earned
        return np.stack([cost.sum(axis=0), ((earned > 0) * self.prior[:, None]).sum(axis=0)])


class ContinuumLimit(_Costs):
    """Where little changes from one node to the next, a best path is constant or alternates."""

    def _rewards(self, levels: Doubles) -> Doubles:
        return self.prior * np.maximum(self.psi[:, :, None] - levels[:, None], 0)

    def _options(self, reward: Doubles) -> Doubles:
        """The cost and the removed mass of staying low, of alternating and of staying high."""
        taken = np.stack([-reward, (reward > 0) * self.prior], axis=2)
        options = np.stack([taken[0, 0], (taken[0, 1] + taken[1, 0]) / 2, taken[1, 1]])
        share_high = np.array([0, 0.5, 1])[:, None, None]
        options[:, 0] += share_high * self.extra - np.minimum(self.extra, 0)
        return options

    def totals(self, levels: Doubles) -> Doubles:
        """The cost and the removed mass, for each level and point."""
        options = self._options(self._rewards(levels))
        return np.take_along_axis(options, options[:, :1].argmin(axis=0)[None], axis=0)[0]

    def error(self, level: float) -> float:
        """How far, for each unit of h, real paths and the best ones can be from that cost."""
        # Share each node's cost between its edges so that both ways to alternate cost the same, and
        # let each edge choose for itself: that is a lower bound, and it loses only the variation of
        # the costs. A real path loses that too, and one edge wherever it changes its manner.
        reward = self._rewards(np.array([level]))
        manner = self._options(reward)[:, 0, 0].argmin(axis=0)
        most = reward[:, :, 0].max(axis=(0, 1))
        costs = np.stack([reward[0, 1, 0], reward[1, 0, 0], self.extra * (most > 0)])
        variation = np.abs(np.diff(costs, prepend=0, append=0)).sum()
        return float(variation / 2 + most[np.flatnonzero(np.diff(manner))].sum())


class PathTable(NamedTuple):
    """The removed edges as a step function of the residue: `cuts` lie around the columns.

    A removed edge is marked 1 + the state of its left node + twice that of its right.
    """

    rows: Doubles
    cuts: Doubles
    marks: Integers

    @property
    def states(self) -> Integers:
        """Whether each node is low (0), high (1) or `FREE`."""
        own, before = self.marks, np.roll(self.marks, 1, axis=0)
        return np.where(own != KEPT, (own - 1) % 2, (before - 1) // 2)

    def same_shape(self, other: PathTable) -> bool:
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.marks, other.marks)


def shortest_paths(
    problem: ChainProblem, rows: Doubles, residues: Doubles, size: float, level: float, most: int
) -> PathTable | None:
    """Finds each residue at which the best path switches. None if there are more than `most`."""

    def marks_at(points: Doubles) -> Integers:
        high, earned = Chains(problem, rows, points, size).shortest(np.array([level]))
        states = high[:, 0].astype(np.intp)
        return np.where(earned[:, 0] > 0, 1 + states + 2 * np.roll(states, -1, axis=0), KEPT)

    resolution = RESOLUTION * problem.step
    marks = marks_at(residues)
    gaps = [(residues[k], residues[k + 1], marks[:, k + 1]) for k in _changes(marks)]
    switches: list[tuple[float, Integers]] = []
    while gaps:
        if len(gaps) + len(switches) > most:
            return None
        points = np.array([np.linspace(lower, upper, _PROBES) for lower, upper, _ in gaps])
        inner = marks_at(points.ravel()).reshape(-1, *points.shape)
        refined: list[tuple[float, float, Integers]] = []
        for k, (lower, upper, after) in enumerate(gaps):
            changes = _changes(inner[:, k])
            # Flickering inside a narrow gap is rounding at a single switch.
            if upper - lower < resolution * (1e5 if len(changes) > 2 else 1):
                switches.append(((lower + upper) / 2, after))
            else:
                refined += [(points[k, j], points[k, j + 1], inner[:, k, j + 1]) for j in changes]
        gaps = refined
    switches.sort(key=lambda switch: switch[0])
    cuts = np.array([0, *(at for at, _ in switches), problem.step])
    marks = np.stack([marks[:, 0], *(after for _, after in switches)], axis=1)
    is_real = np.diff(cuts) > 8 * resolution
    cuts, marks = np.r_[0, cuts[:-1][is_real][1:]], marks[:, is_real]
    distinct = np.r_[0, _changes(marks) + 1]
    return PathTable(rows, np.r_[cuts[distinct], problem.step], marks[:, distinct])


def _changes(marks: Integers) -> Integers:
    return np.flatnonzero((marks[:, 1:] != marks[:, :-1]).any(axis=0))
