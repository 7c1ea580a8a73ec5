"""The value of information where the action ranges over a continuum, or over the integers."""

from contextlib import suppress
from functools import partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.piecewise import inner_point
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.values.region import Region
from symrob.calculus.values.value import Value
from symrob.decision.analyses.bayes_action import best_actions
from symrob.decision.beliefs.base import refuse_table
from symrob.decision.beliefs.draws.marginal import MarginalDraws
from symrob.decision.beliefs.marginals import Inputs
from symrob.decision.statement import Statement
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_condition

_WAY_OUT = "List the actions to choose from, with among=."


def over_continuum(problem: Statement, about: Inputs | None) -> Value:
    """E[max over a of u] - max over a of E[u], with u averaged over what stays unknown."""
    problem.alternative(0)  # refuses a problem that has no action
    if about is not None:
        problem = problem.marginal(about)
    utility, action = refuse_table(problem.utility, "utility"), problem.action
    unknowns = set(problem.belief.variables)
    is_free = action.assumptions0.items() <= sp.Dummy(real=True).assumptions0.items()
    if is_free and utility.is_polynomial(action) and sp.degree(utility, action) == 2:
        slope = utility.diff(action)
        curvature = sp.expand(-slope.diff(action))
        if curvature.is_positive and not curvature.free_symbols & unknowns:
            return Value(
                partial(_of_parabola, problem, slope.subs(action, 0), curvature), problem.scope
            )
    kept = set(belief.kept) if isinstance(belief := problem.belief, MarginalDraws) else unknowns
    if others := utility.free_symbols & unknowns - kept:
        raise InputError(
            f"With {min(map(str, others))} averaged out of draws, only a quadratic loss can be "
            f"minimised over a continuum of actions. {_WAY_OUT}"
        )
    foreseen, where = _clairvoyant(problem, utility)
    ideal, best = utility.xreplace({action: foreseen}), best_actions(problem, None)[0]
    assert isinstance(best, Value | Region)
    action_on = best.formula if isinstance(best, Value) else partial(_one_of, best)
    return Value(partial(_shortfall, problem, ideal, where, action_on), best.scope)


def _one_of(tied: Region, route: Route) -> Number:
    lower, upper, *_ = tied._formula(route)[0]
    return lower if lower is upper else inner_point(route, lower, upper)


def _of_parabola(problem: Statement, slope: sp.Expr, curvature: sp.Expr, route: Route) -> Number:
    """If u = slope · a - curvature · a² / 2 + c, it is the slope's variance over 2 curvature."""
    model = problem.belief.on(route)
    f = model.function(slope, "slope of the utility")
    gap = f - f.constant(model.posterior_mean(f, "The slope of the expected utility"))
    scaled = gap * model.function(1 / (2 * curvature), "curvature of the utility")
    return model.posterior_mean(gap * scaled, "The value of information")


def _clairvoyant(problem: Statement, utility: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """The Bayes action of one who is certain of the state, and the states in which it holds."""
    unknowns = utility.free_symbols & set(problem.belief.variables)
    known = {s: sp.Dummy(s.name, **{"real": True} | s.assumptions0) for s in unknowns}
    with suppress(SymrobError):
        certain = Statement(utility.xreplace(known), {"known": 1}, action=problem.action)
        best = best_actions(certain, None)[0]
        if isinstance(best, Value) and best.by_rule is not None:
            back = {dummy: s for s, dummy in known.items()}
            return best.by_rule.xreplace(back), as_condition(best.conditions, "").xreplace(back)
    raise InputError(f"No formula was found for the best action in a known state. {_WAY_OUT}")


def _shortfall(
    problem: Statement, ideal: sp.Expr, where: Boolean, best: Formula[Number], route: Route
) -> Number:
    model, utility, action = problem.belief.on(route), problem.utility, problem.action
    outside = model.function(sp.Piecewise((0, where), (1, True)), "condition")
    if model.weight.where_massive(outside.signs.where(1)):
        raise InputError(f"In a known state, no one action is best unless {where}. {_WAY_OUT}")
    stated = model.function(utility, "utility", {action: best(route)})
    foreseen = model.function(ideal, "utility in a known state")
    return model.posterior_mean(foreseen - stated, "The value of information")
