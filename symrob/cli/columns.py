"""The columns that `symrob fit` names, recoded and read as intervals."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals
from symrob.inputs.entries.censoring import are_remarks, censored_ends
from symrob.inputs.entries.codes import Codes
from symrob.inputs.entries.reading import Notation, UnreadableError, normalised, read
from symrob.inputs.entries.text_columns import Ends, Range, as_range, distinct, read_column
from symrob.inputs.files.cell_formats import Shown
from symrob.inputs.files.table import name_key
from symrob.inputs.parsing import parse
from symrob.inputs.rows import Positions, Rows

if TYPE_CHECKING:
    import pandas as pd

_ANYWHERE = (-np.inf, np.inf)
# A number can only be a code if it is past this, and this many times the size of all the others.
_LEAST_CODE, _FAR = 90, 3
_QUALIFIED = re.compile(r"(?P<column>.*?[^<>=])=(?P<code>.*)", re.DOTALL)


class Recodes(NamedTuple):
    """What --unknown, --drop and --meaning were given."""

    unknown: Sequence[str]
    drop: Sequence[str]
    meanings: Sequence[Sequence[str]]


def names_in(spec: str) -> list[str]:
    """The one or two columns of the file that make up a COLUMN."""
    return re.split("[:<]", spec, maxsplit=1)


def read_columns(
    table: pd.DataFrame,
    specs: Sequence[str],
    limits: Sequence[Sequence[str]],
    recodes: Recodes,
    notation: Notation,
) -> tuple[dict[str, Intervals], list[int]]:
    """Each COLUMN's intervals, and the file's numbers of the rows that were not dropped."""
    within = _ranges(limits, specs)
    table = table.copy()
    cells = _Cells(table, specs, notation)
    told: dict[str, list[tuple[object, object]]] = {name: [] for name in table}
    meanings: list[tuple[str, object]] = [(text, _ANYWHERE) for text in recodes.unknown]
    meanings += [(text, meaning) for text, meaning in recodes.meanings]
    for text, meaning in meanings:
        names, code = cells.addressed(text, is_missing_value=meaning is _ANYWHERE)
        for name in names:
            told[name].append((code, meaning))
            table[name] = cells.unformatted(code, name)
    for name in table:  # Settled now, since the rows with remarks may all be dropped.
        if cells.is_no_remark("", name) and not Codes(told[name], notation).among([""]):
            told[name].append(("", "="))
    dropped = np.zeros(len(table), dtype=bool)
    for text in recodes.drop:
        names, code = cells.addressed(text, is_missing_value=True)
        for name in names:
            dropped |= cells.rows_with(code, name)
    if dropped.all():
        raise InputError("--drop leaves no rows.")
    table = table[~dropped]
    columns = {
        spec: _intervals(table, spec, within.get(spec, _ANYWHERE), told, notation) for spec in specs
    }
    return columns, table.index.tolist()


class _Cells:
    """Where in a table a code occurs."""

    def __init__(self, table: pd.DataFrame, specs: Sequence[str], notation: Notation) -> None:
        self._table, self._specs, self._notation = table, specs, notation

    def unformatted(self, code: str, name: str) -> pd.Series:
        """The column, with the code as a number wherever a workbook's format disguises it."""
        column = self._table[name]
        # From 0 to 1 a stored number is likelier a percentage or a limit than a code.
        stored = {c.stored for c in column if isinstance(c, Shown) and not 0 <= c.stored <= 1}
        if not (found := Codes([(code, True)], self._notation).among(stored)):
            return column
        return column.map(lambda c: c.stored if isinstance(c, Shown) and c.stored in found else c)

    def _matches(
        self, code: str, name: str
    ) -> tuple[list[object], Mapping[object, bool], Positions]:
        entries, places = distinct(self.unformatted(code, name))
        return entries, Codes([(code, True)], self._notation).among(entries), places

    def rows_with(self, code: str, name: str) -> NDArray[np.bool_]:
        entries, found, places = self._matches(code, name)
        return np.array([entry in found for entry in entries])[places]

    def addressed(self, text: str, is_missing_value: bool) -> tuple[list[str], str]:
        """The columns that TEXT or NAME=TEXT applies to, and the code."""
        if qualified := _QUALIFIED.fullmatch(text):
            for column in [*self._table, *self._specs]:
                if name_key(column) == name_key(qualified["column"]):
                    names, code = names_in(column), qualified["code"]
                    if len(names) > 1 and is_missing_value:
                        names = [name for name in names if not self.is_no_remark(code, name)]
                    return names, code
        holding = [
            name
            for name in self._table
            if self.rows_with(text, name).any()
            and not (is_missing_value and self.is_no_remark(text, name))
        ]
        if qualified and not holding:
            raise InputError(
                f"{text!r} names the column {qualified['column']!r}, which is not one of: "
                f"{', '.join(self._table)}."
            )
        # The two ends of one quantity share their codes, but a value and its flag do not.
        is_shared = len(holding) > 1 and not any(
            ":" in spec and set(holding) == set(names_in(spec)) for spec in self._specs
        )
        if is_shared and not (
            is_missing_value and all(self._is_no_value(text, name) for name in holding)
        ):
            raise InputError(
                f"The entry {text!r} is in the columns {' and '.join(holding)}, and may not mean "
                f"the same in each. Name each column that is meant, as in {holding[0]}={text}."
            )
        return holding, text

    def is_no_remark(self, code: str, name: str) -> bool:
        """Whether it is a blank among remarks, which marks a plain value and not a missing one."""
        is_flag = all(spec.endswith(f"<{name}") for spec in self._specs if name in names_in(spec))
        return is_flag and not code.strip() and are_remarks(distinct(self._table[name])[0])

    def _is_no_value(self, code: str, name: str) -> bool:
        """Whether it is a word, or a number far from the column's others, as -999 or 9999 is."""
        try:
            value = read(normalised(code), self._notation).lower
        except UnreadableError:
            return True
        entries, found, _ = self._matches(code, name)
        ends = [0.0]
        for entry in entries:
            with suppress(UnreadableError):
                ends += [] if entry in found else read(entry, self._notation)[:2]
        ends = [end for end in ends if np.isfinite(end)]
        return value < 0 <= min(ends) or abs(value) > max(_LEAST_CODE, _FAR * max(map(abs, ends)))


def _ranges(limits: Sequence[Sequence[str]], specs: Sequence[str]) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for spec, least, most in limits:
        if spec not in specs:
            raise InputError(f"--within names {spec!r}, which is not one of: {', '.join(specs)}.")
        if spec in ranges:
            raise InputError(f"--within names {spec!r} twice. Keep one.")
        ranges[spec] = as_range((_end(least), _end(most)))
    return ranges


def _end(text: str) -> float:
    try:
        return float(parse(text, {}))
    except (TypeError, InputError):
        raise InputError(f"--within needs numbers or oo for its ends, not {text!r}.") from None


def _intervals(
    table: pd.DataFrame,
    spec: str,
    within: Range,
    told: Mapping[str, list[tuple[object, object]]],
    notation: Notation,
) -> Intervals:
    def ends(name: str, *open_end: tuple[object, object]) -> Ends:
        meanings = [
            *told[name],
            *(pair for pair in open_end if not Codes(told[name], notation).among(pair[:1])),
        ]
        try:
            return read_column(table[name], meanings, within, notation, table.index)
        except InputError as error:
            raise InputError(f"In the column {name}: {error}") from None

    first, *others = names_in(spec)
    if not others:
        return Intervals(*ends(first)[:2])
    second, rows = others[0], Rows.of(table)
    if spec[len(first)] == "<":
        flags = _recoded(table[second], told[second], notation)
        above = flags if are_remarks(set(flags)) else None
        return Intervals(*censored_ends(ends(first)[:2], flags, above, within, rows))
    lower, upper = ends(first, ("-inf", _ANYWHERE)), ends(second, ("inf", _ANYWHERE))
    if lower.unit and upper.unit and lower.unit != upper.unit:
        raise InputError(f"{first} is in {lower.unit} and {second} in {upper.unit}. Convert one.")
    if (backwards := lower.lower > upper.upper).any():
        raise InputError(
            f"{first} is above {second} in {rows.listed(backwards)}. Mend or swap them."
        )
    return Intervals(lower.lower, upper.upper)


def _recoded(
    column: pd.Series, meanings: list[tuple[object, object]], notation: Notation
) -> list[object]:
    entries, places = distinct(column)
    found = Codes(meanings, notation).among(entries)
    return [found.get(entries[place], entries[place]) for place in places]
