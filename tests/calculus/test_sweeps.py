import json
import math
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import symrob as sr

x, c, a, b = sp.symbols("theta c a b", real=True)
LAPLACE = sr.Problem(sp.exp(-abs(x - c)), sp.exp(-abs(x)) / 2, state=x, action=c)
BY_PRIOR = LAPLACE.prefer(0, over=b).threshold(prior=sr.TotalVariation()).size
CASES = json.loads((Path(__file__).parents[1] / "cases/thresholds.json").read_text("utf-8"))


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
