import math

import numpy as np
import pandas as pd
import pytest
import reference
import sympy as sp
from brute_force import total_variation_by_lp
from reference import c, close, expected, problem, theta
from scipy import integrate
from scipy.optimize import linprog
from scipy.stats import beta
from sympy import Rational as R
from sympy import stats

import symrob as sr

TV, MIXED, RATIO, KL = (
    sr.TotalVariation(),
    sr.Contamination(),
    sr.DensityRatio(),
    sr.KullbackLeibler(),
)
OIL = sr.Problem(
    utility={"drill": {"dry": -70, "wet": 50, "soaking": 200}, "sell": 0},
    prior={"dry": 0.5, "wet": 0.3, "soaking": 0.2},
)


# Finitely many states


def test_oil():
    preferred = OIL.prefer("drill")
    found = preferred.threshold(prior=TV)
    assert (found.size.exact, found.rival, found.moved) == (R(2, 27), "sell", ["soaking"])
    assert found.prior.atoms == {"dry": R(31, 54), "wet": R(3, 10), "soaking": R(17, 135)}
    assert preferred.threshold(prior=MIXED).size.exact == R(2, 9)
    assert found.summary() == (
        "drill stays the better choice unless more than 7.41% of the prior probability is in the "
        "wrong place; then sell can take over. The quickest way there is to move probability from "
        "soaking to dry."
    )
    assert (preferred.probability.exact, preferred.expected_regret.exact) == (R(1, 2), 35)


@pytest.mark.parametrize("family", [TV, MIXED, RATIO, KL], ids=str)
def test_finite_witnesses_and_dominance(family):
    preferred = OIL.prefer("drill")
    assert abs(float(preferred.margin_under(prior=preferred.threshold(prior=family).prior))) < 1e-25
    dominant = sr.Problem({"a": [0, 1, 2], "b": 0}, {1: 0.5, 2: 0.3, 3: 0.2}).prefer("a")
    assert float(dominant.threshold(prior=family).size) == math.inf


def test_a_finite_problem_with_a_parameter():
    price = sp.Symbol("price", positive=True)
    preferred = OIL.replace(utility=OIL.utility | {"sell": price}).prefer(
        "drill", assuming=price < 20
    )
    assert sp.simplify(preferred.threshold(prior=MIXED).size.exact - (20 - price) / 90) == 0
    assert [x.exact for x in preferred.tipping_points(price, within=(0, 100))] == [20]


def test_a_shared_utility_on_numeric_states():
    preferred = problem(sp.exp(-abs(theta - c)), {0: 0.8, 1: 0.2}).prefer(0, over=1)
    found = preferred.threshold(utility=sr.SupNorm())
    # Δ has the masses -0.8, 0.6 and 0.2, at -1, 0 and 1.
    assert sp.simplify(found.size.exact - R(3, 8) * (1 - 1 / sp.E)) == 0
    assert abs(float(preferred.margin_under(utility=found.utility))) < 1e-25


def test_improb_examples():
    belief = sr.Problem(prior={0: 0.42, 1: 0.08, 2: 0.18, 3: 0.32})
    h = {0: 5, 1: 5, 2: -5, 3: -5}
    assert belief.posterior_range(h, prior=MIXED, size=0.1)[0].exact == -R(1, 2)
    given = belief.replace(likelihood={0: 1, 1: 0, 2: 1, 3: 0})
    assert given.posterior_range(h, prior=MIXED, size=0.1)[0].exact == R(29, 32)


@pytest.mark.parametrize(
    "rule, kept",
    [
        ("maximality", [1, 2, 3, 5]),
        ("gamma_maximin", [5]),
        ("gamma_maximax", [2]),
        ("interval_dominance", [1, 2, 3, 5, 6]),
    ],
)
def test_troffaes_gambles(rule, kept):
    gambles = [(4, 0), (0, 4), (3, 2), (0.5, 3), (2.35, 2.35), (4.1, -0.3)]
    choice = sr.Problem(dict(enumerate(gambles, 1)), {"heads": 0.49, "tails": 0.51})
    assert choice.optimal(prior=TV, size=0.21, rule=rule) == kept


@pytest.mark.parametrize("seed", range(12))
def test_finite_problems_against_linear_programmes(seed):
    rng = np.random.default_rng(seed)
    payoffs, counts, like = (
        rng.integers(-5, 6, (4, 7)),
        rng.integers(0, 9, 7) + np.eye(7)[0].astype(int),
        rng.integers(1, 5, 7),
    )
    masses = counts / counts.sum()
    finite = sr.Problem(
        dict(enumerate(payoffs.tolist())),
        {k: R(n, counts.sum()) for k, n in enumerate(counts)},
        like.tolist(),
    )
    best = finite.best()[0]
    psis = [(payoffs[best] - row) * like for k, row in enumerate(payoffs) if k != best]
    right = min(total_variation_by_lp(psi, masses) if psi.min() < 0 else np.inf for psi in psis)
    assert float(finite.prefer(best).threshold(prior=TV).size) == pytest.approx(right, abs=1e-9)
    # Charnes and Cooper: the variables are t q and t, scaled so that the evidence is 1.
    between = np.c_[np.r_[-np.eye(7), np.eye(7)], np.r_[masses, -3 * masses]]
    solved = linprog(np.r_[payoffs[0] * like, 0], between, np.zeros(14), [np.r_[like, 0]], [1])
    assert float(finite.posterior_range(payoffs[0].tolist(), RATIO, 3)[0]) == pytest.approx(
        solved.fun
    )


def test_a_finite_random_variable():
    assert problem(c * theta, stats.Die("D", 6)).expected_utility(1).exact == R(7, 2)


# Several unknowns


def test_the_ab_test():
    preferred = reference.ab_test()
    assert preferred.advantage.exact == R(4, 51)
    sizes = [float(preferred.threshold(prior=family).size) for family in (TV, MIXED, RATIO)]
    assert sizes == [
        pytest.approx(0.015449, abs=1e-6),
        pytest.approx(0.16544733, abs=1e-8),
        pytest.approx(55.40, abs=0.01),
    ]
    found = preferred.threshold(prior=TV)
    with pytest.raises(sr.PrecisionError, match="in doubles"):
        found.size.evalf(15)
    assert (
        abs(
            float(preferred.worst_case(0.01, prior=MIXED).margin)
            / float(preferred.margin_under(prior=preferred.worst_case(0.01, prior=MIXED).prior))
            - 1
        )
        < 1e-6
    )


def test_integrals_that_iterate_and_those_that_do_not():
    x, y = sp.symbols("x y", real=True)
    correlated = sr.Problem({"a": x * y, "b": 0}, sp.exp(-(x**2) + x * y - y**2), state=(x, y))
    assert correlated.expected_utility("a").exact == R(1, 3)
    ring = correlated.replace(utility={"a": sp.sqrt(x**2 + y**2)}, prior=sp.exp(-(x**2 + y**2) / 2))
    value = ring.expected_utility("a")
    assert 9 <= value.digits <= 12
    assert close(float(value), math.sqrt(math.pi / 2), value.digits)


# Draws


def laplace_draws(seed, count):
    draws = pd.DataFrame({"theta": np.random.default_rng(seed).laplace(size=count)})
    utility = {"a": sp.exp(-abs(theta)), "b": sp.exp(-abs(theta - 1))}
    return sr.Problem.from_draws(draws, utility).prefer("a")


@pytest.mark.parametrize(
    "key, family", [("prior", TV), ("contamination", MIXED), ("density_ratio", RATIO)]
)
def test_draws_converge(key, family):
    found = laplace_draws(0, 400_000).threshold(prior=family)
    assert close(float(found.size), expected("laplace", key), 2)


def test_the_interval_covers():
    truth = float(expected("laplace", "prior"))
    intervals = [
        laplace_draws(seed, 1500).threshold(prior=TV).interval(0.8, rng=seed) for seed in range(40)
    ]
    # The chance that a count from Binomial(40, 0.8) lies outside this range is 0.4%.
    assert 25 <= sum(lower < truth < upper for lower, upper in intervals) <= 38


@pytest.fixture(scope="module")
def economics():
    rng = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "cost": rng.normal(9, 2, 2000),
            "gain": rng.normal(1, 0.6, 2000),
            "w": rng.random(2000),
            "site": "x",
        }
    )


def test_draws_with_a_parameter(economics):
    k = sp.Symbol("k", positive=True)
    simulated = sr.Problem.from_draws(
        economics, {"treat": k * sp.Symbol("gain") - sp.Symbol("cost"), "wait": 0}, weights="w"
    )
    (flip,) = simulated.prefer("treat").tipping_points(k, within=sp.Interval(0, 100))
    assert close(float(flip), economics.cost @ economics.w / (economics.gain @ economics.w), 12)


def test_draws_against_a_linear_programme_and_their_shifts(economics):
    preferred = sr.Problem.from_draws(
        economics, {"treat": "12*gain - cost", "wait": 0}, weights="w"
    ).prefer("treat")
    found, weights = preferred.threshold(prior=TV), (economics.w / economics.w.sum()).to_numpy()
    assert close(
        float(found.size),
        total_variation_by_lp((12 * economics.gain - economics.cost).to_numpy(), weights),
        8,
    )
    assert abs(float(preferred.margin_under(prior=found.prior))) < 1e-12
    assert close(np.abs(found.prior - weights).sum() / 2, float(found.size), 12)
    assert close(found.shifts["cost"][0], economics.cost @ weights, 12)
    assert close(12 * found.shifts["gain"][1], found.shifts["cost"][1], 12)
    assert "simulated" in found.summary()
    assert "Monte Carlo" in str(found)


def test_the_rival_that_takes_over_need_not_be_the_runner_up():
    steady, risky = np.full(100, 0.9), np.r_[np.zeros(99), 50]
    preferred = sr.Problem.from_draws({"a": np.ones(100), "steady": steady, "risky": risky}).prefer(
        "a"
    )
    assert (preferred.rival, preferred.threshold(prior=TV).rival) == ("steady", "risky")


def test_no_adverse_draw():
    found = sr.Problem.from_draws(np.array([[2.0, 1], [3, 1]])).prefer(0).threshold(prior=TV)
    assert "no reversal among 2 draws" in str(found.size)
    assert "no reversal among 2 draws" in found.summary()


REFUSALS = {
    "draws of a are missing in row 1": lambda: sr.Problem.from_draws(
        {"a": [1, np.nan], "b": [0, 0]}
    ),
    "weights are negative": lambda: sr.Problem.from_draws({"a": [1, 2]}, weights=[1, -1]),
    "sum to 0.9": lambda: sr.Problem(prior={"a": 0.5, "b": 0.4}),
    "sum to 1.1": lambda: sr.Mixture([(0.5, 0), (0.6, 1)]),
    "include -1/2": lambda: sr.Problem(prior={"a": 1.5, "b": -0.5}),
    "one continuous state": lambda: OIL.prefer("drill").threshold(
        prior=sr.Contamination("unimodal")
    ),
    "per_action=True": lambda: OIL.prefer("drill").threshold(utility=sr.SupNorm()),
    "share no scale": lambda: OIL.prefer("drill").threshold(sr.SupNorm(per_action=True), RATIO),
    "same states": lambda: OIL.replace(utility={"a": {"dry": 1}, "b": 0}).prefer("a"),
    "no alternative 'dig'": lambda: OIL.prefer("dig"),
    "Unknown rule": lambda: OIL.optimal(TV, 0.1, rule="best"),
    "out of range": lambda: OIL.optimal(RATIO, 0.5),
    "centre=": lambda: (
        problem(c * theta, 1, domain=(0, 1))
        .prefer(1, over=0)
        .threshold(prior=sr.Contamination("symmetric"))
    ),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(cause):
    with pytest.raises(sr.InputError, match=cause):
        REFUSALS[cause]()


@pytest.mark.parametrize(("first", "second", "n"), [(100, 125, 1000), (5000, 5200, 100_000)])
def test_an_ab_test_with_many_visitors(first, second, n):
    p, q = sp.symbols("p q", real=True)
    likelihood = p**first * (1 - p) ** (n - first) * q**second * (1 - q) ** (n - second)
    test = sr.Problem({"A": p, "B": q}, 1, likelihood, state=(p, q), domain=((0, 1), (0, 1)))
    rate_a, rate_b = (beta(k + 1, n - k + 1) for k in (first, second))
    loss = integrate.quad(lambda t: rate_b.cdf(t) * rate_a.sf(t), *rate_a.interval(1 - 1e-12))[0]
    found = test.prefer("B").threshold(prior=sr.DensityRatio()).size
    assert float(found) == pytest.approx(1 + (second - first) / (n + 2) / loss, rel=5e-3)
