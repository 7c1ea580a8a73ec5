"""Several real unknowns, with a prior density on a box."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.cubature.points import sample
from symrob.calculus.box.cubature.rewriting import rebuilt
from symrob.calculus.box.functions import BoxFunction, BoxSubset
from symrob.calculus.box.measure import BoxMeasure
from symrob.calculus.box.sobol import Points
from symrob.calculus.box.space import IN_DOUBLES, MAX_NESTED, Box
from symrob.calculus.doubles.branch_and_bound import WeightedBoxes
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function, State, Subset
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import (
    Belief,
    Columns,
    Domain,
    Fixed,
    Model,
    WorstPrior,
    refuse_table,
)
from symrob.decision.beliefs.box.factors import joint_density, supporting_factors
from symrob.decision.beliefs.panels import Panel, Witness, histogram
from symrob.decision.beliefs.priors.distributions import Distribution, Mixture, hull
from symrob.decision.expressions import Written
from symrob.display.printing import Line, Math, joined
from symrob.errors import InputError
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random

MAX_UNKNOWNS = 2000  # The algebra for more would take minutes.
_BOXES = 1500  # that stand for the posterior: as many as on a line, so that bounds cost the same
_WITNESS_DIGITS = 10  # about those of the integrals


@dataclass(frozen=True, eq=False)
class BoxBelief(Belief):
    """Without `intervals`, the box is the least one that holds the density's support."""

    intervals: tuple[sp.Interval, ...] | None = None
    density: sp.Expr = sp.S.One
    atoms: tuple[tuple[sp.Tuple, sp.Expr], ...] = ()

    reach = Reach(least_digits=2)

    @classmethod
    def of(cls, prior: object, state: tuple[sp.Symbol, ...], domain: Domain | None) -> BoxBelief:
        if len(state) > MAX_UNKNOWNS:
            raise InputError(
                f"There may be at most {MAX_UNKNOWNS} unknowns. Simulate them, and use from_draws."
            )
        domain = domain.args if isinstance(domain, sp.ProductSet) else domain
        for given, role in (
            (state if domain is None else domain, "domain"),
            (prior if isinstance(prior, tuple | list) else state, "prior"),
        ):
            if not isinstance(given, tuple | list) or len(given) != len(state):
                raise InputError(f"There are {len(state)} unknowns, so give one {role} for each.")
        intervals = None if domain is None else tuple(map(as_interval, domain))
        if isinstance(prior, tuple | list):
            return cls(state, intervals, joint_density(prior, state, intervals))
        if is_random(prior) or isinstance(prior, Mixture):
            raise InputError(
                "With several unknowns, give a joint density, or a tuple with one prior for each."
            )
        if not isinstance(prior, Distribution):
            return cls(state, intervals, as_expression(prior, "prior"))
        if not all(isinstance(x, tuple | sp.Tuple) and len(x) == len(state) for x in prior.atoms):
            raise InputError(f"There are {len(state)} unknowns, so give each atom as a tuple.")
        atoms = tuple(
            (sp.Tuple(*(as_expression(x, "atom") for x in point)), as_expression(mass, "mass"))
            for point, mass in prior.atoms.items()
        )
        intervals = intervals or tuple(as_interval(declared_range(symbol)) for symbol in state)
        return cls(state, intervals, as_expression(prior.density, "prior"), atoms)

    @property
    def expressions(self) -> list[sp.Basic]:
        return [self.density, *(self.intervals or ())]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> BoxBelief:
        intervals = self.intervals and tuple(part.xreplace(mapping) for part in self.intervals)
        return replace(self, density=self.density.xreplace(mapping), intervals=intervals)

    def on(self, route: Route) -> BoxModel:
        return route.once(BoxModel, self)

    def domain(self, scope: Scope) -> tuple[sp.Interval, ...]:
        def end(axis: int, side: int) -> sp.Expr:
            return sp.sympify(Value(lambda route: self.ends(route)[axis][side], scope))

        axes = range(len(self.variables))
        return self.intervals or tuple(sp.Interval(end(k, 0), end(k, 1)) for k in axes)

    def ends(self, route: Route) -> list[tuple[Number, Number]]:
        if self.intervals is not None:
            return [(number(route, i.start), number(route, i.end)) for i in self.intervals]
        found = []
        for symbol, factor in supporting_factors(self.density, self.variables).items():
            lower, upper = (number(route, end) for end in declared_range(symbol))
            found.append(hull(route, [Piecewise.of(route, factor, symbol, (lower, upper))]))
        return found

    def describe_domain(self, domain: Domain) -> Line:
        return joined((Line(Math(interval)) for interval in domain), " × ")

    def moved(self, sources: Formula[Sequence[State]], scope: Scope) -> None:
        """It is known only as the points that lie in it."""

    def panels(self, witness: Witness) -> list[Panel]:
        def gain(route: Route) -> Function:
            return self.on(route).sampled(witness.gain(route))

        return [
            histogram(
                witness._replace(gain=gain),
                lambda route: [self.on(route).posterior_in_doubles()[1]],
            )
        ]


class BoxModel(Model):
    belief: BoxBelief

    def __init__(self, route: Route, belief: BoxBelief) -> None:
        super().__init__(route, belief)
        if any(interval.has(*belief.variables) for interval in belief.intervals or ()):
            raise InputError(
                "The domain must be a box. Cut the prior to another shape with Piecewise."
            )
        self._weight = belief.density * refuse_table(belief.likelihood, "likelihood")
        self._box = Box(route, belief.variables, belief.ends(route), (belief.density, self._weight))

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> BoxFunction:
        symbols = {s: self._box.symbol_for(x) for s, x in (fixed or {}).items()}
        return BoxFunction(self._box, refuse_table(given, role).xreplace(symbols))

    @cached_property
    def raw_prior(self) -> BoxMeasure:
        return BoxMeasure(
            BoxFunction.nonnegative(self._box, self.belief.density), self.belief.atoms
        )

    @cached_property
    def likelihood(self) -> BoxFunction:
        return BoxFunction.nonnegative(self._box, self.belief.likelihood)

    def check_signs(self) -> None:
        for role, f in (("prior", self.belief.density), ("likelihood", self.belief.likelihood)):
            if (point := self._box.where_not_positive(f)) is not None:
                raise InputError(
                    f"The {role} is negative or undefined at {point}. "
                    "Restrict the states with domain=, or make it 0 there with Piecewise."
                )

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        box = self._box
        if len(box.variables) <= MAX_NESTED:
            self.route.numerics(IN_DOUBLES).assume(Unproved.CUBATURE)
            weight = box.in_doubles(self._weight)
            return self.route.kept((sample, weight), lambda: sample(weight, box.spans))
        points = self.route.once(Points, box)
        states = dict(zip(self.belief.variables, points.points, strict=True))
        return states, points.masses(self._weight).samples.values

    def sampled(self, f: Function) -> Samples:
        """At the states of `posterior_in_doubles`."""
        assert isinstance(f, BoxFunction)
        states = self.posterior_in_doubles()[0]
        values = compiled(self._box.in_doubles(f.expression), list(states))(*states.values())
        return Samples(self.route, np.nan_to_num(values))

    def posterior_boxes(self, functions: Sequence[sp.Expr]) -> WeightedBoxes:
        """Representative points, widened by more than their sampling error."""
        boxes = {}
        for symbol, x in self.scenarios(_BOXES).items():
            error = 3 * x.std() / np.sqrt(_BOXES)
            boxes[symbol] = Enclosure(*(np.clip(x + d, x.min(), x.max()) for d in (-error, error)))
        return WeightedBoxes(boxes, np.full(_BOXES, 1 / _BOXES))

    def shown(self, *places: State) -> str:
        return "; ".join("some region" if p is None else self._box.shown(p) for p in places)

    def changed(self, worst: WorstPrior) -> Distribution:
        (factors, _, tilt), written = worst.change, worst.written

        def roughly(x: Number) -> sp.Expr:
            return sp.Float(self.route.sketch(x), _WITNESS_DIGITS)

        def holds(subset: Subset) -> Boolean:
            assert isinstance(subset, BoxSubset)
            constants = self._box.constants
            held = subset.condition.free_symbols & constants.keys()
            condition = self.route.substituted(subset.condition)
            return rebuilt(condition, {symbol: roughly(constants[symbol]) for symbol in held})

        density = self.route.substituted(self.belief.density) * roughly(1 / self.normaliser)
        branches = [(roughly(factor) * density, holds(subset)) for subset, factor in factors]
        density = sp.Piecewise(*branches, (density, True))
        if tilt:
            density *= sp.exp(-roughly(tilt[0]) * written) / roughly(tilt[1])
        atoms = {tuple(map(sp.Float, point)): roughly(mass) for mass, point, _ in worst.parts}
        return Distribution(density, atoms)
