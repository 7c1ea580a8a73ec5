"""Where a result holds, and where a preference flips."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize

import symrob as sr

x, a, b, w = sp.symbols("theta a b w", real=True)
R = sp.Rational


def normal(mean, sd):
    return sp.exp(-((x - mean) ** 2) / (2 * sd**2))


def go(gain, prior, likelihood=1, **options):
    return sr.Problem({"go": gain, "stop": 0}, prior, likelihood, state=x, **options)


def table(payoffs):
    return sr.Problem({"go": payoffs, "stop": 0}, {"x": w, "y": 0.5 - w, "z": 0.5})


@pytest.mark.parametrize(
    "problem, inside, outside",
    [
        (table([-1, 2, 2]), [0, R(1, 2)], [R(-1, 9), R(2, 3)]),
        (go(x, sr.Mixture([(w, normal(1, 1)), (1 - w, normal(5, 1))])), [0, 1], [-1, R(5, 4)]),
        (go(x, 1 + w * x, domain=(-1, 1)), [-1, 0, 1], [R(-11, 10), 2]),
        (go(x, (1 + w * sp.cos(x)) * normal(1, 1)), [R(-1, 2), R(9, 10)], [-2, R(11, 10)]),
        (go(x, (1 + w * sp.cos(5 * x)) * normal(0, 1)), [1], [R(41, 40)]),
        (go(1 / x, x ** (w - 1) * sp.exp(-x), domain=(0, sp.oo)), [R(11, 10)], [0, R(1, 2), 1]),
        (go(x, sp.exp(-w * x**2) / (1 + x**2)), [1], [-1, 0]),
        (go(x, sr.Mixture([(w, -1), (1 - w, normal(0, 5))]), sp.Heaviside(x)), [0], [1]),
        (go([1, 2], {0: 0.5, 1: 0.5}, {0: w, 1: 0}), [R(1, 2)], [0, -1]),
    ],
)
def test_conditions_hold_exactly_where_there_is_a_value(problem, inside, outside):
    conditions = pickle.loads(pickle.dumps(problem.expected_utility("go").conditions))
    assert all(conditions.subs(w, value) for value in inside)
    assert not any(conditions.subs(w, value) for value in outside)


def test_a_preference_that_fails_only_in_a_narrow_range_says_so():
    gain = 1 - 2 * sp.exp(-(10**4) * (a - R(7, 3)) ** 2) + x
    conditions = go(gain, normal(0, 1)).prefer("go").margin.conditions
    assert conditions.subs(a, 2) and not conditions.subs(a, R(7, 3))


def test_a_margin_whose_branches_overlap():
    prior, seen = (
        sp.Piecewise((k + 1, holds), (k / 2, True)) for k, holds in [(2, x < 0.8), (0, a < x)]
    )
    margin = go(a * x - 0.8787, prior, seen, domain=(0, 1)).prefer("go").advantage
    assert margin.conditions.subs(a, 0.99) and not margin.conditions.subs(a, -3)


def test_no_flip_lies_where_the_prior_is_invalid():
    assert table([-1, 2, 2]).prefer("go").tipping_points(w, (0, 1)) == []
    assert table([-2, 2, 2]).prefer("go").tipping_points(w, (0, 1)) == []
    flips = table([-4, 2, 2]).prefer("go").tipping_points(w, (0, 1))
    assert flips == [R(1, 3)] and flips.complete
    mixture = sr.Mixture([(w, normal(1, 1)), (1 - w, normal(5, 1))])
    assert go(x, mixture).prefer("go").tipping_points(w) == []


def test_the_edge_of_convergence_is_no_flip():
    preferred = go(x - 2, x ** (a - 1) * sp.exp(-x), domain=(0, sp.oo)).prefer("go")
    assert preferred.tipping_points(a) == [2]


def test_a_flip_on_a_trial_value_where_the_rivals_coincide():
    prior = sr.Mixture([(0.7, -1.7), (0.3, normal(0, 9.9))])
    problem = sr.Problem(-abs(x - b), prior, 1 / (1 + (x - a) ** 2), state=x, action=b)
    (flip,) = problem.prefer(-0.1557, over=a).tipping_points(a, (-1, 0))
    assert float(flip) == pytest.approx(-0.1557)


def test_a_symbolic_flip_carries_its_conditions():
    (flip,) = table([-a, 2, 2]).prefer("go").tipping_points(w, (0, 1))
    assert flip.exact.subs(a, 4) == R(1, 3)
    assert flip.conditions.subs(a, 3) and not flip.conditions.subs(a, 1)


@pytest.mark.parametrize("centre, width, end", [(41, 1, 200), (5000, 0.01, 1e6)])
def test_narrow_reversals_over_draws(centre, width, end):
    gains = centre + width * np.random.default_rng(0).normal(size=300)
    problem = sr.Problem.from_draws({"g": gains}, {"A": f"exp(-((g-k)/{width})**2)", "B": 0.3})
    margin = lambda k: np.exp(-(((gains - k) / width) ** 2)).mean() - 0.3
    expected = [optimize.brentq(margin, centre + side * 9 * width, centre) for side in (-1, 1)]
    flips = problem.prefer("A").tipping_points("k", (0, end))
    assert list(map(float, flips)) == pytest.approx(expected, rel=1e-10)
    assert not flips.complete


@pytest.mark.parametrize("integer", [False, True])
def test_a_small_flip_in_a_wide_range(integer):
    m = sp.Symbol("m", positive=True, integer=integer)
    preferred = go(x - 1, 1 / (1 + (10 * x / m) ** 2), normal(2, 1)).prefer("go")
    weighted = lambda t, m: (t - 1) * np.exp(-((t - 2) ** 2) / 2) / (1 + (10 * t / m) ** 2)
    expected = optimize.brentq(lambda m: integrate.quad(weighted, -9, 12, (m,))[0], 1, 20)
    flips = preferred.tipping_points(m, (0, 1e7))
    assert list(map(float, flips)) == pytest.approx([expected], rel=1e-8)
    assert "not proved complete" in repr(flips)


def test_steps_in_a_parameter():
    value = go(sp.floor(a) * x**2, normal(0, 1)).expected_utility("go")
    points = np.linspace(0, 5, 51)
    assert value.sweep({a: points}) == pytest.approx(np.floor(points))
    assert value.conditions.subs(a, 2.5)
    (flip,) = go(x - sp.ceiling(a / 5), normal(2.5, 1)).prefer("go").tipping_points(a)
    assert float(flip) == pytest.approx(10)


def test_a_narrow_notch_whose_height_is_a_tiny_number_times_a_huge_one():
    value = go(x, 1 - w * normal(0.3137, 0.007), domain=(0, 1)).expected_utility("go")
    assert value.conditions.subs(w, 0.9) and not value.conditions.subs(w, 1.1)


def test_endless_flips_are_refused():
    with pytest.raises(sr.InputError, match="within="):
        go(x + sp.sin(a), normal(0, 1)).prefer("go").tipping_points(a)


def test_a_scan_that_grows_too_slow_is_refused(monkeypatch):
    monkeypatch.setattr("symrob.calculus.values.sweeps.scan._PATIENCE", 2)
    with pytest.raises(sr.PrecisionError, match="within="):
        go(sp.cos(a * x), normal(1, 1)).prefer("go").tipping_points(a, (1000, 10**6))


def test_flips_where_the_margin_cancels_to_thirty_digits():
    """The advantage is cos(a) exp(-a²/2)."""
    flips = go(sp.cos(a * x), normal(1, 1)).prefer("go").tipping_points(a, (10, 12))
    assert list(map(float, flips)) == pytest.approx([3.5 * np.pi])
