"""Closed forms: derived by rule, completed by search if asked, and checked against numbers."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np
import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.route import EXPRESSED_DIGITS, BallRoute
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, NotIntegrableError, UnresolvedError
from symrob.calculus.symbolic.cases import Case, CaseRoute, Premises, by_cases
from symrob.calculus.symbolic.route import SymbolicRoute
from symrob.calculus.symbolic.solvers import TimedSolvers
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.digits import estimate
from symrob.calculus.values.rules import Dummies, at_its_precision, fixed_route, under_rules
from symrob.calculus.values.scope import DOUBLE_DIGITS, Scope, bits_for, deadline_for
from symrob.errors import InputError, PrecisionError

_CHECKED_DIGITS = 20  # more than a double's, which a wrong closed form can match
_FEWEST_CHECKED_DIGITS = 8  # where the ball route gets no further, these are still no accident
# The points of each case at which a closed form is checked. SymPy's search errs more than a rule.
_SAMPLES_BY_RULE, _SAMPLES_BY_SEARCH = 2, 10

_TRIALS = 1500  # enough to meet nearly every case; one that is missed costs only the rewriting
_TIE = 1e-12  # the rounding of a branch of about 1 in doubles
_TOLERANCE = 100 * _TIE  # so that a tie is never taken for a difference
# How many of a function's first arguments the ball route needs to be constant.
_SHAPE_ARGUMENTS = {sp.uppergamma: 1, sp.betainc: 2}

_log = logging.getLogger(__name__)


def closed_form(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr | None:
    """The formula's value as an expression in the free parameters, or None."""
    with suppress(NoClosedFormError):
        return derived(formula, scope, search)
    return None


def derived(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    """As `closed_form`, but it raises `NoClosedFormError`."""
    exact, is_certain = (None, False) if scope.free else _known_exactly(formula, scope)
    if exact is not None and is_certain:
        return exact
    if not scope.reach.closed_forms:
        raise NoClosedFormError
    try:
        with under_rules(scope):
            return (_by_cases if scope.free else _fixed)(formula, scope, search)
    except NoClosedFormError:
        # The unproved steps may have been another result's. Finding out costs more than the rules.
        with suppress(PrecisionError):
            if exact is not None and scope.is_proved(formula):
                return exact
        raise


def closed_form_along(
    formula: Formula[Number], scope: Scope, parameter: sp.Symbol, within: sp.Interval
) -> sp.Expr | None:
    """The closed form by rule, if ball arithmetic can follow it as the parameter varies."""
    scope = scope.extended([parameter], within.interior.as_relational(parameter))
    closed = closed_form(formula, scope, search=False)
    calls = () if closed is None else closed.atoms(*_SHAPE_ARGUMENTS)
    shapes = [shape for call in calls for shape in call.args[: _SHAPE_ARGUMENTS[call.func]]]
    return None if sp.Tuple(*shapes).has(parameter) else closed


def branches(closed: sp.Expr) -> list[tuple[sp.Expr, Boolean]]:
    """A closed form's (value, condition) pairs, to be read in order."""
    return list(closed.args) if isinstance(closed, sp.Piecewise) else [(closed, sp.true)]


def cases_of[T](formula: Formula[T], scope: Scope) -> list[tuple[T, Boolean]]:
    """(result, condition) pairs for a formula that builds a SymPy object with `route.express`."""
    if not scope.reach.closed_forms:
        raise NoClosedFormError
    dummies = Dummies(scope)
    with under_rules(scope):
        pairs = by_cases(dummies.explore(formula))
    return [(found.xreplace(dummies.back), holds.xreplace(dummies.back)) for found, holds in pairs]


def as_sympy(formula: Formula[object], scope: Scope, closed: bool = False) -> sp.Basic:
    """The SymPy object that a formula writes with `route.express`, by cases if need be.

    Numbers are 30-digit Floats unless they are plainly rational, or `closed` forms are asked for.
    """
    if not scope.free:
        found = scope.evaluate(formula, EXPRESSED_DIGITS + 4)
        if closed and scope.reach.closed_forms and sp.sympify(found).has(sp.Float):
            with suppress(NoClosedFormError), under_rules(scope):
                return at_its_precision(fixed_route(formula, scope), formula)
        return found
    try:
        pairs = cases_of(lambda route: sp.sympify(formula(route)), scope)
        return pairs[0][0] if len(pairs) == 1 else _merged(pairs)
    except NoClosedFormError:
        raise InputError(
            f"This has no closed form in {scope.names}. Give those parameters values first."
        ) from None


def _merged(pairs: list[tuple[sp.Basic, Boolean]]) -> sp.Basic:
    """Cases of a tuple or a dictionary, as one whose entries are by cases."""
    first = pairs[0][0]
    if isinstance(first, sp.Expr | Boolean):
        return sp.Piecewise(*pairs)
    if any(len(result) != len(first) for result, _ in pairs):
        raise NoClosedFormError
    keys = first.keys() if isinstance(first, sp.Dict) else range(len(first))
    parts = {key: _merged([(result[key], holds) for result, holds in pairs]) for key in keys}
    return parts if isinstance(first, sp.Dict) else tuple(parts.values())


# Deriving


def _known_exactly(formula: Formula[Number], scope: Scope) -> tuple[sp.Expr | None, bool]:
    """The ball route's value if it is rational or infinite, and whether that is certain."""
    with suppress(UnresolvedError, PrecisionError):
        if scope.reach.closed_forms:
            run = scope.run(formula, bits_for(DOUBLE_DIGITS), deadline_for())
            value, is_certain = run.value, run.is_proved
        else:
            value, is_certain = estimate(formula, scope, DOUBLE_DIGITS).value, True
        return None if isinstance(value, arb) else BallRoute({}, 0).express(value), is_certain
    return None, False


def _fixed(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    route = fixed_route(formula, scope)

    def confirmed(symbol: sp.Symbol, candidate: sp.Expr) -> bool:
        return at_its_precision(route, lambda _: route.agrees(candidate, route.numeric(symbol)))

    result = tidy(sp.sympify(at_its_precision(route, formula)))
    if search and result.free_symbols:
        result = tidy(_searched(result, route, TimedSolvers(), confirmed))
    if result.free_symbols:
        raise NoClosedFormError
    if not _matches(result, formula, scope):
        _reject(result, search)
    return result


def _by_cases(formula: Formula[Number], scope: Scope, search: bool) -> sp.Expr:
    dummies, solvers = Dummies(scope), TimedSolvers()

    def completed(route: CaseRoute) -> tuple[sp.Expr, bool]:
        result = sp.sympify(formula(route))
        if searched := result.has(*route.unknowns):
            if not search:
                raise NoClosedFormError
            result = _searched(result, route, solvers, lambda *_: True)
            # Searched answers hide poles and branches; splitting gives each a case of its own.
            result = number(route, result.xreplace(dummies.back))
        return route.tidy(result), searched

    checked = []
    for case in dummies.explore(completed):
        if case.error is None:
            result, searched = case.result
            case = _checked(replace(case, outcome=result), formula, scope, dummies, searched)
        elif any(outcomes_in(case, formula, scope, dummies)):
            # A case may be left out only if the ball route refuses it too.
            _log.info("The rules refused a case that has a value: %s", case.error)
            raise NoClosedFormError
        checked.append(case)
    return sp.Piecewise(*by_cases(checked)).xreplace(dummies.back)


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
            candidates = unknown.xreplace(found).candidates(solvers)
            found[symbol] = next((each for each in candidates if confirmed(symbol, each)), None)
            if found[symbol] is None:
                raise NoClosedFormError
    return expression.xreplace(found)


# Checking against the ball route


def outcomes_in(
    case: Premises, formula: Formula[object], scope: Scope, dummies: Dummies
) -> Iterator[bool]:
    """At a few points of the case, whether the ball route gets through the formula."""
    for point in dummies.samples(case, _SAMPLES_BY_RULE):
        try:
            scope.bind(point, check=False).check(formula)
            yield True
        except InputError, NotIntegrableError, ZeroDivisionError:
            yield False
        except PrecisionError:
            continue


def _checked(
    case: Case[sp.Expr], formula: Formula[Number], scope: Scope, dummies: Dummies, searched: bool
) -> Case[sp.Expr]:
    """The case, once its result has matched the ball route at some points inside it."""
    compared, refusal = 0, None
    for point in dummies.samples(case, 3 * _SAMPLES_BY_SEARCH):
        values = {dummies.forward[symbol]: value for symbol, value in point.items()}
        try:
            at_point = scope.bind(point, check=False)
            with suppress(ZeroDivisionError):
                if _matches(case.result.xreplace(values), formula, at_point):
                    compared += 1
                    if compared >= (_SAMPLES_BY_SEARCH if searched else _SAMPLES_BY_RULE):
                        break
                    continue
            scope.bind(point)  # A formula need not hold where the problem is refused.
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


def _matches(candidate: sp.Expr, formula: Formula[Number], scope: Scope) -> bool:
    """Whether a constant expression has the value that the ball route finds."""
    truth = estimate(formula, scope, _CHECKED_DIGITS).require(_FEWEST_CHECKED_DIGITS)
    try:
        claim = estimate(partial(number, expression=candidate), Scope(), _CHECKED_DIGITS)
    except InputError:
        return False
    claim.require(_CHECKED_DIGITS)
    if truth.is_infinite or claim.is_infinite:
        return truth.is_infinite == claim.is_infinite and bool(truth.value == claim.value)
    return bool(arb(truth.value).overlaps(arb(claim.value)))


def _reject(candidate: sp.Expr, searched: bool) -> NoReturn:
    """SymPy's answers are often wrong, but a wrong one from the rules is a fault in them."""
    if not searched:
        _log.info("The closed form %s failed its check against the ball route.", candidate)
    raise NoClosedFormError


# Rewriting with Max and Min


def as_extremes(formula: sp.Expr, scope: Scope) -> sp.Expr:
    """A continuous answer by cases as a Max of Mins of its branches, if it is one.

    For linear branches it always is (Ovchinnikov, 2002). Sample points suggest which Mins occur.
    """
    if not isinstance(formula, sp.Piecewise):
        return formula
    pieces = list(dict.fromkeys(pair.expr for pair in formula.args))
    points = np.array([list(map(float, point.values())) for point in scope.samples(_TRIALS)]).T
    truth, *values = (compiled(e, scope.free)(*points) for e in (formula, *pieces))
    groups = {frozenset(np.flatnonzero(column)) for column in (np.array(values) >= truth - _TIE).T}
    groups = {group for group in groups if not any(other < group for other in groups)}

    def reproduces(groups: Iterable[Collection[np.intp]]) -> bool:
        rebuilt = np.max([np.min([values[k] for k in group], axis=0) for group in groups], axis=0)
        return bool(np.allclose(rebuilt, truth, rtol=0, atol=_TOLERANCE))

    if not reproduces(groups):
        return formula
    # A branch is left out of a Min if the Max hides the difference.
    lean = [set(group) for group in sorted(groups, key=sorted)]
    for group in lean:
        for k in sorted(group):
            trial = [other - {k} if other is group else other for other in lean]
            if all(trial) and reproduces(trial):
                group.remove(k)
    minima = [sp.Min(*(pieces[k] for k in sorted(group)), evaluate=False) for group in lean]
    found = sp.Max(*minima, evaluate=False)
    # The check goes case by case, since the samples may have missed a small one.
    with suppress(NoClosedFormError), under_rules(scope):
        cases = Dummies(scope).explore(partial(number, expression=found - formula))
        if all(case.error is None and tidy(case.result) == 0 for case in cases):
            return found
    return formula
