"""Drawing intervals, boxes, and the fits to them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symrob.display.plots import BLUE, GREY, ORANGE, RED, axes, evenly, legend

Array = Any


_MAX_BOXES = 3000


def _window(*columns: Array) -> tuple[float, float]:
    values = np.concatenate(columns)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    margin = 0.08 * (np.ptp(values) or 1)
    return values.min() - margin, values.max() + margin


def distribution_band(ax: Any, lower: Array, upper: Array, weights: Array) -> Any:
    ax, window = axes(ax, "value", "share at or below"), _window(lower, upper)
    grid = np.unique(np.clip(np.r_[lower, upper, window], *window))
    grid = grid[:: 1 + len(grid) // 5000]
    high, low = (
        np.r_[0, np.cumsum(weights[np.argsort(e)])][np.searchsorted(np.sort(e), grid, "right")]
        / weights.sum()
        for e in (lower, upper)
    )
    ax.fill_between(
        grid,
        low,
        high,
        step="post",
        color=BLUE,
        alpha=0.2,
        linewidth=0,
        label="compatible distributions",
    )
    ax.step(grid, high, where="post", color=BLUE, label="lower ends")
    ax.step(grid, low, where="post", color=RED, label="upper ends")
    return legend(ax)


def risk_band(ax: Any, grid: Array, risks: Array, estimate: Array, name: str, rule: str) -> Any:
    ax = axes(ax, name, "risk")
    for risk, colour, label in zip(risks, (BLUE, RED), ("lower risk", "upper risk"), strict=True):
        ax.plot(grid, np.where(np.isfinite(risk), risk, np.nan), color=colour, label=label)
    ax.axvspan(*estimate, facecolor=(ORANGE, 0.25), edgecolor=ORANGE, label=f"estimate ({rule})")
    return legend(ax)


def boxes(
    ax: Any, x: tuple[Array, Array], y: tuple[Array, Array], x_label: str, y_label: str
) -> Any:
    """Unbounded boxes run off the edge. Of very many, an even sample is drawn."""
    ax, windows = axes(ax, x_label, y_label), (_window(*x), _window(*y))
    from matplotlib.collections import PolyCollection

    every = slice(None, None, 1 + len(x[0]) // _MAX_BOXES)
    (left, right), (bottom, top) = (
        np.clip(np.array(ends)[:, every], *window)
        for ends, window in zip((x, y), windows, strict=True)
    )
    corners: Array = np.array(
        [[left, bottom], [right, bottom], [right, top], [left, top]]
    ).transpose(2, 0, 1)
    alpha = float(np.clip(8 / np.sqrt(len(left)), 0.15, 0.8))
    ax.add_collection(
        PolyCollection(
            corners,
            facecolors=[(GREY, alpha / 6)],
            edgecolors=[(GREY, alpha)],
            linewidths=1,
            label="data",
        )
    )
    points = (left == right) & (bottom == top)
    ax.plot(left[points], bottom[points], ".", color=GREY, alpha=alpha, markersize=4)
    ax.set(xlim=windows[0], ylim=windows[1])
    return ax


def curve_over(
    ax: Any,
    curve: Callable[[Array], Array],
    label: str,
    band: tuple[Callable[[Array], Array], str] | None = None,
) -> Any:
    """Across the axes' present range of x."""
    grid = evenly(ax.get_xlim())
    if band:
        ax.fill_between(
            grid,
            *np.clip(band[0](grid), *ax.get_ylim()),
            color=ORANGE,
            alpha=0.25,
            linewidth=0,
            label=band[1],
        )
    ax.plot(grid, curve(grid), linewidth=2, label=label)
    return legend(ax)


def sections(
    ax: Any, slopes: Array, intercepts: Sequence[Array], best: Sequence[tuple[float, ...]]
) -> Any:
    ax, window = axes(ax, "slope", "intercept"), _window(np.concatenate(intercepts).ravel())
    places = np.repeat(slopes, [len(rows) for rows in intercepts])
    ax.vlines(
        places,
        *np.clip(np.concatenate(intercepts).T, *window),
        color=ORANGE,
        linewidth=0.9,
        label="undominated lines",
        rasterized=True,
    )
    ax.plot(*np.transpose(best), "o", color=BLUE, label="LRM line")
    return legend(ax)


def simplex(
    ax: Any, names: list[str], vertices: Array, model: Array, estimates: dict[str, Array]
) -> Any:
    ax, corners = axes(ax), np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
    ax.fill(*corners.T, fill=False, color="black", linewidth=1)
    for name, corner, shift in zip(names, corners, ((0, 6), (-9, -9), (9, -9)), strict=True):
        ax.annotate(name, corner, shift, textcoords="offset points", ha="center", parse_math=False)
    region = vertices @ corners
    around = np.argsort(np.arctan2(*(region - region.mean(axis=0)).T))
    ax.fill(*region[around].T, color=GREY, alpha=0.3, linewidth=0, label="compatible data")
    ax.plot(*(model @ corners).T, color=BLUE, linewidth=1, label="model")
    for (rule, path), colour, width in zip(
        estimates.items(), (ORANGE, RED, "black"), (9, 4, 0), strict=True
    ):
        single = np.ptp(path, axis=0).max() < 1e-6
        ax.plot(
            *(path @ corners).T,
            "o" if single else "-",
            color=colour,
            linewidth=width or 2,
            markersize=5 + width / 2,
            solid_capstyle="butt",
            label=rule,
        )
    ax.set(aspect="equal", ylim=(-0.08, 0.95))
    ax.set_axis_off()
    return legend(ax)
