"""Solving support vector regression with interval responses.

LIBSVM's dual method suits a kernel of high rank. It stalls where the penalty is slight beside the
kernel's size, as on covariates in the thousands. There, and for the linear kernel, Newton's method
solves the primal problem, whatever the scale.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals
from symrob.imprecise.solvers.newton import Block, Programme
from symrob.inputs.columns import Floats

Array = Any

MAX_ROWS_WITH_MATRIX = 5000

_TOLERANCE = 1e-7
# LIBSVM keeps the kernel in single precision, whose error the stiffness multiplies.
_MAX_STIFFNESS_FOR_LIBSVM = 1e3
# The same holds for doubles, which here still leave the fit about four digits.
_MAX_STIFFNESS = 1e12
_LIBSVM_STEPS_PER_ROW = 1000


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

    @property
    def scale(self) -> float:
        return float(np.ptp(self.y.representative())) or 1.0

    def matrix(self) -> Floats:
        """The kernel on all pairs of rows."""
        if len(self.y) > MAX_ROWS_WITH_MATRIX:
            raise InputError(
                "The squared loss, a callable kernel and a very large C each allow at most "
                f"{MAX_ROWS_WITH_MATRIX:,} rows. Use the linear kernel, another loss or a "
                "smaller C."
            )
        return self.gram(self.rows, self.rows)

    def gram(self, first: Array, second: Array) -> Array:
        from sklearn.metrics.pairwise import rbf_kernel

        if callable(self.kernel):
            matrix = np.asarray(self.kernel(first, second), dtype=float)
            if matrix.shape != (len(first), len(second)) or not np.isfinite(matrix).all():
                raise InputError(
                    "The kernel must return a finite matrix, with one entry for each pair of rows."
                )
            return matrix
        return rbf_kernel(first, second, self.gamma)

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


def with_features(setup: Setup, features: Floats) -> tuple[Floats, float]:
    """The slopes and the intercept of the best linear function of these centred columns."""
    # Principal axes of unit size keep Newton's steps well conditioned, and the penalty diagonal.
    axes, sizes, turn = np.linalg.svd(features / np.sqrt(len(features)), full_matrices=False)
    kept = sizes > 1e-15 * sizes.max(initial=0)
    design = np.c_[np.ones(len(features)), axes[:, kept] * np.sqrt(len(features))].T
    centre, shares = setup.y.representative().mean(), setup.weights / setup.weights.sum()
    lower, upper = setup.y.lower - centre, setup.y.upper - centre
    if setup.rule == "minimax":
        over = Block(shares, design, -lower - setup.epsilon)
        blocks = [over.against(Block(shares, -design, upper - setup.epsilon))]
    else:
        blocks = [
            Block(shares, design, -upper - setup.epsilon),
            Block(shares, -design, lower - setup.epsilon),
        ]
    zero = np.zeros(len(design))
    beta, _ = Programme(
        "squared" if setup.loss == "squared" else "absolute",
        [block.rows(np.isfinite(block.offset) & (shares > 0)) for block in blocks],
        zero,
        setup.scale,
        ridge=np.r_[0, 1 / (setup.C * setup.weights.sum() * sizes[kept] ** 2)],
    ).solve(zero, zero != 0)
    return (beta[1:] / sizes[kept]) @ turn[kept], float(beta[0] + centre)


def with_kernel(setup: Setup) -> tuple[Floats, float]:
    """The coefficient of each row's kernel function, and the intercept."""
    size = np.abs(setup.matrix()).max() if callable(setup.kernel) else 1.0
    # How far one row can pull the fit, in multiples of the response's range.
    stiffness = (
        setup.C * setup.weights.max() * size / (1 if setup.loss == "squared" else setup.scale)
    )
    if stiffness <= _MAX_STIFFNESS_FOR_LIBSVM and (found := _by_libsvm(setup)):
        return found
    if stiffness > _MAX_STIFFNESS:
        raise InputError(
            f"C is so large beside the kernel's values, which reach {size:.3g}, that rounding "
            "would decide the fit. Standardise the covariates and the response, or lower C."
        )
    matrix = setup.matrix()
    means = matrix.mean(axis=0)
    values, vectors = np.linalg.eigh(matrix - means - means[:, None] + means.mean())
    kept = values > 1e-15 * size * len(matrix)
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    slopes, intercept = with_features(setup, vectors * roots)
    duals = vectors @ (slopes / roots)
    duals -= duals.mean()
    return duals, intercept - float(means @ duals)


def _by_libsvm(setup: Setup) -> tuple[Floats, float] | None:
    """None if it stalls."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVR

    terms, scale = setup.terms(), setup.scale
    row, lower, upper, weight, squared = (part[terms[3] > 0] for part in terms)
    half = float(upper[0] - lower[0]) / 2
    uniform = bool(
        np.isfinite(half) and np.allclose(upper - lower, 2 * half, rtol=0, atol=1e-12 * scale)
    )
    for reach in (half,) if uniform else 10.0 ** np.arange(1, 5) * scale:
        # LIBSVM has one width for all tubes. So each end becomes a row of its own, with a tube so
        # wide that its far side is never touched.
        targets = (lower + upper) / 2 if uniform else np.r_[lower + reach, upper - reach]
        taken = np.flatnonzero(np.isfinite(targets))
        term = taken % len(row)
        # A squared loss is a hard margin for the kernel plus a ridge.
        costs = np.where(squared[term], 1e6 * scale * weight[term], weight[term])
        options = {
            "C": setup.C,
            "epsilon": reach,
            "tol": _TOLERANCE * scale,
            "cache_size": 400,
            "max_iter": _LIBSVM_STEPS_PER_ROW * len(taken),
        }
        inputs = setup.rows[row[term]]
        if squared.any() or callable(setup.kernel):
            inputs = setup.matrix()[np.ix_(row[term], row[term])]
            inputs[np.diag_indices_from(inputs)] += squared[term] / (2 * setup.C * weight[term])
            machine = SVR(kernel="precomputed", **options)
        else:
            machine = SVR(kernel=setup.kernel, gamma=setup.gamma, **options)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(inputs, targets[taken], sample_weight=costs)
        if machine.fit_status_:
            return None
        duals = machine.dual_coef_[0]
        if uniform or (duals * np.where(taken[machine.support_] < len(row), 1, -1) >= 0).all():
            break
    coefficients = np.zeros(len(setup.y))
    np.add.at(coefficients, row[term[machine.support_]], duals)
    return coefficients, float(machine.intercept_[0])
