"""The values of a parameter for which a loss is real, such as a rate's under a logarithm."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.inputs.columns import Floats

# One for each power of ten that a scale or a rate is likely to have.
MAGNITUDES = 10.0 ** np.arange(-24, 25)
# These narrow a power of ten down to the last digit of a double.
_HALVINGS = 60


class Domain(NamedTuple):
    """Its closed hull, and whether it is one interval that is the same for all the data."""

    lower: float
    upper: float
    is_fixed: bool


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
    loss: sp.Expr,
    parameter: sp.Symbol,
    declared: Floats,
    data: Sequence[sp.Symbol],
    samples: Sequence[Sequence[Floats]],
) -> Domain:
    """Where, within its declared range, the loss is real for one of these samples of the data."""
    radicands = [
        compiled(radicand, [*data, parameter])
        for radicand in set(_radicands(loss))
        if radicand.free_symbols - set(data) == {parameter} and not radicand.is_nonnegative
    ]
    # A branch of a Piecewise need not be real where another one applies, so the whole is asked.
    alone = loss.free_symbols - set(data) == {parameter}
    if not radicands or (loss.has(sp.Piecewise) and not alone):
        return Domain(declared[0], declared[1], True)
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
    grid = np.unique(np.r_[-MAGNITUDES, 0, MAGNITUDES, extremes].clip(*declared))
    real = np.array([real_for(value) for value in grid])
    if not len(inside := np.flatnonzero(real.any(axis=1))):
        return Domain(declared[0], declared[1], False)
    first, last = inside[[0, -1]]
    return Domain(
        last_real(grid[first], grid[first - 1]) if first else declared[0],
        last_real(grid[last], grid[last + 1]) if last + 1 < len(grid) else declared[1],
        bool(real[first : last + 1].all()),
    )
