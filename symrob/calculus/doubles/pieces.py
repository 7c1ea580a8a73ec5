"""Evaluating a piecewise function on arrays of doubles, for searches and plots."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, fmpq_poly

from symrob.calculus.ball.balls import Number
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.smooth import ONE, Base, Call, Smooth, Term, atom
from symrob.calculus.doubles.expressions.special import log_erfc, loggamma
from symrob.calculus.forms import Cell

Array = Any
Vectorised = Callable[[Array], Array]


def vectorised(cells: list[Cell], divisor: Number = 1) -> Vectorised:
    """x -> f(x) / divisor, and 0 outside the cells. Only the quotient need fit in a double."""
    edges = np.array([float(cells[0].lower), *(float(cell.upper) for cell in cells)])
    forms = [_smooth(cell.form, 1 / arb(divisor)) for cell in cells]

    def evaluate(x: Array) -> Array:
        values, which = np.zeros(x.shape), np.searchsorted(edges, x) - 1
        with np.errstate(all="ignore"):
            for index, form in enumerate(forms):
                if (inside := which == index).any():
                    values[inside] = form(x[inside])
        return np.nan_to_num(values, posinf=1e300, neginf=-1e300)

    return evaluate


def _smooth(f: Smooth, scale: Number = 1) -> Vectorised:
    parts = [_term(term, arb(scale)) for term in f.terms]
    return lambda x: sum((part(x) for part in parts), np.zeros(x.shape))


def _term(term: Term, scale: arb) -> Vectorised:
    # Factors keep their digits next to a root, where the expanded polynomial would not.
    number, factors, _ = Smooth((term,)).factored()
    scale, varying = scale * number, []
    for base, power in factors.items():
        if base.is_constant:
            scale *= constant_value(atom(base, power))
        else:
            varying.append((_base(base), float(power)))
    exponent = _smooth(term.exponent) if term.exponent.terms else None
    sign, size = (1.0 if scale > 0 else -1.0), float(abs(scale).log()) if scale != 0 else -np.inf

    def evaluate(x: Array) -> Array:
        value = sign * np.exp(exponent(x) + size) if exponent else float(scale)
        for base, power in varying:
            value = value * base(x) ** power
        return value

    return evaluate


def _polynomial(poly: fmpq_poly) -> Vectorised:
    degree = poly.degree()
    centre = -poly[degree - 1] / (degree * poly[degree]) if degree > 0 else 0
    coefficients = [float(c) for c in reversed(poly(fmpq_poly([centre, 1])).coeffs())]
    return lambda x: np.polyval(coefficients, x - float(centre))


def _base(base: Base) -> Vectorised:
    if isinstance(base, Smooth):
        return _smooth(base) if base.poly is None else _polynomial(base.poly)
    assert isinstance(base, Call)
    if (whole := base.function.written_out) is not None and base.order == 0:
        return _smooth(whole.compose(base.argument))
    from scipy import special

    known = {
        "log": np.log,
        "sin": np.sin,
        "cos": np.cos,
        "atan": np.arctan,
        "lgamma": loggamma,
        "log_erfc": log_erfc,
        "erfcx": special.erfcx,
        "softplus": lambda x: np.logaddexp(0, x),
        "wave": np.zeros_like,
    }
    function, argument = base.function, base.argument
    outer: Any = known.get(function.name) if base.order == 0 else None
    if function.name == "log" and len((argument - ONE).terms) < len(argument.terms):
        outer, argument = np.log1p, argument - ONE
    if outer is None:
        outer = np.vectorize(
            lambda x: float(function.coefficients(arb(x), 1, base.order)[0]), otypes=[float]
        )
    inner = _smooth(argument)
    return lambda x: outer(inner(x))


def edges_around(landmarks: Array, unit: float, ratio: float = 1.05) -> Array:
    """Edges of cells that grow geometrically away from the nearest of some sorted points."""
    reach = unit * ratio ** np.arange(-21 // np.log(ratio), 44 / np.log(ratio))
    middles = np.r_[-np.inf, (landmarks[1:] + landmarks[:-1]) / 2, np.inf]
    near = landmarks[:, None] + np.r_[-reach, 0, reach]
    return np.unique(
        np.r_[near[(near > middles[:-1, None]) & (near < middles[1:, None])], middles[1:-1]]
    )


def cells_between(edges: Array) -> tuple[Array, Array]:
    """Their centres and their widths."""
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def gauss_rule(landmarks: Array) -> tuple[Array, Array]:
    """Sorted nodes and their weights for the whole line, crowded around the landmarks."""
    centres, widths = cells_between(edges_around(np.union1d(landmarks, 0), 1e-6, 1.3))
    nodes, weights = np.polynomial.legendre.leggauss(10)
    halves = widths[:, None] / 2
    return (centres[:, None] + halves * nodes).ravel(), (halves * weights).ravel()


def landmarks_of(*functions: Any) -> Array:
    """The kinks and the turning points of piecewise functions: narrow features lie next to them."""
    points = np.array([float(x) for f in functions for run in f.runs for x in run.cell[:2]])
    return np.unique(points[np.isfinite(points)])
