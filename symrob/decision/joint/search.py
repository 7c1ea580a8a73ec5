"""The lowest margin at one size, with the utility shared between the two alternatives."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from symrob.calculus.numeric.balls import doubt
from symrob.calculus.numeric.doubles import landmarks_of, vectorised
from symrob.calculus.numeric.solving import root_between, root_near
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import Number, Route
from symrob.decision.contest import Contest
from symrob.decision.joint.chains import Landscape, outline
from symrob.decision.joint.patterns import Band, Frame, Pattern
from symrob.decision.joint.survey import Survey
from symrob.decision.utilities import Stakes, SupNorm

Array = Any

_MAX_ROWS = 300
_MAX_SWITCHES = 100
_MAX_RUNS = 64
_MAX_WITNESS_RUNS = 400


class Lowest(NamedTuple):
    """The lowest margin, the paths that give it, and the lowest Ψ_v, which places the atom."""

    margin: Number
    pattern: Pattern | None
    floor: Piecewise


class _Known(NamedTuple):
    """What was found at one size, which serves for sizes close by."""

    size: Number
    level: arb
    patterns: list[Pattern]
    slack: Number


class Search:
    def __init__(self, route: Route, contest: Contest, norm: SupNorm) -> None:
        doubt("the best paths were found at sampled residues")
        self._norm, self.stakes = norm, route.once(Stakes, contest, norm)
        self._key = Search, contest.pair, norm
        self.frame = frame = Frame(contest)
        largest = contest.model.likelihood.supremum.value
        self._unit = arb(
            contest.model.evidence / frame.normaliser if route.is_infinite(largest) else largest
        ).mid()
        lower, upper = map(float, self.stakes.bounds)
        self._landscape = Landscape(
            vectorised(contest.kernel.cells),
            vectorised(frame.delta.cells, self._unit * frame.normaliser),
            vectorised(frame.likelihood.cells, self._unit),
            vectorised(frame.prior.cells, frame.normaliser),
            float(frame.step),
            frame.orientation,
            (lower, upper),
        )
        self._known: _Known | None = None

    @cached_property
    def _survey(self) -> Survey:
        frame = self.frame
        kernel = frame.contest.kernel
        points = np.r_[
            0,
            landmarks_of(kernel, frame.likelihood, frame.prior),
            landmarks_of(frame.contest.psi) - float(frame.offset),
            landmarks_of(kernel) - float(frame.step),
        ]
        return Survey(self._landscape, np.unique(points))

    def _under_prior(self, size: Number) -> Number:
        return self.stakes.lower_margin(size) / self.frame.normaliser

    def rough(self, size: Number) -> Number:
        """The lowest margin to a few digits."""
        change = self._survey.rough(float(size))[1] + float(size) * self._survey.lowest_psi(
            float(size)
        )
        return self._under_prior(size) + change * self._unit

    def lowest(self, size: Number) -> Lowest:
        """The lowest margin, as a ball that reaches from a lower bound to a witness's margin."""
        band, hints = Band(self.frame, self._norm, size), self.frame.route.hints
        floor = band.psi(0, 1)
        if isinstance(floor.infimum.value, float):
            return Lowest(floor.infimum.value, None, floor)
        rest = self._under_prior(size) + size * floor.infimum.value
        known = self._known
        if not (known and abs(known.size - size) < size * 2.0**-24) and not hints.get(self._key):
            known = self._known = self._find(band, _MAX_RUNS)
            hints[self._key] = known is None
        if known is None:
            return Lowest(rest + self._in_doubles(float(size)), None, floor)
        level = self._level(band, known.patterns, known.level) or known.level
        self._known = known._replace(level=level)
        pattern = self._mixed(band, known.patterns, level)
        margin = rest + pattern.cost(band, level) - size * level
        # A switch that could not be refined is as good as doubles made it.
        rounding = abs(size * level) * (0 if all(p.is_settled for p in known.patterns) else 1e-10)
        return Lowest(margin.union(margin - known.slack - rounding), pattern, floor)

    def _in_doubles(self, size: float) -> arb:
        """For paths with too many switches to refine: two grids give the value and its error."""
        key = self._key, size
        hints = self.frame.route.hints
        if key not in hints:
            hints[key] = (
                self._survey.rough(size, 500, 60_000, 6),
                self._survey.rough(size, 150, 20_000, 6),
            )
        (level, fine), (_, coarse) = hints[key]
        return (
            arb(fine, 4 * abs(fine - coarse) + 1e-5 * abs(fine + size * level) + 1e-7 * abs(fine))
            * self._unit
        )

    def witness(self, size: Number) -> Pattern | None:
        """Paths that remove the right mass within a limited number of rows: nearly the best."""
        band = Band(self.frame, self._norm, size)
        self._known = None
        known = self._find(band, _MAX_WITNESS_RUNS, exhaustive=False)
        return known and self._mixed(band, known.patterns, known.level)

    def _pattern(self, size: Number, level: Number, rows: Array) -> Pattern | None:
        # The count follows the precision, so that two runs also look at different residues.
        edges = self._survey.residues(rows, 20_000 + 60 * (ctx.prec % 97))
        residues = (edges[1:] + edges[:-1]) / 2
        found = outline(
            self._landscape, rows, residues, float(size), float(level / self._unit), _MAX_SWITCHES
        )
        return found and Pattern(self.frame, found)

    def _find(self, band: Band, most: int, exhaustive: bool = True) -> _Known | None:
        """The level and its pattern, or two that tie if the removed mass jumps there."""
        used = self._known.patterns if self._known else []
        level = self._known and self._level(band, used, self._known.level)
        if level is None:
            used, level = [], (self._survey.rough(float(band.size), rounds=6)[0] * self._unit).mid()
        below = float((level - abs(level) / 32) / self._unit)
        rows, _ = self._survey.rows(float(band.size), below, 2.0 ** -min(ctx.prec, 900), _MAX_ROWS)
        sides: dict[bool, tuple[arb, Pattern]] = {}
        stride = 2.0**-14
        for _ in range(24 if len(rows) else 0):
            # Exactly at a jump the search in doubles could not tell the two patterns apart.
            pattern = self._pattern(band.size, level + abs(level) * 2.0**-30, rows)
            if pattern is None or len(pattern.removed_runs()) > most:
                break
            if any(pattern.outline.same_shape(other.outline) for other in used):
                slack = 2 * self._slack(band, level - abs(level) * 2.0**-16, rows)
                if exhaustive and slack * 10**5 > self.frame.contest.margin:
                    break
                return _Known(band.size, level, used, slack)
            surplus = bool(pattern.mass() > band.size)
            sides[surplus] = level, pattern
            limits = [sides[side][0] if side in sides else None for side in (True, False)]
            for used in ([pattern], [sides[side][1] for side in (True, False) if side in sides]):
                if (found := self._level(band, used, level, *limits)) is not None:
                    break
            if found is None:
                used, stride = [], 4 * stride
                found = level + (2 * surplus - 1) * stride * (
                    abs(level) + band.size * self._unit / 64
                )
            level = found.mid()
        return None

    def _level(
        self, band: Band, patterns: list[Pattern], start: arb, lower: Any = None, upper: Any = None
    ) -> arb | None:
        """Where one pattern removes the right mass, or where two cost the same."""

        def balance(level: arb) -> arb:
            for pattern in patterns:
                pattern.follow(band, level)
            if len(patterns) == 1:
                return band.size - patterns[0].mass()
            return patterns[0].cost(band, level) - patterns[1].cost(band, level)

        reach = (abs(start) + band.size * self._unit) / 32
        if len(patterns) == 2 and lower is not None:
            lower, upper = lower - reach, upper + reach
        lower, upper = (
            (start - reach if lower is None else lower),
            (start + reach if upper is None else upper),
        )
        root = root_near(
            balance, start, reach * 2.0**-24, (lower.mid(), upper.mid()), ctx.prec - 16
        )
        return None if root is None else root.mid()

    def _mixed(self, band: Band, patterns: list[Pattern], level: arb) -> Pattern:
        for pattern in patterns:
            pattern.follow(band, level)
        if len(patterns) == 1:
            return patterns[0]
        more, less = patterns
        cut = root_between(lambda r: more.spliced(less, r).mass() - band.size, 0, self.frame.step)
        return more.spliced(less, cut.mid())

    def _slack(self, band: Band, level: Number, rows: Array) -> Number:
        """A bound on what paths could still earn in the rows that were left out."""
        frame = self.frame
        highest = band.psi(1, 0)
        excess = (highest - highest.constant(level)).masked(highest.against(level).where(1))
        excess *= frame.contest.model.raw_prior.density
        breaks = np.flatnonzero(np.diff(rows) > 1)
        ends = np.c_[rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]]].ravel()
        gaps = [-np.inf, *(int(k) * frame.step + frame.offset for k in ends), np.inf]
        return (
            sum((excess.between(*gaps[k : k + 2]) for k in range(0, len(gaps), 2)), arb(0))
            / frame.normaliser
        )
