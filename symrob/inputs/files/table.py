"""A table of named columns, found among the cells of a text file or a workbook."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from symrob.errors import InputError, Option
from symrob.inputs.entries.reading import Notation
from symrob.inputs.files.grid import Body, Grid, Row, Sheet, filled, has_entries, read_text
from symrob.inputs.files.summaries import check_summaries
from symrob.inputs.files.workbooks import READERS

if TYPE_CHECKING:
    import pandas as pd

_MAX_HEADER_ROW = 50  # Titles seldom take more, and each row is tried with each separator.
_RDB_FORMAT = re.compile(r"\d+[sdn]")  # a width and a type, as below the header of a USGS file
_MARKED = re.compile(r"\d+(?:[.,]\d+)+")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"-?(\d{1,3}(\.\d{3})+|\d+),\d\d?( ?[%€])?")


def name_key(cell: object) -> str:
    """A column's name, whatever its case and spacing."""
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_table(
    path: Path, names: Sequence[str], sheet: str | None, encoding: str, stated: Notation
) -> tuple[pd.DataFrame, Notation]:
    """The named columns as they were typed, and the `stated` notation with what the file adds.

    The header is the first row that holds all the names, so titles above it do no harm. The index
    has the file's own row numbers.
    """
    import pandas as pd

    grid, sheets, separator = read_sheet(
        path, sheet, encoding, stated.decimal or ".", lambda row: _holds(row, names)
    )
    if (top := _header_row(grid, names)) is None:
        seen = max(map(filled, grid[:10]), key=len, default=[])
        choice = " Choose a sheet with ", Option("sheet"), f": {', '.join(sheets)}."
        fault = f"No row of {path} holds the column names {', '.join(names)}. "
        hint = f"Its columns seem to be: {', '.join(map(str, seen))}."
        raise InputError(fault, hint, *(choice if len(sheets) > 1 else ()))
    header = list(map(name_key, grid[top]))
    if twice := [name for name in names if header.count(name_key(name)) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    places = [header.index(name_key(name)) for name in names]
    below = grid[top + 1 : top + 3]
    are_formats = [all(_RDB_FORMAT.fullmatch(str(cell)) for cell in filled(row)) for row in below]
    if separator == "\t" and are_formats == [True, False]:  # a row such as 5s 15s 20d, then data
        top += 1
    body = rows_below(grid, top, header)
    check_summaries(body, places, Notation(stated.decimal))
    if stated.decimal is None:
        check_marks(body, places, separator)
    cells = {name: [row[k] for row in body.values()] for name, k in zip(names, places, strict=True)}
    table = pd.DataFrame(cells, np.fromiter(body, int), dtype=object)
    return table, stated._replace(is_comma_separated=separator == ",")


def read_sheet(
    path: Path, sheet: str | None, encoding: str, decimal: str, is_header: Callable[[Row], bool]
) -> Sheet:
    try:
        if not (content := path.read_bytes()):
            raise InputError(f"{path} is empty.")
        if reader := READERS.get(path.suffix.lower()):
            return reader(content, sheet, decimal)
        lines = io.StringIO(content.decode(encoding), newline=None).readlines()
    except UnicodeError:
        fault = f"{path} is not in the encoding {encoding}. Save it as UTF-8, or give "
        raise InputError(fault, Option("encoding"), ", such as cp1252 or utf-16.") from None
    except InputError:
        raise
    except Exception as error:  # Each format's reader raises errors of its own.
        raise InputError(f"Cannot read {path}: {error}") from None
    return read_text(lines, _reach(lines), is_header)


def _holds(row: Row, names: Sequence[str]) -> bool:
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


def rows_below(grid: Grid, top: int, header: list[str]) -> Body:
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
        ends_in_digits = isinstance(last := row[width - 1], str) and last.isdigit()
        if (is_ragged and len(row) > len(header) and ends_in_digits) or filled(row[width:]):
            raise InputError(
                f"Row {number} has more cells than the header. Quote entries that hold the "
                "separator, such as decimal commas."
            )
    # In a table of one column, an empty row between others is a missing value.
    numbers = used if len(filled(header)) > 1 else range(used[0], used[-1] + 1)
    padding = ("",) * width
    return {k: rows[k] if len(rows[k]) == width else (*rows[k], *padding)[:width] for k in numbers}


def check_marks(body: Body, places: list[int], separator: str) -> None:
    """1.200 needs another number to settle it, where the file gives a reason to ask.

    Semicolons and decimal commas are such reasons, and so is a workbook's holding it as text.
    """
    first = ""
    for number, row in body.items():
        texts = [cell for place in places if isinstance(cell := row[place], str)]
        for marked in _MARKED.findall(" ".join(texts)):
            if not _EITHER_MARK.fullmatch(marked):
                return
            first = first or f"{marked!r} in row {number}"
    if not first:
        return
    cells = (str(cell).strip() for row in body.values() for cell in row)
    is_point_in_text = not separator and "." in first
    if separator == ";" or is_point_in_text or any(map(_DECIMAL_COMMA.fullmatch, cells)):
        fault = f"The mark in {first} may be a decimal mark or may group thousands. "
        remedy = "Give the decimal mark: ", Option("decimal", "."), " or ", Option("decimal", ",")
        raise InputError(fault, *remedy, ".")
