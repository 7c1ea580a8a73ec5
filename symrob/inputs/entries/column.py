"""A column of entries read as intervals, with one refusal that lists all that is wrong."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symrob.errors import InputError, Message, MessagePart, Option, RowList
from symrob.inputs.columns import Floats, as_float, quoted
from symrob.inputs.entries.ambiguities import ambiguities
from symrob.inputs.entries.codes import Codes, Meanings
from symrob.inputs.entries.reading import Clue, Notation, Range, Reading, UnreadableError, read
from symrob.inputs.entries.spelling import distinct, hashable, normalised
from symrob.inputs.rows import Positions

_MOST_LISTED = 8  # entries for each reason. That covers the missing-value codes of most surveys.
_REMEDY = (
    "Say what each means: ",
    Option("unknown", form="[...]"),
    " if the value could be anywhere, ",
    Option("drop", form="[...]"),
    " to leave its rows out, or ",
    Option("meanings", form="{{entry: (lower, upper)}}"),
    ".",
)


class ColumnEnds(NamedTuple):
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
    raise InputError(
        Option("within"), f"{within!r} is no range. Give two numbers, the lower one first."
    )


def read_column(
    column: object,
    meanings: Meanings,
    within: Range,
    notation: Notation,
    labels: Sequence[Hashable] | None = None,
) -> ColumnEnds:
    """A code whose meaning is None drops its rows. A refusal names rows by their `labels`."""
    entries, places = distinct(column)
    coded = Codes(meanings, notation).among(entries)
    ends = [(np.nan, np.nan)] * len(entries)
    readings: dict[object, Reading] = {}
    faults: dict[Message, list[object]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if (meaning := coded.get(entry, entry)) is None:
            continue
        try:
            readings[entry] = read(entry if meaning is entry else normalised(meaning), notation)
            ends[place] = _clipped(readings[entry], within)
        except UnreadableError as reason:
            faults["were given meanings that " if entry in coded else "", *reason.args].append(
                entry
            )
    units = {found.unit: entry for entry, found in readings.items() if found.unit}
    if len(units) > 1:
        faults[("are in different units",)] = list(units.values())
    uncoded = {entry: found for entry, found in readings.items() if entry not in coded}
    faults.update(ambiguities(uncoded, notation))
    if faults:
        if labels is not None and len(labels) != len(places):
            raise InputError(f"There are {len(labels):,} row numbers for {len(places):,} entries.")
        refusal = InputError(*_listed(faults, entries, places), *_REMEDY)
        raise refusal if labels is None else refusal.relabelled(labels)
    lower, upper = np.array(ends, dtype=float)[places].T
    return ColumnEnds(lower, upper, next(iter(units), ""))


def _clipped(found: Reading, within: Range) -> Range:
    (lower, upper, _, clues), (least, most) = found, within
    if lower > upper:
        raise UnreadableError("have their ends reversed")
    # Nothing in within=(0, ∞) is <0, though 0 itself is ≤0.
    if (upper == least or lower == most) and Clue.STRICT in clues:
        cause = ", so their limit may have been rounded"
        raise UnreadableError("leave no value ", Option("within", within), cause)
    if upper < least or lower > most or lower == np.inf or upper == -np.inf:
        raise UnreadableError("lie outside ", Option("within", within))
    return max(lower, least), min(upper, most)


def _listed(
    faults: Mapping[Message, list[object]], entries: list[object], places: Positions
) -> Iterator[MessagePart]:
    """A sentence for each reason, with its entries and the positions of their rows."""
    place_of = {entry: place for place, entry in enumerate(entries)}

    def rows_of(some: list[object]) -> list[int]:
        return np.flatnonzero(np.isin(places, [place_of[entry] for entry in some])).tolist()

    for reason, faulty in faults.items():
        yield from ("These entries ", *reason)
        for k, entry in enumerate(faulty[:_MOST_LISTED]):
            yield from ("; " if k else ": ", f"{quoted(entry)} (", RowList(rows_of([entry])), ")")
        if others := faulty[_MOST_LISTED:]:
            yield RowList(rows_of(others), f"; and {len(others)} more")
        yield ". "
