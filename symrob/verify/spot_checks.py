"""Comparing the digits of a claim and of the truth: at one point, and over all the samples."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import sympy as sp

from symrob.calculus.values.scope import Point
from symrob.display.printing import Line, Math
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify.integrals import Diverges
from symrob.verify.points import SamplePoints
from symrob.verify.quantities import Digits, Quantity, digits_at, value_of
from symrob.verify.verdicts import DIGITS, DIVERGENT, Verdict, agrees, refuted, stated, undecided

_FEWEST_DIGITS = 10  # Rounded Floats that leave fewer could hide a real error.
_DIFFERENCES = 3  # the points at which the difference itself is worked out, which is slow
# Processor time: for all the points that a verdict needs, and for one of them.
_SECONDS, _SECONDS_EACH = 20.0, 4.0
# Extreme points are an extra, and are often slow.
_EXTREME_SECONDS, _EXTREME_SECONDS_EACH = 1.0, 0.25

# The digits that agree at a point, or a refutation, or None where the truth says nothing.
Finding = int | Verdict | None


class PointComparison:
    """A finite claim where the truth diverges does not stop it: `divergence` is the first such."""

    def __init__(self, claim: Quantity, truth: Quantity) -> None:
        self._claim, self._truth = claim, truth
        self._differences = 0
        self.is_always_real = True
        self.divergence: tuple[Point, sp.Expr] | None = None  # and the claim's value there

    def at(self, point: Point) -> Finding:
        """Raises `PrecisionError` if it cannot be told."""
        claim, truth = self._claim, self._truth
        if claim.by_form is not claim.value or truth.by_form is not truth.value:
            # Closed forms are quick, but only the values themselves may refute.
            with suppress(SymrobError):
                numbers = digits_at(claim.by_form, point), digits_at(truth.by_form, point)
                if isinstance(found := self._judge(point, *numbers), int):
                    return found
        try:
            right = digits_at(truth.value, point)
        except Diverges as error:
            return self._against_divergence(point, error.limit)
        except InputError:
            if not point:
                raise
            self.is_always_real = False
            return None
        try:
            said = digits_at(claim.value, point)
        except InputError as error:
            if claim.is_result and point:
                return None
            if isinstance(error, Diverges) and error.limit == right.number:
                return DIGITS
            fault = DIVERGENT if isinstance(error, DivergenceError) else "undefined"
            return refuted(point, fault, right.number)
        return self._judge(point, said, right)

    def _against_divergence(self, point: Point, limit: sp.Expr | None) -> Finding:
        try:
            said = digits_at(self._claim.value, point).number
        except InputError:
            return None
        if said.is_finite:
            self.divergence = self.divergence or (point, said)
            return None
        if limit is None:
            raise PrecisionError("The integral diverges, but not plainly to oo or to -oo.")
        return DIGITS if said == limit else refuted(point, said, limit)

    def _judge(self, point: Point, claimed: Digits, true: Digits) -> int | Verdict:
        said, right, digits = claimed.number, true.number, int(min(claimed.known, true.known))
        if said != right and not _within(said, right, sp.Float(10) ** (1 - digits) * abs(right)):
            return self._allowing_for_floats(point, said, right)
        if said.is_finite and (gap := self._difference(point)) != 0:
            remark = Line(" They differ by ", Math(sp.Float(gap, 3)), ".")
            return refuted(point, said, right, remark)
        return digits

    def _difference(self, point: Point) -> sp.Expr:
        """A term too small for the digits compared still shows once the others have cancelled."""
        claim, truth = self._claim, self._truth
        self._differences += 1
        is_wanted = self._differences <= _DIFFERENCES and not (claim.floats or truth.floats)
        if is_wanted and claim.form is not None and truth.form is not None:
            with suppress(SymrobError):
                return digits_at(value_of(claim.form - truth.form, {}), point).number
        return sp.S.Zero

    def _allowing_for_floats(self, point: Point, said: sp.Expr, right: sp.Expr) -> int | Verdict:
        claim, truth = self._claim, self._truth
        errors = claim.rounding_error(point, said), truth.rounding_error(point, right)
        # Where rounded terms cancel, moving one says little about how far off their sum may be.
        error, is_lost = sum(errors), 2 * errors[0] > abs(said) or 2 * errors[1] > abs(right)
        if not (is_lost or _within(said, right, error)):
            return refuted(point, said, right)
        trusted = min(claim.digits, truth.digits)
        if not is_lost and error * 10 ** min(_FEWEST_DIGITS, trusted // 3) <= abs(right):
            return min(int(sp.log(abs(right) / error, 10)), trusted)
        if claim.looks_typed and truth.looks_typed:
            return refuted(point, said, right)
        raise PrecisionError("The rounding of its Floats leaves too few digits to compare.")


def _within(said: sp.Expr, right: sp.Expr, tolerance: sp.Expr) -> bool:
    return bool(said.is_finite and right.is_finite and abs(said - right) <= tolerance)


class SpotCheck:
    def __init__(self, points: SamplePoints, compare: Callable[[Point], Finding]) -> None:
        self._points, self._compare, self._has_parameters = points, compare, bool(points.scope.free)
        self.agreed: list[int] = []  # the digits at each point that agreed
        self._obstacles: list[str] = []  # why the others could not be compared

    def run(self) -> Verdict:
        required: Iterable[Point] = self._points.required() if self._has_parameters else [{}]
        each = _SECONDS_EACH if self._has_parameters else _SECONDS
        try:
            with time_limit(_SECONDS):
                refutation = self._refutation(required, _SECONDS, each)
        except OutOfTime:
            return undecided("the time ran out before every case had been tried.")
        is_complete = not self._obstacles
        if refutation is None and self._has_parameters:
            with suppress(OutOfTime):
                extremes = self._points.extremes()
                refutation = self._refutation(extremes, _EXTREME_SECONDS, _EXTREME_SECONDS_EACH)
        return self._summary(is_complete) if refutation is None else refutation

    def _refutation(self, points: Iterable[Point], total: float, each: float) -> Verdict | None:
        deadline = time.process_time() + total
        for point in points:
            if time.process_time() > deadline:
                raise OutOfTime
            try:
                with time_limit(each):
                    found = self._compare(point)
            except (PrecisionError, OutOfTime) as error:
                self._obstacles.append(str(error) or "It took too long.")
                continue
            if isinstance(found, Verdict):
                return found
            self.agreed += [] if found is None else [found]
        return None

    def _summary(self, is_complete: bool) -> Verdict:
        agreed, obstacles = self.agreed, self._obstacles
        if not (agreed and is_complete):
            why = obstacles[0] if obstacles else "The truth has a value at none that was tried."
            return undecided(f"the sides could not be compared at every point. {why}")
        if self._points.missed_a_case:
            return undecided(
                f"it holds at {len(agreed)} points, but one of its cases could neither be entered "
                "nor ruled out. Give its condition as assuming=."
            )
        tested = f" at {len(agreed)} points: inside each case and on each boundary"
        method = tested * self._has_parameters + ". It was not proved."
        missed = f" {len(obstacles)} extreme values were out of reach." * bool(obstacles)
        digits, scope = min(agreed), self._points.scope
        return agrees(digits, f"it holds to {digits} digits", stated(scope), method, missed)
