"""Integrals one inside another. Each row is laid out in panels of its own, and then refined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature import ends, scans
from symrob.calculus.box.cubature.axes import MOST_LOG, Axis, Columns
from symrob.calculus.box.cubature.frames import (
    PROBES,
    SPARE,
    Frame,
    at_narrow,
    breaks_at,
    look_closer,
    panels_of,
)
from symrob.calculus.box.cubature.landmarks import (
    Landmarks,
    Switch,
    as_linear,
)
from symrob.calculus.box.cubature.panels import ROUNDING, Panels, Sums, integrated
from symrob.calculus.box.cubature.rewriting import (
    in_logarithm,
    shifted,
    with_conditions_scaled,
    with_gammas_paired,
)
from symrob.calculus.box.cubature.surveys import Given, Survey
from symrob.calculus.box.shapes import ANY, Span, Spans
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.elementwise import Rows
from symrob.errors import InputError
from symrob.time_limit import check_limit

TOLERANCE = 1e-12
# The logarithm of the distance at which a tail is taken to be a power law. At the first, the
# unknowns further in can still be told from this one. The second is for tails that are in doubt.
_REACHES = 30.0, 150.0
_CLEARANCE = 15.0  # likewise, beyond the farthest cut or peak
_AT_POLE = 1e-9  # of a row's width: how near to a pole it is tried
_ROUGH = 1e-5  # a tolerance that suffices to tell a power
_CHUNK = 1500  # rows, whose arrays stay in the processor's cache
_STRAY = 1e-9  # the share of an integral that may be undefined, as by overflow far out


class Layout(NamedTuple):
    frame: Frame
    panels: Panels  # those that matter
    rest: Sums  # for each row, what the other panels and the tails add
    guesses: Doubles  # rough logarithms of the integrals
    is_central: Flags  # whether the mass is where the frame expects it
    is_doubtful: Flags  # whether a tail needs a longer reach


@dataclass
class Level:
    """The integral of an expression from one axis inwards.

    If it `is_split` where it changes sign, the integral of its size is as accurate as its own.
    """

    expression: sp.Expr
    survey: Survey
    is_split: bool
    strays: list[tuple[float, str]]  # points at which it is undefined, the heaviest the least

    @cached_property
    def inner(self) -> Level | None:
        return None if self.survey.inner is None else replace(self, survey=self.survey.inner)

    @classmethod
    def of(
        cls,
        expression: sp.Expr,
        limits: Mapping[sp.Symbol, Span],
        positive: Collection[sp.Symbol] = (),
    ) -> Level:
        """Of the other symbols, some may be known to be `positive`."""
        spans = {s: (0, np.inf) if s in positive else ANY for s in expression.free_symbols}
        forms = Spans(spans | dict(limits))
        expression = with_gammas_paired(expression, forms)
        marks = Landmarks.of(expression, forms)
        axes = sorted((Axis(x, *span) for x, span in limits.items()), key=partial(_ease, marks))
        survey = Survey(tuple(axes), 0, marks)
        return cls(with_conditions_scaled(expression), survey, marks.is_split, [])

    def measured_from(self, origins: Mapping[sp.Symbol, sp.Rational]) -> Level:
        """The landmarks move too. Found afresh, they would miss signs that the old form shows."""
        moved, marks = partial(shifted, origins=origins), self.survey.marks
        marks = marks._replace(
            guides=tuple(map(moved, marks.guides)),
            switches=tuple(s._replace(expression=moved(s.expression)) for s in marks.switches),
            ramps=tuple(map(moved, marks.ramps)),
        )
        offsets = [float(origins.get(axis.variable, 0)) for axis in self.survey.axes]
        axes = tuple(
            Axis(axis.variable, axis.lower - offset, axis.upper - offset)
            for axis, offset in zip(self.survey.axes, offsets, strict=True)
        )
        return Level(moved(self.expression), Survey(axes, 0, marks), self.is_split, [])

    def _in_logarithms(self, given: Given) -> Level | None:
        """As y goes to 0, the mass of x ** y spreads beyond the doubles. That of log x does not."""
        limits = {axis.variable: (axis.lower, axis.upper) for axis in self.survey.axes}
        powers = [p for p in self.expression.atoms(sp.Pow) if p.exp.free_symbols]
        for x, span in limits.items():
            if span == (0, np.inf) and any(p.base.has(x) for p in powers):
                t = sp.Symbol(f"log({x})", real=True)
                lines = {(t if y == x else y): ANY if y == x else s for y, s in limits.items()}
                return Level.of(in_logarithm(self.expression, x, t), lines, given.positive)
        return None

    def total(self, given: Given, tolerance: float | None) -> Sums:
        with np.errstate(all="ignore"):
            found = self.integrals(given, np.full(given.size, -np.inf), tolerance)
            is_poor = (found.logs == np.inf) | (found.errors > (_STRAY if tolerance else np.inf))
            if len(rows := np.flatnonzero(is_poor)) and (other := self._in_logarithms(given)):
                again = other.total(given.at(rows), tolerance)
                is_better = (again.errors < found.errors[rows]) | (found.logs[rows] == np.inf)
                for column, better in zip(found, again, strict=True):
                    column[rows[is_better]] = better[is_better]
                self.strays.clear()
        is_finite = np.isfinite(found.logs)
        if tolerance and self.strays and (found.errors[is_finite] > _STRAY).any():
            raise InputError(
                "A utility, or the function asked about, is not a real number at "
                f"{min(self.strays)[1]}. Restrict the states with domain=, or define it there "
                "with Piecewise."
            )
        rounding = ROUNDING * (np.abs(np.where(is_finite, found.logs, 0)) + 8)
        return found._replace(errors=found.errors + rounding)

    def integrals(
        self, given: Given, floors: Doubles, tolerance: float | None, reach: float = _REACHES[0]
    ) -> Sums:
        """To the relative tolerance or to an error of exp(floors). Without one, very roughly."""
        check_limit()
        if given.size > (most := _CHUNK // 30 if self.inner else _CHUNK):
            chunks = np.array_split(np.arange(given.size), -(-given.size // most))
            parts = [self.integrals(given.at(k), floors[k], tolerance, reach) for k in chunks]
            return Sums._make(map(np.concatenate, zip(*parts, strict=True)))
        layout = self.laid_out(given, floors, tolerance, reach)
        found = layout.rest
        if tolerance and len(layout.panels.rows):
            f = partial(self._in_frame, given, layout.frame, tolerance)
            # Where the mass is not as expected, a small error may only mean that it was missed.
            blurred = layout.guesses + np.log(layout.frame.blur / SPARE)
            trusted = np.where(layout.is_central, np.maximum(floors, blurred), -np.inf)
            main = integrated(f, layout.panels, layout.guesses, trusted, tolerance, self.is_split)
            both = Sums._make(map(np.concatenate, zip(found, main, strict=True)))
            found = Sums.added(both, np.tile(np.arange(given.size), 2), given.size)
        found.errors[:] += layout.frame.blur
        if reach < _REACHES[1] and len(rows := np.flatnonzero(layout.is_doubtful)):
            again = self.integrals(given.at(rows), floors[rows], tolerance, _REACHES[1])
            is_better = (again.errors < found.errors[rows]) | (found.logs[rows] == np.inf)
            is_better &= (again.errors < 1e-3) & (again.logs < np.inf)
            for column, better in zip(found, again, strict=True):
                column[rows[is_better]] = better[is_better]
        return found

    # Values

    def _at(
        self, given: Given, tolerance: float | None, rows: Rows, t: Doubles, floors: Doubles | float
    ) -> Sums:
        """The integrand in t."""
        if self.inner:
            inside, slopes = self.survey.extended(given, rows, t)
            floors = np.broadcast_to(floors - slopes, t.shape).ravel()
            found = self.inner.integrals(inside, floors, tolerance and tolerance / 2)
            values, errors, logs = (x.reshape(t.shape) for x in found)
            return Sums(values, errors, logs + slopes)
        columns, slopes = self.survey.columns(given, rows, t)
        signs, logs = self.survey.in_logs(self.expression, columns)
        found = Sums(np.asarray(signs), np.zeros(()), np.broadcast_to(logs + slopes, t.shape))
        return self._mended(found, columns, slopes) if np.isnan(signs + logs).any() else found

    def _mended(self, found: Sums, columns: Columns, slopes: Doubles | float) -> Sums:
        """Where it is undefined, the factors that are defined give the size of an error."""
        shape = found.logs.shape
        is_lost = np.isnan(found.values + found.logs) & (found.logs != -np.inf)
        at = {s: np.broadcast_to(x, shape)[is_lost] for s, x in columns.items()}
        sizes = np.broadcast_to(slopes, shape)[is_lost]
        for factor in sp.Mul.make_args(self.expression):
            signs, logs = self.survey.in_logs(factor, at)
            sizes = sizes + np.where(np.isnan(signs + logs), 0, logs)
        logs = found.logs.copy()
        logs[is_lost] = sizes = np.where(sizes < np.inf, sizes, -np.inf)
        if sizes.max(initial=-np.inf) > -np.inf:
            names = sorted(self.expression.free_symbols & at.keys(), key=str)
            place = ", ".join(f"{s} = {at[s][sizes.argmax()]:.4g}" for s in names)
            self.strays.append((-sizes.max(), place))
        return Sums(np.where(is_lost, 0, np.nan_to_num(found.values)), is_lost * 1.0, logs)

    def _in_frame(
        self,
        given: Given,
        frame: Frame,
        tolerance: float | None,
        rows: Rows,
        u: Doubles,
        floors: Doubles | None = None,
    ) -> Sums:
        t, slopes = frame.placed(rows, u)
        least = -np.inf if floors is None else floors[:, None] - slopes
        found = self._at(given, tolerance, rows, t, least)
        logs = found.logs + slopes
        # A point may fall on a pole. Whether that diverges is judged beside it.
        return found._replace(logs=logs if self.inner else np.where(logs < np.inf, logs, -np.inf))

    # Panels

    def laid_out(
        self, given: Given, floors: Doubles, tolerance: float | None, reach: float = _REACHES[0]
    ) -> Layout:
        survey, count = self.survey, given.size
        peaks = survey.peaks(survey.marks.guides, given)
        frame = Frame.around(peaks)
        cuts = [survey.roots(switch, given, peaks, True).places for switch in survey.own]
        turns, hits = survey.turns(given, peaks)
        pairs = list(zip(survey.own, cuts, strict=True))
        singular = np.hstack([turns, *(t for switch, t in pairs if switch.is_singular)])
        narrow = [at_narrow(found, frame) for found in (peaks, survey.bends(given))]
        plain = np.hstack([hits, *narrow, *(t for s, t in pairs if not s.is_singular)])
        far = self._far(frame, np.hstack([singular, plain]), reach)
        breaks, is_singular = breaks_at(*(frame.coordinate(t) for t in (plain, singular, far)))

        def rough(rows: Rows, u: Doubles) -> Doubles:
            return self._in_frame(given, frame, None, rows, u).logs

        lengths = np.diff(breaks)
        probes = (breaks[:, :-1, None] + lengths[..., None] * PROBES).reshape(count, -1)
        heights = np.nan_to_num(
            scans.on_grid(rough, probes), nan=-np.inf, posinf=np.inf, neginf=-np.inf
        )
        sizes = heights.reshape(count, -1, len(PROBES)).max(axis=2) + np.log(np.fmax(lengths, 0))
        is_central = look_closer(rough, probes, heights, sizes)
        guesses = sizes.max(axis=1) - np.log(2)
        negligible = np.maximum(guesses + np.log(tolerance or TOLERANCE), floors) - SPARE

        tails, is_doubtful = self._tails(given, frame, far, negligible, tolerance)
        tails.logs[self._has_pole(given, frame, pairs, np.hstack([singular, plain]))] = np.inf
        is_kept = (sizes > negligible[:, None]) & (tails.logs < np.inf)[:, None] & bool(tolerance)
        is_kept &= (guesses < np.inf)[:, None]
        dropped = np.logaddexp.reduce(np.where(is_kept, -np.inf, sizes), axis=1)
        parts = Sums(
            np.r_[tails.values, np.zeros(count)],
            np.r_[tails.errors, np.ones(count)],
            np.r_[tails.logs, dropped],
        )
        rest = Sums.added(parts, np.tile(np.arange(count), 2), count)
        return Layout(
            frame, panels_of(breaks, is_singular, is_kept), rest, guesses, is_central, is_doubtful
        )

    def _far(self, frame: Frame, marks: Doubles, reach: float) -> Doubles:
        """The two ends of each row's panels, in t."""
        offsets = marks - frame.centres
        beyond = np.stack(
            [np.fmax.reduce(side * offsets, axis=1, initial=0) for side in (-1, 1)], 1
        )
        if self.survey.axis.is_line:
            beyond = np.maximum(beyond, np.abs(frame.centres))
            distances = np.maximum(frame.widths * np.exp(reach), beyond * np.exp(_CLEARANCE))
            return frame.centres + distances * [-1, 1]
        distances = np.maximum(np.maximum(reach, 4 * frame.widths), beyond + _CLEARANCE)
        return np.clip(frame.centres + distances * [-1, 1], -MOST_LOG, MOST_LOG)

    def _tails(
        self, given: Given, frame: Frame, far: Doubles, negligible: Doubles, tolerance: float | None
    ) -> tuple[Sums, Flags]:
        rows = np.repeat(np.arange(given.size), 2)
        offsets = (far - frame.centres).reshape(-1, 1)

        def points(back: float) -> tuple[Doubles, Doubles]:
            """t, and the logarithm of its slope in the log distance."""
            steps = ends.TAIL_POINTS - back
            if self.survey.axis.is_line:
                distances = offsets * np.exp(steps)
                return centres + distances, np.log(np.abs(distances))
            return centres + offsets + np.sign(offsets) * steps, np.zeros_like(offsets)

        centres = frame.centres[rows]
        t, slopes = points(0)
        rough = self._at(given, None, rows, t, -np.inf).logs + slopes
        matters = ends.may_matter(rough, negligible[rows])
        if not self.inner:  # At a finite end, an infinite value is due to rounding.
            is_open = np.tile(
                np.isinf([self.survey.axis.lower, self.survey.axis.upper]), given.size
            )
            matters &= is_open | (rough < np.inf).all(axis=1)
        rows, is_doubtful = rows[matters], np.zeros(given.size, bool)
        if not len(rows):
            return Sums.added(Sums(*np.empty((3, 0))), rows, given.size), is_doubtful

        def beyond(chosen: Rows, back: float) -> tuple[Sums, Flags]:
            t, slopes = points(back)
            tail = self._at(given, tolerance or _ROUGH, chosen // 2, t[chosen], -np.inf)
            tail = Sums(*np.broadcast_arrays(tail.values, tail.errors, tail.logs + slopes[chosen]))
            return ends.remainders(tail), ends.is_garbled(tail)

        found, is_garbled = beyond(chosen := np.flatnonzero(matters), 0)
        if is_garbled.any():  # Where doubles lose a ridge, it is judged further in.
            nearer = beyond(chosen[is_garbled], _CLEARANCE)[0]
            found.logs[np.flatnonzero(is_garbled)[nearer.logs == np.inf]] = np.inf
        is_large = found.logs + np.log(found.errors) > negligible[rows] + SPARE
        is_doubtful[rows[(found.logs == np.inf) | (is_large & bool(tolerance))]] = True
        return Sums.added(found, rows, given.size), is_doubtful

    def _has_pole(
        self, given: Given, frame: Frame, cuts: list[tuple[Switch, Doubles]], marks: Doubles
    ) -> Flags:
        """Whether a row has a pole that is not integrable."""
        found = np.zeros(given.size, bool)
        for switch, places in cuts:
            if switch.pole_unless is None or switch.pole_unless & given.columns.keys():
                continue
            rows, columns = np.nonzero(~np.isnan(places))
            poles = places[rows, columns, None]
            apart = np.abs(marks[rows] - poles)
            room = np.where(apart > 0, apart, np.inf).min(axis=1, keepdims=True, initial=np.inf)
            step = np.maximum(
                _AT_POLE * np.minimum(frame.widths[rows], room), 1e-12 * np.abs(poles)
            )
            for side in (-1, 1) if len(rows) else ():
                t = poles + side * step * ends.POLE_POINTS
                found[
                    rows[ends.is_divergent_pole(self._at(given, _ROUGH, rows, t, -np.inf).logs)]
                ] = True
        return found


def _ease(marks: Landmarks, axis: Axis) -> tuple[int, bool]:
    """Innermost go the unknowns in which the cuts are linear, and places before scales."""
    return -sum(
        as_linear(s.expression, axis.variable) is None for s in marks.switches
    ), axis.is_line


def integrals(
    expression: sp.Expr,
    limits: Mapping[sp.Symbol, Span],
    given: Mapping[sp.Symbol, Doubles],
    tolerance: float = TOLERANCE,
) -> Sums:
    """The integral within the limits, for each row of values that the other symbols are given."""
    columns = {s: np.asarray(x, float) for s, x in given.items()}
    size = max(map(len, columns.values()), default=1)
    rows = Given(size, columns)
    return Level.of(expression, limits, rows.positive).total(rows, tolerance)
