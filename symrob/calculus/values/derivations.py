"""From a route's notes to a derivation that a reader can follow."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import LineSubset
from symrob.calculus.functions.tables import Table
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, UnresolvedError
from symrob.calculus.symbolic.cases import Case, CaseRoute, by_cases, explore
from symrob.calculus.symbolic.notes import Note
from symrob.calculus.symbolic.route import SymbolicRoute, X
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import Dummies, at_precision_of, fixed_route, under_rules
from symrob.calculus.values.scope import Scope
from symrob.display.derivation import Derivation, Equation, Step, equation
from symrob.display.printing import Line, Math, is_short, joined, to_digits
from symrob.inputs.parsing import parse

_DIGITS = 10
_LONGEST = 230
_MAX_EQUATIONS = 12
_SIGNS = {1: "positive", -1: "negative", 0: "zero"}


def derive(formula: Formula[Number], scope: Scope, result: Callable[[], Line]) -> Derivation:
    """`result` describes the value, for the last step."""
    try:
        with under_rules(scope):
            steps, meanings = (_with_parameters if scope.free else _with_numbers)(formula, scope)
    except NoClosedFormError as error:
        why = str(error) or "the rules do not cover it"
        steps, meanings = [Step(Line(f"The work is numeric: {why}."))], {}
    return Derivation([*steps, Step(Line("The result is ", result(), "."))], meanings)


def _with_numbers(formula: Formula[Number], scope: Scope) -> tuple[list[Step], dict[Any, Any]]:
    route, oracle = fixed_route(formula, scope)

    def written() -> tuple[list[Step], dict[Any, Any]]:
        ending = []
        try:
            formula(route)
        except (NoClosedFormError, UnresolvedError) as error:
            why = str(error) or "the rules do not cover what comes next"
            ending.append(Step(Line(f"From here on the work is numeric: {why}.")))
        writer = _Writer(route, scope.variable, {}, lambda x: oracle.express(route.numeric(x)))
        return writer.steps() + ending, writer.meanings

    found: tuple[list[Step], dict[Any, Any]] = at_precision_of(oracle, written)
    return found


def _with_parameters(formula: Formula[Number], scope: Scope) -> tuple[list[Step], dict[Any, Any]]:
    def tidied(route: Any) -> sp.Expr:
        return route.tidy(sp.sympify(formula(route)))

    dummies = Dummies(scope)
    ending = [
        Step(
            Line(
                "From here on there is no closed form. Fix the parameters with subs to go on "
                "numerically."
            )
        )
    ]
    try:
        cases = explore(tidied, dummies.bindings, dummies.conditions)
        answered = [case for case in cases if case.error is None]
        usual = [c for c in answered if next(c.samples(list(dummies.back)), None) is not None]
        case = min(usual or answered, key=lambda c: (len(c.ties), -sp.count_ops(c.result)))
        route: Any = case.route
        if not any(c.result.has(*c.route.unknowns) for c in answered):  # type: ignore[union-attr]
            ending = [Step(Line("The other cases go the same way."))] * (len(by_cases(cases)) > 1)
    except (NoClosedFormError, ValueError):
        route = CaseRoute(dummies.bindings, Case(dummies.first_facts()), [])
        with suppress(NoClosedFormError):
            formula(route)
        case = route.case
    point = {dummies.back[s]: x for s, x in next(case.samples(list(dummies.back)), {}).items()}
    writer = _Writer(route, scope.variable, dummies.back, None, point)
    supposed = [f.relation.xreplace(dummies.back) for f in case.needed]
    given = sorted(sp.And.make_args(scope.all_conditions), key=str)
    facts = [Line(Math(f)) for f in (*given, *supposed) if f != sp.true]
    opening = [Step(Line("Suppose that ", joined(facts, " and "), "."))] if facts else []
    return opening + writer.steps() + ending, writer.meanings


class _Writer:
    """`evaluate` gives the digits of a number, if all parameters are fixed."""

    def __init__(
        self,
        route: SymbolicRoute,
        variable: sp.Symbol,
        back: dict[Any, Any],
        evaluate: Any,
        point: Any = (),
    ) -> None:
        self._route, self._evaluate = route, evaluate
        self._names = {**back, X: variable}
        self.meanings: dict[Any, Any] = dict(point)
        self._taken = {str(symbol) for symbol in self._names.values()}
        self._primed: dict[str, sp.Symbol] = {}

    def steps(self) -> list[Step]:
        steps = [step for note in self._route.notebook.notes for step in self._step(note)]
        warnings = [
            Line(
                f"The problem has its own {name}, so the {name} of the text is ", Math(symbol), "."
            )
            for name, symbol in self._primed.items()
        ]
        return [Step(joined(warnings, " "))] * bool(warnings) + steps

    def _symbol(self, name: str) -> sp.Symbol:
        """The symbol for a quantity of the derivation, primed if the reader uses its name."""
        if name not in self._taken:
            return sp.Symbol(name, real=True)
        return self._primed.setdefault(name, sp.Symbol(f"{name}'", real=True))

    def _named(self, expression: Any) -> Any:
        """With the reader's symbols, and unknowns numbered in the order in which they appear."""
        for symbol in (
            s for s in self._route.unknowns if expression.has(s) and s not in self._names
        ):
            stem = symbol.name.partition("_")[0]
            count = sum(str(name).partition("_")[0] == stem for name in self._names.values())
            self._names[symbol] = self._symbol(
                f"{stem}_{count + 1}" if "_" in symbol.name else stem
            )
            if self._evaluate:
                self.meanings[self._names[symbol]] = self._evaluate(symbol)
        return expression.xreplace(self._names)

    def _number(self, x: Any) -> list[Any]:
        """Its closed form unless that is too long, and its digits unless they are plain."""
        x = sp.sympify(x)
        closed = getattr(self._route, "tidy", tidy)(x)
        if (
            not self._evaluate
            or closed.is_infinite
            or (closed.is_Rational and is_short(closed, 12))
        ):
            return [self._named(closed)]
        return [self._named(closed)] * is_short(closed, _LONGEST) + [
            to_digits(sp.Float(self._evaluate(x), 30), _DIGITS)
        ]

    def _step(self, note: Note) -> list[Step]:
        remarks: list[Any] = [note.reason]
        equations: list[Equation] = []
        families: list[str] = []
        for kind, *details in note.entries:
            if kind == "integral":
                cell, value, rules = details
                families += rules
                integral = sp.Integral(_neat(cell.form), (X, cell.lower, cell.upper))
                equations.append(equation(self._named(integral), *self._number(value)))
            elif kind == "root":
                equations += self._root(remarks, *details)
            else:
                equations += self._shown(remarks, *details)
        if by_rule := [family for family in dict.fromkeys(families) if family]:
            remarks.append(f"The integrals follow by rule ({', '.join(by_rule)}).")
        if "" in families:
            remarks.append(
                "No rule covers the integrals named I, so they are computed numerically."
            )
        if len(equations) > _MAX_EQUATIONS:
            remarks.append(f"Of {len(equations)} equations, the first and the last are shown.")
            equations = equations[: _MAX_EQUATIONS - 2] + equations[-2:]
        reason = joined((Line(remark) for remark in _distinct(remarks) if remark), " ")
        shown = tuple(e for e in dict.fromkeys(equations) if len(e.sides) > 1)
        return [Step(reason, shown)] if reason.parts else []

    def _root(
        self, remarks: list[Any], sides: tuple[sp.Expr, ...], root: sp.Expr
    ) -> list[Equation]:
        if root not in self._route.unknowns:
            if sides[1] != 0 and is_short(sides[1], 40):
                crossing = sp.Eq(_neat(sides[0]), sides[1], evaluate=False)
                at = self._named(tidy(root))
                remarks.append(Line(Math(self._named(crossing)), " holds at ", Math(at), "."))
            return []
        remarks.append("The root is found numerically, inside a bracket.")
        stated = [
            self._named(
                tidy(side)
                if side.has(*self._route.unknowns.keys() - {root}) and not side.has(X)
                else _neat(side).xreplace({X: root})
            )
            for side in sides[:2]
        ]
        return [equation(*stated)] * is_short(stated[0], 2 * _LONGEST) + [
            equation(*self._number(root))
        ]

    def _shown(self, remarks: list[Any], name: str, value: Any, formula: str) -> list[Equation]:
        symbol = self._symbol(name)
        if isinstance(value, LineSubset):
            remarks.append(self._signs(symbol, value))
            return []
        if isinstance(value, Piecewise):
            function, body = (
                sp.Function(symbol.name)(self._names[X]),
                self._named(_as_cases(value)),
            )
            self.meanings[function] = body
            return [equation(function, body)] * is_short(body, 5 * _LONGEST)
        if isinstance(value, Table):
            return [equation(symbol, sp.Tuple(*(self._number(x)[0] for x in value.values)))] * (
                len(value.values) <= 12
            )
        if not isinstance(value, sp.Basic | int):
            return []
        sides = self._number(value)
        self.meanings[symbol] = self._evaluate(sp.sympify(value)) if self._evaluate else sides[0]
        words = {word: self._symbol(word) for word in re.findall(r"[A-Za-z_]+", formula)}
        return [equation(symbol, *([parse(formula, words)] if formula else []), *sides)]

    def _signs(self, symbol: sp.Symbol, chart: LineSubset) -> Line:
        joined_up: list[Any] = []
        for lower, upper, sign in chart.stretches:
            lower = joined_up.pop()[0] if joined_up and joined_up[-1][2] == sign else lower
            joined_up.append((lower, upper, sign))
        parts = [
            Line(
                f"{_SIGNS[sign]} on ",
                Math(sp.Interval.open(self._number(lower)[0], self._number(upper)[0])),
            )
            for lower, upper, sign in joined_up
        ]
        return Line(Math(symbol), " is ", joined(parts, ", "), ".")


def _distinct(remarks: list[Any]) -> list[Any]:
    return list({str(remark): remark for remark in remarks}.values())


def _neat(form: sp.Expr) -> sp.Expr:
    return min(
        sp.powsimp(form, combine="exp"),
        sp.powsimp(sp.expand_mul(form), combine="exp"),
        key=sp.count_ops,
    )


def _as_cases(f: Piecewise) -> sp.Expr:
    *first, last = f.cells
    return sp.Piecewise(
        *((_neat(c.form), tidy(c.upper) > X) for c in first), (_neat(last.form), True)
    )
