"""The lower margin and its root, with the utility shared between the two alternatives."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.doubles.pieces import landmarks_of, vectorised
from symrob.calculus.number import Number
from symrob.calculus.numerics import Ball
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Route
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.joint.chains import ChainProblem
from symrob.decision.neighbourhoods.joint.dual import DualProblem, DualSolution
from symrob.decision.neighbourhoods.joint.grid import ChainGrid, DualEstimate, Mesh
from symrob.decision.neighbourhoods.joint.paths import Paths, ShiftedComparison, UtilityBand
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm, UtilityMargin

_MAX_INTERVALS = 64  # deleted ones, beyond which full precision takes too long
_MAX_WITNESS_INTERVALS = 400  # a witness is asked for once, so it may take longer
_SAME_PATHS = 2.0**-40  # sizes this close cannot be told apart by the search in doubles
_WIDE = 1e-5  # bounds this far apart, relative to the margin, are no better than grids in doubles
_USABLE = 1e-4  # bounds this far apart still give the three digits that a result must have
_FAINT = sp.Rational(1, 10**280)  # a density that is still a double after a product or two

# For a first size, and for a first level. The search at full precision corrects both.
_FIRST_SIZE, _FIRST_LEVEL = Mesh(40, 4000, rounds=4), Mesh(40, 4000)
# Where doubles give the answer: the mesh for it, one for its error, and one for a witness's rows.
_FINE, _COARSE, _WITNESS = Mesh(500, 60_000), Mesh(150, 9_000), Mesh(300, 20_000)


class LowerMargin(NamedTuple):
    """It reaches from a lower bound to a witness's margin. The paths are there if they are few."""

    value: Number
    band: UtilityBand
    paths: Paths | None = None


@dataclass
class _Start:
    """The best guess at the threshold so far, and the rate at which the margin falls there."""

    size: Ball
    slope: Ball


class JointMargin:
    """Earlier sizes only tell it where to start: each answer is checked at its own size."""

    def __init__(self, route: Route, comparison: Comparison, norm: SupNorm) -> None:
        self._route, self._comparison, self._norm = route, comparison, norm
        self._numerics, self._shifted = route.numerics(), ShiftedComparison(comparison)
        self._alone = route.once(UtilityMargin, comparison, norm)
        self._key = JointMargin, comparison.pair, norm, *route.bindings.items()
        model = comparison.model
        largest = model.likelihood.supremum.value
        typical = model.evidence / model.normaliser if route.is_infinite(largest) else largest
        self._unit = self._numerics.ball(typical).mid()
        self._checked: DualSolution | None = None
        self._crowded = math.inf  # a size at which the paths had too many switches

    def at(self, size: Number) -> LowerMargin:
        self._numerics.assume(Unproved.SEARCH_IN_DOUBLES)
        dual = DualProblem(UtilityBand(self._shifted, self._norm, size), self._grid, self._unit)
        band, ball = dual.band, self._numerics.ball
        if self._route.is_infinite(lowest := band.lowest_psi.infimum.value):
            return LowerMargin(lowest, band)
        rest = self._before_deleting(size, lowest)
        scale = ball(self._comparison.margin).max(abs(rest))
        if solution := self._solve(dual, size):
            paths = solution.witness()
            change = paths.change(band).union(solution.lower_bound())
            if change.rad() < _WIDE * scale:
                return LowerMargin(rest + change, band, paths)
        return LowerMargin(rest + self._in_doubles(dual, float(size), scale), band)

    def witness(self, margin: LowerMargin) -> Paths | None:
        """Paths that delete a limited number of intervals, if their margin lies in that ball."""
        band, dual = margin.band, DualProblem(margin.band, self._grid, self._unit)
        if solution := dual.solve(self._first_level(band.size), _MAX_WITNESS_INTERVALS):
            paths = solution.witness()
            rest = self._before_deleting(band.size, band.lowest_psi.infimum.value)
            return paths if (rest + paths.change(band)).overlaps(margin.value) else None
        return None

    def threshold(self, least: Number, most: Number) -> tuple[Ball, LowerMargin]:
        """A ball that holds the root between two sizes, and the margin at its middle."""
        numerics, bits = self._numerics, self._numerics.bits - 10

        def deficit(size: Ball) -> Ball:
            return self._deficit(self.at(size.mid()))

        start = self._route.kept(self._key, partial(self._first_size, least, most))
        limits = numerics.ball(least).lower(), numerics.ball(most).upper()
        stride = start.size * 2.0**-44
        root = numerics.root_near(deficit, start.size, stride, limits, bits, start.slope)
        if root is None:
            root = numerics.root_between(deficit, *limits, bits=bits)
        start.size = root = root.mid()
        margin = self.at(root)
        # The slope is only a guess. The radius stands once the margin shows both signs around it.
        radius = 1.25 * abs(self._deficit(margin)).upper() / start.slope
        radius = radius.max(root * numerics.power_of_two(2 - bits)).mid()
        while not (
            (root - radius <= limits[0] or deficit(root - radius) < 0)
            and (root + radius >= limits[1] or deficit(root + radius) > 0)
        ):
            radius *= 4
        return numerics.ball(root, radius), margin

    def _deficit(self, margin: LowerMargin) -> Ball:
        is_unbounded = self._route.is_infinite(margin.value)
        return self._numerics.ball(self._comparison.margin if is_unbounded else -margin.value)

    def _before_deleting(self, size: Number, lowest_psi: Number) -> Ball:
        """The margin under π and the utility that is worst for it, with the atom added."""
        under_prior = self._alone.lower_margin(size) / self._shifted.normaliser
        return self._numerics.ball(under_prior + size * lowest_psi)

    def _solve(self, dual: DualProblem, size: Number) -> DualSolution | None:
        if math.isclose(float(size), self._crowded, rel_tol=2.0**-10):
            return None
        checked, ball = self._checked, self._numerics.ball
        guess = checked and dual.balanced(checked.paths, checked.level, {})
        if checked and guess and abs(ball(checked.band.size - size)) < ball(size) * _SAME_PATHS:
            return guess._replace(slack=checked.slack)
        level = guess.level if guess else self._first_level(size)
        self._checked = dual.solve(level, _MAX_INTERVALS, guess)
        if self._checked is None:
            self._crowded = float(size)
        return self._checked

    # In doubles

    @cached_property
    def _grid(self) -> ChainGrid:
        route, shifted, kernel = self._route, self._shifted, self._comparison.kernel
        cells, faint = shifted.prior.cells, route.forms.constant(route.atom(_FAINT))
        density = vectorised(cells, shifted.normaliser)
        least = vectorised(
            [c if c.form == route.forms.zero else c._replace(form=faint) for c in cells]
        )
        problem = ChainProblem(
            vectorised(kernel.cells),
            vectorised(shifted.delta.cells, self._unit * shifted.normaliser),
            vectorised(shifted.likelihood.cells, self._unit),
            # Rounding must not open a gap in the prior's support, next to a root or far out.
            lambda t: np.maximum(density(t), least(t)),
            float(shifted.step),
            shifted.orientation,
            tuple(map(float, self._alone.bounds)),
        )
        points = np.r_[
            0,
            landmarks_of(kernel, shifted.likelihood, shifted.prior),
            landmarks_of(self._comparison.psi) - float(shifted.offset),
            landmarks_of(kernel) - problem.step,
        ]
        return ChainGrid(self._numerics, problem, np.unique(points))

    def _first_size(self, least: Number, most: Number) -> _Start:
        def deficit(size: Ball) -> Ball:
            rest = self._before_deleting(size, self._unit * self._grid.lowest_psi(float(size)))
            return -rest - self._unit * self._grid.estimate(float(size), _FIRST_SIZE).value

        size = self._numerics.root_between(deficit, least, most, bits=10).mid()
        return _Start(size, (32 * (deficit(size) - deficit(size * (31 / 32))) / size).mid())

    def _first_level(self, size: Number) -> Ball:
        return (self._unit * self._grid.estimate(float(size), _FIRST_LEVEL).level).mid()

    def _in_doubles(self, dual: DualProblem, size: float, scale: Ball) -> Ball:
        """For paths with too many switches to refine. Every precision shares the work."""
        fine = self._route.kept((self._key, _FINE, size), partial(self._grid.estimate, size, _FINE))
        # The error changes slowly, so it is found once for all sizes within about 2%.
        nearby = self._key, _COARSE, round(32 * math.log2(size))
        error = self._route.kept(nearby, partial(self._error, dual, size, fine, scale))
        return self._numerics.ball(fine.value, error + fine.error) * self._unit

    def _error(self, dual: DualProblem, size: float, fine: DualEstimate, scale: Ball) -> float:
        """That of the grid, and the distance to a witness that can be written, if it is near."""
        coarse = self._grid.estimate(size, _COARSE)
        error = 2 * abs(fine.value - coarse.value) + 1e-6 * abs(fine.value)
        level = self._unit * fine.level
        levels = float(dual.floor(level) / self._unit), fine.level + 1e-3 * abs(fine.level)
        short = self._grid.estimate_in(dual.rows(level), size, levels, _WITNESS)
        gap = 1.25 * abs(short.value - fine.value) + short.error if short else math.inf
        return error + gap if error + gap < _USABLE * float(scale / self._unit) else error
