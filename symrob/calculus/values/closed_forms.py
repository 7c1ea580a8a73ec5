"""Closed forms: derived by rule, completed by search if asked, and checked against numbers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NoReturn

import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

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
from symrob.calculus.symbolic.fixed import FixedRoute
from symrob.calculus.symbolic.route import SymbolicRoute
from symrob.calculus.symbolic.solvers import TimedSolvers
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.rules import Dummies, at_precision_of, fixed_route, under_rules
from symrob.calculus.values.scope import Scope, bits_for, deadline_for
from symrob.errors import InputError, PrecisionError

_CHECKED_DIGITS = 20
_FEWEST_CHECKED_DIGITS = 8
_SAMPLES_BY_RULE = 2
_SAMPLES_BY_SEARCH = 10

_log = logging.getLogger(__name__)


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


def on_fixed_route(formula: Formula[Any], scope: Scope) -> tuple[Any, FixedRoute, BallRoute]:
    """The formula's result in closed forms and named unknowns, and the two routes it took."""
    route, oracle = fixed_route(formula, scope)
    return at_precision_of(oracle, lambda: formula(route)), route, oracle


def _fixed(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    result, route, oracle = on_fixed_route(formula, scope)
    result = tidy(sp.sympify(result))
    if search and result.free_symbols:

        def confirmed(symbol: sp.Symbol, candidate: sp.Expr) -> bool:
            return bool(
                at_precision_of(oracle, lambda: route.agrees(candidate, route.numeric(symbol)))
            )

        result = tidy(_searched(result, route, TimedSolvers(), confirmed))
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
    solvers: TimedSolvers,
    confirmed: Callable[[sp.Symbol, sp.Expr], bool],
) -> sp.Expr:
    """The expression with every unknown replaced by a candidate from SymPy's solvers."""
    needed = {symbol for symbol in route.unknowns if expression.has(symbol)}
    for symbol, unknown in reversed(route.unknowns.items()):
        if symbol in needed:
            needed |= unknown.free_symbols & route.unknowns.keys()
    if not all(route.unknowns[symbol].is_searchable for symbol in needed):
        raise NoClosedFormError
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, unknown in route.unknowns.items():
        if symbol in needed:
            fitting = (
                c for c in unknown.xreplace(found).candidates(solvers) if confirmed(symbol, c)
            )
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


def cases_of(formula: Formula[Any], scope: Scope) -> list[tuple[Any, Boolean]]:
    """(result, condition) pairs for a formula that builds a SymPy object with `route.express`."""
    dummies = Dummies(scope)
    if not scope.reach.closed_forms:
        raise NoClosedFormError
    with under_rules(scope):
        pairs = by_cases(explore(formula, dummies.bindings, dummies.conditions))
    return [
        (result.xreplace(dummies.back), holds.xreplace(dummies.back)) for result, holds in pairs
    ]


def as_sympy(formula: Formula[Any], scope: Scope, closed: bool = False) -> Any:
    """The SymPy object that a formula writes with `route.express`, by cases if need be.

    Numbers are 30-digit Floats unless they are plainly rational, or `closed` forms are asked for.
    """
    if not scope.free:
        found = scope.evaluate(formula, EXPRESSED_DIGITS + 4)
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
    dummies, budget = Dummies(scope), TimedSolvers()

    def completed(route: Any) -> tuple[sp.Expr, bool]:
        result = sp.sympify(formula(route))
        searched = result.has(*route.unknowns)
        if searched and not search:
            raise NoClosedFormError
        if searched:
            result = _searched(result, route, budget, lambda *_: True)
            # Searched answers hide poles and branches; splitting gives each a case of its own.
            result = number(route, result.xreplace(dummies.back))
        return route.tidy(result), searched

    checked = []
    for case in explore(completed, dummies.bindings, dummies.conditions):
        if case.error is None:
            result, searched = case.result
            case = _checked(replace(case, outcome=result), formula, scope, dummies, searched)
        else:
            confirm_refusal(case, formula, scope, dummies)
        checked.append(case)
    return sp.Piecewise(*by_cases(checked)).xreplace(dummies.back)


def confirm_refusal(case: Case, formula: Formula[Any], scope: Scope, dummies: Dummies) -> None:
    """A case may be left out only if the ball route refuses it too."""
    if any(outcomes_in(case, formula, scope, dummies)):
        _log.info("The rules refused a case that has a value: %s", case.error)
        raise NoClosedFormError


def outcomes_in(
    case: Case, formula: Formula[Any], scope: Scope, dummies: Dummies
) -> Iterator[bool]:
    """At a few points of the case, whether the ball route gets through the formula."""
    for point in islice(case.samples(list(dummies.back)), _SAMPLES_BY_RULE):
        try:
            values = {dummies.back[dummy]: value for dummy, value in point.items()}
            scope.bind(values, check=False).check(formula)
        except (InputError, NotIntegrableError, ZeroDivisionError):
            yield False
        except PrecisionError:
            continue
        else:
            yield True


def _checked(
    case: Case, formula: Formula[Number], scope: Scope, dummies: Dummies, searched: bool
) -> Case:
    """The case, once its result has matched the ball route at some points inside it."""
    compared, refusal = 0, None
    for point in islice(case.samples(list(dummies.back)), 3 * _SAMPLES_BY_SEARCH):
        values = {dummies.back[dummy]: value for dummy, value in point.items()}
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
        return replace(case, outcome=refusal)
    return case
