"""A table of named columns, found among the cells of a text file or a workbook."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symrob.errors import InputError
from symrob.inputs.entries.reading import DecimalMark, Notation
from symrob.inputs.files import delimited
from symrob.inputs.files.summaries import check_summaries
from symrob.inputs.files.workbooks import READERS, Grid, Row, Sheet, filled, has_entries

if TYPE_CHECKING:
    import pandas as pd

Body = dict[int, Row]  # the cells of each row, by the file's own number for it

_MAX_HEADER_ROW = 50
_RDB_FORMAT = re.compile(r"\d+[sdn]")  # a width and a type, as below the header of a USGS file
_MARKED = re.compile(r"\d+(?:[.,]\d+)+")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"-?(\d{1,3}(\.\d{3})+|\d+),\d\d?( ?[%€])?")


class Table(NamedTuple):
    """`cells` is indexed by the file's own row numbers. A workbook's `separator` is ""."""

    cells: pd.DataFrame
    separator: str


def name_key(cell: object) -> str:
    """A column's name, whatever its case and spacing."""
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_table(
    path: Path,
    names: Sequence[str],
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    decimal: DecimalMark | None = None,
) -> Table:
    """The named columns as they were typed.

    The header is the first row that holds all the names, so titles above it do no harm.
    `decimal` is the decimal mark, if the user has stated it.
    """
    import pandas as pd

    (grid, sheets), separator = _read_grid(path, names, sheet, encoding, decimal)
    if (top := _header_row(grid, names)) is None:
        seen = max(map(filled, grid[:10]), key=len, default=[])
        raise InputError(
            f"No row of {path} holds the column names {', '.join(names)}. Its columns seem to be: "
            f"{', '.join(map(str, seen))}."
            + f" Choose a sheet with --sheet: {', '.join(sheets)}."
            * (len(sheets) > 1)
        )
    header = list(map(name_key, grid[top]))
    if twice := [name for name in names if header.count(name_key(name)) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    places = [header.index(name_key(name)) for name in names]
    if separator == "\t" and _is_rdb_format(grid[top + 1 : top + 3]):
        top += 1
    body = _body(grid, top, header)
    check_summaries(body, places, Notation(decimal))
    if decimal is None:
        _check_marks(body, places, separator)
    cells = {
        name: [row[place] for row in body.values()]
        for name, place in zip(names, places, strict=True)
    }
    return Table(pd.DataFrame(cells, np.fromiter(body, int), dtype=object), separator)


def _read_grid(
    path: Path, names: Sequence[str], sheet: str | None, encoding: str, decimal: str | None
) -> tuple[Sheet, str]:
    """All cells, and the separator if they come from a text file."""
    try:
        if not (content := path.read_bytes()):
            raise InputError(f"{path} is empty.")
        if reader := READERS.get(path.suffix.lower()):
            return reader(content, sheet, decimal or "."), ""
        lines = io.StringIO(content.decode(encoding), newline=None).readlines()
    except UnicodeError:
        raise InputError(
            f"{path} is not in the encoding {encoding}. Save it as UTF-8, or give --encoding, such "
            "as cp1252 or utf-16."
        ) from None
    except InputError:
        raise
    except Exception as error:  # Each format's reader raises errors of its own.
        raise InputError(f"Cannot read {path}: {error}") from None
    separator = delimited.find_separator(lines[: _reach(lines)], lambda row: _holds(row, names))
    return Sheet(delimited.split(lines, separator), []), separator


def _holds(row: Sequence[object], names: Sequence[str]) -> bool:
    return set(map(name_key, names)) <= set(map(name_key, row))


def _reach(first_cells: Iterable[object]) -> int:
    """How many rows the header may be among. Comments above it do not count."""
    comments = takewhile(lambda cell: str(cell).startswith("#"), first_cells)
    return _MAX_HEADER_ROW + len(list(comments))


def _header_row(grid: Grid, names: Sequence[str]) -> int | None:
    reach = _reach(row[0] if row else "" for row in grid)
    found = [k for k, row in enumerate(grid[:reach]) if _holds(row, names)]
    # A title may be just the name of the one column that is wanted.
    return next((k for k in found if len(filled(grid[k])) > 1), found[0] if found else None)


def _body(grid: Grid, top: int, header: list[str]) -> Body:
    width = max(k for k, name in enumerate(header) if name) + 1
    rows = dict(enumerate(grid[top + 1 :], top + 2))
    used = [number for number, row in rows.items() if has_entries(row)]
    if not used:
        raise InputError("The table has no rows below its header.")
    is_ragged = any(len(rows[number]) == len(header) for number in used)
    for number in used:
        if len(row := rows[number]) <= width:
            continue
        # An unquoted 1,200 pushes its last digits into the next cell, even if that one was empty.
        is_shifted = is_ragged and len(row) > len(header) and _is_digits(row[width - 1])
        if is_shifted or filled(row[width:]):
            raise InputError(
                f"Row {number} has more cells than the header. Quote entries that hold the "
                "separator, such as decimal commas."
            )
    # In a table of one column, an empty row between others is a missing value.
    numbers = used if len(filled(header)) > 1 else range(used[0], used[-1] + 1)
    padding = ("",) * width
    return {k: rows[k] if len(rows[k]) == width else (*rows[k], *padding)[:width] for k in numbers}


def _is_digits(cell: object) -> bool:
    return isinstance(cell, str) and cell.isdigit()


def _is_rdb_format(rows: Grid) -> bool:
    """Whether the first of these rows is like 5s 15s 20d 14n, and the next one is not."""
    fitting = [all(_RDB_FORMAT.fullmatch(str(cell)) for cell in filled(row)) for row in rows]
    return fitting == [True, False]


def _check_marks(body: Body, places: list[int], separator: str) -> None:
    """1.200 needs another number to settle it, where the file gives a reason for doubt.

    Semicolons and decimal commas are such reasons, and so is a workbook's holding it as text.
    """
    either = None
    for place in places:
        texts = {cell for row in body.values() if isinstance(cell := row[place], str)}
        for marked in _MARKED.finditer(" ".join(texts)):
            if not _EITHER_MARK.fullmatch(either := marked[0]):
                return
    if either is None:
        return
    first = next(
        f"{found[0]!r} in row {number}"
        for number, row in body.items()
        for place in places
        if isinstance(cell := row[place], str) and (found := _MARKED.search(cell))
    )
    cells = (str(cell).strip() for row in body.values() for cell in row)
    is_point_in_text = not separator and "." in first
    if separator == ";" or is_point_in_text or any(map(_DECIMAL_COMMA.fullmatch, cells)):
        raise InputError(
            f"The mark in {first} may be a decimal mark or may group thousands. Give the decimal "
            "mark: --decimal . or --decimal ,"
        )
