"""Solving support vector regression with interval responses.

LIBSVM's dual method suits a kernel of high rank. It stalls where the penalty is slight beside the
kernel's size, as on covariates in the thousands. There, and for the linear kernel, Newton's method
solves the primal problem, whatever the scale.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.solvers.newton import Block, LossShape, Programme
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask, Positions

# From two arrays of rows, the kernel on each pair.
Gram = Callable[[Floats, Floats], Floats]

# Such a matrix takes 200 MB.
MAX_ROWS_WITH_MATRIX = 5000
# Predictions are made in parts, so that their matrices stay smaller than that.
_PREDICTED_ROWS = 2000
# LIBSVM keeps the kernel in single precision, which has about this error.
_TOLERANCE = 1e-7
# The stiffness multiplies that error.
_MAX_STIFFNESS_FOR_LIBSVM = 1e3
# The same holds for doubles, which here still leave the fit about four digits.
_MAX_STIFFNESS = 1e12
# Past this, LIBSVM is taken to have stalled.
_LIBSVM_STEPS_PER_ROW = 1000


@dataclass(frozen=True)
class SvrObjective:
    """C Σ weight · shape(r - epsilon) + ‖f‖² / 2, where r is the greatest or the least distance.

    The shape is the hinge, which has a kink, or its square, for which epsilon is 0.
    """

    y: Intervals
    rows: Floats
    weights: Floats
    is_worst_case: bool
    shape: LossShape
    C: float
    epsilon: float

    @property
    def scale(self) -> float:
        return float(np.ptp(self.y.representative())) or 1.0

    def mean_loss(self, fitted: Floats) -> float:
        low, high = (self.y.lower, self.y.upper)[:: -1 if self.is_worst_case else 1]
        gaps, used = np.maximum(low - fitted, fitted - high), self.weights > 0
        losses, _, _ = self.shape.arm(gaps[used] - self.epsilon, 0)
        return float(np.average(losses, weights=self.weights[used]))

    def terms(self) -> tuple[Positions, Floats, Floats, Floats, Mask]:
        """The loss as one-row terms: (row, tube's lower end, its upper end, weight, is squared).

        Each costs its weight times the distance from the tube, or that distance squared.
        """
        rows = np.flatnonzero(self.weights)
        lower, upper, weights = self.y.lower[rows], self.y.upper[rows], self.weights[rows]
        squared = np.full(len(rows), not self.shape.has_kink)
        if not self.is_worst_case:
            return rows, lower - self.epsilon, upper + self.epsilon, weights, squared
        middle, radius = (lower + upper) / 2, (upper - lower) / 2
        if self.shape.has_kink:
            tube = np.maximum(self.epsilon - radius, 0)
            return rows, middle - tube, middle + tube, weights, squared
        # (|e| + h)² is e² + 2h|e| and a constant.
        weights = np.r_[weights, 2 * radius * weights]
        terms = np.flatnonzero(weights)
        each = terms % len(rows)
        return rows[each], middle[each], middle[each], weights[terms], terms < len(rows)


class _Plane(NamedTuple):
    origin: Floats
    slopes: Floats
    height: float

    def __call__(self, rows: Floats) -> Floats:
        return (rows - self.origin) @ self.slopes + self.height

    def parameters(self) -> Floats:
        return np.r_[self.height - self.slopes @ self.origin, self.slopes]


class _Expansion(NamedTuple):
    """height + Σ dual · kernel(x - origin, support vector)."""

    gram: Gram
    origin: Floats | float
    support: Floats
    duals: Floats
    height: float

    def __call__(self, rows: Floats) -> Floats:
        if not len(self.duals):
            return np.full(len(rows), self.height)
        parts = np.array_split(rows - self.origin, 1 + len(rows) // _PREDICTED_ROWS)
        return self.height + np.hstack([self.gram(p, self.support) @ self.duals for p in parts])

    def parameters(self) -> Floats:
        return np.array([self.height])


def _fit_plane(objective: SvrObjective) -> _Plane:
    origin = objective.rows.mean(axis=0)
    return _Plane(origin, *_with_features(objective, objective.rows - origin))


class _CurvedKernel(NamedTuple):
    """`gamma` is given for the Gaussian kernel, which LIBSVM can work out for itself."""

    gram: Gram
    gamma: float | None = None

    def matrix(self, rows: Floats) -> Floats:
        if len(rows) > MAX_ROWS_WITH_MATRIX:
            raise InputError(
                "The squared loss, a callable kernel and a very large C each allow at most "
                f"{MAX_ROWS_WITH_MATRIX:,} rows. Use the linear kernel, another loss or a "
                "smaller C."
            )
        return self.gram(rows, rows)

    def fit(self, objective: SvrObjective) -> _Expansion:
        # The Gaussian kernel sees only differences, so centring changes nothing but the accuracy.
        origin = 0.0 if self.gamma is None else objective.rows.mean(axis=0)
        centred = objective.rows - origin
        duals, height = _with_kernel(replace(objective, rows=centred), self)
        return _Expansion(self.gram, origin, centred[duals != 0], duals[duals != 0], height)


Solver = Callable[[SvrObjective], _Plane | _Expansion]


def solver_for(given: str | Gram, gamma: float) -> Solver | None:
    """What fits a function with this kernel, or None for an unknown name."""
    if callable(given):
        return _CurvedKernel(partial(_checked, given)).fit
    gaussian = _CurvedKernel(partial(_gaussian, gamma), gamma)
    named: dict[str, Solver] = {"linear": _fit_plane, "rbf": gaussian.fit}
    return named.get(str(given))


def _gaussian(gamma: float, first: Floats, second: Floats) -> Floats:
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(first, second, gamma)


def _checked(gram: Gram, first: Floats, second: Floats) -> Floats:
    matrix = np.asarray(gram(first, second), dtype=float)
    if matrix.shape != (len(first), len(second)) or not np.isfinite(matrix).all():
        raise InputError(
            "The kernel must return a finite matrix, with one entry for each pair of rows."
        )
    return matrix


def _with_features(objective: SvrObjective, features: Floats) -> tuple[Floats, float]:
    """The slopes and the intercept of the best linear function of these centred columns."""
    # Principal axes of unit size keep Newton's steps well conditioned, and the penalty diagonal.
    axes, sizes, turn = np.linalg.svd(features / np.sqrt(len(features)), full_matrices=False)
    kept = sizes > 1e-15 * sizes.max(initial=0)
    design = np.c_[np.ones(len(features)), axes[:, kept] * np.sqrt(len(features))].T
    y, epsilon, total = objective.y, objective.epsilon, objective.weights.sum()
    centre, shares = y.representative().mean(), objective.weights / total
    low, high = (y.lower - centre, y.upper - centre)[:: -1 if objective.is_worst_case else 1]
    over, under = Block(shares, design, -high - epsilon), Block(shares, -design, low - epsilon)
    blocks = [over.against(under)] if objective.is_worst_case else [over, under]
    blocks = [block.rows(np.isfinite(block.offset) & (shares > 0)) for block in blocks]
    zero, ridge = np.zeros(len(design)), np.r_[0, 1 / (objective.C * total * sizes[kept] ** 2)]
    programme = Programme(objective.shape, blocks, zero, objective.scale, ridge)
    beta, _ = programme.solve(zero, fixed=zero != 0)
    return (beta[1:] / sizes[kept]) @ turn[kept], float(beta[0] + centre)


def _with_kernel(objective: SvrObjective, kernel: _CurvedKernel) -> tuple[Floats, float]:
    """The coefficient of each row's kernel function, and the intercept."""
    size = np.abs(kernel.matrix(objective.rows)).max() if kernel.gamma is None else 1.0
    # How far one row can pull the fit, in multiples of the response's range.
    unit = objective.scale if objective.shape.has_kink else 1
    stiffness = objective.C * objective.weights.max() * size / unit
    if stiffness <= _MAX_STIFFNESS_FOR_LIBSVM and (found := _by_libsvm(objective, kernel)):
        return found
    if stiffness > _MAX_STIFFNESS:
        raise InputError(
            f"C is so large beside the kernel's values, which reach {size:.3g}, that rounding "
            "would decide the fit. Standardise the covariates and the response, or lower C."
        )
    matrix = kernel.matrix(objective.rows)
    means = matrix.mean(axis=0)
    values, vectors = np.linalg.eigh(matrix - means - means[:, None] + means.mean())
    kept = values > 1e-15 * size * len(matrix)
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    slopes, intercept = _with_features(objective, vectors * roots)
    duals = vectors @ (slopes / roots)
    duals -= duals.mean()
    return duals, intercept - float(means @ duals)


def _by_libsvm(objective: SvrObjective, kernel: _CurvedKernel) -> tuple[Floats, float] | None:
    """None if it stalls."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVR

    (row, lower, upper, weight, squared), scale = objective.terms(), objective.scale
    half = float(upper[0] - lower[0]) / 2
    uniform = np.isfinite(half) and np.allclose(upper - lower, 2 * half, 0, 1e-12 * scale)
    for reach in (half,) if uniform else 10.0 ** np.arange(1, 5) * scale:
        # LIBSVM has one width for all tubes. So each end becomes a row of its own, with a tube so
        # wide that its far side is never touched.
        targets = (lower + upper) / 2 if uniform else np.r_[lower + reach, upper - reach]
        taken = np.flatnonzero(np.isfinite(targets))
        term = taken % len(row)
        # A squared loss is a hard margin for the kernel plus a ridge.
        costs = np.where(squared[term], 1e6 * scale * weight[term], weight[term])
        inputs = objective.rows[row[term]]
        machine = SVR(C=objective.C, epsilon=reach, tol=_TOLERANCE * scale, cache_size=400)
        machine.set_params(max_iter=_LIBSVM_STEPS_PER_ROW * len(taken), gamma=kernel.gamma or 1)
        if squared.any() or kernel.gamma is None:
            inputs = kernel.matrix(objective.rows)[np.ix_(row[term], row[term])]
            inputs[np.diag_indices_from(inputs)] += squared[term] / (2 * objective.C * weight[term])
            machine.set_params(kernel="precomputed")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(inputs, targets[taken], sample_weight=costs)
        if machine.fit_status_:
            return None
        duals = machine.dual_coef_[0]
        if uniform or (duals * np.where(taken[machine.support_] < len(row), 1, -1) >= 0).all():
            break
    coefficients = np.zeros(len(objective.y))
    np.add.at(coefficients, row[term[machine.support_]], duals)
    return coefficients, float(machine.intercept_[0])
