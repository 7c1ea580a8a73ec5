"""Sums over draws whose weights are tilted by exp(t x), as functions of t."""

import math

import numpy as np

from symrob.errors import PrecisionError
from symrob.inputs.columns import Floats

_ZERO = 1e-12  # The positive and the negative terms balance to within the rounding of a long sum.
_MOST_STEPS = 5000  # A simple zero takes about ten, and a near miss some hundreds.


def tilted(x: Floats, masses: Floats, t: float) -> Floats:
    """masses * exp(t x), up to a constant."""
    exponents = np.where(masses > 0, t * x, -np.inf)
    with np.errstate(under="ignore"):
        return masses * np.exp(exponents - exponents.max())


class TiltedSum:
    """Σ terms * exp(t x).

    The logarithms of its positive and its negative part are convex in t. So their slopes at the
    ends of a step bound those within it, and no zero is stepped over.
    """

    def __init__(self, x: Floats, terms: Floats) -> None:
        centred = x - np.median(x)
        self._spread = float(centred.std()) or 1.0
        self._gains, self._losses = (
            (centred[side], np.log(np.abs(terms[side]))) for side in (terms > 0, terms < 0)
        )

    def is_negative(self, t: float) -> bool:
        return _log_sum(*self._gains, t)[0] - _log_sum(*self._losses, t)[0] < -_ZERO

    def first_zero(self, start: float, stop: float) -> float | None:
        """Where it first turns negative on the way from `start`, at which it is not, to `stop`."""
        if not len(self._losses[0]) or start == stop:
            return None
        direction, t, trial = math.copysign(1, stop - start), start, 1 / self._spread
        for _ in range(_MOST_STEPS):
            (gain, rise), (loss, fall) = _log_sum(*self._gains, t), _log_sum(*self._losses, t)
            if gain - loss <= _ZERO and direction * (fall - rise) > 0 or gain - loss < -_ZERO:
                return t
            if (remaining := direction * (stop - t)) <= 0:
                return None
            step = min(trial, remaining)
            steepest = direction * (_log_sum(*self._losses, t + direction * step)[1] - rise)
            if steepest > 0:
                step = min(step, max(gain - loss, _ZERO) / steepest)
            if t == (t := stop if step == remaining else t + direction * step):
                return t
            trial = 2 * step
        raise PrecisionError(
            "The margin stays too close to 0 to tell where it changes sign. Simulate more."
        )


def _log_sum(x: Floats, logs: Floats, t: float) -> tuple[float, float]:
    """log Σ exp(logs + t x), and its slope in t."""
    if not len(x):
        return -math.inf, 0.0
    exponents = logs + t * x
    with np.errstate(under="ignore"):
        terms = np.exp(exponents - (top := exponents.max()))
    total = terms.sum()
    return float(top + math.log(total)), float(terms @ x / total)
