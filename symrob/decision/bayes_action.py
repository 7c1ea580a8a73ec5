"""The actions that maximise the posterior expected utility over a continuum."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from symrob.calculus.arrays import compiled
from symrob.calculus.numeric.balls import UnresolvedError, doubt, power_of_two
from symrob.calculus.numeric.solving import root_near
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import Number, Route
from symrob.calculus.solutions import closed_along, listed
from symrob.calculus.splitting import number
from symrob.calculus.value import Value
from symrob.decision.beliefs.base import model_of
from symrob.decision.rules import Ranking
from symrob.errors import InputError
from symrob.inputs.expressions import as_interval, declared_range

if TYPE_CHECKING:
    from symrob.decision.problem import Problem

_SCENARIOS = 1000


def best_actions(problem: Problem, among: Any) -> list[Any]:
    if not isinstance(problem.utility, dict) and (among is None or isinstance(among, sp.Interval)):
        problem.alternative(0)
        return bayes_actions(problem, as_interval(among or declared_range(problem.action)))
    options = problem.alternatives(among)
    values = [problem.expected(option) for option in options]
    return [option.label for option in Ranking(problem, options).greatest(values)]


def bayes_actions(problem: Problem, within: sp.Interval) -> list[Value]:
    action = sp.Dummy(problem.action.name, real=True)
    mean = partial(problem.alternative(action).expected, problem)
    closed = closed_along(mean, problem.scope, action, within)
    if closed is not None and not (
        isinstance(closed, sp.Piecewise) and closed.args[-1].cond != sp.true
    ):
        formula = partial(_by_formula, closed, action, within)
    else:
        formula = partial(_by_search, problem, within)
    return listed(formula, problem.scope, "Bayes actions")


def _no_best() -> InputError:
    return InputError(
        "No action is the best: the expected utility keeps rising. Bound the actions with among=."
    )


def _by_formula(
    mean: sp.Expr, action: sp.Symbol, within: sp.Interval, route: Route
) -> list[Number]:
    ends = number(route, within.start), number(route, within.end)
    peaks = Piecewise.of(route, mean, action, ends).peaks()
    if not peaks:
        raise _no_best()
    return peaks


def _by_search(problem: Problem, within: sp.Interval, route: Route) -> list[Number]:
    """A scan in doubles over representative states finds the peaks, which are then refined."""
    route.require_digits()
    doubt("the best action was looked for on a grid")
    model = model_of(route, problem)
    states = model.scenarios(_SCENARIOS)
    lower, upper = (number(route, end) for end in within.args[:2])
    grid = _actions_to_try(states, float(lower), float(upper))
    utility = compiled(route.substituted(problem.utility), [problem.action, *states])
    rough = np.nan_to_num(utility(grid[:, None], *states.values()).mean(axis=1), nan=-np.inf)
    padded = np.r_[-np.inf, rough, -np.inf]
    tops: Any = np.flatnonzero((rough > padded[:-2]) & (rough >= padded[2:]))
    typical = np.quantile(rough[np.isfinite(rough)], 0.8)
    tops = [
        k
        for k in tops[np.argsort(-rough[tops])][:6]
        if rough[k] >= rough.max() - 0.1 * (rough.max() - typical)
    ]

    def mean(c: Number) -> Number:
        return model.posterior_mean(
            model.function(problem.utility, "utility", {problem.action: c}), "The expected utility"
        )

    reach, found = problem.scope.reach, []
    bits = 16 if reach.in_doubles or reach.least_digits < 15 else ctx.prec // 3

    def fall(step: arb, c: arb) -> Number:
        return mean((c - step).mid()) - mean((c + step).mid())

    for k in tops:
        width = arb(grid[min(k + 1, len(grid) - 1)] - grid[max(k - 1, 0)])
        start = arb(grid[int(np.clip(k, 1, len(grid) - 2))])
        step = ((width + abs(start) * reach.in_doubles) * power_of_two(-bits)).mid()
        limits = (arb(grid[0]) + step).mid(), (arb(grid[-1]) - step).mid()
        root = root_near(partial(fall, step), start, width, limits)
        if root is None:
            root = lower if k < len(grid) / 2 else upper
        if route.is_infinite(root):
            raise _no_best()
        found.append(root)
    if not found:
        raise UnresolvedError("the expected utility has no peak")
    best = route.least([-mean(c) for c in found])[1]
    places = sorted((found[k] for k in best), key=lambda c: arb(c).mid())
    return [c for k, c in enumerate(places) if not k or route.compare(places[k - 1], c)]


def _actions_to_try(states: dict[sp.Symbol, Any], lower: float, upper: float) -> Any:
    """Close to where the states lie, and at every order of magnitude beyond."""
    reach, points = np.geomspace(1e-9, 1e9, 250), [np.empty(0)]
    for values in (*states.values(), np.zeros(1)):
        centre, spread = np.median(values), np.ptp(np.quantile(values, [0.1, 0.9])) or 1.0
        points += [
            np.quantile(values, np.linspace(0, 1, 150)),
            centre + spread * np.r_[-reach[100:], reach[100:], np.linspace(-3, 3, 151)],
        ]
    if np.isfinite(upper - lower):
        points.append(np.linspace(lower, upper, 300))
    points += [end + side * reach for end, side in ((lower, 1), (upper, -1)) if np.isfinite(end)]
    grid = np.unique(np.concatenate(points))
    grid = grid[(grid > lower) & (grid < upper)]
    return grid[np.r_[True, np.diff(grid) > 1e-9 * np.abs(grid[1:])]]
