"""The range of the ordinary estimates from all compatible data, from inside and from outside."""

from collections.abc import Callable
from functools import partial

import numpy as np

from symrob.calculus.doubles.search import MAX_GRID_AXES
from symrob.errors import InputError
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, span
from symrob.imprecise.risks.expression.dominance import is_undominated, least_rise
from symrob.imprecise.risks.expression.envelopes import (
    Box,
    Columns,
    Envelope,
    corners,
    extreme_point,
    finite_box,
)
from symrob.imprecise.risks.expression.mean_loss import MeanLoss
from symrob.imprecise.solvers.level_sets import edge
from symrob.inputs.columns import Floats

# The data usually stop moving after a few rounds. Stopping early leaves inner bounds true.
_ROUNDS = 12
# Likewise for outer bounds. It allows several descents to the last digits.
_MAX_STRETCHES = 400
# A share of the way to a limit that no estimate can be told from.
_SHORT = 1e-30
# An end that grows tenfold as open intervals are drawn a hundred times further out is infinite.
_FURTHER, _RUNAWAY = 1e5, 10


def ordinary_estimates(risk: MeanLoss, undominated: bool) -> Hull:
    if risk.is_precise:
        return risk.minimisers(MIDDLE)
    if slope := risk.rising_slope:
        farthest = [_last_stationary(risk, slope, side) for side in (-1, 1)]
        return Hull(np.array([farthest]), slope.exact or _has_linear_slope(risk))
    ends, witnesses = _inner_bounds(risk, finite_box(risk.data.box))
    if not _is_bounded(risk.data.box):
        further, _ = _inner_bounds(risk, finite_box(risk.data.box, _FURTHER))
        runaway = np.abs(further) > _RUNAWAY * np.abs(ends).max(axis=1, keepdims=True)
        ends = np.where(runaway, [-np.inf, np.inf], span([ends, further]))
    if undominated and len(risk.names) == 1:
        ends = np.array([[_last_undominated(risk, ends[0, k], 2 * k - 1) for k in (0, 1)]])
    return Hull(ends, False, partial(_refitted, risk, witnesses))


def _is_bounded(box: Box) -> bool:
    return all(np.isfinite(ends).all() for ends in box.values())


def _last_stationary(risk: MeanLoss, slope: Envelope, side: int) -> float:
    """The point beyond which the risk rises towards `side` whatever the data are."""
    start, limit = risk.minimum(MIDDLE).point[0], risk.limits[0, int(side > 0)]
    # At the very end of its domain a loss may have no slope.
    last = np.nextafter(limit + _SHORT * (start - limit), start) if np.isfinite(limit) else limit
    found = edge(partial(least_rise, risk, slope, side), start, side * risk.steps[0] / 4, last)
    return float(limit if found == last else found)


def _has_linear_slope(risk: MeanLoss) -> bool:
    """If so, the slope is extreme at corners of the boxes, all of which the search visits."""
    if len(risk.imprecise) > MAX_GRID_AXES or not _is_bounded(risk.data.box):
        return False
    slope = risk.derivative(risk.symbols[0])
    return all(slope.is_polynomial(x) and slope.diff(x, 2) == 0 for x in risk.imprecise)


def _last_undominated(risk: MeanLoss, attained: float, side: int) -> float:
    """The farthest undominated point that is found beyond an ordinary estimate."""

    def excess(x: float) -> float:
        return 0.5 - is_undominated(risk, np.array([x]))

    beyond = [x for x in risk.trials[::3, 0] if side * (x - attained) > 0 and excess(x) < 0]
    start = max([attained, *beyond], key=lambda x: side * x)
    step, limit = side * risk.steps[0] / 20, risk.limits[0, int(side > 0)]
    return edge(excess, start, step, limit) if np.isfinite(start) else attained


def _refitted(risk: MeanLoss, witnesses: list[Columns], weights: Floats) -> Floats:
    """To first order, an end moves as the ordinary estimate does on the data that attain it."""
    points = [risk.with_precise(values, weights).minimum(MIDDLE).point for values in witnesses]
    return np.array([point[k // 2] for k, point in enumerate(points)]).reshape(-1, 2)


def _inner_bounds(risk: MeanLoss, box: Box) -> tuple[Floats, list[Columns]]:
    """Ends that are attained, and the data for each: rows are moved to their greatest influence."""
    ends, witnesses = np.empty((len(risk.names), 2)), []
    fits = [(values, _estimate(risk, values)) for values in (risk.data.middle, *corners(box))]
    for axis, k in np.ndindex(ends.shape):
        side = 2 * k - 1
        values, point = max(fits, key=lambda fit: side * fit[1][axis])
        for attempt in range(_ROUNDS):
            pull = -side * _inverse_hessian(risk, values, point)[axis]
            influence = partial(risk.along, point, pull)
            score = influence if attempt else _secant(risk, values, point, pull)
            proposal = extreme_point(score, box, risk.imprecise, 2)
            for share in (1, 0.5, 0.2):
                moved = [a + share * (b - a) for a, b in zip(values, proposal, strict=True)]
                found = _estimate(risk, moved)
                if side * (found[axis] - point[axis]) > 1e-9 * abs(point[axis]):
                    values, point = moved, found
                    break
            else:
                if attempt:
                    break
        ends[axis, k] = point[axis]
        witnesses.append(values)
    return ends, witnesses


def _estimate(risk: MeanLoss, values: Columns) -> Floats:
    try:
        return risk.with_precise(values).minimum(MIDDLE).point
    except InputError as error:
        reason = "Some compatible data have no estimate, so the set has no bounds. For them: "
        raise InputError(reason, *error.parts) from None


def _secant(
    risk: MeanLoss, values: Columns, point: Floats, pull: Floats
) -> Callable[[Columns], Floats]:
    """The change in each row's loss over a long step. Unlike |r|'s slope, it has no plateau."""
    rate = np.abs(risk.along(point, pull, values)) @ risk.data.shares
    step, loss = pull * 10 * abs(risk.at(point, MIDDLE)) / (rate or 1), risk.envelope.value
    return lambda data: loss(data, point + step) - loss(data, point - step)


def _inverse_hessian(risk: MeanLoss, values: Columns, point: Floats) -> Floats:
    """From steps that are wide enough to see past the kinks of single rows."""
    gradients, shares = partial(risk.gradients, values), risk.data.shares
    weighted = np.nan_to_num(gradients(point) * np.sqrt(shares))
    sizes = np.linalg.norm(weighted, axis=1, keepdims=True)
    sizes[sizes == 0] = 1
    # Along these axes the rows' gradients are uncorrelated, so origins and units do not matter.
    axes, spreads, _ = np.linalg.svd(weighted / sizes, full_matrices=False)
    reach = 0.1 * abs(risk.with_precise(values).at(point, MIDDLE)) or 1e-9
    steps = (axes / sizes * reach / np.where(spreads > 1e-12, spreads, 1)).T
    rises = [(gradients(point + h) - gradients(point - h)) @ shares for h in steps]
    curvature = np.nan_to_num(np.array(rises) @ steps.T)
    return steps.T @ np.linalg.pinv(curvature + curvature.T) @ steps


def enclosure_of_location(risk: MeanLoss, attained: Floats) -> Floats | None:
    """Outer bounds for any continuous loss of one residual, or None if the loss is not one.

    A stretch is ruled out if the risk slopes one way all along it whatever the data are, or if its
    best case is worse than some point's worst.
    """
    if len(risk.names) > 1:
        return None
    (symbol,), shares = risk.symbols, risk.data.shares
    data, moving = [*risk.data.box, symbol], [*risk.imprecise, symbol]
    loss = Envelope(risk.expression, data, moving, [])
    slope = Envelope(risk.derivative(symbol), data, moving, [])
    if not (slope.exact and loss.is_continuous()):
        return None
    first, last = attained.clip(-1e100, 1e100).T
    level = min(risk.at(point, UPPER) for point in np.linspace(first, last, 9))

    def is_ruled_out(side: int, near: float, far: float) -> bool:
        lower, upper = np.outer(sorted((near, far)), np.ones(len(shares)))
        box, nothing = {**risk.data.box, symbol: (lower, upper)}, np.zeros(0)
        with np.errstate(invalid="ignore"):
            rises = side * slope.extreme(box, nothing, -side) @ shares > 0
            falls = side * slope.extreme(box, nothing, side) @ shares < 0
            beaten = loss.extreme(box, nothing, LOWER) @ shares > level + 1e-12 * abs(level)
        return bool(rises or beaten or (falls and far not in risk.limits[0]))

    def farthest(side: int, start: float, limit: float) -> float:
        stretches, step = [(start, limit)], risk.steps[0]
        for _ in range(_MAX_STRETCHES):
            if not stretches or np.isinf(start):
                return start
            near, far = stretches.pop()
            if not is_ruled_out(side, near, far):
                if abs(far - near) < 1e-11 * step:
                    return far
                cut = (near + far) / 2 if np.isfinite(far) else 2 * near - start + side * step
                stretches += [(near, cut), (cut, far)]
        return stretches[-1][1] if stretches else start

    return np.array([list(map(farthest, (-1, 1), attained[0], risk.limits[0]))])
