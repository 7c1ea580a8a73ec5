"""Where a result holds: the prior is valid, the integrals converge and the preference stands."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.printer import Printer

from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, NotIntegrableError, Route
from symrob.calculus.symbolic.cases import by_cases
from symrob.calculus.symbolic.facts import Fact, Facts, alternatives, is_satisfiable
from symrob.calculus.symbolic.products import NOT_FINITE, multiplied_out
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.closed_forms import branches, derived, outcomes_in
from symrob.calculus.values.rules import Dummies, OutOfTimeError, under_rules
from symrob.calculus.values.scope import Scope, at_least_zero, real_dummies
from symrob.errors import InputError


class KnownCondition(NamedTuple):
    """A condition that is necessary, and whether it is known to be sufficient too."""

    condition: Boolean
    is_complete: bool = True

    def __and__(self, other: KnownCondition) -> KnownCondition:
        is_complete = self.is_complete and other.is_complete
        return KnownCondition(self.condition & other.condition, is_complete)


_Test = tuple[Formula[Number], Scope, sp.Dummy]  # SymPy tells two tests apart by the Dummy.

_UNKNOWN = KnownCondition(sp.true, False)
_well_posed: WeakKeyDictionary[Scope, KnownCondition] = WeakKeyDictionary()


class Defined(Boolean):
    """The rest of the conditions, where they have no formula. Numbers put into it decide it."""

    test: _Test

    def __new__(cls, test: _Test, *values: sp.Expr) -> Boolean:
        if not all(sp.sympify(value).is_number for value in values):
            node = sp.Basic.__new__(cls, *map(sp.sympify, values))
            node.test = test
            return node
        formula, scope, _ = test
        try:
            scope.bind(dict(zip(scope.free, values, strict=True))).check(formula)
        except InputError:
            return sp.false
        return sp.true

    @property
    def func(self) -> Callable[..., Boolean]:
        return partial(Defined, self.test)

    @property
    def binary_symbols(self) -> set[sp.Symbol]:
        return set()

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return Defined, (self.test, *self.args)

    def _hashable_content(self) -> tuple[object, ...]:
        return (*self.args, self.test[-1])

    def _sympystr(self, printer: Printer) -> str:
        return f"defined({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Printer) -> str:
        return rf"\operatorname{{defined}}({', '.join(map(printer._print, self.args))})"


def conditions_of(formula: Formula[Number], closed: sp.Expr | None, scope: Scope) -> Boolean:
    """True exactly where the formula has a value. `closed` is its closed form, if it has one."""
    known, is_complete = known_conditions(closed, scope)
    return known if is_complete else known & Defined((formula, scope, sp.Dummy()), *scope.free)


def known_conditions(closed: sp.Expr | None, scope: Scope) -> KnownCondition:
    """As much of `conditions_of` as has a formula."""
    if not scope.free:
        return KnownCondition(scope.conditions)
    # With no closed form to tell, whatever is asked of a preference converges if its margin does.
    covered = sp.true if closed is None else _covered(closed)
    known = well_posed(scope) & KnownCondition(covered, closed is not None or bool(scope.margins))
    with suppress(NoClosedFormError), under_rules(scope):
        return known._replace(condition=_without_repeats(known.condition, scope))
    return known


def well_posed(scope: Scope) -> KnownCondition:
    """Where the scope's checks and guards pass."""
    if scope in _well_posed:
        return _well_posed[scope]
    known, had_time = KnownCondition(scope.conditions & scope.requirements), True
    parts = [partial(_where_passed, check) for check in scope.checks]
    for part in parts + [partial(_where_not_negative, margin) for margin in scope.margins]:
        try:
            known &= part(scope)
        except OutOfTimeError:
            known, had_time = known & _UNKNOWN, False
        except NoClosedFormError, InputError:
            known &= _UNKNOWN
    if had_time:
        _well_posed[scope] = known
    return known


def _where_passed(check: Formula[None], scope: Scope) -> KnownCondition:
    if not scope.reach.closed_forms:
        return _UNKNOWN

    def passes(route: Route) -> Boolean:
        try:
            check(route)
        except InputError, NotIntegrableError:
            return sp.false
        return sp.true

    with under_rules(scope):
        dummies = Dummies(scope)
        cases = dummies.explore(passes)
        is_complete = True
        for case in cases:
            unknowns = case.route.unknowns.values()
            if case.result and any(u.free_symbols & dummies.back.keys() for u in unknowns):
                is_complete = False  # It has assumed that they converge.
            elif set(outcomes_in(case, check, scope, dummies)) - {bool(case.result)}:
                if unknowns:  # One that is free of parameters diverges.
                    raise NoClosedFormError
                raise AssertionError(f"The routes disagree on whether {case.path} is well posed.")
        # Of the two outcomes, the first has the shorter condition.
        outcome, holds = by_cases(cases)[0]
        found = holds if outcome else sp.Not(holds).to_nnf(False)
        return KnownCondition(found.xreplace(dummies.back), is_complete)


def _covered(closed: sp.Expr) -> Boolean:
    """A closed form has no branch for the cases in which it diverges."""
    return sp.Or(*(holds for _, holds in branches(closed)))


def _where_not_negative(margin: Formula[Number], scope: Scope) -> KnownCondition:
    closed = derived(margin, scope, search=False)
    with under_rules(scope):
        dummies, options, pairs = Dummies(scope), [], branches(closed)
        for k, (value, holds) in enumerate(pairs):
            # A branch counts only where no earlier one does.
            place = sp.And(holds, *(~c for _, c in pairs[:k] if is_satisfiable(holds & c)))
            regions = alternatives(dummies.conditions & place.xreplace(dummies.forward))
            value = value.xreplace(dummies.forward)
            options.append((_not_negative(value, regions).xreplace(dummies.back), place))
    if len({relation for relation, _ in options}) == 1:
        return KnownCondition(options[0][0] & _covered(closed))
    return KnownCondition(sp.Or(*(relation & place for relation, place in options)))


def _not_negative(value: sp.Expr, regions: list[Facts]) -> Boolean:
    if all(_is_never_negative(value, facts) for facts in regions):
        return sp.true
    kept = []
    for factor in sp.Mul.make_args(value):
        signs = frozenset().union(*(facts.signs(factor) for facts in regions))
        kept.append(sp.Integer(min(signs)) if len(signs) == 1 else factor)
    return at_least_zero(sp.Mul(*kept).primitive()[1])


def _is_never_negative(expression: sp.Expr, facts: Facts) -> bool:
    """True only with a proof, which follows the expression down to a boundary.

    The expression must be continuous where the facts hold.
    """
    if expression.has(*NOT_FINITE):
        return False
    if not facts.consistent or -1 not in facts.signs(expression):
        return True
    # Dropping facts only widens the region, and what is left is convex.
    convex = [fact for fact in facts.facts if fact.signs != {-1, 1} and _is_linear(fact.expression)]
    for symbol in sorted(expression.free_symbols, key=str):
        slope = Facts(convex).signs(tidy(expression.diff(symbol)))
        if {-1, 1} <= slope:
            continue
        rising = -1 if -1 in slope else 1
        boundaries = [
            multiplied_out(symbol - fact.expression / step)
            for fact in convex
            if (step := fact.expression.diff(symbol)) and -rising * sp.sign(step) not in fact.signs
        ]
        if boundaries and all(_holds_on(expression, convex, {symbol: b}) for b in boundaries):
            return True
    return False


def _holds_on(expression: sp.Expr, facts: list[Fact], boundary: dict[sp.Symbol, sp.Expr]) -> bool:
    closed = [Fact(multiplied_out(e.xreplace(boundary)), signs | {0}) for e, signs in facts]
    return _is_never_negative(tidy(expression.xreplace(boundary)), Facts(closed))


def _is_linear(expression: sp.Expr) -> bool:
    return all(expression.diff(symbol).is_number for symbol in expression.free_symbols)


def _joined(condition: Boolean, real: dict[sp.Symbol, sp.Dummy]) -> Boolean:
    """Alternative ranges of one parameter, with those that touch made one."""
    (symbol, *others), relations = condition.free_symbols or [None], condition.atoms(sp.Rel)
    slopes = ((r.lhs - r.rhs).diff(symbol) for r in relations)
    if others or not isinstance(condition, sp.Or) or not all(s.is_Rational for s in slopes):
        return condition
    where = condition.xreplace(real).as_set()
    return where.as_relational(real[symbol]).xreplace({real[symbol]: symbol})


def _without_repeats(condition: Boolean, scope: Scope) -> Boolean:
    """Less the inequalities that follow from the others. The user's own all stay."""
    real = real_dummies(scope.free, keeps_integers=False)
    parts = sp.And.make_args(condition)
    kept = list(sp.ordered({p for part in parts for p in sp.And.make_args(_joined(part, real))}))
    for part in kept[::-1]:
        if isinstance(part, sp.Rel) and part not in sp.And.make_args(scope.conditions):
            others = [other for other in kept if other != part]
            facts = Facts([Fact.of(o.xreplace(real)) for o in others if isinstance(o, sp.Rel)])
            expression, signs = Fact.of(part.xreplace(real))
            kept = others if facts.signs(expression) <= signs else kept
    return sp.And(*kept)
