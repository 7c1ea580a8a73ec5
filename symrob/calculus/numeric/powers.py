"""Powers and logarithms of |f|, on a piece where f has no root. `inside` is any point of it."""

from flint import fmpq, fmpq_poly

from symrob.calculus.numeric.balls import Number, sign
from symrob.calculus.numeric.evaluation import value_at
from symrob.calculus.numeric.primitives import LOG
from symrob.calculus.numeric.smooth import Base, Power, Smooth, atom, call, constant, term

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
