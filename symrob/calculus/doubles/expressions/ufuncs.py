"""Each function of a model on arrays of doubles. It is nan where the function is not real."""

from collections.abc import Callable
from functools import cache, reduce

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symrob.calculus.doubles import Doubles
from symrob.errors import InputError

Logs = tuple[Doubles, Doubles]  # signs, and logarithms of sizes
Ufunc = Callable[..., Doubles]

# SymPy takes a fraction of a millisecond for each, so that this many take some seconds.
MAX_SINGLE_POINTS = 20_000

_ELEMENTARY: dict[type[sp.Basic], Ufunc] = {
    sp.Abs: np.abs, sp.sign: np.sign, sp.Heaviside: np.heaviside,
    sp.Max: lambda *parts: reduce(np.maximum, parts),
    sp.Min: lambda *parts: reduce(np.minimum, parts),
    sp.floor: np.floor, sp.ceiling: np.ceil, sp.frac: lambda x: x - np.floor(x),
    sp.Mod: lambda x, period: x - period * np.floor(x / period),
    sp.re: np.positive, sp.conjugate: np.positive, sp.im: lambda x: 0 * x,
    sp.exp: np.exp, sp.log: np.log,
    sp.sin: np.sin, sp.cos: np.cos, sp.tan: np.tan,
    sp.csc: lambda x: 1 / np.sin(x), sp.sec: lambda x: 1 / np.cos(x),
    sp.cot: lambda x: 1 / np.tan(x), sp.sinc: lambda x: np.where(x == 0, 1, np.sin(x) / x),
    sp.asin: np.arcsin, sp.acos: np.arccos, sp.atan: np.arctan,
    sp.acot: lambda x: np.where(x == 0, np.pi / 2, np.arctan(1 / x)),
    sp.sinh: np.sinh, sp.cosh: np.cosh, sp.tanh: np.tanh,
    sp.csch: lambda x: 1 / np.sinh(x), sp.sech: lambda x: 1 / np.cosh(x),
    sp.coth: lambda x: 1 / np.tanh(x),
    sp.asinh: np.arcsinh, sp.acosh: np.arccosh, sp.atanh: np.arctanh,
}  # fmt: skip


def ufunc(function: type[sp.Basic]) -> Ufunc:
    """The SymPy function on arrays."""
    return _ELEMENTARY.get(function) or _special().get(function) or point_by_point(function)


def point_by_point(function: Callable[..., sp.Expr], name: str = "") -> Ufunc:
    """For a function that SciPy lacks: SymPy's own value at each distinct point."""

    def at(row: Doubles) -> float:
        if not np.isfinite(row).all():
            return np.nan
        try:
            return as_double(function(*(sp.Float(x) if x % 1 else sp.Integer(x) for x in row)))
        except (ArithmeticError, TypeError, ValueError):
            return np.nan

    def evaluate(*arrays: Doubles) -> Doubles:
        points = np.stack(np.broadcast_arrays(*arrays), axis=-1)
        rows, where = np.unique(points.reshape(-1, len(arrays)), axis=0, return_inverse=True)
        if len(rows) > MAX_SINGLE_POINTS:
            raise InputError(
                f"Here {name or function.__name__} has to be evaluated one point at a time, which "
                f"is done for at most {MAX_SINGLE_POINTS:,} points. Use fewer draws, or write it "
                "with other functions."
            )
        return np.array([at(row) for row in rows])[where].reshape(points.shape[:-1])

    return evaluate


def as_double(constant: sp.Expr) -> float:
    """The double nearest to a constant, or nan if that is not a real number."""
    value = constant if constant.is_Number else constant.evalf(20)
    return float(value) if value.is_Number else np.nan


def _completed(function: Callable[..., sp.Expr], partial: Ufunc, name: str = "") -> Ufunc:
    """For a function that SciPy has for some of its arguments only, and is nan at the others."""

    def evaluate(*arrays: Doubles) -> Doubles:
        values = np.array(partial(*arrays), dtype=float)
        if (missing := np.isnan(values)).any():
            rest = (array[missing] for array in np.broadcast_arrays(*arrays))
            values[missing] = point_by_point(function, name)(*rest)
        return values

    return evaluate


def _only(holds: NDArray[np.bool_], values: Doubles) -> Doubles:
    return np.where(holds, values, np.nan)


def _is_pole(x: Doubles) -> NDArray[np.bool_]:
    """Of the gamma function."""
    return (x <= 0) & (x == np.floor(x))


def hypergeometric(upper: int, lower: int) -> Ufunc:
    """pFq as a function of its p upper parameters, its q lower ones and its argument."""
    from scipy import special

    def exactly(*given: sp.Expr) -> sp.Expr:
        return sp.hyper(given[:upper], given[upper:-1], given[-1])

    known: dict[tuple[int, int], Ufunc] = {
        (0, 1): special.hyp0f1,
        (1, 1): special.hyp1f1,
        (2, 1): lambda a, b, c, x: _only(x <= 1, special.hyp2f1(a, b, c, x)),
    }
    if (upper, lower) in known:
        return _completed(exactly, known[upper, lower], "hyper")
    return point_by_point(exactly, "hyper")


@cache
def _special() -> dict[type[sp.Basic], Ufunc]:
    # SciPy is slow to load, and most models hold none of these.
    from scipy import special

    def lambert(x: Doubles, branch: Doubles | int = 0) -> Doubles:
        values = special.lambertw(x, np.asarray(branch).astype(int), tol=1e-15)
        return _only(values.imag == 0, values.real)

    def binomial(n: Doubles, k: Doubles) -> Doubles:
        sign, n = _upper_negated(n, k)
        return sign * np.where(_is_pole(k + 1) | _is_pole(n - k + 1), 0 * n, special.binom(n, k))

    def beta_share(a: Doubles, b: Doubles, lower: Doubles, upper: Doubles) -> Doubles:
        if not np.any(lower):
            return special.betainc(a, b, upper)
        below = special.betainc(a, b, lower)
        # The difference of the upper tails keeps the digits that one of numbers near 1 loses.
        tails = special.betainc(b, a, 1 - lower) - special.betainc(b, a, 1 - upper)
        return np.where(below > 0.5, tails, special.betainc(a, b, upper) - below)

    def expint(order: Doubles, x: Doubles) -> Doubles:
        if np.all((order % 1 == 0) & (order >= 0)):
            return special.expn(order.astype(int), x)
        return x ** (order - 1) * special.gamma(1 - order) * special.gammaincc(1 - order, x)

    def polygamma(order: Doubles, x: Doubles) -> Doubles:
        if not np.any(order):
            return special.psi(x + order)
        return _only((order % 1 == 0) & (order >= 0) & (x > 0), special.polygamma(order, x))

    def incomplete(share: Ufunc) -> Ufunc:
        return lambda s, x: _only(s > 0, special.gamma(s) * share(s, x))

    def zeta(s: Doubles, shift: Doubles | None = None) -> Doubles:
        return special.zeta(s) if shift is None else _only(shift > 0, special.zeta(s, shift))

    def polylog(order: Doubles, x: Doubles) -> Doubles:
        # Next to 0, the subtraction would lose digits of x that the series keeps.
        series = sum(x**k / k**2 for k in range(1, 9))
        return _only(order == 2, np.where(abs(x) < 0.01, series, special.spence(1 - x)))

    whole: dict[type[sp.Basic], Ufunc] = {
        sp.LambertW: lambert,
        sp.gamma: special.gamma, sp.factorial: lambda x: special.gamma(x + 1),
        sp.loggamma: lambda x: _only(x > 0, special.gammaln(x)),
        sp.harmonic: lambda x: special.psi(x + 1) + np.euler_gamma,
        sp.binomial: binomial, sp.beta: special.beta, sp.RisingFactorial: special.poch,
        sp.FallingFactorial: lambda x, k: special.poch(x - k + 1, k),
        sp.erf: special.erf, sp.erfc: special.erfc, sp.erfi: special.erfi,
        sp.erfinv: special.erfinv, sp.erfcinv: special.erfcinv,
        sp.fresnels: lambda x: special.fresnel(x)[0], sp.fresnelc: lambda x: special.fresnel(x)[1],
        sp.Ei: special.expi,
        sp.Si: lambda x: special.sici(x)[0], sp.Ci: lambda x: _only(x > 0, special.sici(x)[1]),
        sp.Shi: lambda x: special.shichi(x)[0],
        sp.Chi: lambda x: _only(x > 0, special.shichi(x)[1]),
        sp.besseli: special.iv, sp.besselj: special.jv,
        sp.besselk: special.kv, sp.bessely: special.yv,
        sp.airyai: lambda x: special.airy(x)[0], sp.airyaiprime: lambda x: special.airy(x)[1],
        sp.airybi: lambda x: special.airy(x)[2], sp.airybiprime: lambda x: special.airy(x)[3],
        sp.elliptic_k: special.ellipk,
    }  # fmt: skip
    partial: dict[type[sp.Basic], Ufunc] = {
        sp.polygamma: polygamma,
        sp.lowergamma: incomplete(special.gammainc),
        sp.uppergamma: incomplete(special.gammaincc),
        sp.betainc_regularized: beta_share,
        sp.betainc: lambda a, b, *ends: special.beta(a, b) * beta_share(a, b, *ends),
        sp.expint: expint,
        sp.elliptic_e: lambda *x: (special.ellipe if len(x) == 1 else special.ellipeinc)(*x),
        sp.elliptic_f: special.ellipkinc,
        sp.zeta: zeta,
        sp.polylog: polylog,
    }
    return whole | {function: _completed(function, part) for function, part in partial.items()}


def _upper_negated(n: Doubles, k: Doubles) -> tuple[Doubles, Doubles]:
    """(sign, m) such that C(n, k) = sign C(m, k), where m is no negative integer if k is whole."""
    negated = _is_pole(n + 1) & (k >= 0) & (k == np.floor(k))
    return np.where(negated, (-1.0) ** k, 1.0), np.where(negated, k - n - 1, n)


def log_erfc(x: Doubles) -> Doubles:
    from scipy import special

    return special.log_ndtr(-np.sqrt(2) * x) + np.log(2)


def _gamma_ratio(above: list[Doubles], below: list[Doubles]) -> Logs:
    """A product of gamma functions over another. A pole below makes it 0."""
    from scipy import special

    logs = reduce(np.subtract, map(special.gammaln, below), sum(map(special.gammaln, above)))
    signs = [special.gammasgn(x) for x in above]
    signs += [np.where(_is_pole(x), 1.0, special.gammasgn(x)) for x in below]
    return reduce(np.multiply, signs), np.asarray(logs)


def _log_binomial(n: Doubles, k: Doubles) -> Logs:
    sign, n = _upper_negated(n, k)
    signs, logs = _gamma_ratio([n + 1], [k + 1, n - k + 1])
    return sign * signs, logs


def _log_besseli(order: Doubles, x: Doubles) -> Logs:
    from scipy.special import ive

    scaled = ive(order, x)
    return np.sign(scaled), np.log(abs(scaled)) + abs(x)


def _log_besselk(order: Doubles, x: Doubles) -> Logs:
    from scipy.special import kve

    return np.ones(()), np.log(kve(order, x)) - x


def _log_lowergamma(s: Doubles, x: Doubles) -> Logs:
    from scipy.special import gammainc, gammaln, hyp1f1

    # The share of the whole underflows far below the mode, where Kummer's series is short.
    series = s * np.log(x) - x + np.log(hyp1f1(1, s + 1, np.minimum(x, s)) / s)
    return np.ones(()), np.where(x < s, series, gammaln(s) + np.log(gammainc(s, x)))


def _log_uppergamma(s: Doubles, x: Doubles) -> Logs:
    from scipy.special import gammaincc, gammaln

    # Where the share of the whole underflows, Legendre's continued fraction is short.
    share, fraction = gammaincc(s, x), np.zeros(())
    for k in range(20, 0, -1):
        fraction = k * (s - k) / (x + 2 * k + 1 - s + fraction)
    far = s * np.log(x) - x - np.log(x + 1 - s + fraction)
    return np.ones(()), np.where((share > 1e-290) | (x < 100), gammaln(s) + np.log(share), far)


# The functions that leave the range of doubles at moderate arguments.
IN_LOGS: dict[type[sp.Basic], Callable[..., Logs]] = {
    sp.exp: lambda x: (np.ones(()), x),
    sp.cosh: lambda x: (np.ones(()), np.logaddexp(x, -x) - np.log(2)),
    sp.sech: lambda x: (np.ones(()), np.log(2) - np.logaddexp(x, -x)),
    sp.sinh: lambda x: (np.sign(x), abs(x) + np.log(-np.expm1(-2 * abs(x)) / 2)),
    sp.csch: lambda x: (np.sign(x), -abs(x) - np.log(-np.expm1(-2 * abs(x)) / 2)),
    sp.erfc: lambda x: (np.ones(()), log_erfc(x)),
    sp.gamma: lambda x: _gamma_ratio([x], []),
    sp.factorial: lambda x: _gamma_ratio([x + 1], []),
    sp.beta: lambda x, y: _gamma_ratio([x, y], [x + y]),
    sp.binomial: _log_binomial,
    sp.RisingFactorial: lambda x, k: _gamma_ratio([x + k], [x]),
    sp.FallingFactorial: lambda x, k: _gamma_ratio([x + 1], [x - k + 1]),
    sp.lowergamma: _log_lowergamma,
    sp.uppergamma: _log_uppergamma,
    sp.besseli: _log_besseli,
    sp.besselk: _log_besselk,
}
