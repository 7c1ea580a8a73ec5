"""The pictures of a preference, as arrays for `display` to draw."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from symrob.calculus.functions.grid import plot_values
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.panels import axis_name
from symrob.decision.comparison import Pair
from symrob.decision.results import Threshold, WorstCase
from symrob.display.plots import crossing, signed_curve
from symrob.inputs.columns import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZES = 13  # Each costs a worst case.
_BEYOND = 1.6  # The sizes run to this many times the threshold.


def psi(pair: Pair, scope: Scope, moved: list[tuple[float, float]], ax: Axes | None) -> Axes:
    def curve(route: Route) -> tuple[Floats, Floats, int]:
        comparison = pair.on(route)
        assert isinstance(comparison.psi, Piecewise)
        states = comparison.line.plot_points(comparison.psi, [x for span in moved for x in span])
        return states, *plot_values(comparison.psi, 1, states)

    states, values, power = scope.evaluate(curve)
    labels = axis_name(pair.problem.state), _over("Ψ", power)
    return signed_curve(ax, states, values, labels, moved)


def delta(pair: Pair, scope: Scope, ax: Axes | None) -> Axes:
    def curve(route: Route) -> tuple[Floats, Floats, int]:
        comparison = pair.on(route)
        states = comparison.line.plot_points(comparison.psi)
        gaps = np.union1d(*(states - float(action) for action in comparison.actions))
        return gaps, *plot_values(comparison.delta.density, comparison.model.normaliser, gaps)

    gaps, values, power = scope.evaluate(curve)
    name = f"{axis_name(pair.problem.state)} − {axis_name(pair.problem.action)}"
    return signed_curve(ax, gaps, values, (name, _over("Δ", power)), [])


def _over(name: str, power: int) -> str:
    return f"{name} / 1e{power}" if power else name


def worst_margins(
    found: Threshold, worst_case: Callable[[float], WorstCase], stated: Value, ax: Axes | None
) -> Axes:
    size, (least, most) = float(found.size), map(float, found.neighbourhood.sizes)
    last = least + (_BEYOND * (size - least) if least < size < np.inf else 1)
    sizes, unit = np.linspace(least, min(last, most), _SIZES), stated.at_most(10) or 1
    margins = [float(worst_case(float(f"{s:.6g}")).margin.at_most(6) / unit) for s in sizes]
    written = str(found.size.replicates.figure()) if found.size.replicates else f"{size:.4g}"
    labels = f"size ({found.neighbourhood})", "worst margin / stated margin"
    return crossing(ax, sizes, np.array(margins), size, written, labels)
