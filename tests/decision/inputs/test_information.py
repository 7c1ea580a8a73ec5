"""Values of information and probabilities of being best, against closed forms."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symrob as sr

theta, a, k = sp.symbols("theta a k", real=True)
demand, s = sp.symbols("demand s", positive=True)
PRICES = np.linspace(0.25, 3, 45)


def test_curves_of_a_table_cross_changes_of_the_best():
    def payoffs(price):
        return [[-70, 50 * price, 200 * price], [0, 0, 0], [0, 20, 20]]

    masses, names = np.array([0.5, 0.3, 0.2]), ["drill", "leave", "sell"]
    utilities = {name: dict(enumerate(row)) for name, row in zip(names, payoffs(k), strict=True)}
    problem = sr.Problem(utilities, dict(enumerate(masses)))
    tables = np.array([payoffs(price) for price in PRICES])
    expected = tables.max(axis=1) @ masses - (tables @ masses).max(axis=1)
    assert problem.value_of_information().sweep({k: PRICES}) == pytest.approx(expected)
    wins = tables == tables.max(axis=1, keepdims=True)
    shares = wins / wins.sum(axis=1, keepdims=True) @ masses
    for name, curve in zip(names, shares.T, strict=True):
        assert problem.probability_best(name).sweep({k: PRICES}) == pytest.approx(curve)


def test_curves_on_a_line():
    problem = sr.Problem(
        {"go": k * theta - 1, "stop": 0}, sp.exp(-((theta - 1) ** 2) / 2), state=theta
    )
    z = abs(PRICES - 1) / PRICES
    expected = PRICES * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    assert problem.value_of_information().sweep({k: PRICES}) == pytest.approx(expected, rel=1e-9)
    found = problem.probability_best("stop").sweep({k: PRICES})
    assert found == pytest.approx(stats.norm.cdf(1 / PRICES - 1), rel=1e-9)


def test_curves_of_draws():
    effect, cost = np.random.default_rng(0).normal(1, 0.5, (2, 1000))
    utilities = {"new": "k*effect - cost", "old": 0, "same": 0}
    problem = sr.Problem.from_draws({"effect": effect, "cost": cost}, utilities)
    gains = np.outer(PRICES, effect) - cost
    expected = np.maximum(gains, 0).mean(axis=1) - np.maximum(gains.mean(axis=1), 0)
    assert problem.value_of_information().sweep({"k": PRICES}) == pytest.approx(expected)
    found = problem.probability_best("old").sweep({"k": PRICES})
    assert found == pytest.approx((gains < 0).mean(axis=1) / 2)


@pytest.mark.parametrize(
    ("utility", "prior", "state", "expected"),
    [
        (-((theta - a) ** 2), sp.exp(-((theta / s) ** 2) / 2), theta, s**2),
        (-abs(theta - a), sp.exp(-(theta**2) / 2), theta, sp.sqrt(2 / sp.pi)),
        (3 * sp.Min(demand, a) - a, sp.exp(-demand), demand, sp.log(3)),
    ],
)
def test_a_continuum_of_actions(utility, prior, state, expected):
    found = sr.Problem(utility, prior, state=state, action=a).value_of_information()
    assert sp.simplify(found.exact - expected) == 0


def test_a_range_of_best_actions():
    problem = sr.Problem.from_draws({"x": [0, 1, 3, 8]}, "-abs(x - a)", action=a)
    assert float(problem.value_of_information()) == pytest.approx(2.5)


def test_a_known_state_may_have_no_best_action():
    problem = sr.Problem(-theta * a**2, sp.exp(-((theta - 1) ** 2)), state=theta, action=a)
    with pytest.raises(sr.InputError, match="among="):
        float(problem.value_of_information())
    expected = stats.norm(1, 0.5**0.5).expect(lambda t: -t, ub=0)
    assert float(problem.value_of_information(among=[0, 1])) == pytest.approx(expected)
