"""SymPy expressions on arrays of doubles. A step that overflows is taken again in logarithms.

An expression is compiled once, into nested functions of the columns.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import batched

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import ArrayLike
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.expressions.special import POSITIVE, TINY, Logs
from symrob.calculus.doubles.expressions.table import as_double, entry_of, ufunc
from symrob.calculus.doubles.expressions.walk import Arithmetic, Columns, arguments_of, truth
from symrob.calculus.number import Number

Direct = Callable[[Columns], Doubles]
InLogs = Callable[[Columns], Logs]

_SWITCHES = (sp.Piecewise, sp.Heaviside, sp.Max, sp.Min)
_BEST_IN_LOGS = (sp.Symbol, sp.Mul, sp.Pow, sp.exp, sp.Piecewise, sp.Abs)
_RELATIONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": lambda left, right: (left < right) | (left > right),
}  # fmt: skip
_MODERATE = 1e30  # ten factors up to this size, or down to its reciprocal, stay within range
_SHARED_FACTORS = 8  # each below exp(_SATURATED), so that their product is a double
_SHARED_POWER = 32  # A higher one would magnify the rounding of 1 + exp(x) too much.
_SATURATED = 80.0  # further from 0, 1 + exp(x) is one of its terms, and exp would be slow
_STEEP_POWER = 8  # a higher one may take a moderate number out of range


def compiled(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Callable[..., Doubles]:
    """A function that broadcasts one array for each symbol. It is nan where undefined."""
    direct = _direct(expression)

    def evaluate(*arrays: ArrayLike) -> Doubles:
        with np.errstate(all="ignore"):
            return _spread(direct(_columns(symbols, arrays)), arrays)

    return evaluate


def on_columns(expression: sp.Expr) -> Direct:
    """As `compiled`, for a hot loop: it neither broadcasts nor silences NumPy."""
    return _direct(expression)


def on_columns_in_logs(expression: sp.Expr) -> InLogs:
    return _in_logs(expression)


def compiled_in_logs(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Callable[..., Logs]:
    """As `compiled`, but giving the sign and the logarithm of the size: 1e-600 is no trouble."""
    in_logs = _in_logs(expression)

    def evaluate(*arrays: ArrayLike) -> Logs:
        with np.errstate(all="ignore"):
            signs, logs = in_logs(_columns(symbols, arrays))
        return _spread(signs, arrays), _spread(logs, arrays)

    return evaluate


def with_unit(signs: Doubles, logs: Doubles) -> tuple[Doubles, Number]:
    """The numbers as multiples of the largest finite one, and that unit, as an exact ball."""
    finite = logs[np.isfinite(logs)]
    top = float(finite.max()) if len(finite) else 0.0
    with np.errstate(all="ignore"):
        return signs * np.exp(logs - top), arb(top).exp().mid()


def holds(condition: Boolean, columns: Columns) -> Flags:
    """A comparison is false where either side is undefined."""
    return truth(
        condition, lambda r: _RELATIONS[r.rel_op](_direct(r.lhs)(columns), _direct(r.rhs)(columns))
    )


def selected(conditions: Sequence[Flags], branches: Sequence[Doubles]) -> Doubles:
    """The first branch whose condition holds, or else nan."""
    values = np.array(np.nan)
    for taken, branch in zip(conditions[::-1], branches[::-1], strict=True):
        values = branch if np.ndim(taken) == 0 and taken else np.where(taken, branch, values)
    return values


def _columns(symbols: Sequence[sp.Symbol], arrays: Iterable[ArrayLike]) -> Columns:
    return {s: np.asarray(array, dtype=float) for s, array in zip(symbols, arrays, strict=True)}


def _spread(values: Doubles, arrays: Iterable[ArrayLike]) -> Doubles:
    return np.broadcast_to(values, np.broadcast_shapes(*map(np.shape, arrays)))


@lru_cache(maxsize=4096)
def _direct(node: sp.Expr) -> Direct:
    """Its values, mended wherever a part of it is out of range though the whole need not be."""
    plain = _Values().of(node)
    if node.is_number or not _may_recover(node):
        return plain
    in_logs = cache(lambda: _Logarithms().of(node))

    def evaluate(columns: Columns) -> Doubles:
        values = plain(columns)
        if (lost := _out_of_range(values)) is None:
            return values
        signs, logs = in_logs()(_at(lost, node, columns))
        return _mended(values, lost, signs * np.exp(logs))

    return evaluate


@lru_cache(maxsize=4096)
def _in_logs(node: sp.Expr) -> InLogs:
    """A sum or a function is more accurate from its values, wherever those are within range."""
    if node.is_number or isinstance(node, _BEST_IN_LOGS):
        return _Logarithms().of(node)
    if _is_one_plus_exp(node):
        return _softplus(_direct(node.args[1].exp))
    direct, in_logs = _direct(node), _Logarithms().of(node) if _is_steep(node) else None

    def evaluate(columns: Columns) -> Logs:
        signs, logs = _logs_of(values := direct(columns))
        if in_logs is None or (lost := _out_of_range(values)) is None:
            return signs, logs
        better_signs, better_logs = in_logs(_at(lost, node, columns))
        return _mended(signs, lost, better_signs), _mended(logs, lost, better_logs)

    return evaluate


def _is_one_plus_exp(node: sp.Expr) -> bool:
    return node.is_Add and len(node.args) == 2 and node.args[0] == 1 and node.args[1].func is sp.exp


def _factors_in_logs(node: sp.Mul) -> list[InLogs]:
    """Like powers of 1 + exp(x) share one logarithm, which is most of their cost."""
    found, alike = [], defaultdict[sp.Expr, list[Direct]](list)
    for factor in node.args:
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        if _is_one_plus_exp(base) and power.is_Integer and abs(power.p) <= _SHARED_POWER:
            alike[power].append(_direct(base.args[1].exp))
        else:
            found.append(_in_logs(factor))
    for power, exponents in alike.items():
        groups = batched(exponents, _SHARED_FACTORS, strict=False)
        found += [partial(_softplus_sum, group, float(power)) for group in groups]
    return found


def _softplus_sum(exponents: Iterable[Direct], power: float, columns: Columns) -> Logs:
    product, beyond = np.ones(()), np.zeros(())
    for exponent in exponents:
        x = exponent(columns)
        capped = np.minimum(x, _SATURATED)
        product = product * (1 + np.exp(np.maximum(capped, -_SATURATED)))
        beyond = beyond + (np.maximum(x, _SATURATED) - _SATURATED)
    return POSITIVE, power * (np.log(product) + beyond)


def _softplus(exponent: Direct) -> InLogs:
    """Of 1 + exp(x), which every logistic model holds."""

    def evaluate(columns: Columns) -> Logs:
        x = exponent(columns)
        bounded = np.exp(np.clip(x, -_SATURATED, _SATURATED))
        return POSITIVE, np.maximum(np.log1p(bounded), x)

    return evaluate


class _Values(Arithmetic[Direct]):
    def symbol(self, node: sp.Symbol) -> Direct:
        return operator.itemgetter(node)

    def constant(self, node: sp.Expr) -> Direct:
        value = np.array(as_double(node))
        return lambda _: value

    def sum(self, node: sp.Add) -> Direct:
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

    def product(self, node: sp.Mul) -> Direct:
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

    def power(self, node: sp.Pow) -> Direct:
        base, exponent = map(_direct, node.args)
        if node.exp is sp.S.Half:
            return lambda columns: np.sqrt(base(columns))
        if node.exp.is_Integer and 0 < abs(node.exp) <= _STEEP_POWER:
            count = int(node.exp)
            return lambda columns: _whole_power(base(columns), count)
        return lambda columns: np.power(base(columns), exponent(columns))

    def branches(self, node: sp.Piecewise) -> Direct:
        conditions, parts = [p.cond for p in node.args], [_direct(p.expr) for p in node.args]
        return lambda columns: selected(
            [holds(condition, columns) for condition in conditions], [f(columns) for f in parts]
        )

    def function(self, node: sp.Expr) -> Direct:
        if isinstance(node, sp.log) and len(node.args) == 1:
            return _logarithm(node.args[0])
        function, arguments = ufunc(node), [_direct(part) for part in arguments_of(node)]
        return lambda columns: function(*(argument(columns) for argument in arguments))


class _Logarithms(Arithmetic[InLogs]):
    def symbol(self, node: sp.Symbol) -> InLogs:
        return lambda columns: _logs_of(columns[node])

    def constant(self, node: sp.Expr) -> InLogs:
        if node.is_Rational and node.p and max(abs(node.p), node.q) < _MODERATE:
            signs, logs = np.sign(ratio := np.array(node.p / node.q)), np.log(np.abs(ratio))
            return lambda _: (signs, logs)
        value = node.evalf(20)
        real = value.is_Number and value is not sp.nan
        sign = float(sp.sign(value)) if real else np.nan
        size = (float(sp.log(abs(value))) if sign else -np.inf) if real else np.nan
        return lambda _: (np.array(sign), np.array(size))

    def sum(self, node: sp.Add) -> InLogs:
        if (tail := tail_in(node)) is not None:
            return _in_logs(tail)
        terms = [_in_logs(term) for term in node.args]
        return lambda columns: reduce(_sum_in_logs, (term(columns) for term in terms))

    def product(self, node: sp.Mul) -> InLogs:
        (first, *others), switched = _factors_in_logs(node), _switch(node)

        def evaluate(columns: Columns) -> Logs:
            signs, logs = first(columns)
            for factor in others:
                more_signs, more_logs = factor(columns)
                signs = signs if more_signs is POSITIVE else signs * more_signs
                logs = logs + more_logs
            return switched(signs, 1.0, columns), switched(logs, -np.inf, columns)

        return evaluate

    def power(self, node: sp.Pow) -> InLogs:
        base, exponent = _in_logs(node.base), _direct(node.exp)
        is_fixed = bool(node.exp.is_Number and node.exp)

        def evaluate(columns: Columns) -> Logs:
            (signs, logs), powers = base(columns), exponent(columns)
            logs = (
                powers * logs
                if is_fixed or np.all(powers)
                else np.where(powers == 0, 0.0, powers * logs)
            )
            if signs is POSITIVE:
                return signs, logs
            signs = np.where(signs == 0, 1.0, signs) ** powers
            return signs, np.where(np.isnan(signs), np.nan, logs)

        return evaluate

    def branches(self, node: sp.Piecewise) -> InLogs:
        parts = [_in_logs(pair.expr) for pair in node.args]

        def evaluate(columns: Columns) -> Logs:
            conditions = [holds(pair.cond, columns) for pair in node.args]
            signs, logs = zip(*(part(columns) for part in parts), strict=True)
            return selected(conditions, signs), selected(conditions, logs)

        return evaluate

    def function(self, node: sp.Expr) -> InLogs:
        if (in_logs := entry_of(node).logs) is None:
            assert isinstance(node, sp.Abs), "no other function without `logs` is steep"
            inner = _in_logs(node.args[0])
            return lambda columns: (POSITIVE, inner(columns)[1])
        arguments = [_direct(part) for part in arguments_of(node)]
        return lambda columns: in_logs(*(argument(columns) for argument in arguments))


def _logs_of(values: Doubles) -> Logs:
    if np.any(negative := values < 0):
        return np.where(negative, -1.0, 1.0), np.log(np.abs(values))
    return POSITIVE, np.log(values)


def _out_of_range(values: Doubles) -> Flags | None:
    sizes = np.abs(values)
    if not sizes.size or (sizes.min() > TINY and sizes.max() < np.inf):
        return None
    return ~((sizes > TINY) & (sizes < np.inf))


def _at(chosen: Flags, node: sp.Expr, columns: Columns) -> Columns:
    return {s: np.broadcast_to(columns[s], chosen.shape)[chosen] for s in node.free_symbols}


def _mended(values: Doubles, lost: Flags, better: Doubles) -> Doubles:
    values = np.array(np.broadcast_to(values, lost.shape))
    values[lost] = np.where(np.isnan(better), values[lost], better)
    return values


def _switch(product: sp.Expr) -> Callable[[Doubles, float, Columns], Doubles]:
    """Puts in the value `off` wherever a step is 0, even if the other factors are undefined."""
    steps = [factor for factor in product.args if isinstance(factor, _SWITCHES)]

    def switched(values: Doubles, off: float, columns: Columns) -> Doubles:
        for step in steps if steps and np.isnan(values).any() else ():
            values = np.where(np.isnan(values) & (_direct(step)(columns) == 0), off, values)
        return values

    return switched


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
        if not (lost := ~(np.abs(values) < -np.log(TINY))).any():
            return values
        signs, logs = in_logs(_at(lost, argument, columns))
        return _mended(values, lost, np.where(signs < 0, np.nan, logs))

    return evaluate


def _sum_in_logs(first: Logs, second: Logs) -> Logs:
    top = np.maximum(first[1], second[1])
    top = np.where(np.isfinite(top), top, 0.0)
    total = first[0] * np.exp(first[1] - top) + second[0] * np.exp(second[1] - top)
    return np.where(total < 0, -1.0, 1.0), np.log(np.abs(total)) + top


# What an expression's form tells of how it fares in doubles


def _may_recover(node: sp.Expr) -> bool:
    """Whether it may be within the range of doubles where a part of it is not."""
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
