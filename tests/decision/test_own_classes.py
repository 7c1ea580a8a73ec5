"""A class of priors that is written from docs/architecture.md."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

import symrob as sr
from symrob.decision.beliefs.base import Change

theta = sp.Symbol("theta", real=True)


class Capped(sr.PriorClass):
    """Priors of mass 1 whose density is at most 1 + ε times the stated one."""

    sizes = (0, math.inf)

    def lower(self, f, prior, size):
        level = prior.upper_quantile(f, size / (1 + size))
        below = f.against(level).where(-1)
        found = level + (1 + size) * (prior.integral(f, below) - level * prior.mass(below))
        with f.route.step("All the mass goes below the level.") as step:
            step.shows("L", found)
        return found

    def worst(self, f, prior, size):
        chart = f.against(prior.upper_quantile(f, size / (1 + size)))
        factors = [(chart.where(-1), 1 + size), (chart.where(1), 0)]
        if prior.where_massive(tied := chart.where(0)):
            rest = 1 - (1 + size) * prior.mass(chart.where(-1))
            factors.append((tied, rest / prior.mass(tied)))
        return Change(factors)


def test_on_a_line_with_a_derivation_that_is_asked_for_first():
    problem = sr.Problem({"go": theta, "stop": 0}, sp.exp(-((theta - 1) ** 2) / 2), state=theta)
    found = problem.prefer("go").threshold(prior=Capped())
    assert "All the mass goes below the level" in str(found.derivation)
    # The mean of N(1, 1) below 1 + z is 0.
    z = optimize.brentq(lambda z: stats.norm.pdf(z) - stats.norm.cdf(z), -2, 2, xtol=1e-14)
    assert float(found.size) == pytest.approx(1 / stats.norm.cdf(z) - 1, rel=1e-12)


def test_with_mass_at_the_level():
    payoffs, masses = [-60, 30, 120], [0.3, 0.4, 0.3]
    problem = sr.Problem({"go": payoffs, "stop": 0}, dict(zip("abc", masses, strict=True)))
    preferred = problem.prefer("go")
    found = preferred.threshold(prior=Capped())
    caps = np.c_[np.zeros(3), np.multiply(masses, 1 + float(found.size))]
    least = optimize.linprog(payoffs, A_eq=[[1, 1, 1]], b_eq=[1], bounds=caps).fun
    assert least == pytest.approx(0, abs=1e-9)
    assert float(preferred.margin_under(prior=found.prior)) == pytest.approx(0, abs=1e-12)
