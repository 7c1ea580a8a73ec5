"""What a workbook's cell shows around its number: the % of 10%, the < of <0.5, a unit."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from symrob.inputs.entries.reading import Notation, is_bracket
from symrob.inputs.entries.units import currency

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) ?(-?\d+\.?\d*)\]")
# By their signs in a format code, and by their names in a rule of conditional formatting.
COMPARISONS = {
    "<": lt, "lessThan": lt, "<=": le, "lessThanOrEqual": le, "=": eq, "equal": eq,
    ">": gt, "greaterThan": gt, ">=": ge, "greaterThanOrEqual": ge, "<>": ne, "notEqual": ne,
}  # fmt: skip
_DIGITS = {"0", "#", "?", "@", "general"}
_IN_NUMERAL = _DIGITS | {".", ",", "e+", "e-", "/", " ", "'", "", *"123456789"}
_NUMERAL = re.compile(r"\d+(?:[.,'\s]\d+)*(?:e[-+]?\d+)?|[.,]\d+", re.IGNORECASE)
_SUPERSCRIPTS = str.maketrans(
    "0123456789+-−–abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
)


class Surround(NamedTuple):
    """The text before and after a cell's number, and how the number was changed for display."""

    before: str
    after: str
    is_percentage: bool = False
    is_scaled: bool = False  # as 12,000 is, where it shows as 12k


class CellText(str):
    """The text that a number's format makes of it. A code such as -999 is `stored`."""

    stored: float

    def __new__(cls, text: str, stored: float) -> CellText:
        shown = super().__new__(cls, text)
        shown.stored = stored
        return shown


def as_formatted(value: object, code: str | None, decimal: str) -> object:
    """What a cell means under an Excel format code: "", its value, or text with all digits."""
    if value is None or value == "":
        return ""
    if not code or code == "General":
        return value
    sections = _sections(code)
    if isinstance(value, str):  # Only a section with @ applies to text.
        pieces = _pieces(sections[-1]) if "@" in sections[-1] else None
        return f"{pieces.before}{value}{pieces.after}" if isinstance(pieces, Surround) else value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    pieces = _pieces(section := _section(value, sections))
    if isinstance(pieces, str):  # No digit is shown. Accountants write a dash for 0.
        return CellText(pieces, value) if any(map(str.isalnum, pieces)) else value
    if pieces is None:
        return CellText(f"{value} shown as {code}", value)
    # A section that is for negative numbers alone has no minus but what it spells out.
    adds_minus = value < 0 and any(section is _section(x, sections) for x in (math.ulp(0), -value))
    return _written(value, pieces._replace(before="-" * adds_minus + pieces.before), decimal)


def raised(text: str) -> str:
    """Text that is styled as a superscript, in characters that keep it apart from a number."""
    return text.translate(_SUPERSCRIPTS)


def as_displayed(value: float, shown: str, is_percentage: bool, decimal: str) -> object:
    """What a number means that is stored with the text that it shows, as in OpenDocument."""
    parts = _NUMERAL.split(shown)
    if len(parts) == 1:
        return CellText(shown, value) if any(map(str.isalnum, shown)) else value
    if len(parts) > 2 and parts[1].strip() == "/":
        return value
    numeral = _NUMERAL.findall(shown)[0].lower()
    # Whichever its marks mean, a number that is shown in full has the value's whole digits.
    whole = {re.sub(r"\D", "", numeral.split(mark)[0]) or "0" for mark in ".,"}
    is_scaled = "e" not in numeral and all(abs(int(each) - abs(value)) > 1 for each in whole)
    after = shown[len(parts[0]) + len(numeral) :]
    after += "%" * (is_percentage and "%" not in shown)
    surround = Surround(parts[0], after, is_percentage, is_scaled and not is_percentage)
    return _written(value, surround, decimal)


def _written(value: float, surround: Surround, decimal: str) -> object:
    before, after = surround.before.strip(), surround.after.strip()
    has_sign = bool(re.search(r"[-−]|^\($", before) or re.search(r"^[-−)]|[-−]$", after))
    if "(" in before or value <= 0:  # The sign, however it is shown, comes with the value.
        before, after = re.sub(r"[-−()]", "", before), re.sub(r"[-−()]", "", after)
    before = before.removeprefix("+")
    if surround.is_scaled:
        after = re.sub(r"^[^\W\d]+\.?", "", after)
    if not (before or after):
        return value
    # Fifteen digits are all that a spreadsheet keeps.
    digits = f"{Decimal(f'{value:.15g}').scaleb(2 * surround.is_percentage):f}"
    # With three decimals, its mark could be taken to group thousands.
    digits = re.sub(r"\.\d{3}$", r"\g<0>0", digits).replace(".", decimal)
    space = " " * (surround.after[:1].isspace() and after != "")
    # Laboratories store the limit of <2 as -2. Other numbers may have a colour for their sign.
    if value < 0 and not has_sign:
        unsigned = f"{before} 1"
        if is_bracket(unsigned, Notation()) or is_bracket(unsigned + space + after, Notation()):
            digits = digits.removeprefix("-")
    return CellText(f"{before} {digits}{space}{after}".strip(), value)


@lru_cache(maxsize=256)
def _sections(code: str) -> tuple[tuple[str, ...], ...]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return tuple(map(tuple, sections))


def _section(value: float, sections: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    """Those with no condition of their own are for positive numbers, negative ones, and 0."""
    numeric = [section for section in sections[:3] if "@" not in section] or [sections[0]]
    defaults = [value > 0 or (value == 0 and len(numeric) == 2), value < 0]
    for section, applies in zip(numeric, [*defaults[: len(numeric) - 1], True], strict=True):
        for condition in filter(None, map(_CONDITION.fullmatch, section)):
            applies = COMPARISONS[condition[1]](value, float(condition[2]))
        if applies:
            return section
    return ("General",)


@lru_cache(maxsize=256)
def _pieces(section: tuple[str, ...]) -> Surround | str | None:
    """Just its text if it shows no digit, and None if it has text between the digits."""
    places = [k for k, token in enumerate(section) if token.lower() in _DIGITS]
    if not places:
        return "".join(map(_literal, section)).strip()
    first, last = places[0], places[-1]
    if not {_literal(token).lower() for token in section[first:last]} <= _IN_NUMERAL:
        return None
    before, after = section[:first], section[last + 1 :]
    if "/" in after[:1]:  # a fraction with a fixed denominator
        after = ()
    return Surround(
        "".join(_literal(token) for token in before if token != "."),
        "".join(_literal(token) for token in after if token not in (",", ".")),
        "%" in section,
        "," in after[:2],
    )


def _literal(token: str) -> str:
    if token.startswith("["):  # a colour, a condition, or a currency and its locale
        return currency(token[2:-1].split("-")[0]) if token.startswith("[$") else ""
    if token[0] in "_*" and len(token) == 2:  # padding
        return ""
    return token[1:] if token.startswith("\\") else token.strip('"')
