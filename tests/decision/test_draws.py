"""Draws: how they are read, their Monte Carlo error, and when they are too few. All simulated."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats
from scipy.signal import lfilter

import symrob as sr

draws = sr.Problem.from_draws
TV, RATIO = sr.TotalVariation(), sr.DensityRatio()
GAIN = np.random.default_rng(0).normal(0.7, 1, 2000)
ERROR = 1.96 * GAIN.std() / len(GAIN) ** 0.5


def go(gain, **named):
    return draws({"go": gain, "stop": 0}, **named).prefer("go")


def chains(seed, correlation, length, count=4):
    """Stationary AR(1) chains around 0.7 with variance 1, one to a row."""
    noise = np.random.default_rng(seed).normal(size=(count, length))
    noise[:, 1:] *= (1 - correlation**2) ** 0.5
    return 0.7 + lfilter([1], [1, -correlation], noise)


def shown(result):
    return re.search(r"(-?[\d.]+) ± ([\d.]+)", str(result)).groups()


def error(result):
    return float(shown(result)[1])


# Reading


def test_series_pair_by_their_index():
    gain, weights = pd.Series(GAIN), pd.Series(np.exp(GAIN / 4))
    problem = draws({"a": gain + 1, "b": gain.sort_values()}, weights=weights[::-1])
    assert float(problem.prefer("a").probability) == 1
    assert float(problem.expected_utility("b")) == pytest.approx(np.average(gain, weights=weights))
    reweighted = go(gain).margin_under(prior=weights.sort_values())
    assert float(reweighted) == pytest.approx(np.average(gain, weights=weights))


def test_a_number_is_a_constant_column():
    problem = draws({"B": 0.25, "A": [1, 2]})
    assert float(problem.prefer("A").advantage) == 1.25
    assert str(problem.expected_utility("B")) == "0.25 (in every state)"


def test_a_polars_frame():
    frame = pytest.importorskip("polars").DataFrame({"a": [1, 4], "site": ["x", "y"]})
    assert float(draws(frame, {"go": "2*a"}).expected_utility("go")) == 5


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"a": np.ma.masked_equal([1, -999, 3], -999)}, "missing in row 1"),
        (np.ma.masked_equal([[1, 2], [3, 4], [5, -999]], -999), "missing in row 2"),
        ({"a": pd.to_timedelta([1, None, 3])}, "missing in row 1"),
        ({"a": pd.Series([1, np.inf], index=["x", "y"])}, "infinite in row y"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "differ in length"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], index=[1, 2])}, "pair by their index"),
        ({"a": 1, "b": 0}, "No column"),
    ],
)
def test_draws_that_are_refused(frame, cause):
    with pytest.raises(sr.InputError, match=cause):
        draws(frame)


# What is shown


@pytest.mark.parametrize(
    ("scale", "value", "errors"),
    [(1, "0.67", "0.04 0.05"), (440, "296", "17 18 19 20 21 22"), (1e5, "67000", "4000 5000")],
)
def test_a_value_shows_the_digits_that_its_error_supports(scale, value, errors):
    advantage = go(scale * GAIN).advantage
    assert shown(advantage)[0] == value
    assert shown(advantage)[1] in errors.split()
    assert f"${value}$" in advantage._repr_markdown_()
    assert advantage.lines()[0].latex().startswith(rf"${value}$ $\pm$")
    assert float(advantage) == pytest.approx(scale * GAIN.mean(), 1e-14)
    assert f"{advantage:.6f}" == f"{scale * GAIN.mean():.6f}"
    assert str(pickle.loads(pickle.dumps(advantage))) == str(advantage)


def test_every_result_shows_its_error_and_no_long_number():
    problem = draws({"g": GAIN[:300]}, {"go": "g - price", "stop": 0})
    preferred, g = go(GAIN[:300]), sp.Symbol("go")
    found = preferred.threshold(prior=RATIO)
    with pytest.raises(sr.InputError) as wrong_way:
        preferred.problem.prefer("stop")
    for result in (
        preferred, preferred.probability, preferred.expected_regret, preferred.advantage.derivation,
        found, found.summary(), found.shifts, wrong_way.value,
        preferred.threshold(sr.SupNorm(per_action=True)), preferred.worst_case(0.1, prior=TV),
        *preferred.problem.posterior_range(g, RATIO, 2),
        problem.expected_utility("go").subs({"price": 0.1}),
        *problem.prefer("go").tipping_points("price", (0, 5)),
    ):  # fmt: skip
        assert "±" in str(result)
        assert not re.search(r"\d{4}", str(result)), result


def test_a_margin_beyond_doubles_shows_its_error():
    tiny = draws({"g": GAIN}, {"go": "g", "stop": 0}, sp.Integer(10) ** -900).prefer("go").margin
    assert re.match(r"6\.7e-901 ± [45]e-902 ", str(tiny))


def test_an_event_in_every_draw_is_not_certain():
    preferred = go(np.abs(GAIN[:1000]))
    exact = stats.binomtest(1000, 1000).proportion_ci(method="wilson")
    assert preferred.probability.interval(rng=0) == pytest.approx(exact, abs=2e-4)
    assert shown(preferred.probability) == ("1.000", "0.004")
    assert "may miss states with a probability of 0.003" in str(preferred.expected_regret)


def test_a_threshold_that_rests_on_one_draw_says_so():
    found = go(np.r_[np.abs(GAIN), -1]).threshold(prior=RATIO)
    assert "too few of the 2,001 draws" in str(found)
    assert found.interval() == (1, np.inf)


def test_only_draws_have_an_interval():
    with pytest.raises(sr.InputError, match="Only a number from draws"):
        sr.Problem({"a": [1, 2]}, {0: 0.5, 1: 0.5}).expected_utility("a").interval()


# The size of the error


def test_the_error_of_a_weighted_mean_is_that_of_the_delta_method():
    weights = np.exp(-2 * (GAIN - 1) ** 2)
    mean = np.average(GAIN, weights=weights)
    expected = 1.96 * np.linalg.norm(weights * (GAIN - mean)) / weights.sum()
    by_likelihood = draws({"g": GAIN}, {"go": "g"}, "exp(-2*(g - 1)**2)").expected_utility("go")
    for value in (by_likelihood, go(GAIN, weights=weights).advantage):
        assert np.ptp(value.interval(rng=0)) / 2 == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_intervals_cover(correlation):
    gains = 0.7 * stats.norm.cdf(0.7) + stats.norm.pdf(0.7)
    truths, covered = (0.7, gains / (gains - 0.7)), np.zeros(2)
    for seed in range(50):
        preferred = go(chains(seed, correlation, 500).ravel())
        results = preferred.advantage, preferred.threshold(prior=RATIO)
        ends = [result.interval(0.8, rng=seed) for result in results]
        covered += [lower < x < upper for x, (lower, upper) in zip(truths, ends, strict=True)]
    # The chance that a count from Binomial(50, 0.8) lies outside this range is 0.4%.
    assert all(32 <= count <= 47 for count in covered)


@pytest.mark.parametrize("order", ["C", "F"], ids=["stacked", "interleaved"])
def test_the_error_of_several_chains(order):
    found = error(go(chains(1, 0.8, 2000, 16).ravel(order)).advantage)
    assert found == pytest.approx(1.96 * (9 / 32_000) ** 0.5, rel=0.3)


def test_chains_that_differ_a_little_widen_the_error():
    offsets = np.array([[0], [0.4], [-0.1], [0.1]])
    assert error(go((GAIN.reshape(4, -1) + offsets).ravel()).advantage) > 3 * ERROR


def test_a_chain_that_changes_sides_at_random_is_still_a_chain():
    slow, signs = chains(2, 0.95, 2000).ravel(), np.random.default_rng(2).choice([-1, 1], 8000)
    plain, flipped = (draws({"x": x}, {"go": "x**2"}) for x in (slow, slow * signs))
    assert error(flipped.expected_utility("go")) == pytest.approx(
        error(plain.expected_utility("go")), rel=0.3
    )


@pytest.mark.parametrize(
    "gain",
    [
        np.sort(GAIN),
        np.sort(GAIN)[::-1],
        np.sort(GAIN.reshape(4, -1)).ravel(),
        np.sort(GAIN.round()),
    ],
    ids=["rising", "falling", "by group", "whole numbers"],
)
def test_sorted_draws_count_as_independent(gain):
    assert np.ptp(go(gain).advantage.interval(rng=0)) / 2 == pytest.approx(ERROR, rel=0.2)


def test_an_index_restores_the_order_of_a_sorted_chain():
    frame = pd.DataFrame({"go": chains(3, 0.9, 500).ravel(), "stop": 0})
    first, second = (draws(f).prefer("go").advantage for f in (frame, frame.sort_values("go")))
    assert second.interval(rng=0) == pytest.approx(first.interval(rng=0))


def test_a_counter_or_a_clock_beside_a_chain_is_not_taken_for_sorting():
    chain = chains(4, 0.9, 500).ravel()
    counted = draws({"go": chain, "draw": np.arange(2000)})
    timed = draws({"go": chain, "seconds": np.arange(2000) / 7}, {"go": "go"})
    assert error(counted.expected_utility("go")) == error(timed.expected_utility("go")) > 3 * ERROR


def test_finding_the_error_leaves_the_value_alone():
    preferred = go(GAIN)
    str(preferred)
    assert float(preferred.probability) == (GAIN > 0).mean()


# Too few effective draws


def test_a_likelihood_that_rests_on_a_few_draws_is_refused():
    p, q = sp.symbols("p q")
    uniform = dict(zip("pq", np.random.default_rng(0).random((2, 10_000)), strict=True))
    likelihood = p**1200 * (1 - p) ** 38_800 * q**1290 * (1 - q) ** 38_710
    with pytest.raises(sr.InputError, match="simulate from the posterior"):
        draws(uniform, {"A": p, "B": q}, likelihood)


def test_weights_that_rest_on_a_few_draws_are_refused_unless_they_are_a_witness():
    with pytest.raises(sr.InputError, match="worth only 5 effective draws"):
        go(GAIN, weights=np.arange(2000) < 5)
    preferred = go(GAIN)
    worst = preferred.worst_case(0.9, prior=TV)
    assert float(preferred.margin_under(prior=worst.prior)) == pytest.approx(float(worst.margin))


@pytest.mark.parametrize(
    "gain",
    [
        np.repeat([1.0, 3, 2, 5, 4], 400),
        99 + (GAIN - 0.7).cumsum(),
        GAIN + np.repeat([0, 5, 0, 0], 500),
    ],
    ids=["stuck", "drifting", "disagreeing"],
)
def test_a_chain_that_has_not_mixed_is_refused(gain):
    with pytest.raises(sr.InputError, match="Run the chains for longer"):
        go(gain)


def test_a_stuck_column_that_is_not_read_does_no_harm():
    problem = draws({"go": GAIN, "stop": 0, "step": np.repeat([0.2, 0.4, 0.1, 0.3], 500)})
    assert float(problem.prefer("go", over="stop").advantage) == pytest.approx(GAIN.mean())


def test_a_short_table_is_never_refused():
    table = draws({"x": [10, 20, 35, 50, 52]}, weights=[0, 0, 1, 0, 1e-9]).expected_utility("x")
    assert float(table) == pytest.approx(35)
    assert "too few" in str(table) or error(table) > 10
    assert shown(draws({"x": [0, 10, 35, 60, 70]}).expected_utility("x"))[0] == "35"


def test_columns_may_have_greek_names():
    for name in "πθµ":
        problem = draws({name: [0.1, 0.3], "z": [0, 0]}, {"A": f"2*{name} + z", "B": 0})
        assert float(problem.expected_utility("A")) == pytest.approx(0.4)


def test_a_likelihood_that_overflows_on_a_short_table():
    n, counts = sp.Symbol("n"), np.array([100, 200, 300, 400])
    problem = draws({"n": counts}, {"a": n}, sp.binomial(n, 60) * 0.3**60 * 0.7 ** (n - 60))
    mean = np.average(counts, weights=stats.binom.pmf(60, counts, 0.3))
    assert float(problem.expected_utility("a")) == pytest.approx(mean)


# Rounding


def test_gains_that_cancel_in_decimals_are_a_tie():
    problem = draws({"a": [0.1, 0.2, 0.3], "b": [0.3, 0.1, 0.2]})
    for chosen in "ab":
        assert float(problem.prefer(chosen).threshold(prior=TV).size) == 0


def test_a_row_that_ties_in_decimals_is_not_adverse():
    problem = draws({"x": [0.1, 0], "y": [0.2, 0]}, {"a": 0.3, "b": "x + y"})
    assert problem.prefer("a").threshold(prior=RATIO).size == sp.oo


def test_a_far_draw_without_weight_leaves_a_tilt_alone():
    found = go([3, -1, -1e6], weights=[1, 1, 0]).threshold(prior=sr.KullbackLeibler())
    assert float(found.size) == pytest.approx(stats.entropy([1, 3], [1, 1]))


@pytest.mark.parametrize("count", [400, 401])
def test_a_median_has_an_error_whether_or_not_it_is_a_range(count):
    action = sp.Symbol("c", real=True)
    (best,) = draws({"x": GAIN[:count]}, "-abs(x - c)", action=action).best()
    assert 0.5 < error(best) / (1.96 * (np.pi / 2 / count) ** 0.5) < 2


# Uneven weights


def test_intervals_cover_under_heavy_tailed_weights():
    rng, covered = np.random.default_rng(5), 0
    for seed in range(120):
        x = rng.normal(size=500)
        tilted = draws({"x": x}, weights=np.exp(1.25 * x)).expected_utility("x")
        lower, upper = tilted.interval(rng=seed)
        covered += lower < 1.25 < upper
    # The chance that a count from Binomial(120, 0.95) is smaller is 1%.
    assert covered >= 108


def test_equal_weights_do_not_widen_an_interval():
    plain, weighted = go(GAIN[:40]).advantage, go(GAIN[:40], weights=np.full(40, 3)).advantage
    assert weighted.interval(rng=0) == pytest.approx(plain.interval(rng=0))


@pytest.mark.parametrize("given", [{"likelihood": {0: "a"}}, {"utility": {"x": {0: "a"}}}])
def test_a_table_in_place_of_an_expression_in_the_columns_is_refused(given):
    with pytest.raises(sr.InputError, match="is a table"):
        sr.Problem.from_draws({"a": [1.0, 2.0, 3.0]}, **given)
