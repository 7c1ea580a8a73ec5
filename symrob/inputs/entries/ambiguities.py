"""Entries that can be read alone, but that the rest of their column leaves or puts in doubt."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from symrob.inputs.entries.reading import Clue, Notation, Reading
from symrob.inputs.entries.units import currency, read_suffix

# The days on which a spreadsheet puts what it takes for a date: January 1930 to December 2099.
_FIRST_DATE, _LAST_DATE = 10_959, 73_050
_FAR = 20  # A value is out of place at this many times the size of all the others.
_LEAST_BESIDE_THOUSANDS = 10  # A smaller whole number is as likely to stand beside decimals.
# People name one of these to set an answer apart from the others, which are in a longer one.
_SHORT_TIMES = {"month", "week", "day", "hour", "minute", "second"}

_DOTTED = re.compile(r"\d*\.\d+")
_GROUPABLE = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_ROUND = re.compile(r"\.(\d00|999|001)(?!\d)")
_DECADE = re.compile(r"\d0s\b")


class Column:
    """The readings of a column's distinct entries. Each check lists those that it doubts."""

    def __init__(self, readings: Mapping[object, Reading], notation: Notation) -> None:
        self._readings, self._notation = readings, notation
        self._points = {e: found for e, found in readings.items() if found.lower == found.upper}
        self._bands = {e: found for e, found in readings.items() if found.lower != found.upper}
        self._units = {found.unit for found in readings.values()}
        self._clues = Clue.NONE
        for clues in {found.clues for found in readings.values()}:
            self._clues |= clues

    @cached_property
    def _band_ends(self) -> list[float]:
        """Those of brackets. An entry such as <5 is left out: it stands beside any measurement."""
        brackets = (found for found in self._bands.values() if found.lower > -math.inf)
        return [end for found in brackets for end in found[:2] if end < math.inf]

    def _having(self, clue: Clue) -> list[object]:
        if clue not in self._clues:
            return []
        return [entry for entry, found in self._readings.items() if clue in found.clues]

    def _is_on_all(self, entries: list[object]) -> bool:
        """Whether they are all the entries, except perhaps 0, which needs no unit."""
        others = self._readings.keys() - set(entries)
        return all(self._readings[entry][:2] == (0, 0) for entry in others)

    def thousands(self) -> list[object]:
        """10.000 - 20.000: if no number shows the point to be a decimal mark.

        It is doubted in money, in round brackets, and where 1.200 stands beside 950: what pads
        the one with zeros would have padded the other.
        """
        if self._notation.decimal:
            return []
        dotted = []
        for entry in self._readings:
            if isinstance(entry, str) and "." in entry and (numbers := _DOTTED.findall(entry)):
                if not all(map(_GROUPABLE.fullmatch, numbers)) or re.search(r"\d,\d{3}\.", entry):
                    return []
                dotted.append(entry)
        rounded = {entry for entry in dotted if _ROUND.search(entry)}
        measured = (set(dotted) - rounded) & self._points.keys()
        is_padded = any(entry.endswith("0") for entry in dotted) and any(
            found.lower >= _LEAST_BESIDE_THOUSANDS and found.lower.is_integer()
            for entry, found in self._points.items()
            if not (isinstance(entry, str) and "." in entry)
        )
        suspect = (
            Clue.MONEY in self._clues
            or (rounded & self._bands.keys() and not measured)
            or (is_padded and not self._notation.is_comma_separated)
        )
        return list(dotted) if suspect else []

    def signed_bands(self) -> list[object]:
        """-18 and +70 at the ends of brackets, and negative codes among positive brackets."""
        if not (self._points and self._band_ends) or min(self._band_ends) < 0:
            return []
        least, most = min(self._band_ends), max(self._band_ends)
        negative = [entry for entry, found in self._points.items() if found.lower < 0]
        banded = len(self._bands) >= len(self._points) - len(negative)
        return [
            entry
            for entry, (value, _, _, clues) in self._points.items()
            if (value < 0 and (banded or least - 1 <= -value <= least))
            or (Clue.PLUS in clues and value >= most and (banded or value <= most + 1))
        ]

    def serial_dates(self) -> list[object]:
        """43739, which is what remains of 10-19 once it has been taken for October 2019."""
        dates = {
            entry: value
            for entry, (value, _, unit, _) in self._points.items()
            if _FIRST_DATE <= value <= _LAST_DATE and value.is_integer() and not unit
        }
        if not (dates and self._band_ends):
            return []
        others = [found.lower for entry, found in self._points.items() if entry not in dates]
        size = max(map(abs, self._band_ends + others))
        return [entry for entry, value in dates.items() if value > _FAR * size]

    def fractions(self) -> list[object]:
        """0.1 beside 26-50%, which is how a spreadsheet stores 10%."""
        if "%" not in self._units:
            return []
        return [e for e, found in self._points.items() if not found.unit and 0 < abs(found[0]) <= 1]

    def decades(self) -> list[object]:
        if "second" not in self._units or "s" in self._notation.units:
            return []
        timed = [entry for entry, found in self._readings.items() if found.unit == "second"]
        return timed if all(_DECADE.search(str(entry)) for entry in timed) else []

    def multipliers(self) -> list[object]:
        """5M with no money or thousands to show that it is a million, and 5m beside 900,000."""
        large = self._clues & (Clue.MONEY | Clue.MULTIPLIED)
        doubted = [] if large else self._having(Clue.MULTIPLIED_BY_LETTER)
        if (
            self._units & {"m", "l", "t"} - self._notation.units
        ):  # also a million, a lakh and a thousand
            measured = [entry for entry, found in self._readings.items() if found.unit]
            if not self._is_on_all(measured):
                doubted += [entry for entry in measured if re.search(r"\d[mlLt]\b", str(entry))]
        return doubted

    def stray_units(self) -> list[object]:
        """6 months among 2, 3 and 10, where the unit may be there because it is another one.

        A label such as 65+ years or <5 mg/L often carries the unit of its whole column, and is
        doubted only if it does not fit in with the bare numbers.
        """
        declared = self._notation.units
        suffixes = filter(None, (read_suffix(unit, False, declared) for unit in declared))
        vouched = tuple(suffix.unit.lower() for suffix in suffixes if suffix.unit)
        units = {
            unit
            for unit in self._units - {"", "%"}
            if not (currency(unit) or unit.lower().endswith(vouched))
        }
        if not units:
            return []
        bare = [found for found in self._readings.values() if not found.unit and any(found[:2])]
        if not bare:
            return []
        brackets = [found for found in bare if -math.inf < found.lower < found.upper]
        size = max(
            (abs(end) for found in bare for end in found[:2] if math.isfinite(end)), default=0
        )

        labelled = {e: found for e, found in self._readings.items() if found.unit in units}
        has_labels = len(brackets) == len(bare) and labelled.keys() & self._bands.keys()

        def is_stray(found: Reading) -> bool:
            is_short = found.unit in _SHORT_TIMES
            if found.lower == found.upper and (is_short or not has_labels):
                return found.lower != 0
            rivals = bare if is_short else brackets if len(bare) > len(labelled) else []
            return any(
                found.lower < each.upper and each.lower < found.upper for each in rivals
            ) or (not brackets and 0 < _FAR * size < min(map(abs, found[:2])))

        return [entry for entry, found in labelled.items() if is_stray(found)]

    def enzyme_units(self) -> list[object]:
        qualified = self._having(Clue.QUALIFIED_BY_LETTER)
        return qualified if qualified and self._is_on_all(qualified) else []

    def footnotes(self) -> list[object]:
        """A lone 10², with no other power of ten to show that it is a hundred."""
        raised = self._having(Clue.SUPERSCRIPT)
        ends = {end for entry in raised for end in self._readings[entry][:2] if math.isfinite(end)}
        return raised if len(ends) < 2 else []


_REASONS = {
    Column.thousands: "have a point that may group thousands (pass decimal=',' if it does, and "
    "decimal='.' if not)",
    Column.signed_bands: "have a sign that may stand for 'under' or 'over', or may mark a code",
    Column.serial_dates: "are far from the brackets, and may be a spreadsheet's dates as numbers",
    Column.fractions: "stand beside percentages, and may be fractions or percentages",
    Column.decades: "may be decades or seconds (if seconds, pass units=['s'])",
    Column.multipliers: "end in a letter that may be a multiplier or a unit (if a unit, list it in "
    "units=[...])",
    Column.stray_units: "have a unit that the bare numbers may not share (if they do, list it in "
    "units=[...])",
    Column.enzyme_units: "may be non-detects or in the unit U (if that, pass units=['U'])",
    Column.footnotes: "have a superscript that may be a power or may mark a footnote",
}


def ambiguities(
    readings: Mapping[object, Reading], notation: Notation
) -> Iterator[tuple[str, list[object]]]:
    """Each reason for doubt, to follow the words "these entries", and the entries that it fits."""
    column = Column(readings, notation)
    for check, reason in _REASONS.items():
        if doubted := check(column):
            yield reason, doubted
