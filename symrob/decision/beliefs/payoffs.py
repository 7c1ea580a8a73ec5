"""Probabilities and payoffs that come as lists, arrays, Series or DataFrames, as dictionaries.

Labels are paired with labels. Only what has none is paired by position.
"""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_LISTED_STATES = 8  # More would crowd a message.
_SINGLE_TOLERANCE = 1e-6  # a few roundings of a float32


def state_key(state: Hashable) -> Hashable:
    """Numbers are compared by value, with True as 1, and anything else is a name."""
    if isinstance(state, bool | np.bool_ | BooleanAtom):
        return sp.Integer(bool(state))
    return (
        as_expression(state, "state")
        if isinstance(state, int | float | np.number | sp.Expr)
        else state
    )


def listed(states: Sequence[Hashable]) -> str:
    rest = len(states) - _LISTED_STATES
    return ", ".join(map(str, states[:_LISTED_STATES])) + f" and {rest} more" * (rest > 0)


def _is_pandas(given: object, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(given, getattr(pandas, kind))


def is_labelled(given: object) -> bool:
    return isinstance(given, Mapping) or _is_pandas(given, "Series")


def _is_array(given: object) -> bool:
    return isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _unmasked(array: Any, role: str) -> Any:
    """NumPy gives 0 for a masked entry, or whatever lies under the mask."""
    rows = [] if isinstance(array, np.ndarray) else array
    if any(map(np.ma.is_masked, [array, *rows])):
        raise InputError(f"The {role} has a masked entry. Fill it in.")
    return array


def _numbers(array: Any, role: str) -> Any:
    """A column of truths counts as 0 and 1. A bare False is more often a slip, as `x == 0` is."""
    if not isinstance(_unmasked(array, role), np.ndarray):
        return array
    if array.ndim > 1:
        raise InputError(f"The {role} has the shape {array.shape}. Give one entry for each state.")
    return array.astype(int) if array.dtype == bool else array


def _is_truth(label: Hashable) -> bool:
    return isinstance(label, bool | np.bool_)


def _are_same(labels: Iterable[Hashable], states: Sequence[Hashable]) -> bool:
    """Rows that pandas has merely numbered 0 and 1 are not the states False and True."""
    first, second = ({(state_key(x), _is_truth(x)) for x in side} for side in (labels, states))
    return first == second


def _labelled(labels: Iterable[Hashable], entries: Iterable[object], role: str) -> dict[Any, Any]:
    table = {}
    for label, entry in zip(labels, entries, strict=True):
        if label in table:
            raise InputError(f"The {role} lists {label!r} twice. Give each label once.")
        table[label] = entry
    return table


def _entries(series: Any, role: str) -> dict[Hashable, object]:
    if (missing := series.isna()).any():
        raise InputError(f"The {role} has no value for {series.index[missing][0]}. Fill it in.")
    if any(isinstance(label, float) and np.isnan(label) for label in series.index):
        raise InputError(f"The {role} has a missing label. Name it, or drop its row.")
    # An array keeps the type of its entries, and with it the decimal that a float32 stands for.
    return _labelled(series.index.tolist(), _numbers(series.to_numpy(), role), role)


def prior_table(prior: Any, domain: object) -> object:
    """{state: probability}. With no labels, the states are those of the domain, or 0, 1, ..."""
    if _is_pandas(prior, "Series"):
        return _normalised(_entries(prior, "prior"))
    if _is_pandas(prior, "DataFrame"):
        raise InputError("The prior is a DataFrame. Give its column of probabilities.")
    if not _is_array(prior):
        return prior
    is_listed = isinstance(domain, list | range | sp.Range)
    if domain is not None and not (is_listed and _count(domain) == len(prior)):
        raise InputError(
            f"The prior lists {len(prior)} probabilities. Give domain= a list of as many states, "
            "or give the prior as {state: probability}."
        )
    states: Any = range(len(prior)) if domain is None else domain
    return _normalised(_labelled(states, _numbers(prior, "prior"), "domain"))


def _normalised(table: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """Probabilities in single precision sum to 1 only as closely as that allows."""
    if not all(isinstance(mass, np.float32) for mass in table.values()):
        return table
    masses = {state: as_expression(mass, "prior") for state, mass in table.items()}
    total = sp.Add(*masses.values())
    is_near = abs(float(total) - 1) <= _SINGLE_TOLERANCE
    return {state: mass / total for state, mass in masses.items()} if is_near else table


def _count(states: Any) -> object:
    return states.size if isinstance(states, sp.Range) else len(states)


def by_state(given: Any, states: Sequence[Hashable], role: str) -> object:
    """{state: value}, if that is what is given in some other form."""
    if _is_pandas(given, "DataFrame") and states:
        raise InputError(f"The {role} is a DataFrame. Give its one row or column over the states.")
    if not (states and (_is_array(given) or _is_pandas(given, "Series"))):
        return given
    if _is_array(given):
        if len(given) != len(states):
            raise InputError(
                f"The {role} has {len(given)} entries. Give one for each of the {len(states)} "
                "states."
            )
        return dict(zip(states, _numbers(given, role), strict=True))
    if not _are_same(given.index.tolist(), states):
        raise InputError(
            f"The {role} is labelled {listed(given.index.tolist())}, but the states are "
            f"{listed(states)}. Label it with those or, to pair them in order, give .to_numpy()."
        )
    return _entries(given, role)


def by_alternative(given: Any, states: Sequence[Hashable]) -> object:
    """{alternative: payoffs}, if a table of payoffs is given. An array's are named 0, 1, ..."""
    if _is_pandas(given, "Series"):
        if _are_same(given.index.tolist(), states):
            raise InputError("The utility is a Series over the states. Give {name: series}.")
        return _entries(given, "utility")
    if states and _is_pandas(given, "DataFrame"):
        return _from_frame(given, states)
    return _from_array(given, len(states)) if states and _is_array(given) else given


def _from_frame(frame: Any, states: Sequence[Hashable]) -> dict[Hashable, object]:
    rows, columns = frame.index.tolist(), frame.columns.tolist()
    in_rows, in_columns = _are_same(rows, states), _are_same(columns, states)
    if in_rows and in_columns:
        raise InputError(
            "The states label both the rows and the columns of the payoffs. Give dict(frame) if "
            "each column is an alternative, or dict(frame.T) if each row is."
        )
    if not (in_rows or in_columns):
        raise InputError(
            f"Neither the rows of the payoffs ({listed(rows)}) nor their columns "
            f"({listed(columns)}) are the states ({listed(states)}). Label one side with those."
        )
    if in_rows:
        return _labelled(columns, (series for _, series in frame.items()), "utility")
    # Transposing as it stands would turn the integers and the float32s of some columns to doubles.
    entries = (_entries(series, f"utility in the state {x}") for x, series in frame.items())
    cells = _labelled(columns, entries, "utility")
    return {name: {state: cells[state][name] for state in columns} for name in rows}


def _from_array(given: Any, count: int) -> dict[int, object]:
    array = np.asarray(
        _unmasked(given, "utility"), None if isinstance(given, np.ndarray) else object
    )
    if array.ndim != 2 or count not in array.shape:
        raise InputError(
            f"The payoffs have the shape {array.shape}. Give a row for each alternative, with an "
            f"entry for each of the {count} states."
        )
    if array.shape == (count, count) and not np.array_equal(array, array.T):
        raise InputError(
            "The payoffs are square, so their rows could be the alternatives or the states. Give "
            "dict(enumerate(payoffs)) if each row is an alternative, or the same of the transpose."
        )
    return dict(enumerate(array if array.shape[1] == count else array.T))
