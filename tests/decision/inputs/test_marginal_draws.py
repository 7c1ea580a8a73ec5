"""Marginals of simulated draws, against closed forms and group means."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from known_information import CASES, IRRELEVANT
from scipy import stats

import symrob as sr

x, y, a = sp.symbols("x y a", real=True)
CLASSES = sr.DensityRatio(), sr.TotalVariation(), sr.Contamination(), sr.KullbackLeibler()


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(np.random.default_rng(1).normal(size=(10_000, 3)), columns=list("xyz"))


def normal_loss(mean, spread=1.0):
    """E[max(-gain, 0)] for a normal gain."""
    return spread * stats.norm.pdf(mean / spread) - mean * stats.norm.sf(mean / spread)


def evppi(draws, gain, about="x", **options):
    problem = sr.Problem.from_draws(draws, {"go": gain, "stop": 0}, **options)
    return problem.value_of_information(about)


@pytest.mark.parametrize("name", CASES)
def test_known_values_of_information(name):
    case = CASES[name]
    errors = [float(case.value(20_000, seed)) - case.truth for seed in range(4)]
    # Each has a standard error of about 0.006, and of 0.015 in a chain.
    assert abs(np.mean(errors)) < (0.025 if "chain" in name else 0.01)


@pytest.mark.parametrize("name", IRRELEVANT)
def test_an_irrelevant_input_is_worth_exactly_nothing(name):
    assert [float(IRRELEVANT[name].value(2000, seed)) for seed in range(12)] == [0] * 12


def test_copies_of_one_extreme_draw_are_no_rare_event():
    assert [float(IRRELEVANT["resampled"].value(100_000, seed)) for seed in (4, 12)] == [0, 0]


def test_the_error_includes_the_regression():
    """Two group means decide it. Held fixed, they would leave a seventh of the error."""
    rng = np.random.default_rng(2)
    group = rng.integers(2, size=2000)
    draws = {"x": group, "gain": np.where(group, 1, -0.5) + 2 * rng.normal(size=2000)}
    lower, upper = evppi(draws, "gain").interval(rng=0)
    expected = 1.96 * np.std(draws["gain"] * (1 - group)) / np.sqrt(2000)
    assert (upper - lower) / 2 == pytest.approx(expected, rel=0.25)


def test_an_effect_too_weak_to_show_lies_within_the_error():
    found = CASES["weak"].value(1000, 0)
    assert found == 0 and found.interval(rng=0)[1] > CASES["weak"].truth


def test_a_few_categories_get_their_own_means():
    rng = np.random.default_rng(3)
    draws = pd.DataFrame({"x": rng.integers(4, size=2000), "w": rng.random(2000)})
    draws["gain"] = np.cos(2 * draws.x) + 0.3 + rng.normal(size=2000)
    sums = (draws.gain * draws.w).groupby(draws.x).sum() / draws.w.sum()
    assert float(evppi(draws, "gain", weights="w")) == pytest.approx(-sums[sums < 0].sum())


@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_a_jump_is_found_to_the_row(frame, scale):
    draws = {"x": frame.x * scale, "gain": np.where(frame.x > 1.234, -1, 2) * scale}
    assert float(evppi(draws, "gain")) / scale == pytest.approx(np.mean(frame.x > 1.234))


def test_a_rare_event_is_seen(frame):
    rare = np.arange(len(frame)) % 1000 == 0
    assert float(evppi(frame.assign(x=rare), "1 - 30*x + y")) == pytest.approx(0.029, rel=0.05)


def test_a_function_of_the_kept_columns_is_not_fitted(frame):
    problem = sr.Problem.from_draws(frame, {"go": "sin(900*x) + y", "stop": "y - 1/2"})
    expected = np.maximum(-np.sin(900 * frame.x) - 0.5, 0).mean()
    assert float(problem.value_of_information("x")) == pytest.approx(expected, rel=1e-9)


def test_what_all_alternatives_share_does_not_matter(frame):
    draws = frame.assign(go=50 * frame.x**3 + frame.y + 0.03, stop=50 * frame.x**3 + frame.z)
    problem = sr.Problem.from_draws(draws, {"go": "go", "stop": "stop"})
    assert problem.value_of_information("x") == 0


def test_no_regret_without_a_reversal(frame):
    """Neither rival ever wins on average, though one does against the other."""
    utilities = {"go": "1", "left": "tanh(x)/10 + 3*y", "right": "-tanh(x)/10 + 3*y"}
    assert sr.Problem.from_draws(frame, utilities).value_of_information("x") == 0


@pytest.mark.parametrize("prior", CLASSES, ids=str)
def test_every_class_serves_it_and_its_witness_ties(frame, prior):
    problem = sr.Problem.from_draws(frame, {"go": "tanh(x) + y + 1/2", "stop": 0})
    preference = problem.marginal("x").prefer("go")
    found = preference.threshold(prior=prior)
    direct = sr.Problem.from_draws(frame, {"go": "tanh(x) + 1/2", "stop": 0}).prefer("go")
    assert float(found.size) == pytest.approx(float(direct.threshold(prior=prior).size), rel=0.25)
    assert float(preference.margin_under(prior=found.prior)) == pytest.approx(0, abs=1e-9)


def test_a_bounded_utility_stays_in_bounds_and_its_witness_ties(frame):
    problem = sr.Problem.from_draws(
        frame, {"go": sp.Piecewise((1, 3 * x + y > -1), (0, True)), "stop": 0.5}
    )
    preference = problem.marginal("x").prefer("go")
    found = preference.threshold(utility=sr.SupNorm(per_action=True, bounds=(0, 1)))
    assert float(preference.margin_under(utility=found.utility)) == pytest.approx(0, abs=1e-9)


def test_a_likelihood_is_averaged_too():
    """Given x, the datum 1 is N(x, 1/2), and y has the posterior mean 1 - x."""
    frame = dict(zip("xyz", np.random.default_rng(1).normal(size=(3, 100_000)), strict=True))
    utilities = {"go": "3*y + x", "stop": 1}
    drawn = sr.Problem.from_draws(frame, utilities, likelihood="exp(-2*(x + y/2 - 1)**2)")
    marginal = drawn.marginal("x")
    assert float(marginal.expected_utility("go")) == pytest.approx(
        float(drawn.expected_utility("go")), rel=1e-12
    )
    likelihood = sp.exp(-((x - 1) ** 2)) / sp.sqrt(2)
    exact = sr.Problem({"go": 3 - 2 * x, "stop": 1}, sp.exp(-(x**2) / 2), likelihood, state=x)
    for prior in CLASSES:
        found, expected = (p.prefer("go").threshold(prior=prior).size for p in (marginal, exact))
        assert float(found) == pytest.approx(float(expected), rel=0.1)


def test_parameters_and_an_action_stay_free(frame):
    prices = np.array([0.5, 1, 2, 3])
    found = evppi(frame, "k*(x + 1) + y - 1").sweep({"k": prices})
    assert found == pytest.approx(normal_loss(abs(prices - 1), prices), abs=0.02)
    estimation = sr.Problem.from_draws(frame, "-(x + y - a)**2", action=a)
    (best,) = estimation.marginal("x").best()
    assert float(best) == pytest.approx((frame.x + frame.y).mean(), abs=1e-7)
    assert float(estimation.value_of_information("x")) == pytest.approx(1, abs=0.05)
    assert estimation.value_of_information("z") == 0


def test_one_kept_column_locates_the_states(frame):
    marginal = sr.Problem.from_draws(frame, {"go": "x + y", "stop": 0}).marginal("z")
    located = marginal.scope.evaluate(lambda route: marginal.belief.on(route).prior.locations)
    assert (located.values == frame.z).all()


def test_refusals(frame):
    problem = sr.Problem.from_draws(frame, {"go": "x + y", "stop": 0})
    with pytest.raises(sr.InputError, match="y is averaged out"):
        problem.marginal("x").marginal("y")
    with pytest.raises(sr.InputError, match="at least 50 draws"):
        float(evppi(frame[:10], "x + y"))
