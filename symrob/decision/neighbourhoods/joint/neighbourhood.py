"""Neighbourhoods of the pair (utility, prior), with one size for both (Ruggeri et al., 2003, 5)."""

from dataclasses import dataclass
from functools import cached_property, partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.subsets import LineSubset, Span, lies_in
from symrob.calculus.number import Number
from symrob.calculus.route import UnresolvedError
from symrob.calculus.values.scope import Reach
from symrob.decision.beliefs.base import Change
from symrob.decision.comparison import Comparison, Pair
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood
from symrob.decision.neighbourhoods.joint.margin import JointMargin, LowerMargin
from symrob.decision.neighbourhoods.joint.paths import Paths
from symrob.decision.neighbourhoods.priors.base import (
    LeastFavourablePrior,
    PriorClass,
    UnnamedWorstError,
)
from symrob.decision.neighbourhoods.priors.total_variation import TotalVariation
from symrob.decision.neighbourhoods.utilities.invariance import require_shift_invariance
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm, UtilityMargin
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_CHAINS = (
    "the atom adds ε times the lowest Ψ that the utility's band allows; deleting mass is priced at "
    "λ; along each chain θ, θ + |b − a|, … a shortest path sets the utility to its lowest or its "
    "highest; λ is tuned until the mass ε is deleted, and ε until the margin is 0"
)
_FROM_BELOW = "the first size at which the margin is 0 is approached from below"
_TINY = sp.Rational(1, 10**30)  # of the utility's own threshold: it stands for any size above 0
_MAX_STEPS = 200  # towards a first root; more are needed only if the margin all but touches 0
_FINE_STEP = 1000  # steps shorter than one part in this many are taken to have found their root


@dataclass(frozen=True, repr=False)
class Joint(Neighbourhood):
    """Each alternative's utility moves by itself, so the worst one is known in advance."""

    norm: SupNorm
    family: PriorClass

    perturbs_utility = perturbs_prior = True

    @property
    def parameters(self) -> set[sp.Symbol]:
        return self.norm.parameters | self.family.parameters

    def lines(self) -> list[Line]:
        return [Line(*self.norm.lines(), ", with ", *self.family.lines())]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        causes = [part.describe(size, noun) for part in (self.norm, self.family)]
        return Line(causes[0], " or ", causes[1], ", even if both are wrong at once")

    def check(self, comparison: Comparison) -> None:
        self.norm.check(comparison)
        self.family.check(comparison)

    def floor(self, comparison: Comparison, size: Number) -> Function:
        """The lowest that Ψ can be in each state."""
        return comparison.psi_of(*self._worst_utilities(comparison, size))

    def _worst_utilities(self, comparison: Comparison, size: Number) -> tuple[Function, Function]:
        chosen, rival = comparison.utilities
        return self.norm.band(chosen, size)[0], self.norm.band(rival, size)[1]

    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable:
        return _WorstPair(comparison, size, self, self.floor(comparison, size))

    def at_threshold(self, comparison: Comparison) -> LeastFavourable:
        route = comparison.route
        zero, one = route.atom(sp.S.Zero), route.atom(sp.S.One)
        # The utility alone reverses the ranking at this size.
        alone = route.once(UtilityMargin, comparison, self.norm).threshold()
        if route.is_infinite(alone) or route.sign(alone) <= 0:
            return self.family.at_size(comparison, alone)
        floor = self.floor(comparison, alone * route.atom(_TINY))
        if route.is_infinite(self.family.added_means(floor, comparison.model.prior).infimum.value):
            return _WorstPair(comparison, zero, self, self.floor(comparison, alone))
        most = alone if route.order(alone, one) < 0 else one
        if not self.family.holds_every_prior(route, one):
            return self.at_size(comparison, self._first_reversal(comparison, alone, most))
        least = self._onset(comparison, alone)
        if route.sign(least) > 0:
            worst = self.at_size(comparison, least)
            if route.order(least, one) >= 0 or route.order(worst.margin, zero) <= 0:
                return worst
        return self._solve(comparison, least, most)

    def _onset(self, comparison: Comparison, alone: Number) -> Number:
        """The size from which the rival can be better in a state that the data allow.

        Up to there the margin may rest at 0. From there on it falls strictly.
        """
        route, zero = comparison.route, comparison.route.atom(sp.S.Zero)

        def deficit(size: Number) -> Number:
            chosen, rival = self._worst_utilities(comparison, size)
            return -(chosen - rival).on_support(comparison.model.likelihood, alone).infimum.value

        if route.sign(comparison.psi.infimum.value) < 0 or route.sign(deficit(zero)) >= 0:
            return zero
        if route.sign(deficit(alone)) <= 0:
            return alone
        return route.solve("epsilon", deficit, zero, alone)

    def _deficit(self, comparison: Comparison, size: Number) -> Number:
        return _finite(-self.at_size(comparison, size).margin, comparison)

    def _solve(self, comparison: Comparison, least: Number, most: Number) -> LeastFavourable:
        deficit = partial(self._deficit, comparison)
        return self.at_size(comparison, comparison.route.solve("epsilon", deficit, least, most))

    def _first_reversal(self, comparison: Comparison, alone: Number, most: Number) -> Number:
        """For contaminations of a given shape, which may favour the choice.

        The margin (1 - ε) N(ε) + ε m(ε) can then rise again. But N and m both fall, so a size that
        is safe stays so until it would fail at its own weights. Such steps reach the first root.
        """
        route, deficit = comparison.route, partial(self._deficit, comparison)
        if (sign := route.sign(deficit(most))) > 0:
            return route.solve("epsilon", deficit, route.atom(sp.S.Zero), most)
        if sign == 0 and most is alone:
            return alone
        one, infinity = route.atom(sp.S.One), route.atom(sp.oo)
        numerics = route.numerics(_FROM_BELOW)

        def with_weight(weight: Number, size: Number) -> Number:
            lowest = self.family.lower(self.floor(comparison, size), comparison.model.prior, weight)
            return _finite(-lowest, comparison)

        safe = alone
        for _ in range(_MAX_STEPS):
            if numerics.ball(safe) >= 1:
                # Only m is left. It may rest at 0, where the data are impossible.
                def side(size: Number) -> Number:
                    found = deficit(size)
                    return found if route.sign(found) else -comparison.margin

                return route.solve("epsilon", side, one, infinity)
            weight = route.rounded(safe)
            further = route.solve("epsilon", partial(with_weight, weight), safe, infinity)
            beyond = route.rounded(further + 16 * (further - safe))
            is_short = numerics.ball(further - safe) * _FINE_STEP < safe
            if is_short and route.sign(deficit(beyond)) > 0:
                return route.solve("epsilon", deficit, safe, beyond)
            safe = further
        raise UnresolvedError("the worst margin stays close to 0 over a range of sizes")


def _finite(deficit: Number, comparison: Comparison) -> Number:
    return comparison.margin if comparison.route.is_infinite(deficit) else deficit


class _WorstPair(LeastFavourablePrior):
    """The prior that is worst for the lowest Ψ, and the utility that gives that Ψ."""

    def __init__(self, comparison: Comparison, size: Number, joint: Joint, floor: Function) -> None:
        super().__init__(comparison, size, joint.family, floor)
        self._norm, self._exact_size = joint.norm, size

    def utility(self) -> sp.Expr:
        if self._norm.per_action:
            return self._norm.worst(self.comparison, self.size)
        # Only the atom is left of the prior, and it meets the utility at two points.
        return sp.Piecewise(*self._at_atom(), (super().utility(), True))

    @cached_property
    def _edges(self) -> tuple[sp.Expr, sp.Expr]:
        change = self.route.express(self._exact_size)
        return self._norm.clipped(self.route, super().utility(), change)

    @property
    def _gap(self) -> sp.Expr:
        return self.comparison.model.state - self.comparison.pair.chosen.action

    def _at_atom(self) -> list[tuple[sp.Expr, Boolean]]:
        """The two single points at which the atom meets the utility."""
        pair, route = self.comparison.pair, self.route
        labels = [route.substituted(option.label) for option in (pair.chosen, pair.rival)]
        return [
            (edge, sp.Eq(self._gap, as_expression(route.express(x), "atom") - label))
            for _, x, _ in self.parts
            for edge, label in zip(self._edges, labels, strict=True)
        ]


class ChainedJoint(Joint):
    """One utility v(θ - c) serves both alternatives, with total variation for the prior."""

    reach = Reach(least_digits=3, closed_forms=False)

    def accept(self, pair: Pair) -> None:
        require_shift_invariance(pair.problem, "Use SupNorm(per_action=True).")

    def check(self, comparison: Comparison) -> None:
        super().check(comparison)
        if comparison.line.has_atoms:
            raise InputError(
                "The joint threshold of a shared utility needs a prior without atoms. "
                "Use SupNorm(per_action=True), whose threshold is a lower bound on it."
            )

    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable:
        route = comparison.route
        if route.compare(*comparison.actions) == 0:
            return self.family.at_size(comparison, size)
        if route.sign(size) == 0 or route.compare(size, 1) >= 0:
            return super().at_size(comparison, size)
        route.require_digits(_CHAINS)
        margin = route.once(JointMargin, comparison, self.norm).at(size)
        return _WorstChainedPair(comparison, self, size, margin)

    def _solve(self, comparison: Comparison, least: Number, most: Number) -> LeastFavourable:
        route = comparison.route
        with route.step("The threshold for the utility alone is an upper bound on the joint one."):
            route.require_digits(_CHAINS)
        size, margin = route.once(JointMargin, comparison, self.norm).threshold(least, most)
        return _WorstChainedPair(comparison, self, size, margin)


class _WorstChainedPair(_WorstPair):
    """It is built at one exact size, though `size` may be a ball around a threshold."""

    def __init__(
        self, comparison: Comparison, joint: Joint, size: Number, margin: LowerMargin
    ) -> None:
        super().__init__(comparison, margin.band.size, joint, margin.band.lowest_psi)
        self.size, self.margin, self._found = size, margin.value, margin

    @cached_property
    def _paths(self) -> Paths:
        margins = self.route.once(JointMargin, self.comparison, self._norm)
        if paths := self._found.paths or margins.witness(self._found):
            return paths
        raise UnnamedWorstError(
            "The worst utility switches too often to be written down. Use SupNorm(per_action=True)."
        )

    @cached_property
    def change(self) -> Change:
        offset, domain = self._paths.shifted.offset, self.comparison.line.domain
        parts = [(lower + offset, upper + offset) for lower, upper, _ in self._paths.removed]
        return Change([(LineSubset.of(self.route, parts, domain), 0)], self._exact_size)

    @property
    def moved(self) -> list[Span]:
        # The ends are as uncertain as the size, which they were not computed to show.
        numerics = self.route.numerics()
        error = 16 * numerics.ball(self.size).rad() / self._exact_size
        error += numerics.power_of_two(20 - numerics.bits)

        def widened(end: Number, width: Number) -> Number:
            return numerics.ball(end, error * width) if numerics.is_ball(end) else end

        return [Span(widened(a, b - a), widened(b, b - a)) for a, b, *_ in super().moved]

    def utility(self) -> sp.Expr:
        nodes = [[Span(a, b) for a, b, state in self._paths.nodes if state == k] for k in (0, 1)]
        where = [lies_in(self.route, parts, self._gap) for parts in nodes]
        on_paths = zip(self._edges, where, strict=True)
        elsewhere = self._norm.at_size(self.comparison, self._exact_size).utility()
        return sp.Piecewise(*self._at_atom(), *on_paths, (elsewhere, True))


def joint(norm: SupNorm, family: PriorClass) -> Joint:
    """The neighbourhood in which one size bounds both changes, if the two share a scale."""
    if norm.per_action and family.shares_scale_with_utility:
        return Joint(norm, family)
    if isinstance(family, TotalVariation):
        return ChainedJoint(norm, family)
    raise InputError(
        f"'{norm}' and '{family}' share no scale. SupNorm() goes with TotalVariation(), and "
        "SupNorm(per_action=True) with TotalVariation() or Contamination()."
    )
