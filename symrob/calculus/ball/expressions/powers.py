"""Powers and logarithms of |f|, on a piece where f has no root. `inside` is any point of it."""

from functools import reduce
from itertools import permutations

from flint import fmpq, fmpq_poly

from symrob.calculus.ball.balls import Real, sign
from symrob.calculus.ball.expressions import smooth
from symrob.calculus.ball.expressions.evaluation import constant_value, signed_value
from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import Base, Power, Smooth, Term, constant, exp
from symrob.calculus.ball.expressions.transcendental import LOG, LOG_ERFC, SOFTPLUS

# Higher powers go into the exponent, where a likelihood of 1e-600 is as easy as any other.
STEEP = 16


def _positive_factors(f: Smooth, inside: Real) -> tuple[dict[Base, Power], Smooth]:
    """|f| as a product of powers of positive bases, times exp of the second result."""
    scale, factors, exponent = f.factored()
    positive: dict[Base, Power] = {} if abs(scale) == 1 else {constant(abs(scale)): 1}
    for base, power in factors.items():
        form = base.form
        in_doubt = isinstance(power, int) and any(evident_sign(part) <= 0 for part in form.terms)
        if in_doubt and sign(signed_value(form, inside)) < 0:
            base = -form
        positive[base] = positive.get(base, 0) + power
    return positive, exponent


def _log_of(base: Base, power: Power, inside: Real, in_long_product: bool) -> Smooth:
    """In a long product no sum has been cut into balanced pieces, so softplus stands in."""
    form = base.form
    logarithm = LOG(form)
    if in_long_product and len(form.by_growth) > 1 and all(evident_sign(t) > 0 for t in form.terms):
        parts = [log_of_size(part.form, inside, in_long_product) for part in form.terms]
        logarithm = reduce(lambda first, second: first + SOFTPLUS(second - first), parts)
    return constant(fmpq(power)) * logarithm


def log_of_size(f: Smooth, inside: Real, in_long_product: bool = False) -> Smooth:
    factors, exponent = _positive_factors(f, inside)
    return sum((_log_of(*factor, inside, in_long_product) for factor in factors.items()), exponent)


def power_of_size(f: Smooth, power: Power, inside: Real, in_long_product: bool) -> Smooth:
    factors, exponent = _positive_factors(f, inside)
    exponent *= constant(fmpq(power))
    kept = {}
    for base, inner in factors.items():
        if abs(inner * power) > STEEP:
            exponent += _log_of(base, inner * power, inside, in_long_product)
        else:
            kept[base] = inner * power
    return smooth.term(fmpq_poly([1]), kept, exponent)


def logarithm_of(term: Term) -> Smooth | None:
    """The polynomial, if the term is a rational multiple of its logarithm."""
    match list(term.factors.items()):
        case [(Call(function, argument, 0), 1)] if function is LOG and not argument.is_constant:
            if argument.poly is not None and term.poly.degree() == 0 and not term.exponent.terms:
                return argument
    return None


def evident_sign(term: Term) -> int:
    """The sign of a term that plainly has no root, and otherwise 0."""
    if term.poly.degree() > 0:
        return 0
    found = sign(term.poly[0])
    for base, power in term.factors.items():
        if base.is_constant:
            found *= sign(constant_value(smooth.atom(base, power)))
        elif isinstance(power, int):
            found *= base.sign ** abs(power)
    return found


def erfc_complement(f: Smooth) -> Smooth:
    """k (2 - erfc(z)) as k erfc(-z), which does not cancel. Any other f is left as it is."""
    for whole, tail in permutations(f.terms) if len(f.terms) == 2 else ():
        match [base for part in tail.exponent.terms for base in part.factors]:
            case [Call(function, z)] if tail.exponent == LOG_ERFC(z) and function is LOG_ERFC:
                if not (whole.form + constant(2) * tail.prefactor).terms:
                    return -tail.prefactor * exp(LOG_ERFC(-z))
    return f
