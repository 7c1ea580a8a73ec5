"""The lowest margin at one size, with the utility shared between the two alternatives."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb

from symrob.calculus.ball.balls import assume
from symrob.calculus.doubles.pieces import landmarks_of, vectorised
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Route
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.joint.chains import Array, Landscape, Price
from symrob.decision.neighbourhoods.joint.patterns import Band, Frame, Pattern
from symrob.decision.neighbourhoods.joint.pricing import Optimum, Pricing
from symrob.decision.neighbourhoods.joint.survey import Survey
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm, UtilityMargin

_MAX_RUNS = 64  # deleted intervals, beyond which full precision takes too long
_MAX_WITNESS_RUNS = 400
_SAME_PATHS = 2.0**-40  # sizes this close cannot be told apart by the search in doubles
_WIDE = 1e-5  # bounds this far apart, relative to the margin, are no better than grids in doubles
_USABLE = 1e-4  # bounds this far apart still give the three digits that a result must have
_FAINT = 1e-280


class Lowest(NamedTuple):
    """The lowest margin, the paths that give it, and the lowest Ψ_v, which places the atom."""

    margin: Number
    pattern: Pattern | None
    floor: Piecewise


class Search:
    """Earlier sizes only tell it where to start: each answer is checked at its own size."""

    def __init__(self, route: Route, comparison: Comparison, norm: SupNorm) -> None:
        self._norm, self._stakes = norm, route.once(UtilityMargin, comparison, norm)
        self._key = comparison.pair, norm, *route.bindings.items()
        self.frame = frame = Frame(comparison)
        largest = comparison.model.likelihood.supremum.value
        self._unit = arb(
            comparison.model.evidence / frame.normaliser if route.is_infinite(largest) else largest
        ).mid()
        self._checked: Optimum | None = None
        self._crowded = math.inf  # a size at which the paths had too many switches

    @cached_property
    def _survey(self) -> Survey:
        frame = self.frame
        route, kernel = frame.route, frame.comparison.kernel
        density = vectorised(frame.prior.cells, frame.normaliser)
        faint = route.forms.constant(arb(_FAINT).fmpq())
        least = vectorised(
            [c._replace(form=faint) if c.form != route.forms.zero else c for c in frame.prior.cells]
        )

        def prior(t: Array) -> Array:
            # Rounding must not open a gap in its support, next to a root or far out.
            return np.maximum(density(t), least(t))

        lower, upper = map(float, self._stakes.bounds)
        landscape = Landscape(
            vectorised(kernel.cells),
            vectorised(frame.delta.cells, self._unit * frame.normaliser),
            vectorised(frame.likelihood.cells, self._unit),
            prior,
            float(frame.step),
            frame.orientation,
            (lower, upper),
        )
        points = np.r_[
            0,
            landmarks_of(kernel, frame.likelihood, frame.prior),
            landmarks_of(frame.comparison.psi) - float(frame.offset),
            landmarks_of(kernel) - float(frame.step),
        ]
        return Survey(landscape, np.unique(points))

    def _under_prior(self, size: Number) -> Number:
        return self._stakes.lower_margin(size) / self.frame.normaliser

    def rough(self, size: Number) -> Number:
        """The lowest margin to a few digits."""
        survey, rounded = self._survey, float(size)
        change = survey.rough(rounded).value + rounded * survey.lowest_psi(rounded)
        return self._under_prior(size) + change * self._unit

    def lowest(self, size: Number) -> Lowest:
        """The lowest margin, as a ball that reaches from a lower bound to a witness's margin."""
        assume(Unproved.SEARCH_IN_DOUBLES)
        band = Band(self.frame, self._norm, size)
        floor = band.psi(0, 1)
        if self.frame.route.is_infinite(floor.infimum.value):
            return Lowest(floor.infimum.value, None, floor)
        rest = self._under_prior(size) + size * floor.infimum.value
        pricing = Pricing(band, self._survey, self._unit)
        if optimum := self._optimum(pricing, size):
            pattern = optimum.witness()
            change = pattern.change(band).union(optimum.lower_bound())  # type: ignore[attr-defined]
            if change.rad() < _WIDE * self._stake(rest):
                return Lowest(rest + change, pattern, floor)
        return Lowest(rest + self._in_doubles(pricing, float(size), rest), None, floor)

    def _stake(self, rest: Number) -> arb:
        """What errors in the margin are measured against."""
        return arb(self.frame.comparison.margin).max(abs(arb(rest)))

    def _start(self, size: Number) -> arb:
        return (self._survey.rough(float(size), rounds=6).level * self._unit).mid()

    def _optimum(self, pricing: Pricing, size: Number) -> Optimum | None:
        if math.isclose(size, self._crowded, rel_tol=2.0**-10):
            return None
        checked = self._checked
        guess = checked and pricing.carried(checked.patterns, checked.level)
        if checked and guess and abs(arb(checked.band.size - size)) < arb(size) * _SAME_PATHS:
            return guess._replace(slack=checked.slack)
        self._checked = pricing.solve(guess.level if guess else self._start(size), _MAX_RUNS, guess)
        if self._checked is None:
            self._crowded = float(size)
        return self._checked

    def _in_doubles(self, pricing: Pricing, size: float, rest: Number) -> arb:
        """For paths with too many switches to refine. Every precision shares the work."""
        hints = self.frame.route.kept(Search, dict[object, arb])
        if (self._key, size) not in hints:
            hints[self._key, size] = self._survey.rough(size, 500, 60_000, 6)
        fine = hints[self._key, size]
        # The error changes slowly, so it is found once for all sizes within about 2%.
        nearby = self._key, "error", round(32 * math.log2(size))
        if nearby not in hints:
            hints[nearby] = self._error(pricing, size, fine, float(self._stake(rest) / self._unit))
        return arb(fine.value, hints[nearby] + fine.error) * self._unit

    def _error(self, pricing: Pricing, size: float, fine: Price, stake: float) -> float:
        """That of the grid, and the distance to a witness that can be written, if it is near."""
        coarse = self._survey.rough(size, 150, 9_000, 6)
        error = 2 * abs(fine.value - coarse.value) + 1e-6 * abs(fine.value)
        level = arb(fine.level) * self._unit
        levels = float(pricing.floor(level) / self._unit), fine.level + 1e-3 * abs(fine.level)
        short = self._survey.within(pricing.rows(level), size, levels)
        gap = 1.25 * abs(short.value - fine.value) + short.error if short else math.inf
        return error + gap if error + gap < _USABLE * stake else error

    def witness(self, size: Number, margin: Number) -> Pattern | None:
        """Paths within a limited number of rows, if their margin lies in the given ball."""
        band = Band(self.frame, self._norm, size)
        optimum = Pricing(band, self._survey, self._unit).solve(
            self._start(size), _MAX_WITNESS_RUNS
        )
        if optimum is None:
            return None
        pattern = optimum.witness()
        rest = self._under_prior(size) + size * band.psi(0, 1).infimum.value
        return pattern if margin.overlaps(rest + pattern.change(band)) else None  # type: ignore[attr-defined]
