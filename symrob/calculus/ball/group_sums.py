"""Sums over the groups of a hierarchy, such as Σ 1/(τ² + s²), as single functions.

Over one denominator they would be polynomials of high degree, whose bounds on a ball are useless.
Each is analytic at infinity too, so that its germ costs no more than a Taylor series.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache

from flint import acb, ctx, fmpq, fmpq_poly

from symrob.calculus.ball import balls
from symrob.calculus.ball.expressions.elementary import Application, Cells
from symrob.calculus.ball.expressions.evaluation import evaluator
from symrob.calculus.ball.expressions.powers import logarithm_of
from symrob.calculus.ball.expressions.primitives import Call, Primitive
from symrob.calculus.ball.expressions.smooth import (
    Base,
    Power,
    Smooth,
    Term,
    X,
    constant,
    polynomial,
    total,
)
from symrob.calculus.ball.expressions.transcendental import LOG
from symrob.calculus.ball.germs import Germ
from symrob.calculus.ball.long_sums import LongSum

_MAX_REMEMBERED = 5000  # values, which is a few integrals' worth and a few megabytes
_LONG = 40  # Fewer terms are quicker to evaluate than their series.
_FEW = 3  # terms are as well off over one denominator


def group_sum(at: Application, _: Smooth) -> Cells:
    return at.whole(_joined(at, [term for form in at.arguments for term in form.terms]))


def _joined(at: Application, terms: list[Term]) -> Smooth:
    """Their sum, with one function for those that are bounded fractions or logarithms."""
    tame: list[Term] = []
    others: list[Term] = []
    for term in terms:
        is_tame = logarithm_of(term) is not None or (_is_regular(at, term) and _degree(term) <= 0)
        (
            tame if is_tame and _is_regular(at, term) and not term.form.is_constant else others
        ).append(term)
    if len(tame) <= _FEW:
        return total(terms)
    signs = {0 if logarithm_of(term) else _sign(at, term.form) for term in tame}
    # Multiples of one sum share a function, and so its work.
    scale = max((term.poly.leading_coefficient() for term in tame), key=abs)
    scaled = Smooth(tuple(term._replace(poly=term.poly / scale) for term in tame))
    sign = signs.pop() * balls.sign(scale) if len(signs) == 1 else 0
    return constant(scale) * _function_for(scaled, sign)(X) + total(others)


def _sign(at: Application, form: Smooth) -> int:
    first, *others = at.stretches(form)
    return 0 if others else first.sign or 0


def _is_regular(at: Application, term: Term) -> bool:
    """Whether it is made of polynomials that do not vanish at the ends of the piece."""
    inner = logarithm_of(term)
    bases = [inner] if inner else [base for base in term.factors if not base.is_constant]
    ends = [x for x in (at.lower, at.upper) if not balls.is_infinite(x)]
    return term.exponent.is_constant and all(
        base.poly is not None
        and all(balls.excludes_zero(at.calculus.value(base.form, x)) for x in ends)
        for base in bases
    )


def _degree(term: Term) -> float:
    """At infinity. It is taken for infinite unless the term is a rational function."""
    powers = [(base.poly, power) for base, power in term.factors.items() if not base.is_constant]
    if not all(poly is not None and isinstance(power, int) for poly, power in powers):
        return float("inf")
    return int(term.poly.degree() + sum(poly.degree() * k for poly, k in powers if poly))


class _Analytic(LongSum):
    germ = Primitive.germ


class _Groups(_Analytic):
    def __init__(self, f: Smooth, sign: int) -> None:
        super().__init__(f)
        self._sign = sign
        self._far = lru_cache(self._at_infinity)
        self._values: dict[Hashable, tuple[acb, acb]] = {}

    def continued(self, z: acb) -> acb:
        """A model's integrals, at any value of a hyperparameter, have most nodes in common."""
        key = ctx.prec, complex(z), float(z.rad())
        if (known := self._values.get(key)) is None or not known[0].contains(z):
            if len(self._values) > _MAX_REMEMBERED:
                self._values.clear()
            is_long = len(self._f.terms) > _LONG
            value = super().continued(z) if is_long else evaluator(self._f, acb, often=True)(z)
            known = self._values[key] = z, value
        return known[1]

    def sign(self, order: int) -> int:
        return 0 if order else self._sign

    def far_form(self, z: Smooth, order: int, expand: Callable[[Smooth], Germ]) -> Smooth | None:
        germ = expand(z)
        return self._far(germ.sign(), order).compose(z) if germ.trend > 0 else None

    def _at_infinity(self, side: int, order: int) -> Smooth:
        """f(x) as |x|^top g(1/|x|) + k log |x|, where g is analytic at 0."""
        if order:
            return self._far(side, order - 1).derivative
        size = polynomial(fmpq_poly([0, side]))

        def turned(poly: fmpq_poly) -> fmpq_poly:
            return fmpq_poly(poly(size.poly).coeffs()[::-1])

        top = int(max(0 if logarithm_of(term) else _degree(term) for term in self._f.terms))
        terms, logs = [], fmpq(0)
        for term in self._f.terms:
            if (inner := logarithm_of(term)) and inner.poly is not None:
                logs += term.poly[0] * inner.poly.degree()
                terms.append(
                    Term(term.poly, {Call(LOG, polynomial(turned(inner.poly))): 1}, term.exponent)
                )
                continue
            factors: dict[Base, Power] = {
                base if base.is_constant else polynomial(turned(base.poly)): power
                for base, power in term.factors.items()
            }
            poly = turned(term.poly).left_shift(top - int(_degree(term)))
            terms.append(Term(poly, factors, term.exponent))
        return size**top * _Analytic(Smooth(tuple(terms)))(size**-1) + constant(logs) * LOG(size)


_function_for = lru_cache(maxsize=32)(_Groups)  # A hierarchy has a handful.
