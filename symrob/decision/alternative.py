"""Something to choose, and its utility on one route."""

from collections.abc import Hashable
from dataclasses import dataclass

import sympy as sp

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Belief, Model
from symrob.decision.expressions import Written, mapped
from symrob.display.printing import Line, Math


@dataclass(frozen=True, eq=False)
class Alternative:
    """A value of the `action` symbol, or a name with a utility of its own."""

    label: Hashable
    utility: Written
    action: sp.Symbol | None = None

    @property
    def value(self) -> sp.Expr:
        """The label, where there is an action."""
        return self.label

    @property
    def expression(self) -> Written:
        """Its utility in the state alone."""
        return mapped(self.utility, lambda u: u.xreplace({self.action: self.label}))

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set(self.value.free_symbols) if self.action else set()

    @property
    def name(self) -> Line:
        return Line(Math(self.value) if self.action else str(self.label))

    def on(self, model: Model) -> Function:
        return model.route.once(self._function, model)

    def _function(self, route: Route, model: Model) -> Function:
        fixed = {self.action: number(route, self.value)} if self.action else {}
        return model.function(self.utility, f"utility of {self.name}", fixed)

    def expected(self, belief: Belief, route: Route) -> Number:
        model = belief.on(route)
        return model.posterior_mean(self.on(model), f"The expected utility of {self.name}")
