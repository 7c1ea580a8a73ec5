"""Whether any rival has a lower risk than a point for all compatible data."""

from functools import partial

import numpy as np

from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER
from symrob.imprecise.risks.expression.envelopes import Columns, Envelope, extreme_point
from symrob.imprecise.risks.expression.mean_loss import MeanLoss
from symrob.inputs.columns import Floats

# Distances of the nearby rivals, in typical steps.
_NEARBY = (1e-4, -1e-4, 0.1, -0.1, 1, -1)
# A mean gradient this small beside the rows' own gradients is 0.
_FLAT = 1e-7
# Wolfe's method usually needs a few cuts for each parameter.
_MAX_CUTS = 60


def least_rise(risk: MeanLoss, slope: Envelope, side: int, x: float) -> float:
    """Positive if the risk rises towards `side` whatever the data are, which rules x out."""
    slopes = side * slope.extreme(risk.data.box, np.array([x]), -side)
    with np.errstate(invalid="ignore"):
        least = (slopes * (1 - 1e-13 * np.sign(slopes))) @ risk.data.shares
    return float(np.nan_to_num(least, nan=-1.0, neginf=-1.0))


def is_undominated(risk: MeanLoss, point: Floats) -> bool:
    if risk.is_outside(point):
        return False
    if slope := risk.rising_slope:
        (x,), ((lower, upper),) = point, risk.limits
        nudge = 1e-10 * (abs(x) + risk.steps[0])
        falls = x + nudge < upper and least_rise(risk, slope, -1, x + nudge) > 0
        return not (falls or (x - nudge > lower and least_rise(risk, slope, 1, x - nudge) > 0))
    if risk.at(point, MIDDLE) == np.inf and risk.at(point, LOWER) == np.inf:
        return False
    if len(point) > 1 and risk.is_convex(MIDDLE):
        return _is_stationary(risk, point)
    return not _is_beaten(risk, point)


def _is_beaten(risk: MeanLoss, point: Floats) -> bool:
    """The rivals that are tried are the local minima and some neighbours."""
    data, examples = risk.data, risk.data.examples()
    tie = -1e-13 * abs(risk.at(point, MIDDLE))

    def beats(rival: Floats) -> bool:
        def gap(values: Columns) -> Floats:
            return risk.envelope.value(values, rival) - risk.envelope.value(values, point)

        # The corners rule most rivals out, at a small part of the search's cost.
        if not np.max([gap(values) for values in examples], axis=0) @ data.shares < tie:
            return False
        return bool(gap(extreme_point(gap, data.box, risk.imprecise, 2)) @ data.shares < tie)

    sides = (MIDDLE, LOWER, UPPER) if np.isfinite(risk.at(point, UPPER)) else (MIDDLE, LOWER)
    minima = [minimum.point for side in sides for minimum in risk.local_minima(side)]
    nearby = [point + size * step for size in _NEARBY for step in np.diag(risk.steps)]
    return any(map(beats, [*minima, *nearby]))


def _is_stationary(risk: MeanLoss, point: Floats) -> bool:
    """Whether 0 is in the hull of the mean gradients, by the cutting planes of Wolfe (1976)."""
    from scipy.optimize import nnls

    data, level = risk.data, abs(risk.at(point, MIDDLE)) or 1
    gradients = risk.gradients(data.middle, point)
    scale = np.sqrt(gradients**2 @ data.shares) + 1e-300
    vertices, direction = [], gradients @ data.shares / scale
    for _ in range(_MAX_CUTS * len(point)):
        if (length := np.linalg.norm(direction)) < _FLAT:
            return True
        # A step's worth of difference, and not the gradient, so that kinks count on both sides.
        step = -1e-9 * direction / length / scale * level
        worst = extreme_point(partial(risk.along, point + step, step), data.box, risk.imprecise, 3)
        vertices.append(risk.gradients(worst, point + step) @ data.shares / scale)
        if vertices[-1] @ direction > _FLAT * length:
            return False
        with_sum = np.r_[np.array(vertices).T, np.ones((1, len(vertices)))]
        mix, _ = nnls(with_sum, np.r_[np.zeros(len(point)), 1])
        direction = mix @ vertices / mix.sum()
    return True
