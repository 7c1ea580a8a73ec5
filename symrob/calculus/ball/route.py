"""The numeric route, at one working precision."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeVar

import sympy as sp
from flint import arb, ctx, fmpq

from symrob.calculus.ball import balls, roots
from symrob.calculus.ball.asymptotics import ends
from symrob.calculus.ball.asymptotics.expansion import End
from symrob.calculus.ball.balls import Number, UnresolvedError
from symrob.calculus.ball.expressions import elementary, smooth
from symrob.calculus.ball.expressions.evaluation import evaluator, value_at
from symrob.calculus.ball.expressions.long_sums import gathered
from symrob.calculus.ball.expressions.primitives import WAVE
from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.ball.expressions.special import named_constant, special
from symrob.calculus.ball.quadrature import Antiderivative
from symrob.calculus.ball.solving import Sample, root_between
from symrob.calculus.route import Cell, Route, Stretch

T = TypeVar("T")

EXPRESSED_DIGITS = 30


@lru_cache(maxsize=4)
def _shared_split(*key: Any) -> list[Cell]:
    """A place for cells that hold at every precision and for all values of the parameters."""
    return []


class NumericRoute(Route):
    """Numbers are balls and forms are `Smooth`s. `doubts` lists the steps that are not proved."""

    zero = smooth.ZERO
    variable = smooth.X

    def __init__(self, bindings: Mapping[sp.Symbol, Any], bits: int) -> None:
        super().__init__(bindings)
        self.bits = bits
        self.doubts: set[str] = set()
        self.latest_doubts: set[str] = set()  # those that arose in the latest run
        self.solutions: dict[str, list[arb]] = defaultdict(list)
        self._antiderivatives: dict[Smooth, Antiderivative] = {}
        self._inverses: dict[tuple[int, int], tuple[Cell, list[Sample]]] = {}

    def run(self, formula: Callable[[Route], T], deadline: float = math.inf) -> T:
        self.latest_doubts = set()
        try:
            with balls.working(self.bits, self.latest_doubts, deadline):
                return formula(self)
        finally:
            self.doubts |= self.latest_doubts

    def atom(self, expression: sp.Expr) -> Number:
        return fmpq(expression.p, expression.q) if expression.is_Rational else float(expression)

    def express(self, x: Number) -> sp.Expr:
        if balls.is_infinite(x):
            return sp.oo if x > 0 else -sp.oo
        if isinstance(x, arb):
            digits = min(EXPRESSED_DIGITS, ctx.dps - 11)
            if x.contains(0) and x.rad() < 10.0**-digits:
                return sp.S.Zero
            if x.rel_accuracy_bits() < digits * math.log2(10):
                raise UnresolvedError("a number has too few digits to be written down")
            simple = Fraction(float(x)).limit_denominator(10**4) if abs(x) < 1e9 else Fraction(0)
            if not x.contains(arb(simple.numerator) / simple.denominator):
                return sp.Float(x.mid().str(digits + 3, radius=False), digits)
            x = fmpq(simple.numerator, simple.denominator)
        x = fmpq(x)
        return sp.Rational(int(x.p), int(x.q))

    def rounded(self, x: Number) -> Number:
        return x.mid() if isinstance(x, arb) else x

    def sketch(self, x: Number) -> sp.Expr:
        if balls.is_infinite(x) or (isinstance(x, fmpq) and x.q < 1000):
            return self.express(x)
        return sp.S.Zero if arb(x).contains(0) else sp.Float(arb(x).mid().str(10, radius=False), 10)

    def is_infinite(self, x: Number) -> bool:
        return balls.is_infinite(x)

    def compare(self, x: Number, y: Number) -> int:
        return balls.compare(x, y)

    def least(self, values: Sequence[Number]) -> tuple[Number, list[int]]:
        enclosures = [arb(x) for x in values]
        first = min(range(len(values)), key=lambda k: enclosures[k].mid())
        tied = [k for k, x in enumerate(enclosures) if not x > enclosures[first]]
        value = values[first]
        for k in tied:
            if k != first and not (balls.is_infinite(value) or values[k] == value):
                value = enclosures[k].min(arb(value))
        return value, tied

    def solve(
        self, name: str, f: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        # The last root of this name may be the same one, at another precision or a nearby size.
        root = root_between(
            f, lower, upper, bits=self.root_bits, start=self.hints.get(("root", name))
        )
        self.hints["root", name] = root.mid() or None
        self.solutions[name].append(root)
        return root

    def leaf(self, node: sp.Expr) -> Smooth:
        if node.is_Rational:
            return smooth.constant(self.atom(node))
        return smooth.exp(smooth.ONE) if node is sp.E else named_constant(node)

    def constant(self, x: Number) -> Smooth:
        return smooth.constant(x)

    def constant_of(self, form: Smooth) -> Number:
        value = value_at(form, fmpq(0))
        return value if arb(value).is_finite() else None

    def total(self, forms: list[Smooth]) -> Smooth:
        if len(forms) == 2:
            return forms[0] + forms[1]
        return smooth.total(term for form in forms for term in form.terms)

    def gathered(self, forms: list[Smooth], lower: Number, upper: Number) -> list[Smooth]:
        return forms if all(f.is_constant for f in forms) else gathered(forms, lower, upper)

    def shared(
        self, key: Any, split: Callable[[], list[Cell]], lower: Number, upper: Number
    ) -> list[Cell]:
        found = _shared_split(key, str(lower), str(upper))
        if not found:
            with balls.doubts_apart() as doubts:
                cells = split()
            if any(isinstance(end, arb) for cell in cells for end in cell[:2]) or doubts:
                return cells
            found += cells
        cells = [found[0]._replace(lower=lower), *found[1:]]
        return [*cells[:-1], cells[-1]._replace(upper=upper)]

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
        rule = elementary.REWRITES.get(node.func)
        return None if rule is None else rule(*node.args)

    def apply(self, node: sp.Expr, forms: list[Smooth], lower: Number, upper: Number) -> list[Cell]:
        cells = elementary.apply(self, node, forms, lower, upper)
        return special(self, node, forms, lower, upper) if cells is None else cells

    def either(self, first: Smooth | None, second: Smooth | None) -> Smooth | None:
        if first is None or second is None:
            return None
        spread = (first - second) * smooth.call(WAVE, smooth.X)
        return (first + second + spread) * smooth.constant(fmpq(1, 2))

    def log(self, x: Number) -> Number:
        return arb(x).log()

    def exp(self, form: Smooth) -> Smooth:
        return smooth.exp(form)

    def shift(self, form: Smooth, by: Number, direction: int = 1) -> Smooth:
        if by == 0 and direction > 0:
            return form
        return form.compose((smooth.X if direction > 0 else -smooth.X) + smooth.constant(by))

    def derivative(self, form: Smooth) -> Smooth:
        return form.derivative

    def value(self, form: Smooth, x: Number) -> Number:
        return value_at(form, x)

    def limits(self, cell: Cell) -> tuple[Number, Number]:
        lower, upper, form = cell
        found = (
            ends.limit(form, End.of(form, lower, 1), upper),
            ends.limit(form, End.of(form, upper, -1), lower),
        )
        if found[0] is None or found[1] is None:
            raise UnresolvedError("a limit could not be found")
        return found

    def bounds(self, cell: Cell) -> tuple[Number, Number]:
        return ends.bounds_on(cell.form, cell.lower, cell.upper)

    def stretches(self, form: Smooth, lower: Number, upper: Number) -> list[Stretch]:
        return roots.stretches(form, lower, upper)

    def invert(self, cell: Cell, level: Number, direction: int) -> Number:
        lower, upper, form = cell
        if form.poly is not None and form.poly.degree() == 1:
            return (level - form.poly[0]) / form.poly[1]
        # Earlier answers on the same cell tell where to start.
        _, earlier = self._inverses.setdefault((id(cell), direction), (cell, []))
        value, level = evaluator(form, arb), arb(level)
        known = [(x, ((height - level) * direction).mid()) for x, height in earlier[-3:]]
        root = root_between(lambda x: (value(x) - level) * direction, lower, upper, known)
        earlier.append((root.mid(), level))
        return root

    def integrate(self, cell: Cell) -> Number:
        if cell.form not in self._antiderivatives:
            self._antiderivatives[cell.form] = Antiderivative(cell.form)
        return self._antiderivatives[cell.form].between(cell.lower, cell.upper)

    def check_convergence(self, cell: Cell) -> None:
        Antiderivative(cell.form).check_convergence(cell.lower, cell.upper)
