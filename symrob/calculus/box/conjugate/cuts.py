"""Splitting a product at its kinks and conditions, until each part is analytic on its region."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.conjugate.algebra import (
    REMEMBERED,
    coefficients,
    degree,
    simplified,
    symbols_in,
)
from symrob.calculus.box.conjugate.products import Product
from symrob.calculus.box.conjugate.regions import KINKED, Region, may_be_flat
from symrob.inputs.expressions import RELATIONS

type Signs = frozenset[int]
type Test = tuple[sp.Expr, Signs]  # It holds where the expression has one of the signs.

_ALL = frozenset({-1, 0, 1})
_ABOVE, _BELOW = RELATIONS[">"], RELATIONS["<"]


class UncutError(Exception):
    """A condition is not one that can be made a limit of integration."""


@lru_cache(maxsize=REMEMBERED)
def kinks_in(expression: sp.Basic) -> tuple[sp.Expr, ...]:
    """The outermost ones."""
    if isinstance(expression, KINKED):
        return (expression,)
    return tuple(kink for argument in expression.args for kink in kinks_in(argument))


def at_kink(product: Product, kink: sp.Expr) -> Iterator[Product]:
    """The parts on which it has each of its forms."""
    for tests, value in _forms(kink):
        yield from _where_all(product.replaced(kink, value), tests)


def _forms(kink: sp.Expr) -> Iterator[tuple[list[Test], sp.Expr]]:
    first = kink.args[0]
    if isinstance(kink, sp.Piecewise):
        earlier: list[list[Test]] = [[]]
        for value, condition in kink.args:
            yield from ((tests, value) for tests in _both(earlier, _options(condition, True)))
            earlier = _both(earlier, _options(condition, False))
        yield from ((tests, sp.nan) for tests in earlier)
    elif isinstance(kink, sp.Max | sp.Min):
        others = kink.func(*kink.args[1:], evaluate=False) if kink.args[2:] else kink.args[1]
        wins = _ABOVE if isinstance(kink, sp.Max) else _BELOW
        yield [(first - others, wins)], first
        yield [(first - others, _ALL - wins)], others
    else:
        zero, one = sp.S.Zero, sp.S.One
        values = (-first, zero, first) if isinstance(kink, sp.Abs) else (-one, zero, one)
        values = (zero, kink.args[1], one) if isinstance(kink, sp.Heaviside) else values
        for sign, value in zip((-1, 0, 1), values, strict=True):
            yield [(first, frozenset({sign}))], value


def _options(condition: Boolean, holds: bool) -> list[list[Test]]:
    """The ways in which it holds, or fails. They exclude each other."""
    if condition in (sp.true, sp.false):
        return [[]] if bool(condition) == holds else []
    if isinstance(condition, sp.Rel):
        signs = RELATIONS[condition.rel_op]
        return [[(condition.lhs - condition.rhs, signs if holds else _ALL - signs)]]
    if not isinstance(condition, sp.And | sp.Or):
        raise UncutError
    decisive = isinstance(condition, sp.Or)
    decided: list[list[Test]] = []
    undecided: list[list[Test]] = [[]]
    for part in condition.args:
        decided += _both(undecided, _options(part, decisive))
        undecided = _both(undecided, _options(part, not decisive))
    return decided if holds == decisive else undecided


def _both(first: list[list[Test]], second: list[list[Test]]) -> list[list[Test]]:
    return [a + b for a in first for b in second]


def _where_all(product: Product, tests: Sequence[Test]) -> Iterator[Product]:
    if product.is_zero:
        return
    if not tests:
        if sp.nan in product.powers or sp.zoo in product.powers:
            raise UncutError
        yield product
        return
    (expression, signs), *rest = tests
    if not (kinks := kinks_in(expression)):
        for region in where(product.region, expression, signs):
            yield from _where_all(replace(product, region=region), rest)
        return
    for inner, value in _forms(kinks[0]):
        after = [(e.xreplace({kinks[0]: value}), allowed) for e, allowed in tests]
        yield from _where_all(product.replaced(kinks[0], value), inner + after)


def where(region: Region, expression: sp.Expr, signs: Signs = _ABOVE) -> list[Region]:
    """Disjoint parts of the region that make up the set where it has one of these signs."""
    sign = region.order(expression, sp.S.Zero) if _is_finite(expression) else _far(expression)
    if sign is None and (sign := region.sign(lowest := simplified(expression))) is None:
        if may_be_flat(lowest):
            raise UncutError
        # It is taken apart even where no sign is asked for, to be sure that it is not just 0.
        parts = {side: _where_positive(region, side * lowest) for side in (-1, 1) if side in signs}
        return [part for side in parts.values() for part in side] if parts else _nowhere(lowest)
    return [region] if sign in signs else []


def _is_finite(expression: sp.Expr) -> bool:
    return not any(term.is_Number and term.is_infinite for term in sp.Add.make_args(expression))


def _far(expression: sp.Expr) -> int:
    return 1 if sp.oo in sp.Add.make_args(expression) else -1


def _nowhere(expression: sp.Expr) -> list[Region]:
    """A polynomial in lowest terms vanishes almost nowhere. Anything else may be 0 in disguise."""
    if degree(sp.numer(expression), symbols_in(expression)) == float("inf"):
        raise UncutError
    return []


def _where_positive(region: Region, expression: sp.Expr) -> list[Region]:
    side, doubtful = 1, []
    for factor in sp.Mul.make_args(expression):
        if (sign := region.sign(factor)) is not None:
            side *= sign
        else:
            doubtful.append(factor.base if factor.is_Pow and factor.exp.is_odd else factor)
    if side == 0 or not doubtful:
        return [region] if side > 0 else []
    first, *others = doubtful
    if not others:
        return _bounded(region, side * first)
    return [
        part
        for turn in (1, -1)
        for half in _bounded(region, turn * first)
        for part in _where_positive(half, sp.Mul(turn * side, *others, evaluate=False))
    ]


def _bounded(region: Region, positive: sp.Expr) -> list[Region]:
    unknowns = region.unknowns(positive)
    if len(unknowns) == 1 and (line := coefficients(positive, x := min(unknowns), 1)):
        if direction := region.sign(line[1]):
            limit, (lower, upper) = simplified(-line[0] / line[1]), region.ranges[x]
            after, before = region.order(limit, lower), region.order(upper, limit)
            if after == before == 1:
                return [region.narrowed(x, (limit, upper) if direction > 0 else (lower, limit))]
            if after is not None and before is not None:
                return [region] if (after <= 0) == (direction > 0) else []
    elif (found := _inverted(region, positive)) is not None:
        return found
    if not any(degree(positive, [x]) == 1 for x in unknowns or symbols_in(positive)):
        _nowhere(positive)
    return [region.cut(positive)]


def _inverted(region: Region, positive: sp.Expr) -> list[Region] | None:
    """a g + b > 0 in terms of the argument of g, for an exponential, a logarithm or a power."""
    pairs = [_scale_and_rest(region, term) for term in sp.Add.make_args(positive)]
    offset = sp.Add(*(scale for scale, rest in pairs if rest == 1))
    varying = [(scale, rest) for scale, rest in pairs if rest != 1]
    if not varying or not (direction := region.sign(slope := varying[0][0])):
        return None
    if all(isinstance(g, sp.log) and (scale / slope).is_Integer for scale, g in varying):
        if any(region.sign(g.args[0]) != 1 for _, g in varying):
            return None
        inside = sp.Mul(*(g.args[0] ** (scale / slope) for scale, g in varying))
        return where(region, direction * (inside - sp.exp(-offset / slope)))
    if len(varying) == 2 and offset == 0:  # as in exp(x) > exp(y)
        offset, varying = varying[1][0], [(slope, varying[0][1] / varying[1][1])]
        if region.sign(varying[0][1]) != 1 or any(region.sign(g) != 1 for _, g in pairs):
            return None
    base, power = sp.powsimp(varying[0][1], combine="exp").as_base_exp()
    is_power = power.is_Rational and power != 1 and region.sign(base) == 1
    if len(varying) > 1 or not (base is sp.E or is_power):
        return None
    if (height := region.sign(level := -offset / slope)) is None:
        return None
    if height <= 0:
        return [region] if direction > 0 else []
    gap = power - sp.log(level) if base is sp.E else power * (base - level ** (1 / power))
    return where(region, direction * gap)


def _scale_and_rest(region: Region, term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    factors = sp.Mul.make_args(term)
    return (
        sp.Mul(*(f for f in factors if not region.unknowns(f))),
        sp.Mul(*(f for f in factors if region.unknowns(f))),
    )


def between(
    region: Region, lowers: Iterable[sp.Expr], uppers: Iterable[sp.Expr]
) -> Iterator[tuple[Region, sp.Expr, sp.Expr]]:
    """The parts on which one lower and one upper limit bind, and the lower is the less."""
    for first, lower in _binding(region, list(lowers), 1):
        for second, upper in _binding(first, list(uppers), -1):
            yield from ((part, lower, upper) for part in _ordered(second, upper, lower, _ABOVE))


def _ordered(region: Region, first: sp.Expr, second: sp.Expr, signs: Signs) -> list[Region]:
    if (order := region.order(first, second)) is None:
        return where(region, first - second, signs)
    return [region] if order in signs else []


def _binding(region: Region, limits: list[sp.Expr], side: int) -> list[tuple[Region, sp.Expr]]:
    """The greatest of the limits (1) or the least (-1), on each part of the region."""
    found, wins = [(region, limits[0])], frozenset({side})
    for rival in limits[1:]:
        found = [
            (part, limit)
            for whole, best in found
            for limit, signs in ((rival, wins), (best, _ALL - wins))
            for part in _ordered(whole, rival, best, signs)
        ]
    return found


def limits_of(product: Product, x: sp.Symbol) -> list[tuple[Region, sp.Expr, sp.Expr]] | None:
    """The limits of x on each part of the region of the others, if its cuts are linear in it."""
    region, cuts = product.region, product.cuts_with(x)
    limits = {1: [region.ranges[x][0]], -1: [region.ranges[x][1]]}
    for cut in cuts:
        line = coefficients(cut, x, 1)
        if line is None or not (direction := region.sign(line[1])):
            return None
        limits[direction].append(simplified(-line[0] / line[1]))
    return list(between(region.without(cuts), limits[1], limits[-1]))
