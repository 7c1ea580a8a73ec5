"""Regressions and samples with no conjugate form, against sums on a grid or in one unknown."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

import symrob as sr
from symrob.calculus.box.cubature.nested import integrals

a, b = sp.symbols("a b", real=True)
shape, scale = sp.symbols("shape scale", positive=True)
R = sp.Rational
SAMPLE = [R(k, 10) for k in (12, 24, 13, 0, 18, 46)]
TIMES = np.array([6, 7, 10, 13, 16, 22, 23])
WEIBULL = sp.prod(shape * (t / scale) ** shape * sp.exp(-((t / scale) ** shape)) for t in TIMES)


def go(gain, prior, likelihood, state):
    return sr.Problem({"go": gain, "stop": 0}, prior, likelihood, state=state).prefer("go")


def student(mean, spread):
    return sp.prod((1 + ((y - mean) / spread) ** 2 / 4) ** R(-5, 2) / spread for y in SAMPLE)


def quad(f, lower=0, upper=np.inf):
    return integrate.quad(f, lower, upper, epsabs=0, epsrel=1e-11)[0]


def test_the_regret_of_a_far_posterior():
    far = go(a - 10**6 - 1, 1 / (1 + a**2) / scale, student(a - 10**6, scale), (a, scale))
    near = go(a - 1, 1 / (1 + (a + 10**6) ** 2) / scale, student(a, scale), (a, scale))
    assert float(far.expected_regret) == pytest.approx(float(near.expected_regret), rel=1e-8)


def test_a_weibull_sample_under_the_reference_prior():
    def density(k):  # The scale is integrated out by hand.
        logs = k * np.log(TIMES)
        return k**5 * np.exp(logs.sum() - 7 * special.logsumexp(logs))

    found = go(shape - 1, 1 / (shape * scale), WEIBULL, (shape, scale))
    assert float(found.probability) == pytest.approx(quad(density, 1) / quad(density), rel=1e-9)
    with pytest.raises(sr.DivergenceError, match="at a pole or in a tail"):
        float(found.problem.replace(utility={"go": scale}).expected_utility("go"))
    with pytest.raises(sr.PrecisionError, match="The posterior is proper"):
        found.problem.marginal(scale)


def test_the_mean_of_a_gamma_sample():
    def density(k):
        logs = special.gammaln(7 * k + 1) - 7 * special.gammaln(k) - 7 * k * np.log(TIMES.sum() + 1)
        return np.exp(logs + k * (np.log(TIMES).sum() - 1))

    data = sp.prod((b * t) ** shape * sp.exp(-b * t) / sp.gamma(shape) for t in TIMES)
    found = go(shape / scale - 12, sp.exp(-shape - scale), data.subs(b, scale), (shape, scale))
    above = quad(lambda k: density(k) * special.gammainc(7 * k + 1, (TIMES.sum() + 1) * k / 12))
    assert float(found.probability) == pytest.approx(above / quad(density), rel=1e-9)


def test_a_trend_in_years_that_are_not_centred():
    counts, years = np.array([2, 3, 6, 7, 8]), np.arange(2001, 2006)
    means = [a + b * int(year) for year in years]
    data = sp.prod(sp.exp(int(n) * m - sp.exp(m)) for n, m in zip(counts, means, strict=True))

    def density(slope):
        return np.exp(counts @ special.log_softmax(slope * years))

    right = quad(density, 0, 9) / quad(density, -9, 9)
    assert float(go(b, 1, data, (a, b)).probability) == pytest.approx(right, rel=1e-9)


def test_the_worst_state_on_a_slanting_ridge():
    def least(u, v):
        data = sp.exp(-((u - 1) ** 4) - (v - u) ** 2) / sp.cosh(v)
        found = go(u + v, sp.exp(-(u**2) - v**2), data, (a, b))
        return float(found.threshold(prior=sr.Contamination()).size)

    assert least(300 * (a - b), (a + b) / 50 - 40) == pytest.approx(least(a, b), rel=1e-7)


def test_a_spike_at_each_observation():
    spread, ys = 1e-8, np.array(SAMPLE, float)
    found = integrals(student(a, scale), {a: (-np.inf, np.inf)}, {scale: np.array([spread])})
    others = (np.abs(ys[:, None] - ys) / 2 + np.eye(6)).prod(axis=1) ** -5
    assert found.logs[0] == pytest.approx(np.log(8 / 3 * spread**20 * others.sum()), abs=1e-6)


def test_the_marginal_of_a_log_scale():
    def problem(prior, spread, x):
        return sr.Problem({"go": 2 - a, "stop": 0}, prior, student(a, spread), state=(a, x))

    in_logs = problem(sp.exp(b - sp.exp(b)) / (1 + a**2), sp.exp(b), b).marginal(b)
    plain = problem(sp.exp(-scale) / (1 + a**2), scale, scale)
    right = float(plain.expected_utility("go"))
    assert float(in_logs.expected_utility("go")) == pytest.approx(right, rel=1e-8)


def test_beta_functions_of_a_kept_unknown_keep_their_digits():
    def density(k):  # Two of three succeed, and the other shape is 1.
        return 2 * k / ((k + 1) * (k + 2) * (k + 3)) * (1 + k) ** -2.5

    f = sp.beta(shape + 2, scale + 1) / sp.beta(shape, scale) * (shape + scale) ** R(-5, 2)
    found = integrals(f, {scale: (0, np.inf)}, {shape: np.ones(1)})
    assert np.exp(found.logs[0]) == pytest.approx(quad(density), rel=1e-9)


def test_a_density_with_a_hole_at_its_peak():
    bell = sp.exp(-(a**2) - b**2)
    holed = sp.Piecewise((0, bell > R(1, 2)), (bell, True))
    found = integrals(holed, dict.fromkeys((a, b), (-np.inf, np.inf)), {}, 1e-10)
    assert np.exp(found.logs[0]) == pytest.approx(np.pi / 2, rel=1e-9)
