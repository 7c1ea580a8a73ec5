"""Closed forms: derived by rule, completed by search if asked, and checked against numbers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NoReturn

import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import EXPRESSED_DIGITS, BallRoute
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import (
    Formula,
    NoClosedFormError,
    NotIntegrableError,
    UnresolvedError,
)
from symrob.calculus.symbolic.cases import Case, by_cases, explore
from symrob.calculus.symbolic.facts import Facts, alternatives
from symrob.calculus.symbolic.fixed import FixedRoute
from symrob.calculus.symbolic.route import SymbolicRoute, Unknown
from symrob.calculus.symbolic.search import Search
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.scope import Scope, bits_for, deadline_for
from symrob.errors import InputError, PrecisionError
from symrob.time_limit import OutOfTime, seconds_showing, time_limit

RULE_SECONDS = 10.0

# A display waits less. With parameters it waits longer, as there are no digits to show instead.
_SHOWN_SECONDS = 0.45  # so that a pair of bounds takes under a second
_SHOWN_SYMBOLIC_SECONDS = 2.0
_LEAST_SECONDS = 0.04
_ORACLE_DIGITS = 50
_CHECKED_DIGITS = 20
_FEWEST_CHECKED_DIGITS = 8
_SAMPLES_BY_RULE = 2
_SAMPLES_BY_SEARCH = 10

_log = logging.getLogger(__name__)


class OutOfTimeError(NoClosedFormError):
    """The rules might have got there with more time."""


@contextmanager
def under_rules(scope: Scope, seconds: float = RULE_SECONDS) -> Iterator[None]:
    """The border of the symbolic route: whatever stops the rules leaves as `NoClosedFormError`."""
    if (spent := seconds_showing()) is not None:
        allowed = _SHOWN_SYMBOLIC_SECONDS if scope.free else _SHOWN_SECONDS
        if spent > 2 * allowed:
            raise OutOfTimeError("the rules ran out of time")
        seconds = max(allowed - spent, _LEAST_SECONDS)
    try:
        with LOCK, time_limit(seconds):
            yield
    except (NoClosedFormError, InputError):
        raise
    except OutOfTime:
        raise OutOfTimeError("the rules ran out of time") from None
    except (UnresolvedError, PrecisionError) as error:
        raise NoClosedFormError(str(error)) from None
    except Exception as error:
        _log.info("The rules failed.", exc_info=True)
        raise NoClosedFormError from error


def closed_form(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr | None:
    """The formula's value as an expression in the free parameters, or None."""
    try:
        return derived(formula, scope, search)
    except NoClosedFormError:
        return None


def derived(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    """As `closed_form`, but it raises `NoClosedFormError`."""
    if not scope.free and (rational := _known_exactly(formula, scope)) is not None:
        return rational
    if not scope.reach.closed_forms:
        raise NoClosedFormError
    with under_rules(scope):
        return (_by_cases if scope.free else _fixed)(formula, scope, search)


def branches(closed: sp.Expr) -> list[tuple[sp.Expr, Boolean]]:
    """A closed form's (value, condition) pairs, to be read in order."""
    return list(closed.args) if isinstance(closed, sp.Piecewise) else [(closed, sp.true)]


def _known_exactly(formula: Formula[Number], scope: Scope) -> sp.Expr | None:
    with suppress(UnresolvedError, PrecisionError):
        if not scope.reach.closed_forms:
            return _if_rational(estimate(formula, scope, 15).value)
        run = scope.run(formula, bits_for(15), deadline=deadline_for(0))
        return _if_rational(run.value) if run.is_proved else None
    return None


def _if_rational(value: Number) -> sp.Expr | None:
    """Values that the ball route itself knows exactly: rational numbers and infinities."""
    return None if isinstance(value, arb) else BallRoute({}, 0).express(value)


def fixed_route(formula: Formula[Any], scope: Scope) -> tuple[FixedRoute, BallRoute]:
    """An symbolic route for the formula, and the numeric one that has been through it already."""
    oracle = scope.route(bits_for(_ORACLE_DIGITS))
    with suppress(NoClosedFormError):
        oracle.run(formula, deadline_for(0), closed_part_only=True)
    return FixedRoute(scope.bindings, oracle), oracle


def on_fixed_route(formula: Formula[Any], scope: Scope) -> tuple[Any, FixedRoute, BallRoute]:
    """The formula's result in closed forms and named unknowns, and the two routes it took."""
    route, oracle = fixed_route(formula, scope)
    return beside(oracle, lambda: formula(route)), route, oracle


def beside(oracle: BallRoute, job: Callable[[], Any]) -> Any:
    """Run at the oracle's precision, keeping the job's unproved steps off the oracle's record."""
    return BallRoute({}, oracle.bits).run(lambda _: job(), deadline_for(0)).value


def _fixed(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    result, route, oracle = on_fixed_route(formula, scope)
    result = tidy(sp.sympify(result))
    if search and result.free_symbols:

        def confirmed(symbol: sp.Symbol, candidate: sp.Expr) -> bool:
            return bool(beside(oracle, lambda: route.agrees(candidate, route.numeric(symbol))))

        result = tidy(_searched(result, route, Search(), confirmed))
    if result.free_symbols:
        raise NoClosedFormError
    if not _matches(result, formula, scope):
        _reject(result, search)
    return result


def _reject(candidate: sp.Expr, searched: bool) -> NoReturn:
    """SymPy's answers are often wrong, but a wrong one from the rules is a fault in them."""
    if not searched:
        _log.info("The closed form %s failed its check against the ball route.", candidate)
    raise NoClosedFormError


def _searched(
    expression: sp.Expr,
    route: SymbolicRoute,
    search: Search,
    confirmed: Callable[[sp.Symbol, sp.Expr], bool],
) -> sp.Expr:
    """The expression with every unknown replaced by a candidate from SymPy's solvers."""
    needed = {symbol for symbol in route.unknowns if expression.has(symbol)}
    for symbol, unknown in reversed(route.unknowns.items()):
        if symbol in needed:
            needed |= sp.Tuple(*unknown[1:]).free_symbols & route.unknowns.keys()
    if any(route.unknowns[symbol].kind == "equation" for symbol in needed):
        raise NoClosedFormError
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, (kind, *parts) in route.unknowns.items():
        if symbol in needed:
            unknown = Unknown(kind, *(part.xreplace(found) for part in parts))
            fitting = (c for c in search.candidates(unknown) if confirmed(symbol, c))
            if (candidate := next(fitting, None)) is None:
                raise NoClosedFormError
            found[symbol] = candidate
    return expression.xreplace(found)


def _matches(candidate: sp.Expr, formula: Formula[Number], scope: Scope) -> bool:
    """Whether a constant expression has the value that the ball route finds."""
    truth = estimate(formula, scope, _CHECKED_DIGITS).require(_FEWEST_CHECKED_DIGITS).value
    try:
        claim = (
            estimate(partial(number, expression=candidate), Scope(), _CHECKED_DIGITS)
            .require(_CHECKED_DIGITS)
            .value
        )
    except InputError:
        return False
    if isinstance(truth, float) or isinstance(claim, float):
        return type(truth) is type(claim) and bool(truth == claim)
    return bool(arb(truth).overlaps(arb(claim)))


class Twins:
    """Stand-ins for the parameters that are real, and positive where the conditions say so."""

    def __init__(self, scope: Scope) -> None:
        plain = {s: sp.Dummy(s.name, real=True) for s in scope.free}
        options = alternatives(scope.all_conditions.xreplace(plain))
        self.forward = {}
        for symbol, twin in plain.items():
            signs = frozenset().union(*(facts.signs(twin) for facts in options))
            traits = {"positive": True} if signs == {1} else {"real": True}
            self.forward[symbol] = sp.Dummy(
                symbol.name, **traits, **({"integer": True} if symbol.is_integer else {})
            )
        self.back = {twin: symbol for symbol, twin in self.forward.items()}
        self.bindings = self.forward | {
            s: v.xreplace(self.forward) for s, v in scope.bindings.items()
        }
        positive = [sp.Gt(twin, 0, evaluate=False) for twin in self.back if twin.is_positive]
        self.conditions = sp.And(
            scope.all_conditions.xreplace(self.forward), *positive, evaluate=False
        )

    def first_facts(self) -> Facts:
        return alternatives(self.conditions)[0]


def cases_of(formula: Formula[Any], scope: Scope) -> list[tuple[Any, Boolean]]:
    """(result, condition) pairs for a formula that builds a SymPy object with `route.express`."""
    twins = Twins(scope)
    if not scope.reach.closed_forms:
        raise NoClosedFormError
    with under_rules(scope):
        pairs = by_cases(explore(formula, twins.bindings, twins.conditions))
    return [(result.xreplace(twins.back), holds.xreplace(twins.back)) for result, holds in pairs]


def built(formula: Formula[Any], scope: Scope, closed: bool = False) -> Any:
    """The SymPy object that a formula writes with `route.express`, by cases if need be.

    Numbers are 30-digit Floats unless they are plainly rational, or `closed` forms are asked for.
    """
    if not scope.free:
        found = scope.settle(formula, EXPRESSED_DIGITS + 4)
        if closed and scope.reach.closed_forms and sp.sympify(found).has(sp.Float):
            with suppress(NoClosedFormError), under_rules(scope):
                return on_fixed_route(formula, scope)[0]
        return found
    try:
        pairs = cases_of(lambda route: sp.sympify(formula(route)), scope)
        return pairs[0][0] if len(pairs) == 1 else _merged(pairs)
    except NoClosedFormError:
        names = ", ".join(map(str, scope.free))
        raise InputError(
            f"This has no closed form in {names}. Give those parameters values first."
        ) from None


def _merged(pairs: list[tuple[Any, Boolean]]) -> Any:
    first = pairs[0][0]
    if isinstance(first, sp.Expr | Boolean):
        return sp.Piecewise(*pairs)
    if any(len(result) != len(first) for result, _ in pairs):
        raise NoClosedFormError
    keys = first.keys() if isinstance(first, sp.Dict) else range(len(first))
    parts = {key: _merged([(result[key], holds) for result, holds in pairs]) for key in keys}
    return parts if isinstance(first, sp.Dict) else tuple(parts.values())


def _by_cases(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    twins, budget = Twins(scope), Search()

    def completed(route: Any) -> tuple[sp.Expr, bool]:
        result = sp.sympify(formula(route))
        searched = result.has(*route.unknowns)
        if searched and not search:
            raise NoClosedFormError
        if searched:
            result = _searched(result, route, budget, lambda *_: True)
            # Searched answers hide poles and branches; splitting gives each a case of its own.
            result = number(route, result.xreplace(twins.back))
        return route.tidy(result), searched

    checked = []
    for case in explore(completed, twins.bindings, twins.conditions):
        if case.error is None:
            result, searched = case.result
            case = _checked(replace(case, result=result), formula, scope, twins, searched)
        else:
            confirm_refusal(case, formula, scope, twins)
        checked.append(case)
    return sp.Piecewise(*by_cases(checked)).xreplace(twins.back)


def confirm_refusal(case: Case, formula: Formula[Any], scope: Scope, twins: Twins) -> None:
    """A case may be left out only if the ball route refuses it too."""
    if any(outcomes_in(case, formula, scope, twins)):
        _log.info("The rules refused a case that has a value: %s", case.error)
        raise NoClosedFormError


def outcomes_in(case: Case, formula: Formula[Any], scope: Scope, twins: Twins) -> Iterator[bool]:
    """At a few points of the case, whether the ball route gets through the formula."""
    for point in islice(case.samples(list(twins.back)), _SAMPLES_BY_RULE):
        try:
            values = {twins.back[twin]: value for twin, value in point.items()}
            scope.bind(values, check=False).check(formula)
        except (InputError, NotIntegrableError, ZeroDivisionError):
            yield False
        except PrecisionError:
            continue
        else:
            yield True


def _checked(
    case: Case, formula: Formula[Number], scope: Scope, twins: Twins, searched: bool
) -> Case:
    """The case, once its result has matched the ball route at some points inside it."""
    compared, refusal = 0, None
    for point in islice(case.samples(list(twins.back)), 3 * _SAMPLES_BY_SEARCH):
        values = {twins.back[twin]: value for twin, value in point.items()}
        try:
            at_point = scope.bind(values, check=False)
            with suppress(ZeroDivisionError):
                if _matches(case.result.xreplace(point), formula, at_point):
                    compared += 1
                    if compared >= (_SAMPLES_BY_SEARCH if searched else _SAMPLES_BY_RULE):
                        break
                    continue
            scope.bind(values)  # A formula need not hold where the problem is refused.
            _reject(case.result, searched)
        except InputError as error:
            # The rules prove convergence as they go, but SymPy's search does not.
            if searched:
                raise NoClosedFormError from None
            refusal = error
        except PrecisionError:
            continue
    if searched and not compared:
        raise NoClosedFormError
    if case.result.has(sp.nan, sp.zoo):
        if refusal is None:
            raise NoClosedFormError
        return replace(case, error=refusal)
    return case
