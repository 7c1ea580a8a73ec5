"""Taking in users' columns of numbers, their frames and weights, seeds and confidence levels."""

import datetime
import numbers
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from symrob.errors import InputError, Option
from symrob.inputs.rows import Mask, Rows

Floats = NDArray[np.float64]
Cells = NDArray[Any]  # a user's column, of whatever type it came in
WeightKind = Literal["counts", "sampling"]

# Narrower than `float`, which also reads 1_000 and digits of any script.
_NUMERAL = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.ASCII | re.I)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_MOST_QUOTED = 40  # characters. They identify an entry, and keep a paragraph out of a message.


def is_missing(entry: object) -> bool:
    """Whether it is None, masked, or one of NumPy's and pandas' marks for a missing value."""
    if entry is None or entry is np.ma.masked:
        return True
    return not isinstance(entry, str) and str(entry) in ("nan", "NaN", "<NA>", "NaT")


def is_time(entry: object) -> bool:
    """Whether it is a date, a time of day or a duration."""
    return isinstance(entry, _TIMES) or type(entry).__name__ == "Period"


def _is_categorical(column: object) -> bool:
    """Whether its type in pandas, polars or Arrow is that of categories."""
    return str(_type_of(column)).lower().startswith(("categor", "enum", "dictionary"))


def is_binned(column: object) -> bool:
    """Whether it holds categories or pandas' intervals."""
    return _is_categorical(column) or str(_type_of(column)).startswith("interval")


def is_unordered(column: object) -> bool:
    """Whether it holds categories with no order."""
    kind = _type_of(column)
    ordered = getattr(kind, "ordered", False) or str(kind).startswith("Enum")
    return _is_categorical(column) and not ordered


def _type_of(column: object) -> object:
    kind = getattr(column, "dtype", getattr(column, "type", None))  # Arrow calls it the type.
    return getattr(kind, "pyarrow_dtype", kind)


def as_column(values: object, role: str) -> Cells:
    """One column of any library as an array, with None or NaN where it is masked or null."""
    if is_frame(values):
        raise InputError(f"The {role} must be one column, not a table. Select the column.")
    if hasattr(values, "__array__"):
        column = np.asarray(values)
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | set | frozenset):
        entries = list(values)
        plain = set(map(type, entries)) <= {float, int, np.float64}
        column = np.array(entries) if plain else np.fromiter(entries, object, len(entries))
    else:
        raise InputError(
            f"The {role} must be a column, not of type {type(values).__name__}. Give a list."
        )
    if column.ndim != 1 or not len(column):
        raise InputError(
            f"The {role} must be one column with at least one row, not of shape {column.shape}."
        )
    if np.ma.isMaskedArray(values) and (mask := np.ma.getmaskarray(values)).any():
        column = np.fromiter(column, object, len(column))
        column[mask] = None
    return column


def as_numbers(values: object, role: str, remedies: tuple[str, str]) -> Floats:
    """A private, read-only copy. The `remedies` are for text, and for missing values."""
    given = as_column(values, role)
    rows = Rows.whole(len(given), values)
    if given.dtype.kind in "biuf":
        column = given.astype(float)
    else:
        converted = [as_float(entry) for entry in given]
        if (faulty := np.array([number is None for number in converted])).any():
            raise _not_numbers(given, faulty, rows, role, remedies[0])
        column = np.array(converted, dtype=float)
    rows.refuse(np.isnan(column), f"The {role} are missing", remedy=remedies[1])
    column.flags.writeable = False
    return column


def _not_numbers(given: Cells, faulty: Mask, rows: Rows, role: str, remedy: str) -> InputError:
    """The first faulty entry decides what the refusal says."""
    entry, where = given[faulty.argmax()], rows.listed(faulty)
    if is_time(entry):
        gaps = np.array([is_missing(entry) for entry in given])
        missing = (", and missing in ", rows.listed(gaps)) if gaps.any() else ()
        remedy = ". Convert them to numbers in a unit of your choice, such as days."
        return InputError(f"The {role} are dates or durations in ", where, *missing, remedy)
    if isinstance(entry, list | tuple | np.ndarray):
        return InputError(f"The {role} must be one column, with one number in each row.")
    fault = f"The {role} must be numbers, unlike {quoted(entry)} ("
    return InputError(fault, where, f"). {remedy}")


def quoted(entry: object) -> str:
    """An entry as a refusal shows it."""
    return repr(str(entry)[:_MOST_QUOTED])


def as_float(entry: Any) -> float | None:
    """NaN for a missing value, and None for what is no real number."""
    if isinstance(entry, float):
        return entry
    if isinstance(entry, str):
        return float(entry) if _NUMERAL.fullmatch(entry.strip()) else None
    try:
        if is_missing(entry):
            return np.nan
        if is_time(entry) or isinstance(entry, bytes | np.void) or np.ndim(entry):
            return None
        if isinstance(entry, complex | np.complexfloating):
            return None if entry.imag else float(entry.real)
        return float(entry)
    except TypeError, ValueError, OverflowError:
        return None


def is_frame(table: object) -> bool:
    """Whether it has named columns: a dictionary, a data frame or a structured array."""
    if isinstance(table, np.ndarray):
        return bool(table.dtype.names)
    return isinstance(table, Mapping) or hasattr(type(table), "columns")


def frame_columns(table: Any, role: str) -> dict[Hashable, object]:
    """The columns of a frame by name, or those of an array of rows by position, unchecked.

    A frame is a dictionary, a structured array, or a table of pandas, polars or Arrow. The columns
    of a dictionary may still need to be `aligned`.
    """
    if isinstance(table, Mapping):
        return dict(table)
    if hasattr(type(table), "collect"):
        raise InputError(f"The {role} are a lazy frame. Call its collect() first.")
    if is_frame(table):
        if isinstance(table, np.ndarray):
            names = list(table.dtype.names or ())
        else:
            is_arrow = hasattr(type(table), "column_names")
            names = list(table.column_names if is_arrow else table.columns)
        if twice := [name for name in set(names) if names.count(name) > 1]:
            raise InputError(
                f"Two columns of the {role} have the same name, {twice[0]}. Rename one."
            )
        return {name: table[name] for name in names}
    if isinstance(table, Sequence) and not isinstance(table, str):
        # As objects, so that a mask, a date or a word reaches `as_numbers` as it was given.
        rows = [list(row) if isinstance(row, np.ndarray) and row.ndim else row for row in table]
        table = np.array(rows, dtype=object)
    shape = np.shape(table)
    if len(shape) == 1:
        return {0: table}
    if len(shape) != 2 or hasattr(table, "toarray"):
        raise InputError(
            f"Give the {role} as a dictionary of columns, a DataFrame, or a dense array of rows."
        )
    return dict(enumerate((table if np.ma.isMaskedArray(table) else np.asarray(table)).T))


def as_weights(weights: object, count: int) -> Floats:
    """One finite weight for each row, none negative and not all 0."""
    column = as_numbers(weights, "weights", ("Convert them.", "Give each row one."))
    if len(column) != count:
        raise InputError(
            f"There are {len(column):,} weights for {count:,} rows. Give one for each."
        )
    faulty = (column < 0) | np.isinf(column)
    Rows.whole(count).refuse(faulty, "The weights are negative or infinite", remedy="Mend them.")
    if not column.any():
        raise InputError("All weights are 0. Give some row a positive one.")
    return column


def as_weight_kind(kind: WeightKind | None, weights: Floats | None) -> WeightKind | None:
    """What the user said the weights are, or None if nothing was said."""
    if kind is None:
        return None
    if not isinstance(kind, str) or kind not in get_args(WeightKind):
        raise InputError(
            "weight_kind must be 'counts', if a weight says how often its row was observed, or "
            f"'sampling', if it says how many of the population the row stands for; not {kind!r}."
        )
    if weights is None:
        raise InputError(f"weight_kind is {kind!r}, but there are no weights. Give them too.")
    if kind == "counts" and (fractional := weights != np.round(weights)).any():
        fault = "Counts are whole numbers, unlike the weights in "
        remedy = ". Mend them, or give ", Option("weight_kind", "sampling"), "."
        raise InputError(fault, Rows.whole(len(weights)).listed(fractional), *remedy)
    return kind


def check_level(level: float) -> None:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise InputError(f"The level {level} must lie between 0 and 1, as 0.95 does.")


def as_generator(rng: int | np.random.Generator | None) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        remedy = "Give a whole number from 0 up, or a generator."
        raise InputError(f"rng={rng!r} is no seed. {remedy}") from None
