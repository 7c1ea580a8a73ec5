"""Points that stand for a function of a few unknowns: its peak, a grid, and a sample."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature import scans
from symrob.calculus.box.cubature.axes import Columns
from symrob.calculus.box.cubature.frames import Frame
from symrob.calculus.box.cubature.nested import Level
from symrob.calculus.box.cubature.surveys import NOTHING, Given, Survey
from symrob.calculus.box.shapes import Span
from symrob.calculus.doubles import Doubles

_REMOTE = 2e3  # in its scales: from this far away, a peak loses a digit that would be shown
_STRATA = {1: 2000, 2: 36, 3: 8}  # in each panel, by the number of unknowns: 100,000 or so in all
_TAILS = 1e-4  # the share of the mass that a sample may leave out
_BESIDE_CUT = 1e-9 * np.array([-1, 1])  # relative


def _added(survey: Survey, given: Given, t: Doubles) -> Given:
    """A row for each point of a grid."""
    rows, places = np.nonzero(~np.isnan(t))
    return survey.extended(given, rows, t[rows, places, None])[0]


def remote_origins(level: Level) -> dict[sp.Symbol, sp.Rational]:
    """The main peak, in those unknowns in which it is very narrow for its distance from 0."""
    survey: Survey | None = level.survey
    given, origins = NOTHING, {}
    with np.errstate(all="ignore"):
        while survey:
            frame, x = (
                Frame.around(survey.peaks(survey.marks.guides[:1], given)),
                survey.axis.variable,
            )
            centre, beside = survey.axis.placed(np.c_[frame.centres, sum(frame)])[0][x][0]
            if abs(centre) > _REMOTE * abs(beside - centre) > 0:
                origins[x] = sp.Rational(centre)
            given, survey = _added(survey, given, frame.centres), survey.inner
    return origins


def scattered(expression: sp.Expr, limits: Mapping[sp.Symbol, Span]) -> tuple[Columns, Doubles]:
    """Points at every scale, crowded at its peaks and cuts. And the outermost unknown at each."""
    outermost = Level.of(expression, limits).survey
    survey: Survey | None = outermost
    given = NOTHING
    with np.errstate(all="ignore"):
        while survey:
            peaks = survey.peaks(survey.marks.guides, given)
            cuts = [survey.roots(switch, given, peaks, True).places for switch in survey.own]
            beside = [t + (np.abs(t) + 1e-6) * step for t in cuts for step in _BESIDE_CUT]
            hits = survey.hits(given, survey.grid([], given, peaks))
            grid = scans.grid_of(survey.grid([], given, peaks), hits, *beside)
            given, survey = _added(survey, given, grid), survey.inner
    return given.columns, given.columns[outermost.axis.variable]


def sample(density: sp.Expr, limits: Mapping[sp.Symbol, Span]) -> tuple[Columns, Doubles]:
    """Seeded points, one in each of many strata, and masses in proportion to the density's."""
    level: Level | None = Level.of(density, limits)
    given, logs, random = NOTHING, np.zeros(1), np.random.default_rng(0)
    count = _STRATA[len(limits)]
    with np.errstate(all="ignore"):
        while level:
            survey = level.survey
            layout = level.laid_out(given, np.full(given.size, -np.inf), _TAILS)
            rows, anchors, lengths, _ = layout.panels
            shares = (np.arange(count) + random.random((len(rows), count))) / count
            t, stretch = layout.frame.placed(rows, anchors[:, None] + lengths[:, None] * shares)
            given, slopes = survey.extended(given, rows, t)
            logs = (logs[rows, None] + np.log(np.abs(lengths[:, None])) + stretch + slopes).ravel()
            level = level.inner
        logs = logs + survey.in_logs(density, given.columns)[1]
        logs = np.where(logs < np.inf, logs, -np.inf)
        return {x: given.columns[x] for x in limits}, np.exp(logs - logs.max())
