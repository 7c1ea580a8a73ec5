"""Functions and measures on a box of several dimensions.

Whole integrals are iterated one variable at a time where that is possible. Everything else comes
from the box's points.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.box.iterated import iterated_integral
from symrob.calculus.box.sobol import Box, Masses
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.doubles.search import QUICK, Trials, typical_steps
from symrob.calculus.functions.protocols import Extremum, Function, Measure, Operation, Subset
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.functions.tables import PointMasses, Table, no_locations
from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError
from symrob.errors import InputError, PrecisionError

# A point that carries more of the mass than this shows that the points do not follow it.
_HEAVIEST_POINT = 0.02


class BoxFunction(Samples):
    """An expression on a box. It is sampled only once a question is about its levels."""

    def __init__(self, box: Box, expression: sp.Expr) -> None:
        self.box, self.route, self.expression = box, box.route, expression

    @cached_property
    def _sampled(self) -> Samples:
        return self.box.sampled(self.expression)

    @cached_property
    def values(self) -> Doubles:  # type: ignore[override]
        return self._sampled.values

    @cached_property
    def unit(self) -> arb:
        return self._sampled.unit

    def combined(self, other: Table, operation: Operation) -> Samples:  # type: ignore[override]
        if isinstance(other, BoxFunction):
            return BoxFunction(self.box, operation(self.expression, other.expression))
        return super().combined(other, operation)

    def constant(self, value: Number) -> BoxFunction:
        return BoxFunction(self.box, self.box.symbol_for(value))

    def clipped(self, shift: Number, bound: Number, side: int) -> BoxFunction:
        moved, limit = self.expression + self.box.symbol_for(shift), self.box.symbol_for(bound)
        return BoxFunction(self.box, (sp.Min if side > 0 else sp.Max)(moved, limit, evaluate=False))

    def exp(self) -> BoxFunction:
        return BoxFunction(self.box, sp.exp(self.expression))

    def on_support(self, weight: Table, elsewhere: Number) -> BoxFunction:
        """Masking would lose the expression, and with it the extrema beyond the points."""
        return self

    def _extremum(self, side: int) -> Extremum:
        """The best sample or corner, polished. Far probes tell whether it is only a limit."""
        expression, samples = self.box.in_doubles(self.expression), self._sampled
        return self.route.kept(
            (BoxFunction, expression, side), lambda: self._polished(expression, samples, side)
        )

    def _polished(self, expression: sp.Expr, samples: Samples, side: int) -> Extremum:
        box = self.box
        in_logs, unit = compiled_in_logs(expression, box.variables), float(samples.unit.log())

        def f(points: Doubles) -> Doubles:
            signs, logs = in_logs(*points)
            with np.errstate(all="ignore"):
                values = side * signs * np.exp(logs - unit)
                return np.nan_to_num(values, nan=np.inf, posinf=np.inf, neginf=-np.inf)

        value, point, attained = _minimum(f, box.points, side * samples.values, box.limits)
        value = value if np.isinf(value) else arb(value) * samples.unit
        return Extremum(side * value, point, attained)


def _minimum(
    f: Callable[[Doubles], Doubles], points: Doubles, values: Doubles, limits: Doubles
) -> tuple[float, Doubles, bool]:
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


class BoxMeasure(Measure):
    """(density + atoms) / divisor. Atoms, as in a witness, serve whole integrals only."""

    is_discrete = True

    def __init__(
        self, density: BoxFunction, atoms: Sequence[tuple[sp.Tuple, sp.Expr]], divisor: Number = 1
    ) -> None:
        self.route, self._box = density.route, density.box
        self._density, self._atoms, self._divisor = density, atoms, divisor

    def divided(self, divisor: Number) -> BoxMeasure:
        return BoxMeasure(self._density, self._atoms, self._divisor * divisor)

    def weighted(self, f: Function) -> Measure:
        return self._times(f) if isinstance(f, BoxFunction) else self._points.weighted(f)

    def _times(self, f: BoxFunction) -> BoxMeasure:
        atoms = [
            (x, mass * f.expression.xreplace(dict(zip(self._box.variables, x, strict=True))))
            for x, mass in self._atoms
        ]
        density = BoxFunction(self._box, self._density.expression * f.expression)
        return BoxMeasure(density, atoms, self._divisor)

    @cached_property
    def _masses(self) -> Masses:
        return self._box.masses(self._density.expression)

    @property
    def _iterated(self) -> Number | None:
        return self.route.once(iterated_integral, self._density.expression, self._box)

    def _check_followed(self) -> None:
        masses = self._masses.samples.values
        # An improper prior is only ever integrated against a likelihood, which the points follow.
        with suppress(NotIntegrableError):
            if masses.max() > _HEAVIEST_POINT * np.abs(masses).sum():
                self.check_convergence()
                raise PrecisionError(
                    "The quasi-random points could not follow this distribution, or its integral "
                    "diverges. Narrow the domain, or simulate from it and use Problem.from_draws."
                )

    @cached_property
    def _points(self) -> PointMasses:
        if self._atoms:
            raise InputError(
                "With several unknowns, a prior with atoms serves only in margin_under."
            )
        self._check_followed()
        return PointMasses(self._masses.samples, self._divisor)

    def mass(self, over: Subset | None = None) -> Number:
        if over is None:
            return self.integral(BoxFunction(self._box, sp.S.One))
        return self._points.mass(over)

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        if over is not None or not isinstance(f, BoxFunction):
            return self._points.integral(f, over)
        whole = self._times(f)
        masses = sp.Add(*(mass for _, mass in whole._atoms))
        if (at_atoms := point_value(self.route, masses, self._box.constants)) is None:
            raise InputError(
                "The utility or the likelihood has no finite value at an atom of the prior. Define "
                "them there, or move the atom."
            )
        if (total := whole._iterated) is None:
            self._check_followed()
            whole.check_convergence()
            total = PointMasses(whole._masses.samples).mass()
        return (at_atoms + total) / self._divisor

    @property
    def locations(self) -> Function:
        return no_locations()

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        assert isinstance(f, Samples)
        return f.levels(floor)

    def where_massive(self, subset: Subset) -> tuple[int, ...]:
        # By the density's sign, since a mass far out in a tail is 0 as a double.
        return PointMasses(self._density).where_massive(subset)

    def check_convergence(self) -> None:
        if self._iterated is None and self._masses.diverge:
            raise NotIntegrableError(float("inf"))

    @property
    def is_null(self) -> bool:
        try:
            total = self._iterated
        except NotIntegrableError:
            return False
        return not self._atoms and (not self._density.values.any() if total is None else total == 0)
