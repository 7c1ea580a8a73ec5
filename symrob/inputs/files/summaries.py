"""Rows of a table that sum up the others, as a total or a mean does, and are no observations."""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from operator import itemgetter

from symrob.errors import InputError
from symrob.inputs.entries.reading import Notation, try_read
from symrob.inputs.files.grid import Body, Row, filled

Statistic = Callable[[list[float]], float]

_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|insgesamt"
_MEAN = r"mean|(?<!above )(?<!below )average|avg|mittelwert|all|overall"
_CENTRE = f"{_MEAN}|geomean|median"
_ANY_TOTAL = re.compile(rf"\b({_TOTAL}|all|overall)\b")
_ANY_SUMMARY = re.compile(rf"\b({_TOTAL}|{_CENTRE})\b")
_NAMED: dict[re.Pattern[str], Statistic] = {
    _ANY_TOTAL: math.fsum,
    re.compile(_MEAN): statistics.fmean,
    re.compile("median"): statistics.median,
    re.compile("geo"): statistics.geometric_mean,
}
_ASIDE = r"\.?( ?\(.*\))?:?"
# These need no arithmetic to give them away.
_PLAIN_TOTAL = re.compile(f"({_TOTAL}){_ASIDE}")
_PLAIN_SUMMARY = re.compile(
    rf"({_TOTAL}|(grand |overall |geometric |arithmetic |weighted )?({_CENTRE})"
    rf"|(standard|std?\.?) ?(deviation|dev|error)){_ASIDE}"
)
# These may be a person, a state or a direction, so it takes two whose numbers fit.
_SHORT_LABELS: dict[re.Pattern[str], tuple[Statistic, ...]] = {
    re.compile(f"min(imum)?{_ASIDE}"): (min,),
    re.compile(f"max(imum)?{_ASIDE}"): (max,),
    re.compile(f"(n|count){_ASIDE}"): (len,),
    re.compile(rf"(s\.?d|std){_ASIDE}"): (statistics.stdev, statistics.pstdev),
    re.compile(f"var(iance)?{_ASIDE}"): (statistics.variance, statistics.pvariance),
    re.compile(rf"(s\.?e|sem){_ASIDE}"): (lambda x: statistics.stdev(x) / math.sqrt(len(x)),),
    re.compile(f"range{_ASIDE}"): (lambda x: max(x) - min(x),),
}
_OTHER_STATISTIC = re.compile(r"mode|cv|%? ?rsd|iqr|q[13]|p\d\d|.*\b(percentile|quartile)\b.*")
# Some word of each label above that can lead to a refusal. Most columns have none.
_HINT = re.compile("total|sum|gesamt|mean|average|avg|median|mittelwert|all|dev|error")
_LEAST_ROUNDED = 100  # A smaller whole number is too often near a mean by chance.


def check_summaries(body: Body, places: Sequence[int], notation: Notation) -> None:
    """Refuses a row that sums up others in one of the columns at `places`, which will be used."""
    numbers, rows = list(body), list(body.values())
    while len(rows) > 1 and not filled([rows[-1][place] for place in places]):  # footnotes
        rows.pop()
    table = _LabelledRows(rows, places, notation)
    # A word in a column that is used is refused in any case, and can be given a meaning.
    for column in sorted(set(range(len(rows[0]))) - set(places)):
        if (k := min(table.labelled_summaries(column), default=None)) is not None:
            raise InputError(
                f"Row {numbers[k]} is labelled {rows[k][column]!r}, so it seems to sum up others. "
                "Delete it and any like it, or change the label if it is an observation."
            )
    last = len(rows) - 1
    is_unlabelled = last > 2 and not filled(rows[-1][:1]) and all(filled(r[:1]) for r in rows[:-1])
    if is_unlabelled and any(table.fits(last, range(last), [math.fsum], p) for p in places):
        raise InputError(
            f"Row {numbers[last]} has no label and is the sum of those above. Delete it, "
            "or give it a label if it is an observation."
        )


def _label(cell: object) -> str:
    return " ".join(cell.casefold().split()) if isinstance(cell, str) else ""


def _is_statistic(label: str) -> bool:
    patterns = (_PLAIN_SUMMARY, _OTHER_STATISTIC, *_SHORT_LABELS)
    return bool(_ANY_SUMMARY.search(label)) or any(p.fullmatch(label) for p in patterns)


class _LabelledRows:
    """Tests the rows' labels against the numbers in the columns at `places`."""

    def __init__(self, rows: Sequence[Row], places: Sequence[int], notation: Notation) -> None:
        self._rows, self._places = rows, places

        @cache
        def number(cell: object) -> float | None:
            """A limit counts as its number, as it does in a spreadsheet that only shows the <."""
            ends = set(found.finite_ends if (found := try_read(cell, notation)) else ())
            return ends.pop() if len(ends) == 1 else None

        self._number = number

    def labelled_summaries(self, column: int) -> Iterator[int]:
        """The positions of rows that their labels in this column show to be summaries."""
        cells = list(map(itemgetter(column), self._rows))
        end = len(cells)  # of the observations, and the start of the statistics below them
        while end and _is_statistic(_label(cells[end - 1])):
            end -= 1
        words = " ".join([cell for cell in set(cells) if isinstance(cell, str)]).casefold()
        if end == len(cells) and not _HINT.search(words):
            return
        keys = {cell: _label(cell) for cell in set(cells)}
        labels = [keys[cell] for cell in cells]
        yield from self._plainly_labelled(labels, column, end)
        yield from self._briefly_labelled(labels, end)
        for pattern in _ANY_TOTAL, _ANY_SUMMARY:
            matching = set(filter(pattern.search, keys.values()))
            marked = [k for k, label in enumerate(labels) if label in matching]
            # One "Average" amid the rows is a grade, and may well lie in the middle of the rest.
            is_placed = pattern is _ANY_TOTAL or len(marked) > 1 or any(k >= end for k in marked)
            if is_placed and self._sum_up(marked, labels, end):
                yield marked[0]

    def _plainly_labelled(self, labels: list[str], column: int, end: int) -> Iterator[int]:
        """Rows that begin with a label such as Total or Mean, which no other row has."""
        totals = set(filter(_PLAIN_TOTAL.fullmatch, set(labels)))
        first_total = [k for k, label in enumerate(labels) if label in totals][:1]
        for k in [*first_total, *range(end or len(labels) - 1, len(labels))]:
            row = self._rows[k]
            leads_data = not filled(row[:column]) and filled([row[p] for p in self._places])
            if _PLAIN_SUMMARY.fullmatch(labels[k]) and leads_data and labels.count(labels[k]) == 1:
                yield k
                return

    def _briefly_labelled(self, labels: list[str], end: int) -> list[int]:
        """Last rows such as Min and Max, if two occur only there and hold what they say."""
        fitting = [
            k
            for pattern, kinds in _SHORT_LABELS.items()
            for k in [k for k in range(end, len(labels)) if pattern.fullmatch(labels[k])][:1]
            if labels.count(labels[k]) == 1
            and any(self.fits(k, range(end), kinds, place) for place in self._places)
        ]
        return fitting if len(fitting) > 1 else []

    def _sum_up(self, marked: list[int], labels: list[str], end: int) -> bool:
        """Whether in some column each sums up the rows since the one before, or all the rows."""
        others = sorted(set(range(end)) - set(marked))
        groups = [range(start + 1, k) for start, k in zip([-1, *marked], marked, strict=False)]
        # The summary of a group of one says nothing either way.
        telling = [(k, group) for k, group in zip(marked, groups, strict=True) if len(group) != 1]

        def sums_up(k: int, group: range, place: int) -> bool:
            kinds = [kind for pattern, kind in _NAMED.items() if pattern.search(labels[k])]
            return self.fits(k, group, kinds, place) or self.fits(k, others, kinds, place)

        return bool(telling) and any(
            all(sums_up(k, group, place) for k, group in telling) for place in self._places
        )

    def fits(self, k: int, group: Sequence[int], kinds: Sequence[Statistic], place: int) -> bool:
        """Whether row k holds one of these statistics of the group, to the digits that it has."""
        if not (stated := self._number(self._rows[k][place])):
            return False
        terms = [n for j in group if (n := self._number(self._rows[j][place])) is not None]
        if len(terms) < 2:
            return False
        if min(terms) == max(terms):  # Any row of a constant column is its mean.
            kinds = [kind for kind in kinds if kind in (math.fsum, len)]
        decimals = 0 if stated.is_integer() else -int(Decimal(repr(stated)).as_tuple().exponent)
        rounding = 0.5 * 10.0**-decimals if decimals or abs(stated) >= _LEAST_ROUNDED else 0
        for kind in kinds:
            with suppress(statistics.StatisticsError):  # a geometric mean of negative numbers
                if math.isclose(kind(terms), stated, abs_tol=rounding * (1 + 1e-9)):
                    return True
        return False
