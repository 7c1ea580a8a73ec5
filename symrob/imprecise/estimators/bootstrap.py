"""Sampling error, from the Bayesian bootstrap (Rubin, 1981) with a correction for small samples.

A resample gives every row a positive random weight. Since none drops out, a rare dummy never
vanishes from the design, and classes that overlap never become separated.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from symrob.display.progress import progress
from symrob.errors import InputError, SymrobError
from symrob.imprecise.estimators.fit import Seed
from symrob.imprecise.risks.base import Refit
from symrob.imprecise.sample import Sample, first_alike
from symrob.inputs.columns import Floats, as_generator

# Further out, no resampling of the data at hand says anything about the tails.
MAX_LEVEL = 0.999

# With the sample itself that makes 200, so the usual levels fall exactly on resamples.
_RESAMPLES = 199
# Five of those lie in this tail. A percentile further out is too noisy to give a scale.
_STEADY_TAIL = 0.025
# With more distinct rows, a part of them shows the error as well, at a fraction of the cost.
_SUBSAMPLE_ROWS = 5000
# A subsample is to hold about this many rows even of the rarest kind in the design.
_RAREST_ROWS = 20
# More than this comes from an estimate that jumps, for which the expansion does not hold.
_MAX_SKEWNESS = 1.2


def margins(
    refit: Refit, sample: Sample, covariates: list[Floats], level: float, rng: Seed
) -> Floats:
    """How far to move each parameter's (lower, upper) down and up, each with half of the risk.

    `refit` gives those ends for other weights of the rows.
    """
    generator = as_generator(rng)
    if level > MAX_LEVEL:
        raise InputError(
            f"The level {level} is beyond what resampling can establish. Ask for at most "
            f"{MAX_LEVEL}."
        )
    counts, tail = sample.observations("the sampling error"), (1 - level) / 2
    ends = [end[sample.weights > 0] for x in sample.columns for end in (x.lower, x.upper)]
    if ends and all((end == end[0]).all() for end in ends):
        raise InputError(
            "All rows are the same, so they say nothing of the sampling error. Add data."
        )
    design = np.column_stack([np.ones(len(counts)), *covariates])
    factor, freedom, greatest_leverage = _correction(design, sample.weights, counts)
    centre = refit(sample.weights)
    # At least two resamples are to lie in each tail.
    moves = np.full((max(_RESAMPLES, math.ceil(2 / tail - 1e-6) - 1), *centre.shape), np.inf)
    with progress(len(moves), "resamples") as advance, np.errstate(invalid="ignore"):
        draws = _resamples(sample, counts, greatest_leverage, generator)
        for move, (weights, shrinkage) in zip(moves, draws, strict=False):
            with suppress(SymrobError):  # A resample with no estimate bounds nothing.
                move[:] = (refit(weights) - centre) * [-shrinkage, shrinkage]
            advance(1)
        found = _from_moves(moves, tail, factor, freedom)
    return np.where(np.isnan(found), np.inf, found) * [-1, 1]


def _from_moves(moves: Floats, tail: float, factor: Floats, freedom: Floats) -> Floats:
    """The larger of Student's margin and the percentile one, which follows skewness and jumps."""
    from scipy.special import ndtri, stdtrit

    # The scale comes from the same resamples at all high levels, so that it grows with the level.
    first, near = moves[:_RESAMPLES], max(tail, _STEADY_TAIL)
    finite, z = np.isfinite(first), ndtri(1 - tail)
    known, count = np.where(finite, first, 0), finite.sum(axis=0).clip(1)
    error = np.sqrt((known**2).sum(axis=0) / count)
    scale = np.maximum(error, _percentile(first, near) / ndtri(1 - near))
    # A sample that lacks its share of a long tail also understates its own error. That side gets
    # the Cornish-Fisher term of a studentised mean, whose skewness is half that of these moves.
    skewness = (((known - known.mean(axis=0)) / np.where(error, error, 1)) ** 3).mean(axis=0)
    stretch = 1 + skewness.clip(0, _MAX_SKEWNESS) * (2 * z**2 + 1) / (12 * max(z, 1))
    critical = factor * stdtrit(freedom, 1 - tail)
    return np.asarray(np.maximum(critical[:, None] * stretch * scale, _percentile(moves, tail)))


def _percentile(moves: Floats, tail: float) -> Floats:
    """The move that a further resample would exceed with a chance of at most `tail`."""
    return np.asarray(np.sort(moves, axis=0)[-int((len(moves) + 1) * tail + 1e-6)])


def _resamples(
    sample: Sample, counts: Floats, greatest_leverage: float, rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Weights for the rows, and the factor that scales their effect to the sample's size."""
    first = first_alike(sample.columns) if sample.columns else np.arange(len(counts))
    shares = sample.weights / sample.weights.sum()
    means = np.bincount(first, shares, len(counts))
    rows = np.flatnonzero(means)
    variances = np.bincount(first, shares**2 / counts.clip(1))[rows]
    # Equal rows act as one, whose weight has the mean and the variance of their sum.
    sizes, each = means[rows] ** 2 / variances, sample.weights.sum() * variances / means[rows]
    taken = max(_SUBSAMPLE_ROWS, math.ceil(_RAREST_ROWS * greatest_leverage * counts.sum()))
    reached = np.cumsum(sizes)
    while True:
        weights = np.zeros(len(counts))
        if len(rows) <= taken:
            weights[rows] = each * rng.standard_gamma(sizes)
            yield weights, 1.0
        else:
            drawn = np.searchsorted(reached, reached[-1] * rng.random(taken))
            weights[rows] = each * np.bincount(drawn, minlength=len(rows)) * reached[-1] / taken
            yield weights, math.sqrt(taken / reached[-1])


def _correction(design: Floats, weights: Floats, counts: Floats) -> tuple[Floats, Floats, float]:
    """What least squares on this design would need if its errors had one variance.

    It gives a factor for each standard error, their degrees of freedom, and the greatest leverage.

    The idea is Bell and McCaffrey's (2002). Residuals are smaller than errors, most of all where a
    few rows decide a coefficient, and those rows are then all that its standard error rests on.
    A dummy that is set in k rows gets about k - 1 degrees of freedom.
    """
    used = counts > 0
    design, shares, counts = design[used], weights[used] / weights.sum(), counts[used]
    root, sizes = np.sqrt(shares), np.abs(design).max(axis=0)
    design = design / np.where(sizes > 0, sizes, 1)
    # How much one observation of each row moves each coefficient.
    pulls = np.linalg.pinv(design * root[:, None]) * root / counts
    leverages = np.einsum("ij,ji->i", design, pulls)
    fitted = ((design @ ((pulls * counts) @ pulls.T)) * design).sum(axis=1)
    residual = 1 - 2 * leverages + fitted
    residual[residual < 1e-9] = 0
    # The Bayesian bootstrap gives a mean of k observations k / (k + 1) of its plain variance.
    seen = pulls**2 / (1 + leverages)
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = seen @ (residual * counts)
        freedom = np.maximum(expected**2 / (seen**2 @ (residual * counts)), 1)
        return np.sqrt(pulls**2 @ counts / expected), freedom, float(leverages.max())
