"""Many integrals in one variable at once, each with its own centre and scale, and in logarithms.

Each row's integrand is followed in v, where y = centre + scale sinh(v) and y runs over the whole
line as the variable runs over its range (Takahasi and Mori, 1974). Panels in v are halved until
their Chebyshev coefficients have died away (Clenshaw and Curtis, 1960).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from symrob.calculus.ball.balls import check_time
from symrob.calculus.doubles import Doubles, Flags

type Rows = NDArray[np.intp]

EPSILON = 2.0**-52
_NEGLIGIBLE = 45  # in the logarithm: so far below the peak, nothing shows in a double
_COARSE = np.array([0.1, 0.5, 2, 6, 20, 100, 600, 1e4, 1e6, 1e9, 1e14])  # where a peak is sought
_ZOOM = np.linspace(0, 1, 7)[1:-1]  # Each round narrows a peak's bracket threefold.
_MAX_ZOOMS = 45  # from the coarse grid down to rounding
_FARTHEST = 1e60  # Its fifth power is still a double.
_FARTHEST_LOG = 138.0  # its logarithm
_EDGES = np.array([0.9, 2, 3.3, 5, 8, 13, 21, 34, 55, 89, 144])  # of the first panels, in v
_MAX_HALVINGS = 52  # which place a jump to the last bit
_MAX_PANELS = 48  # open at once in a row. More than that are chasing noise.
_STALLED = 1e-9  # A relative error below this that halving does not reduce is noise.
_STEEP = 6  # a fall in the logarithm between nodes, which may hide a higher peak
_STEPS = 2.0**-3, 2.0**-4  # of the trapezoidal rule
_REACH = 4.25  # of that rule in v, which is 35 scales

# They stop just short of the ends, so as to see a jump next to one and not a jump at it.
_NODES = chebyshev.chebpts2(33) * (1 - 2.0**-30)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_WEIGHTS = np.array([0 if k % 2 else 2 / (1 - k**2) for k in range(len(_NODES))]) @ _TO_SERIES


class Scaled(NamedTuple):
    """Numbers values × exp(logs), to within errors × exp(logs). No value exceeds 1 in size.

    The first axis runs over functions that are integrated together.
    """

    logs: Doubles
    values: Doubles
    errors: Doubles


type Integrand = Callable[[Rows, Doubles], Scaled]  # of a column of rows and a matrix of points


class Range(NamedTuple):
    """An interval, as the image of the whole line."""

    lower: float
    upper: float

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest y whose images doubles can tell from the ends."""
        if np.isinf(self).all():
            return -_FARTHEST, _FARTHEST
        width = self.upper - self.lower if np.isfinite(self).all() else 1.0
        below, above = (
            _FARTHEST_LOG if np.isinf(end) or not end else np.log(width / abs(end) / EPSILON)
            for end in self
        )
        return -float(below), float(above)

    def at(self, y: Doubles) -> tuple[Doubles, Doubles]:
        """The points, and the logarithm of their slope in y."""
        lower, upper = self
        if np.isinf(self).all():
            return y, np.zeros_like(y)
        if np.isinf(upper):
            return lower + np.exp(y), y
        if np.isinf(lower):
            return upper - np.exp(-y), -y
        odds = np.exp(-np.abs(y))
        gap = (upper - lower) * odds / (1 + odds)
        return np.where(y < 0, lower + gap, upper - gap), np.log(gap / (1 + odds))

    def inverse(self, x: Doubles) -> Doubles:
        """It is nan outside the interval."""
        if np.isinf(self).all():
            return x
        above, below = (
            0 if np.isinf(end) else np.log(side * (x - end))
            for end, side in zip(self, (1, -1), strict=True)
        )
        return np.asarray(above - below)

    @property
    def coarse(self) -> Doubles:
        return np.unique(np.clip(np.r_[-_COARSE, 0, _COARSE], *self.reach))


def located(log_of: Callable[[Rows, Doubles], Doubles], trials: Doubles) -> tuple[Doubles, Doubles]:
    """For each row of sorted trial points, the peak next to the best of them, and its width."""
    rows = np.arange(len(trials))
    centres, scales = np.zeros(len(rows)), np.ones(len(rows))
    y, logs = trials, log_of(rows[:, None], trials)
    for zoom in range(_MAX_ZOOMS):
        best = np.argmax(logs, axis=1)[:, None]
        around = np.clip(best + [-1, 0, 1], 0, y.shape[1] - 1)
        y, logs = (np.take_along_axis(a, around, axis=1) for a in (y, logs))
        drops, gaps = logs[:, 1:2] - logs[:, ::2], np.diff(y)
        # The width of a normal curve that falls so far, or that of the bracket if it is flat.
        widths = np.where(gaps > 0, gaps / np.sqrt(np.clip(2 * drops, 0.25, 1e4)), np.nan)
        is_found = np.isfinite(logs[:, 1])
        centres[rows[is_found]] = y[is_found, 1]
        scales[rows[is_found]] = np.fmin(*widths[is_found].T)
        is_sharp = np.where(np.isfinite(drops), drops, 0).max(axis=1) > _STEEP / 2
        is_open = is_found & (is_sharp | (zoom == 0)) & (gaps.sum(axis=1) > 1e-13 * np.abs(y[:, 1]))
        if not is_open.any():
            break
        rows, y, logs = rows[is_open], y[is_open], logs[is_open]
        inner = y[:, :1] + (y[:, 2:] - y[:, :1]) * (_ZOOM + 0.013)  # off the point that is known
        y, logs = np.hstack([y, inner]), np.hstack([logs, log_of(rows[:, None], inner)])
        order = np.argsort(y, axis=1)
        y, logs = (np.take_along_axis(a, order, axis=1) for a in (y, logs))
    return centres, scales


class Quadrature:
    """The integrals of f for each row of `marks`, next to which it may have a narrow feature."""

    def __init__(self, f: Integrand, span: Range, marks: Doubles, tolerance: float) -> None:
        self._f, self._span, self._tolerance = f, span, tolerance
        marks = span.inverse(marks)
        self._marks = np.where((marks > span.reach[0]) & (marks < span.reach[1]), marks, np.nan)
        self._rows = np.arange(len(marks))
        coarse = np.broadcast_to(span.coarse, (len(marks), len(span.coarse)))
        ordered = np.sort(self._marks)
        inner = np.hstack([ordered, (ordered[:, 1:] + ordered[:, :-1]) / 2])
        # No two trials may be equal, or a peak's bracket would be lopsided.
        spare = 0.01 + 0.001 * np.arange(inner.shape[1])
        inner = np.where(np.isnan(inner), spare, inner * (1 + 1e-9 * spare) + 1e-30 * spare)
        trials = np.sort(np.hstack([coarse, inner]))
        self._centres, self._scales = located(lambda r, y: self._in_y(r, y).logs[0], trials)

    def _in_y(self, rows: Rows, y: Doubles) -> Scaled:
        check_time()
        x, slopes = self._span.at(y)
        found = self._f(rows, x)
        return found._replace(logs=found.logs + slopes)

    def _in_v(self, rows: Rows, v: Doubles) -> Scaled:
        scales = self._scales[rows]
        y = np.clip(self._centres[rows] + scales * np.sinh(v), *self._span.reach)
        found = self._in_y(rows, y)
        return found._replace(logs=found.logs + np.log(scales) + np.log(np.cosh(v)))

    def _v_of(self, rows: Rows, y: Doubles) -> Doubles:
        return np.arcsinh((y - self._centres[rows, None]) / self._scales[rows, None])

    def integrals(self, tries_trapezoid: bool) -> Scaled:
        """The trapezoidal rule takes far fewer points, but only for a smooth, single peak."""
        if not tries_trapezoid:
            return self._by_panels(self._rows)
        found, is_done = self._by_trapezoid(self._rows, _STEPS[0])
        rows = self._rows[~is_done]
        for step in (*_STEPS[1:], None):
            if len(rows):
                better, is_done = (
                    self._by_trapezoid(rows, step) if step else (self._by_panels(rows), is_done)
                )
                for whole, part in zip(found, better, strict=True):
                    whole[:, rows] = part
                rows = rows[~is_done] if step else rows
        return found

    def _by_trapezoid(self, rows: Rows, step: float) -> tuple[Scaled, Flags]:
        v = np.arange(-_REACH, _REACH + step / 2, step)
        marks = np.nan_to_num(self._v_of(rows, self._marks[rows]))
        points = np.hstack([np.broadcast_to(v, (len(rows), len(v))), marks])
        logs, values, errors = self._in_v(rows[:, None], points)
        top = _finite(logs.max(axis=-1))
        sizes, at_marks = np.split(np.exp(logs - top[..., None]), [len(v)], axis=-1)
        terms, total = sizes * values[..., : len(v)], sizes.sum(axis=-1)
        gap = np.abs(terms[..., ::2].sum(axis=-1) - terms[..., 1::2].sum(axis=-1))
        # Halving the step nearly doubles the digits, but an end that is cut off stays so.
        is_done = gap <= total * self._tolerance**0.75
        is_done &= sizes[..., 0] + sizes[..., -1] <= total * self._tolerance
        left = np.searchsorted(v, marks).clip(1, len(v) - 1)[None] - 1
        beside = np.maximum(*(np.take_along_axis(sizes, left + k, axis=-1) for k in (0, 1)))
        is_done &= (at_marks <= 1.02 * beside + self._tolerance**2).all(axis=-1)
        error = (sizes * errors[..., : len(v)]).sum(axis=-1)
        return _scaled(top + np.log(step), total, terms.sum(axis=-1), error), is_done.all(axis=0)

    def _first_panels(self, rows: Rows) -> tuple[Rows, Doubles, Doubles, Doubles]:
        """Their positions among the rows and their ends, and the logarithm of what lies beyond."""
        ends = self._v_of(rows, np.array(self._span.reach))
        fixed = np.broadcast_to(np.r_[-_EDGES, _EDGES], (len(rows), 2 * len(_EDGES)))
        marks = self._v_of(rows, self._marks[rows])
        edges = np.hstack([fixed, np.where(np.isnan(marks), ends[:, :1], marks), ends])
        edges = np.sort(np.clip(edges, ends[:, :1], ends[:, 1:]))
        logs = self._in_v(rows[:, None], edges).logs
        matters = (logs > logs.max(axis=-1, keepdims=True) - 3 * _NEGLIGIBLE).any(axis=0)
        # Beside a mark, a function that is 0 at both edges need not be 0 between them.
        matters |= (edges[..., None] == marks[:, None]).any(axis=-1) & np.isinf(logs).any(axis=0)
        matters |= np.abs(edges) < _EDGES[2]
        places, k = np.nonzero((matters[:, 1:] | matters[:, :-1]) & (np.diff(edges) > 0))
        return places, edges[places, k], edges[places, k + 1], np.logaddexp(*logs[..., [0, -1]].T).T

    def _by_panels(self, rows: Rows) -> Scaled:
        places, lower, upper, beyond = self._first_panels(rows)
        top, sums = np.full(beyond.shape, -np.inf), np.zeros((3, *beyond.shape))
        before = np.full((len(beyond), len(places)), np.inf)

        def by_row(parts: Doubles) -> Doubles:
            return np.array([np.bincount(places, part, len(rows)) for part in parts])

        for halving in range(_MAX_HALVINGS + 1):
            middle, half = (upper + lower) / 2, (upper - lower) / 2
            found = self._in_v(rows[places, None], middle[:, None] + half[:, None] * _NODES)
            earlier, top = top, top.copy()
            for highest, logs in zip(top, found.logs.max(axis=-1), strict=True):
                np.maximum.at(highest, places, logs)
            sums *= np.exp(earlier - _finite(top))
            logs = found.logs - _finite(top)[:, places, None]
            sizes = np.exp(logs) * half[:, None]
            terms = sizes * found.values
            size, inherited = sizes @ _WEIGHTS, (sizes * found.errors) @ _WEIGHTS
            error = np.abs(terms @ _TO_SERIES[-4:].T).max(axis=-1)
            noise = EPSILON * (
                4 + np.abs(_finite(top)) + np.abs(self._centres / self._scales)[rows]
            )
            total = (sums[0] + by_row(size))[:, places]
            is_fine = error <= self._tolerance * total + noise[:, places] * size + inherited
            has_stalled = (error < _STALLED * size) & (error > before * size / 4)
            is_open = (~(is_fine | has_stalled) | _may_hide_a_peak(logs)).any(axis=0)
            is_open &= (np.bincount(places, is_open)[places] <= _MAX_PANELS) & (
                halving < _MAX_HALVINGS
            )
            parts = size, terms @ _WEIGHTS, inherited + np.where(is_fine, 0, error)
            sums += [by_row(np.where(is_open, 0, part)) for part in parts]
            if not is_open.any():
                break
            places, before = np.tile(places[is_open], 2), np.tile((error / size)[:, is_open], 2)
            lower, upper = (
                np.r_[a[is_open], b[is_open]] for a, b in ((lower, middle), (middle, upper))
            )
        sums[2] += np.exp(beyond - _finite(top))
        return _scaled(_finite(top), *sums)


def _may_hide_a_peak(logs: Doubles) -> Flags:
    """Whether a panel's highest node, however low, stands far above those on both sides of it."""
    around = np.clip(np.argmax(logs, axis=-1)[..., None] + [-1, 0, 1], 0, len(_NODES) - 1)
    left, best, right = np.moveaxis(np.take_along_axis(logs, around, axis=-1), -1, 0)
    drop = best - np.minimum(left, right)
    is_inside = (best > left) & (best > right) & np.isfinite(drop)
    return np.asarray(is_inside & (drop > _STEEP) & (best + drop > -_NEGLIGIBLE))


def _finite(logs: Doubles) -> Doubles:
    return np.where(np.isfinite(logs), logs, 0.0)


def _scaled(unit: Doubles, size: Doubles, value: Doubles, error: Doubles) -> Scaled:
    divisor = np.where(size == 0, 1, size)
    return Scaled(unit + np.log(size), value / divisor, error / divisor)
