"""Special functions on arrays, where one call to SciPy does not do. They are nan where not real."""

from collections.abc import Callable
from functools import cache, reduce
from types import ModuleType

import numpy as np

from symrob.calculus.doubles import Doubles, Flags

Logs = tuple[Doubles, Doubles]  # signs, and logarithms of sizes

_STIRLING = 30  # from here on, four terms of the series are exact in doubles
TINY = 1e-290  # below this, a double may have lost digits to underflow
POSITIVE = np.ones(())  # the signs of what is never negative


@cache
def scipy() -> ModuleType:
    """SciPy's special functions, which are slow to load, and which most models do without."""
    from scipy import special

    return special


def only(holds: Flags, values: Doubles) -> Doubles:
    return np.where(holds, values, np.nan)


def _is_pole(x: Doubles) -> Flags:
    """Of the gamma function."""
    return (x <= 0) & (x == np.floor(x))


def _upper_negated(n: Doubles, k: Doubles) -> tuple[Doubles, Doubles]:
    """(sign, m) such that C(n, k) = sign C(m, k), where m is no negative integer if k is whole."""
    negated = _is_pole(n + 1) & (k >= 0) & (k == np.floor(k))
    return np.where(negated, (-1.0) ** k, 1.0), np.where(negated, k - n - 1, n)


def binomial(n: Doubles, k: Doubles) -> Doubles:
    sign, n = _upper_negated(n, k)
    return sign * np.where(_is_pole(k + 1) | _is_pole(n - k + 1), 0 * n, scipy().binom(n, k))


def lambert(x: Doubles, branch: Doubles | int = 0) -> Doubles:
    values = scipy().lambertw(x, np.asarray(branch).astype(int), tol=1e-15)
    return only(values.imag == 0, values.real)


def loggamma(x: Doubles) -> Doubles:
    return only(x > 0, scipy().gammaln(x))


def polygamma(order: Doubles, x: Doubles) -> Doubles:
    if not np.any(order):
        return scipy().psi(x + order)
    return only((order % 1 == 0) & (order >= 0) & (x > 0), scipy().polygamma(order, x))


def lowergamma(s: Doubles, x: Doubles) -> Doubles:
    return only(s > 0, scipy().gamma(s) * scipy().gammainc(s, x))


def uppergamma(s: Doubles, x: Doubles) -> Doubles:
    return only(s > 0, scipy().gamma(s) * scipy().gammaincc(s, x))


def beta_share(a: Doubles, b: Doubles, lower: Doubles, upper: Doubles) -> Doubles:
    betainc = scipy().betainc
    if not np.any(lower):
        return betainc(a, b, upper)
    below = betainc(a, b, lower)
    # The difference of the upper tails keeps the digits that one of numbers near 1 loses.
    tails = betainc(b, a, 1 - lower) - betainc(b, a, 1 - upper)
    return np.where(below > 0.5, tails, betainc(a, b, upper) - below)


def expint(order: Doubles, x: Doubles) -> Doubles:
    if np.all((order % 1 == 0) & (order >= 0)):
        return scipy().expn(order.astype(int), x)
    return x ** (order - 1) * uppergamma(1 - order, x)


def elliptic_e(*arguments: Doubles) -> Doubles:
    return (scipy().ellipe if len(arguments) == 1 else scipy().ellipeinc)(*arguments)


def zeta(s: Doubles, shift: Doubles | None = None) -> Doubles:
    return scipy().zeta(s) if shift is None else only(shift > 0, scipy().zeta(s, shift))


def polylog(order: Doubles, x: Doubles) -> Doubles:
    # Next to 0, the subtraction would lose digits of x that the series keeps.
    series = sum(x**k / k**2 for k in range(1, 9))
    return only(order == 2, np.where(abs(x) < 0.01, series, scipy().spence(1 - x)))


# In logarithms


def reciprocal(in_logs: Callable[[Doubles], Logs]) -> Callable[[Doubles], Logs]:
    return lambda x: ((found := in_logs(x))[0], -found[1])


def log_cosh(x: Doubles) -> Logs:
    return POSITIVE, np.logaddexp(x, -x) - np.log(2)


def log_sinh(x: Doubles) -> Logs:
    return np.sign(x), abs(x) + np.log(-np.expm1(-2 * abs(x)) / 2)


def log_erfc(x: Doubles) -> Logs:
    return POSITIVE, scipy().log_ndtr(-np.sqrt(2) * x) + np.log(2)


def gamma_ratio(above: list[Doubles], below: list[Doubles]) -> Logs:
    """A product of gamma functions over another. A pole below makes it 0."""
    size, sign = scipy().gammaln, scipy().gammasgn
    logs = reduce(np.subtract, map(size, below), sum(map(size, above)))
    signs = [*map(sign, above), *(np.where(_is_pole(x), 1.0, sign(x)) for x in below)]
    return reduce(np.multiply, signs), np.asarray(logs)


def log_rising(x: Doubles, k: Doubles) -> Logs:
    """Γ(x + k) / Γ(x). For a large x it is from Stirling's series, in which nothing cancels."""

    def correction(z: Doubles) -> Doubles:
        w = 1 / (z * z)
        return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z

    x, k = np.broadcast_arrays(x, k)
    is_large, signs, logs = np.minimum(x, x + k) > _STIRLING, np.ones(x.shape), np.empty(x.shape)
    z, n = x[~is_large], k[~is_large]
    signs[~is_large], logs[~is_large] = gamma_ratio([z + n], [z])
    z, n = x[is_large], k[is_large]
    main = (z - 0.5) * np.log1p(n / z) + n * (np.log(z + n) - 1)
    logs[is_large] = main + correction(z + n) - correction(z)
    return signs, logs


def log_binomial(n: Doubles, k: Doubles) -> Logs:
    sign, n = _upper_negated(n, k)
    signs, logs = gamma_ratio([n + 1], [k + 1, n - k + 1])
    return sign * signs, logs


def log_besseli(order: Doubles, x: Doubles) -> Logs:
    scaled = scipy().ive(order, x)
    return np.sign(scaled), np.log(abs(scaled)) + abs(x)


def log_besselk(order: Doubles, x: Doubles) -> Logs:
    return POSITIVE, np.log(scipy().kve(order, x)) - x


def log_lowergamma(s: Doubles, x: Doubles) -> Logs:
    # The share of the whole underflows far below the mode, where Kummer's series is short.
    series = s * np.log(x) - x + np.log(scipy().hyp1f1(1, s + 1, np.minimum(x, s)) / s)
    return POSITIVE, np.where(x < s, series, scipy().gammaln(s) + np.log(scipy().gammainc(s, x)))


def log_uppergamma(s: Doubles, x: Doubles) -> Logs:
    # Where the share of the whole underflows, Legendre's continued fraction is short.
    share, fraction = scipy().gammaincc(s, x), np.zeros(())
    for k in range(20, 0, -1):
        fraction = k * (s - k) / (x + 2 * k + 1 - s + fraction)
    far = s * np.log(x) - x - np.log(x + 1 - s + fraction)
    return POSITIVE, np.where((share > TINY) | (x < 100), scipy().gammaln(s) + np.log(share), far)
