"""What every kind of belief provides, so that thresholds and rules are written once.

A `Belief` is what the user wrote, in SymPy. Its `Model` is the same thing on one route.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles.branch_and_bound import WeightedBoxes
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.functions.protocols import Function, Measure, State, Subset
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NotIntegrableError, Route
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Reach, Scope, at_least_zero
from symrob.decision.beliefs.panels import Panel, Prior, Witness
from symrob.decision.beliefs.priors.distributions import Distribution, Pairs
from symrob.decision.expressions import Written
from symrob.display.printing import Line, plain
from symrob.errors import DivergenceError, InputError
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

Fixed = Mapping[sp.Symbol, Number]
Columns = dict[sp.Symbol, Floats]
type Domain = sp.Set | Sequence[Hashable]


class Part(NamedTuple):
    """Mass spread evenly from `lower` to `upper`, or at one state if they are the same object."""

    mass: Number
    lower: State
    upper: State


class Change(NamedTuple):
    """A prior made from π, as `PriorClass.worst` returns it.

    Parameters
    ----------
    factors : sequence of (subset, number)
        π is multiplied by the number on each of these disjoint subsets, such as
        `f.signs.where(-1)`.
    added : number
        This much mass is then put where f is lowest.
    tilt : (rate, total), optional
        In place of `factors`, π is multiplied by exp(-rate * f) / total.
    """

    factors: Sequence[tuple[Subset, Number]] = ()
    added: Number = 0
    tilt: tuple[Number, Number] | None = None


class WorstPrior(NamedTuple):
    """The `change` that lowers the mean of f, with the added mass placed in `parts`."""

    change: Change
    parts: list[Part]
    f: Function
    written: Written  # f in SymPy


def shown(route: Route, *numbers: Number) -> str:
    """Numbers for a message."""
    return ", ".join(plain(route.sketch(x)) for x in numbers)


@contextmanager
def converging(route: Route, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except NotIntegrableError as error:
        is_placed = not (isinstance(error.point, float) and math.isnan(error.point))
        place = shown(route, error.point) if is_placed else "a pole or in a tail"
        raise DivergenceError(f"{what} diverges at {place}. {remedy}") from None


def refuse_table(given: Written, role: str) -> sp.Expr:
    if isinstance(given, dict):
        raise InputError(
            f"The {role} is a table, which needs finitely many states. Give an expression."
        )
    return given


@dataclass(frozen=True, eq=False)
class Belief(ABC):
    """A prior and a likelihood on a state space. `variables` are the symbols of the states."""

    variables: tuple[sp.Symbol, ...]
    likelihood: Written = field(default=sp.S.One, kw_only=True)
    as_given: bool = field(default=False, kw_only=True)  # A witness is not to be normalised.

    reach: ClassVar[Reach] = Reach()
    noun: ClassVar[str] = "prior probability"

    @abstractmethod
    def on(self, route: Route) -> Model:
        """Its one model on this route."""

    # As it is written

    @property
    def state(self) -> sp.Symbol:
        """The state's symbol, a tuple of several, or None."""
        return self.variables[0] if len(self.variables) == 1 else self.variables or None

    @property
    @abstractmethod
    def expressions(self) -> list[sp.Basic]:
        """Those of the prior and the domain."""

    @abstractmethod
    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> Self:
        """With symbols replaced in its `expressions`."""

    @abstractmethod
    def domain(self, scope: Scope) -> Domain:
        """The state space, for the user."""

    @abstractmethod
    def describe_domain(self, domain: Domain) -> Line: ...

    def expression(self, given: object, role: str) -> sp.Expr:
        """What a user wrote for a function of the state."""
        return as_expression(given, role)

    def reach_with(self, parts: Sequence[sp.Basic]) -> Reach:
        """How far a problem with these expressions can be taken."""
        return self.reach

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        """The expressions in which the prior is linear, and the others."""
        return [], self.expressions

    @property
    def probabilities(self) -> list[sp.Expr]:
        """The entries of the prior's and the likelihood's tables, none of which may be negative."""
        return []

    @property
    def requirements(self) -> Boolean:
        symbolic = [p for p in self.probabilities if p.free_symbols]
        found = sp.And(*map(at_least_zero, symbolic))
        if found == sp.false:
            raise InputError(f"One of {symbolic} is negative for all values. Make each at least 0.")
        return found

    @property
    def listed_states(self) -> tuple[Hashable, ...]:
        """The states, if they are few enough for tables to be written over them."""
        return ()

    def tabulated(self, given: Written, role: str = "table") -> list[sp.Expr]:
        """An expression or a table, as one expression for each of the `listed_states`."""
        return [refuse_table(given, role) for _ in self.listed_states]

    @property
    def on_line(self) -> Belief:
        """The same belief as a `LineBelief`."""
        raise InputError(
            "This needs a single state that is a real number. For utilities, use "
            "SupNorm(per_action=True)."
        )

    def replacement(self, prior: object) -> object:
        """What `Problem` must be given for another prior on these states."""
        return prior

    # The worst prior, for the user

    def witness(self, worst: Formula[WorstPrior], scope: Scope) -> Prior:
        return scope.evaluate(lambda route: self.on(route).changed(worst(route)))

    def _written(self, worst: Formula[WorstPrior], route: Route) -> tuple[sp.Expr, Pairs]:
        """The worst prior's density and atoms, for a belief that has both."""
        found = self.on(route).changed(worst(route))
        assert isinstance(found, Distribution)
        return found.density, tuple(found.atoms.items())

    def moved(
        self, sources: Formula[Sequence[State]], scope: Scope
    ) -> Region | Sequence[State] | None:
        """The states that lose mass. `sources` gives them as `Model.sources` does."""
        return scope.evaluate(sources)

    def origin(self, sources: Formula[Sequence[State]], scope: Scope) -> Line:
        """The same in words that start with "from", or nothing if that would not help."""
        return Line()

    @abstractmethod
    def panels(self, witness: Witness) -> list[Panel]:
        """The plots of the most sensitive inputs against the stated ones."""


class Model(ABC):
    """A belief on one route: the prior π, the likelihood l and the weight w = l π."""

    improper_part = "The prior"  # for a message

    def __init__(self, route: Route, belief: Belief) -> None:
        self.route, self.belief, self.state = route, belief, belief.state

    @abstractmethod
    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> Function:
        """An expression, or a table of them, as a function on the state space."""

    @property
    @abstractmethod
    def raw_prior(self) -> Measure:
        """The prior up to a constant."""

    @abstractmethod
    def check_signs(self) -> None:
        """Raise if the prior or the likelihood is negative somewhere."""

    @abstractmethod
    def changed(self, worst: WorstPrior) -> Prior:
        """The changed prior, for the user."""

    @abstractmethod
    def shown(self, *places: State) -> str:
        """States, for a message."""

    @abstractmethod
    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        """Many states, and masses in proportion to the posterior's."""

    def scenarios(self, count: int) -> Columns:
        """Equally likely states that represent the posterior."""
        states, masses = self.posterior_in_doubles()
        chosen = np.searchsorted(np.cumsum(masses), (np.arange(count) + 0.5) / count * masses.sum())
        return {
            symbol: values[np.minimum(chosen, len(masses) - 1)] for symbol, values in states.items()
        }

    def posterior_boxes(self, functions: Sequence[sp.Expr]) -> WeightedBoxes:
        """Points or small boxes that hold the posterior, on which to bound these functions."""
        states, masses = self.posterior_in_doubles()
        held, used = masses > 0, sp.Tuple(*functions).free_symbols
        boxes = {symbol: Enclosure.at(x[held]) for symbol, x in states.items() if symbol in used}
        return WeightedBoxes(boxes, masses[held] / masses.sum())

    def sharp_states(self, near: Columns) -> list[Fixed]:
        """Where the posterior has an atom or a kink. Only those in the boxes `near` are needed."""
        return []

    @property
    def listed_posterior(self) -> list[Number]:
        """The posterior probability of each of the belief's `listed_states`."""
        return []

    def interior(self, f: Function) -> Function:
        """f without its values at the open ends of the domain."""
        return f

    def sources(self, subsets: list[Subset]) -> Sequence[State]:
        """The states in the subsets, if they can be listed."""
        return ()

    def destination(self, part: Part, digits: int) -> str:
        """Where added mass lies, in words."""
        return f"to {self.shown(part.lower)}"

    @cached_property
    def likelihood(self) -> Function:
        return self.function(self.belief.likelihood, "likelihood")

    @cached_property
    def is_proper(self) -> bool:
        try:
            self.raw_prior.check_convergence()
        except NotIntegrableError:
            return False
        return True

    @cached_property
    def normaliser(self) -> Number:
        """The prior's total mass, or 1 if that is infinite or the prior is to be used as given."""
        if self.belief.as_given or not self.is_proper:
            return self.route.atom(sp.S.One)
        with self.route.step(
            "The prior was given up to a constant, which is its total mass Z."
        ) as step:
            step.shows("Z", total := self.raw_prior.mass())
        return total

    @cached_property
    def prior(self) -> Measure:
        return self.raw_prior.divided(self.normaliser)

    @cached_property
    def weight(self) -> Measure:
        """l π, up to the normaliser."""
        return self.raw_prior.weighted(self.likelihood)

    @cached_property
    def evidence(self) -> Number:
        """∫ l π, up to the normaliser."""
        reason = "The evidence D is the integral of the likelihood times the prior."
        with self._converging_evidence(), self.route.step(reason) as step:
            step.shows("D", total := self.weight.mass())
        return total

    def _converging_evidence(self) -> AbstractContextManager[None]:
        remedy = "The posterior must be proper: use a proper prior, or a narrower domain."
        return converging(self.route, "The integral of the likelihood times the prior", remedy)

    def converging(self, what: str) -> AbstractContextManager[None]:
        remedy = "Use a prior with lighter tails, a bounded utility or a narrower domain."
        return converging(self.route, what, remedy)

    def posterior_mean(self, f: Function, what: str) -> Number:
        reason = f"{what} is an integral against the likelihood times the prior, over D."
        with self.converging(what), self.route.step(reason) as step:
            step.shows("U", total := self.weight.integral(f))
            step.shows("T", mean := total / self.evidence, "U / D")
        return mean

    def check(self) -> None:
        self.check_signs()
        if self.raw_prior.is_null:
            raise InputError(
                "The prior is 0 on the whole domain. Check its support and the domain."
            )
        if self.weight.is_null:
            raise InputError(
                "The evidence is zero: the likelihood vanishes wherever the prior has mass. "
                "Check the data, or widen the prior's support."
            )
        with self._converging_evidence():
            self.weight.check_convergence()
