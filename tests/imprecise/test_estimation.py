from itertools import product
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq

import symrob as sr

x, m, z, b = sp.symbols("x m z b")
RULES = ("minimax", "minimin", "dominance", "interval_dominance", "black_box")


def ferson(name):
    path = Path(__file__).parents[1] / "data" / f"ferson_{name}.csv"
    return sr.Intervals(*np.loadtxt(path, delimiter=",", skiprows=1).T)


@pytest.mark.parametrize(
    "name, loss, rule, bounds, risk",
    [
        ("puffy", (x - m) ** 2, "black_box", (4.561111, 7.388889), None),
        ("puffy", (x - m) ** 2, "minimax", (6.183333, 6.183333), 10.974444),
        ("puffy", "squared", "minimin", (5.883333, 5.883333), 0.916481),
        ("puffy", abs(x - m), "black_box", (4.5, 7.9), None),
        ("puffy", abs(x - m), "minimax", (6.6, 6.6), 3.016667),
        ("puffy", "absolute", "minimin", (6.4, 6.5), 0.6),
        ("skinny", abs(x - m), "dominance", (3.66, 7.67), None),
        ("skinny", abs(x - m), "black_box", (3.66, 7.67), None),
    ],
)
def test_reference_values(name, loss, rule, bounds, risk):
    fit = sr.m_estimate(loss, {x: ferson(name)}, m, rule=rule)
    assert fit.bounds[m] == pytest.approx(bounds, abs=1e-6)
    assert risk is None or fit.risk == pytest.approx(risk, abs=1e-6)
    assert fit.sharp
    assert fit.contains(fit.params)
    assert not fit.contains({m: bounds[1] + 0.01})


@pytest.mark.parametrize("rule", RULES)
def test_precise_data_give_the_ordinary_estimate(rule):
    assert sr.m_estimate((x - m) ** 2, {x: [1, 2, 6]}, m, rule).bounds[m] == pytest.approx(
        (3, 3), abs=1e-6
    )


@pytest.mark.parametrize(
    "loss",
    [
        1 - sp.exp(-((x - m) ** 2)),
        sp.Min((x - m) ** 2, 2),
        (x - m) ** 2 / 9 + sp.cos(3 * x),
        (sp.sin(x) - m / 4) ** 2,
    ],
    ids=str,
)
def test_losses_that_are_not_convex_against_a_grid(loss):
    rng = np.random.default_rng(2)
    lower = rng.uniform(0, 6, 7)
    data, grid = sr.Intervals(lower, lower + rng.uniform(0.2, 2.5, 7)), np.linspace(-5, 9, 1401)
    losses = sp.lambdify((x, m), loss)(
        np.linspace(data.lower, data.upper, 801), grid[:, None, None]
    )
    least, greatest = losses.min(axis=1).mean(axis=1), losses.max(axis=1).mean(axis=1)
    for rule, risks in (("minimin", least), ("minimax", greatest)):
        assert sr.m_estimate(loss, {x: data}, m, rule).risk == pytest.approx(risks.min(), abs=2e-3)
    inside = grid[least <= greatest.min()]
    found = sr.m_estimate(loss, {x: data}, m, "interval_dominance").bounds[m]
    assert np.clip(found, -5, 9) == pytest.approx((inside[0], inside[-1]), abs=0.02)


def test_the_black_box_against_all_corners():
    data = ferson("skinny")
    # Huber's score can be 0 on a whole interval, so both of its ends are found.
    huber = [
        brentq(lambda t, v=v, e=e: np.clip(np.array(v) - t, -1.345, 1.345).sum() + e, 0, 10)
        for v in product(*zip(data.lower, data.upper, strict=True))
        for e in (-1e-9, 1e-9)
    ]
    assert sr.m_estimate("huber", {x: data}, m, "black_box", width=1.345).bounds[
        m
    ] == pytest.approx((min(huber), max(huber)))


def test_several_parameters_match_the_linear_solver():
    data, covariate = ferson("puffy"), np.arange(9.0)
    general = sr.m_estimate((x - m - b * z) ** 2, {x: data, z: covariate}, [m, b], "minimax")
    linear = sr.regress(data, {"z": covariate}, rule="minimax")
    assert list(general.params.values()) == pytest.approx(list(linear.params.values()), abs=1e-5)


def binned(rng, count):
    """Values uniform on (0, 3), known only as (0, 1) or (1, 3)."""
    high = rng.uniform(0, 3, count) > 1
    return sr.Intervals(high * 1.0, 1 + 2.0 * high)


@pytest.mark.parametrize(
    "rule, limit",
    [
        ("black_box", (2 / 3, 7 / 3)),
        ("dominance", (2 / 3, 7 / 3)),
        ("minimax", (2, 2)),
        ("minimin", (1, 1)),
        # The least upper risk is 2, and the lower risk is 2(1 - m)²/3 + m²/3 or (m - 1)²/3 + 2(m -
        # 3)²/3.
        ("interval_dominance", ((2 - 4) / 3, (7 + np.sqrt(10)) / 3)),
    ],
)
def test_consistency_on_simulated_data(rule, limit):
    data = binned(np.random.default_rng(0), 100_000)
    assert sr.m_estimate((x - m) ** 2, {x: data}, m, rule).bounds[m] == pytest.approx(
        limit, abs=0.02
    )


def test_confidence_covers_the_whole_set():
    rng = np.random.default_rng(1)
    intervals = [
        sr.regress(binned(rng, 80), {}, rule="black_box").confidence(0.8, rng)["intercept"]
        for _ in range(30)
    ]
    # The chance that a count from Binomial(30, 0.8) is below 19 is 1%.
    assert 19 <= sum(lower <= 2 / 3 and upper >= 7 / 3 for lower, upper in intervals) < 30


@pytest.mark.parametrize("rule", ["minimax", "interval_dominance"])
def test_an_open_bracket(rule):
    data = sr.Intervals([1, 2, 5], [2, 3, np.inf])
    with pytest.raises(ValueError, match="unbounded in row 2"):
        sr.m_estimate((x - m) ** 2, {x: data}, m, rule)
    assert sr.m_estimate((x - m) ** 2, {x: data}, m, "black_box").bounds[m] == pytest.approx(
        (8 / 3, np.inf)
    )
    assert sr.m_estimate(abs(x - m), {x: data}, m, "black_box").bounds[m] == pytest.approx((2, 3))


def test_the_rule_has_no_default():
    with pytest.raises(ValueError, match="no default"):
        sr.m_estimate((x - m) ** 2, {x: [1]}, m)


# Categories

MODEL = {"A": m, "B": (1 - m) / 2, "C": (1 - m) / 2}
COUNTS = {"A": 10, "B": 40, "C": 20, ("A", "B", "C"): 30}


def poster(counts, rule, **options):
    return sr.min_distance(MODEL, counts, m, domain=sp.Interval(0, 1), rule=rule, **options)


@pytest.mark.parametrize(
    "rule, ends",
    [("dominance", ["1/10", "2/5"]), ("minimin", ["1/10", "1/5"]), ("minimax", ["2/15", "2/15"])],
)
def test_the_posters_example(rule, ends):
    fit = poster(COUNTS, rule)
    assert [str(end.exact) for end in fit.bounds[m]] == ends
    assert fit.contains(fit.params)
    assert not fit.contains({m: 0.41})


def test_kullback_leibler_changes_only_minimax():
    assert f"{poster(COUNTS, 'minimax', distance='kl').params[m]:.6f}" == "0.176998"
    assert [float(end) for end in poster(COUNTS, "minimin", distance="kl").bounds[m]] == [0.1, 0.2]


def test_the_posters_three_formulas():
    a, b, c, missing = symbols = sp.symbols("n_A n_B n_C n_na", nonnegative=True)
    counts, n = dict(zip(COUNTS, symbols, strict=True)), sum(symbols)
    reach = sp.Max(1 - 2 * sp.Max(b, c) / n, a / n)
    printed = {
        "dominance": (a + missing) / n,
        "minimin": reach,
        "minimax": 2 * a / (3 * n) + reach / 3,
    }
    for rule, formula in printed.items():
        derived = poster(counts, rule).bounds[m][1].exact
        assert not derived.has(sp.Piecewise)
        for values in np.random.default_rng(0).integers(0, 9, (25, 4)).tolist():
            assert (derived - formula).subs(dict(zip(symbols, values, strict=True))) == 0


def test_a_curved_model_with_partly_known_categories():
    model = {"AA": m**2, "Aa": 2 * m * (1 - m), "aa": (1 - m) ** 2}
    counts = {"AA": 30, "Aa": 10, "aa": 35, ("AA", "Aa"): 15, ("Aa", "aa"): 10}
    grid, s, t = (
        np.linspace(0, 1, 2001)[:, None, None],
        np.linspace(0, 0.15, 31)[:, None],
        np.linspace(0, 0.1, 21),
    )
    squares = (
        (grid**2 - 0.3 - s) ** 2
        + (2 * grid * (1 - grid) - 0.35 + s + t) ** 2
        + ((1 - grid) ** 2 - 0.35 - t) ** 2
    )
    for rule, risks in (
        ("minimin", squares.min(axis=(1, 2))),
        ("minimax", squares.max(axis=(1, 2))),
    ):
        fit = sr.min_distance(model, counts, m, sp.Interval(0, 1), rule=rule)
        assert (float(fit.params[m]), float(fit.risk)) == pytest.approx(
            (grid.ravel()[risks.argmin()], risks.min() ** 0.5), abs=1e-3
        )


def test_a_model_with_two_parameters():
    unit = sp.Interval(0, 1)
    fit = sr.min_distance(
        {"A": m, "B": b, "C": 1 - m - b}, COUNTS, [m, b], (unit, unit), rule="minimax"
    )
    assert [float(v) for v in fit.params.values()] == pytest.approx([0.2, 0.5], abs=1e-6)


@pytest.mark.parametrize("rule", RULES)
def test_many_equal_rows_are_a_few_weighted_ones(rule):
    counts, lower, upper = [3000, 500, 4500, 1000], np.r_[0, 1, 1, 5], np.r_[1, 3, 4, 6]
    rows = np.random.default_rng(0).permutation(np.repeat(range(4), counts))
    many = sr.m_estimate("huber", {x: sr.Intervals(lower[rows], upper[rows])}, m, rule)
    few = sr.m_estimate("huber", {x: sr.Intervals(lower, upper, counts)}, m, rule)
    assert many.bounds[m] == pytest.approx(few.bounds[m], abs=1e-6)


rate = sp.Symbol("rate", positive=True)
BERNOULLI = -x * sp.log(m) - (1 - x) * sp.log(1 - m)
# The loss, the data's unit, and the textbook estimate from precise data.
LIKELIHOODS = [
    (m * x - sp.log(m), 1, lambda a: 1 / a.mean()),
    (m * x - sp.log(m), 1e9, lambda a: 1 / a.mean()),
    (rate * x - sp.log(rate), 1e-9, lambda a: 1 / a.mean()),
    (-m * x - sp.log(-m), 1, lambda a: -1 / a.mean()),
    (sp.Piecewise((m * x - sp.log(m), x > 0), (0, True)), 1, lambda a: 1 / a.mean()),
    (m - x * sp.log(m), 1, np.mean),
    (BERNOULLI, 0.2, np.mean),
    (sp.log(m) + x**2 / m, 1e-4, lambda a: np.mean(a**2)),
    ((x - sp.sqrt(m)) ** 2, 1, lambda a: a.mean() ** 2),
    (abs(x - sp.sqrt(m)), 1, lambda a: np.median(a) ** 2),
    ((x - sp.exp(m)) ** 2, 1, lambda a: np.log(a.mean())),
]


@pytest.mark.parametrize("rule", ["black_box", "dominance"])
@pytest.mark.parametrize("loss, unit, estimate", LIKELIHOODS)
def test_likelihoods_span_the_estimates_at_the_corners(loss, unit, estimate, rule):
    ends = unit * np.array([[1, 2], [2, 4], [1.5, 3]])
    (parameter,) = loss.free_symbols - {x}
    estimates = [estimate(np.array(corner)) for corner in product(*ends)]
    lower, upper = min(estimates), max(estimates)
    fit = sr.m_estimate(loss, {x: sr.Intervals(*ends.T)}, parameter, rule)
    assert fit.bounds[parameter] == pytest.approx((lower, upper), rel=1e-8, abs=0)
    assert fit.sharp
    assert fit.contains((lower + upper) / 2)
    assert not any(map(fit.contains, (lower - abs(lower) / 100, upper * 1.01 + abs(upper), -50)))


@pytest.mark.parametrize("loss", [m * x - sp.log(m), m - x * sp.log(m), sp.log(m) + x / m])
def test_risks_of_likelihoods_agree_with_a_grid(loss):
    lower, upper, grid = [1, 2], [2, 4], np.geomspace(0.05, 20, 4001)
    losses = sp.lambdify((x, m), loss)(np.linspace(lower, upper, 3)[..., None], grid)
    best, worst = losses.min(axis=0).mean(axis=0), losses.max(axis=0).mean(axis=0)
    for rule, chosen in (
        ("minimax", worst == worst.min()),
        ("minimin", best == best.min()),
        ("interval_dominance", best <= worst.min()),
    ):
        fit = sr.m_estimate(loss, {x: sr.Intervals(lower, upper)}, m, rule)
        assert fit.bounds[m] == pytest.approx(grid[chosen][[0, -1]], rel=3e-3)


@pytest.mark.parametrize(
    "loss, lower, upper, bounds",
    [
        (BERNOULLI, [0, 0], [0, 1], (0, 0.5)),
        (BERNOULLI, [1, 0], [1, 1], (0.5, 1)),
        (m * x - sp.log(m), [1, 2], [2, np.inf], (0, 2 / 3)),
        (m * x - sp.log(m), [0, 0], [2, 4], (1 / 3, np.inf)),
    ],
)
def test_estimates_may_reach_the_end_of_the_domain(loss, lower, upper, bounds):
    fit = sr.m_estimate(loss, {x: sr.Intervals(lower, upper)}, m, "black_box")
    assert fit.bounds[m] == pytest.approx(bounds)


def test_confidence_for_a_rate_is_near_the_delta_method():
    waits = np.arange(1.0, 41)
    fit = sr.m_estimate(m * x - sp.log(m), {x: sr.Intervals(waits, waits + 1)}, m, "black_box")
    means, error = waits.mean() + np.array([1, 0]), waits.std() / np.sqrt(40)
    expected = 1 / means + np.array([-2, 2]) * error / means**2
    assert fit.confidence(rng=0)[m] == pytest.approx(expected, rel=0.1)


def test_a_pole_is_no_estimate():
    with pytest.raises(sr.InputError, match="positive=True"):
        sr.m_estimate(m * x + 1 / m, {x: sr.Intervals([1, 2], [2, 4])}, m, "minimax")


def test_shares_without_a_domain_are_told_to_give_one():
    with pytest.raises(sr.InputError, match="domain="):
        model, counts = {"a": m, "b": z, "c": 1 - m - z}, {"a": 20, "b": 30, "c": 40}
        float(sr.min_distance(model, counts, [m, z], rule="minimax").params[m])


def test_a_ridge_in_the_lower_risk_is_not_taken_for_convex():
    loss, waits = m * x - sp.log(m) + z - x * sp.log(z), sr.Intervals([1, 2], [2, 4])
    fit = sr.m_estimate(loss, {x: waits}, [m, z], "interval_dominance")
    # The ordinary estimates of z, which are means, lie in the set.
    assert fit.bounds[z][0] <= 1.5 < 3 <= fit.bounds[z][1]
