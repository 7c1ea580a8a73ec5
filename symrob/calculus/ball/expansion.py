"""The germ of a `Smooth` at an end of its piece."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from flint import arb, arb_poly, fmpq, fmpq_poly

from symrob.calculus.ball.balls import Real, exact_key, is_infinite, is_one, power_of_two
from symrob.calculus.ball.expressions.evaluation import constant_value
from symrob.calculus.ball.expressions.interpretation import Interpretation
from symrob.calculus.ball.expressions.powers import logarithm_of
from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import Power, Smooth, Term
from symrob.calculus.ball.germs import UNIT, Germ, Scale
from symrob.calculus.route import UnresolvedError

_LEAST_START = 4  # A scale is bounded only beyond e, where log log y is positive.
_ORDINARY_OCTAVES = 4  # Lengths between 1/16 and 16 need no unit of their own.


class End(NamedTuple):
    """An end of a piece, which reaches from `point` to `other`, on the side `inward` (1 or -1).

    The end is reached as y -> oo, along x = point + inward / y, or x = ±unit y if it is infinite.
    """

    point: Real
    other: Real
    inward: int
    unit: Real = 1

    @classmethod
    def both(cls, f: Smooth, lower: Real, upper: Real) -> tuple[End, End]:
        """With a unit that suits f, so that a problem in microns is as easy as one in metres."""
        unit = f.once(_unit) if is_infinite(lower) or is_infinite(upper) else 1
        return cls(lower, upper, 1, unit), cls(upper, lower, -1, unit)

    @property
    def key(self) -> Hashable:
        """The same for every piece with this end."""
        return exact_key(self.point), self.inward, self.unit if is_infinite(self.point) else 1

    @property
    def first_start(self) -> arb:
        """A power of two whose position is well inside the piece."""
        least = arb(_LEAST_START)
        if not is_infinite(self.other):
            margin = 1.25 if is_infinite(self.point) else 4
            least = least.max(abs(self.distance(self.other)) * margin)
        if not least.is_finite():
            raise UnresolvedError("two breakpoints lie too close together")
        mantissa, exponent = least.upper().man_exp()
        return power_of_two(int(exponent + (mantissa - 1).bit_length()))

    def position(self, y: arb) -> Real:
        if is_infinite(self.point):
            return -self.inward * self.unit * y
        if isinstance(self.point, fmpq) and self.point != 0:
            return self.point + self.inward / y.fmpq()
        return self.point + self.inward / y

    def distance(self, x: Real) -> arb:
        """The y that corresponds to x."""
        if is_infinite(self.point):
            return arb(-self.inward * x) / self.unit
        return 1 / arb(self.inward * (x - self.point))


def _unit(f: Smooth) -> Real:
    # Far roots must be passed. Slow decay need not be, as other factors may die first.
    longest = max(_log_lengths(f, with_rates=True), default=0)
    exponent = round(min(longest, max([0, *_log_lengths(f, with_rates=False)])))
    return fmpq(2) ** exponent if abs(exponent) > _ORDINARY_OCTAVES else 1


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
            elif isinstance(base, Call):
                if (whole := base.function.written_out) is not None:
                    yield whole.once(_log_length_of_sum)
                is_inner = base.function.has_scale and whole is None
                yield from _log_lengths(base.argument, with_rates, is_inner)


def _log_length_of_sum(f: Smooth) -> float:
    """Each term has a length of its own. A few that are very long are of little weight."""
    lengths = [max(_log_lengths(term.form, with_rates=True), default=0) for term in f.terms]
    return sorted(lengths)[len(lengths) * 3 // 4]


def expand(f: Smooth, end: End, start: arb, length: int, is_strict: bool = False) -> Germ:
    """The germ of f at `end`, for y >= start, with `length` terms."""
    return _Expansion(end, Germ(start, length, is_strict=is_strict)).smooth(f)


class _Expansion(Interpretation[Germ]):
    def __init__(self, end: End, zero: Germ) -> None:
        super().__init__()
        self._end, self._zero = end, zero

    def constant(self, f: Smooth) -> Germ:
        return self._zero.monomial(constant_value(f))

    def total(self, terms: list[Germ]) -> Germ:
        return terms[0] if len(terms) == 1 else self._zero.total(terms)

    def product(self, scale: arb, poly: fmpq_poly, factors: list[Germ], exponent: Smooth) -> Germ:
        coefficients = self._local(poly)
        if is_infinite(self._end.point):
            germ = self._zero.of([(Scale(power=poly.degree()), arb_poly(coefficients[::-1]))])
        else:
            germ = self._zero.of([(UNIT, arb_poly(coefficients))])
        for factor in factors:
            germ *= factor
        germ = germ if is_one(scale) else germ.scaled(scale)
        return self._times_exp(germ, exponent) if exponent.terms else germ

    def power(self, base: Germ, power: Power) -> Germ:
        return base**power

    def call(self, call: Call) -> Germ:
        if (form := self._far_form(call)) is not None:
            return self.smooth(form)
        return call.function.germ(self.smooth(call.argument), call.order)

    def _local(self, poly: fmpq_poly) -> list[Real]:
        """The coefficients in powers of y at an infinite end, and of 1/y at a finite one."""
        point, _, inward, unit = self._end
        if is_infinite(point):
            return poly(fmpq_poly([0, -inward * unit])).coeffs()
        if isinstance(point, fmpq):
            return poly(fmpq_poly([point, inward])).coeffs()
        return arb_poly(poly.coeffs())(arb_poly([point, inward])).coeffs()

    def _times_exp(self, germ: Germ, exponent: Smooth) -> Germ:
        # Powers and polynomials are taken exactly, so that equal rates of decay are seen to be so.
        rest, is_far, terms = [], is_infinite(self._end.point), list(exponent.terms)
        for term in (
            [part for whole in terms for part in self._unfolded(whole)] if is_far else terms
        ):
            if (base := logarithm_of(term)) and not arb(term.poly[0]).is_exact():
                germ *= self.smooth(base) ** term.poly[0]
                continue
            if term.factors or term.exponent.terms or not is_far:
                rest.append(term)
                continue
            first, *rates = map(fmpq, self._local(term.poly))
            growth = tuple((Scale(power=k), c) for k, c in enumerate(rates, 1) if c)
            germ = germ.scaled(arb(first).exp(), Scale(growth[::-1]))
        return germ * self.smooth(Smooth(tuple(rest))).exp() if rest else germ

    def _unfolded(self, term: Term) -> tuple[Term, ...]:
        """A multiple of a function with a far form, with its polynomial part in the open."""
        match list(term.factors.items()):
            case [(Call() as call, 1)] if (form := self._far_form(call)) is not None:
                return (term._replace(factors={}).form * form).terms
        return (term,)

    def _far_form(self, call: Call) -> Smooth | None:
        return call.function.far_form(call.argument, call.order, self.smooth)
