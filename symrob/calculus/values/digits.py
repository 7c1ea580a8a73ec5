"""Getting a formula's value to a number of digits: by proof, or by two runs that agree."""

import math
from typing import NamedTuple

import mpmath
import sympy as sp
from flint import arb, ctx, fmpq

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Formula, UnresolvedError
from symrob.calculus.values.scope import Scope, bits_for, deadline_for, precisions
from symrob.display.printing import to_digits
from symrob.errors import PrecisionError

_LEAST_GAIN = 2**16  # an error from rounding shrinks by far more from one precision to the next
_WORD_BITS = 64
_DOUBLE_ERROR = 2.0**-56  # relative; it leaves a result in doubles its 15 digits and no more
_CUBATURE_ERROR = 5e-14  # relative; it leaves a result 12 digits at the most
_VANISHING = 1e-8  # a value with no digits that is larger than this does not stand for 0
_TWO_DIGITS = 11  # bits
_SCRAMBLINGS = 6  # few, since each is a whole run
_STUDENT_99 = 4.04  # the two-sided 99% point of Student's t, with five degrees of freedom
_SUM_ERROR = 1e-11  # relative: the rounding in a long sum of doubles, which scramblings may share


class Estimate(NamedTuple):
    """A value as a ball, an exact rational or ±inf. It rests on the `unproved` steps."""

    value: arb | fmpq | float
    unproved: frozenset[Unproved] = frozenset()
    obstacle: str = ""  # why it has fewer digits than were asked for
    is_unclear: bool = False  # whether it might have been proved on routes of its own

    @property
    def digits(self) -> float:
        if not isinstance(self.value, arb):
            return math.inf
        return max(self.value.rel_accuracy_bits() - 3, 0) * math.log10(2)

    @property
    def is_infinite(self) -> bool:
        return isinstance(self.value, float)

    @property
    def is_bound(self) -> bool:
        """Whether it could not be told from 0, so that only a bound on its size is known."""
        x = self.value
        return isinstance(x, arb) and x.contains(0) and not (x.is_zero() or self.obstacle)

    @property
    def magnitude(self) -> int:
        """The least k for which it lies within 2^k of 0."""
        with LOCK, ctx.workprec(30):
            mantissa, exponent = arb(self.value).abs_upper().man_exp()
        return int(exponent) + mantissa.bit_length()

    def require(self, digits: int) -> Estimate:
        if self.digits >= digits or self.is_bound:
            return self
        reached = int(self.digits)
        remedy = "Ask for fewer digits." if reached else "Try a bounded domain or a simpler form."
        raise PrecisionError(
            f"Only {reached} of {digits} digits were reached, because {self.obstacle}. {remedy}",
            reached,
        )

    def as_float(self, digits: int) -> sp.Expr:
        if self.is_infinite or self.value == 0:
            return sp.sympify(self.value) if self.is_infinite else sp.S.Zero
        if self.is_bound:
            return sp.Float._new(mpmath.libmp.from_man_exp(1, self.magnitude), 1)
        with LOCK, ctx.workprec(bits_for(digits)):
            return to_digits(arb(self.value).mid(), digits)

    def as_bounds(self, digits: int) -> tuple[sp.Expr, sp.Expr]:
        if self.is_infinite:
            return (self.as_float(digits),) * 2
        bits = mpmath.libmp.dps_to_prec(digits + 2)
        with LOCK, ctx.workprec(bits):
            # One more unit in the last place, so that the ends still enclose it once printed.
            ball = arb(self.value) * arb(1, arb(10) ** -(digits + 1))
            lower, upper = ball.lower()._mpf_, ball.upper()._mpf_
        return sp.Float._new(lower, bits, zero=False), sp.Float._new(upper, bits, zero=False)

    def as_mpf(self, bits: int, rounding: str) -> mpmath.mpf:
        if self.is_bound or self.is_infinite:
            return mpmath.mpf(self.value if self.is_infinite else 0)
        with LOCK, ctx.workprec(bits + 20):
            centre = arb(self.value).mid()._mpf_
        return mpmath.mp.make_mpf(mpmath.libmp.normalize(*centre, bits, rounding))


def estimate(formula: Formula[Number], scope: Scope, digits: int) -> Estimate:
    """The value to `digits` digits, a bound if it vanishes to far more, or as much as was had."""
    best, earlier, earlier_bits = Estimate(arb.nan()), None, 0
    reason = "its terms cancel, or its error bound does not shrink"
    deadline, is_unclear = deadline_for(digits), False
    for bits in precisions(digits):
        try:
            run = scope.run(formula, bits, deadline)
        except UnresolvedError as error:
            reason = str(error)
            continue
        is_unclear = run.is_unclear  # A step of its own would be taken on any route.
        value = fmpq(run.value) if isinstance(run.value, int) else run.value
        found = Estimate(value, run.unproved | run.inherited)
        if scope.reach.in_doubles:
            return _in_doubles(found)
        if Unproved.QUASI_RANDOM in found.unproved:
            return _over_scramblings(formula, scope, found, bits, deadline)
        if Unproved.FITTED in found.unproved:
            return _between_fits(formula, scope, found, bits, deadline)
        if Unproved.CUBATURE in found.unproved:
            return _by_cubature(found)
        agreed = _agreed(found, earlier, bits) if found.unproved else found
        if agreed is not None and agreed.digits >= digits:
            return agreed._replace(is_unclear=is_unclear and bool(agreed.unproved))
        best = agreed or best
        # Forms are evaluated in whole words, so within one word nothing can improve.
        if bits // _WORD_BITS != earlier_bits // _WORD_BITS and _has_stalled(found, earlier):
            break
        earlier, earlier_bits = found, bits
    else:
        is_bounded = best.is_bound and arb(best.value).is_finite()
        if is_bounded and earlier and arb(earlier.value).contains(0):
            reason = ""
    return best._replace(obstacle=reason, is_unclear=is_unclear and bool(best.unproved))


def _has_stalled(found: Estimate, earlier: Estimate | None) -> bool:
    """More precision is no help against an error that does not come from rounding."""
    ball, before = arb(found.value), arb(earlier.value) if earlier else arb.nan()
    has_shrunk = ball.rad() * _LEAST_GAIN < before.rad()
    return before.is_finite() and before.rad() > 0 and not has_shrunk and ball.overlaps(before)


def _agreed(found: Estimate, earlier: Estimate | None, bits: int) -> Estimate | None:
    """What two unproved runs have in common."""
    if earlier is None or found.is_infinite != earlier.is_infinite:
        return None
    if found.value is earlier.value or found.value == earlier.value:
        return found
    if found.is_infinite:
        return None
    with LOCK, ctx.workprec(bits):
        value, before = arb(found.value), arb(earlier.value)
        return found._replace(value=value + arb(0, abs(value.mid() - before.mid()).upper()))


def _in_doubles(found: Estimate) -> Estimate:
    if isinstance(value := found.value, arb):
        value = arb(value.mid(), abs(value.mid()) * _DOUBLE_ERROR)
    return Estimate(value, frozenset({Unproved.DOUBLES}), "it was computed in doubles")


def _by_cubature(found: Estimate) -> Estimate:
    """Each integral has brought its own error, which more bits would not shrink."""
    if not isinstance(value := found.value, arb):
        return found
    if value.rel_accuracy_bits() < _TWO_DIGITS and abs(value) < _VANISHING:
        value = arb(0, value.abs_upper())  # such as the margin under a witness
    is_bound = value.is_finite() and value.contains(0)
    value = arb(value.mid(), (value.rad() + abs(value.mid()) * _CUBATURE_ERROR).upper())
    return Estimate(value, found.unproved, "" if is_bound else "it rests on integrals in doubles")


def _between_fits(
    formula: Formula[Number], scope: Scope, first: Estimate, bits: int, deadline: float
) -> Estimate:
    """A fit is moved up or down by its error bound, according to the parity of the bits."""
    try:
        second = scope.run(formula, bits + 1, deadline).value
    except UnresolvedError as error:
        return Estimate(arb.nan(), first.unproved, str(error))
    values = first.value, second
    if not any(isinstance(value, arb) for value in values) and first.value == second:
        return first
    with LOCK, ctx.workprec(bits):
        one, other = map(arb, values)
        mean = (one + other) / 2
        value = mean + arb(0, (abs(one.mid() - other.mid()) + abs(mean) * _SUM_ERROR).upper())
        found = _by_cubature(Estimate(value, first.unproved))
        if one * other > 0 and value.rad() > _VANISHING:
            return found._replace(obstacle="it changes with the error of a fitted function")
        return found


def _over_scramblings(
    formula: Formula[Number], scope: Scope, first: Estimate, bits: int, deadline: float
) -> Estimate:
    """The mean over independent scramblings of the points, with a 99% interval for it."""
    try:  # Each precision has a scrambling of its own.
        others = [scope.run(formula, bits + k, deadline).value for k in range(1, _SCRAMBLINGS)]
    except UnresolvedError as error:
        return Estimate(arb.nan(), first.unproved, str(error))
    values = [first.value, *others]
    if not any(isinstance(value, arb) for value in values) and len(set(map(str, values))) == 1:
        return first
    centres = [arb(value).mid() for value in values]
    mean = sum(centres, arb(0)) / _SCRAMBLINGS
    variance = sum(((x - mean) * (x - mean) for x in centres), arb(0)).upper() / (_SCRAMBLINGS - 1)
    radius = _STUDENT_99 * (variance / _SCRAMBLINGS).sqrt() + abs(mean) * _SUM_ERROR
    ball = arb(mean.mid(), radius.upper())
    return Estimate(ball, first.unproved, "it rests on quasi-random points")
