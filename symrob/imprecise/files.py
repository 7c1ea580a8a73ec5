"""A table of named columns, found among the cells of a text file or a workbook."""

from __future__ import annotations

import io
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from symrob.errors import InputError
from symrob.imprecise import delimited
from symrob.imprecise.workbooks import READERS, Grid, Sheet
from symrob.inputs.columns import as_float

if TYPE_CHECKING:
    import pandas as pd

Body = dict[int, list[object]]  # the cells of each row, by the file's own number for it

_MAX_HEADER_ROW = 50
_BLANKS = ("", "```")  # The fence that closes a pasted block of Markdown is as good as nothing.
_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|insgesamt"
_ANY_SUMMARY = re.compile(f"{_TOTAL}|mean|average|median|all|overall")
_LAST_SUMMARY = re.compile(rf"({_ANY_SUMMARY.pattern})( ?\(.*\))?:?")
_ANY_TOTAL = re.compile(rf"\b({_TOTAL})\b")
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
    decimal: str | None = None,
) -> Table:
    """The named columns as they were typed.

    The header is the first row that holds all the names, so titles above it do no harm.
    `decimal` is the decimal mark, if the user has stated it.
    """
    import pandas as pd

    (grid, sheets), separator = _read_grid(path, names, sheet, encoding, decimal)
    if (top := _header_row(grid, names)) is None:
        seen = max(map(_filled, grid[:10]), key=len, default=[])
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
    body = _body(grid, top, header)
    _check_summaries(body, places)
    if decimal is None:
        _check_marks(body, places, separator)
    cells = [[row[place] for place in places] for row in body.values()]
    return Table(pd.DataFrame(cells, list(body), list(names), dtype=object), separator)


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
    separator = delimited.find_separator(lines[:_MAX_HEADER_ROW], lambda row: _holds(row, names))
    return Sheet(list(map(list, delimited.split(lines, separator))), []), separator


def _holds(row: Sequence[object], names: Sequence[str]) -> bool:
    return set(map(name_key, names)) <= set(map(name_key, row))


def _filled(row: Sequence[object]) -> list[object]:
    return [cell for cell in row if not (isinstance(cell, str) and cell.strip() in _BLANKS)]


def _header_row(grid: Grid, names: Sequence[str]) -> int | None:
    found = [k for k, row in enumerate(grid[:_MAX_HEADER_ROW]) if _holds(row, names)]
    # A title may be just the name of the one column that is wanted.
    return next((k for k in found if len(_filled(grid[k])) > 1), found[0] if found else None)


def _body(grid: Grid, top: int, header: list[str]) -> Body:
    width = max(k for k, name in enumerate(header) if name) + 1
    rows = dict(enumerate(grid[top + 1 :], top + 2))
    used = [number for number, row in rows.items() if _filled(row)]
    if not used:
        raise InputError("The table has no rows below its header.")
    is_ragged = any(len(rows[number]) == len(header) for number in used)
    for number in used:
        if len(row := rows[number]) <= width:
            continue
        # An unquoted 1,200 pushes its last digits into the next cell, even if that one was empty.
        is_shifted = is_ragged and len(row) > len(header) and _is_digits(row[width - 1])
        if is_shifted or _filled(row[width:]):
            raise InputError(
                f"Row {number} has more cells than the header. Quote entries that hold the "
                "separator, such as decimal commas."
            )
    # In a table of one column, an empty row between others is a missing value.
    numbers = used if len(_filled(header)) > 1 else range(used[0], used[-1] + 1)
    return {number: (rows[number] + [""] * width)[:width] for number in numbers}


def _is_digits(cell: object) -> bool:
    return isinstance(cell, str) and cell.isdigit()


def _check_summaries(body: Body, places: list[int]) -> None:
    """A total is no observation. It is known by a label that no other row has, or by its sums."""
    numbers, rows = list(body), list(body.values())
    while len(rows) > 1 and not _filled([rows[-1][place] for place in places]):  # footnotes
        rows.pop()
    for column, cells in enumerate(zip(*rows, strict=True)):
        if column in places:  # A word there is refused in any case, and can be given a meaning.
            continue
        texts = {cell for cell in cells if isinstance(cell, str)}
        if not _ANY_SUMMARY.search(" ".join(texts).lower()):
            continue
        keys = {text: name_key(text) for text in texts}
        labels = [keys.get(cell, "") if isinstance(cell, str) else "" for cell in cells]
        totals = {key for key in keys.values() if _ANY_TOTAL.search(key)}
        marked = [k for k, label in enumerate(labels) if label in totals]
        suspects = [k for k in marked[:1] if _add_up(rows, marked, places)]
        for k in {*marked[:1], len(rows) - 1}:
            is_first_cell = not _filled(rows[k][:column])
            if (
                is_first_cell
                and _filled([rows[k][place] for place in places])
                and _LAST_SUMMARY.fullmatch(labels[k])
                and labels.count(labels[k]) == 1
            ):
                suspects.append(k)
        if suspects:
            number = numbers[suspects[0]]
            raise InputError(
                f"Row {number} is labelled {cells[suspects[0]]!r}, so it seems to sum up others. "
                "Delete it, or change the label if it is an observation."
            )
    is_unlabelled = (
        len(rows) > 3 and not _filled(rows[-1][:1]) and all(_filled(row[:1]) for row in rows[:-1])
    )
    if is_unlabelled and _add_up(rows, [len(rows) - 1], places):
        raise InputError(
            f"Row {numbers[len(rows) - 1]} has no label and is the sum of those above. Delete it, "
            "or give it a label if it is an observation."
        )


def _add_up(rows: Grid, totals: list[int], places: list[int]) -> bool:
    """Whether in some column each of these rows is the sum of two or more since the one before."""

    def is_sum(place: int, start: int, stop: int) -> bool:
        *terms, total = (as_float(row[place]) for row in rows[start + 1 : stop + 1])
        numbers = [term for term in terms if term is not None]
        return len(numbers) > 1 and bool(total) and math.isclose(sum(numbers), total or 0)

    blocks = list(zip([-1, *totals], totals, strict=False))
    return any(all(is_sum(place, *block) for block in blocks) for place in places)


def _check_marks(body: Body, places: list[int], separator: str) -> None:
    """1.200 needs another number to settle it, where the file gives a reason for doubt.

    Semicolons and decimal commas are such reasons, and so is a workbook's holding it as text.
    """
    first = None
    for number, row in body.items():
        texts = [cell for place in places if isinstance(cell := row[place], str)]
        for marked in _MARKED.findall(" ".join(texts)):
            if not _EITHER_MARK.fullmatch(marked):
                return
            first = first or f"{marked!r} in row {number}"
    cells = (str(cell).strip() for row in body.values() for cell in row)
    if first is None:
        return
    is_point_in_text = not separator and "." in first
    if separator == ";" or is_point_in_text or any(map(_DECIMAL_COMMA.fullmatch, cells)):
        raise InputError(
            f"The mark in {first} may be a decimal mark or may group thousands. Give the decimal "
            "mark: --decimal . or --decimal ,"
        )
