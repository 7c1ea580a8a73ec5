"""A running estimate of the rounding error in an expression that is evaluated in doubles."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import (
    Array,
    arguments_of,
    compiled,
    tail_in,
    truth_of,
)
from symrob.calculus.doubles.expressions.ufuncs import as_double

_ROUNDING = 2.0**-52
_UNDERFLOW = 1e-305  # the error that this leaves
_NUDGE = 1024  # an operand is moved by this many times its error, so that the effect shows


def with_error(expression: sp.Expr, columns: dict[sp.Symbol, Array]) -> tuple[Array, Array]:
    """The values in doubles, and a running estimate of their rounding error."""
    shape = next(iter(columns.values())).shape
    if not expression.args or expression.is_number:
        values = columns.get(expression)
        values = np.full(shape, as_double(expression)) if values is None else values
        return values, np.abs(values) * _ROUNDING
    if expression.is_Add and (tail := tail_in(expression)) is not None:
        return with_error(tail, columns)
    if isinstance(expression, sp.Piecewise):
        with np.errstate(all="ignore"):
            holds = [
                np.broadcast_to(truth_of(pair.cond)(columns), shape) for pair in expression.args
            ]
        branches = [with_error(pair.expr, columns) for pair in expression.args]
        return tuple(np.select(holds, parts, np.nan) for parts in zip(*branches, strict=True))
    operands = [
        part for part in arguments_of(expression) if expression.is_Add or not part.is_Number
    ]
    if not operands or not all(isinstance(part, sp.Expr) for part in operands):
        return np.full(shape, np.nan), np.full(shape, np.nan)
    parts, errors = zip(*(with_error(part, columns) for part in operands), strict=True)
    with np.errstate(all="ignore"):
        if expression.is_Add:
            values, carried = sum(parts), sum(errors)
        else:
            step = _last_step(expression, tuple(operands))
            values, carried = step(*parts), 0
            for k, error in enumerate(errors):
                nudged = step(*parts[:k], parts[k] + _NUDGE * error, *parts[k + 1 :])
                carried += np.abs(nudged - values) / _NUDGE
        return values, carried + np.abs(values) * _ROUNDING + _UNDERFLOW


@lru_cache(maxsize=4096)
def _last_step(node: sp.Expr, operands: tuple[sp.Expr, ...]) -> Callable[..., Doubles]:
    """The node as a function of its operands."""
    slots = [sp.Dummy() for _ in operands]
    replacements = dict(zip(operands, slots, strict=True))
    return compiled(node.func(*(argument.xreplace(replacements) for argument in node.args)), slots)
