"""Outer bounds on the ordinary estimates of a linear model with a convex loss.

At an ordinary estimate the rows' pulls, score times covariates, sum to 0. So a cell of parameters
is ruled out if in some direction that sum is negative throughout the cell and for all compatible
data. The estimates form a connected set, since the data do. Once the surface of a large cube around
one of them is ruled out, all lie in the cells that remain, and halving those tightens the bounds.
The same goes for the undominated points, which are the estimates for mixtures of compatible data.
"""

from collections.abc import Callable

import numpy as np

from symrob.imprecise.intervals import Intervals
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

# From responses and predictors, how fast each loss falls as its predictor grows.
Scores = Callable[[Floats, Floats], Floats]

# The cube's size, in multiples of the range that is known to be attained.
_REACH = 32
# Stopping early leaves the bounds true, only wider. These take about half a second.
_WORK, _LEAST_CELLS, _MOST_CELLS, _MAX_ROUNDS = 6_000_000, 1500, 60_000, 150
# Only the cells that reach furthest decide a bound, so few are halved in each round.
_CELLS_PER_END = 16
# A cell that this many steps have not ruled out is halved instead.
_DIRECTIONS = 16
# So many doubles stay in the processor's cache.
_CHUNK = 1 << 16
# A sum that is closer to 0 than this share of its terms may owe its sign to rounding.
_ROUNDING = 1e-11
# Stands for an infinite response, and can still be squared.
_FAR = 1e100


def _halved(cells: Floats) -> Floats:
    centres, radii = cells
    shift = np.eye(radii.shape[1])[radii.argmax(axis=1)] * radii / 2
    return np.array([np.r_[centres - shift, centres + shift], np.tile(radii - shift, (2, 1))])


class Paving:
    """The columns are the response and bounded covariates. `estimate` is an ordinary one."""

    def __init__(
        self, scores: Scores, columns: list[Intervals], shares: Floats, estimate: Floats
    ) -> None:
        y, *covariates = columns
        self._scores, self._shares, self._estimate = scores, shares, estimate
        self._lower, self._upper = np.clip([y.lower, y.upper], -_FAR, _FAR)
        design = np.column_stack([np.ones(len(y)), *(x.representative() for x in covariates)])
        radii = np.column_stack([np.zeros(len(y)), *((x.upper - x.lower) / 2 for x in covariates)])
        self._imprecise = radii.any(axis=0)
        self._radii = radii[:, self._imprecise].T
        # The parameters are the estimate plus this matrix times the coordinates.
        spread = np.r_[design * np.sqrt(shares)[:, None], np.diag(np.sqrt(shares @ radii**2))]
        self._to_user = np.linalg.inv(np.linalg.qr(spread, "r"))
        self._design, self._fitted = (design @ self._to_user).T, design @ estimate

    def ends(self, attained: Floats) -> Floats | None:
        """Each parameter's (lower, upper), or None if the work allowed does not enclose them."""
        count, unit = len(attained), np.linalg.norm(self._to_user, axis=1)
        widths = (self._upper - self._lower)[self._upper - self._lower < _FAR / 2]
        reach = _REACH * max((np.ptp(attained, axis=1) / unit).max(), widths.max(initial=0))
        # Centres and radii, a row for each cell, in coordinates that make the design orthonormal.
        cells = np.array([np.zeros((1, count)), np.full((1, count), reach)])
        size = len(self._shares)
        allowed = int(np.clip(_WORK // size, _LEAST_CELLS, _MOST_CELLS))
        for _ in range(_MAX_ROUNDS * count):
            centres, radii = cells
            outermost = (np.abs(centres) + radii).max(axis=1) >= reach * (1 - 1e-12)
            wanted = outermost if outermost.any() else self._leading(cells, attained)
            wanted = wanted & (radii.max(axis=1) > 1e-12 * reach)
            allowed -= 2 * int(wanted.sum())
            if allowed < 0 or not wanted.any():
                break
            halves = _halved(cells[:, wanted])
            rows = np.arange(halves.shape[1])
            parts = np.array_split(rows, min(len(rows), 1 + len(rows) * size // _CHUNK))
            possible = np.concatenate([self._possible(*halves[:, part]) for part in parts])
            cells = np.hstack([cells[:, ~wanted], halves[:, possible]])
        if outermost.any() or not cells.size:
            return None
        return self._extents(*cells).max(axis=0) * [-1, 1]

    def _extents(self, centres: Floats, radii: Floats) -> Floats:
        """For each cell and parameter, (-lower, upper)."""
        centres = self._estimate + centres @ self._to_user.T
        radii = radii @ np.abs(self._to_user).T
        return np.stack([radii - centres, radii + centres], axis=2)

    def _leading(self, cells: Floats, attained: Floats) -> Mask:
        """The cells that reach furthest beyond what is attained, at each end."""
        extents = self._extents(*cells) - attained * [-1, 1]
        if len(extents) > _CELLS_PER_END:
            cut = np.partition(extents, -_CELLS_PER_END, axis=0)[-_CELLS_PER_END]
            return np.any((extents >= cut) & (extents > 0), axis=(1, 2))
        return np.any(extents > 0, axis=(1, 2))

    def _possible(self, centres: Floats, radii: Floats) -> Mask:
        """False for the cells that are ruled out.

        Gilbert's method (1966) walks towards 0 within the convex set of the possible sums. If 0 is
        outside that set, the walk's direction comes to separate the two.
        """
        turn = self._to_user[self._imprecise]
        slopes = np.abs(self._estimate[self._imprecise] + centres @ turn.T)
        slack = radii @ np.abs(self._design)
        slack += (slopes + radii @ np.abs(turn).T) @ self._radii
        predictor = self._fitted + centres @ self._design
        slack += 1e-14 * np.abs(predictor)
        least = self._scores(self._lower, predictor + slack) * self._shares
        greatest = self._scores(self._upper, predictor - slack) * self._shares
        sums = (least + greatest) / 2 @ self._design.T
        possible, left = np.ones(len(sums), bool), np.arange(len(sums))
        for _ in range(_DIRECTIONS):
            along, play = -sums @ self._design, np.abs(sums @ turn.T) @ self._radii
            if len(turn):
                high, low = (end * along + np.abs(end) * play for end in (greatest, least))
                higher = high > low
            else:
                higher = along > 0
            scores = np.where(higher, greatest, least)
            sizes = np.abs(scores)
            farthest = scores @ self._design.T
            farthest -= (np.sign(sums @ turn.T) * (sizes @ self._radii.T)) @ turn
            lead = (farthest * sums).sum(axis=1)
            out = lead > _ROUNDING * sizes.sum(axis=1) * np.linalg.norm(sums, axis=1)
            possible[left[out]] = False
            step = farthest - sums
            share = -(step * sums).sum(axis=1) / ((step * step).sum(axis=1) + 1e-300)
            moved = sums + share.clip(0, 1)[:, None] * step
            # A walk that closes in on 0 this fast is inside the set.
            going = ~out & ((moved**2).sum(axis=1) > 1e-6 * (sums**2).sum(axis=1))
            if not going.any():
                break
            sums, left, least, greatest = moved[going], left[going], least[going], greatest[going]
        return possible
