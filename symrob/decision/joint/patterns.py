"""A set of paths found in doubles, with its switch points and integrals at full precision."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq

from symrob.calculus.numeric.solving import root_near
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import Number
from symrob.decision.contest import Contest
from symrob.decision.joint.chains import RESOLUTION, Outline
from symrob.decision.utilities import SupNorm


class Frame:
    """The contest's functions in t, where the edge from t to t + h is the state t + `offset`."""

    def __init__(self, contest: Contest) -> None:
        self.contest, self.route = contest, contest.route
        model, (a, b) = contest.model, contest.actions
        self.orientation = self.route.compare(b, a)
        self.offset, self.step = (b if self.orientation > 0 else a), (b - a) * self.orientation
        self.line = -np.inf, np.inf
        self.normaliser = model.normaliser
        self.likelihood = model.likelihood.shifted(self.offset).on(*self.line)
        self.prior = model.raw_prior.density.shifted(self.offset).on(*self.line)
        self.delta = contest.delta.density
        weights = [weight.density for weight in contest.shifted_weights]
        self.right_weight, self.left_weight = weights[:: self.orientation]

    @cached_property
    def corners(self) -> list[Number]:
        """The residues at which some function may jump."""
        functions = self.contest.kernel, self.likelihood, self.prior
        edges = [x for f in functions for x in f.edges]
        return [
            x - int((arb(x / self.step).mid()).floor().unique_fmpz()) * self.step for x in edges
        ]


class Band:
    """The lowest (0) and the highest (1) utility at one size, and their weighted integrals."""

    def __init__(self, frame: Frame, norm: SupNorm, size: Number) -> None:
        self.frame, self.size = frame, size
        self.edges = norm.band(frame.contest.kernel, size)
        gap, delta = self.edges[1] - self.edges[0], frame.delta
        self.against_delta = [gap * delta.masked(delta.signs.where(side)) for side in (-1, 1)]
        self.left = [edge * frame.left_weight for edge in self.edges]
        self.right = [edge * frame.right_weight for edge in self.edges]

    def psi(self, chosen: int, rival: int) -> Piecewise:
        """Ψ_v as a function of θ, with each alternative's utility on the given edge."""
        contest = self.frame.contest
        first, second = (
            self.edges[state].shifted(-action).on(*contest.model.on_line.domain)
            for state, action in zip((chosen, rival), contest.actions, strict=True)
        )
        return contest.psi_of(first, second)


class Run(NamedTuple):
    """An interval of t on which a mark is constant."""

    lower: Number
    upper: Number
    mark: int


class Pattern:
    """An outline whose switch points follow the size and the level."""

    def __init__(self, frame: Frame, outline: Outline, cuts: list[Number] | None = None) -> None:
        self.frame, self.outline = frame, outline
        tolerance = 10 * RESOLUTION * float(frame.step)
        self.cuts: list[Number] = cuts or [fmpq(0), *map(arb, outline.cuts[1:-1]), frame.step]
        self._free = []
        self.is_settled = True
        for index in range(1, len(self.cuts) - 1) if cuts is None else ():
            pinned = [x for x in frame.corners if abs(float(x) - outline.cuts[index]) < tolerance]
            if pinned:
                self.cuts[index] = pinned[0]
            else:
                self._free.append(index)

    def follow(self, band: Band, level: Number) -> None:
        """Move each free switch to where the paths on its two sides cost the same."""
        self.is_settled = True
        for index in self._free:
            start = self.cuts[index]
            corners = [arb(x) for x in (0, *self.frame.corners, self.frame.step)]
            lower = max((x.mid() for x in corners if x <= start), default=arb(0))
            upper = min((x.mid() for x in corners if x >= start), default=arb(self.frame.step))
            cost = self._cost_of_keeping(index, band, level)
            root = root_near(
                cost, start, arb(self.frame.step) * 2.0**-40, (lower, upper), ctx.prec - 12
            )
            self.is_settled &= root is not None
            self.cuts[index] = start if root is None else root.mid()

    def _cost_of_keeping(self, index: int, band: Band, level: Number) -> Callable[[arb], arb]:
        """r -> the cost of the path before the switch, less that of the path after it."""
        frame, (rows, _, high, removed) = self.frame, self.outline
        high, removed = (
            high[:, index - 1 : index + 1].astype(int),
            removed[:, index - 1 : index + 1],
        )
        flipped = high[:, 0] != high[:, 1]
        touched = (removed[:, 0] != removed[:, 1]) | (
            removed[:, 0] & (flipped | np.roll(flipped, -1))
        )

        def cost(r: arb) -> arb:
            def utility(k: Any, side: Any) -> Number:
                return band.edges[high[k, side]].value(r + int(rows[k]) * frame.step) or 0

            total = arb(0)
            for k in np.flatnonzero(flipped):
                total += (utility(k, 0) - utility(k, 1)) * (
                    frame.delta.value(r + int(rows[k]) * frame.step) or 0
                )
            for k in np.flatnonzero(touched):
                t = r + int(rows[k]) * frame.step
                likelihood, prior = (
                    frame.likelihood.value(t) * frame.orientation,
                    frame.prior.value(t),
                )
                for side in np.flatnonzero(removed[k]):
                    psi = likelihood * (utility(k + 1, side) - utility(k, side))
                    total += (2 * int(side) - 1) * prior * (psi - level)
            return total

        return cost

    def runs(self, marks: Any) -> Iterator[Run]:
        """The maximal intervals of t on which `marks`, one for each row and column, is constant."""
        rows, columns = self.outline.rows, marks.shape[1]
        flat = marks.ravel().astype(int)
        starts = np.diff(flat, prepend=-1) != 0
        starts[::columns] |= np.diff(rows, prepend=rows[0]) != 1
        positions = np.flatnonzero(starts)
        for first, last in zip(positions, np.r_[positions[1:], len(flat)] - 1, strict=True):
            lower = self.cuts[first % columns] + int(rows[first // columns]) * self.frame.step
            upper = self.cuts[last % columns + 1] + int(rows[last // columns]) * self.frame.step
            if upper > lower:
                yield Run(lower, upper, int(flat[first]))

    def removed_runs(self) -> list[Run]:
        """Marks are 1 + the state of the left node + twice that of the right."""
        high = self.outline.high
        marks = self.outline.removed * (1 + high + 2 * np.roll(high, -1, axis=0))
        return [run for run in self.runs(marks) if run.mark]

    def mass(self) -> Number:
        masses = (self.frame.prior.between(lower, upper) for lower, upper, _ in self.removed_runs())
        return sum(masses, arb(0)) / self.frame.normaliser

    def cost(self, band: Band, level: Number) -> Number:
        """What the paths pay at their nodes, less what they earn at their edges."""
        frame, total = self.frame, arb(0)
        for lower, upper, state in self.runs(self.outline.high):
            total += (2 * state - 1) * band.against_delta[state].between(lower, upper)
        for lower, upper, mark in self.removed_runs():
            right, left = divmod(mark - 1, 2)
            rise = band.right[right].between(lower + frame.step, upper + frame.step) - band.left[
                left
            ].between(lower, upper)
            total -= frame.orientation * rise
        return total / frame.normaliser + level * self.mass()

    def spliced(self, other: "Pattern", cut: arb) -> "Pattern":
        """This pattern on the residues below the cut, and the other one above it."""
        count = sum(bool(x < cut) for x in self.cuts[:-1])
        skipped = sum(bool(x <= cut) for x in other.cuts[1:-1])
        parts = [
            np.c_[ours[:, :count], theirs[:, skipped:]]
            for ours, theirs in zip(self.outline[2:], other.outline[2:], strict=True)
        ]
        cuts = [*self.cuts[:count], cut, *other.cuts[skipped + 1 :]]
        return Pattern(
            self.frame, Outline(self.outline.rows, np.array(list(map(float, cuts))), *parts), cuts
        )
