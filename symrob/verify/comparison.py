"""Comparing the digits of a claim and of the truth at one point."""

from contextlib import suppress

import sympy as sp

from symrob.calculus.values.scope import Point
from symrob.display.printing import Math
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.verify.integrals import Diverges
from symrob.verify.quantities import Digits, Quantity, digits_at, value_of
from symrob.verify.verdicts import DIGITS, DIVERGENT, Agreement, Verdict, refuted, with_remark

_FEWEST_DIGITS = 10  # Rounded Floats that leave fewer could hide a real error.
_DIFFERENCES = 3  # the points at which the difference itself is worked out, which is slow


class PointComparison:
    """A finite claim where the truth diverges does not stop it: `divergence` is the first such."""

    def __init__(self, claim: Quantity, truth: Quantity) -> None:
        self._claim, self._truth = claim, truth
        self._differences = 0
        self.is_always_real = True
        self.divergence: Verdict | None = None

    def at(self, point: Point) -> Agreement | Verdict | None:
        """None where the truth says nothing. Raises `PrecisionError` if this cannot be told."""
        claim, truth = self._claim, self._truth
        if claim.by_form is not claim.value or truth.by_form is not truth.value:
            # Closed forms are quick, but only the values themselves may refute.
            with suppress(SymrobError):
                numbers = digits_at(claim.by_form, point), digits_at(truth.by_form, point)
                if isinstance(found := self._judge(point, *numbers), Agreement):
                    return found
        try:
            right = digits_at(truth.value, point)
        except Diverges as error:
            return self._against_divergence(point, error.limit)
        except InputError:
            if not point:
                raise
            self.is_always_real = False
            return None
        try:
            said = digits_at(claim.value, point)
        except InputError as error:
            if claim.is_result and point:
                return None
            if isinstance(error, Diverges) and error.limit == right.number:
                return Agreement(DIGITS)
            fault = DIVERGENT if isinstance(error, DivergenceError) else "undefined"
            return refuted(point, fault, right.number)
        return self._judge(point, said, right)

    def _against_divergence(
        self, point: Point, limit: sp.Expr | None
    ) -> Agreement | Verdict | None:
        try:
            said = digits_at(self._claim.value, point).number
        except InputError:
            return None
        if said.is_finite:
            if self.divergence is None:
                self.divergence = refuted(point, said, DIVERGENT)
            return None
        if limit is None:
            raise PrecisionError("The integral diverges, but not plainly to oo or to -oo.")
        return Agreement(DIGITS) if said == limit else refuted(point, said, limit)

    def _judge(self, point: Point, claimed: Digits, true: Digits) -> Agreement | Verdict:
        said, right, digits = claimed.number, true.number, int(min(claimed.known, true.known))
        if said != right and not _within(said, right, sp.Float(10) ** (1 - digits) * abs(right)):
            return self._allowing_for_floats(point, said, right)
        if said.is_finite and (gap := self._difference(point)) != 0:
            by = Math(sp.Float(gap, 3))
            return with_remark(refuted(point, said, right), " They differ by ", by, ".")
        return Agreement(digits)

    def _difference(self, point: Point) -> sp.Expr:
        """A term too small for the digits compared still shows once the others have cancelled."""
        claim, truth = self._claim, self._truth
        self._differences += 1
        is_wanted = self._differences <= _DIFFERENCES and not (claim.floats or truth.floats)
        if is_wanted and claim.form is not None and truth.form is not None:
            with suppress(SymrobError):
                return digits_at(value_of(claim.form - truth.form, {}), point).number
        return sp.S.Zero

    def _allowing_for_floats(
        self, point: Point, said: sp.Expr, right: sp.Expr
    ) -> Agreement | Verdict:
        claim, truth = self._claim, self._truth
        errors = claim.rounding_error(point, said), truth.rounding_error(point, right)
        # Where rounded terms cancel, moving one says little about how far off their sum may be.
        error, is_lost = sum(errors), 2 * errors[0] > abs(said) or 2 * errors[1] > abs(right)
        if not (is_lost or _within(said, right, error)):
            return refuted(point, said, right)
        trusted = min(claim.digits, truth.digits)
        if not is_lost and error * 10 ** min(_FEWEST_DIGITS, trusted // 3) <= abs(right):
            return Agreement(min(int(sp.log(abs(right) / error, 10)), trusted))
        if claim.looks_typed and truth.looks_typed:
            return refuted(point, said, right)
        raise PrecisionError("The rounding of its Floats leaves too few digits to compare.")


def _within(said: sp.Expr, right: sp.Expr, tolerance: sp.Expr) -> bool:
    return bool(said.is_finite and right.is_finite and abs(said - right) <= tolerance)
