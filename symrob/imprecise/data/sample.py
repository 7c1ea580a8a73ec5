"""The columns of one fit, with their rows paired and their weights agreed."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals
from symrob.inputs.columns import Floats, WeightKind, as_weight_kind, as_weights
from symrob.inputs.rows import Name, aligned


class Sample(NamedTuple):
    """Columns whose rows belong together, and each row's weight, which is 1 if none was given.

    `weight_kind` is "counts" if there were no weights, and None if their kind was not said.
    """

    columns: list[Intervals]
    weights: Floats
    weight_kind: WeightKind | None


def paired(
    columns: Mapping[Name, Intervals], weights: object = None, weight_kind: WeightKind | None = None
) -> Sample:
    """The columns `aligned`, with the given weights or else those that they carry."""
    given: dict[Hashable, Any] = dict([*columns.items(), (_TheWeights(), weights)])
    *matched, weights = aligned(given).values()
    carried = [column.weights for column in matched if column.weights is not None]
    carried += [] if weights is None else [as_weights(weights, len(matched[0]))]
    if any(not np.array_equal(carried[0], other) for other in carried[1:]):
        raise InputError("There are two different sets of weights. Give them in one place.")
    weight_kind = as_weight_kind(weight_kind, carried[0] if carried else None)
    if not carried:
        return Sample(matched, np.ones(len(matched[0])), "counts")
    kinds = {weight_kind, *(column.weight_kind for column in matched)} - {None}
    if len(kinds) > 1:
        raise InputError("The weights are called both counts and sampling weights. Choose one.")
    return Sample(matched, carried[0], kinds.pop() if kinds else None)


class _TheWeights:
    """What refusals call the weights. As a key, it differs even from a column of that name."""

    def __str__(self) -> str:
        return "the weights"
