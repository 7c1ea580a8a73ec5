"""Drawing arrays. matplotlib is loaded only when something is drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symrob.errors import SymrobError

Array = Any

BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#777777"

_MAX_BOXES = 3000
_MAX_NAMED_ATOMS = 4


def axes(ax: Any, x_label: str = "", y_label: str = "") -> Any:
    """The given axes or new ones, with labels that are shown as plain text."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError:
            raise SymrobError(
                "Plots need matplotlib. Install it with: pip install matplotlib"
            ) from None
        ax = pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")[1]
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Any) -> Any:
    """Above the axes, where it cannot hide anything."""
    named = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    box = ax.legend(
        named.values(),
        named.keys(),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
    )
    for text in box.get_texts():
        text.set_parse_math(False)
    return ax


def evenly(ends: Any, count: int = 200) -> Array:
    return np.linspace(ends[0], ends[1], count)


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


def panels(ax: Any, count: int) -> list[Any]:
    """The given axes, or as many new ones side by side."""
    if ax is not None:
        return list(np.ravel(ax))
    first = axes(None)
    if count == 1:
        return [first]
    figure = first.figure
    figure.clear()
    figure.set_size_inches(5 * count, 3.6)
    return list(figure.subplots(1, count))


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
    atoms: dict[float, float],
) -> Any:
    ax = axes(ax, x_label, y_label)
    ax.plot(grid, curves[0], color=GREY, linewidth=3, alpha=0.6, label="as stated")
    ax.plot(grid, curves[1], color=RED, linewidth=1.3, label="most sensitive")
    # A density may be infinite at an end, which must not flatten the rest.
    top = np.nanmax(np.interp(evenly(grid[[0, -1]], 150)[1:-1], grid, curves[0]))
    if np.nanmax(curves[0]) > 30 * abs(top) and top > 0:
        ax.set_ylim(0, 1.2 * top)
    # Masses are named in the legend, since text inside the axes would cover the curves.
    labels = [f"mass {mass:.3g} at {x:.3g}" for x, mass in atoms.items()]
    if len(atoms) > _MAX_NAMED_ATOMS:
        labels = ["point masses"] + [""] * (len(atoms) - 1)
    for x, label in zip(atoms, labels, strict=True):
        ax.plot(
            [x, x],
            [0, 0.6 * ax.get_ylim()[1]],
            color=BLUE,
            marker="^",
            markevery=[1],
            label=label,
            scaley=False,
        )
    return legend(ax)


def crossing(
    ax: Any, sizes: Array, margins: Array, threshold: float, x_label: str, y_label: str
) -> Any:
    ax = axes(ax, x_label, y_label)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.locator_params(axis="x", nbins=6)
    (line,) = ax.plot(sizes, margins, label="worst margin")
    if np.isfinite(threshold):
        ax.plot([threshold], [0], "o", color=line.get_color(), label=f"threshold {threshold:.4g}")
    return legend(ax)


def curve(ax: Any, x: Array, y: Array, x_label: str, y_label: str, label: str | None) -> Any:
    ax = axes(ax, x_label, y_label)
    ax.plot(x, y, label=label)
    return legend(ax) if label else ax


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
