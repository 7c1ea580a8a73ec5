"""Reading draws, and expressions in their columns, from a DataFrame, a dictionary or an array."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symrob.decision.beliefs.draws import Draws, as_column
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression
from symrob.inputs.parsing import parse

if TYPE_CHECKING:
    pass


Array = Any


def read_draws(
    frame: Any, utility: Any, likelihood: Any, weights: Any
) -> tuple[Draws, Any, sp.Expr]:
    """The draws, with the utility and the likelihood in terms of their columns' symbols."""
    columns = _columns_of(frame)
    if isinstance(weights, str):
        if weights not in columns:
            raise InputError(
                f"There is no column {weights!r} of weights. There are: "
                f"{', '.join(map(str, columns))}."
            )
        weights = columns.pop(weights)
    symbols = {str(name): sp.Symbol(str(name), real=True) for name in columns}
    if len(symbols) < len(columns) or not columns:
        raise InputError("The draws need at least one column, and a different name for each.")

    def read(given: Any, role: str) -> Any:
        if isinstance(given, Mapping):
            return {name: read(part, f"{role} of {name}") for name, part in given.items()}
        if isinstance(given, str):
            return symbols.get(given) or parse(given, symbols, others_are_parameters=True)
        expression = as_expression(given, role)
        return expression.xreplace({s: symbols.get(s.name, s) for s in expression.free_symbols})

    likelihood = read(likelihood, "likelihood")
    if utility is None:
        utility = {
            name: symbols[str(name)] for name in columns if not likelihood.has(symbols[str(name)])
        }
    utility = read(utility, "utility")
    used = sp.Tuple(
        likelihood, *(utility.values() if isinstance(utility, dict) else [utility])
    ).free_symbols
    arrays: dict[sp.Symbol, Array] = {}
    for name, values in columns.items():
        # Columns that nothing uses may hold anything; the clean ones are kept for `shifts`.
        with nullcontext() if symbols[str(name)] in used else suppress(InputError):
            arrays[symbols[str(name)]] = as_column(
                values, f"The column {name}", len(next(iter(columns.values())))
            )
    if not used & arrays.keys():
        raise InputError(f"The utility uses none of the columns. They are: {', '.join(symbols)}.")
    draws = Draws(arrays, {symbols[str(name)]: name for name in columns}, None)
    return draws if weights is None else draws.reweighted(weights), utility, likelihood


def _columns_of(frame: Any) -> dict[Any, Any]:
    """The columns of a DataFrame, a dictionary or an array, by name or by position."""
    if hasattr(frame, "columns"):
        if len(set(frame.columns)) < len(frame.columns):
            raise InputError("Two columns of the draws have the same name. Rename one.")
        return {name: frame[name] for name in frame.columns}
    if isinstance(frame, Mapping):
        return dict(frame)
    array = np.asarray(frame)
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim not in (1, 2):
        raise InputError(
            f"The draws have {array.ndim} axes. Give a row for each draw and a column for each "
            "quantity."
        )
    return dict(enumerate(array.reshape(len(array), -1).T))
