"""The least (side 1) or the greatest (side -1) posterior mean of h over a class of priors.

It is the last k, coming from outside, at which the lower expectation of side (h - k) l is not yet
negative.
"""

import sympy as sp

from symrob.calculus.functions.grid import root_from_grid
from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.number import Number
from symrob.decision.neighbourhoods.priors.base import PriorClass

_NEARBY = sp.Rational(1, 10**20)  # An edge this close to the end of h is taken to be that end.
_FARTHEST = 128  # in powers of two of the first stride
_EQUATION = (
    "The {} posterior mean of h is the k at which the lowest prior mean of ({}) l over the class "
    "is 0, where l is the likelihood."
)
_REASONS = {1: _EQUATION.format("least", "h − k"), -1: _EQUATION.format("greatest", "k − h")}


def extreme_mean(
    side: int,
    family: PriorClass,
    size: Number,
    prior: Measure,
    h: Function,
    likelihood: Function,
) -> Number:
    def on_grid(prior: Measure, h: Function, likelihood: Function) -> Number | None:
        return _MeanBound(side, family, size, prior, h, likelihood).regular_root()

    search = _MeanBound(side, family, size, prior, h, likelihood)
    if family.holds_every_prior(h.route, size):
        return search.outer
    if not family.holds_stated_prior and not search.move_inside():
        return search.inner
    if family.is_costly and h.route.sign(size) and search.is_bounded:
        root = root_from_grid(search.rising, search.start, on_grid, prior, h, likelihood)
        if root is not None:
            return root
    root = search.regular_root()
    return search.edge() if root is None else root


class _MeanBound:
    """The answer lies between `outer` and `inner`. Some prior's mean is at `start` or beyond."""

    def __init__(
        self,
        side: int,
        family: PriorClass,
        size: Number,
        prior: Measure,
        h: Function,
        likelihood: Function,
    ) -> None:
        self._side, self._family, self._size, self._prior = side, family, size, prior
        self._h, self._likelihood, self._route = h, likelihood, h.route
        self._weight = prior.weighted(likelihood)
        reason = "The bound is sought from the posterior mean T under the stated prior."
        with self._route.step(reason) as step:
            step.shows("T", mean := self._weight.integral(h) / self._weight.mass())
        self.start = self.inner = mean
        self._possible = h.on_support(likelihood, mean)
        self.outer = self._end_of_h(side)

    def _end_of_h(self, side: int) -> Number:
        return (self._possible.infimum if side > 0 else self._possible.supremum).value

    def _inward(self, first: Number, second: Number) -> int:
        """1 if the first lies further in than the second, and -1 if it lies further out."""
        return int(self._side * self._route.order(first, second))

    def _excess(self, k: Number) -> Function:
        h, level = self._h, self._h.constant(k)
        return (h - level if self._side > 0 else level - h) * self._likelihood

    @property
    def is_bounded(self) -> bool:
        """Whether the deficit is finite, which no grid can show."""
        lowest = self._excess(self.start).infimum.value
        return not (
            self._route.is_infinite(lowest) and self._route.is_infinite(self._tried(self.start))
        )

    def _deficit(self, k: Number) -> Number:
        """Positive if some prior's mean lies further out than k."""
        return -self._family.lower_at(self._excess(k), self._prior, self._size)

    def _tried(self, k: Number) -> Number:
        """The deficit, left out of the derivation."""
        with self._route.step(""):
            return self._deficit(k)

    def rising(self, k: Number) -> Number:
        return self._side * self._deficit(k)

    def _stride(self, deficit: Number) -> Number:
        """The root is at most this far away if the evidence cannot shrink."""
        return 2 * deficit / self._weight.mass()

    def move_inside(self) -> bool:
        """For a class without π, whose bound may lie further in. False if `inner` is it."""
        route, at_start = self._route, self._tried(self.start)
        if route.sign(at_start) > 0:
            return True
        if not route.sign(at_start) and route.compare(self._size, 1) < 0:
            return False
        if not route.can_solve:
            route.require_digits()
        mean, end = self.start, self._end_of_h(-self._side)
        stride = self._stride(-at_start) if route.sign(at_start) else route.atom(sp.S.One)
        for power in range(0, _FARTHEST, 2):
            self.outer, trial = self.inner, route.rounded(mean + self._side * stride * 2**power)
            is_last = self._inward(trial, end) >= 0
            self.start = self.inner = end if is_last else trial
            if route.sign(self._tried(self.inner)) > 0:
                return True
            if is_last:
                break
        self.inner = end
        return False

    def regular_root(self) -> Number | None:
        """None if the deficit does not pass through 0 continuously."""
        route, at_start = self._route, self._tried(self.start)
        unbounded = route.is_infinite(at_start)
        if not unbounded and route.sign(at_start) <= 0:
            return self.start
        if not (unbounded or route.can_solve):
            route.require_digits()
        stride = route.atom(sp.S.One) if unbounded else self._stride(at_start)
        for power in range(0, _FARTHEST, 32 if unbounded else 2):
            trial = route.rounded(self.start - self._side * stride * 2**power)
            if self._inward(trial, self.outer) <= 0:
                sign = route.sign(self._tried(self.outer))
                break
            if (sign := route.sign(self._tried(trial))) <= 0:
                self.outer = trial
                break
            self.inner = trial
        else:
            if route.is_infinite(self.outer):
                return self.outer
            sign = route.sign(self._tried(self.outer))
        if unbounded or sign >= 0:
            return None
        with route.step(_REASONS[self._side]):
            return route.solve("k", self.rising, *(self.outer, self.inner)[:: self._side])

    def _keeps_evidence(self) -> bool:
        """Whether the data stay possible throughout the class, so that the deficit has one root."""
        with self._route.step(""):
            least = self._family.lower_at(self._likelihood, self._prior, self._size)
        return self._route.sign(least) > 0

    def edge(self) -> Number:
        """Where the deficit leaps to infinity, or leaves 0.

        It rests at 0 far out if the class holds a prior under which the data are impossible.
        """
        route, zero = self._route, self._route.atom(sp.S.Zero)
        at_root = not (route.is_infinite(self.outer) or route.sign(self._tried(self.outer)))
        if at_root and self._keeps_evidence():
            return self.outer
        # Bisection cannot close in on 0, where each step gains no digit.
        inside = self._inward(self.outer, zero) < 0 < self._inward(self.inner, zero)
        if inside and route.sign(self._tried(zero)) <= 0:
            self.outer = zero
        nearby = self.outer + (self.start - self.outer) * route.atom(_NEARBY)
        if route.order(self._tried(nearby), 0) > 0:
            return self.outer
        route.require_digits("the bound is found by bisection")

        positive: list[tuple[Number, Number]] = []

        def signed(k: Number) -> Number:
            """The deficit, which is convex. Where it is 0, its last secant guides the search."""
            deficit, one = self._deficit(k), route.atom(sp.S.One)
            if route.is_infinite(deficit):
                return one
            if route.sign(deficit) > 0:
                positive.append((k, route.rounded(deficit)))
                return deficit
            if len(positive) < 2:
                return -positive[0][1] if positive else -one
            (before, higher), (last, height) = positive[-2:]
            secant = route.rounded(height + (height - higher) * (k - last) / (last - before))
            return secant if route.order(secant, 0) < 0 else -height

        ends = (self.outer, self.inner)[:: self._side]
        return route.solve("k", lambda k: self._side * signed(k), *ends)
