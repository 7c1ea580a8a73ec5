"""The ball route's calculus on one smooth piece of the line."""

from collections.abc import Callable, Hashable
from functools import lru_cache

import sympy as sp
from flint import arb, fmpq

from symrob.calculus.ball import balls, ends, group_sums, roots
from symrob.calculus.ball.balls import Real, exact_key
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions import elementary, incomplete, smooth
from symrob.calculus.ball.expressions.evaluation import evaluator, value_at
from symrob.calculus.ball.expressions.powers import erfc_complement
from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.ball.expressions.special import named_constant, special
from symrob.calculus.ball.expressions.transcendental import WAVE
from symrob.calculus.ball.long_sums import gathered
from symrob.calculus.ball.quadrature import Antiderivative, check_convergence
from symrob.calculus.ball.solving import Sample, root_between
from symrob.calculus.forms import Cell, Forms, Stretch
from symrob.calculus.route import UnresolvedError
from symrob.inputs.functions import GroupSum

_RULES = elementary.RULES | incomplete.RULES | {GroupSum: group_sums.group_sum}


@lru_cache(maxsize=16)  # A problem has few long expressions, and each holds much memory.
def _shared_split(node: sp.Expr, lower: Hashable, upper: Hashable) -> list[Cell]:
    """A place for cells that hold at every precision and for all values of the parameters."""
    return []


class BallForms(Forms[Smooth]):
    """It remembers integrals and inverses, so it serves one working precision."""

    zero = smooth.ZERO
    variable = smooth.X

    def __init__(self) -> None:
        self._antiderivatives: dict[Smooth, Antiderivative] = {}
        self._inverses: dict[Hashable, list[Sample]] = {}

    def leaf(self, node: sp.Expr) -> Smooth:
        if node.is_Rational:
            return smooth.constant(fmpq(node.p, node.q))
        return smooth.exp(smooth.ONE) if node is sp.E else named_constant(node)

    def constant(self, x: Real) -> Smooth:
        return smooth.constant(x)

    def constant_of(self, form: Smooth) -> Real | None:
        value = value_at(form, fmpq(0))
        return value if arb(value).is_finite() else None

    def total(self, forms: list[Smooth]) -> Smooth:
        if len(forms) == 2:
            return forms[0] + forms[1]
        return smooth.total(term for form in forms for term in form.terms)

    def gathered(self, forms: list[Smooth], lower: Real, upper: Real) -> list[Smooth]:
        return forms if all(f.is_constant for f in forms) else gathered(forms, lower, upper)

    def shared(
        self, node: sp.Expr, split: Callable[[], list[Cell]], lower: Real, upper: Real
    ) -> list[Cell]:
        found = _shared_split(node, exact_key(lower), exact_key(upper))
        if not found:
            with balls.unproved_inside() as unproved:
                cells = split()
            if any(isinstance(end, arb) for cell in cells for end in cell[:2]) or unproved:
                return cells
            found += cells
        cells = [found[0]._replace(lower=lower), *found[1:]]
        return [*cells[:-1], cells[-1]._replace(upper=upper)]

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
        rule = elementary.REWRITES.get(node.func)
        return None if rule is None else rule(*node.args)

    def apply(
        self, node: sp.Expr, forms: list[Smooth], lower: Real, upper: Real, in_long_product: bool
    ) -> list[Cell]:
        at = elementary.Application(self, forms, lower, upper, in_long_product)
        rule = _RULES.get(node.func)
        return (rule(at, erfc_complement(forms[0])) if rule else None) or special(node, at)

    def either(self, first: Smooth, second: Smooth) -> Smooth:
        spread = (first - second) * WAVE(smooth.X)
        return (first + second + spread) * smooth.constant(fmpq(1, 2))

    def exp(self, form: Smooth) -> Smooth:
        return smooth.exp(form)

    def shift(self, form: Smooth, by: Real, direction: int = 1) -> Smooth:
        if by == 0 and direction > 0:
            return form
        return form.compose((smooth.X if direction > 0 else -smooth.X) + smooth.constant(by))

    def derivative(self, form: Smooth) -> Smooth:
        return form.derivative

    def value(self, form: Smooth, x: Real) -> Real:
        return value_at(form, x)

    def limits(self, cell: Cell) -> tuple[Real, Real]:
        lower, upper, form = cell
        first, last = (ends.limit(form, end) for end in End.both(form, lower, upper))
        if first is None or last is None:
            raise UnresolvedError("a limit could not be found")
        return first, last

    def bounds(self, cell: Cell) -> tuple[Real, Real]:
        return ends.bounds_on(cell.form, cell.lower, cell.upper)

    def stretches(self, form: Smooth, lower: Real, upper: Real) -> list[Stretch]:
        return roots.stretches(form, lower, upper)

    def invert(self, cell: Cell, level: Real, direction: int) -> Real:
        lower, upper, form = cell
        if form.poly is not None and form.poly.degree() == 1:
            return (level - form.poly[0]) / form.poly[1]
        # Earlier answers on the same cell tell where to start.
        earlier = self._inverses.setdefault((form, exact_key(lower)), [])
        value, level = evaluator(form, arb), arb(level)
        known = [(x, ((height - level) * direction).mid()) for x, height in earlier[-3:]]
        root = root_between(lambda x: (value(x) - level) * direction, lower, upper, known)
        earlier.append((root.mid(), level))
        return root

    def integrate(self, cell: Cell) -> Real:
        if cell.form not in self._antiderivatives:
            self._antiderivatives[cell.form] = Antiderivative(cell.form)
        return self._antiderivatives[cell.form].between(cell.lower, cell.upper)

    def check_convergence(self, cell: Cell) -> None:
        check_convergence(cell.form, cell.lower, cell.upper)
