"""A set of paths found in doubles, with its switch points and integrals at full precision."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, ctx, fmpq

from symrob.calculus.ball.solving import root_near
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.number import Number
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.joint.chains import KEPT, RESOLUTION, Array, Outline
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm

_CLOSE = 1e-6  # as a share of h: switches that are nearer than this count as the same one


class LostSwitchError(Exception):
    """A pattern cannot be carried this far from where it was found."""


class Frame:
    """The comparison's functions in t, where the edge from t to t + h is the state t + `offset`."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.route = comparison, comparison.route
        model, (a, b) = comparison.model, comparison.actions
        self.orientation = self.route.compare(b, a)
        self.offset, self.step = (b if self.orientation > 0 else a), (b - a) * self.orientation
        self.line = -np.inf, np.inf
        self.normaliser = model.normaliser
        self.likelihood = model.likelihood.shifted(self.offset).on(*self.line)
        self.prior = model.raw_prior.density.shifted(self.offset).on(*self.line)
        self.delta = comparison.delta.density
        weights = [weight.density for weight in comparison.shifted_weights]
        self.right_weight, self.left_weight = weights[:: self.orientation]

    @cached_property
    def corners(self) -> list[Number]:
        """The residues at which some function may jump."""
        functions = self.comparison.kernel, self.likelihood, self.prior
        edges = [x for f in functions for x in f.edges]
        return [
            x - int((arb(x / self.step).mid()).floor().unique_fmpz()) * self.step for x in edges
        ]


class Band:
    """The lowest (0) and the highest (1) utility at one size, and their weighted integrals."""

    def __init__(self, frame: Frame, norm: SupNorm, size: Number) -> None:
        self.frame, self.size = frame, size
        self.edges = norm.band(frame.comparison.kernel, size)
        gap, delta = self.edges[1] - self.edges[0], frame.delta
        self.against_delta = [gap * delta.masked(delta.signs.where(side)) for side in (-1, 1)]
        self.left = [edge * frame.left_weight for edge in self.edges]
        self.right = [edge * frame.right_weight for edge in self.edges]

    def psi(self, chosen: int, rival: int) -> Piecewise:
        """Ψ_v as a function of θ, with each alternative's utility on the given edge."""
        comparison = self.frame.comparison
        first, second = (
            self.edges[state].shifted(-action).on(*comparison.model.on_line.domain)
            for state, action in zip((chosen, rival), comparison.actions, strict=True)
        )
        return comparison.psi_of(first, second)

    @cached_property
    def highest(self) -> Piecewise:
        """The greatest that Ψ_v can be."""
        return self.psi(1, 0)


class Run(NamedTuple):
    """An interval of t on which a mark is constant."""

    lower: Number
    upper: Number
    mark: int


class Pattern:
    """An outline with its switches at full precision. Those listed as `free` can be moved."""

    def __init__(
        self, frame: Frame, outline: Outline, cuts: list[Number], free: Sequence[int] = ()
    ) -> None:
        self.frame, self.outline, self.cuts, self._free = frame, outline, cuts, free
        # The prior's density at the switches that are only as good as doubles made them.
        self.unsettled: Number = 0

    @classmethod
    def of(cls, frame: Frame, outline: Outline) -> "Pattern":
        """A switch next to a jump is pinned to it."""
        tolerance = 10 * RESOLUTION * float(frame.step)
        cuts, free = [fmpq(0)], []
        for index, cut in enumerate(outline.cuts[1:-1], 1):
            pinned = [x for x in frame.corners if abs(float(x) - cut) < tolerance]
            cuts.append(pinned[0] if pinned else arb(cut))
            free += [] if pinned else [index]
        return cls(frame, outline, [*cuts, frame.step], free)

    def matches(self, other: "Pattern") -> bool:
        return self.outline.same_shape(other.outline) and all(
            abs(float(x - y)) < _CLOSE * float(self.frame.step)
            for x, y in zip(self.cuts, other.cuts, strict=True)
        )

    def settled(self, band: Band, level: Number) -> "Pattern":
        """With its switches refined where it was found. Those that rounding made stay fixed."""
        frame, cuts, free, unsettled = self.frame, list(self.cuts), [], arb(0)
        for index in self._free:
            try:
                cuts[index] = self._switch(index, band, level, arb(frame.step) * _CLOSE)
                free.append(index)
            except LostSwitchError:
                for k in self.outline.rows[self._changing(self.outline.marks, index)]:
                    unsettled += frame.prior.value(cuts[index] + int(k) * frame.step) or 0
        found = Pattern(frame, self.outline, cuts, free)
        found.unsettled = self.unsettled + unsettled
        return found

    def followed(self, band: Band, level: Number) -> "Pattern":
        """The same paths at another size or level."""
        cuts = list(self.cuts)
        for index in self._free:
            cuts[index] = self._switch(index, band, level, arb(self.frame.step))
        found = Pattern(self.frame, self.outline, cuts, self._free)
        found.unsettled = self.unsettled
        return found

    def _switch(self, index: int, band: Band, level: Number, reach: arb) -> arb:
        """Where the paths on the two sides of a switch cost the same."""
        frame, start = self.frame, self.cuts[index]
        ends = [arb(x).mid() for x in (0, *frame.corners, frame.step, start - reach, start + reach)]
        limits = max(x for x in ends if x < start), min(x for x in ends if x > start)
        cost = self._cost_of_keeping(index, band, level)
        root = root_near(cost, start, arb(frame.step) * 2.0**-40, limits, ctx.prec - 12)
        if root is None:
            raise LostSwitchError
        return root.mid()

    @staticmethod
    def _changing(marks: Array, index: int) -> Array:
        return np.flatnonzero(marks[:, index - 1] != marks[:, index])

    def _cost_of_keeping(self, index: int, band: Band, level: Number) -> Callable[[arb], arb]:
        """r -> the cost of the path before the switch, less that of the path after it."""
        frame, (rows, _, marks), states = self.frame, self.outline, self._states
        nodes, edges = self._changing(states, index), self._changing(marks, index)

        def utility(state: int, t: arb) -> Number:
            return band.edges[state].value(t) or 0

        def paid(t: arb, before: int, after: int) -> arb:
            extra = arb((utility(1, t) - utility(0, t)) * (frame.delta.value(t) or 0))
            costs = {0: (-extra).max(0), 1: extra.max(0), -1: arb(0)}
            return costs[before] - costs[after]

        def earned(t: arb, mark: int) -> Number:
            if mark == KEPT:
                return 0
            right, left = divmod(mark - 1, 2)
            rise = frame.orientation * (utility(right, t + frame.step) - utility(left, t))
            return (frame.prior.value(t) or 0) * ((frame.likelihood.value(t) or 0) * rise - level)

        def cost(r: arb) -> arb:
            total = arb(0)
            for k in nodes:
                total += paid(r + int(rows[k]) * frame.step, *states[k, index - 1 : index + 1])
            for k in edges:
                t = r + int(rows[k]) * frame.step
                total += earned(t, marks[k, index]) - earned(t, marks[k, index - 1])
            return total

        return cost

    @cached_property
    def _states(self) -> Array:
        return self.outline.states

    def _runs(self, marks: Array, blank: int) -> Iterator[Run]:
        """The maximal intervals of t on which `marks` is constant, other than the blank ones."""
        rows, columns = self.outline.rows, marks.shape[1]
        flat = marks.ravel()
        starts = np.diff(flat, prepend=-2) != 0
        starts[::columns] |= np.diff(rows, prepend=rows[0]) != 1
        positions = np.flatnonzero(starts)
        for first, last in zip(positions, np.r_[positions[1:], len(flat)] - 1, strict=True):
            if flat[first] != blank:
                lower = self.cuts[first % columns] + int(rows[first // columns]) * self.frame.step
                upper = self.cuts[last % columns + 1] + int(rows[last // columns]) * self.frame.step
                if upper > lower:
                    yield Run(lower, upper, int(flat[first]))

    @cached_property
    def removed(self) -> list[Run]:
        """The edges that are removed, with their marks."""
        return list(self._runs(self.outline.marks, KEPT))

    @cached_property
    def nodes(self) -> list[Run]:
        """The nodes at their ends, with their states."""
        return list(self._runs(self._states, -1))

    @cached_property
    def mass(self) -> Number:
        masses = (self.frame.prior.between(lower, upper) for lower, upper, _ in self.removed)
        return sum(masses, arb(0)) / self.frame.normaliser

    def change(self, band: Band) -> Number:
        """What these paths and deletions add to the worst margin under π."""
        frame, total = self.frame, arb(0)
        for lower, upper, state in self.nodes:
            total += (2 * state - 1) * band.against_delta[state].between(lower, upper)
        for lower, upper, mark in self.removed:
            right, left = divmod(mark - 1, 2)
            after = band.right[right].between(lower + frame.step, upper + frame.step)
            total -= frame.orientation * (after - band.left[left].between(lower, upper))
        return total / frame.normaliser

    def cost(self, band: Band, level: Number) -> Number:
        """The change, with each unit of mass that is deleted beyond the size priced at `level`."""
        return self.change(band) + level * (self.mass - band.size)

    def spliced(self, other: "Pattern", cut: arb) -> "Pattern":
        """This pattern on the residues below the cut, and the other one above it."""
        count = sum(bool(x < cut) for x in self.cuts[:-1])
        skipped = sum(bool(x <= cut) for x in other.cuts[1:-1])
        marks = np.c_[self.outline.marks[:, :count], other.outline.marks[:, skipped:]]
        cuts = [*self.cuts[:count], cut, *other.cuts[skipped + 1 :]]
        return Pattern(
            self.frame, Outline(self.outline.rows, np.array(list(map(float, cuts))), marks), cuts
        )
