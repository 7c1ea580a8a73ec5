"""The columns that `symrob fit` names: their codes, and how they are read as intervals."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals
from symrob.inputs.columns import Floats
from symrob.inputs.entries.censoring import are_remarks, censored_ends
from symrob.inputs.entries.column import Codes, as_range, read_column
from symrob.inputs.entries.reading import Notation, Range, try_read
from symrob.inputs.entries.spelling import distinct
from symrob.inputs.files.cell_formats import CellText
from symrob.inputs.files.table import name_key
from symrob.inputs.parsing import parse
from symrob.inputs.rows import Mask, Rows

if TYPE_CHECKING:
    import pandas as pd

ANYWHERE = (-np.inf, np.inf)
# A number can only be a code if it is past this, and this many times the size of all the others.
_LEAST_CODE, _FAR = 90, 3
_QUALIFIED = re.compile(r"(?P<column>.*?[^<>=])=(?P<code>.*)", re.DOTALL)


class ColumnSpec(NamedTuple):
    """NAME, LOWER:UPPER or VALUE<FLAG: the `text` as typed, and its names in the file's header."""

    text: str
    first: str
    upper: str | None = None
    flag: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch("([^:<]*)(?::(.*)|<(.*))", text, re.DOTALL)
        return cls(text, *parts.groups()) if parts else cls(text, text)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.first, self.upper, self.flag) if name is not None]


class RecodedTable:
    """A file's `cells`, and for each column the `meanings` of its codes."""

    def __init__(self, cells: pd.DataFrame, specs: list[ColumnSpec], notation: Notation) -> None:
        self.cells, self._specs, self.notation = cells.copy(), specs, notation
        self.meanings: dict[str, list[tuple[object, object]]] = {name: [] for name in cells}

    def define(self, text: str, meaning: object) -> None:
        """Gives TEXT or NAME=TEXT a meaning, which is `ANYWHERE` for an unknown value."""
        names, code = self._addressed(text, is_missing_value=meaning is ANYWHERE)
        for name in names:
            self.meanings[name].append((code, meaning))
            self.cells[name] = self._unformatted(code, name)

    def with_default(self, name: str, code: str, meaning: object) -> list[tuple[object, object]]:
        """The column's meanings, and this one too unless the user gave the code another."""
        given = self.meanings[name]
        return given if Codes(given, self.notation).among([code]) else [*given, (code, meaning)]

    def drop(self, texts: Sequence[str]) -> None:
        """Leaves out each row that holds one of these. It comes after `define`."""
        for name in self.cells:  # Settled first, since the rows with remarks may all be dropped.
            if self._is_no_remark("", name):
                self.meanings[name] = self.with_default(name, "", "=")
        dropped = np.zeros(len(self.cells), dtype=bool)
        for text in texts:
            names, code = self._addressed(text, is_missing_value=True)
            for name in names:
                dropped |= self._rows_with(code, name)
        if dropped.all():
            raise InputError("--drop leaves no rows.")
        self.cells = self.cells[~dropped]

    def decoded(self, name: str) -> list[object]:
        """The column, with each code replaced by its meaning."""
        entries, places = distinct(self.cells[name])
        found = Codes(self.meanings[name], self.notation).among(entries)
        return [found.get(entries[place], entries[place]) for place in places]

    def _unformatted(self, code: str, name: str) -> pd.Series:
        """The column, with the code as a number wherever a workbook's format disguises it."""
        column = self.cells[name]
        # From 0 to 1 a stored number is likelier a percentage or a limit than a code.
        stored = {c.stored for c in column if isinstance(c, CellText) and not 0 <= c.stored <= 1}
        if not (hits := Codes([(code, True)], self.notation).among(stored)):
            return column
        return column.map(lambda c: c.stored if isinstance(c, CellText) and c.stored in hits else c)

    def _rows_with(self, code: str, name: str) -> Mask:
        entries, places = distinct(self._unformatted(code, name))
        found = Codes([(code, True)], self.notation).among(entries)
        return np.array([entry in found for entry in entries])[places]

    def _addressed(self, text: str, is_missing_value: bool) -> tuple[list[str], str]:
        """The columns that TEXT or NAME=TEXT applies to, and the code."""
        if qualified := _QUALIFIED.fullmatch(text):
            for spec in [*map(ColumnSpec.parse, self.cells), *self._specs]:
                if name_key(spec.text) == name_key(qualified["column"]):
                    names, code = spec.names, qualified["code"]
                    if len(names) > 1 and is_missing_value:
                        names = [name for name in names if not self._is_no_remark(code, name)]
                    return names, code
        holding = [name for name in self.cells if self._rows_with(text, name).any()]
        if is_missing_value:
            holding = [name for name in holding if not self._is_no_remark(text, name)]
        if qualified and not holding:
            raise InputError(
                f"{text!r} names the column {qualified['column']!r}, which is not one of: "
                f"{', '.join(self.cells)}."
            )
        # The two ends of one quantity share their codes, but a value and its flag do not.
        if len(holding) < 2 or any({s.first, s.upper} == set(holding) for s in self._specs):
            return holding, text
        if is_missing_value and all(self._is_no_value(text, name) for name in holding):
            return holding, text
        raise InputError(
            f"The entry {text!r} is in the columns {' and '.join(holding)}, and may not mean the "
            f"same in each. Name each column that is meant, as in {holding[0]}={text}."
        )

    def _is_no_remark(self, code: str, name: str) -> bool:
        """Whether it is a blank among remarks, which marks a plain value and not a missing one."""
        is_flag = all(spec.flag == name for spec in self._specs if name in spec.names)
        return is_flag and not code.strip() and are_remarks(distinct(self.cells[name])[0])

    def _is_no_value(self, code: str, name: str) -> bool:
        """Whether it is a word, or a number far from the column's others, as -999 or 9999 is."""
        if not (reading := try_read(code, self.notation)):
            return True
        others = set(self.cells[name][~self._rows_with(code, name)])
        readings = filter(None, (try_read(entry, self.notation) for entry in others))
        value, ends = reading.lower, [0.0, *(end for each in readings for end in each.finite_ends)]
        return value < 0 <= min(ends) or abs(value) > max(_LEAST_CODE, _FAR * max(map(abs, ends)))


def read_spec(table: RecodedTable, spec: ColumnSpec, within: Range) -> Intervals:
    """A refusal names rows by the file's numbers."""

    def ends(name: str, open_end: str | None = None) -> tuple[Floats, Floats, str]:
        codes = table.with_default(name, open_end, ANYWHERE) if open_end else table.meanings[name]
        try:
            return read_column(table.cells[name], codes, within, table.notation, rows.index)
        except InputError as error:
            raise InputError(f"In the column {name}: ", *error.parts) from None

    rows = Rows.of(table.cells)
    if spec.flag is not None:
        flags = table.decoded(spec.flag)
        above = flags if are_remarks(set(flags)) else None
        return Intervals(*censored_ends(ends(spec.first)[:2], flags, above, within, rows))
    if spec.upper is None:
        return Intervals(*ends(spec.first)[:2])
    (lower, _, unit), (_, upper, other) = ends(spec.first, "-inf"), ends(spec.upper, "inf")
    if unit and other and unit != other:
        raise InputError(f"{spec.first} is in {unit} and {spec.upper} in {other}. Convert one.")
    rows.refuse(lower > upper, f"{spec.first} is above {spec.upper}", remedy="Mend or swap them.")
    return Intervals(lower, upper)


def stated_ranges(limits: Sequence[Sequence[str]], specs: Sequence[str]) -> dict[str, Range]:
    """What --within says of each COLUMN that it names."""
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
    except TypeError, InputError:
        raise InputError(f"--within needs numbers or oo for its ends, not {text!r}.") from None
