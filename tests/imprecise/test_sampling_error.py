"""Confidence intervals and p-values. All data are simulated."""

import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from scipy import stats

import symrob as sr

x, m = sp.symbols("x m")
RULES = ("minimax", "minimin", "dominance", "interval_dominance", "black_box")


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def mean(values, rule="black_box", **weighting):
    return sr.regress(sr.Intervals(values, values + 0.1), {}, rule=rule, **weighting)


def interval(fit, level=0.95):
    return np.array(fit.confidence(level, rng=0)["intercept"])


def survey(rng):
    """Half of the population has the mean 1, and is drawn a fifth as often as the rest."""
    high = rng.random(60) < 1 / 6
    weights = np.where(high, 2500, 500)
    return mean(high + rng.normal(size=60), weights=weights, weight_kind="sampling"), (0.5, 0.6)


def tally(rng):
    counts = rng.multinomial(200, [0.5, 0.3, 0.2])
    return mean(np.r_[0.0, 1, 4], weights=counts, weight_kind="counts"), (1.1, 1.2)


def rare_dummy(rng):
    y = rng.normal(size=30)
    fit = sr.regress(sr.Intervals(y, y + 0.01), np.arange(30) < 3, rule="black_box")
    return fit, (-0.01, 0.01)


@pytest.mark.parametrize("draw", [survey, tally, rare_dummy])
def test_intervals_cover_at_their_level(draw):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(20):
        fit, (least, greatest) = draw(rng)
        *_, (lower, upper) = fit.confidence(0.8, rng).values()
        covered += lower <= least and greatest <= upper
    # A count from Binomial(20, 0.8) is below 12 with the chance 1%.
    assert covered >= 12


@pytest.mark.parametrize("rule", RULES)
def test_on_precise_data_every_rule_gives_about_students_interval(rule):
    y = np.r_[noise(10), -noise(10)]
    half = stats.t.ppf(0.975, 19) * stats.sem(y)
    margins = interval(sr.regress(y, {}, rule=rule)) * [-1, 1]
    assert (0.9 * half < margins).all() and (margins < 1.3 * half).all()


def test_a_dummy_that_is_set_once_borrows_the_others_variance():
    y, dummy = np.r_[0, noise(15), -noise(15)], np.arange(31) < 1
    found = sr.regress(y, dummy, rule="black_box").confidence(rng=0)["x"]
    classical = sm.OLS(y, sm.add_constant(1.0 * dummy)).fit().conf_int()[1]
    assert np.ptp(found) == pytest.approx(np.ptp(classical), rel=0.2)


def test_sampling_weights_have_no_scale():
    y, weights = noise(40), np.random.default_rng(1).integers(500, 3000, 40)
    whole = mean(y, weights=weights, weight_kind="sampling")
    assert interval(whole) == pytest.approx(interval(mean(y, weights=weights / 7001)))


def test_counts_are_repeated_rows():
    values, counts = np.r_[0.0, 1, 4], [50_000, 30_000, 20_000]
    half = 1.96 * stats.sem(np.repeat(values, counts))
    carried = sr.Intervals(values, weights=counts, weight_kind="counts")
    assert interval(sr.regress(carried, {}, rule="minimin")) - 1.1 == pytest.approx(
        [-half, half], rel=0.2
    )


def test_a_large_sample_is_resampled_in_part():
    y = noise(20_000)
    half = 1.96 * stats.sem(y)
    assert np.ptp(interval(mean(y))) - 0.1 == pytest.approx(2 * half, rel=0.2)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, w: sr.regress(y, {}, rule="minimax", weights=w).confidence(),
        lambda y, w: sr.m_estimate("squared", {x: y}, m, "minimin", w).confidence(),
        lambda y, w: sr.regress(y > 0, range(20), "logistic", "minimax", w).pvalues,
        lambda y, w: sr.svr(y, range(20), rule="minimax", weights=w),
        lambda y, w: sr.lir(sr.Intervals(y, weights=w), range(20)),
    ],
)
def test_whole_weights_are_asked_about_where_their_kind_matters(call):
    with pytest.raises(sr.InputError, match="weight_kind='counts'.*weight_kind='sampling'"):
        call(noise(20), np.arange(500, 520))


def test_the_summary_leaves_out_p_values_that_it_cannot_know():
    summary = sr.regress(noise(20) > 0, range(20), "logistic", "minimax", range(1, 21)).summary()
    assert "p-value" not in summary.splitlines()[0]
    assert "weight_kind" in summary


def test_p_values_against_statsmodels():
    labels, covariate = noise(80) > 0, noise(80, 1)
    weights = np.random.default_rng(2).integers(1, 6, 80)

    def ours(weights, kind):
        fit = sr.regress(labels, covariate, "logistic", "minimax", weights, weight_kind=kind)
        return list(fit.pvalues.values())

    def model(**weighting):
        return sm.GLM(labels, sm.add_constant(covariate), sm.families.Binomial(), **weighting)

    assert ours(weights, "counts") == pytest.approx(model(freq_weights=weights).fit().pvalues, 1e-5)
    assert ours(np.full(80, 5000), "sampling") == pytest.approx(model().fit().pvalues, 1e-5)
    fit = (weighted := model(var_weights=weights)).fit()
    influences = weighted.score_obs(fit.params) @ np.linalg.inv(weighted.hessian(fit.params))
    errors = np.sqrt((influences**2).sum(axis=0) * 80 / 79)
    for scale in 1, 5000:
        assert ours(scale * weights, "sampling") == pytest.approx(
            2 * stats.norm.sf(abs(fit.params) / errors), 1e-5
        )


def test_higher_levels_are_wider_and_extreme_ones_are_refused():
    fit = mean(noise(30))
    widths = [np.ptp(interval(fit, level)) for level in (0.5, 0.95, 0.99, 0.997)]
    assert (np.diff(widths) > 0.05).all()
    with pytest.raises(sr.InputError, match="at most 0.999"):
        fit.confidence(0.999999)


def test_data_that_cannot_show_their_error():
    with pytest.raises(sr.InputError, match="All rows are the same"):
        mean(np.zeros(20)).confidence()
    assert sr.regress([0, 1], [0, 1], rule="black_box").confidence()["x"] == (-np.inf, np.inf)


def test_a_category_that_nobody_chose_may_still_occur():
    fit = sr.min_distance({"A": m, "B": 1 - m}, {"A": 0, "B": 20}, m, (0, 1), rule="minimax")
    lower, upper = fit.confidence(rng=0)[m]
    assert lower == 0
    assert 0.9 * stats.binomtest(0, 20).proportion_ci().high < upper < 0.3
