"""Several real unknowns, with a prior density on a box."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symrob.calculus.boxes import Box
from symrob.calculus.fields import BoxMeasure, Field
from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Reach
from symrob.calculus.splitting import number
from symrob.decision.beliefs.base import Belief, Change, Model, Part, refuse_table
from symrob.decision.beliefs.distributions import Distribution
from symrob.decision.beliefs.random_variables import density_of
from symrob.display.printing import Line, Math, joined
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range, is_random

if TYPE_CHECKING:
    from symrob.decision.problem import Problem

MAX_UNKNOWNS = 12


@dataclass(frozen=True)
class BoxBelief(Belief):
    variables: tuple[sp.Symbol, ...]
    intervals: tuple[sp.Interval, ...] = ()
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
        domain = [declared_range(symbol) for symbol in state] if domain is None else domain
        for given, role in (
            (domain, "domain"),
            (prior if isinstance(prior, tuple | list) else state, "prior"),
        ):
            if not isinstance(given, tuple | list) or len(given) != len(state):
                raise InputError(f"There are {len(state)} unknowns, so give one {role} for each.")
        atoms: tuple[Any, ...] = ()
        if isinstance(prior, Distribution):
            prior, atoms = (
                prior.density,
                tuple(
                    (
                        sp.Tuple(*(as_expression(x, "atom") for x in point)),
                        as_expression(mass, "mass"),
                    )
                    for point, mass in prior.atoms.items()
                ),
            )
        if isinstance(prior, tuple | list):
            prior = sp.Mul(
                *(
                    density_of(p, x) if is_random(p) else p
                    for p, x in zip(prior, state, strict=True)
                )
            )
        if is_random(prior):
            raise InputError(
                "With several unknowns, give a joint density, or a tuple with one prior for each."
            )
        return cls(state, tuple(map(as_interval, domain)), as_expression(prior, "prior"), atoms)

    @property
    def expressions(self) -> list[sp.Basic]:
        return [self.density, *self.intervals]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> BoxBelief:
        intervals = tuple(interval.xreplace(mapping) for interval in self.intervals)
        return replace(self, density=self.density.xreplace(mapping), intervals=intervals)

    def model(self, route: Route, problem: Problem) -> BoxModel:
        return BoxModel(route, problem, self)

    def domain(self, problem: Problem) -> tuple[sp.Interval, ...]:
        return self.intervals

    def describe_domain(self, problem: Problem) -> Line:
        return joined((Line(Math(interval)) for interval in self.intervals), " × ")


class BoxModel(Model):
    def __init__(self, route: Route, problem: Problem, belief: BoxBelief) -> None:
        super().__init__(route, problem)
        if any(interval.free_symbols & set(belief.variables) for interval in belief.intervals):
            raise InputError(
                "The domain must be a box. Cut the prior to another shape with Piecewise."
            )
        self._belief, self._density = belief, belief.density
        ends = [(number(route, i.start), number(route, i.end)) for i in belief.intervals]
        self._box = Box(
            route, belief.variables, ends, (belief.density, belief.density * problem.likelihood)
        )

    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Field:
        refuse_table(given, role)
        return Field(
            self._box,
            given.xreplace({s: self._box.symbol_for(x) for s, x in (fixed or {}).items()}),
        )

    @cached_property
    def raw_prior(self) -> BoxMeasure:
        return BoxMeasure(Field(self._box, self._density), self._belief.atoms)

    def check_signs(self) -> None:
        for expression, role in ((self._density, "prior"), (self.problem.likelihood, "likelihood")):
            if (point := self._box.where_not_positive(expression)) is not None:
                raise InputError(
                    f"The {role} is negative or undefined at {self.shown(point)}. "
                    "Restrict the states with domain=, or make it 0 there with Piecewise."
                )

    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        masses = self._box.sampled(self._density * self.problem.likelihood, with_volumes=True)
        return dict(zip(self._belief.variables, self._box.points, strict=True)), masses.values

    def shown(self, *places: Any) -> str:
        points = [self._box.points[:, p] if np.ndim(p) == 0 else p for p in places]
        return "; ".join(
            ", ".join(f"{s} = {x:.4g}" for s, x in zip(self._belief.variables, point, strict=True))
            for point in points
        )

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
