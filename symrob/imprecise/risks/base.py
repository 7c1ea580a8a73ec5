"""What a rule may ask of a risk, whatever the loss and the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles.search import Minimum
from symrob.errors import InputError
from symrob.inputs.columns import Floats

Names = Sequence[Hashable]
# From other weights for the rows, each parameter's (lower, upper).
Refit = Callable[[Floats], Floats]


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


def unlimited(count: int) -> Floats:
    return np.tile([-np.inf, np.inf], (count, 1))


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
        return unlimited(len(attained))

    def has_sharp_sublevels(self) -> bool:
        """Whether `within_minimax` finds all of its set."""
        return True

    def rounding(self, point: Floats, side: Side) -> float:
        """How much the risk may owe to the last digits of the parameters."""
        return 0.0

    def is_outside(self, point: Floats) -> bool:
        return bool((point < self.limits[:, 0]).any() or (point > self.limits[:, 1]).any())
