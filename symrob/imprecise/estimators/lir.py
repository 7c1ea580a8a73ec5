"""Likelihood-based imprecise regression (Cattaneo and Wiencierz, 2012 and 2014)."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from symrob.display import plots
from symrob.errors import InputError
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rules import IntervalDominance
from symrob.imprecise.intervals import Intervals, as_intervals
from symrob.imprecise.risks.base import span
from symrob.imprecise.sample import columns_of, matching, paired
from symrob.imprecise.solvers.bands import Boxes, MeetingLines, thinnest_bands
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The work grows with the square of the rows.
MAX_ROWS = 20_000


def lir(y: object, x: object, beta: float = 0.5, p: float = 0.5, epsilon: float = 0) -> LirFit:
    """Robust simple regression on boxes, which judges a line by the p-quantile of its residuals.

    Parameters
    ----------
    y, x : Intervals or array-like
        The response and the covariate. Any weights on them must be of the kind "counts".
    beta : float, default=0.5
        The cut-off for the likelihood ratio. A smaller one keeps more lines.
    p : float, default=0.5
        The quantile of the absolute residuals.
    epsilon : float, default=0
        The chance that a box misses its true point. It is less than both p and 1 - p.

    Returns
    -------
    Fit
        `params` is the likelihood-based region minimax (LRM) line: the centre of the thinnest band
        that contains k[1] boxes. `bounds` is the hull of the undominated lines, whose band of that
        width meets more than k[0] boxes.

    Examples
    --------
    >>> import symrob as sr
    >>> fit = sr.lir([0, 1, 2, 3, 4, 5, 6, 7, 50], range(9))
    >>> fit.params, fit.k
    ({'intercept': 0.0, 'slope': 1.0}, (2, 7))
    """
    sample = paired({"y": as_intervals(y, "y", [x]), **columns_of({"x": x}, y)})
    counts = sample.observations("the set of lines")
    if not sample.are_equal("the set of lines"):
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
    return LirFit(sample.columns[0][rows], sample.columns[1][rows], beta, p, epsilon)


def _counts(n: int, beta: float, p: float, epsilon: float) -> tuple[int, int]:
    """The nearest numbers of boxes, below and above the quantile, that are too unlikely."""
    from scipy.special import rel_entr

    k = np.arange(n + 1)

    def unlikely(share: float) -> Mask:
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


class LirFit(Fit[float]):
    """The `Fit` that `lir` returns. Its parameters are "intercept" and "slope".

    Attributes
    ----------
    k : tuple of int
        An undominated line's band meets more than k[0] boxes, and the LRM line's contains k[1].
    half_width : float
        That of those bands.
    tied : list of tuple
        Every LRM line, as (intercept, slope).
    """

    title = "Likelihood-based imprecise regression"
    _rule = IntervalDominance()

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
    def _undominated(self) -> MeetingLines:
        return MeetingLines(self._boxes, self.half_width, self.k[0] + 1)

    def predict(self, X: object) -> Intervals:
        """The band that the undominated lines sweep out.

        Parameters
        ----------
        X : Intervals or array-like
            Values of the covariate.
        """
        (x,), lines = matching(X, ["x"]), self._undominated
        ends = [lines.heights(np.clip(end, -1e300, 1e300)).T for end in (x.lower, x.upper)]
        return Intervals(*span(ends).T)

    @property
    def bounds(self) -> Bounds[float]:
        lines = self._undominated
        return self._named(np.array([lines.heights(np.zeros(1))[:, 0], lines.slopes()]))

    @property
    def risk(self) -> float:
        """The half-width: the upper end of the LRM line's range for the residuals' p-quantile."""
        return self.half_width

    def _contains(self, point: Floats) -> bool:
        return any(a <= point[0] <= b for a, b in self._undominated.intercepts(point[1]))

    def _widened(self, level: float, rng: Seed) -> Floats:
        """At the cut-off beta that corresponds to this level by Wilks's theorem."""
        from scipy.special import ndtri

        beta = math.exp(-(ndtri((1 + level) / 2) ** 2) / 2)
        wider = LirFit(self._y, self._x, beta, *self._settings)
        return span([ends_of(self.bounds), ends_of(wider.bounds)])

    def _notes(self) -> list[str]:
        ties = f"{len(self.tied)} lines tie for the thinnest band; see .tied."
        return [
            f"The estimate is the LRM line, whose band contains {self.k[1]} boxes. The bounds "
            f"cover every line whose band meets {self.k[0] + 1}.",
            *([ties] if len(self.tied) > 1 else []),
            "They allow for sampling error as far as beta does; confidence() sets it by a level.",
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        x, y, (intercept, slope) = self._x, self._y, self.tied[0]
        ax = plots.boxes(ax, (x.lower, x.upper), (y.lower, y.upper), "x", "y")
        band = self._undominated.heights, "undominated lines"
        return plots.curve_over(ax, lambda grid: intercept + slope * grid, "LRM line", band)

    def plot_parameters(self, ax: Axes | None = None) -> Axes:
        """Draw the undominated set in the plane of slope and intercept.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        """
        best, reach = self.tied[0][1], 20 * self._boxes.slope_unit
        slopes = plots.evenly(np.clip(self.bounds["slope"], best - reach, best + reach), 800)
        sections = [self._undominated.intercepts(slope) for slope in slopes]
        return plots.sections(ax, slopes, sections, [line[::-1] for line in self.tied])
