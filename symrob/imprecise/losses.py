"""The losses that have names."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

HUBER_WIDTH = sp.Rational(1345, 1000)

# Each is a function of the residual, but for the logistic loss, which is one of the margin.
NAMED: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    "squared": lambda r: r**2,
    "absolute": sp.Abs,
    "huber": lambda r: sp.Piecewise(
        (r**2 / 2, abs(r) <= HUBER_WIDTH), (HUBER_WIDTH * (abs(r) - HUBER_WIDTH / 2), True)
    ),
    "logistic": lambda margin: sp.Max(-margin, 0) + sp.log(1 + sp.exp(-abs(margin))),
}

_RESIDUAL = sp.Dummy("r", real=True)


def of_residual(loss: Any, residual: sp.Expr) -> sp.Expr:
    """A named loss, or an expression in one symbol, at the residual."""
    if isinstance(loss, str):
        if loss not in NAMED:
            raise InputError(
                f"Unknown loss {loss!r}. Choose one of {', '.join(NAMED)}, or write a SymPy "
                "expression."
            )
        return NAMED[loss](_RESIDUAL).xreplace({_RESIDUAL: residual})
    expression = as_expression(loss, "loss")
    if len(expression.free_symbols) != 1:
        raise InputError(
            "This loss must be an expression in one symbol, the residual. For others, use "
            "m_estimate."
        )
    return expression.xreplace(dict.fromkeys(expression.free_symbols, residual))
