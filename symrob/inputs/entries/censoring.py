"""Flags that say whether a value is only a limit."""

from collections.abc import Iterable, Set
from functools import partial

import numpy as np

from symrob.errors import InputError, Option
from symrob.inputs.columns import Floats, as_float
from symrob.inputs.entries.reading import Range
from symrob.inputs.entries.spelling import distinct
from symrob.inputs.rows import Mask, Rows

_TRUE = {"true", "t", "yes", "y", 1}
_FALSE = {"false", "f", "no", "n", 0}
_BELOW = {"<", "<=", "nd", "bdl"}
_ABOVE = {">", ">="}
# Laboratories' qualifiers. Beside yes and no, U may be "unknown" and J "ja".
_UNDETECTED = {"u", "uj"}
_NO_LIMIT = {"", "j"}  # J marks a value that was detected, and estimated.
_STRAY_BELOW = "The flag says '<', but is not among those for values below their limit,"
_STRAY_ABOVE = (
    "The flag says '>', but is not among those for values above their limit (give the remarks as "
    "`above` too),"
)


def censored_ends(
    ends: tuple[Floats, Floats], below: object, above: object, within: Range, rows: Rows
) -> tuple[Floats, Floats]:
    """The ends, opened as far as `within` on the side that each row's flags say."""
    lower, upper = ends
    is_below, says_above = _flags(below, rows, _BELOW | _UNDETECTED, _ABOVE)
    is_above, says_below = _flags(above, rows, _ABOVE, _BELOW | _UNDETECTED)
    refuse = partial(rows.refuse, remedy="Mend that.")
    refuse(says_below & ~is_below, _STRAY_BELOW)
    refuse(says_above & ~is_above, _STRAY_ABOVE)
    refuse(is_below & is_above, "The value is flagged as both below and above its limit,")
    is_empty = (is_below & (upper == within[0])) | (is_above & (lower == within[1]))
    cause = "The limit leaves no value ", Option("within", within), ", so it may have been rounded,"
    refuse(is_empty, *cause)
    return np.where(is_below, within[0], lower), np.where(is_above, within[1], upper)


def are_remarks(entries: Iterable[object]) -> bool:
    """Beside remarks such as <, a blank is no remark. Beside true and false, it is missing."""
    flags = set(map(_flag, entries))
    return bool(flags & (_BELOW | _ABOVE | _UNDETECTED | {"="})) and not flags & (_TRUE | _FALSE)


def _flag(entry: object) -> object:
    return str(entry).lower() if (number := as_float(entry)) is None else number


def _flags(column: object, rows: Rows, own: Set[str], opposite: Set[str]) -> tuple[Mask, Mask]:
    """The rows whose flag is true or a remark for its `own` side, and those for the `opposite`."""
    count = int(rows.kept.sum())
    if column is None or isinstance(column, bool | np.bool_):
        column = np.full(count, bool(column))
    entries, places = distinct(column, "flags")
    if len(places) != count:
        raise InputError(
            f"There are {len(places):,} flags for {count:,} values. Give one for each."
        )
    flags = list(map(_flag, entries))
    known = {*_TRUE, *_FALSE, *_BELOW, *_ABOVE, "="}
    if are_remarks(entries):
        known |= _UNDETECTED | _NO_LIMIT

    def among(marks: Set[object]) -> Mask:
        return np.array([flag in marks for flag in flags])[places]

    remedy = (
        "Give booleans, or else remarks: <, ND or U below a limit, > above one, and =, J or a "
        "blank for neither."
    )
    rows.refuse(~among(known), "The flag is neither true nor false", remedy=remedy)
    return among(_TRUE | own), among(opposite)
