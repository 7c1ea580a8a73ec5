"""Minimising a risk that may have kinks, flat stretches and several minima."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

Array = Any
Objective = Callable[[Array], float]

_FAR = 1e10


def descend(f: Objective, start: Array, steps: Array, limits: Array) -> tuple[Array, float]:
    """A local minimum. Nelder and Mead's method is restarted, since kinks can stall it."""
    from scipy.optimize import minimize

    point, value = np.clip(start, *limits.T), np.inf
    if len(point) == 1:
        return _on_line(f, point[0], steps[0], limits[0])
    for _ in range(8):
        simplex = (
            point
            + np.r_[
                np.zeros((1, len(point))),
                np.diag(steps * np.where(point + steps > limits[:, 1], -1, 1)),
            ]
        )
        options = {
            "initial_simplex": simplex,
            "xatol": 1e-10 * steps.min(),
            "fatol": np.inf,
            "adaptive": len(point) > 2,
            "maxfev": 600 * len(point),
        }
        with np.errstate(invalid="ignore"):
            found = minimize(f, point, method="Nelder-Mead", bounds=limits, options=options)
        improved = found.fun < value - 1e-13 * abs(found.fun)
        point, value, steps = found.x, found.fun, np.maximum(steps / 4, np.abs(found.x - point) / 4)
        if not improved:
            break
    return point, float(value)


def _on_line(f: Objective, x: float, step: float, limits: Array) -> tuple[Array, float]:
    from scipy.optimize import minimize_scalar

    def g(offset: float) -> float:
        return min(f(np.array([x + offset])), 1e300)

    ends = []
    for side, limit in zip((-1, 1), limits, strict=True):
        stride, last = step, g(0)
        while stride < min(abs(limit - x), _FAR * step) and (value := g(side * stride)) < last:
            stride, last = 3 * stride, value
        ends.append(side * min(stride, abs(limit - x)))
    # Brent's tolerance is relative, so a second pass about the first answer gains digits at a kink.
    for _ in range(2):
        found = minimize_scalar(
            g, bounds=ends, method="bounded", options={"xatol": 1e-13 * (abs(x) + step)}
        )
        offset = min(
            (found.x, *(end for end, limit in zip(ends, limits, strict=True) if x + end == limit)),
            key=g,
        )
        x, near = x + offset, 1e-6 * (ends[1] - ends[0])
        ends = [max(-near, limits[0] - x), min(near, limits[1] - x)]
    return np.array([x]), f(np.array([x]))


def edge(excess: Callable[[float], float], inside: float, step: float, limit: float) -> float:
    """Going from `inside` by strides that start at `step`, where `excess` turns positive."""
    from scipy.optimize import brentq

    first, excess = abs(step), cache(excess)
    while True:
        outside = min(inside + step, limit) if step > 0 else max(inside + step, limit)
        if excess(outside) > 0:
            break
        if outside == limit or abs(step) > _FAR * first:
            return float(limit)
        inside, step = outside, 4 * step

    def signed(x: float) -> float:
        value = excess(x)
        return min(value, 1e300) if value > 0 else min(value, -1e-300)

    if signed(inside) > 0:
        return inside
    return float(
        brentq(signed, inside, outside, xtol=1e-13 * (abs(inside) + first), maxiter=200, disp=False)
    )


def sublevel_ends(f: Objective, level: float, inside: Array, steps: Array, limits: Array) -> Array:
    """The hull of the part of {f <= level} that holds the point, from profiles along each axis."""
    ends = np.empty((len(inside), 2))
    for axis, k in np.ndindex(ends.shape):
        side, point = 2 * k - 1, inside.copy()
        excess = partial(_profile, f, level, point, axis, steps, limits)
        if len(inside) > 1:
            point[:] = _far_inside(
                f, level, inside, side * np.eye(len(inside))[axis], steps, limits
            )
            reached = point[axis]
            beyond = reached + side * 1e-7 * abs(reached - inside[axis])
            if beyond != reached and excess(beyond) > 0:
                ends[axis, k] = reached
                continue
        ends[axis, k] = edge(excess, point[axis], side * steps[axis], limits[axis, k])
    return ends


def _profile(
    f: Objective, level: float, point: Array, axis: int, steps: Array, limits: Array, x: float
) -> float:
    """The least of f - level with one coordinate at x. `point` follows while it is <= 0."""
    if len(point) == 1:
        return f(np.array([x])) - level
    others = np.arange(len(point)) != axis
    rest, value = descend(
        lambda y: f(np.insert(y, axis, x)), point[others], steps[others], limits[others]
    )
    if value <= level:
        point[:] = np.insert(rest, axis, x)
    return value - level


def _far_inside(
    f: Objective, level: float, inside: Array, direction: Array, steps: Array, limits: Array
) -> Array:
    """A point of {f <= level} far in a direction. Where f is smooth it is the farthest."""
    from scipy.optimize import minimize

    room = level - f(inside)
    if not room > 1e-9 * abs(level):
        return inside
    with np.errstate(all="ignore"):
        move = (
            steps
            * minimize(
                lambda u: -direction @ u,
                np.zeros(len(inside)),
                jac=lambda _: -direction,
                method="SLSQP",
                bounds=(limits - inside[:, None]) / steps[:, None],
                constraints={
                    "type": "ineq",
                    "fun": lambda u: (level - f(inside + steps * u)) / room,
                },
                options={"ftol": 1e-11, "maxiter": 60},
            ).x
        )
    shares = 1 - np.r_[0, np.geomspace(1e-11, 0.1, 11)]
    return next((p for share in shares if f(p := inside + share * move) <= level), inside)
