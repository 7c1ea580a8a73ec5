"""The claim or the truth: a result of symrob's, or an expression that the user wrote."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, Self

import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.splitting import Values, point_value
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.symbolic.cases import Case
from symrob.calculus.values.conditions import known_conditions
from symrob.calculus.values.rules import Dummies, under_rules
from symrob.calculus.values.scope import Point, Scope
from symrob.calculus.values.value import Value
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression, unify
from symrob.verify.integrals import DefiniteIntegral, Diverges, integrate
from symrob.verify.verdicts import DIGITS

Integrals = Mapping[sp.Symbol, DefiniteIntegral]
# The value of each of some forms, with None for one that is undefined in that case.
JointCase = Case[list[sp.Expr | None]]

_DOUBLE_BITS = 53
_SPARE_DIGITS = 3  # of a Float longer than a double, which may have been through some arithmetic
_MAX_PERTURBED = 8  # Each copy is one more evaluation, so beyond this Floats are moved together.


@dataclass(frozen=True, eq=False)
class Quantity:
    """`written` is what the user gave, if not a Value. `outer` has a symbol for each integral."""

    value: Value
    written: sp.Basic | None = None
    outer: sp.Expr | None = None
    integrals: Integrals = field(default_factory=dict)

    @classmethod
    def of(cls, given: object, role: str, known: Iterable[sp.Symbol] = ()) -> Self:
        if isinstance(given, Value):
            unify(given.parameters, known)  # refuses two different symbols of one name
            return cls(given)
        written = given if isinstance(given, sp.Basic) else as_expression(given, role)
        slots = {each: sp.Dummy("I", real=True) for each in written.atoms(sp.Integral)}
        parts = {slot: sp.Tuple(*DefiniteIntegral.of(each, role)) for each, slot in slots.items()}
        outer = as_expression(written.xreplace(slots), role)
        same = unify([outer, *parts.values()], known)
        integrals = {slot: DefiniteIntegral(*part.xreplace(same)) for slot, part in parts.items()}
        outer = outer.xreplace(same)
        return cls(value_of(outer, integrals), written, outer, integrals)

    @property
    def is_result(self) -> bool:
        return self.written is None

    @property
    def is_derived(self) -> bool:
        """Whether its `form` has to come from the rules."""
        return self.is_result or bool(self.integrals)

    @cached_property
    def form(self) -> sp.Expr | None:
        """An expression for it that holds no integral, if there is one."""
        with suppress(InputError):
            return self.value.by_rule if self.is_derived else self.outer
        return None

    @property
    def conditions(self) -> Boolean:
        """Where a result holds, as far as that has a formula."""
        scope = self.value.scope
        return known_conditions(self.form, scope).condition if self.is_result else sp.true

    @cached_property
    def by_form(self) -> Value:
        """The same Value, as the closed form gives it more quickly."""
        is_quicker = self.is_derived and self.form is not None and self.value.parameters
        return value_of(self.form, {}) if is_quicker else self.value

    # Floats, which count as rounded

    @cached_property
    def floats(self) -> list[sp.Float]:
        return [] if self.written is None else sorted(self.written.atoms(sp.Float))

    @property
    def digits(self) -> int:
        """The digits that its Floats vouch for."""
        return min([DIGITS, *map(_trusted_digits, self.floats)])

    @property
    def looks_typed(self) -> bool:
        """Whether each Float is a double whose last digits are zeros, as in 0.1*x."""
        return all(x._prec == _DOUBLE_BITS and float(f"{float(x):.12g}") == x for x in self.floats)

    def rounding_error(self, point: Point, number: sp.Expr) -> sp.Expr:
        """How far the rounding of its Floats may have moved it from this number."""
        total = sp.S.Zero
        for perturbed in self._perturbed if number.is_finite else ():
            with suppress(SymrobError):
                total += abs(digits_at(perturbed, point).number - number)
        return total

    @cached_property
    def _perturbed(self) -> list[Value]:
        """Copies in which some Floats are off by a unit in their last digit."""
        if self.written is None:
            return []
        groups = filter(None, (self.floats[k::_MAX_PERTURBED] for k in range(_MAX_PERTURBED)))
        copies = (self.written.xreplace({x: _next_after(x) for x in group}) for group in groups)
        return [Quantity.of(copy, "claim", self.value.parameters).value for copy in copies]


def _trusted_digits(x: sp.Float) -> int:
    return max(int(prec_to_dps(x._prec)) - _SPARE_DIGITS * (x._prec > _DOUBLE_BITS), 1)


def _next_after(x: sp.Float) -> sp.Rational:
    if (exact := as_expression(x, "number")) == 0:
        return exact
    leading = int(sp.floor(sp.log(abs(x), 10).evalf()))
    size = sp.Integer(10) ** (leading + 1) if x._prec <= _DOUBLE_BITS else abs(exact)
    return exact + size / 10 ** _trusted_digits(x)


# Evaluating


class Digits(NamedTuple):
    """A number, and how many of its digits are known."""

    number: sp.Expr
    known: float


def value_at(value: Value, point: Point) -> Value:
    """The point may also give values to parameters that this Value does not have."""
    return value.subs({s: point[s] for s in value.parameters}) if value.parameters else value


def digits_at(value: Value, point: Point) -> Digits:
    number = (there := value_at(value, point)).at_most(DIGITS)
    return Digits(sp.S.Zero, DIGITS) if there == 0 else Digits(number, min(there.digits, DIGITS))


def value_of(expression: sp.Expr, integrals: Integrals) -> Value:
    """The Value of an expression in which some symbols stand for integrals."""
    free = expression.free_symbols.union(*(each.parameters for each in integrals.values()))
    scope = Scope().extended(free - integrals.keys())
    return Value(partial(_evaluate, expression, integrals), scope)


def _evaluate(outer: sp.Expr, integrals: Integrals, route: Route) -> Number:
    values: dict[sp.Symbol, Number | None] = dict.fromkeys(integrals)
    failures = []
    for slot, integral in integrals.items():
        try:
            values[slot] = integrate(route, integral)
        except InputError as error:  # It may lie in a branch that is not taken.
            # The limit of a part is not the whole's.
            failures.append(Diverges() if isinstance(error, Diverges) and outer != slot else error)
    if (value := extended_value(route, outer, values)) is not None:
        return value
    raise (*failures, InputError(f"{outer} is not a real number. Check the values in it."))[0]


def extended_value(route: Route, expression: sp.Expr, values: Values) -> Number | None:
    """As `point_value`, but a branch may be ±oo."""
    if isinstance(expression, sp.Piecewise):
        chosen = (branch for branch, where in expression.args if holds(where, values, route))
        return extended_value(route, next(chosen, sp.nan), values)
    if expression in (sp.oo, -sp.oo):
        return route.atom(expression)
    return point_value(route, expression, values)


def indicator(condition: Boolean) -> sp.Expr:
    return sp.Piecewise((1, condition), (0, True), evaluate=False)


def holds(condition: Boolean, values: Values, route: Route) -> bool:
    """A comparison of what is not a real number does not hold."""
    return bool(point_value(route, indicator(condition), values) == 1)


def joint_cases(forms: list[sp.Expr], scope: Scope) -> tuple[list[JointCase], Dummies]:
    with under_rules(scope):
        dummies = Dummies(scope)
        return dummies.explore(lambda route: [extended_value(route, f, {}) for f in forms]), dummies
