"""The least value of an expression on a box: scan many points, and polish the best.

The search compares logarithms, so a value of 1e-20000 is no trouble. What it finds is attained or
approached. That there is none lower is not proved.
"""

from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.box.cubature.points import scattered
from symrob.calculus.box.cubature.rewriting import with_conditions_scaled
from symrob.calculus.box.shapes import ANY, STAIRS, STEPS
from symrob.calculus.box.sobol import Points
from symrob.calculus.box.space import MAX_NESTED, Box, most_central
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.doubles.search import SimplexBudget, polish
from symrob.calculus.functions.protocols import Extremum
from symrob.calculus.number import Number

_STARTS = 4  # basins that are followed up
_HOPELESS = 6.0  # a logarithm: a start this far behind the best is not followed up
_BUDGET = SimplexBudget(4, 300)
_NEIGHBOURS = 12  # the best points, whose spread is the size of the first simplex
_ON_RIDGE, _THIN = 60, 0.05  # the best points, and the ratio of their axes if they lie on a ridge
_FARTHEST = 1e40  # that the search may go, well short of overflow
_FAR = 1e9  # times the start's distance: a minimum beyond it has run off to infinity
_NUDGES = np.array([1e-13, 1e-10])  # of the way back to the start
_UNSTEADY = 1e-3  # a relative change that no finite limit would show
_ERROR = 1e-11  # relative, of a polished value
_AT_BOUND = 1e-9  # likewise: this near to the bound that the form gives, it is that bound


class Search:
    """For the minimum of an expression in doubles. `signed` is a simpler one with its signs."""

    def __init__(self, box: Box, expression: sp.Expr, signed: sp.Expr) -> None:
        self._box, self._expression, self._signed = box, expression, signed
        self._face = box.face(box.held_by(expression))
        self._in_logs = compiled_in_logs(with_conditions_scaled(expression), self._face.variables)
        self._limits = np.clip(self._face.limits, -_FARTHEST, _FARTHEST)

    @cached_property
    def _scan(self) -> tuple[Doubles, Doubles]:
        """A row of coordinates for each unknown, and labels that order the points in layers."""
        face, box = self._face, self._box
        if len(face.variables) <= MAX_NESTED:
            columns, layers = scattered(self._expression, face.spans)
            return np.array([columns[x] for x in face.variables]), layers
        points = box.route.once(Points, box).points
        points = points[[box.variables.index(x) for x in face.variables]]
        return points, np.arange(points.shape[1]) % (3 * _STARTS) * 1.0

    def _ranked(self, side: int, points: Doubles) -> Doubles:
        """Lower for a lower value, among those with the sign `side`. Any below them come first."""
        signs, logs = self._in_logs(*points)
        ranks = np.where(signs * side > 0, side * logs, side * -np.inf)
        return np.where(np.isnan(signs + logs), np.inf, ranks)

    def _is_negative(self, points: Doubles) -> bool:
        return bool((self._ranked(-1, points) < np.inf).any())

    def infimum(self) -> Extremum:
        points, layers = self._scan
        is_simpler = self._signed != self._expression and self._box.held_by(self._signed)
        if is_simpler and not self._is_negative(points):
            # A likelihood that falls away would lead the search past a small adverse region.
            lowest = Search(self._box, self._signed, self._signed).infimum().location
            point = lowest[[self._box.variables.index(x) for x in self._face.variables]]
            points, layers = np.c_[points, point], np.r_[layers, layers[0]]
        side = -1 if self._is_negative(points) else 1
        start, least = self._polished(side, points, layers)
        if side > 0 and self._is_negative(least[:, None]):
            side, points, layers = -1, np.c_[points, least], np.r_[layers, layers[0]]
            start, least = self._polished(side, points, layers)
        with np.errstate(all="ignore"):
            return self._judged(side, start, least)

    def _polished(self, side: int, points: Doubles, layers: Doubles) -> tuple[Doubles, Doubles]:
        """A start, and the minimum to which it leads."""
        ranks = self._ranked(side, points)
        order = np.lexsort((np.abs(points).sum(axis=0), ranks))
        bests = order[np.unique(layers[order], return_index=True)[1]]
        padded = np.r_[np.inf, ranks[bests], np.inf]
        bottoms = bests[(padded[1:-1] < padded[:-2]) & (padded[1:-1] <= padded[2:])]
        bottoms = bottoms[np.argsort(ranks[bottoms])][:_STARTS]
        if not np.isfinite(ranks[order[0]]):
            return (points[:, order[0]],) * 2
        found: list[tuple[float, int, Doubles, Doubles]] = []
        for k in dict.fromkeys([order[0], *bottoms]):
            if ranks[k] < ranks[order[0]] + _HOPELESS:
                start = points[:, k]
                steps = _steps(points[:, order[: 20 * _NEIGHBOURS]], start)
                least, rank = polish(
                    lambda x: max(float(self._ranked(side, x)), -1e300),
                    start,
                    steps,
                    self._limits,
                    _BUDGET,
                )
                found.append((rank, len(found), start, least))
        rank, _, start, least = min(found)
        return start, self._along_ridge(side, least, rank, points[:, order[:_ON_RIDGE]])

    def _along_ridge(self, side: int, least: Doubles, rank: float, best: Doubles) -> Doubles:
        """A simplex stalls on a thin, slanting ridge. In the best points' axes it is round."""
        offsets = best - least[:, None]
        units = np.abs(offsets).max(axis=1, keepdims=True)
        if not (units.all() and offsets.shape[1] > len(least) > 1):
            return least
        axes, lengths, _ = np.linalg.svd(offsets / units, full_matrices=False)
        if lengths[-1] > _THIN * lengths[0]:
            return least
        basis = units * axes * lengths / np.sqrt(offsets.shape[1])

        def placed(z: Doubles) -> Doubles:
            return np.clip(least + basis @ z, *self._limits.T)

        z, lower = polish(
            lambda z: max(float(self._ranked(side, placed(z))), -1e300),
            np.zeros(len(least)),
            np.full(len(least), 0.25),
            np.tile([-_FARTHEST, _FARTHEST], (len(least), 1)),
            _BUDGET,
        )
        return placed(z) if lower < rank - _ERROR else least

    def _judged(self, side: int, start: Doubles, least: Doubles) -> Extremum:
        """Whether it is a pole, a limit or a value, and its error."""
        limits, middle = self._face.limits, np.median(self._scan[0], axis=1)
        rank = float(self._ranked(side, least))
        is_open = np.isinf(limits[np.arange(len(least)), (least > middle).astype(int)])
        away = (least - middle) * is_open
        is_far = np.abs(away) > _FAR * (1 + np.abs(middle))
        is_far &= self._ranked(side, least + away * 1e-2) < rank + _UNSTEADY
        if is_far.any():
            nearer = self._ranked(side, least - away * is_far * (1 - 1e-3))
            change, attained = abs(float(nearer) - rank), False
        else:
            back = middle - least if (start == least).all() else start - least
            nudged = self._ranked(side, least[:, None] + back[:, None] * _NUDGES)
            change = float(np.abs(nudged[0] - rank))
            if not abs(nudged[1] - nudged[0]) > change / 1e3:  # It lies at a jump.
                change = 0.0
            beyond = float(self._ranked(side, least + 3 * away))
            attained = (
                not away.any() or beyond > rank + _AT_BOUND or self._expression.has(*STEPS, *STAIRS)
            )
        place = self._in_box(least)
        if not (np.isfinite(rank) and change < _UNSTEADY):
            if side < 0:
                return Extremum(-np.inf, place, False)
            return Extremum(self._box.route.atom(sp.S.Zero), place, bool(attained))
        error = _ERROR + change + 2.0**-50 * abs(rank)
        return Extremum(
            self._at_bound(side * arb(side * rank).exp() * arb(1, error)), place, bool(attained)
        )

    def _at_bound(self, value: arb) -> Number:
        bound = (self._box.forms.of(self._expression) or ANY)[0]
        if (
            np.isfinite(bound)
            and bound.is_integer()
            and abs(value - bound) < _AT_BOUND * abs(bound)
        ):
            return self._box.route.atom(sp.Integer(bound))
        return value

    def point_below(self, level: Number) -> Doubles | None:
        """The most central of the scanned points at which it is below the level."""
        side = 1 if arb(level) > 0 else -1
        points, bound = self._scan[0], float(abs(arb(level)).log()) if level != 0 else -np.inf
        if not (below := self._ranked(side, points) < side * bound).any():
            return None
        return self._in_box(most_central(points[:, below]))

    def _in_box(self, point: Doubles) -> Doubles:
        """The unknowns that it does not hold may be anywhere."""
        known = dict(zip(self._face.variables, point, strict=True))
        anywhere = zip(self._box.variables, self._box.probes(2)[:, 0], strict=True)
        return np.array([known.get(x, other) for x, other in anywhere])


def _steps(best: Doubles, start: Doubles) -> Doubles:
    """For each unknown, a distance to the start's nearest good neighbours."""
    apart = np.abs(best - start[:, None])
    steps = [np.unique(row[row > 0])[:_NEIGHBOURS] for row in apart]
    fallback = np.maximum(np.abs(start), 1e-3) / 20
    return np.array(
        [np.median(row) if len(row) else x for row, x in zip(steps, fallback, strict=True)]
    )
