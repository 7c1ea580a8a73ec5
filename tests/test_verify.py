"""The claims are the 2003 paper's, as printed and as corrected, and some planted errors."""

import pytest
import sympy as sp
from sympy import Integral, Piecewise, Rational, exp, oo

import symrob as sr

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
