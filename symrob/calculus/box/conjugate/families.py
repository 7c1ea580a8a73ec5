"""The gamma, beta and Student integrals in one unknown, between limits that may hold the others.

Each rule takes a product whose factors in x are exactly a kernel of its family, and gives what
the kernel's integral is between two limits. DLMF is the NIST Digital Library of Mathematical
Functions.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symrob.calculus.box.conjugate.algebra import apart, coefficients, simplified, symbols_in
from symrob.calculus.box.conjugate.cuts import UncutError, between, limits_of
from symrob.calculus.box.conjugate.products import MAX_WRITTEN_OUT, DivergesError, Product
from symrob.calculus.box.conjugate.regions import Region
from symrob.inputs.functions import Held

type Powers = Mapping[sp.Expr, sp.Expr]


class Kernel(NamedTuple):
    """`integral` multiplies a product by the integral between two limits, in one or more parts."""

    family: str
    integral: Callable[[Product, sp.Expr, sp.Expr], Iterator[Product]]


def by_family(product: Product, x: sp.Symbol) -> list[Product] | None:
    """The product without x, or None if it is of no family in x."""
    powers, exponents = product.powers_with(x), product.exponents_with(x)
    if any(x in symbols_in(power) for power in powers.values()):
        return None
    rules = (_gamma, _log_gamma) if exponents else (_power, _beta, _student)
    for rule in rules:
        kernel = rule(product.region, x, powers, exponents)
        if kernel is not None and (parts := limits_of(product, x)) is not None:
            rest = product.without([x], kernel.family)
            return [
                found
                for region, lower, upper in parts
                for found in kernel.integral(replace(rest, region=region), lower, upper)
            ]
    return None


def _require_positive(region: Region, shape: sp.Expr, end: sp.Expr | None) -> None:
    """`end` is where the integral diverges otherwise, if the limits reach so far."""
    if (sign := region.sign(shape)) is None:
        sign = region.sign(simplified(shape))
    if sign != 1:
        raise UncutError if sign is None or end is None else DivergesError(end)


def _held(shape: sp.Expr, most: int = MAX_WRITTEN_OUT) -> sp.Expr:
    return Held(shape) if shape.is_Rational and shape > most else shape


def _beta_function(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return 1 / (a * b) if 1 in (a, b) else sp.beta(a, b, evaluate=False)


# Gamma


def _gamma(region: Region, x: sp.Symbol, powers: Powers, exponents: list[sp.Expr]) -> Kernel | None:
    """(x - c)^p exp(-r (x - c)^k), which is a gamma density in (x - c)^k (DLMF 8.2)."""
    pairs = [apart(exponent, x) for exponent in exponents]
    logs = [scale for scale, g in pairs if g == sp.log(x)]
    pairs = [(scale, g) for scale, g in pairs if g != sp.log(x)]
    if len({g for _, g in pairs}) != 1:
        return None
    base, k = pairs[0][1].as_base_exp()
    if k == 1 and not (powers or logs):
        return _exponential(region, sp.Add(*(scale for scale, _ in pairs))) if base == x else None
    line = coefficients(base, x, 1)
    if not (line and k.is_Rational and powers.keys() <= {base} and region.sign(base) == 1):
        return None
    if not region.sign(line[1]) or (logs and base != x):
        return None
    shape = (powers.get(base, sp.S.Zero) + sp.Add(*logs) + 1) / k
    rate = -sp.Add(*(scale for scale, _ in pairs))

    def variable(end: sp.Expr) -> sp.Expr:
        inside = sp.oo if end.is_infinite else simplified(line[0] + line[1] * end)
        return sp.oo if inside == 0 and k < 0 else inside**k

    family = "gamma" if k > 0 else "inverse gamma"
    return Kernel(family, _gamma_integral(shape, rate, 1 / (k * line[1]), variable))


def _log_gamma(
    region: Region, x: sp.Symbol, powers: Powers, exponents: list[sp.Expr]
) -> Kernel | None:
    """exp(p x - r exp(k x + c)): a gamma density in exp(k x), as for the logarithm of a rate."""
    slopes, rates, steepness = [], [], set()
    for scale, g in (apart(exponent, x) for exponent in exponents):
        if g == x:
            slopes.append(scale)
        elif isinstance(g, sp.exp) and (line := coefficients(g.exp, x, 1)):
            rates.append((-scale, line[0]))
            steepness.add(line[1])
        else:
            return None
    if powers or len(steepness) != 1 or not (direction := region.sign(k := steepness.pop())):
        return None

    def variable(end: sp.Expr) -> sp.Expr:
        return sp.exp(direction * end if end.is_infinite else k * end)

    shared = _shared([offset for _, offset in rates])
    rate = sp.exp(shared) * sp.Add(*(scale * sp.exp(offset - shared) for scale, offset in rates))
    return Kernel("gamma", _gamma_integral(sp.Add(*slopes) / k, rate, 1 / k, variable))


def _shared(offsets: list[sp.Expr]) -> sp.Expr:
    """What all of them hold, as 2001 b is in a trend over the years. Left in, it costs digits."""
    tables = [offset.as_coefficients_dict() for offset in offsets]
    columns = {term: [table.get(term, 0) for table in tables] for term in tables[0]}
    return sp.Add(*(term * (max(min(c), 0) + min(max(c), 0)) for term, c in columns.items()))


def _gamma_integral(
    shape: sp.Expr, rate: sp.Expr, scale: sp.Expr, variable: Callable[[sp.Expr], sp.Expr]
) -> Callable[[Product, sp.Expr, sp.Expr], Iterator[Product]]:
    """That of scale t^(shape - 1) exp(-rate t) dt, where t is a monotone `variable` of x."""

    def integral(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        region = rest.region
        direction = region.sign(scale) or 0
        (near, start), (far, stop) = [(x, variable(x)) for x in (lower, upper)][::direction]
        _require_positive(region, rate, far if stop is sp.oo and region.sign(rate) else None)
        _require_positive(region, shape, near if start == 0 else None)
        r = simplified(rate)
        r = r if region.sign(r) == 1 else sp.factor_terms(rate)
        if start == 0 and stop is sp.oo:
            mass = sp.gamma(_held(shape))
        elif start == 0:
            mass = sp.lowergamma(_held(shape, 1), r * stop)
        else:
            beyond = 0 if stop is sp.oo else sp.uppergamma(_held(shape, 1), r * stop)
            mass = sp.uppergamma(_held(shape, 1), r * start) - beyond
        yield rest.times(direction * scale, mass).times(r, power=-shape)

    return integral


def _exponential(region: Region, slope: sp.Expr) -> Kernel | None:
    if not (direction := region.sign(slope)):
        return None

    def integral(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        low, high = (lower, upper)[::direction]
        if high.is_infinite:
            raise DivergesError(high)
        share = sp.S.One if low.is_infinite else 1 - sp.exp(slope * (low - high))
        yield rest.times(direction / slope, sp.exp(slope * high), share)

    return Kernel("gamma", integral)


# Beta


class _Line(NamedTuple):
    """(offset + slope x)^(shape - 1), where the base is positive."""

    offset: sp.Expr
    slope: sp.Expr
    direction: int
    shape: sp.Expr

    def at(self, x: sp.Expr) -> sp.Expr:
        return sp.oo if x.is_infinite else simplified(self.offset + self.slope * x)


def _lines(region: Region, x: sp.Symbol, powers: Powers) -> tuple[int, list[_Line]] | None:
    """A sign, and powers of positive bases."""
    turn, lines = 1, []
    for base, power in powers.items():
        line = coefficients(base, x, 1)
        if line is None or not (sign := region.sign(base)) or not (rise := region.sign(line[1])):
            return None
        if sign < 0:
            if not power.is_Integer:
                return None
            turn *= (-1) ** (power.p % 2)
        lines.append(_Line(sign * line[0], sign * line[1], sign * rise, power + 1))
    return turn, lines


def _power(region: Region, x: sp.Symbol, powers: Powers, _: list[sp.Expr]) -> Kernel | None:
    """A constant, or one power of a line."""

    def length(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        if lower.is_infinite or upper.is_infinite:
            raise DivergesError(upper if upper.is_infinite else lower)
        yield rest.times(simplified(upper - lower))

    if not powers:
        return Kernel("uniform", length)
    if len(powers) > 1 or (found := _lines(region, x, powers)) is None:
        return None
    turn, (line,) = found
    if (growth := region.sign(line.shape)) is None:
        return None

    def integral(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        near, far = (lower, upper)[:: line.direction]
        start, stop = line.at(near), line.at(far)
        if (start == 0 and growth <= 0) or (stop is sp.oo and growth >= 0):
            raise DivergesError(near if start == 0 and growth <= 0 else far)
        rest = rest.times(turn * line.direction / line.slope)
        if growth == 0:
            yield rest.times(sp.log(stop / start))
            return
        small, large = (start, stop)[::growth]
        share = sp.S.One if small in (0, sp.oo) else 1 - _raised(small / large, line.shape)
        yield rest.times(growth / line.shape, share).times(large, power=line.shape)

    return Kernel("beta", integral)


def _raised(base: sp.Expr, power: sp.Expr) -> sp.Expr:
    return base ** (Held(power) if power.is_Rational and power > MAX_WRITTEN_OUT else power)


def _beta(region: Region, x: sp.Symbol, powers: Powers, _: list[sp.Expr]) -> Kernel | None:
    """Powers of two lines: a beta density if they slope apart, or else one of the second kind."""
    if len(powers) != 2 or (found := _lines(region, x, powers)) is None:
        return None
    turn, (u, v) = found
    if u.direction == v.direction and region.sign(v.at(-u.offset / u.slope)) == -1:
        u, v = v, u
    if region.sign(height := v.at(-u.offset / u.slope)) != 1:
        return None
    # v = height ± ratio u, and t is the share that ratio u has in height, or in v.
    is_first_kind = u.direction != v.direction
    ratio = simplified(u.direction * v.direction * v.slope / u.slope)
    a, b = u.shape, v.shape if is_first_kind else 1 - u.shape - v.shape

    def shares(end: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """t and 1 - t."""
        if end.is_infinite:
            return sp.S.One, sp.S.Zero
        part = ratio * u.at(end)
        other, whole = (v.at(end), height) if is_first_kind else (height, v.at(end))
        return simplified(part / whole), simplified(other / whole)

    def integral(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        near, far = (lower, upper)[:: u.direction]
        start, stop = shares(near), shares(far)
        _require_positive(rest.region, a, near if start[0] == 0 else None)
        _require_positive(rest.region, b, far if stop[1] == 0 else None)
        rest = rest.times(turn * u.direction / u.slope, _beta_mass(a, b, start, stop))
        yield rest.times_powers([(ratio, -a), (height, u.shape + v.shape - 1)])

    return Kernel("beta", integral)


def _beta_mass(
    a: sp.Expr, b: sp.Expr, start: tuple[sp.Expr, sp.Expr], stop: tuple[sp.Expr, sp.Expr]
) -> sp.Expr:
    """Between two values of (t, 1 - t). An upper tail is a lower one in 1 - t (DLMF 8.17.4)."""
    if stop[1] == 0:
        share = 1 if start[0] == 0 else sp.betainc_regularized(b, a, 0, start[1])
    else:
        share = sp.betainc_regularized(a, b, 0, stop[0])
        share -= 0 if start[0] == 0 else sp.betainc_regularized(a, b, 0, start[0])
    return _beta_function(a, b) * share


# Student


def _student(region: Region, x: sp.Symbol, powers: Powers, _: list[sp.Expr]) -> Kernel | None:
    """x^n times a negative power of a positive quadratic, as a normal leaves once σ has gone."""
    n = powers.get(x, sp.S.Zero)
    others = [pair for pair in powers.items() if pair[0] != x]
    if len(others) != 1 or not (n.is_Integer and 0 <= n <= 4):
        return None
    ((base, power),) = others
    if (quadratic := coefficients(base, x, 2)) is None:
        return None
    c, b, a = map(simplified, quadratic)
    if region.sign(a) != 1 or region.sign(least := simplified(c - b**2 / (4 * a))) != 1:
        return None
    centre, width = simplified(-b / (2 * a)), simplified(least / a)

    def shares(distance: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if distance.is_infinite:
            return sp.S.One, sp.S.Zero
        return distance**2 / (width + distance**2), width / (width + distance**2)

    def integral(rest: Product, lower: sp.Expr, upper: sp.Expr) -> Iterator[Product]:
        far = next((end for end in (upper, lower) if end.is_infinite), None)
        _require_positive(rest.region, -power - (n + 1) / 2, far)
        is_whole = lower.is_infinite and upper.is_infinite
        for side in (1,) if is_whole else (1, -1):
            ends = [side * (e if e.is_infinite else e - centre) for e in (lower, upper)][::side]
            for part, start, stop in between(rest.region, [sp.S.Zero, ends[0]], ends[1:]):
                half = replace(rest, region=part).times(least, power=power)
                for j in range(n + 1):
                    h = sp.Rational(j + 1, 2)
                    weight = (
                        sp.binomial(n, j) * centre ** (n - j) * side**j / (1 if is_whole else 2)
                    )
                    mass = _beta_mass(h, -power - h, shares(start), shares(stop))
                    found = half.times(weight, mass).times(width, power=h)
                    yield found.ghost() if is_whole and j % 2 else found

    return Kernel("Student", integral)
