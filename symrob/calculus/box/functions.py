"""Functions on a box of several dimensions, and their level sets. Both stay expressions."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.shapes import cases, indicator, may_vanish, related
from symrob.calculus.box.sobol import Points
from symrob.calculus.box.space import Box
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.doubles.search import QUICK, Trials, typical_steps
from symrob.calculus.functions.protocols import Extremum, Function, Operation, State, Subset
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.number import Number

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
        return self.infimum.location

    def sampled(self) -> Samples:
        return self.route.once(Points, self.box).sampled(self.expression)

    def _extremum(self, side: int) -> Extremum:
        """The best sample or corner, polished. Far probes tell whether it is only a limit."""
        expression, samples = self.box.in_doubles(self.expression), self.sampled()
        return self.route.kept(
            (BoxFunction, expression, side), lambda: self._polished(expression, samples, side)
        )

    def _polished(self, expression: sp.Expr, samples: Samples, side: int) -> Extremum:
        box = self.box
        in_logs, unit = compiled_in_logs(expression, box.variables), float(samples.unit.log())

        def f(points: Doubles) -> Doubles:
            signs, logs = in_logs(*points)
            with np.errstate(all="ignore"):
                values = side * signs * np.exp(logs - unit)
                return np.nan_to_num(values, nan=np.inf, posinf=np.inf, neginf=-np.inf)

        value, point, attained = _minimum(
            f, self.route.once(Points, box).points, side * samples.values, box.limits
        )
        value = value if np.isinf(value) else arb(value) * samples.unit
        return Extremum(side * value, point, attained)


def _minimum(
    f: Callable[[Doubles], Doubles], points: Doubles, values: Doubles, limits: Doubles
) -> tuple[float, Doubles, bool]:
    start = points[:, values.argmin()]
    choices = [
        [x, *(end for end in ends if np.isfinite(end))]
        for x, ends in zip(start, limits, strict=True)
    ]
    corners = np.array(list(product(*choices))[:4096]).T
    best = [points[:, k] for k in np.argsort(values)[[0, 30, 300]]] + [
        corners[:, f(corners).argmin()]
    ]
    trials = Trials(points.T, typical_steps(points.T[:1024]), limits)
    least, value = trials.local_minima(lambda x: float(f(x[:, None])[0]), best, QUICK)[0]
    if value == -np.inf:
        return -np.inf, least, False
    middle = np.median(points, axis=1)
    away = (least - middle) * np.isinf(limits[np.arange(len(middle)), (least > middle).astype(int)])
    if not away.any():
        return value, least, True
    near, far = f(least[:, None] + away[:, None] * [3, 1000])
    if near > value + 1e-9 * abs(value):
        return value, least, True
    return -np.inf if far < value - 1e-3 * abs(value) else float(min(far, value)), least, False
