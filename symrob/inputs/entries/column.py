"""A column of entries read as intervals, with one refusal that lists all that is wrong."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symrob.errors import InputError, Message, MessagePart, Option, RowList
from symrob.inputs.columns import Floats, as_float, as_weights, quoted
from symrob.inputs.entries import reading
from symrob.inputs.entries.ambiguities import ambiguities
from symrob.inputs.entries.reading import Clue, Notation, Range, Reading, UnreadableError
from symrob.inputs.entries.spelling import distinct, hashable, normalised
from symrob.inputs.rows import Positions, index_of

Meanings = Iterable[tuple[object, object]]  # each code, and what it stands for
_MOST_LISTED = 8  # entries for each reason. That covers the missing-value codes of most surveys.
_UNKNOWN, _DROP = Option("unknown", form="[...]"), Option("drop", form="[...]")
_MEANINGS = Option("meanings", form="{{entry: (lower, upper)}}")
_CHOICES = _UNKNOWN, " if the value could be anywhere, ", _DROP, " to leave its rows out, or "
_REMEDY = "Say what each means: ", *_CHOICES, _MEANINGS, "."
_TALLIES = ("count", "proportion")  # the names that value_counts gives its result
_LABELS_TRIED = 20  # An index of brackets shows one among its first few labels.


class Codes:
    """Entries that the user gave a meaning, found by their value however they are written.

    The code 999 matches 999.0 and "$999", and "25-34" matches "25 to 34 years".
    """

    def __init__(self, meanings: Meanings, notation: Notation) -> None:
        # A program writes -999.0 with a point, whatever the mark in its data.
        self._notation, self._with_point = notation, notation._replace(decimal=".")
        self._by_spelling: dict[Hashable, object] = {}
        self._by_value: dict[Reading, object] = {}
        for code, meaning in meanings:
            code, meaning = normalised(hashable(code)), hashable(meaning)
            earlier = [self._by_spelling.setdefault(_caseless(code), meaning)]
            # A code such as +70 or 10² is there because it does not mean what it is read as.
            if (value := self._value(code)) and not value.clues & ~(Clue.STRICT | Clue.MONEY):
                earlier.append(self._by_value.setdefault(_key(value, value.unit), meaning))
            if any(other != meaning for other in earlier):
                raise InputError(f"The entry {code!r} was given two meanings. Keep one.")

    def _value(self, entry: object) -> Reading | None:
        return reading.try_read(entry, self._notation) or reading.try_read(entry, self._with_point)

    def among(self, entries: Iterable[object]) -> dict[object, object]:
        """The meaning of each of these `normalised` entries that is a code."""
        found = {}
        for entry in entries if self._by_spelling else ():
            if (spelling := _caseless(entry)) in self._by_spelling:
                found[entry] = self._by_spelling[spelling]
            elif self._by_value and (value := self._value(entry)):
                for unit in ("", value.unit):  # A code with the entry's unit has the last word.
                    if (key := _key(value, unit)) in self._by_value:
                        found[entry] = self._by_value[key]
        return found


def _key(value: Reading, unit: str) -> Reading:
    return Reading(value.lower, value.upper, unit, value.clues & Clue.STRICT)


def _caseless(entry: object) -> Hashable:
    return entry.casefold() if isinstance(entry, str) else hashable(entry)


def as_range(within: object) -> Range:
    """The ends of `within`, where None is no end."""
    ends = hashable(within)
    if isinstance(ends, tuple) and len(ends) == 2:
        least = -np.inf if ends[0] is None else as_float(ends[0])
        most = np.inf if ends[1] is None else as_float(ends[1])
        if least is not None and most is not None and least <= most:
            return least, most
    remedy = "Give two numbers, the lower one first."
    raise InputError(Option("within"), f"{within!r} is no range. {remedy}")


def read_column(
    column: object,
    meanings: Meanings,
    within: Range,
    notation: Notation,
    labels: Sequence[Hashable] | None = None,
) -> tuple[Floats, Floats, str]:
    """The lower ends, the upper ends and their unit. A refusal names rows by their `labels`.

    A code whose meaning is None drops its rows, and leaves NaN in them.
    """
    entries, places = distinct(column)
    coded = Codes(meanings, notation).among(entries)
    ends = [(np.nan, np.nan)] * len(entries)
    readings: dict[object, Reading] = {}
    faults: dict[Message, list[object]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if (meaning := coded.get(entry, entry)) is None:
            continue
        try:
            spelled = entry if meaning is entry else normalised(meaning)
            readings[entry] = reading.read(spelled, notation)
            ends[place] = _clipped(readings[entry], within)
        except UnreadableError as reason:
            opening = "were given meanings that " if entry in coded else ""
            faults[opening, *reason.args].append(entry)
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
    return lower, upper, next(iter(units), "")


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


# Entries that come with their counts: a dictionary, or what pandas' value_counts gives


def as_tally(table: Any, notation: Notation) -> tuple[list[object], Floats] | None:
    """The entries and their counts, or None if it is a plain column."""
    if isinstance(table, Mapping):
        return list(table), as_weights(list(table.values()), len(table))
    labels = index_of(table)
    if labels is None or table.ndim != 1 or table.dtype.kind not in "iuf":
        return None
    if counts_brackets(table, notation):
        return list(labels), as_weights(table, len(table))
    is_ranked = table.is_monotonic_decreasing and list(labels) != list(range(len(labels)))
    if _has_brackets(labels, notation) or (table.name in _TALLIES and is_ranked):
        raise InputError(
            "The Series may hold data, or counts of what is in its index. Pass its to_numpy() if "
            "the numbers are the data, or its to_dict() if they are counts."
        )
    return None


def counts_brackets(column: object, notation: Notation) -> bool:
    """Whether it is what value_counts makes of binned data."""
    labels, name = index_of(column), getattr(column, "name", None)
    is_tally = isinstance(name, str) and name in _TALLIES
    if labels is None or not is_tally or np.asarray(column).dtype.kind not in "iuf":
        return False
    return _has_brackets(labels, notation)


def _has_brackets(labels: Sequence[object], notation: Notation) -> bool:
    first = (label for label in labels[:_LABELS_TRIED] if not isinstance(label, tuple))
    return any(reading.is_bracket(label, notation) for label in first)
