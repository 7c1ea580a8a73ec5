"""Which rows of several columns belong together."""

import sys
from collections.abc import Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from symrob.errors import InputError, MessagePart, RowList

if TYPE_CHECKING:
    import pandas as pd

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


def index_of(column: object) -> pd.Index | None:
    """The index of a Series, a DataFrame, or xarray's array of one dimension."""
    pandas = sys.modules.get("pandas")  # It is slow to import, and most columns do without it.
    if pandas and isinstance(column, pandas.Series | pandas.DataFrame):
        return column.index
    if getattr(column, "ndim", 0) == 1 and hasattr(column, "indexes"):
        return next(iter(column.indexes.values()), None)
    return None


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a column's source: their pandas index, if any, and which of them were kept.

    A selection is its own source. If it has no index and was made after rows were dropped,
    `origin` has the length of the first source, and the position of each row in it.
    """

    index: pd.Index | None
    kept: Mask
    origin: tuple[int, Positions] | None = None

    @classmethod
    def whole(cls, count: int, *columns: object) -> Rows:
        """So many rows, all kept, with the index that these `aligned` columns share."""
        indexes = (index for index in map(index_of, columns) if index is not None)
        return cls(next(indexes, None), np.broadcast_to(True, count))

    @classmethod
    def of(cls, column: Sized) -> Rows:
        """Those that `Intervals` remember, or else all of the column's."""
        rows = getattr(column, "rows", None)
        return rows if isinstance(rows, Rows) else cls.whole(len(column), column)

    def selected(self, chosen: slice | Positions) -> Rows:
        """Those that a slice or positions choose among the kept rows."""
        positions = np.flatnonzero(self.kept)[chosen]
        kept = np.broadcast_to(True, len(positions))
        if self.index is not None:
            return Rows(self.index[positions], kept)
        if self.origin is not None:
            return Rows(None, kept, (self.origin[0], self.origin[1][positions]))
        return Rows(None, kept, None if self.kept.all() else (len(self.kept), positions))

    def listed(self, faulty: Mask) -> RowList:
        """The kept rows in which a mask is true, by their labels or their first positions."""
        positions = np.flatnonzero(self.kept)[faulty]
        return RowList(positions.tolist() if self.index is None else self.index[positions])

    def refuse(self, faulty: Mask, *fault: MessagePart, remedy: str) -> None:
        """If any of the kept rows is faulty, raise "<fault> in <rows>. <remedy>"."""
        if faulty.any():
            raise InputError(*fault, " in ", self.listed(faulty), f". {remedy}")


def aligned[Name: Hashable, Column](columns: Mapping[Name, Column]) -> dict[Name, Column]:
    """Columns or frames with their rows paired, in the order of the first. The keys name them.

    pandas objects pair by index, and the rest by position. A row that was dropped from one
    `Intervals` is dropped from all. What has no rows, such as None or a number, is passed through.
    """
    sources = {name: Rows.of(column) for name, column in columns.items() if has_rows(column)}
    chosen = pairing(sources)
    return {**columns, **{name: taken(columns[name], rows) for name, rows in chosen.items()}}


def has_rows(column: object) -> TypeGuard[Sized]:
    """Whether it is a column or a frame, and not text, a scalar or a dictionary."""
    is_text_or_scalar = isinstance(column, str | bytes) or getattr(column, "ndim", 1) == 0
    return isinstance(column, Sized) and not isinstance(column, Mapping) and not is_text_or_scalar


def taken(column: Any, positions: Positions) -> Any:
    """Those rows of a column or a frame, in the type that its library gives them."""
    if np.array_equal(positions, np.arange(len(column))):
        return column
    if hasattr(column, "take"):
        return column.take(positions, axis=0) if hasattr(column, "ndim") else column.take(positions)
    if isinstance(column, Sequence):
        return [column[position] for position in positions]
    return column[positions]


class _Layout(NamedTuple):
    """An order of rows that a column can follow. `keys` are positions in the longest source."""

    name: Hashable
    labels: pd.Index | None
    keys: Positions


def pairing[Name: Hashable](columns: Mapping[Name, Rows]) -> dict[Name, Positions]:
    """For each column, the positions among its kept rows that make up the rows of one table."""
    if not columns:
        return {}
    keys, wanted = _keys(columns)
    held = {name: keys[name][rows.kept] for name, rows in columns.items()}
    first = next(iter(held.values()))
    order, chosen = first[wanted[first]], {}
    for name in columns:
        places = np.full(len(wanted), -1)
        places[held[name]] = np.arange(len(held[name]))
        if (lacking := wanted & (places < 0)).any():
            longest = next(iter(keys))
            whole = Rows(columns[longest].index, np.ones_like(wanted))
            raise _unmatched(longest, name, whole.listed(lacking))
        chosen[name] = places[order]
    if len(wanted) and not len(order):
        raise InputError("Every row was dropped from one column or another. Drop fewer.")
    _check_origins({name: rows.selected(chosen[name]) for name, rows in columns.items()})
    return chosen


def _keys[Name: Hashable](columns: Mapping[Name, Rows]) -> tuple[dict[Name, Positions], Mask]:
    """Where each source's rows lie in the longest one, and which of those no column dropped."""
    ranked = sorted(columns.items(), key=lambda item: (-len(item[1].kept), item[1].index is None))
    wanted = np.ones(len(ranked[0][1].kept), dtype=bool)
    keys: dict[Name, Positions] = {}
    layouts: list[_Layout] = []
    for name, rows in ranked:  # Each follows the layout of a longer one, and then offers its own.
        if not layouts:
            keys[name] = np.arange(len(wanted))
        elif rows.index is not None and any(layout.labels is not None for layout in layouts):
            keys[name] = _by_label(name, rows.index, layouts)
        else:
            keys[name] = _by_position(name, len(rows.kept), layouts)
        layouts.append(_Layout(name, rows.index, keys[name]))
        if not rows.kept.all():
            wanted[keys[name][~rows.kept]] = False
            # Another column may have been cut down by this one's `kept`, or by that of all.
            for kept in (rows.kept, wanted[keys[name]]):
                index = None if rows.index is None else rows.index[kept]
                layouts.append(_Layout(name, index, keys[name][kept]))
    return keys, wanted


def _by_label(name: Hashable, index: pd.Index, layouts: list[_Layout]) -> Positions:
    labelled = [(other, labels, keys) for other, labels, keys in layouts if labels is not None]
    for _, labels, keys in labelled:
        if labels.equals(index):
            return keys
    other, labels, keys = labelled[0]
    if not (labels.is_unique and index.is_unique):
        raise InputError(
            f"The indexes of {other} and {name} differ and repeat labels, so their rows cannot be "
            "paired. Take both from one table, or pass arrays to pair them by position."
        )
    places = labels.to_flat_index().get_indexer(index.to_flat_index())
    if (places < 0).any():
        raise _unmatched(name, other, RowList(index[places < 0]))
    return keys[places]


def _by_position(name: Hashable, length: int, layouts: list[_Layout]) -> Positions:
    fitting = [layout for layout in layouts if len(layout.keys) == length]
    if not fitting:
        raise InputError(
            f"The columns differ in length: {len(layouts[0].keys):,} rows in {layouts[0].name}, "
            f"and {length:,} in {name}. Give each a value for every row."
        )
    for other in fitting[1:]:
        if not np.array_equal(other.keys, fitting[0].keys):
            raise InputError(
                f"The rows of {fitting[0].name} and {other.name} differ or are in different "
                f"orders, and there is no index to say which of them go with {name}. Take all "
                "the columns from one table."
            )
    return fitting[0].keys


def _unmatched(having: Hashable, lacking: Hashable, rows: RowList) -> InputError:
    fault = f"Rows pair by their index, and some of those in {having} are not in {lacking} ("
    remedy = "). Select the same rows of both, or pass arrays to pair them by position."
    return InputError(fault, rows, remedy)


def _check_origins[Name: Hashable](columns: Mapping[Name, Rows]) -> None:
    """Selections from sources of one length must hold the same rows of them."""
    seen: dict[int, tuple[Name, Positions]] = {}
    for name, rows in columns.items():
        if rows.origin is not None:
            length, positions = rows.origin[0], np.sort(rows.origin[1])
            other, expected = seen.setdefault(length, (name, positions))
            if not np.array_equal(positions, expected):
                raise InputError(
                    f"After rows were dropped, different ones were selected from {other} and "
                    f"{name}. Select the rows first, and parse them afterwards."
                )
