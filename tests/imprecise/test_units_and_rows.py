"""Estimates follow the data's units and their rows' labels. All data are simulated or made up."""

import convex
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats
from sklearn.linear_model import Ridge

import symrob as sr

x, z, m = sp.symbols("x z m")


@pytest.mark.parametrize("unit", [1e-8, 0.01, 1, 1000])
def test_the_huber_location_in_any_unit(unit):
    values = np.r_[1, 2, 3, 30] * unit
    # The median absolute deviation is 1, and only the outlier lies beyond the width.
    width = 1.345 / stats.norm.ppf(0.75)
    location = sr.m_estimate("huber", {x: values}, m, "minimax")
    line = sr.regress(values, {}, "huber", "black_box")
    assert location.params[m] / unit == pytest.approx((6 + width) / 3)
    assert line.params["intercept"] / unit == pytest.approx((6 + width) / 3)
    assert line.width / unit == pytest.approx(width)
    given = sr.m_estimate("huber", {x: values}, m, "minimin", width=3 * unit)
    assert given.params[m] / unit == pytest.approx(3)


@pytest.mark.parametrize("rule", ["minimax", "minimin"])
def test_huber_regression_follows_units_and_trends(rule):
    y, X = convex.simulated(0, 41, 1)
    covariate = X["x0"].lower
    moved = sr.Intervals(*(1e4 * (end + 50 * covariate) for end in (y.lower, y.upper)))
    first, second = (sr.regress(v, covariate, "huber", rule).params["x"] for v in (y, moved))
    assert second / 1e4 - 50 == pytest.approx(first, 1e-6)


def test_huber_stays_robust_where_most_rows_fit_exactly():
    fit = sr.regress([1, 3, 5, 7, 100], range(5), "huber", "minimax")
    assert list(fit.params.values()) == pytest.approx([1, 2], abs=1e-3)


@pytest.mark.parametrize("loss, width", [("squared", 1), ("huber", 0), ("huber", "wide")])
def test_a_width_that_makes_no_sense(loss, width):
    with pytest.raises(sr.InputError, match="width"):
        sr.regress([1, 2, 3], {}, loss, "minimax", width=width)


def far_covariate(unit):
    rng = np.random.default_rng(0)
    standard = rng.normal(size=(50, 1))
    return standard[:, 0] + rng.normal(size=50), (5 + standard) * unit


@pytest.mark.parametrize("unit", [1e-3, 1e3, 1e4])
@pytest.mark.parametrize("kernel", ["linear", lambda a, b: a @ b.T])
def test_squared_svr_on_unscaled_covariates_is_ridge_regression(kernel, unit):
    y, X = far_covariate(unit)
    fit = sr.svr(y, X, kernel, "minimax", loss="squared")
    assert fit.predict(X) == pytest.approx(Ridge(0.5).fit(X, y).predict(X), abs=1e-5)


def test_absolute_svr_with_a_slight_penalty_is_median_regression():
    y, X = far_covariate(1e6)
    risk, _ = convex.regression(sr.Intervals(y), {"x": sr.Intervals(X[:, 0] / 1e6)}, "absolute")
    assert sr.svr(y, X, "linear", "minimin", loss="absolute").risk == pytest.approx(risk, 1e-6)


def test_svr_refuses_a_kernel_that_rounding_swamps():
    with pytest.raises(sr.InputError, match="Standardise"):
        sr.svr(*far_covariate(1e4), lambda a, b: (1 + a @ b.T) ** 2, "minimax")


def test_svr_with_each_kind_of_weights():
    (y, X), weights = far_covariate(1), np.arange(50) % 3 + 1

    def fitted(y, rows, **weighting):
        return sr.svr(y, rows, rule="minimax", loss="squared", **weighting).predict(X)

    repeated = fitted(y.repeat(weights), X.repeat(weights, axis=0))
    assert fitted(y, X, weights=weights, weight_kind="counts") == pytest.approx(repeated, abs=1e-4)
    equal = fitted(y, X, weights=np.full(50, 3000), weight_kind="sampling")
    assert equal == pytest.approx(fitted(y, X))


def test_rows_pair_by_their_index():
    covariate = pd.Series(np.arange(9.0), name="x")
    y = (2 * covariate + 1).sort_values(ascending=False)
    for fit in (
        sr.regress(y, covariate.to_frame(), rule="minimax"),
        sr.svr(y, covariate, "linear", "minimax", epsilon=0, C=100),
        sr.lir(y, covariate),
    ):
        assert list(fit.params.values()) == pytest.approx([1, 2])
        assert fit.contains(pd.Series(fit.params)[::-1])
    fit = sr.m_estimate((x - 1 - m * z) ** 2, {x: y, z: covariate}, m, "minimax")
    assert fit.params[m] == pytest.approx(2)
    only_first = pd.Series(np.eye(9)[0])
    assert sr.regress(y, {}, rule="minimax", weights=only_first).params == {"intercept": 1}


def test_new_rows_pair_by_their_index():
    u, v = pd.Series([0.0, 1, 0, 2]), pd.Series([0.0, 0, 1, 5])
    fit = sr.regress(u + 10 * v, {"u": u, "v": v}, rule="minimax")
    assert fit.predict({"u": u, "v": v[::-1]}) == pytest.approx([0, 1, 10, 52], abs=1e-9)


@pytest.mark.parametrize("estimator", [sr.regress, sr.svr, sr.lir])
def test_unordered_categories_get_no_slope(estimator):
    rule = {} if estimator is sr.lir else {"rule": "minimax"}
    with pytest.raises(sr.InputError, match="unordered"):
        estimator(range(9), pd.Series([1, 2, 3] * 3, dtype="category"), **rule)


def test_a_covariate_that_is_constant_in_the_rows_that_count():
    covariate = sr.Intervals([0, 0, 0, 0], [0, 0, 0, 1])
    with pytest.raises(sr.InputError, match="constant"):
        sr.regress([1, 2, 3, 4], covariate, rule="black_box", weights=[1, 1, 1, 0])
