"""Entries that come with their counts: a dictionary, or what pandas' value_counts gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.inputs.columns import Floats, as_weights
from symrob.inputs.entries.reading import Notation, is_bracket
from symrob.inputs.rows import index_of

_TALLIES = ("count", "proportion")  # the names that value_counts gives its result
_LABELS_TRIED = 20  # An index of brackets shows one among its first few labels.


def as_tally(table: Any, notation: Notation) -> tuple[list[object], Floats] | None:
    """The entries and their counts, or None if it is a plain column."""
    if isinstance(table, Mapping):
        return list(table), as_weights(list(table.values()), len(table))
    labels = index_of(table)
    if labels is None or table.ndim != 1 or table.dtype.kind not in "iuf":
        return None
    if counts_brackets(table, notation):
        return list(labels), as_weights(table, len(table))
    is_ranked = table.is_monotonic_decreasing and list(labels) != list(range(len(labels)))
    if _has_brackets(labels, notation) or (table.name in _TALLIES and is_ranked):
        raise InputError(
            "The Series may hold data, or counts of what is in its index. Pass its to_numpy() if "
            "the numbers are the data, or its to_dict() if they are counts."
        )
    return None


def counts_brackets(column: object, notation: Notation) -> bool:
    """Whether it is what value_counts makes of binned data."""
    labels, name = index_of(column), getattr(column, "name", None)
    is_tally = isinstance(name, str) and name in _TALLIES
    if labels is None or not is_tally or np.asarray(column).dtype.kind not in "iuf":
        return False
    return _has_brackets(labels, notation)


def _has_brackets(labels: Sequence[object], notation: Notation) -> bool:
    first = labels[:_LABELS_TRIED]
    return any(is_bracket(label, notation) for label in first if not isinstance(label, tuple))
