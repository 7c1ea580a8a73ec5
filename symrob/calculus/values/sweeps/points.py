"""A formula at one point of its parameters, in balls."""

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Formula
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError

_DIGITS = 12


class PointSolver:
    """A plain object, because Dask would hash a partial's arguments field by field, caches too."""

    def __init__(self, formula: Formula[Number], scope: Scope, symbols: list[sp.Symbol]) -> None:
        self.formula, self.symbols = formula, symbols
        self.scope = replace(scope, foreseen_digits=_DIGITS)

    def __call__(self, point: Sequence[float]) -> float:
        try:
            bound = self.scope.bind(dict(zip(self.symbols, map(float, point), strict=True)))
            found = estimate(self.formula, bound, _DIGITS).require(min(9, bound.reach.least_digits))
        except InputError:
            return math.nan
        return 0.0 if found.is_bound else float(found.value)
