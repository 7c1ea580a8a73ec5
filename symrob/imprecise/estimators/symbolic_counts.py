"""A minimum-distance estimate as a formula in the counts."""

from collections.abc import Callable
from functools import cached_property, partial

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.closed_forms import as_extremes
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.display.derivation import Derivation, Step, equation
from symrob.display.printing import Line, Math
from symrob.imprecise.estimators.rules import DecisionRule, IntervalDominance
from symrob.imprecise.risks.distance.family import Family
from symrob.time_limit import showing

# One number of the estimate that a rule makes.
Question = Callable[[DecisionRule, Family, Route], Number]


class InCounts(Value):
    """An estimate in symbolic counts. It is derived in their shares, in which all is linear."""

    def __init__(
        self, question: Question, rule: DecisionRule, family: Family, scope: Scope
    ) -> None:
        super().__init__(partial(question, rule, family), scope)
        self._question, self._rule, self._family = question, rule, family

    @cached_property
    def in_shares(self) -> tuple[Value, dict[sp.Symbol, sp.Expr]]:
        """The estimate in symbols for all shares but the last, and what those symbols stand for."""
        shares = self._family.data.shares
        *groups, last = shares
        symbols = {g: sp.Dummy("q_" + "".join(sorted(map(str, g))), positive=True) for g in groups}
        rest = 1 - sp.Add(*symbols.values())
        family = self._family.with_shares({**symbols, last: rest})
        scope = Scope(variable=family.parameters[0]).extended(symbols.values(), sp.Gt(rest, 0))
        meanings = {symbol: shares[group] for group, symbol in symbols.items()}
        return Value(partial(self._question, self._rule, family), scope), meanings

    @cached_property
    @showing(hurried=False)  # The formula is what symbolic counts are given for.
    def by_rule(self) -> sp.Expr | None:
        value, meanings = self.in_shares
        is_piecewise_linear = self._family.is_projection and self._rule != IntervalDominance()
        if not is_piecewise_linear or value.by_rule is None:
            return None
        found = as_extremes(value.by_rule, value.scope)
        if isinstance(found, sp.Piecewise):
            return found.xreplace(meanings)

        def written(form: sp.Expr) -> sp.Expr:
            if isinstance(form, sp.Max | sp.Min):
                return form.func(*map(written, form.args), evaluate=False)
            return sp.factor(form.xreplace(meanings))

        return written(found)

    @cached_property
    def derivation(self) -> Derivation:
        value, meanings = self.in_shares
        if self.by_rule is None:
            return super().derivation
        definitions = tuple(equation(*pair) for pair in meanings.items())
        shares = Step(Line("Write q for the shares of the counts."), definitions)
        lead = "Over all the cases, and in terms of the counts, it is "
        result = Step(Line(lead, Math(self.by_rule), "."))
        inner = value.derivation
        # Counts with the shares at which the steps hold. Shares leave their total open.
        wanted = [inner.meanings[q] - share for q, share in meanings.items() if q in inner.meanings]
        counts = (sp.solve(wanted, self.parameters, dict=True) or [{}])[0]
        unit = {n: sp.S.One for n in self.parameters if n not in counts}
        counts = {n: count.xreplace(unit) for n, count in counts.items()} | unit
        return Derivation([shares, *inner.steps[:-1], result], {**inner.meanings, **counts})

    @property
    def exact(self) -> sp.Expr | None:
        return self.by_rule
