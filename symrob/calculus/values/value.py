"""Value: a number that is defined by a formula, and worked out as far as it is asked for."""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.balls import LOCK, is_infinite
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, UnresolvedError
from symrob.calculus.sampling.replicates import Replicates
from symrob.calculus.values.closed_forms import branches, closed_form, derived
from symrob.calculus.values.conditions import conditions_of, known_conditions
from symrob.calculus.values.derivations import derive
from symrob.calculus.values.digits import Estimate, estimate
from symrob.calculus.values.monte_carlo import Seed, for_interval, replicated
from symrob.calculus.values.rules import OutOfTimeError
from symrob.calculus.values.scope import Scope, bits_for, deadline_for
from symrob.calculus.values.sweeps.sweep import sweep
from symrob.display import plots
from symrob.display.derivation import Derivation
from symrob.display.printing import Displayed, Line, Math, is_short, to_digits
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression
from symrob.time_limit import seconds_showing

MAX_DIGITS = 10_000

_DOUBLE_DIGITS = 15
_SHOWN_DIGITS = 10


class Value(Displayed):
    """A real number or ±oo, which may depend on parameters.

    It has a closed form where one can be derived, and any number of digits either way.

    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> margin = problem.prefer(0, over=1).margin
    >>> margin.exact
    1/2 - exp(-1)
    >>> margin.evalf(30)
    0.132120558828557678404476229839
    >>> f"{margin:.3f}", margin > 0.13
    ('0.132', True)
    """

    def __init__(self, formula: Formula[Number], scope: Scope) -> None:
        self.formula = formula
        self.scope = scope
        self._best: Estimate | None = None
        self._asked = 0
        self._closed: sp.Expr | None = None
        self._no_rule = self._slow_rules = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, (self.formula, self.scope)

    @classmethod
    def of(cls, expression: sp.Expr) -> Value:
        """The Value of a SymPy expression."""
        return cls(
            partial(number, expression=expression), Scope().extended(expression.free_symbols)
        )

    # Parameters

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The parameters that are still free."""
        return self.scope.free

    @cached_property
    def conditions(self) -> Boolean:
        """Where the parameters may lie: the prior is valid, the integrals converge, and any
        preference holds. A part that has no formula stands as `defined(...)`, which numbers decide.
        """
        with suppress(InputError):
            return conditions_of(
                self.formula, self.by_rule if self.parameters else None, self.scope
            )
        return conditions_of(self.formula, None, self.scope)

    def subs(self, mapping: Mapping[Any, Any]) -> Value:
        """This value with some parameters fixed. Raises outside `conditions`."""
        return Value(self.formula, self.scope.bind(mapping))

    def sweep(self, mapping: Mapping[Any, Any], executor: Executor | None = None) -> Any:
        """An array of values, to a relative 1e-9, for arrays of parameters that broadcast together.

        Outside `conditions` it holds NaN, with one warning. Points that have to be worked out
        singly go to the `concurrent.futures` executor, if there is one.
        """
        values = sweep(self.formula, self.scope, mapping, executor)
        if missing := int(np.isnan(values).sum()):
            warnings.warn(
                f"{missing:,} of {values.size:,} points lie outside the conditions and are NaN. "
                "subs at one of them gives the reason.",
                RuntimeWarning,
                stacklevel=2,
            )
        return values

    def plot(
        self,
        mapping: Mapping[Any, Any],
        ax: Any = None,
        name: str = "value",
        label: str | None = None,
    ) -> Any:
        """The value against the one parameter that is given an array. `name` labels the axis."""
        varying = [key for key, values in mapping.items() if np.ndim(values)]
        if len(varying) != 1 or np.ndim(mapping[varying[0]]) != 1:
            raise InputError(
                "Give exactly one parameter a list of values, and each other one a number."
            )
        return plots.curve(
            ax, mapping[varying[0]], self.sweep(mapping), str(varying[0]), name, label
        )

    # Closed forms

    @property
    def by_rule(self) -> sp.Expr | None:
        """The closed form if the built-in rules give one. Unlike `exact`, it never searches."""
        hurried = seconds_showing() is not None
        if self._closed is None and not (self._no_rule or (hurried and self._slow_rules)):
            try:
                self._closed = derived(self.formula, self.scope, search=False)
            except OutOfTimeError:
                self._no_rule, self._slow_rules = not hurried, True
            except NoClosedFormError:
                self._no_rule, self._slow_rules = True, False
        return self._closed

    @cached_property
    def exact(self) -> sp.Expr | None:
        """A closed form that has been checked against the ball route, or None.

        Where the rules give none, SymPy's general solvers get five seconds to find one.
        """
        if self.by_rule is not None or self._slow_rules:
            return self.by_rule
        return closed_form(self.formula, self.scope, search=True)

    @cached_property
    def derivation(self) -> Derivation:
        """The steps that lead to it, with the point at which they turn numeric, if they do."""
        return derive(self.formula, self.scope, lambda: Line(*self.lines()))

    def _sympy_(self) -> sp.Expr:
        """In a SymPy expression it stands as its closed form by rule, or else as 40 digits."""
        return self.at_most(40) if self.by_rule is None else self.by_rule

    # Digits

    def _estimate(self, digits: int) -> Estimate:
        if not isinstance(digits, numbers.Integral) or not 1 <= digits <= MAX_DIGITS:
            raise InputError(
                f"Ask for a whole number of digits from 1 to {MAX_DIGITS:,}, not {digits!r}."
            )
        digits = max(int(digits), _DOUBLE_DIGITS)
        if self._best is None or (self._best.digits < digits and self._asked < digits):
            found = estimate(self.formula, self.scope, digits)
            if found.is_bound and closed_form(self.formula, self.scope, search=False) == 0:
                found = Estimate(fmpq(0), frozenset())
            self._best, self._asked = found, digits
        return self._best

    def _to(self, digits: int) -> Estimate:
        return self._estimate(digits).require(digits)

    def _about(self, digits: int) -> Estimate:
        """As `_to`, but a result that is known to have few digits may fall short."""
        least = self.scope.reach.least_digits
        return self._estimate(digits).require(
            min(digits, least) if least < _DOUBLE_DIGITS else digits
        )

    @property
    def digits(self) -> float:
        """How many digits have been established so far. It is inf for a rational number."""
        reached = self._estimate(_DOUBLE_DIGITS).digits
        return math.inf if reached > MAX_DIGITS * 2 else int(reached)

    def at_most(self, n: int) -> sp.Expr:
        """As `evalf`, with fewer digits if n are out of reach."""
        found = self._estimate(n).require(1)
        return self.evalf(n if found.is_bound else int(min(n, found.digits)))

    def evalf(self, n: int = 15) -> sp.Expr:
        """A SymPy Float with n digits, or ±oo. Raises `PrecisionError` if they are out of reach.

        A value that cannot be told from 0 comes as SymPy writes a bound: 0.e-190.
        """
        found = self._to(n)
        if isinstance(found.value, float):
            return sp.oo if found.value > 0 else -sp.oo
        if found.value == 0:
            return sp.S.Zero
        if found.is_bound:
            return sp.Float._new(mpmath.libmp.from_man_exp(1, _magnitude(found.value)), 1)
        with LOCK, ctx.workprec(bits_for(n)):
            return to_digits(arb(found.value).mid(), n)

    def _proved(self, n: int) -> Estimate:
        found = self._estimate(n)
        if found.unproved and found.is_inherited and self.scope.reach.closed_forms:
            # Another result's unproved step may have been on the record of the shared route.
            with suppress(UnresolvedError):
                if self.scope.run(self.formula, bits_for(n), True, deadline_for(n)).is_proved:
                    found = self._best = estimate(self.formula, self.scope, n, fresh=True)
        return found

    def enclosure(self, n: int = 15) -> tuple[sp.Expr, sp.Expr] | None:
        """(lower, upper), n digits apart and proved in ball arithmetic, or None without a proof."""
        found = self._proved(n)
        if found.unproved or found.obstacle:
            return None
        if isinstance(found.value, float):
            return (self.evalf(),) * 2
        bits = mpmath.libmp.dps_to_prec(n + 2)
        with LOCK, ctx.workprec(bits):
            # One more unit in the last place, so that the ends still enclose it once printed.
            ball = arb(found.value) * arb(1, arb(10) ** -(n + 1))
            return sp.Float._new(ball.lower()._mpf_, bits, zero=False), sp.Float._new(
                ball.upper()._mpf_, bits, zero=False
            )

    def _mpmath_(self, prec: int, rounding: str) -> mpmath.mpf:
        digits = mpmath.libmp.prec_to_dps(prec)
        found = self._about(digits) if prec <= 53 else self._to(digits)
        if found.is_bound:
            return mpmath.mpf(0)
        value = found.value
        if isinstance(value, float):
            return mpmath.mpf(value)
        with LOCK, ctx.workprec(prec + 20):
            return mpmath.mp.make_mpf(
                mpmath.libmp.normalize(*arb(value).mid()._mpf_, prec, rounding)
            )

    def __float__(self) -> float:
        return float(self._mpmath_(53, "n"))

    def __bool__(self) -> bool:
        return self._compare(0) != 0

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        places = "".join(filter(str.isdigit, spec.partition(".")[2]))
        rough = self._mpmath_(53, "n")
        if not mpmath.isfinite(rough) or rough == 0:
            return format(float(rough), spec)
        digits = int(places or 6) + (spec[-1] in "eE")
        if spec[-1] in "fF%":
            digits = max(
                digits + int(mpmath.floor(mpmath.log10(abs(rough)))) + 1 + 2 * (spec[-1] == "%"), 1
            )
        self._to(min(digits, _DOUBLE_DIGITS))
        if digits < _DOUBLE_DIGITS and 1e-300 < abs(rough) < 1e300:
            return format(float(rough), spec)
        return format(Decimal(str(self.evalf(min(digits + 5, MAX_DIGITS)))), spec)

    # Comparison

    def is_negative(self) -> bool:
        """As `self < 0`, but a few bits are tried first."""
        with suppress(UnresolvedError):
            run = self.scope.run(
                self.formula, bits_for(self.scope.check_digits), deadline=deadline_for(0)
            )
            if run.is_proved and ((value := arb(run.value)) > 0 or value < 0):
                return bool(value < 0)
        if digits := self.scope.foreseen_digits:
            found = estimate(self.formula, self.scope, digits)
            if found.digits >= 1:
                return bool(found.value < 0)  # type: ignore[operator]
        return self._compare(0) < 0

    def _compare(self, other: Any) -> int:
        """The sign of the difference. Values that agree to 60 digits count as equal."""
        rival = other if isinstance(other, Value) else Value.of(as_expression(other, "number"))
        for digits in (_DOUBLE_DIGITS, 60):
            estimates = [value._estimate(digits).require(1) for value in (self, rival)]
            first, second = (found.value for found in estimates)
            with LOCK, ctx.workprec(bits_for(digits)):
                first, second = arb(first), arb(second)
                if first == second or first < second or first > second:
                    return int(first > second) - int(first < second)
            for found in estimates:
                found.require(_DOUBLE_DIGITS)
        return 0

    def _relation(self, other: Any, *signs: int) -> Any:
        if not isinstance(other, Value | numbers.Number | sp.Expr | mpmath.mpf):
            return NotImplemented
        return (
            not (isinstance(other, float) and math.isnan(other)) and self._compare(other) in signs
        )

    def __eq__(self, other: object) -> Any:
        if self is other or self.parameters or getattr(other, "free_symbols", None):
            return self is other
        return self._relation(other, 0)

    def __lt__(self, other: Any) -> Any:
        return self._relation(other, -1)

    def __le__(self, other: Any) -> Any:
        return self._relation(other, -1, 0)

    def __gt__(self, other: Any) -> Any:
        return self._relation(other, 1)

    def __ge__(self, other: Any) -> Any:
        return self._relation(other, 0, 1)

    __hash__ = object.__hash__

    # Monte Carlo error

    @cached_property
    def replicates(self) -> Replicates | None:
        """What its Monte Carlo error is shown from, if it is a finite statistic of draws."""
        if not self.scope.reach.simulated or self.parameters or is_infinite(self._to(1).value):
            return None
        return replicated(self.formula, self.scope)

    def interval(self, level: float = 0.95, rng: Seed = None) -> tuple[float, float]:
        """For a statistic of draws, a confidence interval for its Monte Carlo error.

        It allows for autocorrelation along the rows. `rng` is a seed or a NumPy generator.
        """
        return for_interval(self.formula, self.scope, level, rng).interval(level)

    # Display

    @property
    def status(self) -> str:
        """What the digits rest on: "exact" (a short closed form), "proved" or "estimated"."""
        if self.by_rule is not None and is_short(self.by_rule):
            return "exact"
        return "estimated" if self._proved(_DOUBLE_DIGITS).unproved else "proved"

    def compact(self, digits: int = _SHOWN_DIGITS) -> sp.Expr:
        """For the end of an interval: a very short closed form, or else digits."""
        closed = self.by_rule
        return closed if closed is not None and is_short(closed, 24) else self.at_most(digits)

    def brief(self, digits: int = 6) -> sp.Expr:
        """For a sentence: a simple fraction, a few digits, or the closed form in the parameters."""
        if self.parameters:
            return sp.Function("f")(*self.parameters) if self.by_rule is None else self.by_rule
        found = self._estimate(digits)
        if found.is_bound:
            return sp.S.Zero
        if isinstance(found.value, fmpq) and found.value.q < 1000 and abs(found.value) < 10**digits:
            return sp.Rational(int(found.value.p), int(found.value.q))
        return self.replicates.brief(digits) if self.replicates else self.at_most(digits)

    def lines(self) -> list[Line]:
        try:
            return [self._described()]
        except SymrobError as error:
            return [Line(f"no value: {error}")]

    def _described(self) -> Line:
        if self.parameters:
            known = known_conditions(self.by_rule, self.scope)
            where = Line() if known.condition == sp.true else Line(" for ", Math(known.condition))
            if self.by_rule is None:
                names = ", ".join(map(str, self.parameters))
                remark = "no closed form by rule; use subs"
                if self._slow_rules and not self._no_rule:
                    remark = "the rules outlast a display's wait; ask for exact, or use subs"
                return Line(f"a function of {names}", where, f" ({remark})")
            proviso = "" if known.is_complete else ", wherever subs accepts the values"
            (first, _), *others = branches(self.by_rule)
            shown = self.by_rule if others else first
            return Line(Math(shown), where, f"{proviso} (exact)")
        if self.replicates:
            return self.replicates.line()
        found = self._estimate(_SHOWN_DIGITS)
        if found.is_bound:
            return Line("0 to within ", Math(sp.Float(2, 2) ** _magnitude(found.value)), " (bound)")
        digits, closed = Math(self.at_most(_SHOWN_DIGITS)), self.by_rule
        if closed is None or self.status != "exact":
            return Line(digits, f" ({self.status})")
        whole = closed.is_Integer or closed.is_infinite
        return Line(Math(closed), *(() if whole else (" ≈ ", digits)), " (exact)")


def _magnitude(ball: arb) -> int:
    """The least k for which the ball lies within 2^k of 0."""
    with LOCK, ctx.workprec(30):
        mantissa, exponent = ball.abs_upper().man_exp()
    return int(exponent) + mantissa.bit_length()
