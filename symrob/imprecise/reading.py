"""Intervals as people write them: 25-34, 75+, <5, (2.0, 3.0], $8000 to 9999."""

import datetime
import math
import numbers
import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|okt|dez|mai|mrz"
_DATE = re.compile(
    rf"\d+[-/. ]+({_MONTH})[a-z]*\.?([-/ ,]+\d+)?|({_MONTH})[a-z]*\.?[-/ ]+\d+(,? \d+)?"
    r"|\d{1,4}([-/.])\d{1,2}\5\d{1,4}([ t][\d:.]+)?|\d{1,2}/\d{1,2}"
)
_PLAIN = re.compile(r"-?\d{1,30}(\.\d{1,30})?")  # most entries, which need no more thought
_CURRENCY = r"(?:us\$|[$€£¥₹]|usd|eur|gbp|chf)"
_WORDS = (
    "to|and|or|plus|through|less|more|under|over|above|below|up|older|younger|higher|lower|fewer"
)
_UNIT = (
    rf"(?!(?:{_WORDS})\b)"
    r"(?:[^\W\d_]|[%°‰$€£])(?:[^\W\d_]|[/·]|(?<=[a-z])\^?[23](?![\d.,]))*\.?"
)
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "—": "-", "‐": "-", "≤": "<=", "≥": ">=", "∞": "inf", "’": "'"}
)
_BELOW = r"<=?|=<|lt\.?|le|under|less than|fewer than|below|up to|at most|(?:nd|bdl|lod|loq) ?<=?"
_ABOVE = r">=?|=>|gt\.?|ge|over|more than|greater than|above|at least"
_TO = r"(?:-|to(?: under| less than)?|and|through|\.\.\.?|~)"
_MORE = r"(?:\+|plus|(?:or|and|&) (?:more|over|above|up|older|higher))"
_SCALES = {"": 1, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_FORMS = {
    "point": "{x}",
    "range": rf"(?:between |from )?{{x}} ?{_TO} ?<? ?{{y}}",
    "bracket": r"[(\[\]] ?{x} ?[,;] ?{y} ?[)\]\[]",
    "below": rf"(?:{_BELOW}) ?{{x}}",
    "below, after": r"{x} ?(?:or|and|&) (?:less|fewer|under|below|lower|younger)",
    "above": rf"(?:{_ABOVE}) ?{{x}}",
    "above, after": rf"{{x}} ?{_MORE}(?: ?(?P<last>{{unit}}))?",
}


class Reading(NamedTuple):
    lower: float
    upper: float
    unit: str = ""


class UnreadableError(Exception):
    """The message says why, to follow the words "these entries"."""


def _pattern(form: str, decimal: str) -> re.Pattern[str]:
    mark, groups = re.escape(decimal), re.escape(",.".replace(decimal, "") + " '")
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d+)(?:{mark}\d*(?!\.))?|{mark}\d+"

    def number(name: str) -> str:
        return (
            rf"(?P<{name}_sign>[-+])? ?(?P<{name}_money>{_CURRENCY})? ?"
            rf"(?P<{name}_inner>-(?<=[$€£]-))?"
            rf"(?P<{name}>(?:{digits})(?:e[-+]?\d+)?|inf(?:inity)?)"
            rf"(?P<{name}_scale> ?(?:k|thousand|million|billion)\b(?!/))?"
            rf"(?: ?(?P<{name}_unit>{_UNIT}))?"
        )

    return re.compile(form.format(x=number("x"), y=number("y"), unit=_UNIT))


@cache
def _patterns(decimal: str) -> dict[str, re.Pattern[str]]:
    return {name: _pattern(form, decimal) for name, form in _FORMS.items()}


def normalised(entry: Any) -> Any:
    """Text in one spelling, and "" for every kind of missing value."""
    if isinstance(entry, str):
        return " ".join(unicodedata.normalize("NFKC", entry).translate(_TYPOGRAPHY).lower().split())
    return "" if entry is None or str(entry) in ("nan", "<NA>", "NaT") else entry


def read(entry: Any, decimal: str = ".") -> Reading:
    """The ends of one normalised entry."""
    if isinstance(entry, str) and decimal == "." and _PLAIN.fullmatch(entry):
        return Reading(value := float(entry), value)
    if isinstance(entry, numbers.Real) or type(entry).__name__ in ("bool", "Decimal"):
        return Reading(float(entry), float(entry))
    if hasattr(entry, "left") and hasattr(entry, "right"):
        return Reading(float(entry.left), float(entry.right))
    if isinstance(entry, tuple) and len(entry) == 2:
        return Reading(*map(float, entry))  # type: ignore[arg-type]
    if (
        isinstance(entry, datetime.date)
        or "datetime" in type(entry).__name__
        or _DATE.fullmatch(str(entry))
    ):
        raise UnreadableError("look like dates, which a spreadsheet makes of brackets such as 5-9")
    if entry == "":
        raise UnreadableError("are blank")
    text = str(entry)
    for name, pattern in _patterns(decimal).items() if len(text) < 100 else ():
        if found := pattern.fullmatch(text):
            return _reading(name, found.groupdict(), decimal)
    other = ",.".replace(decimal, "")
    if len(text) < 100 and any(pattern.fullmatch(text) for pattern in _patterns(other).values()):
        raise UnreadableError(
            f"seem to use {other!r} as the decimal mark (if so, pass decimal={other!r})"
        )
    raise UnreadableError("are not numbers or ranges")


def _reading(form: str, parts: dict[str, str | None], decimal: str) -> Reading:
    def number(name: str) -> float:
        digits = re.sub(rf"[^\deinfty+\-{decimal}]", "", parts[name] or "").replace(decimal, ".")
        negative = "-" in (parts[f"{name}_sign"], parts[f"{name}_inner"])
        return (
            (-1 if negative else 1)
            * float(digits)
            * _SCALES[(parts[f"{name}_scale"] or "").strip()]
        )

    units = {
        unit.rstrip("s.") or unit
        for key, unit in parts.items()
        if unit and key.endswith(("unit", "last"))
    }
    money = {unit for key, unit in parts.items() if unit and key.endswith("money")}
    if len(units) > 1 or len(money) > 1:
        raise UnreadableError("have two different units")
    x, unit = number("x"), " ".join([*money, *units])
    if form in ("range", "bracket"):
        if parts["y_scale"] and not parts["x_scale"] and 0 < x < 1000:
            raise UnreadableError("may mean the multiplier for one end or for both")
        return Reading(x, number("y"), unit)
    return Reading(
        -math.inf if form.startswith("below") else x,
        math.inf if form.startswith("above") else x,
        unit,
    )
