"""Powers and logarithms of |f|, on a piece where f has no root. `inside` is any point of it."""

from flint import fmpq, fmpq_poly

from symrob.calculus.numeric.balls import Number, sign
from symrob.calculus.numeric.evaluation import value_at
from symrob.calculus.numeric.long_sums import LONG, as_one_function
from symrob.calculus.numeric.primitives import LOG
from symrob.calculus.numeric.smooth import (
    Base,
    Power,
    Smooth,
    Term,
    X,
    atom,
    call,
    constant,
    exp,
    term,
    total,
)

# Higher powers go into the exponent, where a likelihood of 1e-600 is as tame as any other.
STEEP = 16


def _positive_factors(f: Smooth, inside: Number) -> tuple[dict[Base, Power], Smooth]:
    """|f| as a product of powers of positive bases, times exp of the second result."""
    scale, factors, exponent = f.factored()
    positive: dict[Base, Power] = {} if abs(scale) == 1 else {constant(abs(scale)): 1}
    for base, power in factors.items():
        form = base if isinstance(base, Smooth) else atom(base)
        if isinstance(power, int) and sign(value_at(form, inside)) < 0:
            base = -form
        positive[base] = positive.get(base, 0) + power
    return positive, exponent


def _log_of(base: Base, power: Power) -> Smooth:
    return constant(fmpq(power)) * call(LOG, base if isinstance(base, Smooth) else atom(base))


def log_of_size(f: Smooth, inside: Number) -> Smooth:
    factors, exponent = _positive_factors(f, inside)
    return sum((_log_of(base, power) for base, power in factors.items()), exponent)


def power_of_size(f: Smooth, power: Power, inside: Number) -> Smooth:
    factors, exponent = _positive_factors(f, inside)
    exponent *= constant(fmpq(power))
    tame = {}
    for base, inner in factors.items():
        if abs(inner * power) > STEEP:
            exponent += _log_of(base, inner * power)
        else:
            tame[base] = inner * power
    return term(fmpq_poly([1]), tame, exponent)


def gathered_in_exponent(forms: list[Smooth], inside: Number) -> list[Smooth]:
    """The same product, with all factors that cannot vanish joined in one exponential."""
    kept, turn = [], 1
    exponents: list[Term] = []
    for form in forms:
        poly, factors, _ = form.terms[0] if len(form.terms) == 1 else X.terms[0]
        if poly.degree() > 0 or any(isinstance(p, int) and p > 0 for p in factors.values()):
            kept.append(form)
        else:
            exponents += log_of_size(form, inside).terms
            turn *= sign(value_at(form, inside))
    exponent = total(exponents)
    if len(exponent.terms) > LONG and not exponent.is_constant:
        exponent = as_one_function(exponent)
    return [*kept, constant(turn) * exp(exponent)]
