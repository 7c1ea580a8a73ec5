"""Numbers that no rule gives. A route carries each along as a symbol, with its definition."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import sympy as sp

from symrob.calculus.symbolic.products import X
from symrob.calculus.symbolic.solvers import TimedSolvers


@dataclass(frozen=True)
class Unknown:
    """Defined by a form, and by the ends of its interval or the one at which a limit is taken."""

    form: sp.Expr
    ends: tuple[sp.Expr, ...]

    is_searchable: ClassVar[bool] = True

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(self.form, *self.ends).free_symbols - {X}

    def xreplace(self, values: Mapping[sp.Symbol, sp.Expr]) -> Self:
        form, *ends = (part.xreplace(values) for part in (self.form, *self.ends))
        return replace(self, form=form, ends=tuple(ends))

    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        """What SymPy offers for it, which may be wrong."""
        return []


class UnknownIntegral(Unknown):
    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.integrate, self.form, (X, *self.ends))


class UnknownRoot(Unknown):
    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.solve, self.form, X)


@dataclass(frozen=True)
class UnknownLimit(Unknown):
    direction: Literal["+", "-"]

    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.limit, self.form, X, *self.ends, self.direction)


class UnknownSolution(Unknown):
    """What `Route.solve` found. Its form hides unknowns that themselves depend on the solution."""

    is_searchable = False
