"""The forms that a written range can take, such as x-y, <x and x or more, and their numerals."""

import re
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from symrob.inputs.entries.spelling import RAISED
from symrob.inputs.entries.units import CURRENCY, NON_DETECT, Suffix, read_suffix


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


def has_form(text: str, decimal: str) -> bool:
    """Whether it would be a range if its suffixes were understood."""
    return any(pattern.fullmatch(text) for _, pattern in _patterns(decimal))


def take_apart(text: str, decimal: str, units: frozenset[str]) -> Written | None:
    """By the first form that leaves no suffix which is not understood."""
    for form, pattern in _patterns(decimal):
        if not (found := pattern.fullmatch(text)):
            continue
        groups = found.groupdict("")
        ends = "xy" if "ysign" in groups else "x"
        numerals = [Numeral._make(_PIECES[end](groups)) for end in ends]
        large = any(numeral.currency for numeral in numerals) or numerals[0].suffix in ("k", "K")
        texts = [*(numeral.suffix for numeral in numerals), groups.get("trailing", "")]
        read = (read_suffix(each.strip().replace(RAISED, "^"), large, units) for each in texts)
        suffixes = [suffix for suffix in read if suffix is not None]
        # The letters of 2nd are no qualifier, and the multiplier of 5+ million is out of place.
        if len(suffixes) == len(texts) and "nd" not in texts and not suffixes[-1].multiplier:
            is_strict, is_non_detect = bool(groups.get("strict")), bool(groups.get("limit"))
            return Written(form, numerals, suffixes, is_strict, is_non_detect)
    return None
