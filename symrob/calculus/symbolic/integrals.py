"""Integration by rule, for the families that priors and utilities come in."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symrob.calculus.antiderivatives import polynomial_times_exponential
from symrob.calculus.route import NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import (
    Product,
    coefficients,
    multiplied_out,
    products,
)

_MAX_DEGREE = 60


@dataclass(frozen=True)
class Span:
    """Where to integrate. `sign` decides a constant, and `side` a function without roots there."""

    x: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr
    sign: Callable[[sp.Expr], int]
    side: Callable[[sp.Expr], int]

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.lower, self.upper

    def across(self, antiderivative: sp.Expr, vanishes_at: tuple[sp.Expr, ...] = ()) -> sp.Expr:
        """The antiderivative's rise. It diverges at any infinite end that is not listed."""
        values = []
        for end in self.ends:
            if end.is_infinite and end not in vanishes_at and antiderivative != 0:
                raise NotIntegrableError(end)
            values.append(sp.S.Zero if end.is_infinite else antiderivative.xreplace({self.x: end}))
        return values[1] - values[0]


@dataclass(frozen=True)
class _Integrand:
    """polynomial * product of base**power * exp(exponent)."""

    polynomial: sp.Expr
    powers: dict[sp.Expr, sp.Expr]
    exponent: sp.Expr


def integrate_by_rule(form: sp.Expr, span: Span) -> tuple[sp.Expr, list[str]]:
    """The integral, and the families that were met. Raises `NoClosedFormError` otherwise."""
    total, families, divergent = sp.S.Zero, [], []
    for integrand in _integrands(products(form, span.x), span.x):
        for family, rule in _RULES.items():
            try:
                value = rule(integrand, span)
            except NotIntegrableError as error:
                divergent.append(error.point)
                break
            if value is not None:
                total += value
                families.append(family)
                break
        else:
            raise NoClosedFormError
    for point in divergent:
        # Two infinities at one end may cancel; a single one cannot.
        if divergent.count(point) == 1:
            raise NotIntegrableError(point)
    if divergent:
        raise NoClosedFormError
    return total, list(dict.fromkeys(families))


def _integrands(terms: list[Product], x: sp.Symbol) -> list[_Integrand]:
    groups: dict[object, _Integrand] = {}
    rational = []
    for coefficient, powers, exponent in terms:
        low = {
            base: power
            for base, power in powers.items()
            if power.is_Integer and 0 < power <= _MAX_DEGREE and base.is_polynomial(x)
        }
        rest = {base: power for base, power in powers.items() if base not in low}
        polynomial = Product(coefficient, low).tame
        if (
            exponent == 0
            and rest
            and all(
                power.is_Integer and -8 <= power < 0 and base.is_polynomial(x)
                for base, power in rest.items()
            )
        ):
            rational.append(Product(polynomial, rest).tame)
            continue
        key = frozenset(rest.items()), exponent
        earlier = groups[key].polynomial if key in groups else 0
        groups[key] = _Integrand(earlier + polynomial, rest, exponent)
    if rational:
        # Rational terms are taken together, since their tails often cancel.
        plain = groups.pop((frozenset(), sp.S.Zero), None)
        numerator, denominator = sp.fraction(
            sp.together(sp.Add(*rational, plain.polynomial if plain else 0))
        )
        groups["rational"] = _Integrand(numerator, {denominator: sp.S.NegativeOne}, sp.S.Zero)
    return [g for g in groups.values() if coefficients(g.polynomial, x) != [0]]


def _in_powers_of(polynomial: sp.Expr, x: sp.Symbol, line: sp.Expr) -> list[sp.Expr]:
    """The polynomial's coefficients in powers of a linear function of x."""
    offset, slope = coefficients(line, x)
    return coefficients(polynomial.xreplace({x: (x - offset) / slope}), x)


def _degree(expression: sp.Expr, x: sp.Symbol) -> int | None:
    return len(coefficients(expression, x)) - 1 if expression.is_polynomial(x) else None


def _polynomial(f: _Integrand, span: Span) -> sp.Expr | None:
    if f.powers or f.exponent != 0:
        return None
    terms = enumerate(coefficients(f.polynomial, span.x), 1)
    return span.across(sp.Add(*(c * span.x**k / k for k, c in terms)))


def _exponential(f: _Integrand, span: Span) -> sp.Expr | None:
    x = span.x
    if f.powers or _degree(f.exponent, x) != 1:
        return None
    rate = coefficients(f.exponent, x)[1]
    direction = span.sign(rate)
    if not direction:
        return _polynomial(_Integrand(f.polynomial, {}, sp.S.Zero), span)
    found = polynomial_times_exponential(coefficients(f.polynomial, x), rate)
    terms = [c * x**k for k, c in enumerate(found)]
    return span.across(sp.Add(*terms) * sp.exp(f.exponent), (-direction * sp.oo,))


def _gaussian(f: _Integrand, span: Span) -> sp.Expr | None:
    x = span.x
    if f.powers or _degree(f.exponent, x) != 2:
        return None
    _, linear, quadratic = coefficients(f.exponent, x)
    width = polynomials.factor(-quadratic)
    decays = span.sign(width)
    if not decays:
        return None
    centre = polynomials.factor(linear / (2 * width))
    moments, terms = _in_powers_of(f.polynomial, x, x - centre), []
    # By parts, t^k exp(-w t^2) leaves a boundary term and (k - 1) / 2w of t^(k - 2).
    for k in range(len(moments) - 1, 0, -1):
        terms.append(-moments[k] * (x - centre) ** (k - 1) / (2 * width))
        if k > 1:
            moments[k - 2] += moments[k] * (k - 1) / (2 * width)
    vanishing = (-sp.oo, sp.oo) if decays > 0 else ()
    if decays < 0:
        span.across(x)
    root = sp.sqrt(decays * width)
    low, high = (
        end if end.is_infinite else sp.factor_terms(root * multiplied_out(end - centre))
        for end in span.ends
    )
    mass = _normal_mass(low, high) if decays > 0 else sp.erfi(high) - sp.erfi(low)
    height = sp.exp(width * centre**2) * sp.sqrt(sp.pi) / (2 * root)
    return span.across(sp.Add(*terms) * sp.exp(f.exponent), vanishing) + moments[0] * height * mass


def _normal_mass(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """erf(high) - erf(low), written so that it does not cancel far out in a tail."""
    if high.is_number and high < -3:
        low, high = -high, -low
    if low.is_number and low > 3:
        return sp.erfc(low) - sp.erfc(high)
    return sp.erf(high) - sp.erf(low)


def _positive_line(
    base: sp.Expr, power: sp.Expr, span: Span
) -> tuple[sp.Expr, sp.Expr, list[sp.Expr]]:
    """(|base|, the sign that this takes out, and |base| at both ends)."""
    side = span.side(base) if power.is_Integer else 1
    line = side * base
    at_ends = [
        sp.oo if end.is_infinite else multiplied_out(line.xreplace({span.x: end}))
        for end in span.ends
    ]
    return line, sp.Integer(side) ** power if side < 0 else sp.S.One, at_ends


def _gamma(f: _Integrand, span: Span) -> sp.Expr | None:
    """Polynomial * t^p * exp(-k t^q), where t is linear in x."""
    x = span.x
    inner = [term for term in products(f.exponent, x) if term.powers]
    bases = {*f.powers, *(base for term in inner for base in term.powers if term.powers[base] != 1)}
    if len(bases) != 1 or _degree(base := bases.pop(), x) != 1:
        return None
    power = f.powers.get(base, sp.S.Zero)
    line, turn, at_ends = _positive_line(base, power, span)
    offset, slope = coefficients(line, x)
    t = sp.Dummy("t", positive=True)
    constant, varying = multiplied_out(
        f.exponent.xreplace({x: (t - offset) / slope})
    ).as_independent(t, as_Add=True)
    rate, shape = (-varying).as_coeff_exponent(t)
    if rate.has(t):
        return None
    if rate != 0 and not span.sign(rate):
        rate = sp.S.Zero
    if rate != 0 and (span.sign(rate) < 0 or not span.sign(shape)):
        for at, end in zip(at_ends, span.ends, strict=True):
            if span.sign(shape) == (1 if at.is_infinite else -1 if at == 0 else None):
                raise NotIntegrableError(end)
        return None
    total = sp.S.Zero
    for k, c in enumerate(_in_powers_of(f.polynomial, x, line)):
        if c != 0:
            first, last = (
                _gamma_antiderivative(power + k + 1, rate, shape, at, end, span)
                for at, end in zip(at_ends, span.ends, strict=True)
            )
            total += c * (last - first)
    return turn * sp.exp(constant) * total / slope


def _gamma_antiderivative(
    order: sp.Expr, rate: sp.Expr, shape: sp.Expr, t: sp.Expr, end: sp.Expr, span: Span
) -> sp.Expr:
    """An antiderivative of t^(order - 1) exp(-rate t^shape), at t."""
    extreme = 1 if t.is_infinite else -1 if t == 0 else 0
    if rate != 0 and extreme == span.sign(shape):
        return sp.S.Zero
    if extreme and span.sign(order) != -extreme:
        raise NotIntegrableError(end)
    if rate == 0:
        return sp.S.Zero if extreme else t**order / order if span.sign(order) else sp.log(t)
    index = order / shape
    upper = (
        sp.gamma(index)
        if extreme
        else sp.uppergamma(
            index, rate * t**shape, evaluate=bool(index.is_number and abs(index) < 20)
        )
    )
    return -upper / (shape * rate**index)


def _beta(f: _Integrand, span: Span) -> sp.Expr | None:
    """Polynomial * s^p * t^q between the roots of s and t, which are linear in x."""
    x = span.x
    if f.exponent != 0 or len(f.powers) != 2 or any(_degree(base, x) != 1 for base in f.powers):
        return None
    lines = [(*_positive_line(base, power, span), power) for base, power in f.powers.items()]
    lines.sort(key=lambda entry: -span.sign(coefficients(entry[0], x)[1]))
    (first, turn, at_ends, p), (second, other_turn, _, q) = lines
    slope = coefficients(first, x)[1]
    height, fall = _in_powers_of(second, x, first)
    if span.sign(slope) <= 0 or span.sign(fall) >= 0:
        return None
    reach = -height / fall
    low, high = (polynomials.cancel(at / reach) for at in at_ends)
    total = sp.S.Zero
    for k, c in enumerate(_in_powers_of(f.polynomial, x, first)):
        shapes = p + k + 1, q + 1
        if c == 0:
            continue
        for at, edge, shape, end in zip((low, high), (0, 1), shapes, span.ends, strict=True):
            if span.sign(shape) <= 0:
                if at == edge:
                    raise NotIntegrableError(end)
                return None
        whole = sp.gamma(shapes[0]) * sp.gamma(shapes[1]) / sp.gamma(sum(shapes))
        total += (
            c
            * reach ** shapes[0]
            * (whole if (low, high) == (0, 1) else sp.betainc(*shapes, low, high))
        )
    return turn * other_turn * height**q * total / slope


def _student(f: _Integrand, span: Span) -> sp.Expr | None:
    """Polynomial * (positive quadratic)^p over the whole line."""
    x = span.x
    if f.exponent != 0 or len(f.powers) != 1 or span.ends != (-sp.oo, sp.oo):
        return None
    ((base, power),) = f.powers.items()
    if _degree(base, x) != 2 or power.is_Integer:
        return None
    constant, linear, quadratic = coefficients(base, x)
    centre = -linear / (2 * quadratic)
    floor = polynomials.factor(constant - quadratic * centre**2)
    moments = _in_powers_of(f.polynomial, x, x - centre)
    if span.sign(2 * power + len(moments)) >= 0:
        raise NotIntegrableError(sp.oo)
    halves = [(c, sp.Rational(k + 1, 2)) for k, c in enumerate(moments) if k % 2 == 0]
    terms = [c * (floor / quadratic) ** h * sp.gamma(h) * sp.gamma(-power - h) for c, h in halves]
    return floor**power * sp.Add(*terms) / sp.gamma(-power)


def _rational(f: _Integrand, span: Span) -> sp.Expr | None:
    x = span.x
    if f.exponent != 0 or list(f.powers.values()) != [-1]:
        return None
    (denominator,) = f.powers
    below = _degree(denominator, x)
    if below is None or below > 16:
        return None
    if len(coefficients(f.polynomial, x)) >= below:
        span.across(x)
    scale, fraction = polynomials.factor(f.polynomial / denominator).as_independent(x, as_Add=False)
    try:
        parts = sp.Add.make_args(polynomials.apart(fraction, x))
    except (sp.PolynomialError, NotImplementedError):
        return None
    rises = [_partial_fraction(part, span) for part in parts]
    return None if any(rise is None for rise in rises) else scale * sp.Add(*rises)


def _partial_fraction(part: sp.Expr, span: Span) -> sp.Expr | None:
    """At an infinite end the logarithms' log|x| is dropped: over all the parts it cancels."""
    x, far = span.x, (-sp.oo, sp.oo)
    if part.is_polynomial(x):
        return _polynomial(_Integrand(part, {}, sp.S.Zero), span)
    numerator, denominator = sp.fraction(sp.together(part))
    scale, varying = polynomials.factor(denominator).as_independent(x, as_Add=False)
    base, power = varying.as_base_exp()
    degree = _degree(base, x)
    if degree not in (1, 2):
        return None
    # A parameter value at which two poles meet is a case of its own.
    if not span.sign(scale):
        raise NoClosedFormError
    *lower, leading = coefficients(base, x)
    numerator, base = numerator / (scale * leading**power), multiplied_out(base / leading)

    def log_rise(argument: sp.Expr) -> sp.Expr:
        return span.across(sp.log(span.side(argument) * argument), far)

    if degree == 1:
        for end in span.ends:
            if end.is_finite is not False and not span.sign(base.xreplace({x: end})):
                raise NotIntegrableError(end)
        return numerator * (
            log_rise(base) if power == 1 else span.across(base ** (1 - power) / (1 - power), far)
        )
    t = x + lower[1] / (2 * leading)
    floor = polynomials.factor(multiplied_out(base - t**2))
    even, odd, *_ = *_in_powers_of(numerator, x, t), sp.S.Zero
    if span.sign(floor) <= 0:
        return None
    root = sp.sqrt(floor)
    angles = [
        sp.sign(end) * sp.pi / 2 if end.is_infinite else sp.atan(t.xreplace({x: end}) / root)
        for end in span.ends
    ]
    plain = (angles[1] - angles[0]) / root
    for n in range(1, int(power)):
        plain = (span.across(t / base**n, far) + (2 * n - 1) * plain) / (2 * n * floor)
    weighted = span.across(sp.log(base) if power == 1 else base ** (1 - power) / (1 - power), far)
    return even * plain + odd * weighted / 2


_RULES: dict[str, Callable[[_Integrand, Span], sp.Expr | None]] = {
    "polynomial": _polynomial,
    "polynomial × exponential": _exponential,
    "polynomial × Gaussian": _gaussian,
    "rational": _rational,
    "Gamma": _gamma,
    "Beta": _beta,
    "Student": _student,
}
