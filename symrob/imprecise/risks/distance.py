"""The distance from a parametric model to the distributions that set-valued counts allow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Ends
from symrob.calculus.route import Route
from symrob.errors import InputError
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, SearchedRisk, Side
from symrob.inputs.columns import Floats

Group = frozenset[Hashable]
type Mass = sp.Expr | float  # a share or a probability, exact or in doubles
# Some categories, and the mass that they cannot shed, their probability and their number.
Block = tuple[Group, tuple[Mass, Mass, int]]
Log = Callable[[Mass], Mass]  # SymPy's or NumPy's
# Trials of an unbounded parameter go this far, at which a logit is within 1e-8 of 0 or 1.
_REACH = 20
# The rounding error of a probability, and so of a distance.
_ROUNDING = 1e-15
# A minimum's place is found to about half the digits, so one this near a limit may be on it.
_ON_LIMIT = 1e-7


class Distance(ABC):
    """A sum over categories of a term in the data's share and the model's probability.

    The nearest compatible distribution is found block by block (Fujishige's decomposition). The
    most overloaded block comes first, and its mass is spread so that `load` is even within it.
    """

    is_quadratic = False

    @abstractmethod
    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        """That of a block of `size` categories, as a fraction with a positive denominator."""

    @abstractmethod
    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        """The sum of a block's terms, once its load is even."""

    def finish(self, total: Mass) -> Mass:
        """The distance, from the sum of all terms."""
        return total


class _Euclidean(Distance):
    is_quadratic = True

    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        return share - chance, size

    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        return (share - chance) ** 2 / size

    def finish(self, total: Mass) -> Mass:
        return sp.sqrt(total)


class _Divergence(Distance):
    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        return share, chance

    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        return 0 if share == 0 else share * (log(share) - log(chance))


DISTANCES = {"euclidean": _Euclidean(), "kl": _Divergence()}


@dataclass(frozen=True, eq=False)
class Family:
    """A model, and all distributions that share out each set's mass among its categories."""

    model: dict[Hashable, sp.Expr]
    parameters: tuple[sp.Symbol, ...]
    domain: tuple[sp.Interval, ...]
    shares: dict[Group, Mass]
    distance: Distance

    @cached_property
    def is_linear(self) -> bool:
        slopes = (p.diff(s) for p in self.model.values() for s in self.parameters)
        return not any(slope.has(*self.parameters) for slope in slopes)

    @property
    def is_projection(self) -> bool:
        """Whether a fit is an orthogonal projection, and so piecewise linear in the data."""
        return self.is_linear and self.distance.is_quadratic

    def ends(self, route: Route) -> Ends:
        """Those of the first parameter's domain."""
        return number(route, self.domain[0].start), number(route, self.domain[0].end)

    def evenly(self) -> tuple[Mass, ...]:
        """The compatible distribution that splits each set's mass evenly."""
        shares = self.shares.items()
        return tuple(sum(p / len(group) for group, p in shares if c in group) for c in self.model)

    def between(self, shares: Iterable[Mass], chances: Iterable[Mass], log: Log) -> Mass:
        """The distance, squared if it is Euclidean."""
        pairs = zip(shares, chances, strict=True)
        return sum(self.distance.of_block(share, chance, 1, log) for share, chance in pairs)

    def _mass(self, block: Group, done: Group) -> Mass:
        """That of the sets which meet the block, and have no member outside it and `done`."""
        allowed = block | done
        return sum(m for group, m in self.shares.items() if group <= allowed and group & block)

    def vertices(self) -> list[tuple[Mass, ...]]:
        """Each order of the categories gives one: a set's mass goes to its first member."""
        everything = frozenset(self.model)
        layer: dict[Group, set[tuple[Mass, ...]]] = {everything: {(0,) * len(self.model)}}
        for _ in self.model:
            following: dict[Group, set[tuple[Mass, ...]]] = {}
            for left, points in layer.items():
                for k, category in enumerate(self.model):
                    if category in left:
                        mass = self._mass(frozenset([category]), left)
                        extended = ((*p[:k], mass, *p[k + 1 :]) for p in points)
                        following.setdefault(left - {category}, set()).update(extended)
            layer = following
        return sorted(*layer.values(), key=str)

    def blocks(self, done: Group, chances: Mapping[Hashable, Mass]) -> Iterator[Block]:
        """Each set of the remaining categories, largest first."""
        left = [category for category in self.model if category not in done]
        for size in range(len(left), 0, -1):
            for group in map(frozenset, combinations(left, size)):
                yield group, (self._mass(group, done), sum(chances[c] for c in group), size)


class SearchedDistance(SearchedRisk):
    """In doubles: for models with several parameters, for `contains` and for resamples."""

    def __init__(self, family: Family, counts: Floats) -> None:
        super().__init__()
        self.names, self._family = family.parameters, family
        self.limits = np.array([interval.args[:2] for interval in family.domain], dtype=float)
        self._model = [compiled(p, family.parameters) for p in family.model.values()]
        self._count(counts)

    def _count(self, counts: Floats) -> None:
        shares = dict(zip(self._family.shares, counts / counts.sum(), strict=True))
        self.counts, self._observed = counts, replace(self._family, shares=shares)
        self.vertices, self._middle = self._observed.vertices(), self._observed.evenly()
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
            pooled = dict(self._observed.blocks(done, named))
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
        rooms = (np.r_[np.abs(p[:, None] - self.limits).ravel(), self.chances(p)] for p in points)
        is_free = self._family.is_projection and all(room.min() > _ON_LIMIT for room in rooms)
        is_met = all(minimum.value < _ROUNDING for minimum in minima)
        sharp = self._family.is_linear and (len(self.names) == 1 or is_free or is_met)
        return Hull(np.c_[points.min(axis=0), points.max(axis=0)], sharp)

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
