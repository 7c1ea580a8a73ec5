"""A refusal speaks in the user's symbols, and not in the dummies that stand in for them."""

import re

import pytest
import sympy as sp
from sympy import stats

import symrob as sr
from symrob.calculus.route import NotIntegrableError
from symrob.calculus.symbolic.cases import explore

theta, c, a = sp.symbols("theta c a", real=True)
n = sp.Symbol("n", positive=True, integer=True)


def best(utility, prior):
    return sr.Problem(utility, prior, state=theta, action=c).best()


def with_prior(prior):
    return sr.Problem({"go": theta}, prior, state=theta)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: best(sp.log(theta - c), sp.exp(-((theta - a) ** 2))), "utility of c is not"),
        (lambda: best(-((theta - c) ** 2), 1 / (1 + (theta - a) ** 2)), "utility of c diverges"),
        (lambda: with_prior(stats.UniformSum("U", n)), "floor(x)"),
        (
            lambda: with_prior(stats.ContinuousRV(a, sp.floor(a), sp.Interval(0, sp.oo))),
            "floor(x) must",
        ),
    ],
)
def test_no_dummy_reaches_a_message(attempt, words):
    with pytest.raises(sr.InputError, match=re.escape(words)) as caught:
        attempt()
    assert not re.search(r"\b_\w", str(caught.value))


def test_a_case_names_its_parameters_plainly():
    dummy = sp.Dummy("c", real=True)

    def diverging(route):
        raise NotIntegrableError(dummy + 1)

    (refused,) = explore(diverging, {c: dummy}, sp.true)
    assert str(refused.error) == "An integral diverges at c + 1."
    assert str(refused.route.sketch(dummy + 1)) == "c + 1"
