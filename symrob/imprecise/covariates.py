"""Covariates as named columns, however they were given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals, as_intervals


def columns_of(X: Any) -> dict[Any, Intervals]:
    """A single column is named "x", and those of an array "x1", "x2" and so on."""
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        return {name: as_intervals(X[name], name) for name in X}
    if isinstance(X, Intervals) or np.ndim(X) == 1:
        return {getattr(X, "name", None) or "x": as_intervals(X, "x")}
    if np.ndim(X) != 2:
        raise InputError(
            "Give the covariates as a dictionary of columns, a DataFrame, or an array of rows."
        )
    return {f"x{k}": as_intervals(column, f"x{k}") for k, column in enumerate(np.transpose(X), 1)}


def matching(X: Any, names: list[Any]) -> list[Intervals]:
    """New data's columns, in the order of the fitted ones."""
    columns = columns_of(X)
    if not (isinstance(X, Mapping) or hasattr(X, "columns")) and len(columns) == len(names):
        return list(columns.values())
    if missing := [name for name in names if name not in columns]:
        raise InputError(
            f"The new data lack the column {missing[0]!r}. They need: {', '.join(map(str, names))}."
        )
    return [columns[name] for name in names]
