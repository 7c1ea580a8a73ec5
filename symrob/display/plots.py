"""Axes, legends and colours. matplotlib is loaded only when something is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symrob.errors import SymrobError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]

# From Okabe and Ito's palette, whose colours differ for colour-blind readers too.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#777777"
_LONG_LABEL = 20  # characters. Three such labels do not fit side by side.


class Style(TypedDict):
    color: str
    alpha: float
    linewidth: float


def shade(colour: str, alpha: float = 0.2) -> Style:
    """The style of an area with no outline."""
    return Style(color=colour, alpha=alpha, linewidth=0)


def _new_axes(count: int) -> list[Axes]:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise SymrobError(
            "Plots need matplotlib. Install it with: pip install matplotlib"
        ) from None
    inches = (6.4, 3.8) if count == 1 else (5 * count, 3.6)
    return pyplot.subplots(1, count, figsize=inches, layout="constrained")[0].axes


def axes(ax: Axes | None, x_label: str = "", y_label: str = "") -> Axes:
    """The given axes or new ones, with labels that are shown as plain text."""
    ax = _new_axes(1)[0] if ax is None else ax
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


def panels(ax: Axes | Sequence[Axes] | None, count: int) -> list[Axes]:
    """The given axes, or as many new ones side by side."""
    return _new_axes(count) if ax is None else list(np.asarray(ax).flat)


def curve(
    ax: Axes | None, x: ArrayLike, y: ArrayLike, x_label: str, y_label: str, label: str | None
) -> Axes:
    ax = axes(ax, x_label, y_label)
    ax.plot(x, y, label=label)
    return legend(ax) if label else ax
