"""A formula at points of its parameters: one at a time in balls, or many at once in doubles."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Rows
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.rules import under_rules
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.sweeps.interpolation import FEWEST_POINTS
from symrob.calculus.values.sweeps.route import BatchRoute, NoPointsLeftError
from symrob.errors import InputError

_PROMISED_DIGITS = 9
_DIGITS = 12  # three to spare, for the series that pass through these values
_SECONDS_PER_SOLVE = 0.002  # about the least that one takes
_ALGEBRA_SECONDS = 1.0  # what a short cut may take besides, with SciPy's import
_MAX_MISSES = 3  # passes that serve hardly any points, before the rest are solved singly
_BATCH = 10_000  # points at once, each of which may need a grid of some hundred states


class Pass(NamedTuple):
    """The points that took one path through a formula, and their values: nan if it refused them."""

    rows: Rows
    values: Doubles


def seconds_worth(count: int, seconds_each: float = 0) -> float:
    """How long a short cut may take: hardly longer than the solves that it spares."""
    return _ALGEBRA_SECONDS + max(seconds_each, _SECONDS_PER_SOLVE) * count


class PointSolver:
    """A plain object, because Dask would hash a partial's arguments field by field, caches too."""

    def __init__(self, formula: Formula[Number], scope: Scope, symbols: list[sp.Symbol]) -> None:
        self.formula, self.symbols = formula, symbols
        self.scope = replace(scope, foreseen_digits=_DIGITS)

    def __call__(self, point: Iterable[float]) -> float:
        try:
            bound = self.scope.bind(dict(zip(self.symbols, map(float, point), strict=True)))
            least = min(_PROMISED_DIGITS, bound.reach.least_digits)
            found = estimate(self.formula, bound, _DIGITS).require(least)
        except InputError:
            return math.nan
        return 0.0 if found.is_bound else float(found.value)

    def in_doubles(self, points: Doubles, seconds_each: float = 0) -> Iterator[Pass]:
        """Unchecked values, for as many points as can be had in the time that each is worth."""
        for start in range(0, len(points), _BATCH):
            rest, misses = np.arange(start, min(start + _BATCH, len(points))), 0
            while len(rest) >= FEWEST_POINTS and misses < _MAX_MISSES:
                columns = dict(zip(self.symbols, points[rest].T, strict=True))
                try:
                    with under_rules(self.scope, seconds_worth(len(rest), seconds_each)):
                        route = BatchRoute(self.scope.bindings, columns)
                        rows, values = self._one_pass(route)
                except NoClosedFormError:
                    return
                if len(rows):
                    yield Pass(rest[rows], values)
                misses += len(rows) < FEWEST_POINTS
                rest = rest[np.sort(np.concatenate([rows[:0], *route.postponed]))]

    def _one_pass(self, route: BatchRoute) -> Pass:
        """The pass that most of the route's points take."""
        try:
            with np.errstate(all="ignore"):
                for check in self.scope.checks:
                    check(route)
                if any(route.sign(margin(route)) < 0 for margin in self.scope.margins):
                    raise InputError("The preference does not hold.")
                values = route.doubles(self.formula(route))
        except InputError:
            return Pass(route.rows, np.full(len(route.rows), np.nan))
        except NoPointsLeftError:
            return Pass(route.rows[:0], np.empty(0))
        return Pass(route.rows[~np.isnan(values)], values[~np.isnan(values)])
