"""The least posterior mean of h over a class of priors.

It is the greatest k at which the lower expectation of (h - k) l is not yet negative.
"""

import sympy as sp

from symrob.calculus.fields import Field
from symrob.calculus.rehearsal import rehearsed_root
from symrob.calculus.route import Number
from symrob.decision.beliefs.base import Distributed, Function
from symrob.decision.classes.base import PriorClass

_NEARBY = sp.Rational(1, 10**20)
_FARTHEST = 128  # in powers of two of the first stride


def least_mean(
    family: PriorClass, size: Number, prior: Distributed, h: Function, likelihood: Function
) -> Number:
    def rehearse(*sampled: Function) -> Number:
        return _Search(family, size, *sampled).regular_root()

    search = _Search(family, size, prior, h, likelihood)
    if family.holds_every_prior(h.route, size):
        return search.lower
    if family.is_costly and h.route.sign(size) and search.is_bounded:
        root = rehearsed_root(search.deficit, search.mean, rehearse, prior, h, likelihood)
        if root is not None:
            return root
    root = search.regular_root()
    return search.edge() if root is None else root


def where_possible(h: Function, likelihood: Function, elsewhere: Number) -> Function:
    """h on the states in which the data are possible, which alone can carry a posterior."""
    if isinstance(h, Field) or not (impossible := likelihood.signs.where(0)).has_room:
        return h
    return h.masked(likelihood.signs.where(1)) + h.constant(elsewhere).masked(impossible)


class _Search:
    """The answer lies between `lower` and `upper`."""

    def __init__(
        self,
        family: PriorClass,
        size: Number,
        prior: Distributed,
        h: Function,
        likelihood: Function,
    ) -> None:
        self._family, self._size, self._prior = family, size, prior
        self._h, self._likelihood, self._route = h, likelihood, h.route
        self._weight = prior.weighted(likelihood)
        reason = "The bound is sought from the posterior mean T under the stated prior."
        with self._route.step(reason) as step:
            step.shows("T", mean := self._weight.integral(h) / self._weight.mass())
        self.mean = self.upper = mean
        self.lower = where_possible(h, likelihood, mean).infimum.value

    def _excess(self, k: Number) -> Function:
        return (self._h - self._h.constant(k)) * self._likelihood

    @property
    def is_bounded(self) -> bool:
        """Whether the deficit is finite, which no grid can show."""
        lowest = self._excess(self.mean).infimum.value
        return not (
            self._route.is_infinite(lowest) and self._route.is_infinite(self.deficit(self.mean))
        )

    def deficit(self, k: Number) -> Number:
        return -self._family.lower_at(self._excess(k), self._prior, self._size)

    def regular_root(self) -> Number | None:
        """None if the deficit does not pass through 0 continuously."""
        route, at_mean = self._route, self.deficit(self.mean)
        unbounded = route.is_infinite(at_mean)
        if not unbounded and route.sign(at_mean) <= 0:
            return self.mean
        if not (unbounded or route.can_solve):
            route.require_digits()
        # The root is at most one stride down if the evidence cannot shrink.
        stride = route.atom(sp.S.One) if unbounded else 2 * at_mean / self._weight.mass()
        for power in range(0, _FARTHEST, 32 if unbounded else 2):
            trial = route.rounded(self.mean - stride * 2**power)
            if route.order(trial, self.lower) <= 0:
                side = route.sign(self.deficit(self.lower))
                break
            if (side := route.sign(self.deficit(trial))) <= 0:
                self.lower = trial
                break
            self.upper = trial
        else:
            if route.is_infinite(self.lower):
                return self.lower
            side = route.sign(self.deficit(self.lower))
        if unbounded or side >= 0:
            return None
        return route.solve("k", self.deficit, self.lower, self.upper)

    def edge(self) -> Number:
        """Where the deficit leaps to infinity, or leaves 0.

        It rests at 0 for all low k if the class holds a prior under which the data are impossible.
        """
        route, zero = self._route, self._route.atom(sp.S.Zero)
        # Bisection cannot close in on 0, where each step gains no digit.
        inside = route.order(self.lower, zero) < 0 < route.order(self.upper, zero)
        if inside and route.sign(self.deficit(zero)) <= 0:
            self.lower = zero
        nearby = self.lower + (self.mean - self.lower) * route.atom(_NEARBY)
        if route.order(self.deficit(nearby), 0) > 0:
            return self.lower
        route.require_digits("the bound is found by bisection")

        def side(k: Number) -> Number:
            return route.atom(sp.Integer(1 if route.sign(self.deficit(k)) > 0 else -1))

        return route.solve("k", side, self.lower, self.upper)
