"""Neighbourhoods of the pair (utility, prior), with one size for both (Ruggeri et al., 2003, 5)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp
from flint import arb, ctx

from symrob.calculus.numeric.balls import plus_or_minus, power_of_two
from symrob.calculus.numeric.solving import root_between, root_near
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.region import Span, lies_in
from symrob.calculus.route import Number
from symrob.calculus.scope import Reach
from symrob.calculus.subsets import Subset
from symrob.decision.beliefs.base import Change
from symrob.decision.classes.base import PriorAttack, PriorClass
from symrob.decision.classes.total_variation import TotalVariation
from symrob.decision.contest import Contest, Pair
from symrob.decision.invariance import require_shift_invariance
from symrob.decision.joint.patterns import Pattern
from symrob.decision.joint.search import Search
from symrob.decision.neighbourhoods import Attack, Neighbourhood
from symrob.decision.utilities import Stakes, SupNorm, moved_per_action
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_CHAINS = (
    "the atom adds ε times the lowest Ψ that the utility's band allows; deleting mass is priced at "
    "λ; along each chain θ, θ + |b − a|, … a shortest path sets the utility to its lowest or its "
    "highest; λ is tuned until the mass ε is deleted, and ε until the margin is 0"
)
_TINY = sp.Rational(1, 10**30)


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

    def at_threshold(self, contest: Contest) -> Attack:
        route = contest.route
        alone = route.once(Stakes, contest, self.norm).threshold()
        if route.is_infinite(alone) or route.sign(alone) <= 0:
            return self.family.at_size(contest, alone)
        if route.is_infinite(self.floor(contest, alone * route.atom(_TINY)).infimum.value):
            return _SeparateAttack(contest, route.atom(sp.S.Zero), self, self.floor(contest, alone))
        one = route.atom(sp.S.One)
        most = alone if route.order(alone, one) < 0 else one
        if most is one and route.sign(self.floor(contest, one).infimum.value) >= 0:
            # The whole prior may move and nothing reverses, until the utility has moved further.
            most = route.solve(
                "epsilon", lambda e: -self.floor(contest, e).infimum.value, one, alone
            )
            return _SeparateAttack(contest, most, self, self.floor(contest, most))
        return self._solve(contest, most)

    def _solve(self, contest: Contest, most: Number) -> Attack:
        def deficit(size: Number) -> Number:
            return _finite(-self.at_size(contest, size).margin, contest)

        return self.at_size(
            contest, contest.route.solve("epsilon", deficit, contest.route.atom(sp.S.Zero), most)
        )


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

    def _solve(self, contest: Contest, most: Number) -> Attack:
        route = contest.route
        with route.step(
            "That is the threshold for the utility alone, and an upper bound on the joint one."
        ):
            route.require_digits(_CHAINS)
        search = route.once(Search, contest, self.norm)
        key = contest.pair, self
        if key not in route.hints:
            start = root_between(lambda size: -search.rough(size), 0, most, bits=10).mid()
            fall = search.rough(start * (1 - 2.0**-5)) - search.rough(start)
            route.hints[key] = start, (32 * fall / start).mid()
        start, slope = route.hints[key]

        def deficit(size: arb) -> Number:
            return _finite(-search.lowest(size).margin, contest)

        limits = arb(0), arb(most).upper()
        trial = root_near(deficit, start, start * 2.0**-44, limits, ctx.prec - 10, slope)
        trial = (arb(most) if trial is None else trial).mid()
        route.hints[key] = trial, slope
        attack = _ChainedAttack(contest, trial, self)
        attack.size = trial + plus_or_minus(2 * attack.margin / slope)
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
        found = self._lowest.pattern or self._search.witness(self._trial)
        if found is None:
            raise InputError(
                "The worst utility switches too often to be written down. Use "
                "SupNorm(per_action=True)."
            )
        return found

    @cached_property
    def change(self) -> Change:
        offset = self._search.frame.offset
        parts = [
            (lower + offset, upper + offset) for lower, upper, _ in self._pattern.removed_runs()
        ]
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
        route, pattern = self.route, self._pattern
        runs = list(pattern.runs(pattern.outline.high))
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
