"""Expressions that hold integrals, as functions on the line."""

import math
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import acb, acb_poly, arb, arb_poly, ctx, fmpq, fmpq_poly, fmpz_poly

from symrob.calculus.ball.expressions import smooth
from symrob.calculus.ball.expressions.primitives import Primitive
from symrob.calculus.ball.expressions.smooth import Smooth, X, constant
from symrob.calculus.ball.expressions.transcendental import LOG
from symrob.calculus.ball.route import EXPRESSED_DIGITS
from symrob.calculus.box.cubature.axes import Axis
from symrob.calculus.box.cubature.panels import ROUNDING
from symrob.calculus.doubles import Doubles
from symrob.calculus.forms import Cell
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import Splitter, number, overlay
from symrob.calculus.marginal.conditional import Given, evaluated
from symrob.calculus.marginal.fitting import INTEGRAL_TOLERANCE, Piece, fitted, unknown
from symrob.calculus.marginal.frames import Frame, Side, frame_of
from symrob.calculus.marginal.nodes import Integrated, Mean, outermost
from symrob.calculus.marginal.tails import Tail
from symrob.calculus.number import Ends, Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError, Route
from symrob.calculus.values.scope import bits_for
from symrob.display.printing import plain

_COEFFICIENT_BITS = 192  # enough to hold a series of doubles exactly, in powers of its variable
_WRITTEN_BITS = bits_for(EXPRESSED_DIGITS + 4)  # A witness is written from the fit as it stands.
_UNKNOWN = 1e-4  # a constant's relative error that says that its integral has not converged
_REASON = "the other unknowns are integrated out numerically, and series are fitted to the values"


class FittedLine:
    """Functions of `state` on a route. The prior and the likelihood say where to look.

    A fit is moved by its error, up on one route and down on the next, so that two runs show how
    much of a result it leaves in doubt.
    """

    def __init__(
        self,
        route: Route,
        state: sp.Symbol,
        domain: Ends,
        densities: Sequence[sp.Expr],
        likelihood: sp.Expr,
    ) -> None:
        self.route, self.state, self.domain = route, state, domain
        self._prior, self._likelihood = sp.Add(*densities) or sp.S.One, likelihood

    def function(self, expression: sp.Expr, fixed: Mapping[sp.Symbol, Number]) -> Piecewise:
        route = self.route

        def at_edge(x: Number) -> Number | None:
            ends = route.atom(sp.S.Zero), route.atom(sp.S.One)
            at_point = _Splitter(self, {**fixed, self.state: x}, None)
            form = at_point.split(expression, *ends)[0].form
            return None if form is None else route.forms.constant_of(form)

        cells = _Splitter(self, fixed, self.state).split(expression, *self.domain)
        return Piecewise(route, cells, at_edge)

    def integral(self, node: Integrated, fixed: Mapping[sp.Symbol, Number]) -> Piecewise:
        """The node on the whole domain."""
        own = {s: x for s, x in fixed.items() if s in node.free_symbols and s != self.state}
        key = tuple((symbol, float(x)) for symbol, x in own.items())
        known = self.route.once(_known, self)
        if (node, key) not in known:
            is_constant = self.state not in node.free_symbols
            cells = self._constant(node, own) if is_constant else self._fitted(node, own)
            known[node, key] = Piecewise(self.route, cells, lambda _: None)
        return known[node, key]

    def _given(self, expression: sp.Basic, fixed: Mapping[sp.Symbol, Number]) -> Given:
        self.route.numerics(_REASON).assume(Unproved.FITTED)
        symbols = sorted(expression.free_symbols - {self.state}, key=str)
        return tuple((s, float(fixed[s] if s in fixed else number(self.route, s))) for s in symbols)

    def _nudge(self, node: Integrated) -> float:
        """In errors. Each node has its own, so that those of two alternatives do not cancel."""
        if self.route.bits == _WRITTEN_BITS:
            return 0.0
        share = zlib.crc32(_name(node)) / 2**32
        return (-1) ** (self.route.bits + (share < 0.5)) * (1 + 2 * share % 1)

    def _constant(self, node: Integrated, fixed: Mapping[sp.Symbol, Number]) -> list[Cell]:
        route = self.route
        if len(node.ranges) == 1:
            ((symbol, ends),) = node.ranges.items()
            line = FittedLine(
                route, symbol, (number(route, ends[0]), number(route, ends[1])), [], sp.S.One
            )
            weight = line.function(node.weight, fixed).filled()
            try:
                value = weight.integral()
                if isinstance(node, Mean):
                    if (quantity := line.function(node.quantity, fixed)).has_gaps:
                        return [Cell(*self.domain, None)]
                    value = (quantity * weight).integral() / value
            except NotIntegrableError:
                raise unknown(node) from None
            return [Cell(*self.domain, route.forms.constant(value))]
        size, value, error = _constant(node, self._given(node, fixed))
        form = constant(_exact(value + error * self._nudge(node)))
        return [Cell(*self.domain, form * _exp(size) if value else smooth.ZERO)]

    def _frame(self, node: Integrated) -> Frame:
        # The prior counts even where the data rule it out, since a class moves its mass.
        parts = (sp.S.One, self._prior) if self._is_prior(node) else (self._prior, self._likelihood)
        axis = Axis(self.state, *map(_outward, self.domain, (-np.inf, np.inf)))
        return frame_of(*parts, axis, self._given(sp.Tuple(*parts), {}))

    def _is_prior(self, node: Integrated) -> bool:
        """A tilted prior holds Ψ, whose parts are framed by the data as before."""
        tilts = self._prior.atoms(sp.exp)
        return node in outermost(self._prior) and not any(node in outermost(t) for t in tilts)

    def _fitted(self, node: Integrated, fixed: Mapping[sp.Symbol, Number]) -> list[Cell]:
        given = self._given(node, fixed)
        frame, nudge = self._frame(node), self._nudge(node)
        edges, forms = _forms(node, self.state, frame, given, nudge)
        edges = [self.domain[0], *edges, self.domain[1]]
        return [Cell(edges[k], edges[k + 1], form) for k, form in enumerate(forms)]


def _known(route: Route, line: FittedLine) -> dict[tuple[Integrated, Given], Piecewise]:
    return {}


class _Splitter(Splitter):
    def __init__(
        self, line: FittedLine, fixed: Mapping[sp.Symbol, Number], variable: sp.Symbol | None
    ) -> None:
        super().__init__(line.route, fixed, variable)
        self._line, self._fixed = line, fixed

    def split(self, node: sp.Expr, lower: Number, upper: Number) -> list[Cell]:
        if not isinstance(node, Integrated):
            return super().split(node, lower, upper)
        route, whole = self._route, self._line.integral(node, self._fixed)
        if self._variable is not None:
            cells = whole.on(lower, upper).cells
            return [Cell(a, b, f) for a, b, (f,) in overlay(route, [cells])]
        x = self._fixed[self._line.state]
        cell = next((c for c in whole.cells if route.compare(x, c.upper) < 0), whole.cells[-1])
        ends = [side for side, end in enumerate(cell[:2]) if not route.compare(x, end)]
        if cell.form is None:
            return [Cell(lower, upper, None)]
        value = route.forms.limits(cell)[ends[0]] if ends else route.forms.value(cell.form, x)
        return [
            Cell(lower, upper, None if route.is_infinite(value) else route.forms.constant(value))
        ]


@lru_cache(maxsize=256)
def _name(node: Integrated) -> bytes:
    return plain(node).encode()


@lru_cache(maxsize=128)
def _constant(node: Integrated, given: Given) -> tuple[float, float, float]:
    value, error, size = map(
        float, evaluated(node, given, sp.Dummy(), np.zeros(()), INTEGRAL_TOLERANCE)
    )
    if not error < _UNKNOWN:
        raise unknown(node)
    return size, value, error


@lru_cache(maxsize=64)
def _forms(
    node: Integrated, state: sp.Symbol, frame: Frame, given: Given, nudge: float
) -> tuple[list[fmpq], list[Smooth]]:
    """The edges, and a form before, between and after them."""
    pieces, tails = fitted(node, state, frame, given)
    first, last = (_tail(*pair, nudge) for pair in tails)
    edges = [*(piece.stretch.lower for piece in pieces), pieces[-1].stretch.upper]
    return list(map(_exact, edges)), [first, *(_piece(piece, nudge) for piece in pieces), last]


def _piece(piece: Piece, nudge: float) -> Smooth:
    stretch, sign, unit, series, error = piece
    lower, upper = map(_exact, stretch.ends.tolist())
    y = X if stretch.side is None else LOG(_distance(stretch.side))
    t = (y - constant((lower + upper) / 2)) * constant(2 / (upper - lower))
    terms = (fmpq_poly(fmpz_poly.chebyshev_t(k)) * _exact(c) for k, c in enumerate(series.tolist()))
    # The highest term moves too, since a turning point does not feel a constant.
    shift = (1 + fmpq_poly(fmpz_poly.chebyshev_t(len(series) - 1)) / 2) * _exact(nudge * error)
    form = _Series.of(sum(terms, shift), t)
    if sign:
        return constant(fmpq(sign)) * smooth.exp(form + constant(_exact(unit)))
    return form * _exp(unit)


def _tail(tail: Tail, side: Side, nudge: float) -> Smooth:
    slope, power = (fmpq(x.numerator, x.denominator) for x in (tail.slope, tail.power))
    ratio = _distance(side) * constant(1 / _exact(side.probes[tail.first]))
    shape = smooth.atom(ratio, smooth.whole(power)) - smooth.ONE if power else LOG(ratio)
    form = constant(_exact(tail.start)) + constant(slope) * shape
    if tail.is_simple:
        return form + constant(_exact(nudge * max(tail.error, ROUNDING) * abs(tail.start)))
    factor = constant(1 + _exact(nudge * max(tail.error, ROUNDING)))
    return factor * (constant(fmpq(tail.sign)) * smooth.exp(form) if tail.sign else form)


def _distance(side: Side) -> Smooth:
    return (X - constant(_exact(side.origin))) * constant(fmpq(side.direction))


def _exp(x: float) -> Smooth:
    """A fraction if a double holds it, since terms with one exponent are quicker to add."""
    return constant(_exact(math.exp(x))) if abs(x) < 100 else smooth.exp(constant(_exact(x)))


def _exact(x: float) -> fmpq:
    return fmpq(*x.as_integer_ratio())


def _outward(end: Number, direction: float) -> float:
    """The end as a double that does not lie inside the domain."""
    x = float(end)
    return x if math.isinf(x) or end == _exact(x) else math.nextafter(x, direction)


class _Series(Primitive):
    """A polynomial that is left as it stands. Its terms fall off, so its bounds are tight."""

    @classmethod
    def of(cls, poly: fmpq_poly, t: Smooth) -> Smooth:
        return cls(poly)(t) if poly.degree() > 0 else smooth.polynomial(poly)

    def __init__(self, poly: fmpq_poly) -> None:
        self._poly = poly
        with ctx.workprec(_COEFFICIENT_BITS):
            self._real = arb_poly(poly.coeffs())
            self._complex = acb_poly(self._real)

    def taylor(self, x: arb, count: int, /) -> list[arb]:
        shifted = self._real(arb_poly([x, 1]))
        return [shifted[k] for k in range(count)]

    def on_ball(self, x: arb, order: int = 0) -> arb:
        return self._real(x)

    def continued(self, z: acb) -> acb:
        return self._complex(z)

    def on_doubles(self, x: Doubles, /) -> Doubles:
        return np.asarray(np.polyval([float(c) for c in reversed(self._poly.coeffs())], x), float)

    @cached_property
    def _slope(self) -> _Series:
        return _Series(self._poly.derivative())

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        return self._slope(argument) if self._poly.degree() > 1 else constant(self._poly[1])
