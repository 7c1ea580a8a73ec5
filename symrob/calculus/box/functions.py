"""Functions on a box of several dimensions, and their level sets. Both stay expressions."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.extrema import Search
from symrob.calculus.box.shapes import cases, indicator, may_vanish, related
from symrob.calculus.box.space import IN_DOUBLES, MAX_NESTED, Box
from symrob.calculus.functions.protocols import Extremum, Function, Operation, State, Subset
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved

_ALL = (-1, 0, 1)
_RELATIONS = {(1,): ">", (-1,): "<", (0,): "==", (0, 1): ">=", (-1, 0): "<=", (-1, 1): "!="}


@dataclass(frozen=True, eq=False)
class BoxSubset:
    """The states at which function - level has one of the given `signs`."""

    function: BoxFunction
    level: Number
    signs: tuple[int, ...] = _ALL

    def where(self, *signs: int) -> BoxSubset:
        return replace(self, signs=tuple(sorted(signs)))

    @property
    def has_room(self) -> bool:
        return bool(self.condition != sp.false)

    @cached_property
    def condition(self) -> Boolean:
        """It is right but for a set of no volume."""
        f, box = self.function, self.function.box
        if self.signs in (_ALL, ()):
            return sp.sympify(bool(self.signs))
        if box.route.is_infinite(self.level):
            return sp.sympify(-box.route.sign(self.level) in self.signs)
        level = box.symbol_for(self.level)
        return self._holds(f.signed if level == 0 else f.expression, level, self.signs)

    def _holds(self, expression: sp.Expr, level: sp.Expr, signs: tuple[int, ...]) -> Boolean:
        box = self.function.box
        if isinstance(expression, sp.Min | sp.Max) and (1 in signs) != (-1 in signs):
            join = sp.And if (1 in signs) == isinstance(expression, sp.Min) else sp.Or
            return join(*(self._holds(part, level, signs) for part in expression.args))
        found = []
        for value, condition in cases(expression):
            if (constant := constant_of(box, value)) is not None:
                found.append(condition & (box.route.compare(constant, self.level) in signs))
            else:
                found.append(condition & _related(box, value, level, signs))
        return sp.Or(*found)


def _related(box: Box, value: sp.Expr, level: sp.Expr, signs: tuple[int, ...]) -> Boolean:
    """The condition on a function that is not constant."""
    if not may_vanish(value - level):
        signs = tuple(sign for sign in signs if sign)
        if len(signs) != 1:
            return sp.sympify(bool(signs))
        if level == 0:
            sides = {f: box.forms.sign(f) for f in sp.Mul.make_args(value)}
            value = sp.Mul(*(factor for factor, side in sides.items() if not side))
            signs = (signs[0] * math.prod(side or 1 for side in sides.values()),)
        if side := box.forms.sign(value - level):
            return sp.sympify(side in signs)
    return related(value, _RELATIONS[signs], level)


def constant_of(box: Box, expression: sp.Expr) -> Number | None:
    """Its value, if it holds no unknown."""
    return None if box.held_by(expression) else point_value(box.route, expression, box.constants)


def condition_of(subset: Subset | None) -> Boolean:
    assert isinstance(subset, BoxSubset | None)
    return sp.true if subset is None else subset.condition


class BoxFunction(Function):
    """An expression on a box. `signed` is a simpler one that has the same signs."""

    def __init__(self, box: Box, expression: sp.Expr, signed: sp.Expr | None = None) -> None:
        self.box, self.route, self.expression = box, box.route, expression
        self.signed = expression if signed is None else signed

    @classmethod
    def nonnegative(cls, box: Box, expression: sp.Expr) -> BoxFunction:
        """One that is known to be nowhere negative, as a likelihood is."""
        vanishing = (f for f in sp.Mul.make_args(expression) if may_vanish(f))
        rest = sp.Mul(*vanishing)
        return cls(
            box, expression, rest if box.forms.sign(rest) > 0 else sp.Abs(rest, evaluate=False)
        )

    def combined(self, other: BoxFunction, operation: Operation) -> BoxFunction:
        signed = self.signed * other.signed if operation is operator.mul else None
        return BoxFunction(self.box, operation(self.expression, other.expression), signed)

    def constant(self, value: Number) -> BoxFunction:
        return BoxFunction(self.box, self.box.symbol_for(value))

    def exp(self) -> BoxFunction:
        return BoxFunction(self.box, sp.exp(self.expression), sp.S.One)

    def masked(self, subset: Subset) -> BoxFunction:
        return self * BoxFunction(self.box, indicator(condition_of(subset)))

    def minimum(self, other: BoxFunction) -> BoxFunction:
        return BoxFunction(self.box, sp.Min(self.expression, other.expression, evaluate=False))

    def clipped(self, shift: Number, bound: Number, side: int) -> BoxFunction:
        moved, limit = self.expression + self.box.symbol_for(shift), self.box.symbol_for(bound)
        return BoxFunction(self.box, (sp.Min if side > 0 else sp.Max)(moved, limit, evaluate=False))

    def against(self, level: Number) -> BoxSubset:
        return BoxSubset(self, level)

    @property
    def signs(self) -> BoxSubset:
        return self.against(self.route.atom(sp.S.Zero))

    @cached_property
    def flat_values(self) -> list[Number]:
        """Those that its form shows it to take on whole regions."""
        values = dict.fromkeys(case.value for case in cases(self.expression))
        return [x for value in values if (x := constant_of(self.box, value)) is not None]

    def point_below(self, level: Number) -> State:
        point = self._search(1).point_below(level)
        return self.infimum.location if point is None else point

    def _search(self, side: int) -> Search:
        expression, signed = (side * self.box.in_doubles(e) for e in (self.expression, self.signed))
        return Search(self.box, expression, signed)

    def _extremum(self, side: int) -> Extremum:
        if (constant := constant_of(self.box, self.expression)) is not None:
            return Extremum(constant, self.box.probes(1)[:, 0], True)
        self.route.numerics(IN_DOUBLES).assume(Unproved.CUBATURE)
        key = Search, self.box.in_doubles(self.expression), side, *self.box.spans.items()
        if len(self.box.held_by(self.expression)) > MAX_NESTED:
            found = self._search(side).infimum()  # Each scrambling searches anew.
        else:
            found = self.route.kept(key, lambda: self._search(side).infimum())
        return found._replace(value=side * found.value)
