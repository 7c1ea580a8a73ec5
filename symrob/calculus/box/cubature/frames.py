"""The panels of each row: a coordinate fitted to its main peak, broken at its cuts and peaks."""

from typing import NamedTuple

import numpy as np

from symrob.calculus.box.cubature import scans
from symrob.calculus.box.cubature.panels import ROUNDING, Panels
from symrob.calculus.box.cubature.scans import Brackets, Peaks
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.elementwise import Rows

_WIDTH = 3.0  # in a peak's scales: within this the coordinate is linear, and beyond logarithmic
_STEPS = np.arcsinh(np.array([3.5, 11, 45, 1e3, 1e6, 1e13, 1e26, 1e50]) / _WIDTH)
_BREAKS = np.r_[-_STEPS[::-1], 0, _STEPS]
_BESIDE_PEAK = np.array([-30, -9, -3, 0, 3, 9, 30])  # breaks at another peak, in its scales
_NARROW = 0.2  # of a panel there: a peak with a smaller scale gets breaks of its own
PROBES = np.array([1e-3, 0.5, 1 - 1e-3])  # of a panel, to tell whether it matters
SPARE = 7.0  # a logarithm, by which probes may fall short of a panel's largest value
_CROWDED = 0.2  # in u: how near to a singular point a usual break may lie


class Frame(NamedTuple):
    """The coordinate u of each row, in which t = centre + width sinh(u)."""

    centres: Doubles
    widths: Doubles

    @classmethod
    def around(cls, peaks: Peaks) -> Frame:
        count = len(peaks.centres)
        centres, scales = (np.c_[x, np.full(count, k)] for k, x in enumerate(peaks[:2]))
        first = np.arange(count), np.isfinite(centres).argmax(axis=1)
        return cls(centres[first][:, None], _WIDTH * scales[first][:, None])

    @property
    def blur(self) -> Doubles:
        """The relative error that comes from rounding t itself, in a peak that is far from 0."""
        return np.minimum(ROUNDING * np.abs(self.centres) / self.widths, 1)[:, 0]

    def placed(self, rows: Rows, u: Doubles) -> tuple[Doubles, Doubles]:
        """t, and the logarithm of dt/du."""
        widths, up = self.widths[rows] / 2, np.exp(u)
        down = 1 / up
        return self.centres[rows] + widths * (up - down), np.log(widths * (up + down))

    def coordinate(self, t: Doubles) -> Doubles:
        return np.arcsinh((t - self.centres) / self.widths)


def at_narrow(peaks: Peaks, frame: Frame) -> Doubles:
    """Breaks at the peaks that the frame's own panels might miss."""
    is_narrow = peaks.scales < _NARROW * np.hypot(peaks.centres - frame.centres, frame.widths / 2)
    held = is_narrow.any(axis=0)
    centres, scales = np.where(is_narrow, peaks.centres, np.nan)[:, held], peaks.scales[:, held]
    return (centres[..., None] + scales[..., None] * _BESIDE_PEAK).reshape(len(centres), -1)


def breaks_at(plain: Doubles, singular: Doubles, far: Doubles) -> tuple[Doubles, Flags]:
    """A grid of the panels' ends, and which of them are singular. No panel has two of those."""
    usual = np.where((far[:, :1] + 0.1 < _BREAKS) & (far[:, 1:] - 0.1 > _BREAKS), _BREAKS, np.nan)
    if not singular.size:
        breaks = scans.grid_of(usual, plain, far)
        return breaks, np.zeros(breaks.shape, bool)
    singular = np.sort(singular, axis=1)
    # A break next to a singular point would leave most of the singularity in a plain panel.
    usual[(np.abs(usual[..., None] - singular[:, None]) < _CROWDED).any(axis=2)] = np.nan
    breaks = scans.grid_of(usual, plain, far, singular, (singular[:, 1:] + singular[:, :-1]) / 2)
    apart = np.abs(breaks[..., None] - singular[:, None])
    return breaks, (apart <= 8 * ROUNDING * np.abs(breaks[..., None])).any(axis=2)


def look_closer(f: scans.Family, probes: Doubles, heights: Doubles, sizes: Doubles) -> Flags:
    """Whether each row's best probe is central. If not, the sizes beside it rise to its peak's."""
    count, best = len(probes), heights.argmax(axis=1)
    top = np.arange(count), best
    is_central = np.abs(probes[top]) < _STEPS[0] + _CROWDED
    is_inside = (
        (best > 0) & (best < np.isfinite(probes).sum(axis=1) - 1) & np.isfinite(heights[top])
    )
    if len(rows := np.flatnonzero(~is_central & is_inside)):
        found = Brackets.at(probes, heights, rows, best[rows])
        _, points, values = found.zoomed(f, lambda _, logs: SPARE / 2 * scans.level_logs(logs))
        size = values[:, 1] + np.log(points[:, 2] - points[:, 0])
        for step in (-1, 0, 1):
            beside = rows, (best[rows] + step) // len(PROBES)
            sizes[beside] = np.where(
                sizes[beside] > -np.inf, np.maximum(sizes[beside], size), -np.inf
            )
    return is_central


def panels_of(breaks: Doubles, is_singular: Flags, is_kept: Flags) -> Panels:
    rows, places = np.nonzero(is_kept)
    lower, upper = breaks[rows, places], breaks[rows, places + 1]
    at_lower, at_upper = is_singular[rows, places], is_singular[rows, places + 1]
    lengths = np.where(at_upper, lower - upper, upper - lower)
    return Panels(rows, np.where(at_upper, upper, lower), lengths, at_lower | at_upper)
