"""A box of several dimensions, and scrambled Sobol points that adapt to a measure on it.

Each axis is adapted by itself, as in VEGAS (Lepage, 1978).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs, with_unit
from symrob.calculus.doubles.expressions.rounding import accurate_in_logs, may_lose_digits
from symrob.calculus.functions.samples import Samples
from symrob.calculus.number import Ends, Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Route
from symrob.errors import InputError

_SAMPLED = "with several unknowns, level sets and extrema come from quasi-random points"
_POINTS = 17  # as a power of two: the most that keeps a threshold to about a second
_PILOT_POINTS = 13  # likewise, in each round of adapting: 32 to a bin
_PILOT_ROUNDS = 10  # enough to close in on a peak from the whole line
_BINS = 256  # on each axis
_GRADING = 0.15  # how fast the bins may widen with their distance from a narrow one
_MODERATE = 30  # up to this far out, a nan or an overflow is not due to the doubles
_STRETCH = 60  # (0, 1) stands for (-30, 30) in logarithms, which reaches 1e±13
_STRAY_SHARE = 1e-7  # too small to show in the digits that the points give
_NO_SHARE = _STRAY_SHARE / 2**_POINTS  # likewise, even if every point had it
_TOLERANCE = 1e-5  # likewise, of the rounding error at a point
_FAR = 1e11  # the last stretch that the points reach
_LOG_RANGE = (-690, 200)  # within doubles, with room to multiply two values and to sum them


class Masses(NamedTuple):
    samples: Samples
    diverge: bool  # whether much of their sum lies as far out as the points go


class Box:
    """`guides` are the densities that the points should follow, the last most closely."""

    def __init__(
        self,
        route: Route,
        variables: Sequence[sp.Symbol],
        ends: list[Ends],
        guides: Sequence[sp.Expr],
    ) -> None:
        self.route, self.variables, self.ends = route, list(variables), ends
        self._guides = tuple(guides)
        self.constants: dict[sp.Symbol, Number] = {}

    def symbol_for(self, x: Number) -> sp.Symbol:
        """A symbol that stands for one of the route's numbers inside expressions."""
        symbol = sp.Dummy("k", real=True)
        self.constants[symbol] = x
        return symbol

    def in_doubles(self, expression: sp.Expr) -> sp.Expr:
        self.route.require_digits(_SAMPLED)
        values = {
            s: sp.Float(arb(x).mid().str(20, radius=False))
            for s, x in self.constants.items()
            if expression.has(s)
        }
        return self.route.substituted(expression).xreplace(values)

    @cached_property
    def limits(self) -> Doubles:
        return np.array([[float(end) for end in ends] for ends in self.ends])

    def _placed(self, unit: Doubles, edges: Doubles) -> tuple[Doubles, Doubles]:
        """Points of the unit cube in the box, and the logarithm of the volume around each."""
        scaled = unit * _BINS
        bins = np.minimum(scaled.astype(int), _BINS - 1)
        lower, upper = (np.take_along_axis(edges, bins + k, axis=1) for k in (0, 1))
        stretched = lower + (upper - lower) * (scaled - bins)
        points, logs = np.empty_like(unit), np.log((upper - lower) * _BINS).sum(axis=0)
        for axis, (start, stop) in enumerate(self.limits):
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
        return self.route.kept((Box, self._guides), self._adapted_edges)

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
        numerics = self.route.numerics(_SAMPLED)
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
        undefined = _is_undefined(signs, logs)
        # Rounding at an end, or overflow far out, may spoil points that have next to no mass.
        if undefined.any() and self._shares[undefined].sum() > _STRAY_SHARE:
            raise InputError(
                "A utility, or the function asked about, is not a real number at "
                f"{self.shown(_most_central(self.points[:, undefined]))}. Restrict the states "
                "with domain=, or define it there with Piecewise."
            )
        return signs, logs

    def shown(self, point: Doubles) -> str:
        return ", ".join(f"{s} = {x:.4g}" for s, x in zip(self.variables, point, strict=True))

    @cached_property
    def _log_masses(self) -> Doubles:
        """Of the first guide, at each point."""
        points, volumes = self._sample
        return self._in_logs(self._guides[0], points)[1] + volumes

    @cached_property
    def _shares(self) -> Doubles:
        """Of the last guide's mass, at each point."""
        points, volumes = self._sample
        signs, logs = self._in_logs(self._guides[-1], points)
        masses = np.nan_to_num(with_unit(signs, logs + volumes)[0], posinf=0)
        return masses / max(masses.sum(), 1)

    def sampled(self, expression: sp.Expr) -> Samples:
        """Its values. Those too large or too small for a double keep their signs."""
        signs, logs = self._at_points(expression)
        with np.errstate(all="ignore"):
            # Far out it may be vast, so the unit is its size where it weighs the most.
            weights = np.nan_to_num(logs + self._log_masses, nan=-np.inf, neginf=-np.inf)
            weights[np.isinf(logs)] = -np.inf
            unit = logs[weights.argmax()] if weights.max() > -np.inf else 0.0
            sizes = np.exp(np.clip(logs - unit, *_LOG_RANGE)) * (logs > -np.inf)
        return Samples(self.route, np.nan_to_num(signs * sizes), arb(float(unit)).exp().mid())

    def masses(self, density: sp.Expr) -> Masses:
        """Its integral around each point."""
        points, volumes = self._sample
        signs, logs = self._at_points(density)
        values, unit = with_unit(signs, logs + (volumes - _POINTS * np.log(2)))
        values, sizes = np.nan_to_num(values, posinf=0, neginf=0), np.abs(points).max(axis=0)
        at_edge = np.abs(values[sizes > _FAR]).sum() > 0.01 * np.abs(values).sum()
        overflows = ((logs == np.inf) & (sizes > _MODERATE)).any()
        return Masses(Samples(self.route, values, unit), bool(at_edge or overflows))

    def where_not_positive(self, expression: sp.Expr) -> Doubles | None:
        """Some point at which the expression is negative or undefined."""
        points, _ = self._placed(self._sobol(_PILOT_POINTS, 0), self._even_edges)
        signs, logs = self._in_logs(expression, points)
        bad = self._undefined(points, signs, logs) | ((signs < 0) & (logs > -np.inf))
        return _most_central(points[:, bad]) if bad.any() else None

    def _undefined(self, points: Doubles, signs: Doubles, logs: Doubles) -> NDArray[np.bool_]:
        """Far out on an infinite axis, a nan may be due to the doubles, and does not count."""
        lower, upper = (self.limits[:, [k]] for k in (0, 1))
        bounded = np.isfinite(lower) & np.isfinite(upper)
        near = np.abs(points - np.clip(0, lower, upper)) < _MODERATE
        return _is_undefined(signs, logs) & (bounded | near).all(axis=0)


def _is_undefined(signs: Doubles, logs: Doubles) -> NDArray[np.bool_]:
    return (np.isnan(signs) | np.isnan(logs)) & (logs != -np.inf)


def _most_central(points: Doubles) -> Doubles:
    return points[:, np.abs(points).sum(axis=0).argmin()]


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
