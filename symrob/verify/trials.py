"""Running a comparison over the probes, within a budget of time, and summing up what it found."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from symrob.calculus.values.scope import Scope
from symrob.display.printing import Line
from symrob.errors import PrecisionError
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify.probes import Probes
from symrob.verify.verdicts import Point, Verdict, stated

# Processor time: for all the points that a verdict needs, and for one of them.
_SECONDS, _SECONDS_EACH = 20.0, 4.0
# Extreme points are an extra, and are often slow.
_EXTREME_SECONDS, _EXTREME_SECONDS_EACH = 1.0, 0.25


class Agreement(NamedTuple):
    digits: int


# It gives a refutation, or None where the truth says nothing.
Compare = Callable[[Point], Agreement | Verdict | None]


class Trial:
    def __init__(self, probes: Probes, scope: Scope) -> None:
        self._probes, self._scope = probes, scope
        self.agreed: list[int] = []
        self._obstacles: list[str] = []

    def run(self, compare: Compare) -> Verdict:
        probes, each = self._probes, _SECONDS_EACH if self._scope.free else _SECONDS
        deadline = time.process_time() + _SECONDS
        try:
            with time_limit(_SECONDS):
                refutation = self._first_refutation(compare, probes.inside(), each, deadline)
                if refutation is None:
                    refutation = self._first_refutation(
                        compare, probes.along_lines(), each, deadline
                    )
        except OutOfTime:
            return Verdict("undecided", Line("the time ran out before every case had been tried."))
        is_open = bool(self._obstacles)
        if refutation is None:
            refutation = self._at_extremes(compare)
        return self._summary(is_open) if refutation is None else refutation

    def _at_extremes(self, compare: Compare) -> Verdict | None:
        deadline = time.process_time() + _EXTREME_SECONDS
        try:
            return self._first_refutation(
                compare, self._probes.extremes(), _EXTREME_SECONDS_EACH, deadline
            )
        except OutOfTime:
            return None

    def _first_refutation(
        self, compare: Compare, points: Iterator[Point], seconds: float, deadline: float
    ) -> Verdict | None:
        for point in points:
            if time.process_time() > deadline:
                raise OutOfTime
            try:
                with time_limit(seconds):
                    found = compare(point)
            except (PrecisionError, OutOfTime) as error:
                self._obstacles.append(str(error) or "It took too long.")
                continue
            if isinstance(found, Verdict):
                return found
            self.agreed += [] if found is None else [found.digits]
        return None

    def _summary(self, is_open: bool) -> Verdict:
        agreed, obstacles = self.agreed, self._obstacles
        if not agreed or is_open:
            why = obstacles[0] if obstacles else "The truth has a value at none that was tried."
            return Verdict(
                "undecided", Line(f"the sides could not be compared at every point. {why}")
            )
        if self._probes.missed_a_case:
            return Verdict(
                "undecided",
                Line(
                    f"it holds at {len(agreed)} points, but one of its cases could neither be "
                    "entered nor ruled out. Give its condition as assuming=."
                ),
            )
        tested = f" at {len(agreed)} points: inside each case and on each boundary"
        return Verdict(
            "agrees",
            Line(
                f"it holds to {min(agreed)} digits",
                stated(self._scope),
                tested * bool(self._scope.free) + ". It was not proved.",
                f" {len(obstacles)} extreme values were out of reach." * bool(obstacles),
            ),
            digits=min(agreed),
        )
