"""Checking a formula or a printed number against a Value."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import sympy as sp
from mpmath.libmp import prec_to_dps

from symrob.calculus.value import Value
from symrob.display.printing import Line, Math
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.inputs.parsing import parse
from symrob.verify.identities import is_identity, trial_points, value_of
from symrob.verify.verdicts import DIGITS, Verdict, refuted

_SECONDS = 20
_FEWEST_DIGITS = 10
_PRINTED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,6})?")


class _Side(NamedTuple):
    """A Float longer than a double is a rounding, so `nudged` has its last digits changed."""

    value: Value
    nudged: Value | None = None
    digits: int = DIGITS

    @classmethod
    def of(cls, given: Any, role: str, known: Iterable[sp.Symbol] = ()) -> _Side:
        if isinstance(given, Value):
            return cls(given)
        value = value_of(given, role, known)
        floats = given.atoms(sp.Float) if isinstance(given, sp.Basic) else ()
        if not (long := sorted(x for x in floats if x._prec > 53)):
            return cls(value)
        digits = min(DIGITS, *(prec_to_dps(x._prec) - 3 for x in long))
        nudges = {x: x * (1 + sp.Rational(k, 10**digits)) for k, x in enumerate(long, 1)}
        return cls(value, value_of(given.xreplace(nudges), role, known), digits)

    def blur(self, point: dict[Any, Any]) -> sp.Expr:
        """How far the rounding of its Floats may have moved it."""
        with suppress(SymrobError):
            if self.nudged is not None:
                return abs(_at(self.nudged, point)[0] - _at(self.value, point)[0])
        return sp.S.Zero


def of_value(claim: Any, truth: Any) -> Verdict:
    right = _Side.of(truth, "truth")
    if isinstance(claim, str):
        text = claim.strip().replace("−", "-")
        if _PRINTED.fullmatch(text):
            return _of_printed(Decimal(text), right.value)
        claim = parse(text, {symbol.name: symbol for symbol in right.value.parameters})
    return _of_formula(_Side.of(claim, "claim", right.value.parameters), right)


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
    return refuted({}, sp.Float(str(printed), digits + 10), truth.at_most(digits + 10))


def _of_formula(*sides: _Side) -> Verdict:
    claim, truth = (side.value for side in sides)
    if is_identity(claim, truth):
        where = () if truth.scope.conditions == sp.true else (" for ", Math(truth.scope.conditions))
        return Verdict("proved", Line("the difference cancels symbolically", *where, "."))
    agreed, skipped, deadline = [], 0, time.monotonic() + _SECONDS
    for point in trial_points(claim, truth):
        if time.monotonic() > deadline:
            skipped += 1
            continue
        try:
            right, known = _at(truth, point)
        except (InputError, PrecisionError) as error:
            if not point and isinstance(error, InputError):
                raise
            skipped += isinstance(error, PrecisionError)
            continue
        try:
            said, digits = _at(claim, point)
        except PrecisionError:
            skipped += 1
            continue
        except InputError as error:
            fault = "divergent" if isinstance(error, DivergenceError) else "undefined"
            return refuted(point, fault, right)
        digits = min(digits, known)
        if said != right and not _within(said, right, sp.Float(10) ** (1 - digits) * abs(right)):
            if not _within(said, right, blur := sum(side.blur(point) for side in sides)):
                return refuted(point, said, right)
            if blur * 10**_FEWEST_DIGITS > abs(right):
                skipped += 1
                continue
            digits = min(int(sp.log(abs(right) / blur, 10)), *(side.digits for side in sides))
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


def _within(said: sp.Expr, right: sp.Expr, slack: sp.Expr) -> bool:
    return bool(said.is_finite and right.is_finite and abs(said - right) <= slack)


def _at(value: Value, point: dict[Any, Any]) -> tuple[sp.Expr, int]:
    """The number, and how many of its digits are known."""
    bound = (
        value.subs({symbol: point[symbol] for symbol in value.parameters})
        if value.parameters
        else value
    )
    number = bound.at_most(DIGITS)
    return (sp.S.Zero, DIGITS) if bound == 0 else (number, int(min(bound.digits, DIGITS)))
