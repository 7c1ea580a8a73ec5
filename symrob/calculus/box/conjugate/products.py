"""An integrand as a product of powers and an exponential, on a region."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from symrob.calculus.box.conjugate.algebra import MAX_DENOMINATORS, Symbols, summed, symbols_in
from symrob.calculus.box.conjugate.regions import Region
from symrob.inputs.functions import GroupSum, Held

MAX_WRITTEN_OUT = 200  # A higher power or factorial of a number has too many digits.


@dataclass(frozen=True, eq=False)
class Product:
    """The product of base**power over `powers`, times exp(sum of `exponents`).

    It is still to be integrated in the unknowns `left`. Unless it `counts`, it adds nothing, and
    stands for a part that cancels but has to converge. Products of one `branch` cannot cancel
    each other's divergence. One that `overstates` may diverge though the integral does not.
    """

    region: Region
    left: tuple[sp.Symbol, ...]
    powers: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    exponents: tuple[sp.Expr, ...] = ()
    families: tuple[tuple[sp.Symbol, str], ...] = ()
    counts: bool = True
    overstates: bool = False
    branch: tuple[int, ...] = ()
    diverges_at: sp.Expr | None = None

    @property
    def is_zero(self) -> bool:
        return sp.S.Zero in self.powers

    def times(self, *factors: sp.Expr, power: sp.Expr = sp.S.One) -> Product:
        return self.times_powers((factor, power) for factor in factors)

    def times_powers(self, pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> Product:
        powers, exponents = dict(self.powers), list(self.exponents)
        for pair in pairs:
            for base, power in self._factors(*pair):
                if base is sp.E:
                    exponents += self._summands(power)
                elif (total := powers.pop(base, sp.S.Zero) + power) != 0:
                    powers[base] = total
        return replace(self, powers=powers, exponents=tuple(exponents))

    def _factors(self, base: sp.Expr, power: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        region, is_whole = self.region, power.is_Integer
        if base is sp.S.One or power is sp.S.Zero:
            return
        if base is sp.S.Zero and region.sign(power) != 1:
            yield sp.nan, sp.S.One
        elif isinstance(base, sp.exp):
            yield sp.E, base.exp * power
        elif base.is_Mul and (is_whole or all(region.sign(f) == 1 for f in base.args)):
            for factor in base.args:
                yield from self._factors(factor, power)
        elif base.is_Pow and (is_whole or region.sign(base.base) == 1):
            yield from self._factors(base.base, base.exp * power)
        elif region.unknowns(power) and not region.unknowns(base) and region.sign(base) == 1:
            yield sp.E, power * sp.log(base)
        else:
            yield base, power

    def _summands(self, exponent: sp.Expr) -> Iterator[sp.Expr]:
        """With a common factor, such as 1/σ², given to each observation's term."""
        factors, unknowns = sp.Mul.make_args(exponent), self.region.unknowns
        sums = [f for f in factors if f.is_Add and unknowns(f)]
        if exponent.is_Add:
            for part in exponent.args:
                yield from self._summands(part)
        elif len(sums) == 1:
            scale = sp.Mul(*(f for f in factors if f is not sums[0]))
            for part in sums[0].args:
                yield from self._summands(scale * part)
        elif exponent != 0:
            yield exponent

    # What holds an unknown

    @cached_property
    def _holders(self) -> dict[sp.Symbol, tuple[list[sp.Expr], list[sp.Expr]]]:
        found: dict[sp.Symbol, tuple[list[sp.Expr], list[sp.Expr]]] = {
            x: ([], []) for x in self.left
        }
        for base, power in self.powers.items():
            for x in (symbols_in(base) | symbols_in(power)) & found.keys():
                found[x][0].append(base)
        for exponent in self.exponents:
            for x in symbols_in(exponent) & found.keys():
                found[x][1].append(exponent)
        return found

    def powers_with(self, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
        return {base: self.powers[base] for base in self._holders[x][0]}

    def exponents_with(self, x: sp.Symbol) -> list[sp.Expr]:
        return self._holders[x][1]

    def cuts_with(self, x: sp.Symbol) -> list[sp.Expr]:
        return [cut for cut in self.region.cuts if x in symbols_in(cut)]

    def neighbours(self, x: sp.Symbol) -> Symbols:
        """The unknowns that share a factor with x, and x itself if it is in any."""
        powers = self.powers_with(x)
        parts = (*powers, *powers.values(), *self.exponents_with(x), *self.cuts_with(x))
        return frozenset().union(*map(self.region.unknowns, parts))

    def without(self, variables: Collection[sp.Symbol], family: str) -> Product:
        """What is left once all that holds these unknowns is taken out, to be integrated."""
        gone = frozenset(variables)
        bases = {base for x in gone for base in self._holders[x][0]}
        return replace(
            self,
            region=self.region.without(c for c in self.region.cuts if symbols_in(c) & gone),
            left=tuple(x for x in self.left if x not in gone),
            powers={base: power for base, power in self.powers.items() if base not in bases},
            exponents=tuple(e for e in self.exponents if gone.isdisjoint(symbols_in(e))),
            families=(*self.families, *((x, family) for x in variables)),
        )

    def dropping(self, base: sp.Expr) -> Product:
        return replace(self, powers={b: power for b, power in self.powers.items() if b != base})

    def replaced(self, node: sp.Expr, value: sp.Expr) -> Product:
        """With the value in place of the node, wherever that stands."""
        needed = symbols_in(node)

        def holds(e: sp.Expr) -> bool:
            return needed <= symbols_in(e) and e.has_xfree({node})

        pairs = [pair for pair in self.powers.items() if any(map(holds, pair))]
        pairs += [(sp.E, e) for e in self.exponents if holds(e)]
        rest = replace(
            self,
            powers={b: k for b, k in self.powers.items() if not (holds(b) or holds(k))},
            exponents=tuple(e for e in self.exponents if not holds(e)),
        )
        change = {node: value}
        return rest.times_powers((b.xreplace(change), k.xreplace(change)) for b, k in pairs)

    def ghost(self, overstates: bool = False) -> Product:
        return replace(self, counts=False, overstates=self.overstates or overstates)

    @property
    def factors(self) -> list[sp.Expr]:
        """Exponents are joined only where they hold the same unknowns."""
        region, powers = self.region, dict(self.powers)
        groups: dict[Symbols, list[sp.Expr]] = defaultdict(list)
        for exponent in self.exponents:
            groups[region.unknowns(exponent)].append(exponent)
        found = [sp.exp(summed(group)) for group in groups.values()]
        # A factor for each group, such as (τ² + s²)^(-1/2), goes into a sum of logarithms.
        groups.clear()
        for base, power in powers.items():
            if base.is_Add and region.unknowns(base) and not region.unknowns(power):
                groups[region.unknowns(base)] += [base] * (region.sign(base) == 1)
        for bases in (bases for bases in groups.values() if len(bases) > MAX_DENOMINATORS):
            logs = (powers.pop(base) * sp.log(base, evaluate=False) for base in bases)
            found.append(sp.exp(GroupSum(*logs)))
        for base, power in powers.items():
            is_huge = base.is_Rational and power.is_Rational and abs(power) > MAX_WRITTEN_OUT
            found.append((Held(base) if is_huge and base > 0 else base) ** power)
        return found


class DivergesError(Exception):
    """The integral of a product is infinite at this end of an unknown's range."""

    def __init__(self, end: sp.Expr) -> None:
        self.end = end
