"""The geometry of bands around lines, and of the boxes that they contain or meet."""

import heapq
from typing import Any

import numpy as np

from symrob.display.progress import progress

Array = Any

_CHUNK = 1 << 21


class Boxes:
    """Boxes [x_lower, x_upper] × [y_lower, y_upper], with x measured from near its centre."""

    def __init__(self, x: tuple[Array, Array], y: tuple[Array, Array]) -> None:
        finite_x, finite_y = (np.r_[pair][np.isfinite(np.r_[pair])] for pair in (x, y))
        self.origin = float(np.median(finite_x)) if len(finite_x) else 0.0
        self.x, self.y = (x[0] - self.origin, x[1] - self.origin), y
        self.height = float(np.abs(finite_y).max(initial=0)) or 1.0
        self.slope_unit = (np.ptp(finite_y) if len(finite_y) else 1) / (
            (np.ptp(finite_x) if len(finite_x) else 0) or 1
        ) or 1.0

    def edges(self, side: int) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """For slopes of one sign, (y, x) of the corners with the least and the greatest y - b x."""
        near, far = self.x[::side]
        return (self.y[0], far), (self.y[1], near)

    def residuals(self, slope: float) -> tuple[Array, Array]:
        if slope == 0:
            return self.y
        (y0, x0), (y1, x1) = self.edges(1 if slope > 0 else -1)
        return y0 - slope * x0, y1 - slope * x1


def shortest_covers(lower: Array, upper: Array, count: int) -> tuple[Array, Array]:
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


def _width(lower: Array, upper: Array, count: int) -> float:
    bottoms, tops = shortest_covers(lower, upper, count)
    return float((tops - bottoms).min())


def thinnest_bands(boxes: Boxes, count: int) -> tuple[float, list[tuple[float, float]]]:
    """The least half-width of a band that contains `count` boxes, and each (height, slope) of one.

    The width is piecewise linear in the slope, with its minima where two lower or two upper
    corners line up. Branch and bound on ranges of slopes leaves few of those to be tried.
    """
    tolerance = 1e-12 * boxes.height
    best = {0.0: _width(*boxes.y, count)}
    for side in (1, -1):
        corners = boxes.edges(side)
        slopes = _crossings(corners, side, *_promising(boxes, side, count, best, tolerance))
        queue = [(0.0, 0, len(slopes))] if len(slopes) else []
        while queue and queue[0][0] <= min(best.values()) + tolerance:
            _, start, stop = heapq.heappop(queue)
            middle = (start + stop) // 2
            _try(boxes, slopes[middle], count, best, tolerance)
            for first, last in ((start, middle), (middle + 1, stop)):
                if first < last:
                    heapq.heappush(
                        queue, (_bound(boxes, slopes[first], slopes[last - 1], count), first, last)
                    )
    least = min(best.values())
    lines: list[tuple[float, float]] = []
    for slope in sorted(
        s for s, width in best.items() if width <= least + tolerance and np.isfinite(width)
    ):
        bottoms, tops = shortest_covers(*boxes.residuals(slope), count)
        for height in (
            np.unique(((bottoms + tops) / 2)[tops - bottoms <= least + tolerance])
            if np.isfinite(least)
            else ()
        ):
            if not any(
                abs(height - h) <= 100 * tolerance and abs(slope - b) <= 1e-10 * boxes.slope_unit
                for h, b in lines[-50:]
            ):
                lines.append((float(height), float(slope)))
    return least / 2, lines


def _try(
    boxes: Boxes, slope: float, count: int, best: dict[float, float], tolerance: float
) -> None:
    width = _width(*boxes.residuals(slope), count)
    if width <= min(best.values()) + tolerance:
        best[float(slope)] = width


def _bound(boxes: Boxes, first: float, last: float, count: int) -> float:
    """No slope between these two gives a thinner band."""
    (a, b), (c, d) = boxes.residuals(first), boxes.residuals(last)
    return _width(np.maximum(a, c), np.minimum(b, d), count)


def _promising(
    boxes: Boxes, side: int, count: int, best: dict[float, float], tolerance: float
) -> tuple[float, float]:
    """A range of |slope| outside which there is no thinnest band."""
    edges = boxes.slope_unit * np.tan(np.linspace(1e-12, np.pi / 2 - 1e-12, 65))
    ranges, ceiling = list(zip(edges, edges[1:], strict=False)), min(best.values())
    for _ in range(5):
        ceiling = min([ceiling, *(_width(*boxes.residuals(side * a), count) for a, _ in ranges)])
        ranges = [
            (a, b)
            for a, b in ranges
            if _bound(boxes, side * a, side * b, count) <= ceiling + tolerance
        ]
        if len(ranges) > 64:
            break
        ranges = [half for a, b in ranges for half in ((a, (a + b) / 2), ((a + b) / 2, b))]
    return (ranges[0][0] * (1 - 1e-9), ranges[-1][1] * (1 + 1e-9)) if ranges else (1.0, 0.0)


def _crossings(corners: Any, side: int, least: float, most: float) -> Array:
    found = [np.empty(0)]
    for y, x in corners if least <= most else ():
        y, x = (values[np.isfinite(x) & np.isfinite(y)] for values in (y, x))
        for part in np.array_split(np.arange(len(x)), 1 + len(x) ** 2 // _CHUNK):
            with np.errstate(all="ignore"):
                slopes = side * (y[part, None] - y) / (x[part, None] - x)
            found.append(np.unique(slopes[(slopes >= least) & (slopes <= most)]))
    return side * np.unique(np.concatenate(found))


def covered(starts: Array, ends: Array, count: int) -> tuple[Array, Array]:
    """Along the last axis: intervals, some empty, whose union is what `count` of these share."""
    size = starts.shape[-1]
    return np.sort(starts)[..., count - 1 :], np.sort(ends)[..., : size - count + 1]


def corners_of_met(boxes: Boxes, half_width: float, count: int) -> Array:
    """Points that span the closed hull of the lines whose band meets `count` boxes.

    The set's boundary runs along lines on which the band just touches a corner. Each of those is
    followed, and the ends of its stretches inside the set are kept. A row (y, x, b) is the line of
    slope b through (x, y); b may be infinite.
    """
    reach = half_width + 2e-14 * boxes.height
    starts, ends = covered(boxes.y[0] - reach, boxes.y[1] + reach, count)
    level = np.r_[starts[starts <= ends], ends[starts <= ends]]
    found = [np.c_[level, np.zeros((len(level), 2))]]
    with progress(4 * len(boxes.x[0]), "corners") as advance:
        for side in (1, -1):
            (y0, x0), (y1, x1) = boxes.edges(side)
            for sign, y, x in ((-1, y0, x0), (1, y1, x1)):
                finite = np.isfinite(x) & np.isfinite(y)
                if np.count_nonzero(~finite) >= count:
                    found.append(
                        np.array([[sign * np.inf, 0, 0], [sign * np.inf, 0, side * np.inf]])
                    )
                y, x = y[finite] + sign * half_width, x[finite]
                for part in np.array_split(
                    np.arange(len(x)), 1 + len(x) * len(y0) // (_CHUNK // 8)
                ):
                    first, last = _slopes_that_meet(
                        boxes, side, y[part, None], x[part, None], reach
                    )
                    starts, ends = covered(first, last, count)
                    inside = (
                        (starts <= ends) & (starts < np.inf) & (ends > 1e-11 * boxes.slope_unit)
                    )
                    for k in np.flatnonzero(inside.any(axis=1)):
                        slopes = starts[k, inside[k]][0], ends[k, inside[k]][-1]
                        found.append(np.array([[y[part[k]], x[part[k]], side * b] for b in slopes]))
                    advance(len(part))
    return np.concatenate(found)


def _slopes_that_meet(
    boxes: Boxes, side: int, y: Array, x: Array, reach: float
) -> tuple[Array, Array]:
    """For lines through each (x, y): the range of |slope| at which the band meets each box."""
    first, last = np.zeros((len(x), len(boxes.x[0]))), np.full((len(x), len(boxes.x[0])), np.inf)
    for sign, (corner_y, corner_x) in zip((1, -1), boxes.edges(side), strict=True):
        # The band must reach the corner: |slope| * rate >= gap.
        with np.errstate(all="ignore"):
            rate, gap = sign * side * (corner_x - x), sign * (corner_y - y) - reach
            limit = gap / rate
        binding = np.isfinite(corner_x) & np.isfinite(corner_y)
        first = np.where(binding & (rate > 0), np.maximum(first, limit), first)
        last = np.where(
            binding & (rate < 0),
            np.minimum(last, limit),
            np.where(binding & (rate == 0) & (gap > 0), -1, last),
        )
    empty = first > last
    return np.where(empty, np.inf, first), np.where(empty, np.inf, last)
