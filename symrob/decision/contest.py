"""One alternative against another, on one route: Ψ, Δ and the margin."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.measure import Measure
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import Number, Route
from symrob.calculus.splitting import number
from symrob.decision.model import Model, converging

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


@dataclass(frozen=True)
class Alternative:
    """Something to choose: the value of the action symbol, or a name with a utility of its own."""

    label: Any
    utility: sp.Expr
    action: sp.Symbol | None = None

    @property
    def expression(self) -> sp.Expr:
        """Its utility as a function of the state."""
        return self.utility.xreplace({self.action: self.label}) if self.action else self.utility

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set(self.label.free_symbols) if self.action else set()

    def on(self, model: Model) -> Piecewise:
        fixed = {self.action: number(model.route, self.label)} if self.action else {}
        return model.function(self.utility, f"utility of {self.label}", fixed)


@dataclass(frozen=True, eq=False)
class Pair:
    """In `problem`, `chosen` is set against `rival`."""

    problem: Problem
    chosen: Alternative
    rival: Alternative

    def on(self, route: Route) -> Contest:
        return route.once(Contest, self)


class Contest:
    def __init__(self, route: Route, pair: Pair) -> None:
        self.route = route
        self.pair = pair
        self.model = route.once(Model, pair.problem)
        self.utilities = pair.chosen.on(self.model), pair.rival.on(self.model)

    @cached_property
    def psi(self) -> Piecewise:
        """Ψ = [u(a, θ) - u(b, θ)] l(θ)."""
        return self.psi_of(*self.utilities)

    def psi_of(self, chosen: Piecewise, rival: Piecewise) -> Piecewise:
        return ((chosen - rival) * self.model.likelihood).without_ends(*self.model.open_ends)

    @cached_property
    def raw_margin(self) -> Number:
        """∫ Ψ π, up to the prior's normaliser."""
        remedy = "Use a prior with lighter tails, a bounded utility or a narrower domain."
        with converging(self.route, "The integral of the difference in utility", remedy):
            return self.model.raw_prior.integral(self.psi)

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
    def shifted_weights(self) -> tuple[Measure, Measure]:
        """w(t + a) and w(t + b), on every t = θ - c that either action can meet."""
        route, (lower, upper) = self.route, self.model.domain
        a, b = self.actions
        least, most = (a, b) if route.order(a, b) <= 0 else (b, a)
        reach = (
            lower if route.is_infinite(lower) else lower - most,
            upper if route.is_infinite(upper) else upper - least,
        )
        return self.model.weight.shifted(a, reach), self.model.weight.shifted(b, reach)

    @cached_property
    def delta(self) -> Measure:
        """Δ(t) = w(t + a) - w(t + b), up to the prior's normaliser."""
        return self.shifted_weights[0] - self.shifted_weights[1]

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
