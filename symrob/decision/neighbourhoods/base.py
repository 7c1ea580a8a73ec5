"""What every neighbourhood of the utility, the prior or both provides."""

from abc import ABC, abstractmethod
from typing import Any

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.values.scope import Reach
from symrob.decision.beliefs.base import Change, Part
from symrob.decision.comparison import Comparison, Pair
from symrob.display.printing import Displayed, Line


class LeastFavourable(ABC):
    """The worst that a neighbourhood can do to a comparison, at one size and on one route."""

    def __init__(self, comparison: Comparison, size: Number) -> None:
        self.comparison = comparison
        self.route = comparison.route
        self.size = size
        self.psi = comparison.psi

    @property
    @abstractmethod
    def margin(self) -> Number:
        """The infimum of the margin over the neighbourhood."""

    @property
    def attained(self) -> bool:
        return not self.route.is_infinite(self.size)

    @property
    def change(self) -> Change:
        """How the worst prior differs from the stated one."""
        return Change()

    @property
    def parts(self) -> list[Part]:
        """Where the worst prior adds mass."""
        return []

    @property
    def moved(self) -> Any:
        """Where the worst prior takes mass from."""
        lowered = [
            subset for subset, factor in self.change.factors if self.route.compare(factor, 1) < 0
        ]
        return self.comparison.model.sources(lowered)

    def utility(self) -> Any:
        """The worst utility, as the problem would take it."""
        return self.route.substituted(self.comparison.pair.problem.utility)

    def prior(self) -> Any:
        """The worst prior."""
        written = self.route.substituted(self.comparison.pair.psi)
        return self.comparison.model.changed(self.change, self.parts, self.psi, written)


class Neighbourhood(Displayed):
    """A family of inputs around the stated ones, which grows with its size."""

    sizes: tuple[sp.Expr, sp.Expr] = (sp.S.Zero, sp.oo)
    perturbs: tuple[str, ...] = ("prior",)
    reach: Reach | None = None  # if it is less than the problem's own

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set()

    def accept(self, pair: Pair) -> None:
        """Raise if this kind of problem does not suit the neighbourhood."""

    def check(self, comparison: Comparison) -> None:
        """Raise if the problem's numbers do not suit the neighbourhood."""

    @abstractmethod
    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable: ...

    @abstractmethod
    def at_threshold(self, comparison: Comparison) -> LeastFavourable:
        """The worst at the least size that can reverse the ranking."""

    @abstractmethod
    def describe(self, size: Any, noun: str) -> Line:
        """What has to be wrong, to follow the word "unless". `noun` names the belief."""
