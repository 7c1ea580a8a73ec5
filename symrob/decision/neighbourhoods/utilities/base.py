"""What a class of utilities provides, and what is built on that once for all of them."""

from abc import abstractmethod

from symrob.calculus.number import Number
from symrob.decision.comparison import Comparison
from symrob.decision.expressions import Written
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood


class UtilityClass(Neighbourhood):
    """A class of utilities around u that grows with its size."""

    perturbs_utility = True

    @abstractmethod
    def lower(self, comparison: Comparison, size: Number) -> Number:
        """The infimum of the margin over the class."""

    @abstractmethod
    def worst(self, comparison: Comparison, size: Number) -> Written:
        """The utility that attains it, as the problem would take it."""

    @abstractmethod
    def threshold(self, comparison: Comparison) -> Number:
        """The size at which the lower margin is 0."""

    def at_size(self, comparison: Comparison, size: Number) -> LeastFavourable:
        return LeastFavourableUtility(comparison, size, self)

    def at_threshold(self, comparison: Comparison) -> LeastFavourable:
        return self.at_size(comparison, self.threshold(comparison))


class LeastFavourableUtility(LeastFavourable):
    def __init__(self, comparison: Comparison, size: Number, family: UtilityClass) -> None:
        super().__init__(comparison, size)
        self._family = family

    @property
    def margin(self) -> Number:
        return self._family.lower(self.comparison, self.size)

    def utility(self) -> Written:
        return self._family.worst(self.comparison, self.size)
