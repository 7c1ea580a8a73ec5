"""A product of very many factors, such as a likelihood, as the exponential of one function.

Close to points that have been visited that function is a Taylor polynomial with a Cauchy bound on
the rest, so an integral pays for the terms a few times and not at every node.
"""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from flint import acb, arb, arb_poly, ctx

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import SERIES_LIMIT, Real, plus_or_minus, power_of_two
from symrob.calculus.ball.expressions.evaluation import evaluator, series, value_at
from symrob.calculus.ball.expressions.powers import erfc_complement, log_of_size
from symrob.calculus.ball.expressions.primitives import Primitive
from symrob.calculus.ball.expressions.smooth import Smooth, Term, X, constant, exp, total
from symrob.calculus.ball.germs import Germ, NoExpansionError
from symrob.calculus.ball.roots import stretches

_FEW = 24  # So many factors can still be multiplied out, where that is better.
_LONG = 12  # A sum of fewer terms is as quick to evaluate as its series.
_MISSES_BEFORE_EXPANDING = 10  # A series is dear, so it waits until a place is in demand.
_NARROW_BITS = 30  # A ball that is known so well is a node, and not a box to be bounded.
_LEAST_BITS = 140  # serves both runs of an estimate to 15 digits
_MAX_REMEMBERED = 5000  # values, which keeps them to a few megabytes


def gathered(forms: list[Smooth], lower: Real, upper: Real) -> list[Smooth]:
    """The same product, with all factors that do not vanish joined in one exponential."""
    inside, kept, turn = balls.between(lower, upper), [], 1
    logarithms: list[Term] = []
    for form in map(erfc_complement, forms):
        balls.check_time()
        first, *others = stretches(form, lower, upper)
        if others or not first.sign or (len(forms) <= _FEW and _is_better_kept(form, lower, upper)):
            kept.append(form)
        else:
            logarithms += log_of_size(form, inside, in_long_product=True).terms
            turn *= first.sign
    exponent = total(logarithms)
    if sum(not term.form.is_constant for term in exponent.terms) > _LONG:
        long_sum = LongSum(exponent)
        long_sum.taylor(inside, 1)  # records any unproved step, which remembered values would hide
        exponent = long_sum(X)
    return [*kept, constant(turn) * exp(exponent)]


def _is_better_kept(form: Smooth, *ends: Real) -> bool:
    """Polynomials multiply exactly, and the logarithm of what vanishes at an end is singular."""
    if form.poly is not None:
        return True
    return any(arb(value_at(form, x)).contains(0) for x in ends if not balls.is_infinite(x))


class _Disc(NamedTuple):
    """The function is at most `bound` within `radius` of the centre, and has this series there."""

    centre: arb
    radius: arb
    bound: arb
    poly: arb_poly
    bits: int


class LongSum(Primitive):
    def __init__(self, f: Smooth) -> None:
        self._f = self.written_out = f
        self._discs: list[_Disc] = []
        self._misses: deque[arb] = deque(maxlen=4 * _MISSES_BEFORE_EXPANDING)
        self._known: dict[Hashable, list[arb | acb]] = {}

    def germ(self, z: Germ, order: int) -> Germ:
        raise NoExpansionError

    def _disc_for(self, z: arb | acb, bits: int, create: bool) -> _Disc | None:
        """A disc well inside which the ball lies, for an accuracy of `bits`.

        Only an integral's nodes come often enough to `create` a new one.
        """
        reach = _reach(bits)
        for disc in reversed(self._discs):
            if disc.bits >= bits and abs(z - disc.centre) < reach * disc.radius:
                return disc
        if not create:
            return None
        x = acb(z).real.mid()
        self._misses.append(x)
        near = self._discs[-1].radius if self._discs else abs(x) / 2 + 0.1
        if sum(abs(x - other) < near for other in self._misses) < _MISSES_BEFORE_EXPANDING:
            return None
        self._misses.clear()
        with ctx.workprec(max(ctx.prec, _LEAST_BITS)):
            return self._expanded(x, abs(z - x))

    def _expanded(self, x: arb, spread: arb) -> _Disc | None:
        """Centres lie on a grid, so that neighbouring discs overlap little."""
        reach = _reach(ctx.prec)
        radius = 2 * self._discs[-1].radius if self._discs else (abs(x) + 1).upper()
        while radius * reach > 16 * spread and radius > power_of_two(-ctx.prec):
            step = (1.8 * reach * radius).mid()
            centre, around = ((x / step + 0.5).mid().floor() * step).mid(), plus_or_minus(radius)
            bound = self._directly(acb(centre + around, around), 1)[0].abs_upper()
            if bound.is_finite():
                poly = arb_poly(series(self._f, centre, SERIES_LIMIT).coeffs())
                self._discs.append(_Disc(centre, radius, bound, poly, ctx.prec))
                return self._discs[-1]
            radius = (radius * 0.75).mid()
        return None

    def _directly(self, x: arb | acb, count: int) -> list[arb | acb]:
        """Term by term. Different functions of the sum are often asked about at the same balls."""
        balls.check_time()
        narrow = x.rel_one_accuracy_bits() > _NARROW_BITS
        bits = balls.whole_limbs(max(ctx.prec, _LEAST_BITS) if narrow else 1)
        parts = (x.real, x.imag) if isinstance(x, acb) else (x,)
        key = count, bits, *map(balls.exact_key, parts)
        if key not in self._known:
            if len(self._known) > _MAX_REMEMBERED:
                self._known.clear()
            with ctx.workprec(bits):
                if count == 1:
                    self._known[key] = [evaluator(self._f, type(x), often=True)(x)]
                else:
                    found = series(self._f, x, count)
                    self._known[key] = [found[k] for k in range(count)]
        return self._known[key]

    def continued(self, z: acb) -> acb:
        narrow = z.rel_one_accuracy_bits() > _NARROW_BITS
        disc = self._disc_for(z, ctx.prec * narrow, create=narrow)
        if disc is None:
            return self._directly(z if narrow else acb(_snapped(z.real), _snapped(z.imag)), 1)[0]
        centre, radius, bound, poly, _ = disc
        rest = plus_or_minus(2 * bound * (abs(z - centre).upper() / radius) ** SERIES_LIMIT)
        if narrow:
            return poly(z.real - centre if z.imag.is_zero() else z - centre) + acb(rest, rest)
        middle = z.mid().real
        return poly(arb_poly([middle - centre, 1]))(z - middle) + acb(rest, rest)

    def taylor(self, x: arb, count: int) -> list[arb]:
        if not x.is_finite():
            return [balls.NAN] * count
        narrow = x.rel_one_accuracy_bits() > _NARROW_BITS
        disc = self._disc_for(x, ctx.prec * narrow, create=False)
        if disc is None:
            return self._directly(x, count)
        centre, radius, bound, poly, _ = disc
        if narrow and count == 1:
            local = [poly(x - centre)]
        else:
            local = poly(arb_poly([x.mid() - centre, 1]))(arb_poly([x - x.mid(), 1]))
        # The rest is bounded on a circle around x that stays within half of the disc's radius.
        circle = abs(x - centre).upper() + radius / 64
        rest = 2 * bound * (circle / radius) ** SERIES_LIMIT
        return [local[k] + plus_or_minus(rest * (64 / radius) ** k) for k in range(count)]


def _snapped(x: arb) -> arb:
    """A ball around x with ends on a coarse grid, where other integrals are likely to ask too."""
    if x.is_exact() or not x.is_finite():
        return x
    mantissa, exponent = x.rad().man_exp()
    step = power_of_two(int(exponent) + mantissa.bit_length() - 2)
    lower, upper = (x.lower() / step).floor(), (x.upper() / step).ceil()
    return (lower * step).union(upper * step)


def _reach(bits: int) -> float:
    """The share of a disc's radius within which its series has this accuracy."""
    return float(2.0 ** -max((bits + 8) / SERIES_LIMIT, 1.2))
