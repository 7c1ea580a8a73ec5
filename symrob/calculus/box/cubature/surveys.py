"""Where, along one axis, an integrand has its mass and where it is not smooth.

All that lies further in is summed up by a profile: the mass of a peak, or the pattern of the cuts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature import scans
from symrob.calculus.box.cubature.axes import Axis, Columns
from symrob.calculus.box.cubature.landmarks import (
    Landmarks,
    Switch,
    as_linear,
    is_plane,
    peaked_parts,
    spikes,
)
from symrob.calculus.box.cubature.scans import Family, Peaks, Roots
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows
from symrob.calculus.doubles.expressions.arrays import on_columns, on_columns_in_logs
from symrob.calculus.doubles.expressions.special import Logs

_NEAR_PEAK = np.array([0.4, 0.8, 1.3, 1.9, 2.6, 3.5, 5, 7, 11, 20])  # in its scales
_BESIDE_PEAK = np.r_[-_NEAR_PEAK[::-1], 0, _NEAR_PEAK]
_ACROSS_RAMP = np.array([0.0, -1, 1])
_TIED_ROOTS = 1e-11  # relative: two that are closer are in the order of their switches
_REMEMBERED = 400  # rows, below which their peaks are kept
_ENDLESS = 1e11  # a ridge of this length ends only because doubles lose it
_FEW_ROWS = 16  # for which an array operation costs the same however many points it has


class Given(NamedTuple):
    """Rows of values for the unknowns further out."""

    size: int
    columns: Columns

    @property
    def positive(self) -> list[sp.Symbol]:
        return [s for s, x in self.columns.items() if (x > 0).all()]

    def at(self, rows: Rows) -> Given:
        return Given(len(rows), {s: x[rows] for s, x in self.columns.items()})


NOTHING = Given(1, {})


@lru_cache(maxsize=1024)
def _prepared(expression: sp.Expr, axes: tuple[Axis, ...]) -> Callable[[Columns], Logs]:
    for axis in axes:
        expression = axis.with_gaps(expression)
    return on_columns_in_logs(expression)


@dataclass(frozen=True)
class Survey:
    """That of `axes[depth]`. The first guide that has a peak stands for the integrand."""

    axes: tuple[Axis, ...]
    depth: int
    marks: Landmarks

    @property
    def axis(self) -> Axis:
        return self.axes[self.depth]

    @cached_property
    def inner(self) -> Survey | None:
        is_last = self.depth + 1 == len(self.axes)
        return None if is_last else Survey(self.axes, self.depth + 1, self.marks)

    def _goes_deeper(self, expression: sp.Expr) -> bool:
        return any(axis.variable in _symbols(expression) for axis in self.axes[self.depth + 1 :])

    def _is_held(self, expression: sp.Expr) -> bool:
        return self.axis.variable in _symbols(expression)

    @cached_property
    def own(self) -> list[Switch]:
        """The switches whose innermost unknown is this one."""
        held = (s for s in self.marks.switches if self._is_held(s.expression))
        return [s for s in held if not self._goes_deeper(s.expression)]

    @cached_property
    def _deeper(self) -> list[Switch]:
        return [s for s in self.marks.switches if self._goes_deeper(s.expression)]

    # Values

    def columns(self, given: Given, rows: Rows, t: Doubles) -> tuple[Columns, Doubles | float]:
        """Arrays that broadcast to the shape of t, and the logarithm of dx/dt."""
        columns, slopes = self.axis.placed(t)
        return {s: x[rows, None] for s, x in given.columns.items()} | columns, slopes

    def extended(self, given: Given, rows: Rows, t: Doubles) -> tuple[Given, Doubles | float]:
        """A row for each point."""
        columns, slopes = self.columns(given, rows, t)
        flat = {s: np.broadcast_to(x, t.shape).ravel() for s, x in columns.items()}
        return Given(t.size, flat), slopes

    def in_logs(self, expression: sp.Expr, columns: Columns) -> Logs:
        return _prepared(expression, self.axes)(columns)

    def _inside(self, profile: Callable[[Given], Doubles], given: Given) -> Family:
        return lambda rows, t: profile(self.extended(given, rows, t)[0]).reshape(t.shape)

    # Peaks

    def _heights(self, guide: sp.Expr, given: Given, rows: Rows, t: Doubles) -> Doubles:
        if self.inner and self._goes_deeper(guide):
            inside, slopes = self.extended(given, rows, t)
            logs = self.inner._profile(guide, inside, t.shape[1]).reshape(t.shape)
        else:
            columns, slopes = self.columns(given, rows, t)
            logs = self.in_logs(guide, columns)[1]
        logs = logs + slopes
        logs = np.where(logs < np.inf, logs, -np.inf)
        return logs if logs.shape == t.shape else np.broadcast_to(logs, t.shape)

    def _profile(self, guide: sp.Expr, given: Given, rivals: int) -> Doubles:
        """Roughly the logarithm of its integral from this axis inwards.

        The rows come in runs of `rivals`. One far below the best of its run is only sketched.
        """
        f, rows = partial(self._heights, guide, given), np.arange(given.size)
        if not self._is_held(guide):
            return f(rows, np.zeros((given.size, 1)))[:, 0]
        grid, values = self._scanned(self.axis.scan, f, given.size)
        leaders = np.repeat(
            np.fmax.reduce(values.reshape(given.size // rivals, -1), axis=1), rivals
        )
        masses = scans.peaks(f, grid, values, leaders).masses
        heaviest = np.fmax.reduce(masses, axis=1, initial=np.nan)
        return np.where(np.isnan(heaviest), values[:, values.shape[1] // 2], heaviest)

    def _scanned(self, scan: Doubles, f: Family, count: int) -> tuple[Doubles, Doubles]:
        grid = np.broadcast_to(scan, (count, len(scan)))
        values = f(np.arange(count), grid)
        best = values.argmax(axis=1)
        if not (is_rising := (best == 0) | (best == grid.shape[1] - 1)).any():
            return grid, values
        # Only then is it tried further out, where rounding may garble it.
        far = np.where(is_rising[:, None], self.axis.far_scan, np.nan)
        far = np.hstack([-far[:, ::-1], far])
        more, half = scans.on_grid(f, far), far.shape[1] // 2
        grid, values = (
            np.hstack([b[:, :half], a, b[:, half:]]) for a, b in ((grid, far), (values, more))
        )
        return grid, values

    def peaks(self, guides: Sequence[sp.Expr], given: Given) -> Peaks:
        """Those of each guide in turn."""
        key = tuple((s, x.tobytes()) for s, x in given.columns.items() if given.size < _REMEMBERED)
        found = [
            _known_peaks(self.axes, self.depth, guide, key)
            if given.size < _REMEMBERED
            else self._peaks(guide, given)
            for guide in guides
            if self._is_held(guide)
        ]
        none = np.empty((given.size, 0))
        return Peaks._make(np.hstack([none, *(each[k] for each in found)]) for k in range(3))

    def _peaks(self, guide: sp.Expr, given: Given) -> Peaks:
        f = partial(self._heights, guide, given)
        found = scans.peaks(f, *self._scanned(_scan_for(guide, self.axis), f, given.size))
        if self._goes_deeper(guide):
            found.centres[found.scales > _ENDLESS] = np.nan
        return found

    def bends(self, given: Given) -> Peaks:
        """The middles and the widths of the smooth steps that are linear in this unknown."""
        found = [np.empty((3, given.size, 0))]
        for ramp in self._ramps:
            if (places := self._solved(ramp, _ACROSS_RAMP, given)) is not None:
                middle, *ends = self.axis.coordinate(places)
                width = np.fmin(*(np.abs(end - middle) for end in ends))
                found.append(np.array([middle, width, np.zeros(given.size)])[..., None])
        return Peaks._make(np.concatenate(found, axis=2))

    @cached_property
    def _ramps(self) -> list[sp.Expr]:
        return [r for r in self.marks.ramps if self._is_held(r) and not self._goes_deeper(r)]

    # Cuts

    def _solved(self, expression: sp.Expr, levels: Doubles, given: Given) -> Doubles | None:
        """The unknown at which the expression has each of the levels, if it is linear."""
        if (line := _line(expression, self.axis.variable)) is None:
            return None
        slope, intercept = (f(given.columns) for f in line)
        return (levels[:, None] - intercept) / slope * np.ones(given.size)

    def grid(self, switches: Sequence[Switch], given: Given, beside: Peaks | None) -> Doubles:
        """For the roots of these switches: everywhere, and closely round their peaks and others."""
        guides = dict.fromkeys(g for s in switches for g in _peaked_parts(s.expression))
        grid = np.broadcast_to(self.axis.scan, (given.size, len(self.axis.scan)))
        found = [self.peaks(list(guides), given)] * bool(guides) + ([beside] if beside else [])
        near = [(p.centres[..., None] + p.scales[..., None] * _BESIDE_PEAK) for p in found]
        return scans.grid_of(grid, *(x.reshape(given.size, -1) for x in near)) if near else grid

    def _signed(self, expression: sp.Expr, given: Given, rows: Rows, t: Doubles) -> Doubles:
        """A function with the same signs and roots, which neither overflows nor underflows."""
        signs, logs = self.in_logs(_against_one(expression), self.columns(given, rows, t)[0])
        sizes = np.log1p(np.exp(np.clip(logs, -690, 40))) + np.clip(logs - 40, 0, 1e300)
        values = signs * sizes * (logs > -np.inf)
        return np.broadcast_to(np.where(np.isnan(values), -1.0, values), t.shape)

    def roots(self, switch: Switch, given: Given, beside: Peaks | None, polished: bool) -> Roots:
        axis = self.axis
        if (x := self._solved(switch.expression, np.zeros(1), given)) is None:
            f = partial(self._signed, switch.expression, given)
            return scans.roots(f, self.grid([switch], given, beside), polished)
        t, outside = axis.coordinate(x[0]), np.fmax(axis.lower - x[0], x[0] - axis.upper)
        return Roots(t[:, None], np.where(np.isnan(t), np.fmin(-outside, 0), 1))

    def _nearness(self, switch: Switch, given: Given) -> Doubles:
        """1 if the switch vanishes somewhere from this axis inwards, and else negative."""
        if not (self.inner and self._goes_deeper(switch.expression)):
            return self.roots(switch, given, None, polished=False).nearness
        f = self._inside(partial(self.inner._nearness, switch), given)
        if not self._is_held(switch.expression):
            return f(np.arange(given.size), np.zeros((given.size, 1)))[:, 0]
        grid = self.grid([switch], given, None)
        nearness = np.fmax.reduce(values := scans.on_grid(f, grid), axis=1)
        rows, _, tops = scans.approaches(f, grid, values)
        np.maximum.at(nearness, rows, tops[:, 1])
        return nearness

    def _pattern(self, given: Given) -> Doubles:
        """A number that changes with the order of the cuts, and when one comes or goes."""
        pattern = np.zeros(given.size)
        for k, switch in enumerate(self._deeper):
            pattern += (self._nearness(switch, given) > 0) * np.sqrt(k + 2.5)
        if not self.own:
            return pattern
        found = [self.roots(s, given, None, len(self.own) > 1).places for s in self.own]
        places = np.hstack(found)
        labels = np.repeat(np.arange(1, len(found) + 1), [x.shape[1] for x in found])
        order = np.argsort(places + labels * _TIED_ROOTS * np.abs(places), axis=1, kind="stable")
        ordered = np.take_along_axis(np.where(np.isnan(places), 0, labels), order, axis=1)
        return pattern + ordered @ (np.arange(1, len(labels) + 1) ** 3 * 7919 % 104729)

    @cached_property
    def _moving(self) -> list[Switch]:
        return [s for s in self._deeper if self._is_held(s.expression)]

    def hits(self, given: Given, grid: Doubles) -> Doubles:
        """Points inside the closed cuts further in that are too small for the grid to meet."""
        hits = [np.empty((given.size, 0))]
        for switch in self._moving:
            if self.inner and not is_plane(switch.expression):
                f = self._inside(partial(self.inner._nearness, switch), given)
                values = scans.on_grid(f, grid)
                rows, points, tops = scans.approaches(f, grid, np.where(values > 0, np.nan, values))
                is_hit = tops[:, 1] > 0
                hits += scans.by_row(rows[is_hit], given.size, points[is_hit, 1])
        return np.hstack(hits)

    def turns(self, given: Given, peaks: Peaks) -> tuple[Doubles, Doubles]:
        """Where the cuts further in change their pattern, and the `hits`."""
        inner, none = self.inner, np.empty((given.size, 0))
        if not (inner and self._moving):
            return none, none
        is_free = all(axis.is_line for axis in self.axes[self.depth + 1 :])
        if is_free and len(self._deeper) == 1 and is_plane(self._deeper[0].expression):
            return none, none
        if given.columns or not any(_peaked_parts(s.expression) for s in self._moving):
            return self._turns(given, peaks, inner)
        # The integrals over one level set share its turns, which are the costly part.
        known = _known_turns(self.axes, self.marks.switches)
        known[:] = known or self._turns(given, peaks, inner)
        return known[0], known[1]

    def _turns(self, given: Given, peaks: Peaks, inner: Survey) -> tuple[Doubles, Doubles]:
        hits = self.hits(given, grid := self.grid(self._moving, given, peaks))
        pattern, parts = self._inside(inner._pattern, given), 32 if given.size < _FEW_ROWS else 4
        return scans.changes(pattern, scans.grid_of(grid, hits), parts), hits


@lru_cache(maxsize=256)
def _known_peaks(
    axes: tuple[Axis, ...], depth: int, guide: sp.Expr, given: tuple[tuple[sp.Symbol, bytes], ...]
) -> Peaks:
    """The integrals of one problem share most of their guides, and many of their rows."""
    columns = {s: np.frombuffer(x) for s, x in given}
    size = max(map(len, columns.values()), default=1)
    return Survey(axes, depth, Landmarks())._peaks(guide, Given(size, columns))


@lru_cache(maxsize=1024)
def _scan_for(guide: sp.Expr, axis: Axis) -> Doubles:
    """The axis's own, with a point on each spike and one between each two."""
    t = axis.coordinate(np.array(spikes(guide, axis.variable)))
    t = t[np.abs(t) < axis.scan[-1]]
    return scans.grid_of(np.r_[axis.scan, t, (t[1:] + t[:-1]) / 2][None])[0]


@lru_cache(maxsize=8)
def _known_turns(axes: tuple[Axis, ...], switches: tuple[Switch, ...]) -> list[Doubles]:
    return []


_peaked_parts = lru_cache(maxsize=1024)(peaked_parts)


@lru_cache(maxsize=4096)
def _symbols(expression: sp.Expr) -> set[sp.Symbol]:
    return set(expression.free_symbols)


@lru_cache(maxsize=1024)
def _against_one(expression: sp.Expr) -> sp.Expr:
    """f - c as f / |c| ∓ 1, since f and c may both be far beyond the range of doubles."""
    constant, rest = expression.as_independent(*_symbols(expression), as_Add=True)
    return sp.sign(constant) + rest / abs(constant) if constant and not rest.is_Add else expression


@lru_cache(maxsize=1024)
def _line(node: sp.Expr, x: sp.Symbol) -> list[Callable[[Columns], Doubles]] | None:
    line = as_linear(node, x)
    return None if line is None else [on_columns(part) for part in line]
