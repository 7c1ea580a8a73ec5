"""The interval on which a rule works, and what the rule may ask about signs there."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import sympy as sp

from symrob.calculus.route import NotIntegrableError
from symrob.calculus.symbolic.products import X

INFINITIES = (-sp.oo, sp.oo)


class Span(NamedTuple):
    """An open interval of X.

    A rule never asks SymPy for a sign, but `sign`, which is -1, 0 or 1 for anything free of X. If
    that depends on free parameters, the route runs the rule once for each sign, so the conditions
    of a rule become the cases of its result.
    """

    lower: sp.Expr
    upper: sp.Expr
    sign: Callable[[sp.Expr], int]
    sign_between: Callable[[sp.Expr, sp.Expr, sp.Expr], int]

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.lower, self.upper

    def sign_inside(self, form: sp.Expr) -> int:
        """The sign of a function of X. It raises `NoClosedFormError` if that changes."""
        return self.sign_between(form, *self.ends)

    def diverge_if_unbounded(self, except_at: Collection[sp.Expr] = ()) -> None:
        for end in self.ends:
            if end.is_infinite and end not in except_at:
                raise NotIntegrableError(end)

    def across(self, antiderivative: sp.Expr, vanishes_at: Collection[sp.Expr] = ()) -> sp.Expr:
        """The antiderivative's rise. It diverges at any infinite end that is not listed."""
        if antiderivative != 0:
            self.diverge_if_unbounded(except_at=vanishes_at)
        first, last = (0 if e.is_infinite else antiderivative.xreplace({X: e}) for e in self.ends)
        return sp.sympify(last - first)
