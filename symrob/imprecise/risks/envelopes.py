"""The least and the greatest value of a loss over each row's box of compatible data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.search import Score, maximise_in_boxes
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.inputs.columns import Floats

# For each symbol of the data, the rows' lower and upper ends, or their precise values.
Box = Mapping[sp.Symbol, tuple[Floats, Floats]]
Columns = list[Floats]
Symbols = Sequence[sp.Symbol]
# A place where a function may turn or jump, and its (left limit, value, right limit) there.
_Turn = tuple[float, list[float]]

# An infinite end is drawn in to this many times the data's size.
REACH = 1e3
_LINK = sp.Dummy("r", real=True)
_LINE = (-np.inf, np.inf)
# An error in the place of a smooth extremum enters its value squared, so half a double will do.
_TURN_DIGITS = 8


class Envelope:
    """The range of an expression over a box in the `imprecise` symbols, row by row.

    It is `exact` if the data enter through one linear form, since a function of one variable
    takes its extremes at the ends or at its turning points. Otherwise it comes from a search.
    """

    def __init__(
        self, expression: sp.Expr, data: Symbols, imprecise: Symbols, parameters: Symbols
    ) -> None:
        self._imprecise = tuple(symbol for symbol in imprecise if expression.has(symbol))
        self._direct = compiled(expression, [*data, *parameters])
        found = _decomposed(expression, tuple(data), self._imprecise) if self._imprecise else None
        self._linked = found and _OfLinearForm(*found, data, self._imprecise, parameters)
        self.exact = found is not None or not self._imprecise

    def is_continuous(self) -> bool:
        """Whether it is known to be so. It must have no parameters."""
        return self._linked is not None and self._linked.is_continuous()

    def value(self, values: Columns, point: Iterable[Floats | float]) -> Floats:
        return self._direct(*values, *point)

    def extreme(self, box: Box, point: Floats, side: int) -> Floats:
        """The least values if `side` is -1, and the greatest if it is 1."""
        if self._linked:
            return self._linked.extreme(box, point, side)
        found = extreme_point(lambda x: side * self.value(x, point), box, self._imprecise)
        return self.value(found, point)


class _OfLinearForm:
    """outer(link), where the link is linear in the imprecise data and `outer` has no other data."""

    def __init__(
        self, outer: sp.Expr, link: sp.Expr, data: Symbols, imprecise: Symbols, parameters: Symbols
    ) -> None:
        self._outer, self._of_link = outer, compiled(outer, [_LINK, *parameters])
        self._is_periodic = outer.has(sp.sin, sp.cos)
        self._shaping = [(k, symbol) for k, symbol in enumerate(parameters) if outer.has(symbol)]
        symbols = [*data, *parameters]
        self._offset = _lean(link.xreplace(dict.fromkeys(imprecise, sp.S.Zero)), symbols)
        self._slopes = {x: _lean(link.diff(x), symbols) for x in imprecise}

    def is_continuous(self) -> bool:
        turns = [] if self._is_periodic else _turns(self._outer, (), *_LINE)[1]
        return bool(turns) and all(np.allclose(near, near[1], 1e-7, 0) for _, near in turns)

    @np.errstate(invalid="ignore")
    def _link_range(self, box: Box, point: Floats) -> tuple[Floats, Floats]:
        lowers = [ends[0] for ends in box.values()]
        lower = upper = self._offset(*lowers, *point)
        for symbol, slope_of in self._slopes.items():
            slope = slope_of(*lowers, *point)
            if np.ndim(slope):
                least, most = np.sort([np.where(slope == 0, 0, slope * x) for x in box[symbol]], 0)
                lower, upper = lower + least, upper + most
            elif slope:
                least, most = box[symbol][:: -1 if slope < 0 else 1]
                lower, upper = lower + slope * least, upper + slope * most
        lower, upper, _ = np.broadcast_arrays(lower, upper, lowers[0])
        return lower, upper

    def extreme(self, box: Box, point: Floats, side: int) -> Floats:
        lower, upper = self._link_range(box, point)
        fixed = tuple((symbol, float(point[k])) for k, symbol in self._shaping)
        window = _window(lower, upper) if fixed or self._is_periodic else _LINE
        (far_left, far_right), turns = _turns(self._outer, fixed, *window)

        def at(end: Floats) -> Floats:
            values = self._of_link(end, *point)
            if np.isinf(end).any():
                return np.select([end == -np.inf, end == np.inf], [far_left, far_right], values)
            return values

        pick = np.fmax if side > 0 else np.fmin
        best = pick(at(lower), at(upper))
        for x, (left, value, right) in turns:
            holds, top = (lower <= x) & (x <= upper), float(pick(pick(left, right), value))
            if side * top > -np.inf and (left == value == right or np.isnan(value)):
                best = np.where(holds & (lower < upper), pick(best, top), best)
                continue
            # A limit from one side counts only for rows that reach to that side.
            for height, reaches in ((left, lower < x), (value, holds), (right, x < upper)):
                best = np.where(holds & reaches, pick(best, height), best)
        return best


def _lean(expression: sp.Expr, symbols: Symbols) -> Callable[..., Floats]:
    """As `compiled`, but the result is a scalar if it does not depend on any array."""
    used = [k for k, symbol in enumerate(symbols) if expression.has(symbol)]
    function = compiled(expression, [symbols[k] for k in used])
    return lambda *values: function(*(values[k] for k in used))


def _window(lower: Floats, upper: Floats) -> tuple[float, float]:
    """Round numbers around all the intervals, so that nearby calls ask the same question."""
    reach = 2.0 ** np.ceil(np.log2(1e-9 + np.abs([lower.min(), upper.max()])))
    return (float(-reach[0] if lower.min() < 0 else 0), float(reach[1] if upper.max() >= 0 else 0))


@lru_cache(maxsize=64)
def _decomposed(
    expression: sp.Expr, data: tuple[sp.Symbol, ...], imprecise: tuple[sp.Symbol, ...]
) -> tuple[sp.Expr, sp.Expr] | None:
    """(outer, link) with expression = outer(link), where link is linear in the imprecise data."""

    def is_link(node: sp.Basic) -> bool:
        if not (isinstance(node, sp.Expr) and all(node.has(x) for x in imprecise)):
            return False
        slopes = (node.diff(x) for x in imprecise)
        return node.is_polynomial(*imprecise) and not any(s.has(*imprecise) for s in slopes)

    links = filter(is_link, set(sp.preorder_traversal(expression)))
    found, first = [], imprecise[0]
    for link in sorted(links, key=lambda node: (-sp.count_ops(node), str(node))):
        outer, slope = expression.xreplace({link: _LINK, -link: -_LINK}), link.diff(first)
        if outer.has(*imprecise) and slope.is_number and slope != 0:
            outer = outer.xreplace({first: (_LINK - link.xreplace({first: sp.S.Zero})) / slope})
        if not outer.has(*data):
            found.append((outer, link))
    return min(found, key=lambda pair: len(pair[0].free_symbols), default=None)


@lru_cache(maxsize=64)
def _turns(
    outer: sp.Expr, fixed: tuple[tuple[sp.Symbol, float], ...], lower: float, upper: float
) -> tuple[tuple[float, float], list[_Turn]]:
    """The limits at both ends, and wherever the function may turn between them."""
    start, stop = (sp.sympify(x) if np.isinf(x) else sp.Rational(x) for x in (lower, upper))

    def find(route: Route) -> tuple[tuple[float, float], list[_Turn]]:
        f = Piecewise.of(route, outer, _LINK, (route.atom(start), route.atom(stop)))
        runs = f.without_gaps().runs
        if not runs or any(run.direction is None for run in runs):
            return (np.nan, np.nan), []
        turns = []
        for before, after in zip([None, *runs], [*runs, None], strict=True):
            x = after.cell.lower if after else runs[-1].cell.upper
            if not route.is_infinite(x):
                values = before.last if before else None, f(x), after.first if after else None
                turns.append((float(x), [np.nan if v is None else float(v) for v in values]))
        return (float(runs[0].first), float(runs[-1].last)), turns

    bindings = {symbol: sp.Rational(value) for symbol, value in fixed}
    return Scope(bindings=bindings).evaluate(find, _TURN_DIGITS)


def finite_box(box: Box, reach: float = REACH) -> Box:
    """The box with its infinite ends drawn in to `reach` times the data's size."""
    drawn = {}
    for symbol, (lower, upper) in box.items():
        known = np.r_[lower, upper][np.isfinite(np.r_[lower, upper])]
        far = reach * (np.abs(known).max(initial=0) or 1)
        drawn[symbol] = np.maximum(lower, -far), np.minimum(upper, far)
    return drawn


def extreme_point(score: Score, box: Box, imprecise: Symbols, rounds: int = 7) -> Columns:
    """For each row, a point of its box with a high score."""
    if not imprecise:
        return [lower for lower, _ in box.values()]
    axes = [list(box).index(symbol) for symbol in imprecise]
    return maximise_in_boxes(score, list(finite_box(box).values()), axes, rounds)
