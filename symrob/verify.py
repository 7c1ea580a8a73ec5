"""Checking a claimed formula, set or printed number against the truth."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import sympy as sp

from symrob.calculus.expressions import as_expression, unify
from symrob.calculus.identities import is_identity, trial_points, value_of
from symrob.calculus.parsing import parse
from symrob.calculus.region import Region
from symrob.calculus.value import Value
from symrob.display.printing import Displayed, Line, Math, joined, rounded
from symrob.errors import InputError, PrecisionError

_DIGITS = 45
_SECONDS = 20
_PRINTED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,6})?")


class Counterexample(dict[Any, Any]):
    """The parameters' values. `claim` and `truth` are what the two sides are there."""

    def __init__(self, point: Any, claim: Any, truth: Any) -> None:
        super().__init__(point)
        self.claim, self.truth = claim, truth

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """True if the claim holds. `outcome` is "proved", "agrees", "refuted" or "undecided".

    For a printed number that agrees, `printed` is "rounded" or "cut off".
    """

    outcome: str
    reason: Line
    counterexample: Counterexample | None = None
    digits: int | None = None
    printed: str | None = None

    def __bool__(self) -> bool:
        return self.outcome in ("proved", "agrees")

    def lines(self) -> list[Line]:
        return [Line(f"{self.outcome}: ", self.reason)]


def verify(claim: Any, truth: Any) -> Verdict:
    """Judge a claim against a Value, a Region, an expression or a one-variable `sympy.Integral`.

    The claim is an expression, a set, or a printed number as text, which is judged at its printed
    digits. "Proved" means that the difference cancels symbolically in every case. Otherwise both
    sides are compared to 45 digits: inside the parameters' range, near its edges, far out, and on
    each side of every breakpoint.

    >>> import sympy as sp, symrob as sr
    >>> x = sp.Symbol("x", real=True)
    >>> sr.verify("1.7724", sp.Integral(sp.exp(-(x**2)), (x, -sp.oo, sp.oo)))
    agrees: it is 1.7724539 cut off after its last digit, not rounded.
    """
    if isinstance(getattr(truth, "size", None), Value):  # a Threshold stands for its size
        truth = truth.size
    if isinstance(truth, Region):
        return _of_region(claim, truth)
    truth = truth if isinstance(truth, Value) else value_of(truth, "truth")
    if isinstance(claim, str):
        text = claim.strip().replace("−", "-")
        if _PRINTED.fullmatch(text):
            return _of_printed(Decimal(text), truth)
        claim = parse(text, {symbol.name: symbol for symbol in truth.parameters})
    return _of_formula(
        claim if isinstance(claim, Value) else value_of(claim, "claim", truth.parameters), truth
    )


def _refuted(point: dict[Any, Any], claim: Any, truth: Any) -> Verdict:
    places = [Line(Math(symbol), " = ", Math(rounded(x, 15))) for symbol, x in point.items()]
    where = Line("at ", joined(places, ", "), ", ") if places else Line()
    gap = (
        claim - truth
        if isinstance(claim, sp.Expr) and claim.is_finite and truth.is_finite
        else None
    )
    digits = 6 + int(max(0, min(sp.log(abs(truth / gap), 10), _DIGITS))) if gap and truth else 6
    said = Line(claim) if isinstance(claim, str) else Line(Math(rounded(claim, digits)))
    reason = Line(
        where, "the claim is ", said, " and the truth is ", Math(rounded(truth, digits)), "."
    )
    return Verdict("refuted", reason, Counterexample(point, claim, truth))


def _of_printed(printed: Decimal, truth: Value) -> Verdict:
    digits, unit = len(printed.as_tuple().digits), sp.Integer(10) ** printed.as_tuple().exponent
    claim = sp.Rational(*printed.as_integer_ratio())
    try:
        shown = Math(truth.at_most(digits + 3))
        truth.evalf(digits + 1)
        if claim - unit / 2 <= truth <= claim + unit / 2:
            return Verdict(
                "agrees", Line("it is ", shown, " rounded."), digits=digits, printed="rounded"
            )
        if (claim >= 0 and claim < truth < claim + unit) or (
            claim <= 0 and claim - unit < truth < claim
        ):
            return Verdict(
                "agrees",
                Line("it is ", shown, " cut off after its last digit, not rounded."),
                digits=digits,
                printed="cut off",
            )
    except PrecisionError as error:
        return Verdict("undecided", Line(str(error)))
    return _refuted({}, sp.Float(str(printed), digits + 10), truth.at_most(digits + 10))


def _of_formula(claim: Value, truth: Value) -> Verdict:
    if is_identity(claim, truth):
        where = () if truth.scope.conditions == sp.true else (" for ", Math(truth.scope.conditions))
        return Verdict("proved", Line("the difference cancels symbolically", *where, "."))
    agreed, skipped, deadline = [], 0, time.monotonic() + _SECONDS
    for point in trial_points(claim, truth):
        if time.monotonic() > deadline:
            skipped += 1
            continue
        try:
            right = _at(truth, point)
        except (InputError, PrecisionError) as error:
            if not point and isinstance(error, InputError):
                raise
            skipped += isinstance(error, PrecisionError)
            continue
        try:
            said = _at(claim, point)
        except PrecisionError:
            skipped += 1
            continue
        except InputError as error:
            return _refuted(
                point, "divergent" if "diverges" in str(error) else "undefined", right[0]
            )
        digits = min(right[1], said[1])
        if right[0] != said[0] and not abs(right[0] - said[0]) <= sp.Float(10) ** (
            1 - digits
        ) * abs(right[0]):
            return _refuted(point, said[0], right[0])
        agreed.append(digits)
    if not agreed or skipped > len(agreed):
        return Verdict("undecided", Line("the two sides could not be evaluated at enough points."))
    tested = (
        f" at {len(agreed)} points: inside the range, near its edges, far out and around each "
        "breakpoint" * bool(claim.parameters or truth.parameters)
    )
    rest = f" {skipped} more could not be evaluated." * bool(skipped)
    return Verdict(
        "agrees",
        Line(f"it holds to {min(agreed)} digits{tested}. It was not proved.{rest}"),
        digits=min(agreed),
    )


def _at(value: Value, point: dict[Any, Any]) -> tuple[sp.Expr, int]:
    """The number, and how many of its digits are known."""
    bound = (
        value.subs({symbol: point[symbol] for symbol in value.parameters})
        if value.parameters
        else value
    )
    number = bound.at_most(_DIGITS)
    return (sp.S.Zero, _DIGITS) if bound == 0 else (number, int(min(bound.digits, _DIGITS)))


def _of_region(claim: Any, truth: Region) -> Verdict:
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
            return _refuted(point, verdict.counterexample.claim, verdict.counterexample.truth)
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
        return _refuted({}, f"{len(claimed)} intervals", truth.rounded(10))
    verdicts = [
        verify(said, end) if prove else _of_numbers(said, end)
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
    return _refuted({}, claim.evalf(_DIGITS), truth.at_most(_DIGITS))
