"""A distribution that is known through simulated draws, in doubles."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.arrays import compiled, compiled_in_logs, rescaled
from symrob.calculus.expressions import as_expression
from symrob.calculus.parsing import parse
from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Reach
from symrob.calculus.tables import Samples
from symrob.decision.beliefs.base import Belief, Change, Part
from symrob.decision.beliefs.finite import TableModel
from symrob.display.printing import Line
from symrob.errors import InputError

if TYPE_CHECKING:
    from symrob.decision.problem import Problem

Array = Any


@dataclass(frozen=True, eq=False)
class Draws(Belief):
    """`columns` maps each column's symbol to its values, and `labels` to its name as given."""

    columns: dict[sp.Symbol, Array]
    labels: dict[sp.Symbol, Any]
    weights: Array | None

    reach = Reach(closed_forms=False, in_doubles=True)
    noun = "simulated probability"

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:  # type: ignore[override]
        return tuple(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def expressions(self) -> list[sp.Basic]:
        return []

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> Draws:
        return self

    def model(self, route: Route, problem: Problem) -> DrawsModel:
        return DrawsModel(route, problem, self)

    def domain(self, problem: Problem) -> range:
        return range(len(self))

    def describe_domain(self, problem: Problem) -> Line:
        return Line(f"{len(self):,} simulated draws")

    def reweighted(self, weights: Any) -> Draws:
        return replace(self, weights=as_weights(weights, len(self)))

    def rows(self, chosen: Array) -> Draws:
        columns = {symbol: values[chosen] for symbol, values in self.columns.items()}
        return replace(
            self, columns=columns, weights=None if self.weights is None else self.weights[chosen]
        )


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


def as_column(values: Any, name: str, length: int | None = None) -> Array:
    """A private, read-only copy in doubles."""
    try:
        column = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} holds something other than numbers. Convert it, or leave it out."
        ) from None
    if column.ndim != 1 or not len(column) or length not in (None, len(column)):
        raise InputError(f"{name} has the shape {column.shape}. It needs one number for each draw.")
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(
            f"{name} is NaN or infinite in {len(bad):,} of {len(column):,} draws, first in row "
            f"{bad[0]}. Mend those draws, or drop them."
        )
    column.flags.writeable = False
    return column


def as_weights(weights: Any, length: int) -> Array:
    column = as_column(weights, "The column of weights", length)
    if len(negative := np.flatnonzero(column < 0)):
        raise InputError(
            f"The weights are negative in {len(negative):,} rows, first in row {negative[0]}. Make "
            "them at least 0."
        )
    return column


class DrawsModel(TableModel):
    def __init__(self, route: Route, problem: Problem, draws: Draws) -> None:
        super().__init__(route, problem)
        route.require_digits("the draws are summed and sorted in doubles")
        route.root_bits, self.draws = 50, draws

    @cached_property
    def masses(self) -> Samples:
        weights = self.draws.weights
        return Samples(
            self.route, np.broadcast_to(1.0, len(self.draws)) if weights is None else weights
        )

    def function(
        self, given: Any, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Samples:
        if isinstance(given, dict):
            raise InputError(
                f"The {role} is a table. With draws, give an expression in the columns."
            )
        expression = self.route.substituted(given).xreplace(
            {s: self.route.express(x) for s, x in (fixed or {}).items()}
        )
        symbols = [symbol for symbol in self.draws.columns if expression.has(symbol)]
        arrays, unit = [self.draws.columns[symbol] for symbol in symbols], arb(1)
        if role == "likelihood" and symbols:
            values, log = rescaled(*compiled_in_logs(expression, symbols)(*arrays))
            unit = arb(log).exp().mid()
        else:
            values = np.broadcast_to(compiled(expression, symbols)(*arrays), len(self.draws))
        if not (expression in symbols or np.isfinite(values).all()):
            as_column(values, f"The {role}")
        return Samples(self.route, values, unit)

    def shown(self, *places: int) -> str:
        return "row " + ", ".join(map(str, places))

    def posterior_in_doubles(self) -> tuple[dict[sp.Symbol, Any], Any]:
        return self.draws.columns, self.weight.masses.values

    def sources(self, subsets: list[Any]) -> Array:
        return np.flatnonzero(np.any([subset.mask for subset in subsets], axis=0))

    def changed(self, change: Change, parts: list[Part], f: Any, written: Any) -> Array:
        masses: Any = self.changed_masses(change, parts, f)
        weights = np.maximum(masses.values * float(masses.unit), 0)
        for mass, index, _ in parts:
            weights[index] += float(mass)
        return weights
