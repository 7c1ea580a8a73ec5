"""Algebra on SymPy expressions that never multiplies out more than it is asked to."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from operator import mul

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symrob.inputs.functions import GroupSum

type Symbols = frozenset[sp.Symbol]
type Monomial = tuple[sp.Symbol, ...]  # sorted, with a symbol once for each power of it
type Polynomial = Mapping[Monomial, sp.Expr]
type _Fraction = tuple[fmpq_mpoly, fmpq_mpoly]

REMEMBERED = 2**14  # results of each kind, which serves a model of several hundred groups
MAX_DEGREE = 8  # of a power that is multiplied out
_MAX_MONOMIALS = 2000  # of a product; more take seconds
MAX_DENOMINATORS = 3  # A sum with more is one over groups.
_MAX_GENERATORS = 12  # of a rational function, whose length may be exponential in them
_MAX_TERMS = 40  # of a simplified numerator or denominator


@lru_cache(maxsize=8 * REMEMBERED)
def symbols_in(expression: sp.Basic) -> Symbols:
    if expression.is_Symbol:
        return frozenset([expression])
    return frozenset().union(*map(symbols_in, expression.args))


def monomial(symbols: Iterable[sp.Symbol]) -> Monomial:
    return tuple(sorted(symbols, key=lambda s: (s.name, getattr(s, "dummy_index", 0))))


def is_sum(node: sp.Expr) -> bool:
    return isinstance(node, sp.Add | GroupSum)


def summed(terms: Iterable[sp.Expr]) -> sp.Expr:
    total = sp.Add(*terms)
    if not total.is_Add or len(total.args) <= MAX_DENOMINATORS:
        return total
    factors = (factor for term in total.args for factor in sp.Mul.make_args(term))
    powers = (f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp.p < 0)
    is_long = len({f.base for f in powers if f.base.is_Add}) > MAX_DENOMINATORS
    return GroupSum(*total.args) if is_long else total


def collected(terms: Iterable[tuple[Monomial, sp.Expr]]) -> Polynomial:
    parts = defaultdict(list)
    for key, coefficient in terms:
        parts[key].append(coefficient)
    return {key: total for key, part in parts.items() if (total := summed(part)) != 0}


def times(first: Polynomial, second: Polynomial) -> Polynomial:
    return collected((monomial(j + k), a * b) for j, a in first.items() for k, b in second.items())


def polynomial(expression: sp.Expr, variables: Iterable[sp.Symbol]) -> Polynomial | None:
    """Its coefficients in these variables, or None unless it is a short polynomial in them."""
    return _polynomial(expression, symbols_in(expression).intersection(variables))


@lru_cache(maxsize=REMEMBERED)
def _polynomial(expression: sp.Expr, variables: Symbols) -> Polynomial | None:
    if not variables:
        return {(): expression}
    if expression.is_Symbol:
        return {(expression,): sp.S.One}
    if expression.is_Pow and expression.exp.is_Integer and 0 < expression.exp <= MAX_DEGREE:
        arguments = [expression.base] * int(expression.exp)
    elif is_sum(expression) or expression.is_Mul:
        arguments = expression.args
    else:
        return None
    parts = []
    for argument in arguments:
        if (part := polynomial(argument, variables)) is None:
            return None
        parts.append(part)
    if is_sum(expression):
        return collected(term for part in parts for term in part.items())
    found = parts[0]
    for part in parts[1:]:
        if len(found) * len(part) > _MAX_MONOMIALS:
            return None
        found = times(found, part)
    return found


def degree(expression: sp.Expr, variables: Iterable[sp.Symbol]) -> float:
    """A bound on its total degree in these variables, which is infinite for no polynomial."""
    return _degree(expression, symbols_in(expression).intersection(variables))


@lru_cache(maxsize=REMEMBERED)
def _degree(expression: sp.Expr, variables: Symbols) -> float:
    if not variables or expression.is_Symbol:
        return len(variables)
    if is_sum(expression) or expression.is_Mul:
        degrees = [degree(part, variables) for part in expression.args]
        return max(degrees) if is_sum(expression) else sum(degrees)
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        return int(expression.exp) * degree(expression.base, variables)
    return math.inf


def coefficients(expression: sp.Expr, x: sp.Symbol, most: int) -> list[sp.Expr] | None:
    """Those of 1, x, ..., x**most, if it is a polynomial with no others."""
    if degree(expression, [x]) > most or (found := polynomial(expression, [x])) is None:
        return None
    return [found.get((x,) * k, sp.S.Zero) for k in range(most + 1)]


def apart(expression: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The product of its factors without x, and that of the others."""
    factors = sp.Mul.make_args(expression)
    return (
        sp.Mul(*(f for f in factors if x not in symbols_in(f))),
        sp.Mul(*(f for f in factors if x in symbols_in(f))),
    )


@lru_cache(maxsize=REMEMBERED)
def simplified(expression: sp.Expr) -> sp.Expr:
    """In lowest terms and in factors, as a rational function of whatever else it holds."""
    generators: dict[sp.Expr, None] = {}
    _find_generators(expression, generators)
    if not 0 < len(generators) <= _MAX_GENERATORS or expression in generators:
        return expression
    context = fmpq_mpoly_ctx.get(("x", len(generators)))
    try:
        top, bottom = _fraction(
            expression, dict(zip(generators, context.gens(), strict=True)), context
        )
    except OverflowError:
        return expression
    if bottom.is_zero():
        return expression
    return sp.Mul(*_factors(top, list(generators), 1), *_factors(bottom, list(generators), -1))


def _is_arithmetic(node: sp.Expr) -> bool:
    if node.is_Pow:
        return bool(node.exp.is_Integer and (abs(node.exp.p) <= MAX_DEGREE or node.base.is_Symbol))
    return bool(node.is_Mul or node.is_Add)


def _find_generators(node: sp.Expr, found: dict[sp.Expr, None]) -> None:
    if _is_arithmetic(node):
        for argument in node.args:
            _find_generators(argument, found)
    elif not node.is_Rational:
        found[node] = None


def _fraction(
    node: sp.Expr, generators: dict[sp.Expr, fmpq_mpoly], context: fmpq_mpoly_ctx
) -> _Fraction:
    one = context.constant(1)
    if node.is_Rational:
        return one * fmpq(node.p, node.q), one
    if node in generators:
        return generators[node], one
    if node.is_Pow:
        top, bottom = _fraction(node.base, generators, context)[:: 1 if node.exp.p > 0 else -1]
        return _lowest(top ** abs(node.exp.p), bottom ** abs(node.exp.p))
    parts = (_fraction(argument, generators, context) for argument in node.args)
    if node.is_Mul:
        return reduce(lambda f, g: _lowest(*map(mul, f, g)), parts)
    return reduce(lambda f, g: _lowest(f[0] * g[1] + g[0] * f[1], f[1] * g[1]), parts)


def _lowest(top: fmpq_mpoly, bottom: fmpq_mpoly) -> _Fraction:
    if not bottom.is_constant():
        common = top.gcd(bottom)
        top, bottom = top / common, bottom / common
    if max(len(top), len(bottom)) > _MAX_TERMS:
        raise OverflowError
    return top, bottom


def _factors(poly: fmpq_mpoly, generators: list[sp.Expr], side: int) -> list[sp.Expr]:
    scale, factors = poly.factor()
    found = [_rational(scale) ** side]
    for factor, power in factors:
        terms = (
            sp.Mul(_rational(c), *(g ** int(k) for g, k in zip(generators, key, strict=True) if k))
            for key, c in factor.terms()
        )
        found.append(sp.Add(*terms) ** (side * int(power)))
    return found


def _rational(x: fmpq) -> sp.Rational:
    return sp.Rational(int(x.p), int(x.q))
