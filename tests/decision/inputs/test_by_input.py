"""The ranking of inputs."""

import numpy as np
import pytest
import sympy as sp
from matplotlib import pyplot
from scipy import stats

import symrob as sr


@pytest.fixture(scope="module")
def preference():
    idle, small, large, drift = np.random.default_rng(0).normal(size=(4, 5000))
    draws = {"idle": idle, "drift": drift.cumsum(), "small": small, "$large$": large}
    return sr.Problem.from_draws(draws, {"go": "1/2 + small/2 + `$large$`", "stop": 0}).prefer("go")


def test_the_most_sensitive_comes_first_and_a_refusal_last(preference):
    ranking = preference.by_input()
    frame = ranking.to_frame()
    assert list(frame.index) == ["$large$", "small", "idle", "drift"]
    assert list(frame.columns) == ["threshold", "rival", "expected_regret"]
    assert list(frame.rival) == ["stop", "stop", None, None]
    spreads = np.array([1, 0.5])
    regrets = spreads * stats.norm.pdf(0.5 / spreads) - stats.norm.sf(0.5 / spreads) / 2
    assert list(frame.expected_regret[:3]) == pytest.approx([*regrets, 0], abs=0.015)
    ratios = 1 + float(preference.advantage) / frame.expected_regret[:3]
    assert list(frame.threshold[:3]) == pytest.approx(list(ratios))
    assert np.isnan(frame.threshold["drift"]) and "mixed" in ranking.refusals["drift"]


def test_words_and_plot(preference):
    ranking = preference.by_input(sr.Contamination())
    assert ranking.summary().startswith("$large$ matters most")
    assert "no such change for idle alone" in ranking.summary()
    assert "refused" in str(ranking) and "$large$" not in ranking._repr_markdown_()
    ax = ranking.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(ranking.to_frame().index)
    pyplot.close(ax.figure)


def test_chosen_inputs_and_groups(preference):
    frame = preference.by_input(inputs=["small", ("small", "$large$")]).to_frame()
    whole = preference.threshold(prior=sr.DensityRatio()).size
    assert list(frame.index) == ["small, $large$", "small"]
    assert frame.threshold.iloc[0] == pytest.approx(float(whole))
    with pytest.raises(sr.InputError, match="no input 'tiny'"):
        preference.by_input(inputs="tiny")


def test_a_ranking_needs_numbers():
    theta, k = sp.symbols("theta k", real=True)
    problem = sr.Problem({"go": theta + k, "stop": 0}, sp.exp(-(theta**2)), state=theta)
    with pytest.raises(sr.InputError, match="values for k"):
        problem.prefer("go").by_input()


def test_a_close_second_is_named():
    x, y = np.random.default_rng(1).normal(size=(2, 500))
    draws = {"x": np.r_[x, y], "y": np.r_[y, x]}
    ranking = sr.Problem.from_draws(draws, {"go": "x + y + 1/2", "stop": 0}).prefer("go").by_input()
    assert "not measurably more than" in ranking.summary()


def test_unknowns_with_densities():
    x, y = sp.symbols("x y", real=True)
    problem = sr.Problem({"go": 1 + x + 2 * y, "stop": 0}, sp.exp(-(x**2 + y**2) / 2), state=(x, y))
    frame = problem.prefer("go").by_input().to_frame()
    regrets = np.array([s * stats.norm.pdf(1 / s) - stats.norm.sf(1 / s) for s in (2, 1)])
    assert list(frame.index) == ["y", "x"]
    assert list(frame.threshold) == pytest.approx(1 + 1 / regrets, rel=1e-9)
    assert float(problem.value_of_information(x)) == pytest.approx(regrets[1], rel=1e-9)
