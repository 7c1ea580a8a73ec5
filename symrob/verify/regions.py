"""Checking a set, an inequality or a list of ends against a Region."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Span, spans
from symrob.calculus.route import Route
from symrob.calculus.values.assumptions import assumed
from symrob.calculus.values.conditions import well_posed
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.display.printing import Line, joined
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, unify
from symrob.verify.probes import Probes
from symrob.verify.sides import Side
from symrob.verify.trials import Agreement, Trial
from symrob.verify.values import Comparison, of_value
from symrob.verify.verdicts import DIGITS, Point, Verdict, refuted, stated


class Claimed(NamedTuple):
    """An interval's ends, and whether each is open, unless the claim leaves that unsaid."""

    ends: Sequence[object]
    openness: tuple[bool, bool] | None = None


def of_region(claim: object, truth: Region, assuming: object = None) -> Verdict:
    if isinstance(claim, tuple | list):
        intervals = _pairs(claim)
        return _of_intervals(intervals, truth, assuming)
    x, inside, given = _read(claim, truth)
    parameters = [*truth.scope.free, *(inside.free_symbols - {x})]
    assuming = assumed(assuming, parameters)
    if not parameters:
        return _of_intervals(_intervals_at({}, x, inside, given), truth)
    scope = Scope().extended(parameters, assuming & well_posed(truth.scope).condition)
    derived = None
    with suppress(InputError):
        derived = truth.as_set()
    if given is not None and given == derived:
        verdict = Verdict("proved", Line("it is the set that the rules derive", stated(scope), "."))
    else:
        guides = _guides(x, inside) + ([] if derived is None else _guides(x, _member(x, derived)))
        compare = partial(_compare, x, inside, given, truth)
        verdict = Trial(Probes(scope, [], guides), scope).run(compare)
    return replace(verdict, conditions=scope.conditions)


def _pairs(claim: Sequence[object]) -> list[Claimed]:
    pairs = [claim] if claim and not isinstance(claim[0], tuple | list) else claim
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(f"Give each interval of the claim as (lower, upper), unlike {claim!r}.")
    return [Claimed(pair) for pair in pairs]  # type: ignore[arg-type]


def _read(claim: object, truth: Region) -> tuple[sp.Symbol, Boolean, sp.Set | None]:
    """A variable, the condition that it lies in the claimed set, and that set if it is plain."""
    x = sp.Dummy("x", real=True)
    if isinstance(claim, sp.Set):
        given = claim.xreplace(unify([claim], truth.scope.free))
        return x, as_condition(_member(x, given), "the claim"), given
    if not isinstance(claim, Boolean | bool) or isinstance(claim, sp.Symbol):
        raise InputError(
            "Against a Region the claim must be a SymPy set, an inequality, or pairs of ends."
        )
    condition = sp.sympify(claim)
    condition = condition.xreplace(unify([condition], truth.scope.free))
    states = condition.free_symbols - set(truth.scope.free)
    if len(states) > 1:
        names = ", ".join(sorted(map(str, states)))
        raise InputError(
            f"The claim must be about one state, but it has {names}. Give it as a set."
        )
    condition = condition.xreplace(dict.fromkeys(states, x))
    return x, as_condition(condition, "the claim"), _half_lines(condition, x)


def _member(x: sp.Symbol, given: sp.Set) -> Boolean:
    if isinstance(given, sp.ConditionSet):
        return given.condition.xreplace({given.sym: x}) & _member(x, given.base_set)
    if isinstance(given, sp.Union | sp.Intersection):
        connective = sp.Or if isinstance(given, sp.Union) else sp.And
        return connective(*(_member(x, part) for part in given.args))
    if isinstance(given, sp.Complement):
        return _member(x, given.args[0]) & ~_member(x, given.args[1])
    if isinstance(given, sp.Interval):
        above = given.start is -sp.oo or (x > given.start if given.left_open else x >= given.start)
        below = given.end is sp.oo or (x < given.end if given.right_open else x <= given.end)
        return sp.And(above, below)
    if given is sp.S.EmptySet or isinstance(given, sp.FiniteSet):
        return sp.Or(*(sp.Eq(x, element) for element in given))
    raise InputError(f"The claim {given} is not a union of intervals and points. Write it as one.")


def _edge(relation: sp.Rel, x: sp.Symbol) -> sp.Expr | None:
    """Where the two sides are equal, if their difference is linear in x."""
    gap = relation.lhs - relation.rhs
    slope = gap.diff(x) if gap.is_polynomial(x) else sp.S.Zero
    return None if slope == 0 or slope.has(x) else -gap.xreplace({x: sp.S.Zero}) / slope


def _half_lines(claim: Boolean, x: sp.Symbol) -> sp.Set | None:
    """The set that linear inequalities describe. Its ends keep their Floats, which are rounded."""
    if isinstance(claim, sp.And | sp.Or):
        parts = [_half_lines(part, x) for part in claim.args]
        combine = sp.Intersection if isinstance(claim, sp.And) else sp.Union
        return None if None in parts else combine(*parts)
    if not hasattr(claim, "gts") or (edge := _edge(claim, x)) is None:
        return None
    slope, is_strict = (claim.gts - claim.lts).diff(x), "=" not in claim.rel_op
    if slope.is_positive:
        return sp.Interval(sp.expand(edge), sp.oo, is_strict)
    return sp.Interval(-sp.oo, sp.expand(edge), True, is_strict) if slope.is_negative else None


def _guides(x: sp.Symbol, inside: Boolean) -> list[sp.Basic]:
    """The conditions on the parameters, the ends, and the gaps between those."""
    relations = list(sp.ordered(inside.atoms(sp.Rel)))
    ends = list(dict.fromkeys(e for r in relations if (e := _edge(r, x)) is not None))
    gaps = [sp.sign(a - b, evaluate=False) for k, a in enumerate(ends) for b in ends[:k]]
    calls = [call for call in sp.ordered(inside.atoms(sp.Function)) if not call.has(x)]
    return [*(r for r in relations if not r.has(x)), *ends, *gaps, *calls]


def _where(x: sp.Symbol, inside: Boolean, route: Route) -> list[Span]:
    indicator = sp.Piecewise((1, inside), (0, True), evaluate=False)
    f = Piecewise.of(route, indicator, x, (route.atom(-sp.oo), route.atom(sp.oo)))
    return spans(route, f.signs.where(1))


def _intervals_at(
    point: Point, x: sp.Symbol, inside: Boolean, given: sp.Set | None
) -> list[Claimed]:
    region = Region(partial(_where, x, inside), Scope(bindings=point))
    # Where an end is a Float, the claim's own expression stands for it, and counts as rounded.
    written = [
        end
        for part in (given.atoms(sp.Interval, sp.FiniteSet) if given is not None else ())
        for end in (part.args[:2] if isinstance(part, sp.Interval) else part.args)
        if end.has(sp.Float) or not point
    ]

    def as_written(end: object) -> object:
        for candidate in written:
            with suppress(InputError):
                value = Side.of(candidate, "claim").value
                if end == value.subs({symbol: point[symbol] for symbol in value.parameters}):
                    return candidate
        return end

    return [
        Claimed([as_written(end) for end in ends], (bool(left_open), bool(right_open)))
        for ends, (_, left_open, right_open) in zip(region.intervals, region.shape, strict=True)
    ]


def _compare(
    x: sp.Symbol, inside: Boolean, given: sp.Set | None, truth: Region, point: Point
) -> Agreement | Verdict | None:
    try:
        there = truth.subs({symbol: point[symbol] for symbol in truth.scope.free})
        pairs = there.intervals
    except InputError:
        return None
    claimed = _intervals_at(point, x, inside, given)
    if (unlike := _unlike_in_shape(claimed, there, point)) is not None:
        return unlike
    digits = DIGITS
    for interval, ends in zip(claimed, pairs, strict=True):
        for said, end in zip(interval.ends, ends, strict=True):
            found = Comparison(Side.of(said, "claim"), Side(end)).at(point)
            if not isinstance(found, Agreement):
                return found
            digits = min(digits, found.digits)
    return Agreement(digits)


def _unlike_in_shape(claimed: list[Claimed], truth: Region, point: Point) -> Verdict | None:
    if (count := len(claimed)) != len(truth.shape):
        return refuted(point, f"{count} interval" + "s" * (count != 1), _shown(truth))
    for k, (interval, (_, *right)) in enumerate(zip(claimed, truth.shape, strict=True)):
        for side, is_open in enumerate(interval.openness or ()):
            if is_open != bool(right[side]):
                which = f"{('lower', 'upper')[side]} end" + f" of interval {k + 1}" * (count > 1)
                said = f"{'open' if is_open else 'closed'} at the {which},"
                return refuted(point, said, _shown(truth))
    return None


def _shown(truth: Region) -> sp.Set | str:
    return "otherwise" if truth.scope.free else truth.rounded(10)


def _of_intervals(claimed: list[Claimed], truth: Region, assuming: object = None) -> Verdict:
    if (unlike := _unlike_in_shape(claimed, truth, {})) is not None:
        return unlike
    verdicts = [
        of_value(said, end, assuming)
        for interval, ends in zip(claimed, truth.intervals, strict=True)
        for said, end in zip(interval.ends, ends, strict=True)
    ]
    for outcome in ("refuted", "undecided"):
        if failed := [verdict for verdict in verdicts if verdict.outcome == outcome]:
            return failed[0]
    conditions = sp.And(*(verdict.conditions for verdict in verdicts))
    if not (unproved := [verdict.reason for verdict in verdicts if verdict.outcome != "proved"]):
        return Verdict(
            "proved", Line("each of its ends cancels symbolically."), conditions=conditions
        )
    reason = Line("its ends hold. ", joined(unproved, " Next end: "))
    return Verdict("agrees", reason, conditions=conditions)
