import json
import math
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symrob as sr
from symrob.calculus.values.sweeps.interpolation import on_line, on_plane

x, c, a, b = sp.symbols("theta c a b", real=True)
LAPLACE = sr.Problem(sp.exp(-abs(x - c)), sp.exp(-abs(x)) / 2, state=x, action=c)
BY_PRIOR = LAPLACE.prefer(0, over=b).threshold(prior=sr.TotalVariation()).size
CASES = json.loads((Path(__file__).parents[2] / "cases/thresholds.json").read_text("utf-8"))


def example_1(a, b):
    return (np.exp(-a) * (a + 1) - np.exp(-b) * (b + 1)) / (4 * (1 - np.exp((a - b) / 2)))


def assert_agrees(value, points, checked=12):
    found = value.sweep({b: points})
    for k in np.random.default_rng(0).choice(len(points), checked, replace=False):
        assert found[k] == pytest.approx(float(value.subs({b: points[k]})), rel=1e-9, abs=0)


def test_a_threshold_with_no_closed_form():
    assert_agrees(BY_PRIOR, np.linspace(0.2, 5, 2000))


def test_across_a_kink():
    problem = sr.Problem(-abs(x - c), sp.exp(-abs(x)) / 2, state=x, action=c)
    points = np.linspace(-2, 2, 1001)
    found = problem.prefer(0, over=3 + abs(b - 0.3)).margin.sweep({b: points})
    rival = 3 + abs(points - 0.3)
    assert found == pytest.approx(rival + np.exp(-rival) - 1, rel=1e-9)


@pytest.mark.parametrize("name", ["spike", "large-sample"])
def test_hard_cases(name):
    (case,) = (case for case in CASES if case["name"] == name)
    parts = (sp.sympify(case[k], {"theta": x, "c": c}) for k in ("utility", "prior", "likelihood"))
    problem = sr.Problem(*parts, state=x, action=c, domain=sp.Interval(*map(sp.S, case["domain"])))
    value = problem.prefer(sp.S(case["a"]), over=b).threshold(prior=sr.TotalVariation()).size
    assert_agrees(value, float(sp.S(case["b"])) * np.linspace(1, 1.01, 200), checked=4)


def test_two_parameters_and_points_outside_the_conditions():
    value = LAPLACE.prefer(a, over=b, assuming=(a >= 0) & (a < b)).threshold(sr.SupNorm()).size
    first, second = np.linspace(0, 2, 30)[:, None], np.linspace(0.53, 4, 40)
    with pytest.warns(RuntimeWarning, match="outside the conditions") as caught:
        found = value.sweep({a: first, b: second})
    assert len(caught) == 1
    expected = np.where(first < second, example_1(first, second), np.nan)
    assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)


def normal(mean, sd):
    return sp.exp(-((x - mean) ** 2) / (2 * sd**2))


def test_a_narrow_peak_with_a_closed_form():
    problem = sr.Problem(normal(c, 1) - c / 100, normal(37, 0.5), state=x, action=c)
    points = np.linspace(1, 200, 400)
    expected = np.exp(-((points - 37) ** 2) / 2.5) / np.sqrt(1.25) - points / 100
    assert problem.expected_utility(a).sweep({a: points}) == pytest.approx(expected, rel=1e-9)


def test_an_atom_that_the_data_pass_over():
    prior = sr.Mixture([(0.5, 40), (0.5, normal(0, 100))])
    value = sr.Problem({"go": x}, prior, normal(b, 1), state=x).expected_utility("go")
    points = np.linspace(1, 300, 600)
    atom, slab = stats.norm.pdf(points, 40), stats.norm.pdf(points, 0, np.sqrt(10001))
    expected = (40 * atom + points * 10000 / 10001 * slab) / (atom + slab)
    assert value.sweep({b: points}) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kernel", [sp.Heaviside(1 - abs(x - c), 0), sp.Max(0, 1 - abs(x - c))])
def test_steps_and_tents_over_a_table(kernel):
    problem = sr.Problem(1 + kernel, {10: 0.5, 37: 0.5}, state=x, action=c)
    points = np.arange(1001) / 10
    expected = 1 + sum(sp.lambdify((x, c), kernel)(state, points) for state in (10, 37)) / 2
    assert problem.expected_utility(a).sweep({a: points}) == pytest.approx(expected, rel=1e-9)


def test_narrow_features_with_no_closed_form():
    """The integral is a Voigt profile, and the bonus is a thousandth of the range wide."""
    bonus = sp.Piecewise((1, (c - 150) ** 2 < 0.01), (0, True))
    problem = sr.Problem(
        1 + normal(c, 0.2) + bonus, 1 / (1 + 100 * (x - 37) ** 2), state=x, action=c
    )
    points = np.linspace(0.01, 200.01, 2001)
    peak = special.voigt_profile(points - 37, 0.2, 0.1) * 0.2 * np.sqrt(2 * np.pi)
    expected = 1 + peak + (abs(points - 150) < 0.1)
    assert problem.expected_utility(a).sweep({a: points}) == pytest.approx(expected, rel=1e-9)


def test_a_series_counts_only_where_the_other_route_agrees():
    def spiked(points):
        return np.ravel(np.exp(points / 100) + np.exp(-50 * (points - 37.3) ** 2))

    points = np.linspace(0, 100, 3000)[:, None]
    for expected in (spiked(points), spiked(points) + (points[:, 0] > 60), points[:, 0]):
        assert on_line(spiked, points, expected) == pytest.approx(spiked(points), rel=1e-9)


def test_one_series_serves_a_plane_with_few_solves():
    solved = []

    def solve(points):
        solved.extend(points)
        return [math.sin(first) / second + fixed for first, fixed, second in points]

    grid = np.meshgrid(np.linspace(-1, 1, 50), 7.0, np.linspace(0.5, 5, 50))
    points = np.reshape(grid, (3, -1)).T
    right = np.sin(points[:, 0]) / points[:, 2] + 7
    wrong = np.arange(len(points)) == 1234
    found = on_plane(solve, points, right + wrong)
    assert found == pytest.approx(np.where(wrong, np.nan, right), rel=1e-9, nan_ok=True)
    assert len(solved) <= 17**2


def test_draws_are_evaluated_at_every_point():
    gains = np.random.default_rng(0).normal(41, 1, 300)
    value = sr.Problem.from_draws({"g": gains}, {"A": "1 + exp(-(g-k)**2)"}).expected_utility("A")
    points = np.linspace(0, 400, 200)
    expected = 1 + np.exp(-((gains[:, None] - points) ** 2)).mean(axis=0)
    assert value.sweep({"k": points}) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("shape, limit", [(x, 1), (sp.cos(3 * x) / 2, 2)])
def test_a_prior_that_turns_negative_gives_nan(shape, limit):
    value = sr.Problem({"go": 1}, 1 + a * shape, state=x, domain=(-1, 1)).expected_utility("go")
    points = np.linspace(-2.5, 1.5, 81)
    with pytest.warns(RuntimeWarning, match="outside the conditions"):
        found = value.sweep({a: points.round(2)})
    assert list(np.isnan(found)) == list(abs(points.round(2)) > limit)


def test_a_condition_that_cancels_in_doubles_is_not_decided_by_them():
    problem = sr.Problem({"go": 2 + x, "stop": 0}, 1, normal(b, 0.6), state=x, domain=(-1, 1))
    found = problem.prefer("go", assuming=sp.erf(b) / (1 - sp.erf(b)) > 0).probability
    assert found.sweep({b: np.linspace(1, 9, 41)}) == pytest.approx(np.ones(41))


def test_a_rival_that_passes_through_the_choice():
    problem = sr.Problem(
        normal(c, 1), sp.exp(-2 * x), 1 / (1 + (x - b) ** 2), state=x, action=c, domain=(0, sp.oo)
    )
    worst = problem.prefer(-0.9, over=b).worst_case(0.3, prior=sr.TotalVariation())
    assert worst.margin.sweep({b: [-0.9]}) == [0]


@pytest.mark.parametrize("bonus", [0, 1])
def test_two_parameters_with_no_closed_form(bonus):
    gain = normal(a, b) + bonus * sp.exp(-(10**4) * ((a - 0.3) ** 2 + (b - 1.1) ** 2))
    value = sr.Problem({"go": gain}, 1 / (1 + x**2), state=x).expected_utility("go")
    first, second = np.linspace(0, 0.5, 26)[:, None], np.linspace(1, 1.2, 25)
    expected = special.voigt_profile(first, second, 1) * second * np.sqrt(2 * np.pi)
    expected += bonus * np.exp(-1e4 * ((first - 0.3) ** 2 + (second - 1.1) ** 2))
    assert value.sweep({a: first, b: second}) == pytest.approx(expected, rel=1e-9)


def test_pickling():
    value = pickle.loads(pickle.dumps(LAPLACE)).prefer(0, over=b).margin
    assert float(pickle.loads(pickle.dumps(value)).subs({b: 1})) == pytest.approx(0.5 - 1 / math.e)


def assert_runs_on(executor):
    points = np.linspace(0.5, 2, 60)
    value = LAPLACE.prefer(0, over=b).threshold(sr.SupNorm()).size
    assert value.sweep({b: points}, executor) == pytest.approx(example_1(0, points), rel=1e-9)


def test_threads():
    with ThreadPoolExecutor(4) as pool:
        assert_runs_on(pool)


def test_a_process_pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert_runs_on(pool)


def test_a_local_dask_cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, dashboard_address=None) as client:
        assert_runs_on(client.get_executor())
