"""Whole models whose unknowns are integrated out by rule."""

import pytest
import sympy as sp
from hierarchical_models import (
    HALF,
    LINE,
    SCHOOLS,
    SEVERAL,
    by_scipy,
    hierarchy,
    listed,
    mu,
    normal,
    quantity,
    simulated,
    tau,
)
from scipy import stats

import symrob as sr

a, b = sp.symbols("a b", real=True)


def go(gain, *inputs, **options):
    return sr.Problem({"go": gain, "stop": 0}, *inputs, **options).prefer("go", over="stop")


@pytest.mark.parametrize("name", ["eight-schools", "ab-large", "robust-control"])
def test_the_reference_values_are_proved(name):
    preferred = hierarchy(**SCHOOLS) if name == "eight-schools" else listed(name)
    for key in ("advantage", "probability", "expected_regret", "density_ratio"):
        value = quantity(preferred, key)
        assert float(value.evalf(10)) == pytest.approx(SEVERAL[name]["expect"][key], rel=2e-9)
    assert value.status == "proved"


def test_the_derivation_names_the_families():
    text = str(hierarchy(**SCHOOLS, centred=False).advantage.derivation)
    assert "9 in all (normal)" in text and "integrated in tau" in text and "0.7118842041" in text


def test_many_groups_far_from_zero():
    data = simulated(41, centre=1000)
    found = hierarchy(**data).probability.evalf(8)
    assert float(found) == pytest.approx(by_scipy(**data)["probability"], rel=1e-7)


def test_a_regression_under_the_reference_prior():
    x, y = [1, 2, 3, 4, 5, 6, 7], [1.2, 0.9, 2.3, 1.7, 2.9, 2.1, 3.4]
    likelihood = sp.Mul(*(normal(a + b * u, v, tau) for u, v in zip(x, y, strict=True)))
    preferred = go(b - 0.2, 1 / tau, likelihood, state=(a, b, tau), domain=(LINE, LINE, HALF))
    fit = stats.linregress(x, y)
    truth = stats.t(5).cdf((fit.slope - 0.2) / fit.stderr)
    assert float(preferred.probability) == pytest.approx(truth, rel=1e-12)


def test_two_means_with_a_variance_each():
    """Their difference is that of two t variables."""
    sigma = sp.Symbol("sigma", real=True)
    first = sigma**-11 * sp.exp(-(9 + 10 * (a - 1) ** 2) / (2 * sigma**2))
    second = tau**-7 * sp.exp(-(20 + 6 * b**2) / (2 * tau**2))
    preferred = go(
        a - b, 1, first * second, state=(a, b, sigma, tau), domain=[LINE] * 2 + [HALF] * 2
    )
    truth = stats.t(9, 1, 0.1**0.5).expect(stats.t(5, 0, (2 / 3) ** 0.5).cdf, epsabs=1e-12)
    assert float(preferred.probability) == pytest.approx(truth, rel=1e-9)


def test_a_closed_form_in_the_parameters():
    s, y = sp.Symbol("s", positive=True), sp.Symbol("y", positive=True)
    preferred = go(a, normal(mu, 0, 1) * normal(a, mu, 1), normal(a, y, s), state=(mu, a))
    assert sp.simplify(preferred.advantage.exact - 2 * y / (2 + s**2)) == 0


def test_exact_answers_for_two_shares():
    square = {"state": (a, b), "domain": [(0, 1)] * 2}
    # ∫ 3 b² (2b - b²) db: a is Beta(1, 2) and b is Beta(3, 1).
    assert go(b - a, 1, (1 - a) * b**2, **square).probability.exact == sp.Rational(9, 10)
    assert go(b - a, 1, a * (1 - a) * b**2 * (1 - b), **square).probability.exact == sp.Rational(
        22, 35
    )
    assert listed("ab-large").advantage.exact == sp.Rational(5291 - 5121, 100_002)


def test_a_mean_that_only_cancels_is_refused():
    with pytest.raises(sr.DivergenceError):
        go(a / b, normal(a, 0, 1) * normal(b, 2, 1), state=(a, b))
    with pytest.raises(sr.DivergenceError):
        go(a + 1, normal(a, 0, tau) / (1 + tau**2), state=(a, tau), domain=(LINE, HALF))
