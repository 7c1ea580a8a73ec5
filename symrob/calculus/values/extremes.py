"""A formula by cases, rewritten with Max and Min."""

from collections.abc import Collection, Iterable
from functools import partial

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.functions.splitting import number
from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import Dummies, under_rules
from symrob.calculus.values.scope import Scope

_SAMPLES = 1500  # enough to meet nearly every case; one that is missed costs only the rewriting
_TIE = 1e-12  # the rounding of a branch of about 1 in doubles
_TOLERANCE = 100 * _TIE  # so that a tie is never taken for a difference


def as_extremes(formula: sp.Expr, scope: Scope) -> sp.Expr:
    """A continuous answer by cases as a Max of Mins of its branches, if it is one.

    For linear branches it always is (Ovchinnikov, 2002). Sample points suggest which Mins occur.
    """
    if not isinstance(formula, sp.Piecewise):
        return formula
    branches = list(dict.fromkeys(pair.expr for pair in formula.args))
    points = np.array([list(map(float, point.values())) for point in scope.samples(_SAMPLES)]).T
    truth, *values = (compiled(e, scope.free)(*points) for e in (formula, *branches))
    groups = {frozenset(np.flatnonzero(column)) for column in (np.array(values) >= truth - _TIE).T}
    groups = {group for group in groups if not any(other < group for other in groups)}

    def reproduces(groups: Iterable[Collection[np.intp]]) -> bool:
        rebuilt = np.max([np.min([values[k] for k in group], axis=0) for group in groups], axis=0)
        return bool(np.allclose(rebuilt, truth, rtol=0, atol=_TOLERANCE))

    if not reproduces(groups):
        return formula

    def joined(extreme: type[sp.Expr], parts: list[sp.Expr]) -> sp.Expr:
        return extreme(*parts, evaluate=False) if len(parts) > 1 else parts[0]

    # A branch is left out of a Min if the Max hides the difference.
    lean = [set(group) for group in sorted(groups, key=sorted)]
    for group in lean:
        for k in sorted(group):
            trial = [other - {k} if other is group else other for other in lean]
            if all(trial) and reproduces(trial):
                group.remove(k)
    found = joined(sp.Max, [joined(sp.Min, [branches[k] for k in sorted(group)]) for group in lean])
    return found if _is_same(found, formula, scope) else formula


def _is_same(first: sp.Expr, second: sp.Expr, scope: Scope) -> bool:
    """Case by case, since the samples may have missed a small one."""
    try:
        with under_rules(scope):
            cases = Dummies(scope).explore(partial(number, expression=first - second))
            return all(case.error is None and tidy(case.result) == 0 for case in cases)
    except NoClosedFormError:
        return False
