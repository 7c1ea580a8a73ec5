"""Integration by rule: one small function for each identity, and the list `RULES` of them.

A rule takes an `Integrand` and a `Span`. It returns the integral, or None if the integrand is not
of its kind, and raises `NotIntegrableError` at an end where the integral does not converge
absolutely. To add one, write its function and give it an entry in `RULES`. A rule that reduces one
integral to another, as a substitution does, calls `integrate_by_rule` on that one.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from symrob.calculus.antiderivatives import polynomial_times_exponential
from symrob.calculus.route import NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import (
    X,
    coefficients,
    degree,
    in_powers_of,
    multiplied_out,
    products,
)
from symrob.calculus.symbolic.rules.integrands import Integrand, integrands
from symrob.calculus.symbolic.rules.span import INFINITIES, Span

_FAR_TAIL = 3  # Past this erf is within 2e-5 of 1, so a difference of two loses five digits.
_MAX_GAMMA_INDEX = 20  # SymPy writes Γ(n, x) out as a sum of n terms.
_MAX_DENOMINATOR_DEGREE = 16  # Factoring is slow past this, and cannot be interrupted.


class Rule(NamedTuple):
    """An identity, and the family of integrands by which a derivation cites it."""

    family: str
    apply: Callable[[Integrand, Span], sp.Expr | None]


def integrate_by_rule(form: sp.Expr, span: Span) -> tuple[sp.Expr, tuple[str, ...]]:
    """The integral, and the families that were met. Raises `NoClosedFormError` otherwise."""
    total, families, divergent = sp.S.Zero, [], []
    for integrand in integrands(form):
        try:
            value, family = _by_first_rule(integrand, span)
        except NotIntegrableError as error:
            divergent.append(error.point)
        else:
            total += value
            families.append(family)
    for point in divergent:
        # Two infinities at one end may cancel; a single one cannot.
        if divergent.count(point) == 1:
            raise NotIntegrableError(point)
    if divergent:
        raise NoClosedFormError
    return total, tuple(families)


def _by_first_rule(f: Integrand, span: Span) -> tuple[sp.Expr, str]:
    for rule in RULES:
        if (value := rule.apply(f, span)) is not None:
            return value, rule.family
    raise NoClosedFormError


def power_rule(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ x^k dx = x^(k + 1) / (k + 1), term by term."""
    if f.powers or f.exponent != 0:
        return None
    terms = enumerate(coefficients(f.polynomial), 1)
    return span.across(sp.Add(*(c * X**k / k for k, c in terms)))


def exponential_by_parts(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ p(x) exp(r x) dx = q(x) exp(r x), where q' + r q = p."""
    if f.powers or degree(f.exponent) != 1:
        return None
    rate = coefficients(f.exponent)[1]
    if not (direction := span.sign(rate)):
        return power_rule(Integrand(f.polynomial, {}), span)
    found = polynomial_times_exponential(coefficients(f.polynomial), rate)
    q = sp.Add(*(c * X**k for k, c in enumerate(found)))
    return span.across(q * sp.exp(f.exponent), vanishes_at=[-direction * sp.oo])


def gaussian_integral(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ t^k exp(-w t²) dt, once the square is completed. It takes erfi for erf if w < 0."""
    if f.powers or degree(f.exponent) != 2:
        return None
    _, linear, quadratic = coefficients(f.exponent)
    width = polynomials.factor(-quadratic)
    if not (decays := span.sign(width)):
        return None
    if decays < 0:
        span.diverge_if_unbounded()
    centre = polynomials.factor(linear / (2 * width))
    moments, boundary = in_powers_of(f.polynomial, X - centre), sp.S.Zero
    # By parts, t^k exp(-w t²) leaves a boundary term and (k - 1) / 2w of t^(k - 2).
    for k in range(len(moments) - 1, 0, -1):
        boundary -= moments[k] * (X - centre) ** (k - 1) / (2 * width)
        if k > 1:
            moments[k - 2] += moments[k] * (k - 1) / (2 * width)
    root = sp.sqrt(decays * width)
    offsets = (end if end.is_infinite else multiplied_out(end - centre) for end in span.ends)
    low, high = (t if t.is_infinite else sp.factor_terms(root * t) for t in offsets)
    mass = _erf_between(low, high) if decays > 0 else sp.erfi(high) - sp.erfi(low)
    height = sp.exp(width * centre**2) * sp.sqrt(sp.pi) / (2 * root)
    return span.across(boundary * sp.exp(f.exponent), INFINITIES) + moments[0] * height * mass


def _erf_between(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """erf(high) - erf(low), written so that it does not cancel far out in a tail."""
    if high.is_number and high < -_FAR_TAIL:
        low, high = -high, -low
    if low.is_number and low > _FAR_TAIL:
        return sp.erfc(low) - sp.erfc(high)
    return sp.erf(high) - sp.erf(low)


def partial_fractions(f: Integrand, span: Span) -> sp.Expr | None:
    """A quotient of polynomials, whose denominator has linear and quadratic factors."""
    if f.exponent != 0 or list(f.powers.values()) != [-1]:
        return None
    (denominator,) = f.powers
    below = degree(denominator)
    if below is None or below > _MAX_DENOMINATOR_DEGREE:
        return None
    if len(coefficients(f.polynomial)) >= below:  # It falls no faster than 1 / x.
        span.diverge_if_unbounded()
    scale, fraction = polynomials.factor(f.polynomial / denominator).as_independent(X, as_Add=False)
    try:
        parts = sp.Add.make_args(polynomials.apart(fraction, X))
    except sp.PolynomialError, NotImplementedError:
        return None
    rises = [_simple_fraction(part, span) for part in parts]
    return None if any(rise is None for rise in rises) else scale * sp.Add(*rises)


def _simple_fraction(part: sp.Expr, span: Span) -> sp.Expr | None:
    if part.is_polynomial(X):
        return power_rule(Integrand(part, {}), span)
    numerator, denominator = sp.fraction(sp.together(part))
    scale, varying = polynomials.factor(denominator).as_independent(X, as_Add=False)
    base, power = varying.as_base_exp()
    if degree(base) not in (1, 2):
        return None
    if not span.sign(scale):  # Two poles meet, which is a case of its own.
        raise NoClosedFormError
    leading = coefficients(base)[-1]
    numerator, base = numerator / (scale * leading**power), multiplied_out(base / leading)
    if degree(base) == 2:
        return _over_quadratic(numerator, base, power, span)
    for end in span.ends:
        if not end.is_infinite and not span.sign(base.xreplace({X: end})):
            raise NotIntegrableError(end)
    return numerator * _reciprocal_power(base, power, span)


def _over_quadratic(
    numerator: sp.Expr, base: sp.Expr, power: sp.Expr, span: Span
) -> sp.Expr | None:
    """∫ (a + b t) / (t² + c)^n dt, by the arctangent and the reduction formula."""
    t = X + coefficients(base)[1] / 2
    floor = polynomials.factor(multiplied_out(base - t**2))
    if span.sign(floor) <= 0:
        return None
    root = sp.sqrt(floor)
    first, last = (
        sp.sign(end) * sp.pi / 2 if end.is_infinite else sp.atan(t.xreplace({X: end}) / root)
        for end in span.ends
    )
    plain = (last - first) / root
    for n in range(1, int(power)):
        plain = (span.across(t / base**n, INFINITIES) + (2 * n - 1) * plain) / (2 * n * floor)
    even, odd, *_ = *in_powers_of(numerator, t), sp.S.Zero
    return even * plain + odd * _reciprocal_power(base, power, span) / 2


def _reciprocal_power(u: sp.Expr, power: sp.Expr, span: Span) -> sp.Expr:
    """∫ du / u^power for a monic u, less any log|x| at infinity, which the other parts cancel."""
    if power == 1:
        side = span.sign_inside(u) if degree(u) == 1 else 1
        return span.across(sp.log(side * u), INFINITIES)
    return span.across(u ** (1 - power) / (1 - power), INFINITIES)


class _PositiveLine(NamedTuple):
    """base**power = factor * line**power, where the line is positive and has these `ends`."""

    line: sp.Expr
    power: sp.Expr
    factor: sp.Expr
    ends: list[sp.Expr]


def _positive_line(base: sp.Expr, power: sp.Expr, span: Span) -> _PositiveLine:
    side = span.sign_inside(base) if power.is_Integer else 1
    line = side * base
    ends = [sp.oo if e.is_infinite else multiplied_out(line.xreplace({X: e})) for e in span.ends]
    return _PositiveLine(line, power, sp.Integer(side) ** power, ends)


def gamma_integral(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ t^(s - 1) exp(-r t^q) dt = -Γ(s / q, r t^q) / (q r^(s / q)), where t is linear in x."""
    inner = (base for term in products(f.exponent) for base, p in term.powers.items() if p != 1)
    bases = {*f.powers, *inner}
    if len(bases) != 1 or degree(base := bases.pop()) != 1:
        return None
    line, power, factor, ends = _positive_line(base, f.powers.get(base, sp.S.Zero), span)
    offset, slope = coefficients(line)
    t = sp.Dummy("t", positive=True)
    exponent = multiplied_out(f.exponent.xreplace({X: (t - offset) / slope}))
    constant, varying = exponent.as_independent(t, as_Add=True)
    rate, shape = (-varying).as_coeff_exponent(t)
    if rate.has(t):
        return None
    decays = span.sign(rate)
    if decays and not span.sign(shape):
        return None
    if decays < 0:
        for at, end in zip(ends, span.ends, strict=True):
            if _log_infinity(at) == span.sign(shape):
                raise NotIntegrableError(end)
        return None

    def antiderivative(order: sp.Expr, at: sp.Expr, end: sp.Expr) -> sp.Expr:
        extreme = _log_infinity(at)
        if decays and extreme == span.sign(shape):
            return sp.S.Zero
        if extreme and span.sign(order) != -extreme:
            raise NotIntegrableError(end)
        if not decays:
            return sp.S.Zero if extreme else at**order / order if span.sign(order) else sp.log(at)
        index = order / shape
        if extreme:
            return -sp.gamma(index) / (shape * rate**index)
        is_short = bool(index.is_number and abs(index) < _MAX_GAMMA_INDEX)
        return -sp.uppergamma(index, rate * at**shape, evaluate=is_short) / (shape * rate**index)

    total = sp.S.Zero
    for k, c in enumerate(in_powers_of(f.polynomial, line)):
        if c != 0:
            first, last = map(antiderivative, [power + k + 1] * 2, ends, span.ends)
            total += c * (last - first)
    return factor * sp.exp(constant) * total / slope


def _log_infinity(t: sp.Expr) -> int:
    """The sign of log t if that is infinite, and otherwise 0."""
    return 1 if t.is_infinite else -1 if t == 0 else 0


def beta_integral(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ t^(a - 1) (1 - t)^(b - 1) dt = B(a, b) from 0 to 1, or a part of it; t is linear in x."""
    if f.exponent != 0 or len(f.powers) != 2 or any(degree(base) != 1 for base in f.powers):
        return None
    lines = [_positive_line(base, power, span) for base, power in f.powers.items()]
    rising, falling = sorted(lines, key=lambda each: -span.sign(coefficients(each.line)[1]))
    slope = coefficients(rising.line)[1]
    height, fall = in_powers_of(falling.line, rising.line)
    if span.sign(slope) <= 0 or span.sign(fall) >= 0:
        return None
    length = -height / fall
    ends = tuple(polynomials.cancel(at / length) for at in rising.ends)
    total = sp.S.Zero
    for k, c in enumerate(in_powers_of(f.polynomial, rising.line)):
        if c == 0:
            continue
        a, b = rising.power + k + 1, falling.power + 1
        for at, edge, shape, end in zip(ends, (0, 1), (a, b), span.ends, strict=True):
            if span.sign(shape) <= 0:
                if at == edge:
                    raise NotIntegrableError(end)
                return None
        whole = sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
        total += c * length**a * (whole if ends == (0, 1) else sp.betainc(a, b, *ends))
    return rising.factor * falling.factor * height**falling.power * total / slope


def student_integral(f: Integrand, span: Span) -> sp.Expr | None:
    """∫ t^(2h - 1) (1 + t²)^p dt = B(h, -p - h) over the whole line, for even powers of t."""
    if f.exponent != 0 or len(f.powers) != 1 or span.ends != INFINITIES:
        return None
    ((base, power),) = f.powers.items()
    if degree(base) != 2 or power.is_Integer:
        return None
    constant, linear, quadratic = coefficients(base)
    centre = -linear / (2 * quadratic)
    floor = polynomials.factor(constant - quadratic * centre**2)
    moments = in_powers_of(f.polynomial, X - centre)
    if span.sign(2 * power + len(moments)) >= 0:
        raise NotIntegrableError(sp.oo)
    halves = [(c, sp.Rational(k + 1, 2)) for k, c in enumerate(moments) if k % 2 == 0]
    terms = [c * (floor / quadratic) ** h * sp.gamma(h) * sp.gamma(-power - h) for c, h in halves]
    return floor**power * sp.Add(*terms) / sp.gamma(-power)


# They are tried in this order, so the one with the plainer answer comes first.
RULES = [
    Rule("polynomial", power_rule),
    Rule("polynomial × exponential", exponential_by_parts),
    Rule("polynomial × Gaussian", gaussian_integral),
    Rule("rational", partial_fractions),
    Rule("Gamma", gamma_integral),
    Rule("Beta", beta_integral),
    Rule("Student", student_integral),
]
