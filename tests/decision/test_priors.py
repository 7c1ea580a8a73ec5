"""Priors given as random variables, mixtures and tuples, and models with two unknowns."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize
from scipy import stats as laws
from sympy import DiracDelta, stats
from sympy import Rational as R

import symrob as sr

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

t, p, q, m = sp.symbols("theta p q m", real=True)
k, n = sp.Symbol("k", positive=True), sp.Symbol("n", integer=True, positive=True)
X, Z = stats.Normal("X", 0.3, 0.7), stats.Normal("Z", 1, 1)
E, U, DIE = stats.Exponential("E", 2), stats.Uniform("U", 1, 2), stats.Die("D", 6)
A, B = stats.Beta("A", 11, 32), stats.Beta("B", 8, 12)
POSITIVE = stats.given(X, X > 0)
TRUNCATED = laws.truncnorm(-3 / 7, np.inf, 0.3, 0.7)
PLANE = sp.exp(-(p**2 + q**2) / 2)


def mean(prior, **options):
    return sr.Problem({"a": t}, prior, state=t, **options).expected_utility("a")


def two(gain, prior, likelihood=1, **options):
    return sr.Problem({"go": gain, "stop": 0}, prior, likelihood, state=(p, q), **options)


@pytest.mark.parametrize(
    "prior, right",
    [
        (POSITIVE, TRUNCATED.mean()),
        (stats.given(X**2, X > 0), TRUNCATED.moment(2)),
        (sp.log(POSITIVE), TRUNCATED.expect(np.log)),
        (stats.given(POSITIVE, POSITIVE < 1), laws.truncnorm(-3 / 7, 1, 0.3, 0.7).mean()),
        (stats.given(E, E > 3), 3.5),
        (stats.given(DIE, DIE + stats.Die("F", 6) > 9), (4 + 2 * 5 + 3 * 6) / 6),
        (sr.Mixture([(0.5, POSITIVE), (0.5, DIE)]), (TRUNCATED.mean() + 3.5) / 2),
        (sr.Mixture([(0.5, 1), (0.5, X)]), 0.65),
    ],
)
def test_the_mean_of_a_random_variable(prior, right):
    assert float(mean(prior)) == pytest.approx(right, rel=1e-8)


def test_decimals_in_a_law_are_exact():
    coin = stats.Bernoulli("C", 0.7)
    assert sr.Problem({"a": t, "b": 0.7}, coin, state=t).best() == ["a", "b"]
    assert mean(stats.given(DIE * coin, DIE > 2)).exact == R(9, 2) * R(7, 10)
    assert mean(E**k).subs({k: 2}).exact == R(1, 2)


@pytest.mark.parametrize(
    "prior, cause",
    [
        (Z**k, "may be negative"),
        (sp.log(stats.Normal("M", m, 1)), "may be negative"),
        (sp.sqrt(Z + 6), "may be negative"),
        (stats.Binomial("N", n, 0.5), "number of states"),
        (stats.Normal("Y", X, 1), "one continuous"),
        (stats.Expectation(X), "one continuous"),
        (stats.Normal("Y", t, 1), "state theta itself"),
        (stats.given(K := stats.Kumaraswamy("K", 2, 3), K < 2), "not 1"),
        (sr.Mixture([(1, DiracDelta(t**2 - 1))]), "Cannot place"),
    ],
)
def test_a_prior_that_cannot_be_read(prior, cause):
    with pytest.raises(sr.InputError, match=cause):
        mean(prior)


@pytest.mark.parametrize(
    "slab, constant, domain",
    [(t**10 * (1 - t) ** 31, 1, (0, 1)), (t, 3, (0, 5)), (t, 1 / k, (0, k)), (A, 1, None)],
)
def test_a_constant_that_may_be_a_flat_density(slab, constant, domain):
    with pytest.raises(sr.InputError, match="DiracDelta.*Uniform"):
        mean(sr.Mixture([(0.8, slab), (0.2, constant)]), domain=domain)


def test_a_flat_density_and_a_point_mass_written_out():
    slab, data = t**10 * (1 - t) ** 31, t**14 * (1 - t) ** 9
    robust = sr.Mixture([(0.8, slab), (0.2, stats.Uniform("F", 0, 1))])
    problem = sr.Problem({"a": sp.Heaviside(t - 0.35)}, robust, data, state=t, domain=(0, 1))
    assert float(problem.expected_utility("a")) == pytest.approx(0.9362, abs=5e-5)
    spiked = sr.Mixture([(0.5, t), (0.25, DiracDelta(1 - 2 * t)), (0.25, 0)])
    assert mean(spiked, domain=(0, 1)).exact == R(1, 3) + R(1, 8)


def test_each_prior_in_a_tuple_brings_its_support():
    problem = two(q - p, (A, B))
    assert problem.domain == (sp.Interval(0, 1), sp.Interval(0, 1))
    found = problem.prefer("go").threshold(prior=sr.TotalVariation())
    assert float(found.size) == pytest.approx(0.1058, abs=1e-4)
    cut = sp.Piecewise((p, (p > 0) & (p < 1) & (q > 0) & (q < 2)), (0, True))
    assert two(q, cut).domain == (sp.Interval(0, 1), sp.Interval(0, 2))
    quadrant = sp.Piecewise((0, (p < 0) | (q < 0)), (sp.exp(-p - q), True))
    assert two(q, quadrant).domain == (sp.Interval(0, sp.oo), sp.Interval(0, sp.oo))


@pytest.mark.parametrize(
    "gain, prior, right",
    [
        (p * q, (A, A), R(11, 43) ** 2),
        (sp.Max(p, R(3, 2)) * q, (U, Z), R(13, 8)),
        (p * q, (Z, stats.Normal("Y", Z, 1)), 2),
        (p, (U, sp.exp(-p * q**2)), R(3, 2)),
        (p, (sr.Mixture([(0.25, sp.exp(-(p**2))), (0.75, Z)]), Z), R(3, 4)),
    ],
)
def test_each_prior_in_a_tuple_is_normalised_given_those_before(gain, prior, right):
    assert two(gain, prior).expected_utility("go").exact == right


@pytest.mark.parametrize(
    "prior, cause",
    [
        ((Z, Z**2), "shares a random variable"),
        ((sp.exp(-((p - q) ** 2)), Z), "comes after"),
        ((sr.Mixture([(0.5, 0), (0.5, Z)]), Z), "point masses"),
        ((DIE, Z), "point masses"),
        (sp.Piecewise((1, p**2 + q**2 < 1), (0, True)), "domain="),
        (1, "diverges"),
    ],
)
def test_a_prior_on_two_unknowns_that_is_refused(prior, cause):
    with pytest.raises(sr.InputError, match=cause):
        two(p, prior)


def test_an_improper_prior_on_two_unknowns():
    preferred = two(p, 1, PLANE.subs(p, p - 1)).prefer("go")
    loss = laws.norm.pdf(1) - laws.norm.sf(1)
    assert preferred.advantage.exact == 1
    found = preferred.threshold(prior=sr.DensityRatio())
    assert float(found.size) == pytest.approx(1 + 1 / loss, rel=2e-3)
    with pytest.raises(sr.InputError, match="improper"):
        preferred.threshold(prior=sr.TotalVariation())


@pytest.mark.parametrize(
    "gain, right",
    [
        (p + q + 1, 1 / 4),
        (p + q + 60, 900),
        (p**3 + q + 1, 0),
        # E exp(-s p q) is 1 / sqrt(1 - s²).
        (
            p * q + 1,
            -optimize.fminbound(lambda s: -s - np.log1p(-s * s) / 2, 0, 1, full_output=1)[1],
        ),
    ],
)
def test_kullback_leibler_on_two_unknowns(gain, right):
    found = two(gain, PLANE).prefer("go").threshold(prior=sr.KullbackLeibler())
    assert float(found.size) == pytest.approx(right, rel=3e-3)


def test_a_utility_that_is_vast_far_out():
    preferred, total = two(5 - sp.exp(p + q), PLANE).prefer("go"), laws.norm(0, math.sqrt(2))
    regret = integrate.quad(lambda s: (math.exp(s) - 5) * total.pdf(s), math.log(5), 30)[0]
    assert float(preferred.probability) == pytest.approx(total.cdf(math.log(5)), abs=3e-3)
    assert float(preferred.expected_regret) == pytest.approx(regret, rel=5e-3)


def test_a_utility_that_is_undefined_on_part_of_the_plane():
    with pytest.raises(sr.InputError, match="not a real number at p = "):
        float(two(sp.log(p + q + 1), PLANE).expected_utility("go"))


def test_a_product_too_long_to_multiply_out_still_counts():
    long = sp.Mul(*(1 + p**j * q + q**j * p / j for j in range(2, 9)))
    problem = two(1 + long, 1, domain=((0, 1), (0, 1)))
    right = 1 + integrate.dblquad(sp.lambdify((p, q), long), 0, 1, 0, 1)[0]
    assert float(problem.expected_utility("go")) == pytest.approx(right, rel=5e-3)
