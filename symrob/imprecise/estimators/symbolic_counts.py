"""A minimum-distance estimate as a formula in the counts."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import sympy as sp

from symrob.calculus.values.extremes import as_extremes
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.display.derivation import Derivation, Step, equation
from symrob.display.printing import Line, Math
from symrob.imprecise.risks.distance_risk import Family, answer
from symrob.time_limit import showing


class InCounts(Value):
    """An estimate in symbolic counts. It is derived in their shares, in which all is linear."""

    def __init__(self, formula: Any, scope: Scope, family: Family, rule: str, part: Any) -> None:
        super().__init__(formula, scope)
        self._family, self._question = family, (rule, part)

    @cached_property
    def in_shares(self) -> tuple[Value, dict[sp.Symbol, sp.Expr]]:
        """The estimate in symbols for all shares but the last, and what those symbols stand for."""
        *groups, last = self._family.data.shares
        symbols = [
            sp.Dummy("q_" + "".join(sorted(map(str, group))), positive=True) for group in groups
        ]
        rest = 1 - sp.Add(*symbols)
        family = self._family.with_shares({**dict(zip(groups, symbols, strict=True)), last: rest})
        meanings = {
            symbol: self._family.data.shares[group]
            for symbol, group in zip(symbols, groups, strict=True)
        }
        return Value(
            partial(answer, family, *self._question),
            Scope(variable=family.parameters[0]).extended(symbols, sp.sympify(rest > 0)),
        ), meanings

    @cached_property
    @showing(hurried=False)  # The formula is what symbolic counts are given for.
    def by_rule(self) -> sp.Expr | None:
        value, meanings = self.in_shares
        if (
            not self._family.is_linear
            or self._family.distance != "euclidean"
            or self._question[0] == "interval_dominance"
            or value.by_rule is None
        ):
            return None
        found = as_extremes(value.by_rule, value.scope)
        if isinstance(found, sp.Piecewise):
            return found.xreplace(meanings)

        def written(form: sp.Expr) -> sp.Expr:
            return (
                form.func(*map(written, form.args), evaluate=False)
                if isinstance(form, sp.Max | sp.Min)
                else sp.factor(form.xreplace(meanings))
            )

        return written(found)

    @cached_property
    def derivation(self) -> Derivation:
        value, meanings = self.in_shares
        if self.by_rule is None:
            return super().derivation
        shares = Step(
            Line("Write q for the shares of the counts."),
            tuple(equation(*pair) for pair in meanings.items()),
        )
        result = Step(
            Line("Over all the cases, and in terms of the counts, it is ", Math(self.by_rule), ".")
        )
        inner = value.derivation
        # Counts with the shares at which the steps hold. Shares leave their total open.
        wanted = [inner.meanings[q] - share for q, share in meanings.items() if q in inner.meanings]
        counts: Any = next(iter(sp.solve(wanted, self.parameters, dict=True)), {})
        unit = {n: sp.S.One for n in self.parameters if n not in counts}
        counts = {n: count.xreplace(unit) for n, count in counts.items()} | unit
        return Derivation([shares, *inner.steps[:-1], result], {**inner.meanings, **counts})

    @property
    def exact(self) -> sp.Expr | None:
        return self.by_rule
