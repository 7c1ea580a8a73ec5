"""The black box where it is not known exactly. All data are simulated or made up."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import linprog

import symrob as sr

x, z, a, m = sp.symbols("x z a m")


def corners(column):
    return np.array(list(product(*zip(column.lower, column.upper, strict=True))))


def ends(bounds):
    return np.array(list(bounds.values()), dtype=float)


def holds(bounds, points):
    lower, upper = ends(bounds).T
    return (lower - 1e-9 <= np.min(points, 0)).all() and (np.max(points, 0) <= upper + 1e-9).all()


def median_lines(data, covariate):
    """For each row of data, a best line. One of them always passes through two points."""
    i, j = np.triu_indices(len(covariate), 1)
    slopes = (data[:, i] - data[:, j]) / (covariate[i] - covariate[j])
    intercepts = data[:, i] - slopes * covariate[i]
    losses = abs(data[:, None] - intercepts[..., None] - slopes[..., None] * covariate).sum(axis=2)
    best = np.arange(len(data)), losses.argmin(axis=1)
    return np.c_[intercepts[best], slopes[best]]


@pytest.mark.parametrize("seed", range(6))
def test_median_regression_holds_the_fit_at_every_corner_and_little_more(seed):
    rng = np.random.default_rng(seed)
    covariate = rng.uniform(0, 5, 6)
    lower = covariate + rng.normal(size=6)
    y = sr.Intervals(lower, lower + rng.uniform(0.5, 2, 6))
    fit = sr.regress(y, covariate, "absolute", ("black_box", "dominance")[seed % 2])
    lines = median_lines(corners(y), covariate)
    assert holds(fit.bounds, lines)
    assert np.ptp(fit.bounds["x"]) < 1.2 * np.ptp(lines[:, 1])
    assert fit.sharp or (fit.outer and "outer lower" in fit.summary())


def test_median_regression_with_an_open_band():
    covariate, lower = np.arange(7.0), np.r_[0.0, 2, 1, 6, 3, 5, 5]
    fit = sr.regress(
        sr.Intervals(lower, np.where(lower == 6, np.inf, lower + 1)),
        covariate,
        "absolute",
        "black_box",
    )
    capped = sr.Intervals(lower, np.where(lower == 6, 1e6, lower + 1))
    assert np.isfinite(ends(fit.bounds)).all()
    assert holds(fit.bounds, median_lines(corners(capped), covariate))


@pytest.mark.parametrize("loss, unit", [("squared", 1), ("squared", 1e6), (x**2, 1)])
def test_least_squares_with_an_imprecise_covariate(loss, unit):
    y = sr.Intervals([0, 1, 1, 3, 5], [1, 1, 2, 4, 5])
    covariate = sr.Intervals(np.arange(5) * unit, (np.arange(5) + 0.5) * unit)
    lines = np.concatenate([np.polyfit(c, corners(y).T, 1).T[:, ::-1] for c in corners(covariate)])
    fit = sr.regress(y, covariate, loss, "black_box")
    assert fit.outer and holds(fit.bounds, lines)
    assert holds(fit.bounds, ends(fit.inner_bounds).T)
    assert np.ptp(fit.bounds["x"]) < 2 * np.ptp(lines[:, 1])


def test_a_location_whose_loss_is_not_convex():
    data, grid = sr.Intervals([0, 0.5, 4, 5, 9], [1, 2, 4.5, 7, 9]), np.linspace(-1, 10, 2201)
    best = grid[np.log1p((corners(data)[..., None] - grid) ** 2).sum(axis=1).argmin(axis=1)]
    lower, upper = sr.m_estimate(sp.log(1 + (x - m) ** 2), {x: data}, m, "black_box").bounds[m]
    assert 0 < lower < best.min() + 0.005 and best.max() - 0.005 < upper < 7


def test_a_part_of_the_set_is_never_given_as_its_bounds():
    data = {x: sr.Intervals([0, 1, 1, 3], [1, 2, 3, 4]), z: range(4)}
    fit = sr.m_estimate(abs(x - a - m * z), data, [a, m], "black_box")
    with pytest.raises(sr.InputError, match="inner_bounds gives that part"):
        _ = fit.bounds
    assert fit.summary().splitlines()[0].split()[2:] == ["inner", "lower", "inner", "upper"]


def test_categories_under_a_curved_model_and_a_saturated_one():
    counts, unit = {"A": 10, "B": 40, "C": 20, None: 30}, sp.Interval(0, 1)
    curved = {"A": m**2, "B": 2 * m * (1 - m), "C": (1 - m) ** 2}
    fit = sr.min_distance(curved, counts, m, unit, "kl", "black_box")
    # The likeliest m is the share of the first allele.
    assert fit.sharp and ends(fit.bounds)[0] == pytest.approx([0.3, 0.6])
    fit = sr.min_distance(
        {"A": m, "B": a, "C": 1 - m - a}, counts, [m, a], (unit, unit), "kl", "black_box"
    )
    assert fit.sharp and ends(fit.bounds).ravel() == pytest.approx([0.1, 0.4, 0.4, 0.7], abs=1e-6)


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
def test_perfect_fits_that_run_off_to_infinity(loss):
    y = sr.Intervals([1, 3, 0, 3, 3], [np.inf] * 4 + [4])
    X = {"u": [2, 0, 4, 2, 1], "v": [4, 4, 5, 5, 0]}
    design = np.c_[np.ones(5), *X.values()]
    rows, limits = np.r_[-design, design[4:]], np.r_[-y.lower, 4]
    least = linprog([0, 0, 1], rows, limits, bounds=(-1e6, 1e6)).fun
    # Raising v leaves the last row alone and only helps the others.
    assert sr.regress(y, X, loss, "minimin").bounds["v"] == pytest.approx((least, np.inf))
