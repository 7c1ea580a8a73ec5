"""What the form of an expression tells of its sign, its steps and the regions where it is flat."""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles.expressions.table import as_double
from symrob.inputs.functions import GroupSum

type Span = tuple[float, float]

ANY: Span = (-math.inf, math.inf)
STEPS = (sp.Piecewise, sp.Heaviside, sp.sign, sp.Min, sp.Max)
STAIRS = (sp.floor, sp.ceiling)
_HUGE = 1e300
_MAX_CASES = 64  # more would make a condition too long to be of use
_LARGEST_EXPONENT = 700.0  # whose exponential is still a double

# Functions that are real for every real argument, with their ranges.
_RANGES: dict[type[sp.Basic], Span] = {
    **dict.fromkeys((sp.sin, sp.cos, sp.tanh, sp.erf, sp.sign), (-1, 1)),
    **dict.fromkeys((sp.Heaviside, sp.sech), (0, 1)),
    **dict.fromkeys((sp.sinh, sp.asinh, *STAIRS), ANY),
    sp.erfc: (0, 2),
    sp.cosh: (1, math.inf),
    sp.Abs: (0, math.inf),
    sp.atan: (-math.pi / 2, math.pi / 2),
}
# Those that are real for positive arguments.
_RANGES_IF_POSITIVE: dict[type[sp.Basic], Span] = {
    **dict.fromkeys(
        (sp.gamma, sp.beta, sp.factorial, sp.RisingFactorial, sp.lowergamma, sp.uppergamma),
        (0, math.inf),
    ),
    sp.loggamma: (-1, math.inf),
}


class Spans:
    """Interval arithmetic on the form, for unknowns within `limits`.

    A span is None where the form does not show that the expression is real almost everywhere.
    """

    def __init__(self, limits: Mapping[sp.Symbol, Span]) -> None:
        self._known: dict[sp.Basic, Span | None] = {**limits}

    def of(self, node: sp.Expr) -> Span | None:
        if node not in self._known:
            self._known[node] = self._found(node)
        return self._known[node]

    def sign(self, node: sp.Expr) -> int:
        """1 if it is never negative, -1 if it is never positive, and 0 if the form does not say."""
        lower, upper = self.of(node) or ANY
        return 1 if lower >= 0 else -1 if upper <= 0 else 0

    def _found(self, node: sp.Expr) -> Span | None:
        if node.is_Symbol:
            return (0 if node.is_nonnegative else ANY[0], 0 if node.is_nonpositive else ANY[1])
        if node.is_Rational and max(abs(node.p), node.q) < _HUGE:
            return node.p / node.q, node.p / node.q
        if node.is_number:
            x = as_double(node)
            if math.isfinite(x) and (x or node.is_zero):
                return x, x
            return (0, ANY[1]) if node.is_positive else (ANY[0], 0) if node.is_negative else None
        arguments = [p.expr for p in node.args] if isinstance(node, sp.Piecewise) else node.args
        if not all(isinstance(part, sp.Expr) for part in arguments):
            return None
        spans = [span for part in arguments if (span := self.of(part))]
        return _applied(node, spans) if len(spans) == len(arguments) else None


def _applied(node: sp.Expr, spans: list[Span]) -> Span | None:
    lowers, uppers = zip(*spans, strict=True)
    if isinstance(node, sp.Add | GroupSum):
        return sum(lowers), sum(uppers)
    if node.is_Mul:
        span = spans[0]
        for other in spans[1:]:
            span = _times(span, other)
        return span
    if node.is_Pow:
        return _power(spans[0], spans[1], node.exp)
    if isinstance(node, sp.exp):
        return _exp(spans[0])
    if isinstance(node, sp.log):
        return _log(spans[0]) if lowers[0] >= 0 else None
    if isinstance(node, sp.Piecewise):
        return (min(lowers), max(uppers)) if node.args[-1].cond == sp.true else None
    if isinstance(node, sp.Min | sp.Max):
        pick = min if isinstance(node, sp.Min) else max
        return pick(lowers), pick(uppers)
    return _RANGES.get(node.func) or (
        _RANGES_IF_POSITIVE.get(node.func) if min(lowers) >= 0 else None
    )


def _times(first: Span, second: Span) -> Span:
    corners = [x * y if x and y else 0.0 for x in first for y in second]
    return min(corners), max(corners)


def _exp(span: Span) -> Span:
    lower, upper = (math.exp(min(x, _LARGEST_EXPONENT)) for x in span)
    return lower, upper if span[1] < _LARGEST_EXPONENT else math.inf


def _log(span: Span) -> Span:
    lower, upper = (math.log(x) if x else -math.inf for x in span)
    return min(lower, _LARGEST_EXPONENT), max(upper, -_LARGEST_EXPONENT)


def _power(base: Span, powers: Span, exponent: sp.Expr) -> Span | None:
    lower, upper = base
    if lower >= 0:
        return _exp(_times(_log(base), powers))
    if not exponent.is_integer:
        return None
    least, most = _exp(_times(_log((max(-upper, 0), max(-lower, upper))), powers))
    return (
        (least, most)
        if exponent.is_even
        else (-most, 0 if upper <= 0 and exponent.is_odd else most)
    )


def may_vanish(node: sp.Expr) -> bool:
    """Whether it may be 0 on a whole region. An analytic function that is not 0 cannot."""
    if isinstance(node, sp.exp):
        return False
    if node.is_Pow:
        return not node.exp.is_negative and may_vanish(node.base)
    if node.is_Mul:
        return any(map(may_vanish, node.args))
    if isinstance(node, sp.Piecewise):
        return any(may_vanish(pair.expr) for pair in node.args)
    return bool(node == 0 or node.has(*STEPS, *STAIRS) or (node.is_Add and node.has(sp.Abs)))


def indicator(condition: Boolean) -> sp.Expr:
    if condition in (sp.true, sp.false):
        return sp.Integer(condition == sp.true)
    return sp.Piecewise((1, condition), (0, True), evaluate=False)


def is_indicator(factor: sp.Expr) -> bool:
    """Whether it only takes a few constant values."""
    if isinstance(factor, sp.Piecewise):
        return all(pair.expr.is_number for pair in factor.args)
    return isinstance(factor, sp.Heaviside | sp.sign)


def related(left: sp.Expr, relation: str, right: sp.Expr) -> Boolean:
    """The condition as it stands: SymPy's attempt to decide it is slow on a long expression."""
    return sp.Rel(left, right, relation, evaluate=bool(left.is_number and right.is_number))


class Case(NamedTuple):
    value: sp.Expr
    condition: Boolean


def cases(node: sp.Expr) -> list[Case]:
    """Expressions without steps, on disjoint regions that cover all but a null set.

    Where there would be too many, the steps are left in.
    """
    if not node.has(*STEPS) or not all(isinstance(part, sp.Expr) for part in _parts(node)):
        return [Case(node, sp.true)]
    if isinstance(node, STEPS):
        found = [
            Case(value, condition & inner)
            for branch, condition in _branches(node)
            for value, inner in cases(branch)
        ]
    else:
        choices = [cases(part) for part in node.args]
        if math.prod(map(len, choices)) > _MAX_CASES:
            return [Case(node, sp.true)]
        found = [
            Case(node.func(*(c.value for c in chosen)), sp.And(*(c.condition for c in chosen)))
            for chosen in product(*choices)
        ]
    return [case for case in found if case.condition != sp.false]


def _parts(node: sp.Expr) -> list[sp.Basic]:
    return [p.expr for p in node.args] if isinstance(node, sp.Piecewise) else list(node.args)


def _branches(step: sp.Expr) -> list[Case]:
    if isinstance(step, sp.Piecewise):
        conditions = [pair.cond for pair in step.args]
        return [
            Case(pair.expr, sp.And(pair.cond, *map(sp.Not, conditions[:k])))
            for k, pair in enumerate(step.args)
        ]
    if isinstance(step, sp.Min | sp.Max):
        strict = "<" if isinstance(step, sp.Min) else ">"

        def beats(k: int, j: int) -> Boolean:
            return related(step.args[k] - step.args[j], strict + "=" * (k < j), sp.S.Zero)

        places = range(len(step.args))
        return [
            Case(step.args[k], sp.And(*(beats(k, j) for j in places if j != k))) for k in places
        ]
    x, zero = step.args[0], sp.S.Zero
    below, at_zero = (-sp.S.One, zero) if isinstance(step, sp.sign) else (zero, step.args[1])
    flat = [Case(at_zero, related(x, "==", zero))] if may_vanish(x) else []
    return [Case(sp.S.One, related(x, ">", zero)), Case(below, related(x, "<", zero)), *flat]
