"""The least and the greatest value of a loss over each row's box of compatible data."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.search import maximise_in_boxes
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope

Array = Any
Box = Mapping[sp.Symbol, tuple[Array, Array]]


_LINK = sp.Dummy("r", real=True)


class Envelope:
    """The range of an expression over a box in the `imprecise` symbols, row by row.

    It is `exact` if the data enter through one linear form, since a function of one variable
    takes its extremes at the ends or at its turning points. Otherwise it comes from a search.
    """

    def __init__(
        self,
        expression: sp.Expr,
        data: Sequence[sp.Symbol],
        imprecise: Sequence[sp.Symbol],
        parameters: Sequence[sp.Symbol],
    ) -> None:
        self._data, self._parameters = list(data), list(parameters)
        self._imprecise = [symbol for symbol in imprecise if expression.has(symbol)]
        self._direct = compiled(expression, [*data, *parameters])
        found = (
            _linked(expression, tuple(data), tuple(self._imprecise)) if self._imprecise else None
        )
        self.exact = found is not None or not self._imprecise
        self._outer: sp.Expr | None = None
        if found is not None:
            self._outer, link = found
            self._of_link = compiled(self._outer, [_LINK, *parameters])
            parts = [
                link.xreplace(dict.fromkeys(self._imprecise, sp.S.Zero)),
                *(link.diff(x) for x in self._imprecise),
            ]
            self._offset, *self._slopes = (_lean(part, [*data, *parameters]) for part in parts)

    def is_continuous(self) -> bool:
        """Whether it is known to be so. It must have no parameters."""
        if self._outer is None or self._outer.has(sp.sin, sp.cos):
            return False
        _, turns = _turns(self._outer, (), -np.inf, np.inf)
        return bool(turns) and all(np.allclose(turn[1:], turn[2], 1e-7, 0) for turn in turns)

    def value(self, values: Sequence[Array], point: Array) -> Array:
        return self._direct(*values, *point)

    def __call__(self, box: Box, point: Array, side: int) -> Array:
        lowers = [box[symbol][0] for symbol in self._data]
        if not self._imprecise:
            return self.value(lowers, point)
        if self._outer is None:
            return self.value(
                extreme_point(lambda x: side * self.value(x, point), box, self._imprecise), point
            )
        lower = upper = self._offset(*lowers, *point)
        for symbol, slope_of in zip(self._imprecise, self._slopes, strict=True):
            slope = slope_of(*lowers, *point)
            with np.errstate(invalid="ignore"):
                if np.ndim(slope) == 0:
                    ends = [slope * end if slope else 0.0 for end in box[symbol]][
                        :: -1 if slope < 0 else 1
                    ]
                else:
                    ends = list(
                        np.sort(
                            [np.where(slope == 0, 0, slope * end) for end in box[symbol]], axis=0
                        )
                    )
                lower, upper = lower + ends[0], upper + ends[1]
        lower, upper, _ = np.broadcast_arrays(lower, upper, lowers[0])
        return self._over(lower, upper, point, side)

    def _over(self, lower: Array, upper: Array, point: Array, side: int) -> Array:
        assert self._outer is not None
        fixed = tuple(
            (s, float(x))
            for s, x in zip(self._parameters, point, strict=True)
            if self._outer.has(s)
        )
        far, turns = _turns(
            self._outer,
            fixed,
            *_span(lower, upper) if fixed or self._outer.has(sp.sin, sp.cos) else (-np.inf, np.inf),
        )
        pick = np.fmax if side > 0 else np.fmin
        values = [self._of_link(end, *point) for end in (lower, upper)]
        for k, end in enumerate((lower, upper)):
            if np.isinf(end).any():
                values[k] = np.where(np.isinf(end), np.where(end > 0, far[1], far[0]), values[k])
        best = pick(*values)
        for x, left, here, right in turns:
            # A limit from one side counts only for rows that reach to that side.
            if side * (top := pick(pick(left, right), here)) > -np.inf and (
                left == here == right or np.isnan(here)
            ):
                best = np.where(
                    (lower <= x) & (x <= upper) & (lower < upper), pick(best, top), best
                )
                continue
            for value, holds in (
                (left, (lower < x) & (x <= upper)),
                (here, (lower <= x) & (x <= upper)),
                (right, (lower <= x) & (x < upper)),
            ):
                best = np.where(holds, pick(best, value), best)
        return best


def _lean(expression: sp.Expr, symbols: list[sp.Symbol]) -> Callable[..., Any]:
    """As `compiled`, but the result is a scalar if it does not depend on any array."""
    used = [k for k, symbol in enumerate(symbols) if expression.has(symbol)]
    function = compiled(expression, [symbols[k] for k in used])
    return lambda *values: function(*(values[k] for k in used))


def _span(lower: Array, upper: Array) -> tuple[float, float]:
    """Round numbers around all the intervals, so that nearby calls ask the same question."""
    reach = 2.0 ** np.ceil(np.log2(1e-9 + np.abs([lower.min(), upper.max()])))
    return (float(-reach[0] if lower.min() < 0 else 0), float(reach[1] if upper.max() >= 0 else 0))


@lru_cache(maxsize=64)
def _linked(
    expression: sp.Expr, data: tuple[sp.Symbol, ...], imprecise: tuple[sp.Symbol, ...]
) -> tuple[sp.Expr, sp.Expr] | None:
    """(outer, link) with expression = outer(link), where link is linear in the imprecise data."""
    nodes = {
        n
        for n in sp.preorder_traversal(expression)
        if isinstance(n, sp.Expr) and all(n.has(x) for x in imprecise)
    }
    linear = [
        n
        for n in nodes
        if n.is_polynomial(*imprecise) and not any(n.diff(x).has(*imprecise) for x in imprecise)
    ]
    found = []
    for link in sorted(linear, key=lambda n: (-sp.count_ops(n), str(n))):
        slope = link.diff(imprecise[0])
        solved = (
            {imprecise[0]: (_LINK - link.xreplace({imprecise[0]: sp.S.Zero})) / slope}
            if slope.is_number and slope != 0
            else {}
        )
        outer = expression.xreplace({link: _LINK, -link: -_LINK})
        outer = outer.xreplace(solved) if outer.has(*imprecise) else outer
        if not outer.has(*data):
            found.append((outer, link))
    return min(found, key=lambda pair: len(pair[0].free_symbols), default=None)


@lru_cache(maxsize=64)
def _turns(
    outer: sp.Expr, fixed: tuple[tuple[sp.Symbol, float], ...], lower: float, upper: float
) -> tuple[tuple[float, float], list[tuple[float, ...]]]:
    """The limits at both ends, and (place, left limit, value, right limit) wherever it may turn."""

    def find(route: Route) -> Any:
        ends = (
            route.atom(sp.sympify(lower) if np.isinf(lower) else sp.Rational(lower)),
            route.atom(sp.sympify(upper) if np.isinf(upper) else sp.Rational(upper)),
        )
        f = Piecewise.of(route, outer, _LINK, ends)
        defined = f.without_gaps()
        runs = defined.runs
        if not runs or any(run.direction is None for run in runs):
            return (np.nan, np.nan), []
        turns = []
        for before, after in zip([None, *runs], [*runs, None], strict=True):
            x = after.cell.lower if after else runs[-1].cell.upper
            if not route.is_infinite(x):
                values = before and before.last, f(x), after and after.first
                turns.append((float(x), *(np.nan if v is None else float(v) for v in values)))
        return (float(runs[0].first), float(runs[-1].last)), turns

    found: Any = Scope(bindings={symbol: sp.Rational(value) for symbol, value in fixed}).evaluate(
        find, 8
    )
    return found


def finite_box(box: Box, reach: float = 1e3) -> Box:
    """The box with its infinite ends drawn in to `reach` times the data's spread."""
    drawn = {}
    for symbol, (lower, upper) in box.items():
        known = np.r_[lower, upper][np.isfinite(np.r_[lower, upper])]
        far = reach * (np.abs(known).max(initial=0) or 1)
        drawn[symbol] = np.maximum(lower, -far), np.minimum(upper, far)
    return drawn


def extreme_point(
    score: Callable[[list[Array]], Array], box: Box, imprecise: Sequence[sp.Symbol], rounds: int = 7
) -> list[Array]:
    """For each row, a point of its box with a high score."""
    axes = [list(box).index(symbol) for symbol in imprecise]
    return maximise_in_boxes(score, list(finite_box(box).values()), axes, rounds)
