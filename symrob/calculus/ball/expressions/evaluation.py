"""Evaluating a `Smooth` on real balls, complex balls and power series."""

from collections.abc import Callable
from functools import partial
from operator import add, methodcaller, mul, sub, truediv
from operator import pow as raised
from typing import Any

from flint import acb, arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly

from symrob.calculus.ball.balls import Number
from symrob.calculus.ball.expressions.primitives import (
    COMPLEX_NAN,
    LOG,
    NAN,
    Primitive,
    off_negative_axis,
    series_log1p,
)
from symrob.calculus.ball.expressions.smooth import ONE, Ball, Base, Call, Power, Smooth, Term
from symrob.calculus.ball.expressions.tapes import ARGUMENT, Slot, Tape

Evaluator = Callable[[Any], Any]

_EXTRA_BITS = (0, 128, 512, 2048)
_TALL = 4
_SPAN = arb(0, 1)


def evaluator(f: Smooth, kind: type, often: bool = False) -> Evaluator:
    """f as a function of an `arb`, an `acb` or an `arb_series`, at the working precision.

    On complex balls the result is nan unless f is analytic there. A constant gives a scalar.
    One that will be called `often` is compiled.
    """
    bits = ctx.prec | 63
    if (key := ("evaluator", kind, bits, often)) not in f.cache:
        if ("tape", kind, bits) not in f.cache:
            with ctx.workprec(bits):
                recorder = _Recorder(kind)
                f.cache["tape", kind, bits] = recorder.tape, recorder.smooth(f)
        tape, result = f.cache["tape", kind, bits]
        f.cache[key] = tape.compiled(result) if often else tape.interpreted(result)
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


def signed_value(f: Smooth, x: Number) -> Number:
    """A number with the sign of f(x), even where exp(-exp(x)) is too small for a ball."""
    value = value_at(f, x)
    if value > 0 or value < 0 or all(exponent.is_constant for _, exponent in f.by_growth):
        return value
    top = max((e for _, e in f.by_growth), key=lambda e: arb(value_at(e, x)).mid())
    return sum(value_at(g, x) * arb(value_at(e - top, x)).exp() for g, e in f.by_growth)


def ceiling(f: Smooth, x: arb) -> arb:
    """An upper bound on f over the ball. A ball for -exp(g) would reach above 0; this does not."""
    total = arb(0)
    for factor, exponent in f.by_growth:
        size, power = evaluator(factor, arb)(x).upper(), evaluator(exponent, arb)(x)
        total += size * (power.lower() if size < 0 else power.upper()).exp()
    return total.upper()


def taylor_form(at_centre: arb_series, on_ball: arb_series, radius: arb) -> arb_poly:
    """Coefficients over the ball, from those at its centre and the last one over the ball."""
    last = at_centre.prec
    model = arb_poly([*(at_centre[k] for k in range(last)), on_ball[last]])
    return model(arb_poly([_SPAN * radius, 1]))


class _Recorder:
    """Writes the steps that evaluate a `Smooth` on one kind of argument."""

    def __init__(self, kind: Any) -> None:
        self.tape, self._kind = Tape(), kind
        self._apply = self.tape.apply
        self._slots: dict[Any, Slot] = {}

    def _constant(self, value: Any) -> Slot:
        return self.tape.constant(acb(value) if self._kind is acb else arb(value))

    def smooth(self, f: Smooth) -> Slot:
        if f.is_constant:
            return self._constant(_constant_ball(f))
        if f not in self._slots:
            self._slots[f] = self._joined(add, [self._term(term) for term in f.terms])
        return self._slots[f]

    def _joined(self, operation: Any, slots: list[Slot]) -> Slot:
        result = slots[0]
        for slot in slots[1:]:
            result = self._apply(operation, result, slot)
        return result

    def _term(self, term: Term) -> Slot:
        scale = _constant_part(term)
        parts = [self._factor(*pair) for pair in term.factors.items() if not pair[0].is_constant]
        if not term.exponent.is_constant:
            parts.append(self._exponential(term.exponent))
        if term.poly.degree() > 0:
            parts.append(self._polynomial(term.poly, scale))
        elif not _is_one(scale := scale * term.poly[0]) or not parts:
            parts.append(self._constant(scale))
        return self._joined(mul, parts)

    def _polynomial(self, poly: fmpq_poly, scale: arb) -> Slot:
        """Horner's rule about the mean of the roots, which keeps a distant peak's ball tight."""
        apply, degree = self._apply, poly.degree()
        centre = -poly[degree - 1] / (degree * poly[degree])
        t = apply(sub, ARGUMENT, self._constant(centre)) if centre else ARGUMENT
        top, _, *rest = reversed(poly(fmpq_poly([centre, 1])).coeffs())
        result = apply(mul, t, t) if rest else t
        if rest and self._kind is arb:
            result = apply(arb.nonnegative_part, result)
        if not _is_one(leader := scale * top):
            result = apply(mul, result, self._constant(leader))
        for k, coefficient in enumerate(rest):
            result = apply(mul, result, t) if k else result
            if coefficient:
                result = apply(add, result, self._constant(scale * coefficient))
        return result

    def _exponential(self, exponent: Smooth) -> Slot:
        inner = self.smooth(exponent)
        if self._kind is not acb or _is_plain(exponent) or _is_tower(exponent):
            return self._apply(self._kind.exp, inner)
        if ("exp", inner) not in self._slots:
            self._slots["exp", inner] = self._apply(partial(_tight_exp, exponent), inner, ARGUMENT)
        return self._slots["exp", inner]

    def _factor(self, base: Base, power: Power) -> Slot:
        if (base, power) not in self._slots:
            if power != 1:
                slot = self._power(self._factor(base, 1), power)
            else:
                slot = self.smooth(base) if isinstance(base, Smooth) else self._call(base)
            self._slots[base, power] = slot
        return self._slots[base, power]

    def _power(self, base: Slot, power: Power) -> Slot:
        apply, kind = self._apply, self._kind
        if isinstance(power, int):
            return self._whole_power(base, power)
        if power.q == 2:
            root = apply(_ANALYTIC_ROOT if kind is acb else kind.sqrt, base)
            return self._whole_power(root, int(power.p))
        logarithm = apply(_ANALYTIC_LOG if kind is acb else kind.log, base)
        return apply(kind.exp, apply(mul, logarithm, self._constant(power)))

    def _whole_power(self, base: Slot, power: int) -> Slot:
        apply = self._apply
        if power < 0:
            if self._kind is arb_series:
                return self._whole_power(apply(arb_series.inv, base), -power)
            if "one" not in self._slots:
                self._slots["one"] = self._constant(1)
            return self._whole_power(apply(truediv, self._slots["one"], base), -power)
        if power > 4 and self._kind is acb:
            return apply(raised, base, self._constant(power))
        # By squaring, since flint's own power is nan on a real ball that holds 0.
        result = base
        for digit in bin(power)[3:]:
            result = apply(mul, result, result)
            result = apply(mul, result, base) if digit == "1" else result
        return result

    def _call(self, call: Any) -> Slot:
        function, argument, kind = call.function, call.argument, self._kind
        if function is not LOG:
            return self._apply(_primitive(function, call.order, kind), self.smooth(argument))
        if len((excess := argument - ONE).terms) < len(argument.terms):
            # log(1 + tiny) keeps its relative accuracy.
            return self._apply(_LOG1P[kind], self.smooth(excess))
        return self._apply(_ANALYTIC_LOG if kind is acb else kind.log, self.smooth(argument))


def _is_plain(exponent: Smooth) -> bool:
    """Whether it is one quadratic, or a line: its bounds on a ball are tight as they come."""
    if exponent.poly is not None:
        return bool(exponent.poly.degree() <= 2)
    return exponent.derivative.is_constant


def _is_tower(exponent: Smooth) -> bool:
    """Whether it holds the exponential of a long sum, so that its derivatives are very long."""
    return any(len(term.exponent.derivative.terms) > _TALL for term in exponent.terms)


def _is_one(x: arb) -> bool:
    """Not the opposite of `x != 1`, which is false for every ball that holds 1."""
    return bool(x == 1)


def _constant_ball(f: Smooth) -> arb:
    return sum((_constant_part(term) * term.poly[0] for term in f.terms), arb(0))


def _constant_part(term: Term) -> arb:
    """The product of the term's constant factors, apart from its polynomial."""
    exponent = term.exponent
    scale = _constant_ball(exponent).exp() if exponent.terms and exponent.is_constant else arb(1)
    for base, power in term.factors.items():
        if not base.is_constant:
            continue
        if isinstance(base, Call):
            value = _constant_call(base)
        else:
            value = base.value if isinstance(base, Ball) else _constant_ball(base)
        if isinstance(power, int):
            scale *= (acb(value) ** power).real if power != 1 else value
        else:
            scale *= value.sqrt() if 2 * power == 1 else (value.log() * power).exp()
    return scale


def _constant_call(call: Call) -> arb:
    if call.function is LOG:
        excess = call.argument - ONE
        if len(excess.terms) < len(call.argument.terms):
            return _constant_ball(excess).log1p()
    return call.function.coefficients(_constant_ball(call.argument), 1, call.order)[0]


def _primitive(function: Primitive, order: int, kind: type) -> Evaluator:
    if kind is arb:
        return lambda x: function.coefficients(x, 1, order)[0]
    if kind is acb:
        return (lambda _: COMPLEX_NAN) if order else function.continued
    return partial(function.composed, order=order)


def _tight_exp(exponent: Smooth, value: acb, z: acb) -> acb:
    """exp(value), where `value` is the exponent on the ball z, and may be far too wide."""
    if value.rad() > 2 and value.is_finite():
        if z.imag.is_zero() and len(exponent.by_growth) > 1:
            most = ceiling(exponent, z.real)
            if 2 * most + 64 < min(value.real.upper(), 0):
                return acb(_SPAN * most.exp())
        # Large summands of a log-likelihood cancel near its peak; Taylor's formula sees that.
        middle, slope = z.mid(), exponent.derivative
        step = z - middle
        bend = evaluator(slope.derivative, acb)(z) * step / 2
        if bend.is_finite():
            tighter = (
                evaluator(exponent, acb)(middle) + (evaluator(slope, acb)(middle) + bend) * step
            )
            if tighter.is_finite() and tighter.real.upper() < value.real.upper():
                value = tighter
    return value.exp()


_ANALYTIC_ROOT = methodcaller("sqrt", analytic=True)
_ANALYTIC_LOG = methodcaller("log", analytic=True)
_LOG1P: dict[Any, Evaluator] = {
    arb: arb.log1p,
    acb: lambda t: t.log1p() if off_negative_axis(t + 1) else COMPLEX_NAN,
    arb_series: series_log1p,
}
