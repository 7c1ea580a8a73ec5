"""Covariates as named columns, however they were given."""

from collections.abc import Hashable, Sequence

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals, as_intervals
from symrob.inputs.columns import frame_columns, is_frame, is_unordered
from symrob.inputs.rows import aligned


def columns_of(X: object, response: object = None) -> dict[Hashable, Intervals]:
    """A single column is named "x", and those of an array "x1", "x2" and so on.

    Their rows are still to be `paired`, with each other and with the response.
    """
    columns = _named(X)
    beside = [response, *columns.values()]
    return {name: _covariate(column, name, beside) for name, column in columns.items()}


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


def _covariate(column: object, name: Hashable, beside: list[object]) -> Intervals:
    intervals = as_intervals(column, name, beside)
    # With two levels, a slope and a contrast are the same model.
    if is_unordered(column) and intervals.is_precise and len(np.unique(intervals.lower)) > 2:
        raise InputError(
            f"The covariate {name} holds unordered categories, for which one slope has no meaning. "
            "Give contrasts, as pandas.get_dummies(column, drop_first=True) makes them, or convert "
            "it to numbers if it is a quantity."
        )
    return intervals
