"""Columns of intervals from CSV and Excel files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symrob.errors import InputError

_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average):?")
_MARKED = re.compile(r"\d+(?:[.,]\d+)+")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_table(
    path: Path,
    names: Sequence[str],
    sheet: Any = 0,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
) -> Any:
    """A DataFrame of the named columns as they were typed, indexed by the file's own row numbers.

    The header is the first row that holds all the names, so titles above it do no harm.
    `decimal` is the decimal mark, if the user has stated it.
    """
    grid, separator, sheets = _read_grid(path, names, sheet, encoding)
    grid.index += 1
    wanted = [_key(name) for name in names]
    for number, row in grid.head(50).iterrows():
        header = [_key(cell) for cell in row]
        if set(wanted) <= set(header):
            if twice := [name for name in names if header.count(_key(name)) > 1]:
                raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
            table = _body(grid.loc[number + 1 :], header, names)
            if separator == ";" and decimal is None:
                _check_marks(table)
            return table
    seen = max(
        (list(row) for _, row in grid.head(10).iterrows()),
        key=lambda row: sum(cell != "" for cell in row),
        default=[],
    )
    raise InputError(
        f"No row of {path} holds the column names {', '.join(names)}. Its columns seem to be: "
        f"{', '.join(str(c) for c in seen if c != '')}."
        + f" Choose a sheet with --sheet: {', '.join(sheets)}."
        * (len(sheets) > 1)
    )


def _read_grid(
    path: Path, names: Sequence[str], sheet: Any, encoding: str
) -> tuple[Any, str, list[str]]:
    """All cells, the separator of a text file, and the sheets of a workbook."""
    import pandas as pd

    separator, sheets = "", []
    try:
        if not path.stat().st_size and path.is_file():
            raise InputError(f"{path} is empty.")
        if path.suffix.lower() in _EXCEL:
            with pd.ExcelFile(path) as book:
                sheets = book.sheet_names
                grid = pd.read_excel(book, sheet, header=None, dtype=object, keep_default_na=False)
            grid = grid.mask(grid.isna(), "#ERROR")  # what pandas makes of #N/A and its kin
        else:
            grid, separator = _read_text(path, names, encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not in the encoding {encoding}. Save it as UTF-8, or give --encoding, such "
            "as cp1252 or utf-16."
        ) from None
    except InputError:
        raise
    except Exception as error:  # pandas passes on whatever each format's own reader raises
        raise InputError(f"Cannot read {path}: {error}") from None
    return grid, separator, sheets


def _key(cell: Any) -> str:
    return " ".join(str(cell).casefold().split())


def _read_text(path: Path, names: Sequence[str], encoding: str) -> tuple[Any, str]:
    import pandas as pd

    lines = path.read_text(encoding).splitlines()
    headers = [
        line for line in lines[:50] if all(_key(name) in _key(line) for name in names)
    ] or lines[:1]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in headers]
    separator = next((mark for mark in "\t;|," if any(mark in line for line in unquoted)), "\x1f")
    width = 1 + max((line.count(separator) for line in lines), default=0)
    grid = pd.read_csv(
        path, sep=separator, encoding=encoding, header=None, names=range(width), dtype=str,
        keep_default_na=False, skip_blank_lines=False, skipinitialspace=True,
    ).fillna("")  # fmt: skip
    return grid, separator


def _check_marks(table: Any) -> None:
    """Semicolons often go with decimal commas, so 1.200 needs another number to settle it."""
    first = None
    for row, *cells in table.itertuples():
        for number in _MARKED.findall(" ".join(cells)):
            if not _EITHER_MARK.fullmatch(number):
                return
            first = first or f"{number!r} in row {row}"
    if first:
        raise InputError(
            f"The mark in {first} may be a decimal mark or may group thousands. Give the decimal "
            "mark: --decimal . or --decimal ,"
        )


def _check_last_row(rows: Any) -> None:
    """A label such as Total that no other row has marks a summary, not an observation."""
    column, label = next((k, cell) for k, cell in rows.iloc[-1].items() if _key(cell))
    if _TOTAL.fullmatch(_key(label)) and rows[column].map(_key).eq(_key(label)).sum() == 1:
        raise InputError(
            f"Row {rows.index[-1]} is labelled {label!r}, so it seems to sum up the others. Delete "
            "it, or change the label if it is an observation."
        )


def _body(rows: Any, header: list[str], names: Sequence[str]) -> Any:
    # The fence that closes a pasted block of Markdown is as good as an empty row.
    blanks = "", "```"
    columns = [[str(cell).strip() not in blanks for cell in rows[k].tolist()] for k in rows]
    filled = np.array(columns, dtype=bool).T
    named = max(k for k, cell in enumerate(header) if cell) + 1
    if len(spilled := rows.index[filled[:, named:].any(axis=1)]):
        raise InputError(
            f"Row {spilled[0]} has more cells than the header. Quote entries that hold the "
            "separator, such as decimal commas."
        )
    # In a table of one column, an empty row between others is a missing value.
    used: Any = filled.any(axis=1)
    kept = (
        used
        if sum(map(bool, header)) > 1
        else (used.cumsum() > 0) & (used[::-1].cumsum()[::-1] > 0)
    )
    if not kept.any():
        raise InputError("The table has no rows below its header.")
    _check_last_row(rows[kept])
    return rows.loc[kept, [header.index(_key(name)) for name in names]].set_axis(
        list(names), axis=1
    )
