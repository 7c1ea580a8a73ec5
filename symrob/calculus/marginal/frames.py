"""Where on the line a posterior lies, and how far out a function of its state matters."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.marginal.conditional import evaluated
from symrob.calculus.marginal.quadrature import Range, located

type Given = tuple[tuple[sp.Symbol, float], ...]  # the values of parameters

_ROUGH = 1e-4  # the tolerance of integrals that only show where things lie
# In logarithms, how far the likelihood and the posterior fall before they are faint. The first is
# then lost in a double, and the second is 20 standard deviations out.
_FAINT = np.array([[45], [200]])
_CORE = 3  # scales on each side of the centre
_DOUBLINGS = 44  # to the farthest probe, which is 2e13 times as far out as the core's edge
_NEAREST = 2.0**-32  # of an end's size: closer than that, a double holds too little of the distance
_PROBED_AT_ONCE = 6


class Side(NamedTuple):
    """The line beyond the core, as origin + direction × distance, towards an infinite or finite end.

    `probes` are distances that double or halve from the core's edge. The last few are `is_faint` if
    neither the likelihood nor the posterior has any weight to speak of there.
    """

    origin: float
    direction: int
    probes: tuple[float, ...]
    is_faint: bool = False

    @property
    def is_endless(self) -> bool:
        return self.probes[1] > self.probes[0]

    def at(self, distances: Doubles) -> Doubles:
        return self.origin + self.direction * distances


class Frame(NamedTuple):
    span: Range
    sides: tuple[Side, Side]


@lru_cache(maxsize=64)
def frame_of(
    prior: sp.Expr, likelihood: sp.Expr, state: sp.Symbol, span: Range, given: Given
) -> Frame:
    def logs_at(x: Doubles) -> Doubles:
        """Those of the likelihood and of the posterior's density."""
        columns = {symbol: np.array(value) for symbol, value in given} | {state: x}
        found = (evaluated(f, columns, _ROUGH).logs for f in (likelihood, prior))
        logs = np.cumsum([np.broadcast_to(part, x.shape) for part in found], axis=0)
        return np.where(logs < np.inf, logs, -np.inf)

    def in_y(_: object, y: Doubles) -> Doubles:
        x, slopes = span.at(y)
        return np.asarray(logs_at(x)[1] + slopes)

    with np.errstate(all="ignore"):
        (y,), (scale,) = located(in_y, span.coarse[None])
        # Off the centre, so that a symmetric function's peak does not fall on an edge.
        reach = scale * _CORE * np.array([-1.03, 0.97])
        is_whole_line = np.isinf(span).all()
        centre, *edges = span.at(y + np.r_[0, reach if is_whole_line else reach.clip(-1.1, 1)])[0]
        floor = logs_at(np.array([centre])) - _FAINT
        coarse = span.at(span.coarse)[0]
        matters = coarse[(logs_at(coarse) > floor).any(axis=0)]

        def is_faint(x: Doubles, share: Doubles) -> Doubles:
            """Where each point stands for `share` times as much of the line as the core does."""
            return np.asarray((logs_at(x) + [[0], [1]] * np.log(share) <= floor).all(axis=0))

        lower, upper = (
            _side(float(centre), float(edge), end, matters, is_faint)
            for edge, end in zip(edges, span, strict=True)
        )
    return Frame(span, (lower, upper))


def _side(
    centre: float,
    edge: float,
    end: float,
    matters: Doubles,
    is_faint: Callable[[Doubles, Doubles], Doubles],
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
        # A tail starts at the first faint probe, rests on two before it, and is checked at the next.
        first = max(needed, 2, int(np.flatnonzero(~faint).max(initial=-1)) + 1)
        if first + 1 < len(faint):
            return side._replace(probes=tuple(probes[: first + 2].tolist()), is_faint=True)
    return side._replace(probes=tuple(probes.tolist()))
