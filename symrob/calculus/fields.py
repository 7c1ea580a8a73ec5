"""Functions and measures on a box of several dimensions.

Whole integrals are iterated one variable at a time where that is possible. Everything else comes
from scrambled Sobol points, which adapt to the measure one axis at a time.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.arrays import compiled_in_logs, rescaled
from symrob.calculus.iterated import iterated_integral
from symrob.calculus.numeric.balls import QUASI_RANDOM, doubt
from symrob.calculus.piecewise import Extremum
from symrob.calculus.pointwise import Pointwise
from symrob.calculus.route import NotIntegrableError, Number, Route
from symrob.calculus.splitting import point_value
from symrob.calculus.tables import Marks, PointMasses, Samples
from symrob.errors import InputError, PrecisionError

Array = Any

_SAMPLED = "with several unknowns, level sets and extrema come from quasi-random points"
_POINTS = 17  # as a power of two
_PILOT_POINTS = 13
_BINS = 256
_GRADING = 0.15


class Box:
    """`guides` are the densities that the points should follow, the last most closely."""

    def __init__(
        self,
        route: Route,
        variables: Sequence[sp.Symbol],
        ends: list[tuple[Number, Number]],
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
    def limits(self) -> Array:
        return np.array([[float(end) for end in ends] for ends in self.ends])

    def _placed(self, unit: Array, edges: Array) -> tuple[Array, Array]:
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

    def _sobol(self, size: int, seed: int) -> Array:
        from scipy.stats import qmc

        # Half a step keeps the points off the cube's faces.
        return qmc.Sobol(len(self.variables), rng=seed).random_base2(size).T + 2.0**-31

    @cached_property
    def _edges(self) -> Array:
        """For each axis, bins that hold about equal shares of the guides' mass."""
        key = Box, self._guides
        if key not in self.route.hints:
            guides = [
                compiled_in_logs(self.in_doubles(g), self.variables)
                for g in dict.fromkeys(self._guides)
            ]
            edges = np.tile(np.linspace(0, 1, _BINS + 1), (len(self.variables), 1))
            for seed in range(10):
                unit = self._sobol(_PILOT_POINTS, seed)
                points, volumes = self._placed(unit, edges)
                shares = [_tempered(guide(*points)[1] + volumes) for guide in guides]
                edges = np.array(
                    [_rebinned(*axis, shares, len(unit)) for axis in zip(edges, unit, strict=True)]
                )
            self.route.hints[key] = edges
        return self.route.hints[key]

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        self.route.require_digits(_SAMPLED)
        doubt(QUASI_RANDOM)
        self.route.root_bits = 26
        # The seed follows the precision, which gives each replicate its own scrambling.
        return self._placed(self._sobol(_POINTS, getattr(self.route, "bits", 0)), self._edges)

    @property
    def points(self) -> Array:
        return self._sample[0]

    def sampled(self, expression: sp.Expr, with_volumes: bool = False) -> Samples:
        points, volumes = self._sample
        written = self.in_doubles(expression)
        key = compiled_in_logs, written
        if key not in self.route.hints:
            self.route.hints[key] = compiled_in_logs(written, self.variables)
        signs, logs = self.route.hints[key](*points)
        values, log = rescaled(signs, logs + (volumes - _POINTS * np.log(2)) * with_volumes)
        return Samples(self.route, np.nan_to_num(values, posinf=0, neginf=0), arb(log).exp().mid())

    def where_not_positive(self, expression: sp.Expr) -> Array | None:
        """Some point at which the expression is negative or undefined."""
        points, _ = self._placed(
            self._sobol(_PILOT_POINTS, 0),
            np.tile(np.linspace(0, 1, _BINS + 1), (len(self.variables), 1)),
        )
        signs, logs = compiled_in_logs(self.in_doubles(expression), self.variables)(*points)
        moderate = (np.abs(points) < 30).all(axis=0)
        bad = np.flatnonzero(
            ((signs < 0) & (logs > -np.inf))
            | (np.isnan(signs * logs) & (logs != -np.inf) & moderate)
        )
        return points[:, bad[np.abs(points[:, bad]).sum(axis=0).argmin()]] if len(bad) else None


def _unstretched(u: Array, lower: float, upper: float) -> tuple[Array, Array]:
    """(0, 1) mapped onto an interval, and the logarithm of the slope. It reaches 1e±13 or so."""
    if np.isfinite(lower) and np.isfinite(upper):
        # Slow at the ends, where a density may be singular.
        return lower + (upper - lower) * u * u * (3 - 2 * u), np.log(
            6 * (upper - lower) * u * (1 - u)
        )
    z = 60 * (u - 0.5)
    if np.isinf(lower) and np.isinf(upper):
        return np.sinh(z), np.log(60 * np.cosh(z))
    return (lower + np.exp(z) if np.isfinite(lower) else upper - np.exp(z)), z + np.log(60)


def _tempered(logs: Array) -> Array:
    """Shares that sum to 1, flattened until a few dozen points carry them."""
    logs = np.nan_to_num(logs, nan=-1e300, posinf=-1e300, neginf=-1e300)
    best = np.partition(logs, [-40, -1])[[-40, -1]]
    shares = np.exp((logs - best[1]) / max(min(best[1] - best[0], 1e290) / 3, 1))
    return shares / shares.sum()


def _rebinned(edges: Array, unit: Array, guides: list[Array], dimensions: int) -> Array:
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


class Field(Pointwise):
    """An expression on a box. Questions about its levels go to its samples."""

    edges: tuple[()] = ()

    def __init__(self, box: Box, expression: sp.Expr) -> None:
        self.box, self.route, self.expression = box, box.route, expression

    @cached_property
    def samples(self) -> Samples:
        return self.box.sampled(self.expression)

    def _combine(self, other: Any, operation: Any) -> Any:
        if isinstance(other, Field):
            return Field(self.box, operation(self.expression, other.expression))
        return operation(self.samples, other)

    def constant(self, value: Number) -> Field:
        return Field(self.box, self.box.symbol_for(value))

    def clipped(self, shift: Number, bound: Number, side: int) -> Field:
        moved, limit = self.expression + self.box.symbol_for(shift), self.box.symbol_for(bound)
        return Field(self.box, (sp.Min if side > 0 else sp.Max)(moved, limit, evaluate=False))

    def exp(self) -> Samples:
        return self.samples.exp()

    def masked(self, subset: Marks) -> Samples:
        return self.samples.masked(subset)

    def against(self, level: Number) -> Marks:
        return self.samples.against(level)

    @property
    def signs(self) -> Marks:
        return self.samples.signs

    def _extremum(self, side: int) -> Extremum:
        """The best sample or corner, polished. Far probes tell whether it is only a limit."""
        box, samples = self.box, self.samples
        key = Field, box.in_doubles(self.expression), side
        if key not in self.route.hints:
            in_logs, unit = compiled_in_logs(key[1], box.variables), float(samples.unit.log())

            def f(points: Array) -> Array:
                signs, logs = in_logs(*points)
                with np.errstate(all="ignore"):
                    return np.nan_to_num(
                        side * signs * np.exp(logs - unit),
                        nan=np.inf,
                        posinf=np.inf,
                        neginf=-np.inf,
                    )

            value, point, attained = _minimum(f, box.points, side * samples.values, box.limits)
            self.route.hints[key] = (
                side * (value if np.isinf(value) else arb(value) * samples.unit),
                point,
                attained,
            )
        return Extremum(*self.route.hints[key])

    def point_below(self, level: Number) -> Array:
        return self.infimum.location


def _minimum(f: Any, points: Array, values: Array, limits: Array) -> tuple[float, Array, bool]:
    from scipy.optimize import minimize

    start = points[:, values.argmin()]
    choices = [
        [x, *(end for end in ends if np.isfinite(end))]
        for x, ends in zip(start, limits, strict=True)
    ]
    corners = np.array(list(product(*choices))[:4096]).T
    best = [points[:, k] for k in np.argsort(values)[[0, 30, 300]]] + [
        corners[:, f(corners).argmin()]
    ]
    options = {"xatol": 1e-10, "fatol": 1e-15, "maxfev": 250 * len(start)}
    with np.errstate(all="ignore"):
        found = min(
            (
                minimize(
                    lambda x: float(f(x[:, None])[0]),
                    x,
                    method="Nelder-Mead",
                    bounds=limits,
                    options=options,
                )
                for x in best
            ),
            key=lambda result: result.fun,
        )
    middle = np.median(points, axis=1)
    away = (found.x - middle) * np.isinf(
        limits[np.arange(len(middle)), (found.x > middle).astype(int)]
    )
    if not away.any():
        return float(found.fun), found.x, True
    near, far = f(found.x[:, None] + away[:, None] * [3, 1000])
    if near > found.fun + 1e-9 * abs(found.fun):
        return float(found.fun), found.x, True
    return (
        (-np.inf if far < found.fun - 1e-3 * abs(found.fun) else float(min(far, found.fun))),
        found.x,
        False,
    )


class BoxMeasure:
    """(density + atoms) / divisor. Atoms, as in a witness, serve whole integrals only."""

    is_discrete = True

    def __init__(
        self, density: Field, atoms: Sequence[tuple[sp.Tuple, sp.Expr]] = (), divisor: Number = 1
    ) -> None:
        self.route, self._box = density.route, density.box
        self._density, self._atoms, self.divisor = density, atoms, divisor

    def divided(self, divisor: Number) -> BoxMeasure:
        return BoxMeasure(self._density, self._atoms, self.divisor * divisor)

    def weighted(self, f: Any) -> Any:
        if not isinstance(f, Field):
            return self._sampled.weighted(f)
        atoms = [
            (x, mass * f.expression.xreplace(dict(zip(self._box.variables, x, strict=True))))
            for x, mass in self._atoms
        ]
        return BoxMeasure(self._density * f, atoms, self.divisor)

    @cached_property
    def _points(self) -> PointMasses:
        masses = self._box.sampled(self._density.expression, with_volumes=True)
        if masses.values.max() > 0.02 * np.abs(masses.values).sum():
            raise PrecisionError(
                "The quasi-random points could not follow this distribution, or its integral "
                "diverges. "
                "Narrow the domain, or simulate from it and use Problem.from_draws."
            )
        return PointMasses(masses, self.divisor)

    def mass(self, over: Marks | None = None) -> Number:
        return (
            self.integral(Field(self._box, sp.S.One)) if over is None else self._sampled.mass(over)
        )

    @property
    def _sampled(self) -> PointMasses:
        if self._atoms:
            raise InputError(
                "With several unknowns, a prior with atoms serves only in margin_under."
            )
        return self._points

    def integral(self, f: Any, over: Marks | None = None) -> Number:
        if over is not None or not isinstance(f, Field):
            return self._sampled.integral(getattr(f, "samples", f), over)
        box, whole = self._box, self.weighted(f)
        masses = sp.Add(*(mass for _, mass in whole._atoms))
        at_atoms = point_value(
            self.route, masses, {s: self.route.constant(x) for s, x in box.constants.items()}
        )
        exact = self.route.once(iterated_integral, whole._density.expression, box)
        return at_atoms / self.divisor + (
            self._points.integral(f.samples) if exact is None else exact / self.divisor
        )

    def plateaus(self, f: Any, floor: Number) -> Sequence[Number]:
        return getattr(f, "samples", f).levels(floor)

    def portion(self, subset: Marks, mass: Number) -> tuple[Marks, Number]:
        return self._sampled.portion(subset, mass)

    def where_massive(self, subset: Marks) -> tuple[int, ...]:
        return self._sampled.where_massive(subset)

    def check_convergence(self) -> None:
        if self.route.once(iterated_integral, self._density.expression, self._box) is None:
            far = (np.abs(self._box.points) > 1e11).any(axis=0)
            masses = self._box.sampled(self._density.expression, with_volumes=True).values
            if masses[far].sum() > 0.01 * masses.sum():
                raise NotIntegrableError(float("inf"))

    @property
    def is_null(self) -> bool:
        exact = self.route.once(iterated_integral, self._density.expression, self._box)
        return not self._atoms and (
            not self._box.sampled(self._density.expression).values.any()
            if exact is None
            else exact == 0
        )
