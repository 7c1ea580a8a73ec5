"""What is known about the parameters in one case, and the signs that follow from it."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.symbolic import linear, polynomials
from symrob.calculus.symbolic.products import NOT_FINITE, multiplied_out
from symrob.calculus.symbolic.rules.crossings import POSITIVE, SIGN_OF_ARGUMENT
from symrob.calculus.symbolic.tidy import tidy
from symrob.inputs.expressions import RELATIONS

Signs = frozenset[int]
Point = dict[sp.Symbol, sp.Expr]

ANY = frozenset({-1, 0, 1})

# Samples are drawn at each of these distances in turn, as a case may lie far from the origin.
_SCALES = (Fraction(1), Fraction(1, 3), Fraction(3), Fraction(1, 20), Fraction(20), Fraction(2000))
_TRIES = 20 * len(_SCALES)
_MAX_FACTORED_OPERATIONS = 200  # Factoring is slow past this, and cannot be interrupted.
_CANCELLED_DIGITS = 300  # A number whose terms cancel further counts as 0, unlike a tiny one.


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
        self._system = [row for fact in self.facts for row in linear.inequalities(*fact)]
        self._known: dict[sp.Expr, Signs] = {}

    def __add__(self, fact: Fact) -> Facts:
        return Facts((*self.facts, fact))

    @property
    def consistent(self) -> bool:
        return linear.feasible(self._system) and all(
            self.signs(fact.expression) & fact.signs for fact in self.facts
        )

    def signs(self, expression: sp.Expr) -> Signs:
        """The signs that the expression may have."""
        if expression not in self._known:
            if expression.is_number:
                found = frozenset({_sign_of_number(expression)})
            else:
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
        if not expression.is_Add or _are_linear(linear.linear_form(expression)):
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
        for term in linear.linear_form(expression):
            if term.args and term != expression:
                system += linear.inequalities(term, self.signs(term))
        if any(0 not in signs and 0 in (e - expression, e + expression) for e, signs in self.facts):
            candidates -= {0}
        return frozenset(
            s for s in candidates if linear.feasible(system + linear.inequalities(expression, {s}))
        )

    def samples(self, symbols: Sequence[sp.Symbol], tries: int = _TRIES) -> Iterator[Point]:
        """Seeded rational points at which every fact holds."""
        rng = random.Random(0)
        system = [row for row in self._system if _are_linear(row.weights)]
        for attempt in range(tries):
            drawn = linear.sample(system, symbols, rng, _SCALES[attempt % len(_SCALES)])
            point = {s: sp.Rational(drawn[s].numerator, drawn[s].denominator) for s in symbols}
            point = {s: sp.ceiling(value) if s.is_integer else value for s, value in point.items()}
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


def is_never_negative(expression: sp.Expr, facts: Facts) -> bool:
    """True only with a proof, which follows the expression down to a boundary.

    The expression must be continuous where the facts hold.
    """
    if expression.has(*NOT_FINITE):
        return False
    if not facts.consistent or -1 not in facts.signs(expression):
        return True
    # Dropping facts only widens the region, and what is left is convex.
    convex = [fact for fact in facts.facts if fact.signs != {-1, 1} and _is_linear(fact.expression)]
    for symbol in sorted(expression.free_symbols, key=str):
        slope = Facts(convex).signs(tidy(expression.diff(symbol)))
        if {-1, 1} <= slope:
            continue
        rising = -1 if -1 in slope else 1
        boundaries = [
            multiplied_out(symbol - fact.expression / step)
            for fact in convex
            if (step := fact.expression.diff(symbol)) and -rising * sp.sign(step) not in fact.signs
        ]
        if boundaries and all(
            _holds_on(expression, convex, {symbol: boundary}) for boundary in boundaries
        ):
            return True
    return False


def _holds_on(expression: sp.Expr, facts: list[Fact], boundary: dict[sp.Symbol, sp.Expr]) -> bool:
    closed = [Fact(multiplied_out(e.xreplace(boundary)), signs | {0}) for e, signs in facts]
    return is_never_negative(tidy(expression.xreplace(boundary)), Facts(closed))


def _is_linear(expression: sp.Expr) -> bool:
    return all(expression.diff(symbol).is_number for symbol in expression.free_symbols)
