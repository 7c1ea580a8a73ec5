"""The two ends that one entry means: 25-34, 75+, <5, (2.0, 3.0], $8000 to 9999, 0.5 ND."""

import enum
import math
import re
from functools import cache
from operator import itemgetter
from typing import Literal, NamedTuple

from symrob.errors import Option
from symrob.inputs.columns import as_float, is_time
from symrob.inputs.entries.spelling import DATE, RAISED, marking_superscripts, normalised
from symrob.inputs.entries.units import CURRENCY, NON_DETECT, Suffix, currency, read_suffix

DecimalMark = Literal[".", ","]
Range = tuple[float, float]

# What a workbook's reader puts in a cell whose value it cannot know.
UNSTORED_FORMULA, CONDITIONAL_FORMAT = "#FORMULA", "#CONDITIONAL"
UNITS = Option("units", form="[...]")

_NO_VALUE = {
    "": "are blank",
    UNSTORED_FORMULA: "are formulas with no stored value (recalculate the workbook and save it)",
    CONDITIONAL_FORMAT: "have a conditional format that may change what they show (save the sheet "
    "as CSV)",
}
_NO_NUMBER = "are not numbers or ranges"
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_MAX_LENGTH = 100  # No range is longer, and it bounds the time that the patterns can take.
# Most entries need no grammar: they are a number, or two with a hyphen between them.
_PLAIN = {
    mark: re.compile(rf"(-?{number})(?:-({number}))?")
    for mark, number in {".": r"\d{1,30}(?:\.\d{1,30})?", ",": r"\d{1,30}"}.items()
}


# The grammar: forms such as x-y, <x and x or more, and their numerals


class RangeForm(NamedTuple):
    """A pattern in which {x} and {y} stand for numerals.

    Its group `strict` is a word that leaves the end itself out, `limit` one that marks a
    non-detect, and `trailing` a suffix that follows the whole form, as in 65+ years.
    """

    pattern: str
    open_below: bool = False
    open_above: bool = False


class Numeral(NamedTuple):
    """The pieces of one number as they were written. In inf, all but the sign may be empty."""

    sign: str
    currency: str
    minus: str  # after the currency, as in $-5
    factor: str  # the 2.5 of 2.5×10³
    power: str  # and its 3
    digits: str
    exponent: str  # the 3 of 1e3
    suffix: str


class Written(NamedTuple):
    """An entry taken apart. It has a suffix for each numeral, and then the trailing one."""

    form: RangeForm
    numerals: list[Numeral]
    suffixes: list[Suffix]
    is_strict: bool
    is_non_detect: bool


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
POINT = RangeForm("{x}")
_FORMS = (
    RangeForm(rf"(?:between |from |>=? ?)?{{x}} ?{_TO} ?(?:<=?)? ?{{y}}"),
    RangeForm(r"[(\[\]] ?{x} ?[,;] ?{y} ?[)\]\[]"),
    RangeForm(rf"(?:{_BELOW}) ?{{x}}", open_below=True),
    RangeForm(rf"(?P<limit>{_LIMIT}) ?<=? ?{{x}}", open_below=True),
    RangeForm(rf"(?P<limit>{NON_DETECT}|< ?{_LIMIT}) ?\(<? ?{{x}}\)", open_below=True),
    RangeForm(rf"<=? ?{{x}} ?\((?P<limit>{_LIMIT})\)", open_below=True),
    RangeForm(rf"{{x}} ?{_LESS}(?: (?P<trailing>\D.*))?", open_below=True),
    RangeForm(rf"(?:{_ABOVE}) ?{{x}}", open_above=True),
    RangeForm(rf"{{x}} ?{_MORE} ?(?P<trailing>\D.*)?", open_above=True),
    POINT,
)
# The groups of a match that make up each numeral.
_PIECES = {end: itemgetter(*(end + field for field in Numeral._fields)) for end in "xy"}


@cache
def _patterns(decimal: str) -> list[tuple[RangeForm, re.Pattern[str]]]:
    mark, groups = re.escape(decimal), ",.".replace(decimal, "") + " '"
    grouped = [rf"[1-9]\d{{0,2}}(?:{re.escape(group)}\d{{3}})+" for group in groups]
    indian = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] * (decimal == ".")
    digits = rf"(?:{'|'.join(grouped + indian)}|\d+)(?:{mark}\d*(?!\.))?|{mark}\d+"
    # It has a group for each field of `Numeral`, in which @ stands for x or y.
    numeral = (
        rf"(?P<@sign>[-+])? ?(?:(?P<@currency>{CURRENCY})(?:(?<=[a-z])\.)? ?(?P<@minus>-)?)?"
        rf"(?:(?:(?P<@factor>{digits}) ?[x*·] ?)?10[\^{RAISED}](?P<@power>[-+]?\d+)"
        rf"|(?P<@digits>{digits})(?:e(?P<@exponent>[-+]?\d+))?|inf(?:inity)?)"
        r"(?P<@suffix> ?(?:[^\d\s<>=+\-.,;)\[\]~].*?))??"
    )
    numerals = {end: numeral.replace("@", end) for end in "xy"}
    patterns = {form: r"(?:age[ds]? )?" + form.pattern.format(**numerals) for form in _FORMS}
    return [(form, re.compile(pattern, re.IGNORECASE)) for form, pattern in patterns.items()]


def _take_apart(text: str, decimal: str, units: frozenset[str]) -> Written | None:
    """By the first form that leaves no suffix which is not understood."""
    for form, pattern in _patterns(decimal):
        if not (found := pattern.fullmatch(text)):
            continue
        groups = found.groupdict("")
        ends = "xy" if "ysign" in groups else "x"
        numerals = [Numeral._make(_PIECES[end](groups)) for end in ends]
        large = any(numeral.currency for numeral in numerals) or numerals[0].suffix in ("k", "K")
        texts = [*(numeral.suffix for numeral in numerals), groups.get("trailing", "")]
        parts = (read_suffix(each.strip().replace(RAISED, "^"), large, units) for each in texts)
        suffixes = [suffix for suffix in parts if suffix is not None]
        # The letters of 2nd are no qualifier, and the multiplier of 5+ million is out of place.
        if len(suffixes) == len(texts) and "nd" not in texts and not suffixes[-1].multiplier:
            is_strict, is_non_detect = bool(groups.get("strict")), bool(groups.get("limit"))
            return Written(form, numerals, suffixes, is_strict, is_non_detect)
    return None


# The meaning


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
    """What an entry means. An open end is infinite."""

    lower: float
    upper: float
    unit: str = ""
    clues: Clue = Clue.NONE

    @property
    def finite_ends(self) -> list[float]:
        return [end for end in (self.lower, self.upper) if math.isfinite(end)]


class Notation(NamedTuple):
    """What the user said of a column: its decimal mark, and units beyond the known ones.

    Files with commas between their cells come from where a point is the decimal mark.
    """

    decimal: DecimalMark | None = None
    units: frozenset[str] = frozenset()
    is_comma_separated: bool = False


class UnreadableError(Exception):
    """Its arguments are the parts of a reason, to follow the words "these entries"."""


def read(entry: object, notation: Notation) -> Reading:
    """The ends of one `normalised` entry."""
    if isinstance(entry, str):
        return _read_text(entry, notation)
    if is_time(entry):
        raise UnreadableError("are times or durations, which need a unit")
    if hasattr(entry, "left") and hasattr(entry, "right"):  # pandas' Interval
        entry = entry.left, entry.right
    lower, upper = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, entry)
    return Reading(_end(lower, -math.inf), _end(upper, math.inf))


def try_read(entry: object, notation: Notation) -> Reading | None:
    """The ends of an entry in any spelling, or None if it cannot be read."""
    try:
        return read(normalised(entry), notation)
    except UnreadableError:
        return None


def is_bracket(entry: object, notation: Notation) -> bool:
    """Whether it can be read, and as more than a point."""
    found = try_read(entry, notation)
    return found is not None and found.lower < found.upper


def _end(given: object, unbounded: float) -> float:
    end = unbounded if given is None else as_float(given)
    if end is None or math.isnan(end):
        raise UnreadableError(_NO_NUMBER)
    return end


def _read_text(text: str, notation: Notation) -> Reading:
    decimal = notation.decimal or "."
    if plain := _PLAIN[decimal].fullmatch(text):
        return Reading(float(plain[1]), float(plain[2] or plain[1]))
    if text in _NO_VALUE:
        raise UnreadableError(_NO_VALUE[text])
    if (truth := _TRUTH_VALUES.get(text.lower())) is not None:
        return Reading(truth, truth)
    if len(text) >= _MAX_LENGTH or not re.search(r"\d|inf", text, re.IGNORECASE):
        raise UnreadableError(_NO_NUMBER)
    if DATE.fullmatch(text):
        raise UnreadableError("look like dates, which a spreadsheet makes of brackets such as 5-9")
    text = text if text.isascii() else marking_superscripts(text)
    if written := _take_apart(text, decimal, notation.units):
        return _meaning(written, text, decimal)
    other = ",.".replace(decimal, "")
    if written := _take_apart(text, other, notation.units):
        _meaning(written, text, other)  # The other mark is no remedy if this is refused too.
        reason = f"seem to use {other!r} as the decimal mark (if so, pass "
        raise UnreadableError(reason, Option("decimal", other), ")")
    if RAISED in text:
        raise UnreadableError("have a superscript that is no power of ten, and may mark a footnote")
    if any(pattern.fullmatch(text) for _, pattern in _patterns(decimal)):  # suffixes aside
        reason = "have text after the number that is not a known unit (if it leaves the number's "
        raise UnreadableError(reason, "meaning alone, list it in ", UNITS, ")")
    raise UnreadableError(_NO_NUMBER)


def _meaning(written: Written, text: str, decimal: str) -> Reading:
    form, first, is_pair = written.form, written.numerals[0], len(written.numerals) == 2
    money, unit = _currency_and_unit(written)
    clues = _clues(written, text, has_currency=bool(money))
    lower = upper = _number(first, decimal, written.suffixes[0].power)
    if is_pair:
        upper = _number(written.numerals[1], decimal, written.suffixes[1].power)
        _check_scales(written, lower, decimal)
        if text[0] in "([]" and decimal == "," and not re.search(r";|, |^[^,]*,[^,]*$", text):
            raise UnreadableError("have commas both in and between their ends")
    if Clue.NON_DETECT in clues and (is_pair or form.open_above):
        raise UnreadableError("are marked as non-detects, but give no upper limit alone")
    if form.open_below or Clue.NON_DETECT in clues:
        lower = -math.inf
        if upper == 0 and (Clue.NON_DETECT in clues or decimal + "0" in first.digits):
            raise UnreadableError("have a limit that was rounded away to 0")
    return Reading(lower, math.inf if form.open_above else upper, money + unit, clues)


def _check_scales(written: Written, lower: float, decimal: str) -> None:
    """Refuses 10-20k and 1-2×10³, where the scale of the second end may be meant for both."""
    (first, second), (first_suffix, second_suffix, _) = written.numerals, written.suffixes
    bare = abs(_number(second, decimal, 0))
    # The 500 of 500-1k cannot be thousands, though that of 500-1m can.
    most = bare if second_suffix.power == 3 else max(999, bare)
    if second_suffix.power and not first_suffix.power and 0 < abs(lower) <= most:
        raise UnreadableError("may mean the multiplier for one end or for both")
    if second.factor and not first.power and lower:
        raise UnreadableError("may mean the power of ten for one end or for both")


def _number(numeral: Numeral, decimal: str, power: int) -> float:
    """It is put together as text, so that 1.1k is 1100 to the last bit."""
    sign = "-" if "-" in (numeral.sign, numeral.minus) else ""
    exponent = numeral.power or numeral.exponent
    if not (numeral.digits or exponent):
        return float(f"{sign}inf")
    digits = re.sub(rf"[^\d{decimal}]", "", numeral.digits or numeral.factor or "1")
    number = float(f"{sign}{digits.replace(decimal, '.')}e{int(exponent or 0) + power}")
    if math.isinf(number):
        raise UnreadableError("are too large for a double")
    return number


def _currency_and_unit(written: Written) -> tuple[str, str]:
    units = {suffix.unit for suffix in written.suffixes} - {""}
    money = {suffix.currency for suffix in written.suffixes}
    money = (money | {currency(numeral.currency) for numeral in written.numerals}) - {""}
    if len(units) > 1 or len(money) > 1 or (money and any(unit[0] != "/" for unit in units)):
        raise UnreadableError("have two different units")
    return "".join(money), "".join(units)


def _clues(written: Written, text: str, has_currency: bool) -> Clue:
    form, numerals, suffixes, is_strict, is_non_detect = written
    qualifiers = {suffix.qualifier for suffix in suffixes} - {""}
    clues = Clue.STRICT if is_strict else Clue.NONE
    if is_non_detect or qualifiers:
        clues |= Clue.NON_DETECT | Clue.STRICT
    if "U" in qualifiers and not form.open_below:
        clues |= Clue.QUALIFIED_BY_LETTER
    if numerals[0].sign == "+":
        clues |= Clue.PLUS
    if f"10{RAISED}" in text and not (numerals[0].factor or f"{RAISED}-" in text):
        clues |= Clue.SUPERSCRIPT
    if has_currency:
        clues |= Clue.MONEY
    for numeral, suffix in zip(numerals, suffixes, strict=False):
        if not suffix.multiplier:
            continue
        # K is thousands in a band such as 50K-75K. Alone, or after a space, it may be kelvins.
        may_be_kelvins = suffix.multiplier == "K" and (form is POINT or numeral.suffix[0] == " ")
        if may_be_kelvins or suffix.multiplier in ("M", "B"):
            clues |= Clue.MULTIPLIED_BY_LETTER
        else:
            clues |= Clue.MULTIPLIED
    return clues
