"""Measures on a box. Each integral is one expression, which goes to the rules first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cmp_to_key

import numpy as np
import sympy as sp

from symrob.calculus.box.functions import BoxFunction, condition_of
from symrob.calculus.box.integrals import box_integral
from symrob.calculus.box.shapes import indicator, may_vanish
from symrob.calculus.box.space import MAX_NESTED
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.functions.protocols import Function, Measure, Subset
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.functions.tables import no_locations
from symrob.calculus.number import Number
from symrob.calculus.route import NoClosedFormError, NotIntegrableError
from symrob.errors import InputError

_FIRST_STRIDE = 4  # a ratio of levels, which is squared at each step
_PROBES, _LEAST_PROBES = 2000, 50  # coordinates and points: a miss only costs an integral


class BoxMeasure(Measure):
    """(density + atoms) / divisor. Atoms, as in a witness, serve whole integrals only."""

    is_discrete = False

    def __init__(
        self, density: BoxFunction, atoms: Sequence[tuple[sp.Tuple, sp.Expr]], divisor: Number = 1
    ) -> None:
        self.route, self._box = density.route, density.box
        self._density, self._atoms, self._divisor = density, atoms, divisor

    def divided(self, divisor: Number) -> BoxMeasure:
        return BoxMeasure(self._density, self._atoms, self._divisor * divisor)

    def weighted(self, f: Function) -> BoxMeasure:
        assert isinstance(f, BoxFunction)
        atoms = [
            (x, mass * f.expression.xreplace(dict(zip(self._box.variables, x, strict=True))))
            for x, mass in self._atoms
        ]
        if (
            isinstance(f.expression, sp.exp)
            and f.expression.has(*self._box.constants)
            and not atoms
        ):
            return _Tilted(self, f)
        return BoxMeasure(self._density * f, atoms, self._divisor)

    def mass(self, over: Subset | None = None) -> Number:
        step = self._step(over)
        masses = sp.Add(*(mass for _, mass in self._atoms))
        if (at_atoms := point_value(self.route, masses, self._box.constants)) is None:
            raise InputError(
                "The utility or the likelihood has no finite value at an atom of the prior. Define "
                "them there, or move the atom."
            )
        return (at_atoms + self._integrated(step)) / self._divisor

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        return self.weighted(f).mass(over)

    def _step(self, over: Subset | None) -> sp.Expr:
        if (step := indicator(condition_of(over))) != 1 and self._atoms:
            raise InputError(
                "With several unknowns, a prior with atoms serves only in margin_under."
            )
        return step

    def _integrated(self, step: sp.Expr) -> Number:
        return self.route.once(box_integral, self._density.expression * step, self._box)

    @property
    def locations(self) -> Function:
        return no_locations()

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        assert isinstance(f, BoxFunction)
        kept = [x for x in f.flat_values if self.route.order(x, floor) >= 0]
        return sorted(kept, key=cmp_to_key(self.route.order))

    def level_between(
        self, f: Function, rising: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        """The top of f may lie on a far ridge with no mass, so its depth is the place to start."""
        route, stride = self.route, _FIRST_STRIDE
        has_depth = lower == 0 and not route.is_infinite(f.infimum.value)
        level = route.rounded(-f.infimum.value * stride) if has_depth else upper
        while has_depth and route.order(level, 0) > 0 and route.order(level * stride, upper) < 0:
            if route.order(rising(level), 0) > 0:
                upper = level
            else:
                lower, level, stride = level, level * stride, stride**2
        return super().level_between(f, rising, lower, upper)

    def where_massive(self, subset: Subset) -> tuple[Doubles | None, ...]:
        """None stands for a region that has mass, though no point of it was hit."""
        return self._where_massive(self._step(subset))

    def _where_massive(self, step: sp.Expr) -> tuple[Doubles | None, ...]:
        box = self._box
        factors = sp.Mul.make_args(self.route.substituted(self._density.signed * step))
        support = sp.Mul(*(f for f in factors if may_vanish(f) or not box.forms.sign(f)))
        if support.is_number:
            return (None,) if support else ()
        if support.free_symbols <= {*box.variables}:
            with suppress(NoClosedFormError):  # An end depends on a parameter.
                points = box.probes(_PROBES // len(box.variables) + _LEAST_PROBES)
                logs = compiled_in_logs(support, box.variables)(*points)[1]
                if (inside := logs > -np.inf).any():
                    return (points[:, inside.argmax()],)
        try:
            with self.route.step(""):
                return (None,) if self.route.sign(self._integrated(step)) else ()
        except NotIntegrableError:
            return (None,)

    def check_convergence(self) -> None:
        self.route.once(box_integral, self._density.expression, self._box, True)

    @property
    def is_null(self) -> bool:
        return not (self._atoms or self._where_massive(sp.S.One))


class _Tilted(BoxMeasure):
    """A measure times exp(g). A faint tilt is summed apart, so that its effect keeps its digits."""

    def __init__(self, base: BoxMeasure, tilt: BoxFunction) -> None:
        super().__init__(base._density * tilt, (), base._divisor)
        self._base, self._change = base, BoxFunction(tilt.box, tilt.expression - 1)

    def mass(self, over: Subset | None = None) -> Number:
        if len(self._box.variables) <= MAX_NESTED:
            with suppress(NotIntegrableError):
                before, change = self._base.mass(over), self._base.integral(self._change, over)
                if self.route.order(before + 2 * change, 0) > 0:
                    return before + change
        return super().mass(over)
