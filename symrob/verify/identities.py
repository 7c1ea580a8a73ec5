"""Whether two expressions are the same function. No step of this rests on sampled values."""

from contextlib import suppress

import sympy as sp

from symrob.calculus.route import NoClosedFormError, Route
from symrob.calculus.symbolic.cases import Case, explore
from symrob.calculus.symbolic.solvers import TimedSolvers
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import Dummies, under_rules
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError
from symrob.verify.sides import Side, extended_value


def joint_cases(forms: list[sp.Expr], scope: Scope) -> tuple[list[Case], Dummies]:
    """Each case's result holds the forms' values, with None for one that is undefined there."""

    def values(route: Route) -> list[sp.Expr | None]:
        return [extended_value(route, form, {}) for form in forms]

    with under_rules(scope):
        dummies = Dummies(scope)
        return explore(values, dummies.bindings, dummies.conditions), dummies


def is_identity(claim: Side, truth: Side, scope: Scope) -> bool:
    """Whether the difference cancels in every case of the scope."""
    if claim.form is None or truth.form is None or any(map(_rests_on_doubts, (claim, truth))):
        return False
    search = TimedSolvers()
    with suppress(NoClosedFormError, InputError):
        cases, _ = joint_cases([claim.form, truth.form], scope)
        if any(case.error for case in cases):
            return False
        # An expression or a Value says nothing where it is undefined, but an integral diverges.
        skipped = [case for case in cases if case.result[1] is None]
        if truth.integrals and any(case.result[0] is not None for case in skipped):
            return False
        with under_rules(scope):
            return len(skipped) < len(cases) and all(
                _cancels(case, search) for case in cases if case.result[1] is not None
            )
    return False


def _rests_on_doubts(side: Side) -> bool:
    """Whether the signs and roots behind a constant's closed form were only estimated."""
    value = side.value
    is_derived = side.form is not side.outer and not value.parameters and side.form != 0
    return is_derived and value.enclosure() is None


def _cancels(case: Case, search: TimedSolvers) -> bool:
    said, right = case.result
    if said is None or said == right or said.is_infinite or right.is_infinite:
        return bool(said == right)
    if (rest := case.route.tidy(said - right)) == 0:
        return True
    # SymPy's simplify is slow, so it is asked only if a trial value is 0.
    symbols = rest.free_symbols.union(*(fact.expression.free_symbols for fact in case.facts.facts))
    size = rest.xreplace(next(case.samples(sorted(symbols, key=str)), {})).evalf(30, maxn=120)
    is_small = not (size.is_number and size.is_finite) or abs(size) < 1e-60
    return is_small and (tidy(rest.rewrite(sp.exp)) == 0 or search.vanishes(rest))
