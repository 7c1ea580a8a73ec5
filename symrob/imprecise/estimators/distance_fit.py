"""The results of `min_distance`: exact for one parameter, and from a search for several."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.display import plots
from symrob.display.derivation import Derivation
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.imprecise.data.sample import Sample
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rule_fit import MEstimate
from symrob.imprecise.estimators.rules import DecisionRule, Dominance, Minimax, Minimin
from symrob.imprecise.estimators.symbolic_counts import InCounts, Question
from symrob.imprecise.risks.base import MIDDLE, span
from symrob.imprecise.risks.distance.exact import ExactDistance
from symrob.imprecise.risks.distance.family import Family
from symrob.imprecise.risks.distance.searched import SearchedDistance
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The usual rule of thumb for when a count is too small to be nearly normal.
_RARE = 10
# A picture follows an unbounded parameter this far. By then a logit has reached its corner.
_SHOWN = 30


class DistanceFit(Fit[Value]):
    """The `Fit` that `min_distance` returns. Its `risk` is the distance at the optimum."""

    title = "Minimum distance"

    def __init__(self, rule: DecisionRule, family: Family, counts: list[sp.Expr]) -> None:
        self._rule, self._family, self._counts = rule, family, counts

    @property
    def derivation(self) -> Derivation:
        """That of the first parameter's upper bound, whose steps give the lower one too."""
        return next(iter(self.bounds.values()))[1].derivation

    @cached_property
    def _searched(self) -> SearchedDistance:
        if sp.Tuple(*self._counts).free_symbols:
            raise InputError("This needs the counts as numbers.")
        return SearchedDistance(self._family, np.array(self._counts, dtype=float))

    @cached_property
    def _in_doubles(self) -> MEstimate:
        return self._fitted(self._searched)

    def _fitted(self, risk: SearchedDistance) -> MEstimate:
        return MEstimate(self._rule, risk, Sample([], risk.counts, "counts"), risk.reweighted)

    def _contains(self, point: Floats) -> bool:
        return self._in_doubles.contains(point)

    def _widened(self, level: float, rng: Seed) -> Floats:
        observed = self._searched.counts
        if observed.sum() < 2 or (observed % 1).any():
            raise InputError(
                "The sampling error needs the counts themselves, as whole numbers, and at least "
                "two answers. Give those, and not shares."
            )
        found = self._in_doubles.with_sampling_error(ends_of(self.bounds), level, rng)
        # Resampling cannot bring up an answer that nobody gave. So if some are rare, the result
        # also holds that for one more answer in each category, much as Clopper and Pearson's does.
        counts = dict(zip(self._family.data.shares, observed, strict=True))
        singles = {(group := frozenset([c])): counts.get(group, 0) + 1 for c in self._family.model}
        if min(singles.values()) > _RARE:
            return found
        counts |= singles
        family = self._family.with_shares(counts)
        padded = self._fitted(SearchedDistance(family, np.array(list(counts.values()), float)))
        return span([found, padded.with_sampling_error(ends_of(padded.inner_bounds), level, rng)])

    def _cell(self, value: Value) -> Line:
        return Line(Math(value.brief() if value.parameters else value.compact(7)))

    def _draw(self, ax: Axes | None) -> Axes:
        return self._in_doubles.plot(ax)


class ExactFit(DistanceFit):
    """With one parameter the numbers are formulas, which any route can answer."""

    def __init__(self, rule: DecisionRule, family: Family, counts: list[sp.Expr]) -> None:
        super().__init__(rule, family, counts)
        (self._parameter,) = family.parameters
        symbols, are_counts = sp.Tuple(*counts).free_symbols, sp.And(*(n >= 0 for n in counts))
        self._scope = Scope(variable=self._parameter).extended(symbols, are_counts)
        self.params = {self._parameter: self._value(_point)}
        # The bounds then span all local minima, and not just the ordinary fits.
        self._is_enclosed = rule.side == MIDDLE and not family.is_linear

    def _value(self, question: Question) -> Value:
        if self._scope.free:
            return InCounts(question, self._rule, self._family, self._scope)
        return Value(partial(question, self._rule, self._family), self._scope)

    @cached_property
    def bounds(self) -> Bounds[Value]:
        return {self._parameter: (self._value(partial(_end, 0)), self._value(partial(_end, 1)))}

    @cached_property
    def inner_bounds(self) -> Bounds[Value]:
        lower, upper = (Value(partial(_attained, k, self._family), self._scope) for k in (0, 1))
        return {self._parameter: (lower, upper)} if self._is_enclosed else self.bounds

    @property
    def outer(self) -> bool:
        if not self._is_enclosed or self._scope.free:
            return self._is_enclosed
        return not np.allclose(ends_of(self.bounds), ends_of(self.inner_bounds), 1e-12, 0)

    @cached_property
    def risk(self) -> Value:
        return Value(partial(_distance, self._rule, self._family), self._scope)

    def _headline(self) -> Line:
        if self._scope.free:
            return Line(f"{self.title}, rule: {self._rule}.")
        return super()._headline()

    def _draw(self, ax: Axes | None) -> Axes:
        if len(self._family.model) != 3:
            return super()._draw(ax)
        risk, names = self._searched, list(map(str, self._family.model))

        def path(ends: Floats) -> Floats:
            grid = plots.evenly(ends[0].clip(-_SHOWN, _SHOWN))
            return np.array([risk.chances(point) for point in grid[:, None]])

        rules = (Dominance(), Minimin(), Minimax())
        estimates = {rule.name: path(rule.estimate(risk).ends) for rule in rules}
        return plots.simplex(ax, names, np.array(risk.vertices), path(risk.limits), estimates)


def _end(k: int, rule: DecisionRule, family: Family, route: Route) -> Number:
    return rule.estimate(route.once(ExactDistance, family))[k]


def _point(rule: DecisionRule, family: Family, route: Route) -> Number:
    risk = route.once(ExactDistance, family)
    return rule.estimate(risk)[0] if rule.is_optimum else risk.minimiser(rule.side)


def _attained(k: int, family: Family, route: Route) -> Number:
    return route.once(ExactDistance, family).attained()[k]


def _distance(rule: DecisionRule, family: Family, route: Route) -> Number:
    return route.once(ExactDistance, family).least_distance(rule.side)


class SearchedFit(DistanceFit):
    """With several parameters the numbers are found in doubles."""

    def __init__(self, rule: DecisionRule, family: Family, counts: list[sp.Expr]) -> None:
        if sp.Tuple(*counts).free_symbols:
            raise InputError(
                "Symbolic counts need a model with one parameter. Give the counts as numbers."
            )
        super().__init__(rule, family, counts)
        self.params = {key: _as_value(x) for key, x in self._in_doubles.params.items()}

    @cached_property
    def bounds(self) -> Bounds[Value]:
        return _as_values(self._in_doubles.bounds)

    @cached_property
    def inner_bounds(self) -> Bounds[Value]:
        return _as_values(self._in_doubles.inner_bounds)

    @property
    def sharp(self) -> bool:
        return self._in_doubles.sharp

    @property
    def outer(self) -> bool:
        return self._in_doubles.outer

    @cached_property
    def risk(self) -> Value:
        return _as_value(float(self._family.distance.finish(self._in_doubles.risk)))


def _as_values(bounds: Bounds[float]) -> Bounds[Value]:
    return {key: (_as_value(a), _as_value(b)) for key, (a, b) in bounds.items()}


def _as_value(x: float) -> Value:
    scope = Scope(reach=Reach(closed_forms=False, in_doubles=True))
    return Value(partial(_from_double, as_expression(x, "estimate")), scope)


def _from_double(exact: sp.Expr, route: Route) -> Number:
    return arb(route.atom(exact)) if exact.is_finite else route.atom(exact)
