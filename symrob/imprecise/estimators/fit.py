"""Fit: what every estimator returns."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symrob.display.printing import Line, Math, Tabular
from symrob.errors import InputError
from symrob.imprecise.estimators.rules import DecisionRule
from symrob.inputs.columns import Floats, as_float, check_level
from symrob.inputs.rows import index_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Bounds[N] = dict[Hashable, tuple[N, N]]
Seed = int | np.random.Generator | None

_INNER = "The bounds come from a search: they are inner bounds, and the set may be larger."
_OUTER = (
    "The set lies within the outer bounds, which .bounds gives, and is known to reach the inner "
    "bounds."
)


class Fit[N](Tabular):
    """An estimate from imprecise data, which may be a set.

    `m_estimate`, `regress`, `min_distance`, `svr` and `lir` each return one. Its numbers are
    floats, or Values for `min_distance`. It displays as a table.

    Attributes
    ----------
    params : dict
        One point of the estimate, by parameter.
    width : float or None
        Where a Huber loss turns from quadratic to linear, in the response's unit.
    """

    title: str
    params: dict[Hashable, N]
    width: float | None = None
    _rule: DecisionRule

    @property
    def rule(self) -> str:
        """The name of the rule that made the estimate."""
        return self._rule.name

    @property
    @abstractmethod
    def bounds(self) -> Bounds[N]:
        """Each parameter's (lower, upper) over the whole estimate, without sampling error."""

    @property
    def sharp(self) -> bool:
        """Whether `bounds` is known to be exact."""
        return not self.outer

    @property
    def outer(self) -> bool:
        """Whether `bounds` holds the whole set, but may be wider than it."""
        return False

    @property
    def inner_bounds(self) -> Bounds[N]:
        """What the set is known to reach. If the fit is sharp, this is `bounds`."""
        return self.bounds

    @property
    @abstractmethod
    def risk(self) -> N:
        """The mean loss at the optimum."""

    def contains(self, point: object) -> bool:
        """Whether a point is in the estimate, which need not fill its bounds.

        For the black box this tests dominance, whose set holds it.

        Parameters
        ----------
        point : mapping, Series, sequence or number
            A value for each parameter, by name or in the order of `params`.
        """
        return self._contains(self._vector(point))

    def confidence(self, level: float = 0.95, rng: Seed = None) -> Bounds[float]:
        """`bounds` widened for sampling error, so as to cover each parameter's whole set.

        It is a bootstrap of independent rows, and whole-number weights need a `weight_kind`. A fit
        of `lir` does not resample, but takes its cut-off `beta` from the level.

        Parameters
        ----------
        level : float, default=0.95
            The chance of covering the set. A bootstrap allows at most 0.999.
        rng : int or numpy.random.Generator, optional
            The seed or the source of the resamples.

        Returns
        -------
        dict
            (lower, upper) for each parameter, as floats.
        """
        check_level(level)
        return self._named(self._widened(float(level), rng))

    def summary(self) -> str:
        """The table of estimates and bounds, with notes on how to read it."""
        return repr(self)

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimate.

        A regression shows the data and the fit over the first covariate, with the others at their
        means. Three categories show as a simplex, and all else as the lower and the upper risk
        along the first parameter.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """

    @abstractmethod
    def _contains(self, point: Floats) -> bool: ...

    @abstractmethod
    def _widened(self, level: float, rng: Seed) -> Floats: ...

    def _named(self, ends: Floats) -> Bounds[float]:
        return {key: (float(a), float(b)) for key, (a, b) in zip(self.params, ends, strict=True)}

    def _vector(self, point: Any) -> Floats:
        labels = index_of(point)
        # A Series counts by its labels, unless they are mere positions.
        if isinstance(point, Mapping) or (labels is not None and labels.dtype.kind not in "iu"):
            named = {str(key): value for key, value in point.items()}
            is_complete = len(named) == len(self.params)
            point = [named.get(str(key), np.nan) for key in self.params] if is_complete else []
        entries = point if isinstance(point, list | tuple) or np.ndim(point) else [point]
        vector = np.array([as_float(x) for x in entries], dtype=float)
        if len(vector) != len(self.params) or np.isnan(vector).any():
            raise InputError(
                f"A point needs one value for each of: {', '.join(map(str, self.params))}. "
                "Give real numbers."
            )
        return vector

    def _notes(self) -> list[str]:
        accuracy = [] if self.sharp else [_OUTER if self.outer else _INNER]
        sampling = "The bounds leave out sampling error; confidence() adds it."
        return [self._rule.meaning, *accuracy, sampling]

    def _cell(self, value: N) -> Line:
        return Line(f"{value:.7g}")

    def _headline(self) -> Line:
        return Line(f"{self.title}, rule: {self._rule}. Risk: ", self._cell(self.risk), ".")

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        shown = {"": self.bounds} if self.sharp else {"inner ": self.inner_bounds}
        if self.outer:
            shown = {"outer ": self.bounds} | shown
        rows = []
        for key, value in self.params.items():
            values = [value, *(end for bounds in shown.values() for end in bounds[key])]
            label = Line(key if isinstance(key, str) else Math(key))
            rows.append([label, *map(self._cell, values)])
        ends = [kind + end for kind in shown for end in ("lower", "upper")]
        return [Line(name) for name in ("parameter", "estimate", *ends)], rows

    def lines(self) -> list[Line]:
        return [self._headline(), *map(Line, self._notes())]


def ends_of[N](bounds: Bounds[N]) -> Floats:
    return np.array(list(bounds.values()), dtype=float)
