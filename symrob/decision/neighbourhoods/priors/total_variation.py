"""The total-variation ball (Ruggeri et al., 2003, Section 4)."""

from dataclasses import dataclass
from functools import partial

import sympy as sp

from symrob.calculus.functions.protocols import Function, Measure, Subset
from symrob.calculus.number import ByNumber, Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Change
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.display.printing import Line, share


@dataclass(frozen=True, repr=False)
class TotalVariation(PriorClass):
    """Priors Q with |Q(A) - π(A)| <= ε for every set A.

    The worst one takes the mass ε from A^C, where Ψ is highest, and puts it where Ψ has its
    infimum m. The threshold is the maximum over λ > m of E[min(Ψ, λ)] / (λ - m), and
    A^C = {Ψ > λ} at the best λ (Ruggeri et al., 2003, Proposition 2 and equation 4).

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> found = problem.prefer(0, over=1).threshold(prior=sr.TotalVariation())
    >>> found.size.evalf(8), found.moved
    (0.10855160, (-0.1618016901, 0.07011464305))
    """

    adds_mass = True
    shares_scale_with_utility = True

    def lines(self) -> list[Line]:
        return [Line("total variation")]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        return Line("more than ", share(size), f" of the {noun} is in the wrong place")

    def holds_every_prior(self, route: Route, size: Number) -> bool:
        return route.compare(size, 1) == 0

    def threshold(self, f: Function, prior: Measure) -> Number:
        route, lowest = f.route, f.infimum.value
        if route.order(prior.integral(f), 0) <= 0:
            # A tie: 0, or as close to it as the margin is.
            return prior.integral(f) / -lowest

        def margin_after_moving(chart: Subset, *moved: int) -> Number:
            kept = [sign for sign in (-1, 0, 1) if sign not in moved]
            return prior.integral(f, chart.where(*kept)) + lowest * prior.mass(chart.where(*moved))

        reason = (
            "Mass is taken from where Ψ exceeds a level λ, so the moved set ends where Ψ equals λ. "
            "The level is that at which the margin, with this mass placed at m, is 0."
        )
        with route.step(reason) as step, route.stationary():
            level = prior.level_where(f, margin_after_moving, route.atom(sp.S.Zero))
            step.shows("lambda", level)
        with route.step(
            "The threshold is the moved mass. With M the prior mean of min(Ψ, λ), it is M / (λ − "
            "m)."
        ) as step:
            step.shows("M", capped := _capped_mean(f, prior, level))
            step.shows("epsilon", size := capped / (level - lowest), "M / (lambda - m)")
        route.once(_levels, f, prior).put(size, level)
        return size

    def lower(self, f: Function, prior: Measure, size: Number) -> Number:
        route, lowest = f.route, f.infimum.value
        if route.is_infinite(lowest) or route.compare(size, 1) == 0:
            return lowest
        level = _level_for(route, f, prior, size)
        return _capped_mean(f, prior, level) - size * (level - lowest)

    def worst(self, f: Function, prior: Measure, size: Number) -> Change:
        route, zero = f.route, f.route.atom(sp.S.Zero)
        if route.compare(size, 1) == 0:
            return Change([(f.against(route.atom(-sp.oo)), zero)], size)
        level = _level_for(route, f, prior, size)
        chart = f.against(level)
        factors = [(chart.where(1), zero)]
        if prior.where_massive(chart.where(0)):
            missing = size - prior.mass(chart.where(1))
            if route.sign(missing) > 0:
                part, taken = prior.portion(chart.where(0), missing)
                factors.append((part, 1 - taken))
        return Change(factors, size)


def _capped_mean(f: Function, prior: Measure, level: Number) -> Number:
    """E[min(f, level)]."""
    chart = f.against(level)
    return prior.integral(f, chart.where(-1, 0)) + level * prior.mass(chart.where(1))


def _levels(route: Route, f: Function, prior: Measure) -> ByNumber[Number]:
    return ByNumber()


def _level_for(route: Route, f: Function, prior: Measure, size: Number) -> Number:
    """The level above which f has the mass `size`."""
    with route.stationary():
        return route.once(_levels, f, prior).get(size, partial(prior.upper_quantile, f))
