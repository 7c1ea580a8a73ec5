"""One real state, with a prior made of densities and atoms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symrob.calculus.doubles.pieces import gauss_rule, landmarks_of, vectorised
from symrob.calculus.functions.line_measure import Atom, LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import lies_in, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import (
    Belief,
    Change,
    Model,
    Part,
    converging,
    model_of,
    refuse_table,
    shown,
)
from symrob.decision.beliefs.distributions import Distribution, Mixture, Pairs, hull
from symrob.decision.beliefs.random_variables import density_of
from symrob.display.printing import Line, Math
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


@dataclass(frozen=True)
class LineBelief(Belief):
    """`densities` are (weight, density), and `atoms` are (location, mass)."""

    variables: tuple[sp.Symbol, ...]
    interval: sp.Interval | None = None
    densities: Pairs = ()
    atoms: Pairs = ()
    normalise_parts: bool = False

    @classmethod
    def of(cls, prior: Any, state: sp.Symbol, domain: Any) -> LineBelief:
        if state.is_integer:
            raise InputError(
                f"The state {state} is an integer. Give its probabilities as a dictionary."
            )
        interval = None if domain is None else as_interval(domain)
        made = partial(cls, (state,), interval)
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

    def probabilities(self, likelihood: Any) -> list[sp.Expr]:
        return [weight for weight, _ in self.densities] + [mass for _, mass in self.atoms]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> LineBelief:
        densities, atoms = (
            tuple((a.xreplace(mapping), b.xreplace(mapping)) for a, b in pairs)
            for pairs in (self.densities, self.atoms)
        )
        interval = None if self.interval is None else self.interval.xreplace(mapping)
        return replace(self, interval=interval, densities=densities, atoms=atoms)

    def model(self, route: Route, problem: Problem) -> LineModel:
        return LineModel(route, problem, self)

    def domain(self, problem: Problem) -> sp.Set:
        if self.interval is not None:
            return self.interval
        ends = (Value(partial(_domain_end, problem, side), problem.scope) for side in (0, 1))
        return sp.Interval(*map(sp.sympify, ends))

    def describe_domain(self, problem: Problem) -> Line:
        return Line(Math(problem.domain))


def _domain_end(problem: Problem, side: int, route: Route) -> Number:
    return model_of(route, problem).on_line.domain[side]


class LineModel(Model):
    def __init__(self, route: Route, problem: Problem, belief: LineBelief) -> None:
        super().__init__(route, problem)
        self._belief, given = belief, belief.interval
        ends = declared_range(self.state) if given is None else given.args[:2]
        self.domain = number(route, ends[0]), number(route, ends[1])
        self.open_ends = (False, False) if given is None else (given.left_open, given.right_open)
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

    @property
    def on_line(self) -> LineModel:
        return self

    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Piecewise:
        refuse_table(given, role)
        found = Piecewise.of(self.route, given, self.state, self.domain, fixed)
        for lower, upper, form in found.cells:
            if form is None and self.route.compare(lower, upper):
                raise InputError(
                    f"The {role} is not a real number for {self.state} in "
                    f"({self.shown(lower, upper)}). Restrict the states with domain=, or define "
                    "it there with Piecewise."
                )
        return found if all(c.form is not None for c in found.cells) else found.filled()

    def shown(self, *places: Number) -> str:
        return shown(self.route, *places)

    @cached_property
    def _factors(self) -> list[Number]:
        """What each of the prior's densities is multiplied by."""
        route, belief, factors = self.route, self._belief, []
        for (weight, density), part in zip(belief.densities, self._parts, strict=True):
            factors.append(number(route, weight))
            if belief.normalise_parts:
                # Kept for other values of the weights, as a search for a tipping point needs.
                mass = partial(self._mass_of, part, density)
                key = LineModel, density, str(self.domain), getattr(route, "bits", route)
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
        if self._belief.normalise_parts:
            parts = [part.scaled(factor) for part, factor in zip(parts, self._factors, strict=True)]
        nothing = self.likelihood.constant(self.route.atom(sp.S.Zero))
        return LineMeasure(sum(parts[1:], parts[0]) if parts else nothing, self._atoms)

    @cached_property
    def normaliser(self) -> Number:
        if self._belief.normalise_parts:
            masses = [number(self.route, weight) for weight, _ in self._belief.densities]
            return sum(masses + [mass for _, mass in self._atoms])
        return super().normaliser

    def density_expression(self) -> sp.Expr:
        """The prior's normalised density, and 0 outside the domain."""
        route = self.route
        density = sp.Add(*(
            route.express(factor / self.normaliser) * route.substituted(part)
            for factor, (_, part) in zip(self._factors, self._belief.densities, strict=True)
        ))  # fmt: skip
        return self._between(*self.domain, density)

    def _between(self, lower: Number, upper: Number, inside: sp.Expr) -> sp.Expr:
        x = sp.Dummy(real=True)
        holds = sp.Interval(*map(self.route.express, (lower, upper))).as_relational(x)
        return sp.Piecewise((inside, holds.xreplace({x: self.state})), (0, True))

    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        density, atoms = self.weight.density, self.weight.atoms
        nodes, weights = gauss_rule(landmarks_of(self.raw_prior.density, self.likelihood, density))
        masses = vectorised(density.cells, self.evidence)(nodes) * weights
        masses = np.r_[masses, [float(mass / self.evidence) for _, mass in atoms]]
        states = np.r_[nodes, [float(x) for x, _ in atoms]]
        order = np.argsort(states)
        return {self.state: states[order]}, masses[order]

    def sources(self, subsets: list[Any]) -> Any:
        return spans(self.route, *subsets, points=False)

    def changed(
        self, change: Change, parts: list[Part], f: Piecewise, written: Any
    ) -> Distribution:
        route, express, density = self.route, self.route.express, self.density_expression()
        branches = [
            (express(factor) * density, lies_in(route, self.sources([subset]), self.state))
            for subset, factor in change.factors
        ]
        density = sp.Piecewise(*branches, (density, True))
        atoms: dict[sp.Expr, sp.Expr] = {}
        for x, mass in self._atoms:
            kept = next((factor for subset, factor in change.factors if x in subset), 1)
            if change.tilt:
                kept = f.scaled(-change.tilt[0]).exp()(x) / change.tilt[1]
            atoms[express(x)] = atoms.get(express(x), 0) + express(kept * mass / self.normaliser)
        if change.tilt:
            density *= sp.exp(-express(change.tilt[0]) * written) / express(change.tilt[1])
        for mass, lower, upper in parts:
            if lower is upper:
                atoms[express(lower)] = atoms.get(express(lower), 0) + express(mass)
            else:
                density += self._between(lower, upper, express(mass / (upper - lower)))
        return Distribution(density, {x: mass for x, mass in atoms.items() if mass != 0})

    def interior(self, f: Piecewise) -> Piecewise:
        return f.without_ends(*self.open_ends)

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
        weights = [number(route, weight) for weight, _ in self._belief.densities]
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
