"""Interval arithmetic on arrays of doubles: bounds on an expression over many boxes at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.expressions.elementary import REWRITES
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.expressions.intervals import UNDERFLOW, Enclosure
from symrob.calculus.doubles.expressions.ufuncs import as_double, ufunc
from symrob.calculus.kinks import KINKS
from symrob.errors import InputError
from symrob.inputs.expressions import RELATIONS, as_relations

_OVERFLOW = 1e300
# Each term of a sum may carry a few roundings of its own.
_ROUNDING = 2.0**-51
_LEAST_GAMMA = 1.4616321449683623  # where the gamma function turns
_RISING = (sp.atan, sp.tanh, sp.sinh, sp.asinh, sp.erf, sp.erfi)
_BOUNDED_DIRECTLY = (*_RISING, sp.cosh)


def in_primitives(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The expression with its functions of the variable written in those that can be bounded."""

    def rewritten(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Heaviside):
            x, at_zero = node.args
            return sp.Piecewise((1, x > 0), (0, x < 0), (at_zero, True))
        rule = KINKS.get(node.func) or REWRITES.get(node.func)
        found = None if rule is None or isinstance(node, _BOUNDED_DIRECTLY) else rule(*node.args)
        return node if found is None else in_primitives(found, variable)

    return expression.replace(lambda node: node.is_Function and node.has(variable), rewritten)


def slope_of(node: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The derivative between jumps. SymPy's own would bring in deltas and imaginary parts."""
    if node == variable or not node.has(variable) or isinstance(node, sp.sign | sp.floor):
        return sp.Integer(node == variable)
    if isinstance(node, sp.Piecewise):
        return sp.Piecewise(*((slope_of(part, variable), holds) for part, holds in node.args))
    if isinstance(node, sp.Max | sp.Min):
        first, rest = node.args[0], node.func(*node.args[1:], evaluate=False)
        lead = first - rest if isinstance(node, sp.Max) else rest - first
        return sp.Piecewise(
            (slope_of(first, variable), sp.Ge(lead, 0, evaluate=False)),
            (slope_of(rest, variable), True),
        )
    slope = sp.Add(*(
        _partial_derivative(node, k) * slope_of(argument, variable)
        for k, argument in enumerate(node.args)
        if argument.has(variable)
    ))  # fmt: skip
    # Over one denominator, the two terms of a quotient's slope cancel before they are bounded.
    is_quotient = (
        node.is_Mul and node.is_rational_function(variable) and sp.denom(node).has(variable)
    )
    return sp.together(slope) if is_quotient else slope


def _partial_derivative(node: sp.Expr, k: int) -> sp.Expr:
    if node.is_Add:
        return sp.S.One
    if node.is_Mul:
        return sp.Mul(*node.args[:k], *node.args[k + 1 :])
    if node.is_Pow:
        return node * sp.log(node.base) if k else node.exp * node.base ** (node.exp - 1)
    if isinstance(node, sp.Abs):
        return sp.sign(node.args[0], evaluate=False)
    if isinstance(node, sp.tanh):
        return sp.cosh(node.args[0]) ** -2
    if not _is_primitive(node):
        raise _unbounded(node)
    return node.fdiff(k + 1)


def switches_of(expression: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """Step functions that change wherever the expression may jump, or cease to be real."""
    tests = [node.args[0] for node in expression.atoms(sp.sign, sp.log, sp.gamma, sp.loggamma)]
    tests += [node.lhs - node.rhs for node in expression.atoms(sp.Rel)]
    tests += [
        node.base
        for node in expression.atoms(sp.Pow)
        if not (node.exp.is_positive and (node.exp.is_integer or node.base.is_nonnegative))
        and not node.base.is_positive
    ]
    steps = [sp.sign(test, evaluate=False) for test in tests] + list(expression.atoms(sp.floor))
    return list(sp.ordered({step for step in steps if step.has(variable)}))


def _unbounded(node: sp.Expr) -> InputError:
    return InputError(
        f"There are no bounds for {node.func} over a range of actions. List some with among=."
    )


class Encloser:
    """Bounds expressions while `variable` ranges over `span` and the other symbols over `boxes`.

    `fixed` remembers the parts that are free of the variable, from one span to the next. With
    `snap`, the span is a point, and numbers that are equal to within rounding count as equal.
    """

    def __init__(
        self,
        variable: sp.Symbol,
        span: Enclosure,
        fixed: dict[sp.Expr, Enclosure],
        boxes: Mapping[sp.Symbol, Enclosure],
        snap: bool = False,
    ) -> None:
        self._variable, self._boxes, self._snap = variable, boxes, snap
        self._fixed, self._varying = fixed, {variable: span}
        self._are_points = all(box.lower is box.upper for box in boxes.values())

    def __call__(self, node: sp.Expr) -> Enclosure:
        if node in self._varying:
            return self._varying[node]
        if node not in self._fixed:
            with np.errstate(all="ignore"):
                if node.has(self._variable):
                    return self._varying.setdefault(node, self._from_arguments(node))
                self._fixed[node] = self._without_variable(node)
        return self._fixed[node]

    def _without_variable(self, node: sp.Expr) -> Enclosure:
        if node.is_number:
            return Enclosure.at(as_double(node))
        if node.is_Symbol:
            return self._boxes[node]
        if not self._are_points and _is_primitive(node):
            return self._from_arguments(node)
        symbols = [symbol for symbol in self._boxes if node.has(symbol)]
        evaluate = compiled(node, symbols)
        if self._are_points:
            return Enclosure.at(evaluate(*(self._boxes[symbol].lower for symbol in symbols)))
        # The boxes are narrow, so a special function of the state is read at their ends.
        ends = [evaluate(*(self._boxes[symbol][side] for symbol in symbols)) for side in (0, 1)]
        return Enclosure(np.fmin(*ends), np.fmax(*ends))

    def _from_arguments(self, node: sp.Expr) -> Enclosure:
        if isinstance(node, sp.Piecewise):
            return self._branches(node)
        if not _is_primitive(node):
            raise _unbounded(node)
        parts = [self(argument) for argument in node.args]
        first = parts[0]
        if node.is_Add:
            return _sum(parts)
        if node.is_Mul:
            return reduce(_product, parts)
        if node.is_Pow:
            return _power(first, parts[1])
        if isinstance(node, sp.Max | sp.Min):
            extreme = np.maximum if isinstance(node, sp.Max) else np.minimum
            return Enclosure(*(reduce(extreme, ends) for ends in zip(*parts, strict=True)))
        if isinstance(node, sp.sign):
            return self._signs(first)
        if isinstance(node, sp.floor):
            return Enclosure(np.floor(first[self._snap]), np.floor(first.upper))
        if isinstance(node, _RISING):
            return _rising(ufunc(node.func), first)
        return _OTHER_FUNCTIONS[node.func](*parts)

    def _signs(self, x: Enclosure) -> Enclosure:
        if self._snap:
            return Enclosure.at(np.where(x.holds_zero, 0.0, np.sign(x.upper)))
        return Enclosure(np.sign(x.lower), np.sign(x.upper))

    def _branches(self, node: sp.Piecewise) -> Enclosure:
        found, reached = Enclosure.at(np.nan), np.array(True)
        for expression, condition in node.args:
            may_hold, may_fail = self._truth(condition)
            lower, upper = (np.where(reached & may_hold, end, np.nan) for end in self(expression))
            found = Enclosure(np.fmin(found.lower, lower), np.fmax(found.upper, upper))
            reached = reached & may_fail
        return found

    def _truth(self, condition: Boolean) -> tuple[Flags, Flags]:
        """Where it may hold, and where it may fail."""
        if condition in (sp.true, sp.false):
            return np.array(bool(condition)), np.array(not condition)
        if isinstance(condition, sp.And | sp.Or):
            hold, fail = zip(*map(self._truth, condition.args), strict=True)
            if isinstance(condition, sp.And):
                return reduce(np.logical_and, hold), reduce(np.logical_or, fail)
            return reduce(np.logical_or, hold), reduce(np.logical_and, fail)
        if not isinstance(condition, sp.Rel):
            return self._truth(as_relations(condition))
        gap = self(sp.sign(condition.lhs - condition.rhs, evaluate=False))
        possible = {-1: gap.lower < 0, 0: gap.holds_zero, 1: gap.upper > 0}
        wanted = RELATIONS[condition.rel_op]
        return (
            reduce(np.logical_or, (possible[s] for s in wanted)),
            reduce(np.logical_or, (possible[s] for s in possible.keys() - wanted))
            | np.isnan(gap.lower),
        )


def enclosure_over(expression: sp.Expr, boxes: Mapping[sp.Symbol, Enclosure]) -> Enclosure:
    return Encloser(sp.Dummy(), Enclosure.at(0.0), {}, boxes)(expression)


def is_bounded_soundly(expression: sp.Expr) -> bool:
    """Whether its bounds hold on boxes of any width."""
    return all(map(_is_primitive, expression.atoms(sp.Function)))


def _is_primitive(node: sp.Expr) -> bool:
    operations = sp.Add, sp.Mul, sp.Pow, sp.Piecewise, sp.Max, sp.Min, sp.sign, sp.floor
    return isinstance(node, (*operations, *_RISING, *_OTHER_FUNCTIONS))


def _capped(lower: Doubles, upper: Doubles) -> Enclosure:
    """No lower bound is +inf and no upper bound -inf, so sums of bounds are never NaN."""
    return Enclosure(np.minimum(lower, _OVERFLOW), np.maximum(upper, -_OVERFLOW))


def _rising(f: Callable[[Doubles], Doubles], x: Enclosure) -> Enclosure:
    return _capped(f(x.lower), f(x.upper))


def _sum(parts: list[Enclosure]) -> Enclosure:
    """Rounded outwards, so that a difference which is 0 in decimals is seen to hold 0."""
    return Enclosure(
        reduce(np.add, (part.lower - _ROUNDING * np.abs(part.lower) for part in parts)),
        reduce(np.add, (part.upper + _ROUNDING * np.abs(part.upper) for part in parts)),
    )


def _product(x: Enclosure, y: Enclosure) -> Enclosure:
    corners = [a * b for a in x[x.lower is x.upper :] for b in y[y.lower is y.upper :]]
    lower, upper = reduce(np.fmin, corners), reduce(np.fmax, corners)
    if np.isnan(lower).any():
        zero_times_infinity = np.isnan(lower) & ~np.isnan(x.lower) & ~np.isnan(y.lower)
        lower, upper = (np.where(zero_times_infinity, 0.0, end) for end in (lower, upper))
    return _capped(lower, upper)


def _absolute(x: Enclosure) -> Enclosure:
    return Enclosure(np.maximum(np.maximum(x.lower, -x.upper), 0.0), x.size)


def _nonnegative_part(x: Enclosure) -> Enclosure:
    absent = np.where(x.upper < 0, np.nan, 0.0)
    return Enclosure(np.maximum(x.lower, absent), np.maximum(x.upper, absent))


def _power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    if exponent.lower.ndim:
        found = _exp(_product(exponent, _log(base)))
        if not (base.lower < 0).any():
            return found
        # A negative base has real powers, of either sign, at whole exponents.
        size = _exp(_product(exponent, _log(_absolute(base)))).upper
        whole = (base.lower < 0) & (np.floor(exponent.upper) >= exponent.lower)
        return Enclosure(np.where(whole, -size, found.lower), np.where(whole, size, found.upper))
    power = float(exponent.lower)
    if power < 0:
        x = _power(base, Enclosure.at(-power))
        lower = np.where((x.lower < 0) & (x.upper >= 0), -np.inf, 1 / np.abs(x.upper))
        upper = np.where(x.holds_zero, np.inf, 1 / x.lower)
        return _capped(np.where(x.upper < 0, -lower, lower), upper)
    x = base if power % 2 == 1 else _absolute(base) if power % 2 == 0 else _nonnegative_part(base)
    return _rising(lambda values: values**power, x)


def _unless(unknown: Flags, x: Enclosure) -> Enclosure:
    return Enclosure(np.where(unknown, -np.inf, x.lower), np.where(unknown, np.inf, x.upper))


def _exp(x: Enclosure) -> Enclosure:
    return _capped(np.exp(x.lower), np.maximum(np.exp(x.upper), UNDERFLOW))


def _log(x: Enclosure) -> Enclosure:
    return _rising(np.log, _nonnegative_part(x))


def _erfc(x: Enclosure) -> Enclosure:
    erfc = ufunc(sp.erfc)
    return Enclosure(erfc(x.upper), np.maximum(erfc(x.lower), UNDERFLOW))


def _wave(f: Callable[[Doubles], Doubles], crest: float, x: Enclosure) -> Enclosure:
    def passes(phase: float) -> Flags:
        turns = [(end - phase) / (2 * np.pi) for end in x]
        return np.floor(turns[1]) >= turns[0]

    ends = f(x.lower), f(x.upper)
    return Enclosure(
        np.where(passes(crest + np.pi), -1.0, np.minimum(*ends)),
        np.where(passes(crest), 1.0, np.maximum(*ends)),
    )


def _loggamma(x: Enclosure) -> Enclosure:
    loggamma, x = ufunc(sp.loggamma), _nonnegative_part(x)
    ends = (loggamma(np.maximum(end, UNDERFLOW)) for end in x)
    return _capped(loggamma(np.clip(_LEAST_GAMMA, *x)), np.maximum(*ends))


def _polygamma(order: Enclosure, x: Enclosure) -> Enclosure:
    return _unless(
        (x.lower <= 0) | (order.upper != 0), _rising(partial(ufunc(sp.polygamma), np.zeros(())), x)
    )


_OTHER_FUNCTIONS: dict[type, Callable[..., Enclosure]] = {
    sp.Abs: _absolute,
    sp.exp: _exp,
    sp.log: _log,
    sp.erfc: _erfc,
    sp.cosh: lambda x: _rising(np.cosh, _absolute(x)),
    sp.sin: lambda x: _wave(np.sin, np.pi / 2, x),
    sp.cos: lambda x: _wave(np.cos, 0.0, x),
    sp.loggamma: _loggamma,
    sp.gamma: lambda x: _unless(x.lower < 0, _exp(_loggamma(x))),
    sp.polygamma: _polygamma,
}
