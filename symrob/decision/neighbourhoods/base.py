"""What every neighbourhood of the utility, the prior or both provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import sympy as sp

from symrob.calculus.functions.protocols import State
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Reach
from symrob.decision.beliefs.base import Change, Part, WorstPrior
from symrob.decision.comparison import Comparison, Pair
from symrob.decision.expressions import Written, mapped
from symrob.display.printing import Displayed, Line
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression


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
    def moved(self) -> Sequence[State]:
        """Where the worst prior takes mass from."""
        lowered = [
            subset for subset, factor in self.change.factors if self.route.compare(factor, 1) < 0
        ]
        return self.comparison.model.sources(lowered)

    def utility(self) -> Written:
        """The worst utility, as the problem would take it."""
        return mapped(self.comparison.pair.problem.utility, self.route.substituted)

    def prior(self) -> WorstPrior:
        written = mapped(self.comparison.pair.psi, self.route.substituted)
        return WorstPrior(self.change, self.parts, self.psi, written)


class Neighbourhood(Displayed):
    """A family of inputs around the stated ones, which grows with its size."""

    sizes: tuple[sp.Expr, sp.Expr] = (sp.S.Zero, sp.oo)
    perturbs_prior = perturbs_utility = False
    reach: Reach | None = None  # if it is less than the problem's own

    def __init_subclass__(cls) -> None:
        if isinstance(cls.sizes, tuple):  # Users write (0, 1), or math.inf.
            cls.sizes = as_expression(cls.sizes[0], "size"), as_expression(cls.sizes[1], "size")

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set()

    def accept(self, pair: Pair) -> None:
        """Raise if this kind of problem does not suit the neighbourhood."""

    def check(self, comparison: Comparison) -> None:
        """Raise if the problem's numbers do not suit the neighbourhood."""

    def check_size(self, route: Route, size: sp.Expr) -> None:
        value, (least, most) = number(route, size), map(route.atom, self.sizes)
        if (
            route.is_infinite(value)
            or route.compare(value, least) < 0
            or route.compare(value, most) > 0
        ):
            raise InputError(
                f"The size {size} is out of range for '{self}'. It must be finite, and between "
                f"{self.sizes[0]} and {self.sizes[1]}."
            )

    @abstractmethod
    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable: ...

    @abstractmethod
    def at_threshold(self, comparison: Comparison) -> LeastFavourable:
        """The worst at the least size that can reverse the ranking."""

    @abstractmethod
    def describe(self, size: sp.Expr, noun: str) -> Line:
        """What has to be wrong, to follow the word "unless". `noun` names the belief."""
