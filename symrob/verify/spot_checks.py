"""Running a comparison over the sample points, within a limit of time, and summing up."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from symrob.calculus.values.scope import Point
from symrob.display.printing import Line
from symrob.errors import PrecisionError
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify.points.selection import SamplePoints
from symrob.verify.verdicts import Agreement, Outcome, Verdict, stated, undecided

# Processor time: for all the points that a verdict needs, and for one of them.
_SECONDS, _SECONDS_EACH = 20.0, 4.0
# Extreme points are an extra, and are often slow.
_EXTREME_SECONDS, _EXTREME_SECONDS_EACH = 1.0, 0.25

# A Verdict is a refutation, and None means that the truth says nothing there.
Compare = Callable[[Point], Agreement | Verdict | None]


class SpotCheck:
    def __init__(self, points: SamplePoints, compare: Compare) -> None:
        self._points, self._compare, self._has_parameters = points, compare, bool(points.scope.free)
        self.agreed: list[int] = []  # the digits at each point that agreed
        self._obstacles: list[str] = []  # why the others could not be compared

    def run(self) -> Verdict:
        points = self._points
        required, each = (
            (points.required(), _SECONDS_EACH) if self._has_parameters else (iter([{}]), _SECONDS)
        )
        try:
            with time_limit(_SECONDS):
                refutation = self._first_refutation(required, _SECONDS, each)
        except OutOfTime:
            return undecided("the time ran out before every case had been tried.")
        is_complete = not self._obstacles
        if refutation is None and self._has_parameters:
            with suppress(OutOfTime):
                extremes = points.extremes()
                refutation = self._first_refutation(
                    extremes, _EXTREME_SECONDS, _EXTREME_SECONDS_EACH
                )
        return self._summary(is_complete) if refutation is None else refutation

    def _first_refutation(
        self, points: Iterator[Point], total: float, each: float
    ) -> Verdict | None:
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
            self.agreed += [] if found is None else [found.digits]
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
        reason = Line(
            f"it holds to {min(agreed)} digits",
            stated(self._points.scope),
            tested * self._has_parameters + ". It was not proved.",
            f" {len(obstacles)} extreme values were out of reach." * bool(obstacles),
        )
        return Verdict(Outcome.AGREES, reason, digits=min(agreed))
