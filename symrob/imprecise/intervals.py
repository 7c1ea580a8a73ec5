"""Intervals: a column of observations, each known only to lie between two ends."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set, Sized
from contextlib import suppress
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from symrob.display import plots
from symrob.display.printing import Displayed, Line
from symrob.errors import InputError, Option, RowList
from symrob.inputs.columns import (
    Cells,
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
from symrob.inputs.entries.column import as_range, as_tally, counts_brackets, read_column
from symrob.inputs.entries.reading import DecimalMark, Notation, Range
from symrob.inputs.entries.spelling import declared_units, normalised
from symrob.inputs.rows import Mask, Positions, Rows, aligned, has_rows, index_of, pairing, taken

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROUNDING = 1e-12  # Sums of weights that are relatively closer than this count as equal.
_MOST_SHOWN = 4  # intervals, so that the display keeps to one line
_REMEDIES = (
    "Read text with Intervals.parse.",
    "Use -inf or inf for an end that is unknown, or drop the rows.",
)


class Intervals(Displayed):
    """Observations that are known only to lie between two ends.

    Nothing is assumed about where in its interval a value lies. Open ends count as closed.

    Parameters
    ----------
    lower : column
        The lower ends, which may be -inf. Alone, it is precise data, or what `pandas.cut` gives.
        A column is a list, or comes from NumPy, pandas, polars or Arrow. pandas objects pair by
        their index, and the others by position.
    upper : column, optional
        The upper ends, which may be inf.
    weights : column, optional
        A weight for each row.
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight says how often its row was observed, or how many of the population it
        stands for. Sampling error needs this if the weights are whole numbers.

    Examples
    --------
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
        lower: object,
        upper: object = None,
        weights: object = None,
        *,
        weight_kind: WeightKind | None = None,
    ) -> None:
        if upper is None and counts_brackets(lower, Notation()):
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
        self.rows = Rows.whole(len(self), *given.values())
        backwards = self.lower > self.upper
        self.rows.refuse(backwards, "The ends are reversed", remedy="Put the lower end first.")
        empty = (self.lower == np.inf) | (self.upper == -np.inf)
        self.rows.refuse(empty, "Both ends are the same infinity", remedy="Give a finite end.")
        self.weights = None if weights is None else as_weights(weights, len(self))
        self.weight_kind = as_weight_kind(weight_kind, self.weights)

    @classmethod
    def parse(
        cls,
        texts: object,
        within: Range = (-np.inf, np.inf),
        unknown: Iterable[object] = (),
        *,
        drop: Iterable[object] = (),
        meanings: Mapping[Any, object] | None = None,
        decimal: DecimalMark | None = None,
        units: Iterable[str] = (),
        weights: object = None,
        weight_kind: WeightKind | None = None,
        row_numbers: Sequence[Hashable] | None = None,
    ) -> Intervals:
        """Read entries such as 25-34, 75+, <5, ND<10, (2.0, 3.0] and $8000 to 9999.

        An entry that is no number or range, or is ambiguous, is refused until it is listed in
        `unknown`, `drop` or `meanings`. These match by value, and a blank is listed as "".

        Parameters
        ----------
        texts : column or mapping
            The entries, or their counts as a dictionary or from `value_counts()`.
        within : (float, float), default=(-inf, inf)
            Where all values lie. It clips each interval, so open ends stop here.
        unknown : list, optional
            Entries whose value could be anywhere.
        drop : list, optional
            Entries whose rows are left out. `kept` says which rows remain.
        meanings : mapping, optional
            What entries stand for: a number, another entry, or (lower, upper), where None is open.
        decimal : {".", ","}, optional
            The decimal mark. By default it is a point, and refused where it may group thousands.
        units : list of str, optional
            Units beyond the common ones. Units are never converted.
        weights, weight_kind : optional
            As for `Intervals`.
        row_numbers : sequence, optional
            What a refusal calls each row. By default, its label in pandas or its position from 0.

        Returns
        -------
        Intervals
        """
        if isinstance(texts, str) or decimal not in (None, ".", ","):
            raise InputError("Give a column of entries, and '.' or ',' as the decimal mark.")
        if not isinstance(meanings, Mapping | None):
            raise InputError("Give meanings as a dictionary, such as {'None': 0, 'top': (9, 20)}.")
        within = as_range(within)
        notation = Notation(decimal, declared_units(_listed(units)))
        if tally := as_tally(texts, notation):
            if weights is not None:
                raise InputError("The entries come with their counts. Give no other weights.")
            texts, weights = tally
            if weight_kind is None and not (tally[1] % 1).any():
                weight_kind = "counts"
        elif isinstance(texts, Set):
            texts = list(texts)
        texts, weights = aligned({"the entries": texts, "the weights": weights}).values()
        codes: list[tuple[object, object]] = [(entry, within) for entry in _listed(unknown)]
        codes += [(entry, None) for entry in _listed(drop)]
        codes += [(entry, normalised(meaning)) for entry, meaning in (meanings or {}).items()]
        names = index_of(texts) if row_numbers is None else row_numbers
        lower, upper, _ = read_column(texts, codes, within, notation, names)
        if not (kept := ~np.isnan(lower)).any():
            raise InputError("Every row was dropped. Drop fewer entries.")
        index = Rows.whole(len(kept), texts, weights).index
        if weights is not None and not kept.all():  # Those of dropped rows may be anything.
            column = as_column(weights, "weights").astype(object)
            weights = np.where(kept, column, 0) if len(column) == len(kept) else column
        weights = None if weights is None else as_weights(weights, len(kept))[kept]
        parsed = cls(lower[kept], upper[kept], weights, weight_kind=weight_kind)
        parsed.rows = Rows(index, kept)
        return parsed

    @classmethod
    def censored(
        cls,
        values: object,
        below: object = None,
        within: Range = (-np.inf, np.inf),
        *,
        above: object = None,
        weights: object = None,
        weight_kind: WeightKind | None = None,
    ) -> Intervals:
        """Values with flags that say which of them are only limits.

        Parameters
        ----------
        values : column
            Measurements and limits.
        below : column or bool, optional
            True where the true value lies below the one given, as a non-detect does. A column of
            remarks such as "<", "=" and ">" may serve as `below`, as `above`, or as both.
        within : (float, float), default=(-inf, inf)
            Where all values lie. A censored value's interval reaches this far.
        above : column or bool, optional
            True where the true value lies above the one given.
        weights, weight_kind : optional
            As for `Intervals`.

        Returns
        -------
        Intervals
        """
        given = {"the values": values, "below": below, "above": above, "the weights": weights}
        values, below, above, weights = aligned(given).values()
        limits, within = as_numbers(values, "values", _REMEDIES), as_range(within)
        rows = Rows.whole(len(limits), values, below, above, weights)
        outside, option = (limits < within[0]) | (limits > within[1]), Option("within", within)
        rows.refuse(outside, "The values lie outside ", option, remedy="Widen it.")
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

    def _positions(self, chosen: Cells) -> Positions:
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
    def kept(self) -> Mask:
        """For each entry that was given, whether it is still here."""
        return self.rows.kept

    @property
    def is_precise(self) -> bool:
        """Whether each interval is a single point."""
        return self.upper is self.lower or bool((self.lower == self.upper).all())

    @property
    def unbounded(self) -> Mask:
        """For each row, whether one of its ends is infinite."""
        return np.isinf(self.lower) | np.isinf(self.upper)

    def representative(self) -> Floats:
        """A finite point of each interval: its midpoint, or else its finite end."""
        if not self.unbounded.any():
            return (self.lower + self.upper) / 2
        ends = np.r_[self.lower, self.upper]
        finite = ends[np.isfinite(ends)]
        nearest = np.clip(np.median(finite) if len(finite) else 0.0, self.lower, self.upper)
        midpoints = np.nan_to_num(self.lower) / 2 + np.nan_to_num(self.upper) / 2
        return np.where(self.unbounded, nearest, midpoints)

    def _weighted(self) -> tuple[Floats, Floats, Floats]:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return self.lower[weights > 0], self.upper[weights > 0], weights[weights > 0]

    def mean(self) -> Range:
        """The least and the greatest mean of any compatible data."""
        lower, upper, weights = self._weighted()
        return float(np.average(lower, weights=weights)), float(np.average(upper, weights=weights))

    @overload
    def quantile(self, p: float) -> Range: ...

    @overload
    def quantile(self, p: Iterable[float]) -> list[Range]: ...

    def quantile(self, p: float | Iterable[float]) -> Range | list[Range]:
        """The least and the greatest p-quantile of any compatible data.

        Parameters
        ----------
        p : float or list of float
            A level from 0 to 1, or several.

        Returns
        -------
        (float, float), or a list with such a pair for each level
        """
        if np.iterable(p) and not isinstance(p, str):
            return [self.quantile(each) for each in p]
        if (share := as_float(p)) is None or not 0 <= share <= 1:
            raise InputError(f"p = {p} must lie between 0 and 1.")
        lower, upper, weights = self._weighted()
        least = weighted_quantiles(lower, weights, share * (1 - ROUNDING))
        greatest = -weighted_quantiles(-upper, weights, (1 - share) * (1 - ROUNDING))
        return float(least), float(greatest)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the band in which the distribution function of the true values lies.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plots.distribution_band(ax, *self._weighted())

    def lines(self) -> list[Line]:
        counts = f"{np.sum(self.lower == self.upper):,} precise, {self.unbounded.sum():,} unbounded"
        if not self.kept.all():
            counts += f"; {np.sum(~self.kept):,} dropped"
        first = zip(self.lower[:_MOST_SHOWN], self.upper[:_MOST_SHOWN], strict=True)
        shown = [f"[{a:g}, {b:g}]" for a, b in first] + ["…"] * (len(self) > _MOST_SHOWN)
        mean = "mean between {:.6g} and {:.6g}".format(*self.mean())
        return [Line(f"{len(self):,} intervals ({counts}): {', '.join(shown)}"), Line(mean)]


def as_intervals(given: object, name: Hashable, beside: Iterable[object] = ()) -> Intervals:
    """It may hold anything in rows that were dropped from the columns `beside` it."""
    if isinstance(given, Intervals):
        return given
    if counts_brackets(given, Notation()):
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
        raise InputError(f"In {name}: ", *error.parts) from None


def _without_dropped(column: Sized, others: list[Rows]) -> Intervals:
    rows = Rows.of(column)
    positions = np.sort(pairing(dict(enumerate([rows, *others])))[0])
    intervals = Intervals(taken(column, positions))
    intervals.rows = Rows(rows.index, np.isin(np.arange(len(column)), positions))
    return intervals


def _listed(entries: object) -> list[object]:
    return list(entries) if np.iterable(entries) and not isinstance(entries, str) else [entries]


def weighted_quantiles(values: Floats, weights: Floats, shares: ArrayLike) -> Floats:
    """For each share, the least value at which the cumulated weight reaches it."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return values[order[np.searchsorted(reached, np.asarray(shares) * reached[-1])]]


def infinite_upper_risk(rows: Positions) -> InputError:
    """The refusal of a rule that needs the upper risk, where these rows are unbounded."""
    return InputError(
        "The upper risk is infinite everywhere, because the data are unbounded in ",
        RowList(rows.tolist()),
        ". Cap them with ",
        Option("within"),
        ", bearing in mind that the cap drives the estimate, or use the rule 'minimin' or "
        "'black_box'.",
    )
