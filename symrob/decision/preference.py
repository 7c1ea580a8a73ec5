"""Preference: one alternative over others, and how wrong the inputs may be before it flips."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.subsets import Span, on_line, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.monte_carlo import Probability
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision import plotting
from symrob.decision.analyses.by_input import InputRanking
from symrob.decision.analyses.information import expected_regret, least_gain
from symrob.decision.analyses.power_scaling import PowerScaling
from symrob.decision.analyses.tipping import Tipping, TippingPoints
from symrob.decision.beliefs.base import Domain
from symrob.decision.beliefs.integers.belief import IntegerBelief
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.beliefs.marginals import Inputs
from symrob.decision.comparison import Pair, least_of, unreduced
from symrob.decision.expressions import Written
from symrob.decision.neighbourhoods.base import Neighbourhood
from symrob.decision.neighbourhoods.joint.neighbourhood import joint
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.neighbourhoods.priors.density_ratio import DensityRatio
from symrob.decision.neighbourhoods.utilities.base import UtilityClass
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.decision.results import Sensitivity, Threshold, WorstCase
from symrob.decision.simulated import SimulatedThreshold
from symrob.decision.statement import Alternative, Statement
from symrob.display.printing import Displayed, Line, joined
from symrob.errors import DivergenceError, InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, unify

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Signs(Displayed):
    """The Regions on which a function is `positive`, `negative` and `zero`."""

    def __init__(self, function: Formula[Function], scope: Scope) -> None:
        self.positive, self.negative, self.zero = (
            Region(partial(_where, function, sign), scope) for sign in (1, -1, 0)
        )

    def lines(self) -> list[Line]:
        regions = {"positive": self.positive, "negative": self.negative, "zero": self.zero}
        return [Line(f"{name} on ", line) for name in regions for line in regions[name].lines()]


def _where(function: Formula[Function], sign: int, route: Route) -> list[Span]:
    return spans(route, on_line(route.once(function).signs.where(sign)))


def _psi(pair: Pair, route: Route) -> Function:
    return pair.on(route).psi


def _delta(pair: Pair, route: Route) -> Function:
    return pair.on(route).delta.density.on(route.atom(-sp.oo), route.atom(sp.oo))


def _probability(pairs: tuple[Pair, ...], route: Route) -> Number:
    model, signs = pairs[0].on(route).model, least_gain(pairs, route).signs
    with model.converging("The posterior"):
        return model.weight.mass(signs.where(1)) / model.weight.mass(signs)


def _quoted(formula: Formula[Number], scope: Scope) -> str:
    value = Value(formula, scope)
    return str(value.replicates.figure() if value.replicates else value.at_most(10))


def _refuse_reversed(pairs: tuple[Pair, ...], scope: Scope) -> None:
    for pair in pairs:
        if Value(pair.raw_margin, scope).is_negative():
            a, b, belief = pair.chosen, pair.rival, pair.problem.belief
            try:
                first, second = (_quoted(partial(x.expected, belief), scope) for x in (a, b))
                values = (
                    f"the expected utilities are {first} for {a.label} and {second} for {b.label}"
                )
            except DivergenceError:
                values = f"the advantage of {a.label} is {_quoted(pair.advantage, scope)}"
            raise InputError(
                f"{b.label} is better than {a.label}: {values}. Prefer {b.label} over {a.label} "
                "instead."
            )


class Preference[P: Statement](Displayed):
    """`chosen` is at least as good as each of its `rivals`. Get one from `Problem.prefer`.

    With several rivals, `margin`, `advantage`, `psi` and `rival` refer to the closest one.
    """

    def __init__(
        self, problem: P, chosen: Alternative, rivals: Sequence[Alternative], assuming: Boolean
    ) -> None:
        self.problem = problem
        self.chosen, self.rivals = chosen.label, [rival.label for rival in rivals]
        self._pairs = pairs = tuple(Pair(problem, chosen, rival) for rival in rivals)
        self.scope = problem.scope.extended(
            chosen.parameters.union(*(rival.parameters for rival in rivals)),
            assuming,
            guards=(partial(_refuse_reversed, pairs),),
            margins=tuple(pair.advantage for pair in pairs),
        )

    @cached_property
    def pair(self) -> Pair:
        """The choice and its closest rival."""
        if len(self._pairs) == 1:
            return self._pairs[0]
        return min(self._pairs, key=lambda pair: Value(pair.raw_margin, self.scope))

    @property
    def rival(self) -> Hashable:
        return self.pair.rival.label

    @cached_property
    def margin(self) -> Value:
        """N^ab = ∫ Ψ π."""
        return Value(partial(least_of, [pair.margin for pair in self._pairs]), self.scope)

    @cached_property
    def advantage(self) -> Value:
        """T^ab: the difference in posterior expected utility, N^ab / ∫ l π."""
        return Value(partial(least_of, [pair.advantage for pair in self._pairs]), self.scope)

    @cached_property
    def probability(self) -> Value:
        """The posterior probability that the choice is strictly better than every rival."""
        return Value(Probability(partial(_probability, self._pairs)), self.scope)

    @cached_property
    def expected_regret(self) -> Value:
        """The posterior mean of what the best rival gains over the choice, where it gains."""
        return Value(partial(expected_regret, self._pairs), self.scope)

    @property
    def psi(self) -> Written:
        """Ψ(θ) = [u(a, θ) - u(b, θ)] l(θ)."""
        return self.pair.psi

    @cached_property
    def delta(self) -> sp.Expr:
        """Δ(θ) = w(θ + a) - w(θ + b), where w = l π is 0 outside the domain."""
        self._require_line("Δ", action=True)
        state, weight = self.problem.state, self.problem.weight
        first, second = (weight.xreplace({state: state + x}) for x in (self.chosen, self.rival))
        return first - second

    @cached_property
    def psi_signs(self) -> Signs:
        self._require_line("psi_signs", action=False)
        return Signs(partial(_psi, self.pair), self.scope)

    @cached_property
    def delta_signs(self) -> Signs:
        self._require_line("Δ", action=True)
        return Signs(partial(_delta, self.pair), self.scope)

    def _require_line(self, what: str, action: bool) -> None:
        if not isinstance(self.problem.belief, LineBelief) or (
            action and self.problem.action is None
        ):
            raise InputError(
                f"{what} needs one continuous state{' and an action symbol' * action}. Use psi."
            )

    def threshold(
        self, utility: UtilityClass | None = None, prior: PriorClass | None = None
    ) -> Threshold:
        """How large a neighbourhood of the utility, the prior or both must be to reverse this.

        Parameters
        ----------
        utility : SupNorm, optional
            How the utility may be wrong.
        prior : PriorClass, optional
            How the prior may be wrong, such as `TotalVariation()`. If both are given, they share
            one size.
        """
        kind = SimulatedThreshold if self.scope.reach.simulated else Threshold
        return kind(*self._sensitivity(neighbourhood_of(utility, prior), None))

    def worst_case(
        self,
        size: sp.Expr | float,
        utility: UtilityClass | None = None,
        prior: PriorClass | None = None,
    ) -> WorstCase:
        """The lowest margin in a neighbourhood of one size, and what gives it.

        Parameters
        ----------
        size : number or expression
            That of the neighbourhood.
        utility, prior : optional
            As for `threshold`.
        """
        given = as_expression(size, "size")
        given = given.xreplace(unify([given], self.scope.free))
        return WorstCase(*self._sensitivity(neighbourhood_of(utility, prior), given))

    def _sensitivity(
        self, family: Neighbourhood, size: sp.Expr | None
    ) -> tuple[Sensitivity, Scope]:
        family.accept(self._pairs[0])
        found = Sensitivity(self._pairs, family, size)
        parameters, conditions = family.parameters, sp.true
        if size is not None and size.free_symbols:
            least, most = family.sizes
            parameters = parameters | size.free_symbols
            conditions = (size >= least) & (most.is_infinite or size <= most)
        reach = family.reach or self.scope.reach
        return found, self.scope.extended(parameters, conditions, found.check, reach=reach)

    def margin_under(self, utility: object = None, prior: object = None) -> Value:
        """N^ab integrated afresh under another utility, another prior, or both.

        Parameters
        ----------
        utility, prior : optional
            Anything that `Problem` takes, such as a threshold's witness. For draws the prior is an
            array of weights.
        """
        if isinstance(utility, Neighbourhood) or isinstance(prior, Neighbourhood):
            raise InputError(
                "margin_under takes a utility or a prior. For a neighbourhood, use worst_case."
            )
        problem = self.problem.perturbed(utility, prior)
        return Value(
            partial(least_of, [pair.margin for pair in self._pairs_in(problem)]),
            problem.scope.extended(self.scope.free, self.scope.conditions),
        )

    def _pairs_in(self, problem: Statement) -> tuple[Pair, ...]:
        chosen = problem.alternative(self.chosen)
        return tuple(Pair(problem, chosen, problem.alternative(rival)) for rival in self.rivals)

    def tipping_points(
        self, parameter: sp.Symbol | str, within: Domain | None = None
    ) -> TippingPoints:
        """Every value of the parameter, from left to right, at which the preference flips.

        Values at which the problem is refused, as for a negative probability, are left out. The
        list's `complete` says whether it is proved that there are no others.

        Parameters
        ----------
        parameter : Symbol or name
            One of the problem's parameters.
        within : pair or Interval, optional
            Where to look. By default all that the symbol's assumptions allow.
        """
        symbol = self.scope.parameter(parameter)
        interval = as_interval(declared_range(symbol) if within is None else within)
        # What was assumed of this parameter usually just says where the preference holds.
        kept = (part for part in sp.And.make_args(self.scope.conditions) if not part.has(symbol))
        problem = unreduced(self.problem)
        scope = problem.scope.extended(self.scope.free, sp.And(*kept))
        pairs = self._pairs if problem is self.problem else self._pairs_in(problem)
        return Tipping(pairs, symbol, interval, scope).points()

    def by_input(
        self,
        prior: PriorClass = DensityRatio(),  # noqa: B008  # It is immutable.
        inputs: Inputs | Iterable[Inputs] | None = None,
    ) -> InputRanking:
        """Which input's prior matters most: the threshold of `Problem.marginal` for each.

        Parameters
        ----------
        prior : PriorClass, default DensityRatio()
            How each input's prior may be wrong.
        inputs : list, optional
            Symbols or names. A tuple within the list is one input with several parts. By default
            every unknown, or every column of the draws.
        """
        neighbourhood_of(None, prior)
        if free := self.scope.extended(prior.parameters).names:
            raise InputError(f"A ranking needs numbers. Put values for {free} in the problem.")
        return InputRanking(self.problem, self._pairs[0].chosen.name, self._marginal, prior, inputs)

    def _marginal(self, inputs: Inputs) -> Preference[P]:
        problem = self.problem.marginal(inputs)
        chosen, *rivals = map(problem.alternative, [self.chosen, *self.rivals])
        return Preference(problem, chosen, rivals, sp.true)

    def power_scaling(self) -> PowerScaling:
        """For each log prior that came with the draws, the power of it that flips the choice."""
        return PowerScaling(self._pairs, self.scope)

    def plot_psi(self, threshold: Threshold | None = None, ax: Axes | None = None) -> Axes:
        """Ψ with its sign regions.

        Parameters
        ----------
        threshold : Threshold, optional
            One for the prior, whose A^C is then shaded.
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        if not isinstance(belief := self.problem.belief, IntegerBelief):
            self._require_line("This plot", action=False)
        moved = [] if threshold is None else threshold.moved_in_doubles()
        if isinstance(belief, IntegerBelief):
            return belief.plot_psi(partial(_psi, self.pair), self.scope, moved, ax)
        return plotting.psi(self.pair, self.scope, moved, ax)

    def plot_delta(self, ax: Axes | None = None) -> Axes:
        """Δ with its sign regions.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        self._require_line("Δ", action=True)
        return plotting.delta(self.pair, self.scope, ax)

    def plot_worst_margin(
        self,
        utility: UtilityClass | None = None,
        prior: PriorClass | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The worst margin against the neighbourhood's size, to beyond the threshold.

        Parameters
        ----------
        utility, prior : optional
            As for `threshold`.
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        at_size = partial(self.worst_case, utility=utility, prior=prior)
        return plotting.worst_margins(self.threshold(utility, prior), at_size, self.margin, ax)

    def lines(self) -> list[Line]:
        rivals = joined((pair.rival.name for pair in self._pairs), ", ")
        return [
            Line(self._pairs[0].chosen.name, " is preferred to ", rivals),
            Line("margin: ", *self.margin.lines()),
            Line("advantage: ", *self.advantage.lines()),
            self.problem.domain_line(),
        ]


def neighbourhood_of(utility: UtilityClass | None, prior: PriorClass | None) -> Neighbourhood:
    for given, kind, example in (
        (utility, UtilityClass, "utility=SupNorm()"),
        (prior, PriorClass, "prior=TotalVariation()"),
    ):
        if given is not None and not isinstance(given, kind):
            raise InputError(
                f"{given!r} is not a neighbourhood of that input. Write, for instance, {example}."
            )
    if utility and prior:
        if not isinstance(utility, SupNorm):
            raise InputError(f"'{utility}' shares no scale with a class of priors. Use it alone.")
        return joint(utility, prior)
    if not (found := utility or prior):
        raise InputError(
            "Say what may be wrong: utility=SupNorm(), prior=TotalVariation(), or both."
        )
    return found
