"""The order of work: which unknowns go next, and when a product is split so that more can."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

import sympy as sp

from symrob.calculus.box.conjugate.algebra import (
    MAX_DEGREE,
    REMEMBERED,
    Symbols,
    apart,
    is_sum,
    symbols_in,
)
from symrob.calculus.box.conjugate.cuts import UncutError, at_kink, kinks_in
from symrob.calculus.box.conjugate.families import by_family
from symrob.calculus.box.conjugate.normal import normal
from symrob.calculus.box.conjugate.orthants import orthant
from symrob.calculus.box.conjugate.products import DivergesError, Product
from symrob.calculus.box.conjugate.regions import KINKED, may_be_flat

type Rule = Callable[[Product, sp.Symbol], list[Product] | None]

_MAX_PARTS = 300  # into which an integral is split; each takes some milliseconds


class _TooManyPartsError(Exception):
    """Every group's kink or mixture would double the work."""


def eliminated(product: Product, last_resort: Rule, closes_all: bool) -> list[Product]:
    """Products with fewer unknowns, whose integrals sum to that of this one.

    Normal means go before their variances, unless the other order leaves less, as it does for two
    samples that have a variance each. Several conditions go together only if that leaves less.
    """
    first = _Elimination(last_resort, closes_all)
    found = first.reduced(product)
    most = max(map(first.size, found), default=0)
    if most > (not closes_all) and any("normal" in dict(p.families).values() for p in found):
        others = [_Elimination(last_resort, closes_all, scales_first=True)]
        if not closes_all and any(p.region.cuts for p in found):
            others.append(_Elimination(last_resort, closes_all, joins_cuts=True))
        for other in (way.reduced(product) for way in others):
            if all(first.size(p) < most for p in other):
                return other
    return found


@dataclass
class _Elimination:
    """`last_resort` is a slow rule. With `closes_all`, a lone unknown is worth some effort too."""

    last_resort: Rule
    closes_all: bool
    scales_first: bool = False
    joins_cuts: bool = False
    _parts: int = field(default=0, init=False)
    _refused: set[sp.Basic] = field(default_factory=set, init=False)

    def reduced(self, product: Product, is_outermost: bool = True) -> list[Product]:
        """Products whose integrals sum to that of this one."""
        while product.left and not product.is_zero and product.diverges_at is None:
            for parts, is_progress in self._moves(product):
                if len(parts) == 1 and (is_progress or self._is_narrowing(product, parts[0])):
                    product = parts[0]
                    break
                try:
                    found = self._all_reduced(parts)
                except _TooManyPartsError:
                    if not is_outermost:
                        raise
                    continue
                if is_progress or all(self.size(p) < self.size(product) for p in found):
                    return found
            else:
                break
        return [] if product.is_zero else [product]

    def _all_reduced(self, parts: list[Product]) -> list[Product]:
        self._parts += max(len(parts) - 1, 0)
        if self._parts > _MAX_PARTS:
            raise _TooManyPartsError
        return [found for part in parts for found in self.reduced(part, is_outermost=False)]

    @staticmethod
    def _is_narrowing(product: Product, part: Product) -> bool:
        return part.region.cuts == product.region.cuts and part.branch == product.branch

    def size(self, product: Product) -> int:
        if product.diverges_at is not None:
            return 0
        joined = max(map(len, components(product)), default=0)
        return len(product.left) if self.closes_all else joined

    def _moves(self, product: Product) -> Iterator[tuple[list[Product], bool]]:
        """Ways to go on, the best first, each with whether it takes an unknown out."""
        hopeful = frozenset(x for x in product.left if _is_hopeful(product, x))
        may_split = self._parts <= _MAX_PARTS and (self.closes_all or len(product.left) > 1)
        # Kinks and mixtures come first. A group that stayed behind would make a long sum cancel.
        for kink in _kinks(product, hopeful) if may_split else ():
            if kink not in self._refused:
                with suppress(UncutError):
                    yield list(islice(at_kink(product, kink), _MAX_PARTS + 2)), False
                self._refused.add(kink)
        sums = _sums(product) if may_split else []
        for total, x in sums:
            if x in hopeful and total not in self._refused and _is_mixture(total, x):
                yield _distributed(product, total, x), False
                self._refused.add(total)
        if hopeful and self.joins_cuts:
            yield from _tried(product, orthant)
        if hopeful and not self.scales_first:
            yield from _tried(product, normal)
        order = sorted(hopeful, key=lambda x: _cost(product, x))
        for x in order:
            yield from _tried(product, by_family, x)
        if hopeful and self.scales_first:
            yield from _tried(product, normal)
        for total, x in sums:
            if x in hopeful or _is_only_link(product, total):
                yield _distributed(product, total, x), False
                break
        for x in order:
            if self.closes_all or len(product.neighbours(x)) > 1:
                yield from _tried(product, self.last_resort, x)


def _tried[*Arguments](
    product: Product,
    rule: Callable[[Product, *Arguments], list[Product] | None],
    *arguments: *Arguments,
) -> Iterator[tuple[list[Product], bool]]:
    try:
        parts = rule(product, *arguments)
    except UncutError:
        return
    except DivergesError as error:
        # Where a cut or a step may leave no room, there may be nothing to diverge.
        if product.region.cuts or any(may_be_flat(base) for base in product.powers):
            return
        parts = [replace(product, diverges_at=error.end)]
    if parts is not None:
        yield parts, True


def _cost(product: Product, x: sp.Symbol) -> tuple[int, int, int]:
    return len(product.cuts_with(x)), len(product.neighbours(x)), -product.left.index(x)


def components(product: Product) -> list[Symbols]:
    """The unknowns that are left, in groups that share no factor."""
    found: list[Symbols] = []
    left = frozenset(product.left)
    for x in product.left:
        near = product.neighbours(x) & left | {x}
        joined = near.union(*(group for group in found if not group.isdisjoint(near)))
        found = [group for group in found if group.isdisjoint(near)] + [joined]
    return found


def _is_hopeful(product: Product, x: sp.Symbol) -> bool:
    """Whether its form leaves a chance that any rule applies."""
    powers = product.powers_with(x).items()
    return all(_is_simple(base, power, x) for base, power in powers) and all(
        _is_simple(exponent, sp.S.One, x) for exponent in product.exponents_with(x)
    )


@lru_cache(maxsize=REMEMBERED)
def _is_simple(base: sp.Expr, power: sp.Expr, x: sp.Symbol, is_outside: bool = True) -> bool:
    """Only arithmetic, kinks, and exponentials and logarithms that multiplying out will free."""
    if x in symbols_in(power):
        return is_outside and x not in symbols_in(base)
    if x not in symbols_in(base) or base == x:
        return True
    if base.is_Pow:
        return _is_simple(base.base, base.exp * power, x, is_outside)
    if isinstance(base, sp.exp):
        return is_outside and _is_simple(base.exp, sp.S.One, x)
    is_outside = is_outside and bool(base.is_Mul or (power.is_Integer and power > 0))
    if isinstance(base, sp.log):
        return is_outside and base.args[0] == x
    parts = [pair.expr for pair in base.args] if isinstance(base, sp.Piecewise) else base.args
    inner = power if base.is_Mul else sp.S.One
    is_plain = is_sum(base) or base.is_Mul or isinstance(base, KINKED)
    return is_plain and all(_is_simple(part, inner, x, is_outside) for part in parts)


def _kinks(product: Product, hopeful: Symbols) -> list[sp.Expr]:
    parts = (*product.powers, *product.exponents)
    found = dict.fromkeys(kink for part in parts for kink in kinks_in(part))
    return [kink for kink in found if not hopeful.isdisjoint(symbols_in(kink))]


def _sums(product: Product) -> list[tuple[sp.Expr, sp.Symbol]]:
    """Sums that can be multiplied out, each with an unknown in it. A kernel's own come last."""
    found = [
        (base, x)
        for base, power in product.powers.items()
        if base.is_Add and power.is_Integer and 0 < power <= MAX_DEGREE
        for x in product.left
        if x in symbols_in(base)
    ]
    region = product.region
    return sorted(found, key=lambda pair: (-len(region.unknowns(pair[0])), _is_line(*pair)))


def _is_line(total: sp.Expr, x: sp.Symbol) -> bool:
    return all(apart(term, x)[1] in (1, x) for term in total.args)


@lru_cache(maxsize=REMEMBERED)
def _is_mixture(total: sp.Expr, x: sp.Symbol) -> bool:
    return any(x in symbols_in(call) for call in total.atoms(sp.exp))


def _is_only_link(product: Product, total: sp.Expr) -> bool:
    """Whether the unknowns fall apart without it."""
    return len(components(product.dropping(total))) > len(components(product))


def _distributed(product: Product, total: sp.Expr, x: sp.Symbol) -> list[Product]:
    """A product for each of the sum's terms. Those that are alike in x stay together."""
    groups: dict[sp.Expr, list[sp.Expr]] = {}
    for scale, varying in (apart(term, x) for term in total.args):
        groups.setdefault(varying, []).append(scale)
    terms = [(sp.Add(*scales), varying) for varying, scales in groups.items()]
    power, rest = product.powers[total], product.dropping(total)
    rest = rest.times(total, power=power - 1)
    if len(terms) == 1:
        return [product.dropping(total).times(*terms[0], power=power)]
    signs = {product.region.sign(term) for term in total.args}
    may_cancel = signs not in ({1}, {-1})
    return [
        replace(rest.times(*term), branch=rest.branch + (k,) * may_cancel)
        for k, term in enumerate(terms)
    ]
