"""The symbolic route when every parameter has a value.

The ball route decides every sign and finds every root. The rules then put closed forms to
those numbers where they can, and the others are carried along as named unknowns.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import sympy as sp
from flint import arb, fmpq

from symrob.calculus.ball.route import BallRoute
from symrob.calculus.forms import Cell, Stretch
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic.crossings import polynomial_roots, sign_factors
from symrob.calculus.symbolic.limits import limit_by_rule
from symrob.calculus.symbolic.products import coefficients, multiplied_out
from symrob.calculus.symbolic.route import SymbolicRoute, Unknown, X
from symrob.calculus.symbolic.tidy import tidy
from symrob.errors import InputError


class FixedRoute(SymbolicRoute):
    """Use it inside `oracle.run`, after the oracle has itself been through the formula."""

    def __init__(self, bindings: Mapping[sp.Symbol, Any], oracle: BallRoute) -> None:
        super().__init__(bindings)
        self._solutions = oracle.solutions
        self._balls: dict[sp.Symbol, Number] = {}
        self._inverses: dict[tuple[Cell, sp.Expr], sp.Expr] = {}
        self._oracle = BallRoute(self._balls, oracle.bits)

    def numeric(self, x: sp.Expr) -> Number:
        return self._oracle.once(number, sp.sympify(x))

    def _function(self, cell: Cell) -> Piecewise:
        domain = self.numeric(cell.lower), self.numeric(cell.upper)
        return Piecewise.of(self._oracle, cell.form, X, domain)

    def _named(self, stem: str, value: Number, unknown: Unknown) -> sp.Symbol:
        symbol = self.name(stem, unknown)
        self._balls[symbol] = value
        return symbol

    def agrees(self, candidate: sp.Expr, value: Number) -> bool:
        try:
            found, value = arb(self.numeric(candidate)), arb(value)
        except InputError:
            return False
        return bool(
            found.overlaps(value) and (found.rel_one_accuracy_bits() > 60 or found == value)
        )

    def express(self, x: sp.Expr) -> sp.Expr:
        x = sp.sympify(x)
        return self._oracle.express(self.numeric(x)) if x.free_symbols else tidy(x)

    def compare(self, x: sp.Expr, y: sp.Expr) -> int:
        if isinstance(x, sp.Rational) and isinstance(y, sp.Rational):
            return self._oracle.compare(x.p * y.q, y.p * x.q)
        return 0 if x == y else self._oracle.compare(self.numeric(x), self.numeric(y))

    def least(self, values: Sequence[sp.Expr]) -> tuple[sp.Expr, list[int]]:
        _, tied = self._oracle.least([self.numeric(x) for x in values])
        return min((values[k] for k in tied), key=lambda x: len(x.free_symbols)), tied

    def stretches(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
        if not form.has(X):
            return [Stretch(lower, upper, self.sign(form))]
        cell = Cell(lower, upper, form)
        chart = self._function(cell).signs
        found, start = [], lower
        for before, after in zip(chart.stretches, [*chart.stretches[1:], None], strict=True):
            if before.sign is None:
                raise NoClosedFormError
            # The ball route also cuts at points that are no roots, for its own convenience.
            if (
                after is None
                or after.sign != before.sign
                or (before.sign and not chart.sign_at(after.lower))
            ):
                stop = upper if after is None else self._root(cell, after.lower)
                self.notebook.record("root", (form, sp.S.Zero, stop), stop)
                found.append(Stretch(start, stop, before.sign))
                start = stop
        return found

    def _root(self, cell: Cell, value: Number) -> sp.Expr:
        if isinstance(value, fmpq):
            return self._oracle.express(value)
        for candidate in self._candidate_roots(cell.form, value):
            if self.agrees(candidate, value):
                return candidate
        return self._named("t", value, Unknown("root", *cell[2:], *cell[:2]))

    def _candidate_roots(self, form: sp.Expr, near: Number) -> Iterator[sp.Expr]:
        def side(expression: sp.Expr) -> int:
            whole_line = self.numeric(-sp.oo), self.numeric(sp.oo)
            return self._oracle.sign(Piecewise.of(self._oracle, expression, X, whole_line)(near))  # type: ignore[arg-type]

        with suppress(NoClosedFormError):
            for factor in sign_factors(form, X, side):
                with suppress(NoClosedFormError):
                    yield from polynomial_roots(factor, X, self.sign)[1]
        for unit in (sp.S.One, sp.pi):
            guess = self._oracle.express(near / self.numeric(unit))
            if guess.is_Rational and multiplied_out(form.xreplace({X: guess * unit})) == 0:
                yield guess * unit

    def invert(self, cell: Cell, level: sp.Expr, direction: int) -> sp.Expr:
        if (cell, level) not in self._inverses:
            parts = self._function(cell).against(self.numeric(level)).stretches
            value = next(part.lower for part in parts if part.sign == direction)
            crossing = cell._replace(form=cell.form - level)
            self._inverses[cell, level] = self._root(crossing, value)
        root = self._inverses[cell, level]
        self.notebook.record("root", (cell.form, sp.sympify(level), root), root)
        return root

    def limits(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        cells = self._function(cell).cells
        values = self._oracle.forms.limits(cells[0])[0], self._oracle.forms.limits(cells[-1])[1]
        return self._limit(cell, cell.lower, values[0]), self._limit(cell, cell.upper, values[1])

    def _limit(self, cell: Cell, end: sp.Expr, value: Number) -> sp.Expr:
        if not isinstance(value, arb):
            return self._oracle.express(value)
        with suppress(NoClosedFormError):
            candidate = limit_by_rule(cell.form, self.span(cell.lower, cell.upper), end)
            if self.agrees(candidate, value):
                return candidate
        inward = sp.Integer(1 if end == cell.lower else -1)
        return self._named("m", value, Unknown("limit", cell.form, end, inward))

    def integrate(self, cell: Cell) -> sp.Expr:
        try:
            return super().integrate(cell)
        except NotIntegrableError:
            return self.unknown_integral(cell)

    def unknown_integral(self, cell: Cell) -> sp.Expr:
        function = self._function(cell)
        value = function.integral()
        earlier = [
            (s, Cell(u.lower, u.upper, u.form))
            for s, u in self.unknowns.items()
            if u.kind == "integral"
        ]
        if arb(value).contains(0):
            edges = [part.upper for part in function.signs.stretches[:-1]]
            middle = self._oracle.express(edges[len(edges) // 2]) if edges else sp.S.Zero
            if self._mirrors(cell, cell, -1, 2 * middle):
                return sp.S.Zero
        for symbol, other in earlier:
            for turn in (-1, 1):
                if self.agrees(turn * symbol, value) and self._mirrors(
                    cell, other, turn, sp.S.Zero
                ):
                    return turn * symbol
        return self._named("I", value, Unknown("integral", cell.form, cell.lower, cell.upper))

    def _mirrors(self, cell: Cell, other: Cell, turn: int, default: sp.Expr) -> bool:
        """Whether a reflection takes one cell to `turn` times the other. This proves ties."""
        pairs = [(cell.lower, other.upper), (cell.upper, other.lower)]
        if any(a.is_infinite or b.is_infinite for a, b in pairs if a != -b):  # type: ignore[attr-defined]
            return False
        sums = {multiplied_out(a + b) for a, b in pairs if not a.is_infinite} or {default}  # type: ignore[attr-defined]
        if len(sums) > 1 or (total := sums.pop()).has(sp.Float):
            return False
        gap = cell._replace(form=cell.form - turn * other.form.xreplace({X: total - X}))
        return all(part.form == self._oracle.forms.zero for part in self._function(gap).cells)

    def solve(
        self, name: str, f: Callable[[sp.Expr], sp.Expr], lower: sp.Expr, upper: sp.Expr
    ) -> sp.Expr:
        for value in reversed(self._solutions[name]):
            if not arb(self.numeric(lower)) < value < arb(self.numeric(upper)):
                continue
            symbol = sp.Dummy(name, real=True)
            self._balls[symbol] = value
            equation = f(symbol)
            if arb(self.numeric(equation)).contains(0):
                self.unknowns[symbol] = Unknown(
                    "equation", equation.xreplace({symbol: X}), lower, upper
                )
                self.notebook.record("root", (equation, sp.S.Zero, symbol), symbol)
                return self._solved(symbol, equation)
        raise NoClosedFormError

    def _solved(self, symbol: sp.Symbol, equation: sp.Expr) -> sp.Expr:
        if equation.free_symbols == {symbol} and equation.is_polynomial(symbol):
            with suppress(NoClosedFormError):
                if len(coefficients(equation, symbol)) <= 3:
                    for candidate in polynomial_roots(equation, symbol, self.sign)[1]:
                        if self.agrees(candidate, self._balls[symbol]):
                            return candidate
        return symbol
