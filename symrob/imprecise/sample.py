"""The columns of one fit: their names, their paired rows and their weights."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symrob.errors import InputError, Option
from symrob.imprecise.intervals import ROUNDING, Intervals, as_intervals, weighted_quantiles
from symrob.inputs.columns import (
    Floats,
    WeightKind,
    as_weight_kind,
    as_weights,
    frame_columns,
    is_frame,
    is_unordered,
)
from symrob.inputs.rows import Positions, aligned

# Up to here, merging equal rows saves less time than it takes.
_FEW_ROWS = 4000
_ROWS_SAMPLED = 2000  # enough to tell whether most rows repeat, at little cost


class Sample(NamedTuple):
    """Columns whose rows belong together, and each row's weight, which is 1 if none was given.

    `weight_kind` is "counts" if there were no weights, and None if their kind was not said.
    """

    columns: list[Intervals]
    weights: Floats
    weight_kind: WeightKind | None

    def is_ambiguous(self) -> bool:
        """Whether the weights could be counts or sampling weights, and the two would differ."""
        weights = self.weights
        return self.weight_kind is None and not (weights % 1).any() and bool(weights.max() > 1)

    def observations(self, purpose: str) -> Floats:
        """How many observations each row holds: its count, or one whatever its sampling weight."""
        if self.is_ambiguous():
            raise InputError(
                f"The weights are whole numbers, and {purpose} depends on what they mean. Give ",
                Option("weight_kind", "counts"),
                " if each says how often its row was observed, or ",
                Option("weight_kind", "sampling"),
                " if it says how many of the population the row stands for.",
            )
        return self.weights if self.weight_kind == "counts" else np.sign(self.weights)

    def are_equal(self, purpose: str) -> bool:
        """Whether all observations weigh the same."""
        counts = self.observations(purpose)
        each = self.weights[counts > 0] / counts[counts > 0]
        return bool(np.ptp(each) <= ROUNDING * each.max())


def paired[Name](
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


def median(values: Floats, weights: Floats) -> float:
    """The middle of the weighted medians, which is the usual median of the repeated rows."""
    halves = (1 - ROUNDING) / 2, (1 + ROUNDING) / 2
    return float(weighted_quantiles(values, weights, halves).mean())


def first_alike(columns: list[Intervals]) -> Positions:
    """For each row, an equal one that can stand for it. Bracketed data have few distinct rows."""
    ends = [end for column in columns for end in (column.lower, column.upper)]
    count = len(ends[0])
    sample = np.array([end[:: 1 + count // _ROWS_SAMPLED] for end in ends])
    if count <= _FEW_ROWS or 2 * np.unique(sample, axis=1).shape[1] > sample.shape[1]:
        return np.arange(count)
    order = np.lexsort(ends)
    starts = np.r_[True, np.any([end[order[1:]] != end[order[:-1]] for end in ends], axis=0)]
    first = np.empty(count, dtype=int)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def columns_of(X: object, response: object = None) -> dict[Hashable, Intervals]:
    """A single column is named "x", and those of an array "x1", "x2" and so on.

    Their rows are still to be `paired`, with each other and with the response.
    """
    columns = _named(X)
    found, beside = {}, [response, *columns.values()]
    for name, column in columns.items():
        found[name] = x = as_intervals(column, name, beside)
        # With two levels, a slope and a contrast are the same model.
        if is_unordered(column) and x.is_precise and len(np.unique(x.lower)) > 2:
            raise InputError(
                f"The covariate {name} holds unordered categories, for which one slope has no "
                "meaning. Give contrasts, as pandas.get_dummies(column, drop_first=True) makes "
                "them, or convert it to numbers if it is a quantity."
            )
    return found


def matching(X: object, names: Sequence[Hashable]) -> list[Intervals]:
    """New data's columns, in the order of the fitted ones. Other columns may hold anything."""
    columns = _named(X)
    if not is_frame(X) and len(columns) == len(names):
        columns = dict(zip(names, columns.values(), strict=True))
    if missing := [name for name in names if name not in columns]:
        raise InputError(
            f"The new data lack the column {missing[0]!r}. They need: {', '.join(map(str, names))}."
        )
    if not is_frame(X) and len(columns) > len(names):
        raise InputError(
            f"The new data have {len(columns)} columns, and the fit has {len(names)}. Give the "
            "same ones."
        )
    return list(aligned({name: as_intervals(columns[name], name) for name in names}).values())


def _named(X: object) -> dict[Hashable, object]:
    if isinstance(X, Intervals):
        return {"x": X}
    columns = frame_columns(X, "covariates")
    if is_frame(X):
        return columns
    if len(columns) == 1 and np.asarray(X[:1] if isinstance(X, list | tuple) else X).ndim == 1:
        return {getattr(X, "name", None) or "x": columns[0]}
    return {f"x{k}": column for k, column in enumerate(columns.values(), 1)}


def regression_sample(
    y: object, X: object, weights: object, weight_kind: WeightKind | None
) -> tuple[Sample, list[Hashable]]:
    """The response and then the covariates, and the covariates' names."""
    covariates = columns_of(X, y)
    response = as_intervals(y, "the response", covariates.values())
    return paired({"the response": response, **covariates}, weights, weight_kind), list(covariates)


def with_intercept(covariates: Sequence[Hashable]) -> list[Hashable]:
    """The names of the parameters."""
    if "intercept" in covariates:
        raise InputError(
            "The model has its own intercept. Leave out or rename the column 'intercept'."
        )
    return ["intercept", *covariates]
