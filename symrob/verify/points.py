"""The points at which a claim is compared with the truth, from the ordinary to the extreme."""

import math
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice, pairwise

import numpy as np
import sympy as sp
from sympy.core.assumptions import check_assumptions

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.values.rules import Dummies
from symrob.calculus.values.scope import Point, Scope
from symrob.errors import SymrobError
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify import boundaries, regimes
from symrob.verify.quantities import JointCase, holds, joint_cases

# Special cases and slips gather at simple numbers.
_SIMPLE = sp.sympify((0, 1, -1, 2, sp.S.Half, 3, -2))
_SMALL_INTEGERS = sp.sympify(sorted(range(-4, 13), key=abs))
# The milder ones come first, as the time may run out.
_SCALES = sp.sympify((40, sp.Rational(1, 1000), 10**4, sp.Rational(1, 10**9), 10**7))
_NEXT_TO = sp.Rational(1, 10**6)  # relative: close to a boundary, but cheap to tell from it
_ROOT_ERROR = 1e-22  # a root with no closed form comes with 30 digits
_MAX_CORNERS = 40  # Their number grows as the square of the boundaries'.


class SamplePoints:
    """`forms` have the values that are compared. `hints` only tell where those may change."""

    def __init__(self, scope: Scope, forms: list[sp.Expr], hints: Iterable[sp.Basic] = ()) -> None:
        self.scope, self._forms, self._hints = scope, forms, [*forms, *hints]
        self._seen: set[tuple[sp.Expr, ...]] = set()
        self._roots: dict[tuple[sp.Expr, sp.Symbol, str], list[sp.Expr]] = {}
        self._on_boundaries: list[tuple[Point, sp.Symbol]] = []  # and the parameter that was moved
        self._unsolved: set[sp.Expr] = set()  # boundaries whose roots were not found
        self._has_unvisited_branch = False

    def required(self) -> Iterator[Point]:
        """Those that an agreement needs."""
        yield from self._new(self._ordinary)
        yield from self._new(self._in_cases)
        yield from self._new(self._in_regimes)
        yield from self._new(self._across_boundaries())
        yield from islice(self._new(self._corners()), _MAX_CORNERS)
        yield from self._new(self._simple())

    def extremes(self) -> Iterator[Point]:
        """Each parameter, and all together, at other orders of magnitude. Then by each boundary."""
        base = self._ordinary[0]
        for scale in _SCALES:
            yield from self._new([{symbol: x * scale for symbol, x in base.items()}])
            for symbol in base:
                yield from self._new(_moved(base, symbol, [scale, -scale]))
        for point, symbol in self._on_boundaries:
            x = _rational(point[symbol])
            gap = _NEXT_TO * (abs(x) or 1)
            yield from self._new(_moved(point, symbol, [x - gap, x + gap]))

    def on_inexact_boundaries(self) -> Iterator[tuple[Point, list[sp.Expr | None]]]:
        """Boundaries with no closed form: a point close by, and the forms that hold on them."""
        cases, dummies = self._cases
        for point, symbol in self._on_boundaries:
            is_inexact = point[symbol].is_Rational and point[symbol].q > 1 / _ROOT_ERROR
            if is_inexact and self._allows(point):
                values = {dummy: point[s] for s, dummy in dummies.forward.items()}
                for case in cases:
                    if case.error is None and _is_on_edge(case, values):
                        yield point, [x if x is None else x.xreplace(values) for x in case.result]

    @property
    def missed_a_case(self) -> bool:
        """Whether the points so far may have passed a case by."""
        switches = boundaries.switches_of(sp.Tuple(*self._forms)) if self._unsolved else ()
        return self._has_unvisited_branch or not self._unsolved.isdisjoint(switches)

    def _allows(self, point: Point) -> bool:
        if any(check_assumptions(x, symbol) is False for symbol, x in point.items()):
            return False
        if (conditions := self.scope.all_conditions) == sp.true:
            return True
        with suppress(SymrobError):
            return Scope(bindings=point).evaluate(partial(holds, conditions, {}))
        return False

    def _new(self, points: Iterable[Point]) -> Iterator[Point]:
        for point in points:
            if (key := tuple(point[symbol] for symbol in self.scope.free)) not in self._seen:
                self._seen.add(key)
                if self._allows(point):
                    yield point

    # Inside the cases and the regimes

    @cached_property
    def _domain(self) -> sp.Expr:
        return regimes.slack_of(self.scope.all_conditions)

    @cached_property
    def _ordinary(self) -> list[Point]:
        found = list(filter(self._allows, self.scope.samples(4)))
        if not found and self._domain.free_symbols:
            found = [dict.fromkeys(self.scope.free, sp.S.One) | regimes.search(self._domain)[0]]
        return found or [dict.fromkeys(self.scope.free, sp.Integer(2))]

    @cached_property
    def _cases(self) -> tuple[list[JointCase], Dummies]:
        with suppress(NoClosedFormError, SymrobError):
            return joint_cases(self._forms, self.scope)
        return [], Dummies(Scope())

    @cached_property
    def _in_cases(self) -> list[Point]:
        (cases, dummies), found = self._cases, list[Point]()
        for case in cases:
            # A case that is hard to sample is left to the search of the regimes.
            with suppress(OutOfTime), time_limit(2 * boundaries.SEARCH_SECONDS / len(cases)):
                found += dummies.samples(case, 2)
        return found

    @cached_property
    def _in_regimes(self) -> list[Point]:
        found: list[Point] = []
        known = list(filter(self._allows, [*self._ordinary, *self._in_cases])) or self._ordinary
        for regime in dict.fromkeys(r for hint in self._hints for r in regimes.regimes_of(hint)):
            if not regime.slack.free_symbols:
                continue
            # Boundaries are sought from the first two points and from those found, so these lead.
            points = [*known[:2], *found, *known[2:]]
            is_inside = regimes.slack_at(regime.slack, points) > 0
            if not is_inside.any():
                found += self._entering(regime, known)
            elif (first := int(np.argmax(is_inside))) >= 2 + len(found):
                found.append(points[first])
        return found

    def _entering(self, regime: regimes.Regime, known: list[Point]) -> list[Point]:
        """A point in a regime that the known ones miss, or on it if it has no inside."""
        slack, centres = regime.slack, list(regimes.ellipsoids_of(regime.slack))
        allowed = regimes.within(slack, self._domain)
        if regimes.is_contradictory(allowed) or any(height < 0 for _, height in centres):
            return []
        guesses = [centre for centre, _ in centres]
        # The regime alone is easier to search, and often lies within the domain all the same.
        for searched in dict.fromkeys([slack, allowed]):
            best, is_reached, is_empty = regimes.search(searched)
            if is_empty:
                return []
            guesses += [best] if is_reached else []
            for point in (other | guess for guess in guesses for other in known):
                if regimes.slack_at(slack, [point])[0] > 0 and self._allows(point):
                    return [point]
        # Along a single parameter, every stretch between the boundaries is visited anyway.
        if regime.is_branch and not is_reached and len(allowed.free_symbols) > 1:
            self._has_unvisited_branch = True
        return [known[0] | guess for guess in guesses]

    # Along each parameter

    def _across_boundaries(self) -> Iterator[Point]:
        """On each boundary, between each two, and beyond them all."""
        for start in [*self._ordinary[:2], *self._in_regimes]:
            for symbol in self.scope.free:
                roots = self._roots_along(symbol, start)
                self._on_boundaries += [(start | {symbol: x}, symbol) for x in roots]
                near = list(map(_rational, roots))
                between = [(a + b) / 2 for a, b in pairwise(near)]
                beyond = [near[0] - 1, near[-1] + 1] if near else []
                yield from _moved(start, symbol, [*sorted(roots, key=abs), *between, *beyond])

    def _corners(self) -> Iterator[Point]:
        for start, _ in self._on_boundaries:
            for symbol in self.scope.free if self._allows(start) else ():
                yield from _moved(start, symbol, self._roots_along(symbol, start))

    def _simple(self) -> Iterator[Point]:
        free, base, rng = self.scope.free, self._ordinary[0], random.Random(0)
        yield from (dict.fromkeys(free, x) for x in _SIMPLE)
        yield from ({symbol: rng.choice(_SIMPLE) for symbol in free} for _ in range(4 * len(free)))
        yield from (point for symbol in free for point in _moved(base, symbol, _SIMPLE[:4]))
        # A formula for all integers often has an exception, which no neighbour betrays.
        yield from (p for s in free if s.is_integer for p in _moved(base, s, _SMALL_INTEGERS))

    @cached_property
    def _boundaries(self) -> list[sp.Expr]:
        everything = sp.Tuple(*self._hints, self.scope.all_conditions)
        found = boundaries.boundaries_of(everything)
        for staircase in boundaries.staircases_of(everything):  # its steps by the ordinary points
            heights = filter(math.isfinite, regimes.slack_at(staircase, self._ordinary[:2]))
            found += [staircase - math.floor(height) - k for height in heights for k in (0, 1)]
        return [x for x in found if not (x.is_positive and x.args)]

    def _roots_along(self, symbol: sp.Symbol, start: Point) -> list[sp.Expr]:
        roots: set[sp.Expr] = set()
        for boundary in self._boundaries:
            if boundary.has(symbol) and boundary not in self._unsolved:
                others = {s: x for s, x in start.items() if s != symbol and boundary.has(s)}
                if (key := (boundary, symbol, str(others))) not in self._roots:
                    if (found := boundaries.roots_of(boundary, symbol, others)) is None:
                        self._unsolved.add(boundary)
                    self._roots[key] = found or []
                roots.update(self._roots[key])
        return sorted(roots, key=lambda x: x.evalf(40))


def _is_on_edge(case: JointCase, point: Point) -> bool:
    """Whether the case has an equation, and holds at the point to within a root's error."""
    facts = [*case.given.facts, *case.path]
    gaps = [fact.expression.xreplace(point).evalf(40) for fact in facts if fact.signs == {0}]
    is_close = bool(gaps) and all(gap.is_Number and abs(gap) < _ROOT_ERROR for gap in gaps)
    return is_close and all(fact.holds_at(point) for fact in facts if fact.signs != {0})


def _rational(x: sp.Expr) -> sp.Rational:
    return x if x.is_Rational else sp.Rational(x.evalf(40))


def _moved(start: Point, symbol: sp.Symbol, values: Iterable[sp.Expr]) -> Iterator[Point]:
    """An integer parameter goes to the integers on both sides of each value."""
    for x in values:
        places = map(sp.Integer, [math.floor(x), math.ceil(x)]) if symbol.is_integer else [x]
        yield from (start | {symbol: place} for place in places)
