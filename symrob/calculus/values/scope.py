"""The parameters that a result depends on: which are free, where they may lie, and their routes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import BallRoute, Run
from symrob.calculus.route import Formula, UnresolvedError
from symrob.calculus.sampling.subsamples import active_subsample
from symrob.calculus.symbolic.facts import alternatives
from symrob.errors import InputError, PrecisionError
from symrob.inputs.expressions import as_expression, symbols_of, unify

T = TypeVar("T")
Guard = Callable[["Scope"], None]

TIME_LIMIT = 30.0
_X = sp.Symbol("x", real=True)

_CHECK_DIGITS = 6
_GUARD_BITS = 36
_MAX_ROUTES = 8
_HALF_ROOT_BITS = 40  # beyond these, a search on half of the draws only meets rounding
_DOUBLE_ROOT_BITS = 50  # all that a sum in doubles supports


def bits_for(digits: int) -> int:
    return int(digits * 3.33) + _GUARD_BITS


def deadline_for(digits: int) -> float:
    """The thread's CPU time at which to give up, so that no input can hang the ball route."""
    return time.thread_time() + TIME_LIMIT * max(digits / 100, 1) ** 2


def precisions(digits: int) -> Iterator[int]:
    """The working precisions to try in turn."""
    bits = bits_for(digits)
    for extra in (0, 48, 160, 560):
        yield bits + extra * (1 + digits // 200)


class Reach(NamedTuple):
    """How far a kind of problem can be taken."""

    least_digits: int = 15  # the fewest digits that may stand for a result as a float
    closed_forms: bool = True
    in_doubles: bool = False
    simulated: bool = False  # whether results are statistics of draws, with a Monte Carlo error


@dataclass(frozen=True, eq=False)
class Scope:
    """The `free` parameters, the `conditions` on them, and the values that others have been given.

    The `checks` are formulas that raise if the values, once all are known, do not make a well-posed
    problem, and `requirements` are those of their demands that are plain from the start. The
    `guards` raise if one of the `margins` is negative.
    """

    free: tuple[sp.Symbol, ...] = ()
    conditions: Boolean = sp.true
    requirements: Boolean = sp.true
    checks: tuple[Formula[None], ...] = ()
    guards: tuple[Guard, ...] = ()
    bindings: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    margins: tuple[Formula[Any], ...] = ()
    reach: Reach = field(default_factory=Reach)
    variable: sp.Symbol = _X  # what a derivation calls the variable of its integrals
    foreseen_digits: int | None = None  # if results will be wanted to these, checks use them too
    _routes: dict[int, BallRoute] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_routes": {}}

    def extended(
        self,
        parameters: Iterable[sp.Symbol],
        conditions: Boolean = sp.true,
        *checks: Formula[None],
        guards: tuple[Guard, ...] = (),
        **changes: Any,
    ) -> Scope:
        """A scope with more in it, which shares this one's work. New checks run now if they can."""
        scope = replace(
            self,
            free=tuple(sorted({*self.free, *parameters}, key=str)),
            conditions=self.conditions if conditions is sp.true else self.conditions & conditions,
            checks=self.checks + checks,
            guards=self.guards + guards,
            **changes,
        )
        scope._enforce(checks, guards)
        return scope

    def _enforce(self, checks: Iterable[Formula[None]], guards: Iterable[Guard]) -> None:
        if not self.free:
            for check in checks:
                self.check(check)
            for guard in guards:
                guard(self)

    def bind(self, mapping: Mapping[Any, Any], check: bool = True) -> Scope:
        """The scope in which some parameters have these values, which may hold new parameters."""
        values = {
            self.parameter(key): as_expression(v, f"value of {key}")
            for key, v in dict(mapping).items()
        }
        kept = [symbol for symbol in self.free if symbol not in values]
        same = unify(values.values(), self.free)
        values = {symbol: value.xreplace(same) for symbol, value in values.items()}
        for symbol, value in values.items():
            _check_assumptions(symbol, value)
        conditions = _narrowed(self.conditions, values)
        bindings = {symbol: value.xreplace(values) for symbol, value in self.bindings.items()}
        free = set(kept).union(*map(symbols_of, values.values()))
        scope = replace(
            self,
            free=tuple(sorted(free, key=str)),
            conditions=conditions,
            # With every value known, the checks give the better message.
            requirements=_narrowed(self.requirements, values) if free else sp.true,
            bindings=values | bindings,
            _routes={},
        )
        if check:
            scope._enforce(self.checks, self.guards)
        return scope

    def parameter(self, key: Any) -> sp.Symbol:
        """The free parameter that a symbol or a name stands for."""
        for symbol in sorted(self.free, key=lambda s: s != key):
            if symbol == key or symbol.name == str(key):
                return symbol
        free = ", ".join(map(str, self.free)) or "none"
        raise InputError(f"{key} is not a free parameter here. The free parameters are: {free}.")

    @cached_property
    def all_conditions(self) -> Boolean:
        """The conditions and requirements, with what the symbols' own assumptions add to them."""
        declared = [
            sp.Rel(symbol, 0, relation, evaluate=False)
            for symbol in self.free
            for relation in [next((r for r, name in _SIGNS.items() if getattr(symbol, name)), None)]
            if relation
        ]
        stated = self.conditions & self.requirements
        return sp.And(stated, *declared, evaluate=False) if declared else stated

    def samples(self, count: int) -> list[dict[sp.Symbol, sp.Expr]]:
        """Seeded rational points inside the conditions, near and far."""
        real = {s: sp.Dummy(s.name, real=True, integer=s.is_integer) for s in self.free}
        return [
            {symbol: point[dummy] for symbol, dummy in real.items()}
            for facts in alternatives(self.all_conditions.xreplace(real))
            for point in islice(facts.samples(list(real.values()), 3 * count + 100), count)
        ]

    @property
    def check_digits(self) -> int:
        return self.foreseen_digits or _CHECK_DIGITS

    def check(self, formula: Formula[Any]) -> None:
        """Run a formula that raises on bad input. All checks share one cheap route."""
        self.evaluate(formula, self.check_digits)

    def run(
        self, formula: Formula[T], bits: int, fresh: bool = False, deadline: float = math.inf
    ) -> Run[T]:
        """The formula's result on the ball route. A `fresh` one has done no other work."""
        with LOCK:
            return self.route(bits, fresh).run(formula, deadline)

    def route(self, bits: int, fresh: bool = False) -> BallRoute:
        """The ball route at this precision, which all results within the scope share."""
        if self.free:
            names = ", ".join(map(str, self.free))
            raise InputError(
                f"This depends on the free parameters {names}. Give them values with "
                "the result's .subs({...}), or put numbers in the problem, or ask for .exact."
            )
        bits = bits_for(15) if self.reach.in_doubles else bits
        root_bits = _DOUBLE_ROOT_BITS if self.reach.in_doubles else None
        if subsample := active_subsample():
            # Work on some of the draws must not mix with that on all of them.
            is_half = subsample.kept is not None
            return BallRoute(self.bindings, bits, _HALF_ROOT_BITS if is_half else root_bits)
        routes = self._routes
        route = routes.pop(bits, None)
        if route is None or fresh or not route.is_reusable:
            latest = next(reversed(routes.values()), None)
            route = (
                latest.at_precision(bits) if latest else BallRoute(self.bindings, bits, root_bits)
            )
        routes[bits] = route
        if len(routes) > _MAX_ROUTES:
            del routes[next(iter(routes))]
        return route

    def evaluate(self, formula: Formula[T], digits: int = 15) -> T:
        """The formula's result at the first precision that resolves every step."""
        return self._resolved(formula, digits).value

    def is_proved(self, formula: Formula[object], digits: int = 15) -> bool:
        """Whether `evaluate` takes no unproved step, whatever other formulas have taken."""
        run = self._resolved(formula, digits)
        if run.inherited and not run.unproved:
            run = replace(self, _routes={})._resolved(formula, digits)
        return run.is_proved

    def _resolved(self, formula: Formula[T], digits: int) -> Run[T]:
        reason, deadline = None, deadline_for(digits)
        for bits in precisions(digits):
            try:
                return self.run(formula, bits, deadline=deadline)
            except UnresolvedError as error:
                reason = error
        raise PrecisionError(
            f"No answer was reached, because {reason}. Try a bounded domain or a simpler form."
        )


_SIGNS = {
    ">": "is_positive",
    ">=": "is_nonnegative",
    "<": "is_negative",
    "<=": "is_nonpositive",
    "!=": "is_nonzero",
}


def _narrowed(conditions: Boolean, values: Mapping[sp.Symbol, sp.Expr]) -> Boolean:
    try:
        found = sp.sympify(conditions.xreplace(values))
    except TypeError:  # SymPy's refusal to compare what is not a real number
        found = sp.false
    if found == sp.false:
        raise InputError(
            f"{_listed(values)} lies outside the conditions {conditions}. Choose values inside "
            "them."
        )
    return found


def _listed(values: Mapping[sp.Symbol, sp.Expr]) -> str:
    return ", ".join(f"{symbol} = {value}" for symbol, value in values.items())


def _check_assumptions(symbol: sp.Symbol, value: sp.Expr) -> None:
    for name, wanted in ({"real": True} | symbol.assumptions0).items():
        if (
            wanted
            and name
            in ("real", "integer", "positive", "nonnegative", "negative", "nonpositive", "nonzero")
            and getattr(value, f"is_{name}") is False
        ):
            raise InputError(
                f"{symbol} = {value} is not {name}, as {symbol} must be. Choose a value that is."
            )
