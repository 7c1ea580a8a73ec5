"""Interval arithmetic on arrays of doubles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Doubles, Flags

# An exponential that underflows is below this, and is never taken for 0.
UNDERFLOW = 1e-200


class Enclosure(NamedTuple):
    """Bounds on the real values in each box. Both are NaN where there are none."""

    lower: Doubles
    upper: Doubles

    @classmethod
    def at(cls, points: Doubles | float) -> Enclosure:
        values = np.asarray(points, dtype=float)
        return cls(values, values)

    @property
    def size(self) -> Doubles:
        """The greatest absolute value."""
        return (
            np.abs(self.lower) if self.lower is self.upper else np.maximum(-self.lower, self.upper)
        )

    @property
    def holds_zero(self) -> Flags:
        return (self.lower <= 0) & (self.upper >= 0)
