"""One alternative against another, on one route: Ψ, Δ and the margin."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Function, Model, model_of
from symrob.display.printing import Line, Math

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


@dataclass(frozen=True, eq=False)
class Alternative:
    """Something to choose: the value of the action symbol, or a name with a utility of its own."""

    label: Any
    utility: Any
    action: sp.Symbol | None = None

    @property
    def expression(self) -> Any:
        """Its utility, as an expression in the state or as a table."""
        return self.utility.xreplace({self.action: self.label}) if self.action else self.utility

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set(self.label.free_symbols) if self.action else set()

    @property
    def name(self) -> Line:
        return Line(Math(self.label) if self.action else str(self.label))

    def on(self, model: Model) -> Function:
        return model.route.once(self._function, model)

    def _function(self, route: Route, model: Model) -> Function:
        fixed = {self.action: number(route, self.label)} if self.action else {}
        return model.function(self.utility, f"utility of {self.label}", fixed)

    def expected(self, problem: Problem, route: Route) -> Number:
        model = model_of(route, problem)
        return model.posterior_mean(self.on(model), f"The expected utility of {self.label}")


@dataclass(frozen=True, eq=False)
class Pair:
    """In `problem`, `chosen` is set against `rival`."""

    problem: Problem
    chosen: Alternative
    rival: Alternative

    def on(self, route: Route) -> Comparison:
        return route.once(Comparison, self)

    def read(self, name: str, route: Route) -> Any:
        return getattr(self.on(route), name)

    @cached_property
    def psi(self) -> Any:
        """Ψ as an expression, or as a table if any of its parts is one."""
        parts = self.chosen.expression, self.rival.expression, self.problem.likelihood
        if not any(isinstance(part, dict) for part in parts):
            return (parts[0] - parts[1]) * parts[2]
        columns = map(self.problem.belief.tabulated, parts)  # type: ignore[attr-defined]
        return {
            state: (a - b) * like
            for state, a, b, like in zip(self.problem.domain, *columns, strict=True)
        }


def least_of(pairs: tuple[Pair, ...], name: str, route: Route) -> Number:
    values = [pair.read(name, route) for pair in pairs]
    return values[0] if len(values) == 1 else route.least(values)[0]


class Comparison:
    def __init__(self, route: Route, pair: Pair) -> None:
        self.route = route
        self.pair = pair
        self.model = model_of(route, pair.problem)
        self.utilities = pair.chosen.on(self.model), pair.rival.on(self.model)

    @cached_property
    def psi(self) -> Function:
        """Ψ = [u(a, θ) - u(b, θ)] l(θ)."""
        reason = (
            "Ψ is what the choice gains over its rival in each state, times the likelihood. It is "
            "written piece by piece, between its kinks."
        )
        with self.route.step(reason) as step:
            step.shows("Psi", psi := self.psi_of(*self.utilities))
        return psi

    def psi_of(self, chosen: Function, rival: Function) -> Function:
        return self.model.interior((chosen - rival) * self.model.likelihood)

    @cached_property
    def raw_margin(self) -> Number:
        """∫ Ψ π, up to the prior's normaliser."""
        psi, reason = (
            self.psi,
            "The margin N is the integral of Ψ against the prior as it was given.",
        )
        with (
            self.model.converging("The integral of the difference in utility"),
            self.route.step(reason) as step,
        ):
            step.shows("N", margin := self.model.raw_prior.integral(psi))
        return margin

    @property
    def margin(self) -> Number:
        return self.raw_margin / self.model.normaliser

    @property
    def advantage(self) -> Number:
        return self.raw_margin / self.model.evidence

    @cached_property
    def actions(self) -> tuple[Number, Number]:
        return number(self.route, self.pair.chosen.label), number(self.route, self.pair.rival.label)

    @cached_property
    def shifted_weights(self) -> tuple[LineMeasure, LineMeasure]:
        """w(t + a) and w(t + b), on every t = θ - c that either action can meet."""
        route, line = self.route, self.model.on_line
        (lower, upper), (a, b) = line.domain, self.actions
        least, most = (a, b) if route.order(a, b) <= 0 else (b, a)
        reach = (
            lower if route.is_infinite(lower) else lower - most,
            upper if route.is_infinite(upper) else upper - least,
        )
        return line.weight.shifted(a, reach), line.weight.shifted(b, reach)

    @cached_property
    def delta(self) -> LineMeasure:
        """Δ(t) = w(t + a) - w(t + b), up to the prior's normaliser."""
        reason = (
            "Write w for the likelihood times the prior. Substituting θ + a in the choice's "
            "integral and θ + b in its rival's turns N into the integral of u(θ) Δ(θ), where "
            "Δ(θ) = w(θ + a) − w(θ + b)."
        )
        with self.route.step(reason) as step:
            delta = self.shifted_weights[0] - self.shifted_weights[1]
            step.shows("Delta", delta.density)
        return delta

    @cached_property
    def kernel(self) -> Piecewise:
        """u(t), for a utility that depends on t = θ - c alone."""
        route, chosen = self.route, self.pair.chosen
        fixed = {chosen.action: route.atom(sp.S.Zero)}
        found = Piecewise.of(
            route, chosen.utility, self.model.state, self.delta.density.domain, fixed
        )
        # Between two shifted domains that do not meet, u need not be defined.
        return found.filled()
