"""An expression at single rows of doubles, in balls whose precision rises until it is known."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.table import entry_of, sign_of
from symrob.calculus.doubles.expressions.walk import Arithmetic, Columns, truth
from symrob.inputs.expressions import RELATIONS
from symrob.time_limit import check_limit

Balls = NDArray[np.object_]

_PRECISIONS = (192, 768, 3072)  # in bits; the last narrows a ball around 0 below any double
_DOUBLE_BITS = 53
_BLOCK = 4096  # rows between two looks at the time limit
_SYMPY_COST = 200  # a value from SymPy takes as long as this many steps in balls
_SPARE_BITS = 16  # of a value from SymPy, which comes with no bound


@lru_cache(maxsize=256)
def steps_per_row(expression: sp.Expr) -> int:
    """The work that a row takes, in operations on balls."""
    nodes = {node for node in sp.preorder_traversal(expression) if node.free_symbols}
    slow = {f for f in nodes if f.is_Function and not (entry_of(f).ball or f.is_Piecewise)}
    return _SYMPY_COST * len(slow) + sum(max(len(node.args) - 1, 1) for node in nodes - slow)


def precisely(expression: sp.Expr, columns: Columns) -> Balls:
    """Its values to a double's digits, or nan. Each double stands for its shortest decimal."""
    rows, places = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    values = np.full(len(rows), arb.nan(), dtype=object)
    for start in range(0, len(rows), _BLOCK):
        pending = np.arange(start, min(start + _BLOCK, len(rows)))
        for bits in _PRECISIONS:
            check_limit()
            with LOCK, ctx.workprec(bits):
                found = _Balls(list(columns), rows[pending]).of(expression)
            known = np.array([x.rel_accuracy_bits() >= _DOUBLE_BITS for x in found])
            values[pending[known]] = found[known]
            pending, found = pending[~known], found[~known]
            if not len(pending):
                break
        values[pending] = [arb(0) if sign_of(x).is_zero() else arb.nan() for x in found]
    return values[places]


def _each(function: Callable[..., arb], *operands: Balls) -> Balls:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands))


class _Balls(Arithmetic[Balls]):
    """Expressions on some rows, at the working precision."""

    def __init__(self, symbols: Sequence[sp.Symbol], rows: Doubles) -> None:
        self._count = len(rows)
        self._columns = dict(zip(symbols, rows.T.tolist(), strict=True))
        self._known: dict[sp.Expr, Balls] = {}

    def of(self, node: sp.Expr) -> Balls:
        if node not in self._known:
            with np.errstate(all="ignore"):
                self._known[node] = super().of(node) if node.free_symbols else self.constant(node)
        return self._known[node]

    def symbol(self, node: sp.Symbol) -> Balls:
        return np.array([arb(repr(x)) for x in self._columns[node]], dtype=object)

    def constant(self, node: sp.Expr) -> Balls:
        return np.full(self._count, _constant(node), dtype=object)

    def sum(self, node: sp.Add) -> Balls:
        return reduce(np.add, map(self.of, node.args))

    def product(self, node: sp.Mul) -> Balls:
        return reduce(np.multiply, map(self.of, node.args))

    def power(self, node: sp.Pow) -> Balls:
        return self.of(node.base) ** (int(node.exp) if node.exp.is_Integer else self.of(node.exp))

    def function(self, node: sp.Expr) -> Balls:
        if on_balls := entry_of(node).ball:
            return _each(on_balls, *map(self.of, node.args))
        symbols = list(node.free_symbols)
        return _each(partial(_by_sympy, node, symbols), *map(self.of, symbols))

    def branches(self, node: sp.Piecewise) -> Balls:
        values = np.full(self._count, arb.nan(), dtype=object)
        for branch, condition in reversed(node.args):
            holds = truth(condition, self._compared)
            values = np.where(holds == 1, self.of(branch), np.where(holds == 0, values, arb.nan()))
        return values

    def _compared(self, relation: sp.Rel) -> Doubles:
        """1 or 0, or 1/2 where the precision cannot tell. What is undefined compares as false."""
        gaps = self.of(relation.lhs) - self.of(relation.rhs)
        signs = _each(sign_of, gaps).astype(float)
        undecided = np.isnan(signs) & ~np.isnan(gaps.astype(float))
        return np.where(undecided, 0.5, np.isin(signs, list(RELATIONS[relation.rel_op])))


def _constant(number: sp.Expr) -> arb:
    if number.is_Rational or number.is_Float:
        fraction = sp.Rational(number)
        return arb(fmpq(fraction.p, fraction.q))
    return _by_sympy(number, [])


def _by_sympy(node: sp.Expr, symbols: Sequence[sp.Symbol], *point: arb) -> arb:
    floats = (sp.Float(x.mid()._mpf_, precision=ctx.prec) for x in point)
    at = dict(zip(symbols, floats, strict=True))
    try:
        value = node.xreplace(at).evalf(ctx.dps)
    except ArithmeticError, TypeError, ValueError:
        return arb.nan()
    if value.is_Float:
        return arb(value) * arb(1, arb(2) ** (_SPARE_BITS - ctx.prec))
    if value.is_Rational:
        return _constant(value)
    return arb(float(value)) if value.is_Number else arb.nan()
