"""One alternative against another, on one route: Ψ, Δ and the margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.decision.beliefs.line import LineBelief, LineModel, line_model
from symrob.decision.expressions import Written
from symrob.decision.statement import Alternative, Statement


@dataclass(frozen=True, eq=False)
class Pair:
    """In `problem`, `chosen` is set against `rival`. Its methods are formulas."""

    problem: Statement
    chosen: Alternative
    rival: Alternative

    def on(self, route: Route) -> Comparison:
        return route.once(Comparison, self)

    def raw_margin(self, route: Route) -> Number:
        return self.on(route).raw_margin

    def margin(self, route: Route) -> Number:
        return self.on(route).margin

    def advantage(self, route: Route) -> Number:
        return self.on(route).raw_margin / self.on(route).model.evidence

    @cached_property
    def psi(self) -> Written:
        """Ψ as an expression, or as a table if any of its parts is one."""
        belief = self.problem.belief
        parts: list[sp.Expr] = [self.chosen.expression, self.rival.expression, belief.likelihood]
        if not any(isinstance(part, dict) for part in parts):
            return (parts[0] - parts[1]) * parts[2]
        rows = zip(belief.listed_states, *map(belief.tabulated, parts), strict=True)
        return {state: (a - b) * likelihood for state, a, b, likelihood in rows}


def unreduced(problem: Statement) -> Statement:
    """For a numerical marginal, the joint problem, which has the same expected utilities.

    That suits a search over actions or parameters, in which the marginal would be fitted each time.
    """
    belief = problem.belief
    if not (isinstance(belief, LineBelief) and belief.marginal and belief.marginal.origin):
        return problem
    joint, utility, reduced = belief.marginal.origin
    if reduced != (problem.utility, belief.densities[0][1], problem.likelihood, belief.interval):
        return problem
    return Statement(utility, joint, joint.likelihood, action=problem.action)


def least_of(formulas: Sequence[Formula[Number]], route: Route) -> Number:
    values = [formula(route) for formula in formulas]
    return values[0] if len(values) == 1 else route.least(values)[0]


class Comparison:
    """A pair on one route."""

    def __init__(self, route: Route, pair: Pair) -> None:
        self.route = route
        self.pair = pair
        self.model = pair.problem.belief.on(route)
        self.utilities = pair.chosen.on(self.model), pair.rival.on(self.model)

    @property
    def gain(self) -> Function:
        return self.utilities[0] - self.utilities[1]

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
        psi = self.psi  # Its step comes first.
        reason = "The margin N is the integral of Ψ against the prior as it was given."
        with (
            self.model.converging("The integral of the difference in utility"),
            self.route.step(reason) as step,
        ):
            step.shows("N", margin := self.model.raw_prior.integral(psi))
        return margin

    @property
    def margin(self) -> Number:
        return self.raw_margin / self.model.normaliser

    # The rest is for a real state, and for alternatives that are values of an action.

    @property
    def line(self) -> LineModel:
        return line_model(self.model.belief, self.route)

    @cached_property
    def actions(self) -> tuple[Number, Number]:
        return number(self.route, self.pair.chosen.value), number(self.route, self.pair.rival.value)

    @cached_property
    def shifted_weights(self) -> tuple[LineMeasure, LineMeasure]:
        """w(t + a) and w(t + b), on every t = θ - c that either action can meet."""
        route, line = self.route, self.line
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
