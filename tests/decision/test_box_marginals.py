"""Marginals of problems on a box, against reference values, closed forms and SciPy."""

import json
from functools import cache
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symrob as sr
from symrob.calculus.box.iterated import Reduction, Term
from symrob.decision.beliefs.box import marginal

CASES = {
    case["name"]: case
    for case in json.loads((Path(__file__).parents[1] / "cases" / "several.json").read_text())
}
x, y, z, c, price = sp.symbols("x y z c price", real=True)
s = sp.Symbol("s", positive=True)
UNIT_SQUARE = ((0, 1), (0, 1))


def normal(state, mean, sd):
    return sp.exp(-((state - mean) ** 2) / (2 * sd**2))


def go(gain, *more, **named):
    return sr.Problem({"go": gain, "stop": 0}, *more, **named)


@cache
def reference(name):
    case = CASES[name]
    if name == "eight-schools":
        tau, effects = sp.Symbol("tau", positive=True), sp.symbols("effect:8", real=True)
        priors = normal(x, 0, 5), 1 / (25 + tau**2), *(normal(e, x, tau) for e in effects)
        data = sp.Mul(*map(normal, effects, map(int, case["y"]), map(int, case["s"])))
        return go(effects[0] - case["cost"], priors, data, state=(x, tau, *effects))
    names = {name: sp.Symbol(name, real=True) for name in case["state"]}
    keys = "gain", "priors", "likelihood", "domain"
    gain, priors, data, domain = (sp.sympify(case[k], locals=names, rational=True) for k in keys)
    return go(gain, priors, data, state=tuple(names.values()), domain=domain)


def results(problem):
    preference = problem.prefer("go")
    return {
        "margin": preference.margin,
        "advantage": preference.advantage,
        "expected_regret": preference.expected_regret,
        "density_ratio": preference.threshold(prior=sr.DensityRatio()).size,
    }


@pytest.fixture
def without_rules(monkeypatch):
    """Takes a marginal numerically, so that the rules' answer can check it."""

    def untouched(expression, ranges, keep):
        left = {symbol: ends for symbol, ends in ranges.items() if symbol not in keep}
        return Reduction((Term(expression, left),), (), ())

    def numerical(problem, kept):
        with monkeypatch.context() as patch:
            patch.setattr(marginal, "integrate_out", untouched)
            return problem.marginal(kept)

    return numerical


@pytest.mark.parametrize(
    ("name", "kept"), [(name, kept) for name, case in CASES.items() for kept in case["marginal"]]
)
def test_reference_values(name, kept):
    problem, case = reference(name).marginal(kept), CASES[name]
    found, expected = results(problem), {"advantage": case["expect"]["advantage"]}
    if "contamination" in case["marginal"][kept]:
        found["contamination"] = problem.prefer("go").threshold(prior=sr.Contamination()).size
    for key, value in (expected | case["marginal"][kept]).items():
        assert found[key].digits >= 8
        assert float(found[key]) == pytest.approx(value, rel=1e-9)
    assert float(found["density_ratio"]) > case["expect"]["density_ratio"]


def test_eight_schools_to_thirty_digits():
    """The value is from mpmath's quadrature of the hierarchy's usual formulas, at 36 digits."""
    preference = reference("eight-schools").marginal("tau").prefer("go")
    size = preference.threshold(prior=sr.DensityRatio()).size
    assert str(size.evalf(30)) == "3.08736610514797604774079654275"


def test_the_ab_test_to_thirty_digits():
    regret = reference("ab-large").marginal("p").prefer("go").expected_regret
    with mpmath.workdps(45):
        a, b, mean = 5121, 94881, mpmath.mpf(5291) / 100002
        scale = mpmath.beta(a, b)
        exact = mpmath.quad(
            lambda p: (p - mean) * p ** (a - 1) * (1 - p) ** (b - 1) / scale,
            mpmath.linspace(mean, mean + 0.012, 7),
        )
        assert abs(mpmath.mpf(regret.evalf(32)) / exact - 1) < 1e-30
    assert regret.enclosure(30)


@pytest.mark.parametrize(
    "problem",
    [
        lambda: go(y - 1, (normal(x, 0, 2), normal(y, x, 1)), normal(y, 2, 1), state=(x, y)),
        lambda: go(y + 4, (normal(x, 0, 1), normal(y, x, 1)), normal(y, 1, 1), state=(x, y)),
        lambda: go(y, sp.exp(x * y - x**2 - y**2), normal(y, 1, 1), state=(x, y)),
        lambda: go(
            y - 10**6,
            (normal(x, 0, 10**7), normal(y, x, 10**6)),
            normal(y, 3 * 10**6, 10**6),
            state=(x, y),
        ),
        lambda: go(
            sp.Piecewise((1, y > x + 0.2), (0, True)) - 0.2,
            (1, 1),
            y,
            state=(x, y),
            domain=UNIT_SQUARE,
        ),
    ],
    ids=["normal", "far tail", "joint density", "millions", "kink"],
)
def test_series_agree_with_the_rules(problem, without_rules):
    exact, fitted = results(problem().marginal(x)), results(without_rules(problem(), x))
    for key, value in fitted.items():
        assert value.status == "estimated"
        assert 8 <= value.digits <= 11
        assert float(value) == pytest.approx(float(exact[key]), rel=10.0**-value.digits)


def test_an_infimum_at_infinity(without_rules):
    """As s grows the data cease to matter, and Ψ falls to a limit."""
    problem = go(y - 0.5, (sp.exp(-s), normal(y, 0, 1)), normal(y, 3, s), state=(s, y))
    exact, fitted = (
        p.prefer("go").threshold(prior=sr.Contamination())
        for p in (problem.marginal(s), without_rules(problem, s))
    )
    assert float(fitted.size) == pytest.approx(float(exact.size), rel=1e-8)


@pytest.mark.parametrize("family", [sr.DensityRatio(), sr.Contamination(), sr.TotalVariation()])
def test_a_witness_has_margin_zero(family):
    preference = reference("mean-and-variance").marginal("sigma").prefer("go")
    margin = preference.margin_under(prior=preference.threshold(prior=family).prior)
    assert abs(float(margin)) < 1e-9 * float(preference.margin)


def test_a_light_prior_under_a_likelihood_with_heavy_tails():
    def weight(x, y):
        return np.exp(-(x**2) / 2 - y**4) / (1 + (x - y - 1) ** 2)

    total, mass = (
        integrate.cubature(lambda p, k=k: p[:, 1] ** k * weight(*p.T), [-9, -3], [9, 3], rtol=1e-11)
        for k in (1, 0)
    )
    problem = go(y, sp.exp(-(x**2) / 2 - y**4), 1 / (1 + (x - y - 1) ** 2), state=(x, y))
    found = problem.marginal(x).expected_utility("go")
    assert float(found) == pytest.approx(total.estimate / mass.estimate, rel=1e-9)


def test_an_unknown_that_does_not_matter():
    problem = go(y, (normal(x, 0, 1), (1 + y**2) ** -2), normal(y, 1, 1) / sp.cosh(x), state=(x, y))
    found = results(problem.marginal(x))
    assert found["expected_regret"] == 0
    assert found["density_ratio"] == sp.oo


def test_parameters_and_an_action_stay_free():
    priors = sp.exp(-s), (1 + y**2 / 3) ** -2
    problem = sr.Problem(-((y - c) ** 2), priors, normal(y, 2, s) / s, state=(s, y), action=c)

    def moment(k):
        def f(y, s):
            return y**k * stats.expon.pdf(s) * stats.t.pdf(y, 3) * stats.norm.pdf(y, 2, s)

        return integrate.cubature(
            lambda p: f(2 + p[:, 0] * p[:, 1], p[:, 1]) * p[:, 1], [-9, 0], [9, 40], rtol=1e-10
        ).estimate

    mean = moment(1) / moment(0)
    assert float(problem.marginal(s).best()[0]) == pytest.approx(mean, rel=1e-8)
    advantage = problem.replace(utility={"go": y - price, "stop": 0}, action=None).marginal(s)
    swept = advantage.prefer("go").advantage.sweep({price: [0, 1]})
    assert swept == pytest.approx([mean, mean - 1], rel=1e-8)


def test_a_smaller_box():
    priors = normal(x, 0, 1), normal(y, x, 1), normal(z, y, 1)
    smaller = go(z, priors, normal(z, 2, 1), state=(x, y, z)).marginal(("x", y))
    assert smaller.state == (x, y)
    assert sp.expand(smaller.utility["go"]) == y / 2 + 1
    assert smaller.marginal(x).expected_utility("go").exact == sp.Rational(3, 2)


def test_a_support_that_depends_on_an_earlier_unknown():
    from sympy.stats import Beta, Uniform

    problem = go(y, (Beta("B", 2, 2), Uniform("U", 0, 3 * x)), state=(x, y))
    assert problem.domain == (sp.Interval(0, 1), sp.Interval(0, 3))
    assert problem.marginal(x).utility["go"] == 3 * x / 2
    assert problem.marginal(y).expected_utility("go").exact == sp.Rational(3, 4)


def test_an_improper_conditional_prior():
    problem = go(y, (normal(x, 0, 1), 1), normal(y, x + 1, 1), state=(x, y)).marginal(x)
    with pytest.raises(sr.InputError, match="prior of y given x is improper"):
        problem.prefer("go").threshold(prior=sr.TotalVariation())
    loss = stats.norm.pdf(1) - stats.norm.sf(1)
    assert float(results(problem)["density_ratio"]) == pytest.approx(1 + 1 / loss, rel=1e-12)


def test_refusals():
    unknowns = sp.symbols("u:4", real=True)
    tied = go(1, sp.exp(-sum(u**4 for u in unknowns)), 1 / sp.cosh(sum(unknowns)), state=unknowns)
    for kept in (unknowns[0], unknowns[:2]):
        with pytest.raises(sr.InputError, match="from_draws"):
            tied.marginal(kept)
    with pytest.raises(sr.InputError, match="There are: u0, u1"):
        tied.marginal("v")
    ratio = go(x / y, (normal(x, 1, 1), normal(y, x, 1)), state=(x, y))
    with pytest.raises(sr.DivergenceError):
        float(ratio.marginal(x).expected_utility("go"))
