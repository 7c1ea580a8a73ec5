"""The parameters that a result depends on: which are free, where they may lie, and their values."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.ball.route import BallRoute, Run
from symrob.calculus.number import Number
from symrob.calculus.route import Bindings, Formula, UnresolvedError
from symrob.calculus.sampling.chains import active_subsample
from symrob.calculus.symbolic.facts import Fact, alternatives, is_satisfiable
from symrob.errors import InputError, PrecisionError
from symrob.inputs.expressions import as_condition, as_expression, symbols_of, unify

Guard = Callable[["Scope"], None]
Point = dict[sp.Symbol, sp.Expr]
Substitutions = Mapping[sp.Symbol | str, object]  # as a user gives them

_X = sp.Symbol("x", real=True)
_CHECK_DIGITS = 6  # A check needs only signs, and few digits are quick.
DOUBLE_DIGITS = 15

_SECONDS = 30.0  # for up to 100 digits: far more than a well-behaved problem takes
_GUARD_BITS = 36  # for what a formula loses to rounding, so that the first run usually suffices
_EXTRA_BITS = (0, 48, 160, 560)  # a little for a second opinion, then much against cancellation
_MAX_ROUTES = 8  # one for checks, four for digits, one for closed forms, and two to spare
_HALF_ROOT_BITS = 40  # beyond these, a search on half of the draws only meets rounding
_DOUBLE_ROOT_BITS = 50  # all that a sum in doubles supports
# SymPy's assumptions about a symbol's sign, the strongest first.
_SIGNS = {
    "positive": ">",
    "nonnegative": ">=",
    "negative": "<",
    "nonpositive": "<=",
    "nonzero": "!=",
}
_CHECKED = {"real", "integer", *_SIGNS}


def bits_for(digits: int) -> int:
    return int(digits * 3.33) + _GUARD_BITS


def precisions(digits: int) -> list[int]:
    """The working precisions to try in turn."""
    return [bits_for(digits) + extra * (1 + digits // 200) for extra in _EXTRA_BITS]


def deadline_for(digits: int = DOUBLE_DIGITS) -> float:
    """The thread's CPU time at which to give up, so that no input can hang the ball route."""
    return time.thread_time() + _SECONDS * max(digits / 100, 1) ** 2


class SharedRoutes:
    """One ball route for each precision in use. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._routes: dict[int, BallRoute] = {}  # the latest comes last

    def __reduce__(self) -> tuple[type[SharedRoutes], tuple[()]]:
        return SharedRoutes, ()

    def get(self, bindings: Bindings, bits: int, in_doubles: bool) -> BallRoute:
        bits = bits_for(DOUBLE_DIGITS) if in_doubles else bits
        root_bits = _DOUBLE_ROOT_BITS if in_doubles else None
        if subsample := active_subsample():
            # Work on some of the draws must not mix with that on all of them.
            is_half = subsample.kept is not None
            return BallRoute(bindings, bits, _HALF_ROOT_BITS if is_half else root_bits)
        route = self._routes.pop(bits, None)
        if route is None or not route.is_reusable:
            latest = next(reversed(self._routes.values()), None)
            route = latest.at_precision(bits) if latest else BallRoute(bindings, bits, root_bits)
        self._routes[bits] = route
        if len(self._routes) > _MAX_ROUTES:
            del self._routes[next(iter(self._routes))]
        return route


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
        stated, signs = self.conditions & self.requirements, []
        for symbol in self.free:
            known = [relation for name, relation in _SIGNS.items() if symbol.assumptions0.get(name)]
            signs += [sp.Rel(symbol, 0, relation, evaluate=False) for relation in known[:1]]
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

    def evaluate[T](self, formula: Formula[T], digits: int = DOUBLE_DIGITS) -> T:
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

    def run[T](self, formula: Formula[T], bits: int, deadline: float) -> Run[T]:
        """One attempt on the ball route, which may raise `UnresolvedError`."""
        with LOCK:
            return self.route(bits).run(formula, deadline)

    def _resolved[T](self, formula: Formula[T], digits: int) -> Run[T]:
        reason, deadline = None, deadline_for(digits)
        for bits in precisions(digits):
            try:
                return self.run(formula, bits, deadline)
            except UnresolvedError as error:
                reason = error
        raise PrecisionError(
            f"No answer was reached, because {reason}. Try a bounded domain or a simpler form."
        )


def at_least_zero(expression: sp.Expr) -> Boolean:
    """expression >= 0 as a reader would write it: 1 - p gives p <= 1."""
    return Fact(expression, frozenset({0, 1})).relation


def assumed(given: object, parameters: Sequence[sp.Symbol]) -> Boolean:
    """The user's `assuming=`, as a condition on these parameters."""
    if given is None:
        return sp.true
    assuming = as_condition(given, "assuming")
    assuming = assuming.xreplace(unify([assuming], parameters))
    if strangers := symbols_of(assuming) - set(parameters):
        raise InputError(
            f"assuming= mentions {strangers.pop()}, which is not a parameter here. Leave it out."
        )
    if not is_satisfiable(assuming):
        raise InputError(f"No parameters satisfy assuming={assuming}. Check its inequalities.")
    return assuming


def check_declared(values: Bindings) -> None:
    """Refuse a value that is not real, or that its symbol's assumptions rule out."""
    for symbol, x in values.items():
        for name, is_wanted in ({"real": True} | symbol.assumptions0).items():
            if is_wanted and name in _CHECKED and check_assumptions(x, **{name: True}) is False:
                raise InputError(
                    f"{symbol} = {x} is not {name}, as {symbol} must be. Choose a value that is."
                )


def narrowed(conditions: Boolean, values: Bindings) -> Boolean:
    """What is left of the conditions once these values are put in. It raises if they fail."""
    try:
        found = sp.sympify(conditions.xreplace(values))
    except TypeError:  # SymPy's refusal to compare what is not a real number
        found = sp.false
    if found == sp.false:
        point = ", ".join(f"{symbol} = {value}" for symbol, value in values.items())
        raise InputError(
            f"{point} lies outside the conditions {conditions}. Choose values inside them."
        )
    return found


def real_dummies(
    symbols: Iterable[sp.Symbol], keeps_integers: bool = True
) -> dict[sp.Symbol, sp.Dummy]:
    """Stand-ins of unknown sign, so that SymPy does not evaluate a condition on that sign away."""
    integer = {s: s.is_integer if keeps_integers else None for s in symbols}
    return {s: sp.Dummy(s.name, real=True, integer=integer[s]) for s in integer}
