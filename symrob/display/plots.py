"""Axes, legends and colours. matplotlib is loaded only when something is drawn."""

from typing import Any

import numpy as np

from symrob.errors import SymrobError

Array = Any

BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#777777"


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
        ncols=3 if len(named) <= 3 or max(map(len, named)) < 20 else 2,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
    )
    for text in box.get_texts():
        text.set_parse_math(False)
    return ax


def evenly(ends: Any, count: int = 200) -> Array:
    return np.linspace(ends[0], ends[1], count)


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


def curve(ax: Any, x: Array, y: Array, x_label: str, y_label: str, label: str | None) -> Any:
    ax = axes(ax, x_label, y_label)
    ax.plot(x, y, label=label)
    return legend(ax) if label else ax
