"""Results with several Values: a Region of intervals, and lists such as peaks or roots."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.ball.route import EXPRESSED_DIGITS
from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, Route, UnresolvedError
from symrob.calculus.values.closed_forms import as_sympy, cases_of
from symrob.calculus.values.scope import Scope, Substitutions
from symrob.calculus.values.value import Value
from symrob.display.printing import Displayed, Line, Math
from symrob.errors import InputError, SymrobError
from symrob.inputs.expressions import as_expression

_Spans = Formula[Sequence[Span]]


class Shape(NamedTuple):
    """All of an interval but its ends."""

    is_point: bool
    left_open: bool
    right_open: bool


class Region(Displayed):
    """A finite union of intervals, which supports `in`. A point is an interval with equal ends.

    Get one from a result, such as `Preference.psi_signs`.

    Parameters
    ----------
    formula : callable
        Computes the intervals on whichever route it is given.
    scope : Scope
        The parameters, their conditions and their values.
    """

    def __init__(self, formula: _Spans, scope: Scope) -> None:
        self._formula = formula
        self.scope = scope

    def __reduce__(self) -> tuple[type[Region], tuple[_Spans, Scope]]:
        return Region, (self._formula, self.scope)

    def subs(self, mapping: Substitutions) -> Region:
        """This region with some parameters fixed.

        Parameters
        ----------
        mapping : dict
            For each parameter, or its name, a number or an expression in other parameters.
        """
        return Region(self._formula, self.scope.bind(mapping))

    @cached_property
    def shape(self) -> tuple[Shape, ...]:
        """For each interval: whether it is a point, and whether each end is open."""
        if not self.scope.free:
            shapes = self.scope.evaluate(self._shapes_on)
        else:
            (shapes, _), *others = self._cases(lambda route: sp.sympify(self._shapes_on(route)))
            if any(len(other) != len(shapes) for other, _ in others):
                raise InputError(
                    "The number of intervals depends on the parameters. Use .as_set(), which "
                    "answers by cases, or narrow them with assuming= or .subs({...})."
                )
        return tuple(Shape(*map(bool, shape)) for shape in shapes)

    @cached_property
    def intervals(self) -> list[tuple[Value, Value]]:
        """(lower, upper) for each interval, from left to right."""
        count, scope = len(self.shape), self.scope
        ends = (partial(_end, self._formula, count, index) for index in range(count))
        return [(Value(partial(end, 0), scope), Value(partial(end, 1), scope)) for end in ends]

    def as_set(self) -> sp.Set:
        """The region as a SymPy set.

        Returns
        -------
        sympy.Set
            Its ends are closed forms where the rules give them, and otherwise have 30 digits.
            With free parameters it is a union of ConditionSets, one for each case.
        """
        if not self.scope.free:
            return self._with_ends(
                lambda end: end.at_most(EXPRESSED_DIGITS) if end.by_rule is None else end.by_rule
            )
        x, sets, earlier = sp.Dummy("x", real=True), [], sp.false
        for found, holds in self._cases(self._set_on):
            sets.append(sp.ConditionSet(x, holds & ~earlier, found))
            earlier |= holds
        return _union(sets)

    def rounded(self, digits: int) -> sp.Set:
        """As `as_set`, with short ends.

        Parameters
        ----------
        digits : int
            The significant digits of each end that is not a simple fraction.
        """
        return self._with_ends(lambda end: end.brief(digits))

    def __contains__(self, x: object) -> bool:
        x = x if isinstance(x, Value) else as_expression(x, "point")
        return any(
            (lower < x if shape.left_open else lower <= x)
            and (upper > x if shape.right_open else upper >= x)
            for (lower, upper), shape in zip(self.intervals, self.shape, strict=True)
        )

    def lines(self) -> list[Line]:
        try:
            if self.scope.free:
                cases = self._cases(self._set_on)
            elif self.scope.reach.simulated:
                return [Line("from ", *a.lines(), " to ", *b.lines()) for a, b in self.intervals]
            else:
                cases = [(self._with_ends(Value.compact), sp.true)]
        except SymrobError as error:
            return [Line(f"no region: {error}")]
        if len(cases) == 1:
            return [Line(Math(cases[0][0]))]
        return [
            Line(Math(found), " otherwise" if holds == sp.true else Line(" if ", Math(holds)))
            for found, holds in cases
        ]

    def _shapes_on(self, route: Route) -> tuple[tuple[bool, ...], ...]:
        return tuple((a is b, *openness) for a, b, *openness in route.once(self._formula))

    def _set_on(self, route: Route) -> sp.Set:
        write = route.express
        return _union(
            sp.FiniteSet(write(a)) if a is b else sp.Interval(write(a), write(b), *openness)
            for a, b, *openness in route.once(self._formula)
        )

    def _cases(self, formula: Formula[sp.Basic]) -> list[tuple[sp.Basic, Boolean]]:
        try:
            return cases_of(formula, self.scope)
        except NoClosedFormError:
            raise InputError(
                "This region has no closed form in its free parameters. Fix them with .subs({...})."
            ) from None

    def _with_ends(self, write: Callable[[Value], sp.Expr]) -> sp.Set:
        return _union(
            sp.FiniteSet(write(a)) if is_point else _interval(write(a), write(b), *openness)
            for (a, b), (is_point, *openness) in zip(self.intervals, self.shape, strict=True)
        )


def _end(formula: _Spans, count: int, index: int, side: int, route: Route) -> Number:
    if len(parts := route.once(formula)) != count:
        raise UnresolvedError("the number of intervals changed with the precision")
    return parts[index].upper if side else parts[index].lower


def _interval(lower: sp.Expr, upper: sp.Expr, *openness: bool) -> sp.Interval:
    """It stays an interval though its ends have been rounded to the same number."""
    found = sp.Interval(lower, upper, *openness)
    arguments = lower, upper, *map(sp.sympify, openness)
    return found if found.is_Interval else sp.Basic.__new__(sp.Interval, *arguments)


def _union(parts: Iterable[sp.Set]) -> sp.Set:
    # The parts are disjoint already, and SymPy is slow to find that out.
    if len(sets := list(parts)) == 1:
        return sets[0]
    is_plain = not any(s.free_symbols or (s.is_Interval and s.start >= s.end) for s in sets)
    return sp.Union(*sets, evaluate=is_plain)


def list_of_values(formula: Formula[list[Number]], scope: Scope, noun: str) -> list[Value]:
    """A Value for each of the numbers that the formula lists, wherever it lists any."""
    found = sp.sympify(as_sympy(lambda route: len(route.once(formula)), scope))
    counts = {count for count, _ in found.args} if isinstance(found, sp.Piecewise) else {found}
    if len(counts - {0}) > 1:
        raise InputError(f"The number of {noun} depends on the parameters. Give them values first.")
    count = int(max(counts))
    return [Value(partial(_entry, formula, noun, count, index), scope) for index in range(count)]


def _entry(
    formula: Formula[list[Number]], noun: str, count: int, index: int, route: Route
) -> Number:
    if len(found := route.once(formula)) != count:
        if not route.bindings:
            raise UnresolvedError(f"the number of {noun} changed with the precision")
        raise InputError(
            f"At these values there are {len(found)} {noun}, not {count}. Put them in the problem, "
            "and ask again."
        )
    return found[index]
