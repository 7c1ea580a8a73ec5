"""What lies beyond the last panel, and next to a pole: a power law, which may diverge."""

import numpy as np

from symrob.calculus.box.cubature.panels import ROUNDING, Sums
from symrob.calculus.doubles import Doubles, Flags

STRIDE = 3.0  # between the points of a tail, in the logarithm of the distance
TAIL_POINTS = np.array([-2, -1, 0]) * STRIDE
POLE_POINTS = np.array([1e4, 1e2, 1.0])  # distances from a pole
_LEVEL = 0.01  # a slope within this of 0 may be on its way there
_EXPLOSIVE = 3.0  # a slope that no oscillating factor brings about
_VAST = 1e10  # beside a logarithm of this size, the scans do not resolve a peak
_GARBLED = 0.01  # values with this relative error tell nothing of a slope


def may_matter(logs: Doubles, negligible: Doubles) -> Flags:
    """Whether rough values at the `TAIL_POINTS` fail to show a tail that is small and falling."""
    is_falling = logs[:, 2] - logs[:, 0] < -STRIDE
    return (logs[:, 2] > -np.inf) & ~(is_falling & (logs[:, 2] < negligible))


def is_garbled(tail: Sums) -> Flags:
    sizes = np.where(np.isfinite(tail.logs), np.abs(tail.logs), 0)
    return ((tail.errors >= _GARBLED) | (sizes > _VAST)).any(axis=1)


def remainders(tail: Sums) -> Sums:
    """The integrals beyond the `TAIL_POINTS`, from the density there per unit of log distance."""
    near, far = (np.diff(tail.logs) / STRIDE).T
    errors = tail.errors.max(axis=1)
    noise = (2 * errors + 64 * ROUNDING * (np.abs(tail.logs[:, 2]) + STRIDE)) / STRIDE
    levels_off = (np.minimum(near, far) > -_LEVEL) & (far + np.maximum(far - near, 0) > -noise)
    is_clear, explodes = ~is_garbled(tail), far > _EXPLOSIVE + noise
    diverges = np.where(is_clear, levels_off | explodes, explodes & (near > _EXPLOSIVE + noise))
    diverges &= (is_clear & np.isfinite(tail.logs).all(axis=1)) | (tail.logs[:, 2] > 0)
    diverges |= tail.logs[:, 2] == np.inf
    rate = np.fmax(-far, noise)
    # A slope that drifts, as that of 1 / (x log² x) does, goes on so over the length 1 / rate.
    drift = (np.abs(far - near) + noise) / rate * (1 + 4 / (rate * STRIDE))
    turn = np.abs(tail.values[:, 2] - tail.values[:, 1]) * (1 + 1 / (rate * STRIDE))
    rate = np.where(is_clear, rate, 1.0)
    logs = np.where(diverges, np.inf, tail.logs[:, 2] - np.log(rate))
    error = np.fmin(drift + turn + errors, np.where(far < -_EXPLOSIVE, 1, 1e3))
    return Sums(tail.values[:, 2], error, np.where(np.isnan(logs), -np.inf, logs))


def is_divergent_pole(logs: Doubles) -> Flags:
    """Whether the values at the `POLE_POINTS` grow as fast as 1 / distance."""
    far, near = (np.diff(logs) / -np.diff(np.log(POLE_POINTS))).T
    is_power = far < 3 * near  # On a smooth slope, however steep, `far` is a hundred times `near`.
    return is_power & (far > 0.9) & (near > 0.999) & (np.abs(logs[:, 2]) < 1e13)
