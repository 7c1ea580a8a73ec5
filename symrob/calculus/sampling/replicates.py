"""A statistic's values on halves of the draws, and the error and the digits that they show."""

import math
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb

from symrob.display.printing import Line, Math
from symrob.inputs.columns import Floats

LEVEL = 0.95  # of the error that is shown beside a value
ROUNDING = 1e-12  # the relative error of a long sum in doubles
_MOST_FAILURES = 0.16  # the share of halves that lie more than one standard error out on a side
_SHORT_TABLE = 20  # rows, as many as one might write by hand
_STEADY_DIGITS = 10  # of a value that is the same on every half


@dataclass(frozen=True, eq=False)
class Replicates:
    """A statistic of `count` draws and its values on `halves` of them, in multiples of `unit`.

    Where a half has no value, it is NaN. A half's squared deviation times `inflation` estimates
    the statistic's variance, with `freedom` degrees of freedom over all of them.
    """

    unit: arb
    value: float
    halves: Floats
    inflation: float
    freedom: float
    count: int
    effective: float
    is_probability: bool = False

    @property
    def is_certain(self) -> bool:
        """Whether other draws would give the same value."""
        return not len(self.halves)

    @property
    def standard_error(self) -> float:
        """It is infinite if the statistic rests on so few draws that halves often have none."""
        if self.is_certain:
            return 0.0
        with np.errstate(all="ignore"):
            deviations = np.abs(self.halves - self.value)
        failed = ~np.isfinite(deviations)
        if failed.mean() > _MOST_FAILURES or self.count == 1:
            return math.inf
        deviations[failed] = deviations[~failed].max()
        error = math.hypot(*deviations) * math.sqrt(self.inflation / len(deviations))
        return error if error > ROUNDING * abs(self.value) else 0.0

    def unseen(self, level: float = LEVEL) -> float:
        """The most probability that states can have, if none of them was drawn."""
        return -math.expm1(math.log1p(-level) / self.effective)

    def interval(self, level: float) -> tuple[float, float]:
        lower, upper = (float(end * self.unit) for end in self._ends(level))
        return lower, upper

    def interval_in_logs(self, level: float) -> tuple[float, float]:
        """For a positive statistic whose error is a factor."""
        with np.errstate(all="ignore"):
            logs = replace(self, value=0, halves=np.log(self.halves / self.value))
            lower, upper = np.exp(logs._ends(level)) * float(self.value * self.unit)
        return float(lower), float(upper)

    def _ends(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        quantile, error = float(stdtrit(self.freedom, (1 + level) / 2)), self.standard_error
        if not self.is_probability or self.is_certain:
            return self.value - quantile * error, self.value + quantile * error
        # The interval of Wilson (1927), for the number of independent trials that has this error.
        p, pseudo = min(self.value, 1), quantile**2
        trials = p * (1 - p) / error**2 if 0 < error < math.inf else self.effective
        centre, total = p * trials + pseudo / 2, trials + pseudo
        reach = math.sqrt(pseudo * trials * p * (1 - p) + pseudo**2 / 4)
        return max((centre - reach) / total, 0), min((centre + reach) / total, 1)

    @cached_property
    def error(self) -> float:
        """How far the 95% interval reaches from the value."""
        return max(abs(end - self.value) for end in self._ends(LEVEL))

    def _decimal(self, x: float) -> Decimal:
        return Decimal((x * self.unit).mid().str(17, radius=False))

    @property
    def _last_place(self) -> Decimal:
        """That of the error's first digit, or of its second if the first is 1 or 2.

        A short table always has the second, so that its own numbers can be recognised.
        """
        divisor = 10 if self.count <= _SHORT_TABLE else 3
        return Decimal(1).scaleb((self._decimal(self.error) / divisor).adjusted())

    @property
    def digits(self) -> int:
        """How many significant digits the error supports, or 1 if it supports none."""
        if not 0 < self.error < math.inf:
            return 1 if self.error else _STEADY_DIGITS
        return max(self._decimal(self.value).adjusted() - self._last_place.adjusted() + 1, 1)

    def brief(self, most: int) -> sp.Expr:
        """The value to the digits that are supported, and to no more than these."""
        digits = min(self.digits, most)
        rounded = Context(digits).plus(self._decimal(self.value))
        is_whole = digits <= rounded.adjusted() + 1 <= _STEADY_DIGITS
        return sp.Integer(int(rounded)) if is_whole else sp.Float(str(rounded), digits)

    def figure(self) -> Line:
        """The value, and its error if that is known."""
        if not 0 < self.error < math.inf:
            rough = Context(self.digits + (self.error > 0)).normalize(self._decimal(self.value))
            return Line("roughly " * (self.error > 0), Math(rough))
        place = self._last_place
        value, error = (self._decimal(x).quantize(place) for x in (self.value, self.error))
        return Line(Math(value), " ± ", Math(error))

    def line(self) -> Line:
        if self.is_certain:
            evidence = "in every state"
        elif self.error == math.inf:
            evidence = f"it rests on too few of the {self.count:,} draws for a Monte Carlo error"
        elif self.error == 0:
            evidence = (
                f"no Monte Carlo error shows in {self.count:,} draws, which may miss states with a "
                f"probability of {self.unseen():.1g}"
            )
        else:
            evidence = f"Monte Carlo, {LEVEL:.0%}"
        return Line(self.figure(), f" ({evidence})")
