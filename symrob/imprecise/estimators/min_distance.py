"""Minimum-distance estimation from set-valued and missing categories (Cattaneo, 2015)."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.display import data_plots, plots
from symrob.display.derivation import Derivation
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.imprecise.data.categories import DISTANCES, MAX_CATEGORIES, Compatible, groups_of
from symrob.imprecise.data.sample import Sample
from symrob.imprecise.estimators.fit import Bounds, Fit
from symrob.imprecise.estimators.rules import LOWER, UPPER, Hull, RuleFit, check_rule
from symrob.imprecise.estimators.symbolic_counts import InCounts
from symrob.imprecise.risks.distance_risk import Family, answer, attained_end
from symrob.imprecise.risks.distance_search import InDoubles
from symrob.inputs.expressions import as_expression, as_interval, unify

Array = Any

# The usual rule of thumb for when a count is too small to be nearly normal.
_RARE = 10


def min_distance(
    model: Mapping[Any, Any],
    counts: Mapping[Any, Any],
    parameters: Any,
    domain: Any = None,
    distance: str = "euclidean",
    rule: str | None = None,
) -> DistanceFit:
    """Fit {category: probability} to counts whose keys are categories, or tuples of them.

    The key None counts missing values. `distance` is "euclidean", or "kl" for the divergence from
    the data to the model. `domain` is an Interval, or one for each parameter. The results are
    Values, and symbolic counts give formulas.

    >>> import sympy as sp, symrob as sr
    >>> m = sp.Symbol("m")
    >>> model = {"A": m, "B": (1 - m) / 2, "C": (1 - m) / 2}
    >>> counts = {"A": 10, "B": 40, "C": 20, ("A", "B", "C"): 30}
    >>> sr.min_distance(model, counts, m, sp.Interval(0, 1), rule="minimax").params[m].exact
    2/15
    """
    check_rule(rule)
    names = tuple(parameters) if isinstance(parameters, list | tuple) else (parameters,)
    if (
        distance not in DISTANCES
        or not 2 <= len(model) <= MAX_CATEGORIES
        or not all(isinstance(s, sp.Symbol) for s in names)
    ):
        raise InputError(
            f"This needs 2 to {MAX_CATEGORIES} categories, symbols as parameters, and the distance "
            "'euclidean' or 'kl'."
        )
    chances = {
        category: as_expression(p, f"probability of {category}") for category, p in model.items()
    }
    same = unify(chances.values(), names)
    chances = {category: p.xreplace(same) for category, p in chances.items()}
    if sp.Tuple(*chances.values()).free_symbols != set(names):
        raise InputError(
            "The model must hold each parameter, and no other symbol. Give the others values."
        )
    tallies = groups_of(
        {key: as_expression(n, f"count of {key}") for key, n in counts.items()}, tuple(chances)
    )
    total = sp.Add(*tallies.values())
    if any(n.is_negative or n.is_infinite for n in tallies.values()) or total == 0:
        raise InputError("The counts must be finite and at least 0, and not all 0.")
    tallies = {group: n for group, n in tallies.items() if n != 0}
    data = Compatible(tuple(chances), {group: n / total for group, n in tallies.items()})
    family = Family(chances, names, _domain(domain, len(names)), data, distance)
    _check_model(family)
    return DistanceFit(family, list(tallies.values()), str(rule))


def _domain(given: Any, count: int) -> tuple[sp.Interval, ...]:
    if given is None:
        given = [sp.S.Reals] * count
    elif isinstance(given, sp.ProductSet):
        given = given.args
    elif not isinstance(given, list | tuple) or (count == 1 and len(given) != 1):
        given = [given]
    found = tuple(as_interval((-sp.oo, sp.oo) if p is sp.S.Reals else p) for p in given)
    if len(found) != count or any(part.free_symbols for part in found):
        raise InputError("Give the domain as one numeric Interval for each parameter.")
    return found


def _check_model(family: Family) -> None:
    numeric = InDoubles(family, np.ones(len(family.data.shares)))
    if not np.allclose(
        totals := [numeric.chances(point).sum() for point in numeric.trials()], 1, atol=1e-9
    ):
        raise InputError(
            f"The model's probabilities sum to {max(totals, key=lambda t: abs(t - 1)):.6g} "
            "somewhere. Make them sum to 1."
        )

    def check(route: Route) -> None:
        ends = tuple(number(route, end) for end in family.domain[0].args[:2])
        for category, chance in family.model.items():
            f = Piecewise.of(route, chance, family.parameters[0], (ends[0], ends[1]))
            if f.has_gaps or any(part.sign == -1 for part in f.signs.stretches):
                raise InputError(
                    f"The probability of {category} is negative or undefined in part of the "
                    "domain. Narrow it with domain=."
                )

    if len(family.parameters) == 1:
        Scope().check(check)


class DistanceFit(Fit):
    title = "Minimum distance"

    def __init__(self, family: Family, counts: list[sp.Expr], rule: str) -> None:
        self._family, self._counts, self.rule = family, counts, rule
        symbols = sp.Tuple(*counts).free_symbols
        if symbols and len(family.parameters) > 1:
            raise InputError(
                "Symbolic counts need a model with one parameter. Give the counts as numbers."
            )
        self._scope = Scope(variable=family.parameters[0]).extended(
            symbols, sp.And(*(n >= 0 for n in counts))
        )

    @cached_property
    def _in_doubles(self) -> RuleFit:
        if self._scope.free:
            raise InputError("This needs the counts as numbers.")
        return self._fitted(self._family, self._counts)

    def _fitted(self, family: Family, counts: list[sp.Expr]) -> RuleFit:
        risk = InDoubles(family, np.array(counts, dtype=float))
        return RuleFit(risk, self.rule, self.title, Sample([], risk.weights, "counts"))

    def _value(self, part: Any) -> Value:
        formula = partial(answer, self._family, self.rule, part)
        if not self._scope.free or part == "risk":
            return Value(formula, self._scope)
        return InCounts(formula, self._scope, self._family, self.rule, part)

    @staticmethod
    def _double(x: float) -> Value:
        exact = as_expression(x, "estimate")
        return Value(
            partial(_from_double, exact), Scope(reach=Reach(closed_forms=False, in_doubles=True))
        )

    @cached_property
    def params(self) -> dict[Any, Any]:  # type: ignore[override]
        if len(self._family.parameters) == 1:
            return {self._family.parameters[0]: self._value("point")}
        return {key: self._double(x) for key, x in self._in_doubles.params.items()}

    @cached_property
    def bounds(self) -> Bounds:
        if len(self._family.parameters) == 1:
            return {self._family.parameters[0]: (self._value(0), self._value(1))}
        return self._doubles(self._in_doubles.bounds)

    def _doubles(self, bounds: Bounds) -> Bounds:
        return {key: (self._double(a), self._double(b)) for key, (a, b) in bounds.items()}

    @property
    def _is_enclosed(self) -> bool:
        """Whether one parameter's bounds span all local minima, and not just the ordinary fits."""
        return not self._family.is_linear and self.rule in ("dominance", "black_box")

    @cached_property
    def inner_bounds(self) -> Bounds:
        if len(self._family.parameters) > 1:
            return self._doubles(self._in_doubles.inner_bounds)
        if not self._is_enclosed:
            return self.bounds
        lower, upper = (Value(partial(attained_end, self._family, k), self._scope) for k in (0, 1))
        return {self._family.parameters[0]: (lower, upper)}

    @property
    def sharp(self) -> bool:
        return self._in_doubles.sharp if len(self._family.parameters) > 1 else not self.outer

    @property
    def outer(self) -> bool:
        if len(self._family.parameters) > 1:
            return self._in_doubles.outer
        if not self._is_enclosed or self._scope.free:
            return self._is_enclosed
        ends = np.array([*self.bounds.values(), *self.inner_bounds.values()], dtype=float)
        return not np.allclose(ends[0], ends[1], rtol=1e-12, atol=0)

    @cached_property
    def risk(self) -> Value:
        """The distance at the optimum."""
        if len(self._family.parameters) == 1:
            return self._value("risk")
        return self._double(float(DISTANCES[self._family.distance].finish(self._in_doubles.risk)))

    def contains(self, point: Any) -> bool:
        return self._in_doubles.contains(point)

    def confidence(self, level: float = 0.95, rng: Any = None) -> Bounds:
        """`bounds` widened for sampling error, so as to cover each parameter's whole set.

        Resampling cannot bring up an answer that nobody gave. So if some are rare, the result also
        holds the interval for one more answer in each category, much as Clopper and Pearson's does.
        """
        observed = self._in_doubles.sample.weights
        if observed.sum() < 2 or (observed % 1).any():
            raise InputError(
                "The sampling error needs the counts themselves, as whole numbers, and at least "
                "two answers. Give those, and not shares."
            )
        counts = dict(zip(self._family.data.shares, observed, strict=True))
        singles = {(group := frozenset([c])): counts.get(group, 0) + 1 for c in self._family.model}
        found = [self._in_doubles.widened(self.bounds, level, rng)]
        if min(singles.values()) <= _RARE:
            counts |= singles
            padded = self._fitted(self._family.with_shares(counts), list(counts.values()))
            found.append(padded.widened(padded.inner_bounds, level, rng))
        return self.named(Hull.around([list(ends.values()) for ends in found], False).ends)

    @property
    def derivation(self) -> Derivation:
        """That of the first parameter's upper bound, whose steps give the lower one too."""
        found: Derivation = next(iter(self.bounds.values()))[1].derivation
        return found

    def cell(self, value: Value) -> Line:
        return Line(Math(value.brief() if value.parameters else value.compact(7)))

    def lines(self) -> list[Line]:
        return (
            [Line(f"{self.title}, rule: {self.rule.replace('_', ' ')}."), *map(Line, self.notes())]
            if self._scope.free
            else super().lines()
        )

    def plot(self, ax: Any = None) -> Any:
        """With three categories and one parameter, the simplex with three rules' estimates."""
        risk: Any = self._in_doubles.criterion
        if len(self._family.model) != 3 or len(self._family.parameters) > 1:
            return self._in_doubles.plot(ax)

        def path(lower: float, upper: float) -> Array:
            return np.array(
                [risk.chances([x]) for x in plots.evenly(np.clip([lower, upper], -30, 30))]
            )

        hulls = {
            "dominance": risk.ordinary_estimates(True),
            "minimin": risk.minimisers(LOWER),
            "minimax": risk.minimisers(UPPER),
        }
        estimates = {rule: path(*hull.ends[0]) for rule, hull in hulls.items()}
        return data_plots.simplex(
            ax,
            list(map(str, self._family.model)),
            np.array(risk.vertices),
            path(*risk.limits[0]),
            estimates,
        )


def _from_double(exact: sp.Expr, route: Route) -> Number:
    return arb(route.atom(exact)) if exact.is_finite else route.atom(exact)
