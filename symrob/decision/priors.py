"""Classes of priors. Each gives the lower expectation of a function, and the prior attaining it."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from symrob.calculus.measure import Measure
from symrob.calculus.piecewise import Piecewise, Subset
from symrob.calculus.region import Span, as_condition, spans
from symrob.calculus.route import Number, Route
from symrob.decision.contest import Contest
from symrob.decision.distributions import Distribution
from symrob.decision.neighbourhoods import Attack, Neighbourhood
from symrob.display.printing import Line
from symrob.errors import InputError

_NEARNESS = sp.Rational(1, 10**12)


class Change(NamedTuple):
    """A prior made from π: multiplied by a factor on each of some disjoint subsets, and with
    the mass `added` put where the function is lowest."""

    factors: list[tuple[Subset, Number]]
    added: Number = 0


class PriorClass(Neighbourhood):
    """A class of priors around π that grows with its size."""

    sizes = (sp.S.Zero, sp.S.One)
    shares_scale_with_utility = False

    @abstractmethod
    def lower(self, f: Piecewise, prior: Measure, size: Number) -> Number:
        """The infimum of the expectation of f over the class."""

    @abstractmethod
    def worst(self, f: Piecewise, prior: Measure, size: Number) -> Change:
        """The prior that attains it."""

    @abstractmethod
    def threshold(self, f: Piecewise, prior: Measure) -> Number:
        """The size at which the lower expectation is 0. f has a finite, negative infimum."""

    def check(self, contest: Contest) -> None:
        if not contest.model.is_proper:
            raise InputError(
                f"The prior is improper, so the class '{self}' has no probabilities to move. "
                "Use a proper prior."
            )

    def at_size(self, contest: Contest, size: Number) -> Attack:
        return PriorAttack(contest, size, self)

    def at_threshold(self, contest: Contest) -> Attack:
        route, lowest = contest.route, contest.psi.infimum.value
        if route.sign(lowest) >= 0:
            size = route.atom(sp.oo)
        elif route.is_infinite(lowest):
            size = route.atom(sp.S.Zero)
        else:
            size = self.threshold(contest.psi, contest.model.prior)
        return self.at_size(contest, size)


class PriorAttack(Attack):
    def __init__(
        self, contest: Contest, size: Number, family: PriorClass, psi: Piecewise | None = None
    ) -> None:
        super().__init__(contest, size)
        self._family = family
        self.psi = psi or self.psi

    @property
    def _share(self) -> Number:
        """The size, which beside a utility's may be more than the class can use."""
        most = self.route.atom(self._family.sizes[1])
        return self.size if self.route.order(self.size, most) <= 0 else most

    @cached_property
    def _is_idle(self) -> bool:
        return (
            self.route.is_infinite(self.size)
            or self.route.compare(self.size, self.route.atom(self._family.sizes[0])) == 0
        )

    @cached_property
    def margin(self) -> Number:
        if self._is_idle:
            return self.contest.margin
        return self._family.lower(self.psi, self.contest.model.prior, self._share)

    @cached_property
    def _change(self) -> Change:
        return (
            Change([])
            if self._is_idle
            else self._family.worst(self.psi, self.contest.model.prior, self._share)
        )

    @property
    def attained(self) -> bool:
        lowest = self.psi.infimum
        return not self.route.is_infinite(self.size) and (
            lowest.attained or (self._is_idle and not self.route.is_infinite(lowest.value))
        )

    @property
    def moved(self) -> list[Span]:
        lowered = [
            subset for subset, factor in self._change.factors if self.route.compare(factor, 1) < 0
        ]
        return spans(self.route, *lowered, points=False)

    @property
    def targets(self) -> list[Number]:
        return [self._target()] if self.route.sign(self._change.added) else []

    def _target(self) -> Number:
        """Where the added mass goes: the infimum of Ψ, or a point that is close enough to it."""
        route, psi, (lowest, location, attained, _) = self.route, self.psi, self.psi.infimum
        if attained:
            return location
        if route.is_infinite(lowest):
            # Far enough down to outweigh all that the rest of the prior can contribute.
            gains = self.contest.model.prior.integral(psi, psi.signs.where(1))
            return psi.point_below(-2 * gains / self._change.added - 1)
        slack = route.sign(lowest) * lowest if route.sign(lowest) else self.contest.margin
        if route.sign(self.margin) < 0:
            slack = -self.margin
        return psi.point_below(lowest + slack * route.atom(_NEARNESS))

    def prior(self) -> Distribution:
        route, model, (factors, added) = self.route, self.contest.model, self._change
        original = super().prior()
        branches = [
            (
                route.express(factor) * original.density,
                as_condition(route, spans(route, subset, points=False), model.state),
            )
            for subset, factor in factors
        ]
        atoms: dict[Any, sp.Expr] = {}
        for x, mass in model.prior.atoms:
            kept = next((factor for subset, factor in factors if x in subset), 1)
            atoms[route.express(x)] = route.express(kept * mass / model.normaliser)
        for where in map(route.express, self.targets):
            atoms[where] = atoms.get(where, 0) + route.express(added)
        return Distribution(
            sp.Piecewise(*branches, (original.density, True)),
            {x: m for x, m in atoms.items() if m != 0},
        )


@dataclass(frozen=True, repr=False)
class TotalVariation(PriorClass):
    """Priors Q with |Q(A) - π(A)| <= ε for every set A.

    The worst one takes the mass ε from A^C, where Ψ is highest, and puts it where Ψ has its
    infimum m. The threshold is the maximum over λ > m of E[min(Ψ, λ)] / (λ - m), and
    A^C = {Ψ > λ} at the best λ (Ruggeri et al., 2003, Proposition 2 and equation 4).

    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> found = problem.prefer(0, over=1).threshold(prior=sr.TotalVariation())
    >>> found.size.evalf(8), found.moved
    (0.10855160, (-0.1618016901, 0.07011464305))
    """

    shares_scale_with_utility = True

    def lines(self) -> list[Line]:
        return [Line("total variation")]

    def describe(self, size: Line) -> Line:
        return Line("more than ", size, " of the prior probability is in the wrong place")

    def threshold(self, f: Piecewise, prior: Measure) -> Number:
        route, lowest = f.route, f.infimum.value
        if route.order(prior.integral(f), 0) <= 0:
            # A tie: 0, or as close to it as the margin is.
            return prior.integral(f) / -lowest

        def margin_after_moving(chart: Subset, *moved: int) -> Number:
            kept = [sign for sign in (-1, 0, 1) if sign not in moved]
            return prior.integral(f, chart.where(*kept)) + lowest * prior.mass(chart.where(*moved))

        level = _crossing(f, prior, margin_after_moving, route.atom(sp.S.Zero))
        size = _capped_mean(f, prior, level) / (level - lowest)
        route.memo[_level_for, f, prior, id(size)] = level, size
        return size

    def lower(self, f: Piecewise, prior: Measure, size: Number) -> Number:
        route, lowest = f.route, f.infimum.value
        if route.is_infinite(lowest) or route.compare(size, 1) == 0:
            return lowest
        level = _level_for(route, f, prior, size)
        return _capped_mean(f, prior, level) - size * (level - lowest)

    def worst(self, f: Piecewise, prior: Measure, size: Number) -> Change:
        route, zero = f.route, f.route.atom(sp.S.Zero)
        if route.compare(size, 1) == 0:
            return Change([(f.against(route.atom(-sp.oo)), zero)], size)
        level = _level_for(route, f, prior, size)
        chart = f.against(level)
        factors = [(chart.where(1), zero)]
        if any(level is plateau for plateau in prior.plateaus(f)):
            missing = size - prior.mass(chart.where(1))
            if route.sign(missing) > 0:
                part, share = prior.portion(chart.where(0), missing)
                factors.append((part, 1 - share))
        return Change(factors, size)


def _capped_mean(f: Piecewise, prior: Measure, level: Number) -> Number:
    """E[min(f, level)]."""
    chart = f.against(level)
    return prior.integral(f, chart.where(-1, 0)) + level * prior.mass(chart.where(1))


def _level_for(route: Route, f: Piecewise, prior: Measure, size: Number) -> Number:
    """The level above which f has the mass `size`."""
    key = _level_for, f, prior, id(size)
    if key not in route.memo:
        level = _crossing(
            f, prior, lambda chart, *moved: size - prior.mass(chart.where(*moved)), f.infimum.value
        )
        route.memo[key] = level, size
    return route.memo[key][0]


def _crossing(
    f: Piecewise, prior: Measure, balance: Callable[..., Number], floor: Number
) -> Number:
    """The level at which balance(chart, *signs moved) turns positive. It jumps at plateaus."""
    route = f.route
    levels = [level for level in prior.plateaus(f) if route.order(level, floor) >= 0]
    index = bisect_left(
        levels, True, key=lambda level: route.order(balance(f.against(level), 1), 0) >= 0
    )
    if index < len(levels) and route.order(balance(f.against(levels[index]), 0, 1), 0) <= 0:
        return levels[index]
    lower = levels[index - 1] if index else floor
    upper = levels[index] if index < len(levels) else f.supremum.value
    return route.solve("lambda", lambda level: balance(f.against(level), 1), lower, upper)
