"""Scrambled Sobol points that adapt to a measure on a box.

Each axis is adapted by itself, as in VEGAS (Lepage, 1978).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.box.space import IN_DOUBLES, MODERATE, Box, is_undefined, most_central
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs, with_unit
from symrob.calculus.doubles.expressions.rounding import accurate_in_logs, may_lose_digits
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.tables import PointMasses
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError, Route
from symrob.errors import InputError, PrecisionError

MAX_SAMPLED = 12  # In more dimensions, quasi-random points give too few digits.
_POINTS = 17  # as a power of two: the most that keeps a threshold to about a second
_PILOT_POINTS = 13  # likewise, in each round of adapting: 32 to a bin
_PILOT_ROUNDS = 10  # enough to close in on a peak from the whole line
_BINS = 256  # on each axis
_GRADING = 0.15  # how fast the bins may widen with their distance from a narrow one
_STRETCH = 60  # (0, 1) stands for (-30, 30) in logarithms, which reaches 1e±13
_STRAY_SHARE = 1e-7  # too small to show in the digits that the points give
_NO_SHARE = _STRAY_SHARE / 2**_POINTS  # likewise, even if every point had it
_TOLERANCE = 1e-5  # likewise, of the rounding error at a point
_HEAVIEST_POINT = 0.02  # of the mass: a point with more shows that the points do not follow it
_FAR = 1e11  # the last stretch that the points reach


class Masses(NamedTuple):
    samples: Samples
    diverge: bool  # whether much of their sum lies as far out as the points go


class Points:
    """They follow the box's guides, the last most closely."""

    def __init__(self, route: Route, box: Box) -> None:
        if len(box.variables) > MAX_SAMPLED:
            raise InputError(
                f"This leaves {len(box.variables)} unknowns that cannot be integrated out, and "
                f"there may be at most {MAX_SAMPLED}. Simulate them, and use Problem.from_draws."
            )
        self.route, self._box = route, box
        self.variables, self._guides, self.in_doubles = box.variables, box.guides, box.in_doubles

    def _placed(self, unit: Doubles, edges: Doubles) -> tuple[Doubles, Doubles]:
        """Points of the unit cube in the box, and the logarithm of the volume around each."""
        scaled = unit * _BINS
        bins = np.minimum(scaled.astype(int), _BINS - 1)
        lower, upper = (np.take_along_axis(edges, bins + k, axis=1) for k in (0, 1))
        stretched = lower + (upper - lower) * (scaled - bins)
        points, logs = np.empty_like(unit), np.log((upper - lower) * _BINS).sum(axis=0)
        for axis, (start, stop) in enumerate(self._box.limits):
            points[axis], slope = _unstretched(stretched[axis], start, stop)
            logs += slope
        return points, logs

    def _sobol(self, size: int, seed: int) -> Doubles:
        from scipy.stats import qmc

        # Half a step keeps the points off the cube's faces.
        return qmc.Sobol(len(self.variables), rng=seed).random_base2(size).T + 2.0**-31

    @property
    def _even_edges(self) -> Doubles:
        return np.tile(np.linspace(0, 1, _BINS + 1), (len(self.variables), 1))

    @cached_property
    def _edges(self) -> Doubles:
        """For each axis, bins that hold about equal shares of the guides' mass."""
        return self.route.kept((Points, *self.variables, self._guides), self._adapted_edges)

    def _adapted_edges(self) -> Doubles:
        guides = [
            compiled_in_logs(self.in_doubles(g), self.variables)
            for g in dict.fromkeys(self._guides)
        ]
        edges = self._even_edges
        for seed in range(_PILOT_ROUNDS):
            unit = self._sobol(_PILOT_POINTS, seed)
            points, volumes = self._placed(unit, edges)
            shares = [_tempered(guide(*points)[1] + volumes) for guide in guides]
            edges = np.array(
                [_rebinned(*axis, shares, len(unit)) for axis in zip(edges, unit, strict=True)]
            )
        return edges

    @cached_property
    def _sample(self) -> tuple[Doubles, Doubles]:
        numerics = self.route.numerics(IN_DOUBLES)
        numerics.assume(Unproved.QUASI_RANDOM)
        # The seed follows the precision, which gives each replicate its own scrambling.
        return self._placed(self._sobol(_POINTS, numerics.bits), self._edges)

    @property
    def points(self) -> Doubles:
        return self._sample[0]

    def _in_logs(self, expression: sp.Expr, points: Doubles) -> tuple[Doubles, Doubles]:
        return compiled_in_logs(self.in_doubles(expression), self.variables)(*points)

    def _at_points(self, expression: sp.Expr) -> tuple[Doubles, Doubles]:
        signs, logs = self._in_logs(expression, self.points)
        in_doubles = self.in_doubles(expression)
        if may_lose_digits(in_doubles) and (massive := self._shares > _NO_SHARE).any():
            columns = dict(zip(self.variables, self.points[:, massive], strict=True))
            signs, logs = signs.copy(), logs.copy()
            signs[massive], logs[massive] = accurate_in_logs(in_doubles, columns, _TOLERANCE)
        undefined = is_undefined(signs, logs)
        # Rounding at an end, or overflow far out, may spoil points that have next to no mass.
        if undefined.any() and self._shares[undefined].sum() > _STRAY_SHARE:
            raise InputError(
                "A utility, or the function asked about, is not a real number at "
                f"{self._box.shown(most_central(self.points[:, undefined]))}. Restrict the states "
                "with domain=, or define it there with Piecewise."
            )
        return signs, logs

    @cached_property
    def _shares(self) -> Doubles:
        """Of the last guide's mass, at each point."""
        points, volumes = self._sample
        signs, logs = self._in_logs(self._guides[-1], points)
        masses = np.nan_to_num(with_unit(signs, logs + volumes)[0], posinf=0)
        return masses / max(masses.sum(), 1)

    def integral(self, density: sp.Expr) -> Number:
        masses = self.masses(density)
        if masses.diverge:
            raise NotIntegrableError(float("inf"))
        if self._shares.max() > _HEAVIEST_POINT:
            raise PrecisionError(
                "The quasi-random points could not follow this distribution, or its integral "
                "diverges. Narrow the domain, or simulate from it and use Problem.from_draws."
            )
        return PointMasses(masses.samples).mass()

    def masses(self, density: sp.Expr) -> Masses:
        """Its integral around each point."""
        points, volumes = self._sample
        signs, logs = self._at_points(density)
        values, unit = with_unit(signs, logs + (volumes - _POINTS * np.log(2)))
        values, sizes = np.nan_to_num(values, posinf=0, neginf=0), np.abs(points).max(axis=0)
        at_edge = np.abs(values[sizes > _FAR]).sum() > 0.01 * np.abs(values).sum()
        overflows = ((logs == np.inf) & (sizes > MODERATE)).any()
        return Masses(Samples(self.route, values, unit), bool(at_edge or overflows))


def _unstretched(u: Doubles, lower: float, upper: float) -> tuple[Doubles, Doubles]:
    """(0, 1) mapped onto an interval, and the logarithm of the slope."""
    if np.isfinite(lower) and np.isfinite(upper):
        # Slow at the ends, where a density may be singular.
        width = upper - lower
        return lower + width * u * u * (3 - 2 * u), np.log(6 * width * u * (1 - u))
    z = _STRETCH * (u - 0.5)
    if np.isinf(lower) and np.isinf(upper):
        return np.sinh(z), np.log(_STRETCH * np.cosh(z))
    return (lower + np.exp(z) if np.isfinite(lower) else upper - np.exp(z)), z + np.log(_STRETCH)


def _tempered(logs: Doubles) -> Doubles:
    """Shares that sum to 1, flattened until a few dozen points carry them."""
    logs = np.nan_to_num(logs, nan=-1e300, posinf=-1e300, neginf=-1e300)
    best = np.partition(logs, [-40, -1])[[-40, -1]]
    shares = np.exp((logs - best[1]) / max(min(best[1] - best[0], 1e290) / 3, 1))
    return shares / shares.sum()


def _rebinned(edges: Doubles, unit: Doubles, guides: list[Doubles], dimensions: int) -> Doubles:
    # The root and the floor keep some points in the tails, where the function may be large.
    bins, mass = np.minimum((unit * _BINS).astype(int), _BINS - 1), 0.03 * np.diff(edges)
    for k, shares in enumerate(guides):
        density = np.convolve(np.bincount(bins, shares, _BINS), [1, 2, 3, 2, 1], "same")
        flatter = np.diff(edges) * (density / np.diff(edges)) ** (1 - 1 / max(dimensions, 2))
        mass += 4**k * flatter / flatter.sum()
    mass /= mass.sum()
    # Bins widen gradually, or a narrow peak's tail would lie in one wide bin with few points.
    centres, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges) / (mass * _BINS)
    mass = np.diff(edges) / (widths + _GRADING * np.abs(centres[:, None] - centres)).min(axis=1)
    return np.interp(np.linspace(0, 1, _BINS + 1), np.r_[0, np.cumsum(mass)] / mass.sum(), edges)
