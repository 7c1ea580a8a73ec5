"""The coordinate t in which an unknown is scanned and integrated: it runs over the whole line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature.rewriting import rebuilt
from symrob.calculus.doubles import Doubles

type Columns = dict[sp.Symbol, Doubles]

MOST_LOG = 700.0  # the largest logarithm of a distance that is still a double
_MAX_DEGREE = 6  # of a polynomial that is searched for a root at an end
_ROUNDING = 2.0**-50


def _both_sides(*distances: float) -> Doubles:
    return np.r_[-np.array(distances[::-1]), 0, distances]


# Where to look first, and where else if a function is still rising at the end of that.
_LINE_SCAN = _both_sides(0.5, 1, 1.7, 2.8, 4.5, 7.5, 13, 25, 50, 120, 400, 2e3, 2e4, 1e6, 1e9, 1e13)
_LOG_SCAN = _both_sides(0.5, 1, 1.6, 2.3, 3.1, 4, 5.2, 7, 9.5, 13, 19, 30)
_FAR_LINE, _FAR_LOG = np.array([1e19, 1e30, 1e50, 1e90]), np.array([45.0, 70, 120, 210])


@dataclass(frozen=True)
class Axis:
    """t is the unknown itself on a line, its logarithm on a half-line, and else its log odds.

    A pole at an end thus becomes a tail. Where 0 is inside, t is 0 there, which keeps its digits.
    """

    variable: sp.Symbol
    lower: float
    upper: float

    @property
    def is_line(self) -> bool:
        return bool(np.isinf(self.lower) and np.isinf(self.upper))

    @property
    def scan(self) -> Doubles:
        return _LINE_SCAN if self.is_line else _LOG_SCAN

    @property
    def far_scan(self) -> Doubles:
        return _FAR_LINE if self.is_line else _FAR_LOG

    @cached_property
    def gaps(self) -> tuple[sp.Symbol, sp.Symbol]:
        """Symbols for the distances from the two ends, which a subtraction would round."""
        above, below = (sp.Symbol(f"{self.variable!r} {side}", positive=True) for side in "><")
        return above, below

    @cached_property
    def _odds(self) -> tuple[float, float]:
        """The distances from the point t = 0 to the ends, with 1 for an infinite one."""
        if not self.lower < 0 < self.upper:
            return 1.0, 1.0
        below, above = (abs(end) if np.isfinite(end) else 1.0 for end in (self.lower, self.upper))
        return below, above

    def placed(self, t: Doubles) -> tuple[Columns, Doubles | float]:
        """The unknown and its gaps, and the logarithm of dx/dt."""
        if self.is_line:
            return {self.variable: t}, 0.0
        (a, b), lower, upper = self._odds, self.lower, self.upper
        holds_zero, t = lower < 0 < upper, np.clip(t, -MOST_LOG, MOST_LOG)
        if np.isinf(upper):
            gap = a * np.exp(t)
            x = a * np.expm1(t) if holds_zero else lower + gap
            return {self.variable: x, self.gaps[0]: gap}, t + np.log(a)
        if np.isinf(lower):
            gap = b * np.exp(-t)
            x = -b * np.expm1(-t) if holds_zero else upper - gap
            return {self.variable: x, self.gaps[1]: gap}, np.log(b) - t
        odds, width = a / b * np.exp(t), upper - lower
        above, below = width / (1 + 1 / odds), width / (1 + odds)
        x = np.where(t < 0, lower + above, upper - below)
        if holds_zero:
            x = np.where(np.abs(t) < 1, a * np.expm1(t) / (1 + odds), x)
        columns = {self.variable: x, self.gaps[0]: above, self.gaps[1]: below}
        return columns, np.log(above * (below / width))

    def coordinate(self, x: Doubles) -> Doubles:
        """The t of each x, or nan if that is not inside."""
        t, (a, b) = x, self._odds
        if not self.is_line:
            t = np.zeros_like(x)
            for side, end, unit in ((1, self.lower, a), (-1, self.upper, b)):
                if np.isfinite(end):
                    holds_zero = self.lower < 0 < self.upper
                    gap = np.log(side * (x - end) / unit)
                    is_near = holds_zero & (np.abs(x) < unit / 2)
                    t += side * np.where(is_near, np.log1p(side * x / unit), gap)
        return np.where(np.isfinite(t), t, np.nan)

    def with_gaps(self, expression: sp.Expr) -> sp.Expr:
        """With a gap as a factor of each polynomial that vanishes at an end, such as 1 - x."""
        x, replaced = self.variable, {}
        ends = [
            (end, side * gap)
            for end, side, gap in zip((self.lower, self.upper), (1, -1), self.gaps, strict=True)
            if end and np.isfinite(end)
        ]
        for total in expression.atoms(sp.Add) if ends else ():
            terms = [term.as_coeff_exponent(x) for term in total.args]
            if not all(c.is_number and n.is_Integer and 0 <= n <= _MAX_DEGREE for c, n in terms):
                continue
            powers, factors = np.zeros(_MAX_DEGREE + 1), []
            for coefficient, degree in terms:
                powers[-1 - int(degree)] += float(coefficient)
            for end, gap in ends:
                size = np.polyval(np.abs(powers), abs(end))
                if np.isfinite(size) and abs(np.polyval(powers, end)) < _ROUNDING * size:
                    powers = np.polydiv(powers, [1, -end])[0]
                    factors.append(gap)
            if factors:
                rest = sp.Add(*(sp.Rational(c) * x**n for n, c in enumerate(powers[::-1])))
                replaced[total] = sp.Mul(rest, *factors)
        return rebuilt(expression, replaced)
