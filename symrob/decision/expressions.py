"""Utilities and likelihoods as they are written: expressions, alone or in dictionaries."""

from collections.abc import Callable, Hashable

import sympy as sp

# The keys are states, or the names of alternatives.
type Written = sp.Expr | dict[Hashable, "Written"]


def leaves(given: Written | None) -> list[sp.Expr]:
    if isinstance(given, dict):
        return [leaf for part in given.values() for leaf in leaves(part)]
    return [] if given is None else [given]


def mapped(given: Written, change: Callable[[sp.Expr], sp.Expr]) -> Written:
    if isinstance(given, dict):
        return {key: mapped(part, change) for key, part in given.items()}
    return None if given is None else change(given)
