"""A regression's values at the rows, and whether they differ from a constant by more than noise."""

import math
from typing import NamedTuple

import numpy as np

from symrob.inputs.columns import Floats

# What a fit must explain beyond the price of its terms, in units of the noise's variance. Noise
# alone does so about once in 10,000 tries, and a line must have a slope of 4.4 standard errors.
EVIDENCE = 16.0
_INTERPOLATED = 1e-9  # A row whose leverage is this close to 1 is fitted by itself alone.
_LEADING_ROWS = 12  # So many of the largest fitted values count as equal in the test.
_LEAST_VARIANCE = 1e-30  # that of an exact fit


class Fit(NamedTuple):
    """The fitted `values`, each row's `leverage`, and the `price` of the terms that were chosen."""

    values: Floats
    leverage: Floats
    price: float

    def misses(self, response: Floats) -> Floats:
        """The error in predicting each row of a centred response from the others (Allen, 1974)."""
        rest = 1 - self.leverage
        misses: Floats = np.divide(
            response - self.values, rest, out=response.copy(), where=rest > _INTERPOLATED
        )
        return misses

    def strength(self, response: Floats, shares: Floats) -> float:
        """How plainly the response follows the fit, as a squared normal score for independent rows.

        The variance is the greater of the pooled one and the sandwich of MacKinnon and White
        (1985). The first misses a noise that grows with the input. The second is unsteady where
        few rows decide, so none may stand out, and Student's law allows for their number.
        """
        sizes, place = np.abs(self.values), max(len(shares) - _LEADING_ROWS, 0)
        reach = np.partition(sizes, place)[place] or sizes.max()
        scores = shares * centred(np.clip(self.values, -reach, reach), shares)
        if (explained := float(scores @ response)) <= 0:
            return 0.0
        spread, squares = (scores / explained) ** 2, self.misses(response) ** 2
        total = float(spread.sum())
        variance = max(float(spread @ squares), total * float(shares @ squares), _LEAST_VARIANCE)
        freedom = max(total**2 / float(spread @ spread) - 1, 1)
        # Wallace's (1959) approximation, for what is left once the terms are paid for.
        return min(1 / variance, self.price) + freedom * math.log1p(
            max(1 / variance - self.price, 0) / freedom
        )


def centred(values: Floats, shares: Floats) -> Floats:
    return values - shares @ values


def within(values: Floats, shares: Floats, mean: float, lower: float, upper: float) -> Floats:
    """The values cut off at two bounds, and drawn towards one of them until they have this mean."""
    values = np.clip(values, lower, upper)
    excess = float(shares @ values) - mean
    end = lower if excess > 0 else upper
    room = excess + mean - end
    return values - (values - end) * (excess / room) if room else values
