"""The estimate that a rule makes of a risk in doubles."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from symrob.display import plots
from symrob.errors import InputError
from symrob.imprecise.data.sample import Sample
from symrob.imprecise.estimators.bootstrap import margins
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rules import DecisionRule
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, Risk, span
from symrob.imprecise.risks.searched_risk import SearchedRisk
from symrob.inputs.columns import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

R = TypeVar("R", bound=Risk)
# From other weights for the rows, the risk of that resample.
Reweighting = Callable[[Floats], Risk]

# Inner and outer bounds that differ by less than this share of their width have met.
_MET = 1e-8
# A picture shows at most this many typical steps to each side, since a set may be unbounded.
_SHOWN_STEPS = 30


def _attained(rule: DecisionRule, risk: Risk) -> Hull:
    """The rule's set, which rounding must not part from its own point."""
    point, hull = risk.minimum(rule.side).point, rule.estimate(risk)
    return hull._replace(ends=span([hull.ends, np.c_[point, point]]))


class RuleFit(Fit[float], Generic[R]):
    def __init__(
        self, rule: DecisionRule, risk: R, sample: Sample, reweighted: Reweighting, width: float = 0
    ) -> None:
        self._rule, self._risk, self._sample = rule, risk, sample
        self._reweighted, self.width = reweighted, width or None
        self._point, self._least = risk.minimum(rule.side)
        self.params = dict(zip(risk.names, map(float, self._point), strict=True))

    @cached_property
    def _inner(self) -> Hull:
        return _attained(self._rule, self._risk)

    @cached_property
    def _enclosure(self) -> Floats | None:
        """Outer bounds, if a search among the data has found only a part of the set."""
        if self._rule.side != MIDDLE or self._inner.sharp or self._risk.is_precise:
            return None
        return span([self._risk.enclosure(self._inner.ends), self._inner.ends])

    @property
    def bounds(self) -> Bounds[float]:
        if self._enclosure is None:
            return self.inner_bounds
        if not (self.outer or self.sharp):
            raise InputError(
                "The bounds of this set are out of reach: a search finds only a part of it, and no "
                "finite outer bound was found. inner_bounds gives that part. For the whole, use a "
                "convex loss in regress, with bounded intervals or fewer covariates. If a "
                "parameter is a scale or a rate, declare it with positive=True."
            )
        return self._named(self._enclosure)

    @property
    def inner_bounds(self) -> Bounds[float]:
        return self._named(self._inner.ends)

    @property
    def sharp(self) -> bool:
        if self._enclosure is None or np.isinf(self._enclosure).any():
            return bool(self._inner.sharp)
        inner = self._inner.ends
        return bool((np.abs(self._enclosure - inner) <= _MET * np.diff(inner)).all())

    @property
    def outer(self) -> bool:
        if self._enclosure is None or self.sharp:
            return False
        # Infinite bounds say nothing, unless the search too runs off to infinity.
        return bool(np.isfinite(self._enclosure).any() or np.isinf(self._inner.ends).any())

    @property
    def risk(self) -> float:
        """The least upper or lower risk. For dominance and the black box, the midpoints' least."""
        return float(self._least)

    def _contains(self, point: Floats) -> bool:
        return self._rule.admits(self._risk, point)

    def _widened(self, level: float, rng: Seed) -> Floats:
        return self.with_sampling_error(ends_of(self.bounds), level, rng)

    def with_sampling_error(self, ends: Floats, level: float, rng: Seed) -> Floats:
        """These ends, moved outwards by this fit's sampling error."""
        refit, limits = self._inner.refit or self._refitted, self._risk.limits
        moved = ends + margins(refit, self._sample, self._regressors(), level, rng)
        return np.clip(moved, limits[:, :1], limits[:, 1:])

    def _refitted(self, weights: Floats) -> Floats:
        return _attained(self._rule, self._reweighted(weights)).ends

    def _regressors(self) -> list[Floats]:
        """A column for each slope, which shows the rows that decide it."""
        return []

    def _notes(self) -> list[str]:
        huber = [f"The Huber loss is quadratic up to {self.width:.4g}."] if self.width else []
        return [*huber, *super()._notes()]


class MEstimate(RuleFit[SearchedRisk]):
    title = "M-estimate"

    def _draw(self, ax: Axes | None) -> Axes:
        risk, (first, *others) = self._risk, self._point
        reach = _SHOWN_STEPS * risk.steps[0]
        shown = np.clip(self._inner.ends[0], first - reach, first + reach)
        margin = max(np.ptp(shown) / 2, 2 * risk.steps[0])
        grid = plots.evenly(np.clip(shown + [-margin, margin], *risk.limits[0]))
        risks = [[risk.roughly(np.r_[x, others], side) for x in grid] for side in (LOWER, UPPER)]
        label = str(self._rule) + ("" if self.sharp else ", inner bounds")
        return plots.risk_band(ax, grid, np.array(risks), shown, str(risk.names[0]), label)
