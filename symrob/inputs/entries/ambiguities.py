"""Entries that can be read alone, but for which the rest of their column allows a second reading.

Each kind of ambiguity is one function under `_ambiguity`, which lists the entries that it fits.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from symrob.errors import Message, MessagePart, Option
from symrob.inputs.entries.reading import UNITS, Clue, Notation, Reading
from symrob.inputs.entries.units import currency, read_suffix

# The days on which a spreadsheet puts what it takes for a date: January 1930 to December 2099.
_FIRST_DATE, _LAST_DATE = 10_959, 73_050
_FAR = 20  # A value is out of place at this many times the size of all the others.
_LEAST_BESIDE_THOUSANDS = 10  # A smaller whole number is as likely to stand beside decimals.
# People name one of these to set an answer apart from the others, which are in a longer one.
_SHORT_TIMES = {"month", "week", "day", "hour", "minute", "second"}
_MULTIPLIER_UNITS = {"m", "l", "t"}  # also a million, a lakh and a thousand

_DOTTED = re.compile(r"\d*\.\d+")
_GROUPABLE = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_ROUND = re.compile(r"\.(\d00|999|001)(?!\d)")
_DECADE = re.compile(r"\d0s\b")
_WHICH_MARK = Option("decimal", ","), " if it does, and ", Option("decimal", "."), " if not"


class _Column:
    """The readings of a column's distinct entries. Points have equal ends, and bands do not."""

    def __init__(self, readings: Mapping[object, Reading], notation: Notation) -> None:
        self.readings, self.notation = readings, notation
        self.points = {e: found for e, found in readings.items() if found.lower == found.upper}
        self.bands = {e: found for e, found in readings.items() if found.lower != found.upper}
        self.units = {found.unit for found in readings.values()}
        self.clues = Clue.NONE
        for clues in {found.clues for found in readings.values()}:
            self.clues |= clues

    @cached_property
    def band_ends(self) -> list[float]:
        """Those of brackets. An entry such as <5 is left out: it stands beside any measurement."""
        brackets = (found for found in self.bands.values() if found.lower > -math.inf)
        return [end for found in brackets for end in found[:2] if end < math.inf]

    def having(self, clue: Clue) -> list[object]:
        if clue not in self.clues:
            return []
        return [entry for entry, found in self.readings.items() if clue in found.clues]

    def are_all(self, entries: list[object]) -> bool:
        """Whether they are all the entries, except perhaps 0, which needs no unit."""
        others = self.readings.keys() - set(entries)
        return all(self.readings[entry][:2] == (0, 0) for entry in others)


_Check = Callable[[_Column], list[object]]
_CHECKS: dict[Message, _Check] = {}


def _ambiguity(*reason: MessagePart) -> Callable[[_Check], _Check]:
    """Adds a check to `_CHECKS`. Its reason follows the words "these entries"."""
    return lambda check: _CHECKS.setdefault(reason, check)


def ambiguities(
    readings: Mapping[object, Reading], notation: Notation
) -> Iterator[tuple[Message, list[object]]]:
    """Each reason that applies, and the entries that it fits."""
    column = _Column(readings, notation)
    return ((reason, found) for reason, check in _CHECKS.items() if (found := check(column)))


@_ambiguity("have a point that may group thousands (pass ", *_WHICH_MARK, ")")
def _thousands(column: _Column) -> list[object]:
    """10.000 - 20.000: if no number shows the point to be a decimal mark.

    It is ambiguous in money, in round brackets, and where 1.200 stands beside 950: what pads the
    one with zeros would have padded the other.
    """
    if column.notation.decimal:
        return []
    dotted = []
    for entry in column.readings:
        if isinstance(entry, str) and "." in entry and (numbers := _DOTTED.findall(entry)):
            if not all(map(_GROUPABLE.fullmatch, numbers)) or re.search(r"\d,\d{3}\.", entry):
                return []
            dotted.append(entry)
    rounded = {entry for entry in dotted if _ROUND.search(entry)}
    measured = (set(dotted) - rounded) & column.points.keys()
    is_padded = any(entry.endswith("0") for entry in dotted) and any(
        found.lower >= _LEAST_BESIDE_THOUSANDS and found.lower.is_integer()
        for entry, found in column.points.items()
        if not (isinstance(entry, str) and "." in entry)
    )
    has_round_bands = rounded & column.bands.keys() and not measured
    suspect = has_round_bands or (is_padded and not column.notation.is_comma_separated)
    return list(dotted) if Clue.MONEY in column.clues or suspect else []


@_ambiguity("have a sign that may stand for 'under' or 'over', or may mark a code")
def _signed_bands(column: _Column) -> list[object]:
    """-18 and +70 at the ends of brackets, and negative codes among positive brackets."""
    if not (column.points and column.band_ends) or min(column.band_ends) < 0:
        return []
    least, most = min(column.band_ends), max(column.band_ends)
    banded = len(column.bands) >= sum(found.lower >= 0 for found in column.points.values())
    return [
        entry
        for entry, (value, _, _, clues) in column.points.items()
        if (value < 0 and (banded or least - 1 <= -value <= least))
        or (Clue.PLUS in clues and value >= most and (banded or value <= most + 1))
    ]


@_ambiguity("are far from the brackets, and may be a spreadsheet's dates as numbers")
def _serial_dates(column: _Column) -> list[object]:
    """43739, which is what remains of 10-19 once it has been taken for October 2019."""
    dates = {
        entry: value
        for entry, (value, _, unit, _) in column.points.items()
        if _FIRST_DATE <= value <= _LAST_DATE and value.is_integer() and not unit
    }
    if not (dates and column.band_ends):
        return []
    others = [found.lower for entry, found in column.points.items() if entry not in dates]
    size = max(map(abs, column.band_ends + others))
    return [entry for entry, value in dates.items() if value > _FAR * size]


@_ambiguity("stand beside percentages, and may be fractions or percentages")
def _fractions(column: _Column) -> list[object]:
    """0.1 beside 26-50%, which is how a spreadsheet stores 10%."""
    if "%" not in column.units:
        return []
    return [e for e, found in column.points.items() if not found.unit and 0 < abs(found.lower) <= 1]


@_ambiguity("may be decades or seconds (if seconds, pass ", Option("units", "s", "[{}]"), ")")
def _decades(column: _Column) -> list[object]:
    """20s and 30s, with no other entry to show that s is a second."""
    if "second" not in column.units or "s" in column.notation.units:
        return []
    timed = [entry for entry, found in column.readings.items() if found.unit == "second"]
    return timed if all(_DECADE.search(str(entry)) for entry in timed) else []


@_ambiguity(
    "end in a letter that may be a multiplier or a unit (if a unit, list it in ", UNITS, ")"
)
def _multipliers(column: _Column) -> list[object]:
    """5M with no money or thousands to show that it is a million, and 5m beside 900,000."""
    large = column.clues & (Clue.MONEY | Clue.MULTIPLIED)
    entries = [] if large else column.having(Clue.MULTIPLIED_BY_LETTER)
    if (column.units & _MULTIPLIER_UNITS) - column.notation.units:
        measured = [entry for entry, found in column.readings.items() if found.unit]
        if not column.are_all(measured):
            entries += [entry for entry in measured if re.search(r"\d[mlLt]\b", str(entry))]
    return entries


@_ambiguity("have a unit that the bare numbers may not share (if they do, list it in ", UNITS, ")")
def _stray_units(column: _Column) -> list[object]:
    """6 months among 2, 3 and 10, where the unit may be there because it is another one.

    A label such as 65+ years or <5 mg/L often carries the unit of its whole column, and is
    ambiguous only if it does not fit in with the bare numbers.
    """
    declared = column.notation.units
    suffixes = filter(None, (read_suffix(unit, False, declared) for unit in declared))
    known = tuple(suffix.unit.lower() for suffix in suffixes if suffix.unit)
    units = {u for u in column.units - {"", "%"} if not (currency(u) or u.lower().endswith(known))}
    if not units:
        return []
    labelled = {entry: found for entry, found in column.readings.items() if found.unit in units}
    bare = [found for found in column.readings.values() if not found.unit and any(found[:2])]
    brackets = [found for found in bare if -math.inf < found.lower < found.upper]
    size = max((abs(end) for found in bare for end in found.finite_ends), default=0)
    has_labels = len(brackets) == len(bare) and labelled.keys() & column.bands.keys()

    def is_stray(found: Reading) -> bool:
        is_short = found.unit in _SHORT_TIMES
        if found.lower == found.upper and (is_short or not has_labels):
            return found.lower != 0
        rivals = bare if is_short else brackets if len(bare) > len(labelled) else []
        overlaps = any(found.lower < each.upper and each.lower < found.upper for each in rivals)
        return overlaps or (not brackets and 0 < _FAR * size < min(map(abs, found[:2])))

    return [entry for entry, found in labelled.items() if bare and is_stray(found)]


@_ambiguity(
    "may be non-detects or in the unit U (if that, pass ", Option("units", "U", "[{}]"), ")"
)
def _enzyme_units(column: _Column) -> list[object]:
    """5 U in every row, where U may be the unit and not the mark of a non-detect."""
    qualified = column.having(Clue.QUALIFIED_BY_LETTER)
    return qualified if qualified and column.are_all(qualified) else []


@_ambiguity("have a superscript that may be a power or may mark a footnote")
def _footnotes(column: _Column) -> list[object]:
    """A lone 10², with no other power of ten to show that it is a hundred."""
    raised = column.having(Clue.SUPERSCRIPT)
    ends = {end for entry in raised for end in column.readings[entry].finite_ends}
    return raised if len(ends) < 2 else []
