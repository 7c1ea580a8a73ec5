"""One interval as people write it: 25-34, 75+, <5, (2.0, 3.0], $8000 to 9999, 0.5 ND."""

import enum
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from symrob.inputs.columns import as_float, is_missing, is_time
from symrob.inputs.entries.units import CURRENCY, NON_DETECT, Suffix, currency, read_suffix

DecimalMark = Literal[".", ","]

UNSTORED_FORMULA = "#FORMULA"
CONDITIONAL_FORMAT = "#CONDITIONAL"
_MAX_LENGTH = 100  # No range is longer, and it bounds the time that the patterns can take.

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|okt|dez|mai|mrz"
_DATE = re.compile(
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
_RAISED = "↑"  # What precedes a superscript. Unlike ^, it may have marked a footnote.


class Clue(enum.Flag):
    """How an entry was written, where that bears on whether it was read as it was meant."""

    NONE = 0
    STRICT = enum.auto()  # <5, unlike ≤5
    NON_DETECT = enum.auto()
    MONEY = enum.auto()
    MULTIPLIED = enum.auto()  # 5k, 5 million
    MULTIPLIED_BY_LETTER = enum.auto()  # 5M, 300 K
    QUALIFIED_BY_LETTER = enum.auto()  # 0.5 U
    SUPERSCRIPT = enum.auto()  # 10²
    PLUS = enum.auto()  # +70


class Reading(NamedTuple):
    lower: float
    upper: float
    unit: str = ""
    clues: Clue = Clue.NONE


class Notation(NamedTuple):
    """What the user said of a column: its decimal mark, and units beyond the known ones.

    Files with commas between their cells come from where a point is the decimal mark.
    """

    decimal: DecimalMark | None = None
    units: frozenset[str] = frozenset()
    is_comma_separated: bool = False


class UnreadableError(Exception):
    """The message says why, to follow the words "these entries"."""


class _Form(NamedTuple):
    pattern: str
    open_below: bool = False
    open_above: bool = False


_LIMIT = rf"(?:{NON_DETECT}|lod|loq|mdl|dl|rl)"
_BELOW = (
    r"<=|=<|le|up to|at most|no more than|less than or equal to"
    r"|(?P<strict><|lt\.?|under|less than|fewer than|younger than|below)"
)
_ABOVE = (
    r">=|=>|ge|at least|(?:more|greater) than or equal to"
    r"|(?P<strict>>|gt\.?|over|more than|greater than|older than|above)"
)
_TO = r"(?:-|to|(?:to|but) (?:under|less than)|and|or|through|\.\.\.?|~)"
_MORE = r"(?:\+|plus|(?:or|and|&) (?:more|over|above|up|older|higher|greater))"
_LESS = r"(?:or|and|&) (?:less|fewer|under|below|lower|younger)"
_FORMS = (
    _Form(rf"(?:between |from |>=? ?)?{{x}} ?{_TO} ?(?:<=?)? ?{{y}}"),
    _Form(r"[(\[\]] ?{x} ?[,;] ?{y} ?[)\]\[]"),
    _Form(rf"(?:{_BELOW}) ?{{x}}", open_below=True),
    _Form(rf"(?P<limit>{_LIMIT}) ?<=? ?{{x}}", open_below=True),
    _Form(rf"(?P<limit>{NON_DETECT}|< ?{_LIMIT}) ?\(<? ?{{x}}\)", open_below=True),
    _Form(rf"<=? ?{{x}} ?\((?P<limit>{_LIMIT})\)", open_below=True),
    _Form(rf"{{x}} ?{_LESS}(?: (?P<last_suffix>\D.*))?", open_below=True),
    _Form(rf"(?:{_ABOVE}) ?{{x}}", open_above=True),
    _Form(rf"{{x}} ?{_MORE} ?(?P<last_suffix>\D.*)?", open_above=True),
    _Form("{x}"),
)


@cache
def _patterns(decimal: str) -> list[tuple[_Form, re.Pattern[str]]]:
    mark, groups = re.escape(decimal), ",.".replace(decimal, "") + " '"
    grouped = [rf"[1-9]\d{{0,2}}(?:{re.escape(group)}\d{{3}})+" for group in groups]
    indian = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] * (decimal == ".")
    digits = rf"(?:{'|'.join(grouped + indian)}|\d+)(?:{mark}\d*(?!\.))?|{mark}\d+"

    def number(name: str) -> str:
        return (
            rf"(?P<{name}_sign>[-+])? ?(?:(?P<{name}_currency>{CURRENCY})(?:(?<=[a-z])\.)? ?"
            rf"(?P<{name}_minus>-)?)?"
            rf"(?:(?:(?P<{name}_factor>{digits}) ?[x*·] ?)?"
            rf"10[\^{_RAISED}](?P<{name}_power>[-+]?\d+)"
            rf"|(?P<{name}>{digits})(?:e(?P<{name}_exponent>[-+]?\d+))?|inf(?:inity)?)"
            rf"(?P<{name}_suffix> ?(?:[^\d\s<>=+\-.,;)\[\]~].*?))??"
        )

    numbers = {"x": number("x"), "y": number("y")}
    return [
        (form, re.compile(r"(?:age[ds]? )?" + form.pattern.format(**numbers), re.IGNORECASE))
        for form in _FORMS
    ]


@cache
def _plain(decimal: str) -> re.Pattern[str]:
    """Most entries, which need no more thought: a number, or two with a hyphen between them."""
    number = r"\d{1,30}(?:\.\d{1,30})?" if decimal == "." else r"\d{1,30}"
    return re.compile(rf"(-?{number})(?:-({number}))?")


def normalised(entry: object) -> object:
    """Text and dates in one spelling, and "" for every kind of missing value."""
    if not isinstance(entry, str):
        if is_missing(entry):
            return ""
        if not (is_time(entry) and _DATE.match(str(entry))):
            return entry
    text = str(entry)
    if not text.isascii():
        text = "".join(map(_compatible, text.translate(_TYPOGRAPHY))).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    return re.sub(r"(?<=-\d\d)[ T]00:00(:00(\.0+)?)?$", "", text) if ":" in text else text


def spelled(units: Iterable[object]) -> frozenset[str]:
    """Units that a user declares, as suffixes are compared with them."""
    return frozenset(_raised(str(normalised(unit))).replace(_RAISED, "^").lower() for unit in units)


def _raised(text: str) -> str:
    text = _SUPERSCRIPTS.sub(lambda run: _RAISED + unicodedata.normalize("NFKC", run[0]), text)
    return text.translate(_TYPOGRAPHY)


def _compatible(character: str) -> str:
    """Its ordinary form, unless that would pass a footnote's mark or a fraction off as digits."""
    if unicodedata.decomposition(character).startswith(("<su", "<circle>", "<fraction>")):
        return character
    return unicodedata.normalize("NFKC", character)


def read(entry: object, notation: Notation) -> Reading:
    """The ends of one `normalised` entry."""
    if isinstance(entry, str):
        return _read_text(entry, notation)
    if is_time(entry):
        raise UnreadableError("are times or durations, which need a unit")
    if hasattr(entry, "left") and hasattr(entry, "right"):
        entry = entry.left, entry.right
    lower, upper = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, entry)
    return Reading(_end(lower, -math.inf), _end(upper, math.inf))


def is_bracket(entry: object, notation: Notation) -> bool:
    """Whether it can be read, and as more than a point."""
    try:
        found = read(normalised(entry), notation)
    except UnreadableError:
        return False
    return found.lower < found.upper


def _end(given: object, unbounded: float) -> float:
    end = unbounded if given is None else as_float(given)
    if end is None or math.isnan(end):
        raise UnreadableError("are not numbers or ranges")
    return end


def _read_text(text: str, notation: Notation) -> Reading:
    decimal = notation.decimal or "."
    if plain := _plain(decimal).fullmatch(text):
        return Reading(float(plain[1]), float(plain[2] or plain[1]))
    if text == "":
        raise UnreadableError("are blank")
    if text == UNSTORED_FORMULA:
        raise UnreadableError(
            "are formulas with no stored value (recalculate the workbook and save it)"
        )
    if text == CONDITIONAL_FORMAT:
        raise UnreadableError(
            "have a conditional format that may change what they show (save the sheet as CSV)"
        )
    if text.lower() in ("true", "false"):
        return Reading(value := float(text.lower() == "true"), value)
    if len(text) >= _MAX_LENGTH or not re.search(r"\d|inf", text, re.IGNORECASE):
        raise UnreadableError("are not numbers or ranges")
    if _DATE.fullmatch(text):
        raise UnreadableError("look like dates, which a spreadsheet makes of brackets such as 5-9")
    text = text if text.isascii() else _raised(text)
    if found := _matched(text, decimal, notation.units):
        return found
    other = ",.".replace(decimal, "")
    if _matched(text, other, notation.units):
        raise UnreadableError(
            f"seem to use {other!r} as the decimal mark (if so, pass decimal={other!r})"
        )
    if _RAISED in text:
        raise UnreadableError("have a superscript that is no power of ten, and may mark a footnote")
    if any(pattern.fullmatch(text) for _, pattern in _patterns(decimal)):
        raise UnreadableError(
            "have text after the number that is not a known unit (if it leaves the number's "
            "meaning alone, list it in units=[...])"
        )
    raise UnreadableError("are not numbers or ranges")


def _matched(text: str, decimal: str, declared: frozenset[str]) -> Reading | None:
    """The reading by the first form that leaves no suffix which is not understood."""
    for form, pattern in _patterns(decimal):
        if found := pattern.fullmatch(text):
            parts = found.groupdict("")
            if (suffixes := _suffixes(parts, declared)) is not None:
                return _reading(text, form, parts, suffixes, decimal)
    return None


def _suffixes(parts: dict[str, str], declared: frozenset[str]) -> dict[str, Suffix] | None:
    written = {name: parts.get(f"{name}_suffix", "") for name in ("x", "y", "last")}
    large = bool(parts["x_currency"] or parts.get("y_currency")) or written["x"] in ("k", "K")
    suffixes = {}
    for name, text in written.items():
        suffix = read_suffix(text.strip().replace(_RAISED, "^"), large, declared)
        # The letters of 2nd are no qualifier, and 5+ million has its multiplier out of place.
        if suffix is None or text == "nd" or (name == "last" and suffix.multiplier):
            return None
        suffixes[name] = suffix
    return suffixes


def _reading(
    text: str, form: _Form, parts: dict[str, str], suffixes: dict[str, Suffix], decimal: str
) -> Reading:
    unit, clues = _unit(parts, suffixes), _clues(text, form, parts, suffixes)
    lower = upper = _number("x", parts, decimal, suffixes["x"].power)
    if "y" in parts:
        upper = _number("y", parts, decimal, suffixes["y"].power)
        bare = abs(_number("y", parts, decimal, 0))
        # The 500 of 500-1k cannot be thousands, though that of 500-1m can.
        doubtful = bare if suffixes["y"].power == 3 else max(999, bare)
        if suffixes["y"].power and not suffixes["x"].power and 0 < abs(lower) <= doubtful:
            raise UnreadableError("may mean the multiplier for one end or for both")
        if parts["y_factor"] and not parts["x_power"] and lower:
            raise UnreadableError("may mean the power of ten for one end or for both")
        if text[0] in "([]" and decimal == "," and not re.search(r";|, |^[^,]*,[^,]*$", text):
            raise UnreadableError("have commas both in and between their ends")
    if Clue.NON_DETECT in clues and ("y" in parts or form.open_above):
        raise UnreadableError("are marked as non-detects, but give no upper limit alone")
    if form.open_below or Clue.NON_DETECT in clues:
        lower = -math.inf
        if upper == 0 and (Clue.NON_DETECT in clues or decimal + "0" in parts["x"]):
            raise UnreadableError("have a limit that was rounded away to 0")
    return Reading(lower, math.inf if form.open_above else upper, unit, clues)


def _number(name: str, parts: dict[str, str], decimal: str, power: int) -> float:
    """It is put together as text, so that 1.1k is 1100 to the last bit."""
    sign = "-" if "-" in (parts[f"{name}_sign"], parts[f"{name}_minus"]) else ""
    exponent = parts[f"{name}_power"] or parts[f"{name}_exponent"]
    if not (parts[name] or exponent):
        return float(f"{sign}inf")
    digits = re.sub(rf"[^\d{decimal}]", "", parts[name] or parts[f"{name}_factor"] or "1")
    number = float(f"{sign}{digits.replace(decimal, '.')}e{int(exponent or 0) + power}")
    if math.isinf(number):
        raise UnreadableError("are too large for a double")
    return number


def _unit(parts: dict[str, str], suffixes: dict[str, Suffix]) -> str:
    units = {suffix.unit for suffix in suffixes.values()} - {""}
    money = {suffix.currency for suffix in suffixes.values()}
    money = (money | {currency(parts.get(f"{name}_currency", "")) for name in "xy"}) - {""}
    if len(units) > 1 or len(money) > 1 or (money and any(unit[0] != "/" for unit in units)):
        raise UnreadableError("have two different units")
    return "".join([*money, *units])


def _clues(text: str, form: _Form, parts: dict[str, str], suffixes: dict[str, Suffix]) -> Clue:
    clues = Clue.STRICT if parts.get("strict") or parts.get("limit") else Clue.NONE
    if parts.get("limit"):
        clues |= Clue.NON_DETECT
    if parts["x_sign"] == "+":
        clues |= Clue.PLUS
    if f"10{_RAISED}" in text and not (parts["x_factor"] or f"{_RAISED}-" in text):
        clues |= Clue.SUPERSCRIPT
    for name, suffix in suffixes.items():
        if suffix.currency or parts.get(f"{name}_currency"):
            clues |= Clue.MONEY
        if suffix.qualifier:
            clues |= Clue.NON_DETECT | Clue.STRICT
            if suffix.qualifier == "U" and not form.open_below:
                clues |= Clue.QUALIFIED_BY_LETTER
        # K is thousands in a band such as 50K-75K. Alone, or after a space, it may be kelvins.
        may_be_kelvins = suffix.multiplier == "K" and (
            form is _FORMS[-1] or parts[f"{name}_suffix"].startswith(" ")
        )
        if may_be_kelvins or suffix.multiplier in ("M", "B"):
            clues |= Clue.MULTIPLIED_BY_LETTER
        elif suffix.multiplier:
            clues |= Clue.MULTIPLIED
    return clues
