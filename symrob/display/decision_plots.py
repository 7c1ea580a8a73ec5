"""Drawing signs, margins, and the stated inputs against the most sensitive ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symrob.display.plots import BLUE, GREY, ORANGE, RED, axes, evenly, legend

Array = Any


_MAX_NAMED_ATOMS = 4


def signed_curve(
    ax: Any,
    grid: Array,
    values: Array,
    x_label: str,
    name: str,
    moved: Sequence[tuple[float, float]],
) -> Any:
    ax = axes(ax, x_label, name)
    for side, colour, label in ((1, BLUE, "positive"), (-1, RED, "negative")):
        ax.fill_between(
            grid, values, where=side * values > 0, color=colour, alpha=0.2, linewidth=0, label=label
        )
    for k, span in enumerate(moved):
        ax.axvspan(
            *np.clip(span, grid[0], grid[-1]),
            color=ORANGE,
            alpha=0.45,
            linewidth=0,
            label=None if k else "mass is taken from here",
        )
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(grid, values, color="black")
    return legend(ax)


def before_and_after(
    ax: Any,
    grid: Array,
    curves: Sequence[Array],
    x_label: str,
    y_label: str,
    atoms: Sequence[dict[float, float]] = ({}, {}),
) -> Any:
    """`curves` and `atoms` are the stated ones, and then the most sensitive ones."""
    ax = axes(ax, x_label, y_label)
    ax.plot(grid, curves[0], color=GREY, linewidth=3, alpha=0.6, label="as stated")
    ax.plot(grid, curves[1], color=RED, linewidth=1.3, label="most sensitive")
    # A density may be infinite at an end, which must not flatten the rest.
    top = np.nanmax(np.interp(evenly(grid[[0, -1]], 150)[1:-1], grid, curves[0]))
    if np.nanmax(curves[0]) > 30 * abs(top) and top > 0:
        ax.set_ylim(0, 1.2 * top)
    (stated, worst), top = atoms, ax.get_ylim()[1]
    heaviest = max([*stated.values(), *worst.values()], default=1) or 1

    def spike(x: float, mass: float, **style: Any) -> None:
        height = top * (0.1 + 0.75 * mass / heaviest)
        ax.plot([x, x], [0, height], marker="^", markevery=[1], scaley=False, **style)

    for x, mass in stated.items():
        spike(x, mass, color=GREY, linewidth=3, alpha=0.6)
    for x, mass in worst.items():
        # Masses are named in the legend, since text inside the axes would cover the curves.
        before = f" (was {stated[x]:.3g})" if x in stated else ""
        named = len(worst) <= _MAX_NAMED_ATOMS
        spike(
            x, mass, color=BLUE, label=f"mass {mass:.3g} at {x:.3g}{before}" if named else "atoms"
        )
    return legend(ax)


def crossing(
    ax: Any,
    sizes: Array,
    margins: Array,
    threshold: float,
    written: str,
    x_label: str,
    y_label: str,
) -> Any:
    ax = axes(ax, x_label, y_label)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.locator_params(axis="x", nbins=6)
    (line,) = ax.plot(sizes, margins, label="worst margin")
    if np.isfinite(threshold):
        ax.plot([threshold], [0], "o", color=line.get_color(), label=f"threshold {written}")
    return legend(ax)


def paired_bars(ax: Any, names: list[str], heights: Array, y_label: str) -> Any:
    ax, places = axes(ax, "state", y_label), np.arange(len(names))
    ax.bar(places - 0.2, heights[0], 0.4, color=GREY, label="as stated")
    ax.bar(places + 0.2, heights[1], 0.4, color=RED, label="most sensitive")
    ax.set_xticks(places, names, parse_math=False)
    return legend(ax)


def histograms(ax: Any, values: Array, weights: Sequence[Array], x_label: str) -> Any:
    ax = axes(ax, x_label, "probability")
    shown = values[np.any([w > 1e-9 * w.sum() for w in weights], axis=0)]
    styles: list[dict[str, Any]] = [
        {"color": GREY, "alpha": 0.5, "label": "as stated"},
        {"color": RED, "histtype": "step", "label": "most sensitive"},
    ]
    for shares, style in zip(weights, styles, strict=False):
        ax.hist(values, np.histogram_bin_edges(shown, 40), weights=shares / shares.sum(), **style)
    ax.axvline(0, color="black", linewidth=0.6)
    return legend(ax)
