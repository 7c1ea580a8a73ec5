"""The Kullback–Leibler ball, whose worst members are exponential tilts of the prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symrob.calculus.functions.grid import root_from_grid
from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.number import ByNumber, Number
from symrob.calculus.route import NotIntegrableError, Route, UnresolvedError
from symrob.decision.beliefs.base import Change
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.display.printing import Line, Math
from symrob.errors import InputError, PrecisionError

_FAINT = sp.Rational(1, 10**12)  # If a tilt this faint diverges, all are taken to.
_SHORTEST_STRIDE = 1.1  # the ratio of two rates between which no other is worth trying


@dataclass(frozen=True, repr=False)
class KullbackLeibler(PriorClass):
    """Priors Q with KL(Q‖π) <= ε.

    The lower expectation is the maximum over s > 0 of -(log E[exp(-sΨ)] + ε) / s, and the
    threshold is -log of the infimum of E[exp(-sΨ)]. It is 0 if that diverges for every s.
    """

    sizes = (sp.S.Zero, sp.oo)
    is_costly = True

    def lines(self) -> list[Line]:
        return [Line("Kullback–Leibler")]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        return Line(
            f"the {noun} is tilted towards the unfavourable states by more than ",
            Math(size),
            " nats",
        )

    def threshold(self, f: Function, prior: Measure) -> Number:
        route = f.route
        if not prior.where_massive(f.signs.where(-1)):
            return route.atom(sp.oo)
        tilts = route.once(_Tilts, f, prior)
        if route.sign(prior.integral(f)) <= 0 or tilts.always_diverge:
            return route.atom(sp.S.Zero)
        rate = tilts.where(lambda tilts, s: -tilts.moment(s))
        size = -route.log(tilts.total(rate))
        tilts.rates.put(size, rate)
        return size

    def lower(self, f: Function, prior: Measure, size: Number) -> Number:
        route = f.route
        tilts = route.once(_Tilts, f, prior)
        if tilts.always_diverge:
            return route.atom(-sp.oo)
        if (floor := tilts.floor_within(size)) is not None:
            return floor
        rate = tilts.rate_at(size)
        return -(route.log(tilts.total(rate)) + size) / rate

    def worst(self, f: Function, prior: Measure, size: Number) -> Change:
        tilts = f.route.once(_Tilts, f, prior)
        if tilts.always_diverge:
            raise InputError(
                "The margin has no lower bound here, so no prior is the worst. Bound the domain."
            )
        if (floor := tilts.floor_within(size)) is not None:
            chart = f.against(floor)
            return Change([(chart.where(1), 0), (chart.where(0), 1 / prior.mass(chart.where(0)))])
        rate = tilts.rate_at(size)
        return Change(tilt=(rate, tilts.total(rate)))


class _Tilts:
    """The priors proportional to exp(-s f) π, for s > 0."""

    def __init__(self, route: Route, f: Function, prior: Measure) -> None:
        self._numerics = route.numerics(
            "the worst prior is tilted by exp(−sΨ), and s is found as a root"
        )
        self._route, self._f, self._prior = route, f, prior
        self._latest: tuple[Number, Measure] | None = None
        self.rates: ByNumber[Number] = ByNumber()  # for each size

    @cached_property
    def _spread(self) -> Number:
        f, prior = self._f, self._prior
        return prior.integral(f, f.signs.where(1)) - prior.integral(f, f.signs.where(-1))

    @cached_property
    def always_diverge(self) -> bool:
        if not self._route.is_infinite(self._f.infimum.value) or not self._route.sign(self._spread):
            return False
        try:
            self._tilted(self._route.atom(_FAINT) / self._spread).check_convergence()
        except NotIntegrableError:
            return True
        return False

    def _tilted(self, rate: Number) -> Measure:
        if self._latest is None or self._latest[0] is not rate:
            # A rational rate lets the tilt of a linear piece be integrated without quadrature.
            factor = self._numerics.rational(rate)
            self._latest = rate, self._prior.weighted(self._f.scaled(-factor).exp())
        return self._latest[1]

    def total(self, rate: Number) -> Number:
        return self._tilted(rate).mass()

    def moment(self, rate: Number) -> Number:
        return self._tilted(rate).integral(self._f)

    def divergence(self, rate: Number) -> Number:
        return -rate * self.moment(rate) / self.total(rate) - self._route.log(self.total(rate))

    def floor_within(self, size: Number) -> Number | None:
        """The least value of f that has mass, if all the mass can be put on it at this size."""
        route, prior = self._route, self._prior
        for level in prior.plateaus(self._f, route.atom(-sp.oo)):
            chart = self._f.against(level)
            if prior.where_massive(chart.where(-1)):
                break
            if prior.where_massive(chart.where(0)):
                mass = prior.mass(chart.where(0))
                within = route.sign(mass) > 0 and route.compare(size, -route.log(mass)) >= 0
                return level if within else None
        return None

    def rate_at(self, size: Number) -> Number:
        return self.rates.get(size, lambda _: self.where(lambda at, s: at.divergence(s) - size))

    def where(self, rising: Callable[[_Tilts, Number], Number]) -> Number:
        """The rate at which an increasing function of it reaches 0, or past which tilts diverge."""
        route = self._route

        def defined(rate: Number) -> Number:
            try:
                return rising(self, rate)
            except NotIntegrableError:
                return route.rounded(self._spread)

        def search(prior: Measure, f: Function) -> Number:
            return _Tilts(f.route, f, prior).where(rising)

        if (rate := root_from_grid(defined, 0, search, self._prior, self._f)) is not None:
            return rate

        # Short strides, since a tilt that is far too steep is slow to integrate.
        lower, upper = route.atom(sp.S.Zero), self._gentle_rate
        for _ in range(self._numerics.bits):
            try:
                passed = route.sign(defined(upper)) > 0
            except PrecisionError:
                # So steep a tilt cannot be followed in doubles, but the root may lie before it.
                if lower == 0 or float(upper / lower) <= _SHORTEST_STRIDE:
                    raise
                upper = route.rounded((lower + upper) / 2)
                continue
            if passed:
                with route.stationary():
                    return self._convergent(route.solve("s", defined, lower, upper))
            lower, upper = upper, 4 * upper
        raise UnresolvedError("no tilt of the prior is steep enough")

    @property
    def _gentle_rate(self) -> Number:
        """Under a vague prior, the least value of f is far beyond its spread and sets the scale."""
        route, depth = self._route, -self._f.infimum.value
        is_near = (
            route.order(depth, 0) > 0 and route.order(depth, self._spread / route.atom(_FAINT)) < 0
        )
        return route.rounded(1 / (depth if is_near else 16 * self._spread))

    def _convergent(self, rate: Number) -> Number:
        try:
            self._tilted(rate).check_convergence()
        except NotIntegrableError:
            raise UnresolvedError(
                "the worst tilt of the prior is on the verge of diverging"
            ) from None
        return rate
