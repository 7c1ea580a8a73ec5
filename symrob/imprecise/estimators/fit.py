"""Fit: what every estimator returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from symrob.display.printing import Line, Math
from symrob.display.tables import Tabular
from symrob.errors import InputError
from symrob.imprecise.data.sample import Sample
from symrob.imprecise.estimators.bootstrap import margins
from symrob.inputs.columns import Floats, as_float, check_level
from symrob.inputs.rows import index_of
from symrob.inputs.seeds import as_generator

Array = Any
Bounds = dict[Any, tuple[Any, Any]]

_MEANINGS = {
    "minimax": "It makes the worst compatible data fit as well as they can.",
    "minimin": "It is the best fit that any compatible data allow.",
    "dominance": "It holds the values that no other value beats for all compatible data.",
    "interval_dominance": "It holds the values whose best case reaches the minimax risk.",
    "black_box": "It holds the ordinary estimates from all compatible data.",
}
_INNER = "The bounds come from a search: they are inner bounds, and the set may be larger."
_OUTER = (
    "The set lies within the outer bounds, which .bounds gives, and is known to reach the inner "
    "bounds."
)


class Fit(Tabular):
    """An estimate, which may be a set.

    `params` is one point of it, and `bounds` its closed hull. `sharp` says whether those bounds are
    known to be exact. If not, `outer` says whether they are known to hold the whole set, as those
    of the black box and of dominance are. `risk` is the mean loss at the optimum.
    """

    rule: str
    title: str
    params: dict[Any, Any]
    sample: Sample

    @property
    @abstractmethod
    def bounds(self) -> Bounds: ...

    @property
    @abstractmethod
    def sharp(self) -> bool: ...

    @property
    def outer(self) -> bool:
        """Whether `bounds` holds the whole set, but may be wider than it."""
        return False

    @property
    def inner_bounds(self) -> Bounds:
        """What the set is known to reach. If the fit is sharp, this is `bounds`."""
        return self.bounds

    @property
    @abstractmethod
    def risk(self) -> Any: ...

    @abstractmethod
    def contains(self, point: Any) -> bool:
        """Whether the estimate holds a point: a dictionary, or values in `params`' order."""

    @abstractmethod
    def plot(self, ax: Any = None) -> Any: ...

    def resampled(self, weights: Floats) -> Floats:
        """Each parameter's (lower, upper) when the rows have these weights."""
        raise NotImplementedError

    def design(self) -> Floats:
        """A column for each parameter, or one for all, that shows which rows decide it."""
        return np.ones((len(self.sample.weights), 1))

    def limits(self) -> Floats:
        """The (lower, upper) that each parameter cannot pass."""
        return np.tile([-np.inf, np.inf], (len(self.params), 1))

    def named(self, ends: Floats) -> Bounds:
        return {key: (float(a), float(b)) for key, (a, b) in zip(self.params, ends, strict=True)}

    def as_vector(self, point: Any) -> Array:
        labels = index_of(point)
        # A Series counts by its labels, unless they are mere positions.
        if isinstance(point, Mapping) or (labels is not None and labels.dtype.kind not in "iu"):
            named = {str(key): value for key, value in point.items()}
            point = (
                [named.get(str(key), np.nan) for key in self.params]
                if len(named) == len(self.params)
                else []
            )
        entries = point if isinstance(point, list | tuple) or np.ndim(point) else [point]
        vector = np.array([as_float(x) for x in entries], dtype=float)
        if len(vector) != len(self.params) or np.isnan(vector).any():
            raise InputError(
                f"A point needs one value for each of: {', '.join(map(str, self.params))}. "
                "Give real numbers."
            )
        return vector

    def confidence(self, level: float = 0.95, rng: Any = None) -> Bounds:
        """`bounds` widened for sampling error, so as to cover each parameter's whole set.

        It is a bootstrap of independent rows, for levels up to 0.999. Whole-number weights need a
        `weight_kind`.
        """
        return self.widened(self.bounds, level, rng)

    def widened(self, bounds: Bounds, level: float, rng: Any) -> Bounds:
        """These bounds, moved outwards by this fit's sampling error."""
        check_level(level)
        ends = np.array(list(bounds.values()), dtype=float)
        widening = margins(
            self.resampled, self.sample, self.design(), float(level), as_generator(rng)
        )
        limits = self.limits()
        return self.named(np.clip(ends + widening * [-1, 1], limits[:, :1], limits[:, 1:]))

    def notes(self) -> list[str]:
        """What a reader must know about this estimate."""
        return [
            *([_MEANINGS[self.rule]] if self.rule in _MEANINGS else []),
            *([] if self.sharp else [_OUTER if self.outer else _INNER]),
            "The bounds leave out sampling error; confidence() adds it.",
        ]

    def cell(self, value: Any) -> Line:
        return Line(f"{value:.7g}")

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        shown = {"": self.bounds} if self.sharp else {"inner ": self.inner_bounds}
        if self.outer:
            shown = {"outer ": self.bounds} | shown
        rows = [
            [
                Line(key if isinstance(key, str) else Math(key)),
                self.cell(value),
                *(self.cell(end) for bounds in shown.values() for end in bounds[key]),
            ]
            for key, value in self.params.items()
        ]
        ends = [kind + end for kind in shown for end in ("lower", "upper")]
        return [Line(name) for name in ("parameter", "estimate", *ends)], rows

    def lines(self) -> list[Line]:
        rule = self.rule.replace("_", " ")
        return [
            Line(f"{self.title}, rule: {rule}. Risk: ", self.cell(self.risk), "."),
            *map(Line, self.notes()),
        ]

    def summary(self) -> str:
        return repr(self)
