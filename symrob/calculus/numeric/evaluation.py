"""Evaluating a `Smooth` on real balls, complex balls and power series."""

from collections.abc import Callable
from typing import Any

from flint import acb, arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly

from symrob.calculus.numeric.balls import Number
from symrob.calculus.numeric.primitives import COMPLEX_NAN, LOG, NAN, off_negative_axis
from symrob.calculus.numeric.smooth import ONE, Ball, Base, Call, Power, Smooth, Term

Evaluator = Callable[[Any], Any]

_EXTRA_BITS = (0, 128, 512, 2048)
_SPAN = arb(0, 1)


def evaluator(f: Smooth, kind: type) -> Evaluator:
    """f as a function of an `arb`, an `acb` or an `arb_series`, at the working precision.

    On complex balls the result is nan unless f is analytic there. A constant gives a scalar.
    """
    key = (kind, ctx.prec | 63)
    if key not in f.cache:
        with ctx.workprec(key[1]):
            f.cache[key] = _compile(f, kind)
    found: Evaluator = f.cache[key]
    return found


def series(f: Smooth, x: arb, count: int) -> arb_series:
    """The first `count` Taylor coefficients of f at every point of the ball x."""
    try:
        found = evaluator(f, arb_series)(arb_series([x, 1], prec=count))
    except (ValueError, ZeroDivisionError):
        found = arb_series([NAN] * count, prec=count)
    return found if isinstance(found, arb_series) else arb_series([found], prec=count)


def constant_value(f: Smooth) -> Number:
    return f.poly[0] if f.poly is not None else evaluator(f, arb)(arb(0))


def value_at(f: Smooth, x: Number) -> Number:
    """f(x), with more bits if it cancels. It is exact for a polynomial at a rational point."""
    if f.poly is not None and isinstance(x, fmpq):
        return f.poly(x)
    bits = ctx.prec
    for extra in _EXTRA_BITS:
        with ctx.workprec(bits + extra):
            value = evaluator(f, arb)(arb(x))
        if 2 * value.rel_accuracy_bits() > bits or not value.is_finite():
            break
        if isinstance(x, arb) and not x.is_exact():
            break
    return value


def ceiling(f: Smooth, x: arb) -> arb:
    """An upper bound on f over the ball. A ball for -exp(g) would reach above 0; this does not."""
    total = arb(0)
    for factor, exponent in f.by_growth:
        size, power = evaluator(factor, arb)(x).upper(), evaluator(exponent, arb)(x)
        total += size * (power.lower() if size < 0 else power.upper()).exp()
    return total.upper()


def _compile(f: Smooth, kind: type) -> Evaluator:
    parts = [_term(term, kind) for term in f.terms]
    return _joined(parts, _sum) if parts else _constant(arb(0), kind)


def _sum(first: Evaluator, second: Evaluator) -> Evaluator:
    return lambda x: first(x) + second(x)


def _product(first: Evaluator, second: Evaluator) -> Evaluator:
    return lambda x: first(x) * second(x)


def _joined(parts: list[Evaluator], join: Callable[[Evaluator, Evaluator], Evaluator]) -> Evaluator:
    half = len(parts) // 2
    return join(_joined(parts[:half], join), _joined(parts[half:], join)) if half else parts[0]


def _constant(value: arb, kind: type) -> Evaluator:
    fixed = acb(value) if kind is acb else value
    return lambda _: fixed


def _term(term: Term, kind: type) -> Evaluator:
    scale = arb(1)
    parts = []
    for base, power in term.factors.items():
        if base.is_constant:
            scale *= _factor(base, power, arb)(arb(0))
        else:
            parts.append(_factor(base, power, kind))
    if not term.exponent.is_constant:
        parts.append(_exponential(term.exponent, kind))
    elif term.exponent.terms:
        scale *= arb(constant_value(term.exponent)).exp()
    if term.poly.degree() > 0:
        return _joined([*parts, _polynomial(term.poly, scale, kind)], _product)
    scale *= term.poly[0]
    if not parts:
        return _constant(scale, kind)
    rest, fixed = _joined(parts, _product), acb(scale) if kind is acb else scale
    return rest if scale == 1 else lambda x: rest(x) * fixed


def _polynomial(poly: fmpq_poly, scale: arb, kind: type) -> Evaluator:
    """Horner's rule about the mean of the roots, which keeps a distant peak's ball tight."""
    degree = poly.degree()
    centre = -poly[degree - 1] / (degree * poly[degree])
    cast = acb if kind is acb else arb
    shift = cast(centre)
    top, *rest = [cast(scale * c) for c in reversed(poly(fmpq_poly([centre, 1])).coeffs())]
    if degree == 1:
        return (lambda x: (x - shift) * top) if centre else lambda x: x * top
    if degree == 2:
        floor = rest[1]
        if kind is arb:
            return lambda x: ((t := x - shift) * t).nonnegative_part() * top + floor
        if top == 1:
            return (lambda x: (t := x - shift) * t + floor) if centre else lambda x: x * x + floor
        return lambda x: (t := x - shift) * t * top + floor

    def horner(x: Any) -> Any:
        t, result = x - shift, top
        for coefficient in rest:
            result = t * result + coefficient
        return result

    return horner


def _exponential(exponent: Smooth, kind: type) -> Evaluator:
    inner = evaluator(exponent, kind)
    if kind is not acb or (exponent.poly is not None and exponent.poly.degree() <= 2):
        return lambda x: inner(x).exp()

    def centred(z: acb) -> acb:
        value = inner(z)
        if value.rad() > 2 and value.is_finite():
            if z.imag.is_zero() and 2 * (most := ceiling(exponent, z.real)) + 64 < min(
                value.real.upper(), 0
            ):
                return acb(_SPAN * most.exp())
            # Large summands of a log-likelihood cancel near its peak; Taylor's formula sees that.
            middle, slope = z.mid(), exponent.derivative
            step = z - middle
            bend = evaluator(slope.derivative, acb)(z) * step / 2
            if not bend.is_finite():
                return value.exp()
            tighter = inner(middle) + (evaluator(slope, acb)(middle) + bend) * step
            if tighter.is_finite() and tighter.real.upper() < value.real.upper():
                value = tighter
        return value.exp()

    return centred


def _factor(base: Base, power: Power, kind: type) -> Evaluator:
    if isinstance(base, Ball):
        inner = _constant(base.value, kind)
    else:
        inner = _call(base, kind) if isinstance(base, Call) else evaluator(base, kind)
    if power == 1:
        return inner
    one = acb(1) if kind is acb else arb(1)
    if power == -1:
        return lambda x: one / inner(x)
    if power == -2:
        return lambda x: (t := one / inner(x)) * t
    if isinstance(power, int):
        return lambda x: _whole_power(inner(x), power)
    if power.q == 2:
        count = int(power.p)
        if kind is acb:
            return lambda x: _whole_power(inner(x).sqrt(analytic=True), count)
        return lambda x: _whole_power(inner(x).sqrt(), count)
    if kind is acb:
        fraction = acb(power)
        return lambda x: inner(x).pow(fraction, analytic=True)
    real = arb(power)
    return lambda x: (inner(x).log() * real).exp()


def _whole_power(x: Any, power: int) -> Any:
    """By squaring, since flint's own power is nan on a ball that holds 0."""
    if power < 0:
        return _whole_power(1 / x, -power)
    if power == 1:
        return x
    half = _whole_power(x, power // 2)
    return half * half * x if power % 2 else half * half


def _call(call: Call, kind: type) -> Evaluator:
    function, order = call.function, call.order
    if function is LOG:
        return _logarithm(call.argument, kind)
    inner = evaluator(call.argument, kind)
    if kind is arb:
        return lambda x: function.coefficients(inner(x), 1, order)[0]
    if kind is acb:
        return (lambda _: COMPLEX_NAN) if order else lambda z: function.continued(inner(z))

    def composed(x: arb_series) -> arb_series:
        argument = inner(x)
        start, *rest = argument.coeffs() or [arb(0)]
        outer = arb_series(function.coefficients(start, x.prec, order), prec=x.prec)
        return outer(arb_series([0, *rest], prec=x.prec))

    return composed


def _logarithm(argument: Smooth, kind: type) -> Evaluator:
    excess = argument - ONE
    if len(excess.terms) >= len(argument.terms):
        inner = evaluator(argument, kind)
        return (lambda z: inner(z).log(analytic=True)) if kind is acb else lambda x: inner(x).log()
    # log(1 + tiny) keeps its relative accuracy.
    small = evaluator(excess, kind)
    if kind is arb:
        return lambda x: small(x).log1p()
    if kind is acb:
        return lambda z: t.log1p() if off_negative_axis((t := small(z)) + 1) else COMPLEX_NAN

    def log1p(x: arb_series) -> arb_series:
        t = small(x)
        return arb_series([t[0].log1p(), *(t + 1).log().coeffs()[1:]], prec=x.prec)

    return log1p


def taylor_form(at_centre: arb_series, on_ball: arb_series, radius: arb) -> arb_poly:
    """Coefficients over the ball, from those at its centre and the last one over the ball."""
    last = at_centre.prec
    model = arb_poly([*(at_centre[k] for k in range(last)), on_ball[last]])
    return model(arb_poly([_SPAN * radius, 1]))
