"""Support vector regression with interval responses (Wiencierz and Cattaneo, 2015)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from symrob.display import data_plots
from symrob.errors import InputError
from symrob.imprecise.data.covariates import columns_of, matching
from symrob.imprecise.data.intervals import Intervals, as_intervals, infinite_upper_risk
from symrob.imprecise.data.sample import Sample, paired
from symrob.imprecise.data.weights import observations
from symrob.imprecise.estimators.fit import Bounds, Fit
from symrob.imprecise.estimators.rules import check_rule
from symrob.imprecise.solvers.svr_solvers import Setup, with_features, with_kernel
from symrob.inputs.columns import Floats, WeightKind

Array = Any

LOSSES = ("epsilon_insensitive", "absolute", "squared")


def svr(
    y: Any,
    X: Any,
    kernel: str | Callable[[Array, Array], Array] = "rbf",
    rule: str | None = None,
    *,
    loss: str = "epsilon_insensitive",
    C: float = 1.0,
    epsilon: float = 0.1,
    gamma: float | str = "scale",
    weights: Any = None,
    weight_kind: WeightKind | None = None,
) -> "SupportVectorFit":
    """Minimise C Σ ψ(r) + ‖f‖² / 2, where r is the greatest (minimax) or the least (minimin)
    distance from f(x) to the response's interval. The intercept is not penalised.

    `C`, `epsilon` and `gamma` mean what they do in scikit-learn. For the form mean ψ(r) + λ‖f‖²,
    take C = 1 / (2 λ n). `kernel` is "linear", "rbf" or a function from two arrays of rows to their
    Gram matrix. Counts act as repeated rows, and sampling weights are scaled to a mean of 1.

    >>> import symrob as sr
    >>> y = sr.Intervals([0, 1, 2, 3], [1, 2, 3, 4])
    >>> fit = sr.svr(y, [0, 1, 2, 3], kernel="linear", rule="minimin", loss="absolute", C=100)
    >>> round(fit.params["x"], 4)
    0.6667
    """
    check_rule(rule, ("minimax", "minimin"))
    columns = columns_of(X, y)
    response = as_intervals(y, "the response", columns.values())
    sample = paired({"the response": response, **columns}, weights, weight_kind)
    response, *matched = sample.columns
    weights = sample.weights * observations(sample, "the fit").sum() / sample.weights.sum()
    columns = dict(zip(columns, matched, strict=True))
    if loss not in LOSSES or not (callable(kernel) or kernel in ("linear", "rbf")):
        raise InputError(
            f"The loss must be one of {', '.join(LOSSES)}, and the kernel 'linear', 'rbf' or a "
            "function."
        )
    if not (
        0 < C < np.inf
        and 0 <= epsilon < np.inf
        and (gamma in ("scale", "auto") or (not isinstance(gamma, str) and gamma > 0))
    ):
        raise InputError(
            "C must be positive, epsilon at least 0, and gamma positive, 'scale' or 'auto'."
        )
    if rule == "minimax" and (response.unbounded & (weights > 0)).any():
        raise infinite_upper_risk(np.flatnonzero(response.unbounded & (weights > 0)))
    if (np.isinf(response.lower) & np.isinf(response.upper))[weights > 0].all():
        raise InputError("Every response is unbounded on both sides, so there is nothing to fit.")
    rows = _rows(list(columns.values()))
    if isinstance(gamma, str):
        mean = np.average(rows.mean(axis=1), weights=weights)
        variance = np.average(((rows - mean) ** 2).mean(axis=1), weights=weights)
        gamma = 1 / (rows.shape[1] * ((variance or 1) if gamma == "scale" else 1))
    tube = epsilon * (loss == "epsilon_insensitive")
    return SupportVectorFit(
        Setup(
            response, rows, list(columns), weights, kernel, float(gamma), str(rule), loss, C, tube
        ),
        sample,
    )


def _rows(columns: list[Intervals]) -> Array:
    if not columns or not all(column.is_precise for column in columns):
        raise InputError("svr needs precise covariates. For imprecise ones, use regress or lir.")
    return np.column_stack([column.lower for column in columns])


class SupportVectorFit(Fit):
    """`params` holds the intercept, and with the linear kernel the slopes too."""

    title = "Support vector regression"

    def __init__(self, setup: Setup, sample: Sample) -> None:
        self._setup, self.rule, self.sample = setup, setup.rule, sample
        # The intercept is free, so centring changes nothing but the solver's accuracy and speed.
        self._origin = 0 if callable(setup.kernel) else setup.rows.mean(axis=0)
        centred = setup.rows - self._origin
        if setup.kernel == "linear":
            self._slopes, self._height = with_features(setup, centred)
            self.params = {"intercept": self._height - float(self._slopes @ self._origin)}
            self.params |= dict(zip(setup.names, map(float, self._slopes), strict=True))
        else:
            duals, self._height = with_kernel(replace(setup, rows=centred))
            self._support, self._duals = centred[duals != 0], duals[duals != 0]
            self.params = {"intercept": self._height}

    def _at(self, rows: Array) -> Array:
        if self._setup.kernel == "linear":
            return (rows - self._origin) @ self._slopes + self._height
        if not len(self._duals):
            return np.full(len(rows), self._height)
        parts = np.array_split(rows - self._origin, 1 + len(rows) // 2000)
        sums = [self._setup.gram(part, self._support) @ self._duals for part in parts]
        return np.concatenate(sums) + self._height

    def predict(self, X: Any) -> Array:
        return self._at(_rows(matching(X, self._setup.names)))

    @property
    def bounds(self) -> Bounds:
        return {key: (value, value) for key, value in self.params.items()}

    @property
    def sharp(self) -> bool:
        """The function is unique up to its intercept, which may be free within a range."""
        fitted, nudge = (
            self._at(self._setup.rows),
            1e-4 * (np.ptp(self._setup.y.representative()) or 1),
        )
        return all(
            self._mean_loss(fitted + side * nudge) > self.risk * (1 + 1e-12) for side in (-1, 1)
        )

    def _mean_loss(self, fitted: Array) -> float:
        weights = self._setup.weights
        return float(
            np.average(self._setup.losses(fitted)[weights > 0], weights=weights[weights > 0])
        )

    @property
    def risk(self) -> float:
        """The mean loss, without the penalty."""
        return self._mean_loss(self._at(self._setup.rows))

    def contains(self, point: Any) -> bool:
        return bool(
            np.allclose(self.as_vector(point), list(self.params.values()), rtol=1e-5, atol=1e-7)
        )

    def resampled(self, weights: Floats) -> Floats:
        setup = replace(self._setup, weights=weights * self._setup.weights.sum() / weights.sum())
        return np.array(list(SupportVectorFit(setup, self.sample).bounds.values()))

    def design(self) -> Floats:
        ones = super().design()
        return np.c_[ones, self._setup.rows] if self._setup.kernel == "linear" else ones

    def plot(self, ax: Any = None) -> Any:
        """The responses and the fit over the first covariate, with the others at their means."""
        setup, x = self._setup, self._setup.rows[:, 0]
        ax = data_plots.boxes(
            ax, (x, x), (setup.y.lower, setup.y.upper), str(setup.names[0]), "response"
        )
        means = setup.rows.mean(axis=0)[1:]
        return data_plots.curve_over(
            ax, lambda grid: self._at(np.c_[grid, np.tile(means, (len(grid), 1))]), self.rule
        )
