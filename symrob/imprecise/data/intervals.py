"""Intervals: a column of observations, each known only to lie between two ends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from contextlib import suppress
from typing import Any, overload

import numpy as np

from symrob.display import data_plots
from symrob.display.printing import Displayed, Line
from symrob.errors import InputError, Option, RowList
from symrob.inputs.columns import (
    Floats,
    WeightKind,
    as_column,
    as_float,
    as_numbers,
    as_weight_kind,
    as_weights,
    is_binned,
)
from symrob.inputs.entries.censoring import censored_ends
from symrob.inputs.entries.reading import DecimalMark, Notation, is_bracket, normalised, spelled
from symrob.inputs.entries.text_columns import Range, as_range, read_column
from symrob.inputs.rows import (
    Rows,
    aligned,
    first_index,
    has_rows,
    index_of,
    pairing,
    taken,
)

Array = Any

_TALLIES = ("count", "proportion")  # the names that value_counts gives its result
_REMEDIES = (
    "Read text with Intervals.parse.",
    "Use -inf or inf for an end that is unknown, or drop the rows.",
)


class Intervals(Displayed):
    """Observations [lower, upper]. Ends may be infinite, and a single column is precise data.

    Nothing is assumed about where in its interval a value lies. Open ends count as closed.

    >>> import symrob as sr
    >>> ages = sr.Intervals.parse(["25-34", "35–44", "75+"], within=(0, 90))
    >>> ages.mean(), ages.quantile(0.5)
    ((45.0, 56.0), (35.0, 44.0))
    """

    lower: Floats
    upper: Floats
    weights: Floats | None
    weight_kind: WeightKind | None
    rows: Rows

    def __init__(
        self,
        lower: Any,
        upper: Any = None,
        weights: Any = None,
        *,
        weight_kind: WeightKind | None = None,
    ) -> None:
        if upper is None and _counts_brackets(lower, Notation()):
            counted = Intervals.parse(lower, weights=weights, weight_kind=weight_kind)
            lower, upper = counted.lower, counted.upper
            weights, weight_kind = counted.weights, counted.weight_kind
        given = aligned({"the lower ends": lower, "the upper ends": upper, "the weights": weights})
        lower, upper, weights = given.values()
        if upper is None and is_binned(lower):
            parsed = Intervals.parse(lower)
            lower, upper = parsed.lower, parsed.upper
        self.lower = as_numbers(lower, "values" if upper is None else "lower ends", _REMEDIES)
        self.upper = self.lower if upper is None else as_numbers(upper, "upper ends", _REMEDIES)
        if len(self.lower) != len(self.upper):
            raise InputError(
                f"There are {len(self.lower):,} lower and {len(self.upper):,} upper ends. Give "
                "both for each row."
            )
        self.rows = Rows(first_index(given.values()), np.broadcast_to(True, len(self)))
        if (bad := self.lower > self.upper).any():
            raise InputError(
                f"The ends are reversed in {self.rows.listed(bad)}. Put the lower end first."
            )
        if (bad := (self.lower == np.inf) | (self.upper == -np.inf)).any():
            raise InputError(
                f"Both ends are the same infinity in {self.rows.listed(bad)}. Give a finite end."
            )
        self.weights = None if weights is None else as_weights(weights, len(self))
        self.weight_kind = as_weight_kind(weight_kind, self.weights)

    @classmethod
    def parse(
        cls,
        texts: Iterable[Any],
        within: Range = (-np.inf, np.inf),
        unknown: Iterable[object] = (),
        *,
        drop: Iterable[object] = (),
        meanings: Mapping[Any, object] | None = None,
        decimal: DecimalMark | None = None,
        units: Iterable[str] = (),
        weights: Any = None,
        weight_kind: WeightKind | None = None,
        row_numbers: Sequence[object] | None = None,
    ) -> Intervals:
        """Read entries such as 25-34, 75+, <5, ND<10, (2.0, 3.0] and $8000 to 9999.

        `texts` is a column, or a dictionary from entries to their counts. Open ends stop at
        `within`. An entry that is no number or range, or is ambiguous, is refused until it is
        listed: in `unknown` if the value could be anywhere, in `drop` if the row is to be left out
        (`kept` then says which rows remain), or in `meanings` as {entry: (lower, upper)}. A blank
        is listed as "". `units` has those that are not among the common ones. Messages name rows
        by `row_numbers`, or else by a pandas index, or else from 0.
        """
        if isinstance(texts, str) or decimal not in (None, ".", ","):
            raise InputError("Give a column of entries, and '.' or ',' as the decimal mark.")
        if not isinstance(meanings, Mapping | None):
            raise InputError("Give meanings as a dictionary, such as {'None': 0, 'top': (9, 20)}.")
        within = as_range(within)
        notation = Notation(decimal, spelled(_listed(units)))
        if counted := _counted(texts, notation):
            if weights is not None:
                raise InputError("The entries come with their counts. Give no other weights.")
            texts, weights = counted
            if weight_kind is None and not (weights % 1).any():
                weight_kind = "counts"
        elif isinstance(texts, Set):
            texts = list(texts)
        texts, weights = aligned({"the entries": texts, "the weights": weights}).values()
        told = [
            *((entry, within) for entry in _listed(unknown)),
            *((entry, None) for entry in _listed(drop)),
            *((entry, normalised(meaning)) for entry, meaning in (meanings or {}).items()),
        ]
        names = index_of(texts) if row_numbers is None else row_numbers
        lower, upper, _ = read_column(texts, told, within, notation, names)
        if not (kept := ~np.isnan(lower)).any():
            raise InputError("Every row was dropped. Drop fewer entries.")
        index = first_index([texts, weights])
        weights = None if weights is None else _kept_weights(weights, kept)
        parsed = cls(lower[kept], upper[kept], weights, weight_kind=weight_kind)
        parsed.rows = Rows(index, kept)
        return parsed

    @classmethod
    def censored(
        cls,
        values: Any,
        below: Any = None,
        within: Range = (-np.inf, np.inf),
        *,
        above: Any = None,
        weights: Any = None,
        weight_kind: WeightKind | None = None,
    ) -> Intervals:
        """Values with flags. Where `below` is true the value is an upper limit: a non-detect.

        A column of remarks such as "<", "=" and ">" may serve as `below`, as `above`, or as both.
        """
        given = aligned(
            {"the values": values, "below": below, "above": above, "the weights": weights}
        )
        values, below, above, weights = given.values()
        limits, within = as_numbers(values, "values", _REMEDIES), as_range(within)
        rows = Rows(first_index(given.values()), np.broadcast_to(True, len(limits)))
        if (bad := (limits < within[0]) | (limits > within[1])).any():
            raise InputError(
                f"The values lie outside within={within} in {rows.listed(bad)}. Widen it."
            )
        lower, upper = censored_ends((limits, limits), below, above, within, rows)
        censored = cls(lower, upper, weights, weight_kind=weight_kind)
        censored.rows = rows
        return censored

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, rows: Any) -> Intervals:
        """Rows by position, or by a mask. A mask that is a Series pairs with them by its index."""
        if index_of(rows) is not None and rows.dtype.kind == "b":
            places = pairing({"the intervals": self.rows, "the mask": Rows.of(rows)})
            rows = rows.to_numpy(dtype=bool, na_value=False)[places["the mask"]]
        if not isinstance(rows, slice):
            rows = self._positions(np.atleast_1d(rows))
        upper = None if self.upper is self.lower else self.upper[rows]
        weights = None if self.weights is None else self.weights[rows]
        chosen = Intervals(self.lower[rows], upper, weights, weight_kind=self.weight_kind)
        chosen.rows = self.rows.selected(rows)
        return chosen

    def _positions(self, chosen: Array) -> Array:
        """A mask may be for the rows that were kept, or for all that were given."""
        if chosen.ndim == 1 and (chosen.dtype.kind in "iu" or not len(chosen)):
            return chosen.astype(np.intp)
        if chosen.ndim != 1 or chosen.dtype.kind != "b":
            raise InputError(
                "Select rows by position or by a mask. For labels, give the mask "
                "series.index.isin([...])."
            )
        if len(chosen) not in (len(self), len(self.kept)):
            raise InputError(
                f"The mask has {len(chosen):,} entries for {len(self):,} rows. Give one for each."
            )
        return np.flatnonzero(chosen if len(chosen) == len(self) else chosen[self.kept])

    @property
    def kept(self) -> Array:
        """For each entry that was given, whether it is still here."""
        return self.rows.kept

    @property
    def is_precise(self) -> bool:
        return self.upper is self.lower or bool((self.lower == self.upper).all())

    @property
    def unbounded(self) -> Array:
        return np.isinf(self.lower) | np.isinf(self.upper)

    def representative(self) -> Array:
        """A finite point of each interval: its midpoint, or else its finite end."""
        if not self.unbounded.any():
            return (self.lower + self.upper) / 2
        finite = np.r_[self.lower, self.upper][np.isfinite(np.r_[self.lower, self.upper])]
        nearest = np.clip(np.median(finite) if len(finite) else 0.0, self.lower, self.upper)
        return np.where(
            self.unbounded, nearest, (np.nan_to_num(self.lower) / 2 + np.nan_to_num(self.upper) / 2)
        )

    def _weighted(self) -> tuple[Array, Array, Array]:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return self.lower[weights > 0], self.upper[weights > 0], weights[weights > 0]

    def mean(self) -> tuple[float, float]:
        """The least and the greatest mean of any compatible data."""
        lower, upper, weights = self._weighted()
        return float(np.average(lower, weights=weights)), float(np.average(upper, weights=weights))

    @overload
    def quantile(self, p: float) -> Range: ...

    @overload
    def quantile(self, p: Iterable[float]) -> list[Range]: ...

    def quantile(self, p: float | Iterable[float]) -> Range | list[Range]:
        """The least and the greatest p-quantile of any compatible data, or a list for several p."""
        if np.iterable(p) and not isinstance(p, str):
            return [self.quantile(each) for each in p]
        if (share := as_float(p)) is None or not 0 <= share <= 1:
            raise InputError(f"p = {p} must lie between 0 and 1.")
        lower, upper, weights = self._weighted()
        return _least_quantile(lower, weights, share), -_least_quantile(-upper, weights, 1 - share)

    def plot(self, ax: Any = None) -> Any:
        """The band in which the distribution function of the true values lies."""
        return data_plots.distribution_band(ax, *self._weighted())

    def lines(self) -> list[Line]:
        counts = int((self.lower == self.upper).sum()), int(self.unbounded.sum())
        shown = ", ".join(
            f"[{a:g}, {b:g}]" for a, b in zip(self.lower[:4], self.upper[:4], strict=True)
        )
        dropped = f"; {int((~self.kept).sum()):,} dropped" * (not self.kept.all())
        return [
            Line(
                f"{len(self):,} intervals ({counts[0]:,} precise, {counts[1]:,} "
                f"unbounded{dropped}): {shown}" + ", …" * (len(self) > 4)
            ),
            Line("mean between {:.6g} and {:.6g}".format(*self.mean())),
        ]


def as_intervals(given: Any, name: Any, beside: Iterable[object] = ()) -> Intervals:
    """It may hold anything in rows that were dropped from the columns `beside` it."""
    if isinstance(given, Intervals):
        return given
    if _counts_brackets(given, Notation()):
        raise InputError(
            f"In {name}: The Series counts the brackets in its index. Pass Intervals(series) if "
            "the brackets are the data, or its to_numpy() if the counts are."
        )
    try:
        return Intervals(given)
    except InputError as error:
        cut = [other.rows for other in beside if isinstance(other, Intervals)]
        if has_rows(given) and not all(rows.kept.all() for rows in cut):
            with suppress(InputError):  # The first refusal numbers the rows as they were given.
                return _without_dropped(given, cut)
        raise InputError(f"In {name}: {error}") from None


def _without_dropped(column: Sized, others: list[Rows]) -> Intervals:
    rows = Rows.of(column)
    positions = np.sort(pairing(dict(enumerate([rows, *others])))[0])
    intervals = Intervals(taken(column, positions))
    intervals.rows = Rows(rows.index, np.isin(np.arange(len(column)), positions))
    return intervals


def _kept_weights(weights: object, kept: Array) -> Floats:
    """Those of dropped rows may be anything."""
    if not kept.all():
        column = as_column(weights, "weights").astype(object)
        weights = np.where(kept, column, 0) if len(column) == len(kept) else column
    return as_weights(weights, len(kept))[kept]


def _listed(entries: object) -> list[object]:
    return list(entries) if np.iterable(entries) and not isinstance(entries, str) else [entries]


def _counted(table: Any, notation: Notation) -> tuple[list[object], Floats] | None:
    """The entries and the counts of a dictionary, or of what pandas' value_counts gives."""
    if isinstance(table, Mapping):
        return list(table), as_weights(list(table.values()), len(table))
    labels = index_of(table)
    if labels is None or table.ndim != 1 or table.dtype.kind not in "iuf":
        return None
    if _counts_brackets(table, notation):
        return list(labels), as_weights(table, len(table))
    is_ranked = table.is_monotonic_decreasing and list(labels) != list(range(len(labels)))
    if _has_brackets(labels, notation) or (table.name in _TALLIES and is_ranked):
        raise InputError(
            "The Series may hold data, or counts of what is in its index. Pass its to_numpy() if "
            "the numbers are the data, or its to_dict() if they are counts."
        )
    return None


def _counts_brackets(column: object, notation: Notation) -> bool:
    """Whether it is what value_counts makes of binned data."""
    labels, name = index_of(column), getattr(column, "name", None)
    is_tally = isinstance(name, str) and name in _TALLIES
    if labels is None or not is_tally or np.asarray(column).dtype.kind not in "iuf":
        return False
    return _has_brackets(labels, notation)


def _has_brackets(labels: Sequence[object], notation: Notation) -> bool:
    return any(is_bracket(label, notation) for label in labels[:20] if not isinstance(label, tuple))


def _least_quantile(values: Array, weights: Array, p: float) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(reached, p * reached[-1] * (1 - 1e-12))])


def infinite_upper_risk(rows: Array) -> InputError:
    return InputError(
        "The upper risk is infinite everywhere, because the data are unbounded in ",
        RowList(rows.tolist()),
        ". Cap them with ",
        Option("within"),
        ", bearing in mind that the cap drives the estimate, or use the rule 'minimin' or "
        "'black_box'.",
    )
