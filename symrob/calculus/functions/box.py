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

from symrob.calculus.doubles.arrays import compiled_in_logs
from symrob.calculus.doubles.search import QUICK, Trials, typical_steps
from symrob.calculus.functions.iterated import iterated_integral
from symrob.calculus.functions.pointwise import Extremum, Pointwise
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.sobol import Box, Masses
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.functions.tables import Marks, PointMasses
from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError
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

    def exp(self) -> Field:
        return Field(self.box, sp.exp(self.expression))

    def masked(self, subset: Marks) -> Samples:
        return self.samples.masked(subset)

    def against(self, level: Number) -> Marks:
        return self.samples.against(level)

    @property
    def signs(self) -> Marks:
        return self.samples.signs

    def _extremum(self, side: int) -> Extremum:
        """The best sample or corner, polished. Far probes tell whether it is only a limit."""
        expression, samples = self.box.in_doubles(self.expression), self.samples
        return self.route.kept(
            (Field, expression, side), lambda: self._polished(expression, samples, side)
        )

    def _polished(self, expression: sp.Expr, samples: Samples, side: int) -> Extremum:
        box = self.box
        in_logs, unit = compiled_in_logs(expression, box.variables), float(samples.unit.log())

        def f(points: Array) -> Array:
            signs, logs = in_logs(*points)
            with np.errstate(all="ignore"):
                values = side * signs * np.exp(logs - unit)
                return np.nan_to_num(values, nan=np.inf, posinf=np.inf, neginf=-np.inf)

        value, point, attained = _minimum(f, box.points, side * samples.values, box.limits)
        value = value if np.isinf(value) else arb(value) * samples.unit
        return Extremum(side * value, point, attained)

    def point_below(self, level: Number) -> Array:
        return self.infimum.location


def _minimum(f: Any, points: Array, values: Array, limits: Array) -> tuple[float, Array, bool]:
    start = points[:, values.argmin()]
    choices = [
        [x, *(end for end in ends if np.isfinite(end))]
        for x, ends in zip(start, limits, strict=True)
    ]
    corners = np.array(list(product(*choices))[:4096]).T
    best = [points[:, k] for k in np.argsort(values)[[0, 30, 300]]] + [
        corners[:, f(corners).argmin()]
    ]
    trials = Trials(points.T, typical_steps(points.T[:1024]), limits)
    least, value = trials.local_minima(lambda x: float(f(x[:, None])[0]), best, QUICK)[0]
    if value == -np.inf:
        return -np.inf, least, False
    middle = np.median(points, axis=1)
    away = (least - middle) * np.isinf(limits[np.arange(len(middle)), (least > middle).astype(int)])
    if not away.any():
        return value, least, True
    near, far = f(least[:, None] + away[:, None] * [3, 1000])
    if near > value + 1e-9 * abs(value):
        return value, least, True
    return -np.inf if far < value - 1e-3 * abs(value) else float(min(far, value)), least, False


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
    def _masses(self) -> Masses:
        return self._box.masses(self._density.expression)

    @property
    def _iterated(self) -> Number | None:
        return self.route.once(iterated_integral, self._density.expression, self._box)

    @property
    def _is_finite(self) -> bool:
        try:
            self.check_convergence()
        except NotIntegrableError:
            return False
        return True

    def _check_followed(self) -> None:
        masses = self._masses.samples.values
        # An improper prior is only ever integrated against a likelihood, which the points follow.
        if masses.max() > 0.02 * np.abs(masses).sum() and self._is_finite:
            raise PrecisionError(
                "The quasi-random points could not follow this distribution, or its integral "
                "diverges. Narrow the domain, or simulate from it and use Problem.from_draws."
            )

    @cached_property
    def _points(self) -> PointMasses:
        self._check_followed()
        return PointMasses(self._masses.samples, self.divisor)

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
            self.route, masses, {s: self.route.forms.constant(x) for s, x in box.constants.items()}
        )
        if (total := whole._iterated) is None:
            self._check_followed()
            whole.check_convergence()
            total = PointMasses(whole._masses.samples).mass()
        return (at_atoms + total) / self.divisor

    def plateaus(self, f: Any, floor: Number) -> Sequence[Number]:
        return getattr(f, "samples", f).levels(floor)

    def portion(self, subset: Marks, mass: Number) -> tuple[Marks, Number]:
        return self._sampled.portion(subset, mass)

    def where_massive(self, subset: Marks) -> tuple[int, ...]:
        # By the density's sign, since a mass far out in a tail is 0 as a double.
        return PointMasses(self._density.samples).where_massive(subset)

    def check_convergence(self) -> None:
        if self._iterated is None and self._masses.diverge:
            raise NotIntegrableError(float("inf"))

    @property
    def is_null(self) -> bool:
        try:
            total = self._iterated
        except NotIntegrableError:
            return False
        return not self._atoms and (
            not self._density.samples.values.any() if total is None else total == 0
        )
