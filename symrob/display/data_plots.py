"""Drawing intervals, boxes, and the fits to them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from symrob.display.plots import BLUE, GREY, ORANGE, RED, Floats, axes, evenly, legend, shade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ends = tuple[Floats, Floats]

# More than these look no different, and are slow to draw.
_MAX_BOXES, _MAX_STEPS = 3000, 5000
_POINT = 1e-6  # A set of probabilities that is narrower would not show as a line.


def _window(*columns: Floats) -> tuple[float, float]:
    """The range of the finite values, and a margin."""
    values = np.concatenate(columns)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    margin = 0.08 * (np.ptp(values) or 1)
    return values.min() - margin, values.max() + margin


def distribution_band(ax: Axes | None, lower: Floats, upper: Floats, weights: Floats) -> Axes:
    """The distribution functions of the lower and of the upper ends, and the band between."""
    ax, window = axes(ax, "value", "share at or below"), _window(lower, upper)
    grid = np.unique(np.clip(np.r_[lower, upper, window], *window))
    grid = grid[:: 1 + len(grid) // _MAX_STEPS]

    def distribution(ends: Floats) -> Floats:
        order = np.argsort(ends)
        reached = np.r_[0, np.cumsum(weights[order])] / weights.sum()
        return reached[np.searchsorted(ends[order], grid, "right")]

    high, low = distribution(lower), distribution(upper)
    ax.fill_between(grid, low, high, step="post", label="compatible distributions", **shade(BLUE))
    ax.step(grid, high, where="post", color=BLUE, label="lower ends")
    ax.step(grid, low, where="post", color=RED, label="upper ends")
    return legend(ax)


def risk_band(
    ax: Axes | None, grid: Floats, risks: Floats, estimate: Floats, name: str, rule: str
) -> Axes:
    """The lower and the upper risk of one parameter, and the two ends of its estimate."""
    ax = axes(ax, name, "risk")
    for risk, colour, label in zip(risks, (BLUE, RED), ("lower risk", "upper risk"), strict=True):
        ax.plot(grid, np.where(np.isfinite(risk), risk, np.nan), color=colour, label=label)
    ax.axvspan(*estimate, facecolor=(ORANGE, 0.25), edgecolor=ORANGE, label=f"estimate ({rule})")
    return legend(ax)


def boxes(ax: Axes | None, x: Ends, y: Ends, x_label: str, y_label: str) -> Axes:
    """Unbounded boxes run off the edge. Of very many, an even sample is drawn."""
    ax, x_window, y_window = axes(ax, x_label, y_label), _window(*x), _window(*y)
    from matplotlib.collections import PolyCollection

    stride = 1 + len(x[0]) // _MAX_BOXES
    left, right = np.clip(np.array(x)[:, ::stride], *x_window)
    bottom, top = np.clip(np.array(y)[:, ::stride], *y_window)
    corners = list(np.transpose([[left, right, right, left], [bottom, bottom, top, top]]))
    alpha = float(np.clip(8 / np.sqrt(len(left)), 0.15, 0.8))  # fainter where many overlap
    face, edge = (GREY, alpha / 6), (GREY, alpha)
    ax.add_collection(
        PolyCollection(corners, facecolors=[face], edgecolors=[edge], linewidths=1, label="data")
    )
    points = (left == right) & (bottom == top)
    ax.plot(left[points], bottom[points], ".", color=GREY, alpha=alpha, markersize=4)
    ax.set(xlim=x_window, ylim=y_window)
    return ax


def curve_over(
    ax: Axes,
    curve: Callable[[Floats], ArrayLike],
    label: str,
    band: tuple[Callable[[Floats], ArrayLike], str] | None = None,
) -> Axes:
    """A curve across the axes' present range. A `band` gives its two edges, and has a label."""
    grid = evenly(ax.get_xlim())
    if band:
        edges, band_label = band
        low, high = np.clip(edges(grid), *ax.get_ylim())
        ax.fill_between(grid, low, high, label=band_label, **shade(ORANGE, 0.25))
    ax.plot(grid, curve(grid), linewidth=2, label=label)
    return legend(ax)


def sections(
    ax: Axes | None, slopes: Floats, intercepts: Sequence[Floats], best: Sequence[tuple[float, ...]]
) -> Axes:
    """A set of lines, by the intervals of its intercepts at each slope."""
    ax, ends = axes(ax, "slope", "intercept"), np.concatenate(intercepts)
    x = np.repeat(slopes, [len(rows) for rows in intercepts])
    low, high = np.clip(ends.T, *_window(ends.ravel()))
    label = "undominated lines"
    ax.vlines(x, low, high, color=ORANGE, linewidth=0.9, label=label, rasterized=True)
    ax.plot(*np.transpose(best), "o", color=BLUE, label="LRM line")
    return legend(ax)


def simplex(
    ax: Axes | None,
    names: list[str],
    vertices: Floats,
    model: Floats,
    estimates: Mapping[str, Floats],
) -> Axes:
    """Distributions on three categories: the compatible ones, the model's and each rule's."""
    ax, corners = axes(ax), np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
    ax.fill(*corners.T, fill=False, color="black", linewidth=1)
    for name, corner, shift in zip(names, corners, ((0, 6), (-9, -9), (9, -9)), strict=True):
        ax.annotate(name, corner, shift, textcoords="offset points", ha="center", parse_math=False)
    region = vertices @ corners
    around = np.argsort(np.arctan2(*(region - region.mean(axis=0)).T))
    ax.fill(*region[around].T, label="compatible data", **shade(GREY, 0.3))
    ax.plot(*(model @ corners).T, color=BLUE, linewidth=1, label="model")
    # Each is thinner than the one before, so that all show where they overlap.
    pens = (ORANGE, 9, 9.5), (RED, 4, 7), ("black", 2, 5)
    for (rule, path), (colour, width, dot) in zip(estimates.items(), pens, strict=True):
        mark = "o" if np.ptp(path, axis=0).max() < _POINT else "-"
        (line,) = ax.plot(*(path @ corners).T, mark, color=colour, label=rule)
        line.set(linewidth=width, markersize=dot, solid_capstyle="butt")
    ax.set(aspect="equal", ylim=(-0.08, 0.95))
    ax.set_axis_off()
    return legend(ax)
