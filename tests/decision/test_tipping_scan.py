"""Tipping points in the hyperparameters of a hierarchy, against quadrature in its spread."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import symrob as sr

SCORES, ERRORS = np.array([28, 8, -3, 7, -1]), np.array([15, 10, 16, 11, 9])
COST = 4
mu, centre, *effects = sp.symbols("mu centre A:E", real=True)
tau, top = sp.symbols("tau top", positive=True)


def bell(x, mean, spread):
    return sp.exp(-(((x - mean) / spread) ** 2) / 2)


def coaching(mean, spread_prior, most=sp.oo):
    line = (-sp.oo, sp.oo)
    return sr.Problem(
        {"coach": effects[0] - COST, "wait": 0},
        (bell(mu, mean, 5), spread_prior, *(bell(x, mu, tau) for x in effects)),
        sp.prod(map(bell, effects, SCORES, ERRORS)),
        state=(mu, tau, *effects),
        domain=(line, (0, most), *[line] * len(effects)),
    ).prefer("coach")


def margin(mean, spread_prior, most):
    def at(t):
        prior = 25 + t**2 * np.eye(len(SCORES))
        total = prior + np.diag(ERRORS**2)
        effect = mean + prior[0] @ np.linalg.solve(total, SCORES - mean)
        evidence = stats.multivariate_normal.pdf(SCORES - mean, cov=total)
        return (effect - COST) * evidence * spread_prior(t) * 1e9

    return integrate.fixed_quad(np.vectorize(at), 0, most, n=30)[0]


def test_the_end_of_a_domain():
    flips = coaching(0, 1, top).tipping_points(top)
    expected = optimize.brentq(lambda most: margin(0, np.ones_like, most), 1, 20)
    assert [float(x) for x in flips] == pytest.approx([expected], rel=1e-9)
    assert flips.searched is None


def test_a_prior_mean_on_the_whole_line():
    flips = coaching(centre, 1, 10).tipping_points(centre)
    expected = optimize.brentq(margin, -10, 10, args=(np.ones_like, 10))
    assert [float(x) for x in flips] == pytest.approx([expected], rel=1e-9)
    assert ("searched from" in repr(flips)) == (flips.searched is not None)
