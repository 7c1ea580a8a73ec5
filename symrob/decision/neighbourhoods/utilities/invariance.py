"""Whether a utility depends on the state and the action through their difference alone."""

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.decision.expressions import leaves
from symrob.decision.statement import Statement
from symrob.errors import InputError
from symrob.inputs.functions import Derived

# Far apart, and unlike any number that a utility would hold.
_TRIAL_ACTIONS = (sp.Rational(37, 29), sp.Rational(-1013, 61))


def require_shift_invariance(problem: Statement, remedy: str) -> None:
    utility, state, action = problem.utility, problem.state, problem.action
    if (
        action is None
        or not isinstance(state, sp.Symbol)
        or sp.Tuple(*leaves(utility)).has(Derived)
        or not (_plainly(utility, state, action) or _on_trial(utility, state, action))
    ):
        raise InputError(
            f"This needs a utility that depends on the state minus the action alone. {remedy}"
        )


def _plainly(node: sp.Basic, state: sp.Symbol, action: sp.Symbol) -> bool:
    """Whether the two symbols occur only as k * state - k * action."""
    if node in (state, action):
        return False
    parts = list(node.args)
    if node.is_Add:
        slope = sp.S.Zero
        for term in node.args:
            factors = sp.Mul.make_args(term)
            rest = [factor for factor in factors if factor not in (state, action)]
            if len(rest) == len(factors) - 1 and not any(
                factor.has(state, action) for factor in rest
            ):
                slope += sp.Mul(*rest)
                parts.remove(term)
        if slope != 0:
            return False
    return all(_plainly(part, state, action) for part in parts)


def _on_trial(utility: sp.Expr, state: sp.Symbol, action: sp.Symbol) -> bool:
    """Whether u(t + c, c) is the same function of t for c = 0 and for some arbitrary actions."""
    others = sorted(utility.free_symbols - {state, action}, key=str)
    arbitrary = {
        s: sp.Rational(7 + 4 * k, 17) * (-1 if s.is_negative else 1) for k, s in enumerate(others)
    }

    def same(route: Route) -> bool:
        line = route.atom(-sp.oo), route.atom(sp.oo)
        kernels = []
        for c in map(route.atom, (sp.S.Zero, *_TRIAL_ACTIONS)):
            kernels.append(
                Piecewise.of(route, utility, state, line, {action: c}).filled().shifted(c)
            )
        return all(part.sign == 0 for u in kernels[1:] for part in (u - kernels[0]).signs.stretches)

    return Scope(bindings=arbitrary).evaluate(same)
