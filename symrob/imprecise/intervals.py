"""Intervals: a column of observations, each known only to lie between two ends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symrob.display import data_plots
from symrob.display.printing import Displayed, Line
from symrob.errors import InputError
from symrob.imprecise.reading import normalised
from symrob.imprecise.text_columns import read_column
from symrob.inputs.columns import Floats, WeightKind, as_numbers, as_weight_kind, as_weights
from symrob.inputs.rows import Rows, aligned, first_index, rows_listed

Array = Any

_REMEDIES = (
    "Read text with Intervals.parse.",
    "Use -inf or inf for an end that is unknown, or drop the rows.",
)
_TRUE, _FALSE = {"true", "t", "yes", "y", "<", "1", 1}, {"false", "f", "no", "n", "=", "0", 0}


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
        given = aligned({"the lower ends": lower, "the upper ends": upper, "the weights": weights})
        lower, upper, weights = given.values()
        if upper is None and str(getattr(lower, "dtype", "")).startswith(("interval", "category")):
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
        within: tuple[float, float] = (-np.inf, np.inf),
        unknown: Iterable[Any] = (),
        *,
        drop: Iterable[Any] = (),
        meanings: Mapping[Any, Any] | None = None,
        decimal: str = ".",
        weights: Any = None,
        weight_kind: WeightKind | None = None,
        row_numbers: Any = None,
    ) -> Intervals:
        """Read entries such as 25-34, 75+, <5, ND<10, (2.0, 3.0] and $8000 to 9999.

        Open ends stop at `within`. An entry that is no number or range is refused until it is
        listed: in `unknown` if the value could be anywhere, in `drop` if the row is to be left out
        (`kept` then says which rows remain), or in `meanings` as {entry: (lower, upper)}. A blank
        is listed as "". Messages use `row_numbers`, by default from 0.
        """
        if isinstance(texts, str) or decimal not in (".", ","):
            raise InputError("Give a column of entries, and '.' or ',' as the decimal mark.")
        if isinstance(texts, Mapping):
            if weights is not None:
                raise InputError("The dictionary's values are the weights. Give no others.")
            weights = list(texts.values())
            texts = list(texts)
            if weight_kind is None and not (as_weights(weights, len(texts)) % 1).any():
                weight_kind = "counts"
        texts, weights = aligned({"the entries": texts, "the weights": weights}).values()
        told: dict[Any, Any] = {normalised(entry): within for entry in _listed(unknown)}
        told |= {normalised(entry): None for entry in _listed(drop)}
        told |= {
            normalised(entry): normalised(meaning) for entry, meaning in (meanings or {}).items()
        }
        ends = read_column(texts, told, within, decimal, row_numbers)
        kept = ~np.isnan(ends[0])
        parsed = cls(
            ends[0, kept],
            ends[1, kept],
            None if weights is None else as_weights(weights, len(kept))[kept],
            weight_kind=weight_kind,
        )
        parsed.rows = Rows(first_index([texts, weights]), kept)
        return parsed

    @classmethod
    def censored(
        cls,
        values: Any,
        below: Any = None,
        within: tuple[float, float] = (-np.inf, np.inf),
        *,
        above: Any = None,
        weights: Any = None,
        weight_kind: WeightKind | None = None,
    ) -> Intervals:
        """Values with flags. Where `below` is true the value is an upper limit: a non-detect."""
        given = aligned(
            {"the values": values, "below": below, "above": above, "the weights": weights}
        )
        values, below, above, weights = given.values()
        limits = as_numbers(values, "values", _REMEDIES)
        if len(bad := np.flatnonzero((limits < within[0]) | (limits > within[1]))):
            raise InputError(
                f"The values lie outside within={within} in {rows_listed(bad)}. Widen it."
            )
        ends = [
            np.where(as_flags(flags, len(limits)), end, limits)
            for flags, end in zip((below, above), within, strict=True)
        ]
        censored = cls(ends[0], ends[1], weights, weight_kind=weight_kind)
        censored.rows = Rows(first_index(given.values()), censored.kept)
        return censored

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, rows: Any) -> Intervals:
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        upper = None if self.upper is self.lower else self.upper[rows]
        weights = None if self.weights is None else self.weights[rows]
        chosen = Intervals(self.lower[rows], upper, weights, weight_kind=self.weight_kind)
        chosen.rows = self.rows.selected(rows)
        return chosen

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

    def quantile(self, p: float) -> tuple[float, float]:
        """The least and the greatest p-quantile of any compatible data."""
        if not 0 <= p <= 1:
            raise InputError(f"p = {p} must lie between 0 and 1.")
        lower, upper, weights = self._weighted()
        return _least_quantile(lower, weights, p), -_least_quantile(-upper, weights, 1 - p)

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


def as_intervals(given: Any, name: Any) -> Intervals:
    try:
        return given if isinstance(given, Intervals) else Intervals(given)
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None


def _listed(entries: Any) -> list[Any]:
    return [entries] if isinstance(entries, str) else list(entries)


def as_flags(flags: Any, count: int) -> Array:
    if flags is None:
        return np.zeros(count, dtype=bool)
    entries = [normalised(flag) for flag in flags]
    if len(entries) != count:
        raise InputError(
            f"There are {len(entries):,} flags for {count:,} values. Give one for each."
        )
    if bad := [row for row, flag in enumerate(entries) if flag not in _TRUE | _FALSE]:
        raise InputError(
            f"The flag is neither true nor false in {rows_listed(bad)}. Give booleans."
        )
    return np.array([flag in _TRUE for flag in entries])


def _least_quantile(values: Array, weights: Array, p: float) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(reached, p * reached[-1] * (1 - 1e-12))])


class Sample(NamedTuple):
    """Columns whose rows belong together, and each row's weight, which is 1 if none was given.

    `weight_kind` is "counts" if there were no weights, and None if their kind was not said.
    """

    columns: list[Intervals]
    weights: Floats
    weight_kind: WeightKind | None


def paired(
    columns: Mapping[Any, Intervals], weights: Any = None, weight_kind: WeightKind | None = None
) -> Sample:
    """The columns `aligned`, with the given weights or else those that they carry."""
    # Numbered, since a column may have any name, even that which messages give to the weights.
    names = [_Named(k, name) for k, name in enumerate([*columns, "the weights"])]
    *matched, weights = aligned(
        dict(zip(names, [*columns.values(), weights], strict=True))
    ).values()
    carried = [column.weights for column in matched if column.weights is not None]
    carried += [] if weights is None else [as_weights(weights, len(matched[0]))]
    if any(not np.array_equal(carried[0], other) for other in carried[1:]):
        raise InputError("There are two different sets of weights. Give them in one place.")
    weight_kind = as_weight_kind(weight_kind, carried[0] if carried else None)
    if not carried:
        return Sample(matched, np.ones(len(matched[0])), "counts")
    kinds = {weight_kind, *(column.weight_kind for column in matched)} - {None}
    if len(kinds) > 1:
        raise InputError("The weights are called both counts and sampling weights. Choose one.")
    return Sample(matched, carried[0], kinds.pop() if kinds else None)


class _Named(NamedTuple):
    place: int
    name: object

    def __str__(self) -> str:
        return str(self.name)


def infinite_upper_risk(rows: Array) -> InputError:
    return InputError(
        "The upper risk is infinite everywhere, because the data are unbounded in "
        f"{rows_listed(rows)}. Cap them with within=, bearing in mind that the cap drives the "
        "estimate, or use the rule 'minimin' or 'black_box'."
    )
