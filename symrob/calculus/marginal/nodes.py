"""Integrals that no rule closes, as SymPy expressions in the symbols that are left."""

from collections.abc import Mapping

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from symrob.inputs.functions import Derived

type Ranges = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]


class Integrated(Derived):
    """An integral against `weight`, which is not negative, over the box `ranges`."""

    is_extended_real = True

    def __init__(self, *args: sp.Basic) -> None:
        self.bound_symbols = [*self.ranges, *(s for shown in args[3:] for s in shown[2])]

    @property
    def weight(self) -> sp.Expr:
        return self.args[0]

    @property
    def ranges(self) -> Ranges:
        return {symbol: (lower, upper) for symbol, lower, upper in self.args[1]}

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(sp.Tuple(*self.args[:3]).free_symbols) - set(self.ranges)

    def integral_of(self, factor: sp.Expr) -> sp.Expr:
        integrand = factor * self.weight
        return sp.Integral(integrand, *self.args[1]) if self.ranges else integrand


class Mass(Integrated):
    """The integral of the weight itself."""

    @classmethod
    def of(cls, weight: sp.Expr, ranges: Ranges) -> Mass:
        return cls(weight, _limits(ranges))

    def _eval_rewrite_as_Integral(self, *_: sp.Basic, **hints: object) -> sp.Expr:
        return self.integral_of(sp.S.One)

    def _sympystr(self, printer: StrPrinter) -> str:
        written = printer.doprint(self.integral_of(sp.S.One))
        return str(written) if self.ranges else f"({written})"

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        written = rf"\left({printer._print(self.integral_of(sp.S.One))}\right)"
        return f"{written}^{{{exp}}}" if exp else written


class Mean(Integrated):
    """The mean of `quantity` under the weight. It is shown as what it means, E[g | τ, data]."""

    @classmethod
    def of(
        cls,
        quantity: sp.Expr,
        weight: sp.Expr,
        ranges: Ranges,
        shown: tuple[sp.Expr, sp.Symbol, sp.Tuple],
    ) -> Mean:
        """`shown` are g before any rule was applied to it, τ, and the other unknowns in g."""
        return cls(weight, _limits(ranges), quantity, sp.Tuple(*shown))

    @property
    def quantity(self) -> sp.Expr:
        return self.args[2]

    def _eval_rewrite_as_Integral(self, *_: sp.Basic, **hints: object) -> sp.Expr:
        return self.integral_of(self.quantity) / self.integral_of(sp.S.One)

    def _sympystr(self, printer: StrPrinter) -> str:
        quantity, given, _ = self.args[3]
        return f"E[{printer.doprint(quantity)} | {printer.doprint(given)}, data]"

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        quantity, given = map(printer._print, self.args[3][:2])
        written = rf"\mathrm{{E}}\left[{quantity} \mid {given}, \text{{data}}\right]"
        return f"{written}^{{{exp}}}" if exp else written


def outermost(expression: sp.Basic) -> list[Integrated]:
    """Its integrals, without those inside them."""
    if isinstance(expression, Integrated):
        return [expression]
    return list(dict.fromkeys(node for part in expression.args for node in outermost(part)))


def _limits(ranges: Ranges) -> sp.Tuple:
    return sp.Tuple(*((symbol, *ends) for symbol, ends in ranges.items()))
