"""A distribution that is known through simulated draws, in doubles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.arrays import compiled, compiled_in_logs, rescaled
from symrob.calculus.route import Number, Route
from symrob.calculus.samples import Samples
from symrob.calculus.scope import Reach
from symrob.decision.beliefs.base import Belief, Change, Part
from symrob.decision.beliefs.finite import TableModel
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.columns import as_weights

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
