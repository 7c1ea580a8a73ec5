"""Reading draws, and expressions in their columns, from whatever holds them."""

import numbers
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.sampling.chains import Layout
from symrob.decision.beliefs.draws.belief import Draws
from symrob.errors import InputError
from symrob.inputs.columns import Floats, as_numbers, as_weights
from symrob.inputs.draws.arrays import CHAIN, Table, along_rows
from symrob.inputs.draws.records import LOG_WEIGHT, Records, after_warm_up, find_records
from symrob.inputs.draws.sources import draws_table
from symrob.inputs.names import Names
from symrob.inputs.parsing import in_columns
from symrob.inputs.rows import Rows, aligned, has_rows, index_of, taken

_REMEDIES = "Convert the column, or leave it out.", "Mend those draws, or drop them."


def read_draws(
    source: object, utility: object, likelihood: object, weights: object
) -> tuple[Draws, sp.Expr | dict[Hashable, sp.Expr], sp.Expr]:
    """The draws, with the utility and the likelihood in terms of their columns' symbols."""
    parts = [likelihood, *(utility.values() if isinstance(utility, Mapping) else [utility])]
    words = re.findall(r"\w+", " ".join(part for part in parts if isinstance(part, str)))
    words += [s.name.partition("[")[0] for p in parts for s in getattr(p, "free_symbols", ())]
    columns, weights = _without_warm_up(draws_table(source, set(words)), weights)
    symbols = {name: sp.Symbol(str(name), real=True) for name in columns}
    names = Names({symbol.name: symbol for symbol in symbols.values()})
    if len(names.symbols) < len(columns) or not columns:
        raise InputError("The draws need at least one column, and a different name for each.")
    labels = {symbol: name for name, symbol in symbols.items()}
    records = find_records(columns)
    if isinstance(weights, str):
        if (found := names.find(weights)) is None:
            raise InputError(
                f"There is no column {weights!r} of weights. There are: {names.listed()}."
            )
        records.names.add(labels[found])
        weights = None if weights == LOG_WEIGHT else columns[labels[found]]

    def read(given: object, role: str) -> sp.Expr:
        if isinstance(given, Mapping):
            raise InputError(
                f"The {role} is a table. With draws, give an expression in the columns."
            )
        return in_columns(given, role, names)

    factor = read(likelihood, "likelihood")
    if utility is None:
        left_out = records.names | {labels.get(symbol) for symbol in factor.free_symbols}
        utility = {name: symbol for name, symbol in symbols.items() if name not in left_out}
    if isinstance(utility, Mapping):
        utilities = {name: read(part, f"utility of {name}") for name, part in utility.items()}
        mentioned = sp.Tuple(factor, *utilities.values()).free_symbols
    else:
        utilities = read(utility, "utility")
        mentioned = sp.Tuple(factor, utilities).free_symbols
    if not (used := [symbol for symbol in labels if symbol in mentioned]):
        raise InputError(f"The utility uses none of the columns. They are: {names.listed()}.")
    if weights is None and LOG_WEIGHT in columns:
        logs = as_numbers(columns[LOG_WEIGHT], "log weights", _REMEDIES)
        weights = np.exp(logs - logs.max())
    elif weights is not None and has_rows(columns.get(CHAIN)) and records.chain is not None:
        weights = along_rows(weights, np.bincount(records.chain).tolist())
    given = {symbol: columns[name] for symbol, name in labels.items()}
    draws = _table(given, labels, used, weights)
    # The rows may have been paired into another order, so their places are read from the result.
    paired = columns | {labels[symbol]: column for symbol, column in draws.columns.items()}
    draws = replace(
        draws,
        layout=_layout(find_records(paired, draws.index), len(draws)),
        bookkeeping=frozenset(symbols[name] for name in records.names),
        log_priors={prior: symbols[name] for prior, name in records.log_priors.items()},
    )
    return draws, utilities, factor


def _without_warm_up(columns: Table, weights: object) -> tuple[Table, object]:
    """A frame has lost the comments by which Stan marks the end of a saved warm-up."""
    if (kept := after_warm_up(columns.get("stepsize__"))) is None:
        return columns, weights

    def cut(column: object) -> object:
        is_whole = has_rows(column) and len(column) == len(kept)
        return taken(column, np.flatnonzero(kept)) if is_whole else column

    return {name: cut(column) for name, column in columns.items()}, cut(weights)


def _layout(records: Records, count: int) -> Layout | None:
    chain, iteration = (
        x if x is not None and len(x) == count else None for x in (records.chain, records.iteration)
    )
    if chain is None and iteration is None:
        return None
    chains = np.zeros(count, int) if chain is None else chain
    places = chains * count + (np.arange(count) if iteration is None else iteration)
    order = None if (np.diff(places) > 0).all() else np.argsort(places, kind="stable")
    if order is not None and not np.diff(places[order]).all():
        raise InputError(
            "Several rows have the same chain and iteration. If the table is long, with a row for "
            "each element of a variable, make it wide. If it joins several fits, number their "
            "chains apart."
        )
    is_timed = chain is not None and iteration is not None
    return Layout(tuple(np.bincount(chains).tolist()), order, is_timed)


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
