"""Value: a number that is defined by a formula, and worked out as far as it is asked for."""

import warnings
from concurrent.futures import Executor
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from flint import fmpq
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError
from symrob.calculus.sampling.replicates import Replicates
from symrob.calculus.values.closed_forms import branches, closed_form, derived
from symrob.calculus.values.computable import ComputableReal
from symrob.calculus.values.conditions import conditions_of, known_conditions
from symrob.calculus.values.derivations import derive
from symrob.calculus.values.monte_carlo import Seed, for_interval, replicated
from symrob.calculus.values.rules import OutOfTimeError
from symrob.calculus.values.scope import Scope, Substitutions
from symrob.calculus.values.sweeps.sweep import Arrays, sweep
from symrob.display import plots
from symrob.display.derivation import Derivation
from symrob.display.printing import Displayed, Line, Math, is_short
from symrob.errors import InputError, SymrobError
from symrob.time_limit import seconds_showing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_DIGITS = 10
_SYMPIFIED_DIGITS = 40  # well beyond a double's, since SymPy's arithmetic will lose some
_COMPACT_CHARACTERS = 24  # so that an interval's two ends fit in a sentence
_SIMPLE_DENOMINATOR = 1000  # beyond it, a decimal is easier to read than a fraction


class _Failure(Enum):
    """Why the rules gave no closed form."""

    NO_RULE = auto()
    TOO_SLOW = auto()
    TOO_SLOW_TO_SHOW = auto()


class Value(ComputableReal, Displayed):
    """A real number or ±oo, which may depend on parameters.

    It has a closed form where one can be derived, and any number of digits either way. It supports
    `float`, `format` and comparison, in which values that agree to 60 digits count as equal.
    Get one from a result, or from `Value.of`.

    Parameters
    ----------
    formula : callable
        Computes the number on whichever route it is given.
    scope : Scope
        The parameters, their conditions and their values.

    Examples
    --------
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

    _closed: sp.Expr | None = None
    _failure: _Failure | None = None

    def __reduce__(self) -> tuple[type[Value], tuple[Formula[Number], Scope]]:
        return Value, (self.formula, self.scope)

    # Parameters

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The parameters that are still free."""
        return self.scope.free

    @cached_property
    def conditions(self) -> Boolean:
        """Where the parameters may lie.

        There the prior is valid, the integrals converge, and any preference holds. A part that has
        no formula stands as `defined(...)`, which numbers decide.
        """
        if self.parameters:
            with suppress(InputError):
                return conditions_of(self.formula, self.by_rule, self.scope)
        return conditions_of(self.formula, None, self.scope)

    def subs(self, mapping: Substitutions) -> Value:
        """This value with some parameters fixed.

        Parameters
        ----------
        mapping : dict
            For each parameter, or its name, a number or an expression in other parameters.

        Raises
        ------
        InputError
            Outside `conditions`.
        """
        return Value(self.formula, self.scope.bind(mapping))

    def sweep(self, mapping: Arrays, executor: Executor | None = None) -> Doubles:
        """The values over arrays of parameters, to a relative 1e-9.

        Parameters
        ----------
        mapping : dict
            For every parameter, or its name, a number or an array. They broadcast together.
        executor : concurrent.futures.Executor, optional
            Takes the points that have to be worked out singly.

        Returns
        -------
        numpy.ndarray
            Of the broadcast shape. Outside `conditions` it holds NaN, with one warning.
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
        self, mapping: Arrays, ax: Axes | None = None, name: str = "value", label: str | None = None
    ) -> Axes:
        """Draw the value against one parameter.

        Parameters
        ----------
        mapping : dict
            A list of values for one parameter, and a number for each of the others.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        name : str, default="value"
            The label of the vertical axis.
        label : str, optional
            The curve's entry in a legend.

        Returns
        -------
        matplotlib.axes.Axes
        """
        varying = [key for key, values in mapping.items() if np.ndim(values)]
        if len(varying) != 1 or np.ndim(x := mapping[varying[0]]) != 1:
            raise InputError(
                "Give exactly one parameter a list of values, and each other one a number."
            )
        return plots.curve(ax, x, self.sweep(mapping), (str(varying[0]), name), label)

    # Closed forms

    @property
    def by_rule(self) -> sp.Expr | None:
        """The closed form if the built-in rules give one. Unlike `exact`, it never searches."""
        is_shown = seconds_showing() is not None
        has_more_time = self._failure is _Failure.TOO_SLOW_TO_SHOW and not is_shown
        if self._closed is None and (self._failure is None or has_more_time):
            try:
                self._closed = derived(self.formula, self.scope, search=False)
            except OutOfTimeError:
                self._failure = _Failure.TOO_SLOW_TO_SHOW if is_shown else _Failure.TOO_SLOW
            except NoClosedFormError:
                self._failure = _Failure.NO_RULE
        return self._closed

    @cached_property
    def exact(self) -> sp.Expr | None:
        """A closed form that has been checked against the ball route, or None.

        Where the rules give none, SymPy's general solvers get five seconds to find one.
        """
        if self.by_rule is None and self._failure is _Failure.NO_RULE:
            return closed_form(self.formula, self.scope, search=True)
        return self.by_rule

    @cached_property
    def derivation(self) -> Derivation:
        """The steps that lead to it, with the point at which they turn numeric, if they do."""
        return derive(self.formula, self.scope, lambda: Line(*self.lines()))

    def _sympy_(self) -> sp.Expr:
        """In a SymPy expression it stands as its closed form by rule, or else as digits."""
        return self.at_most(_SYMPIFIED_DIGITS) if self.by_rule is None else self.by_rule

    # Monte Carlo error

    @cached_property
    def replicates(self) -> Replicates | None:
        """What its Monte Carlo error is shown from, if it is a finite statistic of draws."""
        if not self.scope.reach.simulated or self.parameters:
            return None
        is_infinite = self._estimate().require(1).is_infinite
        return None if is_infinite else replicated(self.formula, self.scope)

    def interval(self, level: float = 0.95, rng: Seed = None) -> tuple[float, float]:
        """For a statistic of draws, a confidence interval for its Monte Carlo error.

        It allows for autocorrelation along the rows.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        rng : int or numpy.random.Generator, optional
            Seeds the choice of subsamples.

        Returns
        -------
        tuple of float
            (lower, upper).
        """
        return for_interval(self.formula, self.scope, level, rng).interval(level)

    # Display

    @property
    def status(self) -> str:
        """What the digits rest on: "exact" (a short closed form), "proved" or "estimated"."""
        if self._short_form() is not None:
            return "exact"
        return "estimated" if self._own_estimate().unproved else "proved"

    def _short_form(self) -> sp.Expr | None:
        closed = self.by_rule
        return closed if closed is not None and is_short(closed) else None

    def compact(self, digits: int = _SHOWN_DIGITS) -> sp.Expr:
        """For the end of an interval: a very short closed form, or else `digits` digits."""
        closed = self.by_rule
        is_compact = closed is not None and is_short(closed, _COMPACT_CHARACTERS)
        return closed if is_compact else self.at_most(digits)

    def brief(self, digits: int = 6) -> sp.Expr:
        """For a sentence: a simple fraction, a few digits, or the closed form in the parameters."""
        if self.parameters:
            return sp.Function("f")(*self.parameters) if self.by_rule is None else self.by_rule
        if (found := self._estimate(digits)).is_bound:
            return sp.S.Zero
        if isinstance(x := found.value, fmpq) and x.q < _SIMPLE_DENOMINATOR and abs(x) < 10**digits:
            return sp.Rational(int(x.p), int(x.q))
        return self.replicates.brief(digits) if self.replicates else self.at_most(digits)

    def lines(self) -> list[Line]:
        try:
            return [self._as_function() if self.parameters else self._as_number()]
        except SymrobError as error:
            return [Line(f"no value: {error}")]

    def _as_function(self) -> Line:
        closed = self.by_rule
        condition, is_complete = known_conditions(closed, self.scope)
        where = Line() if condition == sp.true else Line(" for ", Math(condition))
        if closed is None:
            remark = "no closed form by rule; use subs"
            if self._failure is _Failure.TOO_SLOW_TO_SHOW:
                remark = "the rules outlast a display's wait; ask for exact, or use subs"
            return Line(f"a function of {self.scope.names}", where, f" ({remark})")
        proviso = "" if is_complete else ", wherever subs accepts the values"
        (first, _), *others = branches(closed)
        return Line(Math(closed if others else first), where, f"{proviso} (exact)")

    def _as_number(self) -> Line:
        if self.replicates:
            return self.replicates.line()
        if (found := self._estimate()).is_bound:
            return Line("0 to within ", Math(sp.Float(2, 2) ** found.magnitude), " (bound)")
        digits = Math(self.at_most(_SHOWN_DIGITS))
        if (closed := self._short_form()) is None:
            return Line(digits, f" ({self.status})")
        is_whole = closed.is_Integer or closed.is_infinite
        return Line(Math(closed), *(() if is_whole else (" ≈ ", digits)), " (exact)")
