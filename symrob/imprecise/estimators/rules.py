"""The five rules, written once against an imprecise risk."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symrob.calculus.doubles.search import Minimum
from symrob.errors import InputError
from symrob.imprecise.data.sample import Sample
from symrob.imprecise.estimators.fit import Bounds, Fit
from symrob.inputs.columns import Floats

Array = Any

RULES = ("minimax", "minimin", "dominance", "interval_dominance", "black_box")
LOWER, MIDDLE, UPPER = -1, 0, 1

# Inner and outer bounds that differ by less than this share of their width have met.
_MET = 1e-8


def check_rule(rule: Any, rules: tuple[str, ...] = RULES) -> None:
    if rule not in rules:
        raise InputError(
            f"The rule must be one of {', '.join(map(repr, rules))}, not {rule!r}. They answer "
            "different questions, so there is no default."
        )


class Hull(NamedTuple):
    """(lower, upper) for each parameter, and whether that is known to be exact or only attained.

    After a search among the data, `refit` gives the ends for other weights without a new search.
    """

    ends: Array
    sharp: bool
    refit: Callable[[Floats], Floats] | None = None

    @classmethod
    def around(cls, parts: list[Array], sharp: bool) -> Hull:
        return cls(np.c_[np.min(parts, axis=0)[:, 0], np.max(parts, axis=0)[:, 1]], sharp)


class Risk(ABC):
    """The mean loss as a function of the parameters, which imprecise data leave as an interval.

    A `side` is LOWER or UPPER, or MIDDLE for one representative set of precise data.
    """

    names: list[Any]
    weights: Array
    is_precise: bool
    limits: Floats | None = None

    @abstractmethod
    def at(self, point: Array, side: int) -> float: ...

    @abstractmethod
    def minimum(self, side: int) -> Minimum: ...

    @abstractmethod
    def minimisers(self, side: int) -> Hull: ...

    @abstractmethod
    def at_most(self, level: float) -> Hull:
        """The points whose lower risk is at most the level."""

    @abstractmethod
    def ordinary_estimates(self, undominated: bool) -> Hull:
        """The minimisers for all compatible data, or the points that no other beats for all."""

    def enclosure(self, attained: Floats) -> Floats:
        """Outer bounds on the ordinary estimates and the undominated points. They may be infinite.

        None of those points has a best case that is worse than the minimax fit's worst.
        """
        with suppress(InputError):  # The upper risk may be infinite, or the lower one out of reach.
            if self.has_sharp_sublevels():
                return np.array(self.at_most(self.minimum(UPPER).value).ends)
        return np.tile([-np.inf, np.inf], (len(attained), 1))

    def rounding(self, point: Floats, side: int) -> float:
        """How much the risk may owe to the last digits of the parameters."""
        return 0.0

    def has_sharp_sublevels(self) -> bool:
        return True

    @abstractmethod
    def is_undominated(self, point: Array) -> bool: ...

    @abstractmethod
    def reweighted(self, weights: Array) -> Risk: ...

    def plot(self, fit: RuleFit, ax: Any) -> Any:
        raise NotImplementedError


class RuleFit(Fit):
    """The estimate that a rule makes of a risk. `width` is that of a Huber loss, or else None.

    `reweighted` gives the risk for other weights, if the risk's own method is not to do so.
    """

    def __init__(
        self,
        risk: Risk,
        rule: str,
        title: str,
        sample: Sample,
        width: float | None = None,
        reweighted: Callable[[Floats], Risk] | None = None,
    ) -> None:
        check_rule(rule)
        self.rule, self.title, self.criterion, self.sample = rule, title, risk, sample
        self.width, self._reweighted = width, reweighted or risk.reweighted
        self._side = {"minimax": UPPER, "interval_dominance": UPPER, "minimin": LOWER}.get(
            rule, MIDDLE
        )
        self._optimum = risk.minimum(self._side)
        self.params = dict(zip(risk.names, map(float, self._optimum.point), strict=True))

    @cached_property
    def _hull(self) -> Hull:
        if self._side == MIDDLE:
            return self.criterion.ordinary_estimates(self.rule == "dominance")
        if self.rule == "interval_dominance":
            return self.criterion.at_most(self._optimum.value)
        return self.criterion.minimisers(self._side)

    @property
    def _ends(self) -> Floats:
        point = self._optimum.point
        return Hull.around([self._hull.ends, np.c_[point, point]], self._hull.sharp).ends

    @cached_property
    def _enclosure(self) -> Floats | None:
        """Outer bounds, if a search among the data has found only a part of the set."""
        if self._side != MIDDLE or self._hull.sharp or self.criterion.is_precise:
            return None
        return Hull.around([self.criterion.enclosure(self._ends), self._ends], False).ends

    @property
    def bounds(self) -> Bounds:
        if self._enclosure is None:
            return self.inner_bounds
        if not (self.outer or self.sharp):
            raise InputError(
                "The bounds of this set are out of reach: a search finds only a part of it, and no "
                "finite outer bound was found. inner_bounds gives that part. For the whole, use a "
                "convex loss in regress, with bounded intervals or fewer covariates. If a "
                "parameter is a scale or a rate, declare it with positive=True."
            )
        return self.named(self._enclosure)

    @property
    def inner_bounds(self) -> Bounds:
        return self.named(self._ends)

    @property
    def sharp(self) -> bool:
        if self._enclosure is None or np.isinf(self._enclosure).any():
            return bool(self._hull.sharp)
        return bool((np.abs(self._enclosure - self._ends) <= _MET * np.diff(self._ends)).all())

    @property
    def outer(self) -> bool:
        if self._enclosure is None or self.sharp:
            return False
        # Infinite bounds say nothing, unless the search too runs off to infinity.
        return bool(np.isfinite(self._enclosure).any() or np.isinf(self._ends).any())

    @property
    def risk(self) -> float:
        """The least upper or lower risk. For the other two rules, that of the midpoints' fit."""
        return float(self._optimum.value)

    def contains(self, point: Any) -> bool:
        vector = self.as_vector(point)
        if self._side == MIDDLE:
            return self.criterion.is_undominated(vector)
        side = UPPER if self.rule == "minimax" else LOWER
        slack = 1e-9 * abs(self.risk) + 1e-14 + self.criterion.rounding(self._optimum.point, side)
        return bool(self.criterion.at(vector, side) <= self.risk + slack)

    def resampled(self, weights: Floats) -> Floats:
        if self._hull.refit:
            return self._hull.refit(weights)
        return RuleFit(self._reweighted(weights), self.rule, self.title, self.sample)._ends

    def limits(self) -> Floats:
        return super().limits() if self.criterion.limits is None else self.criterion.limits

    def notes(self) -> list[str]:
        huber = [f"The Huber loss is quadratic up to {self.width:.4g}."] if self.width else []
        return [*huber, *super().notes()]

    def plot(self, ax: Any = None) -> Any:
        return self.criterion.plot(self, ax)
