"""Paths that were found in doubles, with their switches and integrals at full precision."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.number import Number
from symrob.calculus.numerics import Ball, Rising
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.joint.chains import FREE, KEPT, RESOLUTION, Integers, PathTable
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm

_CLOSE = 1e-6  # as a share of h: switches that are nearer than this count as the same one
_FIRST_STRIDE = 2.0**-40  # likewise: about the error of a switch in doubles


class LostSwitchError(Exception):
    """Paths cannot be followed this far from where they were found."""


def psi_of_kernels(comparison: Comparison, chosen: Piecewise, rival: Piecewise) -> Piecewise:
    """Ψ as a function of θ, from each alternative's utility as a function of θ - c."""
    (a, b), line = comparison.actions, comparison.line
    gain = chosen.shifted(-a).on(*line.domain) - rival.shifted(-b).on(*line.domain)
    return line.interior(gain * line.likelihood)


class ShiftedComparison:
    """A comparison's functions in t, where the edge from t to t + h is the state t + `offset`."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.numerics = comparison, comparison.route.numerics()
        model, (a, b) = comparison.line, comparison.actions
        self.orientation = comparison.route.compare(b, a)
        self.offset, self.step = (b if self.orientation > 0 else a), (b - a) * self.orientation
        self.normaliser, self.delta = model.normaliser, comparison.delta.density
        self.likelihood = model.likelihood.shifted(self.offset).on(-math.inf, math.inf)
        self.prior = model.raw_prior.density.shifted(self.offset).on(-math.inf, math.inf)
        weights = [weight.density for weight in comparison.shifted_weights]
        self.right_weight, self.left_weight = weights[:: self.orientation]

    @cached_property
    def corners(self) -> list[Number]:
        """The residues at which some function may jump."""
        edges = self.comparison.kernel.edges + self.likelihood.edges + self.prior.edges
        return [x - math.floor(float(x / self.step)) * self.step for x in edges]

    def node(self, row: float, residue: Number) -> Number:
        return residue + int(row) * self.step


class UtilityBand:
    """The lowest (0) and the highest (1) utility at one size, and what each is integrated with."""

    def __init__(self, shifted: ShiftedComparison, norm: SupNorm, size: Number) -> None:
        self.shifted, self.size = shifted, size
        self.edges = low, high = norm.band(shifted.comparison.kernel, size)
        gap, delta = high - low, shifted.delta
        self.against_delta = [gap * delta.masked(delta.signs.where(side)) for side in (-1, 1)]
        self.left = [edge * shifted.left_weight for edge in self.edges]
        self.right = [edge * shifted.right_weight for edge in self.edges]
        self.lowest_psi = psi_of_kernels(shifted.comparison, low, high)

    @cached_property
    def highest_psi(self) -> Piecewise:
        return psi_of_kernels(self.shifted.comparison, self.edges[1], self.edges[0])

    def paid(self, t: Number, before: int, after: int) -> Number:
        """How much more the node at t costs in the first state than in the second."""
        low, high = (_at(edge, t) for edge in self.edges)
        extra = self.shifted.numerics.ball((high - low) * _at(self.shifted.delta, t))
        costs: dict[int, Number] = {0: (-extra).max(0), 1: extra.max(0), FREE: 0}
        return costs[before] - costs[after]

    def earned(self, t: Number, mark: int, level: Ball) -> Number:
        """What a path gains at the edge from t, if that has this mark."""
        if mark == KEPT:
            return 0
        shifted, (right, left) = self.shifted, divmod(mark - 1, 2)
        rise = _at(self.edges[right], t + shifted.step) - _at(self.edges[left], t)
        psi = _at(shifted.likelihood, t) * shifted.orientation * rise
        return _at(shifted.prior, t) * (psi - level)


def _at(f: Piecewise, t: Number) -> Number:
    return f.value(t) or 0


class MarkedInterval(NamedTuple):
    lower: Number
    upper: Number
    mark: int


@dataclass(frozen=True, eq=False)
class Paths:
    """A table of paths with its `cuts` at full precision. Those listed as `movable` are roots.

    `unrefined` is the prior's density at the switches that are only as good as doubles made them.
    """

    shifted: ShiftedComparison
    table: PathTable
    cuts: list[Number]
    movable: Sequence[int] = ()
    unrefined: Number = 0

    @classmethod
    def of(cls, shifted: ShiftedComparison, table: PathTable) -> Paths:
        """A switch next to a jump is pinned to it."""
        tolerance = 10 * RESOLUTION * float(shifted.step)
        cuts, movable = [shifted.comparison.route.atom(sp.S.Zero)], []
        for index, cut in enumerate(table.cuts[1:-1], 1):
            pinned = [x for x in shifted.corners if abs(float(x) - cut) < tolerance]
            cuts.append(pinned[0] if pinned else shifted.numerics.ball(cut))
            movable += [] if pinned else [index]
        return cls(shifted, table, [*cuts, shifted.step], movable)

    def matches(self, other: Paths) -> bool:
        return self.table.same_shape(other.table) and all(
            abs(float(x - y)) < _CLOSE * float(self.shifted.step)
            for x, y in zip(self.cuts, other.cuts, strict=True)
        )

    def refined(self, band: UtilityBand, level: Ball) -> Paths:
        """With its switches solved for where it was found. Those that rounding made stay fixed."""
        shifted, cuts, movable, unrefined = self.shifted, list(self.cuts), [], self.unrefined
        for index in self.movable:
            try:
                cuts[index] = self._switch(index, band, level, _CLOSE)
                movable.append(index)
            except LostSwitchError:
                for row, _, _ in self._changes(self.table.marks, index):
                    unrefined += _at(shifted.prior, shifted.node(row, cuts[index]))
        return replace(self, cuts=cuts, movable=movable, unrefined=unrefined)

    def followed(self, band: UtilityBand, level: Ball) -> Paths:
        """The same paths at another size or level."""
        moved = {index: self._switch(index, band, level, 1) for index in self.movable}
        return replace(self, cuts=[moved.get(index, x) for index, x in enumerate(self.cuts)])

    def _switch(self, index: int, band: UtilityBand, level: Ball, reach: float) -> Ball:
        """Where the paths on the two sides of a switch cost the same, within reach * h of it."""
        shifted, numerics = self.shifted, self.shifted.numerics
        start, step = numerics.ball(self.cuts[index]), numerics.ball(shifted.step)
        ends = [0, *shifted.corners, step, start - step * reach, start + step * reach]
        points = [numerics.ball(x).mid() for x in ends]
        limits = max(x for x in points if x < start), min(x for x in points if x > start)
        cost = self._cost_of_keeping(index, band, level)
        root = numerics.root_near(cost, start, step * _FIRST_STRIDE, limits, numerics.bits - 12)
        if root is None:
            raise LostSwitchError
        return root.mid()

    def _changes(self, marks: Integers, index: int) -> list[tuple[float, int, int]]:
        """Each row whose mark changes at a switch, and its marks before and after."""
        before, after = marks[:, index - 1], marks[:, index]
        return [(self.table.rows[k], before[k], after[k]) for k in np.flatnonzero(before != after)]

    def _cost_of_keeping(self, index: int, band: UtilityBand, level: Ball) -> Rising:
        """r -> the cost of the path before the switch, less that of the path after it."""
        nodes, edges = self._changes(self._states, index), self._changes(self.table.marks, index)

        def cost(r: Ball) -> Number:
            node = self.shifted.node
            total: Number = sum(band.paid(node(row, r), *states) for row, *states in nodes)
            for row, before, after in edges:
                t = node(row, r)
                total += band.earned(t, after, level) - band.earned(t, before, level)
            return total

        return cost

    @cached_property
    def _states(self) -> Integers:
        return self.table.states

    def _intervals(self, marks: Integers, blank: int) -> Iterator[MarkedInterval]:
        """The maximal intervals of t on which `marks` is constant, other than the blank ones."""
        shifted, rows, columns, flat = self.shifted, self.table.rows, marks.shape[1], marks.ravel()
        starts = np.diff(flat, prepend=-2) != 0
        starts[::columns] |= np.diff(rows, prepend=rows[0]) != 1
        positions = np.flatnonzero(starts)
        for first, last in zip(positions, np.r_[positions[1:], len(flat)] - 1, strict=True):
            if flat[first] != blank:
                lower = shifted.node(rows[first // columns], self.cuts[first % columns])
                upper = shifted.node(rows[last // columns], self.cuts[last % columns + 1])
                if shifted.numerics.ball(upper - lower) > 0:
                    yield MarkedInterval(lower, upper, int(flat[first]))

    @cached_property
    def removed(self) -> list[MarkedInterval]:
        """The edges that are removed, with their marks."""
        return list(self._intervals(self.table.marks, KEPT))

    @cached_property
    def nodes(self) -> list[MarkedInterval]:
        """The nodes at their ends, with their states."""
        return list(self._intervals(self._states, FREE))

    @cached_property
    def mass(self) -> Ball:
        masses = (self.shifted.prior.between(lower, upper) for lower, upper, _ in self.removed)
        return self.shifted.numerics.ball(sum(masses)) / self.shifted.normaliser

    def change(self, band: UtilityBand) -> Ball:
        """What these paths and deletions add to the worst margin under π."""
        shifted, total = self.shifted, self.shifted.numerics.ball(0)
        for lower, upper, state in self.nodes:
            total += (2 * state - 1) * band.against_delta[state].between(lower, upper)
        for lower, upper, mark in self.removed:
            right, left = divmod(mark - 1, 2)
            after = band.right[right].between(lower + shifted.step, upper + shifted.step)
            total -= shifted.orientation * (after - band.left[left].between(lower, upper))
        return total / shifted.normaliser

    def lagrangian(self, band: UtilityBand, level: Ball) -> Ball:
        """The change, with each unit of mass that is deleted beyond the size priced at `level`."""
        return self.change(band) + level * (self.mass - band.size)

    def spliced(self, other: Paths, cut: Ball) -> Paths:
        """These paths on the residues below the cut, and the others above it."""
        count = sum(cut > x for x in self.cuts[:-1])
        skipped = sum(cut >= x for x in other.cuts[1:-1])
        marks = np.c_[self.table.marks[:, :count], other.table.marks[:, skipped:]]
        cuts = [*self.cuts[:count], cut, *other.cuts[skipped + 1 :]]
        return Paths(self.shifted, PathTable(self.table.rows, np.array(cuts, float), marks), cuts)
