"""Whether importance weights can be trusted, by the shape of their tail (Vehtari et al., 2024)."""

import math
from functools import partial

import numpy as np

from symrob.inputs.columns import Floats

# These four are the paper's.
_MOST_SHAPE = 0.7
_SHORTEST_TAIL = 5
_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10

_TIED = 1e-12  # Weights that are relatively so close differ only by rounding.
_PLAINLY_LIGHT = 0.15  # Where the tail's moments give a lower shape, a fit would only take time.
_TOLERANCE = 0.01  # of the fit, whose sampling error is ten times that


def shape_limit(count: int) -> float:
    """The largest Pareto shape at which so many draws give a reliable mean."""
    return min(1 - 1 / math.log10(count), _MOST_SHAPE)


def pareto_shape(weights: Floats) -> float:
    """k̂, or -inf if hardly any weights stand out from the rest, as when there are two values."""
    positive = weights[weights > 0]
    size = int(min(len(positive) / 5, 3 * math.sqrt(len(positive))))
    cutoff, *_ = largest = np.partition(positive, -size - 1)[-size - 1 :]
    excess = largest[largest - cutoff > _TIED * largest] - cutoff
    if len(excess) < _SHORTEST_TAIL:
        return -math.inf
    shares = excess / excess.max()
    if not (variance := shares.var()):
        return -math.inf
    if (by_moments := float(1 - shares.mean() ** 2 / variance) / 2) < _PLAINLY_LIGHT:
        return by_moments
    return (len(excess) * _fitted(excess) + _PRIOR_DRAWS * _PRIOR_SHAPE) / (
        len(excess) + _PRIOR_DRAWS
    )


def _fitted(excess: Floats) -> float:
    """By maximum likelihood, from the law that has the same median and upper quartile."""
    from scipy.optimize import fmin
    from scipy.stats import genpareto

    excess = excess / np.median(excess)
    start = math.log2(max(np.quantile(excess, 0.75) - 1, 2**_PLAINLY_LIGHT))
    search = partial(fmin, xtol=_TOLERANCE, ftol=_TOLERANCE)
    with np.errstate(all="ignore"):
        scale = start / (2**start - 1)
        return float(genpareto.fit(excess, start, floc=0, scale=scale, optimizer=search)[0])


def distrust(weights: Floats) -> str:
    """Why the weights cannot be trusted, or "" if they can."""
    shape = pareto_shape(weights)
    if shape <= 0 or shape <= (limit := shape_limit(len(weights))):
        return ""
    return (
        f"their Pareto k is {shape:.2f}, which is above the limit of {limit:.2g} for "
        f"{len(weights):,} draws"
    )
