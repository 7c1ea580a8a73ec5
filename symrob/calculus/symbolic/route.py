"""What the symbolic routes share: SymPy expressions as numbers and forms, and the rules."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from symrob.calculus.forms import Cell, Forms, Stretch
from symrob.calculus.route import NoClosedFormError, Notes, Route
from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.crossings import polynomial_roots, sign_factors
from symrob.calculus.symbolic.integrals import Span, integrate_by_rule
from symrob.calculus.symbolic.limits import limit_by_rule
from symrob.calculus.symbolic.notes import Notebook
from symrob.calculus.symbolic.products import multiplied_out

X = sp.Dummy("x", real=True)

_MAX_POWER = 5000
_REWRITES = {sp.sinh: sp.exp, sp.cosh: sp.exp, sp.beta: sp.gamma, sp.factorial: sp.gamma}


class Unknown(NamedTuple):
    """A number that the rules could not give: an integral, a limit, or a root of `form`."""

    kind: str
    form: sp.Expr
    lower: sp.Expr
    upper: sp.Expr


class SymbolicRoute(Route, Forms[sp.Expr]):
    """Where no rule applies, a number gets a symbol, whose meaning is kept in `unknowns`."""

    zero = sp.S.Zero
    variable = X

    def __init__(self, bindings: Mapping[sp.Symbol, Any]) -> None:
        super().__init__(bindings)
        self.forms = self
        self.unknowns: dict[sp.Symbol, Unknown] = {}
        self._integrals: dict[Cell, tuple[sp.Expr, list[str]]] = {}
        self.notebook = Notebook()

    def step(self, reason: str) -> AbstractContextManager[Notes]:
        return self.notebook.step(reason)

    def require_digits(self, reason: str = "") -> None:
        raise NoClosedFormError(reason)

    def atom(self, expression: sp.Expr) -> sp.Expr:
        return expression

    def leaf(self, node: sp.Expr) -> sp.Expr:
        return node

    def constant(self, x: sp.Expr) -> sp.Expr:
        return sp.sympify(x)

    def constant_of(self, form: sp.Expr) -> sp.Expr | None:
        return None if form.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else form

    def is_infinite(self, x: sp.Expr) -> bool:
        return x is sp.oo or x is sp.S.NegativeInfinity

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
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
        if (
            (node.is_Pow or node.func is sp.gamma)
            and forms[-1].is_Rational
            and abs(forms[-1]) > _MAX_POWER
        ):
            raise NoClosedFormError
        if node.is_Pow and not (forms[1].is_Integer and forms[1] >= 0):
            return self._on_base(forms[0], lower, upper, partial(self._power, *forms))
        if isinstance(node, sp.log):
            return self._on_base(
                forms[0], lower, upper, lambda part: sp.log(forms[0]) if part.sign == 1 else None
            )
        lists = [argument for argument in node.args if isinstance(argument, sp.Tuple)]
        return [Cell(lower, upper, node.func(*lists, *forms))]

    def _on_base(self, base: sp.Expr, lower: sp.Expr, upper: sp.Expr, choose: Any) -> list[Cell]:
        if base.is_Rational:
            return [Cell(lower, upper, choose(Stretch(lower, upper, int(sp.sign(base)))))]
        return self.by_sign(base, lower, upper, choose)

    def _power(self, base: sp.Expr, exponent: sp.Expr, part: Stretch) -> sp.Expr | None:
        if part.sign == 0:
            direction = self.side(exponent, part.lower, part.upper)
            return None if direction < 0 else sp.Integer(direction == 0)
        if exponent.is_integer:
            return base**exponent
        if part.sign == -1:
            return None
        # Each factor keeps one sign here, so the power can be shared out among them.
        factors = sp.Mul.make_args(
            polynomials.factor(base) if base.is_polynomial(X) and base.has(X) else base
        )
        raised = []
        for factor in factors:
            inner, power = factor.as_base_exp()
            raised.append((self.side(inner, part.lower, part.upper) * inner) ** (power * exponent))
        return sp.Mul(*raised)

    def side(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> int:
        """The sign of a form that must keep one sign between the two ends."""
        if not form.has(X):
            return self.sign(form)
        signs = {part.sign for part in self.stretches(form, lower, upper)}
        if len(signs) > 1 or (sign := signs.pop()) is None:
            raise NoClosedFormError
        return sign

    def _roots(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> tuple[int, list[sp.Expr]]:
        """The sign to the right of all roots, and the roots with their multiplicities."""
        sign = 1
        roots: list[sp.Expr] = []
        for factor in sign_factors(form, X, partial(self.side, lower=lower, upper=upper)):
            leading, found = polynomial_roots(factor, X, self.sign)
            sign, roots = sign * leading, roots + found
        return sign, roots

    def stretches(self, form: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
        if not form.has(X):
            return [Stretch(lower, upper, self.sign(form))]
        sign, roots = self._roots(form, lower, upper)
        inside = []
        for root in roots if sign else ():
            if self.order(root, lower) > 0:
                sign = -sign
                if self.order(upper, root) > 0:
                    inside.append(root)
        edges = [lower, *sorted(dict.fromkeys(inside), key=cmp_to_key(self.order)), upper]
        found = []
        for left, right in pairwise(edges):
            found.append(Stretch(left, right, sign))
            sign *= (-1) ** inside.count(right)
        return found

    def limits(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        span = self.span(cell.lower, cell.upper)
        return limit_by_rule(cell.form, span, cell.lower), limit_by_rule(
            cell.form, span, cell.upper
        )

    def span(self, lower: sp.Expr, upper: sp.Expr) -> Span:
        return Span(X, lower, upper, self.sign, partial(self.side, lower=lower, upper=upper))

    def either(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        raise NoClosedFormError

    def bounds(self, cell: Cell) -> tuple[sp.Expr, sp.Expr]:
        raise NoClosedFormError

    def log(self, x: sp.Expr) -> sp.Expr:
        return sp.log(x)

    def exp(self, form: sp.Expr) -> sp.Expr:
        return sp.exp(form)

    def shift(self, form: sp.Expr, by: sp.Expr, direction: int = 1) -> sp.Expr:
        return form.xreplace({X: direction * X + by})

    def derivative(self, form: sp.Expr) -> sp.Expr:
        return form.diff(X)

    def value(self, form: sp.Expr, x: sp.Expr) -> sp.Expr:
        return form.xreplace({X: x})

    def integrate(self, cell: Cell) -> sp.Expr:
        lower, upper = (end if end.is_infinite else multiplied_out(end) for end in cell[:2])  # type: ignore[attr-defined]
        cell = Cell(lower, upper, cell.form)
        if cell not in self._integrals:
            try:
                self._integrals[cell] = integrate_by_rule(cell.form, self.span(lower, upper))
            except NoClosedFormError:
                self._integrals[cell] = self.unknown_integral(cell), [""]
        self.notebook.record("integral", cell, *self._integrals[cell])
        return self._integrals[cell][0]

    def check_convergence(self, cell: Cell) -> None:
        with self.step(""):
            self.integrate(cell)

    def name(self, stem: str, unknown: Unknown) -> sp.Symbol:
        count = sum(symbol.name.startswith(f"{stem}_") for symbol in self.unknowns)
        symbol = sp.Dummy(f"{stem}_{count + 1}", real=True)
        self.unknowns[symbol] = unknown
        return symbol

    @abstractmethod
    def unknown_integral(self, cell: Cell) -> sp.Expr:
        """What stands for an integral that no rule gives."""
