"""What every neighbourhood of the utility, the prior or both provides."""

from abc import ABC, abstractmethod
from typing import Any

import sympy as sp

from symrob.calculus.region import Span
from symrob.calculus.route import Number
from symrob.decision.contest import Contest, Pair
from symrob.decision.distributions import Distribution
from symrob.display.printing import Displayed, Line


class Attack(ABC):
    """The worst that a neighbourhood can do to a contest, at one size and on one route."""

    def __init__(self, contest: Contest, size: Number) -> None:
        self.contest = contest
        self.route = contest.route
        self.size = size
        self.psi = contest.psi

    @property
    @abstractmethod
    def margin(self) -> Number:
        """The infimum of the margin over the neighbourhood."""

    @property
    def attained(self) -> bool:
        return True

    @property
    def moved(self) -> list[Span]:
        """Where the worst prior takes mass from."""
        return []

    @property
    def targets(self) -> list[Number]:
        """Where the worst prior adds point masses."""
        return []

    def utility(self) -> Any:
        """The worst utility, as the problem would take it."""
        return self.route.substituted(self.contest.pair.problem.utility)

    def prior(self) -> Distribution:
        """The worst prior."""
        model, express = self.contest.model, self.route.express
        atoms = {express(x): express(mass / model.normaliser) for x, mass in model.raw_prior.atoms}
        return Distribution(model.density_expression(), atoms)


class Neighbourhood(Displayed):
    """A family of inputs around the stated ones, which grows with its size."""

    sizes: tuple[sp.Expr, sp.Expr] = (sp.S.Zero, sp.oo)
    least_digits = 15  # the fewest digits that may stand for one of its results as a float

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set()

    def accept(self, pair: Pair) -> None:
        """Raise if this kind of problem does not suit the neighbourhood."""

    def check(self, contest: Contest) -> None:
        """Raise if the problem's numbers do not suit the neighbourhood."""

    @abstractmethod
    def at_size(self, contest: Contest, size: Number) -> Attack: ...

    @abstractmethod
    def at_threshold(self, contest: Contest) -> Attack:
        """The attack at the least size that can reverse the ranking."""

    @abstractmethod
    def describe(self, size: Line) -> Line:
        """What has to be wrong, to follow the words "only if"."""
