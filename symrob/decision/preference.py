"""Preference: one alternative over others, and how wrong the inputs may be before it flips."""

from __future__ import annotations

from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.subsets import Span, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.monte_carlo import Probability
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision import plotting
from symrob.decision.analyses.tipping import Tipping, TippingPoints
from symrob.decision.beliefs.draws import Draws
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.comparison import Comparison, Pair, least_of
from symrob.decision.neighbourhoods.base import Neighbourhood
from symrob.decision.neighbourhoods.joint.neighbourhood import joint
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.decision.results import Threshold, WorstCase
from symrob.decision.siege import Siege
from symrob.decision.simulated import SimulatedThreshold
from symrob.display.printing import Displayed, Line, joined
from symrob.errors import DivergenceError, InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, unify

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
    comparison = pair.on(route)
    return spans(
        route,
        (comparison.psi if function == "psi" else route.once(_delta, comparison)).signs.where(sign),
    )


def _delta(route: Route, comparison: Comparison) -> Any:
    return comparison.delta.density.on(route.atom(-sp.oo), route.atom(sp.oo))


def _regret(pairs: tuple[Pair, ...], as_probability: bool, route: Route) -> Number:
    comparisons = [pair.on(route) for pair in pairs]
    model = comparisons[0].model

    gains = [
        chosen - rival for chosen, rival in (comparison.utilities for comparison in comparisons)
    ]
    gain = reduce(lambda f, g: f.minimum(g), gains)
    if as_probability:
        with model.converging("The posterior"):
            return model.weight.mass(gain.signs.where(1)) / model.weight.mass(gain.signs)
    with model.converging("The expected regret"):
        return -model.weight.integral(gain, gain.signs.where(-1)) / model.evidence


def _quoted(formula: Formula[Number], scope: Scope) -> str:
    value = Value(formula, scope)
    return str(value.replicates.figure() if value.replicates else value.at_most(10))


def _guard(pairs: tuple[Pair, ...], scope: Scope) -> None:
    for pair in pairs:
        if Value(partial(pair.read, "raw_margin"), scope).is_negative():
            a, b = pair.chosen, pair.rival
            try:
                first, second = (_quoted(partial(x.expected, pair.problem), scope) for x in (a, b))
                values = (
                    f"the expected utilities are {first} for {a.label} and {second} for {b.label}"
                )
            except DivergenceError:
                advantage = _quoted(partial(pair.read, "advantage"), scope)
                values = f"the advantage of {a.label} is {advantage}"
            raise InputError(
                f"{b.label} is better than {a.label}: {values}. Prefer {b.label} over {a.label} "
                "instead."
            )


class Preference(Displayed):
    """`chosen` is at least as good as each of its `rivals`. Get one from `Problem.prefer`.

    With several rivals, `margin`, `advantage`, `psi` and `rival` refer to the closest one.
    """

    def __init__(self, pairs: tuple[Pair, ...], assuming: Boolean) -> None:
        self.problem: Problem = pairs[0].problem
        self.chosen, self.rivals = pairs[0].chosen.label, [pair.rival.label for pair in pairs]
        self._pairs = pairs
        parameters = pairs[0].chosen.parameters.union(*(pair.rival.parameters for pair in pairs))
        margins = tuple(partial(pair.read, "advantage") for pair in pairs)
        self.scope = self.problem.scope.extended(
            parameters, assuming, guards=(partial(_guard, pairs),), margins=margins
        )

    @cached_property
    def pair(self) -> Pair:
        if len(self._pairs) == 1:
            return self._pairs[0]
        return min(
            self._pairs, key=lambda pair: Value(partial(pair.read, "raw_margin"), self.scope)
        )

    @property
    def rival(self) -> Any:
        return self.pair.rival.label

    @cached_property
    def margin(self) -> Value:
        """N^ab = ∫ Ψ π."""
        return Value(partial(least_of, self._pairs, "margin"), self.scope)

    @cached_property
    def advantage(self) -> Value:
        """T^ab: the difference in posterior expected utility, N^ab / ∫ l π."""
        return Value(partial(least_of, self._pairs, "advantage"), self.scope)

    @cached_property
    def probability(self) -> Value:
        """The posterior probability that the choice is strictly better than every rival."""
        return Value(Probability(partial(_regret, self._pairs, True)), self.scope)

    @cached_property
    def expected_regret(self) -> Value:
        """The posterior mean of what the best rival gains over the choice, where it gains."""
        return Value(partial(_regret, self._pairs, False), self.scope)

    @property
    def psi(self) -> Any:
        """Ψ(θ) = [u(a, θ) - u(b, θ)] l(θ)."""
        return self.pair.psi

    @cached_property
    def delta(self) -> sp.Expr:
        """Δ(θ) = w(θ + a) - w(θ + b), where w = l π is 0 outside the domain."""
        self._require_line("Δ", action=True)
        state, weight = self.problem.state, self.problem.weight
        return weight.xreplace({state: state + self.chosen}) - weight.xreplace(
            {state: state + self.rival}
        )

    @cached_property
    def psi_signs(self) -> Signs:
        self._require_line("psi_signs", action=False)
        return Signs(self.pair, "psi", self.scope)

    @cached_property
    def delta_signs(self) -> Signs:
        self._require_line("Δ", action=True)
        return Signs(self.pair, "delta", self.scope)

    def _require_line(self, what: str, action: bool) -> None:
        if not isinstance(self.problem.belief, LineBelief) or (
            action and self.problem.action is None
        ):
            raise InputError(
                f"{what} needs one continuous state{' and an action symbol' * action}. Use psi."
            )

    def threshold(
        self, utility: SupNorm | None = None, prior: PriorClass | None = None
    ) -> Threshold:
        """How large a neighbourhood of the utility, the prior or both must be to reverse this."""
        kind = SimulatedThreshold if isinstance(self.problem.belief, Draws) else Threshold
        return kind(self, *self._besieged(utility, prior, None))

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
        neighbourhood.accept(self._pairs[0])
        siege = Siege(self._pairs, neighbourhood, size)
        parameters, conditions = neighbourhood.parameters, sp.true
        if size is not None and size.free_symbols:
            least, most = neighbourhood.sizes
            parameters, conditions = (
                parameters | size.free_symbols,
                (size >= least) & (most.is_infinite or size <= most),
            )
        reach = neighbourhood.reach or self.scope.reach
        return siege, self.scope.extended(parameters, conditions, siege.check, reach=reach)

    def margin_under(self, utility: Any = None, prior: Any = None) -> Value:
        """N^ab integrated afresh under another utility, another prior, or both."""
        if isinstance(utility, Neighbourhood) or isinstance(prior, Neighbourhood):
            raise InputError(
                "margin_under takes a utility or a prior. For a neighbourhood, use worst_case."
            )
        problem = self.problem.perturbed(utility, prior)
        chosen = problem.alternative(self.chosen)
        pairs = tuple(Pair(problem, chosen, problem.alternative(rival)) for rival in self.rivals)
        return Value(
            partial(least_of, pairs, "margin"),
            problem.scope.extended(self.scope.free, self.scope.conditions),
        )

    def tipping_points(self, parameter: Any, within: Any = None) -> TippingPoints:
        """Every value of the parameter, from left to right, at which the preference flips.

        Values at which the problem is refused, as for a negative probability, are left out. The
        list's `complete` says whether it is proved that there are no others.
        """
        symbol = self.scope.parameter(parameter)
        interval = as_interval(declared_range(symbol) if within is None else within)
        # What was assumed of this parameter usually just says where the preference holds.
        kept = (part for part in sp.And.make_args(self.scope.conditions) if not part.has(symbol))
        scope = self.problem.scope.extended(self.scope.free, sp.And(*kept))
        return Tipping(self._pairs, symbol, interval, scope).points()

    def plot_psi(self, threshold: Threshold | None = None, ax: Any = None) -> Any:
        """Ψ with its sign regions, and with A^C if a threshold for the prior is given."""
        self._require_line("This plot", action=False)
        return plotting.signs(self, "Ψ", threshold, ax)

    def plot_delta(self, ax: Any = None) -> Any:
        """Δ with its sign regions."""
        self._require_line("Δ", action=True)
        return plotting.signs(self, "Δ", None, ax)

    def plot_worst_margin(
        self, utility: SupNorm | None = None, prior: PriorClass | None = None, ax: Any = None
    ) -> Any:
        """The worst margin against the neighbourhood's size, to beyond the threshold."""
        return plotting.worst_margins(self, {"utility": utility, "prior": prior}, ax)

    def lines(self) -> list[Line]:
        rivals = joined((pair.rival.name for pair in self._pairs), ", ")
        return [
            Line(self._pairs[0].chosen.name, " is preferred to ", rivals),
            Line("margin: ", *self.margin.lines()),
            Line("advantage: ", *self.advantage.lines()),
            Line("domain: ", self.problem.belief.describe_domain(self.problem)),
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
    found: Neighbourhood = joint(utility, prior) if utility and prior else utility or prior
    return found
