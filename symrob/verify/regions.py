"""Checking a set, an inequality or a list of ends against a Region."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symrob.calculus.region import Region
from symrob.calculus.value import Value
from symrob.display.printing import Line, joined
from symrob.errors import InputError, PrecisionError
from symrob.inputs.expressions import as_expression, unify
from symrob.verify.identities import trial_points, value_of
from symrob.verify.values import of_value
from symrob.verify.verdicts import DIGITS, Verdict, refuted


def of_region(claim: Any, truth: Region) -> Verdict:
    claim = _as_set(claim, truth)
    if isinstance(claim, list):
        return _of_intervals(claim, truth)
    if not truth.scope.free:
        return _of_intervals(_intervals_of(claim), truth)
    points = trial_points(
        *(
            value_of(sp.Add(*_ends_of(claim)), "claim"),
            Value(lambda route: route.atom(sp.S.Zero), truth.scope),
        )
    )
    compared = 0
    for point in points:
        try:
            there = truth.subs({symbol: point[symbol] for symbol in truth.scope.free})
            verdict = _of_intervals(
                _intervals_of(claim.subs(point, simultaneous=True)), there, prove=False
            )
        except (InputError, PrecisionError):
            continue
        if verdict.counterexample:
            return refuted(point, verdict.counterexample.claim, verdict.counterexample.truth)
        compared += 1
    if compared and claim == _symbolic(truth):
        return Verdict("proved", Line("it is the set that the rules derive."))
    return Verdict(
        "agrees" if compared else "undecided",
        Line(f"its ends hold at {compared} points of the parameters' range."),
    )


def _symbolic(region: Region) -> Any:
    try:
        return region.as_set()
    except InputError:
        return None


def _as_set(claim: Any, truth: Region) -> Any:
    """A SymPy set, or a list of pairs of ends, which may be printed numbers."""
    if isinstance(claim, tuple | list):
        return [tuple(claim)] if claim and not isinstance(claim[0], tuple | list) else list(claim)
    if isinstance(claim, sp.logic.boolalg.Boolean):
        names = {symbol.name for symbol in truth.scope.free}
        states = [symbol for symbol in claim.free_symbols if symbol.name not in names]
        if (
            len(states) == 1
            and isinstance(claim, sp.Rel)
            and (slope := (claim.gts - claim.lts).diff(states[0])).is_number
        ):
            edge, strict = (
                sp.expand(states[0] - (claim.gts - claim.lts) / slope),
                "=" not in claim.rel_op,
            )
            claim = (
                sp.Interval(edge, sp.oo, strict)
                if slope > 0
                else sp.Interval(-sp.oo, edge, True, strict)
            )
        elif len(claim.free_symbols) == 1:
            claim = claim.as_set()
    if not isinstance(claim, sp.Set):
        raise InputError(
            "Against a Region the claim must be a SymPy set, an inequality, or pairs of ends."
        )
    return claim.xreplace(unify([claim], truth.scope.free))


def _ends_of(claim: sp.Set) -> list[sp.Expr]:
    """One expression for each finite end, so that their sum has all their breakpoints."""
    return [
        k * end
        for k, end in enumerate((e for pair in _intervals_of(claim) for e in pair[:2]), 1)
        if not end.is_infinite
    ]


def _intervals_of(claim: sp.Set) -> list[tuple[Any, ...]]:
    found: list[tuple[Any, ...]] = []
    for part in claim.args if isinstance(claim, sp.Union) else [claim]:
        if isinstance(part, sp.Interval):
            found.append((part.start, part.end, bool(part.left_open), bool(part.right_open)))
        elif isinstance(part, sp.FiniteSet):
            found += [(x, x, False, False) for x in part]
        elif part is not sp.S.EmptySet:
            raise InputError(
                f"The claim {claim} is not a union of intervals and points. Write it as one."
            )
    return (
        found
        if claim.free_symbols
        else sorted(found, key=lambda interval: as_expression(interval[0], "claim"))
    )


def _of_intervals(claimed: list[tuple[Any, ...]], truth: Region, prove: bool = True) -> Verdict:
    if len(claimed) != len(truth.intervals):
        return refuted({}, f"{len(claimed)} intervals", truth.rounded(10))
    verdicts = [
        of_value(said, end) if prove else _of_numbers(said, end)
        for pair, ends in zip(claimed, truth.intervals, strict=True)
        for said, end in zip(pair[:2], ends, strict=True)
    ]
    if failed := [verdict for verdict in verdicts if not verdict]:
        return failed[0]
    same_ends = all(
        pair[2:] in ((), tuple(map(bool, shape[1:])))
        for pair, shape in zip(claimed, truth.shape, strict=True)
    )
    if same_ends and all(verdict.outcome == "proved" for verdict in verdicts):
        return Verdict("proved", Line("each of its ends cancels symbolically."))
    ends = joined(
        (verdict.reason for verdict in verdicts if verdict.outcome != "proved"), " Next end: "
    )
    return Verdict(
        "agrees",
        Line(
            "its ends hold. ",
            ends,
            "" if same_ends else " It differs in whether an end belongs to the set.",
        ),
    )


def _of_numbers(claim: sp.Expr, truth: Value) -> Verdict:
    if truth == as_expression(claim, "claim"):
        return Verdict("agrees", Line())
    return refuted({}, claim.evalf(DIGITS), truth.at_most(DIGITS))
