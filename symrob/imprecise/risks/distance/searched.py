"""The distance in doubles: for models with several parameters, for `contains` and for resamples."""

from functools import cached_property
from typing import Self

import numpy as np

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.errors import InputError
from symrob.imprecise.data.categories import Group
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, Side
from symrob.imprecise.risks.distance.family import Family
from symrob.imprecise.risks.searched_risk import SearchedRisk
from symrob.inputs.columns import Floats

# Trials of an unbounded parameter go this far, at which a logit is within 1e-8 of 0 or 1.
_REACH = 20
# The rounding error of a probability, and so of a distance.
_ROUNDING = 1e-15
# A minimum's place is found to about half the digits, so one this near a limit may be on it.
_ON_LIMIT = 1e-7


class SearchedDistance(SearchedRisk):
    def __init__(self, family: Family, counts: Floats) -> None:
        super().__init__()
        self.names, self._family = family.parameters, family
        self.limits = np.array([interval.args[:2] for interval in family.domain], dtype=float)
        self._model = [compiled(p, family.parameters) for p in family.model.values()]
        self._count(counts)

    def _count(self, counts: Floats) -> None:
        shares = dict(zip(self._family.data.shares, counts / counts.sum(), strict=True))
        self.counts, self._observed = counts, self._family.with_shares(shares)
        self.vertices, self._middle = self._observed.data.vertices(), self._observed.evenly()
        self.is_precise = len(self.vertices) == 1

    def reweighted(self, weights: Floats) -> Self:
        other = self._copy(warm=True)
        other._count(weights)
        return other

    def chances(self, point: Floats) -> Floats:
        return np.array([p(*point) for p in self._model])

    @np.errstate(all="ignore")
    def at(self, point: Floats, side: Side) -> float:
        if not ((chances := self.chances(point)) >= -_ROUNDING).all():
            return np.inf
        if side == LOWER:
            return self._to_nearest(chances)
        farthest = self.vertices if side == UPPER else [self._middle]
        return float(max(self._family.between(shares, chances, np.log) for shares in farthest))

    def _to_nearest(self, chances: Floats) -> float:
        distance, named = self._family.distance, dict(zip(self._family.model, chances, strict=True))
        done: Group = frozenset()
        total = 0.0
        while len(done) < len(named):
            blocks = self._observed.data.blocks(done)
            pooled = {b: (mass, sum(named[c] for c in b), len(b)) for b, mass in blocks}
            block = max(pooled, key=lambda b: np.nan_to_num(np.divide(*distance.load(*pooled[b]))))
            done, total = done | block, total + distance.of_block(*pooled[block], np.log)
        return float(total) if total > 1e-17 else 0.0

    @cached_property
    def trials(self) -> Floats:
        lower, upper = np.clip(self.limits, -_REACH, _REACH).T
        if len(lower) == 1:
            return lower + np.linspace(0.01, 0.99, 41)[:, None] * (upper - lower)
        return lower + np.random.default_rng(0).random((200, len(lower))) * (upper - lower)

    def infinite_risk(self, side: Side) -> InputError:
        return InputError(
            "The search found no parameters that give every category a usable probability. Say "
            "where to look with domain=, one Interval for each, such as Interval(0, 1) for a share."
        )

    def is_convex(self, side: Side) -> bool:
        return self._family.is_linear

    def ordinary_estimates(self, undominated: bool) -> Hull:
        if self.is_precise:
            return self.minimisers(MIDDLE)
        minima = []
        for vertex in self.vertices:
            other = self._copy(warm=False)
            other._middle = vertex
            minima.append(other.minimum(MIDDLE))
        points = np.array([minimum.point for minimum in minima])
        # The vertices give the extremes if the estimate is linear in the data: if the model meets
        # them all, or if each is projected on it and no constraint gets in the way.
        is_free = self._family.is_projection and all(map(self._is_interior, points))
        is_met = all(minimum.value < _ROUNDING for minimum in minima)
        sharp = self._family.is_linear and (len(self.names) == 1 or is_free or is_met)
        return Hull(np.c_[points.min(axis=0), points.max(axis=0)], sharp)

    def _is_interior(self, point: Floats) -> bool:
        room = np.r_[np.abs(point[:, None] - self.limits).ravel(), self.chances(point)]
        return bool(room.min() > _ON_LIMIT)

    @np.errstate(all="ignore")
    def is_undominated(self, point: Floats) -> bool:
        """A difference of distances is linear in the data, so it is greatest at a vertex."""
        if self.is_outside(point) or np.isinf(self.at(point, MIDDLE)):
            return False
        between, towards = self._family.between, self.trials - point
        to_beat = [(v, between(v, self.chances(point), np.log) - _ROUNDING) for v in self.vertices]
        for rival in np.r_[self.trials, point + 1e-2 * towards, point + 1e-6 * towards]:
            there = self.chances(rival)
            if (there >= 0).all() and all(between(v, there, np.log) < d for v, d in to_beat):
                return False
        return True
