"""The belief, and its model."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles.branch_and_bound import WeightedBoxes
from symrob.calculus.doubles.expressions.enclosures import enclosure_over
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.functions.integers.doubles import bulk, groups, staircases
from symrob.calculus.functions.integers.measure import IntegerMeasure
from symrob.calculus.functions.integers.sequences import (
    NO_RULE,
    IntegerFunction,
    NoValueError,
    Range,
    number_at,
    ranges_of,
    shared,
    united,
)
from symrob.calculus.functions.integers.sums import Whole, integers_around
from symrob.calculus.functions.maxima import MAX_LISTED
from symrob.calculus.functions.protocols import Function, Subset
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import (
    Belief,
    Columns,
    Domain,
    Fixed,
    Model,
    WorstPrior,
    converging,
    refuse_table,
    shown,
)
from symrob.decision.beliefs.panels import Panel, Witness, axis_name
from symrob.decision.beliefs.posterior_intervals import _overflows_harmlessly
from symrob.decision.beliefs.priors.distributions import Distribution, Pairs
from symrob.decision.expressions import Written
from symrob.display.plots import before_and_after, signed_curve
from symrob.display.printing import Line, Math
from symrob.errors import InputError, PrecisionError
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TALLEST_STEP = 4  # times the stated peak. A larger added mass would flatten it, and is an arrow.


def integer_set(lower: sp.Expr, upper: sp.Expr) -> sp.Set:
    named = {-sp.oo: sp.S.Integers, sp.S.Zero: sp.S.Naturals0, sp.S.One: sp.S.Naturals}
    if upper == sp.oo and lower in named:
        return named[lower]
    if all(end.is_integer or end.is_infinite for end in (lower, upper)):
        return sp.Range(lower, upper + 1)
    return sp.Intersection(sp.S.Integers, sp.Interval(lower, upper), evaluate=False)


@dataclass(frozen=True, eq=False)
class IntegerBelief(Belief):
    """The states are the integers between the `ends`, or the least range there with all the mass.

    `parts` are (weight, probability of a state), and `atoms` are (state, mass).
    """

    ends: tuple[sp.Expr, sp.Expr] = (-sp.oo, sp.oo)
    parts: Pairs = ()
    atoms: Pairs = ()
    normalise_parts: bool = False
    fits_support: bool = False
    factor: sp.Expr = sp.S.One  # on the whole prior

    def times(self, factor: sp.Expr) -> IntegerBelief:
        """The prior times a factor, on the same states."""
        return replace(self, factor=self.factor * factor)

    @property
    def expressions(self) -> list[sp.Basic]:
        return [*(x for pair in (*self.parts, *self.atoms) for x in pair), *self.ends, self.factor]

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        parts, rest = [part for _, part in self.parts], [k for k, _ in self.atoms]
        return list(self.probabilities), [*parts, *rest, *self.ends, self.factor]

    @property
    def probabilities(self) -> list[sp.Expr]:
        return [weight for weight, _ in self.parts] + [mass for _, mass in self.atoms]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> IntegerBelief:
        parts, atoms, (ends,) = (
            tuple((a.xreplace(mapping), b.xreplace(mapping)) for a, b in pairs)
            for pairs in (self.parts, self.atoms, [self.ends])
        )
        return replace(
            self, ends=ends, parts=parts, atoms=atoms, factor=self.factor.xreplace(mapping)
        )

    def on(self, route: Route) -> IntegerModel:
        return route.once(IntegerModel, self)

    @property
    def on_line(self) -> Belief:
        raise InputError(
            "This needs a continuous state. For utilities, use SupNorm(per_action=True)."
        )

    def domain(self, scope: Scope) -> sp.Set:
        ends = self.ends if scope.free else scope.evaluate(lambda route: self.on(route).domain)
        return integer_set(*map(sp.sympify, ends))

    def describe_domain(self, domain: Domain) -> Line:
        return Line(Math(domain))

    def witness(self, worst: Formula[WorstPrior], scope: Scope) -> Distribution:
        density, atoms = as_sympy(partial(self._written, worst), scope)
        return Distribution(density, dict(atoms), self.domain(scope))

    def moved(self, sources: Formula[Sequence[Span]], scope: Scope) -> Region:
        return Region(sources, scope)

    def origin(self, sources: Formula[Sequence[Span]], scope: Scope) -> Line:
        def is_whole(route: Route) -> bool:
            support = self.on(route).raw_prior.support
            return [tuple(map(float, span[:2])) for span in sources(route)] == support

        if scope.evaluate(is_whole):
            return Line()
        return Line("from ", Math(self.moved(sources, scope).rounded(15)), " ")

    def panels(self, witness: Witness) -> list[Panel]:
        scope, worst, found = witness.scope, witness.prior, list[Panel]()
        draw = partial(before_and_after, x_label=axis_name(self.state))

        def priors(route: Route) -> Panel:
            assert isinstance(worst, Distribution)
            model, atoms = self.on(route), {float(k): float(m) for k, m in worst.atoms.items()}
            kept = model.function(as_expression(worst.density, "prior"), "prior")
            # A density ratio's witness is a prior only up to a constant.
            total = kept.total([model.domain]) if model.is_proper and not atoms else 1
            cuts = (x for span in witness.moved() for x in span if x not in model.domain)
            shown = model.plotted_range([*atoms, *cuts, *model.bulk_under(kept)])
            stated = model.prior.masses, model.normaliser
            grid, curves = staircases(shown, stated, (kept, total))
            if 0 < sum(atoms.values()) <= _TALLEST_STEP * curves[0].max():
                added = [(k, as_expression(mass, "mass")) for k, mass in worst.atoms.items()]
                kept, atoms = kept + model.point_masses(added), {}
                grid, curves = staircases(shown, stated, (kept, total))
            return partial(draw, grid=grid, curves=curves, y_label=self.noun, atoms=[{}, atoms])

        def utilities(route: Route) -> Panel:
            model = self.on(route)
            shown = model.plotted_range()
            both = [as_expression(u, "utility") for u in witness.utilities or ()]
            grid, curves = staircases(shown, *((model.function(u, "utility"), 1) for u in both))
            return partial(draw, grid=grid, curves=curves, y_label=witness.utility_name)

        found += [scope.evaluate(priors)] if isinstance(worst, Distribution) else []
        return found + ([scope.evaluate(utilities)] if witness.utilities else [])

    def plot_psi(
        self,
        psi: Formula[Function],
        scope: Scope,
        moved: Sequence[tuple[float, float]],
        ax: Axes | None,
    ) -> Axes:
        """Ψ as a step for each state, and the ranges from which mass is `moved`."""

        def steps(route: Route) -> tuple[Floats, Floats]:
            model, f = self.on(route), psi(route)
            assert isinstance(f, IntegerFunction)
            extremes = [f.infimum.location, f.supremum.location]
            shown = model.plotted_range([*extremes, *(x for span in moved for x in span)])
            grid, (heights,) = staircases(shown, (f, model.evidence / model.normaliser))
            return grid, heights

        shaded = [(first - 0.5, last + 0.5) for first, last in moved]
        labels = axis_name(self.state), "Ψ / evidence"
        return signed_curve(ax, *scope.evaluate(steps), labels, shaded)


class IntegerModel(Model):
    belief: IntegerBelief
    likelihood: IntegerFunction
    prior: IntegerMeasure
    weight: IntegerMeasure

    def __init__(self, route: Route, belief: IntegerBelief) -> None:
        super().__init__(route, belief)
        route.numerics(NO_RULE)
        lower, upper = (number(route, end) for end in belief.ends)
        self.domain: Range = integers_around(lower)[0] + 1, integers_around(upper)[1] - 1
        if self.domain[0] > self.domain[1]:
            raise InputError("The domain holds no whole number. Widen it.")
        self._parts = [self.function(part, "prior") for _, part in belief.parts]
        self._atoms = self.point_masses(belief.atoms)
        held = [r for f in (*self._parts, self._atoms) for r in f.signs.where(-1, 1).ranges]
        if belief.fits_support and held:
            self.domain = min(first for first, _ in held), max(last for _, last in held)
        self._factor = self.function(belief.factor, "factor")

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> IntegerFunction:
        expression = refuse_table(given, role)
        try:
            return IntegerFunction.of(self.route, expression, self.state, self.domain, fixed)
        except NoValueError as gap:
            place = f"at {self.state} = {gap.first}"
            if gap.first < gap.last:
                place = f"for all real {self.state} from {gap.first} to {gap.last}"
            raise InputError(
                f"The {role} is not a real number {place}. Restrict the states with domain=, or "
                "define it there with Piecewise."
            ) from None

    def _state_at(self, place: sp.Expr) -> int:
        below, above = integers_around(number(self.route, place))
        if above - below != 2 or not self.domain[0] <= below + 1 <= self.domain[1]:
            raise InputError(
                f"The prior has an atom at {place}, which is not one of the whole numbers in the "
                "domain. Move it, or widen the domain."
            )
        return int(below + 1)

    def point_masses(self, atoms: Sequence[tuple[sp.Expr, sp.Expr]]) -> IntegerFunction:
        masses: dict[int, Number] = {}
        for place, mass in atoms:
            k = self._state_at(place)
            masses[k] = masses.get(k, 0) + number(self.route, mass)
        return IntegerFunction.at_points(self.route, masses, self.domain)

    def shown(self, *places: Whole) -> str:
        return ", ".join(str(sp.sympify(k)) for k in places)

    @cached_property
    def _shares(self) -> list[Number]:
        """What each of the prior's parts is multiplied by."""
        route, factors = self.route, []
        for (weight, written), part in zip(self.belief.parts, self._parts, strict=True):
            factors.append(number(route, weight))
            if self.belief.normalise_parts:
                with converging(
                    route, "A part of the mixture", "Each part must have a finite sum."
                ):
                    total = part.total([self.domain])
                if not route.sign(total):
                    raise InputError(f"The part {written} has no mass in the domain. Widen that.")
                factors[-1] /= total
        return factors

    @cached_property
    def raw_prior(self) -> IntegerMeasure:
        parts = (
            part.scaled(factor) for part, factor in zip(self._parts, self._shares, strict=True)
        )
        return IntegerMeasure(sum(parts, self._atoms) * self._factor)

    def check_signs(self) -> None:
        functions = [(part, "prior") for part in (*self._parts, self._atoms)]
        for f, role in (*functions, (self._factor, "factor"), (self.likelihood, "likelihood")):
            for first, last in f.signs.where(-1).ranges:
                raise InputError(
                    f"The {role} is negative at {self.state} = {min(first, last, key=abs)}. "
                    "Restrict the states with domain=, or make it 0 there with Piecewise or Max."
                )
        for weight in (number(self.route, weight) for weight, _ in self.belief.parts):
            if self.route.sign(weight) < 0:
                raise InputError(
                    f"The prior has the negative weight {shown(self.route, weight)}. Make it at "
                    "least 0."
                )

    # In doubles

    @cached_property
    def _groups(self) -> tuple[Floats, Floats, Floats]:
        return groups(self.weight, self.evidence)

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        first, last, masses = self._groups
        return {self.state: np.floor((first + last) / 2)}, masses

    def posterior_boxes(self, functions: Sequence[sp.Expr]) -> WeightedBoxes:
        first, last, masses = self._groups
        held = masses > 0
        for f in functions:
            values = enclosure_over(f, {self.state: Enclosure(first, last)})
            held &= ~_overflows_harmlessly(values, masses * held)
        return WeightedBoxes({self.state: Enclosure(first[held], last[held])}, masses[held])

    def sharp_states(self, near: Columns) -> list[Fixed]:
        first, last, _ = self._groups
        chosen = np.isin(first, near[self.state])
        if np.sum(last[chosen] - first[chosen] + 1) > MAX_LISTED:
            raise PrecisionError(
                "The expected utility has too many kinks near its peak, one for each state. List "
                "some actions with among=."
            )
        ranges = zip(map(int, first[chosen]), map(int, last[chosen]), strict=True)
        states = (k for a, b in ranges for k in range(a, b + 1))
        return [{self.state: number_at(self.route, k)} for k in states]

    def bulk_under(self, prior: IntegerFunction) -> list[float]:
        """The ends of the bulk of the posterior under another prior, if they can be found."""
        weight = prior * self.likelihood
        with suppress(PrecisionError):
            if self.route.sign(total := weight.total([self.domain])):
                return bulk(*groups(IntegerMeasure(weight), total))
        return []

    def plotted_range(self, marks: Sequence[float] = ()) -> tuple[int, int]:
        """It covers the marks and the bulk of the posterior."""
        core = [int(x) for x in (*bulk(*self._groups), *marks) if math.isfinite(x)]
        margin = 2 + (max(core) - min(core)) // 8
        first, last = self.domain
        return int(max(min(core) - margin, first)), int(min(max(core) + margin, last))

    # The worst prior

    def sources(self, subsets: list[Subset]) -> list[Span]:
        ranges = united(r for subset in subsets for r in ranges_of(subset))
        spans = []
        for first, last in shared(ranges, self.raw_prior.support):
            lower = number_at(self.route, first)
            upper = lower if first == last else number_at(self.route, last)
            spans.append(Span(lower, upper, math.isinf(first), math.isinf(last)))
        return spans

    def _lies_in(self, ranges: Sequence[Range]) -> Boolean:
        j = self.state
        return sp.Or(*(
            sp.Eq(j, a) if a == b else sp.And(math.isinf(a) or j >= a, math.isinf(b) or j <= b)
            for a, b in ranges
        ))  # fmt: skip

    def changed(self, worst: WorstPrior) -> Distribution:
        change, parts, _, written = worst
        route, express, belief = self.route, self.route.express, self.belief
        factor = sp.Piecewise(
            *((express(by), self._lies_in(ranges_of(subset))) for subset, by in change.factors),
            (1, True),
        )
        if change.tilt:
            factor = sp.exp(-express(change.tilt[0]) * written) / express(change.tilt[1])
        stated = [
            express(by / self.normaliser) * route.substituted(part)
            for by, (_, part) in zip(self._shares, belief.parts, strict=True)
        ]
        stated += [
            sp.Piecewise(
                (express(self._atoms(k) / self.normaliser), sp.Eq(self.state, k)), (0, True)
            )
            for first, last in self._atoms.signs.where(1).ranges
            for k in range(int(first), int(last) + 1)
        ]
        atoms = {sp.Integer(k): express(mass) for mass, k, _ in parts}
        return Distribution(factor * route.substituted(belief.factor) * sp.Add(*stated), atoms)
