"""One real state, with a prior made of densities and atoms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symrob.calculus.doubles.branch_and_bound import WeightedBoxes
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.pieces import gauss_rule, landmarks_of, vectorised
from symrob.calculus.functions.grid import plot_points
from symrob.calculus.functions.line_measure import Atom, LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function, Subset
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import Span, lies_in, on_line, spans
from symrob.calculus.marginal.functions import FittedLine
from symrob.calculus.marginal.measure import FittedMeasure
from symrob.calculus.marginal.nodes import Integrated
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import (
    Belief,
    Columns,
    Domain,
    Fixed,
    Model,
    Part,
    WorstPrior,
    converging,
    refuse_table,
    shown,
)
from symrob.decision.beliefs.marginal_prior import MarginalPrior
from symrob.decision.beliefs.panels import Panel, Witness, axis_name
from symrob.decision.beliefs.posterior_intervals import posterior_intervals
from symrob.decision.beliefs.priors.distributions import Distribution, Mixture, Pairs, hull
from symrob.decision.beliefs.priors.random_variables import density_of
from symrob.decision.expressions import Written
from symrob.display.plots import before_and_after
from symrob.display.printing import Line, Math, plain, rounded
from symrob.errors import InputError
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random

FITTED = Reach(least_digits=2)  # A numerical marginal has about ten, and fewer far out in a tail.
_PLOTTED_SCENARIOS = 60  # The outermost leave under 1% of the posterior on each side.


@dataclass(frozen=True, eq=False)
class LineBelief(Belief):
    """`densities` are (weight, density), and `atoms` are (location, mass)."""

    interval: sp.Interval | None = None
    densities: Pairs = ()
    atoms: Pairs = ()
    normalise_parts: bool = False
    marginal: MarginalPrior | None = None  # if other unknowns have been integrated out

    @classmethod
    def of(cls, prior: object, state: sp.Symbol, domain: object) -> LineBelief:
        if state.is_integer:
            raise InputError(
                f"The state {state} is an integer. Give its probabilities as a dictionary."
            )
        interval = None if domain is None else as_interval(domain)
        made = partial(cls, (state,), interval)
        if isinstance(prior, MarginalPrior):
            return made(((sp.S.One, prior.density),), marginal=prior)
        if isinstance(prior, Distribution):
            atoms = [
                (as_expression(x, "atom"), as_expression(m, "mass")) for x, m in prior.atoms.items()
            ]
            return made(((sp.S.One, as_expression(prior.density, "prior")),), tuple(atoms))
        if not isinstance(prior, Mixture):
            density = (
                density_of(prior, state) if is_random(prior) else as_expression(prior, "prior")
            )
            return made(((sp.S.One, density),))
        return made(*prior.split(state, interval), normalise_parts=True)

    @property
    def expressions(self) -> list[sp.Basic]:
        parts = [part for pair in (*self.densities, *self.atoms) for part in pair]
        return parts + ([] if self.interval is None else [self.interval])

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        weights = [weight for weight, _ in self.densities] + [mass for _, mass in self.atoms]
        densities, rest = [density for _, density in self.densities], [x for x, _ in self.atoms]
        rest += [] if self.interval is None else [self.interval]
        return (weights, rest + densities) if self.normalise_parts else (weights + densities, rest)

    @property
    def probabilities(self) -> list[sp.Expr]:
        return [weight for weight, _ in self.densities] + [mass for _, mass in self.atoms]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> LineBelief:
        densities, atoms = (
            tuple((a.xreplace(mapping), b.xreplace(mapping)) for a, b in pairs)
            for pairs in (self.densities, self.atoms)
        )
        interval = None if self.interval is None else self.interval.xreplace(mapping)
        return replace(self, interval=interval, densities=densities, atoms=atoms)

    def on(self, route: Route) -> LineModel:
        return route.once(LineModel, self)

    def reach_with(self, parts: Sequence[sp.Basic]) -> Reach:
        return FITTED if any(part.has(Integrated) for part in parts) else self.reach

    @property
    def on_line(self) -> LineBelief:
        return self

    def domain(self, scope: Scope) -> sp.Set:
        if self.interval is not None:
            return self.interval
        return sp.Interval(*(sp.sympify(Value(partial(self._end, k), scope)) for k in (0, 1)))

    def _end(self, side: int, route: Route) -> Number:
        return self.on(route).domain[side]

    def describe_domain(self, domain: Domain) -> Line:
        return Line(Math(domain))

    def witness(self, worst: Formula[WorstPrior], scope: Scope) -> Distribution:
        def sits_on_irrational_edge(route: Route) -> bool:
            _, parts, f, _ = worst(route)
            assert isinstance(f, Piecewise)
            points = [x for _, x, _ in parts if any(x is edge for edge in f.edges)]
            return any(route.express(x).is_Float for x in points)

        # Rounding an atom's place could carry it across a jump in the utility.
        closed = not scope.free and scope.evaluate(sits_on_irrational_edge)
        density, atoms = as_sympy(partial(self._written, worst), scope, closed)
        return Distribution(density, dict(atoms))

    def moved(self, sources: Formula[Sequence[Span]], scope: Scope) -> Region:
        return Region(sources, scope)

    def origin(self, sources: Formula[Sequence[Span]], scope: Scope) -> Line:
        def is_whole(route: Route) -> bool:
            moved, domain = sources(route), self.on(route).domain
            return len(moved) == 1 and not any(map(route.compare, moved[0], domain))

        if scope.evaluate(is_whole):
            return Line()
        return Line("from ", Math(self.moved(sources, scope).rounded(4)), " ")

    def panels(self, witness: Witness) -> list[Panel]:
        scope, worst, found = witness.scope, witness.prior, list[Panel]()

        def grid(*marks: float) -> Floats:
            return scope.evaluate(
                lambda route: self.on(route).plot_points(witness.psi(route), marks)
            )

        draw = partial(before_and_after, x_label=axis_name(self.state))
        if isinstance(worst, Distribution):
            states = grid(*map(float, worst.atoms), *(x for span in witness.moved() for x in span))
            curves, atoms = scope.evaluate(lambda route: self.on(route).beside(worst, states))
            found += [
                partial(draw, grid=states, curves=curves, y_label="prior density", atoms=atoms)
            ]
        if witness.utilities:
            states, written = grid(), sp.Tuple(*witness.utilities).xreplace(scope.bindings)
            curves = [scope.evaluate(partial(self._curve, u, states)) for u in written]
            found += [partial(draw, grid=states, curves=curves, y_label=witness.utility_name)]
        return found

    def _curve(self, utility: sp.Expr, states: Floats, route: Route) -> Floats:
        if utility.has(Integrated):
            return vectorised(
                self.on(route).function(as_expression(utility, "utility"), "utility").cells
            )(states)
        return compiled(utility, [self.state])(states)


def line_model(belief: Belief, route: Route) -> LineModel:
    """The belief's model with its states on the real line. It raises if there is none."""
    model = belief.on_line.on(route)
    assert isinstance(model, LineModel)
    return model


class LineModel(Model):
    belief: LineBelief
    likelihood: Piecewise
    prior: LineMeasure
    weight: LineMeasure

    def __init__(self, route: Route, belief: LineBelief) -> None:
        super().__init__(route, belief)
        given = belief.interval
        ends = declared_range(self.state) if given is None else given.args[:2]
        self.domain = number(route, ends[0]), number(route, ends[1])
        self._open_ends = (False, False) if given is None else (given.left_open, given.right_open)
        if route.compare(*self.domain) >= 0:
            raise InputError(
                f"The domain ({self.shown(*self.domain)}) is empty. Give its lower end first."
            )
        self._atoms = [Atom(number(route, x), number(route, mass)) for x, mass in belief.atoms]
        self.has_atoms = any(mass != 0 for _, mass in self._atoms)
        parts = [self.function(density, "prior") for _, density in belief.densities]
        if given is None and parts:
            self.domain = hull(route, parts, [x for x, _ in self._atoms])
        self._parts = [part.on(*self.domain) for part in parts]
        if belief.marginal and belief.marginal.improper:
            self.is_proper = False
            self.improper_part = belief.marginal.improper_part(belief.variables)

    @cached_property
    def _fitted(self) -> FittedLine:
        densities = [density for _, density in self.belief.densities]
        likelihood = refuse_table(self.belief.likelihood, "likelihood")
        return FittedLine(self.route, self.state, self.domain, densities, likelihood)

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> Piecewise:
        if (given := refuse_table(given, role)).has(Integrated):
            found = self._fitted.function(given, fixed or {})
        else:
            found = Piecewise.of(self.route, given, self.state, self.domain, fixed)
        for lower, upper, form in found.cells:
            if form is None and self.route.compare(lower, upper):
                raise InputError(
                    f"The {role} is not a real number for {self.state} in "
                    f"({self.shown(lower, upper)}). Restrict the states with domain=, or define "
                    "it there with Piecewise."
                )
        return found.filled() if found.has_gaps else found

    def shown(self, *places: Number) -> str:
        return shown(self.route, *places)

    @cached_property
    def _factors(self) -> list[Number]:
        """What each of the prior's densities is multiplied by."""
        route, belief, factors = self.route, self.belief, []
        for (weight, density), part in zip(belief.densities, self._parts, strict=True):
            factors.append(number(route, weight))
            if belief.normalise_parts:
                # Kept for other values of the weights, as a search for a tipping point needs.
                mass = partial(self._mass_of, part, density)
                key = LineModel, density, str(self.domain), route.bits
                varies = density.free_symbols & route.bindings.keys()
                factors[-1] /= mass() if varies else route.kept(key, mass)
        return factors

    def _mass_of(self, part: Piecewise, density: sp.Expr) -> Number:
        with converging(self.route, "A part of the mixture", "Each part must be a proper density."):
            total = part.integral()
        if not self.route.sign(total):
            raise InputError(f"The density {density} has no mass in the domain. Widen the domain.")
        return total

    @cached_property
    def raw_prior(self) -> LineMeasure:
        parts = self._parts
        if self.belief.normalise_parts:
            parts = [part.scaled(factor) for part, factor in zip(parts, self._factors, strict=True)]
        nothing = self.likelihood.constant(self.route.atom(sp.S.Zero))
        found = LineMeasure(sum(parts[1:], parts[0]) if parts else nothing, self._atoms)
        written = sp.Tuple(*self.belief.expressions, self.belief.likelihood)
        return FittedMeasure.of(found) if self.belief.marginal or written.has(Integrated) else found

    @cached_property
    def normaliser(self) -> Number:
        if self.belief.normalise_parts:
            masses = [number(self.route, weight) for weight, _ in self.belief.densities]
            return sum(masses + [mass for _, mass in self._atoms])
        return super().normaliser

    def density_expression(self) -> sp.Expr:
        """The prior's normalised density, and 0 outside the domain."""
        route = self.route
        density = sp.Add(*(
            route.express(factor / self.normaliser) * route.substituted(part)
            for factor, (_, part) in zip(self._factors, self.belief.densities, strict=True)
        ))  # fmt: skip
        return self._between(*self.domain, density)

    def _between(self, lower: Number, upper: Number, inside: sp.Expr) -> sp.Expr:
        x = sp.Dummy(real=True)
        holds = sp.Interval(*map(self.route.express, (lower, upper))).as_relational(x)
        return sp.Piecewise((inside, holds.xreplace({x: self.state})), (0, True))

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        density, atoms = self.weight.density, self.weight.atoms
        nodes, weights = gauss_rule(landmarks_of(self.raw_prior.density, self.likelihood, density))
        masses = vectorised(density.cells, self.evidence)(nodes) * weights
        masses = np.r_[masses, [float(mass / self.evidence) for _, mass in atoms]]
        states = np.r_[nodes, [float(x) for x, _ in atoms]]
        order = np.argsort(states)
        return {self.state: states[order]}, masses[order]

    def posterior_boxes(self, functions: Sequence[sp.Expr]) -> WeightedBoxes:
        marks = landmarks_of(self.raw_prior.density, self.likelihood, self.weight.density)
        return posterior_intervals(self.state, self.weight, marks, functions)

    def sharp_states(self, near: Columns) -> list[Fixed]:
        places = self.weight.density.edges + [x for x, _ in self.weight.atoms]
        return [{self.state: x} for x in places]

    def plot_points(self, psi: Function, marks: Sequence[float] = ()) -> Floats:
        """States that cover the marks, the bulk of the posterior and the extremes of Ψ."""
        assert isinstance(psi, Piecewise)
        bulk = self.scenarios(_PLOTTED_SCENARIOS)[self.state][[0, -1]]
        extremes = [float(e.location) for e in (psi.infimum, psi.supremum) if e.attained]
        return plot_points([*bulk, *extremes, *marks], psi, self.raw_prior.density)

    def beside(
        self, worst: Distribution, states: Floats
    ) -> tuple[list[Floats], list[dict[float, float]]]:
        """The densities at these states, and the atoms, of the stated prior and of the worst."""
        density = self.function(as_expression(worst.density, "prior"), "prior")
        atoms = {float(x): float(mass) for x, mass in worst.atoms.items()}
        # A density ratio's witness is a prior only up to a constant.
        total = float(density.integral()) + sum(atoms.values()) if self.is_proper else 1.0
        stated, divisor = self.prior, self.prior.divisor
        return [
            vectorised(stated.density.cells, divisor)(states),
            vectorised(density.cells, total)(states),
        ], [
            {float(x): float(mass / divisor) for x, mass in stated.atoms},
            {x: mass / total for x, mass in atoms.items()},
        ]

    def sources(self, subsets: list[Subset]) -> list[Span]:
        return spans(self.route, *map(on_line, subsets), points=False)

    def destination(self, part: Part, digits: int) -> str:
        _, lower, upper = part
        ends = [plain(rounded(self.route.express(x), digits)) for x in (lower, upper)]
        edge = ", on the edge of the domain" * any(lower is end for end in self.domain)
        return f"to {ends[0]}{edge}" if lower is upper else f"evenly over ({', '.join(ends)})"

    def changed(self, worst: WorstPrior) -> Distribution:
        change, parts, f, written = worst
        assert isinstance(f, Piecewise)
        route, express, density = self.route, self.route.express, self.density_expression()
        branches = [
            (express(factor) * density, lies_in(route, self.sources([subset]), self.state))
            for subset, factor in change.factors
        ]
        density = sp.Piecewise(*branches, (density, True))
        atoms: dict[sp.Expr, sp.Expr] = {}
        for x, mass in self._atoms:
            kept = next((factor for subset, factor in change.factors if x in on_line(subset)), 1)
            if change.tilt:
                kept = f.scaled(-change.tilt[0]).exp().at_atom(x) / change.tilt[1]
            atoms[express(x)] = atoms.get(express(x), 0) + express(kept * mass / self.normaliser)
        if change.tilt:
            density *= sp.exp(-express(change.tilt[0]) * written) / express(change.tilt[1])
        for mass, lower, upper in parts:
            if lower is upper:
                atoms[express(lower)] = atoms.get(express(lower), 0) + express(mass)
            else:
                density += self._between(lower, upper, express(mass / (upper - lower)))
        return Distribution(density, {x: mass for x, mass in atoms.items() if mass != 0})

    def interior(self, f: Function) -> Piecewise:
        assert isinstance(f, Piecewise)
        return f.without_ends(*self._open_ends)

    def check_signs(self) -> None:
        route = self.route
        for f, role in [
            *((part, "prior") for part in self._parts),
            (self.likelihood, "likelihood"),
        ]:
            for lower, upper, sign in f.signs.stretches:
                if sign == -1 and route.compare(lower, upper):
                    raise InputError(
                        f"The {role} is negative for {self.state} in ({self.shown(lower, upper)}). "
                        "Restrict the states with domain=, or make it 0 there with Piecewise or "
                        "Max."
                    )
        weights = [number(route, weight) for weight, _ in self.belief.densities]
        for mass in weights + [mass for _, mass in self._atoms]:
            if route.sign(mass) < 0:
                raise InputError(
                    f"The prior has the negative weight {self.shown(mass)}. Make it at least 0."
                )
        for x, _ in self._atoms:
            if route.compare(self.domain[0], x) > 0 or route.compare(x, self.domain[1]) > 0:
                raise InputError(
                    f"The prior has an atom at {self.shown(x)}, outside the domain. Widen the "
                    "domain."
                )
