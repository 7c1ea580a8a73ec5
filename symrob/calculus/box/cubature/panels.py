"""Adaptive Gauss–Kronrod quadrature of many functions at once, in logarithms.

The error of a panel is estimated by null rules (Berntsen and Espelid, 1991), one of which is the
difference between the rules of Gauss and Kronrod. Two more points, at the very ends, show a step
that lies beyond the outermost nodes.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.elementwise import Rows

ROUNDING = 2.0**-51  # of a value that comes from a logarithm, for each unit of the logarithm
_GAUSS = 15  # nodes, to which Kronrod's rule adds 16. Fewer or more were slower.
_NUDGE = 1e-9  # of a panel: how far inside its ends the outer points are, to be clear of a cut
_MAX_ROUNDS = 48  # of halving, by which a panel is as narrow as doubles allow
_MAX_PANELS = 400  # in a row
_NOISY = 1e-4  # a relative error below this that halving does not shrink is due to rounding
_UNSURE = 3  # a margin on an error that is due to rounding, which null rules only sample
_SPAN = 30.0  # about the length of all of a row's panels, over which its error is shared


class Sums(NamedTuple):
    """Integrals (values ± errors) exp(logs), where exp(logs) is that of the absolute value.

    `logs` is -inf for 0, and inf where the integral diverges.
    """

    values: Doubles
    errors: Doubles
    logs: Doubles

    @classmethod
    def added(cls, parts: Sums, rows: Rows, count: int) -> Sums:
        top = np.full(count, -np.inf)
        np.maximum.at(top, rows, parts.logs)
        sizes = np.nan_to_num(np.exp(parts.logs - top[rows]))
        size = np.maximum(np.bincount(rows, sizes, count), 1)
        values, errors = (np.bincount(rows, sizes * x, count) / size for x in parts[:2])
        return cls(values, errors, top + np.log(size))


# (rows, a line of points for each, the logarithm of an error that does not matter) -> values
type Integrand = Callable[[Rows, Doubles, Doubles], Sums]


class Panels(NamedTuple):
    """Intervals from an anchor, in either direction. The nodes of a graded one crowd to its anchor.

    That is the substitution u = v², which removes a square root or its reciprocal there.
    """

    rows: Rows
    anchors: Doubles
    lengths: Doubles
    is_graded: Flags

    def halves(self, chosen: Flags) -> Panels:
        rows, anchors = self.rows[chosen], self.anchors[chosen]
        lengths, is_graded = self.lengths[chosen], self.is_graded[chosen]
        first = lengths / np.where(is_graded, 4, 2)
        return Panels(
            np.tile(rows, 2),
            np.r_[anchors, anchors + first],
            np.r_[first, lengths - first],
            np.append(is_graded, np.zeros(len(rows), bool)),
        )


@cache
def _rule() -> tuple[Doubles, Doubles]:
    """Nodes on (0, 1). Columns of weights: Kronrod's, two null rules, and a check at each end."""
    n, (x, w) = _GAUSS, legendre.leggauss(2 * _GAUSS + 2)
    basis = legendre.legvander(x, n + 1)
    # The new nodes are the roots of Stieltjes's polynomial, which is orthogonal under P_n.
    moments = (basis[:, : n + 1] * (w * basis[:, n])[:, None]).T @ basis
    stieltjes = np.r_[np.linalg.solve(moments[:, :-1], -moments[:, -1]), 1]
    nodes = np.sort(np.r_[legendre.leggauss(n)[0], legendre.legroots(stieltjes).real])
    coefficients = np.linalg.inv(legendre.legvander(nodes, 2 * n))
    gauss_x, gauss_w = legendre.leggauss(n)
    miss = abs(gauss_w @ legendre.legvander(gauss_x, 2 * n)[:, -1]) / 2
    ends = np.array([-1, 1]) * (1 - 2 * _NUDGE)
    weights, blind = np.zeros((2 * n + 3, 5)), (1 + nodes[0]) / 2
    weights[1:-1, :3] = coefficients[[0, -1, -2]].T * [1, miss, miss]
    weights[1:-1, 3:] = (legendre.legvander(ends, 2 * n) @ coefficients).T * blind
    weights[0, 3] = weights[-1, 4] = -blind
    return (np.r_[ends[0], nodes, ends[1]] + 1) / 2, weights


def _applied(f: Integrand, of_sizes: bool, panels: Panels, floors: Doubles) -> tuple[Sums, Doubles]:
    """Each panel's integral, with the errors of f alone, and the relative error of the rule."""
    nodes, weights = _rule()
    is_graded, stretch = panels.is_graded[:, None], np.zeros(())
    if is_graded.any():
        off_anchor = np.maximum(nodes, nodes[1])
        nodes = np.where(is_graded, off_anchor**2, nodes)
        stretch = np.where(is_graded, np.log(2 * off_anchor), 0)
    points = panels.anchors[:, None] + panels.lengths[:, None] * nodes
    values, errors, logs = f(panels.rows, points, floors[panels.rows])
    logs = logs + stretch
    top = logs.max(axis=1)
    sizes = np.exp(logs - np.where(np.isfinite(top), top, 0)[:, None])
    sizes[~np.isfinite(top)] = 0
    sums = np.stack([values * sizes, sizes][: 1 + of_sizes]) @ weights
    sums[:, panels.is_graded, 3] = 0
    misses = (np.hypot(sums[..., 1], sums[..., 2]) + np.abs(sums[..., 3:]).sum(axis=2)).max(axis=0)
    # The ends have no weight, but where only they have any size, that is all that is known.
    size = np.maximum(sizes @ weights[:, 0], np.maximum(misses, 1e-300))
    carried = (errors * sizes) @ weights[:, 0] if np.ndim(errors) else errors * size
    logs = top + np.log(size * np.abs(panels.lengths))
    return Sums(
        sums[0, :, 0] / size, carried / size, np.where(top == np.inf, top, logs)
    ), misses / size


def integrated(
    f: Integrand,
    panels: Panels,
    guesses: Doubles,
    floors: Doubles,
    tolerance: float,
    of_sizes: bool,
) -> Sums:
    """Each row's integral, to the relative tolerance or to an error of exp(floors).

    `guesses` are rough logarithms of the integrals. With `of_sizes`, the errors are also those of
    the integrals of the absolute values.
    """
    count = len(floors)

    def harmless(logs: Doubles) -> Doubles:
        return np.maximum(floors, logs + np.log(tolerance)) - np.log(_SPAN)

    parts, misses = _applied(f, of_sizes, panels, harmless(guesses - np.log(_SPAN)))
    is_noisy = np.zeros(len(misses), bool)
    for rounds_left in range(_MAX_ROUNDS, -1, -1):
        rows = panels.rows
        total = Sums.added(parts._replace(errors=parts.errors + misses), rows, count)
        allowed = np.maximum(tolerance + ROUNDING * np.abs(total.logs), np.exp(floors - total.logs))
        shares = misses * np.exp(parts.logs - total.logs[rows])
        shares[is_noisy | (misses < parts.errors)] = 0
        sizes = np.bincount(rows, minlength=count)
        is_open = (np.bincount(rows, shares, count) > allowed) & (sizes < _MAX_PANELS)
        chosen = is_open[rows] & (shares > (allowed / sizes)[rows] / 2)
        chosen &= np.abs(panels.lengths) > 1e3 * ROUNDING * np.abs(panels.anchors)
        if not (rounds_left and chosen.any()):
            break
        halves = panels.halves(chosen)
        new, new_misses = _applied(f, of_sizes, halves, harmless(total.logs))
        # Rounding errors are spread over both halves, where a singularity lies in one of them.
        before = np.log(misses[chosen]) + parts.logs[chosen]
        after = (np.log(new_misses) + new.logs).reshape(2, -1)
        is_stuck = after.min(axis=0) > before - np.log(8)
        is_stuck |= panels.is_graded[chosen] & (after[0] > before)  # They grow towards a pole.
        is_stuck = np.tile(is_stuck & (misses[chosen] < _NOISY), 2)
        new_misses[is_stuck] *= _UNSURE
        kept = ~chosen
        panels = Panels._make(np.r_[old[kept], x] for old, x in zip(panels, halves, strict=True))
        parts = Sums._make(np.r_[old[kept], x] for old, x in zip(parts, new, strict=True))
        misses, is_noisy = np.r_[misses[kept], new_misses], np.r_[is_noisy[kept], is_stuck]
    return total
