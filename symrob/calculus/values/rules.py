"""Running a formula on the symbolic routes, within a limit of time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sympy as sp

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.route import (
    Formula,
    NoClosedFormError,
    UnresolvedError,
)
from symrob.calculus.symbolic.facts import Facts, alternatives
from symrob.calculus.symbolic.fixed import FixedRoute
from symrob.calculus.values.scope import Scope, bits_for, deadline_for
from symrob.errors import InputError, PrecisionError
from symrob.time_limit import OutOfTime, seconds_showing, time_limit

RULE_SECONDS = 10.0

# A display waits less. With parameters it waits longer, as there are no digits to show instead.
_SHOWN_SECONDS = 0.45  # so that a pair of bounds takes under a second
_SHOWN_SYMBOLIC_SECONDS = 2.0
_LEAST_SECONDS = 0.04
_ORACLE_DIGITS = 50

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


def fixed_route(formula: Formula[Any], scope: Scope) -> tuple[FixedRoute, BallRoute]:
    """An symbolic route for the formula, and the numeric one that has been through it already."""
    oracle = scope.route(bits_for(_ORACLE_DIGITS))
    with suppress(NoClosedFormError):
        oracle.run(formula, deadline_for(0), closed_part_only=True)
    return FixedRoute(scope.bindings, oracle), oracle


def at_precision_of(oracle: BallRoute, job: Callable[[], Any]) -> Any:
    """Run at the oracle's precision, keeping the job's unproved steps off the oracle's record."""
    return BallRoute({}, oracle.bits).run(lambda _: job(), deadline_for(0)).value


class Dummies:
    """Stand-ins for the parameters that are real, and positive where the conditions say so."""

    def __init__(self, scope: Scope) -> None:
        plain = {s: sp.Dummy(s.name, real=True) for s in scope.free}
        options = alternatives(scope.all_conditions.xreplace(plain))
        self.forward = {}
        for symbol, dummy in plain.items():
            signs = frozenset().union(*(facts.signs(dummy) for facts in options))
            traits = {"positive": True} if signs == {1} else {"real": True}
            self.forward[symbol] = sp.Dummy(
                symbol.name, **traits, **({"integer": True} if symbol.is_integer else {})
            )
        self.back = {dummy: symbol for symbol, dummy in self.forward.items()}
        self.bindings = self.forward | {
            s: v.xreplace(self.forward) for s, v in scope.bindings.items()
        }
        positive = [sp.Gt(dummy, 0, evaluate=False) for dummy in self.back if dummy.is_positive]
        self.conditions = sp.And(
            scope.all_conditions.xreplace(self.forward), *positive, evaluate=False
        )

    def first_facts(self) -> Facts:
        return alternatives(self.conditions)[0]
