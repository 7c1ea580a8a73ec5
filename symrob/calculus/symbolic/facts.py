"""What is known about the parameters in one case, and the signs that follow from it.

The facts are decided and sampled as linear inequalities, by Fourier-Motzkin elimination. A
nonlinear term counts as an unknown of its own, so an infeasible system is truly infeasible.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import multiplied_out
from symrob.calculus.symbolic.rules.crossings import POSITIVE, SIGN_OF_ARGUMENT
from symrob.inputs.expressions import RELATIONS
from symrob.time_limit import check_limit

Signs = frozenset[int]
Point = dict[sp.Symbol, sp.Expr]

ANY = frozenset({-1, 0, 1})

# Samples are drawn at each of these distances in turn, as a case may lie far from the origin.
_SCALES = (Fraction(1), Fraction(1, 3), Fraction(3), Fraction(1, 20), Fraction(20), Fraction(2000))
_TRIES = 20 * len(_SCALES)
_MAX_FACTORED_OPERATIONS = 200  # Factoring is slow past this, and cannot be interrupted.
_CANCELLED_DIGITS = 300  # A number whose terms cancel further counts as 0, unlike a tiny one.
_MAX_INEQUALITIES = 4000  # Each elimination can square their number.
_EXTREME = sp.Float("1e20000")  # past this a weight is too long to hold as a fraction


class Fact(NamedTuple):
    """The expression has one of these signs."""

    expression: sp.Expr
    signs: Signs

    @classmethod
    def of(cls, relation: sp.Rel) -> Fact:
        return cls(multiplied_out(relation.lhs - relation.rhs), RELATIONS[relation.rel_op])

    @property
    def relation(self) -> Boolean:
        """As a reader would write it, with no minus signs in front."""
        if self.signs == ANY:
            return sp.true
        terms = sp.Add.make_args(self.expression)
        moved = [t for t in terms if t.could_extract_minus_sign() or t.is_number]
        right = [-t for t in moved if len(moved) < len(terms) or not t.is_number]
        left = self.expression + sp.Add(*right)
        operator = next(name for name, signs in RELATIONS.items() if signs == self.signs)
        return sp.Rel(left, sp.Add(*right), operator).canonical

    def holds_at(self, point: Point) -> bool:
        value = self.expression.xreplace(point)
        value = value if value.is_Rational else value.evalf(30)
        return bool(value.is_Number and value.is_finite and int(sp.sign(value)) in self.signs)


class Facts:
    """A conjunction of facts. It answers what it can prove, and never guesses."""

    def __init__(self, facts: Sequence[Fact] = ()) -> None:
        self.facts = tuple(facts)
        self._system = [row for fact in self.facts for row in inequalities(*fact)]
        self._known: dict[sp.Expr, Signs] = {}

    @property
    def consistent(self) -> bool:
        return feasible(self._system) and all(self.signs(e) & signs for e, signs in self.facts)

    def signs(self, expression: sp.Expr) -> Signs:
        """The signs that the expression may have."""
        if expression not in self._known:
            found = self._by_structure(expression)
            if len(found) > 1:
                found = self._by_elimination(expression, found)
            self._known[expression] = found
        return self._known[expression]

    def equivalent(self, expression: sp.Expr) -> sp.Expr:
        """A simpler expression with the same sign, if one is in sight."""
        if isinstance(expression, SIGN_OF_ARGUMENT):
            return expression.args[0]
        if isinstance(expression, sp.log):
            return expression.args[0] - 1
        if not expression.is_Add or _are_linear(linear_form(expression)):
            return expression
        expanded = multiplied_out(expression)
        if len(expanded.args) == 2 and expanded.is_Add and expanded.has(sp.exp):
            high, low = sorted(expanded.args, key=lambda term: -min(self.signs(term)))
            if self.signs(high) == {1} and self.signs(low) == {-1}:
                size, power = sp.powsimp(-high / low).as_independent(sp.exp, as_Add=False)
                if isinstance(power, sp.exp):
                    return multiplied_out(power.args[0] + sp.log(size))
        if expanded.has(sp.Function) or sp.count_ops(expanded) > _MAX_FACTORED_OPERATIONS:
            return expanded
        factored = polynomials.factor(expanded)
        return expanded if factored.as_coeff_Mul()[1].is_Add else factored

    def _by_structure(self, expression: sp.Expr) -> Signs:
        if expression.is_number:
            return frozenset({_sign_of_number(expression)})
        if (simpler := self.equivalent(expression)) != expression:
            direct = self._of_sum(expression) if expression.is_Add else ANY
            return direct if len(direct) == 1 else direct & self.signs(simpler)
        if expression.is_Add:
            return self._of_sum(expression)
        if expression.is_Mul:
            found = frozenset({1})
            for factor in expression.args:
                found = frozenset(a * b for a, b in product(found, self.signs(factor)))
            return found
        if isinstance(expression, POSITIVE):
            return frozenset({1})
        if isinstance(expression, sp.Abs):
            return frozenset(map(abs, self.signs(expression.args[0])))
        if isinstance(expression, sp.gamma) and self.signs(expression.args[0]) == {1}:
            return frozenset({1})
        if expression.is_Pow:
            base, power = self.signs(expression.base), expression.exp
            base = base - {0} if power.is_negative else base
            if power.is_odd:
                return base
            if power.is_number or -1 not in base:
                return frozenset(map(abs, base))
        return ANY

    def _of_sum(self, expression: sp.Expr) -> Signs:
        parts = [self.signs(term) for term in expression.args]
        found = frozenset().union(*parts)
        return ANY if {-1, 1} <= found else found if all(0 in p for p in parts) else found - {0}

    def _by_elimination(self, expression: sp.Expr, candidates: Signs) -> Signs:
        if not expression.is_Add and not any(expression in row.weights for row in self._system):
            return candidates
        system = list(self._system)
        for term in linear_form(expression):
            if term.args and term != expression:
                system += inequalities(term, self.signs(term))
        if any(0 not in signs and 0 in (e - expression, e + expression) for e, signs in self.facts):
            candidates -= {0}
        return frozenset(s for s in candidates if feasible(system + inequalities(expression, {s})))

    def samples(self, symbols: Sequence[sp.Symbol], tries: int = _TRIES) -> Iterator[Point]:
        """Seeded rational points at which every fact holds."""
        rng = random.Random(0)
        system = [row for row in self._system if _are_linear(row.weights)]
        for attempt in range(tries):
            drawn = sample(system, symbols, rng, _SCALES[attempt % len(_SCALES)])
            point = {s: sp.Rational(ceil(drawn[s]) if s.is_integer else drawn[s]) for s in symbols}
            if all(fact.holds_at(point) for fact in self.facts):
                yield point


def _are_linear(terms: Iterable[sp.Expr]) -> bool:
    return all(term.is_Symbol or term == 1 for term in terms)


def _sign_of_number(number: sp.Expr) -> int:
    value = number if number.is_Number else number.evalf(5, maxn=_CANCELLED_DIGITS)
    if not value.is_comparable and number.has(sp.erf):
        tails = number.replace(sp.erf, lambda z: 1 - sp.erfc(z))
        value = multiplied_out(tails).evalf(5, maxn=_CANCELLED_DIGITS)
    return int(sp.sign(value)) if value.is_comparable else 0


def alternatives(condition: Boolean) -> list[Facts]:
    """The condition as a disjunction of Facts. Parts that are not relations are left out."""
    normal = sp.to_dnf(condition.to_nnf(False)) if condition.has(sp.Or, sp.Not) else condition
    # SymPy holds the parts in sets, whose order differs between processes and would move samples.
    options = (sp.And.make_args(o) for o in sp.ordered(sp.Or.make_args(normal)) if o != sp.false)
    found = (Facts([Fact.of(r) for r in sp.ordered(o) if isinstance(r, sp.Rel)]) for o in options)
    return [facts for facts in found if facts.consistent]


def is_satisfiable(condition: Boolean) -> bool:
    """False only if no real values can satisfy the condition."""
    real = {symbol: sp.Dummy(symbol.name, real=True) for symbol in condition.free_symbols}
    return bool(alternatives(condition.xreplace(real))) if real else condition != sp.false


# Linear inequalities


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
