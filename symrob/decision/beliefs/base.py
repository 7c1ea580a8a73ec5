"""What every kind of belief provides, so that thresholds and rules are written once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError, Route
from symrob.calculus.values.assumptions import at_least_zero
from symrob.calculus.values.scope import Reach
from symrob.display.printing import Line, plain
from symrob.errors import DivergenceError, InputError

if TYPE_CHECKING:
    from symrob.decision.problem import Problem

Function = Any  # a Piecewise, a Table or a BoxFunction
Distributed = Any  # a LineMeasure, PointMasses or a BoxMeasure


class Part(NamedTuple):
    """Mass spread evenly from `lower` to `upper`, or at one state if they are the same object."""

    mass: Number
    lower: Any
    upper: Any


class Change(NamedTuple):
    """A prior made from π.

    It is multiplied by a factor on each of some disjoint subsets, or by exp(-rate * f) / total if
    there is a `tilt` = (rate, total). Then the mass `added` goes where f is lowest.
    """

    factors: Sequence[tuple[Any, Number]] = ()
    added: Number = 0
    tilt: tuple[Number, Number] | None = None


def shown(route: Route, *numbers: Number) -> str:
    """Numbers for a message."""
    return ", ".join(plain(route.sketch(x)) for x in numbers)


@contextmanager
def converging(route: Route, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except NotIntegrableError as error:
        raise DivergenceError(f"{what} diverges at {shown(route, error.point)}. {remedy}") from None


class Belief(ABC):
    """A prior and its state space, as given. `variables` are the symbols that stand for states."""

    variables: tuple[sp.Symbol, ...] = ()
    reach = Reach()
    noun = "prior probability"

    @property
    @abstractmethod
    def expressions(self) -> list[sp.Basic]: ...

    @abstractmethod
    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> Belief: ...

    @abstractmethod
    def model(self, route: Route, problem: Problem) -> Model: ...

    @abstractmethod
    def domain(self, problem: Problem) -> Any:
        """The state space, for the user."""

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        """The expressions in which the prior is linear, and the others."""
        return [], self.expressions

    def probabilities(self, likelihood: Any) -> list[sp.Expr]:
        """The entries of the prior's and the likelihood's tables, none of which may be negative."""
        return []

    def requirements(self, likelihood: Any) -> Boolean:
        symbolic = [p for p in self.probabilities(likelihood) if p.free_symbols]
        found = sp.And(*map(at_least_zero, symbolic))
        if found == sp.false:
            raise InputError(f"One of {symbolic} is negative for all values. Make each at least 0.")
        return found

    def describe_domain(self, problem: Problem) -> Line:
        return Line(str(problem.domain))


def model_of(route: Route, problem: Problem) -> Model:
    return route.once(_model, problem)


def _model(route: Route, problem: Problem) -> Model:
    return problem.belief.model(route, problem)


class Model(ABC):
    """A belief on one route: the prior π, the likelihood l and the weight w = l π."""

    open_ends = (False, False)
    has_atoms = True

    def __init__(self, route: Route, problem: Problem) -> None:
        self.route = route
        self.problem = problem
        self.state = problem.state

    @abstractmethod
    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Function:
        """An expression, or a table of them, as a function on the state space."""

    @property
    @abstractmethod
    def raw_prior(self) -> Distributed:
        """The prior up to a constant."""

    @abstractmethod
    def check_signs(self) -> None:
        """Raise if the prior or the likelihood is negative somewhere."""

    @abstractmethod
    def changed(self, change: Change, parts: list[Part], f: Function, written: Any) -> Any:
        """The changed prior, for the user. `written` is f as SymPy, where it can be."""

    @abstractmethod
    def shown(self, *places: Any) -> str:
        """States, for a message."""

    def scenarios(self, count: int) -> dict[sp.Symbol, Any]:
        """Equally likely states that represent the posterior, as an array for each variable."""
        states, masses = self.posterior_in_doubles()
        chosen = np.searchsorted(np.cumsum(masses), (np.arange(count) + 0.5) / count * masses.sum())
        return {
            symbol: values[np.minimum(chosen, len(masses) - 1)] for symbol, values in states.items()
        }

    @abstractmethod
    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        """Many states, and masses in proportion to the posterior's."""

    def interior(self, f: Function) -> Function:
        """f without its values at the open ends of the domain."""
        return f

    def sources(self, subsets: list[Any]) -> Any:
        """The states in the subsets, for the user."""
        return None

    @property
    def on_line(self) -> Any:
        """The same problem with its states on the real line."""
        raise InputError(
            "This needs a single state that is a real number. For utilities, use "
            "SupNorm(per_action=True)."
        )

    @cached_property
    def likelihood(self) -> Function:
        return self.function(self.problem.likelihood, "likelihood")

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
        as_given = self.problem.prior_as_given or not self.is_proper
        if as_given:
            return self.route.atom(sp.S.One)
        with self.route.step(
            "The prior was given up to a constant, which is its total mass Z."
        ) as step:
            step.shows("Z", total := self.raw_prior.mass())
        return total

    @cached_property
    def prior(self) -> Distributed:
        return self.raw_prior.divided(self.normaliser)

    @cached_property
    def weight(self) -> Distributed:
        """l π, up to the normaliser."""
        return self.raw_prior.weighted(self.likelihood)

    @cached_property
    def evidence(self) -> Number:
        """∫ l π, up to the normaliser."""
        reason = "The evidence D is the integral of the likelihood times the prior."
        with self._converging_evidence(), self.route.step(reason) as step:
            step.shows("D", total := self.weight.mass())
        return total

    def _converging_evidence(self) -> Any:
        remedy = "The posterior must be proper: use a proper prior, or a narrower domain."
        return converging(self.route, "The integral of the likelihood times the prior", remedy)

    def converging(self, what: str) -> Any:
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


def refuse_table(given: Any, role: str) -> None:
    if isinstance(given, dict):
        raise InputError(
            f"The {role} is a table, which needs finitely many states. Give an expression."
        )
