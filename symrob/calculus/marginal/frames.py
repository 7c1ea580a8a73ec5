"""Where on the line a posterior lies, and how far out a function of its state matters."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.box.cubature.axes import Axis
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.marginal.conditional import Given, evaluated
from symrob.calculus.marginal.nodes import Integrated

_ROUGH = 1e-4  # the tolerance of integrals that only show where things lie
# In logarithms, how far the likelihood and the posterior fall before they are faint. The first is
# then lost in a double, and the second is 20 standard deviations out.
_FAINT = np.array([[45], [200]])
_FAINT_IF_COSTLY = np.array([[25], [40]])  # where each value is a double integral
_CORE = 3  # scales on each side of the centre
_DOUBLINGS = 44  # to the farthest probe, which is 2e13 times as far out as the core's edge
_NEAREST = 2.0**-32  # of an end's size: closer than that, a double holds too little of the distance
_PROBED_AT_ONCE = 8
_ZOOM = np.linspace(0, 1, 17)[1:-1] + 0.013  # off the point in the middle, which is known
_MAX_ZOOMS = 24  # Each narrows a bracket eightfold, so these reach the last digit.
_LEVEL = 3  # a fall in the logarithm beside a peak that is gentle enough to tell its width


class Side(NamedTuple):
    """The line from the core to one end, as origin + direction × distance.

    `probes` are distances that double or halve from the core's edge. The last few are `is_faint` if
    neither the likelihood nor the posterior has any weight to speak of there.
    """

    origin: float
    direction: int
    probes: tuple[float, ...]
    is_faint: bool = False

    def at(self, distances: Doubles) -> Doubles:
        return self.origin + self.direction * distances


type Frame = tuple[Side, Side]


@lru_cache(maxsize=64)
def frame_of(prior: sp.Expr, likelihood: sp.Expr, axis: Axis, given: Given) -> Frame:
    def logs_at(x: Doubles) -> Doubles:
        """Those of the likelihood and of the posterior's density."""
        found = [evaluated(f, given, axis.variable, x, _ROUGH).logs for f in (likelihood, prior)]
        logs = np.cumsum(found, axis=0)
        return np.where(logs < np.inf, logs, -np.inf)

    def placed(t: Doubles) -> Doubles:
        return axis.placed(t)[0][axis.variable]

    with np.errstate(all="ignore"):
        coarse = placed(axis.scan)
        at_coarse = logs_at(coarse)
        t, scale = _peak(
            lambda t: logs_at(placed(t))[1] + axis.placed(t)[1],
            axis.scan,
            at_coarse[1] + axis.placed(axis.scan)[1],
        )
        # Off the centre, so that a symmetric function's peak does not fall on an edge.
        reach = scale * _CORE * np.array([-1.03, 0.97])
        centre, *edges = placed(t + np.r_[0, reach if axis.is_line else reach.clip(-1.1, 1)])
        is_costly = any(len(node.ranges) > 1 for node in (prior * likelihood).atoms(Integrated))
        floor = logs_at(np.array([centre])) - (_FAINT_IF_COSTLY if is_costly else _FAINT)
        matters = coarse[(at_coarse > floor).any(axis=0)]

        def is_faint(x: Doubles, share: Doubles) -> Flags:
            """Where each point stands for `share` times as much of the line as the core does."""
            likelihood, posterior = logs_at(x) - floor
            return np.asarray((likelihood <= 0) & (posterior + np.log(share) <= 0))

        lower, upper = (
            _side(float(centre), float(edge), end, matters, is_faint)
            for edge, end in zip(edges, (axis.lower, axis.upper), strict=True)
        )
    return lower, upper


def _peak(log_of: Callable[[Doubles], Doubles], t: Doubles, logs: Doubles) -> tuple[float, float]:
    """The peak next to the highest of some values, and the width of a normal curve like it."""
    for _ in range(_MAX_ZOOMS):
        best = int(np.argmax(logs)) if np.isfinite(logs).any() else len(t) // 2
        around = np.clip(best + np.arange(-1, 2), 0, len(t) - 1)
        t, logs = t[around], logs[around]
        drops, gaps = np.nan_to_num(logs[1] - logs[::2]), np.diff(t)
        # One steep side may be a jump.
        if drops.min() <= _LEVEL:
            break
        inner = t[0] + (t[2] - t[0]) * _ZOOM
        t, order = np.unique(np.r_[t, inner], return_index=True)
        logs = np.r_[logs, log_of(inner)][order]
    widths = gaps / np.sqrt(np.fmax(2 * drops, 0.01))
    return float(t[len(t) // 2]), float(widths.max())


def _side(
    centre: float,
    edge: float,
    end: float,
    matters: Doubles,
    is_faint: Callable[[Doubles, Doubles], Flags],
) -> Side:
    outward, powers = int(np.sign(end - centre)), 2.0 ** np.arange(_DOUBLINGS + 1)
    if np.isinf(end):
        side, probes = Side(centre, outward, ()), abs(edge - centre) * powers
    else:
        side, probes = Side(end, -outward, ()), abs(edge - end) / powers
        probes = probes[(probes > _NEAREST * abs(end)) | (powers <= 2**_PROBED_AT_ONCE)]
    points = side.at(probes)
    needed = int((outward * points < np.max(outward * matters, initial=-np.inf)).sum())
    faint = np.zeros(0, bool)
    while len(faint) < len(probes):
        chunk = slice(len(faint), len(faint) + _PROBED_AT_ONCE)
        faint = np.r_[faint, is_faint(points[chunk], probes[chunk] / probes[0])]
        # A tail starts at the first faint probe, and is checked at the next.
        first = max(needed, 2, int(np.flatnonzero(~faint).max(initial=-1)) + 1)
        if first + 1 < len(faint):
            return side._replace(probes=tuple(probes[: first + 2].tolist()), is_faint=True)
    return side._replace(probes=tuple(probes.tolist()))
