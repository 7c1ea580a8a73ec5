"""What is left of an integral once every unknown that can be has been integrated out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import NamedTuple

import sympy as sp

from symrob.calculus.box.conjugate.algebra import Symbols
from symrob.calculus.box.conjugate.elimination import components
from symrob.calculus.box.conjugate.products import Product
from symrob.calculus.box.conjugate.regions import Range
from symrob.calculus.route import NotIntegrableError

type Branch = tuple[int, ...]


class Term(NamedTuple):
    """An expression that is still to be integrated in the unknowns of `ranges`.

    If it diverges then so does the whole, if it has a `branch` that is `uncancelled`.
    """

    expression: sp.Expr
    ranges: Mapping[sp.Symbol, Range]
    branch: Branch | None = ()


class Reduction(NamedTuple):
    """The integral is the sum of those of the `terms`, provided that it converges absolutely.

    It does if they do, and those that `must_converge`. `families` says how each unknown went.
    """

    terms: tuple[Term, ...]
    must_converge: tuple[Term, ...] = ()
    families: tuple[tuple[sp.Symbol, str], ...] = ()


def gathered(products: list[Product], kept: Mapping[sp.Symbol, Range]) -> Reduction | None:
    """The products as terms, or None if some diverge in ways that may cancel."""
    if divergent := [p for p in products if p.diverges_at is not None]:
        sure = {p.branch: sp.sympify(p.diverges_at) for p in divergent if not p.overstates}
        if (branch := uncancelled(sure, [p.branch for p in products if p.left])) is None:
            return None
        raise NotIntegrableError(sure[branch])
    groups: dict[object, list[Product]] = {}
    for product in products:
        if product.counts:
            is_whole = len(components(product)) <= 1
            key = tuple(_ranges(product).items()), product.region.cuts
            groups.setdefault(key if is_whole else product, []).append(product)
    terms = tuple(_term(group, kept) for group in groups.values())
    parts = [p for group in groups.values() if len(group) > 1 for p in group]
    sizes = (_size(p, kept) for p in (*parts, *(p for p in products if not p.counts)) if p.left)
    distinct = {(t.expression, *t.ranges.items()): t for t in sizes}
    families = dict.fromkeys(pair for product in products for pair in product.families)
    return Reduction(terms, tuple(distinct.values()), tuple(families))


def uncancelled(divergent: Iterable[Branch], doubtful: Collection[Branch]) -> Branch | None:
    """A divergent branch that none which may diverge can cancel, as another term of a sum could."""
    lone = (
        branch
        for branch in divergent
        if all(other[: len(branch)] == branch[: len(other)] for other in doubtful)
    )
    return next(lone, None)


def _ranges(product: Product) -> dict[sp.Symbol, Range]:
    return {x: product.region.ranges[x] for x in product.left}


def _size(product: Product, kept: Mapping[sp.Symbol, Range]) -> Term:
    """It converges if the product does, and has no constant factor unless that may be 0."""
    region = product.region
    powers = {
        base: power
        for base, power in product.powers.items()
        if region.unknowns(base) or region.unknowns(power) or not region.sign(base)
    }
    exponents = tuple(e for e in product.exponents if region.unknowns(e))
    return _term([replace(product, powers=powers, exponents=exponents)], kept)


def _term(group: list[Product], kept: Mapping[sp.Symbol, Range]) -> Term:
    """Their sum, with what they have in common as a factor."""
    first, each = group[0], [Counter(_factors(product, kept)) for product in group]
    common = reduce(and_, each)
    own = (sp.Mul(*(factors - common).elements()) for factors in each)
    expression = sp.Mul(*common.elements(), sp.Add(*own))
    is_sure = not first.overstates and len({p.branch for p in group}) == 1
    return Term(expression, _ranges(first), first.branch if is_sure else None)


def _factors(product: Product, kept: Mapping[sp.Symbol, Range]) -> list[sp.Expr]:
    region, conditions = product.region, []
    for x, whole in kept.items():
        for end, stated, relation in zip(region.ranges[x], whole, "><", strict=True):
            conditions += [sp.Rel(x, end, relation, evaluate=False)] * (end != stated)
    conditions += [sp.Gt(cut, 0, evaluate=False) for cut in region.cuts]
    if not conditions:
        return product.factors
    # Outside its region a factor need not be real, so it stands inside the condition.
    holds = sp.And(*conditions)
    tied: Symbols = region.unknowns(holds)
    inside = [f for f in product.factors if not tied or tied & region.unknowns(f)]
    outside = [f for f in product.factors if f not in inside]
    return [*outside, sp.Piecewise((sp.Mul(*inside), holds), (0, True), evaluate=False)]
