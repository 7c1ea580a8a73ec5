"""The cells of a file, before it is known which of them make up the table."""

from collections.abc import Sequence
from typing import NamedTuple

Row = Sequence[object]
Grid = Sequence[Row]
Body = dict[int, Row]  # the rows below the header, by the file's own numbers for them

_BLANKS = ("", "```")  # The fence that closes a pasted block of Markdown is as good as nothing.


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
