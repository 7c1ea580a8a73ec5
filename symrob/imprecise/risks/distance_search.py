"""The distance from a model to the compatible distributions, searched in doubles."""

from __future__ import annotations

from typing import Any

import numpy as np

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.errors import InputError
from symrob.imprecise.data.categories import DISTANCES
from symrob.imprecise.estimators.rules import MIDDLE, UPPER, Hull
from symrob.imprecise.risks.distance_risk import Family
from symrob.imprecise.risks.searched_risk import SearchedRisk

Array = Any


class InDoubles(SearchedRisk):
    """For models with several parameters, for `contains`, and for resamples."""

    def __init__(self, family: Family, counts: Array) -> None:
        self.names, self.weights, self._family = list(family.parameters), counts, family
        self._numeric = family.with_shares(
            dict(zip(family.data.shares, counts / counts.sum(), strict=True))
        )
        self.limits = np.array([interval.args[:2] for interval in family.domain], dtype=float)
        self._model = [compiled(p, family.parameters) for p in family.model.values()]
        self.vertices = self._numeric.data.vertices()
        self._middle, self.is_precise = self._numeric.evenly, len(self.vertices) == 1

    def reweighted(self, weights: Array) -> InDoubles:
        other = InDoubles(self._family, weights)
        other.hints = self._found
        return other

    def chances(self, point: Array) -> Array:
        return np.array([p(*point) for p in self._model])

    def at(self, point: Array, side: int) -> float:
        family, chances = self._numeric, self.chances(point)
        if not (chances >= -1e-15).all():
            return np.inf
        with np.errstate(all="ignore"):
            if side in (UPPER, MIDDLE):
                return float(
                    max(
                        family.to(v, chances, np.log)
                        for v in (self.vertices if side == UPPER else [self._middle])
                    )
                )
            distance, done, total = DISTANCES[family.distance], frozenset[Any](), 0.0
            named = dict(zip(family.model, chances, strict=True))
            while len(done) < len(named):
                entries = [
                    (mass, sum(named[c] for c in block), len(block), block)
                    for block, mass in family.data.blocks(done)
                ]
                mass, chance, size, block = max(
                    entries, key=lambda e: np.nan_to_num(np.divide(*distance.load(*e[:3])))
                )
                done, total = done | block, total + distance.of_block(mass, chance, size, np.log)
        return float(total) if total > 1e-17 else 0.0

    def trials(self) -> Array:
        ends = np.clip(self.limits, -20, 20)
        shares = (
            np.linspace(0.01, 0.99, 41)[:, None]
            if len(ends) == 1
            else np.random.default_rng(0).random((200, len(ends)))
        )
        return ends[:, 0] + shares * (ends[:, 1] - ends[:, 0])

    def refuse_infinite(self, side: int) -> None:
        raise InputError(
            "The search found no parameters that give every category a usable probability. Say "
            "where to look with domain=, one Interval for each, such as Interval(0, 1) for a share."
        )

    def is_convex(self, side: int) -> bool:
        return self._family.is_linear

    def ordinary_estimates(self, undominated: bool) -> Hull:
        if self.is_precise:
            return self.minimisers(MIDDLE)
        optima = []
        for vertex in self.vertices:
            other = InDoubles(self._family, self.weights)
            other._middle = vertex
            optima.append(other.minimum(MIDDLE))
        points = np.array([optimum.point for optimum in optima])
        # The vertices give the extremes if the estimate is linear in the data: if the model meets
        # them all, or if each is projected on it and no constraint gets in the way.
        is_free = self._family.distance == "euclidean" and all(
            np.abs(point[:, None] - self.limits).min() > 1e-7 and self.chances(point).min() > 1e-7
            for point in points
        )
        is_met = all(optimum.value < 1e-15 for optimum in optima)
        return Hull(
            np.c_[points.min(axis=0), points.max(axis=0)],
            self._family.is_linear and (len(self.names) == 1 or is_free or is_met),
        )

    def is_undominated(self, point: Array) -> bool:
        """A difference of distances is linear in the data, so it is greatest at a vertex."""
        if (
            (point < self.limits[:, 0]).any()
            or (point > self.limits[:, 1]).any()
            or np.isinf(self.at(point, MIDDLE))
        ):
            return False
        trials, here = self.trials(), self.chances(point)
        with np.errstate(all="ignore"):
            for other in np.r_[
                trials, point + 1e-2 * (trials - point), point + 1e-6 * (trials - point)
            ]:
                if ((there := self.chances(other)) >= 0).all() and all(
                    self._numeric.to(v, there, np.log) < self._numeric.to(v, here, np.log) - 1e-15
                    for v in self.vertices
                ):
                    return False
        return True
