import pytest
import random_problems
import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from reference import NEIGHBOURHOODS, c, close, problem, quantity, theta

import symrob as sr
from symrob.calculus.symbolic.rules import integrals

twentieths = st.integers(-40, 40).map(lambda n: sp.Rational(n, 20))
scales = st.integers(6, 50).map(lambda n: sp.Rational(n, 20))


@st.composite
def bumps(draw, x):
    z = (x - draw(twentieths) / 2) / draw(scales)
    return draw(st.sampled_from([sp.exp(-abs(z)), sp.exp(-(z**2)), sp.Max(0, 1 - z**2 / 9)]))


@st.composite
def preferences(draw):
    """Inputs (utility, prior, likelihood, a, b), with a the better alternative."""
    inputs = draw(bumps(theta - c)), draw(bumps(theta)), draw(bumps(theta) | st.just(sp.S.One))
    a, b = draw(twentieths), draw(twentieths)
    means = [float(problem(*inputs).expected_utility(x)) for x in (a, b)]
    assume(abs(means[0] - means[1]) > 1e-6)
    return (*inputs, a, b) if means[0] > means[1] else (*inputs, b, a)


def sizes(utility, prior, likelihood, a, b):
    preferred = problem(utility, prior, likelihood).prefer(a, over=b)
    return {key: quantity(preferred, key).evalf(20) for key in ("utility", "utility_unit", "prior")}


@given(preferences())
def test_the_exact_and_the_numeric_route_agree(inputs):
    preferred = problem(*inputs[:3]).prefer(inputs[3], over=inputs[4])
    assert close(preferred.margin.by_rule.evalf(40), preferred.margin.evalf(40), 38)
    size = quantity(preferred, "utility")
    # None may mean that Δ's roots have no rule. A closed form that fails its own check is logged,
    # and conftest.py fails the test on that.
    assert size.by_rule is None or close(size.by_rule.evalf(40), size.evalf(40), 38)


def test_a_wrong_rule_costs_the_closed_form_and_is_logged(monkeypatch, caplog):
    monkeypatch.setattr(integrals, "RULES", [integrals.Rule("7", lambda f, span: sp.Integer(7))])
    margin = problem(sp.exp(c) * theta, 1, domain=(0, 1)).prefer(1, over=0).margin
    assert margin.by_rule is None
    assert close(margin.evalf(), (sp.E - 1) / 2, 14)
    assert "failed its check" in caplog.text
    caplog.clear()


@given(preferences(), st.integers(-(10**6), 10**6))
def test_shifting_everything_changes_no_threshold(inputs, shift):
    utility, prior, likelihood, a, b = inputs
    moved = [e.xreplace({theta: theta - shift}) for e in (prior, likelihood)]
    before, after = sizes(*inputs), sizes(utility, *moved, a + shift, b + shift)
    assert all(close(after[key], before[key], 18) for key in before)


@given(preferences(), st.integers(-700, 700))
def test_scaling_the_likelihood_changes_no_threshold(inputs, power):
    utility, prior, likelihood, a, b = inputs
    before, after = (
        sizes(*inputs),
        sizes(utility, prior, likelihood * sp.Integer(10) ** power, a, b),
    )
    assert all(close(after[key], before[key], 18) for key in before)


@given(preferences(), st.booleans())
def test_bounds_never_lower_a_threshold(inputs, per_action):
    preferred = problem(*inputs[:3]).prefer(inputs[3], over=inputs[4])
    free, half, both = (
        preferred.threshold(utility=sr.SupNorm(bounds, per_action)).size
        for bounds in (None, (0, sp.oo), (0, 1))
    )
    assert free <= half <= both


@given(preferences(), st.sampled_from(["utility", "utility_unit", "prior"]), st.integers(1, 19))
def test_the_worst_case_has_the_margin_that_it_claims(inputs, key, twentieth):
    preferred = problem(*inputs[:3]).prefer(inputs[3], over=inputs[4])
    size = sp.Rational(twentieth, 20)
    worst = preferred.worst_case(size, **NEIGHBOURHOODS[key])
    afresh = preferred.margin_under(worst.utility, worst.prior)
    assert abs(afresh.evalf() - worst.margin.evalf()) < 1e-11
    assert (worst.margin < 0) == (quantity(preferred, key) < size)


@pytest.mark.parametrize("seed", [*range(24), 1049, 1126])
def test_random_problems_against_brute_force(seed):
    assert not random_problems.disagreements(random_problems.compare(seed))
