"""Thresholds over simulated draws: their Monte Carlo error, and what moves at the threshold."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.route import Route
from symrob.calculus.value import Value
from symrob.decision.beliefs.base import model_of
from symrob.decision.beliefs.draws import Draws
from symrob.decision.results import Threshold
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.inputs.columns import check_level

_RESAMPLES = 200
_RESAMPLES_FOR_DISPLAY = 40
_MAX_RESAMPLED_DRAWS = 10_000


class _Unreversed(Value):
    """Infinite over these draws, which says nothing about states that were not drawn."""

    draws = 0

    def lines(self) -> list[Line]:
        return [Line(f"no reversal among {self.draws:,} draws")]


class SimulatedThreshold(Threshold):
    """A threshold for the simulated distribution, with the draws as its only states."""

    _belief: Draws

    @cached_property
    def size(self) -> Value:
        found = super().size
        if self.scope.free or found != sp.oo:
            return found
        unreversed = _Unreversed(self._formula("size"), self.scope)
        unreversed.draws = len(self._belief)
        return unreversed

    def interval(self, level: float = 0.95, rng: Any = None) -> tuple[float, float]:
        """A bootstrap interval for the Monte Carlo error. `rng` is a seed or a NumPy generator.

        Past 10,000 draws the resamples are of that size, and their spread is scaled down.
        """
        check_level(level)
        return self._interval(level, np.random.default_rng(rng), _RESAMPLES)

    def _interval(
        self, level: float, rng: np.random.Generator, resamples: int
    ) -> tuple[float, float]:
        from scipy.special import ndtr, ndtri

        size, count = float(self.size), len(self._belief)
        if math.isinf(size):
            raise InputError(
                f"There is no reversal among {count:,} draws, so there is no interval. Simulate "
                "more."
            )
        taken = min(count, _MAX_RESAMPLED_DRAWS)
        sizes = np.array(
            [self._resampled(rng.integers(count, size=taken)) for _ in range(resamples)]
        )
        # The quartiles are steady where the extreme draws make the tails erratic.
        first, third = np.quantile(sizes, ndtr([-1, 1]), method="nearest")
        error = (third - first) / 2 * math.sqrt(taken / count) if math.isfinite(third) else math.inf
        least, reach = float(self.neighbourhood.sizes[0]), float(ndtri((1 + level) / 2) * error)
        return max(size - reach, least), size + reach

    def _resampled(self, rows: Any) -> float:
        problem = self.preference.problem.with_belief(self._belief.rows(rows))
        siege = replace(
            self.siege, pairs=tuple(replace(pair, problem=problem) for pair in self.siege.pairs)
        )

        def size(route: Route) -> float:
            reversed_already = any(pair.on(route).raw_margin <= 0 for pair in siege.pairs)
            return float(self.neighbourhood.sizes[0] if reversed_already else siege.on(route).size)

        return self.scope.bind({}, check=False).settle(size)

    @cached_property
    def shifts(self) -> dict[Any, tuple[float, float]]:
        """Each column's mean, before and after the most sensitive change."""
        if self.prior is None:
            raise InputError(
                f"There is no reversal among {len(self._belief):,} draws, so nothing shifts."
            )
        model: Any = self.scope.settle(lambda route: model_of(route, self.preference.problem))
        both = [weights * model.likelihood.values for weights in (model.masses.values, self.prior)]
        return {
            self._belief.labels[symbol]: tuple(float(column @ w / w.sum()) for w in both)  # type: ignore[misc]
            for symbol, column in self._belief.columns.items()
        }

    @cached_property
    def _error(self) -> float:
        lower, upper = self._interval(0.95, np.random.default_rng(0), _RESAMPLES_FOR_DISPLAY)
        return max(upper - float(self.size), float(self.size) - lower)

    def _brief(self) -> Any:
        if self.scope.free or not (0 < self._error < math.inf and self.size > 0):
            return super()._brief()
        digits = (
            math.floor(math.log10(float(self.size))) - math.floor(math.log10(self._error / 3)) + 1
        )
        return self.size.evalf(min(max(digits, 1), 6))

    def _headline(self) -> Line:
        if self.scope.free or self.size == sp.oo:
            return super()._headline()
        return Line(Math(self._brief()), f" ± {self._error:.2g} (Monte Carlo, 95%)")

    def _never(self, chosen: Line, rivals: Line) -> Line:
        return Line(
            f"There is no reversal among {len(self._belief):,} draws: in every one, ", chosen,
            " is at least as good as ", rivals, ". States that were not drawn may reverse it.",
        )  # fmt: skip
