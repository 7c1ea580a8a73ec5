"""What a rule may ask of a risk, and the answers that a search finds from its values alone."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from symrob.calculus.doubles.search import Minimum, Trials, polish, sublevel_ends, typical_steps
from symrob.errors import InputError
from symrob.inputs.columns import Floats

Names = Sequence[Hashable]
# From other weights for the rows, each parameter's (lower, upper).
Refit = Callable[[Floats], Floats]
# The relative error of a mean of losses, and that of a minimum which a search has found.
_ROUNDING, _SEARCH_ERROR = 2e-14, 1e-11
# Starts for a risk that is not convex. On a line they are cheap, and there are twice as many.
_STARTS = 4
# A search that ends this many times further out than all the trial points has found no minimum.
_RUNAWAY = 1e7


class Side(IntEnum):
    """The risk of the best compatible data, of one representative set, or of the worst."""

    LOWER, MIDDLE, UPPER = -1, 0, 1


LOWER, MIDDLE, UPPER = Side


class Hull(NamedTuple):
    """(lower, upper) for each parameter, and whether that is known to be exact or only attained.

    After a search among the data, `refit` gives the ends for other weights without a new search.
    """

    ends: Floats
    sharp: bool
    refit: Refit | None = None


def span(parts: Sequence[Floats]) -> Floats:
    """The least box around several, each of which has a row (lower, upper) for each parameter."""
    return np.c_[np.min(parts, axis=0)[:, 0], np.max(parts, axis=0)[:, 1]]


class Risk(ABC):
    """The mean loss as a function of the parameters, which imprecise data leave as an interval.

    `limits` holds the (lower, upper) that each parameter cannot pass.
    """

    names: Names
    limits: Floats
    is_precise: bool

    @abstractmethod
    def at(self, point: Floats, side: Side) -> float: ...

    @abstractmethod
    def minimum(self, side: Side) -> Minimum: ...

    @abstractmethod
    def minimisers(self, side: Side) -> Hull: ...

    @abstractmethod
    def within_minimax(self) -> Hull:
        """The points whose lower risk is at most the least upper risk."""

    @abstractmethod
    def ordinary_estimates(self, undominated: bool) -> Hull:
        """The minimisers for all compatible data, or the points that no other beats for all."""

    @abstractmethod
    def is_undominated(self, point: Floats) -> bool:
        """Whether no other point has a lower risk for all compatible data."""

    def enclosure(self, attained: Floats) -> Floats:
        """Outer bounds on the ordinary estimates and the undominated points. They may be infinite.

        None of those points has a best case that is worse than the minimax fit's worst.
        """
        with suppress(InputError):  # The upper risk may be infinite, or the lower one out of reach.
            if self.has_sharp_sublevels():
                return self.within_minimax().ends
        return np.tile([-np.inf, np.inf], (len(attained), 1))

    def has_sharp_sublevels(self) -> bool:
        """Whether `within_minimax` finds all of its set."""
        return True

    def rounding(self, point: Floats, side: Side) -> float:
        """How much the risk may owe to the last digits of the parameters."""
        return 0.0

    def is_outside(self, point: Floats) -> bool:
        return bool((point < self.limits[:, 0]).any() or (point > self.limits[:, 1]).any())


class SearchedRisk(Risk):
    """The best of some trial points are polished. A subclass says where those lie."""

    has_kinks = False

    def __init__(self) -> None:
        self._minima: dict[Side, list[Minimum]] = {}
        self._starts: dict[Side, list[Minimum]] = {}

    def _copy(self, warm: bool) -> Self:
        """A copy that is to get other data. If `warm`, its searches start from these minima."""
        other = copy.copy(self)
        other._minima, other._starts = {}, self._minima if warm else {}
        return other

    @property
    @abstractmethod
    def trials(self) -> Floats:
        """Points worth a look, one in each row."""

    @abstractmethod
    def is_convex(self, side: Side) -> bool: ...

    @abstractmethod
    def infinite_risk(self, side: Side) -> InputError:
        """The refusal for a risk that is finite nowhere."""

    def roughly(self, point: Floats, side: Side) -> float:
        """As `at`, for a scan or a picture."""
        return self.at(point, side)

    @cached_property
    def steps(self) -> Floats:
        """A typical change in each parameter."""
        return typical_steps(self.trials)

    def local_minima(self, side: Side) -> list[Minimum]:
        if side not in self._minima:
            trials = Trials(self.trials, self.steps, self.limits)
            if side in self._starts:
                starts = np.array([minimum.point for minimum in self._starts[side]])
            else:
                values = np.array([self.roughly(point, side) for point in trials.points])
                if not np.isfinite(values).any():
                    raise self.infinite_risk(side)
                count = 2 * _STARTS if len(self.names) == 1 else _STARTS
                starts = trials.most_promising(values, 1 if self.is_convex(side) else count)
            self._minima[side] = trials.local_minima(partial(self.at, side=side), starts)
        return self._minima[side]

    def minimum(self, side: Side) -> Minimum:
        best = self.local_minima(side)[0]
        if not np.isfinite(best.value):
            raise self.infinite_risk(side)
        if (np.abs(best.point) > _RUNAWAY * (np.abs(self.trials).max(axis=0) + 1)).any():
            raise InputError(
                "The risk keeps falling as a parameter grows, so there is no finite estimate. "
                "Check the loss."
            )
        return best

    def minimisers(self, side: Side) -> Hull:
        least = self.minimum(side).value
        level, close = least + _ROUNDING * abs(least), least + _SEARCH_ERROR * abs(least)
        tied = [point for point, value in self.local_minima(side) if value <= close]
        # Several starts often lead to the same minimum.
        places = {tuple(np.round((p - tied[0]) / self.steps, 5)): p for p in reversed(tied)}
        ends = span([self._flat_around(point, side, level) for point in places.values()])
        # What rounding alone leaves undecided around a smooth minimum is no set.
        ends = np.where(np.diff(ends) > 1e-5 * self.steps[:, None], ends, tied[0][:, None])
        return Hull(ends, self._is_reliable(side, has_flats=side == LOWER))

    def _is_reliable(self, side: Side, has_flats: bool) -> bool:
        """With several parameters a search can stall at a kink, or at the edge of a flat part."""
        return self.is_convex(side) and (len(self.names) == 1 or not (self.has_kinks or has_flats))

    def has_sharp_sublevels(self) -> bool:
        return self._is_reliable(LOWER, has_flats=False)

    def _flat_around(self, point: Floats, side: Side, level: float) -> Floats:
        f, probe = partial(self.at, side=side), 1e-4 * self.steps
        if len(point) == 1:
            nearby = [np.clip(point + sign * probe, *self.limits.T) for sign in (-1, 1)]
            is_alone = all(f(p) > level or (p == point).all() for p in nearby)
        else:
            around = [f(p) for p in point + np.r_[np.diag(self.steps), -np.diag(self.steps)]]
            rise = max((value - level for value in around if level < value < np.inf), default=1)
            level += _SEARCH_ERROR * rise  # Along a kink the search comes only this close.
            tilt = np.cos(np.arange(1, len(point) + 1)) * 1e-7 * rise / self.steps
            is_alone = not any(self._slides(point, side, level, sign * tilt) for sign in (-1, 1))
        if is_alone:
            return np.c_[point, point]
        return sublevel_ends(f, level, point, probe, self.limits)

    def _slides(self, point: Floats, side: Side, level: float, tilt: Floats) -> bool:
        """Whether a slight tilt moves the minimum and leaves the risk as it was."""

        def tilted(p: Floats) -> float:
            return self.at(p, side) + float(tilt @ (p - point))

        moved, _ = polish(tilted, point, self.steps / 50, self.limits)
        is_far = bool((np.abs(moved - point) > 1e-3 * self.steps).any())
        return is_far and self.at((point + moved) / 2, side) <= level

    def within_minimax(self) -> Hull:
        minimax, lower = self.minimum(UPPER), partial(self.at, side=LOWER)
        level = minimax.value + _ROUNDING * abs(minimax.value)
        inside = [p for p, value in self.local_minima(LOWER) if value <= level] or [minimax.point]
        hulls = [sublevel_ends(lower, level, p, self.steps / 8, self.limits) for p in inside]
        return Hull(span(hulls), self.has_sharp_sublevels())
