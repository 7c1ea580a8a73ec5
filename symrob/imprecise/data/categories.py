"""Counts of categories, some known only as sets: the distributions that they allow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import sympy as sp

from symrob.errors import InputError

MAX_CATEGORIES = 10  # The searches run over all subsets of them.

Group = frozenset[Hashable]
Mass: TypeAlias = sp.Expr | float  # a share or a probability, exact or in doubles
Log = Callable[[Mass], Mass]  # SymPy's or NumPy's


def groups_of(
    counts: Mapping[Hashable, sp.Expr], categories: tuple[Hashable, ...]
) -> dict[Group, sp.Expr]:
    """The counts by set of categories. The key None is a missing value."""
    found: dict[Group, sp.Expr] = {}
    for key, count in counts.items():
        if key in categories or not isinstance(key, tuple | frozenset | None):
            group = frozenset([key])
        else:
            group = frozenset(categories if key is None else key)
        if not group or not group <= set(categories):
            raise InputError(
                f"The counts have {key!r}, which is not among the model's categories: "
                f"{', '.join(map(str, categories))}."
            )
        found[group] = found.get(group, 0) + count
    return found


@dataclass(frozen=True, eq=False)
class Compatible:
    """All distributions that share out each set's mass among its categories."""

    categories: tuple[Hashable, ...]
    shares: dict[Group, Mass]

    def _mass(self, block: Group, done: Group) -> Mass:
        """That of the sets which meet the block, and have no member outside it and `done`."""
        allowed = block | done
        return sum(m for group, m in self.shares.items() if group <= allowed and group & block)

    def vertices(self) -> list[tuple[Mass, ...]]:
        """Each order of the categories gives one: a set's mass goes to its first member."""
        everything = frozenset(self.categories)
        layer: dict[Group, set[tuple[Mass, ...]]] = {everything: {(0,) * len(self.categories)}}
        for _ in self.categories:
            following: dict[Group, set[tuple[Mass, ...]]] = {}
            for left, points in layer.items():
                for k, category in enumerate(self.categories):
                    if category in left:
                        mass = self._mass(frozenset([category]), left)
                        extended = ((*p[:k], mass, *p[k + 1 :]) for p in points)
                        following.setdefault(left - {category}, set()).update(extended)
            layer = following
        return sorted(*layer.values(), key=str)

    def blocks(self, done: Group) -> Iterator[tuple[Group, Mass]]:
        """Each set of the remaining categories, largest first, with the mass it cannot shed."""
        left = [category for category in self.categories if category not in done]
        for size in range(len(left), 0, -1):
            for block in map(frozenset, combinations(left, size)):
                yield block, self._mass(block, done)


class Distance(ABC):
    """A sum over categories of `term(data's share, model's probability)`.

    The nearest compatible distribution is found block by block (Fujishige's decomposition). The
    most overloaded block comes first, and its mass is spread so that `load` is even within it.
    """

    is_quadratic = False

    @abstractmethod
    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        """That of a block of `size` categories, as a fraction with a positive denominator."""

    @abstractmethod
    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        """The sum of a block's terms, once its load is even."""

    def term(self, share: Mass, chance: Mass, log: Log) -> Mass:
        return self.of_block(share, chance, 1, log)

    def finish(self, total: Mass) -> Mass:
        """The distance, from the sum of all terms."""
        return total


class _Euclidean(Distance):
    is_quadratic = True

    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        return share - chance, size

    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        return (share - chance) ** 2 / size

    def finish(self, total: Mass) -> Mass:
        return sp.sqrt(total)


class _Divergence(Distance):
    def load(self, share: Mass, chance: Mass, size: int) -> tuple[Mass, Mass]:
        return share, chance

    def of_block(self, share: Mass, chance: Mass, size: int, log: Log) -> Mass:
        return 0 if share == 0 else share * (log(share) - log(chance))


DISTANCES = {"euclidean": _Euclidean(), "kl": _Divergence()}
