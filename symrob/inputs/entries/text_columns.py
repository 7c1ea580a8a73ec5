"""A column of entries read as intervals, with one refusal that lists all that is wrong."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symrob.errors import InputError, RowList
from symrob.inputs.columns import Floats, as_column, as_float, is_binned
from symrob.inputs.entries.ambiguities import ambiguities
from symrob.inputs.entries.codes import Codes, hashable
from symrob.inputs.entries.reading import Clue, Notation, Reading, UnreadableError, normalised, read
from symrob.inputs.rows import Positions

Range = tuple[float, float]

_MAX_LISTED = 8


class Ends(NamedTuple):
    """They are NaN in the rows that were dropped."""

    lower: Floats
    upper: Floats
    unit: str


def as_range(within: object) -> Range:
    """The ends of `within`, where None is no end."""
    ends = hashable(within)
    if isinstance(ends, tuple) and len(ends) == 2:
        least = -np.inf if ends[0] is None else as_float(ends[0])
        most = np.inf if ends[1] is None else as_float(ends[1])
        if least is not None and most is not None and least <= most:
            return least, most
    raise InputError(f"within={within!r} is no range. Give two numbers, the lower one first.")


def distinct(column: object, role: str = "entries") -> tuple[list[object], Positions]:
    """A column's different entries, `normalised`, and the place of each row's among them."""
    if is_binned(column) and hasattr(column, "factorize"):
        # pandas is slow to give each row an Interval of its own.
        codes, levels = column.factorize(use_na_sentinel=False)
        listed, ranks = distinct(list(levels), role)
        return listed, ranks[codes]
    given = as_column(column, role)
    if given.dtype.kind == "f" and given.itemsize < 8:
        given = given.astype(str).astype(float)  # so that -999.9 in single precision is -999.9
    cells = list(given) if given.dtype.kind in "mM" else given.tolist()
    keys = [cell if isinstance(cell, str) else _key(cell) for cell in cells]
    written = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    places = np.fromiter(map(written.__getitem__, keys), np.intp, len(keys))
    entries: dict[object, int] = {}
    merged = [entries.setdefault(normalised(entry), len(entries)) for entry in written]
    return list(entries), np.array(merged)[places]


def _key(cell: object) -> object:
    return cell if isinstance(cell, float) and cell == cell else hashable(normalised(cell))


def read_column(
    column: object,
    meanings: Iterable[tuple[object, object]],
    within: Range,
    notation: Notation,
    row_names: Sequence[object] | None = None,
) -> Ends:
    """`meanings` pairs codes with what they stand for, which is None if their rows are dropped."""
    entries, places = distinct(column)
    told = Codes(((code, hashable(meaning)) for code, meaning in meanings), notation).among(entries)
    ends = [(np.nan, np.nan)] * len(entries)
    readings: dict[object, Reading] = {}
    trouble: dict[str, list[object]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if (meaning := told.get(entry, entry)) is None:
            continue
        try:
            readings[entry] = read(entry if meaning is entry else normalised(meaning), notation)
            ends[place] = _inside(readings[entry], *within)
        except UnreadableError as reason:
            trouble[f"{'were given meanings that ' * (entry in told)}{reason}"].append(entry)
    units = {found.unit: entry for entry, found in readings.items() if found.unit}
    if len(units) > 1:
        trouble["are in different units"] = list(units.values())
    untold = {entry: found for entry, found in readings.items() if entry not in told}
    trouble.update(ambiguities(untold, notation))
    if trouble:
        raise _refusal(trouble, entries, places, row_names)
    lower, upper = np.array(ends, dtype=float)[places].T
    return Ends(lower, upper, next(iter(units), ""))


def _inside(found: Reading, least: float, most: float) -> Range:
    lower, upper, _, clues = found
    if lower > upper:
        raise UnreadableError("have their ends reversed")
    # Nothing in within=(0, ∞) is <0, though 0 itself is ≤0.
    if (upper == least or lower == most) and Clue.STRICT in clues:
        raise UnreadableError(
            f"leave no value within=({least:g}, {most:g}), so their limit may have been rounded"
        )
    if upper < least or lower > most or lower == np.inf or upper == -np.inf:
        raise UnreadableError(f"lie outside within=({least:g}, {most:g})")
    return max(lower, least), min(upper, most)


def _refusal(
    trouble: Mapping[str, list[object]],
    entries: list[object],
    places: Positions,
    row_names: Sequence[object] | None,
) -> InputError:
    names = list(range(len(places)) if row_names is None else row_names)
    if len(names) != len(places):
        return InputError(f"There are {len(names):,} row numbers for {len(places):,} entries.")

    def listed(faulty: list[object]) -> str:
        shown = []
        for entry in faulty[:_MAX_LISTED]:
            place = next(k for k, other in enumerate(entries) if other is entry)
            rows = [names[row] for row in np.flatnonzero(places == place)]
            shown.append(f"{str(entry)[:40]!r} ({RowList(rows)})")
        more = len(faulty) - len(shown)
        return "; ".join(shown) + f"; and {more} more" * bool(more)

    return InputError(
        "".join(f"These entries {reason}: {listed(faulty)}. " for reason, faulty in trouble.items())
        + "Say what each means: unknown=[...] if the value could be anywhere, drop=[...] to leave "
        "its rows out, or meanings={entry: (lower, upper)}."
    )
