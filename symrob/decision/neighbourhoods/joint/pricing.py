"""The price λ at which the best paths delete a given mass, and the bounds that follow from it.

The best paths at any λ give a lower bound on the margin. Paths that delete exactly ε give an upper
bound, whether they are the best or not. Nothing else in the search has to be trusted.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from symrob.calculus.ball.balls import check_time, power_of_two
from symrob.calculus.ball.solving import root_between, root_near
from symrob.calculus.doubles.pieces import cells_between, landmarks_of
from symrob.calculus.number import Number
from symrob.decision.neighbourhoods.joint.chains import Array, outline
from symrob.decision.neighbourhoods.joint.patterns import Band, LostSwitchError, Pattern
from symrob.decision.neighbourhoods.joint.survey import Survey

_MAX_ROWS = 300
_MAX_TRIALS = 60
_APART = 2.0**-30  # how far from a tie doubles can tell two patterns apart
_ROUNDING = 1e-11  # what paths may lose by being chosen in doubles, relative to the price


class Priced(NamedTuple):
    """The best paths at one level."""

    level: arb
    pattern: Pattern


class Optimum(NamedTuple):
    """Paths that delete the size, or two sets of which the first deletes more and the second less.

    `slack` is how much better other paths could do.
    """

    band: Band
    sides: list[Priced]
    slack: Number = 0

    @property
    def level(self) -> arb:
        return self.sides[0].level

    @property
    def patterns(self) -> list[Pattern]:
        return [side.pattern for side in self.sides]

    def lower_bound(self) -> Number:
        costs = (pattern.cost(self.band, level) for level, pattern in self.sides)
        return max(costs, key=arb.mid) - self.slack

    def witness(self) -> Pattern:
        """Paths that delete exactly the size."""
        if len(self.sides) == 1:
            return self.sides[0].pattern
        more, less = self.patterns

        def surplus(cut: arb) -> arb:
            return more.spliced(less, cut).mass - self.band.size

        cut = root_between(surplus, 0, more.frame.step, bits=ctx.prec - 12)
        return more.spliced(less, cut.mid())


class Pricing:
    """The search at one size. Levels are `unit` times those of the survey."""

    def __init__(self, band: Band, survey: Survey, unit: arb) -> None:
        self._band, self._survey, self._unit = band, survey, unit

    def scale(self, level: arb) -> arb:
        """The size of a level, which is never taken to be 0."""
        model = self._band.frame.comparison.model
        return (abs(level) + self._band.size * model.evidence / model.normaliser / 64).mid()

    def floor(self, level: arb) -> arb:
        """The least level that the rows for this one also serve."""
        return (level - self.scale(level) / 32).mid()

    def rows(self, level: arb) -> Array:
        floor, negligible = float(self.floor(level) / self._unit), 2.0 ** -min(ctx.prec, 900)
        return self._survey.rows(float(self._band.size), floor, negligible, _MAX_ROWS)[0]

    def solve(self, level: arb, most: int, guess: Optimum | None = None) -> Optimum | None:
        """Starts from a level or a guess. None if the paths delete more than `most` intervals."""
        rows, floor, stride = self.rows(level), self.floor(level), 2.0**-10
        # The nearest levels at which too much (True) and too little (False) is deleted.
        bracket: dict[bool, Priced] = {}
        for trial in range(_MAX_TRIALS):
            check_time()
            if level < floor:
                rows, floor, bracket = self.rows(level), self.floor(level), {}
            levels = [level] if guess is None else self._checks(guess)
            patterns = [self._best_paths(rows, x, most) for x in levels]
            found = [Priced(x, p) for x, p in zip(levels, patterns, strict=True) if p is not None]
            if len(found) < len(levels):
                break
            if guess and all(
                a.pattern.matches(b.pattern) for a, b in zip(guess.sides, found, strict=True)
            ):
                unsettled = sum(pattern.unsettled for pattern in guess.patterns)
                frame = self._band.frame
                return self._with_slack(guess, rows, unsettled * frame.step / frame.normaliser)
            for priced in found:
                surplus = bool(priced.pattern.mass > self._band.size)  # type: ignore[operator]
                if surplus not in bracket or (priced.level > bracket[surplus].level) == surplus:
                    bracket[surplus] = priced
            if len(bracket) == 2 and self._is_tight(bracket[True], bracket[False]):
                break
            # Every third step halves the bracket, whatever the guesses suggest.
            guess = None if trial % 3 == 2 else self._guess(found[-1], bracket)
            if guess:
                level = guess.level
            elif len(bracket) == 2:
                level = ((bracket[True].level + bracket[False].level) / 2).mid()
            else:
                level = (priced.level + (2 * surplus - 1) * stride * self.scale(level)).mid()
                stride *= 4
        if len(bracket) < 2:
            return None
        unrefined = Optimum(self._band, [bracket[True], bracket[False]])
        return self._with_slack(unrefined, rows, self._band.size)

    def _is_tight(self, more: Priced, less: Priced) -> bool:
        return bool(less.level - more.level < _APART**1.25 * self.scale(more.level))

    def _checks(self, guess: Optimum) -> list[arb]:
        """The levels at which the best paths should be those of the guess."""
        offsets = [0] if len(guess.sides) == 1 else [-_APART, _APART]
        return [(guess.level + offset * self.scale(guess.level)).mid() for offset in offsets]

    def _best_paths(self, rows: Array, level: arb, most: int) -> Pattern | None:
        band, survey = self._band, self._survey
        peaks = landmarks_of(band.highest) - float(band.frame.offset)
        # The count follows the precision, so that two runs also look at different residues.
        residues, _ = cells_between(survey.residues(rows, 20_000 + 60 * (ctx.prec % 97), peaks))
        size, price = float(band.size), float(level / self._unit)
        found = outline(survey.landscape, rows, residues, size, price, 2 * most)
        pattern = found and Pattern.of(band.frame, found)
        return pattern if pattern and len(pattern.removed) <= most else None

    def _guess(self, latest: Priced, bracket: dict[bool, Priced]) -> Optimum | None:
        """The latest paths at the level that suits them, or else a tie across the bracket."""
        lower, upper = (bracket[side].level if side in bracket else None for side in (True, False))

        def carried(*sides: Priced) -> Optimum | None:
            settled = [pattern.settled(self._band, level) for level, pattern in sides]
            return self.carried(settled, latest.level, lower, upper)

        if (found := carried(latest)) or len(bracket) < 2:
            return found
        more, less = bracket[True], bracket[False]
        return (
            None if more.pattern.outline.same_shape(less.pattern.outline) else carried(more, less)
        )

    def carried(
        self,
        patterns: list[Pattern],
        start: arb,
        lower: arb | None = None,
        upper: arb | None = None,
    ) -> Optimum | None:
        """One pattern at the level where it deletes the size, or two where they cost the same."""
        band, scale = self._band, self.scale(start)

        def balance(level: arb) -> arb:
            patterns[:] = [pattern.followed(band, level) for pattern in patterns]
            if len(patterns) == 1:
                return band.size - patterns[0].mass
            return patterns[0].cost(band, level) - patterns[1].cost(band, level)

        # The limits are widened, since the start is one of them and a tie may be at the other.
        room = scale / 8 if lower is None or upper is None else (upper - lower) / 8
        limits = (
            ((start if lower is None else lower) - room).mid(),
            ((start if upper is None else upper) + room).mid(),
        )
        with suppress(LostSwitchError):
            root = root_near(balance, start, room * 2.0**-24, limits, ctx.prec - 16)
            if root is not None:
                balance(level := root.mid())
                tolerance = band.size * power_of_two(-ctx.prec * 2 // 3)
                surplus = [pattern.mass - band.size for pattern in patterns]
                if surplus[0] > -tolerance and surplus[-1] < tolerance:
                    return Optimum(band, [Priced(level, pattern) for pattern in patterns])
        return None

    def _with_slack(self, optimum: Optimum, rows: Array, in_doubles: Number) -> Optimum:
        """Adds what paths could earn in other rows, and on the mass whose fate doubles decided."""
        frame, highest = self._band.frame, self._band.highest
        scale = self.scale(optimum.level)
        # A lower level and twice the sum make it hold for sizes close by.
        level = (optimum.level - scale * 2.0**-16).mid()
        excess = (highest - highest.constant(level)).masked(highest.against(level).where(1))
        excess *= frame.comparison.model.raw_prior.density
        breaks = np.flatnonzero(np.diff(rows) > 1)
        ends = np.c_[rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]]].ravel()
        gaps = [-np.inf, *(int(k) * frame.step + frame.offset for k in ends), np.inf]
        earned = sum((excess.between(*gaps[k : k + 2]) for k in range(0, len(gaps), 2)), arb(0))
        return optimum._replace(
            slack=2 * earned / frame.normaliser + _ROUNDING * scale * in_doubles
        )
