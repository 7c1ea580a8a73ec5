"""Draws in text files and workbooks, as Stan, R and spreadsheets save them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from symrob.errors import InputError, Option
from symrob.inputs.columns import Cells, Floats, as_float
from symrob.inputs.draws.arrays import Table
from symrob.inputs.draws.records import stacked
from symrob.inputs.entries.ambiguities import ambiguities
from symrob.inputs.entries.reading import DecimalMark, Notation, try_read
from symrob.inputs.files.cell_formats import CellText
from symrob.inputs.files.grid import Body, Grid, Row, filled, has_entries
from symrob.inputs.files.summaries import check_summaries
from symrob.inputs.files.table import check_marks, read_sheet, rows_below

if TYPE_CHECKING:
    import pandas as pd

_TOP_ROWS = 100  # Half of them are draws, even below the longest titles.
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")
_NUMBER_WITH = {mark: re.compile(rf"[-+−]?\d*[{mark}]\d+(e[-+]?\d+)?", re.I) for mark in ".,"}
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_BRACKETED = re.compile(r"\((.*)\)")  # a negative amount, as accountants write it
_BLANK = ("", "NA", "#N/A")


def read_files(
    paths: Sequence[Path],
    mentioned: Collection[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    decimal: DecimalMark | None = None,
) -> pd.DataFrame:
    """Several files are several chains. The index has the files' own numbers for the rows.

    `mentioned` words help to find the header. An entry that is no number is left as it is.
    """
    import pandas as pd

    if twice := [path for path, n in Counter(map(Path.resolve, paths)).items() if n > 1]:
        raise InputError(f"{twice[0].name} is given twice. Give each chain once.")
    found = {str(path): _read(path, mentioned, sheet, encoding, decimal) for path in paths}
    if len(found) == 1:
        return pd.DataFrame(*found[str(paths[0])])
    index = [f"{row} of {path}" for path, (_, rows) in found.items() for row in rows]
    return pd.DataFrame(stacked({path: table for path, (table, _) in found.items()}), index)


def _read(
    path: Path,
    mentioned: Collection[str],
    sheet: str | None,
    encoding: str,
    decimal: DecimalMark | None,
) -> tuple[Table, list[int]]:
    grid, sheets, separator = read_sheet(path, sheet, encoding, decimal or ".", _has_names)
    comments = {k + 1: str(row[0]) for k, row in enumerate(grid) if _is_comment(row)}
    grid = [() if k + 1 in comments else row for k, row in enumerate(grid)]
    if (top := _header_row(grid, mentioned)) is None:
        choice = " Choose a sheet with ", Option("sheet"), f": {', '.join(sheets)}."
        fault = f"{path} has no row of column names with numbers below it."
        raise InputError(fault, *(choice if len(sheets) > 1 else ()))
    header = [_name(cell) for cell in grid[top]]
    if _has_row_names(grid, top):
        header.insert(0, "")
    # Notes beside the table have no header, but a cell that was split makes its row the longer.
    is_even = not separator or all(len(row) in (0, len(header)) for row in grid[top + 1 :])
    body = rows_below(grid, top, [name or "?" for name in header] if is_even else header)
    body = _after_warm_up({k: row for k, row in body.items() if k not in comments}, comments, path)
    if twice := [name for name, n in Counter(filter(None, header)).items() if n > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    cells = dict(enumerate(zip(*body.values(), strict=True)))
    named = [k for k in cells if header[k]]
    if decimal is None and separator != ",":
        check_marks(body, named, separator)
        decimal = _decimal_mark(list(body.values())[:_TOP_ROWS])
    notation = Notation(decimal, is_comma_separated=separator == ",")
    columns = {k: _numbers(cells[k], notation) for k in named}
    # Row names such as Mean are in a column that is not all numbers.
    if 0 < len(places := [k for k in named if columns[k].dtype != object]) < len(cells):
        check_summaries(body, places, notation)
    return {header[k]: column for k, column in columns.items()}, list(body)


def _is_comment(row: Row) -> bool:
    """A column may be called #, and an entry may be #N/A."""
    first = str(row[0]) if row else ""
    return first.startswith("#") and (
        first[1:2] == " " or len(filled(row)) == 1 and first != "#N/A"
    )


def _name(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and bool(re.match(r"\W*[^\W\d]", cell)) and not _is_number(cell)


def _is_number(cell: object) -> bool:
    if as_float(cell) is not None or cell in _BLANK[1:]:
        return True
    return any(try_read(cell, Notation(mark)) for mark in (None, ","))


def _has_names(row: Row) -> bool:
    return not _is_comment(row) and any(map(_is_word, row))


def _header_row(grid: Grid, mentioned: Collection[str]) -> int | None:
    """Of the rows with words that are nearly as wide as the draws, the first that fits best."""
    rows = list(islice((k for k, row in enumerate(grid) if has_entries(row)), _TOP_ROWS))
    widths = Counter(len(filled(grid[k])) for k in reversed(rows))
    width = max(widths, key=widths.__getitem__, default=0)
    last = next((k for k in reversed(rows) if any(map(_is_number, grid[k]))), 0)
    merits = {}
    for k in (k for k in rows if k < last):
        cells = filled(grid[k])
        if len(cells) >= width - 1 and any(map(_is_word, cells[:2] + cells[-2:])):
            has_no_number, is_wide = not any(map(_is_number, cells)), len(cells) >= min(width, 2)
            words = (word for cell in cells for word in re.findall(r"\w+", _name(cell))[:1])
            is_mentioned = is_wide and any(word in mentioned for word in words if _is_word(word))
            if has_no_number or is_mentioned or k == rows[0]:
                merits[k] = has_no_number, is_mentioned, is_wide, has_entries(grid[k + 1])
    return max(merits, key=merits.__getitem__, default=None)


def _has_row_names(grid: Grid, top: int) -> bool:
    """R's write.table gives its row names no cell in the header."""
    below = [row for row in grid[top + 1 :] if row]
    if not below or any(len(row) != len(grid[top]) + 1 or row[-1] == "" for row in below):
        return False
    return [str(row[0]) for row in below] == [str(k + 1) for k in range(len(below))]


def _after_warm_up(body: Body, comments: dict[int, str], path: Path) -> Body:
    """Stan's comments say which of the first rows are not draws from the posterior."""
    settings = {found[1]: found[2] for c in comments.values() if (found := _SETTING.match(c))}
    ends = [k for k, comment in comments.items() if "Adaptation terminated" in comment]
    if len(ends) > 1:
        raise InputError(f"{path} joins the files of several chains. Give each as it was written.")
    skipped = 0
    if settings.get("method") == "variational":
        skipped = 1  # the mean of the approximation
    elif ends:
        skipped = sum(k < ends[0] for k in body)
    elif (
        settings.get("save_warmup") in ("1", "true") and settings.get("algorithm") != "fixed_param"
    ):
        with suppress(KeyError, ValueError):
            count = int(settings.get("num_warmup") or settings["warmup"])
            skipped = math.ceil(count / int(settings.get("thin", 1)))
    if skipped >= len(body):
        raise InputError(f"{path} has no draws after its warm-up. Let the sampler finish.")
    return dict(list(body.items())[skipped:])


def _decimal_mark(rows: Sequence[Row]) -> DecimalMark | None:
    """A comma, as from R's write.csv2, if some number shows it and none has a point."""
    texts = [cell.strip(" %€") for row in rows for cell in row if type(cell) is str]
    telling = [text for text in texts if not _THOUSANDS.fullmatch(text)]
    comma, point = (any(map(_NUMBER_WITH[mark].fullmatch, telling)) for mark in ",.")
    return "," if comma and not point else None


def _numbers(cells: Sequence[object], notation: Notation) -> Floats | Cells:
    """What a spreadsheet would calculate with, so that 10% is 0.1."""
    if notation.decimal != "," and set(map(type, cells)) <= {str, float, int}:
        with suppress(ValueError):
            return np.array(cells, float)
    known: dict[object, object] = dict.fromkeys(_BLANK, math.nan)
    readings = {}
    for cell in set(cells) - known.keys():
        if isinstance(cell, CellText):
            known[cell] = cell.stored
            continue
        inner = _BRACKETED.fullmatch(cell.strip()) if isinstance(cell, str) else None
        if (
            found := try_read(inner[1] if inner else cell, notation)
        ) and found.lower == found.upper:
            readings[cell] = found
            known[cell] = found.lower * (-1 if inner else 1) / (100 if found.unit == "%" else 1)
    if len({found.unit for found in readings.values()} - {"", "%"}) > 1:
        return np.array(cells, object)
    for doubtful in dict(ambiguities(readings, notation)).values():
        known |= {cell: cell for cell in doubtful}
    values = [known.get(cell, cell) for cell in cells]
    return np.array(values, float if all(isinstance(x, int | float) for x in values) else object)
