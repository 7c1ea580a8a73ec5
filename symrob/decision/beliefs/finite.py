"""Finitely many states, in exact arithmetic."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
import sympy as sp

from symrob.calculus.functions.protocols import Function, Subset
from symrob.calculus.functions.splitting import number, point_value
from symrob.calculus.functions.tables import PointMasses, Table, mask_of, no_locations
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import Belief, Columns, Domain, Fixed, Model, WorstPrior
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.beliefs.panels import Panel, Witness
from symrob.decision.beliefs.payoffs import by_state, listed, state_key
from symrob.decision.beliefs.priors.distributions import Distribution, check_probabilities
from symrob.decision.expressions import Written
from symrob.display.plots import paired_bars
from symrob.display.printing import Line, joined
from symrob.errors import InputError
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

_NAMED_SOURCES = 5  # More would crowd a sentence.


@dataclass(frozen=True, eq=False)
class FiniteBelief(Belief):
    states: tuple[Hashable, ...] = ()
    masses: tuple[sp.Expr, ...] = ()
    shares: tuple[sp.Expr, ...] = ()  # that were pooled into the masses, and may not be negative

    @classmethod
    def of(
        cls,
        prior: Distribution | Mapping[Hashable, object],
        state: sp.Symbol | None,
        domain: Iterable[Hashable] | None,
    ) -> FiniteBelief:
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
        numbers = (state for state in self.states if isinstance(state, sp.Expr))
        return [*self.masses, *self.shares, *numbers]

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        return list(self.masses), self.expressions[len(self.masses) + len(self.shares) :]

    @property
    def probabilities(self) -> list[sp.Expr]:
        return [*self.masses, *self.shares, *self.tabulated(self.likelihood, "likelihood")]

    @property
    def listed_states(self) -> tuple[Hashable, ...]:
        return self.states

    def tabulated(self, given: Written, role: str = "table") -> list[sp.Expr]:
        keys = [state_key(state) for state in self.states]
        if not isinstance(given, dict):
            entries = [given] * len(keys)
        else:
            table = {state_key(state): entry for state, entry in given.items()}
            if odd := table.keys() ^ set(keys):
                label = next(x for x in (*given, *self.states) if state_key(x) in odd)
                raise InputError(
                    f"The {role} and the prior must list the same states, but {label!r} is in "
                    "only one."
                )
            entries = [table[key] for key in keys]
        for key, entry in zip(keys, entries, strict=True):
            if entry.has(*self.variables) and not isinstance(key, sp.Expr):
                raise InputError(
                    f"The state {key!r} is not a number. Give the {role} as {{state: value}}."
                )
        return [entry.xreplace(self._at(key)) for key, entry in zip(keys, entries, strict=True)]

    def _at(self, key: Hashable) -> dict[sp.Basic, object]:
        """What to put into an expression at a state. To SymPy, 1 is not equal to True."""
        return dict.fromkeys(self.variables, key) | {
            relation(symbol, truth, evaluate=False): relation(key, int(truth))
            for symbol in self.variables * (key in (0, 1))
            for relation, truth in product((sp.Eq, sp.Ne), (True, False))
        }

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> FiniteBelief:
        masses, shares = (
            tuple(x.xreplace(mapping) for x in xs) for xs in (self.masses, self.shares)
        )
        return replace(self, masses=masses, shares=shares)

    def on(self, route: Route) -> FiniteModel:
        return route.once(FiniteModel, self)

    @property
    def are_numbers(self) -> bool:
        return all(isinstance(state_key(state), sp.Expr) for state in self.states)

    @cached_property
    def on_line(self) -> Belief:
        if self.state is None or isinstance(self.likelihood, dict) or not self.are_numbers:
            return super().on_line
        keys = [state_key(state) for state in self.states]
        return LineBelief(
            self.variables,
            sp.Interval(sp.Min(*keys), sp.Max(*keys)) if len(keys) > 1 else None,
            atoms=tuple(zip(keys, self.masses, strict=True)),
            likelihood=self.likelihood,
            as_given=self.as_given,
        )

    def domain(self, scope: Scope) -> tuple[Hashable, ...]:
        return self.states

    def describe_domain(self, domain: Domain) -> Line:
        return Line("{" + listed(self.states) + "}")

    def replacement(self, prior: object) -> object:
        return by_state(prior, self.states, "prior")

    def witness(self, worst: Formula[WorstPrior], scope: Scope) -> Distribution:
        def masses(route: Route) -> sp.Tuple:
            return sp.Tuple(*self.on(route).changed(worst(route)).atoms.values())

        found = as_sympy(masses, scope, closed=True)
        return Distribution(atoms=dict(zip(self.states, found, strict=True)))

    def origin(self, sources: Formula[Sequence[Hashable]], scope: Scope) -> Line:
        moved = scope.evaluate(sources)
        if len(moved) == len(self.states) or len(moved) > _NAMED_SOURCES:
            return Line()
        return Line("from ", joined((Line(str(state)) for state in moved), " and "), " ")

    def panels(self, witness: Witness) -> list[Panel]:
        def heights(*rows: Iterable[sp.Expr]) -> Floats:
            return np.array(
                [sp.Tuple(*row).xreplace(witness.scope.bindings) for row in rows], float
            )

        draw = partial(paired_bars, names=list(map(str, self.states)))
        if isinstance(witness.prior, Distribution):
            masses = heights(self.masses, witness.prior.atoms.values())
            shares = masses / masses.sum(axis=1, keepdims=True)
            return [partial(draw, heights=shares, y_label=self.noun)]
        payoffs = heights(*map(self.tabulated, witness.utilities or ()))
        return [partial(draw, heights=payoffs, y_label=witness.utility_name)]


class TableModel(Model):
    """What finite states and draws share."""

    likelihood: Table
    weight: PointMasses

    @property
    @abstractmethod
    def masses(self) -> Table: ...

    @cached_property
    def raw_prior(self) -> PointMasses:
        return PointMasses(self.masses, locate=self._locations)

    def _locations(self) -> Function:
        return no_locations()

    def check_signs(self) -> None:
        for f, role in ((self.masses, "prior"), (self.likelihood, "likelihood")):
            if len(negative := np.flatnonzero(f.signs.where(-1).mask)):
                raise InputError(
                    f"The {role} is negative at {self.shown(negative[0])}. Make it at least 0."
                )

    def changed_masses(self, worst: WorstPrior) -> Table:
        """The prior's masses after the change, before any is added."""
        (factors, _, tilt), f = worst.change, worst.f
        assert isinstance(f, Table)
        masses = self.masses.scaled(1 / self.normaliser)
        for subset, factor in factors:
            masses += masses.masked(subset).scaled(factor - 1)
        return masses * f.scaled(-tilt[0]).exp().scaled(1 / tilt[1]) if tilt else masses


class FiniteModel(TableModel):
    belief: FiniteBelief

    @cached_property
    def masses(self) -> Table:
        return Table(self.route, [number(self.route, mass) for mass in self.belief.masses])

    def check_signs(self) -> None:
        for share in self.belief.shares:
            if self.route.sign(number(self.route, share)) < 0:
                raise InputError(f"The mixture's weight {share} is negative. Make it at least 0.")
        super().check_signs()

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> Table:
        values = []
        for state, entry in zip(
            self.belief.states, self.belief.tabulated(given, role), strict=True
        ):
            if (value := point_value(self.route, entry, fixed or {})) is None:
                raise InputError(
                    f"The {role} is not a real number at the state {state}. Define it there."
                )
            values.append(value)
        return Table(self.route, values)

    def _locations(self) -> Function:
        if not self.belief.are_numbers:
            return no_locations()
        return Table(self.route, [number(self.route, state_key(x)) for x in self.belief.states])

    def shown(self, *places: int) -> str:
        return listed([self.belief.states[index] for index in places])

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        states = {symbol: np.array(self.belief.states, float) for symbol in self.belief.variables}
        return states, np.array([float(mass) for mass in self.listed_posterior])

    @property
    def listed_posterior(self) -> list[Number]:
        return [mass / self.evidence for mass in self.weight.masses.values]

    def sharp_states(self, near: Columns) -> list[Fixed]:
        chosen = np.isin(np.array(self.belief.states, float), near[self.state])
        return [{self.state: x} for x in self.function(self.state, "state").values[chosen]]

    def sources(self, subsets: list[Subset]) -> list[Hashable]:
        held = self.masses.signs.where(1).mask & np.any(list(map(mask_of, subsets)), axis=0)
        return [self.belief.states[index] for index in np.flatnonzero(held)]

    def changed(self, worst: WorstPrior) -> Distribution:
        masses = list(self.changed_masses(worst).values)
        for mass, index, _ in worst.parts:
            masses[index] += mass
        written = map(self.route.express, masses)
        return Distribution(atoms=dict(zip(self.belief.states, written, strict=True)))
