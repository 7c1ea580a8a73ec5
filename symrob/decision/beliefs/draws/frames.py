"""Reading draws, and expressions in their columns, from a frame, a dictionary or an array."""

import numbers
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from symrob.decision.beliefs.draws.belief import Draws
from symrob.errors import InputError
from symrob.inputs.columns import Floats, as_numbers, as_weights, frame_columns
from symrob.inputs.expressions import as_expression
from symrob.inputs.parsing import parse
from symrob.inputs.rows import Rows, aligned, has_rows, index_of

_REMEDIES = "Convert the column, or leave it out.", "Mend those draws, or drop them."


def read_draws(
    frame: object, utility: object, likelihood: object, weights: object
) -> tuple[Draws, sp.Expr | dict[Hashable, sp.Expr], sp.Expr]:
    """The draws, with the utility and the likelihood in terms of their columns' symbols."""
    columns = frame_columns(frame, "draws")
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

    def read(given: object, role: str) -> sp.Expr:
        if isinstance(given, Mapping):
            raise InputError(
                f"The {role} is a table. With draws, give an expression in the columns."
            )
        if isinstance(given, str):
            return symbols.get(given) or parse(given, symbols, others_are_parameters=True)
        expression = as_expression(given, role)
        return expression.xreplace({s: symbols.get(s.name, s) for s in expression.free_symbols})

    labels = {symbols[str(name)]: name for name in columns}
    factor = read(likelihood, "likelihood")
    if utility is None:
        utility = {name: symbol for symbol, name in labels.items() if not factor.has(symbol)}
    if isinstance(utility, Mapping):
        utilities = {name: read(part, f"utility of {name}") for name, part in utility.items()}
        mentioned = sp.Tuple(factor, *utilities.values()).free_symbols
    else:
        utilities = read(utility, "utility")
        mentioned = sp.Tuple(factor, utilities).free_symbols
    if not (used := [symbol for symbol in labels if symbol in mentioned]):
        raise InputError(f"The utility uses none of the columns. They are: {', '.join(symbols)}.")
    given = {symbol: columns[name] for symbol, name in labels.items()}
    return _table(given, labels, used, weights), utilities, factor


def _table(
    given: dict[sp.Symbol, Any],
    labels: dict[sp.Symbol, Hashable],
    used: list[sp.Symbol],
    weights: object,
) -> Draws:
    """The columns in doubles with their rows paired. A number stands for a constant column."""
    count = next((len(given[s]) for s in (*used, *given) if has_rows(given[s])), None)
    if count is None:
        raise InputError("No column of the draws is a list of numbers. Give one for each quantity.")
    *paired, weights = _paired(
        {f"the column {symbol}": given[symbol] for symbol in used} | {"the weights": weights}
    )
    arrays = {s: _as_draws(values, s, count) for s, values in zip(used, paired, strict=True)}
    leader = next((v for v in (*paired, weights) if index_of(v) is not None), arrays[used[0]])
    for symbol in given.keys() - arrays.keys():
        # Columns that nothing uses may hold anything; the clean ones are kept for `shifts`.
        with suppress(InputError):
            arrays[symbol] = _as_draws(_paired({0: leader, 1: given[symbol]})[1], symbol, count)
    columns = {symbol: arrays[symbol] for symbol in given if symbol in arrays}
    return Draws(
        tuple(columns),
        columns,
        labels,
        tuple(used),
        None if weights is None else as_weights(weights, count),
        index_of(leader),
    )


def _paired(columns: Mapping[Hashable, Any]) -> list[object]:
    """As `aligned`, at no cost where the rows already agree."""
    present = list(filter(has_rows, columns.values()))
    indexes = [index for index in map(index_of, present) if index is not None]
    agree = len(set(map(len, present))) <= 1 and all(i.equals(indexes[0]) for i in indexes)
    return list((columns if agree else aligned(columns)).values())


def _as_draws(values: object, symbol: sp.Symbol, count: int) -> Floats:
    if isinstance(values, numbers.Real):
        return np.broadcast_to(_as_draws([values], symbol, 1), count)
    column = as_numbers(values, f"draws of {symbol}", _REMEDIES)
    if (infinite := np.isinf(column)).any():
        rows = Rows(index_of(values), np.broadcast_to(True, len(column))).listed(infinite)
        raise InputError(f"The draws of {symbol} are infinite in ", rows, f". {_REMEDIES[1]}")
    return column
