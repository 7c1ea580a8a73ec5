"""What the symbolic routes share: SymPy expressions as numbers and as forms, and the notes.

The notes are turned into a derivation only on demand.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from symrob.calculus.forms import Cell, Forms, Stretch
from symrob.calculus.route import Bindings, NoClosedFormError, Notes, Route
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import NOT_FINITE, X, multiplied_out
from symrob.calculus.symbolic.rules.crossings import polynomial_roots, sign_factors
from symrob.calculus.symbolic.rules.integrals import integrate_by_rule
from symrob.calculus.symbolic.rules.limits import limit_by_rule
from symrob.calculus.symbolic.rules.span import Span
from symrob.calculus.symbolic.solvers import Unknown, UnknownIntegral
from symrob.calculus.symbolic.tidy import tidy
from symrob.inputs.functions import GroupSum, Held

RealFunction = Callable[[sp.Expr], sp.Expr]

_MAX_POWER = 5000  # SymPy multiplies out a power or a factorial of a number, however long it gets.
INCOMPLETE = sp.betainc_regularized, sp.lowergamma, sp.uppergamma
_MAX_TERMS = 24  # Written out, these have a term for each unit of their shapes.
_REWRITES = {sp.sinh: sp.exp, sp.cosh: sp.exp, sp.factorial: sp.gamma}


def is_written_out(node: sp.Expr) -> bool:
    """Whether it is an incomplete beta or gamma function that the rules can take as a short sum."""
    if node.func not in INCOMPLETE:
        return False
    is_beta = isinstance(node, sp.betainc_regularized)
    shapes = [shape.doit() for shape in node.args[: 1 + is_beta]]
    is_whole = all((shape if is_beta else 2 * shape).is_Integer and shape > 0 for shape in shapes)
    return is_whole and bool(sum(shapes) <= _MAX_TERMS)


def _binomial_tail(least: sp.Integer, trials: sp.Integer, p: sp.Expr) -> sp.Expr:
    """DLMF 8.17.5."""
    counts = range(least, trials + 1)
    return sp.Add(*(sp.binomial(trials, k) * p**k * (1 - p) ** (trials - k) for k in counts))


class Integrated(NamedTuple):
    """An integral, and the families of the rules that gave it, or None if it is an unknown."""

    cell: Cell[sp.Expr]
    value: sp.Expr
    families: tuple[str, ...] | None


class Solved(NamedTuple):
    """The form equals the level at the root."""

    form: sp.Expr
    level: sp.Expr
    root: sp.Expr


class Shown(NamedTuple):
    """What a formula passed to `Notes.shows`."""

    name: str
    value: object
    formula: str


@dataclass
class Note(Notes):
    """One step: its sentence, and what was found during it."""

    reason: str
    entries: list[Integrated | Solved | Shown] = field(default_factory=list)

    def shows(self, name: str, value: object, formula: str = "") -> None:
        self.entries.append(Shown(name, value, formula))


class SymbolicRoute(Route):
    """A subclass says how signs are decided, and brings its own kind of `SymbolicForms`."""

    def __init__(self, bindings: Bindings) -> None:
        super().__init__(bindings)
        self.unknowns: dict[sp.Symbol, Unknown] = {}
        self.notes: list[Note] = []
        self._open: list[Note] = []
        self._seen: set[Integrated | Solved] = set()

    @contextmanager
    def step(self, reason: str) -> Iterator[Note]:
        """Steps are listed as they end, so each comes after those that it needed."""
        self._open.append(note := Note(reason))
        try:
            yield note
        finally:
            self._open.pop()
            if reason and (note.entries or not self._in_side_trial):
                self.notes.append(note)

    @property
    def _in_side_trial(self) -> bool:
        return bool(self._open and not self._open[-1].reason)

    def record(self, entry: Integrated | Solved) -> None:
        """Once only, in the innermost step. Outside all steps it gets one with no sentence."""
        if entry in self._seen or self._in_side_trial:
            return
        self._seen.add(entry)
        if not self._open and (not self.notes or self.notes[-1].reason):
            self.notes.append(Note(""))
        (self._open or self.notes)[-1].entries.append(entry)

    def require_digits(self, reason: str = "") -> None:
        raise NoClosedFormError(reason)

    def atom(self, expression: sp.Expr) -> sp.Expr:
        return expression

    def log(self, x: sp.Expr) -> sp.Expr:
        return sp.log(x)

    def is_infinite(self, x: sp.Expr) -> bool:
        return x is sp.oo or x is sp.S.NegativeInfinity

    def tidy(self, x: sp.Expr) -> sp.Expr:
        return tidy(x)

    def name(self, stem: str, unknown: Unknown) -> sp.Symbol:
        """A new symbol, such as I_2, that stands for the unknown."""
        count = sum(symbol.name.startswith(f"{stem}_") for symbol in self.unknowns)
        symbol = sp.Dummy(f"{stem}_{count + 1}", real=True)
        self.unknowns[symbol] = unknown
        return symbol


class SymbolicForms(Forms[sp.Expr]):
    """Expressions in X, with their calculus done by rule.

    Where the rules end, an integral is an unknown, and all else is a `NoClosedFormError`.
    """

    zero = sp.S.Zero
    variable = X

    def __init__(self, route: SymbolicRoute) -> None:
        self.route = route
        self._integrals: dict[Cell, Integrated] = {}
        self._huge: list[sp.Rational] = []

    # Building

    def leaf(self, node: sp.Expr) -> sp.Expr:
        return node

    def constant(self, x: sp.Expr) -> sp.Expr:
        return sp.sympify(x)

    def exp(self, form: sp.Expr) -> sp.Expr:
        return sp.exp(form)

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
        if isinstance(node, sp.beta):
            a, b, total = (sp.gamma(x, evaluate=False) for x in (*node.args, sp.Add(*node.args)))
            return sp.Mul(a, b, sp.Pow(total, -1, evaluate=False), evaluate=False)
        if is_written_out(node) and isinstance(node, sp.betainc_regularized):
            a, b, *ends = node.args
            return _binomial_tail(a, a + b - 1, ends[1]) - _binomial_tail(a, a + b - 1, ends[0])
        target = _REWRITES.get(node.func)
        return None if target is None else node.rewrite(target, deep=False, piecewise=False)

    def apply(
        self,
        node: sp.Expr,
        forms: list[sp.Expr],
        lower: sp.Expr,
        upper: sp.Expr,
        in_long_product: bool,
    ) -> list[Cell]:
        base, last = forms[0], forms[-1]
        if node.func in INCOMPLETE[1:] and base.is_Rational and base > _MAX_TERMS:
            return [Cell(lower, upper, node.func(Held(base), last))]
        if isinstance(node, GroupSum):
            if not any(form.has(X) for form in forms):
                return [Cell(lower, upper, sp.Add(*forms))]
            self.route.require_digits("what is left holds a sum over the groups")
        if node.func is sp.gamma and last.is_Rational and last > _MAX_POWER:
            return [Cell(lower, upper, self._huge_gamma(last))]
        if (node.is_Pow or node.func is sp.gamma) and last.is_Rational and abs(last) > _MAX_POWER:
            raise NoClosedFormError
        is_power = node.is_Pow and not (last.is_Integer and last >= 0)
        if not (is_power or isinstance(node, sp.log)):
            lists = [argument for argument in node.args if isinstance(argument, sp.Tuple)]
            return [Cell(lower, upper, node.func(*lists, *forms))]

        def choose(part: Stretch) -> sp.Expr | None:
            if is_power:
                return self._power(base, last, part)
            return sp.log(base) if part.sign == 1 else None

        if base.is_Rational:
            return [Cell(lower, upper, choose(Stretch(lower, upper, int(sp.sign(base)))))]
        return self.by_sign(base, lower, upper, choose)

    def _huge_gamma(self, x: sp.Rational) -> sp.Expr:
        """In terms of an earlier one close by, so that the two cancel in a posterior mean."""
        near = (y for y in self._huge if (x - y).is_Integer and abs(x - y) <= _MAX_TERMS)
        if (start := next(near, None)) is None:
            self._huge.append(start := x)
        return sp.gamma(Held(start)) * sp.rf(start, x - start)

    def _power(self, base: sp.Expr, exponent: sp.Expr, part: Stretch) -> sp.Expr | None:
        sign_inside = self.span(part.lower, part.upper).sign_inside
        if part.sign == 0:
            direction = sign_inside(exponent)
            return None if direction < 0 else sp.Integer(direction == 0)
        if exponent.is_integer:
            return base**exponent
        if part.sign == -1:
            return None
        # Each factor keeps one sign here, so the power can be shared out among them.
        factored = polynomials.factor(base) if base.is_polynomial(X) and base.has(X) else base
        pairs = (factor.as_base_exp() for factor in sp.Mul.make_args(factored))
        return sp.Mul(*((sign_inside(b) * b) ** (power * exponent) for b, power in pairs))

    def either(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        raise NoClosedFormError

    def shift(self, form: sp.Expr, by: sp.Expr, direction: int = 1) -> sp.Expr:
        return form.xreplace({X: direction * X + by})

    def derivative(self, form: sp.Expr) -> sp.Expr:
        return form.diff(X)

    # Values and limits

    def constant_of(self, form: sp.Expr) -> sp.Expr | None:
        return None if form.has(*NOT_FINITE) else form

    def value(self, form: sp.Expr, x: sp.Expr) -> sp.Expr:
        return form.xreplace({X: x})

    def limits(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        limit = partial(limit_by_rule, cell.form, self.span(cell.lower, cell.upper))
        return limit(cell.lower), limit(cell.upper)

    def bounds(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        raise NoClosedFormError

    # Signs and roots

    def span(self, lower: sp.Expr, upper: sp.Expr) -> Span:
        return Span(lower, upper, self.route.sign, self._sign_between)

    def _sign_between(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> int:
        signs = {part.sign for part in self.stretches(form, lower, upper)}
        if len(signs) > 1 or (sign := signs.pop()) is None:
            raise NoClosedFormError
        return sign

    def _roots(self, form: sp.Expr, span: Span) -> tuple[int, list[sp.Expr]]:
        """The sign to the right of all roots, and the roots with their multiplicities."""
        sign, roots = 1, []
        for factor in sign_factors(form, span.sign_inside):
            leading, found = polynomial_roots(factor, span.sign)
            sign *= leading
            roots += found
        return sign, roots

    def stretches(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
        if not form.has(X):
            return [Stretch(lower, upper, self.route.sign(form))]
        sign, roots = self._roots(form, self.span(lower, upper))
        order, inside = self.route.order, []
        for root in roots if sign else ():
            if order(root, lower) > 0:
                sign = -sign
                if order(upper, root) > 0:
                    inside.append(root)
        edges = [lower, *sorted(dict.fromkeys(inside), key=cmp_to_key(order)), upper]
        found = []
        for left, right in pairwise(edges):
            found.append(Stretch(left, right, sign))
            sign *= (-1) ** inside.count(right)
        return found

    def invert(self, cell: Cell, level: sp.Expr, direction: int) -> sp.Expr:
        roots = set(self._roots(cell.form - level, self.span(cell.lower, cell.upper))[1])
        if len(roots) != 1:
            raise NoClosedFormError
        return roots.pop()

    # Integrals

    def integrate(self, cell: Cell) -> sp.Expr:
        lower, upper = multiplied_out(cell.lower), multiplied_out(cell.upper)
        cell = Cell(lower, upper, cell.form)
        if cell not in self._integrals:
            try:
                value, families = integrate_by_rule(cell.form, self.span(lower, upper))
                self._integrals[cell] = Integrated(cell, value, families)
            except NoClosedFormError:
                self._integrals[cell] = Integrated(cell, self.unknown_integral(cell), None)
        self.route.record(self._integrals[cell])
        return self._integrals[cell].value

    def check_convergence(self, cell: Cell) -> None:
        with self.route.step(""):
            self.integrate(cell)

    def unknown_integral(self, cell: Cell) -> sp.Expr:
        """What stands for an integral that no rule gives."""
        return self.route.name("I", UnknownIntegral(cell.form, cell[:2]))
