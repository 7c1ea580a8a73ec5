from itertools import combinations, product

import convex
import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from scipy.optimize import linprog
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

import symrob as sr

EDGES = [0, 3, 5, 7, 9, 10, 11, 12, 13, 14, 15, 17, 20, 22, 25, 30, 35, 40, 45, 50, 60, 75, 90, 105]


def votes(cap, rule):
    survey = sm.datasets.anes96.load_pandas().data
    edges, bracket = np.r_[EDGES, cap], survey.income.to_numpy(int)
    return sr.regress(
        survey.vote, {"income": sr.Intervals(edges[bracket - 1], edges[bracket])}, "logistic", rule
    )


@pytest.mark.parametrize(
    "cap, rule, right",
    [
        (120, "minimax", (-0.4948586873, 0.0033512177)),
        (200, "minimax", (-0.3379251973, 0)),
        (np.inf, "minimax", (-0.3379251973, 0)),
        (200, "minimin", (-1.2363285310, 0.0183826995)),
    ],
)
def test_anes96(cap, rule, right):
    found = tuple(votes(cap, rule).params.values())
    assert found == pytest.approx(right, abs=1e-9)
    assert (found[1] == 0) == (right[1] == 0)


def test_p_values_and_the_black_box():
    fit = votes(120, "minimax")
    assert fit.pvalues["income"] == pytest.approx(0.1183, abs=1e-4)
    assert "worst-case data" in fit.summary()
    box = votes(120, "black_box")
    assert box.outer and not box.sharp
    assert "outer bounds" in box.summary()
    assert box.bounds["income"][0] <= fit.params["income"] + 1e-9
    assert box.contains(box.params)
    assert not box.contains({"intercept": 0, "income": -0.01})


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "logistic"])
@pytest.mark.parametrize("seed, width", [(0, 0.3), (1, 1.5)])
def test_against_a_convex_solver(loss, seed, width):
    y, X = convex.simulated(seed, 200, 3, loss == "logistic", width / (1 + (loss == "logistic")))
    assert sr.regress(y, X, loss, "minimax", width=convex.WIDTHS.get(loss)).risk == pytest.approx(
        convex.regression(y, X, loss)[0], abs=1e-6
    )
    least = min(
        convex.regression(y, X, loss, np.array(signs))[0] for signs in product((1, -1), repeat=3)
    )
    assert sr.regress(y, X, loss, "minimin", width=convex.WIDTHS.get(loss)).risk == pytest.approx(
        least, abs=1e-6
    )


def test_unknown_labels():
    y, X = convex.simulated(3, 300, 2, logistic=True)
    y = sr.Intervals(np.r_[np.zeros(20), y.lower[20:]], np.r_[np.ones(20), y.upper[20:]])
    risk, point = convex.regression(y, X, "logistic")
    fit = sr.regress(y, X, "logistic", "minimax")
    assert (fit.risk, *fit.params.values()) == pytest.approx((risk, *point), abs=1e-4)


def test_least_squares_black_box_against_all_corners():
    y, X = convex.simulated(4, 8, 2)
    X = {name: x.lower for name, x in X.items()}
    design = np.c_[np.ones(8), *X.values()]
    fits = np.linalg.lstsq(design, np.array(list(product(*zip(y.lower, y.upper, strict=True)))).T)[
        0
    ]
    fit = sr.regress(y, X, rule="black_box")
    assert fit.sharp
    assert np.array(list(fit.bounds.values())) == pytest.approx(
        np.c_[fits.min(axis=1), fits.max(axis=1)]
    )
    assert fit.contains(fits[:, :5].mean(axis=1))
    assert not fit.contains(fits.max(axis=1))


def test_a_loss_in_sympy_and_predictions():
    y, X = convex.simulated(5, 40, 1)
    named, written = (
        sr.regress(y, X, loss, "minimax") for loss in ("squared", sp.Symbol("r") ** 2)
    )
    assert written.params == pytest.approx(named.params, abs=1e-5)
    assert named.predict({"x0": [0, 1]}) == pytest.approx(np.cumsum(list(named.params.values())))


@pytest.mark.parametrize(
    "cause, call",
    [
        ("separated", lambda: sr.regress([0, 0, 1, 1], [1, 2, 3, 4], "logistic", "minimax")),
        ("separated", lambda: sr.regress([0, 0, 1, 1], [1, 2, 2, 4], "logistic", "minimin")),
        ("not 0, 1", lambda: sr.regress([0, 2, 1], [1, 2, 3], "logistic", "minimax")),
        (
            "collinear",
            lambda: sr.regress([0, 2, 1], {"a": [1, 2, 4], "b": [2, 4, 8]}, rule="minimax"),
        ),
        ("differ in length", lambda: sr.regress([0, 2, 1], [1, 2], rule="minimax")),
        ("missing in row 1", lambda: sr.regress([0, 2, 1], [1, np.nan, 2], rule="minimax")),
        (
            "unbounded in row 0",
            lambda: sr.regress(sr.Intervals([0, 1], [np.inf, 2]), [1, 2], rule="minimax"),
        ),
        (
            "unbounded in row 0",
            lambda: sr.svr(sr.Intervals([0, 1], [np.inf, 2]), [1, 2], rule="minimax"),
        ),
        (
            "3 rows are too few for beta = 0.1: it needs at least 4",
            lambda: sr.lir([1, 2, 3], [1, 2, 3], beta=0.1),
        ),
    ],
)
def test_refusals(cause, call):
    with pytest.raises(sr.InputError, match=cause):
        call()


# Support vector regression


@pytest.mark.parametrize("kernel", ["linear", "rbf", lambda a, b: (1 + a @ b.T) ** 2])
@pytest.mark.parametrize("rule", ["minimax", "minimin"])
def test_precise_responses_give_scikit_learns_fit(kernel, rule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.3, 80)
    theirs = SVR(kernel=kernel, tol=1e-8).fit(X, y).predict(X)
    assert sr.svr(y, X, kernel, rule).predict(X) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "absolute", "squared"])
@pytest.mark.parametrize("rule", ["minimax", "minimin"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_interval_responses_against_a_convex_solver(loss, rule, kernel):
    y, X = convex.simulated(6, 61, 2, width=0.6)
    X = np.column_stack([x.lower for x in X.values()])
    gram = rbf_kernel(X, gamma=0.5) if kernel == "rbf" else X @ X.T
    fit = sr.svr(y, X, kernel, rule, loss=loss, C=2, epsilon=0.3, gamma=0.5)
    assert fit.predict(X) == pytest.approx(
        convex.support_vectors(y, gram, rule, loss, 2, 0.3), abs=2e-3
    )


# Likelihood-based imprecise regression


def residuals(y, x, slope):
    moves = np.sort([slope * x.lower, slope * x.upper], axis=0) if slope else np.zeros((2, len(x)))
    return y.lower - moves[1], y.upper - moves[0]


def slopes_between(ys, xs):
    with np.errstate(all="ignore"):
        slopes = np.array(
            [(a - b) / (c - d) for (a, c), (b, d) in combinations(zip(ys, xs, strict=True), 2)]
        )
    return np.unique(np.r_[0, slopes[np.isfinite(slopes)]])


@pytest.mark.parametrize("seed", range(8))
def test_lir_against_brute_force(seed):
    y, X = convex.simulated(seed, 15, 1, width=0.12 * (seed > 0))
    x = X["x0"]
    if seed % 2:
        x = sr.Intervals(np.r_[-np.inf, x.lower[1:]], x.upper)
        y = sr.Intervals(y.lower, np.r_[y.upper[:-1], np.inf])
    fit = sr.lir(y, x, beta=0.6, p=0.5 + 0.1 * (seed > 5), epsilon=0.05 * (seed == 4))
    ys, xs = (
        np.repeat(np.r_[y.lower, y.upper].reshape(2, -1), 2, axis=0).ravel(),
        np.tile(np.r_[x.lower, x.upper], 2),
    )

    def width(slope):
        lower, upper = residuals(y, x, slope)
        return min(
            np.sort(np.where(lower >= bottom, upper, np.inf))[fit.k[1] - 1] - bottom
            for bottom in lower[np.isfinite(lower)]
        )

    assert 2 * fit.half_width == pytest.approx(min(map(width, slopes_between(ys, xs))))
    assert width(fit.params["slope"]) == pytest.approx(2 * fit.half_width)
    lines, reach = [], fit.half_width + 1e-10
    for slope in np.r_[
        slopes_between(ys + np.repeat([-1, 1], 30) * fit.half_width, xs), -1e-12, 1e-12, -1e8, 1e8
    ]:
        lower, upper = residuals(y, x, slope)
        for intercept in np.r_[lower - fit.half_width, upper + fit.half_width]:
            if (
                np.count_nonzero((lower - reach <= intercept) & (intercept <= upper + reach))
                > fit.k[0]
            ):
                lines.append((intercept, slope))
    lines = np.array(lines)

    def hull(values):
        ends = np.array([values.min(axis=0), values.max(axis=0)]).T
        return np.where(abs(ends) > 1e6, np.copysign(np.inf, ends), ends)

    assert np.array(list(fit.bounds.values())) == pytest.approx(hull(lines), abs=1e-7)
    band = fit.predict([2.0])
    assert (band.lower[0], band.upper[0]) == pytest.approx(tuple(hull(lines @ [1, 2])), abs=1e-7)
    assert fit.contains(fit.params)


def test_tied_lines_are_all_returned():
    x = np.r_[1:6, 1:6]
    fit = sr.lir(np.r_[x[:5], 20 - x[:5]], x, beta=0.99, p=0.4)
    assert fit.tied == [(20, -1), (0, 1)]


def test_precise_data_give_the_least_quantile_of_squares_line():
    rng = np.random.default_rng(3)
    x = rng.normal(size=21)
    y = 1 + 2 * x + rng.standard_cauchy(21)
    fit = sr.lir(y, x, 0.5)
    inside = int(
        (abs(y - fit.params["intercept"] - fit.params["slope"] * x) <= fit.half_width + 1e-9).sum()
    )

    def narrowest(slope):
        ordered = np.sort(y - slope * x)
        return (ordered[inside - 1 :] - ordered[: 22 - inside]).min()

    best = min(
        ((y[i] - y[j]) / (x[i] - x[j]) for i, j in combinations(range(21), 2)), key=narrowest
    )
    assert inside > 21 / 2
    assert fit.params["slope"] == pytest.approx(best)
    assert 2 * fit.half_width == pytest.approx(narrowest(best))


def test_a_long_run_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("symrob.display.progress.DELAY_SECONDS", 0)
    y, X = convex.simulated(0, 50, 1)
    assert sr.lir(y, X["x0"], 0.15).bounds
    assert "corners" in capsys.readouterr().err


def tied(seed):
    """A few rows of small whole numbers, whose optima are often flat."""
    rng = np.random.default_rng(seed)
    x = np.r_[0, 3, rng.integers(0, 4, rng.integers(3, 8))]
    y = np.round(x * rng.normal() + rng.normal(size=len(x)) * 1.5)
    return sr.Intervals(y, y + rng.integers(0, 3, len(x)) * (seed % 2)), x


def least_absolute(y, x, rule):
    """(rows, limits, cost) of a linear programme in the intercept, the slope and the residuals."""
    design, (near, far) = (
        np.c_[np.ones(len(x)), x],
        (y.lower, y.upper)[:: 1 - 2 * (rule == "minimax")],
    )
    rows = np.block([[-design, -np.eye(len(x))], [design, -np.eye(len(x))]])
    return rows, np.r_[-near, far], np.r_[0, 0, np.ones(len(x)) / len(x)]


@pytest.mark.parametrize("rule", ["minimax", "minimin", "interval_dominance"])
def test_absolute_loss_on_tied_data_against_linear_programmes(rule):
    awkward = [
        (sr.Intervals([-1, 1, -1, 1, 1, 2]), np.r_[0, 3, 1, 4, 0, 2]),
        (sr.Intervals([3, 5, 0, -1, 0, 2, 0], [3, 7, 1, 0, 2, 4, 0]), np.r_[0, 3, 1, 0, 1, 2, 1]),
        (sr.Intervals([-1, 4, -3, 1, 1], [1, 4, -2, 3, 1]), np.r_[0, 3, 0, 0, 3]),
    ]
    for y, x in [*awkward, *map(tied, range(25))]:
        ranges = [(None, None)] * 2 + [(0, None)] * len(x)
        rows, limits, cost = least_absolute(y, x, "minimin" if rule == "minimin" else "minimax")
        risk = linprog(cost, rows, limits, bounds=ranges).fun
        rows, limits, cost = least_absolute(y, x, rule)
        within = np.r_[rows, [cost]], np.r_[limits, risk + 1e-10]
        slopes = [
            s * linprog(s * np.eye(len(cost))[1], *within, bounds=ranges).fun for s in (1, -1)
        ]
        fit = sr.regress(y, {"x": x}, "absolute", rule)
        assert fit.risk == pytest.approx(risk, abs=1e-8)
        assert fit.bounds["x"] == pytest.approx(slopes, abs=1e-5)


def test_a_segment_of_least_squares_optima():
    y = sr.Intervals([-3, 4, -1, 3, 0], [-2, 4, 0, 5, 1])
    fit = sr.regress(y, {"x": sr.Intervals([0, 3, 0, 2, 1], [0, 4, 0, 3, 2])}, rule="minimin")
    # The intercept is -3/2. The fourth box needs a slope of 3/2, and the second allows 11/6.
    assert fit.bounds["x"] == pytest.approx((3 / 2, 11 / 6), abs=1e-6)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("origin", [0, 2020, 10**6])
def test_the_black_box_reaches_the_corner_data_wherever_the_origin_is(loss, origin):
    y, x = sr.Intervals([1, 4, 3, -1, -1, 3], [3, 6, 5, 1, 0, 3]), np.r_[0, 3, 2, 0, 1, 3.5]
    corners = [np.where((x > 1.5) == high, y.upper, y.lower) for high in (False, True)]
    least, most = (
        convex.regression(sr.Intervals(c), {"x": sr.Intervals(x)}, loss)[1][1] for c in corners
    )
    lower, upper = sr.regress(
        y, {"x": x + origin}, loss, "black_box", width=convex.WIDTHS.get(loss)
    ).bounds["x"]
    assert lower < least + 0.01
    assert upper > most - 0.01


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_flat_optimum_in_any_unit(unit):
    fit = sr.regress(np.r_[4, 3, 3, 4] * unit, {"x": range(4)}, "absolute", "minimin")
    assert np.array(fit.bounds["intercept"]) / unit == pytest.approx((2.5, 4))


def test_a_flat_optimum_of_a_sympy_loss():
    fit = sr.regress(
        sr.Intervals([4, 1, 2], [6, 3, 4]), {"x": [2, 0, 2]}, abs(sp.Symbol("r")), "minimin"
    )
    # The line must pass through (2, 4), and between 1 and 3 at 0.
    assert fit.bounds["x"] == pytest.approx((0.5, 1.5), abs=1e-3)
    assert not fit.sharp


def test_svr_on_calendar_years_is_ridge_regression():
    fit = sr.svr([0, 4, 4], [2000, 2003, 2002], "linear", "minimax", loss="squared", C=100)
    slope = (20 / 3) / (14 / 3 + 1 / 200)
    assert list(fit.params.values()) == pytest.approx([8 / 3 - slope * 6005 / 3, slope], 1e-5)
    assert fit.predict([2001]) == pytest.approx(8 / 3 - slope * 2 / 3, 1e-5)


def test_minimin_with_an_unbounded_covariate():
    fit = sr.regress([0, 0, 5], {"x": sr.Intervals([0, 1, 2], [0, 1, np.inf])}, rule="minimin")
    assert fit.contains(fit.params)
    with pytest.raises(sr.InputError, match="separated"):
        x = sr.Intervals([-np.inf, 0, 2, 0], [0, 0, 2, 0])
        sr.regress([0, 1, 0, 0], {"x": x}, "logistic", "minimin")


def test_a_fit_far_from_the_origin_contains_its_own_point():
    rng = np.random.default_rng(0)
    for _ in range(15):
        t = 2000 + rng.normal(size=6)
        y = 1e7 + t + rng.normal(size=6) / 2
        data = sr.Intervals(y - 0.4, y + 0.4), sr.Intervals(t - 0.1, t + 0.1)
        fit = sr.regress(*data, "absolute", "minimin")
        assert fit.contains(fit.params)
        assert not fit.contains([fit.params["intercept"] + 3, fit.params["x"]])


def test_bad_seeds_and_points_are_named():
    fit = sr.regress([1, 3, 5, 8], [0, 1, 2, 3], rule="minimax")
    with pytest.raises(sr.InputError, match="no seed"):
        fit.confidence(rng=-1)
    for point in ({"intercept": None, "x": 1}, ["a", 1], [[1], 2], [1j, 1], None):
        with pytest.raises(sr.InputError, match="real numbers"):
            fit.contains(point)
