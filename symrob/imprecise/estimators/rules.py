"""The five rules that turn an imprecise risk into an estimate (Cattaneo, 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from symrob.errors import InputError
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Risk, Side
from symrob.inputs.columns import Floats


class HasSets[Set](Protocol):
    """A `Risk`, whose sets are hulls in doubles, or a risk on a route, whose sets are exact."""

    def minimisers(self, side: Side) -> Set: ...
    def within_minimax(self) -> Set: ...
    def ordinary_estimates(self, undominated: bool) -> Set: ...


@dataclass(frozen=True)
class DecisionRule:
    """One point of the estimate minimises the risk's `side`. By default, all its points do."""

    name: ClassVar[str]
    meaning: ClassVar[str]
    side: ClassVar[Side]
    is_optimum: ClassVar[bool] = True

    def __str__(self) -> str:
        return self.name.replace("_", " ")

    def estimate[Set](self, risk: HasSets[Set]) -> Set:
        return risk.minimisers(self.side)

    def admits(self, risk: Risk, point: Floats) -> bool:
        """Where the set is no optimum, it is enough that the point's best case reaches that."""
        (best, least), side = risk.minimum(self.side), self.side if self.is_optimum else LOWER
        slack = 1e-9 * abs(least) + 1e-14 + risk.rounding(best, side)
        return bool(risk.at(point, side) <= least + slack)


class Minimax(DecisionRule):
    name, side = "minimax", UPPER
    meaning = "It makes the worst compatible data fit as well as they can."


class Minimin(DecisionRule):
    name, side = "minimin", LOWER
    meaning = "It is the best fit that any compatible data allow."


class IntervalDominance(DecisionRule):
    name, side, is_optimum = "interval_dominance", UPPER, False
    meaning = "It holds the values whose best case reaches the minimax risk."

    def estimate[Set](self, risk: HasSets[Set]) -> Set:
        return risk.within_minimax()


class Dominance(DecisionRule):
    name, side, is_optimum = "dominance", MIDDLE, False
    meaning = "It holds the values that no other value beats for all compatible data."

    def estimate[Set](self, risk: HasSets[Set]) -> Set:
        return risk.ordinary_estimates(undominated=True)

    def admits(self, risk: Risk, point: Floats) -> bool:
        return risk.is_undominated(point)


class BlackBox(Dominance):
    """Its set lies within that of dominance, whose test of a point it shares."""

    name = "black_box"
    meaning = "It holds the ordinary estimates from all compatible data."

    def estimate[Set](self, risk: HasSets[Set]) -> Set:
        return risk.ordinary_estimates(undominated=False)


_ALL = (Minimax(), Minimin(), Dominance(), IntervalDominance(), BlackBox())
RULES = tuple(rule.name for rule in _ALL)


def as_rule(name: object, among: Sequence[DecisionRule] = _ALL) -> DecisionRule:
    known = {rule.name: rule for rule in among}
    if not (isinstance(name, str) and name in known):
        raise InputError(
            f"The rule must be one of {', '.join(map(repr, known))}, not {name!r}. They answer "
            "different questions, so there is no default."
        )
    return known[name]
