"""A function's minima and level sets from its values alone: scan trial points, polish the best.

The function may have kinks, flat stretches, infinite values and several minima. What is found is
attained, so it bounds the true minimum from above. Nothing here proves that there is no lower one.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from symrob.calculus.doubles import Doubles

Objective = Callable[[Doubles], float]
Score = Callable[[list[Doubles]], Doubles]  # of many points, from an array for each coordinate

# After this many first strides, a walk is taken to run off to infinity.
_FAR = 1e10
# Stands for infinity in Brent's methods, which subtract one value from another.
_HUGE = 1e300
# With more axes, even the corners of a box are too many to visit.
MAX_GRID_AXES = 8

# The size of a final simplex, as a share of the first.
_TOLERANCE = 1e-10
# Values that differ by less than this share may differ by rounding alone.
_ROUNDING = 1e-13
# These keep the first grid of `maximise_in_boxes` to a fraction of a second.
_MAX_PER_AXIS, _MAX_PER_BOX, _MAX_IN_ALL = 33, 600, 2_000_000
# So many doubles stay in the processor's cache.
_CHUNK = 60_000


class SimplexBudget(NamedTuple):
    """How often a simplex may start afresh, and each run's evaluations for each coordinate."""

    passes: int
    evaluations: int


# Enough for the least value of a smooth function, which settles long before its place does.
QUICK = SimplexBudget(1, 250)
# For the place, even at a kink. Each pass starts a quarter as wide, so these span five decades.
THOROUGH = SimplexBudget(8, 600)


class Minimum(NamedTuple):
    point: Doubles
    value: float


class Trials(NamedTuple):
    """Where to look for a minimum.

    `points` has one in each row, and they ascend if there is only one coordinate. For each
    coordinate, `steps` holds a typical change and `limits` the (lower, upper) that it cannot pass.
    """

    points: Doubles
    steps: Doubles
    limits: Doubles

    def most_promising(self, values: Doubles, count: int) -> Doubles:
        """The points with the lowest of these values. On a line, only the bottom of each dip."""
        order = np.argsort(values, kind="stable")
        if len(self.steps) == 1:
            padded = np.r_[np.inf, values, np.inf]
            is_bottom = (values < padded[:-2]) & (values <= padded[2:])
            order = order[is_bottom[order]]
        return self.points[order[:count]]

    def local_minima(
        self, f: Objective, starts: Iterable[Doubles], budget: SimplexBudget = THOROUGH
    ) -> list[Minimum]:
        """The minimum that each start leads to, the lowest first."""
        found = [polish(f, x, self._first_steps(x), self.limits, budget) for x in starts]
        return sorted(found, key=lambda minimum: minimum.value)

    def _first_steps(self, start: Doubles) -> Doubles:
        """On a line, no further than the next trial, so that the search stays in its basin."""
        if len(start) > 1:
            return np.maximum(self.steps / 4, np.abs(start) / 20)
        gaps = np.sort(np.abs(self.points[:, 0] - start[0]))
        return np.maximum(gaps[:3][-1], 1e-6 * self.steps)


def typical_steps(points: Doubles) -> Doubles:
    """For each coordinate, the distance that spans a tenth of the points at their centre."""
    spread = np.subtract(*np.quantile(points, [0.6, 0.4], axis=0))
    return np.where(spread > 0, spread, 1.0) / 2


def polish(
    f: Objective, start: Doubles, steps: Doubles, limits: Doubles, budget: SimplexBudget = THOROUGH
) -> Minimum:
    """A local minimum, by the simplex method of Nelder and Mead (1965) or, on a line, by Brent's.

    A kink can stall a simplex, so each further pass starts a new one where the last ended.
    """
    from scipy.optimize import minimize

    point, value = np.clip(start, limits[:, 0], limits[:, 1]), np.inf
    if len(point) == 1:
        return _on_line(f, point[0], steps[0], limits[0])
    for _ in range(budget.passes):
        inwards = np.where(point + steps > limits[:, 1], -steps, steps)
        options = {
            "initial_simplex": np.vstack([point, point + np.diag(inwards)]),
            "xatol": _TOLERANCE * steps.min(),
            "fatol": np.inf,
            # Gao and Han's coefficients (2012) stall less in many dimensions, but close in slowly.
            "adaptive": len(point) > 2 and budget.passes > 1,
            "maxfev": budget.evaluations * len(point),
        }
        with np.errstate(invalid="ignore", over="ignore"):
            found = minimize(f, point, method="Nelder-Mead", bounds=limits, options=options)
            improved = found.fun < value - _ROUNDING * abs(found.fun)
            steps = np.maximum(steps, np.abs(found.x - point)) / 4
        point, value = found.x, found.fun
        if not improved:
            break
    return Minimum(point, float(value))


def _on_line(f: Objective, x: float, step: float, limits: Doubles) -> Minimum:
    """Stride out until f rises on both sides, and close in by Brent's method (1973)."""
    from scipy.optimize import minimize_scalar

    def moved(offset: float) -> float:
        return min(f(np.array([x + offset])), _HUGE)

    ends = []
    for side, room in zip((-1, 1), np.abs(limits - x), strict=True):
        stride, last = step, moved(0)
        while stride < min(room, _FAR * step) and (value := moved(side * stride)) < last:
            stride, last = 3 * stride, value
        ends.append(side * min(stride, room))
    # Brent's tolerance is relative, so a second pass about the first answer gains digits at a kink.
    for _ in range(2):
        options = {"xatol": _ROUNDING * (abs(x) + step)}
        inside = minimize_scalar(moved, bounds=ends, method="bounded", options=options).x
        at_limits = [end for end, limit in zip(ends, limits, strict=True) if x + end == limit]
        x, near = x + min([inside, *at_limits], key=moved), 1e-6 * (ends[1] - ends[0])
        ends = [max(-near, limits[0] - x), min(near, limits[1] - x)]
    return Minimum(np.array([x]), f(np.array([x])))


def maximise_in_boxes(
    score: Score, boxes: Sequence[tuple[Doubles, Doubles]], axes: Sequence[int], rounds: int
) -> list[Doubles]:
    """A point with a high score in each of many finite boxes, all searched at once.

    `boxes` holds each coordinate's lower and upper ends, and only the `axes` among them move. A
    grid is scanned, and each round then polishes along each axis, four times as finely as the last.
    """
    best = [(lower + upper) / 2 for lower, upper in boxes]
    count = len(best[0])
    record, each = np.full(count, -np.inf), np.arange(count)

    def keep_best(trials: dict[int, Doubles]) -> None:
        scores = np.nan_to_num(score([trials.get(k, x) for k, x in enumerate(best)]), nan=-np.inf)
        choice = scores.argmax(axis=0)
        is_better = scores[choice, each] > record
        np.maximum(record, scores[choice, each], out=record)
        for k, values in trials.items():
            best[k] = np.where(is_better, values[choice, each], best[k])

    widths = {k: boxes[k][1] - boxes[k][0] for k in axes}
    per_box = min(_MAX_PER_BOX, _MAX_IN_ALL / count)
    per_axis = max(2, min(_MAX_PER_AXIS, int(per_box ** (1 / len(axes)))))
    if len(axes) <= MAX_GRID_AXES:
        shares = np.array(list(product(np.linspace(0, 1, per_axis), repeat=len(axes))))
        for part in np.array_split(shares, min(len(shares), 1 + len(shares) * count // _CHUNK)):
            keep_best({k: boxes[k][0] + part[:, [j]] * widths[k] for j, k in enumerate(axes)})
    for level, k in product(range(rounds), axes):
        offsets = np.linspace(-1, 1, 9)[:, None] * widths[k] / (per_axis - 1) / 4**level
        keep_best({k: np.clip(best[k] + offsets, *boxes[k])})
    return best


# How far a function stays at or below a level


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
        """Never 0, so that the root is the far end of a stretch at the level."""
        value = excess(x)
        return min(value, _HUGE) if value > 0 else min(value, -1 / _HUGE)

    if signed(inside) > 0:
        return inside
    tolerance = 1e-13 * (abs(inside) + first)
    return float(brentq(signed, inside, outside, xtol=tolerance, maxiter=200, disp=False))


def sublevel_ends(
    f: Objective, level: float, inside: Doubles, steps: Doubles, limits: Doubles
) -> Doubles:
    """The hull of the part of {f <= level} that holds the point, from profiles along each axis."""

    def profile(point: Doubles, axis: int, x: float) -> float:
        """The least of f - level with one coordinate at x. `point` follows while it is <= 0."""
        others = np.arange(len(point)) != axis
        whole = partial(np.insert, obj=axis, values=x)
        rest, value = polish(lambda y: f(whole(y)), point[others], steps[others], limits[others])
        if value <= level:
            point[:] = whole(rest)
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
    f: Objective, level: float, inside: Doubles, direction: Doubles, steps: Doubles, limits: Doubles
) -> Doubles:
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
