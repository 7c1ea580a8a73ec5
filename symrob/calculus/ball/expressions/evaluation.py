"""Evaluating a `Smooth` on real balls, complex balls and power series."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from operator import add, mul, sub, truediv

from flint import acb, arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import PLUS_OR_MINUS_ONE, Real, excludes_zero, is_one, whole_limbs
from symrob.calculus.ball.expressions.interpretation import Interpretation, centred
from symrob.calculus.ball.expressions.primitives import Call, Primitive
from symrob.calculus.ball.expressions.smooth import Power, Smooth

_EXTRA_BITS = (0, 128, 512, 2048)  # Each try costs a few times as much as all before it.
_MAX_TERMS_TO_DIFFERENTIATE = 4  # in an exponent's exponent; second derivatives square the count


Slot = int
type Enclosure = arb | acb | arb_series
Operation = Callable[..., Enclosure]

ARGUMENT: Slot = 0
_INFIX: dict[Operation, str] = {add: "+", sub: "-", mul: "*", truediv: "/", pow: "**"}
_compile = lru_cache(maxsize=512)(compile)  # Integrands that differ in constants share their code.


class Tape:
    """A straight-line program of one argument, in which a step that recurs is taken once.

    Each slot holds the argument, a constant, or the result of an operation on earlier slots.
    """

    def __init__(self) -> None:
        self._slots: list[Enclosure] = [None]
        self._steps: dict[tuple[Operation, Slot, Slot | None], Slot] = {}

    def constant(self, value: Enclosure) -> Slot:
        self._slots.append(value)
        return len(self._slots) - 1

    def apply(self, operation: Operation, first: Slot, second: Slot | None = None) -> Slot:
        step = operation, first, second
        if step not in self._steps:
            self._steps[step] = self.constant(None)
        return self._steps[step]

    def interpreted(self, result: Slot) -> Operation:
        """Quick to make, for a function that is called a few times."""
        steps, blank = [(slot, *step) for step, slot in self._steps.items()], self._slots

        def run(x: Enclosure) -> Enclosure:
            slots = blank.copy()
            slots[ARGUMENT] = x
            for slot, operation, i, j in steps:
                slots[slot] = operation(slots[i]) if j is None else operation(slots[i], slots[j])
            return slots[result]

        return run

    def compiled(self, result: Slot) -> Operation:
        """Quick to call: problems that are mostly quadrature take a sixth longer without it.

        The source holds slot numbers and operators, and nothing of a user's.
        """
        names = {f"v{slot}": value for slot, value in enumerate(self._slots) if value is not None}
        lines = [f"def run(v{ARGUMENT}):"]
        for (operation, i, j), slot in self._steps.items():
            if operation in _INFIX:
                lines.append(f" v{slot} = v{i} {_INFIX[operation]} v{j}")
            else:
                names[f"f{slot}"] = operation
                lines.append(f" v{slot} = f{slot}(v{i}{'' if j is None else f', v{j}'})")
        exec(_compile("\n".join([*lines, f" return v{result}"]), "<integrand>", "exec"), names)
        return names.pop("run")


def evaluator(f: Smooth, kind: type, often: bool = False) -> Operation:
    """f as a function of an `arb`, an `acb` or an `arb_series`, at the working precision.

    On complex balls the result is nan unless f is analytic there. A constant gives a scalar.
    One that will be called `often` is compiled.
    """
    return f.once(_program, kind, whole_limbs(ctx.prec), often)


def _program(f: Smooth, kind: type, bits: int, often: bool) -> Operation:
    tape, result = f.once(_recorded, kind, bits)
    return tape.compiled(result) if often else tape.interpreted(result)


def _recorded(f: Smooth, kind: type, bits: int) -> tuple[Tape, Slot]:
    with ctx.workprec(bits):
        recorder = _RECORDERS[kind]()
        return recorder.tape, recorder.smooth(f)


def series(f: Smooth, x: arb, count: int) -> arb_series:
    """The first `count` Taylor coefficients of f at every point of the ball x."""
    try:
        found = evaluator(f, arb_series)(arb_series([x, 1], prec=count))
    except ValueError, ZeroDivisionError:
        found = arb_series([balls.NAN] * count, prec=count)
    return found if isinstance(found, arb_series) else arb_series([found], prec=count)


def constant_value(f: Smooth) -> Real:
    return f.poly[0] if f.poly is not None else evaluator(f, arb)(arb(0))


def value_at(f: Smooth, x: Real) -> Real:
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


def signed_value(f: Smooth, x: Real) -> Real:
    """A number with the sign of f(x), even where exp(-exp(x)) is too small for a ball."""
    value = value_at(f, x)
    if excludes_zero(value) or all(exponent.is_constant for _, exponent in f.by_growth):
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
    """Coefficients over the ball, from those at its centre and Lagrange's remainder."""
    last = at_centre.prec
    model = arb_poly([*(at_centre[k] for k in range(last)), on_ball[last]])
    return model(arb_poly([PLUS_OR_MINUS_ONE * radius, 1]))


class _OnReals(Interpretation[Slot]):
    """Records the steps that evaluate a function on a real ball."""

    kind = scalar = arb
    _log, _sqrt = staticmethod(arb.log), staticmethod(arb.sqrt)

    def __init__(self) -> None:
        super().__init__()
        self.tape = Tape()
        self._apply, self._one = self.tape.apply, self._number(1)
        self._exponentials: dict[Slot, Slot] = {}

    def _number(self, value: Real) -> Slot:
        return self.tape.constant(self.scalar(value))

    def _joined(self, operation: Operation, slots: list[Slot]) -> Slot:
        return slots[0] if len(slots) == 1 else reduce(partial(self._apply, operation), slots)

    def constant(self, f: Smooth) -> Slot:
        return self._number(f.ball())

    def total(self, terms: list[Slot]) -> Slot:
        return self._joined(add, terms)

    def product(self, scale: arb, poly: fmpq_poly, factors: list[Slot], exponent: Smooth) -> Slot:
        if exponent.terms:
            if (inner := self.smooth(exponent)) not in self._exponentials:
                self._exponentials[inner] = self._exponential(exponent, inner)
            factors.append(self._exponentials[inner])
        if poly.degree() > 0:
            factors.append(self._polynomial(poly, scale))
        elif not is_one(scale := scale * poly[0]) or not factors:
            factors.append(self._number(scale))
        return self._joined(mul, factors)

    def _polynomial(self, poly: fmpq_poly, scale: arb) -> Slot:
        """By Horner's rule. Once it is centred, its second coefficient is 0."""
        apply, (centre, moved) = self._apply, centred(poly)
        t = apply(sub, ARGUMENT, self._number(centre)) if centre else ARGUMENT
        top, _, *rest = reversed(moved.coeffs())
        result = apply(mul, t, t) if rest else t
        if rest and self.kind is arb:
            result = apply(arb.nonnegative_part, result)
        if not is_one(leader := scale * top):
            result = apply(mul, result, self._number(leader))
        for k, coefficient in enumerate(rest):
            result = apply(mul, result, t) if k else result
            if coefficient:
                result = apply(add, result, self._number(scale * coefficient))
        return result

    def _exponential(self, exponent: Smooth, inner: Slot) -> Slot:
        return self._apply(self.kind.exp, inner)

    def _inverse(self, base: Slot) -> Slot:
        return self._apply(truediv, self._one, base)

    def power(self, base: Slot, power: Power) -> Slot:
        apply = self._apply
        if not isinstance(power, int):
            if power.q == 2:
                return self.power(apply(self._sqrt, base), int(power.p))
            return apply(self.kind.exp, apply(mul, apply(self._log, base), self._number(power)))
        if power < 0:
            return self.power(self._inverse(base), -power)
        # By squaring, since flint's own power is nan on a real ball that holds 0.
        result = base
        for digit in bin(power)[3:]:
            result = apply(mul, result, result)
            result = apply(mul, result, base) if digit == "1" else result
        return result

    def call(self, call: Call) -> Slot:
        function, argument = call.function.stable_call(call.argument)
        return self._apply(self._primitive(function, call.order), self.smooth(argument))

    def _primitive(self, function: Primitive, order: int) -> Operation:
        return partial(function.on_ball, order=order) if order else function.on_ball


class _OnSeries(_OnReals):
    kind = arb_series
    _log, _sqrt = staticmethod(arb_series.log), staticmethod(arb_series.sqrt)

    def _inverse(self, base: Slot) -> Slot:
        return self._apply(arb_series.inv, base)

    def _primitive(self, function: Primitive, order: int) -> Operation:
        return partial(function.on_series, order=order)


class _OnComplexes(_OnReals):
    """Each step is nan on a ball that touches a branch cut, which quadrature relies on."""

    kind = scalar = acb
    _log = staticmethod(partial(acb.log, analytic=True))
    _sqrt = staticmethod(partial(acb.sqrt, analytic=True))

    def _exponential(self, exponent: Smooth, inner: Slot) -> Slot:
        if _holds_shorthand(exponent) or _is_plain(exponent) or _is_tower(exponent):
            return super()._exponential(exponent, inner)
        return self._apply(partial(_tight_exp, exponent), inner, ARGUMENT)

    def power(self, base: Slot, power: Power) -> Slot:
        if isinstance(power, int) and power > 4:  # One call is quicker than three products.
            return self._apply(pow, base, self._number(power))
        return super().power(base, power)

    def _primitive(self, function: Primitive, order: int) -> Operation:
        return (lambda _: balls.COMPLEX_NAN) if order else function.continued


_RECORDERS = {recorder.kind: recorder for recorder in (_OnReals, _OnSeries, _OnComplexes)}


def _is_plain(exponent: Smooth) -> bool:
    """Whether it is one quadratic, or a line: its bounds on a ball are tight as they come."""
    if exponent.poly is not None:
        return bool(exponent.poly.degree() <= 2)
    return exponent.derivative.is_constant


def _holds_shorthand(f: Smooth) -> bool:
    """Whether it holds a long sum as one function, which has no derivative on complex balls."""
    bases = (base for term in f.terms for base in term.factors)
    return any(
        base.function.written_out is not None if isinstance(base, Call) else _holds_shorthand(base)
        for base in bases
        if isinstance(base, Call | Smooth)
    )


def _is_tower(exponent: Smooth) -> bool:
    """Whether it holds the exponential of a long sum, so that its derivatives are very long."""
    slopes = (term.exponent.derivative for term in exponent.terms)
    return any(len(slope.terms) > _MAX_TERMS_TO_DIFFERENTIATE for slope in slopes)


def _tight_exp(exponent: Smooth, value: acb, z: acb) -> acb:
    """exp(value), where `value` is the exponent on the ball z, and may be far too wide."""
    if value.rad() > 2 and value.is_finite():
        if z.imag.is_zero() and len(exponent.by_growth) > 1:
            most = ceiling(exponent, z.real)
            if 2 * most + 64 < min(value.real.upper(), 0):
                return acb(PLUS_OR_MINUS_ONE * most.exp())
        # Large summands of a log-likelihood cancel near its peak; Taylor's formula sees that.
        middle, slope = z.mid(), exponent.derivative
        step = z - middle
        bend = evaluator(slope.derivative, acb)(z) * step / 2
        if bend.is_finite():
            mean_slope = evaluator(slope, acb)(middle) + bend
            tighter = evaluator(exponent, acb)(middle) + mean_slope * step
            if tighter.is_finite() and tighter.real.upper() < value.real.upper():
                value = tighter
    return value.exp()
