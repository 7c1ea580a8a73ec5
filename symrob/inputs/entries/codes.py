"""Entries that the user gave a meaning, found by their value however they are written."""

from collections.abc import Hashable, Iterable

from symrob.errors import InputError
from symrob.inputs.entries.reading import Clue, Notation, Reading, try_read
from symrob.inputs.entries.spelling import hashable, normalised

Meanings = Iterable[tuple[object, object]]  # each code, and what it stands for


class Codes:
    """The code 999 matches 999.0 and "$999", and "25-34" matches "25 to 34 years"."""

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
        return try_read(entry, self._notation) or try_read(entry, self._with_point)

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
