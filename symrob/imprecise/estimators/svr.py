"""Support vector regression with interval responses (Wiencierz and Cattaneo, 2015)."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symrob.display import plots
from symrob.errors import InputError
from symrob.imprecise.estimators.bootstrap import margins
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rules import DecisionRule, Minimax, Minimin, as_rule
from symrob.imprecise.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.risks.base import Names
from symrob.imprecise.risks.losses import Absolute, Squared
from symrob.imprecise.sample import Sample, matching, regression_sample, with_intercept
from symrob.imprecise.solvers.support_vectors import Gram, Solver, SvrObjective, solver_for
from symrob.inputs.columns import Floats, WeightKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each is a loss of the distance from a tube, and says whether that tube has a width.
_LOSSES = {
    "epsilon_insensitive": (Absolute(), True),
    "absolute": (Absolute(), False),
    "squared": (Squared(), False),
}


def svr(
    y: object,
    X: object,
    kernel: str | Gram = "rbf",
    rule: str | None = None,
    *,
    loss: str = "epsilon_insensitive",
    C: float = 1.0,
    epsilon: float = 0.1,
    gamma: float | str = "scale",
    weights: object = None,
    weight_kind: WeightKind | None = None,
) -> SupportVectorFit:
    """Support vector regression on interval responses (Wiencierz and Cattaneo, 2015).

    It minimises C Σ ψ(r) + ‖f‖² / 2, and does not penalise the intercept. `C`, `epsilon` and
    `gamma` mean what they do in scikit-learn.

    Parameters
    ----------
    y : Intervals or array-like
        The response.
    X : mapping, DataFrame or array-like
        The covariates, which must be precise.
    kernel : {"rbf", "linear"} or callable, default="rbf"
        A callable takes two arrays of rows, and returns their Gram matrix.
    rule : {"minimax", "minimin"}
        Whether r is the greatest or the least distance from f(x) to the response's interval.
    loss : {"epsilon_insensitive", "absolute", "squared"}, default="epsilon_insensitive"
        The function ψ.
    C : float, default=1.0
        The weight of the losses. For the form mean ψ(r) + λ‖f‖², take C = 1 / (2 λ n).
    epsilon : float, default=0.1
        Distances up to this cost nothing under the epsilon-insensitive loss.
    gamma : float or {"scale", "auto"}, default="scale"
        The rbf kernel is exp(-gamma ‖x - x'‖²).
    weights : array-like, optional
        One for each row. By default, those that the `Intervals` carry.
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight says how often its row was observed, or how many of the population the row
        stands for. Counts act as repeated rows, and sampling weights are scaled to a mean of 1.

    Returns
    -------
    Fit
        With `predict`. `params` holds the intercept, and with the linear kernel the slopes too.

    Examples
    --------
    >>> import symrob as sr
    >>> y = sr.Intervals([0, 1, 2, 3], [1, 2, 3, 4])
    >>> fit = sr.svr(y, [0, 1, 2, 3], kernel="linear", rule="minimin", loss="absolute", C=100)
    >>> round(fit.params["x"], 4)
    0.6667
    """
    chosen = as_rule(rule, (Minimax(), Minimin()))
    sample, names = regression_sample(y, X, weights, weight_kind)
    response, rows = sample.columns[0], _rows(sample.columns[1:])
    counts = sample.weights * sample.observations("the fit").sum() / sample.weights.sum()
    is_gamma = gamma in ("scale", "auto") if isinstance(gamma, str) else gamma > 0
    if not (0 < C < np.inf and 0 <= epsilon < np.inf and is_gamma):
        raise InputError(
            "C must be positive, epsilon at least 0, and gamma positive, 'scale' or 'auto'."
        )
    solver = solver_for(kernel, _gamma(gamma, rows, counts))
    if not (isinstance(loss, str) and loss in _LOSSES and solver):
        raise InputError(
            f"The loss must be one of {', '.join(_LOSSES)}, and the kernel 'linear', 'rbf' or a "
            "function."
        )
    (shape, has_tube), is_worst_case = _LOSSES[loss], chosen == Minimax()
    if is_worst_case and len(unbounded := np.flatnonzero(response.unbounded & (counts > 0))):
        raise infinite_upper_risk(unbounded)
    if (np.isinf(response.lower) & np.isinf(response.upper))[counts > 0].all():
        raise InputError("Every response is unbounded on both sides, so there is nothing to fit.")
    objective = SvrObjective(response, rows, counts, is_worst_case, shape, C, epsilon * has_tube)
    return SupportVectorFit(chosen, objective, solver, sample, names)


def _rows(columns: list[Intervals]) -> Floats:
    if not columns or not all(column.is_precise for column in columns):
        raise InputError("svr needs precise covariates. For imprecise ones, use regress or lir.")
    return np.column_stack([column.lower for column in columns])


def _gamma(given: float | str, rows: Floats, weights: Floats) -> float:
    if not isinstance(given, str):
        return float(given)
    mean = np.average(rows.mean(axis=1), weights=weights)
    variance = np.average(((rows - mean) ** 2).mean(axis=1), weights=weights)
    return 1 / (rows.shape[1] * {"scale": float(variance) or 1, "auto": 1}[given])


class SupportVectorFit(Fit[float]):
    """The `Fit` that `svr` returns."""

    title = "Support vector regression"

    def __init__(
        self, rule: DecisionRule, objective: SvrObjective, fit: Solver, sample: Sample, names: Names
    ) -> None:
        self._rule, self._objective, self._fit = rule, objective, fit
        self._sample, self._covariates, self._function = sample, names, fit(objective)
        point = self._function.parameters().tolist()
        self.params = dict(zip(with_intercept(names[: len(point) - 1]), point, strict=True))

    def predict(self, X: object) -> Floats:
        """The fitted function's values.

        Parameters
        ----------
        X : mapping, DataFrame or array-like
            Precise covariates, by name or in the order in which they were fitted.
        """
        return self._function(_rows(matching(X, list(self._covariates))))

    @property
    def bounds(self) -> Bounds[float]:
        return {key: (value, value) for key, value in self.params.items()}

    @property
    def sharp(self) -> bool:
        """The function is unique up to its intercept, which may be free within a range."""
        fitted, nudge = self._function(self._objective.rows), 1e-4 * self._objective.scale
        below, here, above = (self._objective.mean_loss(fitted + k * nudge) for k in (-1, 0, 1))
        return min(below, above) > here * (1 + 1e-12)

    @property
    def risk(self) -> float:
        """The mean loss, without the penalty."""
        return self._objective.mean_loss(self._function(self._objective.rows))

    def _contains(self, point: Floats) -> bool:
        return np.allclose(point, self._function.parameters(), rtol=1e-5, atol=1e-7)

    def _widened(self, level: float, rng: Seed) -> Floats:
        with_slopes = list(self._objective.rows.T[: len(self.params) - 1])
        return ends_of(self.bounds) + margins(self._refitted, self._sample, with_slopes, level, rng)

    def _refitted(self, weights: Floats) -> Floats:
        scaled = weights * self._objective.weights.sum() / weights.sum()
        point = self._fit(replace(self._objective, weights=scaled)).parameters()
        return np.c_[point, point]

    def plot(self, ax: Axes | None = None) -> Axes:
        y, rows, name = self._objective.y, self._objective.rows, str(self._covariates[0])

        def curve(grid: Floats) -> Floats:
            return self._function(np.c_[grid, np.tile(rows.mean(axis=0)[1:], (len(grid), 1))])

        ax = plots.boxes(ax, (rows[:, 0], rows[:, 0]), (y.lower, y.upper), name, "response")
        return plots.curve_over(ax, curve, self.rule)
