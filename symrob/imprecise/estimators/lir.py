"""Likelihood-based imprecise regression (Cattaneo and Wiencierz, 2012 and 2014)."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from symrob.display import data_plots, plots
from symrob.errors import InputError
from symrob.imprecise.data.covariates import columns_of, matching
from symrob.imprecise.data.intervals import Intervals, as_intervals
from symrob.imprecise.data.sample import paired
from symrob.imprecise.data.weights import are_equal, observations
from symrob.imprecise.estimators.fit import Bounds, Fit
from symrob.imprecise.solvers.bands import Boxes, corners_of_met, covered, thinnest_bands
from symrob.inputs.columns import check_level

Array = Any

MAX_ROWS = 20_000


def lir(y: Any, x: Any, beta: float = 0.5, p: float = 0.5, epsilon: float = 0) -> "LirFit":
    """Robust simple regression on boxes, which judges a line by the p-quantile of its residuals.

    `params` is the LRM line: the centre of the thinnest band that contains k_upper boxes. `bounds`
    is the hull of the undominated lines, whose band of that width meets more than k_lower boxes.
    `beta` is the cut-off for the likelihood ratio, and `epsilon` the chance that a box misses its
    true point. Weights on the `Intervals` must be of the kind "counts".

    >>> import symrob as sr
    >>> fit = sr.lir([0, 1, 2, 3, 4, 5, 6, 7, 50], range(9))
    >>> fit.params, fit.k
    ({'intercept': 0.0, 'slope': 1.0}, (2, 7))
    """
    sample = paired({"y": as_intervals(y, "y", [x]), **columns_of({"x": x}, y)})
    (y, x), counts = sample.columns, observations(sample, "the set of lines")
    if not are_equal(sample, "the set of lines"):
        raise InputError(
            "lir counts boxes, so it takes no sampling weights. Use regress with the absolute loss."
        )
    if counts.sum() > MAX_ROWS:
        raise InputError(f"lir takes at most {MAX_ROWS:,} rows. Use regress, or fewer rows.")
    if not (0 < beta < 1 and 0 <= epsilon < min(p, 1 - p)):
        raise InputError(
            "beta and p must lie between 0 and 1, and epsilon must be less than both p and 1 - p."
        )
    rows = np.repeat(np.arange(len(counts)), counts.astype(int))
    return LirFit(y[rows], x[rows], beta, p, epsilon)


def _counts(n: int, beta: float, p: float, epsilon: float) -> tuple[int, int]:
    from scipy.special import rel_entr

    k = np.arange(n + 1)

    def unlikely(share: float) -> Array:
        return rel_entr(k, n * share) + rel_entr(n - k, n * (1 - share)) >= -math.log(beta) - 1e-12

    below = k[(k <= (p - epsilon) * n + 1e-9) & unlikely(p - epsilon)]
    above = k[(k > (p + epsilon) * n + 1e-9) & unlikely(p + epsilon)]
    if not (len(below) and len(above)):
        needed = math.ceil(math.log(beta) / math.log(max(p + epsilon, 1 - p + epsilon)))
        raise InputError(
            f"{n} rows are too few for beta = {beta}: it needs at least {needed}. Add data, or "
            "raise beta."
        )
    return int(below[-1]), int(above[0])


class LirFit(Fit):
    """`k` is (k_lower, k_upper), and `tied` lists every LRM line as (intercept, slope)."""

    title = "Likelihood-based imprecise regression"
    rule = "interval_dominance"

    def __init__(self, y: Intervals, x: Intervals, beta: float, p: float, epsilon: float) -> None:
        self._y, self._x, self._settings = y, x, (p, epsilon)
        self.k = _counts(len(y), beta, p, epsilon)
        self._boxes = Boxes((x.lower, x.upper), (y.lower, y.upper))
        with np.errstate(invalid="ignore"):
            self.half_width, lines = thinnest_bands(self._boxes, self.k[1])
        if not lines:
            raise InputError(
                f"No band contains {self.k[1]} boxes, because too many are unbounded. Lower p, "
                "raise beta, or cap the data."
            )
        self.tied = [(height - slope * self._boxes.origin + 0.0, slope) for height, slope in lines]
        self.params = dict(zip(("intercept", "slope"), self.tied[0], strict=True))

    @cached_property
    def _corners(self) -> Array:
        return corners_of_met(self._boxes, self.half_width, self.k[0] + 1)

    def _band(self, points: Array) -> Array:
        y, x, slope = self._corners.T
        ends = np.empty((2, len(points)))
        for k, run in enumerate(points[:, None] - self._boxes.origin - x):
            with np.errstate(invalid="ignore"):
                heights = np.where(
                    np.isinf(y),
                    y,
                    y
                    + np.where(
                        np.abs(run) < 1e-13 * (abs(x) + abs(self._boxes.origin)),
                        0,
                        np.nan_to_num(slope * run, posinf=np.inf, neginf=-np.inf),
                    ),
                )
            ends[:, k] = heights.min(), heights.max()
        return ends

    def predict(self, X: Any) -> Intervals:
        """The band that the undominated lines sweep out over these values of x."""
        (x,) = matching(X, ["x"])
        ends = [self._band(np.clip(end, -1e300, 1e300)) for end in (x.lower, x.upper)]
        return Intervals(np.minimum(ends[0][0], ends[1][0]), np.maximum(ends[0][1], ends[1][1]))

    @property
    def bounds(self) -> Bounds:
        lower, upper = self._band(np.zeros(1))[:, 0]
        slopes = self._corners[:, 2]
        return {
            "intercept": (float(lower), float(upper)),
            "slope": (float(slopes.min()) + 0.0, float(slopes.max()) + 0.0),
        }

    @property
    def sharp(self) -> bool:
        return True

    @property
    def risk(self) -> float:
        """The half-width: the upper end of the LRM line's range for the residuals' p-quantile."""
        return self.half_width

    def sections(self, slope: float) -> Array:
        """The undominated intercepts at one slope, as rows (lower, upper) that may overlap."""
        lower, upper = self._boxes.residuals(slope)
        reach = self.half_width + 1e-12 * self._boxes.height
        starts, ends = covered(lower - reach, upper + reach, self.k[0] + 1)
        return np.c_[starts, ends][starts <= ends] - slope * self._boxes.origin

    def contains(self, point: Any) -> bool:
        intercept, slope = self.as_vector(point)
        return any(lower <= intercept <= upper for lower, upper in self.sections(slope))

    def confidence(self, level: float = 0.95, rng: Any = None) -> Bounds:
        """`bounds` at the cut-off beta that corresponds to this level by Wilks's theorem."""
        from scipy.special import ndtri

        check_level(level)
        wider = LirFit(
            self._y, self._x, math.exp(-(ndtri((1 + level) / 2) ** 2) / 2), *self._settings
        ).bounds
        return {
            key: (min(ends[0], wider[key][0]), max(ends[1], wider[key][1]))
            for key, ends in self.bounds.items()
        }

    def notes(self) -> list[str]:
        ties = [f"{len(self.tied)} lines tie for the thinnest band; see .tied."] * (
            len(self.tied) > 1
        )
        return [
            f"The estimate is the LRM line, whose band contains {self.k[1]} boxes. The bounds "
            f"cover every line whose band meets {self.k[0] + 1}.",
            *ties,
            "They allow for sampling error as far as beta does; confidence() sets it by a level.",
        ]

    def plot(self, ax: Any = None) -> Any:
        """The boxes, the LRM line, and the band of the undominated lines."""
        ax = data_plots.boxes(
            ax, (self._x.lower, self._x.upper), (self._y.lower, self._y.upper), "x", "y"
        )
        intercept, slope = self.tied[0]
        return data_plots.curve_over(
            ax, lambda grid: intercept + slope * grid, "LRM line", (self._band, "undominated lines")
        )

    def plot_parameters(self, ax: Any = None) -> Any:
        """The undominated set in the plane of slope and intercept."""
        reach = 20 * self._boxes.slope_unit
        slopes = plots.evenly(
            np.clip(self.bounds["slope"], self.tied[0][1] - reach, self.tied[0][1] + reach), 800
        )
        return data_plots.sections(
            ax,
            slopes,
            [self.sections(slope) for slope in slopes],
            [line[::-1] for line in self.tied],
        )
