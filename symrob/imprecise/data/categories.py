"""Counts of categories, some known only as sets: the distributions that they allow."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import sympy as sp

from symrob.errors import InputError

MAX_CATEGORIES = 10

Group = frozenset[Any]


def groups_of(counts: Mapping[Any, Any], categories: tuple[Any, ...]) -> dict[Group, Any]:
    """The counts by set of categories. The key None is a missing value."""
    found: dict[Group, Any] = {}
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

    categories: tuple[Any, ...]
    shares: dict[Group, Any]

    def vertices(self) -> list[tuple[Any, ...]]:
        """Each order of the categories gives one: a set's mass goes to its first member."""
        layer: dict[Group, set[tuple[Any, ...]]] = {frozenset(): {(0,) * len(self.categories)}}
        for _ in self.categories:
            following: dict[Group, set[tuple[Any, ...]]] = {}
            for taken, points in layer.items():
                for index, category in enumerate(self.categories):
                    if category not in taken:
                        mass = sum(
                            share
                            for group, share in self.shares.items()
                            if category in group and not group & taken
                        )
                        following.setdefault(taken | {category}, set()).update(
                            (*p[:index], mass, *p[index + 1 :]) for p in points
                        )
            layer = following
        return sorted(*layer.values(), key=str)

    def blocks(self, done: Group) -> Iterator[tuple[Group, Any]]:
        """Each set of the remaining categories, largest first, with the mass it cannot shed."""
        left = [category for category in self.categories if category not in done]
        for size in range(len(left), 0, -1):
            for block in map(frozenset, combinations(left, size)):
                yield (
                    block,
                    sum(
                        share
                        for group, share in self.shares.items()
                        if group <= done | block and group & block
                    ),
                )


@dataclass(frozen=True)
class Distance:
    """A sum over categories of `term(data's share, model's probability)`.

    The nearest compatible distribution is found block by block (Fujishige's decomposition). The
    most overloaded block comes first, and its mass is spread so that `load` is even within it.
    """

    term: Callable[[Any, Any, Any], Any]
    load: Callable[[Any, Any, int], tuple[Any, Any]]  # as a fraction with a positive denominator
    of_block: Callable[[Any, Any, int, Any], Any]
    finish: Callable[[Any], Any]


def _divergence(share: Any, chance: Any, log: Any) -> Any:
    return 0 if share == 0 else share * (log(share) - log(chance))


DISTANCES = {
    "euclidean": Distance(
        lambda share, chance, _: (share - chance) ** 2,
        lambda share, chance, size: (share - chance, size),
        lambda share, chance, size, _: (share - chance) ** 2 / size,
        sp.sqrt,
    ),
    "kl": Distance(
        _divergence,
        lambda share, chance, _: (share, chance),
        lambda share, chance, _, log: _divergence(share, chance, log),
        lambda total: total,
    ),
}
