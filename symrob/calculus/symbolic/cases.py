"""The symbolic route with free parameters: where a sign is not settled, the answer is by cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cmp_to_key, reduce
from itertools import permutations

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.route import Bindings, NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic.facts import ANY, Fact, Facts, Point, Signs, alternatives
from symrob.calculus.symbolic.products import multiplied_out
from symrob.calculus.symbolic.route import RealFunction, SymbolicForms, SymbolicRoute
from symrob.calculus.symbolic.tidy import tidy
from symrob.display.printing import plain
from symrob.errors import DivergenceError, InputError

_MAX_CASES = 200  # Each one runs the whole formula again.


@dataclass(frozen=True)
class Premises:
    """Part of the parameter space: `given`, and the choices on `path`.

    `ties` are the path's equalities, solved for a parameter.
    """

    given: Facts
    path: tuple[Fact, ...] = ()
    ties: Point = field(default_factory=dict)

    @property
    def facts(self) -> Facts:
        stated = [*self.given.facts, *self.path]
        return Facts([Fact(multiplied_out(e.xreplace(self.ties)), signs) for e, signs in stated])

    @property
    def needed(self) -> list[Fact]:
        """The path, less the facts that follow from the others."""
        needed = list(self.path)
        for fact in self.path:
            others = [other for other in needed if other is not fact]
            if Facts([*self.given.facts, *others]).signs(fact.expression) <= fact.signs:
                needed = others
        return needed

    def samples(self, symbols: Sequence[sp.Symbol]) -> Iterator[Point]:
        for point in self.facts.samples([s for s in symbols if s not in self.ties]):
            yield point | {symbol: value.xreplace(point) for symbol, value in self.ties.items()}

    def then(self, fact: Fact) -> Premises:
        ties = self.ties
        if fact.signs == {0}:
            for symbol in sorted(fact.expression.free_symbols, key=str, reverse=True):
                slope = fact.expression.diff(symbol)
                if slope.is_number and slope != 0:
                    tie = {symbol: multiplied_out(symbol - fact.expression / slope)}
                    ties = {s: value.xreplace(tie) for s, value in ties.items()} | tie
                    break
        return Premises(self.given, (*self.path, fact), ties)


@dataclass(frozen=True, kw_only=True)
class Case[T](Premises):
    """Premises that settle every sign in a formula, and its result or its refusal under them."""

    route: CaseRoute
    outcome: T | InputError

    @property
    def error(self) -> InputError | None:
        return self.outcome if isinstance(self.outcome, InputError) else None

    @property
    def result(self) -> T:
        if isinstance(self.outcome, InputError):
            raise self.outcome
        return self.outcome


class CaseRoute(SymbolicRoute):
    """Follows one case. Each choice that it has to make adds the other cases to `pending`."""

    can_solve = False

    def __init__(self, bindings: Bindings, premises: Premises, pending: list[Premises]) -> None:
        super().__init__({s: value.xreplace(premises.ties) for s, value in bindings.items()})
        self.forms = SymbolicForms(self)
        self.premises = premises
        self._facts = premises.facts
        self._pending = pending

    def _choose(self, expression: sp.Expr, options: list[Signs]) -> None:
        first, *others = options
        self._pending += [self.premises.then(Fact(expression, signs)) for signs in reversed(others)]
        self.premises = self.premises.then(Fact(expression, first))
        self._facts = Facts([*self._facts.facts, Fact(expression, first)])

    def _settle(self, expression: sp.Expr, ties_matter: bool) -> int:
        signs = self._facts.signs(expression)
        if not signs:
            raise _EmptyCaseError
        if len(signs) == 1:
            return min(signs)
        if not ties_matter and not {-1, 1} <= signs:
            return min(signs - {0})
        if (simpler := self._facts.equivalent(expression)) != expression:
            return self._settle(simpler, ties_matter)
        if expression.is_Mul:
            return int(sp.prod(self._settle(factor, ties_matter) for factor in expression.args))
        if expression.is_Pow and expression.exp.is_number:
            base = self._settle(expression.base, ties_matter)
            return base if expression.exp.is_odd else abs(base)
        if ties_matter:
            self._choose(expression, [frozenset({s}) for s in (1, -1, 0) if s in signs])
        else:
            self._choose(expression, [signs - {1}, frozenset({1})])
        return -1 if not ties_matter or 1 not in signs else 1

    def _ordered(self, x: sp.Expr, y: sp.Expr, ties_matter: bool) -> int:
        if x == y:
            return 0
        if self.is_infinite(x) or self.is_infinite(y):
            return int(sp.sign(x)) if self.is_infinite(x) else -int(sp.sign(y))
        return self._settle(sp.sympify(x - y), ties_matter)

    def compare(self, x: sp.Expr, y: sp.Expr) -> int:
        return self._ordered(x, y, ties_matter=True)

    def order(self, x: sp.Expr, y: sp.Expr) -> int:
        return self._ordered(x, y, ties_matter=False)

    def least(self, values: Sequence[sp.Expr]) -> tuple[sp.Expr, list[int]]:
        values = [tidy(value) for value in values]
        # Ruling out the values that are surely not least first saves cases.
        negative = [v for v in values if v is -sp.oo or self._facts.signs(v) == {-1}]
        finite = [v for v in values if v is not sp.oo]
        rivals = [v for v in finite if not negative or -1 in self._facts.signs(v)]
        best = min(rivals or values, key=cmp_to_key(self.order))
        return best, [k for k, value in enumerate(values) if value == best]

    def express(self, x: sp.Expr) -> sp.Expr:
        if sp.sympify(x).has(*self.unknowns):
            raise NoClosedFormError
        return self.tidy(sp.sympify(x))

    def sketch(self, x: sp.Expr) -> sp.Expr:
        found = self.express(x)
        return found.xreplace({dummy: sp.Symbol(dummy.name) for dummy in found.atoms(sp.Dummy)})

    def tidy(self, x: sp.Expr) -> sp.Expr:
        def resolved(argument: sp.Expr) -> sp.Expr:
            signs = self._facts.signs(argument)
            return sp.Abs(argument) if {-1, 1} <= signs else -argument if -1 in signs else argument

        return tidy(x.replace(sp.Abs, resolved))

    def solve(self, name: str, f: RealFunction, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        raise NoClosedFormError


class _EmptyCaseError(Exception):
    """The facts contradict each other."""


def explore[T](
    formula: Callable[[CaseRoute], T], bindings: Bindings, conditions: Boolean
) -> list[Case[T]]:
    """The formula's outcome in every case. `bindings` must name every parameter."""
    pending = []
    for facts in alternatives(conditions):
        equalities = (fact for fact in facts.facts if fact.signs == {0})
        ties = reduce(Premises.then, equalities, Premises(facts)).ties
        pending.append(Premises(facts, ties=ties))
    done: list[Case[T]] = []
    for _ in range(_MAX_CASES):
        if not pending:
            return done
        if not (premises := pending.pop()).facts.consistent:
            continue
        route = CaseRoute(bindings, premises, pending)
        try:
            outcome: T | InputError = formula(route)
        except InputError as error:
            outcome = error
        except NotIntegrableError as error:
            outcome = DivergenceError(f"An integral diverges at {plain(error.point)}.")
        except _EmptyCaseError:
            continue
        end = route.premises
        done.append(Case(end.given, end.path, end.ties, route=route, outcome=outcome))
    raise NoClosedFormError


def by_cases(cases: Sequence[Case[sp.Basic]]) -> list[tuple[sp.Basic, Boolean]]:
    """(result, condition) pairs, to be read in order, with cases of equal result joined."""
    answered = [case for case in cases if case.error is None]
    if not answered:
        raise cases[0].error or NoClosedFormError
    several = len({case.given for case in cases}) > 1
    groups: dict[sp.Basic, list[Premises]] = {}
    for case in sorted(answered, key=lambda case: len(case.ties)):
        # A formula that also holds on a boundary takes that boundary in.
        same = [result for result in groups if _specialises(result, case)]
        nearest = max(same, key=lambda result: _shared(case, groups[result]), default=case.result)
        groups.setdefault(nearest, []).append(case)
    pairs = [(result, _condition(group, several)) for result, group in groups.items()]
    pairs.sort(key=lambda pair: sp.count_ops(pair[1]))
    if len(answered) == len(cases):
        pairs[-1] = (pairs[-1][0], sp.true)
    return pairs


def _specialises(result: sp.Basic, case: Case[sp.Basic]) -> bool:
    """Whether the result of another case becomes that of this one, under its ties."""
    if result == case.result:
        return True
    special = result.xreplace(case.ties) if case.ties else result
    if not isinstance(special, sp.Expr):
        return bool(special == case.result)
    is_defined = not special.has(sp.nan, sp.zoo)
    return is_defined and (special == case.result or tidy(special - case.result) == 0)


def _shared(case: Premises, group: list[Premises]) -> int:
    """The most choices that the case has in common with one of the group."""
    return max(len(dict(case.path).keys() & dict(other.path).keys()) for other in group)


def _joined(cases: list[Premises]) -> list[Premises]:
    """Cases that differ in a single choice become one."""
    for first, second in permutations(cases, 2):
        ours, theirs = dict(first.path), dict(second.path)
        differing = [e for e in ours | theirs if ours.get(e, ANY) != theirs.get(e, ANY)]
        if first.given is second.given and len(differing) == 1:
            ours[differing[0]] = ours.get(differing[0], ANY) | theirs.get(differing[0], ANY)
            path = tuple(Fact(e, signs) for e, signs in ours.items() if signs != ANY)
            others = (case for case in cases if case is not first and case is not second)
            return _joined([Premises(first.given, path), *others])
    return cases


def _condition(group: list[Premises], with_given: bool) -> Boolean:
    options = ([*(case.given.facts if with_given else ()), *case.needed] for case in _joined(group))
    return sp.Or(*(sp.And(*(fact.relation for fact in facts)) for facts in options))
