"""Ranges of posterior expectations over a class of priors, and the decision rules built on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Scope
from symrob.calculus.splitting import number
from symrob.calculus.value import Value
from symrob.decision.beliefs.base import model_of
from symrob.decision.classes.base import PriorClass
from symrob.decision.contest import Alternative, Pair
from symrob.decision.posterior_bounds import least_mean
from symrob.decision.siege import check_size
from symrob.errors import InputError

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


@dataclass(frozen=True, eq=False)
class Credal:
    """A problem's prior, widened to a class of a given size."""

    problem: Problem
    family: PriorClass
    size: sp.Expr

    def scope(self, parameters: set[sp.Symbol]) -> Scope:
        if not isinstance(self.family, PriorClass):
            raise InputError(
                f"{self.family!r} is not a class of priors. Write, for instance, "
                "prior=Contamination()."
            )
        parameters = parameters | self.size.free_symbols | self.family.parameters
        return self.problem.scope.extended(parameters, sp.true, self._guard)

    def _guard(self, scope: Scope) -> None:
        scope.check(lambda route: check_size(route, self.size, self.family))
        scope.check(lambda route: self.family.check_model(model_of(route, self.problem)))

    def range(self, quantity: Alternative) -> tuple[Value, Value]:
        scope = self.scope(quantity.parameters | self.problem.parameters_in(quantity.utility))
        return Value(partial(self._bound, quantity, 1), scope), Value(
            partial(self._bound, quantity, -1), scope
        )

    def _bound(self, quantity: Alternative, side: int, route: Route) -> Number:
        """The upper bound is the lower one of -h."""
        model, size = model_of(route, self.problem), number(route, self.size)
        h = quantity.on(model).scaled(route.atom(sp.Integer(side)))
        likelihood = model.likelihood.without_ends(*model.open_ends)
        with model.converging("The posterior expectation"):
            return side * least_mean(self.family, size, model.prior, h, likelihood)

    def lower_margin(self, pair: Pair, route: Route) -> Number:
        contest = pair.on(route)
        return self.family.lower_at(contest.psi, contest.model.prior, number(route, self.size))


def greatest(options: list[Alternative], values: list[Value]) -> list[Alternative]:
    best = max(values)
    return [option for option, value in zip(options, values, strict=True) if value == best]


def _maximality(credal: Credal, options: list[Alternative]) -> list[Alternative]:
    scope = credal.scope(set())

    def beats(first: Alternative, second: Alternative) -> bool:
        return bool(
            Value(partial(credal.lower_margin, Pair(credal.problem, first, second)), scope) > 0
        )

    return [a for a in options if not any(beats(b, a) for b in options if b is not a)]


def _gamma(side: int, credal: Credal, options: list[Alternative]) -> list[Alternative]:
    return greatest(options, [credal.range(option)[side] for option in options])


def _interval_dominance(credal: Credal, options: list[Alternative]) -> list[Alternative]:
    ranges = [credal.range(option) for option in options]
    floor = max(lower for lower, _ in ranges)
    return [option for option, (_, upper) in zip(options, ranges, strict=True) if upper >= floor]


RULES: dict[str, Callable[[Credal, list[Alternative]], list[Any]]] = {
    "maximality": _maximality,
    "gamma_maximin": partial(_gamma, 0),
    "gamma_maximax": partial(_gamma, 1),
    "interval_dominance": _interval_dominance,
}
