"""The losses that have names."""

import numbers
from typing import Any

import numpy as np
import sympy as sp

from symrob.errors import InputError
from symrob.imprecise.data.weights import median
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

# Huber's width in standard deviations, which is 95% efficient for normal errors.
_HUBER_TUNING = 1.345
# The median absolute deviation of a standard normal variable.
_NORMAL_MAD = 0.6744897501960817

_R, _WIDTH = sp.Dummy("r", real=True), sp.Dummy("width", positive=True)

# Each is a function of the residual, but for the logistic loss, which is one of the margin.
NAMED: dict[str, sp.Expr] = {
    "squared": _R**2,
    "absolute": abs(_R),
    "huber": sp.Piecewise((_R**2 / 2, abs(_R) <= _WIDTH), (_WIDTH * (abs(_R) - _WIDTH / 2), True)),
    "logistic": sp.Max(-_R, 0) + sp.log(1 + sp.exp(-abs(_R))),
}


def check_width(loss: object, width: float | None) -> None:
    if width is None:
        return
    if not (isinstance(loss, str) and loss == "huber"):
        raise InputError("Only the loss 'huber' has a width. Leave it out, or choose that loss.")
    if not (isinstance(width, numbers.Real) and 0 < float(width) < np.inf):
        raise InputError(
            f"The width must be a positive number in the response's unit, not {width!r}."
        )


def huber_width(residuals: Floats, weights: Floats) -> float:
    """1.345 robust standard deviations."""
    deviations = np.abs(residuals - median(residuals, weights))
    return _HUBER_TUNING * median(deviations, weights) / _NORMAL_MAD


def of_residual(loss: Any, residual: sp.Expr, width: float = 0.0) -> sp.Expr:
    """A named loss, or an expression in one symbol, at the residual. `width` is Huber's."""
    if isinstance(loss, str):
        if loss not in NAMED:
            raise InputError(
                f"Unknown loss {loss!r}. Choose one of {', '.join(NAMED)}, or write a SymPy "
                "expression."
            )
        return NAMED[loss].xreplace({_WIDTH: as_expression(width, "width"), _R: residual})
    expression = as_expression(loss, "loss")
    if len(expression.free_symbols) != 1:
        raise InputError(
            "This loss must be an expression in one symbol, the residual. For others, use "
            "m_estimate."
        )
    return expression.xreplace(dict.fromkeys(expression.free_symbols, residual))
