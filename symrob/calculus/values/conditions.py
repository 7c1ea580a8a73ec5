"""Where a result holds: the prior is valid, the integrals converge and the preference stands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic.cases import CaseRoute, by_cases, explore
from symrob.calculus.symbolic.facts import Fact, Facts, alternatives, is_satisfiable
from symrob.calculus.symbolic.monotone import is_never_negative
from symrob.calculus.values.assumptions import at_least_zero
from symrob.calculus.values.closed_forms import branches, derived, outcomes_in
from symrob.calculus.values.rules import Dummies, OutOfTimeError, under_rules
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError


class KnownCondition(NamedTuple):
    """A condition that is necessary, and whether it is known to be sufficient too."""

    condition: Boolean
    is_complete: bool = True

    def __and__(self, other: KnownCondition) -> KnownCondition:
        return KnownCondition(
            self.condition & other.condition, self.is_complete and other.is_complete
        )


_UNKNOWN = KnownCondition(sp.true, False)

_of_scope: WeakKeyDictionary[Scope, KnownCondition] = WeakKeyDictionary()


class Defined(Boolean):
    """The rest of the conditions, where they have no formula. Numbers put into it decide it."""

    test: Callable[..., bool]

    def __new__(cls, test: Callable[..., bool], *values: sp.Expr) -> Boolean:
        if all(sp.sympify(value).is_number for value in values):
            return sp.true if test(*values) else sp.false
        node = sp.Basic.__new__(cls, *map(sp.sympify, values))
        node.test = test
        return node

    @property
    def func(self) -> Callable[..., Boolean]:
        return partial(Defined, self.test)

    @property
    def binary_symbols(self) -> set[sp.Symbol]:
        return set()

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return Defined, (self.test, *self.args)

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*self.args, id(self.test))

    def _sympystr(self, printer: Any) -> str:
        return f"defined({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{defined}}({', '.join(map(printer._print, self.args))})"


def conditions_of(formula: Formula[Number], closed: sp.Expr | None, scope: Scope) -> Boolean:
    """True exactly where the formula has a value. `closed` is its closed form, if it has one."""
    known = known_conditions(closed, scope)
    if known.is_complete:
        return known.condition
    return known.condition & Defined(partial(_has_value, formula, scope), *scope.free)


def known_conditions(closed: sp.Expr | None, scope: Scope) -> KnownCondition:
    if not scope.free:
        return KnownCondition(scope.conditions)
    # Whatever is asked of a preference converges if its margin does.
    own = (
        KnownCondition(sp.true, bool(scope.margins))
        if closed is None
        else KnownCondition(_covered(closed))
    )
    known = well_posed(scope) & own
    try:
        with under_rules(scope):
            return known._replace(condition=_without_repeats(known.condition, scope))
    except NoClosedFormError:
        return known


def well_posed(scope: Scope) -> KnownCondition:
    """Where the scope's checks and guards pass."""
    if scope not in _of_scope:
        known, settled = KnownCondition(scope.conditions & scope.requirements), True
        parts = [partial(_where_passed, check) for check in scope.checks]
        for part in parts + [partial(_where_not_negative, margin) for margin in scope.margins]:
            try:
                known &= part(scope)
            except (NoClosedFormError, InputError) as error:
                known, settled = known & _UNKNOWN, settled and not isinstance(error, OutOfTimeError)
        if not settled:
            return known
        _of_scope[scope] = known
    return _of_scope[scope]


def _has_value(formula: Formula[Number], scope: Scope, *values: sp.Expr) -> bool:
    try:
        scope.bind(dict(zip(scope.free, values, strict=True))).check(formula)
    except InputError:
        return False
    return True


def _where_passed(check: Formula[None], scope: Scope) -> KnownCondition:
    if not scope.reach.closed_forms:
        return _UNKNOWN

    def passes(route: Any) -> Boolean:
        try:
            check(route)
        except (InputError, NotIntegrableError):
            return sp.false
        return sp.true

    with under_rules(scope):
        dummies = Dummies(scope)
        cases = explore(passes, dummies.bindings, dummies.conditions)
        is_complete = True
        for case in cases:
            if case.result and _assumes_convergence(case.route, dummies):
                is_complete = False
            elif set(outcomes_in(case, check, scope, dummies)) - {bool(case.result)}:
                if case.route and case.route.unknowns:  # One that is free of parameters diverges.
                    raise NoClosedFormError
                raise AssertionError(f"The routes disagree on whether {case.path} is well posed.")
        # Of the two outcomes, the first has the shorter condition.
        outcome, holds = by_cases(cases)[0]
        found = holds if outcome else sp.Not(holds).to_nnf(False)
        return KnownCondition(found.xreplace(dummies.back), is_complete)


def _assumes_convergence(route: CaseRoute | None, dummies: Dummies) -> bool:
    assert route is not None
    return any(unknown.free_symbols & dummies.back.keys() for unknown in route.unknowns.values())


def _covered(closed: sp.Expr) -> Boolean:
    """A closed form has no branch for the cases in which it diverges."""
    return sp.Or(*(holds for _, holds in branches(closed)))


def _where_not_negative(margin: Formula[Number], scope: Scope) -> KnownCondition:
    closed = derived(margin, scope, search=False)
    with under_rules(scope):
        dummies, options = Dummies(scope), []
        earlier: list[Boolean] = []
        for value, holds in branches(closed):
            # A branch counts only where no earlier one does.
            place = sp.And(holds, *(~other for other in earlier if is_satisfiable(holds & other)))
            regions = alternatives(dummies.conditions & place.xreplace(dummies.forward))
            value = value.xreplace(dummies.forward)
            options.append((_not_negative(value, regions).xreplace(dummies.back), place))
            earlier.append(holds)
    if len({relation for relation, _ in options}) == 1:
        return KnownCondition(options[0][0] & _covered(closed))
    return KnownCondition(sp.Or(*(relation & place for relation, place in options)))


def _not_negative(value: sp.Expr, regions: list[Facts]) -> Boolean:
    if all(is_never_negative(value, facts) for facts in regions):
        return sp.true
    kept = []
    for factor in sp.Mul.make_args(value):
        signs = frozenset().union(*(facts.signs(factor) for facts in regions))
        kept.append(sp.Integer(min(signs)) if len(signs) == 1 else factor)
    return at_least_zero(sp.Mul(*kept).primitive()[1])


def _joined(condition: Boolean, real: dict[sp.Symbol, sp.Dummy]) -> Boolean:
    """Alternative ranges of one parameter, with those that touch made one."""
    (symbol, *others), relations = condition.free_symbols or [None], condition.atoms(sp.Rel)
    if others or not isinstance(condition, sp.Or):
        return condition
    if not all((r.lhs - r.rhs).diff(symbol).is_Rational for r in relations):
        return condition
    where = condition.xreplace(real).as_set()
    return where.as_relational(real[symbol]).xreplace({real[symbol]: symbol})


def _without_repeats(condition: Boolean, scope: Scope) -> Boolean:
    """Less the inequalities that follow from the others. The user's own all stay."""
    real = {symbol: sp.Dummy(real=True) for symbol in scope.free}
    parts = sp.And.make_args(condition)
    kept = list(sp.ordered({p for part in parts for p in sp.And.make_args(_joined(part, real))}))
    for part in kept[::-1]:
        if isinstance(part, sp.Rel) and part not in sp.And.make_args(scope.conditions):
            others = [other for other in kept if other != part]
            facts = Facts([Fact.of(o.xreplace(real)) for o in others if isinstance(o, sp.Rel)])
            expression, signs = Fact.of(part.xreplace(real))
            kept = others if facts.signs(expression) <= signs else kept
    return sp.And(*kept)
