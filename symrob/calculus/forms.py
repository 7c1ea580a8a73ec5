"""Calculus on one smooth piece of the line, which each route does in its own way.

Only the functions on a line use it. A formula asks those functions, and never sees a form.
"""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import NamedTuple, Protocol, Self

import sympy as sp

from symrob.calculus.number import Ends, Number


class Form(Protocol):
    """A function of one variable that is analytic on an open interval."""

    def __add__(self, other: Self, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...
    def __neg__(self) -> Self: ...


class Stretch(NamedTuple):
    """An open interval on which a function has one sign, or None if it never stops changing."""

    lower: Number
    upper: Number
    sign: int | None


class Cell[Entry](NamedTuple):
    """An open interval and the function's form on it, or None where it has no real value."""

    lower: Number
    upper: Number
    form: Entry


class Forms[F: Form](Protocol):
    """How one route builds its forms from SymPy's nodes, and what it can find out about them."""

    zero: F
    variable: F

    # Building

    def leaf(self, node: sp.Expr) -> F:
        """A rational number, a named constant or a free parameter."""

    def constant(self, x: Number) -> F: ...

    def exp(self, form: F) -> F: ...

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
        """The node in terms of functions that this route prefers, if there are any."""

    def apply(
        self, node: sp.Expr, forms: list[F], lower: Number, upper: Number, in_long_product: bool
    ) -> list[Cell[F | None]]:
        """The node's power or function of these arguments, cut at its poles and branch points.

        In a long product it makes no other cuts, since there would be too many.
        """

    def either(self, first: F, second: F) -> F:
        """A form that is known only to lie between two others."""

    def shift(self, form: F, by: Number, direction: int = 1) -> F:
        """x -> form(direction * x + by)."""

    def derivative(self, form: F) -> F: ...

    def total(self, forms: list[F]) -> F:
        return reduce(add, forms)

    def gathered(self, factors: list[F], lower: Number, upper: Number) -> list[F]:
        """The factors of a long product, joined as far as that makes it easier to handle."""
        return factors

    def shared(
        self, node: sp.Expr, split: Callable[[], list[Cell[F | None]]], lower: Number, upper: Number
    ) -> list[Cell[F | None]]:
        """The cells of a long expression that has no parameters, which may be known already."""
        return split()

    # Asking

    def constant_of(self, form: F) -> Number | None:
        """The value of a constant form, or None if that is not finite."""

    def value(self, form: F, x: Number) -> Number: ...

    def limits(self, cell: Cell[F]) -> Ends:
        """The limits of a monotone form at both ends."""

    def bounds(self, cell: Cell[F]) -> Ends:
        """Bounds on a form that oscillates all the way to one end."""

    def stretches(self, form: F, lower: Number, upper: Number) -> list[Stretch]:
        """(lower, upper) cut at every root of the form."""

    def invert(self, cell: Cell[F], level: Number, direction: int) -> Number:
        """Where a form that rises (1) or falls (-1) across the cell reaches `level`."""

    def integrate(self, cell: Cell[F]) -> Number:
        """The integral over the cell, or `NotIntegrableError` unless it converges absolutely."""

    def check_convergence(self, cell: Cell[F]) -> None:
        """Raise as `integrate` would, at less cost."""

    def by_sign(
        self, form: F, lower: Number, upper: Number, choose: Callable[[Stretch], F | None]
    ) -> list[Cell[F | None]]:
        """(lower, upper) cut where `form` changes sign, with the chosen form on each part."""
        cells: list[Cell[F | None]] = []
        for stretch in self.stretches(form, lower, upper):
            if stretch.sign is None:
                first, second = (choose(stretch._replace(sign=side)) for side in (1, -1))
                chosen = None if first is None or second is None else self.either(first, second)
            else:
                chosen = choose(stretch)
            cells.append(Cell(stretch.lower, stretch.upper, chosen))
        return cells
