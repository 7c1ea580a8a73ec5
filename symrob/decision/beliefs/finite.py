"""Finitely many states, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symrob.calculus.functions.splitting import number, point_value
from symrob.calculus.functions.tables import PointMasses, Table
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Belief, Change, Model, Part
from symrob.decision.beliefs.distributions import Distribution, check_probabilities
from symrob.decision.beliefs.line import LineBelief
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


def state_key(state: Any) -> Any:
    """Numbers are compared by value, and anything else is a name."""
    return (
        as_expression(state, "state")
        if isinstance(state, int | float | np.number | sp.Expr)
        else state
    )


@dataclass(frozen=True)
class FiniteBelief(Belief):
    variables: tuple[sp.Symbol, ...]
    states: tuple[Any, ...] = ()
    masses: tuple[sp.Expr, ...] = ()

    @classmethod
    def of(cls, prior: Any, state: sp.Symbol | None, domain: Any) -> FiniteBelief:
        given = prior.atoms if isinstance(prior, Distribution) else prior
        masses = {key: as_expression(p, f"probability of {key}") for key, p in given.items()}
        if not isinstance(prior, Distribution):
            check_probabilities(list(masses.values()), "prior probabilities")
        if (
            isinstance(domain, tuple)
            and len(domain) == 2
            and not {*map(state_key, masses)} <= {*map(state_key, domain)}
        ):
            raise InputError(
                "Here domain lists the states. To allow all states in a range, give a "
                "sympy.Interval."
            )
        known = {state_key(key) for key in masses}
        masses |= {key: sp.S.Zero for key in domain or () if state_key(key) not in known}
        return cls((state,) if state else (), tuple(masses), tuple(masses.values()))

    @property
    def expressions(self) -> list[sp.Basic]:
        return [*self.masses, *(state for state in self.states if isinstance(state, sp.Expr))]

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        return list(self.masses), self.expressions[len(self.masses) :]

    def probabilities(self, likelihood: Any) -> list[sp.Expr]:
        return [*self.masses, *self.tabulated(likelihood, "likelihood")]

    def tabulated(self, given: Any, role: str = "table") -> list[sp.Expr]:
        """An expression or a table, as one expression for each state."""
        keys = [state_key(state) for state in self.states]
        entries = [given] * len(keys)
        if isinstance(given, dict):
            table = {state_key(state): entry for state, entry in given.items()}
            if odd := table.keys() ^ set(keys):
                raise InputError(
                    f"The {role} and the prior must list the same states, but {odd.pop()} is in "
                    "only one."
                )
            entries = [table[key] for key in keys]
        for key, entry in zip(keys, entries, strict=True):
            if entry.has(*self.variables) and not isinstance(key, sp.Expr):
                raise InputError(
                    f"The state {key!r} is not a number. Give the {role} as {{state: value}}."
                )
        return [
            entry.xreplace(dict.fromkeys(self.variables, key))
            for key, entry in zip(keys, entries, strict=True)
        ]

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> FiniteBelief:
        return replace(self, masses=tuple(mass.xreplace(mapping) for mass in self.masses))

    def model(self, route: Route, problem: Problem) -> FiniteModel:
        return FiniteModel(route, problem, self)

    def domain(self, problem: Problem) -> tuple[Any, ...]:
        return self.states

    def describe_domain(self, problem: Problem) -> Line:
        return Line("{" + _listed(self.states) + "}")


def _listed(states: Any) -> str:
    return ", ".join(map(str, states[:8])) + f" and {len(states) - 8} more" * (len(states) > 8)


class TableModel(Model):
    """What finite states and draws share."""

    @property
    def masses(self) -> Table:
        raise NotImplementedError

    @cached_property
    def raw_prior(self) -> PointMasses:
        return PointMasses(self.masses)

    def check_signs(self) -> None:
        for f, role in ((self.masses, "prior"), (self.likelihood, "likelihood")):
            if len(negative := np.flatnonzero(f.signs.where(-1).mask)):
                raise InputError(
                    f"The {role} is negative at {self.shown(negative[0])}. Make it at least 0."
                )

    def changed_masses(self, change: Change, parts: list[Part], f: Table) -> Table:
        masses = self.masses.scaled(1 / self.normaliser)
        for subset, factor in change.factors:
            masses += masses.masked(subset).scaled(factor - 1)
        if change.tilt:
            masses *= f.scaled(-change.tilt[0]).exp().scaled(1 / change.tilt[1])
        return masses


class FiniteModel(TableModel):
    def __init__(self, route: Route, problem: Problem, belief: FiniteBelief) -> None:
        super().__init__(route, problem)
        self._belief, self._states = belief, belief.states

    @cached_property
    def masses(self) -> Table:
        return Table(self.route, [number(self.route, mass) for mass in self._belief.masses])

    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Table:
        route, values = self.route, []
        for state, entry in zip(self._states, self._belief.tabulated(given, role), strict=True):
            if (value := point_value(route, entry, fixed or {})) is None:
                raise InputError(
                    f"The {role} is not a real number at the state {state}. Define it there."
                )
            values.append(value)
        return Table(route, values)

    @cached_property
    def on_line(self) -> Any:
        if (
            self.state is None
            or isinstance(self.problem.likelihood, dict)
            or not all(isinstance(state_key(state), sp.Expr) for state in self._states)
        ):
            return super().on_line
        keys = [state_key(state) for state in self._states]
        atoms = tuple(zip(keys, self._belief.masses, strict=True))
        hull = sp.Interval(sp.Min(*keys), sp.Max(*keys)) if len(keys) > 1 else None
        return LineBelief((self.state,), hull, atoms=atoms).model(self.route, self.problem)

    def shown(self, *places: int) -> str:
        return _listed([self._states[index] for index in places])

    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        states = {
            symbol: np.array([float(x) for x in self._states]) for symbol in self._belief.variables
        }
        return states, np.array([float(mass / self.evidence) for mass in self.weight.masses.values])

    def sources(self, subsets: list[Any]) -> list[Any]:
        held = self.masses.signs.where(1).mask
        return [
            s
            for k, s in enumerate(self._states)
            if held[k] and any(subset.mask[k] for subset in subsets)
        ]

    def changed(self, change: Change, parts: list[Part], f: Table, written: Any) -> Distribution:
        masses = list(self.changed_masses(change, parts, f).values)
        for mass, index, _ in parts:
            masses[index] += mass
        return Distribution(
            atoms=dict(zip(self._states, map(self.route.express, masses), strict=True))
        )
