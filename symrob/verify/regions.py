"""Checking a set, an inequality or a list of ends against a Region."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Span, spans
from symrob.calculus.route import Route
from symrob.calculus.values.conditions import well_posed
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Point, Scope, assumed
from symrob.calculus.values.value import Value
from symrob.display.printing import joined
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, unify
from symrob.verify.boundaries import linear_root
from symrob.verify.points import SamplePoints
from symrob.verify.quantities import Quantity, indicator, value_at
from symrob.verify.spot_checks import Finding, PointComparison, SpotCheck
from symrob.verify.values import verify_value
from symrob.verify.verdicts import DIGITS, Outcome, Verdict, agrees, proved, refuted

_X = sp.Dummy("x", real=True)  # the state, in a condition for lying in a set


class ClaimedInterval(NamedTuple):
    """Its ends, and whether each is open, unless the claim leaves that unsaid."""

    ends: Sequence[object]
    openness: Sequence[bool] = ()


class ClaimedSet(NamedTuple):
    """The condition for lying in the set, and the set as `written`, if it is a plain one."""

    inside: Boolean
    written: sp.Set | None

    def intervals_at(self, point: Point) -> list[ClaimedInterval]:
        region = Region(self._spans, Scope(bindings=point))
        return [
            ClaimedInterval([self._as_written(end, point) for end in ends], shape[1:])
            for ends, shape in zip(region.intervals, region.shape, strict=True)
        ]

    def _spans(self, route: Route) -> list[Span]:
        f = Piecewise.of(route, indicator(self.inside), _X, (route.atom(-sp.oo), route.atom(sp.oo)))
        return spans(route, f.signs.where(1))

    def _as_written(self, end: Value, point: Point) -> Value | sp.Expr:
        """Where an end is a Float, the claim's own expression stands for it, and is rounded."""
        for part in () if self.written is None else self.written.atoms(sp.Interval, sp.FiniteSet):
            for each in part.args[:2] if isinstance(part, sp.Interval) else part.args:
                with suppress(InputError):
                    is_wanted = each.has(sp.Float) or not point
                    if is_wanted and end == value_at(Quantity.of(each, "claim").value, point):
                        return each
        return end


def verify_region(claim: object, truth: Region, assuming: object = None) -> Verdict:
    if isinstance(claim, tuple | list):
        return _verify_intervals(_read_pairs(claim), truth, assuming)
    claimed = _read_set(claim, truth.scope.free)
    parameters = [*truth.scope.free, *(claimed.inside.free_symbols - {_X})]
    assuming = assumed(assuming, parameters)
    if not parameters:
        return _verify_intervals(claimed.intervals_at({}), truth)
    scope = Scope().extended(parameters, assuming & well_posed(truth.scope).condition)
    derived = None
    with suppress(InputError):
        derived = truth.as_set()
    if derived is not None and claimed.written == derived:
        verdict = proved("it is the set that the rules derive", scope)
    else:
        hints = _hints(claimed.inside) + ([] if derived is None else _hints(_member(derived)))
        verdict = SpotCheck(SamplePoints(scope, [], hints), partial(_compare, claimed, truth)).run()
    return replace(verdict, conditions=scope.conditions)


# Reading the claim


def _read_pairs(claim: Sequence[object]) -> list[ClaimedInterval]:
    given = [claim] if claim and not isinstance(claim[0], tuple | list) else claim
    pairs = [pair for pair in given if isinstance(pair, tuple | list) and len(pair) == 2]
    if len(pairs) < len(given):
        raise InputError(f"Give each interval of the claim as (lower, upper), unlike {claim!r}.")
    return list(map(ClaimedInterval, pairs))


def _read_set(claim: object, parameters: Sequence[sp.Symbol]) -> ClaimedSet:
    if not isinstance(claim, sp.Set | Boolean | bool) or isinstance(claim, sp.Symbol):
        raise InputError(
            "Against a Region the claim must be a SymPy set, an inequality, or pairs of ends."
        )
    given = sp.sympify(claim)
    given = given.xreplace(unify([given], parameters))
    if isinstance(given, sp.Set):
        return ClaimedSet(as_condition(_member(given), "the claim"), given)
    if len(states := given.free_symbols - set(parameters)) > 1:
        names = ", ".join(sorted(map(str, states)))
        raise InputError(
            f"The claim must be about one state, but it has {names}. Give it as a set."
        )
    condition = given.xreplace(dict.fromkeys(states, _X))
    return ClaimedSet(as_condition(condition, "the claim"), _half_lines(condition))


def _member(given: sp.Set) -> Boolean:
    if isinstance(given, sp.ConditionSet):
        return given.condition.xreplace({given.sym: _X}) & _member(given.base_set)
    if isinstance(given, sp.Union | sp.Intersection):
        return (sp.Or if isinstance(given, sp.Union) else sp.And)(*map(_member, given.args))
    if isinstance(given, sp.Complement):
        return _member(given.args[0]) & ~_member(given.args[1])
    if isinstance(given, sp.Interval):
        above = given.start is -sp.oo or (sp.Gt if given.left_open else sp.Ge)(_X, given.start)
        below = given.end is sp.oo or (sp.Lt if given.right_open else sp.Le)(_X, given.end)
        return sp.And(above, below)
    if given is sp.S.EmptySet or isinstance(given, sp.FiniteSet):
        return sp.Or(*(sp.Eq(_X, element) for element in given))
    raise InputError(f"The claim {given} is not a union of intervals and points. Write it as one.")


def _half_lines(claim: Boolean) -> sp.Set | None:
    """The set that linear inequalities describe. Its ends keep their Floats, which are rounded."""
    if isinstance(claim, sp.And | sp.Or):
        parts = list(map(_half_lines, claim.args))
        combine = sp.Intersection if isinstance(claim, sp.And) else sp.Union
        return None if None in parts else combine(*parts)
    is_strict = isinstance(claim, sp.Gt | sp.Lt)
    if not (is_strict or isinstance(claim, sp.Ge | sp.Le)) or (end := _end_of(claim)) is None:
        return None
    if (slope := (claim.gts - claim.lts).diff(_X)).is_positive:
        return sp.Interval(sp.expand(end), sp.oo, is_strict)
    return sp.Interval(-sp.oo, sp.expand(end), True, is_strict) if slope.is_negative else None


def _end_of(relation: sp.Rel) -> sp.Expr | None:
    return linear_root(relation.lhs - relation.rhs, _X)


def _hints(inside: Boolean) -> list[sp.Basic]:
    """The conditions on the parameters, the ends, and the gaps between those."""
    relations = list(sp.ordered(inside.atoms(sp.Rel)))
    ends = [end for end in dict.fromkeys(map(_end_of, relations)) if end is not None]
    gaps = [sp.sign(b - a, evaluate=False) for a, b in combinations(ends, 2)]
    calls = [call for call in sp.ordered(inside.atoms(sp.Function)) if not call.has(_X)]
    return [*(r for r in relations if not r.has(_X)), *ends, *gaps, *calls]


# Comparing


def _verify_intervals(
    claimed: list[ClaimedInterval], truth: Region, assuming: object = None
) -> Verdict:
    if (unlike := _unlike_in_shape(claimed, truth, {})) is not None:
        return unlike
    verdicts = [verify_value(said, end, assuming) for said, end in _paired_ends(claimed, truth)]
    if failed := [verdict for verdict in verdicts if not verdict]:
        return min(failed, key=lambda verdict: verdict.outcome is not Outcome.REFUTED)
    if unproved := [each.reason for each in verdicts if each.outcome is not Outcome.PROVED]:
        verdict = agrees(None, "its ends hold. ", joined(unproved, " Next end: "))
    else:
        verdict = proved("each of its ends cancels symbolically", Scope())
    return replace(verdict, conditions=sp.And(*(each.conditions for each in verdicts)))


def _compare(claim: ClaimedSet, truth: Region, point: Point) -> Finding:
    try:
        there = truth.subs({symbol: point[symbol] for symbol in truth.scope.free})
        _ = there.shape
    except InputError:
        return None
    claimed, digits = claim.intervals_at(point), DIGITS
    if (unlike := _unlike_in_shape(claimed, there, point)) is not None:
        return unlike
    for said, end in _paired_ends(claimed, there):
        found = PointComparison(Quantity.of(said, "claim"), Quantity(end)).at(point)
        if not isinstance(found, int):
            return found
        digits = min(digits, found)
    return digits


def _paired_ends(claimed: list[ClaimedInterval], truth: Region) -> list[tuple[object, Value]]:
    intervals = zip(claimed, truth.intervals, strict=True)
    return [pair for said, ends in intervals for pair in zip(said.ends, ends, strict=True)]


def _unlike_in_shape(claimed: list[ClaimedInterval], truth: Region, point: Point) -> Verdict | None:
    def refutation(said: str) -> Verdict:
        return refuted(point, said, "otherwise" if truth.scope.free else truth.rounded(10))

    if (count := len(claimed)) != len(truth.shape):
        return refutation(f"{count} interval" + "s" * (count != 1))
    for k, (interval, (_, *right)) in enumerate(zip(claimed, truth.shape, strict=True)):
        for side, is_open in enumerate(interval.openness):
            if is_open != right[side]:
                which = f"{('lower', 'upper')[side]} end" + f" of interval {k + 1}" * (count > 1)
                return refutation(f"{'open' if is_open else 'closed'} at the {which},")
    return None
