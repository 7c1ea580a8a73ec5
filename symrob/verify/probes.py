"""The points at which two sides are compared. They are read off the formulas, not drawn blind."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice, pairwise

import numpy as np
import sympy as sp
from sympy.core.assumptions import check_assumptions

from symrob.calculus.doubles import Doubles
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import NoClosedFormError, Route
from symrob.calculus.symbolic.cases import Case
from symrob.calculus.symbolic.facts import Fact, Facts
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.scope import Scope
from symrob.errors import SymrobError
from symrob.inputs.expressions import as_expression
from symrob.time_limit import OutOfTime, time_limit
from symrob.verify.identities import joint_cases
from symrob.verify.regimes import (
    boundaries_of,
    deepest,
    heights_of,
    least,
    margin_of,
    margins_at,
    parts_of,
    regimes_of,
    summits_of,
    switches_of,
)
from symrob.verify.sides import holds
from symrob.verify.verdicts import Point

_BESIDE = sp.Rational(1, 10**6)
_SIMPLE = (0, 1, -1, 2, sp.S.Half, 3, -2)
_SMALL_INTEGERS = sorted(range(-4, 13), key=abs)
_SCALES = (40, sp.Rational(1, 1000), 10**4, sp.Rational(1, 10**9), 10**7)
_ROOT_ERROR = 1e-22  # a root with no closed form comes with 30 digits
_SEARCH_SECONDS = 0.4
_MAX_ROOTS = 20
_MAX_CORNERS = 40
_TOUCHING = 1e-9  # a regime whose margin comes this close to 0 is a curve, or a single point


class Probes:
    """`forms` have the values that are compared. `guides` only tell where those may change."""

    def __init__(self, scope: Scope, forms: list[sp.Expr], guides: Iterable[sp.Basic] = ()) -> None:
        self._scope, self._forms = scope, forms
        self._guides = [*forms, *guides]
        self._roots: dict[tuple[sp.Expr, sp.Symbol, str], list[sp.Expr]] = {}
        self._seen: set[str] = set()
        self._on_boundaries: list[tuple[Point, sp.Symbol]] = []
        self._lost: set[sp.Expr] = set()  # boundaries whose roots were not found
        self._has_unvisited_branch = False

    @property
    def missed_a_case(self) -> bool:
        switches = switches_of(sp.Tuple(*self._forms)) if self._lost else ()
        return self._has_unvisited_branch or not self._lost.isdisjoint(switches)

    def allows(self, point: Point) -> bool:
        if any(check_assumptions(x, symbol) is False for symbol, x in point.items()):
            return False
        conditions = self._scope.all_conditions
        with suppress(SymrobError):
            return conditions == sp.true or Scope(bindings=point).evaluate(
                partial(holds, conditions)
            )
        return False

    def _new(self, points: Iterable[Point]) -> Iterator[Point]:
        for point in points:
            if (key := str([point[symbol] for symbol in self._scope.free])) not in self._seen:
                self._seen.add(key)
                if self.allows(point):
                    yield point

    def inside(self) -> Iterator[Point]:
        """Some ordinary points, and one in each case and each regime that those miss."""
        if not self._scope.free:
            yield {}
            return
        yield from self._new(self._bases)
        yield from self._new(self._in_cases)
        yield from self._new(self._in_regimes)

    def along_lines(self) -> Iterator[Point]:
        """On and between the boundaries, at their corners, and at simple numbers."""
        free = self._scope.free
        for seed in [*self._bases[:2], *self._in_regimes] if free else ():
            for symbol in free:
                roots = self._roots_along(symbol, seed)
                self._on_boundaries += [(seed | {symbol: x}, symbol) for x in roots]
                yield from self._new(
                    _moved(seed, symbol, [*sorted(roots, key=abs), *_around(roots)])
                )
        corners = (
            point
            for seed, _ in self._on_boundaries
            if self.allows(seed)
            for symbol in free
            for point in self._new(_moved(seed, symbol, self._roots_along(symbol, seed)))
        )
        yield from islice(corners, _MAX_CORNERS)
        rng, simple = random.Random(0), list(map(sp.sympify, _SIMPLE))
        yield from self._new(dict.fromkeys(free, x) for x in simple if free)
        yield from self._new({s: rng.choice(simple) for s in free} for _ in range(4 * len(free)))
        for base in self._bases[:1] if free else ():
            yield from self._new(p for s in free for p in _moved(base, s, simple[:4]))
            # A formula for all integers often has an exception, which no neighbour betrays.
            for symbol in (s for s in free if s.is_integer):
                yield from self._new(_moved(base, symbol, list(map(sp.Integer, _SMALL_INTEGERS))))

    def approached(self) -> Iterator[tuple[Point, list[sp.Expr | None]]]:
        """Boundaries with no closed form: a point close by, and the forms that hold on them."""
        cases, forward = self._cases
        for point, symbol in self._on_boundaries:
            if (
                point[symbol].is_Rational
                and point[symbol].q > 1 / _ROOT_ERROR
                and self.allows(point)
            ):
                dummies = {forward[s]: x for s, x in point.items() if s in forward}
                for case in cases:
                    if case.error is None and _is_on_edge(case, dummies):
                        yield point, [x if x is None else x.xreplace(dummies) for x in case.result]

    def extremes(self) -> Iterator[Point]:
        """Each parameter, and all together, at other orders of magnitude. Then by each boundary."""
        for scale in _SCALES:
            for base in self._bases[:1] if self._scope.free else ():
                yield from self._new([{s: x * scale for s, x in base.items()}])
                for symbol in base:
                    yield from self._new(_moved(base, symbol, [sp.S(scale), -sp.S(scale)]))
        for point, symbol in self._on_boundaries:
            x = _rational(point[symbol])
            gap = _BESIDE * (abs(x) or 1)
            yield from self._new(_moved(point, symbol, [x - gap, x + gap]))

    @cached_property
    def _domain(self) -> sp.Expr:
        return margin_of(self._scope.all_conditions)

    @cached_property
    def _bases(self) -> list[Point]:
        found = list(filter(self.allows, self._scope.samples(4)))
        if not found and self._domain.free_symbols:
            ones = dict.fromkeys(self._scope.free, sp.S.One)
            found = [ones | _rounded(deepest(self._domain).point, self._domain)]
        return found or [dict.fromkeys(self._scope.free, sp.Integer(2))]

    @cached_property
    def _cases(self) -> tuple[list[Case], dict[sp.Symbol, sp.Symbol]]:
        """The forms' cases, and the stand-in that each parameter has in them."""
        with suppress(NoClosedFormError, SymrobError):
            cases, dummies = joint_cases(self._forms, self._scope)
            return cases, dummies.forward
        return [], {}

    @cached_property
    def _in_cases(self) -> list[Point]:
        cases, forward = self._cases
        found = []
        for case in cases:
            # A case that is hard to sample is left to the search of the regimes.
            with suppress(OutOfTime), time_limit(2 * _SEARCH_SECONDS / len(cases)):
                for point in islice(case.samples(list(forward.values())), 2):
                    found.append({symbol: point[dummy] for symbol, dummy in forward.items()})
        return found

    @cached_property
    def _in_regimes(self) -> list[Point]:
        free, found = self._scope.free, list[Point]()
        known = list(filter(self.allows, [*self._bases, *self._in_cases])) or self._bases
        regimes = (regime for guide in self._guides for regime in regimes_of(guide))
        for margin, is_branch in dict.fromkeys(regimes):
            if not margin.free_symbols:
                continue
            points = [*known[:2], *found, *known[2:]]
            depths = margins_at(margin, free, _as_array(points, free))
            if (first := int(np.argmax(depths > 0))) >= 2 + len(found):
                found.append(points[first])
            elif depths[first] <= 0:
                found += self._entering(margin, is_branch, known)
        return found

    def _entering(self, margin: sp.Expr, is_branch: bool, known: list[Point]) -> list[Point]:
        """A point in a regime that the known ones miss, or on it if it has no inside."""
        inside, summits = self._within_domain(margin), list(summits_of(margin))
        if _is_contradictory(inside) or any(height < 0 for _, height in summits):
            return []
        guesses = [summit for summit, _ in summits]
        # The regime alone is easier to search, and often lies within the domain all the same.
        for searched in dict.fromkeys([margin, inside]):
            point, depth, is_empty = deepest(searched)
            if is_empty:
                return []
            guesses += [_rounded(point, searched)] if depth > -_TOUCHING else []
            for trial in (other | guess for guess in guesses for other in known):
                is_in = margins_at(margin, list(trial), _as_array([trial], list(trial)))[0] > 0
                if is_in and self.allows(trial):
                    return [trial]
        # Along a single parameter, every stretch between the boundaries is visited anyway.
        if is_branch and depth <= -_TOUCHING and len(inside.free_symbols) > 1:
            self._has_unvisited_branch = True
        return [known[0] | guess for guess in guesses]

    def _within_domain(self, margin: sp.Expr) -> sp.Expr:
        """Its intersection with those of the domain's conditions that bear on it."""
        for _ in self._scope.free:
            symbols = margin.free_symbols
            bearing = [part for part in parts_of(self._domain) if part.free_symbols & symbols]
            margin = least(*parts_of(margin), *bearing)
        return margin

    @cached_property
    def _boundaries(self) -> list[sp.Expr]:
        everything = sp.Tuple(*self._guides, self._scope.all_conditions)
        found, free = boundaries_of(everything), self._scope.free
        for height in heights_of(everything):
            levels = margins_at(height, free, _as_array(self._bases[:2], free))
            found += [
                height - math.floor(x) - k for x in levels if math.isfinite(x) for k in (0, 1)
            ]
        return [x for x in found if not (x.is_positive and x.args)]

    def _roots_along(self, symbol: sp.Symbol, seed: Point) -> list[sp.Expr]:
        roots: set[sp.Expr] = set()
        for boundary in self._boundaries:
            if boundary.has(symbol) and boundary not in self._lost:
                others = {s: x for s, x in seed.items() if s != symbol and boundary.has(s)}
                if (key := (boundary, symbol, str(others))) not in self._roots:
                    if (found := _roots(boundary, symbol, others)) is None:
                        self._lost.add(boundary)
                    self._roots[key] = found or []
                roots.update(self._roots[key])
        return sorted(roots, key=lambda x: x.evalf(40))


def _rounded(doubles: dict[sp.Symbol, float], margin: sp.Expr) -> Point:
    """The simplest fractions that keep the margin as it is, or at least positive."""
    symbols = list(doubles)
    trials = [
        [Fraction(x).limit_denominator(10**k) for x in doubles.values()]
        for k in (0, 1, 2, 3, 4, 6, 9, 12, 30)
    ]
    depths = margins_at(margin, symbols, np.array(trials, dtype=float)) if symbols else [0.0]
    enough = [d > 0 if depths[-1] > 0 else d > -_TOUCHING for d in depths]
    chosen = trials[int(np.argmax(enough))]
    return {s: sp.Rational(x) for s, x in zip(symbols, chosen, strict=True)}


def _is_on_edge(case: Case, point: Point) -> bool:
    """Whether the case has an equation, and holds at the point to within a root's error."""
    facts = [*case.given.facts, *case.path]
    gaps = [fact.expression.xreplace(point).evalf(40) for fact in facts if fact.signs == {0}]
    return (
        bool(gaps)
        and all(gap.is_Number and abs(gap) < _ROOT_ERROR for gap in gaps)
        and all(fact.holds_at(point) for fact in facts if fact.signs != {0})
    )


def _as_array(points: list[Point], symbols: Sequence[sp.Symbol]) -> Doubles:
    return np.array([[float(point[symbol]) for symbol in symbols] for point in points])


def _is_contradictory(margin: sp.Expr) -> bool:
    """Whether linear reasoning shows that the parts of an intersection cannot all be met."""
    real = {symbol: sp.Dummy(real=True) for symbol in margin.free_symbols}
    plain = [part.xreplace(real) for part in parts_of(margin) if not part.has(sp.Max, sp.Min)]
    return not Facts([Fact(part, frozenset({0, 1})) for part in plain]).consistent


def _roots(boundary: sp.Expr, symbol: sp.Symbol, others: Point) -> list[sp.Expr] | None:
    """In closed form where the rules give one, so that a point can lie exactly on the boundary."""

    def within(reach: sp.Expr, route: Route) -> sp.Tuple:
        f = Piecewise.of(route, boundary, symbol, (route.atom(-reach), route.atom(reach))).filled()
        edges = [stretch.upper for stretch in f.signs.stretches[:-1]]
        middle = max(len(edges) - _MAX_ROOTS, 0) // 2
        return sp.Tuple(*map(route.express, edges[middle : middle + _MAX_ROOTS]))

    slope = boundary.diff(symbol) if boundary.is_polynomial(symbol) else sp.S.Zero
    if slope != 0 and not slope.has(symbol) and boundary.is_polynomial():
        root = (-boundary.xreplace({symbol: sp.S.Zero})).xreplace(others) / slope.xreplace(others)
        return [root] if root.is_finite else []
    # A staircase or a wave can only be followed so far.
    for reach in (sp.oo, sp.Integer(12)):
        with suppress(SymrobError, OutOfTime), time_limit(_SEARCH_SECONDS):
            found = as_sympy(partial(within, reach), Scope(bindings=others), closed=True)
            return [as_expression(x, "point") for x in found if abs(x) < 1e100]
    return None


def _rational(x: sp.Expr) -> sp.Rational:
    return x if x.is_Rational else sp.Rational(x.evalf(40))


def _around(roots: list[sp.Expr]) -> list[sp.Expr]:
    """Between each two roots, and beyond them all."""
    near = list(map(_rational, roots))
    beyond = [near[0] - 1, near[-1] + 1] if near else []
    return [*((a + b) / 2 for a, b in pairwise(near)), *beyond]


def _moved(seed: Point, symbol: sp.Symbol, values: list[sp.Expr]) -> Iterator[Point]:
    for x in values:
        whole = [math.floor(x), math.ceil(x)] if symbol.is_integer else []
        yield from (seed | {symbol: y} for y in map(sp.sympify, whole or [x]))
