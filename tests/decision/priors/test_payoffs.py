"""Tables of payoffs and probabilities in the forms that users hold."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import symrob as sr
from symrob.errors import InputError

PRIOR = pd.Series({"dry": 0.5, "wet": 0.3, "soaking": 0.2})
FRAME = pd.DataFrame({"drill": [200, -70, 50], "sell": [0, 0, 0]}, ["soaking", "dry", "wet"])
ARRAY = np.array([[-70, 50, 200], [0, 0, 0]])


@pytest.mark.parametrize(
    ("utility", "prior", "chosen"),
    [
        (FRAME, PRIOR, "drill"),
        (FRAME.T, PRIOR.astype("float32"), "drill"),
        ({"drill": FRAME["drill"], "sell": np.zeros(3)}, PRIOR, "drill"),
        (ARRAY, PRIOR, 0),
        (ARRAY.T, PRIOR.to_numpy(), 0),
        (ARRAY.tolist(), [0.5, 0.3, 0.2], 0),
    ],
)
def test_the_oil_problem_in_every_form(utility, prior, chosen):
    problem = sr.Problem(utility, prior)
    preference = problem.prefer(chosen)
    assert preference.threshold(prior=sr.Contamination()).size.exact == sp.Rational(2, 9)
    assert preference.margin_under(prior=np.array([0, 1, 0])).exact == 50
    assert "prior: " in str(problem)


def test_a_likelihood_is_paired_by_label():
    likelihood = pd.Series({"soaking": 0.0, "wet": 1.0, "dry": 0.0})
    assert sr.Problem(FRAME, PRIOR, likelihood).expected_utility("drill").exact == 50


def test_a_column_of_truths_is_an_event():
    pays = FRAME["drill"] > 0
    assert sr.Problem(FRAME, PRIOR, pays).expected_utility("drill").exact == 110
    ends = sr.Problem(FRAME, PRIOR).posterior_range(pays, sr.Contamination(), 0.5)
    assert [float(end) for end in ends] == [0.25, 0.75]


def test_thirds_in_single_precision():
    assert sr.Problem({"a": [1, 2, 6]}, np.ones(3, "float32") / 3).expected_utility("a").exact == 3


def test_true_and_false_as_states():
    sick, prior = sp.Symbol("sick"), {True: 0.3, False: 0.7}
    utility = {
        "table": pd.Series({False: -3, True: 7}),
        "formula": 10 * sick - 3,
        "cases": sp.Piecewise((7, sp.Eq(sick, True)), (-3, True)),
        "wait": -1,
    }
    problem = sr.Problem(utility, prior, state=sick)
    assert [problem.expected_utility(name).exact for name in utility] == [0, 0, 0, -1]
    found = problem.prefer("table", over="wait").threshold(prior=sr.TotalVariation())
    assert found.prior.atoms == {True: sp.Rational(1, 5), False: sp.Rational(4, 5)}
    assert "from True to False" in found.summary() and "at True" in str(found.prior)


@pytest.mark.parametrize(
    ("utility", "prior", "message"),
    [
        (FRAME.reset_index(drop=True), PRIOR, "Neither the rows"),
        (pd.DataFrame(np.eye(3), PRIOR.index, PRIOR.index), PRIOR, "both the rows and"),
        (np.arange(9).reshape(3, 3), PRIOR, "square"),
        (np.ones((2, 4)), PRIOR, "shape"),
        ({"a": pd.Series([1, 2, 3])}, PRIOR, "labelled 0, 1, 2"),
        ({"a": pd.Series([7, -3])}, {True: 0.3, False: 0.7}, "labelled 0, 1"),
        ({"a": np.ones(2)}, PRIOR, "2 entries"),
        (FRAME.where(FRAME < 200), PRIOR, "no value for soaking"),
        (FRAME, pd.Series([0.5, 0.5], ["dry", "dry"]), "twice"),
        ({"a": np.ma.masked_less(ARRAY[0], 0)}, PRIOR, "masked"),
        (
            {"a": dict(zip(PRIOR.index, np.ma.masked_less(ARRAY[0], 0), strict=True))},
            PRIOR,
            "masked",
        ),
        (np.ma.masked_less(ARRAY, 0), PRIOR, "masked"),
        (list(np.ma.masked_less(ARRAY, 0)), PRIOR, "masked"),
        ({"a": [1, 2]}, pd.Series([0.5, 0.5], ["dry", np.nan]), "missing label"),
        (FRAME["drill"], PRIOR, "name: series"),
    ],
)
def test_refusals(utility, prior, message):
    with pytest.raises(InputError, match=message):
        sr.Problem(utility, prior)
