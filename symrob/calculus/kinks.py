"""Functions that every route writes in terms of floor and Piecewise, or drops."""

from collections.abc import Callable

import sympy as sp

KINKS: dict[type[sp.Basic], Callable[..., sp.Expr]] = {
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.UnevaluatedExpr: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.ceiling: lambda x: -sp.floor(-x, evaluate=False),
    sp.frac: lambda x: x - sp.floor(x, evaluate=False),
    sp.Mod: lambda x, period: x - period * sp.floor(x / period, evaluate=False),
    sp.sinc: lambda x: sp.Piecewise((1, sp.Eq(x, 0)), (sp.sin(x) / x, True)),
    sp.KroneckerDelta: lambda x, y: sp.Piecewise((1, sp.Eq(x, y)), (0, True)),
}
