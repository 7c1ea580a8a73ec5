"""Taking in users' columns of numbers, their weights, and levels of confidence."""

from __future__ import annotations

from typing import Any

import numpy as np

from symrob.errors import InputError

Array = Any


def rows_listed(rows: Any) -> str:
    """How many rows, and the first few."""
    shown = ", ".join(str(row) for row in rows[:5]) + ", …" * (len(rows) > 5)
    return f"row {shown}" if len(rows) == 1 else f"{len(rows):,} rows: {shown}"


def as_numbers(values: Any, role: str, remedies: tuple[str, str]) -> Array:
    """A private, read-only copy. The `remedies` are for text, and for missing values."""
    try:
        column = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The {role} must be numbers. {remedies[0]}") from None
    if column.ndim != 1 or not len(column):
        raise InputError(
            f"The {role} must be one column with at least one row, not of shape {column.shape}."
        )
    if len(missing := np.flatnonzero(np.isnan(column))):
        raise InputError(f"The {role} are missing in {rows_listed(missing)}. {remedies[1]}")
    column.flags.writeable = False
    return column


def as_weights(weights: Any, count: int) -> Array:
    column = as_numbers(weights, "weights", ("Convert them.", "Give each row one."))
    if len(column) != count:
        raise InputError(
            f"There are {len(column):,} weights for {count:,} rows. Give one for each."
        )
    if len(bad := np.flatnonzero((column < 0) | np.isinf(column))):
        raise InputError(f"The weights are negative or infinite in {rows_listed(bad)}. Mend them.")
    if not column.any():
        raise InputError("All weights are 0. Give some row a positive one.")
    return column


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level {level} must lie between 0 and 1, as 0.95 does.")
