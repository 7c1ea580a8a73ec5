"""The results of `min_distance`: exact for one parameter, and from a search for several."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.closed_forms import as_extremes
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.display import plots
from symrob.display.derivation import Derivation, Step, equation
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.imprecise.estimators import rules
from symrob.imprecise.estimators.estimation import MEstimate
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rules import DecisionRule
from symrob.imprecise.risks.base import MIDDLE, span
from symrob.imprecise.risks.distance import Family, SearchedDistance
from symrob.imprecise.risks.exact_distance import ExactDistance
from symrob.imprecise.sample import Sample
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression
from symrob.time_limit import showing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The usual rule of thumb for when a count is too small to be nearly normal.
_RARE = 10
# A picture follows an unbounded parameter this far. By then a logit has reached its corner.
_SHOWN = 30
# One number of the estimate that a rule makes.
Question = Callable[[DecisionRule, Family, Route], Number]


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
        counts = dict(zip(self._family.shares, observed, strict=True))
        singles = {(group := frozenset([c])): counts.get(group, 0) + 1 for c in self._family.model}
        if min(singles.values()) > _RARE:
            return found
        counts |= singles
        family = replace(self._family, shares=counts)
        padded = self._fitted(SearchedDistance(family, np.array(list(counts.values()), float)))
        return span([found, padded.with_sampling_error(ends_of(padded.inner_bounds), level, rng)])

    def _cell(self, value: Value) -> Line:
        return Line(Math(value.brief() if value.parameters else value.compact(7)))

    def plot(self, ax: Axes | None = None) -> Axes:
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

    def plot(self, ax: Axes | None = None) -> Axes:
        if len(self._family.model) != 3:
            return super().plot(ax)
        risk, names = self._searched, list(map(str, self._family.model))

        def path(ends: Floats) -> Floats:
            grid = plots.evenly(ends[0].clip(-_SHOWN, _SHOWN))
            return np.array([risk.chances(point) for point in grid[:, None]])

        shown = (rules.Dominance(), rules.Minimin(), rules.Minimax())
        estimates = {rule.name: path(rule.estimate(risk).ends) for rule in shown}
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


class InCounts(Value):
    """An estimate in symbolic counts. It is derived in their shares, in which all is linear."""

    def __init__(
        self, question: Question, rule: DecisionRule, family: Family, scope: Scope
    ) -> None:
        super().__init__(partial(question, rule, family), scope)
        self._question, self._rule, self._family = question, rule, family

    @cached_property
    def in_shares(self) -> tuple[Value, dict[sp.Symbol, sp.Expr]]:
        """The estimate in symbols for all shares but the last, and what those symbols stand for."""
        shares = self._family.shares
        *groups, last = shares
        symbols = {g: sp.Dummy("q_" + "".join(sorted(map(str, g))), positive=True) for g in groups}
        rest = 1 - sp.Add(*symbols.values())
        family = replace(self._family, shares={**symbols, last: rest})
        scope = Scope(variable=family.parameters[0]).extended(symbols.values(), sp.Gt(rest, 0))
        meanings = {symbol: shares[group] for group, symbol in symbols.items()}
        return Value(partial(self._question, self._rule, family), scope), meanings

    @cached_property
    @showing(hurried=False)  # The formula is what symbolic counts are given for.
    def by_rule(self) -> sp.Expr | None:
        value, meanings = self.in_shares
        is_piecewise_linear = self._family.is_projection and self._rule != rules.IntervalDominance()
        if not is_piecewise_linear or value.by_rule is None:
            return None
        found = as_extremes(value.by_rule, value.scope)
        if isinstance(found, sp.Piecewise):
            return found.xreplace(meanings)

        def written(form: sp.Expr) -> sp.Expr:
            if isinstance(form, sp.Max | sp.Min):
                return form.func(*map(written, form.args), evaluate=False)
            return sp.factor(form.xreplace(meanings))

        return written(found)

    @cached_property
    def derivation(self) -> Derivation:
        value, meanings = self.in_shares
        if self.by_rule is None:
            return super().derivation
        definitions = tuple(equation(*pair) for pair in meanings.items())
        shares = Step(Line("Write q for the shares of the counts."), definitions)
        lead = "Over all the cases, and in terms of the counts, it is "
        result = Step(Line(lead, Math(self.by_rule), "."))
        inner = value.derivation
        # Counts with the shares at which the steps hold. Shares leave their total open.
        wanted = [inner.meanings[q] - share for q, share in meanings.items() if q in inner.meanings]
        counts = (sp.solve(wanted, self.parameters, dict=True) or [{}])[0]
        unit = {n: sp.S.One for n in self.parameters if n not in counts}
        counts = {n: count.xreplace(unit) for n, count in counts.items()} | unit
        return Derivation([shares, *inner.steps[:-1], result], {**inner.meanings, **counts})

    @property
    def exact(self) -> sp.Expr | None:
        return self.by_rule
