"""Running a formula on the symbolic routes, within a limit of time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import sympy as sp

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.route import Formula, NoClosedFormError, UnresolvedError
from symrob.calculus.symbolic.cases import Case, CaseRoute, Premises, explore
from symrob.calculus.symbolic.facts import alternatives
from symrob.calculus.symbolic.fixed import FixedRoute
from symrob.calculus.values.scope import Point, Scope, bits_for, deadline_for, real_dummies
from symrob.errors import InputError, PrecisionError
from symrob.time_limit import OutOfTime, seconds_showing, time_limit

RULE_SECONDS = 10.0  # as long as someone who has asked for a closed form will wait

# A display waits less. With parameters it waits longer, as there are no digits to show instead.
_SHOWN_SECONDS = 0.45  # so that a pair of bounds takes under a second
_SHOWN_SYMBOLIC_SECONDS = 2.0
_LEAST_SECONDS = 0.04  # so that a display's later parts still get their easy closed forms
_ORACLE_DIGITS = 50  # so many that a wrong candidate does not match by chance

_log = logging.getLogger(__name__)


class OutOfTimeError(NoClosedFormError):
    """The rules might have got there with more time."""


@contextmanager
def under_rules(scope: Scope, seconds: float = RULE_SECONDS) -> Iterator[None]:
    """The border of the symbolic route: whatever stops the rules leaves as `NoClosedFormError`."""
    try:
        if (spent := seconds_showing()) is not None:
            allowed = _SHOWN_SYMBOLIC_SECONDS if scope.free else _SHOWN_SECONDS
            if spent > 2 * allowed:
                raise OutOfTime
            seconds = max(allowed - spent, _LEAST_SECONDS)
        with LOCK, time_limit(seconds):
            yield
    except NoClosedFormError, InputError:
        raise
    except OutOfTime:
        raise OutOfTimeError("the rules ran out of time") from None
    except (UnresolvedError, PrecisionError) as error:
        raise NoClosedFormError(str(error)) from None
    except Exception as error:
        _log.info("The rules failed.", exc_info=True)
        raise NoClosedFormError from error


def fixed_route(formula: Formula[object], scope: Scope) -> FixedRoute:
    """A symbolic route for the formula, whose oracle is a ball route that has been through it."""
    oracle = scope.route(bits_for(_ORACLE_DIGITS))
    with suppress(NoClosedFormError):
        oracle.run(formula, deadline_for(), closed_part_only=True)
    return FixedRoute(scope.bindings, oracle)


def at_its_precision[T](route: FixedRoute, job: Formula[T]) -> T:
    """job(route) at its oracle's precision, keeping unproved steps off the oracle's record."""
    return BallRoute({}, route.oracle.bits).run(lambda _: job(route), deadline_for()).value


class Dummies:
    """Stand-ins for the free parameters that are real, and positive where the conditions say so.

    SymPy simplifies far more with these. `forward` and `back` are the two substitutions.
    """

    def __init__(self, scope: Scope) -> None:
        real = real_dummies(scope.free, keeps_integers=False)
        options = alternatives(scope.all_conditions.xreplace(real))
        self.forward: dict[sp.Symbol, sp.Dummy] = {}
        for symbol, dummy in real.items():
            signs = frozenset().union(*(facts.signs(dummy) for facts in options))
            traits = {"positive": True} if signs == {1} else {"real": True}
            traits |= {"integer": True} if symbol.is_integer else {}
            self.forward[symbol] = sp.Dummy(symbol.name, **traits)
        self.back = {dummy: symbol for symbol, dummy in self.forward.items()}
        bound = {symbol: value.xreplace(self.forward) for symbol, value in scope.bindings.items()}
        self.bindings = self.forward | bound
        positive = [sp.Gt(dummy, 0, evaluate=False) for dummy in self.back if dummy.is_positive]
        stated = scope.all_conditions.xreplace(self.forward)
        self.conditions = sp.And(stated, *positive, evaluate=False)

    def explore[T](self, formula: Callable[[CaseRoute], T]) -> list[Case[T]]:
        """The formula's result in every case, in terms of the dummies."""
        return explore(formula, self.bindings, self.conditions)

    def samples(self, case: Premises, count: int) -> Iterator[Point]:
        """Up to `count` points inside the case, as values of the parameters themselves."""
        for point in islice(case.samples(list(self.back)), count):
            yield {symbol: point[dummy] for symbol, dummy in self.forward.items()}
