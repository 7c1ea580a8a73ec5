"""Whether two expressions are the same function. No step of this rests on sampled values."""

from contextlib import suppress

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic.cases import Case
from symrob.calculus.symbolic.solvers import TimedSolvers
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import Dummies, under_rules
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError
from symrob.verify.quantities import Quantity, extended_value

# The value of each of some forms, with None for one that is undefined in that case.
JointCase = Case[list[sp.Expr | None]]


def joint_cases(forms: list[sp.Expr], scope: Scope) -> tuple[list[JointCase], Dummies]:
    with under_rules(scope):
        dummies = Dummies(scope)
        return dummies.explore(lambda route: [extended_value(route, f, {}) for f in forms]), dummies


def is_identity(claim: Quantity, truth: Quantity, scope: Scope) -> bool:
    """Whether the difference cancels in every case of the scope."""
    if claim.form is None or truth.form is None or any(map(_is_estimated, (claim, truth))):
        return False
    solvers = TimedSolvers()
    with suppress(NoClosedFormError, InputError):
        cases, _ = joint_cases([claim.form, truth.form], scope)
        if any(case.error for case in cases):
            return False
        # An expression or a Value says nothing where it is undefined, but an integral diverges.
        skipped = [case for case in cases if case.result[1] is None]
        if truth.integrals and any(case.result[0] is not None for case in skipped):
            return False
        with under_rules(scope):
            return len(skipped) < len(cases) and all(_cancels(case, solvers) for case in cases)
    return False


def _is_estimated(quantity: Quantity) -> bool:
    """Whether the signs and roots behind a constant's closed form were only estimated."""
    is_derived_constant = quantity.is_derived and not quantity.value.parameters
    return is_derived_constant and quantity.form != 0 and quantity.value.enclosure() is None


def _cancels(case: JointCase, solvers: TimedSolvers) -> bool:
    said, right = case.result
    if right is None or said == right:
        return True
    if said is None or said.is_infinite or right.is_infinite:
        return False
    if (rest := case.route.tidy(said - right)) == 0:
        return True
    # SymPy's simplify is slow, so it is asked only if a trial value is 0.
    symbols = rest.free_symbols.union(*(fact.expression.free_symbols for fact in case.facts.facts))
    size = rest.xreplace(next(case.samples(sorted(symbols, key=str)), {})).evalf(30, maxn=120)
    is_small = not (size.is_number and size.is_finite) or abs(size) < 1e-60
    return is_small and (tidy(rest.rewrite(sp.exp)) == 0 or solvers.vanishes(rest))
