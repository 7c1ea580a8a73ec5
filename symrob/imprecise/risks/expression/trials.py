"""Where to look for the minimum of a loss of which only the data and the domain are known."""

from itertools import product

import numpy as np

from symrob.imprecise.risks.expression.domain import MAGNITUDES
from symrob.inputs.columns import Floats

# On a line: trials for each column, both at its quantiles and evenly across its range.
_PER_COLUMN = 61
# With three parameters or more, a full grid would have thousands of points.
_DRAWN = 200


def trial_points(columns: list[Floats], limits: Floats) -> Floats:
    """One point in each row, strictly within the limits. `columns` hold finite values of data."""
    points = _on_line(columns, limits[0]) if len(limits) == 1 else _in_space(columns, limits)
    return points[((points > limits[:, 0]) & (points < limits[:, 1])).all(axis=1)]


def _on_line(columns: list[Floats], limits: Floats) -> Floats:
    powers = np.geomspace(1e-4, 1e4, 9)
    parts = [-powers, powers, np.zeros(1)]
    parts += [np.quantile(x, np.linspace(0, 1, _PER_COLUMN)) for x in columns]
    parts += [np.linspace(x.min(), x.max(), _PER_COLUMN) for x in columns]
    # A scale or a rate may be at any distance from the end of its range.
    parts += [limits[0] + MAGNITUDES, limits[1] - MAGNITUDES]
    if np.isfinite(limits).all():
        parts.append(np.linspace(limits[0], limits[1], 21))
    return np.unique(np.concatenate(parts))[:, None]


def _in_space(columns: list[Floats], limits: Floats) -> Floats:
    values = [0.0, 1.0, -1.0]
    values += [value for x in columns for value in (*np.quantile(x, [0.1, 0.5, 0.9]), x.std())]
    if np.isfinite(limits).any():
        # Shares, variances and rates.
        spreads = [x.std() or 1 for x in columns]
        values += [0.1, 0.3, *np.square(spreads), *np.reciprocal(spreads, dtype=float)]
    if (count := len(limits)) == 2:
        return np.array(list(product(values, repeat=2)))
    drawn = np.random.default_rng(0).choice(values, (_DRAWN, count))
    return np.r_[np.zeros((1, count)), np.ones((1, count)), drawn]
