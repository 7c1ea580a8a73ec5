"""What a class of priors provides, and what is built on that once for all of them."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Change, Distributed, Function, Model, Part, shown
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood
from symrob.display.printing import Line, Math
from symrob.errors import InputError

_NEARNESS = sp.Rational(1, 10**12)
_ROUNDING = sp.Rational(1, 10**9)  # by which masses typed as decimals may miss a total of 1


class UnnamedWorstError(InputError):
    """The lowest mean is known, but what attains it cannot be written down."""


class PriorClass(Neighbourhood):
    """A class of priors around π that grows with its size. Only `lower` must be written.

    `sizes` is the range of the size. A class that `adds_mass` may put some anywhere in the domain.
    """

    sizes = (sp.S.Zero, sp.S.One)
    adds_mass = False
    needs_proper_prior = True
    shares_scale_with_utility = False
    is_costly = False  # whether searches that call `lower` again and again should be rehearsed

    @property
    def holds_stated_prior(self) -> bool:
        """Whether π is sure to be a member at every size."""
        return True

    @abstractmethod
    def lower(self, f: Function, prior: Distributed, size: Number) -> Number:
        """The infimum of the expectation of f over the class."""

    def worst(self, f: Function, prior: Distributed, size: Number) -> Change:
        """The prior that attains it."""
        raise UnnamedWorstError(
            f"The class '{self}' does not say which prior is the worst. Give it a method worst."
        )

    def threshold(self, f: Function, prior: Distributed) -> Number:
        """The size at which the lower expectation is 0."""
        route = f.route
        least, most = map(route.atom, self.sizes)
        bounded = not route.is_infinite(most)
        if route.sign(self.lower(f, prior, most) if bounded else f.infimum.value) >= 0:
            return route.atom(sp.oo)
        if route.sign(prior.integral(f)) <= 0:
            return least
        return route.solve("epsilon", lambda size: -self.lower(f, prior, size), least, most)

    def reach_of(self, f: Function, prior: Distributed) -> Any:
        """The mean of f under each distribution that the class may add, as a function."""
        return f

    def holds_every_prior(self, route: Route, size: Number) -> bool:
        """Whether at this size all of the mass may be anywhere."""
        return False

    def spread(self, place: Any, mass: Number, prior: Distributed) -> list[Part]:
        """The added distribution that a point of `reach_of` stands for."""
        return [Part(mass, place, place)]

    def lines(self) -> list[Line]:
        return [Line(type(self).__name__)]

    def describe(self, size: Any, noun: str) -> Line:
        return Line(f"the {noun} is off by more than ", Math(size), " (", *self.lines(), ")")

    def check(self, comparison: Comparison) -> None:
        self.check_model(comparison.model)

    def check_model(self, model: Model) -> None:
        if self.needs_proper_prior and not model.is_proper:
            raise InputError(
                f"The prior is improper, so the class '{self}' has no probabilities to work with. "
                "Use a proper prior, or DensityRatio()."
            )
        if self.needs_proper_prior and model.problem.prior_as_given:
            route, total = model.route, model.prior.mass()
            if any(route.order(side * (total - 1), route.atom(_ROUNDING)) > 0 for side in (1, -1)):
                raise InputError(
                    f"The prior's total mass is {shown(route, total)}, so the class '{self}' has "
                    "no probabilities to work with. Divide its density and its atoms by that."
                )

    def lower_at(self, f: Function, prior: Distributed, size: Number) -> Number:
        """As `lower`, at the least size too."""
        idle = f.route.compare(size, f.route.atom(self.sizes[0])) == 0
        return prior.integral(f) if idle else self.lower(f, prior, size)

    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable:
        return LeastFavourablePrior(comparison, size, self)

    def at_threshold(self, comparison: Comparison) -> LeastFavourable:
        route, prior = comparison.route, comparison.model.prior
        _ = comparison.raw_margin  # It is needed later, and a derivation reads best with it first.
        if self.adds_mass:
            reason = (
                "Added mass does the most harm where the mean of Ψ is at its infimum m, which is "
                "found among the turning points, the kinks and the limits at the ends."
            )
            with route.step(reason) as step:
                step.shows("m", lowest := self.reach_of(comparison.psi, prior).infimum.value)
            if route.sign(lowest) >= 0:
                return self.at_size(comparison, route.atom(sp.oo))
            if route.is_infinite(lowest):
                return self.at_size(comparison, route.atom(sp.S.Zero))
        return self.at_size(comparison, self.threshold(comparison.psi, prior))


class LeastFavourablePrior(LeastFavourable):
    def __init__(
        self, comparison: Comparison, size: Number, family: PriorClass, psi: Function = None
    ) -> None:
        super().__init__(comparison, size)
        self._family, self._prior = family, comparison.model.prior
        self.psi = psi or self.psi

    @property
    def _share(self) -> Number:
        """The size, which beside a utility's may be more than the class can use."""
        most = self.route.atom(self._family.sizes[1])
        return self.size if self.route.order(self.size, most) <= 0 else most

    @cached_property
    def _is_idle(self) -> bool:
        route = self.route
        return (
            route.is_infinite(self.size)
            or route.compare(self.size, route.atom(self._family.sizes[0])) == 0
        )

    @cached_property
    def margin(self) -> Number:
        return (
            self.comparison.margin
            if self._is_idle
            else self._family.lower(self.psi, self._prior, self._share)
        )

    @cached_property
    def change(self) -> Change:
        return Change() if self._is_idle else self._family.worst(self.psi, self._prior, self._share)

    @cached_property
    def _reach(self) -> Any:
        return self._family.reach_of(self.psi, self._prior)

    @property
    def attained(self) -> bool:
        route = self.route
        if route.is_infinite(self.size):
            return False
        if not self._family.adds_mass:
            return not self._is_idle or route.order(self.comparison.margin, 0) <= 0
        lowest = self._reach.infimum
        return bool(lowest.attained or (self._is_idle and not route.is_infinite(lowest.value)))

    @cached_property
    def parts(self) -> list[Part]:
        added = self.change.added
        return (
            self._family.spread(self._target(), added, self._prior)
            if self.route.sign(added)
            else []
        )

    def _target(self) -> Any:
        """Where the added mass goes: the infimum, or a point that is close enough to it."""
        route, (lowest, location, attained, _) = self.route, self._reach.infimum
        if attained:
            return location
        if route.is_infinite(lowest):
            # Far enough down to outweigh all that the rest of the prior can contribute.
            gains = self._prior.integral(self.psi, self.psi.signs.where(1))
            return self._reach.point_below(-2 * gains / self.change.added - 1)
        slack = route.sign(lowest) * lowest if route.sign(lowest) else self.comparison.margin
        if route.sign(self.margin) < 0:
            slack = -self.margin
        return self._reach.point_below(lowest + slack * route.atom(_NEARNESS))
