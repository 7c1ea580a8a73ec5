"""The cells of a file, and how text with commas, semicolons, tabs or | is split into them."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from symrob.errors import InputError

Row = Sequence[object]
Grid = Sequence[Row]
Body = dict[int, Row]  # the rows below the header, by the file's own numbers for them

_BLANKS = ("", "```")  # The fence that closes a pasted block of Markdown is as good as nothing.
_NO_SEPARATOR = "\x1f"  # for a file of one column, whose entries may hold any of the others
_SEPARATORS = "\t;|,"


class Sheet(NamedTuple):
    """An empty cell is "". A workbook has the `names` of all its sheets, and text a `separator`."""

    grid: Grid
    names: Sequence[str] = ()
    separator: str = ""


def filled(row: Row) -> list[object]:
    """The cells that are not blank."""
    return [cell for cell in row if not (isinstance(cell, str) and cell.strip() in _BLANKS)]


def has_entries(row: Row) -> bool:
    """Whether any cell is `filled`. The first one nearly always settles it."""
    return bool(row) and (str(row[0]).strip() not in _BLANKS or bool(filled(row)))


def _find_separator(lines: Sequence[str], is_header: Callable[[list[str]], bool]) -> str:
    """Of those that make a header of some line, the one that makes the most rows as wide."""
    merits: dict[str, tuple[bool, int]] = {}
    for separator in (_NO_SEPARATOR, *_SEPARATORS):
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            if width := max(map(len, filter(is_header, rows)), default=0):
                merits[separator] = width > 1, sum(len(row) == width for row in rows)
    if merits:
        return max(merits, key=merits.__getitem__)
    return next((mark for mark in _SEPARATORS if mark in "".join(lines)), _NO_SEPARATOR)


def read_text(lines: Sequence[str], reach: int, is_header: Callable[[list[str]], bool]) -> Sheet:
    """The header is within `reach` lines. Quotes may enclose line breaks, but not further rows."""
    separator = _find_separator(lines[:reach], is_header)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[tuple[str, ...]] = []  # Unlike lists, they cost the garbage collector nothing.
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:
                _check_quotes(lines, start, reader.line_num, len(row), separator)
            rows.append(tuple(row))
            start = reader.line_num
    except csv.Error:  # a cell past the reader's limit of length
        raise _stray_quote(start) from None
    return Sheet(rows, separator=separator)


def _check_quotes(lines: Sequence[str], start: int, stop: int, width: int, separator: str) -> None:
    first, *others = lines[start:stop]
    try:
        # A space after the closing quote is harmless, though strict reading would not have it.
        trimmed = [re.sub(r'" +', '"', line) for line in (first, *others)]
        list(csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise _stray_quote(start) from None

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return len(cells) >= width and any(re.match(r"\W{0,3}\d", cell) for cell in cells)

    if is_row(first) and any(map(is_row, others)):
        raise _stray_quote(start)


def _stray_quote(place: int) -> InputError:
    return InputError(
        f'A quotation mark " in line {place + 1} would swallow the lines below it. If it is a '
        "ditto mark or stands for inches, replace it. If it opens a cell of several lines, put "
        "that on one line."
    )
