"""A measure whose integrals pass over the cells that are too faint to matter.

A fit may reach a trillion scales out, where a normal prior is too steep for quadrature.
"""

import sympy as sp
from flint import arb, ctx

from symrob.calculus.ball import balls, ends
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions.evaluation import evaluator
from symrob.calculus.forms import Cell
from symrob.calculus.functions.line_measure import Atom, LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function
from symrob.calculus.number import Number

_MAX_BOXES = 200  # for a bound on one cell. They cost about as much as its integral.


class FittedMeasure(LineMeasure):
    @classmethod
    def of(cls, measure: LineMeasure) -> FittedMeasure:
        if isinstance(measure, cls):
            return measure
        return cls(measure.density, measure.atoms, measure.divisor)

    def divided(self, divisor: Number) -> LineMeasure:
        return self.of(super().divided(divisor))

    def weighted(self, f: Function) -> LineMeasure:
        assert isinstance(f, Piecewise)
        found = self._weighted[f] = self.of(super().weighted(f))
        return found

    def _sum(self, density: Piecewise, atoms: list[Atom]) -> Number:
        if not self.route.bits:  # Only balls have bounds.
            return super()._sum(density, atoms)
        total, size = sum((mass for _, mass in atoms), self.route.atom(sp.S.Zero)), arb(0)
        for cell in sorted(density.support, key=_height, reverse=True):
            part = _bound(cell, size * balls.power_of_two(-ctx.prec)) if size > 0 else None
            part = self.route.forms.integrate(cell) if part is None else part
            total, size = total + part, size.max(abs(arb(part))).mid()
        return total / self.divisor


def _height(cell: Cell) -> arb:
    """Roughly, its greatest size."""
    places = (x for x in (*cell[:2], balls.between(*cell[:2])) if not balls.is_infinite(x))
    sizes = (abs(evaluator(cell.form, arb)(arb(x))).mid() for x in places)
    return max((size for size in sizes if size.is_finite()), default=arb(0))


def _bound(cell: Cell, floor: arb) -> arb | None:
    """A ball around 0 that holds the cell's integral, if that is no more than about `floor`."""
    lower, upper, form = cell
    if (
        _height(cell)
        * (1 if balls.is_infinite(lower) or balls.is_infinite(upper) else upper - lower)
        > floor
    ):
        return None
    total, f = arb(0), evaluator(form, arb)
    for end in End.both(form, lower, upper):
        if balls.is_infinite(end.point):
            start, beyond, _ = ends.tail(form, end)
            total += abs(beyond(start)).upper()
            edge = end.position(start)
            lower, upper = (edge, upper) if end.inward > 0 else (lower, edge)
    boxes = [(lower, upper)]
    for _ in range(_MAX_BOXES):
        if not boxes:
            return balls.plus_or_minus(total) if total < _MAX_BOXES * floor else None
        left, right = boxes.pop()
        if (part := (f(arb(left).union(arb(right))) * (right - left)).abs_upper()) < floor:
            total += part
        else:
            middle = balls.between(left, right)
            boxes += [(left, middle), (middle, right)]
    return None
