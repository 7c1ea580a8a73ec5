"""A column of entries read as intervals, with one refusal that lists all that is wrong."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.reading import Reading, UnreadableError, normalised, read
from symrob.inputs.columns import rows_listed

Array = Any

_MAX_LISTED = 8


def read_column(
    texts: Iterable[Any],
    told: Mapping[Any, Any],
    within: tuple[float, float],
    decimal: str,
    row_numbers: Any,
) -> Array:
    """The lower and the upper ends, which are NaN where an entry was `told` to mean None."""
    entries: dict[Any, int] = {}
    codes = np.array([entries.setdefault(_hashable(entry), len(entries)) for entry in texts], int)
    ends = [(np.nan, np.nan)] * len(entries)
    trouble: dict[str, list[Any]] = defaultdict(list)
    units: dict[str, Any] = {}
    for entry, code in entries.items():
        try:
            if (meaning := told.get(key := normalised(entry), key)) is not None:
                ends[code] = _inside(found := read(meaning, decimal), *within)
                units.setdefault(found.unit, entry)
        except UnreadableError as reason:
            trouble[str(reason)].append(entry)
    if len(units.keys() - {""}) > 1:
        trouble["are in different units"] = [entry for unit, entry in units.items() if unit]
    if not trouble:
        return np.array(ends, dtype=float).reshape(-1, 2)[codes].T
    numbers = np.arange(len(codes)) if row_numbers is None else np.asarray(row_numbers)

    def listed(faulty: list[Any]) -> str:
        shown = [
            f"{str(entry)[:40]!r} ({rows_listed(numbers[codes == entries[entry]])})"
            for entry in faulty[:_MAX_LISTED]
        ]
        return "; ".join(
            shown + [f"and {len(faulty) - len(shown)} more"] * (len(faulty) > len(shown))
        )

    raise InputError(
        "".join(f"These entries {reason}: {listed(faulty)}. " for reason, faulty in trouble.items())
        + "Say what each means: unknown=[...] if the value could be anywhere, drop=[...] to leave "
        "its rows out, or meanings={entry: (lower, upper)}."
    )


def _hashable(entry: Any) -> Any:
    """The entry, with "" for every kind of missing value."""
    if isinstance(entry, str):
        return entry
    return tuple(entry) if isinstance(entry, list) else normalised(entry)


def _inside(found: Reading, least: float, most: float) -> tuple[float, float]:
    lower, upper, _ = found
    if lower > upper:
        raise UnreadableError("have their ends reversed")
    if upper < least or lower > most or lower == np.inf or upper == -np.inf:
        raise UnreadableError(f"lie outside within=({least:g}, {most:g})")
    return max(lower, least), min(upper, most)
