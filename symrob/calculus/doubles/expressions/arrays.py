"""SymPy expressions on arrays of doubles. A step that overflows is taken again in logarithms."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.ufuncs import (
    IN_LOGS,
    Logs,
    as_double,
    hypergeometric,
    point_by_point,
    ufunc,
)
from symrob.errors import InputError
from symrob.inputs.expressions import as_relations

Array = Any
Columns = dict[sp.Symbol, Doubles]
Direct = Callable[[Columns], Doubles]
InLogs = Callable[[Columns], Logs]

_TINY = 1e-290  # below this, a double may have lost digits to underflow
_MODERATE = 1e30  # ten factors up to this size, or down to its reciprocal, stay within range
_STEEP_POWER = 8  # a higher one may take a moderate number out of range
_SWITCHES = (sp.Piecewise, sp.Heaviside, sp.Max, sp.Min)
_ONE = np.ones(())
_RELATIONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": lambda left, right: (left < right) | (left > right),
}  # fmt: skip


def compiled(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Callable[..., Array]:
    """A function that broadcasts one array for each symbol. It is nan where undefined."""
    direct = _direct(expression)

    def evaluate(*arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            return _spread(direct(_columns(symbols, arrays)), arrays)

    return evaluate


def compiled_in_logs(
    expression: sp.Expr, symbols: Sequence[sp.Symbol]
) -> Callable[..., tuple[Array, Array]]:
    """As `compiled`, but giving the sign and the logarithm of the size: 1e-600 is no trouble."""
    in_logs = _in_logs(expression)

    def evaluate(*arrays: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            signs, logs = in_logs(_columns(symbols, arrays))
        return _spread(signs, arrays), _spread(logs, arrays)

    return evaluate


def rescaled(signs: Array, logs: Array) -> tuple[Array, float]:
    """(values, log of their unit), with the largest finite value at 1."""
    finite = logs[np.isfinite(logs)]
    top = float(finite.max()) if len(finite) else 0.0
    with np.errstate(all="ignore"):
        return signs * np.exp(logs - top), top


def _columns(symbols: Sequence[sp.Symbol], arrays: Sequence[Array]) -> Columns:
    return {s: np.asarray(array, dtype=float) for s, array in zip(symbols, arrays, strict=True)}


def _spread(values: Doubles, arrays: Sequence[Array]) -> Doubles:
    return np.broadcast_to(values, np.broadcast_shapes(*map(np.shape, arrays)))


def arguments_of(node: sp.Basic) -> list[sp.Expr]:
    """With the lists of a hypergeometric function run together."""
    return [
        part
        for argument in node.args
        for part in (arguments_of(argument) if isinstance(argument, sp.Tuple) else [argument])
    ]


# Values


@lru_cache(maxsize=4096)
def _direct(node: sp.Expr) -> Direct:
    """Its values, mended wherever a part of it is out of range though the whole need not be."""
    plain = _plain(node)
    if node.is_number or not _may_recover(node):
        return plain
    in_logs = cache(lambda: _combined_in_logs(node))

    def evaluate(columns: Columns) -> Doubles:
        values = plain(columns)
        if (lost := _out_of_range(values)) is None:
            return values
        signs, logs = in_logs()(_at(lost, node, columns))
        return _mended(values, lost, signs * np.exp(logs))

    return evaluate


def _may_recover(node: sp.Expr) -> bool:
    if node.is_Mul:
        return sum(map(_is_steep, node.args)) > 1
    return bool(node.is_Pow and not node.exp.is_Integer and _is_steep(node.base))


@lru_cache(maxsize=4096)
def _is_steep(node: sp.Basic) -> bool:
    """Whether it may leave the range of doubles where its symbols are moderate."""
    if isinstance(node, sp.Expr) and node.is_number:
        return node != 0 and not 1 / _MODERATE < abs(as_double(node)) < _MODERATE
    if node.is_Pow and not (node.exp.is_Number and abs(node.exp) <= _STEEP_POWER):
        return True
    if isinstance(node, sp.Piecewise):
        return any(_is_steep(pair.expr) for pair in node.args)
    if node.is_Add and (tail := tail_in(node)) is not None:
        return _is_steep(tail)
    if node.is_Mul and len(node.args) > _STEEP_POWER:
        return True
    if node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, sp.Abs):
        return any(map(_is_steep, node.args))
    return node.func in IN_LOGS


def _out_of_range(values: Doubles) -> NDArray[np.bool_] | None:
    sizes = np.abs(values)
    if not sizes.size or (sizes.min() > _TINY and sizes.max() < np.inf):
        return None
    return ~((sizes > _TINY) & (sizes < np.inf))


def _at(chosen: NDArray[np.bool_], node: sp.Expr, columns: Columns) -> Columns:
    return {s: np.broadcast_to(columns[s], chosen.shape)[chosen] for s in node.free_symbols}


def _mended(values: Doubles, lost: NDArray[np.bool_], better: Doubles) -> Doubles:
    values = np.array(np.broadcast_to(values, lost.shape))
    values[lost] = np.where(np.isnan(better), values[lost], better)
    return values


def _plain(node: sp.Expr) -> Direct:
    if node.is_Symbol:
        return operator.itemgetter(node)
    if node.is_number:
        constant = np.array(as_double(node))
        return lambda _: constant
    if node.is_Add:
        return _sum(node)
    if node.is_Mul:
        return _product(node)
    if node.is_Pow:
        return _power(node)
    if isinstance(node, sp.Piecewise):
        pairs = [(truth_of(pair.cond), _direct(pair.expr)) for pair in node.args]
        return lambda columns: _selected([(holds(columns), f(columns)) for holds, f in pairs])
    if isinstance(node, sp.log) and len(node.args) == 1:
        return _logarithm(node.args[0])
    function, arguments = _function(node), [_direct(part) for part in arguments_of(node)]
    return lambda columns: function(*(argument(columns) for argument in arguments))


def _function(node: sp.Expr) -> Callable[..., Doubles]:
    if isinstance(node, sp.hyper):
        return hypergeometric(len(node.ap), len(node.bq))
    if isinstance(node, sp.meijerg):
        ends = np.cumsum([0, *map(len, (node.an, node.aother, node.bm, node.bother))])
        return point_by_point(
            lambda *given: sp.meijerg(*(given[ends[k] : ends[k + 1]] for k in range(4)), given[-1]),
            "meijerg",
        )
    if not isinstance(node, sp.Function | sp.Max | sp.Min):
        raise InputError(f"{node} cannot be evaluated on arrays. Write it out in functions.")
    return ufunc(node.func)


def _selected(pairs: list[tuple[NDArray[np.bool_], Doubles]]) -> Doubles:
    values = np.array(np.nan)
    for holds, branch in reversed(pairs):
        values = branch if np.ndim(holds) == 0 and holds else np.where(holds, branch, values)
    return values


def truth_of(condition: Boolean) -> Callable[[Columns], NDArray[np.bool_]]:
    """A comparison is false where either side is undefined."""
    if condition in (sp.true, sp.false):
        return lambda _: np.array(bool(condition))
    if isinstance(condition, sp.Rel):
        relation, (left, right) = _RELATIONS[condition.rel_op], map(_direct, condition.args)
        return lambda columns: relation(left(columns), right(columns))
    if not isinstance(condition, sp.And | sp.Or):
        return truth_of(as_relations(condition))
    join = operator.and_ if isinstance(condition, sp.And) else operator.or_
    parts = [truth_of(part) for part in condition.args]
    return lambda columns: reduce(join, (part(columns) for part in parts))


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


def _sum(node: sp.Expr) -> Direct:
    if (tail := tail_in(node)) is not None:
        return _direct(tail)
    constant, rest = node.as_coeff_Add()
    factor, function = rest.as_coeff_Mul()
    if isinstance(function, sp.exp) and factor == -constant:
        exponent, scale = _direct(function.exp), as_double(factor)
        return lambda columns: np.expm1(exponent(columns)) * scale
    first, *others = map(_direct, node.args)

    def evaluate(columns: Columns) -> Doubles:
        total = first(columns)
        for term in others:
            total = term(columns) + total
        return total

    return evaluate


def _product(node: sp.Expr) -> Direct:
    """It divides where the formula does, since 30/10 is 3 and 30 * 0.1 is not."""
    above, below = [], []
    for factor in node.args:
        if factor.is_Rational and max(abs(factor.p), factor.q) < 2**53:
            above += [sp.Integer(factor.p)] * (factor.p != 1)
            below += [sp.Integer(factor.q)] * (factor.q != 1)
        elif factor.is_Pow and factor.exp.is_Integer and factor.exp < 0:
            below.append(sp.Pow(factor.base, -factor.exp, evaluate=factor.exp == -1))
        else:
            above.append(factor)
    first, *others = map(_direct, above or [sp.S.One])
    divisors, switched = [_direct(factor) for factor in below], _switch(node)

    def evaluate(columns: Columns) -> Doubles:
        values = first(columns)
        for factor in others:
            values = factor(columns) * values
        for divisor in divisors:
            values = values / divisor(columns)
        return switched(values, 0.0, columns)

    return evaluate


def _switch(product: sp.Expr) -> Callable[[Doubles, float, Columns], Doubles]:
    """Puts in the value `off` wherever a step is 0, even if the other factors are undefined."""
    steps = [factor for factor in product.args if isinstance(factor, _SWITCHES)]

    def switched(values: Doubles, off: float, columns: Columns) -> Doubles:
        for step in steps if steps and np.isnan(values).any() else ():
            values = np.where(np.isnan(values) & (_direct(step)(columns) == 0), off, values)
        return values

    return switched


def _power(node: sp.Expr) -> Direct:
    base, exponent = map(_direct, node.args)
    if node.exp is sp.S.Half:
        return lambda columns: np.sqrt(base(columns))
    if node.exp.is_Integer and 0 < abs(node.exp) <= _STEEP_POWER:
        count = int(node.exp)
        return lambda columns: _whole_power(base(columns), count)
    return lambda columns: np.power(base(columns), exponent(columns))


def _whole_power(base: Doubles, count: int) -> Doubles:
    """By squaring, which is many times as fast as NumPy's power."""
    if count < 0:
        return 1 / _whole_power(base, -count)
    if count == 1:
        return base
    even = _whole_power(base * base, count // 2)
    return even * base if count % 2 else even


def _logarithm(argument: sp.Expr) -> Direct:
    constant, rest = argument.as_coeff_Add()
    function, inner = (np.log1p, _direct(rest)) if constant == 1 else (np.log, _direct(argument))
    if not _is_steep(argument):
        return lambda columns: function(inner(columns))
    in_logs = _in_logs(argument)

    def evaluate(columns: Columns) -> Doubles:
        values = function(inner(columns))
        if not (lost := ~(np.abs(values) < -np.log(_TINY))).any():
            return values
        signs, logs = in_logs(_at(lost, argument, columns))
        return _mended(values, lost, np.where(signs < 0, np.nan, logs))

    return evaluate


# Signs and logarithms


@lru_cache(maxsize=4096)
def _in_logs(node: sp.Expr) -> InLogs:
    if node.is_number:
        value = node.evalf(20)
        real = value.is_Number and value is not sp.nan
        sign = float(sp.sign(value)) if real else np.nan
        size = (float(sp.log(abs(value))) if sign else -np.inf) if real else np.nan
        return lambda _: (np.array(sign), np.array(size))
    if node.is_Mul or node.is_Pow or isinstance(node, sp.exp | sp.Piecewise | sp.Abs):
        return _combined_in_logs(node)
    direct = _direct(node)
    combined = _combined_in_logs(node) if _is_steep(node) else None

    def evaluate(columns: Columns) -> Logs:
        values = direct(columns)
        signs = np.where(values < 0, -1.0, 1.0) if np.any(values < 0) else _ONE
        logs = np.log(values if signs is _ONE else np.abs(values))
        if combined is None or (lost := _out_of_range(values)) is None:
            return signs, logs
        better_signs, better_logs = combined(_at(lost, node, columns))
        return _mended(signs, lost, better_signs), _mended(logs, lost, better_logs)

    return evaluate


def _combined_in_logs(node: sp.Expr) -> InLogs:
    """The node's own step in logarithms."""
    if node.is_Pow:
        return _power_in_logs(_in_logs(node.base), _direct(node.exp))
    if isinstance(node, sp.Piecewise):
        return _branches_in_logs(node)
    if node.func in IN_LOGS:
        function, arguments = IN_LOGS[node.func], [_direct(part) for part in node.args]
        return lambda columns: function(*(argument(columns) for argument in arguments))
    if node.is_Add and (tail := tail_in(node)) is not None:
        return _in_logs(tail)
    parts = [_in_logs(part) for part in node.args]
    if node.is_Add:
        return lambda columns: reduce(_sum_in_logs, (part(columns) for part in parts))
    if isinstance(node, sp.Abs):
        return lambda columns: (_ONE, parts[0](columns)[1])
    switched = _switch(node)

    def product(columns: Columns) -> Logs:
        signs, logs = parts[0](columns)
        for part in parts[1:]:
            more_signs, more_logs = part(columns)
            signs, logs = signs * more_signs, logs + more_logs
        return switched(signs, 1.0, columns), switched(logs, -np.inf, columns)

    return product


def _power_in_logs(base: InLogs, exponent: Direct) -> InLogs:
    def evaluate(columns: Columns) -> Logs:
        (signs, logs), powers = base(columns), exponent(columns)
        logs = powers * logs if np.all(powers) else np.where(powers == 0, 0.0, powers * logs)
        if signs is _ONE:
            return signs, logs
        signs = np.where(signs == 0, 1.0, signs) ** powers
        return signs, np.where(np.isnan(signs), np.nan, logs)

    return evaluate


def _branches_in_logs(node: sp.Piecewise) -> InLogs:
    pairs = [(truth_of(pair.cond), _in_logs(pair.expr)) for pair in node.args]

    def evaluate(columns: Columns) -> Logs:
        found = [(holds(columns), branch(columns)) for holds, branch in pairs]
        signs, logs = (_selected([(holds, part[k]) for holds, part in found]) for k in (0, 1))
        return signs, logs

    return evaluate


def _sum_in_logs(first: Logs, second: Logs) -> Logs:
    top = np.maximum(first[1], second[1])
    top = np.where(np.isfinite(top), top, 0.0)
    total = first[0] * np.exp(first[1] - top) + second[0] * np.exp(second[1] - top)
    return np.where(total < 0, -1.0, 1.0), np.log(np.abs(total)) + top
