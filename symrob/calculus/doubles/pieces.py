"""Evaluating a piecewise function on arrays of doubles, for searches and plots."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, fmpq_poly

from symrob.calculus.ball.expressions.interpretation import Interpretation, centred
from symrob.calculus.ball.expressions.primitives import Call, Doubles
from symrob.calculus.ball.expressions.smooth import Base, Power, Smooth, Term, constant
from symrob.calculus.forms import Cell
from symrob.calculus.number import Number

Vectorised = Callable[[Doubles], Doubles]

_HUGE = 1e300  # stands for infinity, and can still be added to
_LOG_REACH = -21, 44  # Cells span 1e-9 to 1e19 units, which holds any feature that doubles can see.


def vectorised(cells: list[Cell], divisor: Number = 1) -> Vectorised:
    """x -> f(x) / divisor, and 0 outside the cells. Only the quotient need fit in a double."""
    edges = np.array([float(cells[0].lower), *(float(cell.upper) for cell in cells)])
    in_doubles, scale = _InDoubles(), constant(1 / arb(divisor))
    forms = [in_doubles.smooth(cell.form * scale) for cell in cells]

    def evaluate(x: Doubles) -> Doubles:
        values, which = np.zeros_like(x, float), np.searchsorted(edges, x) - 1
        with np.errstate(all="ignore"):
            for index, form in enumerate(forms):
                if (inside := which == index).any():
                    values[inside] = form(x[inside])
        return np.nan_to_num(values, posinf=_HUGE, neginf=-_HUGE)

    return evaluate


class _InDoubles(Interpretation[Vectorised]):
    def constant(self, f: Smooth) -> Vectorised:
        value = float(f.ball())
        return lambda x: np.full(x.shape, value)

    def total(self, terms: list[Vectorised]) -> Vectorised:
        return lambda x: reduce(np.add, (term(x) for term in terms))

    def term(self, term: Term) -> Vectorised:
        # Factors keep their digits next to a root, where the expanded polynomial would not.
        number, factors, exponent = term.form.factored()
        return super().term(Term(fmpq_poly([number]), factors, exponent))

    def factor(self, base: Base, power: Power) -> Vectorised:
        if base.poly is None or power != 1:
            return super().factor(base, power)
        centre, moved = centred(base.poly)
        shift, coefficients = float(centre), [float(c) for c in reversed(moved.coeffs())]
        return lambda x: np.asarray(np.polyval(coefficients, x - shift), float)

    def product(
        self, scale: arb, poly: fmpq_poly, factors: list[Vectorised], exponent: Smooth
    ) -> Vectorised:
        scale, inner = scale * poly[0], self.smooth(exponent) if exponent.terms else None
        number = np.array(float(scale))
        sign, size = 1.0 if scale > 0 else -1.0, float(abs(scale).log()) if scale != 0 else -np.inf

        def evaluate(x: Doubles) -> Doubles:
            value = sign * np.exp(inner(x) + size) if inner else number
            return reduce(np.multiply, (factor(x) for factor in factors), value)

        return evaluate

    def power(self, base: Vectorised, power: Power) -> Vectorised:
        exponent = float(power)
        return lambda x: base(x) ** exponent

    def call(self, call: Call) -> Vectorised:
        if (whole := call.function.written_out) is not None and not call.order:
            return self.smooth(whole.compose(call.argument))
        function, argument = call.function.stable_call(call.argument)
        inner = self.smooth(argument)
        if call.order:
            return lambda x: function.point_by_point(inner(x), call.order)
        return lambda x: function.on_doubles(inner(x))


def edges_around(landmarks: Doubles, unit: float, ratio: float = 1.05) -> Doubles:
    """Edges of cells that grow geometrically away from the nearest of some sorted points."""
    reach = unit * ratio ** np.arange(_LOG_REACH[0] // np.log(ratio), _LOG_REACH[1] / np.log(ratio))
    middles = np.r_[-np.inf, (landmarks[1:] + landmarks[:-1]) / 2, np.inf]
    near = landmarks[:, None] + np.r_[-reach, 0, reach]
    return np.unique(
        np.r_[near[(near > middles[:-1, None]) & (near < middles[1:, None])], middles[1:-1]]
    )


def cells_between(edges: Doubles) -> tuple[Doubles, Doubles]:
    """Their centres and their widths."""
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def gauss_rule(landmarks: Doubles) -> tuple[Doubles, Doubles]:
    """Sorted nodes and their weights for the whole line, crowded around the landmarks."""
    centres, widths = cells_between(edges_around(np.union1d(landmarks, 0), 1e-6, 1.3))
    nodes, weights = np.polynomial.legendre.leggauss(10)
    halves = widths[:, None] / 2
    return (centres[:, None] + halves * nodes).ravel(), (halves * weights).ravel()


def landmarks_of(*functions: Any) -> Doubles:
    """The kinks and the turning points of piecewise functions: narrow features lie next to them."""
    points = np.array([float(x) for f in functions for run in f.runs for x in run.cell[:2]])
    return np.unique(points[np.isfinite(points)])
