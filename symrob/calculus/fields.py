"""Functions and measures on a box of several dimensions.

Whole integrals are iterated one variable at a time where that is possible. Everything else comes
from the box's points.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.arrays import compiled_in_logs
from symrob.calculus.boxes import Box
from symrob.calculus.iterated import iterated_integral
from symrob.calculus.pointwise import Extremum, Pointwise
from symrob.calculus.route import NotIntegrableError, Number
from symrob.calculus.samples import Samples
from symrob.calculus.splitting import point_value
from symrob.calculus.tables import Marks, PointMasses
from symrob.errors import InputError, PrecisionError

Array = Any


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
                "diverges. Narrow the domain, or simulate from it and use Problem.from_draws."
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
