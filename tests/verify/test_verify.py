"""The claims are the 2003 paper's, as printed and as corrected, and some planted errors."""

import pytest
import sympy as sp
from sympy import Integral, Piecewise, Rational, exp, oo

import symrob as sr
from symrob.calculus.values.scope import Scope
from symrob.verify.points import SamplePoints
from symrob.verify.spot_checks import SpotCheck

x, c, a, b = sp.symbols("theta c a b", real=True)
LAPLACE = sr.Problem(exp(-abs(x - c)), exp(-abs(x)) / 2, state=x, action=c)
GENERAL = LAPLACE.prefer(a, over=b, assuming=(a >= 0) & (a < b))
FIXED = LAPLACE.prefer(0, over=1)
EXAMPLE_1 = GENERAL.threshold(utility=sr.SupNorm()).size
FORMULA = (exp(-a) * (a + 1) - exp(-b) * (b + 1)) / (4 * (1 - exp((a - b) / 2)))
UNIT = sr.SupNorm((0, 1))


def outcome(claim, truth):
    return sr.verify(claim, truth).outcome


def test_example_1_is_proved():
    assert outcome(FORMULA, EXAMPLE_1) == "proved"


@pytest.mark.parametrize(
    "wrong",
    [
        FORMULA + Rational(1, 10**20),
        FORMULA * Piecewise((1.001, (b > 7) & (b < 7.001)), (1, True)),
        FORMULA + exp(-b) * sp.Heaviside(a - 500),
    ],
    ids=["tiny", "narrow", "far"],
)
def test_a_planted_error_is_found_where_it_is(wrong):
    verdict = sr.verify(wrong, EXAMPLE_1)
    assert verdict.outcome == "refuted"
    assert (wrong - FORMULA).subs(verdict.counterexample) != 0


def test_printed_numbers():
    assert "rounded" in str(sr.verify("0.1679", FIXED.threshold(utility=sr.SupNorm())))
    assert "cut off" in str(sr.verify("0.1739", FIXED.threshold(utility=UNIT)))
    assert outcome("0.1738", FIXED.threshold(utility=UNIT)) == "refuted"
    assert sr.verify(("-0.1618", "0.0701"), FIXED.threshold(prior=sr.TotalVariation()).moved)


@pytest.mark.parametrize("printed", ["0.9078", "0.09078"])
def test_example_4_as_printed(printed):
    assert outcome(printed, FIXED.threshold(UNIT, sr.TotalVariation())) == "refuted"


@pytest.mark.parametrize(("sign", "holds"), [(1, False), (-1, True)])
def test_lost_minus_signs(sign, holds):
    gain = exp(-abs(x - a)) - exp(sign * abs(x - b))
    assert bool(sr.verify(Integral(gain * exp(-abs(x)), (x, -oo, oo)) / 2, GENERAL.margin)) is holds
    psi = Piecewise((exp(sign * abs(x)) - exp(x - 1), x < 1), (exp(-x) - exp(1 - x), True))
    assert bool(sr.verify(psi, FIXED.psi)) is holds


def test_the_mass_of_the_printed_measure():
    e = sp.Symbol("epsilon", positive=True)
    assert outcome(e + (1 - e) ** 2, 1) == "refuted"


def test_regions():
    assert sr.verify(x > -(a + b) / 2, GENERAL.delta_signs.positive)
    assert outcome(sp.Interval(-a / 2, oo), GENERAL.delta_signs.positive) == "refuted"


@pytest.mark.parametrize(("argument", "holds"), [(x, False), (x - c, True)])
def test_where_the_worst_utility_switches(argument, holds):
    worst = FIXED.threshold(utility=sr.SupNorm()).utility
    size, u = (1 - 2 / sp.E) / (4 - 4 * exp(-sp.S.Half)), exp(-abs(x - c))
    claim = Piecewise((u - size, argument >= -sp.S.Half), (u + size, True))
    assert bool(sr.verify(claim, worst)) is holds


def test_a_long_float_counts_as_rounded_and_a_python_float_as_typed():
    assert sr.verify(sp.pi * x, sp.pi.evalf(30) * x).digits in (26, 27)
    assert not sr.verify((sp.pi.evalf(17) - sp.pi) * 10**14, 2)
    assert outcome(sp.pi * x * (1 + sp.Rational(1, 10**24)), sp.pi.evalf(30) * x) == "refuted"
    assert outcome(0.3333333333333333, sp.Rational(1, 3)) == "refuted"


def test_a_finite_claim_for_an_infinite_truth_is_refuted():
    never = FIXED.problem.replace(domain=(-1, 0)).prefer(0, over=1)
    assert outcome(5, never.threshold(prior=sr.TotalVariation())) == "refuted"


def test_the_last_margin_in_example_4s_table():
    (row,) = sr.six_steps(FIXED, sizes=[0.09078]).rows
    assert outcome("-0.0000980", row.margin) == "refuted"
    assert outcome("-0.0425", row.margin) == "agrees"


def where(condition):
    return Piecewise((1, condition), (0, True))


def to_infinity(integrand, lower=0):
    return Integral(integrand, (x, lower, oo))


@pytest.mark.parametrize(
    ("claim", "truth"),
    [
        (sp.floor(a) + 1, sp.ceiling(a)),
        (sp.floor(a**2 + Rational(1, 7)) + 1, sp.ceiling(a**2 + Rational(1, 7))),
        (Piecewise((sp.floor(a), a > 0), (0, True)), Piecewise((sp.ceiling(a), a > 0), (0, True))),
        (Piecewise((1, a > 0), (5, True)), Piecewise((1, a > 0), (oo, True))),
        (where(a**2 < 2), where(a**2 <= 2)),
        (where(a > 0.5), where(a >= Rational(1, 2))),
        (sp.pi + exp(-1000), sp.pi),
    ],
)
def test_a_claim_that_fails_on_a_boundary_or_in_one_branch(claim, truth):
    verdict = sr.verify(claim, truth)
    assert verdict.outcome == "refuted"
    assert claim.subs(verdict.counterexample) != truth.subs(verdict.counterexample)


@pytest.mark.parametrize(
    "error",
    [
        where((a - 3.3) ** 2 + (b - 7.1) ** 2 < 1e-8),
        where(sp.expand(50 * (a + 2 * b - 33) ** 2 + (10 * a + 21 * b - 71) ** 2) < 1e-6),
        where((exp(a) + b**2 < 1.001) & (a > 0) & (sp.sin(b) > 0.01)),
        where(sp.Eq(a, Rational(31, 7)) & sp.Eq(b, -Rational(9, 11))),
        sp.Max(0, 1e-6 - (a - 33) ** 2 - (b + 1.7) ** 2 - (c - 0.3) ** 2),
        sp.Heaviside(1e-3 - abs(a - 3.21)) * sp.Heaviside(1e-3 - abs(b - 70.5)),
        exp(-(10**6) * (a - 7.3) ** 2 - 10**5 * (b + 2.2) ** 2),
    ],
    ids=["disc", "thin ellipse", "lens", "point", "cap", "square", "bump"],
)
def test_an_error_confined_to_a_small_place(error):
    verdict = sr.verify(sp.sin(a) ** 2 + sp.cos(a) ** 2 + error, 1)
    assert verdict.outcome == "refuted"
    assert error.subs(verdict.counterexample) > 1e-9


def test_boundaries_that_are_far_out_or_have_no_closed_form():
    among = (a > 20.1) & (a < 31.3)
    assert sr.verify(sp.floor(a) + 1, sp.ceiling(a), assuming=among).counterexample[a].is_Integer
    root = sr.verify(where(exp(a) + a > 3), where(exp(a) + a >= 3)).counterexample[a]
    assert float(root) == pytest.approx(float(3 - sp.LambertW(exp(3))))


def test_true_claims_about_steps_agree():
    assert sr.verify(sp.floor(2 * a), sp.floor(a) + sp.floor(a + sp.S.Half))
    assert sr.verify(a + where(a**2 + b**2 + 1 < a * b), a)
    assert outcome(sp.sqrt(a**2), a) == "refuted"
    assert sr.verify(sp.sqrt(a**2), a, assuming=a >= 0).outcome == "proved"


def test_a_branch_that_cannot_be_settled_leaves_it_undecided():
    never = where(sp.expand((a**2 - b**3) ** 2 + (a - b) ** 4) + 1 < 0)
    assert outcome(a + never, a) == "undecided"


def test_a_regions_ends_must_be_open_where_it_is():
    problem = sr.Problem(-((x - c) ** 2), exp(-(x**2)), state=x, action=c)
    fixed = problem.prefer(0, over=1).psi_signs.positive
    assert outcome(sp.Interval(-oo, sp.S.Half), fixed) == "refuted"
    assert outcome(sp.Interval.open(-oo, sp.S.Half), fixed) == "proved"
    assert sr.verify(x**3 < Rational(1, 8), fixed)
    assert outcome(sp.Ne(x, 1), fixed) == "refuted"
    general = problem.prefer(a, over=b, assuming=(a >= 0) & (a < b)).psi_signs.positive
    assert sr.verify((x - a) ** 2 < (x - b) ** 2, general)
    assert outcome(x <= (a + b) / 2, general) == "refuted"
    assert (
        outcome(x < (a + b) / 2 + where((a - 3) ** 2 + (b - 8) ** 2 < 1e-6), general) == "refuted"
    )


def test_a_finite_claim_is_refuted_where_the_integral_diverges():
    verdict = sr.verify(1 / a, to_infinity(exp(-a * x)))
    assert verdict.outcome == "refuted"
    assert verdict.counterexample[a] < 0
    assert "holds for a > 0, and diverges elsewhere" in str(verdict)
    narrowed = sr.verify(1 / a, to_infinity(exp(-a * x)), assuming=a > 0)
    assert (narrowed.outcome, narrowed.conditions) == ("proved", a > 0)
    assert outcome(1, to_infinity(1 / x, 1)) == outcome("1.0", to_infinity(1 / x, 1)) == "refuted"
    assert outcome(0, Integral(1 / x, (x, -1, 1))) == "refuted"


@pytest.mark.parametrize(
    ("elsewhere", "holds"),
    [([(42, True)], False), ([(-oo, True)], False), ([(oo, True)], True), ([], True)],
)
def test_what_a_claim_may_say_where_the_integral_diverges(elsewhere, holds):
    claim = Piecewise((1 / (1 - a), a < 1), *elsewhere)
    assert bool(sr.verify(claim, to_infinity(exp(a * x - x)))) is holds


def test_divergence_is_found_without_a_closed_form():
    s = sp.Symbol("s", positive=True)
    claim, truth = sp.pi / sp.sin(sp.pi * s), to_infinity(x ** (s - 1) / (1 + x))
    assert sr.verify(claim, truth).counterexample[s] > 1
    assert sr.verify(claim, truth, assuming=s < 1)


def test_a_value_is_verified_within_its_conditions():
    shape, scale = sp.symbols("alpha beta", positive=True)
    inverse_gamma = x ** (-shape - 1) * exp(-scale / x)
    mean = sr.Problem({"x": x}, inverse_gamma, state=x, domain=(0, oo)).expected_utility("x")
    verdict = sr.verify(scale / (shape - 1), mean)
    assert (verdict.outcome, verdict.conditions) == ("proved", shape > 1)
    assert outcome(scale / shape, mean) == "refuted"
    table = sr.Problem({"A": [-1, 2, 2]}, {"x": a, "y": 0.5 - a, "z": 0.5}).expected_utility("A")
    assert sr.verify(2 - 3 * a + where(a > 0.5), table)
    assert sr.verify(2 - 3 * a + where(a >= 0.5), table).counterexample == {a: sp.S.Half}


def test_a_sympy_float_is_rounded_to_its_precision():
    assert outcome(FIXED.margin.evalf(15), FIXED.margin) == "agrees"
    assert outcome(sp.pi.evalf(10), sp.pi) == outcome(sp.pi, sp.pi.evalf(3)) == "agrees"
    assert outcome((sp.pi * a + sp.E * b).evalf(8), sp.pi * a + sp.E * b) == "agrees"
    assert outcome(sp.Float("3.141592659", 10), sp.pi) == "refuted"
    assert outcome(3.1416 * a, sp.pi * a) == "refuted"


@pytest.mark.parametrize(
    ("claim", "truth"),
    [
        (sp.pi / 2, to_infinity(sp.sin(x) / x)),
        (sp.pi, to_infinity(sp.sin(x) ** 2 / x**2, -oo)),
        (sp.sqrt(sp.pi / 8), to_infinity(sp.sin(x**2))),
        (sp.sqrt(sp.pi / 2), to_infinity(sp.cos(x) / sp.sqrt(x))),
        (sp.pi * exp(-3), to_infinity(sp.cos(3 * x) / (1 + x**2), -oo)),
    ],
)
def test_oscillating_integrals_are_summed(claim, truth):
    assert sr.verify(claim, truth).digits == 45
    assert outcome(claim + Rational(1, 10**30), truth) == "refuted"


def test_oscillations_that_do_not_cancel_or_cannot_be_followed():
    assert outcome(1, to_infinity(sp.sin(x))) == "refuted"
    assert outcome(1, to_infinity(sp.sin(x) ** 2 / x)) == "refuted"
    assert outcome(1, to_infinity(sp.besselj(0, x))) == "undecided"
    assert sr.verify(0, to_infinity(sp.sin(a * x) / x), assuming=sp.Eq(a, 0))


m, n = sp.symbols("m n", integer=True, positive=True)


def over_half_a_turn(integrand):
    return Integral(integrand, (x, 0, sp.pi))


@pytest.mark.parametrize(
    ("integrand", "places"),
    [
        (sp.sin(m * x) * sp.sin(37 * x), {37}),
        (sp.sin((2 * m + 1) * x) * sp.sin(31 * x), {15}),
        (sp.cos(m * x) * sp.cos(7 * x) ** 2, {14}),
        (x * sp.cos(m * x**2 / sp.pi) * sp.cos(23 * x**2 / sp.pi), {23}),
        (sp.cos(m * x) * sp.cos(7 * x) * sp.cos(20 * x), {13, 27}),
    ],
)
def test_orthogonality_fails_where_waves_resonate(integrand, places):
    assert sr.verify(0, over_half_a_turn(integrand)).counterexample[m] in places


def test_resonance_between_two_parameters_or_between_a_utility_and_a_prior():
    found = sr.verify(0, over_half_a_turn(sp.cos(m * x) * sp.cos((n + 17) * x))).counterexample
    assert found[m] == found[n] + 17
    problem = sr.Problem({"A": sp.sin(m * x)}, 1 + sp.sin(19 * x), state=x, domain=(0, 2 * sp.pi))
    found = sr.verify(0, problem.expected_utility("A")).counterexample
    assert (found[m], float(found.truth)) == (19, 0.5)


def test_orthogonality_agrees_where_no_integer_resonates():
    assert outcome(0, over_half_a_turn(sp.sin(2 * m * x) * sp.sin(15 * x))) == "agrees"


def test_small_integers_are_tried_where_no_formula_points_to_them():
    claim = sp.sinc(sp.pi * (m - 7))
    assert sr.verify(claim, 0).counterexample[m] == 7


def test_steps_in_a_parameter_are_not_taken_for_a_constant():
    value = sr.Problem({"A": sp.floor(a) * x**2}, exp(-(x**2) / 2), state=x).expected_utility("A")
    assert outcome(0, value) == "refuted"


def test_a_boundary_that_cannot_be_evaluated_leaves_it_undecided():
    def compare(point):
        if point[a] == 7:
            raise sr.PrecisionError("Too few digits.")
        return 45

    scope = Scope().extended([a])
    assert SpotCheck(SamplePoints(scope, [abs(a - 7)]), compare).run().outcome == "undecided"
    assert SpotCheck(SamplePoints(scope, [abs(a - 80)]), compare).run().outcome == "agrees"
