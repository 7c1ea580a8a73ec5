"""Support vector regression with interval responses, put in a form that LIBSVM solves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals

Array = Any


MAX_ROWS_WITH_MATRIX = 5000


_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Setup:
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


def solve(setup: Setup) -> tuple[Array, float]:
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


def _by_libsvm(setup: Setup, terms: tuple[Array, ...]) -> tuple[Array, float]:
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
