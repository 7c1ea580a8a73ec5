"""Drawing signs, margins, and the stated inputs against the most sensitive ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from symrob.display.plots import BLUE, GREY, ORANGE, RED, Floats, Style, axes, evenly, legend, shade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STATED, _SENSITIVE = "as stated", "most sensitive"
_WIDE_GREY = Style(color=GREY, alpha=0.6, linewidth=3)  # It shows behind a line that covers it.
_MAX_NAMED_ATOMS = 4  # With more, the legend would outgrow the plot.
_POLE = 30  # A peak this many times as high as the rest of its curve would flatten it.
_NEGLIGIBLE_SHARE = 1e-9  # Draws that weigh less must not stretch a histogram's range.


def signed_curve(
    ax: Axes | None,
    grid: Floats,
    values: Floats,
    x_label: str,
    name: str,
    moved: Sequence[tuple[float, float]],
) -> Axes:
    """A function shaded by its sign, and the intervals from which mass is `moved`."""
    ax = axes(ax, x_label, name)
    for side, colour, label in ((1, BLUE, "positive"), (-1, RED, "negative")):
        ax.fill_between(grid, values, where=list(side * values > 0), label=label, **shade(colour))
    for span in moved:
        start, stop = np.clip(span, grid[0], grid[-1])
        ax.axvspan(start, stop, label="mass is taken from here", **shade(ORANGE, 0.45))
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(grid, values, color="black")
    return legend(ax)


def before_and_after(
    ax: Axes | None,
    grid: Floats,
    curves: Sequence[Floats],
    x_label: str,
    y_label: str,
    atoms: Sequence[Mapping[float, float]] = ({}, {}),
) -> Axes:
    """`curves` and `atoms` are the stated ones, and then the most sensitive ones."""
    ax = axes(ax, x_label, y_label)
    ax.plot(grid, curves[0], label=_STATED, **_WIDE_GREY)
    ax.plot(grid, curves[1], color=RED, linewidth=1.3, label=_SENSITIVE)
    # A density may be infinite at an end.
    inner_peak = np.nanmax(np.interp(evenly(grid[[0, -1]], 150)[1:-1], grid, curves[0]))
    if np.nanmax(curves[0]) > _POLE * inner_peak > 0:
        ax.set_ylim(0, 1.2 * inner_peak)
    (stated, worst), top = atoms, ax.get_ylim()[1]
    heaviest = max([*stated.values(), *worst.values()], default=1) or 1

    def spike(x: float, mass: float, style: Style, label: str | None = None) -> None:
        height = top * (0.1 + 0.75 * mass / heaviest)
        ax.plot([x, x], [0, height], marker="^", markevery=[1], scaley=False, label=label, **style)

    for x, mass in stated.items():
        spike(x, mass, _WIDE_GREY)
    for x, mass in worst.items():
        # Masses are named in the legend, since text inside the axes would cover the curves.
        before = f" (was {stated[x]:.3g})" if x in stated else ""
        label = f"mass {mass:.3g} at {x:.3g}{before}" if len(worst) <= _MAX_NAMED_ATOMS else "atoms"
        spike(x, mass, Style(color=BLUE, alpha=1, linewidth=1.5), label)
    return legend(ax)


def crossing(
    ax: Axes | None,
    sizes: ArrayLike,
    margins: ArrayLike,
    threshold: float,
    written: str,
    x_label: str,
    y_label: str,
) -> Axes:
    """The worst margin against the neighbourhood's size, and the threshold where it is 0."""
    ax = axes(ax, x_label, y_label)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.locator_params(axis="x", nbins=6)
    (line,) = ax.plot(sizes, margins, label="worst margin")
    if np.isfinite(threshold):
        ax.plot([threshold], [0], "o", color=line.get_color(), label=f"threshold {written}")
    return legend(ax)


def paired_bars(
    ax: Axes | None, names: list[str], heights: Sequence[ArrayLike] | Floats, y_label: str
) -> Axes:
    """For each state, the stated height beside the most sensitive one."""
    ax, places = axes(ax, "state", y_label), np.arange(len(names))
    ax.bar(places - 0.2, heights[0], 0.4, color=GREY, label=_STATED)
    ax.bar(places + 0.2, heights[1], 0.4, color=RED, label=_SENSITIVE)
    ax.set_xticks(places, names, parse_math=False)
    return legend(ax)


def histograms(ax: Axes | None, values: Floats, weights: Sequence[Floats], x_label: str) -> Axes:
    """Draws under the stated weights and, if there are others, under the most sensitive ones."""
    ax, shares = axes(ax, x_label, "probability"), [w / w.sum() for w in weights]
    bins = list(np.histogram_bin_edges(values[np.max(shares, axis=0) > _NEGLIGIBLE_SHARE], 40))
    ax.hist(values, bins, weights=shares[0], color=GREY, alpha=0.5, label=_STATED)
    if len(shares) > 1:
        ax.hist(values, bins, weights=shares[1], color=RED, histtype="step", label=_SENSITIVE)
    ax.axvline(0, color="black", linewidth=0.6)
    return legend(ax)
