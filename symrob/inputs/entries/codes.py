"""Entries that the user gave a meaning, found by their value however they are written."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from symrob.errors import InputError
from symrob.inputs.entries.reading import Clue, Notation, Reading, UnreadableError, normalised, read

Meaning = TypeVar("Meaning")


class Codes(Generic[Meaning]):
    """The code 999 matches 999.0 and "$999", and "25-34" matches "25 to 34 years"."""

    def __init__(self, meanings: Iterable[tuple[object, Meaning]], notation: Notation) -> None:
        self._notation = notation
        self._meanings: dict[Hashable, Meaning] = {}
        self._by_value: dict[Reading, Meaning] = {}
        for code, meaning in meanings:
            code = normalised(hashable(code))
            earlier = [self._meanings.setdefault(_spelling(code), meaning)]
            # A code such as +70 or 10² is there because it does not mean what it is read as.
            if (value := self._value(code)) and not value.clues & ~(Clue.STRICT | Clue.MONEY):
                key = value._replace(clues=value.clues & Clue.STRICT)
                earlier.append(self._by_value.setdefault(key, meaning))
            if any(other != meaning for other in earlier):
                raise InputError(f"The entry {code!r} was given two meanings. Keep one.")

    def _value(self, entry: object) -> Reading | None:
        # A program writes -999.0 with a point, whatever the mark in its data.
        for notation in (self._notation, self._notation._replace(decimal=".")):
            try:
                return read(entry, notation)
            except UnreadableError:
                continue
        return None

    def among(self, entries: Iterable[object]) -> Mapping[object, Meaning]:
        """The meaning of each of these `normalised` entries that is a code."""
        found = {}
        for entry in entries if self._meanings else ():
            if (spelling := _spelling(entry)) in self._meanings:
                found[entry] = self._meanings[spelling]
            elif self._by_value and (value := self._value(entry)):
                for unit in ("", value.unit):
                    key = Reading(value.lower, value.upper, unit, value.clues & Clue.STRICT)
                    if key in self._by_value:
                        found[entry] = self._by_value[key]
        return found


def hashable(entry: object) -> Hashable:
    """A pair of ends as a tuple, and anything else that cannot be a key as its text."""
    if isinstance(entry, list | tuple) or getattr(entry, "ndim", 0) == 1:
        return tuple(map(hashable, entry))  # type: ignore[call-overload]
    return entry if isinstance(entry, Hashable) else str(entry)


def _spelling(entry: object) -> Hashable:
    return entry.casefold() if isinstance(entry, str) else hashable(entry)
