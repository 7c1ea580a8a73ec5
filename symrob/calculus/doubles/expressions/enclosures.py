"""Bounds on an expression, and on its slope, over many boxes at once."""

from collections.abc import Mapping
from functools import lru_cache, reduce

import numpy as np
import sympy as sp

from symrob.calculus.ball.expressions.elementary import REWRITES
from symrob.calculus.doubles import Flags
from symrob.calculus.doubles.expressions import intervals
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.doubles.expressions.table import as_double, entry_of
from symrob.calculus.doubles.expressions.walk import Arithmetic, truth
from symrob.errors import InputError
from symrob.inputs.expressions import RELATIONS
from symrob.inputs.functions import KINKS

Boxes = Mapping[sp.Symbol, Enclosure]
Known = dict[sp.Expr, Enclosure]


def in_primitives(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The expression with its functions of the variable written in those that can be bounded."""

    def rewritten(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Heaviside):
            x, at_zero = node.args
            return sp.Piecewise((1, x > 0), (0, x < 0), (at_zero, True))
        rule = KINKS.get(node.func) or REWRITES.get(node.func)
        found = None if rule is None or _is_primitive(node) else rule(*node.args)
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
        leading = slope_of(first, variable), sp.Ge(lead, 0, evaluate=False)
        return sp.Piecewise(leading, (slope_of(rest, variable), True))
    moving = [(k, argument) for k, argument in enumerate(node.args) if argument.has(variable)]
    slope = sp.Add(*(_partial_derivative(node, k) * slope_of(x, variable) for k, x in moving))
    # Over one denominator, the two terms of a quotient's slope cancel before they are bounded.
    is_rational = node.is_Mul and node.is_rational_function(variable)
    return sp.together(slope) if is_rational and sp.denom(node).has(variable) else slope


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
    for base, exponent in (node.args for node in expression.atoms(sp.Pow)):
        is_continuous = exponent.is_positive and (exponent.is_integer or base.is_nonnegative)
        if not (is_continuous or base.is_positive):
            tests.append(base)
    steps = [sp.sign(test, evaluate=False) for test in tests] + list(expression.atoms(sp.floor))
    return list(sp.ordered({step for step in steps if step.has(variable)}))


def _unbounded(node: sp.Expr) -> InputError:
    return InputError(
        f"There are no bounds for {node.func} over a range of actions. List some with among=."
    )


class Encloser(Arithmetic[Enclosure]):
    """Bounds expressions while `variable` ranges over `span` and the other symbols over `boxes`.

    `fixed` remembers the parts that are free of the variable, from one span to the next. With
    `snap`, the span is a point, and numbers that are equal to within rounding count as equal.
    """

    def __init__(
        self, variable: sp.Symbol, span: Enclosure, fixed: Known, boxes: Boxes, snap: bool = False
    ) -> None:
        self._variable, self._boxes, self._snap = variable, boxes, snap
        self._fixed, self._varying = fixed, {variable: span}
        self._are_points = all(box.lower is box.upper for box in boxes.values())

    def of(self, node: sp.Expr) -> Enclosure:
        if node in self._varying:
            return self._varying[node]
        if node not in self._fixed:
            with np.errstate(all="ignore"):
                if node.has(self._variable):
                    return self._varying.setdefault(node, super().of(node))
                walks = node.is_number or node.is_Symbol
                walks = walks or (_is_primitive(node) and not self._are_points)
                self._fixed[node] = super().of(node) if walks else self._from_ends(node)
        return self._fixed[node]

    def _from_ends(self, node: sp.Expr) -> Enclosure:
        """The boxes are narrow, so a special function of the state is read at their ends."""
        boxes = {symbol: box for symbol, box in self._boxes.items() if node.has(symbol)}
        evaluate = compiled(node, list(boxes))
        first = evaluate(*(box.lower for box in boxes.values()))
        if self._are_points:
            return Enclosure.at(first)
        last = evaluate(*(box.upper for box in boxes.values()))
        return Enclosure(np.fmin(first, last), np.fmax(first, last))

    def symbol(self, node: sp.Symbol) -> Enclosure:
        return self._boxes[node]

    def constant(self, node: sp.Expr) -> Enclosure:
        return Enclosure.at(as_double(node))

    def sum(self, node: sp.Add) -> Enclosure:
        return intervals.total([self.of(term) for term in node.args])

    def product(self, node: sp.Mul) -> Enclosure:
        return reduce(intervals.product, map(self.of, node.args))

    def power(self, node: sp.Pow) -> Enclosure:
        return intervals.power(self.of(node.base), self.of(node.exp))

    def function(self, node: sp.Expr) -> Enclosure:
        if (bounds := entry_of(node).bounds) is None:
            raise _unbounded(node)
        x, *others = map(self.of, node.args)
        if self._snap and isinstance(node, sp.sign | sp.floor):
            # If rounding leaves a jump within reach, the point is taken to lie on it.
            at_zero = x.holds_zero & isinstance(node, sp.sign)
            x = Enclosure.at(np.where(at_zero, 0.0, x.upper))
        return bounds(x, *others)

    def branches(self, node: sp.Piecewise) -> Enclosure:
        found, reached = Enclosure.at(np.nan), np.array(True)
        for branch, condition in node.args:
            taken = reached & truth(condition, self._may_hold)
            lower, upper = (np.where(taken, end, np.nan) for end in self.of(branch))
            found = Enclosure(np.fmin(found.lower, lower), np.fmax(found.upper, upper))
            reached = reached & ~truth(condition, self._must_hold)
        return found

    def _may_hold(self, relation: sp.Rel) -> Flags:
        signs, wanted = self.of(_sign_of_gap(relation)), RELATIONS[relation.rel_op]
        return reduce(np.logical_or, ((signs.lower <= s) & (s <= signs.upper) for s in wanted))

    def _must_hold(self, relation: sp.Rel) -> Flags:
        signs, wanted = self.of(_sign_of_gap(relation)), RELATIONS[relation.rel_op]
        within = (min(wanted) <= signs.lower) & (signs.upper <= max(wanted))
        return within if 0 in wanted else within & ~signs.holds_zero


@lru_cache(maxsize=1024)
def _sign_of_gap(relation: sp.Rel) -> sp.Expr:
    return sp.sign(relation.lhs - relation.rhs, evaluate=False)


def enclosure_over(expression: sp.Expr, boxes: Boxes) -> Enclosure:
    return Encloser(sp.Dummy(), Enclosure.at(0.0), {}, boxes).of(expression)


def is_bounded_soundly(expression: sp.Expr) -> bool:
    """Whether its bounds hold on boxes of any width."""
    return all(map(_is_primitive, expression.atoms(sp.Function)))


def _is_primitive(node: sp.Expr) -> bool:
    return isinstance(node, sp.Add | sp.Mul | sp.Pow | sp.Piecewise) or bool(entry_of(node).bounds)
