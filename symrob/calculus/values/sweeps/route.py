"""A route that takes many values of the parameters through a formula at once, in doubles.

Its numbers are SymPy expressions whose symbols stand for arrays. Where the points disagree on a
sign, it follows the majority and leaves the others to a later pass. It shares no root finding and
no quadrature with the ball route, so the two can check each other.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cmp_to_key, partial
from itertools import pairwise

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.elementwise import Family, Rows, integrals, rising_root, sign_changes
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.doubles.expressions.walk import Columns
from symrob.calculus.forms import Cell, Stretch
from symrob.calculus.route import Bindings, NoClosedFormError
from symrob.calculus.symbolic.products import X
from symrob.calculus.symbolic.route import RealFunction, SymbolicForms, SymbolicRoute
from symrob.calculus.values.sweeps.landmarks import landmarks
from symrob.time_limit import check_limit

_TIE = 1e-13  # of the size of its terms: a difference below this may be rounding
_MAX_LANDMARKS = 6  # each adds a stretch of the grid for every point
_FAR = 1e12  # stands for infinity in a limit that no rule gives


class NoPointsLeftError(Exception):
    """Doubles cannot decide the next step for any of the points."""


class BatchRoute(SymbolicRoute):
    """`rows` are the points that it still follows, and `postponed` those that went another way."""

    def __init__(self, bindings: Bindings, columns: Columns) -> None:
        stand_ins = {s: sp.Dummy(s.name, real=True, integer=s.is_integer) for s in columns}
        super().__init__(stand_ins | {s: x.xreplace(stand_ins) for s, x in bindings.items()})
        self.forms = BatchForms(self)
        self._count = len(next(iter(columns.values())))
        self.rows = np.arange(self._count)
        self.postponed: list[Rows] = []
        self._arrays = {stand_ins[symbol]: column for symbol, column in columns.items()}
        self._symbols: dict[Hashable, sp.Dummy] = {}
        self._definitions: dict[sp.Symbol, Callable[[], Doubles]] = {}

    def require_digits(self, reason: str = "") -> None:
        """It seeks no closed form."""

    # From expressions to arrays

    def doubles(self, x: sp.Expr) -> Doubles:
        """Its value at each of the rows."""
        check_limit()
        x = sp.sympify(x)
        if x.is_infinite:
            return np.full(len(self.rows), float(x) if x.is_extended_real else np.nan)
        return self.family(x)(np.zeros(len(self.rows)), np.arange(len(self.rows)))

    def family(self, form: sp.Expr) -> Family:
        symbols = list(form.free_symbols - {X})
        function, columns = compiled(form, [X, *symbols]), list(map(self._column, symbols))
        return lambda x, rows: function(x, *(column[rows] for column in columns))

    def _column(self, symbol: sp.Symbol) -> Doubles:
        if symbol not in self._arrays:
            self.store(symbol, self._definitions[symbol]())
        return self._arrays[symbol][self.rows]

    def store(self, symbol: sp.Symbol, values: Doubles) -> None:
        self._arrays[symbol] = np.full(self._count, np.nan)
        self._arrays[symbol][self.rows] = values

    def deferred(self, compute: Callable[..., Doubles], *arguments: object) -> sp.Symbol:
        """A symbol for compute(*arguments), which is called when the symbol's values are needed.

        The same call gets the same symbol, so a search repeats no algebra as its trial value moves.
        """
        symbol = self._symbols.setdefault((compute, *arguments), sp.Dummy(real=True))
        self._definitions[symbol] = partial(compute, *arguments)
        return symbol

    # Decisions

    def majority(self, outcomes: Doubles) -> int:
        """The commonest outcome, to whose rows the route narrows. Those with nan are given up."""
        known = ~np.isnan(outcomes)
        if not known.any():
            raise NoPointsLeftError
        if (outcomes == outcomes[0]).all():
            return int(outcomes[0])
        kinds, counts = np.unique(outcomes[known], return_counts=True)
        chosen = outcomes == kinds[counts.argmax()]
        self.postponed.append(self.rows[known & ~chosen])
        self.rows = self.rows[chosen]
        return int(kinds[counts.argmax()])

    def compare(self, x: sp.Expr, y: sp.Expr) -> int:
        if x == y:
            return 0
        if self.is_infinite(x) or self.is_infinite(y):
            return int(sp.sign(x)) if self.is_infinite(x) else -int(sp.sign(y))
        if (gap := sp.sympify(x - y)).is_Rational:
            return int(sp.sign(gap))
        terms = np.array([self.doubles(term) for term in sp.Add.make_args(gap)])
        total = terms.sum(axis=0)
        return self.majority(np.sign(total) * ~(np.abs(total) < _TIE * np.abs(terms).sum(axis=0)))

    def least(self, values: Sequence[sp.Expr]) -> tuple[sp.Expr, list[int]]:
        best = min(values, key=cmp_to_key(self.compare))
        return best, [k for k, value in enumerate(values) if not self.compare(value, best)]

    def express(self, x: sp.Expr) -> sp.Expr:
        return sp.sympify(x)

    def solve(self, name: str, f: RealFunction, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        def root() -> Doubles:
            ends = self.doubles(lower), self.doubles(upper)
            return rising_root(partial(self._tried, f, symbol), *ends)

        return (symbol := self.deferred(root))

    def _tried(self, f: RealFunction, symbol: sp.Symbol, trials: Doubles, which: Rows) -> Doubles:
        """f at trial values, which may take different paths through it. Nothing of them is kept."""
        saved = self.rows, self.postponed, self._arrays, self._memo
        rows, values = self.rows[which], np.full(self._count, np.nan)
        trial = np.full(self._count, np.nan)
        trial[rows], pending = trials, [rows]
        try:
            while pending:
                self.rows, self.postponed = pending.pop(), pending
                self._arrays, self._memo = saved[2] | {symbol: trial}, dict(saved[3])
                with suppress(NoPointsLeftError):
                    if len(self.rows):
                        found = self.doubles(f(symbol))
                        values[self.rows] = found
        finally:
            self.rows, self.postponed, self._arrays, self._memo = saved
        return values[rows]


class BatchForms(SymbolicForms):
    """Where the rules end, roots, limits and integrals are found in doubles."""

    route: BatchRoute

    # Roots

    def stretches(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
        with suppress(NoClosedFormError):
            return super().stretches(form, lower, upper)
        cell = Cell(lower, upper, form)
        (signs, roots), rows = self._sign_changes(cell), self.route.rows
        # One vote settles both the number of roots and the first sign.
        count, sign = divmod(self.route.majority(3 * (~np.isnan(roots)).sum(axis=1) + signs + 1), 3)
        edges = [self.route.deferred(self._root, cell, k) for k in range(count)]
        for symbol, values in zip(edges, roots[np.isin(rows, self.route.rows)].T, strict=False):
            self.route.store(symbol, values)
        return [
            Stretch(left, right, (sign - 1) * (-1) ** k)
            for k, (left, right) in enumerate(pairwise([lower, *edges, upper]))
        ]

    def _sign_changes(self, cell: Cell) -> tuple[Doubles, Doubles]:
        return sign_changes(self.route.family(cell.form), self._edges(cell))

    def _root(self, cell: Cell, index: int) -> Doubles:
        roots = self._sign_changes(cell)[1]
        return roots[:, index] if index < roots.shape[1] else np.full(len(roots), np.nan)

    def _edges(self, cell: Cell) -> Doubles:
        """For each row, the cell's ends and the landmarks between them."""
        places = [cell.lower, cell.upper, *(landmarks(cell.form, X)[:_MAX_LANDMARKS] or [0])]
        lower, upper, *marks = map(self.route.doubles, places)
        inner = np.clip(np.sort(np.nan_to_num(marks), axis=0), lower, upper)
        edges = np.vstack([lower, inner, upper]).T
        repeated = (np.diff(edges[:, :-1]) <= 0).all(axis=0)
        return np.delete(edges, 1 + np.flatnonzero(repeated), axis=1)

    def invert(self, cell: Cell, level: sp.Expr, direction: int) -> sp.Expr:
        return self.route.deferred(self._crossing, cell, level, direction)

    def _crossing(self, cell: Cell, level: sp.Expr, direction: int) -> Doubles:
        rising = self.route.family(direction * (cell.form - level))
        return rising_root(rising, self.route.doubles(cell.lower), self.route.doubles(cell.upper))

    # Limits and integrals

    def limits(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        with suppress(NoClosedFormError):
            return super().limits(cell)
        return self._limit(cell.form, cell.lower), self._limit(cell.form, cell.upper)

    def _limit(self, form: sp.Expr, end: sp.Expr) -> sp.Expr:
        values = self._near(form, end)
        growth = self.route.majority(np.sign(values) * (np.abs(values) > _FAR**0.5))
        return growth * sp.oo if growth else self.route.deferred(self._near, form, end)

    def _near(self, form: sp.Expr, end: sp.Expr) -> Doubles:
        places = np.clip(self.route.doubles(end), -_FAR, _FAR)
        return self.route.family(form)(places, np.arange(len(places)))

    def unknown_integral(self, cell: Cell) -> sp.Expr:
        return self.route.deferred(self._integral, cell)

    def _integral(self, cell: Cell) -> Doubles:
        edges, alike = self._edges(cell), not sp.Tuple(*cell).free_symbols - {X}
        found = integrals(self.route.family(cell.form), edges[:1] if alike else edges)
        return np.broadcast_to(found, len(edges))

    def check_convergence(self, cell: Cell) -> None:
        self.route.majority(0 * self.route.doubles(self.integrate(cell)))
