"""Checking a formula or a printed number against a Value."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.values.assumptions import assumed
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.display.printing import Line, Math
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.inputs.parsing import parse
from symrob.verify.guides import guides_of, searched_guides_of
from symrob.verify.identities import is_identity
from symrob.verify.integrals import Diverges
from symrob.verify.probes import Probes
from symrob.verify.sides import Digits, Side, digits_at, value_of
from symrob.verify.trials import Agreement, Trial
from symrob.verify.verdicts import DIGITS, Point, Verdict, refuted, stated

_FEWEST_DIGITS = 10
_JUMP = 1e-12  # more than the error of a root with no closed form can explain
_DIFFERENCES = 3  # the points at which the difference itself is worked out
_PRINTED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,6})?")


def of_value(claim: object, truth: object, assuming: object = None) -> Verdict:
    right = Side.of(truth, "truth", claim.parameters if isinstance(claim, Value) else ())
    if isinstance(claim, str):
        text = claim.strip().replace("−", "-")
        if _PRINTED.fullmatch(text):
            assumed(assuming, right.value.parameters)
            return _of_printed(Decimal(text), right.value)
        claim = parse(text, {symbol.name: symbol for symbol in right.value.parameters})
    said = Side.of(claim, "claim", right.value.parameters)
    parameters = [*right.value.parameters, *said.value.parameters]
    assuming = assumed(assuming, parameters)
    scope = Scope().extended(parameters, assuming & right.conditions & said.conditions)
    results = [side.value.conditions for side in (said, right) if side.given is None]
    return replace(_of_formula(said, right, scope), conditions=sp.And(assuming, *results))


def _of_printed(printed: Decimal, truth: Value) -> Verdict:
    digits, unit = len(printed.as_tuple().digits), sp.Integer(10) ** printed.as_tuple().exponent
    claim = sp.Rational(*printed.as_integer_ratio())
    shown_claim = sp.Float(str(printed), digits + 10)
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
    except Diverges:
        return refuted({}, shown_claim, "divergent")
    return refuted({}, shown_claim, truth.at_most(digits + 10))


def _of_formula(claim: Side, truth: Side, scope: Scope) -> Verdict:
    if is_identity(claim, truth, scope):
        return Verdict("proved", Line("the difference cancels symbolically", stated(scope), "."))
    forms = [side.form for side in (claim, truth) if side.form is not None]
    guides = [*guides_of(claim), *guides_of(truth)]
    probes = Probes(scope, forms, guides)
    trial, comparison = Trial(probes, scope), Comparison(claim, truth)
    verdict = trial.run(comparison.at)
    if verdict and (searched := [*searched_guides_of(claim), *searched_guides_of(truth)]):
        trial = Trial(Probes(scope, forms, [*guides, *searched]), scope)
        verdict = trial.run(comparison.at)
    if verdict and len(forms) == 2 and not (claim.has_floats or truth.has_floats):
        for point, values in probes.approached():
            said, right = (sp.nan if x is None else x.evalf(DIGITS) for x in values)
            if said.is_finite and right.is_finite and abs(said - right) > _JUMP * (1 + abs(right)):
                return refuted(point, said, right)
    if comparison.divergence is None or verdict.outcome == "refuted":
        return verdict
    rest = _where_it_holds(claim, truth, scope, len(trial.agreed), comparison.is_always_real)
    return replace(comparison.divergence, reason=Line(comparison.divergence.reason, rest))


def _where_it_holds(claim: Side, truth: Side, scope: Scope, agreed: int, is_real: bool) -> Line:
    """For a claim that is wrong only in being finite where the integral diverges."""
    if not agreed:
        return Line(" It converges at none of the points tried." * bool(scope.free))
    converges: Boolean | None = None
    if isinstance(truth.form, sp.Piecewise):
        converges = truth.value.conditions
    if converges is None or converges == sp.true:
        return Line(f" It holds at the {agreed} points tried at which the integral converges.")
    is_proved = is_identity(claim, truth, scope.extended((), converges))
    return Line(
        " It holds " + f"at the {agreed} points tried " * (not is_proved) + "for ",
        Math(converges),
        ", and diverges" + " or is not real" * (not is_real) + " elsewhere. Say so with assuming=.",
    )


class Comparison:
    """Compares two sides point by point. `divergence` is the first refutation of that kind."""

    def __init__(self, claim: Side, truth: Side) -> None:
        self._claim, self._truth = claim, truth
        self._differences = 0
        self.is_always_real = True
        self.divergence: Verdict | None = None

    def at(self, point: Point) -> Agreement | Verdict | None:
        """None where the truth says nothing. Raises `PrecisionError` if this cannot be told."""
        claim, truth = self._claim, self._truth
        if claim.by_form is not claim.value or truth.by_form is not truth.value:
            # Closed forms are quick, but only the sides themselves may refute.
            with suppress(SymrobError):
                numbers = digits_at(claim.by_form, point), digits_at(truth.by_form, point)
                if isinstance(found := self._judge(point, *numbers), Agreement):
                    return found
        try:
            right = digits_at(truth.value, point)
        except Diverges as error:
            return self._against_divergence(point, error)
        except InputError:
            if not point:
                raise
            self.is_always_real = False
            return None
        try:
            said = digits_at(claim.value, point)
        except InputError as error:
            if claim.given is None and point:
                return None
            if isinstance(error, Diverges) and error.limit == right.number:
                return Agreement(DIGITS)
            fault = "divergent" if isinstance(error, DivergenceError) else "undefined"
            return refuted(point, fault, right.number)
        return self._judge(point, said, right)

    def _against_divergence(self, point: Point, error: Diverges) -> Agreement | Verdict | None:
        try:
            said = digits_at(self._claim.value, point).number
        except InputError:
            return None
        if said.is_finite:
            if self.divergence is None:
                self.divergence = refuted(point, said, "divergent")
            return None
        if error.limit is None:
            raise PrecisionError("The integral diverges, but not plainly to oo or to -oo.")
        return Agreement(DIGITS) if said == error.limit else refuted(point, said, error.limit)

    def _judge(self, point: Point, claim: Digits, truth: Digits) -> Agreement | Verdict:
        (said, _), (right, _) = claim, truth
        sides, digits = (self._claim, self._truth), int(min(claim.known, truth.known))
        if said == right or _within(said, right, sp.Float(10) ** (1 - digits) * abs(right)):
            unseen = self._by_difference(point, said, right)
            return Agreement(digits) if unseen is None else unseen
        blurs = self._claim.blur(point, said), self._truth.blur(point, right)
        # Where rounded terms cancel, one nudge says little about how far off their sum may be.
        blur, is_lost = sum(blurs), 2 * blurs[0] > abs(said) or 2 * blurs[1] > abs(right)
        if not (is_lost or _within(said, right, blur)):
            return refuted(point, said, right)
        trusted = min(side.digits for side in sides)
        if not is_lost and blur * 10 ** min(_FEWEST_DIGITS, trusted // 3) <= abs(right):
            return Agreement(min(int(sp.log(abs(right) / blur, 10)), trusted))
        if all(side.looks_typed for side in sides):
            return refuted(point, said, right)
        raise PrecisionError("The rounding of its Floats leaves too few digits to compare.")

    def _by_difference(self, point: Point, said: sp.Expr, right: sp.Expr) -> Verdict | None:
        """A term too small for the digits compared still shows once the others have cancelled."""
        claim, truth = self._claim, self._truth
        self._differences += 1
        if self._differences > _DIFFERENCES or claim.has_floats or truth.has_floats:
            return None
        if claim.form is not None and truth.form is not None and said.is_finite:
            with suppress(SymrobError):
                gap = digits_at(value_of(claim.form - truth.form), point).number
                if gap != 0:
                    found = refuted(point, said, right)
                    by = Line(" They differ by ", Math(sp.Float(gap, 3)), ".")
                    return replace(found, reason=Line(found.reason, by))
        return None


def _within(said: sp.Expr, right: sp.Expr, slack: sp.Expr) -> bool:
    return bool(said.is_finite and right.is_finite and abs(said - right) <= slack)
