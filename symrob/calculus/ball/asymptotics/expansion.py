"""The germ of a `Smooth` at an end of its piece."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from flint import arb, arb_poly, fmpq, fmpq_poly

from symrob.calculus.ball.asymptotics.germs import Germ, NoExpansionError, TooEarlyError
from symrob.calculus.ball.asymptotics.scales import UNIT, Scale
from symrob.calculus.ball.balls import Number, is_infinite
from symrob.calculus.ball.expressions import primitives
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.log_tails import LOG_ERFC, SOFTPLUS, far_form
from symrob.calculus.ball.expressions.smooth import Base, Call, Smooth, Term, atom


class End(NamedTuple):
    """An end of a piece, which lies on the side `inward` (1 or -1) of `point`.

    The end is reached as y -> oo, along x = point + inward / y, or x = ±unit y if it is infinite.
    """

    point: Number
    inward: int
    unit: Number = 1

    @classmethod
    def of(cls, f: Smooth, point: Number, inward: int) -> "End":
        """With a unit that suits f, so that a problem in microns is as easy as one in metres."""
        if not is_infinite(point):
            return cls(point, inward)
        if "unit" not in f.cache:
            # Far roots must be passed. Slow decay need not be, as other factors may die first.
            longest = max(_log_lengths(f, with_rates=True), default=0)
            exponent = round(min(longest, max([0, *_log_lengths(f, with_rates=False)])))
            f.cache["unit"] = fmpq(2) ** exponent if abs(exponent) > 4 else 1
        return cls(point, inward, f.cache["unit"])

    def position(self, y: arb) -> Number:
        if is_infinite(self.point):
            return -self.inward * self.unit * y
        if isinstance(self.point, fmpq) and self.point != 0:
            return self.point + self.inward / y.fmpq()
        return self.point + self.inward / y

    def distance(self, x: Number) -> arb:
        """The y that corresponds to x."""
        if is_infinite(self.point):
            return arb(-self.inward * x) / self.unit
        return 1 / arb(self.inward * (x - self.point))


def _log_lengths(f: Smooth, with_rates: bool, inner: bool = False) -> Iterator[float]:
    """The binary logarithms of the distances from 0 within which f has features.

    They are its polynomials' roots, and `with_rates` where an `inner` one reaches 1.
    """
    for poly, factors, exponent in f.terms:
        if poly.degree() > 0:
            *lower, (degree, top) = (
                (k, c.p.bit_length() - c.q.bit_length()) for k, c in enumerate(poly.coeffs()) if c
            )
            lower += [(0, 0)] * (with_rates and inner and not factors)
            yield from ((size - top) / (degree - k) for k, size in lower)
        yield from _log_lengths(exponent, with_rates, inner=True)
        for base in factors:
            if isinstance(base, Smooth):
                yield from _log_lengths(base, with_rates)
            elif isinstance(base, Call) and base.function.written_out is not None:
                yield _log_length_of_sum(base.function.written_out)
                yield from _log_lengths(base.argument, with_rates)
            elif isinstance(base, Call):
                yield from _log_lengths(
                    base.argument, with_rates, base.function is not primitives.LOG
                )


def _log_length_of_sum(f: Smooth) -> float:
    """Each term has a length of its own. A few that are very long are of little weight."""
    if "length" not in f.cache:
        lengths = [
            max(_log_lengths(Smooth((term,)), with_rates=True), default=0) for term in f.terms
        ]
        f.cache["length"] = sorted(lengths)[len(lengths) * 3 // 4]
    length: float = f.cache["length"]
    return length


def expand(f: Smooth, end: End, start: arb, length: int) -> Germ:
    """The germ of f at `end`, for y >= start, with `length` terms."""
    return _Expander(end, Germ(start, length)).smooth(f)


class _Expander:
    def __init__(self, end: End, zero: Germ) -> None:
        self._end = end
        self._zero = zero

    def smooth(self, f: Smooth) -> Germ:
        if f.is_constant:
            return self._zero.monomial(constant_value(f))
        germs = [self._term(term) for term in f.terms]
        if len(germs) == 1:
            return germs[0]
        errors = [germ.error for germ in germs if germ.error]
        return self._zero.of([part for germ in germs for part in germ.parts], errors)

    def _term(self, term: Term) -> Germ:
        germ = self._polynomial(term.poly)
        for base, power in term.factors.items():
            if base.is_constant:
                germ = germ.scaled(constant_value(atom(base, power)))
            else:
                germ *= self._base(base) ** power
        return self._times_exp(germ, term.exponent) if term.exponent.terms else germ

    def _local(self, poly: fmpq_poly) -> list[Number]:
        """The coefficients in powers of y at an infinite end, and of 1/y at a finite one."""
        point, inward, unit = self._end
        if is_infinite(point):
            return list(poly(fmpq_poly([0, -inward * unit])).coeffs())
        if isinstance(point, fmpq):
            return list(poly(fmpq_poly([point, inward])).coeffs())
        return list(arb_poly(poly.coeffs())(arb_poly([point, inward])).coeffs())

    def _polynomial(self, poly: fmpq_poly) -> Germ:
        coefficients = self._local(poly)
        if is_infinite(self._end.point):
            return self._zero.of([(Scale(power=poly.degree()), arb_poly(coefficients[::-1]))])
        return self._zero.of([(UNIT, arb_poly(coefficients))])

    def _times_exp(self, germ: Germ, exponent: Smooth) -> Germ:
        if not is_infinite(self._end.point):
            return germ * self.smooth(exponent).exp()
        # A polynomial exponent is taken exactly, so that equal rates of decay are seen to be equal.
        rest = []
        for term in (part for whole in exponent.terms for part in self._unfolded(whole)):
            if term.factors or term.exponent.terms:
                rest.append(term)
                continue
            first, *rates = self._local(term.poly)
            growth = tuple((Scale(power=k), c) for k, c in enumerate(rates, 1) if c)
            germ = germ.scaled(arb(first).exp(), Scale(growth[::-1]))
        return germ * self.smooth(Smooth(tuple(rest))).exp() if rest else germ

    def _unfolded(self, term: Term) -> tuple[Term, ...]:
        """A multiple of softplus or log erfc, with its polynomial part brought into the open."""
        match list(term.factors.items()):
            case [(Call() as base, 1)] if (form := self._far_form(base)) is not None:
                return (Smooth((term._replace(factors={}),)) * form).terms
        return (term,)

    def _far_form(self, base: Call) -> Smooth | None:
        if base.function not in (SOFTPLUS, LOG_ERFC) or base.order > 1:
            return None
        if (argument := self.smooth(base.argument)).trend <= 0:
            return None
        if (side := argument.envelope[1]).contains(0):
            raise TooEarlyError
        return far_form(base, rightwards=bool(side > 0))

    def _base(self, base: Base) -> Germ:
        if isinstance(base, Smooth):
            return self.smooth(base)
        assert isinstance(base, Call)
        function, order = base.function, base.order
        if function is primitives.WAVE:
            return self._zero.bounded(arb(0, 1))
        if function.written_out is not None:
            raise NoExpansionError
        if (form := self._far_form(base)) is not None:
            return self.smooth(form)
        argument = self.smooth(base.argument)
        if function is primitives.LOG:
            return argument.log()
        if argument.trend > 0:
            return _at_infinity(base, argument)
        if function is primitives.LGAMMA and argument.trend < 0 and order < 2:
            shifted = argument + argument.monomial(1)
            pole = argument**-1 if order else argument.log()
            return shifted.apply(lambda x, n: function.coefficients(x, n, order)) + pole.scaled(-1)
        return argument.apply(lambda x, n: function.coefficients(x, n, order))


def _at_infinity(call: Call, z: Germ) -> Germ:
    function = call.function
    if function in (primitives.SIN, primitives.COS):
        return z.bounded(arb(0, 1))
    if function not in (primitives.ATAN, primitives.ERFCX, primitives.LGAMMA) or call.order > 1:
        raise NoExpansionError
    inverse = z**-1
    side = z.envelope[1]
    if side.contains(0):
        raise TooEarlyError
    if function is primitives.ATAN:
        right_angle = z.monomial(arb.pi() / (2 if side > 0 else -2))
        return right_angle + inverse.apply(function.taylor).scaled(-1)
    if side < 0:
        raise NoExpansionError
    steps = range(z.length // 2 + 2)
    if function is primitives.ERFCX:
        root = arb.pi().sqrt()
        terms = [(-1) ** j * arb(math.perm(2 * j, j)) / (4**j * root) for j in steps]
        return _odd_series(terms, inverse, call.order)
    terms = [arb.bernoulli(2 * j + 2) / ((2 * j + 2) * (2 * j + 1)) for j in steps]
    if call.order:
        head = z.log() + inverse.scaled(-0.5)
    else:
        head = (z + z.monomial(-0.5)) * z.log() + z.scaled(-1)
        head += z.monomial((2 * arb.pi()).log() / 2)
    return head + _odd_series(terms, inverse, call.order)


def _odd_series(terms: list[arb], inverse: Germ, order: int) -> Germ:
    """The sum of terms[j] / z^(2j + 1), or its derivative.

    For erfcx and for Stirling's series the remainder lies between 0 and the first term left out.
    """
    if order:
        terms = [-(2 * j + 1) * term for j, term in enumerate(terms)]
    square = inverse * inverse
    result = inverse.bounded(terms[-1] * arb(0.5, 0.5))
    for term in reversed(terms[:-1]):
        result = result * square + inverse.monomial(term)
    return result * (square if order else inverse)
