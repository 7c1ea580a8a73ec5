"""The values of one parameter at which a preference flips."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import and_

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions.arrays import compiled
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number, overlay
from symrob.calculus.number import Ends, Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NoClosedFormError, Route, UnresolvedError
from symrob.calculus.values.closed_forms import closed_form_along
from symrob.calculus.values.conditions import KnownCondition, known_conditions
from symrob.calculus.values.region import list_of_values
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.sweeps.landmarks import landmarks
from symrob.calculus.values.sweeps.scan import Bracket, sign_changes
from symrob.calculus.values.sweeps.sweep import PointSolver
from symrob.calculus.values.value import Value
from symrob.decision.analyses.tipping_scan import scan_at_once
from symrob.decision.comparison import Pair, least_of
from symrob.decision.expressions import leaves
from symrob.errors import InputError, PrecisionError, SymrobError
from symrob.time_limit import showing

_MAX_DEGREE = 8  # of a margin that is interpolated, at one solve for each coefficient
_NEXT_TO = 1e-11  # relative: the problem must be well posed this close to a flip, on both sides
_WIDENINGS = 16  # of a bracket, fivefold each, which takes it from rounding to the whole range
_MAX_SCANNED = 100  # flips; a scan that shows more has surely missed others
_SOLVES = 200  # for a scan, at some milliseconds each
_DRAWS_SCANNED = 40_000_000  # a scan over draws evaluates about this many in all
_STATES = 200  # that stand for the posterior in placing a scan's trial values
_MAX_SAMPLED = 3  # unknowns; to draw states in more takes longer than the scan
_TOO_MANY = "The preference flips too often to list. Give a narrower range with within=."


class TippingPoints(list[Value]):
    """The values of a parameter at which a preference flips, as a list.

    Parameters
    ----------
    flips : iterable of Value
        From left to right.
    complete : bool
        Whether it is proved that there are no others. It is kept as an attribute.
    trusted : bool, default True
        False if reweighted draws say nothing of a part of the range. It is kept likewise.
    searched : pair of float, optional
        The part of the range that was searched, if rounding hid the rest. It is kept likewise.
    """

    def __init__(
        self,
        flips: Iterable[Value],
        complete: bool,
        trusted: bool = True,
        searched: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(flips)
        self.complete, self.trusted = complete and trusted, trusted
        self.searched = searched

    def __repr__(self) -> str:
        caveat = " (not proved complete: a very narrow reversal may have been missed)"
        if self.searched:
            caveat = (
                f"{caveat[:-1]}; searched from {self.searched[0]:.2g} to {self.searched[1]:.2g})"
            )
        if not self.trusted:
            caveat = " (only in the part of the range where the importance weights can be trusted)"
        with showing():
            return super().__repr__() + caveat * (not self.complete)


class _UnconfirmedError(InputError):
    """A flip that the scan showed in doubles is not there at full precision."""


@dataclass(frozen=True, eq=False)
class Tipping:
    """`scope` still has the parameter free, and does not require the preference to hold."""

    pairs: tuple[Pair, ...]
    parameter: sp.Symbol
    within: sp.Interval
    scope: Scope

    def points(self) -> TippingPoints:
        others = [symbol for symbol in self.scope.free if symbol != self.parameter]
        stated = sp.And.make_args(self.scope.conditions & self.scope.requirements)
        scope = Scope(reach=self.scope.reach).extended(
            [*others, *self.within.free_symbols],
            sp.And(*(part for part in stated if not part.has(self.parameter))),
        )
        if self._degree is None and self._closed_forms is None:
            return self._scanned(scope)
        flips = list_of_values(self._flips, scope, "flips")
        is_complete = bool(scope.free) or scope.is_proved(lambda route: route.once(self._flips))
        return TippingPoints(flips, is_complete, bool(scope.free) or self._is_trusted())

    @property
    def _reweights_draws(self) -> bool:
        expressions = self.pairs[0].problem.belief.expressions
        return self.scope.reach.simulated and any(e.has(self.parameter) for e in expressions)

    def _is_trusted(self) -> bool:
        """Whether any importance weights pass their check at both ends of the range."""
        try:
            for end in (self.within.start, self.within.end) if self._reweights_draws else ():
                self.scope.bind({self.parameter: end})
        except InputError:
            return False
        return True

    def _flips(self, route: Route) -> list[Number]:
        ends = number(route, self.within.start), number(route, self.within.end)
        if self._degree is not None:
            with suppress(NoClosedFormError):  # Interpolation needs digits.
                flips = _sign_changes(self._interpolated(route, ends, self._degree))
                return [x for x in flips if self._is_posed_around(route, x)]
        if self._closed_forms is None:
            raise NoClosedFormError
        known = self._well_posed
        inside = sp.Piecewise((1, known.condition), (0, True))
        *margins, posed = (
            Piecewise.of(route, form, self.parameter, ends).filled()
            for form in (*self._closed_forms, inside)
        )
        flips = _sign_changes(margins, posed)
        return [x for x in flips if known.is_complete or self._is_posed_around(route, x)]

    def _is_posed_around(self, route: Route, flip: Number) -> bool:
        given = {s: route.substituted(s) for s in self.scope.free if s != self.parameter}
        if not all(value.is_number for value in given.values()):
            raise NoClosedFormError
        x = route.to_float(flip)
        step = _NEXT_TO * (abs(x) or 1)
        sides = x - step, x + step
        wholes = np.ceil(x) - 1, np.floor(x) + 1
        return self._is_posed_at(wholes if self.parameter.is_integer else sides, given)

    def _is_posed_at(self, places: Iterable[float], given: dict[sp.Symbol, sp.Expr]) -> bool:
        try:
            for place in places:
                self.scope.bind(given | {self.parameter: float(place)})
        except InputError:
            return False
        return True

    def _margins(self, route: Route, value: sp.Expr) -> list[Number]:
        # In a polynomial margin the parameter only scales terms, so its values can share work.
        other = route.with_values({self.parameter: value}, shares_kept=self._degree is not None)
        return [pair.on(other).raw_margin for pair in self.pairs]

    # A margin that is a polynomial in the parameter

    @cached_property
    def _degree(self) -> int | None:
        """The margin's degree, if the parameter enters as a weight or a price does."""
        problem, degrees = self.pairs[0].problem, []
        weights, rest = problem.belief.weights_and_rest
        if any(part.has(self.parameter) for part in rest):
            return None
        for parts in (self._utilities, leaves(problem.likelihood), weights):
            degrees.append(max((_degree_in(part, self.parameter) for part in parts), default=0))
        return int(sum(degrees)) if sum(degrees) <= _MAX_DEGREE else None

    @property
    def _utilities(self) -> list[sp.Expr]:
        options = [option for pair in self.pairs for option in (pair.chosen, pair.rival)]
        return [entry for option in options for entry in leaves(option.expression)]

    def _interpolated(self, route: Route, ends: Ends, degree: int) -> list[Piecewise]:
        """A polynomial is known everywhere from a few of its values."""
        lower, upper = map(route.to_float, ends)
        # With a node next to 0, a small root keeps its digits in a wide range.
        first = float(np.clip(0, lower, upper))
        reach = max(lower - first, upper - first, key=abs)
        reach = reach if np.isfinite(reach) else np.copysign(max(abs(first), 1), reach)
        gap = sp.Rational(f"{reach / (degree + 1):.2e}")
        nodes = [sp.Rational(repr(first)) + k * gap for k in range(degree + 1)]
        values = [self._margins(route, node) for node in nodes]
        bases = [
            sp.Mul(*((self.parameter - x) / (node - x) for x in nodes if x != node))
            for node in nodes
        ]
        functions = [Piecewise.of(route, basis, self.parameter, ends) for basis in bases]
        return [
            reduce(Piecewise.__add__, map(Piecewise.scaled, functions, column))
            for column in zip(*values, strict=True)
        ]

    # A margin with a closed form

    @cached_property
    def _closed_forms(self) -> list[sp.Expr] | None:
        margins = [pair.raw_margin for pair in self.pairs]
        found = [closed_form_along(m, self.scope, self.parameter, self.within) for m in margins]
        return None if any(margin is None for margin in found) else found

    @cached_property
    def _well_posed(self) -> KnownCondition:
        scope = self.scope.extended([], self.within.interior.as_relational(self.parameter))
        return reduce(and_, (known_conditions(m, scope) for m in self._closed_forms or ()))

    # Any other margin

    def _scanned(self, scope: Scope) -> TippingPoints:
        if scope.free:
            raise InputError(
                f"This has no closed form in {', '.join(map(str, scope.free))}. Give those "
                "parameters values first."
            )
        span, solves = (float(self.within.start), float(self.within.end)), _SOLVES
        if self.scope.reach.simulated and not self._reweights_draws:  # Their check is slow.
            affordable = _DRAWS_SCANNED // len(self.pairs[0].problem.domain)
            solves = min(max(affordable, _SOLVES), 10 * _SOLVES)
        advantage = partial(least_of, [pair.advantage for pair in self.pairs])
        job = PointSolver(advantage, self.scope, [self.parameter])
        marks = self._marks(span)
        at_once = scan_at_once(self.pairs, job, span, marks)
        brackets, searched = at_once or (sign_changes(job, span, marks, solves), span)
        if len(brackets) > _MAX_SCANNED:
            raise InputError(_TOO_MANY)
        limits = [span[0], *((a.upper + b.lower) / 2 for a, b in pairwise(brackets)), span[1]]
        found = []
        for bracket, between in zip(brackets, pairwise(limits), strict=False):
            with suppress(_UnconfirmedError, PrecisionError):
                if not at_once or self._is_posed_at(bracket[:2], {}):
                    scope.evaluate(flip := partial(self._flip_in, bracket, between))
                    found.append(Value(flip, scope))
        return TippingPoints(
            found, False, self._is_trusted(), None if searched == span else searched
        )

    def _flip_in(self, bracket: Bracket, limits: tuple[float, float], route: Route) -> Number:
        route.numerics().assume(Unproved.SEARCH_IN_DOUBLES)
        return route.once(self._solved, bracket, limits)

    def _solved(self, route: Route, bracket: Bracket, limits: tuple[float, float]) -> Number:
        """Rounding, or a subsample of the draws, may move it a little outside its bracket."""
        numerics, (lower, upper, direction) = route.numerics(), bracket

        def rising(x: Number) -> Number:
            least = route.least(self._margins(route, route.express(numerics.rational(x))))[0]
            # A margin of 0 is no reversal, so it counts as the least positive number.
            return direction * (numerics.power_of_two(-1000) if least == 0 else least)

        for widened in range(_WIDENINGS):
            with suppress(InputError):
                ends = numerics.ball(lower), numerics.ball(upper)
                heights = [numerics.ball(rising(x)) for x in ends]
                if any(height.overlaps(0) for height in heights):
                    raise UnresolvedError("the margin's terms cancel")
                if heights[0] < 0 < heights[1]:
                    flip = route.solve(self.parameter.name, rising, *ends)
                    if not widened or self._is_posed_around(route, flip):
                        return flip
                    break
            step = 2 * (upper - lower)
            lower = max(lower - step, (lower + limits[0]) / 2)
            upper = min(upper + step, (upper + limits[1]) / 2)
        raise _UnconfirmedError("This flip does not show in ball arithmetic, or on these draws.")

    def _marks(self, span: tuple[float, float]) -> list[Doubles]:
        """The values at which a feature of one input meets the states that matter."""
        problem, scope = self.pairs[0].problem, self.scope
        inputs = [*self._utilities, *leaves(problem.likelihood), *problem.belief.expressions]
        whole, variables = sp.Tuple(*inputs), problem.belief.variables
        samples: list[dict[sp.Symbol, Doubles]] = [{}]
        if len(variables) == 1:
            fixed = [x for x in landmarks(whole, variables[0]) if x.is_number]
            samples.append({variables[0]: np.array(fixed, dtype=float)})
        trials = np.clip([-1, 1, sum(span) / 2 if np.isfinite(sum(span)) else 1], *span)
        for trial in dict.fromkeys(trials.tolist()) if 0 < len(variables) <= _MAX_SAMPLED else ():
            with suppress(SymrobError):
                bound = scope.bind({self.parameter: trial})
                samples.append(bound.evaluate(lambda r: problem.belief.on(r).scenarios(_STATES), 6))

        def values(mark: sp.Expr) -> Doubles:
            usable = [states for states in samples if mark.free_symbols <= states.keys()]
            return np.hstack([[], *(compiled(mark, list(x))(*x.values()) for x in usable)])

        return [values(mark) for mark in landmarks(whole, self.parameter)]


def _sign_changes(margins: list[Piecewise], posed: Piecewise | None = None) -> list[Number]:
    """Where the least margin turns negative or ceases to be, with `posed` not 0 on either side."""
    least = reduce(Piecewise.minimum, margins)
    if any(part.sign is None for part in least.signs.stretches):
        raise InputError(_TOO_MANY)
    route, cells = least.route, (posed or least.constant(least.route.atom(sp.S.One))).cells
    parts = [
        (upper, sign == -1, form != route.forms.zero)
        for lower, upper, (sign, form) in overlay(route, [least.signs.stretches, cells])
        if route.compare(lower, upper)
    ]
    return [
        edge
        for (edge, negative, before), (_, then_negative, after) in pairwise(parts)
        if negative != then_negative and before and after
    ]


def _degree_in(expression: sp.Expr, x: sp.Symbol) -> float:
    """A bound on its degree as a polynomial, or infinity. Nothing is multiplied out."""
    if not expression.has(x) or expression == x:
        return int(expression == x)
    if expression.is_Add or expression.is_Mul:
        degrees = [_degree_in(part, x) for part in expression.args]
        return max(degrees) if expression.is_Add else sum(degrees)
    if expression.is_Piecewise and not any(cond.has(x) for _, cond in expression.args):
        return max(_degree_in(branch, x) for branch, _ in expression.args)
    base, power = expression.as_base_exp()
    return int(power) * _degree_in(base, x) if power.is_Integer and power > 1 else np.inf
