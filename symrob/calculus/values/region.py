"""Region: a union of intervals whose ends are Values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import sympy as sp

from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, Route, UnresolvedError
from symrob.calculus.values.closed_forms import cases_of
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.display.printing import Displayed, Line, Math
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression


def as_set(route: Route, parts: list[Span]) -> sp.Set:
    sets = [
        sp.FiniteSet(route.express(a))
        if a is b
        else sp.Interval(route.express(a), route.express(b), *flags)
        for a, b, *flags in parts
    ]
    return _union(sets)


def _interval(lower: sp.Expr, upper: sp.Expr, *flags: bool) -> sp.Interval:
    """It stays an interval though its ends have been rounded to the same number."""
    found = sp.Interval(lower, upper, *flags)
    arguments = lower, upper, *map(sp.sympify, flags)
    return found if found.is_Interval else sp.Basic.__new__(sp.Interval, *arguments)


def _union(sets: list[sp.Set]) -> sp.Set:
    # The parts are disjoint already, and SymPy is slow to find that out.
    if len(sets) == 1:
        return sets[0]
    is_plain = not any(
        part.free_symbols or (part.is_Interval and part.start >= part.end) for part in sets
    )
    return sp.Union(*sets, evaluate=is_plain)


class Region(Displayed):
    """A finite union of intervals. A single point is an interval with equal ends."""

    def __init__(self, formula: Formula[list[Span]], scope: Scope) -> None:
        self._formula = formula
        self.scope = scope

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, (self._formula, self.scope)

    def subs(self, mapping: Mapping[Any, Any]) -> Region:
        """This region with some parameters fixed."""
        return Region(self._formula, self.scope.bind(mapping))

    def _by_cases(self, build: Callable[..., sp.Basic]) -> list[tuple[Any, Any]]:
        try:
            return cases_of(lambda route: build(route, route.once(self._formula)), self.scope)
        except NoClosedFormError:
            raise InputError(
                "This region has no closed form in its free parameters. Fix them with .subs({...})."
            ) from None

    @cached_property
    def shape(self) -> tuple[tuple[bool, bool, bool], ...]:
        """For each interval: whether it is a point, and whether each end is open."""
        if not self.scope.free:
            return self.scope.evaluate(lambda route: _shape_of(route.once(self._formula)))
        (shape, _), *others = self._by_cases(lambda _, parts: sp.sympify(_shape_of(parts)))
        if any(len(other) != len(shape) for other, _ in others):
            raise InputError(
                "The number of intervals depends on the parameters. Use .as_set(), which answers "
                "by cases, or narrow them with assuming= or .subs({...})."
            )
        return tuple(shape)

    @cached_property
    def intervals(self) -> list[tuple[Value, Value]]:
        """(lower, upper) for each interval, from left to right."""
        count = len(self.shape)
        end = partial(_end, formula=self._formula, count=count)
        return [
            (
                Value(partial(end, index=k, side=0), self.scope),
                Value(partial(end, index=k, side=1), self.scope),
            )
            for k in range(count)
        ]

    def _with_ends(self, write: Callable[[Value], sp.Expr]) -> sp.Set:
        sets = [
            sp.FiniteSet(write(lower)) if point else _interval(write(lower), write(upper), *flags)
            for (lower, upper), (point, *flags) in zip(self.intervals, self.shape, strict=True)
        ]
        return _union(sets)

    def as_set(self) -> sp.Set:
        """A SymPy set. Its ends are closed forms where the rules give them, else 30 digits."""
        if not self.scope.free:
            return self._with_ends(
                lambda end: end.at_most(30) if end.by_rule is None else end.by_rule
            )
        x, sets, earlier = sp.Dummy("x", real=True), [], sp.false
        for found, holds in self._by_cases(as_set):
            sets.append(sp.ConditionSet(x, holds & ~earlier, found))
            earlier |= holds
        return _union(sets)

    def rounded(self, digits: int) -> sp.Set:
        """As `as_set`, with a few digits for each end."""
        return self._with_ends(lambda end: end.brief(digits))

    def __contains__(self, x: Any) -> bool:
        x = x if isinstance(x, Value) else as_expression(x, "point")
        return any(
            (lower < x if left_open else lower <= x) and (upper > x if right_open else upper >= x)
            for (lower, upper), (_, left_open, right_open) in zip(
                self.intervals, self.shape, strict=True
            )
        )

    def lines(self) -> list[Line]:
        try:
            if self.scope.reach.simulated and not self.scope.free:
                return [
                    Line("from ", *lower.lines(), " to ", *upper.lines())
                    for lower, upper in self.intervals
                ]
            if not self.scope.free:
                return [Line(Math(self._with_ends(Value.compact)))]
            cases = self._by_cases(as_set)
        except SymrobError as error:
            return [Line(f"no region: {error}")]
        if len(cases) == 1:
            return [Line(Math(cases[0][0]))]
        return [
            Line(Math(found), " otherwise" if holds == sp.true else Line(" if ", Math(holds)))
            for found, holds in cases
        ]


def _shape_of(parts: list[Span]) -> tuple[tuple[bool, bool, bool], ...]:
    return tuple((a is b, left_open, right_open) for a, b, left_open, right_open in parts)


def _end(route: Route, formula: Formula[list[Span]], count: int, index: int, side: int) -> Number:
    parts = route.once(formula)
    if len(parts) != count:
        raise UnresolvedError("the number of intervals changed with the precision")
    return parts[index][side]
