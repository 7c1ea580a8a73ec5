"""Sums of uniform variables as priors, whose density SymPy gives as a sum up to floor(x)."""

import pytest
import sympy as sp
from sympy import stats

import symrob as sr

theta = sp.Symbol("theta", real=True)


@pytest.mark.parametrize("n", [1, 3, 12])
def test_the_second_moment(n):
    problem = sr.Problem({"A": theta**2}, stats.UniformSum("Z", n), state=theta)
    assert problem.expected_utility("A").exact == sp.Rational(n, 12) + sp.Rational(n, 2) ** 2


def test_an_unknown_number_of_terms_is_refused():
    prior = stats.UniformSum("Z", sp.Symbol("n", integer=True, positive=True))
    with pytest.raises(sr.InputError, match="whole values"):
        sr.Problem({"A": theta}, prior, state=theta)
