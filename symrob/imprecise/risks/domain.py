"""Where to look for a parameter: the values for which a loss is real, and trial points there."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.imprecise.risks.envelopes import Columns, Symbols
from symrob.inputs.columns import Floats

# One for each power of ten that a scale or a rate is likely to have.
_MAGNITUDES = 10.0 ** np.arange(-24, 25)
# These narrow a power of ten down to the last digit of a double.
_HALVINGS = 60
# On a line: trials for each column, both at its quantiles and evenly across its range.
_PER_COLUMN = 61
# With three parameters or more, a full grid would have thousands of points.
_DRAWN = 200


def _radicands(loss: sp.Expr) -> Iterator[sp.Expr]:
    """The expressions that must not be negative."""
    for node in sp.preorder_traversal(loss):
        if isinstance(node, sp.log | sp.loggamma) or (node.is_Pow and not node.exp.is_integer):
            yield node.args[0]
        elif isinstance(node, sp.asin | sp.acos | sp.atanh):
            yield 1 - node.args[0] ** 2
        elif isinstance(node, sp.acosh):
            yield node.args[0] - 1


def domain_of(
    loss: sp.Expr, parameter: sp.Symbol, declared: Floats, data: Symbols, samples: list[Columns]
) -> tuple[Floats, bool]:
    """Where, within its declared range, the loss is real for one of these samples of the data.

    It gives the closed hull, and whether that is one interval which is the same for all the data.
    """
    radicands = [
        compiled(radicand, [*data, parameter])
        for radicand in set(_radicands(loss))
        if radicand.free_symbols - set(data) == {parameter} and not radicand.is_nonnegative
    ]
    # A branch of a Piecewise need not be real where another one applies, so the whole is asked.
    alone = loss.free_symbols - set(data) == {parameter}
    if not radicands or (loss.has(sp.Piecewise) and not alone):
        return declared, True
    whole = compiled(loss, [*data, parameter]) if loss.has(sp.Piecewise) else None

    def is_real(*values: Floats | float) -> bool:
        negative = np.any([f(*values) < 0 for f in radicands], axis=0)
        return not (negative & ~np.isfinite(whole(*values)) if whole else negative).any()

    def real_for(value: float) -> list[bool]:
        return [is_real(*sample, value) for sample in samples]

    def last_real(inside: float, outside: float) -> float:
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if any(real_for(middle)) else (inside, middle)
        return inside

    extremes = [end(column) for sample in samples for column in sample for end in (np.min, np.max)]
    grid = np.unique(np.r_[-_MAGNITUDES, 0, _MAGNITUDES, extremes].clip(*declared))
    real = np.array([real_for(value) for value in grid])
    if not len(inside := np.flatnonzero(real.any(axis=1))):
        return declared, False
    first, last = inside[[0, -1]]
    lower = last_real(grid[first], grid[first - 1]) if first else declared[0]
    upper = last_real(grid[last], grid[last + 1]) if last + 1 < len(grid) else declared[1]
    return np.array([lower, upper]), bool(real[first : last + 1].all())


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
    parts += [limits[0] + _MAGNITUDES, limits[1] - _MAGNITUDES]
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
