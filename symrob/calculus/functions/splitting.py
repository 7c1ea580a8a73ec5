"""Cutting a SymPy expression into smooth pieces at its kinks, jumps and poles."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.forms import Cell, Form
from symrob.calculus.number import Number
from symrob.calculus.route import NoClosedFormError, Route
from symrob.display.printing import plain
from symrob.errors import InputError
from symrob.inputs.expressions import RELATIONS, as_relations
from symrob.inputs.functions import KINKS, GroupSum

Values = Mapping[sp.Symbol, Number | None]  # None for a symbol that has no real value

MAX_STEPS = 1000
JUMPS = (
    sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.KroneckerDelta,
    sp.acot,
)  # fmt: skip

# A sum or a product with more parts than this is taken for the likelihood of a sample. Fewer
# factors suffice if they hold exponentials, since each would be cut where its terms balance.
_LONG = 16
_LONG_WITH_EXPONENTIALS = 4
_HIGHEST_ROOT = 10**4  # SymPy writes 189**(p/q) with an integer of about q digits.
_JOINED_AT_ONCE = 8  # terms with kinks; more are joined by halves


def overlay(
    route: Route, layers: Sequence[Sequence[Any]]
) -> Iterator[tuple[Number, Number, list[Any]]]:
    """The common refinement of several cuttings of one interval, with each layer's entry."""
    positions = [0] * len(layers)
    lower = layers[0][0][0]
    while True:
        current = [layer[k] for layer, k in zip(layers, positions, strict=True)]
        upper = current[0][1]
        ending: list[int] = []
        for index, cell in enumerate(current):
            if positions[index] + 1 < len(layers[index]):
                order = route.order(cell[1], upper) if ending else -1
                if order < 0:
                    upper, ending = cell[1], [index]
                elif order == 0:
                    ending.append(index)
        yield lower, upper, [cell[2] for cell in current]
        if not ending:
            return
        for index in ending:
            positions[index] += 1
        lower = upper


def number(route: Route, expression: sp.Expr) -> Number:
    """A constant expression as one of the route's numbers."""
    expression = route.bindings.get(expression, expression)
    if not isinstance(expression, sp.Basic):
        return expression
    if expression.is_Number:
        return route.atom(expression)
    found = point_value(route, expression, {})
    if found is None:
        raise InputError(
            f"{plain(expression)} is not a finite real number. Check the values in it."
        )
    return found


def point_value(route: Route, expression: sp.Expr, values: Values) -> Number | None:
    """The expression with its symbols at these values, or None if it is not a real number."""
    ends = route.atom(sp.S.Zero), route.atom(sp.S.One)
    form = Splitter(route, values).split(expression, *ends)[0].form
    return None if form is None else route.forms.constant_of(form)


def exp(route: Route, x: Number) -> Number | None:
    forms = route.forms
    return forms.constant_of(forms.exp(forms.constant(x)))


class Splitter:
    """Turns expressions in a `variable` into cells, with other symbols `fixed` at their values.

    With no variable, it gives one cell that holds a constant.
    """

    def __init__(self, route: Route, fixed: Values, variable: sp.Symbol | None = None) -> None:
        self._route, self._forms, self._variable = route, route.forms, variable
        self._symbols = {s: x if x is None else route.forms.constant(x) for s, x in fixed.items()}
        if variable is not None:
            self._symbols[variable] = self._forms.variable
        self._in_long_product = False

    def split(self, node: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        if not node.args or isinstance(node, sp.AccumBounds):  # as SymPy writes atan(1 / 0)
            return self._leaf(node, lower, upper)
        if isinstance(node, sp.Piecewise):
            return self._branches(node.args, lower, upper)
        if node.is_Pow and getattr(node.exp.as_coeff_Add()[0], "q", 1) > _HIGHEST_ROOT:
            self._route.require_digits("an exponent has too many decimals for exact powers")
        rule = KINKS.get(node.func)
        rewritten = rule(*node.args) if rule else self._forms.rewritten(node)
        if rewritten is not None:
            return self.split(rewritten, lower, upper)
        if not _is_long(node):
            return self._from_arguments(node, lower, upper)
        split = partial(self._long, node, lower, upper)
        if node.free_symbols <= {self._variable}:
            return self._forms.shared(node, split, lower, upper)
        return split()

    def _from_arguments(self, node: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        arguments = [a for a in node.args if not isinstance(a, sp.Tuple)]
        return self._joined(node, [self.split(argument, lower, upper) for argument in arguments])

    def _long(self, node: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        was_inside, self._in_long_product = self._in_long_product, True
        try:
            return self._from_arguments(node, lower, upper)
        finally:
            self._in_long_product = was_inside

    def _joined(self, node: sp.Expr, layers: list[list[Cell]]) -> list[Cell]:
        route, cells = self._route, []
        if (node.is_Add or node.is_Mul) and _JOINED_AT_ONCE < len(layers) < sum(map(len, layers)):
            # By halves, so that a thousand kinked terms do not cost a million additions.
            layers = [self._joined(node, half) for half in (layers[::2], layers[1::2])]
        for left, right, forms in overlay(route, layers):
            if any(form is None for form in forms):
                # A factor that is 0 on a whole interval switches the others off.
                off = node.is_Mul and self._variable is not None and self._forms.zero in forms
                cells.append(Cell(left, right, self._forms.zero if off else None))
            else:
                cells += self._combine(node, forms, left, right)
        return cells

    def _leaf(self, node: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        if node in self._symbols:
            return [Cell(lower, upper, self._symbols[node])]
        if node.is_Symbol and node in self._route.bindings:
            if not isinstance(bound := self._route.bindings[node], sp.Basic):
                return [Cell(lower, upper, self._forms.constant(bound))]
            return Splitter(self._route, {}).split(bound, lower, upper)
        is_real = node.is_Rational or node.is_Symbol or node.is_NumberSymbol
        return [Cell(lower, upper, self._forms.leaf(node) if is_real else None)]

    def _combine(
        self, node: sp.Expr, forms: list[Form], lower: Number, upper: Number
    ) -> list[Cell]:
        first = forms[0]
        if node.is_Add:
            return [Cell(lower, upper, self._forms.total(forms))]
        if node.is_Mul:
            forms = self._forms.gathered(forms, lower, upper) if _is_long(node) else forms
            return [Cell(lower, upper, reduce(operator.mul, forms))]
        if isinstance(node, sp.Abs):
            return self._select(first, lower, upper, -first, self._forms.zero, first)
        if isinstance(node, sp.sign):
            return self._select(
                first, lower, upper, self._whole(-1), self._forms.zero, self._whole(1)
            )
        if isinstance(node, sp.Heaviside):
            return self._select(first, lower, upper, self._forms.zero, forms[1], self._whole(1))
        if isinstance(node, sp.Max | sp.Min):
            cells = [Cell(lower, upper, first)]
            for rival in forms[1:]:
                cells = [part for cell in cells for part in self._extreme(node, cell, rival)]
            return cells
        if isinstance(node, sp.floor):
            return self._steps(Cell(lower, upper, first), node)
        return self._forms.apply(node, forms, lower, upper, self._in_long_product)

    def _whole(self, n: int) -> Form:
        return self._forms.leaf(sp.Integer(n))

    def _select(self, test: Form, lower: Number, upper: Number, *choices: Form) -> list[Cell]:
        return self._forms.by_sign(test, lower, upper, lambda part: choices[(part.sign or 0) + 1])

    def _extreme(self, node: sp.Expr, cell: Cell, rival: Form) -> list[Cell]:
        below, above = (rival, cell.form) if isinstance(node, sp.Max) else (cell.form, rival)
        return self._select(cell.form - rival, cell.lower, cell.upper, below, cell.form, above)

    def _steps(self, cell: Cell, node: sp.Expr) -> list[Cell]:
        route, values = self._route, []
        for lower, upper, _ in self._forms.stretches(self._forms.derivative(cell.form), *cell[:2]):
            values += [route.express(x) for x in self._forms.limits(Cell(lower, upper, cell.form))]
        if not all(v.is_number for v in values):
            raise NoClosedFormError("the steps move with the parameters")
        if not all(v.is_finite for v in values) or max(values) - min(values) > MAX_STEPS:
            raise InputError(
                f"{plain(node)} must take at most {MAX_STEPS} steps. "
                "Give a smaller domain or range."
            )
        return self._staircase(cell, math.floor(min(values)) - 1, math.floor(max(values)) + 1)

    def _staircase(self, cell: Cell, least: int, most: int) -> list[Cell]:
        if least == most:
            return [cell._replace(form=self._whole(least))]
        middle, cells = (least + most + 1) // 2, []
        for lower, upper, sign in self._forms.stretches(cell.form - self._whole(middle), *cell[:2]):
            steps = (least, middle - 1) if sign == -1 else (middle, most)
            cells += self._staircase(Cell(lower, upper, cell.form), *steps)
        return cells

    def _branches(self, pairs: Sequence[sp.Tuple], lower: Number, upper: Number) -> list[Cell]:
        if not pairs:
            return [Cell(lower, upper, None)]
        (expression, condition), *rest = pairs
        cells = []
        for left, right, holds in self._truth(condition, lower, upper):
            if holds is None:
                both = [self.split(expression, left, right), self._branches(rest, left, right)]
                cells += [
                    Cell(a, b, None if None in f else self._forms.either(*f))
                    for a, b, f in overlay(self._route, both)
                ]
            elif holds:
                cells += self.split(expression, left, right)
            else:
                cells += self._branches(rest, left, right)
        return cells

    def _truth(self, condition: Boolean, lower: Number, upper: Number) -> list[Cell[bool | None]]:
        """Cells that hold True, False, or None where the condition never stops changing."""
        route = self._route
        if condition in (sp.true, sp.false):
            return [Cell(lower, upper, bool(condition))]
        if isinstance(condition, sp.And | sp.Or):
            decisive = isinstance(condition, sp.Or)
            layers = [self._truth(part, lower, upper) for part in condition.args]
            return [Cell(a, b, _joint_truth(decisive, t)) for a, b, t in overlay(route, layers)]
        if not isinstance(condition, sp.Rel):
            return self._truth(as_relations(condition), lower, upper)
        signs = RELATIONS[condition.rel_op]
        cells: list[Cell[bool | None]] = []
        sides = [self.split(side, lower, upper) for side in condition.args]
        for left, right, (first, second) in overlay(route, sides):
            if first is None or second is None:
                cells.append(Cell(left, right, _holds_at_infinity(condition, signs)))
                continue
            for a, b, sign in self._forms.stretches(first - second, left, right):
                cells.append(Cell(a, b, None if sign is None else sign in signs))
        return cells


def _joint_truth(decisive: bool, truths: list[bool | None]) -> bool | None:
    """The three-valued "or" if True is `decisive`, and otherwise "and"."""
    return decisive if decisive in truths else None if None in truths else not decisive


def _is_long(node: sp.Expr) -> bool:
    """Whether it has so many parts that it looks like the likelihood of a sample."""
    if isinstance(node, GroupSum):
        return True
    if not node.is_Mul or not _LONG_WITH_EXPONENTIALS < len(node.args) <= _LONG:
        return len(node.args) > _LONG
    bases = [factor.as_base_exp()[0] for factor in node.args]
    return sum(base.has(sp.exp, sp.erf, sp.erfc) for base in bases) > _LONG_WITH_EXPONENTIALS


def _holds_at_infinity(relation: sp.Rel, signs: frozenset[int]) -> bool:
    """Whether a relation holds in which one side is not a finite real number."""
    for side, direction in zip(relation.args, (1, -1), strict=True):
        if side in (sp.oo, -sp.oo):
            return direction * int(sp.sign(side)) in signs
    return False
