"""A running estimate of the rounding error in an expression that is evaluated in doubles.

Each step passes on its operands' errors and adds its own, as in Wilkinson's running error analysis.
"""

from collections.abc import Callable
from functools import lru_cache, reduce

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled, holds, selected
from symrob.calculus.doubles.expressions.stability import tail_in
from symrob.calculus.doubles.expressions.table import as_double
from symrob.calculus.doubles.expressions.walk import Arithmetic, Columns, arguments_of

WithError = tuple[Doubles, Doubles]

_ROUNDING = 2.0**-52  # of one step, relative to its result
_UNDERFLOW = 1e-305  # the error that this leaves
_NUDGE = 1024  # an operand is moved by this many times its error, so that the effect shows


def with_error(expression: sp.Expr, columns: Columns) -> WithError:
    """The values in doubles, and an estimate of their rounding error."""
    with np.errstate(all="ignore"):
        found = _Errors(columns).of(expression)
    values, errors, *_ = np.broadcast_arrays(*found, *columns.values())
    return values, errors


class _Errors(Arithmetic[WithError]):
    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def symbol(self, node: sp.Symbol) -> WithError:
        values = self._columns.get(node, np.array(np.nan))
        return values, np.abs(values) * _ROUNDING

    def constant(self, node: sp.Expr) -> WithError:
        value = np.array(as_double(node))
        return value, np.abs(value) * _ROUNDING

    def sum(self, node: sp.Add) -> WithError:
        if (tail := tail_in(node)) is not None:
            return self.of(tail)
        terms, errors = zip(*map(self.of, node.args), strict=True)
        return _rounded(reduce(np.add, terms), reduce(np.add, errors))

    def branches(self, node: sp.Piecewise) -> WithError:
        conditions = [holds(pair.cond, self._columns) for pair in node.args]
        values, errors = zip(*(self.of(pair.expr) for pair in node.args), strict=True)
        return selected(conditions, values), selected(conditions, errors)

    def function(self, node: sp.Expr) -> WithError:
        operands = tuple(part for part in arguments_of(node) if not part.is_Number)
        if not operands or not all(isinstance(part, sp.Expr) for part in operands):
            return np.array(np.nan), np.array(np.nan)
        parts, errors = zip(*map(self.of, operands), strict=True)
        step = _last_step(node, operands)
        values, carried = step(*parts), np.zeros(())
        for k, error in enumerate(errors):
            nudged = step(*parts[:k], parts[k] + _NUDGE * error, *parts[k + 1 :])
            carried = carried + np.abs(nudged - values) / _NUDGE
        return _rounded(values, carried)

    product = power = function


def _rounded(values: Doubles, carried: Doubles) -> WithError:
    return values, carried + np.abs(values) * _ROUNDING + _UNDERFLOW


@lru_cache(maxsize=4096)
def _last_step(node: sp.Expr, operands: tuple[sp.Expr, ...]) -> Callable[..., Doubles]:
    """The node as a function of its operands."""
    slots = [sp.Dummy() for _ in operands]
    replacements = dict(zip(operands, slots, strict=True))
    return compiled(node.func(*(argument.xreplace(replacements) for argument in node.args)), slots)
