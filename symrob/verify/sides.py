"""The claim or the truth, and its value at a point."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.splitting import point_value
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.conditions import known_conditions
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression, unify
from symrob.verify.integrals import Definite, Diverges, integral
from symrob.verify.verdicts import DIGITS, Point

_DOUBLE_BITS = 53
_SPARE_DIGITS = 3  # of a Float longer than a double, which may have been through some arithmetic
_MAX_NUDGES = 8


class Digits(NamedTuple):
    """A number, and how many of its digits are known."""

    number: sp.Expr
    known: float


def digits_at(value: Value, point: Point) -> Digits:
    bound = value.subs({s: point[s] for s in value.parameters}) if value.parameters else value
    number = bound.at_most(DIGITS)
    return Digits(sp.S.Zero, DIGITS) if bound == 0 else Digits(number, min(bound.digits, DIGITS))


def holds(
    condition: Boolean, route: Route, forms: Mapping[sp.Symbol, Number | None] | None = None
) -> bool:
    """A comparison of what is not a real number does not hold."""
    indicator = sp.Piecewise((1, condition), (0, True), evaluate=False)
    return bool(point_value(route, indicator, forms or {}) == 1)


def extended_value(
    route: Route, expression: sp.Expr, forms: Mapping[sp.Symbol, Number | None]
) -> Number:
    """As `point_value`, but a branch may be ±oo."""
    if isinstance(expression, sp.Piecewise):
        chosen = (branch for branch, where in expression.args if holds(where, route, forms))
        return extended_value(route, next(chosen, sp.nan), forms)
    if expression in (sp.oo, -sp.oo):
        return route.atom(expression)
    return point_value(route, expression, forms)  # type: ignore[return-value]


def _evaluate(outer: sp.Expr, integrals: Mapping[sp.Symbol, Definite], route: Route) -> Number:
    forms: dict[sp.Symbol, Number | None] = {}
    failures = []
    for slot, definite in integrals.items():
        try:
            forms[slot] = integral(route, definite)
        except InputError as error:
            # It may lie in a branch that is not taken.
            forms[slot] = None
            failures.append(
                error if outer == slot or not isinstance(error, Diverges) else Diverges()
            )
    if (value := extended_value(route, outer, forms)) is not None:
        return value
    raise (*failures, InputError(f"{outer} is not a real number. Check the values in it."))[0]


def value_of(expression: sp.Expr, integrals: Mapping[sp.Symbol, Definite] | None = None) -> Value:
    """The Value of an expression in which some symbols stand for integrals."""
    integrals = integrals or {}
    free = expression.free_symbols - integrals.keys()
    for definite in integrals.values():
        free |= sp.Tuple(*definite).free_symbols - {definite.variable}
    return Value(partial(_evaluate, expression, integrals), Scope().extended(free))


@dataclass(frozen=True, eq=False)
class Side:
    """`given` is what the user wrote, and `outer` the same with a symbol for each integral."""

    value: Value
    given: sp.Basic | None = None
    outer: sp.Expr | None = None
    integrals: Mapping[sp.Symbol, Definite] = field(default_factory=dict)

    @classmethod
    def of(cls, given: object, role: str, known: Iterable[sp.Symbol] = ()) -> Side:
        if isinstance(given, Value):
            unify(given.parameters, known)  # refuses two different symbols of one name
            return cls(given)
        written = given if isinstance(given, sp.Basic) else as_expression(given, role)
        found = {each: sp.Dummy("I", real=True) for each in written.atoms(sp.Integral)}
        if any([len(limit) for limit in each.limits] != [3] for each in found):
            raise InputError(f"Each integral in the {role} must be definite and in one variable.")
        outer, parts = as_expression(written.xreplace(found), role), {}
        for each, slot in found.items():
            (variable, *limits), x = each.limits[0], sp.Dummy(each.variables[0].name, real=True)
            integrand = as_expression(each.function, role)
            integrand = integrand.xreplace(unify([integrand], [variable])).xreplace({variable: x})
            parts[slot] = sp.Tuple(integrand, x, *(as_expression(end, role) for end in limits))
        same = unify([outer, *parts.values()], known)
        integrals = {slot: Definite(*part.xreplace(same)) for slot, part in parts.items()}
        outer = outer.xreplace(same)
        return cls(value_of(outer, integrals), written, outer, integrals)

    @cached_property
    def form(self) -> sp.Expr | None:
        """An expression for it that holds no integral, if there is one."""
        if self.outer is not None and not self.integrals:
            return self.outer
        with suppress(InputError):
            return self.value.by_rule
        return None

    @cached_property
    def conditions(self) -> Boolean:
        """Where a result of symrob's holds, as far as that has a formula."""
        if self.given is not None:
            return sp.true
        return known_conditions(self.form, self.value.scope).condition

    @cached_property
    def by_form(self) -> Value:
        """The same Value, as the closed form gives it more quickly."""
        is_derived = self.form is not None and self.form is not self.outer and self.value.parameters
        return value_of(self.form) if is_derived else self.value

    # Rounded numbers

    @cached_property
    def _floats(self) -> list[sp.Float]:
        return [] if self.given is None else sorted(self.given.atoms(sp.Float))

    @cached_property
    def digits(self) -> int:
        """The digits that its Floats vouch for."""
        return min([DIGITS, *map(_trusted_digits, self._floats)])

    @property
    def has_floats(self) -> bool:
        return bool(self._floats)

    @property
    def looks_typed(self) -> bool:
        """Whether each Float is a double whose last digits are zeros, as in 0.1*x."""
        return all(x._prec == _DOUBLE_BITS and float(f"{float(x):.12g}") == x for x in self._floats)

    @cached_property
    def _nudged(self) -> list[Value]:
        """Copies in which some Floats are off by a unit in their last digit."""
        nudged = []
        for first in range(min(len(self._floats), _MAX_NUDGES)):
            moved = {x: _nudge(x) for x in self._floats[first::_MAX_NUDGES]}
            assert self.given is not None
            nudged.append(Side.of(self.given.xreplace(moved), "claim", self.value.parameters).value)
        return nudged

    def blur(self, point: Point, number: sp.Expr) -> sp.Expr:
        """How far the rounding of its Floats may have moved it from this number."""
        total = sp.S.Zero
        for nudged in self._nudged if number.is_finite else ():
            with suppress(SymrobError):
                total += abs(digits_at(nudged, point).number - number)
        return total


def _trusted_digits(x: sp.Float) -> int:
    return max(int(prec_to_dps(x._prec)) - _SPARE_DIGITS * (x._prec > _DOUBLE_BITS), 1)


def _nudge(x: sp.Float) -> sp.Rational:
    exact = as_expression(x, "number")
    if exact == 0:
        return exact
    leading = int(sp.floor(sp.log(abs(x), 10).evalf()))
    unit = sp.Integer(10) ** (leading + 1 - _trusted_digits(x))
    return exact + (unit if x._prec <= _DOUBLE_BITS else abs(exact) / 10 ** _trusted_digits(x))
