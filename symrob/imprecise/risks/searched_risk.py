"""A risk whose optima and sets are found by search, from its values alone."""

from abc import abstractmethod
from functools import cached_property, partial
from typing import Any

import numpy as np

from symrob.calculus.doubles.search import Minimum, Trials, polish, typical_steps
from symrob.display import data_plots, plots
from symrob.errors import InputError
from symrob.imprecise.estimators.rules import LOWER, UPPER, Hull, Risk, RuleFit
from symrob.imprecise.solvers.level_sets import sublevel_ends

Array = Any

_ROUNDING = 2e-14
_STARTS = 4


class SearchedRisk(Risk):
    """`limits` bound each parameter. A resample starts from the `hints` of the whole data."""

    limits: Array
    has_kinks = False
    hints: dict[int, list[Minimum]] | None = None

    @abstractmethod
    def trials(self) -> Array:
        """Points worth a look, one in each row."""

    @abstractmethod
    def is_convex(self, side: int) -> bool: ...

    def roughly(self, point: Array, side: int) -> float:
        return self.at(point, side)

    def refuse_infinite(self, side: int) -> None:
        raise InputError(
            "The risk is infinite or undefined for every parameter. Check the loss and the data."
        )

    @cached_property
    def _found(self) -> dict[int, list[Minimum]]:
        return {}

    @cached_property
    def steps(self) -> Array:
        """A typical change in each parameter."""
        return typical_steps(self.trials())

    def local_minima(self, side: int) -> list[Minimum]:
        if side not in self._found:
            trials = Trials(self.trials(), self.steps, self.limits)
            if self.hints and side in self.hints:
                starts = np.array([minimum.point for minimum in self.hints[side]])
            else:
                values = np.array([self.roughly(point, side) for point in trials.points])
                if not np.isfinite(values).any():
                    self.refuse_infinite(side)
                count = 2 * _STARTS if len(self.names) == 1 else _STARTS
                starts = trials.most_promising(values, 1 if self.is_convex(side) else count)
            self._found[side] = trials.local_minima(lambda p: self.at(p, side), starts)
        return self._found[side]

    def minimum(self, side: int) -> Minimum:
        best = self.local_minima(side)[0]
        if not np.isfinite(best.value):
            self.refuse_infinite(side)
        if (np.abs(best.point) > 1e7 * (np.abs(self.trials()).max(axis=0) + 1)).any():
            raise InputError(
                "The risk keeps falling as a parameter grows, so there is no finite estimate. "
                "Check the loss."
            )
        return best

    def minimisers(self, side: int) -> Hull:
        least = self.minimum(side).value
        level = least + _ROUNDING * abs(least)
        tied = [o.point for o in self.local_minima(side) if o.value <= least + 1e-11 * abs(least)]
        # Several starts often lead to the same minimum.
        places = {tuple(np.round((p - tied[0]) / self.steps, 5)): p for p in reversed(tied)}
        hulls = [self._flat_around(point, side, level) for point in places.values()]
        ends, sharp, _ = Hull.around(hulls, self._is_reliable(side, flats=True))
        # What rounding alone leaves undecided around a smooth minimum is no set.
        return Hull(
            np.where(np.diff(ends) > 1e-5 * self.steps[:, None], ends, tied[0][:, None]), sharp
        )

    def _is_reliable(self, side: int, flats: bool) -> bool:
        """With several parameters a search can stall at a kink, or at the edge of a flat part."""
        steady = not self.has_kinks and not (flats and side == LOWER)
        return self.is_convex(side) and (len(self.names) == 1 or steady)

    def has_sharp_sublevels(self) -> bool:
        return self._is_reliable(LOWER, flats=False)

    def _flat_around(self, point: Array, side: int, level: float) -> Array:
        def f(p: Array) -> float:
            return self.at(p, side)

        probe = 1e-4 * self.steps
        nearby = [np.clip(point + sign * probe, *self.limits.T) for sign in (-1, 1)]
        if len(point) == 1 and all(f(p) > level or (p == point).all() for p in nearby):
            return np.c_[point, point]
        if len(point) > 1:
            around = [f(p) for p in point + np.r_[np.diag(self.steps), -np.diag(self.steps)]]
            rise = max((value - level for value in around if level < value < np.inf), default=1)
            level += 1e-11 * rise  # Along a kink the search comes only this close.
            if not self._may_be_flat(point, side, level, rise):
                return np.c_[point, point]
        return sublevel_ends(f, level, point, probe, self.limits)

    def _may_be_flat(self, point: Array, side: int, level: float, rise: float) -> bool:
        """Whether a slight tilt moves the minimum and leaves the risk as it was."""

        def tilted(tilt: Array, p: Array) -> float:
            return self.at(p, side) + float(tilt @ (p - point))

        for sign in (-1, 1):
            tilt = sign * np.cos(np.arange(1, len(point) + 1)) * 1e-7 * rise / self.steps
            moved, _ = polish(
                partial(tilted, tilt),
                point,
                self.steps / 50,
                self.limits,
            )
            far = (np.abs(moved - point) > 1e-3 * self.steps).any()
            if far and self.at((point + moved) / 2, side) <= level:
                return True
        return False

    def at_most(self, level: float) -> Hull:
        level += _ROUNDING * abs(level)
        inside = [o.point for o in self.local_minima(LOWER) if o.value <= level] or [
            self.minimum(UPPER).point
        ]
        hulls = [
            sublevel_ends(lambda p: self.at(p, LOWER), level, p, self.steps / 8, self.limits)
            for p in inside
        ]
        return Hull.around(hulls, self.has_sharp_sublevels())

    def plot(self, fit: RuleFit, ax: Any) -> Any:
        """The lower and the upper risk along the first parameter."""
        point, (lower, upper) = fit.as_vector(fit.params), fit.inner_bounds[self.names[0]]
        shown = np.clip(
            [lower, upper], point[0] - 30 * self.steps[0], point[0] + 30 * self.steps[0]
        )
        margin = max(np.ptp(shown) / 2, 2 * self.steps[0])
        grid = plots.evenly(np.clip(shown + [-margin, margin], *self.limits[0]))
        risks = [[self.roughly(np.r_[x, point[1:]], side) for x in grid] for side in (LOWER, UPPER)]
        label = fit.rule.replace("_", " ") + ("" if fit.sharp else ", inner bounds")
        return data_plots.risk_band(ax, grid, np.array(risks), shown, str(self.names[0]), label)
