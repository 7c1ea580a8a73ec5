"""The ordinary estimates from all compatible data, and the points that nothing dominates."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symrob.calculus.doubles.search import MAX_GRID_AXES
from symrob.errors import InputError
from symrob.imprecise.estimators.rules import LOWER, MIDDLE, UPPER, Hull
from symrob.imprecise.risks.envelopes import Box, Envelope, extreme_point, finite_box
from symrob.imprecise.solvers.level_sets import edge
from symrob.inputs.columns import Floats

if TYPE_CHECKING:
    from symrob.imprecise.risks.loss_risk import LossRisk

Array = Any

_ROUNDS = 12
_MAX_STRETCHES = 400
# A share of the way to a limit that no estimate can be told from.
_SHORT = 1e-30


def hull(risk: LossRisk, undominated: bool) -> Hull:
    if not risk.imprecise:
        return risk.minimisers(MIDDLE)
    if slope := risk.rising_slope:
        farthest = [_last_stationary(risk, slope, side) for side in (-1, 1)]
        return Hull(np.array([farthest]), slope.exact or _has_linear_slope(risk))
    ends, witnesses = _pushed(risk, finite_box(risk.box))
    if any(np.isinf(pair).any() for pair in risk.box.values()):
        further, _ = _pushed(risk, finite_box(risk.box, 1e5))
        runaway = np.abs(further) > 10 * np.abs(ends).max(axis=1, keepdims=True)
        ends = np.where(
            runaway,
            [-np.inf, np.inf],
            np.c_[np.minimum(ends, further)[:, 0], np.maximum(ends, further)[:, 1]],
        )
    if undominated and len(risk.names) == 1:
        for k, side in enumerate((-1, 1)):
            trials = [
                x
                for x in risk.trials()[::3, 0]
                if side * (x - ends[0, k]) > 0 and is_undominated(risk, np.array([x]))
            ]
            start = side * max(side * np.array([ends[0, k], *trials]))
            if np.isfinite(start):
                ends[0, k] = edge(
                    lambda x: 0.5 - is_undominated(risk, np.array([x])),
                    start,
                    side * risk.steps[0] / 20,
                    risk.limits[0, k],
                )
    return Hull(ends, False, partial(_refitted, risk, witnesses))


def _last_stationary(risk: LossRisk, slope: Envelope, side: int) -> float:
    """The point beyond which the risk rises towards `side` whatever the data are."""
    start, limit = risk.minimum(MIDDLE).point[0], risk.limits[0, int(side > 0)]
    # At the very end of its domain a loss may have no slope.
    last = np.nextafter(limit + _SHORT * (start - limit), start) if np.isfinite(limit) else limit
    found = edge(partial(_slope, risk, slope, side), start, side * risk.steps[0] / 4, last)
    return float(limit if found == last else found)


def _has_linear_slope(risk: LossRisk) -> bool:
    """If so, the slope is extreme at corners of the boxes, all of which the search visits."""
    slope = risk.derivative(risk.symbols[0])
    return (
        len(risk.imprecise) <= MAX_GRID_AXES
        and all(np.isfinite(pair).all() for pair in risk.box.values())
        and all(slope.is_polynomial(x) and slope.diff(x, 2) == 0 for x in risk.imprecise)
    )


def _refitted(risk: LossRisk, witnesses: list[list[Floats]], weights: Floats) -> Floats:
    """To first order, an end moves as the ordinary estimate does on the data that attain it."""
    points = [risk.with_precise(values, weights).minimum(MIDDLE).point for values in witnesses]
    return np.array([point[k // 2] for k, point in enumerate(points)]).reshape(-1, 2)


def enclosure_of_location(risk: LossRisk, attained: Floats) -> Floats | None:
    """Outer bounds for any continuous loss of one residual, or None if the loss is not one.

    A stretch is ruled out if the risk slopes one way all along it whatever the data are, or if its
    best case is worse than some point's worst.
    """
    if len(risk.names) > 1:
        return None
    (symbol,) = risk.symbols
    data, moving = [*risk.box, symbol], [*risk.imprecise, symbol]
    loss, slope = (Envelope(f, data, moving, []) for f in (risk.loss, risk.derivative(symbol)))
    if not (slope.exact and loss.is_continuous()):
        return None
    first, last = attained.clip(-1e100, 1e100).T
    level = min(risk.at(point, UPPER) for point in np.linspace(first, last, 9))

    def is_ruled_out(side: int, near: float, far: float) -> bool:
        lower, upper = np.outer(sorted((near, far)), np.ones(len(risk.shares)))
        box, nothing = {**risk.box, symbol: (lower, upper)}, np.zeros(0)
        with np.errstate(invalid="ignore"):
            rises = side * slope(box, nothing, -side) @ risk.shares > 0
            falls = side * slope(box, nothing, side) @ risk.shares < 0
            beaten = loss(box, nothing, LOWER) @ risk.shares > level + 1e-12 * abs(level)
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


def _slope(risk: LossRisk, slope: Envelope, side: int, x: float) -> float:
    """Positive if the risk rises towards `side` whatever the data are, which rules x out."""
    slopes = side * slope(risk.box, np.array([x]), -side)
    with np.errstate(invalid="ignore"):
        least = (slopes * (1 - 1e-13 * np.sign(slopes))) @ risk.shares
    return float(np.nan_to_num(least, nan=-1.0, neginf=-1.0))


def _gradients(risk: LossRisk, values: list[Array], point: Array) -> Array:
    return np.stack([slope.value(values, point) for slope in risk.slopes])


def _pushed(risk: LossRisk, box: Box) -> tuple[Floats, list[list[Floats]]]:
    """Inner bounds, and the data that attain each.

    Each row is moved, anywhere in its box, to where its influence is greatest.
    """
    ends, witnesses = np.empty((len(risk.names), 2)), []
    corners = [[pair[k] for pair in box.values()] for k in (0, 1)]
    fits = [(values, _estimate(risk, values)) for values in (risk.middle, *corners)]
    for axis, k in np.ndindex(ends.shape):
        side = 2 * k - 1
        values, point = max(fits, key=lambda fit: side * fit[1][axis])
        for attempt in range(_ROUNDS):
            pull = -side * _inverse_curvature(risk, values, point)[axis]
            score = partial(risk.along, point, pull)
            if attempt == 0:
                score = _across(risk, values, point, pull)
            proposal = extreme_point(score, box, risk.imprecise, 2)
            for share in (1, 0.5, 0.2):
                moved = [
                    old + share * (new - old) for old, new in zip(values, proposal, strict=True)
                ]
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


def _estimate(risk: LossRisk, values: list[Floats]) -> Floats:
    try:
        return np.asarray(risk.with_precise(values).minimum(MIDDLE).point)
    except InputError as error:
        raise InputError(
            "Some compatible data have no estimate, so the set has no bounds. For them: ",
            *error.parts,
        ) from None


def _across(risk: LossRisk, values: list[Array], point: Array, pull: Array) -> Any:
    """The change in each row's loss over a long step. Unlike |r|'s slope, it has no plateau."""
    rate = np.abs(risk.along(point, pull, values)) @ risk.shares
    step = pull * 10 * abs(risk.at(point, MIDDLE)) / (rate or 1)
    return lambda data: (
        risk.envelope.value(data, point + step) - risk.envelope.value(data, point - step)
    )


def _inverse_curvature(risk: LossRisk, values: list[Array], point: Array) -> Array:
    """The inverse Hessian, from steps that are wide enough to see past the kinks of single rows.

    Their directions are those in which the rows' gradients are uncorrelated, so the origins and
    the units of the data do not matter.
    """
    gradients = np.nan_to_num(_gradients(risk, values, point) * np.sqrt(risk.shares))
    sizes = np.linalg.norm(gradients, axis=1, keepdims=True)
    sizes[sizes == 0] = 1
    turns, spreads, _ = np.linalg.svd(gradients / sizes, full_matrices=False)
    reach = 0.1 * abs(risk.with_precise(values).at(point, MIDDLE)) or 1e-9
    steps = (turns / sizes * reach / np.where(spreads > 1e-12, spreads, 1)).T
    rises = [
        (_gradients(risk, values, point + h) - _gradients(risk, values, point - h)) @ risk.shares
        for h in steps
    ]
    curvature = np.nan_to_num(np.array(rises) @ steps.T)
    return steps.T @ np.linalg.pinv(curvature + curvature.T) @ steps


def is_undominated(risk: LossRisk, point: Array) -> bool:
    """Whether no other point has a lower risk for all compatible data."""
    if (point < risk.limits[:, 0]).any() or (point > risk.limits[:, 1]).any():
        return False
    if slope := risk.rising_slope:
        nudge = 1e-10 * (abs(point[0]) + risk.steps[0])
        return all(
            side * (behind - limit) <= 0 or _slope(risk, slope, side, behind) <= 0
            for side, behind, limit in zip(
                (-1, 1), point[0] + [nudge, -nudge], risk.limits[0, ::-1], strict=True
            )
        )
    if risk.at(point, MIDDLE) == np.inf and risk.at(point, LOWER) == np.inf:
        return False
    if len(point) > 1 and risk.is_convex(MIDDLE):
        return _is_stationary(risk, point)

    samples = [risk.middle, *map(list, zip(*finite_box(risk.box).values(), strict=True))]
    tie = -1e-13 * abs(risk.at(point, MIDDLE))

    def beats(other: Array) -> bool:
        def gap(values: list[Array]) -> Array:
            return risk.envelope.value(values, other) - risk.envelope.value(values, point)

        # The corners rule most rivals out, at a small part of the search's cost.
        if not np.max([gap(values) for values in samples], axis=0) @ risk.shares < tie:
            return False
        worst = extreme_point(gap, risk.box, risk.imprecise, 2) if risk.imprecise else risk.middle
        return bool(gap(worst) @ risk.shares < tie)

    rivals = [
        o.point
        for side in (MIDDLE, LOWER, UPPER)
        if side != UPPER or np.isfinite(risk.at(point, UPPER))
        for o in risk.local_minima(side)
    ]
    nearby = [
        point + size * step
        for size in (1e-4, -1e-4, 0.1, -0.1, 1, -1)
        for step in np.diag(risk.steps)
    ]
    return not any(map(beats, [*rivals, *nearby]))


def _is_stationary(risk: LossRisk, point: Array) -> bool:
    """Whether 0 is in the hull of the mean gradients, by cutting planes (Wolfe's method)."""
    from scipy.optimize import nnls

    scale = np.sqrt(_gradients(risk, risk.middle, point) ** 2 @ risk.shares) + 1e-300
    corners, direction = [], _gradients(risk, risk.middle, point) @ risk.shares / scale
    for _ in range(60 * len(point)):
        if np.linalg.norm(direction) < 1e-7:
            return True
        # A step's worth of difference, and not the gradient, so that kinks count on both sides.
        step = (
            -1e-9
            * direction
            / np.linalg.norm(direction)
            / scale
            * (abs(risk.at(point, MIDDLE)) or 1)
        )
        against = partial(risk.along, point + step, step)
        worst = (
            extreme_point(against, risk.box, risk.imprecise, 3) if risk.imprecise else risk.middle
        )
        corners.append(_gradients(risk, worst, point + step) @ risk.shares / scale)
        if corners[-1] @ direction > 1e-7 * np.linalg.norm(direction):
            return False
        mix = nnls(
            np.r_[np.array(corners).T, np.ones((1, len(corners)))], np.r_[np.zeros(len(point)), 1]
        )[0]
        direction = mix @ corners / mix.sum()
    return True
