"""The values of one parameter at which a preference flips."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.numeric.balls import doubt
from symrob.calculus.numeric.route import NumericRoute
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Scope
from symrob.calculus.solutions import closed_along, listed
from symrob.calculus.splitting import number
from symrob.calculus.sweeps.sweep import sweep
from symrob.calculus.value import Value
from symrob.decision.contest import Pair

_MAX_DEGREE = 8
_GRID = 4001


@dataclass(frozen=True, eq=False)
class Tipping:
    """`scope` still has the parameter free, and does not require the preference to hold."""

    pairs: tuple[Pair, ...]
    parameter: sp.Symbol
    within: sp.Interval
    scope: Scope

    def points(self) -> list[Value]:
        others = [symbol for symbol in self.scope.free if symbol != self.parameter]
        scope = Scope(reach=self.scope.reach).extended([*others, *self.within.free_symbols])
        return listed(self._flips, scope, "flips")

    def _flips(self, route: Route) -> list[Number]:
        ends = number(route, self.within.start), number(route, self.within.end)
        if isinstance(route, NumericRoute) and self._degree is not None:
            margins = self._interpolated(route, ends)
        elif self._closed_forms is not None:
            margins = [
                Piecewise.of(route, m, self.parameter, ends).filled() for m in self._closed_forms
            ]
        else:
            return self._scanned(route, ends)
        parts = reduce(Piecewise.minimum, margins).signs.stretches
        return [
            a.upper
            for a, b in zip(parts, parts[1:], strict=False)
            if (a.sign == -1) != (b.sign == -1)
        ]

    @cached_property
    def _degree(self) -> int | None:
        """The margin's degree, if the parameter enters as a weight or a price does."""
        problem, degrees = self.pairs[0].problem, []
        utilities = [
            option.expression for pair in self.pairs for option in (pair.chosen, pair.rival)
        ]
        weights, rest = problem.belief.weights_and_rest
        if any(part.has(self.parameter) for part in rest):
            return None
        for parts in (utilities, [problem.likelihood], weights):
            found = [
                _degree(leaf, self.parameter)
                for part in parts
                for leaf in (part.values() if isinstance(part, dict) else [part])
            ]
            degrees.append(max(found, default=0))
        return int(sum(degrees)) if sum(degrees) <= _MAX_DEGREE else None

    @cached_property
    def _closed_forms(self) -> list[sp.Expr] | None:
        margins = [partial(pair.read, "raw_margin") for pair in self.pairs]
        found = [closed_along(m, self.scope, self.parameter, self.within) for m in margins]
        return None if any(margin is None for margin in found) else found

    def _margins(self, route: NumericRoute, value: Number) -> list[Number]:
        exact = arb(value).fmpq() if isinstance(value, arb) else value
        other = NumericRoute({**route.bindings, self.parameter: route.express(exact)}, route.bits)
        other.hints = route.hints if self._degree is not None else {}
        return [pair.on(other).raw_margin for pair in self.pairs]

    def _interpolated(self, route: NumericRoute, ends: tuple[Number, Number]) -> list[Piecewise]:
        """A polynomial is known everywhere from a few of its values."""
        assert self._degree is not None
        inside = self.scope.extended(
            [], self.within.interior.as_relational(self.parameter)
        ).samples(1)
        first = inside[0][self.parameter] if inside else sp.S.One
        gap = min(self.within.end - first, sp.Max(abs(first), 1)) / (self._degree + 1)
        nodes = [first + k * sp.Rational(str(sp.Float(gap, 3))) for k in range(self._degree + 1)]
        bases = [
            sp.Mul(*((self.parameter - x) / (node - x) for x in nodes if x != node))
            for node in nodes
        ]
        functions = [Piecewise.of(route, basis, self.parameter, ends) for basis in bases]
        values = [self._margins(route, route.atom(node)) for node in nodes]
        return [
            reduce(Piecewise.__add__, map(Piecewise.scaled, functions, column))
            for column in zip(*values, strict=True)
        ]

    def _scanned(self, route: Any, ends: tuple[Number, Number]) -> list[Number]:
        route.require_digits()
        doubt("the flips were looked for on a grid")
        if self not in route.hints:
            scope, grid = self.scope.bind(route.bindings, check=False), _grid(*map(float, ends))
            advantages = [
                sweep(partial(pair.read, "advantage"), scope, {self.parameter: grid})
                for pair in self.pairs
            ]
            least = np.min(advantages, axis=0)
            known = np.flatnonzero(np.abs(least) > 0)
            route.hints[self] = [
                (grid[j], grid[k], np.sign(least[k]))
                for j, k in zip(known, known[1:], strict=False)
                if (least[j] < 0) != (least[k] < 0)
            ]
        return [
            route.solve(
                self.parameter.name,
                lambda x, s=int(side): s * route.least(self._margins(route, x))[0],
                arb(a),
                arb(b),
            )
            for a, b, side in route.hints[self]
        ]


def _grid(lower: float, upper: float) -> Any:
    """Even steps, and steps that are even in the order of magnitude."""
    if np.isinf(upper - lower):
        centre = lower if np.isfinite(lower) else upper if np.isfinite(upper) else 0
        points = centre + np.sinh(np.linspace(-21, 21, _GRID)) / 1000
    else:
        near = (upper - lower) * np.geomspace(1e-6, 1e-3, 12)
        points = np.unique(np.r_[np.linspace(lower, upper, _GRID), lower + near, upper - near])
    return points[(points > lower) & (points < upper)]


def _degree(expression: sp.Expr, x: sp.Symbol) -> float:
    if not expression.has(x) or expression == x:
        return int(expression == x)
    if expression.is_Add or expression.is_Mul:
        degrees = [_degree(part, x) for part in expression.args]
        return max(degrees) if expression.is_Add else sum(degrees)
    if isinstance(expression, sp.Piecewise) and not any(
        pair.cond.has(x) for pair in expression.args
    ):
        return max(_degree(pair.expr, x) for pair in expression.args)
    base, power = expression.as_base_exp()
    return int(power) * _degree(base, x) if power.is_Integer and power > 1 else np.inf
