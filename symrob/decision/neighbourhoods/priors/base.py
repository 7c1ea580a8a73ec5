"""What a class of priors provides, and what is built on that once for all of them."""

from abc import abstractmethod
from functools import cached_property

import sympy as sp

from symrob.calculus.functions.protocols import BoundedBelow, Function, Measure, State
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Change, Model, Part, shown
from symrob.decision.comparison import Comparison
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood
from symrob.display.printing import Line, Math
from symrob.errors import InputError

_NEARNESS = sp.Rational(1, 10**12)  # how close a witness comes to an infimum that is only a limit
_ROUNDING = sp.Rational(1, 10**9)  # by which masses typed as decimals may miss a total of 1


class UnnamedWorstError(InputError):
    """The lowest mean is known, but what attains it cannot be written down."""


class PriorClass(Neighbourhood):
    """A class of priors around π that grows with its size. Only `lower` must be written.

    Its methods do plain arithmetic on numbers that may be symbolic, balls or doubles.

    Attributes
    ----------
    sizes : pair of numbers, default (0, 1)
        The range of the size. At the least one the class holds π alone.
    adds_mass : bool, default False
        Whether a member may have mass where π has none.
    needs_proper_prior : bool, default True
    holds_stated_prior : bool, default True
        Whether π is sure to be a member at every size.
    """

    sizes = (sp.S.Zero, sp.S.One)
    perturbs_prior = True
    adds_mass = False
    needs_proper_prior = True
    shares_scale_with_utility = False
    is_costly = False  # whether searches that call `lower` again and again should start on a grid

    @property
    def holds_stated_prior(self) -> bool:
        """Whether π is sure to be a member at every size."""
        return True

    @abstractmethod
    def lower(self, f: Function, prior: Measure, size: Number) -> Number:
        """The infimum of the expectation of f over the class.

        Parameters
        ----------
        f : Function
            A function of the state. `f.signs.where(-1)` is the set on which it is negative.
        prior : Measure
            π. `prior.integral(f, subset)` and `prior.mass(subset)` integrate against it.
        size : Number
            That of the class.
        """

    def worst(self, f: Function, prior: Measure, size: Number) -> Change:
        """The prior that attains it. The parameters are those of `lower`."""
        raise UnnamedWorstError(
            f"The class '{self}' does not say which prior is the worst. Give it a method worst."
        )

    def threshold(self, f: Function, prior: Measure) -> Number:
        """The size at which the lower expectation is 0. The parameters are those of `lower`."""
        route = f.route
        least, most = map(route.atom, self.sizes)
        bounded = not route.is_infinite(most)
        if route.sign(self.lower(f, prior, most) if bounded else f.infimum.value) >= 0:
            return route.atom(sp.oo)
        if route.sign(prior.integral(f)) <= 0:
            return least
        return route.solve("epsilon", lambda size: -self.lower(f, prior, size), least, most)

    def added_means(self, f: Function, prior: Measure) -> BoundedBelow:
        """The mean of f under each distribution that the class may add, as a function."""
        return f

    def holds_every_prior(self, route: Route, size: Number) -> bool:
        """Whether at this size all of the mass may be anywhere."""
        return False

    def spread(self, place: State, mass: Number, prior: Measure) -> list[Part]:
        """The added distribution that a point of `added_means` stands for."""
        return [Part(mass, place, place)]

    def lines(self) -> list[Line]:
        return [Line(type(self).__name__)]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        return Line(f"the {noun} lies outside the class ", *self.lines(), " of size ", Math(size))

    def check(self, comparison: Comparison) -> None:
        self.check_model(comparison.model)

    def check_model(self, model: Model) -> None:
        if self.needs_proper_prior and not model.is_proper:
            raise InputError(
                f"{model.improper_part} is improper, so the class '{self}' has no probabilities to "
                "work with. Use a proper prior, or DensityRatio()."
            )
        if self.needs_proper_prior and model.belief.as_given:
            route, total = model.route, model.prior.mass()
            if any(route.order(side * (total - 1), route.atom(_ROUNDING)) > 0 for side in (1, -1)):
                raise InputError(
                    f"The prior's total mass is {shown(route, total)}, so the class '{self}' has "
                    "no probabilities to work with. Divide its density and its atoms by that."
                )

    def lower_at(self, f: Function, prior: Measure, size: Number) -> Number:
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
                step.shows("m", lowest := self.added_means(comparison.psi, prior).infimum.value)
            if route.sign(lowest) >= 0:
                return self.at_size(comparison, route.atom(sp.oo))
            if route.is_infinite(lowest):
                return self.at_size(comparison, route.atom(sp.S.Zero))
        return self.at_size(comparison, self.threshold(comparison.psi, prior))


class LeastFavourablePrior(LeastFavourable):
    def __init__(
        self, comparison: Comparison, size: Number, family: PriorClass, psi: Function | None = None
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
    def _added_means(self) -> BoundedBelow:
        return self._family.added_means(self.psi, self._prior)

    @property
    def attained(self) -> bool:
        route = self.route
        if route.is_infinite(self.size):
            return False
        if not self._family.adds_mass:
            return not self._is_idle or route.order(self.comparison.margin, 0) <= 0
        lowest = self._added_means.infimum
        return bool(lowest.attained or (self._is_idle and not route.is_infinite(lowest.value)))

    @cached_property
    def parts(self) -> list[Part]:
        added = self.change.added
        return (
            self._family.spread(self._target(), added, self._prior)
            if self.route.sign(added)
            else []
        )

    def _target(self) -> State:
        """Where the added mass goes: the infimum, or a point that is close enough to it."""
        route, (lowest, location, attained, _) = self.route, self._added_means.infimum
        if attained:
            return location
        if route.is_infinite(lowest):
            # Far enough down to outweigh all that the rest of the prior can contribute.
            gains = self._prior.integral(self.psi, self.psi.signs.where(1))
            return self._added_means.point_below(-2 * gains / self.change.added - 1)
        slack = route.sign(lowest) * lowest if route.sign(lowest) else self.comparison.margin
        if route.sign(self.margin) < 0:
            slack = -self.margin
        return self._added_means.point_below(lowest + slack * route.atom(_NEARNESS))
