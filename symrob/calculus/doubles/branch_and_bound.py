"""Where the greatest value of a weighted mean can lie, by branch and bound in doubles.

The tests are those of Hansen (1979): against the best value so far, and of monotonicity. The
bounds come from the mean value form (Moore, 1966).
"""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symrob.calculus.ball.balls import check_time
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.expressions import enclosures
from symrob.calculus.doubles.expressions.enclosures import Encloser, slope_of, switches_of
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.errors import PrecisionError

# Nothing beyond this is looked at. Its tenth power is still a double.
HORIZON = 1e30

# Sums that differ by this share of their terms' size are equal to within rounding.
_ROUNDING = 1e-13
# Wide intervals are cut evenly in asinh(x / _UNIT): by orders of magnitude, down to this one.
_UNIT = 1e-9
_NARROWEST = 2.0**-34  # as a share of the interval's distance from 0
_FEW = 16  # integers, which are cheap enough to try one by one
_POOLS = 1000  # so many boxes of neighbouring points are cheap to bound, and yet narrow
_SPLIT = 10  # parts of a pool that holds a switch: three rounds then set a million points apart
# The work after which a search gives up, in intervals and in intervals times boxes.
_MAX_INTERVALS, _MAX_EVALUATIONS = 12_000, 400_000_000
_CHUNK = 30_000  # doubles in one array, so that a few of them stay in the processor's cache


class WeightedBoxes(NamedTuple):
    """A distribution, as the probabilities of small boxes or of points."""

    boxes: Mapping[sp.Symbol, Enclosure]
    masses: Doubles


class Zone(NamedTuple):
    """An interval that the bounds could not rule out. It is `width` of the finest ones wide."""

    lower: float
    upper: float
    width: int
    ceiling: float


class Maximum(NamedTuple):
    """The greatest value is at least `floor`, and is reached in the `zones` or at their ends."""

    zones: list[Zone]
    floor: float


class WeightedMean:
    """x -> the mean of an expression over weighted boxes, with bounds on any interval of x."""

    def __init__(self, expression: sp.Expr, variable: sp.Symbol, weighted: WeightedBoxes) -> None:
        self.variable, (self.boxes, self._masses) = variable, weighted
        self._expression = enclosures.in_primitives(expression, variable)
        self._slope = slope_of(self._expression, variable)
        self._jumps = switches_of(self._expression, variable)
        # A kink is a jump in the slope.
        self.switches = list(dict.fromkeys([*self._jumps, *switches_of(self._slope, variable)]))
        self._fixed: dict[sp.Expr, Enclosure] = {}
        self._located: dict[tuple[tuple[float, float], bool], Maximum] = {}
        self._tolerance = _ROUNDING + abs(self._masses.sum() - 1)

    def _over(self, lower: Doubles | float, upper: Doubles | float, snap: bool = False) -> Encloser:
        start = np.reshape(lower, (-1, 1))
        span = Enclosure(start, start if upper is lower else np.reshape(upper, (-1, 1)))
        return Encloser(self.variable, span, self._fixed, self.boxes, snap)

    def _mean(self, values: Doubles) -> Doubles:
        values = np.atleast_2d(values)
        with np.errstate(all="ignore"):
            return values[:, 0] if values.shape[1] == 1 else values @ self._masses

    def _rounded_out(self, terms: Enclosure) -> tuple[float, float]:
        slack = self._tolerance * self._mean(terms.size)[0]
        return self._mean(terms.lower)[0] - slack, self._mean(terms.upper)[0] + slack

    def value(self, x: float) -> tuple[float, float]:
        """Bounds at a point. They are NaN where the mean is not defined."""
        return self._rounded_out(self._over(x, x, snap=True).of(self._expression))

    def slope(self, x: float) -> tuple[float, float]:
        return self._rounded_out(self._over(x, x).of(self._slope))

    def is_flat(self, lower: float, upper: float) -> bool:
        """Whether the slopes cancel, which is more than that they are too small for a double."""
        return bool(self._is_flat(self._over(lower, upper).of(self._slope))[0])

    def _is_flat(self, slopes: Enclosure) -> Flags:
        net = np.maximum(-self._mean(slopes.lower), self._mean(slopes.upper))
        return np.isfinite(net) & (net <= self._tolerance * self._mean(slopes.size))

    def resolves(self, zone: Zone) -> bool:
        """Whether the expression varies more from box to box than it does within them."""
        middle = (zone.lower + zone.upper) / 2
        terms = self._over(middle, middle).of(self._expression)
        with np.errstate(all="ignore"):
            within = self._mean(terms.upper - terms.lower - self._tolerance * terms.size)
            between = self._mean(np.abs(terms.upper - self._mean(terms.upper)))
        return not within[0] > between[0] / 3

    def switching(self, switch: sp.Expr, lower: float, upper: float) -> Flags:
        """The boxes in which a switch may change between the two ends."""
        steps = self._over(lower, upper).of(switch)
        return np.broadcast_to(steps.lower < steps.upper, (1, len(self._masses)))[0]

    def _bounds(self, lower: Doubles, upper: Doubles, middle: Doubles) -> tuple[NDArray, ...]:
        """For each interval: a ceiling, a floor at its middle, a direction, and if it is settled.

        The direction is 1 or -1 if the mean is monotone there, or else 0. Cutting a settled
        interval further would teach nothing.
        """
        check_time()
        over, mean = self._over(lower, upper).of, self._mean
        values, slopes = over(self._expression), over(self._slope)
        central = self._over(middle, middle).of(self._expression)
        jumps = np.zeros((len(lower), 1), bool)
        for switch in self._jumps:
            jumps = jumps | (over(switch).lower < over(switch).upper)
        is_smooth = ~jumps.any(axis=1)
        if not is_smooth.all():
            slopes = Enclosure(*(np.where(jumps, 0.0, end) for end in slopes))
        least, most = mean(slopes.lower), mean(slopes.upper)
        # By the mean value theorem where nothing jumps, so that the terms' slopes can cancel.
        climb = np.maximum(most * (upper - middle), least * (lower - middle))
        tight = mean(np.where(jumps, values.upper, central.upper)) + climb
        plain = mean(values.upper)
        ceiling = np.where(tight < plain, tight, plain)
        bottom, top = mean(central.lower), mean(central.upper)
        slack = np.nan_to_num(self._tolerance * mean(central.size), posinf=0.0)
        rounding = self._tolerance * mean(slopes.size)
        rises = (least > rounding) | ((least == 0) & (most > 0) & (len(self.switches) == 0))
        falls = (most < -rounding) | ((most == 0) & (least < 0) & (len(self.switches) == 0))
        is_tight = np.isfinite(top - bottom) & (ceiling - top <= top - bottom + slack)
        is_settled = (is_smooth & self._is_flat(slopes)) | is_tight
        # Where the mean has no value there is nothing to find.
        ceiling = np.where(np.isnan(plain), -np.inf, ceiling + slack)
        floor = np.where(np.isnan(bottom), -np.inf, bottom - slack)
        return ceiling, floor, is_smooth * (1.0 * rises - falls), is_settled

    def locate_maximum(self, start: float, stop: float, whole: bool) -> Maximum:
        """Rule out all of an interval but a few zones. With `whole`, only integers count."""
        key = (max(start, -HORIZON), min(stop, HORIZON)), whole
        if key not in self._located:
            self._located[key] = self._narrowed(self._on_pools(*key), *key)
        return self._located[key]

    def _on_pools(self, ends: tuple[float, float], whole: bool) -> Maximum:
        """Many points on a line are first pooled, and then set apart where a switch matters."""
        found, count = Maximum([Zone(*ends, 1, np.inf)], -np.inf), len(self._masses)
        is_many = count >= 4 * _POOLS and len(self.boxes) == 1
        if not (is_many and enclosures.is_bounded_soundly(self._expression)):
            return found
        ((symbol, (points, upper)),) = self.boxes.items()
        if points is not upper:
            return found
        order = np.argsort(points)
        points, masses = points[order], self._masses[order]
        starts = np.arange(0, count, count // _POOLS)
        with suppress(PrecisionError):
            while len(starts) < count / 2:
                stops = np.r_[starts[1:], count]
                boxes = {symbol: Enclosure(points[starts], points[stops - 1])}
                pooled = copy(self)
                pooled.boxes, pooled._masses = boxes, np.add.reduceat(masses, starts)
                pooled._fixed = {}
                found = pooled._narrowed(found, ends, whole)
                split = np.zeros(len(starts), bool)
                for switch, zone in product(self.switches, found.zones):
                    split |= pooled.switching(switch, zone.lower, zone.upper) & switch.has(symbol)
                split &= points[starts] < points[stops - 1]
                if not split.any():
                    break
                stride = np.maximum((stops - starts) // _SPLIT, 1)
                finer = map(np.arange, starts[split], stops[split], stride[split])
                starts = np.unique(np.concatenate([starts, *finer]))
        return found

    def _narrowed(self, earlier: Maximum, ends: tuple[float, float], whole: bool) -> Maximum:
        if not earlier.zones:
            return earlier
        count = len(self._masses)
        # Few rounds of many parts spare Python's overhead, and many of few spare arithmetic.
        parts, stride = 2 if count > _CHUNK / 4 else 4, max(_CHUNK // count, 1)
        lower, upper, *_ = np.array(earlier.zones).T
        lower, upper = cut(lower, upper, parts, whole)
        floor, kept, spent = earlier.floor, [], 0
        while len(lower):
            spent += len(lower)
            if spent > min(_MAX_INTERVALS, _MAX_EVALUATIONS / count):
                raise PrecisionError(
                    "The expected utility could not be bounded closely enough to find its maximum: "
                    "it oscillates, or is too flat. Narrow the actions, or list some, with among=."
                )
            middle = np.floor((lower + upper) / 2) if whole else (lower + upper) / 2
            with np.errstate(all="ignore"):
                rows = (slice(k, k + stride) for k in range(0, len(lower), stride))
                chunks = [self._bounds(lower[k], upper[k], middle[k]) for k in rows]
            ceiling, floors, direction, is_settled = map(np.concatenate, zip(*chunks, strict=True))
            floor = max(floor, floors.max())
            # A monotone interval hands its best point on to its neighbour, if it has one.
            rises, falls = direction > 0, direction < 0
            handed_on = (rises & (upper < ends[1])) | (falls & (lower > ends[0]))
            alive = (ceiling >= floor) & (ceiling > -np.inf)
            scale = np.maximum(np.maximum(-lower, upper), _UNIT)
            done = is_settled | (upper - lower <= _NARROWEST * scale)
            if whole:
                # Integers are taken one by one, unless they are many and all as good.
                done = (lower == upper) | (done & ~rises & ~falls & (upper - lower > _FEW))
                lower, upper = np.where(rises, upper, lower), np.where(falls, lower, upper)
            else:
                alive &= ~handed_on
            kept.append(np.c_[lower, upper, ceiling][alive & done])
            lower, upper = cut(lower[alive & ~done], upper[alive & ~done], parts, whole)
        survivors = np.concatenate(kept)
        return Maximum(_zones(survivors[survivors[:, 2] >= floor], ends, whole), float(floor))


def cut(lower: Doubles, upper: Doubles, parts: int, whole: bool) -> tuple[Doubles, Doubles]:
    """The parts of each interval in turn. A wide one is cut by orders of magnitude."""
    even = np.linspace(lower, upper, parts + 1, axis=1)
    first, last = np.arcsinh(lower / _UNIT), np.arcsinh(upper / _UNIT)
    graded = _UNIT * np.sinh(np.linspace(first, last, parts + 1, axis=1))
    is_wide = upper - lower > np.minimum(np.abs(lower), np.abs(upper))
    edges = np.where(is_wide[:, None], graded, even)
    edges[:, 0], edges[:, -1] = lower, upper
    if not whole:
        return edges[:, :-1].ravel(), edges[:, 1:].ravel()
    starts, stops = np.floor(edges[:, :-1]) + 1, np.floor(edges[:, 1:])
    starts[:, 0], stops[:, :-1] = lower, np.minimum(stops[:, :-1], upper[:, None] - 1)
    starts[:, 1:] = stops[:, :-1] + 1
    return starts[starts <= stops], stops[starts <= stops]


def _zones(intervals: Doubles, ends: tuple[float, float], whole: bool) -> list[Zone]:
    zones: list[Zone] = []
    for lower, upper, ceiling in intervals[np.argsort(intervals[:, 0])].tolist():
        # A little more on each side keeps a peak or a kink off the zone's ends.
        margin = 0.0 if whole else min((upper - lower) / 8, 2.0**-10 * min(abs(lower), abs(upper)))
        margin = margin or (not whole) * _NARROWEST * _UNIT
        zone = Zone(max(lower - margin, ends[0]), min(upper + margin, ends[1]), 1, ceiling)
        while zones:
            last = zones[-1]
            # A zone's fringes come in shreds, so small gaps are bridged.
            bridge = 1 if whole else 4 * min(zone.upper - zone.lower, last.upper - last.lower)
            if zone.lower - last.upper > bridge:
                break
            hull = min(last.lower, zone.lower), max(last.upper, zone.upper)
            zone = Zone(*hull, last.width + zone.width, max(last.ceiling, zone.ceiling))
            zones.pop()
        zones.append(zone)
    return zones
