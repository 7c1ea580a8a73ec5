"""One spelling for entries that differ only in typography, spacing or the type that holds them."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np

from symrob.inputs.columns import as_column, is_binned, is_missing, is_time
from symrob.inputs.rows import Positions

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|okt|dez|mai|mrz"
DATE = re.compile(
    rf"\d+[-/. ]+({_MONTH})[a-z]*\.?([-/ ,]+\d+)?|({_MONTH})[a-z]*\.?[-/ ]+\d+(,? \d+)?"
    r"|\d{1,4}([-/.])\d{1,2}\5\d{1,4}([ t][\d:.]+)?|\d{1,2}/\d{1,2}",
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("−–—‐‑‒", "-")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff", "")
    | {"≤": "<=", "≥": ">=", "≦": "<=", "≧": ">=", "∞": "inf", "’": "'", "º": "°", "×": "x"}
)
_SUPERSCRIPTS = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
RAISED = "↑"  # What precedes a superscript. Unlike ^, it may have marked a footnote.


def normalised(entry: object) -> object:
    """Text and dates in one spelling, and "" for every kind of missing value."""
    if not isinstance(entry, str):
        if is_missing(entry):
            return ""
        if not (is_time(entry) and DATE.match(str(entry))):
            return entry
    text = str(entry)
    if not text.isascii():
        text = "".join(map(_compatible, text.translate(_TYPOGRAPHY))).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    return re.sub(r"(?<=-\d\d)[ T]00:00(:00(\.0+)?)?$", "", text) if ":" in text else text


def declared_units(units: Iterable[object]) -> frozenset[str]:
    """Units beyond the known ones, as suffixes are compared with them."""
    marked = (marking_superscripts(str(normalised(unit))) for unit in units)
    return frozenset(unit.replace(RAISED, "^").lower() for unit in marked)


def marking_superscripts(text: str) -> str:
    """With each run of superscripts as ordinary digits after `RAISED`."""
    text = _SUPERSCRIPTS.sub(lambda run: RAISED + unicodedata.normalize("NFKC", run[0]), text)
    return text.translate(_TYPOGRAPHY)


def _compatible(character: str) -> str:
    """Its ordinary form, unless that would pass a footnote's mark or a fraction off as digits."""
    if unicodedata.decomposition(character).startswith(("<su", "<circle>", "<fraction>")):
        return character
    return unicodedata.normalize("NFKC", character)


def hashable(entry: object) -> Hashable:
    """A pair of ends as a tuple, and anything else that cannot be a key as its text."""
    is_vector = getattr(entry, "ndim", 0) == 1
    if isinstance(entry, list | tuple) or (is_vector and np.iterable(entry)):
        return tuple(map(hashable, entry))
    return entry if isinstance(entry, Hashable) else str(entry)


def distinct(column: object, role: str = "entries") -> tuple[list[object], Positions]:
    """A column's different entries, `normalised`, and the place of each row's among them."""
    if is_binned(column) and hasattr(column, "factorize"):
        # pandas is slow to give each row an Interval of its own.
        codes, levels = column.factorize(use_na_sentinel=False)
        listed, ranks = distinct(list(levels), role)
        return listed, ranks[codes]
    given = as_column(column, role)
    if given.dtype.kind == "f" and given.itemsize < 8:
        given = given.astype(str).astype(float)  # so that -999.9 in single precision is -999.9
    cells = list(given) if given.dtype.kind in "mM" else given.tolist()
    keys = [cell if isinstance(cell, str) else _key(cell) for cell in cells]
    written = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    places = np.fromiter(map(written.__getitem__, keys), np.intp, len(keys))
    entries: dict[object, int] = {}
    merged = [entries.setdefault(normalised(entry), len(entries)) for entry in written]
    return list(entries), np.array(merged)[places]


def _key(cell: object) -> object:
    """NaN differs from itself, so it has to be `normalised` before it can be a key."""
    return cell if isinstance(cell, float) and cell == cell else hashable(normalised(cell))
