"""Running any formula again on some of the rows of its draws."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from symrob.calculus.sampling.chains import Mixing


class Simulation(Protocol):
    @property
    def count(self) -> int:
        """The number of draws."""

    @property
    def effective(self) -> float:
        """How many draws of equal weight they are worth."""

    @property
    def concentration(self) -> float:
        """How far a few large weights decide their variance."""


@dataclass(eq=False)
class Subsample:
    """While it is active, draws consist of the rows that are `kept`, counted in chain order.

    If that is None they are whole, and `columns_read` records how each column that the formula
    reads mixes, and the simulation that it belongs to.
    """

    kept: NDArray[np.bool_] | None = None
    columns_read: dict[Mixing, Simulation] = field(default_factory=dict)

    @contextmanager
    def active(self) -> Iterator[Subsample]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)


_active: ContextVar[Subsample | None] = ContextVar("subsample", default=None)


def active_subsample() -> Subsample | None:
    return _active.get()
