"""What an expression's form tells of how it fares in doubles."""

from functools import lru_cache

import sympy as sp

from symrob.calculus.doubles.expressions.table import as_double, entry_of

_MODERATE = 1e30  # ten factors up to this size, or down to its reciprocal, stay within range
STEEP_POWER = 8  # a higher one may take a moderate number out of range


def may_recover(node: sp.Expr) -> bool:
    """Whether it may be within the range of doubles where a part of it is not."""
    if node.is_Mul:
        return sum(map(is_steep, node.args)) > 1
    return bool(node.is_Pow and not node.exp.is_Integer and is_steep(node.base))


@lru_cache(maxsize=4096)
def is_steep(node: sp.Basic) -> bool:
    """Whether it may leave the range of doubles where its symbols are moderate."""
    if isinstance(node, sp.Expr) and node.is_number:
        return node != 0 and not 1 / _MODERATE < abs(as_double(node)) < _MODERATE
    if node.is_Pow and not (node.exp.is_Number and abs(node.exp) <= STEEP_POWER):
        return True
    if isinstance(node, sp.Piecewise):
        return any(is_steep(pair.expr) for pair in node.args)
    if node.is_Add and (tail := tail_in(node)) is not None:
        return is_steep(tail)
    if node.is_Mul and len(node.args) > STEEP_POWER:
        return True
    if node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, sp.Abs):
        return any(map(is_steep, node.args))
    return entry_of(node).logs is not None


def tail_in(total: sp.Expr) -> sp.Expr | None:
    """k ± k erf(x), k ± k tanh(x) or k - k/(1 + exp(x)), so that its tail keeps its digits."""
    constant, rest = total.as_coeff_Add()
    factor, function = rest.as_coeff_Mul()
    if factor == -constant and function.is_Pow and function.exp == -1:
        one, odds = function.base.as_coeff_Add()
        if one == 1 and isinstance(odds, sp.exp):
            return _logistic(constant, odds.exp)
    if not (isinstance(function, sp.erf | sp.tanh) and abs(factor) == abs(constant)):
        return None
    x = -factor / constant * function.args[0]
    if isinstance(function, sp.tanh):
        return _logistic(2 * constant, -2 * x)
    tail = sp.erfc(x, evaluate=False)
    return tail if constant == 1 else sp.Mul(constant, tail, evaluate=False)


def _logistic(height: sp.Expr, x: sp.Expr) -> sp.Expr:
    return sp.Mul(height, 1 / (1 + sp.exp(-x, evaluate=False)), evaluate=False)
