"""A sum of very many terms, such as a log-likelihood, as one primitive function.

Close to points that have been visited it is a Taylor polynomial with a Cauchy bound on the rest,
so an integral pays for the terms a few times and not at every node.
"""

from typing import Any

from flint import acb, arb, arb_poly, ctx

from symrob.calculus.numeric.balls import SERIES_LIMIT, check_time, plus_or_minus, power_of_two
from symrob.calculus.numeric.evaluation import evaluator, series
from symrob.calculus.numeric.primitives import Primitive, coefficients_of
from symrob.calculus.numeric.smooth import Smooth, X, call

LONG = 24

_VISITS_BEFORE_EXPANDING = 6


def as_one_function(f: Smooth) -> Smooth:
    expansions = _Expansions(f)
    return call(Primitive("sum", expansions.taylor, expansions.continued, f), X)


class _Expansions:
    def __init__(self, f: Smooth) -> None:
        self._f = f
        self._discs: list[tuple[arb, arb, arb, arb_poly, int]] = []
        self._visits: dict[Any, int] = {}

    def _disc_for(self, z: Any, bits: int, create: bool) -> tuple[arb, arb, arb, arb_poly] | None:
        """(centre, radius, bound, polynomial) for a disc well inside which the ball lies.

        `bits` is the accuracy that is wanted. Only an integral's nodes come often enough to
        `create` a new disc.
        """
        reach = 2.0 ** -max(bits / SERIES_LIMIT * 1.1, 1.5)
        for centre, radius, bound, poly, known_bits in reversed(self._discs):
            if known_bits >= ctx.prec and abs(z - centre) < reach * radius:
                return centre, radius, bound, poly
        if not create:
            return None
        centre = acb(z).real.mid()
        key = round(float(centre.asinh()) * 4)
        self._visits[key] = self._visits.get(key, 0) + 1
        if self._visits[key] < _VISITS_BEFORE_EXPANDING:
            return None
        self._visits[key] = 0
        radius = (abs(centre) + 1).upper()
        while radius * reach > abs(z - centre) and radius > power_of_two(-ctx.prec):
            check_time()
            around = plus_or_minus(radius)
            bound = evaluator(self._f, acb)(acb(centre + around, around)).abs_upper()
            if bound.is_finite():
                poly = arb_poly(series(self._f, centre, SERIES_LIMIT).coeffs())
                self._discs.append((centre, radius, bound, poly, ctx.prec))
                return centre, radius, bound, poly
            radius = radius / 2
        return None

    def continued(self, z: acb) -> acb:
        check_time()
        narrow = z.rel_one_accuracy_bits() > 30
        disc = self._disc_for(z, ctx.prec * narrow, create=narrow)
        if disc is None:
            return evaluator(self._f, acb, often=True)(z)
        centre, radius, bound, poly = disc
        rest = plus_or_minus(2 * bound * (abs(z - centre).upper() / radius) ** SERIES_LIMIT)
        if narrow:
            return poly(z - centre) + acb(rest, rest)
        middle = z.mid().real
        return poly(arb_poly([middle - centre, 1]))(z - middle) + acb(rest, rest)

    def taylor(self, x: arb, count: int) -> list[arb]:
        check_time()
        bits = (ctx.prec + 4 * count) * (x.rel_one_accuracy_bits() > 30)
        disc = self._disc_for(x, bits, create=False)
        if disc is None and count == 1:
            return [evaluator(self._f, arb)(x)]
        if disc is None:
            return coefficients_of(series(self._f, x, count), count)
        centre, radius, bound, poly = disc
        local = poly(arb_poly([x.mid() - centre, 1]))(arb_poly([x - x.mid(), 1]))
        # The rest is bounded on a circle around x that stays within half of the disc's radius.
        circle = abs(x - centre).upper() + radius / 64
        rest = 2 * bound * (circle / radius) ** SERIES_LIMIT
        return [local[k] + plus_or_minus(rest * (64 / radius) ** k) for k in range(count)]
