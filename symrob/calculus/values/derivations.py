"""From a route's notes to a derivation that a reader can follow."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import LineSubset
from symrob.calculus.functions.tables import Table
from symrob.calculus.number import Number
from symrob.calculus.route import Bindings, Formula, NoClosedFormError, Route, UnresolvedError
from symrob.calculus.symbolic.cases import CaseRoute, Premises, by_cases
from symrob.calculus.symbolic.facts import alternatives
from symrob.calculus.symbolic.products import X
from symrob.calculus.symbolic.route import Integrated, Note, Shown, Solved, SymbolicRoute
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import Dummies, at_its_precision, fixed_route, under_rules
from symrob.calculus.values.scope import Scope
from symrob.display.derivation import Derivation, Equation, Step, equation
from symrob.display.printing import Line, Math, is_short, joined, to_digits
from symrob.inputs.parsing import parse

_Part = Line | Equation  # of a step

_DIGITS = 10  # as in the display of a Value
_MAX_ENTRIES = 12  # of equations in a step, or values in a table: more are not read
# The most characters that are shown of a fraction with no digits beside it, of a level inside a
# sentence, and of a closed form. An equation may be twice as long, and a function five times.
_LONGEST_FRACTION = 12
_LONGEST_LEVEL = 40
_LONGEST = 230

_SIGNS = {1: "positive", -1: "negative", 0: "zero", None: "of both signs"}
_NO_RULE = "No rule covers the integrals named I, so they are computed numerically."
_NO_CLOSED_FORM = (
    "From here on there is no closed form. Fix the parameters with subs to go on numerically."
)


def derive(formula: Formula[Number], scope: Scope, result: Callable[[], Line]) -> Derivation:
    """`result` describes the value, for the last step."""
    try:
        with under_rules(scope):
            work = (_with_parameters if scope.free else _with_numbers)(formula, scope)
    except NoClosedFormError as error:
        why = str(error) or "the rules do not cover it"
        work = Derivation([Step(Line(f"The work is numeric: {why}."))])
    return Derivation([*work.steps, Step(Line("The result is ", result(), "."))], work.meanings)


def _with_numbers(formula: Formula[Number], scope: Scope) -> Derivation:
    route = fixed_route(formula, scope)

    def written(_: Route) -> Derivation:
        ending = []
        try:
            formula(route)
        except (NoClosedFormError, UnresolvedError) as error:
            why = str(error) or "the rules do not cover what comes next"
            ending.append(Step(Line(f"From here on the work is numeric: {why}.")))
        express = route.oracle.express
        writer = _Writer(route, {X: scope.variable}, lambda x: express(route.numeric(x)))
        return Derivation(writer.steps() + ending, writer.meanings)

    return at_its_precision(route, written)


def _with_parameters(formula: Formula[Number], scope: Scope) -> Derivation:
    dummies = Dummies(scope)
    route, ending = _typical_case(formula, dummies)
    sample = next(route.premises.samples(list(dummies.back)), {})
    point = {dummies.back[dummy]: value for dummy, value in sample.items()}
    given = sorted(sp.And.make_args(scope.all_conditions), key=str)
    supposed = [fact.relation.xreplace(dummies.back) for fact in route.premises.needed]
    facts = [Line(Math(fact)) for fact in (*given, *supposed) if fact != sp.true]
    opening = [Step(Line("Suppose that ", joined(facts, " and "), "."))] if facts else []
    writer = _Writer(route, {**dummies.back, X: scope.variable}, evaluate=None)
    return Derivation(opening + writer.steps() + ending, point | writer.meanings)


def _typical_case(formula: Formula[Number], dummies: Dummies) -> tuple[CaseRoute, list[Step]]:
    """The route that took the most general case with the longest result, and a closing remark."""
    unfinished = [Step(Line(_NO_CLOSED_FORM))]
    with suppress(NoClosedFormError):
        cases = dummies.explore(lambda route: route.tidy(sp.sympify(formula(route))))
        if answered := [case for case in cases if case.error is None]:
            usual = [c for c in answered if next(c.samples(list(dummies.back)), None) is not None]
            case = min(usual or answered, key=lambda c: (len(c.ties), -sp.count_ops(c.result)))
            if any(c.result.has(*c.route.unknowns) for c in answered):
                return case.route, unfinished
            others = [Step(Line("The other cases go the same way."))]
            return case.route, others if len(by_cases(cases)) > 1 else []
    route = CaseRoute(dummies.bindings, Premises(alternatives(dummies.conditions)[0]), [])
    with suppress(NoClosedFormError):
        formula(route)
    return route, unfinished


class _Writer:
    """Words a route's notes. `evaluate` gives a number's digits, if all parameters are fixed."""

    def __init__(
        self, route: SymbolicRoute, names: Bindings, evaluate: Callable[[sp.Expr], sp.Expr] | None
    ) -> None:
        self._route, self._names, self._evaluate = route, dict(names), evaluate
        self._taken = {str(symbol) for symbol in names.values()}
        self._primed: dict[str, sp.Symbol] = {}
        self.meanings: dict[sp.Basic, sp.Basic] = {}

    def steps(self) -> list[Step]:
        steps = [step for step in map(self._step, self._route.notes) if step.reason.parts]
        warnings = [
            Line(f"The problem has its own {name}, so the {name} of the text is ", Math(own), ".")
            for name, own in self._primed.items()
        ]
        return [Step(joined(warnings, " ")), *steps] if warnings else steps

    def _step(self, note: Note) -> Step:
        written = [part for entry in note.entries for part in self._written(entry)]
        equations = [part for part in written if isinstance(part, Equation)]
        remarks = [Line(note.reason), *(part for part in written if isinstance(part, Line))]
        rules = [entry.families for entry in note.entries if isinstance(entry, Integrated)]
        if families := dict.fromkeys(family for used in rules for family in used or ()):
            remarks.append(Line(f"The integrals follow by rule ({', '.join(families)})."))
        if None in rules:
            remarks.append(Line(_NO_RULE))
        if (count := len(equations)) > _MAX_ENTRIES:
            remarks.append(Line(f"Of {count} equations, the first and the last are shown."))
            equations = equations[: _MAX_ENTRIES - 2] + equations[-2:]
        distinct = {text: remark for remark in remarks if (text := str(remark))}
        shown = tuple(e for e in dict.fromkeys(equations) if len(e.sides) > 1)
        return Step(joined(distinct.values(), " "), shown)

    # Sentences and equations

    def _written(self, entry: Integrated | Solved | Shown) -> Iterator[_Part]:
        match entry:
            case Integrated((lower, upper, form), value):
                integral = sp.Integral(_neat(form), (X, lower, upper))
                yield equation(self._named(integral), *self._number(value))
            case Solved(form, level, root):
                yield from self._root(form, level, root)
            case Shown(name, value, formula):
                yield from self._quantity(self._symbol(name), value, formula)

    def _root(self, form: sp.Expr, level: sp.Expr, root: sp.Expr) -> Iterator[_Part]:
        if root in self._route.unknowns:
            yield Line("The root is found numerically, inside a bracket.")
            left, right = self._side(form, root), self._side(level, root)
            if is_short(left, 2 * _LONGEST):
                yield equation(left, right)
            yield equation(*self._number(root))
        elif level != 0 and is_short(level, _LONGEST_LEVEL):
            at = self._named(tidy(root))
            crossing = self._named(sp.Eq(_neat(form), level, evaluate=False))
            yield Line(Math(crossing), " holds at ", Math(at), ".")

    def _side(self, side: sp.Expr, root: sp.Symbol) -> sp.Expr:
        if side.has(*self._route.unknowns.keys() - {root}) and not side.has(X):
            return self._named(tidy(side))
        return self._named(_neat(side).xreplace({X: root}))

    def _quantity(self, symbol: sp.Symbol, value: object, formula: str) -> Iterator[_Part]:
        match value:
            case LineSubset():
                yield Line(Math(symbol), " is ", joined(self._signs(value), ", "), ".")
            case Piecewise():
                function = sp.Function(symbol.name)(self._names[X])
                *first, last = value.cells
                bounded = ((_neat(cell.form), tidy(cell.upper) > X) for cell in first)
                body = self._named(sp.Piecewise(*bounded, (_neat(last.form), True)))
                self.meanings[function] = body
                if is_short(body, 5 * _LONGEST):
                    yield equation(function, body)
            case Table() if len(value.values) <= _MAX_ENTRIES:
                yield equation(symbol, sp.Tuple(*(self._number(x)[0] for x in value.values)))
            case sp.Basic() | int():
                sides = self._number(value := sp.sympify(value))
                self.meanings[symbol] = self._evaluate(value) if self._evaluate else sides[0]
                words = {word: self._symbol(word) for word in re.findall(r"[A-Za-z_]+", formula)}
                yield equation(symbol, *([parse(formula, words)] if formula else []), *sides)

    def _signs(self, chart: LineSubset) -> Iterator[Line]:
        for sign, group in groupby(chart.stretches, key=lambda stretch: stretch.sign):
            run = list(group)
            ends = self._number(run[0].lower)[0], self._number(run[-1].upper)[0]
            yield Line(f"{_SIGNS[sign]} on ", Math(sp.Interval.open(*ends)))

    # Symbols and numbers

    def _symbol(self, name: str) -> sp.Symbol:
        """The symbol for a quantity of the derivation, primed if the reader uses its name."""
        if name not in self._taken:
            return sp.Symbol(name, real=True)
        return self._primed.setdefault(name, sp.Symbol(f"{name}'", real=True))

    def _named(self, expression: sp.Basic) -> sp.Basic:
        """With the reader's symbols, and unknowns numbered in the order in which they appear."""
        for unknown in self._route.unknowns:
            if unknown not in self._names and expression.has(unknown):
                stem, numbered, _ = unknown.name.partition("_")
                count = sum(str(name).partition("_")[0] == stem for name in self._names.values())
                self._names[unknown] = self._symbol(f"{stem}_{count + 1}" if numbered else stem)
                if self._evaluate:
                    self.meanings[self._names[unknown]] = self._evaluate(unknown)
        return expression.xreplace(self._names)

    def _number(self, x: sp.Expr) -> list[sp.Expr]:
        """Its closed form unless that is too long, and its digits unless they are plain."""
        closed = self._route.tidy(x := sp.sympify(x))
        named = self._named(closed)
        is_plain = closed.is_Rational and is_short(closed, _LONGEST_FRACTION)
        if is_plain or closed.is_infinite or not self._evaluate:
            return [named]
        digits = to_digits(sp.Float(self._evaluate(x), 3 * _DIGITS), _DIGITS)
        return [named, digits] if is_short(closed, _LONGEST) else [digits]


def _neat(form: sp.Expr) -> sp.Expr:
    options = (sp.powsimp(option, combine="exp") for option in (form, sp.expand_mul(form)))
    return min(options, key=sp.count_ops)
