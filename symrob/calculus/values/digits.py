"""Getting a formula's value to a number of digits: by proof, or by two runs that agree."""

import math
from typing import NamedTuple

from flint import arb, ctx, fmpq

from symrob.calculus.ball.balls import LOCK, is_infinite
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Formula, UnresolvedError
from symrob.calculus.values.scope import Scope, deadline_for, precisions
from symrob.errors import PrecisionError

_REPLICATES = 6
_STUDENT_99 = 4.04  # with five degrees of freedom


class Estimate(NamedTuple):
    """A value as an exact rational, an infinity or a ball. It rests on the `unproved` steps."""

    value: Number
    unproved: frozenset[Unproved]
    obstacle: str = ""  # why it has fewer digits than were asked for
    is_inherited: bool = False  # whether those steps were all taken for other results

    def require(self, digits: int) -> "Estimate":
        if self.digits >= digits or self.is_bound:
            return self
        reached = int(self.digits)
        remedy = "Ask for fewer digits." if reached else "Try a bounded domain or a simpler form."
        raise PrecisionError(
            f"Only {reached} of {digits} digits were reached, because {self.obstacle}. {remedy}",
            reached,
        )

    @property
    def digits(self) -> float:
        if not isinstance(self.value, arb):
            return math.inf
        return max(self.value.rel_accuracy_bits() - 3, 0) * math.log10(2)

    @property
    def is_bound(self) -> bool:
        """Whether it could not be told from 0, so that only a bound on its size is known."""
        vague = isinstance(self.value, arb) and not self.value.is_zero()
        return vague and self.value.contains(0) and not self.obstacle  # type: ignore[attr-defined]


def estimate(formula: Formula[Number], scope: Scope, digits: int, fresh: bool = False) -> Estimate:
    """The value to `digits` digits, a bound if it vanishes to far more, or as much as was had."""
    earlier: Number = None  # type: ignore[assignment]
    best, last = Estimate(arb.nan(), frozenset()), arb.nan()
    reason = "its terms cancel, or its error bound does not shrink"
    deadline, is_inherited, words = deadline_for(digits), True, -1
    for bits in precisions(digits):
        try:
            value, own, inherited = scope.run(formula, bits, fresh, deadline)
        except UnresolvedError as error:
            reason = str(error)
            continue
        is_inherited &= not own
        found = Estimate(fmpq(value) if isinstance(value, int) else value, own | inherited)
        if scope.reach.in_doubles:
            return _in_doubles(found.value)
        if Unproved.QUASI_RANDOM in found.unproved:
            return _replicated(formula, scope, found, bits, deadline)
        ball = arb(found.value)
        agreed, earlier = _agreed(found, earlier, bits) if found.unproved else found, found.value
        if agreed is not None and agreed.digits >= digits:
            return agreed._replace(is_inherited=is_inherited)
        best = agreed or best
        # More precision is no help against an error that does not come from rounding.
        stalled = last.is_finite() and last.rad() > 0 and not ball.rad() * 2**16 < last.rad()
        # Forms are evaluated in whole words, so within one word nothing can improve.
        if stalled and ball.overlaps(last) and bits // 64 != words:
            break
        last, words = ball, bits // 64
    else:
        if best.is_bound and arb(best.value).is_finite() and arb(earlier).contains(0):
            return best
    return best._replace(obstacle=reason)


def _in_doubles(value: Number) -> Estimate:
    reason = "it was computed in doubles"
    if isinstance(value, arb):
        value = arb(value.mid(), abs(value.mid()) * 2.0**-56)
    return Estimate(value, frozenset({Unproved.DOUBLES}), reason)


def _replicated(
    formula: Formula[Number], scope: Scope, first: Estimate, bits: int, deadline: float
) -> Estimate:
    """The mean over independent scramblings of the points, with a 99% interval for it."""
    try:
        values = [
            first.value,
            *(scope.run(formula, bits + k, deadline=deadline).value for k in range(1, _REPLICATES)),
        ]
    except UnresolvedError as error:
        return Estimate(arb.nan(), first.unproved, str(error))
    if not any(isinstance(value, arb) for value in values) and len(set(map(str, values))) == 1:
        return first
    centres = [arb(value).mid() for value in values]
    mean = sum(centres, arb(0)) / _REPLICATES
    variance = sum(((x - mean) * (x - mean) for x in centres), arb(0)).upper() / (_REPLICATES - 1)
    radius = _STUDENT_99 * (variance / _REPLICATES).sqrt() + abs(mean) * 1e-11
    return Estimate(
        arb(mean.mid(), radius.upper()), first.unproved, "it rests on quasi-random points"
    )


def _agreed(found: Estimate, earlier: Number, bits: int) -> Estimate | None:
    """What two unproved runs have in common."""
    if earlier is None:
        return None
    if found.value is earlier or (
        is_infinite(found.value) == is_infinite(earlier) and found.value == earlier
    ):
        return found
    if is_infinite(found.value) or is_infinite(earlier):
        return None
    with LOCK, ctx.workprec(bits):
        value, before = arb(found.value), arb(earlier)
        return Estimate(value + arb(0, abs(value.mid() - before.mid()).upper()), found.unproved)
