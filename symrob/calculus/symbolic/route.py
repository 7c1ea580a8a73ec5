"""What the symbolic routes share: SymPy expressions as numbers, the unknowns, and the notes."""

from contextlib import AbstractContextManager

import sympy as sp

from symrob.calculus.route import Bindings, NoClosedFormError, Notes, Route
from symrob.calculus.symbolic.notes import Notebook
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.symbolic.unknowns import Unknown


class SymbolicRoute(Route):
    """A subclass says how signs are decided, and brings its own kind of `SymbolicForms`."""

    def __init__(self, bindings: Bindings) -> None:
        super().__init__(bindings)
        self.unknowns: dict[sp.Symbol, Unknown] = {}
        self.notebook = Notebook()

    def step(self, reason: str) -> AbstractContextManager[Notes]:
        return self.notebook.step(reason)

    def require_digits(self, reason: str = "") -> None:
        raise NoClosedFormError(reason)

    def atom(self, expression: sp.Expr) -> sp.Expr:
        return expression

    def log(self, x: sp.Expr) -> sp.Expr:
        return sp.log(x)

    def is_infinite(self, x: sp.Expr) -> bool:
        return x is sp.oo or x is sp.S.NegativeInfinity

    def tidy(self, x: sp.Expr) -> sp.Expr:
        return tidy(x)

    def name(self, stem: str, unknown: Unknown) -> sp.Symbol:
        """A new symbol, such as I_2, that stands for the unknown."""
        count = sum(symbol.name.startswith(f"{stem}_") for symbol in self.unknowns)
        symbol = sp.Dummy(f"{stem}_{count + 1}", real=True)
        self.unknowns[symbol] = unknown
        return symbol
