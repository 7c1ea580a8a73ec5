"""Each function of a model on arrays. To add one, give it an entry in `TABLE`.

A function without an entry works too, by SymPy and one point at a time.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions import intervals, special
from symrob.calculus.doubles.expressions.special import POSITIVE, gamma_ratio, only, scipy
from symrob.errors import InputError
from symrob.inputs.functions import GroupSum

Ufunc = Callable[..., Doubles]

_MAX_SINGLE_POINTS = 20_000  # SymPy takes a fraction of a millisecond for each
_NEGLIGIBLE = 1e-300  # a ball that is narrower than this stands for the jump that it holds


class Entry(NamedTuple):
    """One function in each arithmetic. What is left out has the stated effect.

    Parameters
    ----------
    values
        On arrays of doubles, and nan where it is not real. Otherwise SymPy gives each value.
    ball
        On single balls, for rows that lose their digits. Otherwise SymPy does, far more slowly.
    bounds
        On `Enclosure`s. Otherwise it cannot take an action that ranges over a continuum, unless
        the ball route rewrites it in functions that can.
    logs
        Its signs and the logarithms of its sizes, if it overflows at moderate arguments.
    is_partial
        Whether `values` is also nan at some arguments where it is real, which SymPy then takes.
    """

    values: Ufunc | None = None
    ball: Callable[..., arb] | None = None
    bounds: Callable[..., intervals.Enclosure] | None = None
    logs: Callable[..., special.Logs] | None = None
    is_partial: bool = False


_partly = partial(Entry, is_partial=True)


def _increasing(values: Ufunc, ball: Callable[..., arb]) -> Entry:
    """A function that rises along the whole line, and so is bounded by its values at the ends."""
    return Entry(values, ball, partial(intervals.rising, values))


def sign_of(x: arb) -> arb:
    """It is nan if a higher precision may tell."""
    if x > 0 or x < 0:
        return x.sgn()
    return arb(0) if x.rad() < _NEGLIGIBLE else arb.nan()


def _floor(x: arb) -> arb:
    return (x.upper() if x.rad() < _NEGLIGIBLE else x).floor()


def _heaviside(x: arb, at_zero: arb) -> arb:
    return at_zero if (sign := sign_of(x)).is_zero() else (sign + 1) / 2


def _folded(pairwise: Ufunc) -> Ufunc:
    return lambda *parts: reduce(pairwise, parts)


# The key is the SymPy function, or (hyper, p, q) for pFq.
TABLE: dict[Hashable, Entry] = {
    # Kinks and jumps
    sp.Abs: Entry(np.abs, abs, intervals.absolute),
    sp.sign: Entry(np.sign, sign_of, intervals.endwise(np.sign)),
    sp.Heaviside: Entry(np.heaviside, _heaviside),
    sp.Max: Entry(_folded(np.maximum), _folded(arb.max), intervals.endwise(_folded(np.maximum))),
    sp.Min: Entry(_folded(np.minimum), _folded(arb.min), intervals.endwise(_folded(np.minimum))),
    sp.floor: Entry(np.floor, _floor, intervals.endwise(np.floor)),
    sp.ceiling: Entry(np.ceil, lambda x: -_floor(-x)),
    sp.frac: Entry(lambda x: x - np.floor(x), lambda x: x - _floor(x)),
    sp.Mod: Entry(lambda x, y: x - y * np.floor(x / y), lambda x, y: x - y * _floor(x / y)),
    GroupSum: Entry(_folded(np.add), _folded(arb.__add__)),
    sp.re: Entry(np.positive),
    sp.conjugate: Entry(np.positive),
    sp.im: Entry(lambda x: 0 * x),
    # Elementary functions
    sp.exp: Entry(np.exp, arb.exp, intervals.exp, lambda x: (POSITIVE, x)),
    sp.log: Entry(np.log, arb.log, intervals.log),
    sp.LambertW: Entry(special.lambert),
    sp.sin: Entry(np.sin, arb.sin, partial(intervals.wave, np.sin, np.pi / 2)),
    sp.cos: Entry(np.cos, arb.cos, partial(intervals.wave, np.cos, 0.0)),
    sp.tan: Entry(np.tan, arb.tan),
    sp.csc: Entry(lambda x: 1 / np.sin(x), arb.csc),
    sp.sec: Entry(lambda x: 1 / np.cos(x), arb.sec),
    sp.cot: Entry(lambda x: 1 / np.tan(x), arb.cot),
    sp.sinc: Entry(lambda x: np.where(x == 0, 1, np.sin(x) / x), arb.sinc),
    sp.asin: Entry(np.arcsin, arb.asin),
    sp.acos: Entry(np.arccos, arb.acos),
    sp.atan: _increasing(np.arctan, arb.atan),
    sp.acot: Entry(lambda x: np.where(x == 0, np.pi / 2, np.arctan(1 / x))),
    sp.sinh: Entry(np.sinh, arb.sinh, partial(intervals.rising, np.sinh), special.log_sinh),
    sp.cosh: Entry(np.cosh, arb.cosh, intervals.cosh, special.log_cosh),
    sp.tanh: _increasing(np.tanh, arb.tanh),
    sp.csch: Entry(lambda x: 1 / np.sinh(x), arb.csch, logs=special.reciprocal(special.log_sinh)),
    sp.sech: Entry(lambda x: 1 / np.cosh(x), arb.sech, logs=special.reciprocal(special.log_cosh)),
    sp.coth: Entry(lambda x: 1 / np.tanh(x), arb.coth),
    sp.asinh: _increasing(np.arcsinh, arb.asinh),
    sp.acosh: Entry(np.arccosh, arb.acosh),
    sp.atanh: Entry(np.arctanh, arb.atanh),
    # The gamma function and its relatives
    sp.gamma: Entry(
        lambda x: scipy().gamma(x), arb.gamma, intervals.gamma, lambda x: gamma_ratio([x], [])
    ),
    sp.factorial: Entry(
        lambda x: scipy().gamma(x + 1),
        lambda x: (x + 1).gamma(),
        logs=lambda x: gamma_ratio([x + 1], []),
    ),
    sp.loggamma: Entry(special.loggamma, arb.lgamma, intervals.loggamma),
    sp.polygamma: _partly(special.polygamma, bounds=intervals.polygamma),
    sp.harmonic: Entry(lambda x: scipy().psi(x + 1) + np.euler_gamma),
    sp.binomial: Entry(special.binomial, logs=special.log_binomial),
    sp.RisingFactorial: Entry(lambda x, k: scipy().poch(x, k), logs=special.log_rising),
    sp.FallingFactorial: Entry(
        lambda x, k: scipy().poch(x - k + 1, k), logs=lambda x, k: gamma_ratio([x + 1], [x - k + 1])
    ),
    sp.lowergamma: _partly(
        special.lowergamma, lambda s, x: x.gamma_lower(s), logs=special.log_lowergamma
    ),
    sp.uppergamma: _partly(
        special.uppergamma, lambda s, x: x.gamma_upper(s), logs=special.log_uppergamma
    ),
    sp.beta: Entry(lambda x, y: scipy().beta(x, y), logs=lambda x, y: gamma_ratio([x, y], [x + y])),
    sp.betainc_regularized: _partly(special.beta_share),
    sp.betainc: _partly(lambda a, b, *ends: scipy().beta(a, b) * special.beta_share(a, b, *ends)),
    # Error functions and other integrals
    sp.erf: _increasing(lambda x: scipy().erf(x), arb.erf),
    sp.erfc: Entry(lambda x: scipy().erfc(x), arb.erfc, intervals.erfc, special.log_erfc),
    sp.erfi: _increasing(lambda x: scipy().erfi(x), arb.erfi),
    sp.erfinv: Entry(lambda x: scipy().erfinv(x)),
    sp.erfcinv: Entry(lambda x: scipy().erfcinv(x)),
    sp.fresnels: Entry(lambda x: scipy().fresnel(x)[0]),
    sp.fresnelc: Entry(lambda x: scipy().fresnel(x)[1]),
    sp.Ei: Entry(lambda x: scipy().expi(x), arb.ei),
    sp.expint: _partly(special.expint, lambda order, x: x.expint(order)),
    sp.Si: Entry(lambda x: scipy().sici(x)[0], arb.si),
    sp.Ci: Entry(lambda x: only(x > 0, scipy().sici(x)[1]), arb.ci),
    sp.Shi: Entry(lambda x: scipy().shichi(x)[0]),
    sp.Chi: Entry(lambda x: only(x > 0, scipy().shichi(x)[1])),
    sp.elliptic_k: Entry(lambda m: scipy().ellipk(m)),
    sp.elliptic_e: _partly(special.elliptic_e),
    sp.elliptic_f: _partly(lambda angle, m: scipy().ellipkinc(angle, m)),
    # Bessel functions, and series
    sp.besseli: Entry(lambda order, x: scipy().iv(order, x), logs=special.log_besseli),
    sp.besselk: Entry(lambda order, x: scipy().kv(order, x), logs=special.log_besselk),
    sp.besselj: Entry(lambda order, x: scipy().jv(order, x)),
    sp.bessely: Entry(lambda order, x: scipy().yv(order, x)),
    sp.airyai: Entry(lambda x: scipy().airy(x)[0]),
    sp.airyaiprime: Entry(lambda x: scipy().airy(x)[1]),
    sp.airybi: Entry(lambda x: scipy().airy(x)[2]),
    sp.airybiprime: Entry(lambda x: scipy().airy(x)[3]),
    sp.zeta: _partly(special.zeta),
    sp.polylog: _partly(special.polylog),
    (sp.hyper, 0, 1): _partly(lambda b, x: scipy().hyp0f1(b, x)),
    (sp.hyper, 1, 1): _partly(lambda a, b, x: scipy().hyp1f1(a, b, x)),
    (sp.hyper, 2, 1): _partly(lambda *a: only(a[-1] <= 1, scipy().hyp2f1(*a))),
}


def entry_of(node: sp.Basic) -> Entry:
    key = (sp.hyper, len(node.ap), len(node.bq)) if isinstance(node, sp.hyper) else node.func
    return TABLE.get(key) or Entry()


def ufunc(node: sp.Expr) -> Ufunc:
    """The node's function on arrays: one for each argument, with any lists run together."""
    if not isinstance(node, sp.Function | sp.Max | sp.Min):
        raise InputError(f"{node} cannot be evaluated on arrays. Write it out in functions.")
    entry = entry_of(node)
    if entry.values is None:
        return partial(_point_by_point, node)
    return partial(_completed, node, entry.values) if entry.is_partial else entry.values


def as_double(constant: sp.Expr) -> float:
    """The double nearest to a constant, or nan if that is not a real number."""
    value = constant if constant.is_Number else constant.evalf(20)
    return float(value) if value.is_Number else np.nan


def _completed(node: sp.Expr, where_known: Ufunc, *arrays: Doubles) -> Doubles:
    values = np.array(where_known(*arrays), dtype=float)
    if (missing := np.isnan(values)).any():
        values[missing] = _point_by_point(node, *(x[missing] for x in np.broadcast_arrays(*arrays)))
    return values


def _point_by_point(node: sp.Expr, *arrays: Doubles) -> Doubles:
    points = np.stack(np.broadcast_arrays(*arrays), axis=-1)
    rows, where = np.unique(points.reshape(-1, len(arrays)), axis=0, return_inverse=True)
    if len(rows) > _MAX_SINGLE_POINTS:
        raise InputError(
            f"Here {node.func.__name__} has to be evaluated one point at a time, which is done for "
            f"at most {_MAX_SINGLE_POINTS:,} points. Use fewer draws, or write it with other "
            "functions."
        )
    return np.array([_at_point(node, row) for row in rows])[where].reshape(points.shape[:-1])


def _at_point(node: sp.Expr, point: Doubles) -> float:
    if not np.isfinite(point).all():
        return np.nan
    numbers = (sp.Float(x) if x % 1 else sp.Integer(x) for x in point)
    try:
        return as_double(node.func(*_grouped_like(node, numbers)))
    except ArithmeticError, TypeError, ValueError:
        return np.nan


def _grouped_like(node: sp.Basic, numbers: Iterator[sp.Expr]) -> list[object]:
    return [
        _grouped_like(part, numbers) if isinstance(part, sp.Tuple) else next(numbers)
        for part in node.args
    ]
