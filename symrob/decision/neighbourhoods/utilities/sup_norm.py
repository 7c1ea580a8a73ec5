"""The sup-norm neighbourhood of the utility (Ruggeri et al., 2003, Section 3)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import lies_in, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.comparison import Comparison, Pair
from symrob.decision.expressions import Written, mapped
from symrob.decision.neighbourhoods.utilities.base import UtilityClass
from symrob.decision.neighbourhoods.utilities.invariance import require_shift_invariance
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression


@dataclass(frozen=True, repr=False)
class SupNorm(UtilityClass):
    """Utilities v with |v - u| <= ε everywhere.

    Parameters
    ----------
    bounds : (lower, upper), optional
        Limits within which v stays. Either may be None.
    per_action : bool, default False
        By default v depends on θ - c alone, as u must, and without bounds the threshold is
        N / ∫|Δ| (Proposition 1). If it is set, each alternative's utility moves by itself, and
        without bounds the threshold is half the advantage.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> problem.prefer(0, over=1).threshold(utility=sr.SupNorm(bounds=(0, 1))).size.evalf(8)
    0.17396960
    """

    bounds: tuple[sp.Expr, sp.Expr] | None = None
    per_action: bool = False

    def __post_init__(self) -> None:
        if self.bounds is None:
            return
        try:
            lower, upper = self.bounds
        except TypeError, ValueError:
            raise InputError(
                f"bounds must be a pair such as (0, 1), not {self.bounds!r}."
            ) from None
        lower = as_expression(-sp.oo if lower is None else lower, "lower bound")
        upper = as_expression(sp.oo if upper is None else upper, "upper bound")
        if (upper - lower).is_extended_nonpositive or lower == upper:
            raise InputError(f"The bounds ({lower}, {upper}) are empty. Give the lower one first.")
        object.__setattr__(self, "bounds", (lower, upper))

    @property
    def limits(self) -> tuple[sp.Expr, sp.Expr]:
        return self.bounds or (-sp.oo, sp.oo)

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set(sp.Tuple(*self.limits).free_symbols)

    def lines(self) -> list[Line]:
        within = (" within ", Math(sp.Interval(*self.bounds))) if self.bounds else ()
        return [Line("sup norm", *within, ", each action by itself" * self.per_action)]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        return Line("the utility is off by more than ", Math(size), " somewhere")

    def accept(self, pair: Pair) -> None:
        if not self.per_action:
            require_shift_invariance(pair.problem, "Use SupNorm(per_action=True).")

    def check(self, comparison: Comparison) -> None:
        if self.bounds is None:
            return
        route, model = comparison.route, comparison.model if self.per_action else comparison.line
        places: list[tuple[Function, Measure]]
        if self.per_action:
            name = str(model.state or "the state")
            places = [(utility, model.weight) for utility in comparison.utilities]
        else:
            name = f"{model.state} - {comparison.pair.chosen.action}"
            places = [(comparison.kernel, weight) for weight in comparison.shifted_weights]
        for utility, weight in places:
            for side, bound in zip((-1, 1), self.bounds, strict=True):
                if where := weight.where_massive(utility.against(number(route, bound)).where(side)):
                    raise InputError(
                        f"The utility is {'above' if side > 0 else 'below'} its bound {bound} for "
                        f"{name} in ({model.shown(*where)}). Widen the bounds, or rescale it."
                    )

    def lower(self, comparison: Comparison, size: Number) -> Number:
        margin = comparison.route.once(UtilityMargin, comparison, self)
        return margin.lower_margin(size) / comparison.model.normaliser

    def threshold(self, comparison: Comparison) -> Number:
        return comparison.route.once(UtilityMargin, comparison, self).threshold()

    def worst(self, comparison: Comparison, size: Number) -> Written:
        route, problem = comparison.route, comparison.pair.problem
        if self.per_action:
            return self._moved_apart(comparison, route.express(size))
        original, gap = route.substituted(problem.utility), problem.state - problem.action
        moved = dict(zip((1, -1), self.clipped(route, original, route.express(size)), strict=True))
        signs = comparison.delta.density.signs
        atoms = [
            (moved.get(route.sign(mass), original), sp.Eq(gap, route.express(t)))
            for t, mass in comparison.delta.atoms
        ]
        regions = [
            (moved[side], lies_in(route, spans(route, signs.where(side), points=False), gap))
            for side in moved
        ]
        return sp.Piecewise(*atoms, *regions, (original, True))

    def _moved_apart(self, comparison: Comparison, change: sp.Expr) -> Written:
        """The chosen alternative's utility lowered, and its rival's raised."""
        route, pair = comparison.route, comparison.pair
        original = mapped(pair.problem.utility, route.substituted)

        def moved(utility: Written, side: int) -> sp.Expr:
            if isinstance(utility, dict):
                return {state: moved(payoff, side).doit() for state, payoff in utility.items()}
            return self.clipped(route, utility, change)[side]

        options = list(enumerate((pair.chosen, pair.rival)))
        if isinstance(original, dict):
            return original | {
                option.label: moved(original[option.label], k) for k, option in options
            }
        branches = [
            (moved(original, k), sp.Eq(option.action, route.substituted(option.value)))
            for k, option in options
        ]
        return sp.Piecewise(*branches, (original, True))

    def band[F: Function](self, utility: F, size: Number) -> list[F]:
        """The lowest and the highest utility in the neighbourhood."""
        route, edges = utility.route, []
        for side, limit in zip((-1, 1), self.limits, strict=True):
            bound, shift = number(route, limit), side * size
            free = route.is_infinite(bound)
            edges.append(
                utility + utility.constant(shift) if free else utility.clipped(shift, bound, side)
            )
        return edges

    def clipped(self, route: Route, utility: sp.Expr, change: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """As `band`, in SymPy."""
        lower, upper = map(route.substituted, self.limits)
        return (
            utility - change
            if lower.is_infinite
            else sp.Max(lower, utility - change, evaluate=False),
            utility + change
            if upper.is_infinite
            else sp.Min(upper, utility + change, evaluate=False),
        )


class _Side(NamedTuple):
    """A utility that is moved in `direction` as far as `bound`, and its weight."""

    utility: Function
    weight: Measure
    direction: int
    bound: Number

    def shortfall(self, size: Number) -> Number:
        """The harm that the bound prevents."""
        level = self.bound - self.direction * size
        stuck = self.utility.against(level).where(self.direction)
        return self.direction * (
            self.weight.integral(self.utility, stuck) - level * self.weight.mass(stuck)
        )


class UtilityMargin:
    """The margin as ∫ v dP - ∫ v dM, for two measures of equal mass."""

    def __init__(self, route: Route, comparison: Comparison, norm: SupNorm) -> None:
        self.route, self.comparison, self.norm = route, comparison, norm
        self.bounds = [number(route, bound) for bound in norm.limits]

    def _weight(self, direction: int) -> Measure:
        comparison = self.comparison
        return (
            comparison.model.weight if self.norm.per_action else comparison.delta.part(-direction)
        )

    @cached_property
    def spread(self) -> Number:
        """∫|Δ|, or 2∫w: what a unit of change costs where no bound is in the way."""
        comparison, route = self.comparison, self.route
        if self.norm.per_action:
            with route.step(
                "Lowering one utility and raising the other costs 2D for each unit."
            ) as step:
                step.shows("S", spread := 2 * comparison.model.evidence, "2 * D")
            return spread
        with route.step(
            "The worst utility is lower where Δ is positive, and higher elsewhere."
        ) as step:
            step.shows("Delta", comparison.delta.density.signs)
        with route.step(
            "Each unit of change costs S, the integral of |Δ|. As Δ integrates to 0, S is twice "
            "its positive part."
        ) as step:
            step.shows("S", spread := 2 * self._weight(-1).mass())
        return spread

    @cached_property
    def _sides(self) -> list[_Side]:
        comparison = self.comparison
        return [
            _Side(
                comparison.utilities[k] if self.norm.per_action else comparison.kernel,
                self._weight(direction),
                direction,
                bound,
            )
            for k, (direction, bound) in enumerate(zip((-1, 1), self.bounds, strict=True))
            if not self.route.is_infinite(bound)
        ]

    def lower_margin(self, size: Number) -> Number:
        """Equation (3) and its bounded form, up to the prior's normaliser."""
        return self.comparison.raw_margin - size * self.spread + self._shortfall(size)

    def _shortfall(self, size: Number) -> Number:
        return sum((side.shortfall(size) for side in self._sides), self.route.atom(sp.S.Zero))

    def threshold(self) -> Number:
        route, comparison = self.route, self.comparison
        if not self.norm.per_action and route.order(*comparison.actions) == 0:
            return route.atom(sp.oo)
        free = comparison.raw_margin / self.spread
        with route.step(
            "Without bounds on the utility, the worst margin N − εS reaches 0 at N / S."
        ) as step:
            step.shows("epsilon_0" if self._sides else "epsilon", free, "N / S")
        with route.step(""):
            if not self._sides or route.sign(free) <= 0 or route.sign(self._shortfall(free)) <= 0:
                return free
        most = self.bounds[1] - self.bounds[0] if len(self._sides) == 2 else route.atom(sp.oo)
        reason = (
            "Where the utility is within ε of a bound it cannot move by the full ε. Adding that "
            "back to N − εS gives the worst margin, which is set to 0."
        )
        with route.step(reason) as step:
            size = route.solve("epsilon", lambda size: -self.lower_margin(size), free, most)
            step.shows("epsilon", size)
        return size
