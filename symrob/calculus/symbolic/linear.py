"""Systems of linear inequalities, decided and sampled by Fourier-Motzkin elimination.

A nonlinear term counts as an unknown of its own, so an infeasible system is truly infeasible.
"""

import random
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.time_limit import check_limit

_MAX_INEQUALITIES = 4000  # Each elimination can square their number.
_EXTREME = sp.Float("1e20000")  # past this a weight is too long to hold as a fraction


class Inequality(NamedTuple):
    """sum of weight * term > 0, or >= 0 if not `strict`. The constant is the term 1."""

    weights: dict[sp.Expr, Fraction]
    strict: bool


@lru_cache(maxsize=4096)
def linear_form(expression: sp.Expr) -> dict[sp.Expr, Fraction]:
    weights: dict[sp.Expr, Fraction] = {}
    for summand in sp.Add.make_args(expression):
        number, term = summand.as_independent(*summand.free_symbols, as_Add=False)
        rational, irrational = number.as_coeff_Mul()
        value = irrational.evalf(50)
        if not value.is_comparable or (value and not 1 / _EXTREME < abs(value) < _EXTREME):
            raise NoClosedFormError
        weight = Fraction(rational.p, rational.q) * Fraction(str(value))
        weights[term] = weights.get(term, Fraction(0)) + weight
    return weights


def inequalities(expression: sp.Expr, signs: Iterable[int]) -> list[Inequality]:
    """What it means for the expression to have one of these neighbouring signs."""
    allowed, weights = set(signs), linear_form(expression)
    return [
        Inequality({term: side * weight for term, weight in weights.items()}, 0 not in allowed)
        for side in (1, -1)
        if -side not in allowed
    ]


def feasible(system: list[Inequality]) -> bool:
    for term in _terms(system):
        system = _eliminate(system, term)
    constants = ((weights.get(sp.S.One, 0), strict) for weights, strict in system)
    return all(constant > 0 if strict else constant >= 0 for constant, strict in constants)


def sample(
    system: list[Inequality], symbols: Iterable[sp.Symbol], rng: random.Random, scale: Fraction
) -> dict[sp.Expr, Fraction]:
    """A random solution of a feasible system, at about `scale` from the bounds that are open."""
    stages = []
    for term in dict.fromkeys([*_terms(system), *symbols]):
        stages.append((term, system))
        system = _eliminate(system, term)
    point = {sp.S.One: Fraction(1)}
    for term, stage in reversed(stages):
        lower: list[Fraction] = []
        upper: list[Fraction] = []
        for weights, _ in stage:
            if weight := weights.get(term):
                rest = sum(w * point[t] for t, w in weights.items() if t != term and w)
                (lower if weight > 0 else upper).append(-rest / weight)
        share = Fraction(rng.randint(8, 89), 97)  # Clear of the ends, and of round numbers.
        if lower and upper:
            point[term] = max(lower) + share * (min(upper) - max(lower))
        elif lower:
            point[term] = max(lower) + 2 * share * scale
        elif upper:
            point[term] = min(upper) - 2 * share * scale
        else:
            point[term] = (4 * share - 2) * scale
    return point


def _terms(system: list[Inequality]) -> list[sp.Expr]:
    return [t for t in dict.fromkeys(t for weights, _ in system for t in weights) if t != 1]


def _eliminate(system: list[Inequality], term: sp.Expr) -> list[Inequality]:
    check_limit()
    above = [row for row in system if row.weights.get(term, 0) > 0]
    below = [row for row in system if row.weights.get(term, 0) < 0]
    if len(above) * len(below) > _MAX_INEQUALITIES:
        raise NoClosedFormError
    kept = [row for row in system if not row.weights.get(term)]
    for (first, is_strict), (second, is_other_strict) in product(above, below):
        ratio, terms = -first[term] / second[term], (t for t in first | second if t != term)
        weights = {t: first.get(t, 0) + ratio * second.get(t, 0) for t in terms}
        kept.append(Inequality(weights, is_strict or is_other_strict))
    return kept
