"""Neighbourhoods of the pair (utility, prior), with one size for both (Ruggeri et al., 2003, 5)."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import sympy as sp
from flint import arb, ctx

from symrob.calculus.ball.balls import UnresolvedError, plus_or_minus, power_of_two
from symrob.calculus.ball.solving import root_between, root_near
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Subset
from symrob.calculus.route import Number
from symrob.calculus.values.region import Span, lies_in
from symrob.calculus.values.scope import Reach
from symrob.decision.analyses.ranges import where_possible
from symrob.decision.beliefs.base import Change
from symrob.decision.comparison import Contest, Pair
from symrob.decision.neighbourhoods.base import Attack, Neighbourhood
from symrob.decision.neighbourhoods.joint.patterns import Pattern
from symrob.decision.neighbourhoods.joint.search import Search
from symrob.decision.neighbourhoods.priors.base import PriorAttack, PriorClass, UnnamedWorstError
from symrob.decision.neighbourhoods.priors.total_variation import TotalVariation
from symrob.decision.neighbourhoods.utilities.invariance import require_shift_invariance
from symrob.decision.neighbourhoods.utilities.sup_norm import Stakes, SupNorm, moved_per_action
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_CHAINS = (
    "the atom adds ε times the lowest Ψ that the utility's band allows; deleting mass is priced at "
    "λ; along each chain θ, θ + |b − a|, … a shortest path sets the utility to its lowest or its "
    "highest; λ is tuned until the mass ε is deleted, and ε until the margin is 0"
)
_TINY = sp.Rational(1, 10**30)
_MAX_STEPS = 200
_FINE_STEP = 1000  # steps shorter than one part in this many are taken to have found their root


@dataclass(frozen=True, repr=False)
class Joint(Neighbourhood):
    """Each alternative's utility moves by itself, so the worst one is known in advance."""

    norm: SupNorm
    family: PriorClass

    perturbs = ("utility", "prior")

    @property
    def parameters(self) -> set[sp.Symbol]:
        return self.norm.parameters | self.family.parameters

    def lines(self) -> list[Line]:
        return [Line(*self.norm.lines(), ", with ", *self.family.lines())]

    def describe(self, size: Any, noun: str) -> Line:
        causes = [part.describe(size, noun) for part in (self.norm, self.family)]
        return Line(causes[0], " or ", causes[1], ", even if both are wrong at once")

    def check(self, contest: Contest) -> None:
        self.norm.check(contest)
        self.family.check(contest)

    def floor(self, contest: Contest, size: Number) -> Piecewise:
        chosen, rival = contest.utilities
        return contest.psi_of(self.norm.band(chosen, size)[0], self.norm.band(rival, size)[1])

    def at_size(self, contest: Contest, size: Number) -> Attack:
        return _SeparateAttack(contest, size, self, self.floor(contest, size))

    def _lowest_added(self, contest: Contest, size: Number) -> Number:
        """m(ε): the least mean of the lowest Ψ under a distribution that the class may add."""
        return self.family.reach_of(self.floor(contest, size), contest.model.prior).infimum.value

    def at_threshold(self, contest: Contest) -> Attack:
        route = contest.route
        zero, one = route.atom(sp.S.Zero), route.atom(sp.S.One)
        alone = route.once(Stakes, contest, self.norm).threshold()
        if route.is_infinite(alone) or route.sign(alone) <= 0:
            return self.family.at_size(contest, alone)
        if route.is_infinite(self._lowest_added(contest, alone * route.atom(_TINY))):
            return _SeparateAttack(contest, zero, self, self.floor(contest, alone))
        if not self.family.holds_every_prior(route, one):
            return self.at_size(contest, self._first_reversal(contest, alone))
        least = self._onset(contest, alone)
        if route.sign(least) > 0:
            attack = self.at_size(contest, least)
            if route.order(least, one) >= 0 or route.order(attack.margin, zero) <= 0:
                return attack
        return self._solve(contest, least, alone if route.order(alone, one) < 0 else one)

    def _onset(self, contest: Contest, alone: Number) -> Number:
        """The size from which the rival can be better in a state that the data allow.

        Up to there the margin may rest at 0. From there on it falls strictly.
        """
        route, zero = contest.route, contest.route.atom(sp.S.Zero)

        def deficit(size: Number) -> Number:
            chosen, rival = contest.utilities
            gain = self.norm.band(chosen, size)[0] - self.norm.band(rival, size)[1]
            return -where_possible(gain, contest.model.likelihood, alone).infimum.value

        if route.sign(contest.psi.infimum.value) < 0 or route.sign(deficit(zero)) >= 0:
            return zero
        if route.sign(deficit(alone)) <= 0:
            return alone
        return route.solve("epsilon", deficit, zero, alone)

    def _deficit(self, contest: Contest, size: Number) -> Number:
        return _finite(-self.at_size(contest, size).margin, contest)

    def _solve(self, contest: Contest, least: Number, most: Number) -> Attack:
        deficit = partial(self._deficit, contest)
        return self.at_size(contest, contest.route.solve("epsilon", deficit, least, most))

    def _first_reversal(self, contest: Contest, alone: Number) -> Number:
        """For contaminations of a given shape, which may favour the choice.

        The margin (1 - ε) N(ε) + ε m(ε) can then rise again. But N and m both fall, so a size that
        is safe stays so until it would fail at its own weights. Such steps reach the first root.
        """
        route, deficit = contest.route, partial(self._deficit, contest)
        zero, one = route.atom(sp.S.Zero), route.atom(sp.S.One)
        if route.order(alone, one) < 0 and route.sign(deficit(alone)) >= 0:
            is_root = route.sign(deficit(alone)) == 0
            return alone if is_root else route.solve("epsilon", deficit, zero, alone)
        if route.order(alone, one) >= 0 and route.sign(deficit(one)) > 0:
            return route.solve("epsilon", deficit, zero, one)
        route.require_digits("the first size at which the margin is 0 is approached from below")

        def with_weight(weight: Number, size: Number) -> Number:
            lowest = self.family.lower(self.floor(contest, size), contest.model.prior, weight)
            return _finite(-lowest, contest)

        safe = alone
        for _ in range(_MAX_STEPS):
            if safe >= 1:
                # Only m is left. It may rest at 0, where the data are impossible.
                def side(size: Number) -> Number:
                    found = deficit(size)
                    return found if route.sign(found) else -contest.margin

                return route.solve("epsilon", side, one, route.atom(sp.oo))
            weight = route.rounded(safe)
            further = route.solve("epsilon", partial(with_weight, weight), safe, route.atom(sp.oo))
            beyond = route.rounded(further + 16 * (further - safe))
            if (further - safe) * _FINE_STEP < safe and route.sign(deficit(beyond)) > 0:
                return route.solve("epsilon", deficit, safe, beyond)
            safe = further
        raise UnresolvedError("the worst margin stays close to 0 over a range of sizes")


def _finite(deficit: Number, contest: Contest) -> Number:
    return contest.margin if contest.route.is_infinite(deficit) else deficit


class _SeparateAttack(PriorAttack):
    def __init__(self, contest: Contest, size: Number, joint: Joint, floor: Piecewise) -> None:
        super().__init__(contest, size, joint.family, floor)
        self._norm = joint.norm
        self._trial = size

    def utility(self) -> Any:
        if self._norm.per_action:
            return moved_per_action(self.contest, self._norm, self.route.express(self.size))
        # Only the atom is left of the prior, and it meets the utility at two points.
        branches = self._at_atom()
        return sp.Piecewise(*branches, (super().utility(), True))

    @cached_property
    def _edges(self) -> tuple[sp.Expr, sp.Expr]:
        return self._norm.clipped(self.route, super().utility(), self.route.express(self._trial))

    @property
    def _gap(self) -> sp.Expr:
        return self.contest.model.state - self.contest.pair.chosen.action

    def _at_atom(self) -> list[tuple[sp.Expr, Any]]:
        """The two single points at which the atom meets the utility."""
        pair, route = self.contest.pair, self.route
        return [
            (
                edge,
                sp.Eq(
                    self._gap,
                    as_expression(route.express(x), "atom") - route.substituted(option.label),
                ),
            )
            for _, x, _ in self.parts
            for edge, option in zip(self._edges, (pair.chosen, pair.rival), strict=True)
        ]


class ChainedJoint(Joint):
    """One utility v(θ - c) serves both alternatives, with total variation for the prior."""

    reach = Reach(least_digits=3, closed_forms=False)

    def accept(self, pair: Pair) -> None:
        require_shift_invariance(pair.problem, "Use SupNorm(per_action=True).")

    def check(self, contest: Contest) -> None:
        super().check(contest)
        if contest.model.has_atoms:
            raise InputError(
                "The joint threshold of a shared utility needs a prior without atoms. "
                "Use SupNorm(per_action=True), whose threshold is a lower bound on it."
            )

    def at_size(self, contest: Contest, size: Number) -> Attack:
        route = contest.route
        if route.compare(*contest.actions) == 0:
            return self.family.at_size(contest, size)
        if route.sign(size) == 0 or route.compare(size, 1) >= 0:
            return super().at_size(contest, size)
        route.require_digits(_CHAINS)
        return _ChainedAttack(contest, size, self)

    def _solve(self, contest: Contest, least: Number, most: Number) -> Attack:
        route = contest.route
        with route.step("The threshold for the utility alone is an upper bound on the joint one."):
            route.require_digits(_CHAINS)
        search = route.once(Search, contest, self.norm)
        key = contest.pair, self, *route.bindings.items()
        if key not in route.hints:
            start = root_between(lambda size: -search.rough(size), least, most, bits=10).mid()
            fall = search.rough(start * (1 - 2.0**-5)) - search.rough(start)
            route.hints[key] = start, (32 * fall / start).mid()
        start, slope = route.hints[key]

        def deficit(size: arb) -> Number:
            return _finite(-search.lowest(size).margin, contest)

        limits = arb(least).lower(), arb(most).upper()
        trial = root_near(deficit, start, start * 2.0**-44, limits, ctx.prec - 10, slope)
        if trial is None:
            trial = root_between(deficit, *limits, bits=ctx.prec - 10)
        route.hints[key] = (trial := trial.mid()), slope
        attack = _ChainedAttack(contest, trial, self)
        # The slope is only a guess. The radius stands once the margin shows both signs around it.
        radius = 1.25 * _finite(attack.margin, contest).abs_upper() / slope
        radius = radius.max(trial * power_of_two(12 - ctx.prec)).mid()
        while not (
            (trial - radius <= limits[0] or deficit((trial - radius).mid()) < 0)
            and (trial + radius >= limits[1] or deficit((trial + radius).mid()) > 0)
        ):
            radius *= 4
        attack.size = trial + plus_or_minus(radius)
        return attack


class _ChainedAttack(_SeparateAttack):
    """It is built at one exact size. `size` may later be widened to a ball around a threshold."""

    def __init__(self, contest: Contest, size: Number, joint: ChainedJoint) -> None:
        self._search = contest.route.once(Search, contest, joint.norm)
        self._lowest = self._search.lowest(size)
        super().__init__(contest, size, joint, self._lowest.floor)

    @cached_property
    def margin(self) -> Number:
        return self._lowest.margin

    @cached_property
    def _pattern(self) -> Pattern:
        found = self._lowest.pattern or self._search.witness(self._trial, self.margin)
        if found is None:
            raise UnnamedWorstError(
                "The worst utility switches too often to be written down. Use "
                "SupNorm(per_action=True)."
            )
        return found

    @cached_property
    def change(self) -> Change:
        offset = self._search.frame.offset
        parts = [(lower + offset, upper + offset) for lower, upper, _ in self._pattern.removed]
        return Change(
            [(Subset.of(self.route, parts, self.contest.model.on_line.domain), 0)], self._trial
        )

    @property
    def moved(self) -> list[Span]:
        # The ends are as uncertain as the size, which they were not computed to show.
        doubt = 16 * arb(self.size).rad() / self._trial + 2.0**20 * power_of_two(-ctx.prec)
        return [
            Span(
                *(
                    end + plus_or_minus(doubt * (upper - lower)) if isinstance(end, arb) else end
                    for end in (lower, upper)
                )
            )
            for lower, upper, *_ in super().moved
        ]

    def utility(self) -> Any:
        route, runs = self.route, self._pattern.nodes
        chosen = [
            (
                edge,
                lies_in(route, [Span(a, b) for a, b, mark in runs if mark == state], self._gap),
            )
            for state, edge in enumerate(self._edges)
        ]
        elsewhere = self._norm.at_size(self.contest, self._trial).utility()
        return sp.Piecewise(*self._at_atom(), *chosen, (elsewhere, True))


def joint(norm: SupNorm, family: PriorClass) -> Joint:
    if norm.per_action and family.shares_scale_with_utility:
        return Joint(norm, family)
    if isinstance(family, TotalVariation):
        return ChainedJoint(norm, family)
    raise InputError(
        f"'{norm}' and '{family}' share no scale. SupNorm() goes with TotalVariation(), and "
        "SupNorm(per_action=True) with TotalVariation() or Contamination()."
    )
