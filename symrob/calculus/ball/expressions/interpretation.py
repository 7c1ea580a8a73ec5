"""The one walk over a `Smooth`. Balls, power series, germs and doubles each give it a meaning."""

from abc import ABC, abstractmethod

from flint import arb, fmpq, fmpq_poly

from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import ZERO, Base, Power, Smooth, Term


class Interpretation[T](ABC):
    """Turns a `Smooth` into a T. Constants are folded, and a part that recurs is taken once."""

    def __init__(self) -> None:
        self._sums: dict[Smooth, T] = {}
        self._factors: dict[tuple[Base, Power], T] = {}

    def smooth(self, f: Smooth) -> T:
        if f.is_constant:
            return self.constant(f)
        if f not in self._sums:
            self._sums[f] = self.total([self.term(term) for term in f.terms])
        return self._sums[f]

    def term(self, term: Term) -> T:
        factors = [self.factor(*pair) for pair in term.factors.items() if not pair[0].is_constant]
        exponent = ZERO if term.exponent.is_constant else term.exponent
        return self.product(term.constant_factor(), term.poly, factors, exponent)

    def factor(self, base: Base, power: Power) -> T:
        if (base, power) not in self._factors:
            if power != 1:
                found = self.power(self.factor(base, 1), power)
            else:
                found = self.call(base) if isinstance(base, Call) else self.smooth(base.form)
            self._factors[base, power] = found
        return self._factors[base, power]

    @abstractmethod
    def constant(self, f: Smooth) -> T: ...

    @abstractmethod
    def total(self, terms: list[T]) -> T: ...

    @abstractmethod
    def product(self, scale: arb, poly: fmpq_poly, factors: list[T], exponent: Smooth) -> T:
        """scale * poly * the factors * exp(exponent), where the exponent varies or is 0."""

    @abstractmethod
    def power(self, base: T, power: Power) -> T: ...

    @abstractmethod
    def call(self, call: Call) -> T: ...


def centred(poly: fmpq_poly) -> tuple[fmpq | int, fmpq_poly]:
    """The mean c of the roots, and the polynomial in x - c, which is tighter at a far peak."""
    degree = poly.degree()
    centre = -poly[degree - 1] / (degree * poly[degree]) if degree > 0 else 0
    return centre, poly(fmpq_poly([centre, 1]))
