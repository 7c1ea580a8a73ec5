"""A formula's value as a Python number: its digits, its bounds, its format and its order."""

import math
import numbers
from contextlib import suppress
from decimal import Decimal
from functools import partial, partialmethod
from typing import Self

import mpmath
import sympy as sp
from flint import arb, ctx, fmpq

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, UnresolvedError
from symrob.calculus.values.closed_forms import closed_form
from symrob.calculus.values.digits import Estimate, estimate
from symrob.calculus.values.scope import DOUBLE_DIGITS, Scope, bits_for, deadline_for
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

MAX_DIGITS = 10_000

_DOUBLE_BITS = 53
_EQUAL_DIGITS = 60  # No digits prove equality. These are more than anyone types.
_GUARD_DIGITS = 5  # so that a format, which rounds a second time, seldom rounds the wrong way


class ComputableReal:
    """A real number or ±oo that a formula gives to any number of digits. `Value` builds on it."""

    def __init__(self, formula: Formula[Number], scope: Scope) -> None:
        self.formula = formula
        self.scope = scope
        self._best: Estimate | None = None
        self._asked = 0  # the digits that `_best` was to have

    @classmethod
    def of(cls, expression: sp.Expr) -> Self:
        """The Value of a SymPy expression.

        Parameters
        ----------
        expression : sympy.Expr
            A real expression. Its free symbols become the parameters.
        """
        scope = Scope().extended(expression.free_symbols)
        return cls(partial(number, expression=expression), scope)

    def _estimate(self, digits: int = DOUBLE_DIGITS) -> Estimate:
        """The best so far, improved if these digits have not been tried for."""
        if not isinstance(digits, numbers.Integral) or not 1 <= digits <= MAX_DIGITS:
            raise InputError(
                f"Ask for a whole number of digits from 1 to {MAX_DIGITS:,}, not {digits!r}."
            )
        digits = max(int(digits), DOUBLE_DIGITS)
        if self._best is None or (self._best.digits < digits and self._asked < digits):
            self._best, self._asked = self._estimate_in(self.scope, digits), digits
        return self._best

    def _estimate_in(self, scope: Scope, digits: int) -> Estimate:
        found = estimate(self.formula, scope, digits)
        is_zero = found.is_bound and closed_form(self.formula, scope, search=False) == 0
        return Estimate(fmpq(0)) if is_zero else found

    def _own_estimate(self, digits: int = DOUBLE_DIGITS) -> Estimate:
        """As `_estimate`, with no unproved steps but those of this formula."""
        found = self._estimate(digits)
        if found.is_unclear:
            alone = self._estimate_in(self.scope.isolated(), self._asked)
            has_lost_digits = alone.obstacle and not found.obstacle
            found = self._best = found._replace(is_unclear=False) if has_lost_digits else alone
        return found

    # Digits

    @property
    def digits(self) -> float:
        """How many digits have been established so far. It is inf for a rational number."""
        reached = self._estimate().digits
        return math.inf if reached > MAX_DIGITS * 2 else int(reached)

    def evalf(self, n: int = DOUBLE_DIGITS) -> sp.Expr:
        """The value to n significant digits.

        Parameters
        ----------
        n : int, default=15
            From 1 to 10,000.

        Returns
        -------
        sympy.Expr
            A Float, 0 or ±oo. A value that cannot be told from 0 comes as SymPy writes a bound:
            0.e-190.

        Raises
        ------
        PrecisionError
            If so many digits are out of reach.
        """
        return self._estimate(n).require(n).as_float(n)

    def at_most(self, n: int) -> sp.Expr:
        """As `evalf`, with fewer digits if n are out of reach.

        Parameters
        ----------
        n : int
            The significant digits to try for.
        """
        found = self._estimate(n).require(1)
        return self.evalf(n if found.is_bound else int(min(n, found.digits)))

    def enclosure(self, n: int = DOUBLE_DIGITS) -> tuple[sp.Expr, sp.Expr] | None:
        """Bounds that are proved in ball arithmetic.

        Parameters
        ----------
        n : int, default=15
            The digits to which the two bounds agree.

        Returns
        -------
        tuple of sympy.Expr, or None
            (lower, upper), or None without a proof.
        """
        found = self._own_estimate(n)
        return None if found.unproved or found.obstacle else found.as_bounds(n)

    def _mpmath_(self, prec: int, rounding: str) -> mpmath.mpf:
        digits, least = mpmath.libmp.prec_to_dps(prec), self.scope.reach.least_digits
        needed = min(digits, least) if prec <= _DOUBLE_BITS else digits
        return self._estimate(digits).require(needed).as_mpf(prec, rounding)

    def __float__(self) -> float:
        return float(self._mpmath_(_DOUBLE_BITS, "n"))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        rough = self._mpmath_(_DOUBLE_BITS, "n")
        if not mpmath.isfinite(rough) or rough == 0:
            return format(float(rough), spec)
        digits = _digits_shown(spec, rough)
        self._estimate().require(min(digits, DOUBLE_DIGITS))
        if digits < DOUBLE_DIGITS and 1e-300 < abs(rough) < 1e300:
            return format(float(rough), spec)
        return format(Decimal(str(self.evalf(min(digits + _GUARD_DIGITS, MAX_DIGITS)))), spec)

    # Order

    def is_negative(self) -> bool:
        """As `self < 0`, but the few bits of the scope's checks are tried first."""
        with suppress(UnresolvedError):
            run = self.scope.run(self.formula, bits_for(self.scope.check_digits), deadline_for())
            if run.is_proved and ((value := arb(run.value)) > 0 or value < 0):
                return bool(value < 0)
        if digits := self.scope.foreseen_digits:
            found = estimate(self.formula, self.scope, digits)
            if found.digits >= 1:
                return bool(found.value < 0)
        return self._compare(0) < 0

    def _compare(self, other: object) -> int:
        """The sign of the difference."""
        if not isinstance(other, ComputableReal):
            other = ComputableReal.of(as_expression(other, "number"))
        for digits in (DOUBLE_DIGITS, _EQUAL_DIGITS):
            estimates = [each._estimate(digits).require(1) for each in (self, other)]
            with LOCK, ctx.workprec(bits_for(digits)):
                first, second = (arb(found.value) for found in estimates)
                if first == second or first < second or first > second:
                    return int(first > second) - int(first < second)
            for found in estimates:
                found.require(DOUBLE_DIGITS)
        return 0

    def _differs_by(self, other: object, signs: set[int]) -> bool:
        if not isinstance(other, ComputableReal | numbers.Number | sp.Expr | mpmath.mpf):
            return NotImplemented
        is_nan = isinstance(other, float) and math.isnan(other)
        return not is_nan and self._compare(other) in signs

    def __bool__(self) -> bool:
        return self._compare(0) != 0

    def __eq__(self, other: object) -> bool:
        if self is other or self.scope.free or (isinstance(other, sp.Basic) and other.free_symbols):
            return self is other
        return self._differs_by(other, {0})

    __lt__ = partialmethod(_differs_by, signs={-1})
    __le__ = partialmethod(_differs_by, signs={-1, 0})
    __gt__ = partialmethod(_differs_by, signs={1})
    __ge__ = partialmethod(_differs_by, signs={0, 1})
    __hash__ = object.__hash__


def _digits_shown(spec: str, x: mpmath.mpf) -> int:
    """The significant digits of x that a format specification shows."""
    places = int("".join(filter(str.isdigit, spec.partition(".")[2])) or 6)
    if spec[-1] not in "fF%":
        return places + (spec[-1] in "eE")
    leading = int(mpmath.floor(mpmath.log10(abs(x)))) + 1 + 2 * (spec[-1] == "%")
    return max(places + leading, 1)
