"""A normal form for a function of x that is analytic on one piece of the line.

A `Smooth` is a sum of terms, polynomial * product of powers * exp(Smooth), with exact rational
coefficients. Like terms are collected, so a plateau is recognised as one and a difference does
not cancel numerically. Everything steep lives in the exponent, where it can be bounded tightly.
It takes microseconds to build where a SymPy expression takes milliseconds.
"""

from collections.abc import Callable, Hashable, Iterable
from enum import Flag, auto
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

from flint import acb, arb, ctx, fmpq, fmpq_poly

from symrob.calculus.antiderivatives import polynomial_times_exponential
from symrob.calculus.ball.balls import Real, whole_limbs

type Power = int | fmpq  # never an fmpq that is whole

# Multiplying out lets like terms cancel exactly. These limits keep the result small.
_MAX_DEGREE = 24  # Beyond it, an expanded polynomial loses too many bits on a ball.
_MAX_EXPANDED_POWER = 4
_MAX_EXPANDED_TERMS = 16
_MAX_MERGES = 4  # Only the latest few are tried, so a long sum of fractions takes linear time.
_UNIT = fmpq_poly([1])


class Waves(Flag):
    """The ways in which a function may oscillate as its argument grows."""

    NONE = 0
    STEADY = auto()  # like sin
    FADING = auto()  # like a Bessel function
    UNKNOWN = auto()  # Only bounds are known for it.


class Base:
    """What a term raises to a power: a `Smooth`, a `Constant` or a `Call`.

    The defaults are those of a constant.
    """

    poly: fmpq_poly | None = None  # itself, if it is a polynomial

    @property
    def is_constant(self) -> bool:
        return True

    @property
    def waves(self) -> Waves:
        return Waves.NONE

    @property
    def sign(self) -> int:
        """The sign that it has whatever x is, if that is plain, and otherwise 0."""
        return 0

    @property
    def form(self) -> Smooth:
        return atom(self)

    @property
    def derivative(self) -> Smooth:
        return ZERO

    def ball(self) -> arb:
        """Its value, if it is constant."""
        raise NotImplementedError

    def composed_power(self, inner: Smooth, power: Power) -> Smooth:
        """This function of `inner`, to a power."""
        return atom(self, power)


class Constant(Base):
    """A number that was itself computed, such as a root."""

    def __init__(self, value: arb) -> None:
        self._value = value

    def ball(self) -> arb:
        return self._value


class Term(NamedTuple):
    """poly * product of base**power * exp(exponent). Bases of fractional powers are positive."""

    poly: fmpq_poly
    factors: dict[Base, Power]
    exponent: Smooth

    @property
    def prefactor(self) -> Smooth:
        """The term without its exponential."""
        return Term(self.poly, self.factors, ZERO).form

    @property
    def form(self) -> Smooth:
        return Smooth((self,))

    def constant_factor(self) -> arb:
        """The product of its constant factors, apart from its polynomial."""
        constants = [pair for pair in self.factors.items() if pair[0].is_constant]
        has_exponential = self.exponent.terms and self.exponent.is_constant
        if not (constants or has_exponential):
            return arb(1)
        with ctx.workprec(whole_limbs(ctx.prec)):
            scale = self.exponent.ball().exp() if has_exponential else arb(1)
            for base, power in constants:
                scale *= _raised(base.ball(), power)
        return scale


class Smooth(Base):
    """An immutable sum of terms."""

    def __init__(self, terms: tuple[Term, ...]) -> None:
        self.terms = terms
        self._memo: dict[object, Any] = {}  # Each entry has the type that its `compute` gives.
        plain = len(terms) == 1 and not terms[0].factors and not terms[0].exponent.terms
        self.poly = terms[0].poly if plain else None if terms else fmpq_poly()

    def once[*Arguments, T](
        self, compute: Callable[[Smooth, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """compute(self, *arguments), remembered for as long as this function lives."""
        if (found := self._memo.get((compute, arguments))) is None:
            found = self._memo[compute, arguments] = compute(self, *arguments)
        return found

    @cached_property
    def _key(self) -> frozenset[Hashable]:
        return frozenset(
            (*map(int, poly.numer().coeffs()), int(poly.denom()), frozenset(factors.items()), power)
            for poly, factors, power in self.terms
        )

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Smooth) and self._key == other._key)

    @cached_property
    def is_constant(self) -> bool:
        return all(
            poly.degree() < 1 and exponent.is_constant and all(b.is_constant for b in factors)
            for poly, factors, exponent in self.terms
        )

    @cached_property
    def by_growth(self) -> list[tuple[Smooth, Smooth]]:
        """(factor, exponent) pairs that sum to it. No two exponents differ by a constant."""
        groups: dict[Smooth, tuple[list[Term], Smooth]] = {}
        for poly, factors, exponent in self.terms:
            terms, first = groups.setdefault(exponent.derivative, ([], exponent))
            terms.append(Term(poly, factors, exponent - first))
        return [(Smooth(tuple(terms)), exponent) for terms, exponent in groups.values()]

    @cached_property
    def waves(self) -> Waves:
        bases = (base for _, factors, exponent in self.terms for base in (exponent, *factors))
        return reduce(or_, {base.waves for base in bases}, Waves.NONE)

    @property
    def form(self) -> Smooth:
        return self

    def ball(self) -> arb:
        return sum((term.constant_factor() * term.poly[0] for term in self.terms), arb(0))

    def __neg__(self) -> Smooth:
        return Smooth(tuple(Term(-poly, factors, power) for poly, factors, power in self.terms))

    def __add__(self, other: Smooth) -> Smooth:
        if not other.terms:
            return self
        if not self.terms:
            return other
        if self.poly is not None and other.poly is not None:
            return polynomial(self.poly + other.poly)
        return total((*self.terms, *other.terms))

    def __sub__(self, other: Smooth) -> Smooth:
        return self + -other

    def __mul__(self, other: Smooth) -> Smooth:
        few, many = sorted((self, other), key=lambda factor: len(factor.terms))
        if len(few.terms) > 1 and len(few.terms) * len(many.terms) > _MAX_EXPANDED_TERMS:
            few = atom(few)
        products = [_multiply(s, t) for s in few.terms for t in many.terms]
        return total(products) if len(few.terms) > 1 else Smooth(tuple(products))

    def __pow__(self, power: int) -> Smooth:
        """A whole power. If it is negative, this function must have no zero on the piece."""
        if power == 0:
            return ONE
        if power > 0 and (power == 1 or not self.terms):
            return self
        if not self.terms:
            raise ZeroDivisionError
        if 0 < power <= _MAX_EXPANDED_POWER and len(self.terms) ** power <= _MAX_EXPANDED_TERMS:
            return self * self ** (power - 1)
        scale, factors, exponent = self.factored()
        raised = {base: inner * power for base, inner in factors.items()}
        return term(fmpq_poly([scale**power]), raised, exponent * constant(power))

    def factored(self) -> tuple[fmpq, dict[Base, Power], Smooth]:
        """(c, {base: power}, exponent), with polynomials split into irreducible bases."""
        if len(self.terms) > 1:
            return fmpq(1), {self: 1}, ZERO
        poly, factors, exponent = self.terms[0]
        scale, irreducibles = poly.factor()
        found: dict[Base, Power] = {polynomial(base): int(power) for base, power in irreducibles}
        return scale, _join(factors, found), exponent

    @cached_property
    def derivative(self) -> Smooth:
        if self.poly is not None:
            return polynomial(self.poly.derivative())
        parts: list[Term] = []
        for poly, factors, exponent in self.terms:
            if poly.degree() > 0:
                parts.append(Term(poly.derivative(), factors, exponent))
            same = Term(poly, factors, exponent)
            parts += [_multiply(same, t) for t in exponent.derivative.terms]
            for base, power in factors.items():
                if not base.is_constant:
                    lowered = Term(poly * power, _join(factors, {base: -1}), exponent)
                    parts += [_multiply(lowered, t) for t in base.derivative.terms]
        return total(parts)

    @cached_property
    def antiderivative(self) -> Smooth | None:
        """A function whose derivative it is, if each term is a polynomial times exp(a x + b)."""
        parts = []
        for poly, factors, exponent in self.terms:
            rate = exponent.derivative.poly
            if rate is None or rate.degree() > 0 or not all(b.is_constant for b in factors):
                return None
            if rate.is_zero():
                found = poly.integral()
            else:
                found = fmpq_poly(polynomial_times_exponential(poly.coeffs(), rate[0]))
            parts.append(Term(found, factors, exponent))
        return Smooth(tuple(parts))

    def compose(self, inner: Smooth) -> Smooth:
        """This function of `inner`."""
        if self.poly is not None:
            return _compose_polynomial(self.poly, inner)
        if self.is_constant:
            return self
        parts: list[Term] = []
        for poly, factors, exponent in self.terms:
            part = _compose_polynomial(poly, inner) * exp(exponent.compose(inner))
            for base, power in factors.items():
                part *= atom(base, power) if base.is_constant else base.composed_power(inner, power)
            parts += part.terms
        return total(parts)

    def composed_power(self, inner: Smooth, power: Power) -> Smooth:
        moved = self.compose(inner)
        if not moved.terms:
            return moved ** (1 if power > 0 else -1)
        return term(_UNIT, {moved: power}, ZERO)


ZERO = Smooth(())
ONE = Smooth((Term(_UNIT, {}, ZERO),))
X = Smooth((Term(fmpq_poly([0, 1]), {}, ZERO),))


def polynomial(poly: fmpq_poly) -> Smooth:
    return ZERO if poly.is_zero() else Smooth((Term(poly, {}, ZERO),))


def constant(value: Real) -> Smooth:
    if isinstance(value, arb):
        return ZERO if value.is_zero() else atom(Constant(value))
    return polynomial(fmpq_poly([value]))


def atom(base: Base, power: Power = 1) -> Smooth:
    """base**power, left as it stands."""
    return Smooth((Term(_UNIT, {base: power}, ZERO),))


def exp(exponent: Smooth) -> Smooth:
    return Smooth((Term(_UNIT, {}, exponent),))


def term(poly: fmpq_poly, factors: dict[Base, Power], exponent: Smooth) -> Smooth:
    return Smooth((_fold(poly, factors, exponent),))


def total(terms: Iterable[Term]) -> Smooth:
    """The sum, with like terms collected."""
    groups: dict[Hashable, list[Term]] = {}
    for new in terms:
        group = groups.setdefault((new.exponent, _irrational_part(new.factors)), [])
        for index in range(max(len(group) - _MAX_MERGES, 0), len(group)):
            if (merged := _merge(group[index], new)) is not None:
                group[index] = merged
                break
        else:
            group.append(new)
    return Smooth(tuple(t for group in groups.values() for t in group if not t.poly.is_zero()))


def whole(power: Power) -> Power:
    return int(power) if isinstance(power, fmpq) and power.q == 1 else power


def _raised(value: arb, power: Power) -> arb:
    if isinstance(power, int):
        # flint's real power is nan on a ball that holds 0.
        return value if power == 1 else (acb(value) ** power).real
    return value.sqrt() if 2 * power == 1 else (value.log() * power).exp()


def _irrational_part(factors: dict[Base, Power]) -> frozenset[Hashable]:
    """What is left of the factors apart from a rational function."""
    return frozenset(
        (base, power if base.poly is None else power - fmpq(power).floor())
        for base, power in factors.items()
        if base.poly is None or not isinstance(power, int)
    )


def _merge(first: Term, second: Term) -> Term | None:
    """The sum of two like terms over a common denominator, unless its degree is too high."""
    if first.factors == second.factors:
        return Term(first.poly + second.poly, first.factors, first.exponent)
    polys = [first.poly, second.poly]
    common = {}
    for base in {**first.factors, **second.factors}:
        powers = first.factors.get(base, 0), second.factors.get(base, 0)
        if least := min(powers):
            common[base] = least
        for index, power in enumerate(powers):
            if excess := whole(power - least):
                poly = base.poly
                if poly is None or polys[index].degree() + poly.degree() * excess > _MAX_DEGREE:
                    return None
                polys[index] *= poly**excess
    return Term(polys[0] + polys[1], common, first.exponent)


def _join(first: dict[Base, Power], second: dict[Base, Power]) -> dict[Base, Power]:
    if not (first and second):
        return first or second
    joined = dict(first)
    for base, power in second.items():
        if combined := whole(joined.get(base, 0) + power):
            joined[base] = combined
        else:
            del joined[base]
    return joined


def _fold(poly: fmpq_poly, factors: dict[Base, Power], exponent: Smooth) -> Term:
    """The term, with whole powers of rational numbers moved into its polynomial."""
    kept = {}
    for base, power in factors.items():
        number = base.poly
        if number is not None and number.degree() == 0:
            count = int(fmpq(power).floor())
            poly, power = poly * number[0] ** count, power - count
        if power:
            kept[base] = whole(power)
    return Term(poly, kept, exponent)


def _multiply(first: Term, second: Term) -> Term:
    factors = _join(first.factors, second.factors)
    exponent = first.exponent + second.exponent
    low, high = sorted((first.poly, second.poly), key=fmpq_poly.degree)
    if low.degree() > 0 and low.degree() + high.degree() > _MAX_DEGREE:
        scale, moved, _ = polynomial(high).factored()
        return Term(low * scale, _join(factors, moved), exponent)
    build: Callable[..., Term] = _fold if first.factors and second.factors else Term
    return build(low * high, factors, exponent)


def _compose_polynomial(poly: fmpq_poly, inner: Smooth) -> Smooth:
    if inner.poly is not None:
        return polynomial(poly(inner.poly))
    result = ZERO
    for coefficient in reversed(poly.coeffs()):
        result = result * inner + constant(coefficient)
    return result
