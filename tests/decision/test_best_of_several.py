"""The chance that one of several correlated normal effects is the best."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symrob as sr


@pytest.mark.parametrize("count", [3, 4])
def test_against_the_multivariate_normal(count):
    means = np.array([1, 0, 2, -1][:count])
    precision = np.diag([2, 3, 4, 5][:count]) + 1
    effects = sp.symbols(f"e:{count}", real=True)
    apart = np.array(effects) - means
    problem = sr.Problem(
        {str(x): x for x in effects}, sp.exp(-(apart @ precision @ apart) / 2), state=effects
    )
    leads = np.c_[np.ones(count - 1), -np.eye(count - 1)]
    expected = stats.multivariate_normal.cdf(
        leads @ means, cov=leads @ np.linalg.inv(precision) @ leads.T, abseps=1e-7, releps=0, rng=0
    )
    assert float(problem.probability_best("e0")) == pytest.approx(expected, abs=1e-6)
