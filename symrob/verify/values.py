"""Checking a formula or a printed number against a Value or an expression."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import sympy as sp

from symrob.calculus.route import NoClosedFormError
from symrob.calculus.symbolic.solvers import TimedSolvers
from symrob.calculus.symbolic.tidy import tidy
from symrob.calculus.values.rules import under_rules
from symrob.calculus.values.scope import Scope, assumed
from symrob.calculus.values.value import Value
from symrob.display.printing import Line, Math
from symrob.errors import InputError, PrecisionError
from symrob.inputs.parsing import parse
from symrob.verify.boundaries import hints_of, searched_hints_of
from symrob.verify.integrals import Diverges
from symrob.verify.points import SamplePoints
from symrob.verify.quantities import JointCase, Quantity, joint_cases
from symrob.verify.spot_checks import PointComparison, SpotCheck
from symrob.verify.verdicts import DIGITS, DIVERGENT, Verdict, agrees, proved, refuted, undecided

_JUMP = 1e-12  # more than the error of a root with no closed form can explain
_PRINTED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,6})?")


def verify_value(claim: object, truth: object, assuming: object = None) -> Verdict:
    right = Quantity.of(truth, "truth", claim.parameters if isinstance(claim, Value) else ())
    known = right.value.parameters
    if isinstance(claim, str):
        text = claim.strip().replace("−", "-")
        if _PRINTED.fullmatch(text):
            assumed(assuming, known)
            return _verify_printed(Decimal(text), right.value)
        claim = parse(text, {symbol.name: symbol for symbol in known})
    said = Quantity.of(claim, "claim", known)
    parameters = [*known, *said.value.parameters]
    assuming = assumed(assuming, parameters)
    scope = Scope().extended(parameters, assuming & right.conditions & said.conditions)
    results = [each.value.conditions for each in (said, right) if each.is_result]
    return replace(_verify_formula(said, right, scope), conditions=sp.And(assuming, *results))


def _verify_printed(printed: Decimal, truth: Value) -> Verdict:
    digits, unit = len(printed.as_tuple().digits), sp.Integer(10) ** printed.as_tuple().exponent
    claim, said = sp.Rational(*printed.as_integer_ratio()), sp.Float(str(printed), digits + 10)
    try:
        opening = Line("it is ", Math(truth.at_most(digits + 3)))
        truth.evalf(digits + 1)  # The digit after the last one printed decides.
        if claim - unit / 2 <= truth <= claim + unit / 2:
            return replace(agrees(digits, opening, " rounded."), printed="rounded")
        if 0 <= claim < truth < claim + unit or claim - unit < truth < claim <= 0:
            remark = " cut off after its last digit, not rounded."
            return replace(agrees(digits, opening, remark), printed="cut off")
    except PrecisionError as error:
        return undecided(str(error))
    except Diverges:
        return refuted({}, said, DIVERGENT)
    return refuted({}, said, truth.at_most(digits + 10))


def _verify_formula(claim: Quantity, truth: Quantity, scope: Scope) -> Verdict:
    if _is_identity(claim, truth, scope):
        return proved("the difference cancels symbolically", scope)
    forms = [each.form for each in (claim, truth) if each.form is not None]
    hints, comparison = [*hints_of(claim), *hints_of(truth)], PointComparison(claim, truth)
    points = SamplePoints(scope, forms, hints)
    verdict = (check := SpotCheck(points, comparison.at)).run()
    if verdict and (searched := [*searched_hints_of(claim), *searched_hints_of(truth)]):
        check = SpotCheck(SamplePoints(scope, forms, [*hints, *searched]), comparison.at)
        verdict = check.run()
    if verdict and len(forms) == 2 and not (claim.floats or truth.floats):
        for point, values in points.on_inexact_boundaries():
            said, right = (sp.nan if x is None else x.evalf(DIGITS) for x in values)
            if said.is_finite and right.is_finite and abs(said - right) > _JUMP * (1 + abs(right)):
                return refuted(point, said, right)
    if comparison.divergence is None or verdict.counterexample:
        return verdict
    rest = _where_it_holds(claim, truth, scope, len(check.agreed), comparison.is_always_real)
    return refuted(*comparison.divergence, DIVERGENT, rest)


def _where_it_holds(
    claim: Quantity, truth: Quantity, scope: Scope, agreed: int, is_real: bool
) -> Line:
    """For a claim that is wrong only in being finite where the integral diverges."""
    if not agreed:
        return Line(" It converges at none of the points tried." * bool(scope.free))
    converges = truth.value.conditions if isinstance(truth.form, sp.Piecewise) else sp.true
    if converges == sp.true:
        return Line(f" It holds at the {agreed} points tried at which the integral converges.")
    is_proved = _is_identity(claim, truth, scope.extended((), converges))
    tried = "" if is_proved else f"at the {agreed} points tried "
    fails = "diverges" if is_real else "diverges or is not real"
    remedy = f", and {fails} elsewhere. Say so with assuming=."
    return Line(f" It holds {tried}for ", Math(converges), remedy)


def _is_identity(claim: Quantity, truth: Quantity, scope: Scope) -> bool:
    """Whether the difference cancels in every case. No step of this rests on sampled values."""
    if claim.form is None or truth.form is None or any(map(_is_estimated, (claim, truth))):
        return False
    solvers = TimedSolvers()
    with suppress(NoClosedFormError, InputError):
        cases, _ = joint_cases([claim.form, truth.form], scope)
        if any(case.error for case in cases):
            return False
        # An expression or a Value says nothing where it is undefined, but an integral diverges.
        skipped = [case for case in cases if case.result[1] is None]
        if truth.integrals and any(case.result[0] is not None for case in skipped):
            return False
        with under_rules(scope):
            return len(skipped) < len(cases) and all(_cancels(case, solvers) for case in cases)
    return False


def _is_estimated(quantity: Quantity) -> bool:
    """Whether the signs and roots behind a constant's closed form were only estimated."""
    is_derived_constant = quantity.is_derived and not quantity.value.parameters
    return is_derived_constant and quantity.form != 0 and quantity.value.enclosure() is None


def _cancels(case: JointCase, solvers: TimedSolvers) -> bool:
    said, right = case.result
    if right is None or said == right:
        return True
    if said is None or said.is_infinite or right.is_infinite:
        return False
    if (rest := case.route.tidy(said - right)) == 0:
        return True
    # SymPy's simplify is slow, so it is asked only if a trial value is 0.
    symbols = rest.free_symbols.union(*(fact.expression.free_symbols for fact in case.facts.facts))
    size = rest.xreplace(next(case.samples(sorted(symbols, key=str)), {})).evalf(30, maxn=120)
    is_small = not (size.is_number and size.is_finite) or abs(size) < 1e-60
    return is_small and (tidy(rest.rewrite(sp.exp)) == 0 or solvers.vanishes(rest))
