"""The pictures of a preference and of a threshold, as arrays for `display.plots` to draw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.pieces import landmarks_of, vectorised
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.comparison import Comparison
from symrob.display import decision_plots, plots
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

if TYPE_CHECKING:
    from symrob.decision.preference import Preference
    from symrob.decision.results import Threshold

Array = Any


def _grid(comparison: Comparison, also: Any = ()) -> Array:
    """States that cover the bulk of the posterior and Ψ's extremes, with extra points at kinks."""
    model: Any = comparison.model
    (states,) = model.scenarios(60).values()
    extremes = [e.location for e in (comparison.psi.infimum, comparison.psi.supremum) if e.attained]
    core = np.array([states[0], states[-1], *map(float, (*extremes, *also))])
    core = core[np.isfinite(core)]
    margin = 0.15 * (np.ptp(core) or 1)
    least, most = map(float, model.domain)
    lower, upper = np.clip([core.min() - margin, core.max() + margin], least, most)
    marks = landmarks_of(comparison.psi, model.raw_prior.density)
    near = (
        marks[:, None]
        + (upper - lower) * np.r_[-1, 1][:, None, None] * np.geomspace(1e-9, 1e-3, 12)
    ).ravel()
    grid = np.unique(np.r_[np.linspace(lower, upper, 1001)[1:-1], near])
    return grid[(grid > lower) & (grid < upper)]


def _name(symbol: Any) -> str:
    """θ for theta, unless that takes more than one line."""
    text = sp.pretty(symbol, use_unicode=True)
    return str(symbol) if "\n" in text else text


def _spans(outcome: Any) -> list[tuple[float, float]]:
    return [(float(a), float(b)) for a, b in outcome.moved.intervals] if outcome is not None else []


def _drawable(f: Piecewise, divisor: Any, grid: Array) -> tuple[Array, str]:
    """The values, in a unit that is named if doubles need one."""
    size = max(abs(arb(f.value(arb(x)) or 0) / divisor).mid() for x in grid[::25])
    power = int(float(size.log_base(10))) if size > 0 else 0
    power *= abs(power) > 100
    return vectorised(f.cells, divisor * arb(10) ** power)(grid), f" / 1e{power}" * bool(power)


def signs(preference: Preference, name: str, threshold: Threshold | None, ax: Any) -> Any:
    moved = _spans(threshold)

    def curve(route: Route) -> tuple[Array, Array, str]:
        comparison = preference.pair.on(route)
        grid = _grid(comparison, [x for span in moved for x in span])
        if name == "Ψ":
            return grid, *_drawable(comparison.psi, 1, grid)
        grid = np.unique(np.concatenate([grid - float(action) for action in comparison.actions]))
        return grid, *_drawable(comparison.delta.density, comparison.model.normaliser, grid)

    grid, values, unit = preference.scope.evaluate(curve)
    state = _name(preference.problem.state)
    return decision_plots.signed_curve(
        ax,
        grid,
        values,
        state if name == "Ψ" else f"{state} − {_name(preference.problem.action)}",
        name + unit,
        moved,
    )


def worst_margins(preference: Preference, neighbourhood: dict[str, Any], ax: Any) -> Any:
    found = preference.threshold(**neighbourhood)
    size, (least, most) = float(found.size), map(float, found.neighbourhood.sizes)
    sizes = np.linspace(
        least, min(least + 1.6 * (size - least) if least < size < np.inf else least + 1, most), 13
    )
    unit = preference.margin.at_most(10) or 1
    margins = [
        float(preference.worst_case(float(f"{s:.6g}"), **neighbourhood).margin.at_most(6) / unit)
        for s in sizes
    ]
    return decision_plots.crossing(
        ax,
        sizes,
        np.array(margins),
        size,
        str(found.size.replicates.figure()) if found.size.replicates else f"{size:.4g}",
        f"size ({found.neighbourhood})",
        "worst margin / stated margin",
    )


def witness(outcome: Any, ax: Any) -> Any:
    """The prior if that is perturbed, and otherwise the utility. Both, on two axes, if both are."""
    belief, parts = outcome.preference.problem.belief, outcome.perturbs
    if outcome.prior is None:
        raise InputError(
            "This threshold is not attained, so there is nothing to draw. Plot a worst_case above "
            "it."
        )
    if not isinstance(belief, LineBelief):
        return _bars(outcome, ax) if isinstance(belief, FiniteBelief) else _histogram(outcome, ax)
    panels = plots.panels(ax, len(parts))
    drawn = [
        (_prior if part == "prior" else _utility)(outcome, panel)
        for part, panel in zip(parts[::-1], panels, strict=False)
    ]
    return drawn[0]


def _prior(outcome: Any, ax: Any) -> Any:
    moved, worst = _spans(outcome), outcome.prior
    marks = [*map(float, worst.atoms), *(x for span in moved for x in span)]

    def arrays(route: Route) -> tuple[Array, list[Array], list[dict[float, float]]]:
        comparison = outcome.pair.on(route)
        stated, grid = comparison.model.prior, _grid(comparison, marks)
        density = comparison.model.function(as_expression(worst.density, "prior"), "prior")
        # A density ratio's witness is a prior only up to a constant.
        total = 1.0
        if comparison.model.is_proper:
            total = float(density.integral()) + float(sum(worst.atoms.values()))
        curves = [
            vectorised(stated.density.cells, stated.divisor),
            vectorised(density.cells, total),
        ]
        atoms = [
            {float(x): float(mass / stated.divisor) for x, mass in stated.atoms},
            {float(x): float(mass) / total for x, mass in worst.atoms.items()},
        ]
        return grid, [curve(grid) for curve in curves], atoms

    grid, curves, atoms = outcome.scope.evaluate(arrays)
    state = _name(outcome.preference.problem.state)
    return decision_plots.before_and_after(ax, grid, curves, state, "prior density", atoms)


def _chosen_utilities(outcome: Any) -> tuple[list[Any], str]:
    """The choice's stated and worst utility, and their name."""
    problem, label = outcome.preference.problem, outcome.pair.chosen.label
    if problem.action is None:
        return [problem.utility[label], outcome.utility[label]], f"utility of {label}"
    both = [u.xreplace({problem.action: label}) for u in (problem.utility, outcome.utility)]
    return both, f"utility of {_name(problem.action)} = {label}"


def _utility(outcome: Any, ax: Any) -> Any:
    state, (utilities, name) = outcome.preference.problem.state, _chosen_utilities(outcome)
    grid = outcome.scope.evaluate(lambda route: _grid(outcome.pair.on(route)))
    curves = [compiled(u.xreplace(outcome.scope.bindings), [state])(grid) for u in utilities]
    return decision_plots.before_and_after(ax, grid, curves, _name(state), name)


def _bars(outcome: Any, ax: Any) -> Any:
    problem = outcome.preference.problem
    if outcome.perturbs == ["utility"]:
        tables, name = _chosen_utilities(outcome)
        heights = np.array([problem.belief.tabulated(table) for table in tables], dtype=float)
    else:
        heights = np.array([problem.belief.masses, list(outcome.prior.atoms.values())], dtype=float)
        heights, name = heights / heights.sum(axis=1, keepdims=True), "prior probability"
    return decision_plots.paired_bars(ax, list(map(str, problem.domain)), heights, name)


def _histogram(outcome: Any, ax: Any) -> Any:
    """The difference in utility, under the stated and the worst distribution."""

    def arrays(route: Route) -> tuple[Array, Array]:
        comparison = outcome.pair.on(route)
        gain = comparison.utilities[0] - comparison.utilities[1]
        gain = getattr(gain, "samples", gain)
        return gain.values * float(gain.unit), comparison.model.posterior_in_doubles()[1]

    gains, weights = outcome.scope.evaluate(arrays)
    worst = (
        [
            outcome.prior
            * outcome.scope.evaluate(lambda route: outcome.pair.on(route).model.likelihood.values)
        ]
        if isinstance(outcome.prior, np.ndarray)
        else []
    )
    return decision_plots.histograms(
        ax, gains, [weights, *worst], f"gain of {outcome.pair.chosen.label} over {outcome.rival}"
    )
