"""An expression at single rows of doubles, in balls whose precision rises until it is known."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.doubles import Doubles
from symrob.inputs.expressions import RELATIONS
from symrob.time_limit import check_limit

Balls = NDArray[np.object_]

_PRECISIONS = (192, 768, 3072)  # in bits
_DOUBLE_BITS = 53
_NEGLIGIBLE = 1e-300  # a ball around 0 that is narrower than this is 0
_BLOCK = 4096  # rows
_SYMPY_COST = 200  # a value from SymPy takes as long as this many steps in balls
_SPARE_BITS = 16  # of a value from SymPy, which comes with no bound


def _sign(x: arb) -> arb:
    if x > 0 or x < 0:
        return x.sgn()
    return arb(0) if x.rad() < _NEGLIGIBLE else arb.nan()


def _floor(x: arb) -> arb:
    return (x.upper() if x.rad() < _NEGLIGIBLE else x).floor()


def _heaviside(x: arb, at_zero: arb) -> arb:
    return at_zero if (sign := _sign(x)).is_zero() else (sign + 1) / 2


_ON_BALLS: dict[type[sp.Basic], Callable[..., arb]] = {
    sp.Abs: abs, sp.sign: _sign, sp.Heaviside: _heaviside,
    sp.Max: lambda *parts: reduce(arb.max, parts), sp.Min: lambda *parts: reduce(arb.min, parts),
    sp.floor: _floor, sp.ceiling: lambda x: -_floor(-x), sp.frac: lambda x: x - _floor(x),
    sp.Mod: lambda x, period: x - period * _floor(x / period),
    sp.exp: arb.exp, sp.log: arb.log,
    sp.sin: arb.sin, sp.cos: arb.cos, sp.tan: arb.tan, sp.cot: arb.cot, sp.sec: arb.sec,
    sp.csc: arb.csc, sp.sinc: arb.sinc, sp.asin: arb.asin, sp.acos: arb.acos, sp.atan: arb.atan,
    sp.sinh: arb.sinh, sp.cosh: arb.cosh, sp.tanh: arb.tanh, sp.coth: arb.coth, sp.sech: arb.sech,
    sp.csch: arb.csch, sp.asinh: arb.asinh, sp.acosh: arb.acosh, sp.atanh: arb.atanh,
    sp.gamma: arb.gamma, sp.loggamma: arb.lgamma, sp.factorial: lambda x: (x + 1).gamma(),
    sp.lowergamma: lambda s, x: x.gamma_lower(s), sp.uppergamma: lambda s, x: x.gamma_upper(s),
    sp.erf: arb.erf, sp.erfc: arb.erfc, sp.erfi: arb.erfi,
    sp.Ei: arb.ei, sp.expint: lambda order, x: x.expint(order), sp.Si: arb.si, sp.Ci: arb.ci,
}  # fmt: skip


@lru_cache(maxsize=256)
def steps_per_row(expression: sp.Expr) -> int:
    """The work that a row takes, in operations on balls."""
    return sum(
        _SYMPY_COST if _needs_sympy(node) else max(len(node.args) - 1, 1)
        for node in set(sp.preorder_traversal(expression))
        if node.free_symbols
    )


def _needs_sympy(node: sp.Basic) -> bool:
    return node.is_Function and node.func not in _ON_BALLS and not isinstance(node, sp.Piecewise)


def precisely(expression: sp.Expr, columns: Mapping[sp.Symbol, Doubles]) -> Balls:
    """Its values to a double's digits, or nan. Each double stands for its shortest decimal."""
    rows, places = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    values = np.full(len(rows), arb.nan(), dtype=object)
    for start in range(0, len(rows), _BLOCK):
        pending = np.arange(start, min(start + _BLOCK, len(rows)))
        for bits in _PRECISIONS:
            check_limit()
            with LOCK, ctx.workprec(bits):
                found = _Evaluation(list(columns), rows[pending]).of(expression)
            known = np.array([x.rel_accuracy_bits() >= _DOUBLE_BITS for x in found])
            values[pending[known]] = found[known]
            pending, found = pending[~known], found[~known]
            if not len(pending):
                break
        values[pending] = [arb(0) if _sign(x).is_zero() else arb.nan() for x in found]
    return values[places]


def _each(function: Callable[..., arb], *operands: Balls) -> Balls:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands))


class _Evaluation:
    """Of expressions on some rows, at the working precision."""

    def __init__(self, symbols: Sequence[sp.Symbol], rows: Doubles) -> None:
        self._count = len(rows)
        self._known: dict[sp.Basic, Balls] = {
            symbol: np.array([arb(repr(x)) for x in column], dtype=object)
            for symbol, column in zip(symbols, rows.T.tolist(), strict=True)
        }

    def of(self, node: sp.Expr) -> Balls:
        if node not in self._known:
            with np.errstate(all="ignore"):
                self._known[node] = self._computed(node)
        return self._known[node]

    def _computed(self, node: sp.Expr) -> Balls:
        if not node.free_symbols:
            return np.full(self._count, _constant(node), dtype=object)
        if isinstance(node, sp.Piecewise):
            return self._selected(node)
        if node.is_Add or node.is_Mul:
            return reduce(operator.add if node.is_Add else operator.mul, map(self.of, node.args))
        if node.is_Pow:
            return self.of(node.base) ** (
                int(node.exp) if node.exp.is_Integer else self.of(node.exp)
            )
        if node.func in _ON_BALLS:
            return _each(_ON_BALLS[node.func], *map(self.of, node.args))
        symbols = list(node.free_symbols)
        return _each(partial(_by_sympy, node, symbols), *map(self.of, symbols))

    def _selected(self, node: sp.Piecewise) -> Balls:
        values = np.full(self._count, arb.nan(), dtype=object)
        for branch, condition in reversed(node.args):
            truth = self._truth(condition)
            values = np.where(truth == 1, self.of(branch), np.where(truth == 0, values, arb.nan()))
        return values

    def _truth(self, condition: sp.Basic) -> Doubles:
        """1 or 0, or 1/2 where the precision cannot tell. What is undefined compares as false."""
        if isinstance(condition, sp.And | sp.Or):
            join = np.minimum if isinstance(condition, sp.And) else np.maximum
            return reduce(join, map(self._truth, condition.args))
        if not isinstance(condition, sp.Rel):
            return np.full(self._count, float(bool(condition)))
        gaps = self.of(condition.lhs) - self.of(condition.rhs)
        signs = _each(_sign, gaps).astype(float)
        undecided = np.isnan(signs) & ~np.isnan(gaps.astype(float))
        return np.where(undecided, 0.5, np.isin(signs, list(RELATIONS[condition.rel_op])))


def _constant(number: sp.Expr) -> arb:
    if number.is_Rational or number.is_Float:
        fraction = sp.Rational(number)
        return arb(fmpq(fraction.p, fraction.q))
    return _by_sympy(number, [])


def _by_sympy(node: sp.Expr, symbols: Sequence[sp.Symbol], *point: arb) -> arb:
    at = {
        s: sp.Float(x.mid()._mpf_, precision=ctx.prec) for s, x in zip(symbols, point, strict=True)
    }
    try:
        value = node.xreplace(at).evalf(ctx.dps)
    except (ArithmeticError, TypeError, ValueError):
        return arb.nan()
    if value.is_Float:
        return arb(value) * arb(1, arb(2) ** (_SPARE_BITS - ctx.prec))
    return (
        _constant(value) if value.is_Rational else arb(float(value) if value.is_Number else "nan")
    )
