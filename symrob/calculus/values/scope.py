"""The parameters that a result depends on: which are free, where they may lie, and their values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import BallRoute, Run
from symrob.calculus.number import Number
from symrob.calculus.route import Bindings, Formula, UnresolvedError
from symrob.calculus.symbolic.facts import alternatives
from symrob.calculus.values.assumptions import check_declared, declared, narrowed, real_dummies
from symrob.calculus.values.routes import DOUBLE_DIGITS, SharedRoutes, deadline_for, precisions
from symrob.errors import InputError, PrecisionError
from symrob.inputs.expressions import as_expression, symbols_of, unify

T = TypeVar("T")
Guard = Callable[["Scope"], None]
Point = dict[sp.Symbol, sp.Expr]
Substitutions = Mapping[sp.Symbol | str, object]  # as a user gives them

_X = sp.Symbol("x", real=True)
_CHECK_DIGITS = 6  # A check needs only signs, and few digits are quick.


class Reach(NamedTuple):
    """How far a kind of problem can be taken."""

    least_digits: int = DOUBLE_DIGITS  # the fewest digits that may stand for a result as a float
    closed_forms: bool = True  # whether the symbolic routes are worth trying
    in_doubles: bool = False  # whether a higher precision would gain nothing
    simulated: bool = False  # whether results are statistics of draws, with a Monte Carlo error


@dataclass(frozen=True, eq=False)
class Scope:
    """What a formula is run in. All the results of one scope share their work."""

    free: tuple[sp.Symbol, ...] = ()  # the parameters that have no value yet
    bindings: Bindings = field(default_factory=dict)  # the values of the others
    conditions: Boolean = sp.true  # on the free parameters, as the user stated them
    checks: tuple[Formula[None], ...] = ()  # They raise unless the problem is well posed.
    requirements: Boolean = sp.true  # those of the checks' demands that are plain from the start
    margins: tuple[Formula[Number], ...] = ()  # None of them may be negative,
    guards: tuple[Guard, ...] = ()  # and these raise if one is.
    reach: Reach = field(default_factory=Reach)
    variable: sp.Symbol = _X  # what a derivation calls the variable of its integrals
    foreseen_digits: int | None = None  # if results will be wanted to these, checks use them too
    _routes: SharedRoutes = field(default_factory=SharedRoutes, repr=False)

    # Parameters

    def extended(
        self,
        parameters: Iterable[sp.Symbol],
        conditions: Boolean = sp.true,
        *checks: Formula[None],
        guards: tuple[Guard, ...] = (),
        margins: tuple[Formula[Number], ...] = (),
        reach: Reach | None = None,
        variable: sp.Symbol | None = None,
    ) -> Scope:
        """A scope with more in it, which shares this one's work. New checks run now if they can."""
        scope = replace(
            self,
            free=tuple(sorted({*self.free, *parameters}, key=str)),
            conditions=self.conditions if conditions is sp.true else self.conditions & conditions,
            checks=self.checks + checks,
            guards=self.guards + guards,
            margins=self.margins + margins,
            reach=reach or self.reach,
            variable=variable or self.variable,
        )
        scope._enforce(checks, guards)
        return scope

    def bind(self, mapping: Substitutions, check: bool = True) -> Scope:
        """The scope in which some parameters have these values, which may hold new parameters."""
        values = {
            self.parameter(key): as_expression(value, f"value of {key}")
            for key, value in dict(mapping).items()
        }
        same = unify(values.values(), self.free)
        values = {symbol: value.xreplace(same) for symbol, value in values.items()}
        check_declared(values)
        free = (set(self.free) - values.keys()).union(*map(symbols_of, values.values()))
        scope = replace(
            self,
            free=tuple(sorted(free, key=str)),
            bindings=values | {s: value.xreplace(values) for s, value in self.bindings.items()},
            conditions=narrowed(self.conditions, values),
            # With every value known, the checks give the better message.
            requirements=narrowed(self.requirements, values) if free else sp.true,
            _routes=SharedRoutes(),
        )
        if check:
            scope._enforce(self.checks, self.guards)
        return scope

    def _enforce(self, checks: Iterable[Formula[None]], guards: Iterable[Guard]) -> None:
        if not self.free:
            for check in checks:
                self.check(check)
            for guard in guards:
                guard(self)

    def parameter(self, key: object) -> sp.Symbol:
        """The free parameter that a symbol or a name stands for."""
        for symbol in sorted(self.free, key=lambda s: s != key):
            if symbol == key or symbol.name == str(key):
                return symbol
        free = self.names or "none"
        raise InputError(f"{key} is not a free parameter here. The free parameters are: {free}.")

    @property
    def names(self) -> str:
        """The free parameters, for a message."""
        return ", ".join(map(str, self.free))

    @cached_property
    def all_conditions(self) -> Boolean:
        """The conditions and requirements, with what the symbols' own assumptions add to them."""
        stated, signs = self.conditions & self.requirements, declared(self.free)
        return sp.And(stated, *signs, evaluate=False) if signs else stated

    def samples(self, count: int) -> list[Point]:
        """Seeded rational points inside the conditions, near and far."""
        real, tries = real_dummies(self.free), 3 * count + 100
        return [
            {symbol: point[dummy] for symbol, dummy in real.items()}
            for facts in alternatives(self.all_conditions.xreplace(real))
            for point in islice(facts.samples(list(real.values()), tries), count)
        ]

    # Running formulas

    def evaluate(self, formula: Formula[T], digits: int = DOUBLE_DIGITS) -> T:
        """The formula's result at the first precision that resolves every step."""
        return self._resolved(formula, digits).value

    def is_proved(self, formula: Formula[object], digits: int = DOUBLE_DIGITS) -> bool:
        """Whether `evaluate` takes no unproved step, whatever other formulas have taken."""
        run = self._resolved(formula, digits)
        return (self.isolated()._resolved(formula, digits) if run.is_unclear else run).is_proved

    def check(self, formula: Formula[object]) -> None:
        """Run a formula that raises on bad input. All checks share one cheap route."""
        self.evaluate(formula, self.check_digits)

    @property
    def check_digits(self) -> int:
        return self.foreseen_digits or _CHECK_DIGITS

    def isolated(self) -> Scope:
        """The same scope, with none of the work that has been done in it."""
        return replace(self, _routes=SharedRoutes())

    def route(self, bits: int) -> BallRoute:
        if self.free:
            raise InputError(
                f"This depends on the free parameters {self.names}. Give them values with "
                "the result's .subs({...}), or put numbers in the problem, or ask for .exact."
            )
        return self._routes.get(self.bindings, bits, self.reach.in_doubles)

    def run(self, formula: Formula[T], bits: int, deadline: float) -> Run[T]:
        """One attempt on the ball route, which may raise `UnresolvedError`."""
        with LOCK:
            return self.route(bits).run(formula, deadline)

    def _resolved(self, formula: Formula[T], digits: int) -> Run[T]:
        reason, deadline = None, deadline_for(digits)
        for bits in precisions(digits):
            try:
                return self.run(formula, bits, deadline)
            except UnresolvedError as error:
                reason = error
        raise PrecisionError(
            f"No answer was reached, because {reason}. Try a bounded domain or a simpler form."
        )
