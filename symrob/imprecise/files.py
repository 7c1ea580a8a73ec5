"""Columns of intervals from CSV and Excel files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from symrob.errors import InputError

_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(
    path: Path, names: Sequence[str], sheet: Any = 0, encoding: str = "utf-8-sig"
) -> Any:
    """A DataFrame of the named columns as they were typed, indexed by the file's own row numbers.

    The header is the first row that holds all the names, so titles above it do no harm.
    """
    import pandas as pd

    try:
        if path.suffix.lower() in _EXCEL:
            grid = pd.read_excel(
                path, sheet_name=sheet, header=None, dtype=object, keep_default_na=False
            )
        else:
            grid = _read_text(path, names, encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not in the encoding {encoding}. Save it as UTF-8, or give --encoding, such "
            "as cp1252 or utf-16."
        ) from None
    except InputError:
        raise
    except Exception as error:  # pandas passes on whatever each format's own reader raises
        raise InputError(f"Cannot read {path}: {error}") from None
    grid.index += 1
    wanted = [_key(name) for name in names]
    for number, row in grid.head(50).iterrows():
        header = [_key(cell) for cell in row]
        if set(wanted) <= set(header):
            if twice := [name for name in names if header.count(_key(name)) > 1]:
                raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
            return _body(grid.loc[number + 1 :], header, names)
    seen = max(
        (list(row) for _, row in grid.head(10).iterrows()),
        key=lambda row: sum(cell != "" for cell in row),
        default=[],
    )
    raise InputError(
        f"No row of {path} holds the column names {', '.join(names)}. Its columns seem to be: "
        f"{', '.join(str(c) for c in seen if c != '')}."
    )


def _key(cell: Any) -> str:
    return " ".join(str(cell).casefold().split())


def _read_text(path: Path, names: Sequence[str], encoding: str) -> Any:
    import pandas as pd

    lines = path.read_text(encoding).splitlines()
    headers = [
        line for line in lines[:50] if all(_key(name) in _key(line) for name in names)
    ] or lines[:1]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in headers]
    separator = next((mark for mark in "\t;|," if any(mark in line for line in unquoted)), "\x1f")
    width = 1 + max((line.count(separator) for line in lines), default=0)
    return pd.read_csv(
        path, sep=separator, encoding=encoding, header=None, names=range(width), dtype=str,
        keep_default_na=False, skip_blank_lines=False, skipinitialspace=True,
    ).fillna("")  # fmt: skip


def _body(rows: Any, header: list[str], names: Sequence[str]) -> Any:
    filled = rows.map(lambda cell: str(cell).strip() != "").to_numpy()
    named = max(k for k, cell in enumerate(header) if cell) + 1
    if len(spilled := rows.index[filled[:, named:].any(axis=1)]):
        raise InputError(
            f"Row {spilled[0]} has more cells than the header. Quote entries that hold the "
            "separator, such as decimal commas."
        )
    # In a table of one column, an empty row between others is a missing value.
    used = filled.any(axis=1)
    kept = (
        used
        if sum(map(bool, header)) > 1
        else (used.cumsum() > 0) & (used[::-1].cumsum()[::-1] > 0)
    )
    if not kept.any():
        raise InputError("The table has no rows below its header.")
    return rows.loc[kept, [header.index(_key(name)) for name in names]].set_axis(
        list(names), axis=1
    )
