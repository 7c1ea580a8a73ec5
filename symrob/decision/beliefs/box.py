"""Several real unknowns, with a prior density on a box."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symrob.calculus.box.functions import BoxFunction, BoxMeasure
from symrob.calculus.box.sobol import Box
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Reach
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import Belief, Change, Model, Part, refuse_table
from symrob.decision.beliefs.distributions import Distribution, Mixture, hull
from symrob.decision.beliefs.factors import joint_density, supporting_factors
from symrob.display.printing import Line, Math, joined
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random

if TYPE_CHECKING:
    from symrob.decision.problem import Problem

MAX_UNKNOWNS = 12


@dataclass(frozen=True)
class BoxBelief(Belief):
    """Without `intervals`, the box is the least one that holds the density's support."""

    variables: tuple[sp.Symbol, ...]
    intervals: tuple[sp.Interval, ...] | None = None
    density: sp.Expr = sp.S.One
    atoms: tuple[tuple[sp.Tuple, sp.Expr], ...] = ()

    reach = Reach(least_digits=2)

    @classmethod
    def of(cls, prior: Any, state: tuple[sp.Symbol, ...], domain: Any) -> BoxBelief:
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

    def model(self, route: Route, problem: Problem) -> BoxModel:
        return BoxModel(route, problem, self)

    def domain(self, problem: Problem) -> tuple[sp.Interval, ...]:
        def end(axis: int, side: int) -> sp.Expr:
            return sp.sympify(Value(lambda route: self.ends(route)[axis][side], problem.scope))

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

    def describe_domain(self, problem: Problem) -> Line:
        return joined((Line(Math(interval)) for interval in problem.domain), " × ")


class BoxModel(Model):
    def __init__(self, route: Route, problem: Problem, belief: BoxBelief) -> None:
        super().__init__(route, problem)
        if any(interval.has(*belief.variables) for interval in belief.intervals or ()):
            raise InputError(
                "The domain must be a box. Cut the prior to another shape with Piecewise."
            )
        self._belief, self._density = belief, belief.density
        ends = belief.ends(route)
        self._box = Box(
            route, belief.variables, ends, (belief.density, belief.density * problem.likelihood)
        )

    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> BoxFunction:
        refuse_table(given, role)
        given = given.xreplace({s: self._box.symbol_for(x) for s, x in (fixed or {}).items()})
        return BoxFunction(self._box, given)

    @cached_property
    def raw_prior(self) -> BoxMeasure:
        return BoxMeasure(BoxFunction(self._box, self._density), self._belief.atoms)

    def check_signs(self) -> None:
        for expression, role in ((self._density, "prior"), (self.problem.likelihood, "likelihood")):
            if (point := self._box.where_not_positive(expression)) is not None:
                raise InputError(
                    f"The {role} is negative or undefined at {self.shown(point)}. "
                    "Restrict the states with domain=, or make it 0 there with Piecewise."
                )

    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        masses = self._box.masses(self._density * self.problem.likelihood)
        return dict(
            zip(self._belief.variables, self._box.points, strict=True)
        ), masses.samples.values

    def shown(self, *places: Any) -> str:
        points = [self._box.points[:, p] if np.ndim(p) == 0 else p for p in places]
        return "; ".join(map(self._box.shown, points))

    def changed(self, change: Change, parts: list[Part], f: Any, written: Any) -> Distribution:
        route = self.route

        def roughly(x: Number) -> sp.Expr:
            return sp.Float(route.sketch(x), 10)

        density = route.substituted(self._density) * roughly(1 / self.normaliser)
        branches = [
            (
                roughly(factor) * density,
                sp.Or(
                    *(
                        sp.Rel(written, roughly(subset.level), "<=>"[s + 1] * (1 + (s == 0)))
                        for s in subset.signs
                    )
                ),
            )
            for subset, factor in change.factors
        ]
        density = sp.Piecewise(*branches, (density, True))
        if change.tilt:
            density *= sp.exp(-roughly(change.tilt[0]) * written) / roughly(change.tilt[1])
        atoms = {tuple(map(sp.Float, point)): roughly(mass) for mass, point, _ in parts}
        return Distribution(density, atoms)
