"""Decisions in several unknowns that the rules do not reduce."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import symrob as sr

x, y = sp.symbols("x y", real=True)
R = sp.Rational
CASES = json.loads((Path(__file__).parents[1] / "cases" / "several.json").read_text())


def problem(gain, prior, likelihood=1, state=(x, y), **options):
    return sr.Problem({"go": gain, "stop": 0}, prior, likelihood, state=state, **options)


@pytest.mark.parametrize("name", ["bioassay", "mean-and-variance"])
def test_reference_values(name):
    (case,) = (case for case in CASES if case["name"] == name)
    symbols = {s: sp.Symbol(s, real=True) for s in case["state"]}
    keys = "gain", "priors", "likelihood", "domain"
    gain, priors, likelihood, domain = (sp.sympify(case[key], symbols) for key in keys)
    stated = problem(gain, tuple(priors), likelihood, tuple(symbols.values()), domain=domain)
    preferred = stated.prefer("go")
    found = {key: getattr(preferred, key, None) for key in case["expect"]}
    found["density_ratio"] = preferred.threshold(prior=sr.DensityRatio()).size
    for key, value in found.items():
        assert float(value) == pytest.approx(case["expect"][key], rel=2e-9)
        assert 9 <= value.digits <= 12 and value.enclosure() is None
    witness = preferred.threshold(prior=sr.DensityRatio()).prior
    assert float(preferred.margin_under(prior=witness)) == pytest.approx(0, abs=1e-9)
    with pytest.raises(sr.PrecisionError, match="in doubles"):
        preferred.advantage.evalf(15)


def test_thresholds_against_radial_integrals():
    """Ψ depends on s = x² + y² alone, which is exponential with mean 2 under the prior."""
    square = x**2 + y**2
    preferred = problem(2 - square, sp.exp(-square / 2), sp.exp(-square / 4)).prefer("go")
    lowest = -4 * math.exp(-1.5)

    def psi(s):
        return (2 - s) * math.exp(-s / 4)

    def mean(f, start=0):
        return integrate.quad(lambda s: f(psi(s)) * math.exp(-s / 2) / 2, start, 90, epsrel=1e-12)[
            0
        ]

    def after_moving(s):
        return mean(float, s) + lowest * stats.expon.cdf(s / 2)

    tilt = optimize.minimize_scalar(lambda r: mean(lambda v: math.exp(-r * v)), (0.1, 1))
    right = {
        sr.Contamination(): mean(float) / (mean(float) - lowest),
        sr.TotalVariation(): stats.expon.cdf(optimize.brentq(after_moving, 0, 2) / 2),
        sr.KullbackLeibler(): -math.log(tilt.fun),
    }
    for family, size in right.items():
        found = preferred.threshold(prior=family)
        assert float(found.size.evalf(8)) == pytest.approx(size, rel=1e-7)
        assert float(preferred.margin_under(prior=found.prior)) == pytest.approx(0, abs=1e-7)


def test_a_narrow_peak_far_from_zero():
    u, v = 1000 * (x - 10**6), y / 10**9
    found = problem(abs(u) * sp.sqrt(u**2 + v**2), sp.exp(-(u**2 + v**2) / 2)).expected_utility(
        "go"
    )
    assert float(found.evalf(9)) == pytest.approx(4 / math.pi, rel=1e-8)


def test_a_beta_binomial_hierarchy():
    a, b = sp.symbols("a b", positive=True)
    groups = [(0, 20), (6, 23), (16, 52)]
    likelihood = sp.Mul(*(sp.beta(a + k, b + n - k) / sp.beta(a, b) for k, n in groups))
    found = problem(a / (a + b), (a + b) ** R(-5, 2), likelihood, (a, b)).expected_utility("go")
    # The prior is flat in the mean m and in t = (a + b)^(-1/2).
    nodes, weights = special.roots_sh_legendre(150)
    m, t = nodes[:, None], nodes / (1 - nodes)
    weight = np.outer(weights, weights / (1 - nodes) ** 2)
    for k, n in groups:
        for j in range(n):
            weight *= (m + j * t**2 if j < k else 1 - m + (j - k) * t**2) / (1 + j * t**2)
    assert float(found) == pytest.approx((m * weight).sum() / weight.sum(), rel=1e-7)


@pytest.mark.parametrize(
    "gain, prior",
    [
        (x / y, 1 / (sp.cosh(x - y) * sp.cosh(y - 20))),
        (x, 1 / ((1 + x**2) * sp.cosh(x - y))),
    ],
)
def test_a_divergent_mean_is_refused(gain, prior):
    with pytest.raises(sr.DivergenceError):
        float(problem(gain, prior).expected_utility("go"))


def test_too_many_unknowns_are_left():
    state = sp.symbols("t:14", real=True)
    chain = sp.Mul(*(sp.sech(s - t) * sp.sech(t) for s, t in zip(state, state[1:], strict=False)))
    with pytest.raises(sr.InputError, match="at most 12"):
        problem(state[0], chain, state=state)
