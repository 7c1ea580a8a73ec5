"""Mixtures of tables, counts and other mixtures, against sums by hand."""

import pandas as pd
import pytest
import sympy as sp
from scipy import stats

import symrob as sr
from symrob.errors import InputError

t, w = sp.symbols("theta w", real=True)
BINOMIALS = [(0.5, stats.binom(3, 0.5)), (0.5, stats.binom(5, 0.5))]


@pytest.mark.parametrize(
    ("parts", "domain"),
    [
        (BINOMIALS, None),
        (BINOMIALS, (0, 9)),
        ([(0.5, sp.DiracDelta(t - 9)), (0.5, stats.binom(3, 0.5))], None),
        ([(0.5, {0: 0.5, 1: 0.5}), (0.5, pd.Series({1: 0.25, 2: 0.75}))], None),
    ],
)
def test_no_mass_moves_between_the_counts(parts, domain):
    utility = {"a": (t - 0.5) ** 2 - 0.2, "b": 0}  # negative only between 0 and 1
    problem = sr.Problem(utility, sr.Mixture(parts), state=t, domain=domain)
    assert float(problem.prefer("a").threshold(prior=sr.TotalVariation()).size) == float("inf")


def test_a_list_of_payoffs_follows_the_counts_upwards():
    prior = sr.Mixture([(0.5, 2), (0.5, stats.binom(2, 0.5))])
    assert sr.Problem({"a": [0, 0, 8]}, prior).expected_utility("a").exact == 5


def test_two_experts_are_pooled_by_label():
    first, second = {"dry": 0.8, "wet": 0.2}, pd.Series({"wet": 0.6, "dry": 0.4})
    prior = sr.Mixture([(w, first), (1 - w, second)])
    problem = sr.Problem({"drill": {"dry": -1, "wet": 1}, "sell": 0}, prior)
    assert [x.exact for x in problem.prefer("drill").tipping_points(w)] == [sp.Rational(1, 4)]
    assert "dry" in str(problem)
    # The pooled probabilities are still positive there.
    with pytest.raises(InputError):
        float(problem.expected_utility("drill").subs({w: 1.2}))
    assert not problem.replace(utility={"a": [-1, 9], "b": 0}).prefer("a").tipping_points(w)


def test_mixtures_nest_and_hold_tables_beside_densities():
    inner = sr.Mixture([(0.5, {0: 0.5, 4: 0.5}), (0.5, stats.expon())])
    prior = sr.Mixture([(0.5, inner), (0.5, stats.norm(2))])
    assert sr.Problem({"a": t}, prior, state=t).expected_utility("a").exact == sp.Rational(7, 4)


def test_the_weight_of_a_count_tips_once():
    prior = sr.Mixture([(w, stats.poisson(2)), (1 - w, stats.poisson(10))])
    flips = sr.Problem({"a": t - 4, "b": 0}, prior, state=t).prefer("a").tipping_points(w)
    assert [float(x) for x in flips] == pytest.approx([0.75]) and flips.complete


@pytest.mark.parametrize(
    ("part", "message"), [({0: 0.5, 1: 0.4}, "sum to 0.9"), (stats.norm(), "continuous .* count")]
)
def test_refusals(part, message):
    with pytest.raises(InputError, match=message):
        sr.Problem({"a": t}, sr.Mixture([(0.5, part), (0.5, stats.poisson(3))]), state=t)
