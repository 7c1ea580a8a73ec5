"""Functions that flint lacks, from mpmath. Their error bounds are guesses, so nothing is proved."""

from functools import lru_cache, partial

import mpmath
import sympy as sp
from flint import acb, arb, arb_poly, ctx

from symrob.calculus.ball.balls import (
    COMPLEX_NAN,
    NAN,
    assume,
    check_time,
    plus_or_minus,
    power_of_two,
)
from symrob.calculus.ball.expressions.evaluation import constant_ball
from symrob.calculus.ball.expressions.primitives import Primitive
from symrob.calculus.ball.expressions.smooth import Smooth, Waves
from symrob.calculus.proof import Unproved
from symrob.errors import InputError

_ROUGH_BITS = 48  # for the range on a wide ball, which needs few digits
_FAILURES = ArithmeticError, ValueError, TypeError, NotImplementedError, mpmath.libmp.NoConvergence


def _erfcinv(y: mpmath.mpf) -> mpmath.mpf:
    with mpmath.extraprec(max(0, -mpmath.mag(y)) if y else 0):
        return mpmath.erfinv(1 - y)


# Those that mpmath does not have under SymPy's name.
_IN_MPMATH = {
    "airyaiprime": partial(mpmath.airyai, derivative=1),
    "airybiprime": partial(mpmath.airybi, derivative=1),
    "erfcinv": _erfcinv,
}


class Estimate(Primitive):
    """Stands in for ball arithmetic by sampling a function that mpmath evaluates at points.

    It varies in the argument at `slot`. The others are `fixed`, or are `lists` of numbers.
    """

    def __init__(
        self,
        function: type[sp.Expr],
        lists: tuple[sp.Tuple, ...],
        slot: int,
        fixed: tuple[Smooth, ...],
        waves: Waves,
    ) -> None:
        symbols = sp.symbols(f"x:{len(fixed) + 1}", cls=sp.Dummy)
        self._compiled = sp.lambdify(symbols, function(*lists, *symbols), [_IN_MPMATH, "mpmath"])
        self._name, self._slot, self._fixed, self.waves = function.__name__, slot, fixed, waves
        self._fitted = lru_cache(maxsize=64)(self._fit)

    def _at(self, z: acb) -> acb:
        assume(Unproved.MPMATH)
        check_time()
        real, imag = z.real.mid(), z.imag.mid()
        if imag < 0:
            # By reflection, so that a function has a cut wherever it is not real on the axis.
            return self._at(z.conjugate()).conjugate()
        with mpmath.workprec(ctx.prec):
            try:
                value = self._evaluate(
                    mpmath.mpf(real) if imag.is_zero() else mpmath.mpc(real, imag)
                )
            except _FAILURES:
                return COMPLEX_NAN
            except NameError:
                raise InputError(
                    f"symrob cannot evaluate the function {self._name}. "
                    "Write it out in terms of SymPy's own functions."
                ) from None
        if not mpmath.isfinite(value):
            return COMPLEX_NAN
        found = acb(arb(value.real), arb(value.imag))
        error = plus_or_minus(abs(found) * power_of_two(4 - ctx.prec))
        return found + acb(error, error)

    def _evaluate(self, x: mpmath.mpf | mpmath.mpc) -> mpmath.mpc:
        fixed = map(constant_ball, self._fixed)
        arguments = [int(p.unique_fmpz()) if p.is_integer() else mpmath.mpf(p.mid()) for p in fixed]
        arguments.insert(self._slot, x)
        return mpmath.mpc(self._compiled(*arguments))

    def _real(self, x: arb) -> arb:
        value = self._at(acb(x))
        return value.real if value.imag.contains(0) else NAN

    def _differences(self, x: arb, count: int, bits: int) -> list[arb]:
        """Taylor coefficients at a point, from a polynomial through values close by."""
        if count == 1:
            with ctx.workprec(bits):
                return [self._real(x)]
        assume(Unproved.MPMATH)
        # One long fit serves the function and its derivative, in every term that they occur in.
        length = count if count <= 2 else max(count, 8)
        return self._fitted(*map(int, x.man_exp()), length, bits)[:count]

    def _fit(self, mantissa: int, exponent: int, count: int, bits: int) -> list[arb]:
        x, spacing = arb((mantissa, exponent)), bits // 3 + 8
        size = exponent + mantissa.bit_length()
        step = power_of_two(min(size, 0) - spacing)
        with ctx.workprec(bits + (spacing + abs(size) + 2) * (count + 1)):
            offsets = [step * (k - count // 2 - 1) for k in range(count + 2)]
            fit = arb_poly.interpolate(offsets, [self._real(x + h) for h in offsets])
        return [fit[k] + plus_or_minus(abs(fit[k]) * power_of_two(-bits)) for k in range(count)]

    def taylor(self, x: arb, count: int) -> list[arb]:
        if not x.is_finite():
            return [NAN] * count
        if x.rel_one_accuracy_bits() > ctx.prec // 2:
            return self._differences(x.mid(), count, ctx.prec)
        if x.rad() > 0.5 and x.rad() * 4 > abs(x.mid()):
            # Three points say little about so wide a box.
            return [NAN] * count
        rows = [self._differences(p, count, _ROUGH_BITS) for p in (x.lower(), x.mid(), x.upper())]
        hulls = [a.union(b).union(c) for a, b, c in zip(*rows, strict=True)]
        return [hull + plus_or_minus(2 * hull.rad()) for hull in hulls]

    def continued(self, z: acb) -> acb:
        if not z.is_finite():
            return COMPLEX_NAN
        radius = z.rad().max(abs(z.mid()).max(arb(1)) * power_of_two(-ctx.prec // 2))
        is_point = z.rel_one_accuracy_bits() > ctx.prec // 2
        if is_point and not z.real.mid().is_integer():
            return self._at(z)
        # An analytic function is the mean of its values on a circle; a cut or a pole spoils that.
        tiny = radius < 1e-8
        with ctx.workprec(max(53, ctx.prec * tiny)):
            centre = self._at(z)
            circle = [self._at(z.mid() + radius * acb(k / 4).exp_pi_i()) for k in range(8)]
        spread = max(abs(value - centre).upper() for value in circle)
        mean = sum(circle, acb(0)) / 8
        if not abs(mean - centre).lower() * (2**20 if tiny else 256) <= spread:
            return COMPLEX_NAN
        error = plus_or_minus(2 * spread)
        return self._at(z) if is_point else centre + acb(error, error)
