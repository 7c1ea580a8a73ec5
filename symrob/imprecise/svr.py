"""Support vector regression with interval responses (Wiencierz and Cattaneo, 2015)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symrob.display import plots
from symrob.errors import InputError
from symrob.imprecise.estimation import infinite_upper_risk, weights_for
from symrob.imprecise.fit import Bounds, Fit
from symrob.imprecise.intervals import Intervals, as_intervals
from symrob.imprecise.regression import columns_of, matching
from symrob.imprecise.rules import check_rule

Array = Any

LOSSES = ("epsilon_insensitive", "absolute", "squared")
MAX_ROWS_WITH_MATRIX = 5000

_TOLERANCE = 1e-7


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
) -> "SupportVectorFit":
    """Minimise C Σ ψ(r) + ‖f‖² / 2, where r is the greatest (minimax) or the least (minimin)
    distance from f(x) to the response's interval. The intercept is not penalised.

    `C`, `epsilon` and `gamma` mean what they do in scikit-learn, whose LIBSVM solves the problem.
    For the form mean ψ(r) + λ‖f‖², take C = 1 / (2 λ n). `kernel` is "linear", "rbf" or a
    function from two arrays of rows to their Gram matrix.

    >>> import symrob as sr
    >>> y = sr.Intervals([0, 1, 2, 3], [1, 2, 3, 4])
    >>> fit = sr.svr(y, [0, 1, 2, 3], kernel="linear", rule="minimin", loss="absolute", C=100)
    >>> round(fit.params["x"], 4)
    0.6667
    """
    check_rule(rule, ("minimax", "minimin"))
    response, columns = as_intervals(y, "the response"), columns_of(X)
    weights = weights_for({"the response": response, **columns}, weights)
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
    rows = _rows(list(columns.values()))
    if isinstance(gamma, str):
        gamma = 1 / (rows.shape[1] * ((rows.var() or 1) if gamma == "scale" else 1))
    tube = epsilon * (loss == "epsilon_insensitive")
    return SupportVectorFit(
        _Setup(
            response, rows, list(columns), weights, kernel, float(gamma), str(rule), loss, C, tube
        )
    )


def _rows(columns: list[Intervals]) -> Array:
    if not columns or not all(column.is_precise for column in columns):
        raise InputError("svr needs precise covariates. For imprecise ones, use regress or lir.")
    return np.column_stack([column.lower for column in columns])


@dataclass(frozen=True)
class _Setup:
    y: Intervals
    rows: Array
    names: list[Any]
    weights: Array
    kernel: Any
    gamma: float
    rule: str
    loss: str
    C: float
    epsilon: float

    def gram(self, first: Array, second: Array) -> Array:
        from sklearn.metrics.pairwise import rbf_kernel

        if callable(self.kernel):
            matrix = np.asarray(self.kernel(first, second), dtype=float)
            if matrix.shape != (len(first), len(second)) or not np.isfinite(matrix).all():
                raise InputError(
                    "The kernel must return a finite matrix, with one entry for each pair of rows."
                )
            return matrix
        return (
            first @ second.T if self.kernel == "linear" else rbf_kernel(first, second, self.gamma)
        )

    def losses(self, fitted: Array) -> Array:
        lower, upper = self.y.lower, self.y.upper
        gaps = (
            np.maximum(upper - fitted, fitted - lower)
            if self.rule == "minimax"
            else np.maximum(lower - fitted, fitted - upper)
        )
        return np.maximum(gaps - self.epsilon, 0) ** (2 if self.loss == "squared" else 1)

    def terms(self) -> tuple[Array, ...]:
        """The loss as one-row terms: (row, tube's lower end, its upper end, weight, is squared).

        Each costs its weight times the distance from the tube, or that distance squared.
        """
        lower, upper, rows = self.y.lower, self.y.upper, np.arange(len(self.y))
        squared = np.full(len(rows), self.loss == "squared")
        if self.rule == "minimin":
            return rows, lower - self.epsilon, upper + self.epsilon, self.weights, squared
        middle, radius = (lower + upper) / 2, (upper - lower) / 2
        tube = np.maximum(self.epsilon - radius, 0)
        terms = rows, middle - tube, middle + tube, self.weights, squared
        if self.loss != "squared":
            return terms
        # (|e| + h)² is e² + 2h|e| and a constant.
        return tuple(
            map(
                np.concatenate,
                zip(
                    terms, (rows, middle, middle, 2 * radius * self.weights, ~squared), strict=True
                ),
            )
        )


def _solve(setup: _Setup) -> tuple[Array, float]:
    """The coefficient of each row's kernel function, and the intercept."""
    if setup.kernel == "linear" and setup.rule == "minimin" and not setup.y.is_precise:
        # Ends far from a least-squares plane are left out. If the fit respects them, it is optimal.
        design, typical = np.c_[setup.rows, np.ones(len(setup.y))], setup.y.representative()
        guess = design @ np.linalg.lstsq(design, typical)[0]
        lower, upper = setup.y.lower - setup.epsilon, setup.y.upper + setup.epsilon
        margin = 0.3 * np.std(typical - guess)
        low, high = lower < guess - margin, upper > guess + margin
        if (setup.weights[~low] > 0).any() and (setup.weights[~high] > 0).any():
            near = Intervals(
                np.where(low, -np.inf, setup.y.lower), np.where(high, np.inf, setup.y.upper)
            )
            duals, intercept = _by_libsvm(setup, replace(setup, y=near).terms())
            fitted = setup.rows @ (duals @ setup.rows) + intercept
            if not (low & (fitted < lower) | high & (fitted > upper)).any():
                return duals, intercept
    return _by_libsvm(setup, setup.terms())


def _by_libsvm(setup: _Setup, terms: tuple[Array, ...]) -> tuple[Array, float]:
    from sklearn.svm import SVR

    row, lower, upper, weight, squared = (part[terms[3] > 0] for part in terms)
    typical = setup.y.representative()
    scale = float(np.ptp(typical)) or 1.0
    half = float(upper[0] - lower[0]) / 2
    uniform = bool(
        np.isfinite(half) and np.allclose(upper - lower, 2 * half, rtol=0, atol=1e-12 * scale)
    )
    for reach in (half,) if uniform else 10.0 ** np.arange(1, 5) * scale:
        # LIBSVM has one width for all tubes. So each end becomes a row of its own, with a tube so
        # wide that its far side is never touched.
        targets = (lower + upper) / 2 if uniform else np.r_[lower + reach, upper - reach]
        taken = np.flatnonzero(np.isfinite(targets))
        if not len(taken):
            raise InputError(
                "Every response is unbounded on both sides, so there is nothing to fit."
            )
        term = taken % len(row)
        # A squared loss is a hard margin for the kernel plus a ridge.
        costs = np.where(squared[term], 1e6 * scale * weight[term], weight[term])
        options = {"C": setup.C, "epsilon": reach, "tol": _TOLERANCE * scale, "cache_size": 400}
        inputs = setup.rows[row[term]]
        if squared.any() or callable(setup.kernel):
            if len(setup.y) > MAX_ROWS_WITH_MATRIX:
                raise InputError(
                    f"The squared loss and callable kernels allow at most {MAX_ROWS_WITH_MATRIX:,} "
                    "rows. Use another loss."
                )
            inputs = setup.gram(setup.rows, setup.rows)[np.ix_(row[term], row[term])]
            inputs[np.diag_indices_from(inputs)] += squared[term] / (2 * setup.C * weight[term])
            machine = SVR(kernel="precomputed", **options)
        else:
            machine = SVR(kernel=setup.kernel, gamma=setup.gamma, **options)
        machine.fit(inputs, targets[taken], sample_weight=costs)
        duals = machine.dual_coef_[0]
        if uniform or (duals * np.where(taken[machine.support_] < len(row), 1, -1) >= 0).all():
            break
    return np.bincount(row[term[machine.support_]], duals, len(setup.y)), float(
        machine.intercept_[0]
    )


class SupportVectorFit(Fit):
    """`params` holds the intercept, and with the linear kernel the slopes too."""

    title = "Support vector regression"

    def __init__(self, setup: _Setup) -> None:
        self._setup, self.rule = setup, setup.rule
        duals, intercept = _solve(setup)
        self._support, self._duals = setup.rows[duals != 0], duals[duals != 0]
        self.params = {"intercept": intercept}
        if setup.kernel == "linear":
            self.params |= dict(
                zip(setup.names, map(float, self._duals @ self._support), strict=True)
            )

    def _at(self, rows: Array) -> Array:
        if not len(self._duals):
            return np.full(len(rows), self.params["intercept"])
        parts = np.array_split(rows, 1 + len(rows) // 2000)
        return (
            np.concatenate([self._setup.gram(part, self._support) @ self._duals for part in parts])
            + self.params["intercept"]
        )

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

    @property
    def counts(self) -> Array:
        return self._setup.weights

    def contains(self, point: Any) -> bool:
        return bool(
            np.allclose(self.as_vector(point), list(self.params.values()), rtol=1e-5, atol=1e-7)
        )

    def resampled(self, counts: Array) -> Bounds:
        return SupportVectorFit(replace(self._setup, weights=counts)).bounds

    def plot(self, ax: Any = None) -> Any:
        """The responses and the fitted curve over the first covariate, the others at their
        means.
        """
        setup, x = self._setup, self._setup.rows[:, 0]
        ax = plots.boxes(
            ax, (x, x), (setup.y.lower, setup.y.upper), str(setup.names[0]), "response"
        )
        means = setup.rows.mean(axis=0)[1:]
        return plots.curve_over(
            ax, lambda grid: self._at(np.c_[grid, np.tile(means, (len(grid), 1))]), self.rule
        )
