"""Peaks, roots and changes of many functions of one coordinate, from a grid for each.

A grid is a matrix with a rising row of points for each function, padded at the end with nan.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows

type Family = Callable[[Rows, Doubles], Doubles]  # (rows, a line of points for each) -> values
# (rows, their maxima) -> how far below those their neighbours may be
type Allowance = Callable[[Rows, Doubles], Doubles]

_ULPS = 2.0**-50  # relative: points this close cannot be told apart
_ZOOMS = 30  # Each narrows a bracket at least five times, so these reach the last digit.
_EVENLY, _FINELY = np.arange(1, 11) / 11, np.arange(1, 63) / 63
_FEW = 32  # brackets, for which more points in a step cost next to nothing
_AT_VERTEX = np.array([-0.99, 0.01, 1.01])  # just off it, so as not to repeat a point
_LADDER = np.r_[1.7 ** np.arange(15), 1e4, 1e6, 1e9]  # distances from a peak, in its bracket's
_AROUND = np.r_[-_LADDER[::-1], 0, _LADDER]
_MAX_PEAKS = 8  # that are followed up in each row of a scan
_SEARCHES = 3  # for peaks: on the grid, beside those found, and beside those
_NO_MASS = 200  # a peak whose logarithm is this far below its neighbour's is not followed up
_SHRUNK = 1e-10  # what is left of a bracket at a jump, and of the drop on its level side
_JUMP = 100  # how much steeper one side of a peak is than the other, if it is a cliff
_ROOT_STEPS = 80  # enough for bisection alone
_FINEST_CHANGE = 1e-9  # of a bracket. A kink that is misplaced by this costs 1e-13 or less.
_MAX_CHANGES = 500  # in a row. More are rounding errors, or too many to be worth finding.


def grid_of(*parts: Doubles) -> Doubles:
    """The points of several matrices in order, with none twice."""
    points = np.sort(np.hstack(parts), axis=1)
    if (twice := np.diff(points) <= _ULPS * np.abs(points[:, 1:])).any():
        points[:, 1:][twice] = np.nan
        points.sort(axis=1)
    return points[:, : np.isfinite(points).sum(axis=1).max(initial=0)]


def by_row(rows: Rows, count: int, *columns: Doubles) -> list[Doubles]:
    """Lists of entries as matrices, padded with nan. Within a row they keep their order."""
    order, sizes = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=count)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    matrices = [np.full((count, sizes.max(initial=0)), np.nan) for _ in columns]
    for matrix, column in zip(matrices, columns, strict=True):
        matrix[rows[order], places] = column[order]
    return matrices


def on_grid(f: Family, grid: Doubles, rows: Rows | None = None) -> Doubles:
    """Its values, with nan for the padding."""
    rows = np.arange(len(grid)) if rows is None else rows
    if not (padding := np.isnan(grid)).any():
        return f(rows, grid)
    if padding.mean() < 1 / 4:
        return np.where(padding, np.nan, f(rows, np.where(padding, 0.5, grid)))
    values, (lines, places) = np.full(grid.shape, np.nan), np.nonzero(~padding)
    values[lines, places] = f(rows[lines], grid[lines, places, None])[:, 0]
    return values


class Brackets(NamedTuple):
    """Three points in each, of which the middle one has the highest value."""

    rows: Rows
    points: Doubles
    values: Doubles

    @classmethod
    def at(cls, grid: Doubles, values: Doubles, rows: Rows, places: Rows) -> Brackets:
        around = rows[:, None], places[:, None] + np.arange(-1, 2)
        return cls(rows, grid[around], values[around])

    @classmethod
    def of_maxima(cls, grid: Doubles, values: Doubles) -> Brackets:
        middle = values[:, 1:-1]
        is_top = (middle > values[:, :-2]) & (middle >= values[:, 2:])
        if is_top.sum(axis=1).max(initial=0) > _MAX_PEAKS:
            heights = np.where(is_top, middle, -np.inf)
            is_top &= heights >= np.sort(heights, axis=1)[:, [-_MAX_PEAKS]]
        rows, places = np.nonzero(is_top)
        return cls.at(grid, values, rows, places + 1)

    def zoomed(self, f: Family, allowance: Allowance) -> Brackets:
        """Narrowed by even steps and by parabolas, until f is nearly level across each."""
        points, values, live = self.points.copy(), self.values.copy(), np.arange(len(self.rows))
        for _ in range(_ZOOMS):
            x, y = points[live], values[live]
            widths, drops, allowed = (
                np.diff(x),
                y[:, [1]] - y[:, ::2],
                allowance(self.rows[live], y[:, 1]),
            )
            # Beside a neighbour that is near and steep, a concave function may rise this far.
            rises = drops * np.maximum(widths[:, ::-1] / widths, 1)
            is_known = np.isfinite(drops)  # At the edge of a support, one side tells the scale.
            gaps = np.where(is_known, rises, 0).max(axis=1)
            is_open = ((gaps > allowed) | ~is_known.any(axis=1)) & (allowed < np.inf)
            is_open &= x[:, 2] - x[:, 0] > 16 * _ULPS * np.abs(x[:, 1])
            if not is_open.any():
                break
            live, x, y = live[is_open], x[is_open], y[is_open]
            trials = _trials(x, (drops / widths)[is_open], allowed[is_open])
            x, y = np.hstack([x, trials]), np.hstack([y, f(self.rows[live], trials)])
            lines, order = np.arange(len(live)), np.argsort(x, axis=1, kind="stable")
            x, y = x[lines[:, None], order], y[lines[:, None], order]
            _, points[live], values[live] = Brackets.at(x, y, lines, y[:, 1:-1].argmax(axis=1) + 1)
        return Brackets(self.rows, points, values)


def _trials(x: Doubles, slopes: Doubles, allowed: Doubles) -> Doubles:
    lower, upper = x[:, [0]], x[:, [2]]
    bend = slopes.sum(axis=1, keepdims=True) / (upper - lower)
    vertex = (lower + x[:, [1]]) / 2 + slopes[:, [0]] / (2 * bend)
    near = vertex + np.sqrt(allowed[:, None] / (3 * bend)) * _AT_VERTEX
    near = np.where(
        (near > lower) & (near < upper), near, lower + (upper - lower) * [0.04, 0.49, 0.96]
    )
    # A bracket that spans orders of magnitude is divided by those.
    start, stop = np.arcsinh(lower), np.arcsinh(upper)
    shares = _FINELY if len(x) < _FEW else _EVENLY
    even = lower + (upper - lower) * shares
    if (is_wide := stop - start > 1).any():
        even = np.where(is_wide, np.sinh(start + (stop - start) * shares), even)
    return np.concatenate([even, near], axis=1)


class Peaks(NamedTuple):
    """Matrices, with the most massive peak first. A scale is like a standard deviation."""

    centres: Doubles
    scales: Doubles
    masses: Doubles  # roughly, as logarithms


def level_logs(top: Doubles) -> Doubles:
    """The allowance for a logarithm, which is also above its rounding error."""
    return 2 + 1e-11 * np.abs(top)


def peaks(f: Family, grid: Doubles, values: Doubles, leaders: Doubles | None = None) -> Peaks:
    """The local maxima of logarithms, which show even a very narrow peak from afar.

    With `leaders`, a row's peaks are wanted only as far as they compare with that height.
    """

    def allowance(rows: Rows, top: Doubles) -> Doubles:
        return level_logs(top) + (0 if leaders is None else np.fmax(leaders[rows] - top, 0) / 8)

    searches = _SEARCHES if leaders is None else 1
    count, brackets = len(grid), Brackets.of_maxima(grid, values)
    rows, found = np.empty(0, np.intp), np.empty((3, 0))
    for search in range(searches):
        if not len(brackets.rows):
            break
        at, points, tops = brackets.zoomed(f, allowance)
        centres, top = points[:, [1]], tops[:, [1]]
        steps, first = (np.diff(x).max(axis=1, keepdims=True) for x in (points, brackets.points))
        # A jump draws the bracket in without end, and tells nothing of the scale.
        drops = np.sort(top - tops[:, ::2], axis=1)
        is_jump = (drops[:, :1] < _SHRUNK) & (drops[:, 1:] > level_logs(top))
        steps = np.where(is_jump & (steps < _SHRUNK * first), first / _JUMP**2, steps)
        around = centres + steps * _AROUND
        heights = f(at, around)
        scales = _half_width(np.abs(around - centres), (top - heights) / level_logs(top)) / 2
        rows = np.r_[rows, at]
        found = np.hstack([found, [centres[:, 0], scales, top[:, 0] + np.log(scales)]])
        if search + 1 < searches:
            lines, points, tops = Brackets.of_maxima(around, heights)
            known = by_row(rows, count, found[0])[0][at[lines]]
            is_new = ~((known >= points[:, [0]]) & (known <= points[:, [2]])).any(axis=1)
            is_new &= tops[:, 1] > top[lines, 0] - _NO_MASS
            brackets = Brackets(at[lines][is_new], points[is_new], tops[is_new])
    order = np.argsort(-found[2])
    order = order[np.isfinite(found[:, order]).all(axis=0)]
    return Peaks(*(m[:, : 2 * _MAX_PEAKS] for m in by_row(rows[order], count, *found[:, order])))


def _half_width(distances: Doubles, drops: Doubles) -> Doubles:
    """Where the drop first reaches 1, if it grows as a square. inf if nowhere.

    It is the nearer side's, unless the function jumps or ends there.
    """
    reached = np.where(drops > 1, distances / np.sqrt(np.minimum(drops, 8)), np.inf)
    sides = reached[:, : len(_LADDER)].min(axis=1), reached[:, len(_LADDER) :].min(axis=1)
    near, far = np.minimum(*sides), np.maximum(*sides)
    return np.where((far > _JUMP * near) & (far < np.inf), far, near)


def _clear_of_zero(rows: Rows, top: Doubles) -> Doubles:
    return np.where(top > 0, np.inf, -top / 8)


def approaches(f: Family, grid: Doubles, values: Doubles) -> Brackets:
    """The maxima of negative functions, each followed until it is clear whether it stays so."""
    return Brackets.of_maxima(grid, values).zoomed(f, _clear_of_zero)


class Roots(NamedTuple):
    places: Doubles  # a matrix
    nearness: Doubles  # 1 for a row that has a root, and else minus the least size of its function


def roots(f: Family, grid: Doubles, polished: bool = True) -> Roots:
    """Where each function changes sign. A dip towards 0 is searched for a pair of roots."""
    values = on_grid(f, grid)
    is_positive, sizes = values > 0, np.abs(values)
    changes = (is_positive[:, 1:] != is_positive[:, :-1]) & ~np.isnan(grid[:, 1:])
    rows, places = np.nonzero(changes)
    pairs = rows[:, None], places[:, None] + np.arange(2)
    points, heights = grid[pairs], values[pairs]
    nearness = -np.fmin.reduce(sizes, axis=1)

    is_dip = (sizes[:, 1:-1] < sizes[:, :-2]) & (sizes[:, 1:-1] <= sizes[:, 2:])
    lines, places = np.nonzero(is_dip & ~changes[:, 1:] & ~changes[:, :-1])
    if len(lines):
        sides = np.where(is_positive[lines, places + 1], -1.0, 1.0)
        _, ends, lows = Brackets.at(grid, -sizes, lines, places + 1)
        dips = Brackets(np.arange(len(lines)), ends, lows)
        _, x, y = dips.zoomed(lambda k, t: sides[k, None] * f(lines[k], t), _clear_of_zero)
        np.maximum.at(nearness, lines, y[:, 1])
        crossed = y[:, 1] > 0
        ends[:, 1], lows[:, 1] = x[:, 1], y[:, 1]
        ends, lows = ends[crossed], (sides[:, None] * lows)[crossed]
        rows = np.r_[rows, lines[crossed], lines[crossed]]
        points = np.vstack([points, ends[:, :2], ends[:, 1:]])
        heights = np.vstack([heights, lows[:, :2], lows[:, 1:]])
    nearness[rows] = 1
    found = _bracketed(f, rows, points, heights) if polished else points.mean(axis=1)
    return Roots(by_row(rows, len(grid), found)[0], nearness)


def _bracketed(f: Family, rows: Rows, points: Doubles, values: Doubles) -> Doubles:
    """By the method of Chandrupatla (1997). SciPy's spends ten times as long on each step."""
    (a, b), (fa, fb) = points.T, values.T
    found, live, least = a.copy(), np.arange(len(a)), 1e-14 * np.minimum(np.abs(b - a), 1)
    share = np.clip(np.nan_to_num(fa / (fa - fb), nan=0.5), 0.1, 0.9)
    for _ in range(_ROOT_STEPS if len(a) else 0):
        x = a + share * (b - a)
        fx = f(rows[live], x[:, None])[:, 0]
        is_same = (fx > 0) == (fa > 0)
        c, fc = np.where(is_same, a, b), np.where(is_same, fa, fb)
        a, fa, b, fb = x, fx, np.where(is_same, b, a), np.where(is_same, fb, fa)
        found[live] = np.where(np.abs(fa) < np.abs(fb), a, b)
        limit = (_ULPS * np.abs(a) + least[live]) / np.abs(b - a)
        if not (is_open := (limit < 0.5) & (fa != 0)).all():
            state = np.array([a, b, c, fa, fb, fc, limit])[:, is_open]
            (a, b, c, fa, fb, fc, limit), live = state, live[is_open]
            if not len(live):
                break
        xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
        towards_b, towards_c = fa / (fb - fa), fa / (fc - fa)
        spacing = (c - a) / (b - a)
        share = towards_b * fc / (fb - fc)
        share += spacing * towards_c * fb / (fc - fb)
        is_smooth = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
        share = np.clip(np.where(is_smooth, share, 0.5), limit, 1 - limit)
    return found


def changes(pattern: Family, grid: Doubles, parts: int) -> Doubles:
    """Where a function with few values changes, by dividing each bracket into `parts` at a time."""
    count, rows, labels = len(grid), np.arange(len(grid)), on_grid(pattern, grid)
    shares, points, fineness = np.linspace(0, 1, parts + 1), grid, 1.0
    while True:
        lines, places = np.nonzero(np.abs(np.diff(labels)) > 0)
        is_few = np.bincount(rows[lines], minlength=count)[rows[lines]] <= _MAX_CHANGES
        lines, places = lines[is_few], places[is_few]
        rows, pairs = rows[lines], (lines[:, None], places[:, None] + np.arange(2))
        ends, outer = points[pairs], labels[pairs]
        if fineness < _FINEST_CHANGE or not len(rows):
            return by_row(rows, count, ends.mean(axis=1))[0]
        points, fineness = ends[:, [0]] + np.diff(ends) * shares, fineness / parts
        labels = np.hstack([outer[:, :1], pattern(rows, points[:, 1:-1]), outer[:, 1:]])
