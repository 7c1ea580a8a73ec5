"""Getting a formula's value to a number of digits: by proof, or by two runs that agree."""

import math
from typing import NamedTuple

from flint import arb, ctx, fmpq

from symrob.calculus.numeric.balls import LOCK, UnresolvedError, is_infinite
from symrob.calculus.route import Formula, Number
from symrob.calculus.scope import Scope, deadline_for, precisions
from symrob.errors import PrecisionError


class Estimate(NamedTuple):
    """A value as an exact rational, an infinity or a ball. `doubts` are its unproved steps."""

    value: Number
    doubts: frozenset[str]
    obstacle: str = ""  # why it has fewer digits than were asked for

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
        return vague and self.value.contains(0) and not self.obstacle


def estimate(formula: Formula[Number], scope: Scope, digits: int, fresh: bool = False) -> Estimate:
    """The value to `digits` digits, a bound if it vanishes to far more, or as much as was had."""
    earlier: Number = None
    best, radius = Estimate(arb.nan(), frozenset()), arb.pos_inf()
    reason = "its terms cancel, or its error bound does not shrink"
    deadline = deadline_for(digits)
    for bits in precisions(digits):
        try:
            value, route = scope.run(formula, bits, fresh, deadline)
        except UnresolvedError as error:
            reason = str(error)
            continue
        found = Estimate(fmpq(value) if isinstance(value, int) else value, frozenset(route.doubts))
        ball = arb(found.value)
        agreed, earlier = _agreed(found, earlier, bits) if found.doubts else found, found.value
        if agreed is not None and agreed.digits >= digits:
            return agreed
        best = agreed or best
        # More precision is no help against an error that does not come from rounding.
        if radius.is_finite() and radius > 0 and not ball.rad() * 2**16 < radius:
            break
        radius = ball.rad()
    else:
        if best.is_bound and arb(best.value).is_finite() and arb(earlier).contains(0):
            return best
    return best._replace(obstacle=reason)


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
        return Estimate(value + arb(0, abs(value.mid() - before.mid()).upper()), found.doubts)
