"""The geometry of bands around lines, and of the boxes that they contain or meet."""

import heapq
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from symrob.display.progress import progress
from symrob.inputs.columns import Floats

Pair = tuple[Floats, Floats]

# Tables of pairs of boxes are made in parts of 16 MB.
_CHUNK = 1 << 21
# Slopes are first sorted into so many ranges of angle, and the promising ones halved so often.
_RANGES, _HALVINGS = 64, 5
# Ties come in order of slope, so a line can only repeat one of the last few.
_RECENT = 50


class Boxes:
    """Boxes [x_lower, x_upper] × [y_lower, y_upper], with x measured from near its centre."""

    def __init__(self, x: Pair, y: Pair) -> None:
        finite_x, finite_y = (np.r_[pair][np.isfinite(np.r_[pair])] for pair in (x, y))
        self.origin = float(np.median(finite_x)) if len(finite_x) else 0.0
        self.x, self.y = (x[0] - self.origin, x[1] - self.origin), y
        self.height = float(np.abs(finite_y).max(initial=0)) or 1.0
        rise, run = (np.ptp(values) if len(values) else 1 for values in (finite_y, finite_x))
        self.slope_unit = float(rise / (run or 1)) or 1.0
        self.tolerance = 1e-12 * self.height  # the rounding error of a residual

    def corners(self, side: int) -> tuple[Pair, Pair]:
        """For slopes of one sign, (y, x) of the corners with the least and the greatest y - b x."""
        near, far = self.x[::side]
        return (self.y[0], far), (self.y[1], near)

    def residuals(self, slope: float) -> Pair:
        if slope == 0:
            return self.y
        (y0, x0), (y1, x1) = self.corners(1 if slope > 0 else -1)
        return y0 - slope * x0, y1 - slope * x1


def _shortest_covers(lower: Floats, upper: Floats, count: int) -> Pair:
    """For each possible bottom, the lowest top that takes in `count` of the intervals whole."""
    by_lower, by_upper = np.argsort(lower), np.argsort(upper)
    rank = np.argsort(by_upper)
    removed, position, tops = [False] * len(lower), count - 1, []
    for gone in rank[by_lower[: len(lower) - count + 1]].tolist():
        tops.append(position)
        removed[gone] = True
        if gone <= position:
            position += 1
            while position < len(removed) and removed[position]:
                position += 1
    return lower[by_lower[: len(tops)]], upper[by_upper[tops]]


def _width(lower: Floats, upper: Floats, count: int) -> float:
    bottoms, tops = _shortest_covers(lower, upper, count)
    return float((tops - bottoms).min())


def _bound(boxes: Boxes, first: float, last: float, count: int) -> float:
    """No slope between these two gives a thinner band."""
    (a, b), (c, d) = boxes.residuals(first), boxes.residuals(last)
    return _width(np.maximum(a, c), np.minimum(b, d), count)


def thinnest_bands(boxes: Boxes, count: int) -> tuple[float, list[tuple[float, float]]]:
    """The least half-width of a band that contains `count` boxes, and each (height, slope) of one.

    The width is piecewise linear in the slope, with its minima where two lower or two upper
    corners line up. Branch and bound on ranges of slopes leaves few of those to be tried.
    """
    least, tolerance = _width(*boxes.y, count), boxes.tolerance
    widths = {0.0: least}
    for side in (1, -1):
        slopes = _crossings(boxes, side, *_promising(boxes, side, count, least))
        queue = [(0.0, 0, len(slopes))] if len(slopes) else []
        while queue and queue[0][0] <= least + tolerance:
            _, start, stop = heapq.heappop(queue)
            middle = (start + stop) // 2
            widths[float(slopes[middle])] = width = _width(*boxes.residuals(slopes[middle]), count)
            least = min(least, width)
            for a, b in ((start, middle), (middle + 1, stop)):
                if a < b:
                    heapq.heappush(queue, (_bound(boxes, slopes[a], slopes[b - 1], count), a, b))
    lines: list[tuple[float, float]] = []
    for slope in sorted(s for s, width in widths.items() if width <= least + tolerance < np.inf):
        bottoms, tops = _shortest_covers(*boxes.residuals(slope), count)
        for height in np.unique(((bottoms + tops) / 2)[tops - bottoms <= least + tolerance]):
            parallel = (h for h, b in lines[-_RECENT:] if slope - b <= 1e-10 * boxes.slope_unit)
            if not any(abs(height - h) <= 100 * tolerance for h in parallel):
                lines.append((float(height), slope))
    return least / 2, lines


def _promising(boxes: Boxes, side: int, count: int, ceiling: float) -> tuple[float, float]:
    """A range of |slope| outside which there is no thinnest band. One has the width `ceiling`."""
    angles = np.linspace(1e-12, np.pi / 2 - 1e-12, _RANGES + 1)
    ranges = list(pairwise(side * boxes.slope_unit * np.tan(angles)))
    for _ in range(_HALVINGS):
        ceiling = min([ceiling, *(_width(*boxes.residuals(a), count) for a, _ in ranges)])
        ranges = [r for r in ranges if _bound(boxes, *r, count) <= ceiling + boxes.tolerance]
        if len(ranges) > _RANGES:
            break
        ranges = [half for a, b in ranges for half in ((a, (a + b) / 2), ((a + b) / 2, b))]
    return (abs(ranges[0][0]) * (1 - 1e-9), abs(ranges[-1][1]) * (1 + 1e-9)) if ranges else (1, 0)


def _crossings(boxes: Boxes, side: int, least: float, most: float) -> Floats:
    """The slopes of one sign, with sizes in this range, at which two like corners line up."""
    found = [np.empty(0)]
    for y, x in boxes.corners(side) if least <= most else ():
        y, x = (values[np.isfinite(x) & np.isfinite(y)] for values in (y, x))
        for part in np.array_split(np.arange(len(x)), 1 + len(x) ** 2 // _CHUNK):
            with np.errstate(all="ignore"):
                slopes = side * (y[part, None] - y) / (x[part, None] - x)
            found.append(np.unique(slopes[(slopes >= least) & (slopes <= most)]))
    return side * np.unique(np.concatenate(found))


def _covered(starts: Floats, ends: Floats, count: int) -> Pair:
    """Along the last axis: intervals, some empty, whose union is what `count` of these share."""
    return np.sort(starts)[..., count - 1 :], np.sort(ends)[..., : starts.shape[-1] - count + 1]


class MeetingLines:
    """The set of the lines whose band of this half-width meets `count` boxes."""

    def __init__(self, boxes: Boxes, half_width: float, count: int) -> None:
        self._boxes, self._half_width, self._count = boxes, half_width, count
        self._reach = half_width + 2e-14 * boxes.height

    def intercepts(self, slope: float) -> Floats:
        """Those at one slope, as rows (lower, upper) that may overlap."""
        lower, upper = self._boxes.residuals(slope)
        reach = self._half_width + self._boxes.tolerance
        starts, ends = _covered(lower - reach, upper + reach, self._count)
        return np.c_[starts, ends][starts <= ends] - slope * self._boxes.origin

    def slopes(self) -> tuple[float, float]:
        return self._vertices[:, 2].min() + 0.0, self._vertices[:, 2].max() + 0.0

    @np.errstate(invalid="ignore")
    def heights(self, points: Floats) -> Floats:
        """Two rows: the least and the greatest height of any of the lines over each point."""
        (y, x, slope), origin = self._vertices.T, self._boxes.origin
        ends = np.empty((2, len(points)))
        for k, run in enumerate(points[:, None] - origin - x):
            rise = np.nan_to_num(slope * run, posinf=np.inf, neginf=-np.inf)
            stays = np.isinf(y) | (np.abs(run) < 1e-13 * (abs(x) + abs(origin)))
            heights = np.where(stays, y, y + rise)
            ends[:, k] = heights.min(), heights.max()
        return ends

    @cached_property
    def _vertices(self) -> Floats:
        """Lines that span the set's closed hull. A row (y, x, b) has the slope b through (x, y).

        The set's boundary runs along lines on which the band just touches a corner. Each of those
        is followed, and the ends of its stretches inside the set are kept. b may be infinite.
        """
        boxes = self._boxes
        starts, ends = _covered(boxes.y[0] - self._reach, boxes.y[1] + self._reach, self._count)
        found = [(y, 0.0, 0.0) for y in np.r_[starts[starts <= ends], ends[starts <= ends]]]
        with progress(4 * len(boxes.x[0]), "corners") as advance:
            for side in (1, -1):
                for sign, (y, x) in zip((-1, 1), boxes.corners(side), strict=True):
                    finite = np.isfinite(x) & np.isfinite(y)
                    if np.count_nonzero(~finite) >= self._count:
                        found += [(sign * np.inf, 0, 0), (sign * np.inf, 0, side * np.inf)]
                    pivots = np.c_[y + sign * self._half_width, x][finite]
                    for part in np.array_split(pivots, 1 + len(pivots) * len(y) * 8 // _CHUNK):
                        found += self._extreme_turns(side, part)
                        advance(len(part))
        return np.array(found)

    def _extreme_turns(self, side: int, pivots: Floats) -> Iterator[tuple[float, float, float]]:
        """Through each (y, x), the flattest and the steepest line of the set with this sign."""
        starts, ends = _covered(*self._slopes_that_meet(side, pivots), self._count)
        inside = (starts <= ends) & (starts < np.inf) & (ends > 1e-11 * self._boxes.slope_unit)
        for k in np.flatnonzero(inside.any(axis=1)):
            for size in (starts[k, inside[k]][0], ends[k, inside[k]][-1]):
                yield pivots[k, 0], pivots[k, 1], side * size

    @np.errstate(all="ignore")
    def _slopes_that_meet(self, side: int, pivots: Floats) -> Pair:
        """For lines through each (y, x): the range of |slope| at which the band meets each box."""
        shape = len(pivots), len(self._boxes.x[0])
        first, last = np.zeros(shape), np.full(shape, np.inf)
        for sign, (y, x) in zip((1, -1), self._boxes.corners(side), strict=True):
            # The band must reach the corner: |slope| * rate >= gap.
            rate, gap = sign * side * (x - pivots[:, 1:]), sign * (y - pivots[:, :1]) - self._reach
            limit, binding = gap / rate, np.isfinite(x) & np.isfinite(y)
            first = np.where(binding & (rate > 0), np.maximum(first, limit), first)
            last = np.where(binding & (rate < 0), np.minimum(last, limit), last)
            last[binding & (rate == 0) & (gap > 0)] = -1
        empty = first > last
        return np.where(empty, np.inf, first), np.where(empty, np.inf, last)
