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

    @property
    def digits(self) -> float:
        if not isinstance(self.value, arb):
            return math.inf
        return max(self.value.rel_accuracy_bits() - 3, 0) * math.log10(2)

    @property
    def is_bound(self) -> bool:
        """Whether it could not be told from 0, so that only a bound on its size is known."""
        return isinstance(self.value, arb) and self.value.contains(0) and not self.value.is_zero()


def estimate(formula: Formula[Number], scope: Scope, digits: int, fresh: bool = False) -> Estimate:
    """The value to `digits` digits, or a bound if it vanishes to far more than that."""
    earlier: Number = None
    best, reason, radii = None, "its terms cancel, or an integral converges too slowly", []
    deadline = deadline_for(digits)
    for bits in precisions(digits):
        try:
            value, route = scope.run(formula, bits, fresh, deadline)
        except UnresolvedError as error:
            reason = str(error)
            continue
        found = Estimate(fmpq(value) if isinstance(value, int) else value, frozenset(route.doubts))
        ball = arb(found.value)
        if found.doubts:
            agreed, earlier = _agreed(found, earlier, bits), found.value
            if agreed is None:
                continue
            found = agreed
        if found.digits >= digits:
            return found
        best = found
        radii.append(ball.rad())
        if len(radii) > 1 and not radii[-1] * 2**16 < radii[-2]:
            break
    else:
        if best is not None and best.is_bound and ball.contains(0) and len(radii) > 1:
            return best
    reached = int(best.digits) if best else 0
    raise PrecisionError(
        f"Only {reached} of {digits} digits were reached, because {reason}. "
        + ("Ask for fewer digits." if reached else "Try a bounded domain or a simpler form."),
        reached,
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
        return Estimate(value + arb(0, abs(value.mid() - before.mid()).upper()), found.doubts)
