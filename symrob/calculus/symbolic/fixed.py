"""The symbolic route when every parameter has a value.

The ball route decides every sign and finds every root. The rules then put closed forms to
those numbers where they can, and the others are carried along as named unknowns.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import sympy as sp
from flint import arb, fmpq

from symrob.calculus.ball.route import BallRoute
from symrob.calculus.forms import Cell, Stretch
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Bindings, NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic.products import X, degree, multiplied_out
from symrob.calculus.symbolic.route import RealFunction, Solved, SymbolicForms, SymbolicRoute
from symrob.calculus.symbolic.rules.crossings import polynomial_roots, sign_factors
from symrob.calculus.symbolic.rules.limits import limit_by_rule
from symrob.calculus.symbolic.solvers import Unknown, UnknownIntegral, UnknownLimit, UnknownRoot
from symrob.errors import InputError

_AGREED_BITS = 60  # A wider ball may overlap another by chance.


class FixedRoute(SymbolicRoute):
    """Use it inside `oracle.run`, after the oracle has itself been through the formula."""

    def __init__(self, bindings: Bindings, oracle: BallRoute) -> None:
        super().__init__(bindings)
        self._solutions = oracle.solutions
        self._balls: dict[sp.Symbol, Number] = {}
        self.oracle = BallRoute(self._balls, oracle.bits)
        self.forms = FixedForms(self)

    def numeric(self, x: sp.Expr) -> Number:
        return self.oracle.once(number, sp.sympify(x))

    def name_value(self, stem: str, unknown: Unknown, value: Number) -> sp.Symbol:
        symbol = self.name(stem, unknown)
        self._balls[symbol] = value
        return symbol

    def agrees(self, candidate: sp.Expr, value: Number) -> bool:
        try:
            found, truth = arb(self.numeric(candidate)), arb(value)
        except InputError:
            return False
        is_narrow = found.rel_one_accuracy_bits() > _AGREED_BITS or found == truth
        return bool(is_narrow and found.overlaps(truth))

    def express(self, x: sp.Expr) -> sp.Expr:
        x = sp.sympify(x)
        return self.oracle.express(self.numeric(x)) if x.free_symbols else self.tidy(x)

    def compare(self, x: sp.Expr, y: sp.Expr) -> int:
        if isinstance(x, sp.Rational) and isinstance(y, sp.Rational):
            return self.oracle.compare(x.p * y.q, y.p * x.q)
        return 0 if x == y else self.oracle.compare(self.numeric(x), self.numeric(y))

    def least(self, values: Sequence[sp.Expr]) -> tuple[sp.Expr, list[int]]:
        _, tied = self.oracle.least([self.numeric(x) for x in values])
        return min((values[k] for k in tied), key=lambda x: len(x.free_symbols)), tied

    def solve(self, name: str, f: RealFunction, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        for value in reversed(self._solutions[name]):
            if not arb(self.numeric(lower)) < value < arb(self.numeric(upper)):
                continue
            symbol = sp.Dummy(name, real=True)
            self._balls[symbol] = value
            equation = f(symbol)
            if arb(self.numeric(equation)).contains(0):
                form = equation.xreplace({symbol: X})
                # The form hides unknowns that themselves depend on the solution.
                self.unknowns[symbol] = Unknown(form, (lower, upper), is_searchable=False)
                self.record(Solved(equation, sp.S.Zero, symbol))
                return next((x for x in self._plain_roots(form) if self.agrees(x, value)), symbol)
        raise NoClosedFormError

    def _plain_roots(self, form: sp.Expr) -> list[sp.Expr]:
        with suppress(NoClosedFormError):
            if form.free_symbols == {X} and degree(form) in (1, 2):
                return polynomial_roots(form, self.sign)[1]
        return []


class FixedForms(SymbolicForms):
    """A root or a limit is the candidate from the rules that agrees with the oracle's number."""

    route: FixedRoute

    def __init__(self, route: FixedRoute) -> None:
        super().__init__(route)
        self._oracle, self._numeric = route.oracle, route.numeric
        self._inverses: dict[tuple[Cell, sp.Expr], sp.Expr] = {}

    def _on_balls(self, cell: Cell) -> Piecewise:
        domain = self._numeric(cell.lower), self._numeric(cell.upper)
        return Piecewise.of(self._oracle, cell.form, X, domain)

    # Roots

    def stretches(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
        if not form.has(X):
            return super().stretches(form, lower, upper)
        cell = Cell(lower, upper, form)
        chart = self._on_balls(cell).signs
        found, start = [], lower
        for before, after in zip(chart.stretches, [*chart.stretches[1:], None], strict=True):
            if before.sign is None:
                raise NoClosedFormError
            if after is None:
                stop = upper
            elif after.sign != before.sign or (before.sign and not chart.sign_at(after.lower)):
                stop = self._root(cell, after.lower)
            else:  # The ball route also cuts at points that are no roots, for its own convenience.
                continue
            self.route.record(Solved(form, sp.S.Zero, stop))
            found.append(Stretch(start, stop, before.sign))
            start = stop
        return found

    def invert(self, cell: Cell, level: sp.Expr, direction: int) -> sp.Expr:
        if (cell, level) not in self._inverses:
            parts = self._on_balls(cell).against(self._numeric(level)).stretches
            value = next(part.lower for part in parts if part.sign == direction)
            self._inverses[cell, level] = self._root(cell._replace(form=cell.form - level), value)
        root = self._inverses[cell, level]
        self.route.record(Solved(cell.form, sp.sympify(level), root))
        return root

    def _root(self, cell: Cell, value: Number) -> sp.Expr:
        if isinstance(value, fmpq):
            return self._oracle.express(value)
        for candidate in self._candidate_roots(cell.form, value):
            if self.route.agrees(candidate, value):
                return candidate
        return self.route.name_value("t", UnknownRoot(cell.form, cell[:2]), value)

    def _candidate_roots(self, form: sp.Expr, near: Number) -> Iterator[sp.Expr]:
        def sign_nearby(expression: sp.Expr) -> int:
            if (value := self._on_balls(Cell(-sp.oo, sp.oo, expression))(near)) is None:
                raise NoClosedFormError
            return self._oracle.sign(value)

        with suppress(NoClosedFormError):
            for factor in sign_factors(form, sign_nearby):
                with suppress(NoClosedFormError):
                    yield from polynomial_roots(factor, self.route.sign)[1]
        for unit in (sp.S.One, sp.pi):
            guess = self._oracle.express(near / self._numeric(unit))
            if guess.is_Rational and multiplied_out(self.value(form, guess * unit)) == 0:
                yield guess * unit

    # Limits and integrals

    def limits(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        cells, limits = self._on_balls(cell).cells, self._oracle.forms.limits
        first, last = limits(cells[0])[0], limits(cells[-1])[1]
        return self._limit(cell, cell.lower, first), self._limit(cell, cell.upper, last)

    def _limit(self, cell: Cell, end: sp.Expr, value: Number) -> sp.Expr:
        if not isinstance(value, arb):
            return self._oracle.express(value)
        with suppress(NoClosedFormError):
            candidate = limit_by_rule(cell.form, self.span(cell.lower, cell.upper), end)
            if self.route.agrees(candidate, value):
                return candidate
        unknown = UnknownLimit(cell.form, (end,), "+" if end == cell.lower else "-")
        return self.route.name_value("m", unknown, value)

    def integrate(self, cell: Cell) -> sp.Expr:
        try:
            return super().integrate(cell)
        except NotIntegrableError:  # The oracle has the last word on that.
            return self.unknown_integral(cell)

    def unknown_integral(self, cell: Cell) -> sp.Expr:
        """A symmetry may show that it is 0, or ± an earlier one. This proves ties."""
        function = self._on_balls(cell)
        value, unknown = function.integral(), UnknownIntegral(cell.form, cell[:2])
        if arb(value).contains(0):
            edges = [part.upper for part in function.signs.stretches[:-1]]
            middle = self._oracle.express(edges[len(edges) // 2]) if edges else sp.S.Zero
            if self._mirrors(unknown, unknown, -1, middle):
                return sp.S.Zero
        earlier = {s: u for s, u in self.route.unknowns.items() if isinstance(u, UnknownIntegral)}
        for (symbol, other), sign in product(earlier.items(), (-1, 1)):
            if self.route.agrees(sign * symbol, value) and self._mirrors(unknown, other, sign):
                return sign * symbol
        return self.route.name_value("I", unknown, value)

    def _mirrors(self, f: Unknown, g: Unknown, sign: int, centre: sp.Expr = sp.S.Zero) -> bool:
        """Whether a reflection takes f to sign * g. That of the whole line is about `centre`."""
        pairs = list(zip(f.ends, reversed(g.ends), strict=True))
        if any(a.is_infinite or b.is_infinite for a, b in pairs if a != -b):
            return False
        sums = {multiplied_out(a + b) for a, b in pairs if not a.is_infinite} or {2 * centre}
        if len(sums) > 1 or (total := sums.pop()).has(sp.Float):
            return False
        gap = Cell(f.ends[0], f.ends[1], f.form - sign * self.shift(g.form, total, -1))
        return all(part.form == self._oracle.forms.zero for part in self._on_balls(gap).cells)
