"""Roots and integrals of many functions at once, in doubles: one function to each row.

SciPy finds the roots as in Chandrupatla (1997), and the integrals as in Takahasi and Mori (1974).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles

Rows = NDArray[np.intp]
Family = Callable[[Doubles, Rows], Doubles]  # (x, rows) -> each row's function at its x

# Positions between two landmarks, as log odds. They crowd towards both, a factor of 1.6 at a time.
_LOG_ODDS = np.linspace(-14, 14, 57)
_TOLERANCE = 1e-12  # of an integral, so that a result keeps the ten digits that a check compares
_MAX_ITERATIONS = 70  # enough for bisection alone to reach the tolerances of a root
_HUGE = 1e300  # stands for an infinite value, which SciPy's search cannot take
_MAX_LEVEL = 7  # of tanh-sinh quadrature: about 2,000 points


def rising_root(f: Family, lower: Doubles, upper: Doubles) -> Doubles:
    """Where each function turns positive. The ends may be infinite or singular."""
    from scipy.optimize.elementwise import find_root

    def at_share(share: Doubles, rows: Rows) -> Doubles:
        # An end counts for its sign alone, which makes the first steps bisections.
        values, inner = np.where(share > 0.5, _HUGE, -_HUGE), (share > 0) & (share < 1)
        if len(rows := rows[inner]):
            values[inner] = f(_position(share[inner], lower[rows], upper[rows]), rows)
        return np.clip(values, -_HUGE, _HUGE)

    rows, tolerances = np.arange(len(lower)), {"xrtol": 2.0**-46, "xatol": 1e-18}
    ends = np.zeros(len(lower)), 1.0
    found = find_root(at_share, ends, args=(rows,), tolerances=tolerances, maxiter=_MAX_ITERATIONS)
    return np.where(found.success, _position(found.x, lower, upper), np.nan)


def _position(share: Doubles, lower: Doubles, upper: Doubles) -> Doubles:
    """A rising map of (0, 1) onto (lower, upper)."""
    odds = share / (1 - share)
    above = np.where(np.isinf(upper), lower + odds, lower + share * (upper - lower))
    return np.where(np.isinf(lower), np.where(np.isinf(upper), odds, upper) - 1 / odds, above)


def sign_changes(f: Family, edges: Doubles) -> tuple[Doubles, Doubles]:
    """Each function's first sign and its roots, padded with nan, as a grid shows them.

    A row of `edges` holds the two ends and, in order, the landmarks between them.
    """
    shares = 1 / (1 + np.exp(-_LOG_ODDS))
    grid = _position(shares, edges[:, :-1, None], edges[:, 1:, None]).reshape(len(edges), -1)
    signs = np.nan_to_num(np.sign(f(grid, np.arange(len(edges))[:, None])))
    signs[(grid <= edges[:, :1]) | (grid >= edges[:, -1:])] = 0
    # Values that underflow to 0 have no sign to show, so the last one seen stands for them.
    seen = np.maximum.accumulate(np.where(signs != 0, np.arange(signs.shape[1]), 0), axis=1)
    changes = np.take_along_axis(signs, seen, axis=1)[:, :-1] * signs[:, 1:] < 0
    rows, places = np.nonzero(changes)
    roots, turns = np.full((len(edges), changes.sum(axis=1).max()), np.nan), signs[rows, places + 1]
    if len(rows):
        before, after = grid[rows, seen[rows, places]], grid[rows, places + 1]
        found = rising_root(lambda x, k: turns[k] * f(x, rows[k]), before, after)
        roots[rows, np.cumsum(changes, axis=1)[rows, places] - 1] = found
    return signs[np.arange(len(edges)), (signs != 0).argmax(axis=1)], roots


def integrals(f: Family, edges: Doubles) -> Doubles:
    """Each function's integral across its `edges`, or nan where that does not converge."""
    from scipy.integrate import tanhsinh

    found = tanhsinh(
        lambda x, rows: f(x, rows.astype(np.intp)).copy(),  # SciPy writes into it
        edges[:, :-1],
        edges[:, 1:],
        args=(np.arange(len(edges))[:, None],),
        atol=1e-300,
        rtol=_TOLERANCE,
        minlevel=3,
        maxlevel=_MAX_LEVEL,
    )
    parts, errors = (np.where(np.diff(edges) > 0, x, 0) for x in (found.integral, found.error))
    converged = errors.sum(axis=1) <= 100 * _TOLERANCE * np.abs(parts).sum(axis=1)
    return np.where(converged, parts.sum(axis=1), np.nan)
