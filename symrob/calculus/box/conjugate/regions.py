"""The part of a box that inequalities cut out, and the signs that expressions have on it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import sympy as sp

from symrob.calculus.box.conjugate.algebra import (
    REMEMBERED,
    Symbols,
    coefficients,
    degree,
    simplified,
    symbols_in,
)
from symrob.inputs.functions import GroupSum

type Range = tuple[sp.Expr, sp.Expr]
type Sign = Callable[[sp.Expr], int | None]

KINKED = (sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.Heaviside, sp.sign)
_POSITIVE = (sp.exp, sp.cosh, sp.erfc)
_POSITIVE_OF_POSITIVE = (sp.gamma, sp.beta, sp.lowergamma, sp.uppergamma)
_MAX_CORNER_VARIABLES = 3  # A sum is tried at two ends for each of them.
_MAX_ROOT_DEGREE = 12  # SymPy counts the roots of such a polynomial in milliseconds.


@lru_cache(maxsize=REMEMBERED)
def may_be_flat(expression: sp.Basic) -> bool:
    """Whether it may be 0 on one region and not on another, as no analytic function is."""
    steps = (*KINKED, sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.KroneckerDelta)
    return isinstance(expression, steps) or any(map(may_be_flat, expression.args))


@dataclass(frozen=True, eq=False)
class Region:
    """The unknowns lie in their `ranges`, and each of the `cuts` is positive.

    `decide` gives the signs of expressions that hold no unknown.
    """

    ranges: Mapping[sp.Symbol, Range]
    decide: Sign
    cuts: tuple[sp.Expr, ...] = ()
    _signs: dict[sp.Expr, int | None] = field(default_factory=dict)

    @cached_property
    def _variables(self) -> Symbols:
        return frozenset(self.ranges)

    def unknowns(self, expression: sp.Basic) -> Symbols:
        return symbols_in(expression) & self._variables

    def narrowed(self, x: sp.Symbol, ends: Range) -> Region:
        return replace(self, ranges={**self.ranges, x: ends}, _signs=self._inherited())

    def cut(self, positive: sp.Expr) -> Region:
        known = self._inherited() | {positive: 1, -positive: -1}
        return replace(self, cuts=(*self.cuts, positive), _signs=known)

    def without(self, cuts: Iterable[sp.Expr]) -> Region:
        """For use once an unknown that each of these cuts holds has been integrated out."""
        gone = set(cuts)
        return replace(self, cuts=tuple(c for c in self.cuts if c not in gone)) if gone else self

    def renaming(self, gone: Iterable[sp.Symbol], new: Mapping[sp.Symbol, Range]) -> Region:
        """With `new` unknowns under the names of some that are gone, and nothing known of those."""
        names = frozenset(gone)
        known = {e: s for e, s in self._inherited().items() if names.isdisjoint(symbols_in(e))}
        return replace(self, ranges={**self.ranges, **new}, _signs=known)

    def _inherited(self) -> dict[sp.Expr, int | None]:
        return {e: sign for e, sign in self._signs.items() if sign is not None}

    def learn(self, positive: sp.Expr) -> None:
        self._signs.update({positive: 1, -positive: -1})

    def order(self, first: sp.Expr, second: sp.Expr) -> int | None:
        """The sign of first - second, either of which may be infinite."""
        if first == second:
            return 0
        if first is sp.oo or second is sp.S.NegativeInfinity:
            return 1
        if second is sp.oo or first is sp.S.NegativeInfinity:
            return -1
        return self.sign(first - second)

    def sign(self, expression: sp.Expr) -> int | None:
        """The sign that it has almost everywhere, or None if that is not evident."""
        if expression.is_Rational:
            return int(expression.p > 0) - int(expression.p < 0)
        if expression not in self._signs:
            found = None if self.unknowns(expression) else self.decide(expression)
            self._signs[expression] = self._by_form(expression) if found is None else found
        return self._signs[expression]

    def _by_form(self, e: sp.Expr) -> int | None:
        if e in self.ranges:
            lower, upper = (self.order(end, sp.S.Zero) for end in self.ranges[e])
            return 1 if lower in (0, 1) else -1 if upper in (0, -1) else None
        if isinstance(e, GroupSum):
            return self._common(e.args)
        if e.is_Add:
            return self._common(e.args) or self._by_corners(e) or self._by_roots(e)
        if e.is_Mul:
            return self._of_product(e.args)
        if e.is_Pow:
            is_even = e.exp.is_Integer and e.exp.p % 2 == 0
            if is_even and self.unknowns(e) and not may_be_flat(e):
                return 1
            base = self.sign(e.base)
            if base == 1 or (is_even and base != 0 and not may_be_flat(e)):
                return 1
            return base if e.exp.is_Integer else None
        if isinstance(e, sp.Abs):
            return None if may_be_flat(e.args[0]) else 1
        if isinstance(e, sp.log):
            return self.sign(e.args[0] - 1) if self.sign(e.args[0]) == 1 else None
        if isinstance(e, _POSITIVE_OF_POSITIVE):
            return 1 if self._common(e.args) == 1 else None
        return 1 if isinstance(e, _POSITIVE) else None

    def _of_product(self, factors: Iterable[sp.Expr]) -> int | None:
        found = 1
        for factor in self._unknowns_first(factors):
            if (sign := self.sign(factor)) is None:
                return None
            found *= sign
        return found

    def _unknowns_first(self, parts: Iterable[sp.Expr]) -> list[sp.Expr]:
        """A question about parameters may open a case, so it is asked only if it matters."""
        return sorted(parts, key=lambda part: not self.unknowns(part))

    def _common(self, parts: Iterable[sp.Expr]) -> int | None:
        found = 0
        for part in self._unknowns_first(parts):
            if (sign := self.sign(part)) is None or sign * found < 0:
                return None
            found = found or sign
        return found

    def _by_corners(self, total: sp.Expr) -> int | None:
        """What is linear in an unknown lies between its values at the ends of that one's range."""
        unknowns = self.unknowns(total)
        for x in sorted(unknowns, key=str) if len(unknowns) <= _MAX_CORNER_VARIABLES else ():
            if (line := coefficients(total, x, 1)) is None:
                continue
            lower, upper = self.ranges[x]
            if lower.is_infinite and upper.is_infinite:
                return None
            at_lower = -line[1] if lower.is_infinite else line[0] + line[1] * lower
            at_upper = line[1] if upper.is_infinite else line[0] + line[1] * upper
            return self._common([simplified(at_lower), simplified(at_upper)]) or None
        return None

    def _by_roots(self, total: sp.Expr) -> int | None:
        if len(symbols_in(total)) != 1 or not (unknowns := self.unknowns(total)):
            return None
        (x,) = unknowns
        ends = self.ranges[x]
        if not (1 < degree(total, [x]) <= _MAX_ROOT_DEGREE and all(e.is_Number for e in ends)):
            return None
        poly = sp.Poly(total, x)
        if not (poly.domain.is_ZZ or poly.domain.is_QQ) or poly.is_zero:
            return None
        finite = [None if end.is_infinite else end for end in ends]
        if poly.count_roots(*finite) > sum(end is not None and poly(end) == 0 for end in finite):
            return None
        return self.sign(poly(self.inside(x)))

    def inside(self, x: sp.Symbol, share: sp.Rational = sp.S.Half) -> sp.Expr:
        """A point of the range of x."""
        lower, upper = self.ranges[x]
        if lower.is_infinite:
            return share if upper.is_infinite else upper - share
        return lower + share * (1 if upper.is_infinite else upper - lower)
