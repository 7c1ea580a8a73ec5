"""Rare events, weak effects and close calls: what is found, and what is admitted to be unknown."""

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import symrob as sr

X, Z, IDLE = np.random.default_rng(3).normal(size=(3, 1000))
RANK = X.argsort().argsort()


def problem(gain, **columns):
    return sr.Problem.from_draws({"gain": gain, "x": X} | columns, {"go": "gain", "stop": 0})


@pytest.mark.parametrize(("first", "count"), [(0, 3), (0, 8), (995, 5), (400, 5)])
def test_a_rare_event_carries_the_value_of_information(first, count):
    event = np.isin(RANK, range(first, first + count))
    found = problem(1 + Z - 80 * event, event=event)
    for about in ("x", "event", ("x", "event")):
        assert float(found.value_of_information(about)) == pytest.approx(0.079 * count, rel=0.05), (
            about
        )


def test_noise_that_grows_with_an_input_is_no_event():
    for noise in np.random.default_rng(4).normal(size=(20, 1000)):
        assert float(problem(noise * np.exp(2 * X)).value_of_information("x")) == 0


def test_a_weak_effect_is_unresolved_and_not_safe():
    ranking = problem(0.15 + X / 10 + Z).prefer("go").by_input(inputs=["x"])
    assert ranking.unresolved == ["x"] and "oo" not in str(ranking)
    assert "too few to tell" in ranking.summary() and "no such change" not in ranking.summary()
    ax = ranking.plot()
    assert [text.get_text() for text in ax.texts] == ["unresolved"]
    pyplot.close(ax.figure)


def test_a_close_call_is_said_first():
    close, clear = (problem(mean + X - X.mean()).prefer("go") for mean in (0.02, 0.5))
    for found in (close.threshold(prior=sr.DensityRatio()), close.by_input(inputs=["x"])):
        assert found.summary().startswith("These draws do not establish that go is")
    assert clear.threshold(prior=sr.DensityRatio()).summary().startswith("go stays")


def test_a_vector_is_a_group_and_words_are_refused_as_such():
    columns = {"b[1]": X, "b[2]": Z, "model": np.where(X > 0, "weibull", "gompertz")}
    found = problem(X + Z + IDLE, **columns)
    assert float(found.value_of_information("b")) == pytest.approx(np.pi**-0.5, abs=0.07)
    with pytest.raises(sr.InputError, match="each category a number"):
        found.value_of_information("model")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("ifelse(x > 0, log(x), 2)", np.where(X > 0, np.log(abs(X)), 2)),
        ("dnorm(x, 1, 2) + pnorm(x)", stats.norm.pdf(X, 1, 2) + stats.norm.cdf(X)),
    ],
)
def test_functions_of_r(text, values):
    found = sr.Problem.from_draws({"x": X}, {"a": text, "b": 0})
    assert float(found.expected_utility("a")) == pytest.approx(values.mean())
