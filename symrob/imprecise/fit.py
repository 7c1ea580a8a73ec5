"""Fit: what every estimator returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from symrob.display.printing import Line, Math
from symrob.display.tables import Tabular
from symrob.errors import InputError, SymrobError
from symrob.inputs.columns import check_level

Array = Any
Bounds = dict[Any, tuple[Any, Any]]

_RESAMPLES = 200
_MAX_RESAMPLED_ROWS = 5000
_MEANINGS = {
    "minimax": "It makes the worst compatible data fit as well as they can.",
    "minimin": "It is the best fit that any compatible data allow.",
    "dominance": "It holds the values that no other value beats for all compatible data.",
    "interval_dominance": "It holds the values whose best case reaches the minimax risk.",
    "black_box": "It holds the ordinary estimates from all compatible data.",
}


class Fit(Tabular):
    """An estimate, which may be a set.

    `params` is one point of it, and `bounds` its closed hull. `sharp` says whether those bounds are
    known to be exact; otherwise they are inner bounds. `risk` is the mean loss at the optimum.
    """

    rule: str
    title: str
    params: dict[Any, Any]

    @property
    @abstractmethod
    def bounds(self) -> Bounds: ...

    @property
    @abstractmethod
    def sharp(self) -> bool: ...

    @property
    @abstractmethod
    def risk(self) -> Any: ...

    @abstractmethod
    def contains(self, point: Any) -> bool:
        """Whether the estimate holds a point: a dictionary, or values in `params`' order."""

    @abstractmethod
    def plot(self, ax: Any = None) -> Any: ...

    @property
    @abstractmethod
    def counts(self) -> Array:
        """The weight of each row."""

    def resampled(self, counts: Array) -> Bounds:
        """The bounds when the rows have these weights."""
        raise NotImplementedError

    def as_vector(self, point: Any) -> Array:
        if isinstance(point, Mapping):
            named = {str(key): value for key, value in point.items()}
            point = (
                [named.get(str(key), np.nan) for key in self.params]
                if len(named) == len(self.params)
                else []
            )
        vector = np.array([float(x) for x in (point if np.ndim(point) else [point])])
        if len(vector) != len(self.params) or np.isnan(vector).any():
            raise InputError(
                f"A point needs one value for each of: {', '.join(map(str, self.params))}."
            )
        return vector

    def confidence(self, level: float = 0.95, rng: Any = None) -> Bounds:
        """`bounds` widened for sampling error, so as to cover each parameter's whole set.

        It is a percentile bootstrap. Whole-number weights count as repeated rows. Past 5,000 rows
        the resamples are of that size, and their spread is scaled down.
        """
        check_level(level)
        rng, weights = np.random.default_rng(rng), self.counts
        repeats = (weights == np.round(weights)).all()
        total = int(weights.sum()) if repeats else int(np.count_nonzero(weights))
        taken = min(total, _MAX_RESAMPLED_ROWS)
        shares = weights / total if repeats else (weights > 0) / total
        centre = np.array(list(self.bounds.values()), dtype=float)
        draws = np.tile([-np.inf, np.inf], (_RESAMPLES, len(centre), 1))
        for draw in draws:
            counts = np.bincount(rng.choice(len(shares), taken, p=shares), minlength=len(shares))
            try:
                draw[:] = list(self.resampled(counts * (1.0 if repeats else weights)).values())
            except SymrobError:
                continue  # A resample with no estimate, such as a separated one, bounds nothing.
        tail = (1 - level) / 2
        ends = np.stack(
            [
                np.quantile(draws[:, :, 0], tail, axis=0, method="lower"),
                np.quantile(draws[:, :, 1], 1 - tail, axis=0, method="higher"),
            ],
            axis=1,
        )
        with np.errstate(invalid="ignore"):
            ends = np.where(
                np.isfinite(centre), centre + (ends - centre) * np.sqrt(taken / total), centre
            )
        return {
            key: (float(min(ends[k, 0], centre[k, 0])), float(max(ends[k, 1], centre[k, 1])))
            for k, key in enumerate(self.bounds)
        }

    def notes(self) -> list[str]:
        """What a reader must know about this estimate."""
        inner = ["The bounds come from a search: they are inner bounds, and the set may be larger."]
        return [
            *([_MEANINGS[self.rule]] if self.rule in _MEANINGS else []),
            *([] if self.sharp else inner),
            "The bounds leave out sampling error; confidence() adds it.",
        ]

    def cell(self, value: Any) -> Line:
        return Line(f"{value:.7g}")

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        rows = [
            [
                Line(key if isinstance(key, str) else Math(key)),
                *map(self.cell, (value, *self.bounds[key])),
            ]
            for key, value in self.params.items()
        ]
        return [Line(name) for name in ("parameter", "estimate", "lower", "upper")], rows

    def lines(self) -> list[Line]:
        rule = self.rule.replace("_", " ")
        return [
            Line(f"{self.title}, rule: {rule}. Risk: ", self.cell(self.risk), "."),
            *map(Line, self.notes()),
        ]

    def summary(self) -> str:
        return repr(self)
