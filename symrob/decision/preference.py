"""Preference: one alternative over another, and how wrong the inputs may be before it flips."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.expressions import as_expression, unify
from symrob.calculus.region import Region, Span, spans
from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Scope
from symrob.calculus.value import Value
from symrob.decision.contest import Pair
from symrob.decision.invariance import require_action
from symrob.decision.joint.neighbourhood import joint
from symrob.decision.neighbourhoods import Neighbourhood
from symrob.decision.priors import PriorClass
from symrob.decision.results import Siege, Threshold, WorstCase
from symrob.decision.utilities import SupNorm
from symrob.display.printing import Displayed, Line, Math
from symrob.errors import DivergenceError, InputError

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


class Signs(Displayed):
    """The Regions on which a function is `positive`, `negative` and `zero`."""

    def __init__(self, pair: Pair, function: str, scope: Scope) -> None:
        self.positive, self.negative, self.zero = (
            Region(partial(_where, pair, function, sign), scope) for sign in (1, -1, 0)
        )

    def lines(self) -> list[Line]:
        names = ("positive", "negative", "zero")
        return [Line(f"{name} on ", line) for name in names for line in getattr(self, name).lines()]


def _where(pair: Pair, function: str, sign: int, route: Route) -> list[Span]:
    contest = pair.on(route)
    if function == "psi":
        return spans(route, contest.psi.signs.where(sign))
    whole_line = route.atom(-sp.oo), route.atom(sp.oo)
    return spans(route, route.once(_delta_on, contest, whole_line).signs.where(sign))


def _delta_on(_: Route, contest: Any, line: tuple[Number, Number]) -> Any:
    return contest.delta.density.on(*line)


def _read(pair: Pair, name: str, route: Route) -> Number:
    return getattr(pair.on(route), name)


def _guard(pair: Pair, scope: Scope) -> None:
    if not Value(partial(_read, pair, "raw_margin"), scope).is_negative():
        return
    a, b = pair.chosen, pair.rival
    try:
        first, second = (
            Value(partial(pair.problem.expectation, x), scope).evalf(10) for x in (a, b)
        )
        values = f"the expected utilities are {first} for {a.label} and {second} for {b.label}"
    except DivergenceError:
        values = (
            f"the advantage of {a.label} is {Value(partial(_read, pair, 'advantage'), scope):.10g}"
        )
    raise InputError(
        f"{b.label} is better than {a.label}: {values}. Prefer {b.label} over {a.label} instead."
    )


class Preference(Displayed):
    """`chosen` is at least as good as `rival`. Get one from `Problem.prefer`."""

    def __init__(self, pair: Pair, assuming: Boolean) -> None:
        self.problem: Problem = pair.problem
        self.chosen, self.rival = pair.chosen.label, pair.rival.label
        self.pair = pair
        parameters = pair.chosen.parameters | pair.rival.parameters
        self.scope = self.problem.scope.extended(
            parameters,
            assuming,
            partial(_guard, pair),
            margins=(partial(_read, pair, "advantage"),),
        )

    @cached_property
    def margin(self) -> Value:
        """N^ab = ∫ Ψ π."""
        return Value(partial(_read, self.pair, "margin"), self.scope)

    @cached_property
    def advantage(self) -> Value:
        """T^ab: the difference in posterior expected utility, N^ab / ∫ l π."""
        return Value(partial(_read, self.pair, "advantage"), self.scope)

    @cached_property
    def psi(self) -> sp.Expr:
        """Ψ(θ) = [u(a, θ) - u(b, θ)] l(θ)."""
        return (self.pair.chosen.expression - self.pair.rival.expression) * self.problem.likelihood

    @cached_property
    def delta(self) -> sp.Expr:
        """Δ(θ) = w(θ + a) - w(θ + b), where w = l π is 0 outside the domain."""
        require_action(self.problem, "Δ")
        state, weight = self.problem.state, self.problem.weight
        return weight.xreplace({state: state + self.chosen}) - weight.xreplace(
            {state: state + self.rival}
        )

    @cached_property
    def psi_signs(self) -> Signs:
        return Signs(self.pair, "psi", self.scope)

    @cached_property
    def delta_signs(self) -> Signs:
        require_action(self.problem, "Δ")
        return Signs(self.pair, "delta", self.scope)

    def threshold(
        self, utility: SupNorm | None = None, prior: PriorClass | None = None
    ) -> Threshold:
        """How large a neighbourhood of the utility, the prior or both must be to reverse this."""
        return Threshold(self, *self._besieged(utility, prior, None))

    def worst_case(
        self, size: Any, utility: SupNorm | None = None, prior: PriorClass | None = None
    ) -> WorstCase:
        """The lowest margin in a neighbourhood of this size, and what gives it."""
        size = as_expression(size, "size")
        return WorstCase(
            self, *self._besieged(utility, prior, size.xreplace(unify([size], self.scope.free)))
        )

    def _besieged(self, utility: Any, prior: Any, size: sp.Expr | None) -> tuple[Siege, Scope]:
        neighbourhood = _neighbourhood(utility, prior)
        neighbourhood.accept(self.pair)
        siege = Siege(self.pair, neighbourhood, size)
        parameters = neighbourhood.parameters | (set() if size is None else size.free_symbols)
        conditions = (
            sp.true
            if size is None or size.is_number
            else sp.Interval(*neighbourhood.sizes).as_relational(size)
        )
        return siege, self.scope.extended(parameters, conditions, siege.guard)

    def margin_under(self, utility: Any = None, prior: Any = None) -> Value:
        """N^ab integrated afresh under another utility, another prior, or both."""
        changes = {
            name: new for name, new in (("utility", utility), ("prior", prior)) if new is not None
        }
        for new in changes.values():
            if isinstance(new, Neighbourhood):
                raise InputError(
                    "margin_under takes a utility or a prior. For a neighbourhood, use worst_case."
                )
        problem = self.problem.perturbed(**changes)
        pair = Pair(problem, problem.alternative(self.chosen), problem.alternative(self.rival))
        return Value(
            partial(_read, pair, "margin"),
            problem.scope.extended(self.scope.free, self.scope.conditions),
        )

    @staticmethod
    def label(alternative: Any) -> Line:
        return Line(Math(alternative) if isinstance(alternative, sp.Basic) else str(alternative))

    def lines(self) -> list[Line]:
        return [
            Line(self.label(self.chosen), " is preferred to ", self.label(self.rival)),
            Line("margin: ", *self.margin.lines()),
            Line("advantage: ", *self.advantage.lines()),
            Line("domain: ", Math(self.problem.domain)),
        ]


def _neighbourhood(utility: Any, prior: Any) -> Neighbourhood:
    for given, kind, example in (
        (utility, SupNorm, "utility=SupNorm()"),
        (prior, PriorClass, "prior=TotalVariation()"),
    ):
        if given is not None and not isinstance(given, kind):
            raise InputError(
                f"{given!r} is not a neighbourhood of that input. Write, for instance, {example}."
            )
    if utility is None and prior is None:
        raise InputError(
            "Say what may be wrong: utility=SupNorm(), prior=TotalVariation(), or both."
        )
    if utility is not None and prior is not None:
        return joint(utility, prior)
    found: Neighbourhood = utility or prior
    return found
