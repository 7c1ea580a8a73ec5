"""Ranges of posterior expectations over a class of priors, and the decision rules built on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.analyses.ranges import extreme_mean
from symrob.decision.beliefs.base import Model
from symrob.decision.comparison import Pair
from symrob.decision.expressions import leaves
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.statement import Alternative, Statement
from symrob.errors import InputError, PrecisionError

_ROUNDING = 1e-12  # of the largest utility: what a long sum in doubles may lose
_TIE_DIGITS = 8  # Values that agree on all of their digits are tied, if they have this many.


@dataclass(frozen=True, eq=False)
class CredalSet:
    """A problem's prior, widened to a class of a given size."""

    problem: Statement
    family: PriorClass
    size: sp.Expr

    def scope(self, parameters: set[sp.Symbol]) -> Scope:
        if not isinstance(self.family, PriorClass):
            raise InputError(
                f"{self.family!r} is not a class of priors. Write, for instance, "
                "prior=Contamination()."
            )
        parameters = parameters | self.size.free_symbols | self.family.parameters
        return self.problem.scope.extended(parameters, sp.true, self._check, self._check_evidence)

    def _check(self, route: Route) -> None:
        self.family.check_size(route, self.size)
        self.family.check_model(self.problem.belief.on(route))

    def _check_evidence(self, route: Route) -> None:
        model, size = self.problem.belief.on(route), number(route, self.size)
        if self.family.holds_stated_prior or route.compare(size, 1) < 0:
            return
        negated = model.likelihood.scaled(route.atom(sp.S.NegativeOne))
        if not route.sign(self.family.lower(negated, model.prior, size)):
            raise InputError(
                f"The data are impossible under every prior in '{self.family}' at the size 1. Use "
                "a smaller size, or another centre."
            )

    def range(self, quantity: Alternative) -> tuple[Value, Value]:
        scope = self.scope(
            quantity.parameters | self.problem.parameters_in(leaves(quantity.utility))
        )
        least, greatest = (Value(partial(self._bound, quantity, side), scope) for side in (1, -1))
        return least, greatest

    def _bound(self, quantity: Alternative, side: int, route: Route) -> Number:
        model = self.problem.belief.on(route)
        return self._extreme(side, model, quantity.on(model))

    def _extreme(self, side: int, model: Model, h: Function) -> Number:
        likelihood = model.interior(model.likelihood)
        size = number(model.route, self.size)
        with model.converging("The posterior expectation"):
            return extreme_mean(side, self.family, size, model.prior, h, likelihood)

    def lower_advantage(self, pair: Pair, route: Route) -> Number:
        """The least margin, over the stated prior's evidence."""
        comparison = pair.on(route)
        model, size = comparison.model, number(route, self.size)
        lower = self.family.lower_at(comparison.psi, model.prior, size)
        return lower * model.normaliser / model.evidence

    def least_gain(self, pair: Pair, route: Route) -> Number:
        """The least posterior mean of the difference in utility."""
        comparison = pair.on(route)
        return self._extreme(1, comparison.model, comparison.gain)


class Ranking:
    """Comparisons of the options' utilities. In doubles, a gap within rounding is a tie."""

    def __init__(self, problem: Statement, options: list[Alternative]) -> None:
        def largest(route: Route) -> float:
            utilities = [option.on(problem.belief.on(route)) for option in options]
            return max(abs(float(e.value)) for u in utilities for e in (u.infimum, u.supremum))

        self._options = options
        self._slack = (
            _ROUNDING * problem.scope.evaluate(largest) if problem.scope.reach.in_doubles else 0
        )

    def exceeds(self, first: Value | int, second: Value | int) -> bool:
        if self._slack:
            return float(first) > float(second) + self._slack
        try:
            return first is not second and bool(first > second)
        except PrecisionError as error:
            # Integrals in doubles have no more digits on which to differ.
            if error.digits < _TIE_DIGITS:
                raise
            return False

    def reaching(self, values: list[Value], floor: Value) -> list[Alternative]:
        pairs = zip(self._options, values, strict=True)
        return [option for option, value in pairs if not self.exceeds(floor, value)]

    def greatest(self, values: list[Value]) -> list[Alternative]:
        return self.reaching(values, max(values))


def _maximality(credal: CredalSet, options: list[Alternative]) -> list[Alternative]:
    scope, ranking = credal.scope(set()), Ranking(credal.problem, options)

    def beats(first: Alternative, second: Alternative) -> bool:
        pair = Pair(credal.problem, first, second)
        advantage = Value(partial(credal.lower_advantage, pair), scope)
        if ranking.exceeds(0, advantage):
            return False
        # It is also 0 under a prior that makes the data impossible, which has no posterior.
        gain = Value(partial(credal.least_gain, pair), scope)
        return ranking.exceeds(advantage, 0) or ranking.exceeds(gain, 0)

    return [a for a in options if not any(beats(b, a) for b in options if b is not a)]


def _gamma(side: int, credal: CredalSet, options: list[Alternative]) -> list[Alternative]:
    values = [credal.range(option)[side] for option in options]
    return Ranking(credal.problem, options).greatest(values)


def _interval_dominance(credal: CredalSet, options: list[Alternative]) -> list[Alternative]:
    lowers, uppers = zip(*map(credal.range, options), strict=True)
    return Ranking(credal.problem, options).reaching(list(uppers), max(lowers))


RULES: dict[str, Callable[[CredalSet, list[Alternative]], list[Alternative]]] = {
    "maximality": _maximality,
    "gamma_maximin": partial(_gamma, 0),
    "gamma_maximax": partial(_gamma, 1),
    "interval_dominance": _interval_dominance,
}
