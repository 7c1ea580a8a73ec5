"""How far a function stays at or below a level, from its values alone."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from symrob.calculus.doubles.search import FAR, HUGE, Objective, polish
from symrob.inputs.columns import Floats


def edge(excess: Callable[[float], float], inside: float, step: float, limit: float) -> float:
    """Going from `inside` by strides that start at `step`, where `excess` turns positive."""
    from scipy.optimize import brentq

    first, excess = abs(step), cache(excess)
    while True:
        outside = min(inside + step, limit) if step > 0 else max(inside + step, limit)
        if excess(outside) > 0:
            break
        if outside == limit or abs(step) > FAR * first:
            return float(limit)
        inside, step = outside, 4 * step

    def signed(x: float) -> float:
        """Never 0, so that the root is the far end of a stretch at the level."""
        value = excess(x)
        return min(value, HUGE) if value > 0 else min(value, -1 / HUGE)

    if signed(inside) > 0:
        return inside
    tolerance = 1e-13 * (abs(inside) + first)
    return float(brentq(signed, inside, outside, xtol=tolerance, maxiter=200, disp=False))


def sublevel_ends(
    f: Objective, level: float, inside: Floats, steps: Floats, limits: Floats
) -> Floats:
    """The hull of the part of {f <= level} that holds the point, from profiles along each axis."""

    def profile(point: Floats, axis: int, x: float) -> float:
        """The least of f - level with one coordinate at x. `point` follows while it is <= 0."""
        others = np.arange(len(point)) != axis
        rest, value = polish(
            lambda y: f(np.insert(y, axis, x)), point[others], steps[others], limits[others]
        )
        if value <= level:
            point[:] = np.insert(rest, axis, x)
        return value - level

    def end(axis: int, side: int) -> float:
        step, limit = side * steps[axis], limits[axis, int(side > 0)]
        if len(inside) == 1:
            return edge(lambda x: f(np.array([x])) - level, inside[0], step, limit)
        point = _far_inside(f, level, inside, side * np.eye(len(inside))[axis], steps, limits)
        excess, reached = partial(profile, point.copy(), axis), point[axis]
        beyond = reached + side * 1e-7 * abs(reached - inside[axis])
        if beyond == reached:
            return edge(excess, reached, step, limit)
        return reached if excess(beyond) > 0 else edge(excess, beyond, step, limit)

    return np.array([[end(axis, -1), end(axis, 1)] for axis in range(len(inside))])


def _far_inside(
    f: Objective, level: float, inside: Floats, direction: Floats, steps: Floats, limits: Floats
) -> Floats:
    """A point of {f <= level} far in a direction. Where f is smooth it is the farthest."""
    from scipy.optimize import minimize

    room = level - f(inside)
    if not room > 1e-9 * abs(level):
        return inside
    with np.errstate(all="ignore"):
        found = minimize(
            lambda u: -direction @ u,
            np.zeros(len(inside)),
            jac=lambda _: -direction,
            method="SLSQP",
            bounds=(limits - inside[:, None]) / steps[:, None],
            constraints={"type": "ineq", "fun": lambda u: (level - f(inside + steps * u)) / room},
            options={"ftol": 1e-11, "maxiter": 60},
        )
        move = steps * found.x
    # SLSQP may end just outside the set.
    shares = 1 - np.r_[0, np.geomspace(1e-11, 0.1, 11)]
    return next((p for share in shares if f(p := inside + share * move) <= level), inside)
