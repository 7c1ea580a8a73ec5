"""Drawing decisions, intervals and fits. matplotlib is loaded only when something is drawn."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symrob.errors import SymrobError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]
Ends = tuple[Floats, Floats]
Curve = Callable[[Floats], ArrayLike]
Span = tuple[float, float]
Labels = tuple[str, str]  # of the x axis and the y axis

# From Okabe and Ito's palette, whose colours differ for colour-blind readers too.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#777777"
_LONG_LABEL = 20  # characters. Three such labels do not fit side by side.
_STATED, _SENSITIVE = "as stated", "most sensitive"
_MAX_NAMED_ATOMS = 4  # With more, the legend would outgrow the plot.
_POLE = 30  # A peak this many times as high as the rest of its curve would flatten it.
_NEGLIGIBLE_SHARE = 1e-9  # Draws that weigh less must not stretch a histogram's range.
_NOTE_ROOM = 1.4  # An axis is this many times as long as its longest bar.
_FEW_TICKS = 10  # A logarithmic axis that ends below this needs labels on its minor ticks.

# More than these look no different, and are slow to draw.
_MAX_BOXES, _MAX_STEPS = 3000, 5000
_POINT = 1e-6  # A set of probabilities that is narrower would not show as a line.


class Style(TypedDict):
    color: str
    alpha: float
    linewidth: float


_WIDE_GREY = Style(color=GREY, alpha=0.6, linewidth=3)  # It shows behind a line that covers it.


def shade(colour: str, alpha: float = 0.2) -> Style:
    """The style of an area with no outline."""
    return Style(color=colour, alpha=alpha, linewidth=0)


def panels(ax: Axes | Sequence[Axes] | None, count: int) -> list[Axes]:
    """The given axes, or as many new ones side by side."""
    if ax is not None:
        return list(np.asarray(ax).flat)
    try:
        from matplotlib import pyplot
    except ImportError:
        remedy = "Install it with: pip install matplotlib"
        raise SymrobError(f"Plots need matplotlib. {remedy}") from None
    inches = (6.4, 3.8) if count == 1 else (5 * count, 3.6)
    return pyplot.subplots(1, count, figsize=inches, layout="constrained")[0].axes


def axes(ax: Axes | None, x_label: str = "", y_label: str = "") -> Axes:
    """The given axes or new ones, with labels that are shown as plain text."""
    ax = panels(None, 1)[0] if ax is None else ax
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes) -> Axes:
    """Above the axes, where it cannot hide anything. A label that recurs is shown once."""
    named = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    box = ax.legend(
        named.values(),
        named.keys(),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3 if len(named) <= 3 or max(map(len, named)) < _LONG_LABEL else 2,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
    )
    for text in box.get_texts():
        text.set_parse_math(False)
    return ax


def evenly(ends: Sequence[float] | Floats, count: int = 200) -> Floats:
    """By default, enough points for a curve to look smooth."""
    return np.linspace(ends[0], ends[1], count)


def curve(ax: Axes | None, x: ArrayLike, y: ArrayLike, labels: Labels, label: str | None) -> Axes:
    ax = axes(ax, *labels)
    ax.plot(x, y, label=label)
    return legend(ax) if label else ax


# Decisions


def signed_curve(
    ax: Axes | None, grid: Floats, values: Floats, labels: Labels, moved: Sequence[Span]
) -> Axes:
    """A function shaded by its sign, and the intervals from which mass is `moved`."""
    ax = axes(ax, *labels)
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
    ax: Axes | None, sizes: Floats, margins: Floats, threshold: float, written: str, labels: Labels
) -> Axes:
    """The worst margin against the neighbourhood's size, and the threshold where it is 0."""
    ax = axes(ax, *labels)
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


def histograms(
    ax: Axes | None, values: Floats, weights: Sequence[Floats], x_label: str, zero: bool = True
) -> Axes:
    """Draws under the stated weights and, if there are others, under the most sensitive ones."""
    ax, shares = axes(ax, x_label, "probability"), [w / w.sum() for w in weights]
    bins = list(np.histogram_bin_edges(values[np.max(shares, axis=0) > _NEGLIGIBLE_SHARE], 40))
    ax.hist(values, bins, weights=shares[0], color=GREY, alpha=0.5, label=_STATED)
    if len(shares) > 1:
        ax.hist(values, bins, weights=shares[1], color=RED, histtype="step", label=_SENSITIVE)
    if zero:
        ax.axvline(0, color="black", linewidth=0.6)
    return legend(ax)


def ranked_bars(
    ax: Axes | None,
    names: list[str],
    ends: list[float],
    notes: list[str],
    start: float,
    x_label: str,
) -> Axes:
    """Bars from a common start, each with a note at its end. From 1, the ends are factors.

    An infinite bar is pale and runs off the edge. NaN has none.
    """
    is_new, ax = ax is None, axes(ax, x_label)
    if is_new and (figure := ax.get_figure(root=True)):
        figure.set_figheight(1 + 0.28 * max(len(names), 3))
    longest = max((end for end in ends if start < end < np.inf), default=start + 1)
    edge = longest**_NOTE_ROOM if start == 1 else longest * _NOTE_ROOM
    for place, (end, note) in enumerate(zip(ends, notes, strict=True)):
        colour = shade(GREY, 0.2) if end == np.inf else shade(BLUE if place else RED, 0.85)
        ax.barh(place, min(end, edge) - start, 0.65, left=start, **colour)
        at = end if np.isfinite(end) else start
        ax.annotate(
            note, (at, place), (4, 0), textcoords="offset points", va="center", fontsize="small",
            parse_math=False,
        )  # fmt: skip
    if start == 1:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("{x:g}" if edge < _FEW_TICKS else "")
    ax.set(xlim=(start, edge), ylim=(len(names) - 0.5, -0.5))
    ax.set_yticks(range(len(names)), names, parse_math=False)
    return ax


# Interval data


def _window(*columns: Floats) -> Span:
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
    data = PolyCollection(corners, facecolors=[face], edgecolors=[edge], linewidths=1, label="data")
    ax.add_collection(data)
    points = (left == right) & (bottom == top)
    ax.plot(left[points], bottom[points], ".", color=GREY, alpha=alpha, markersize=4)
    ax.set(xlim=x_window, ylim=y_window)
    return ax


def curve_over(ax: Axes, curve: Curve, label: str, band: tuple[Curve, str] | None = None) -> Axes:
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
    ax: Axes | None, names: list[str], vertices: Floats, model: Floats, estimates: dict[str, Floats]
) -> Axes:
    """Distributions on three categories: the compatible ones, the model's and each rule's."""
    ax, corners = axes(ax), np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
    ax.fill(*corners.T, fill=False, color="black", linewidth=1)
    for name, corner, shift in zip(names, corners, ((0, 6), (-9, -9), (9, -9)), strict=True):
        ax.annotate(
            name,
            (corner[0], corner[1]),
            shift,
            textcoords="offset points",
            ha="center",
            parse_math=False,
        )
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
