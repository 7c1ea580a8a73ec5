"""Likelihoods of simulated samples that have no sufficient statistic, against SciPy's densities."""

import numpy as np
import pytest
import sympy as sp
from brute_force import Grid, c, theta
from scipy import integrate, stats

import symrob as sr

x, y = sp.symbols("x y", real=True)
z = x - theta
PHI = (1 + sp.erf(z / sp.sqrt(2))) / 2
MODELS = {
    "cauchy": (1 / (1 + z**2), lambda z, _: stats.cauchy.pdf(z) * np.pi),
    "laplace": (sp.exp(-abs(z)) / 2, lambda z, _: stats.laplace.pdf(z)),
    "logistic": (sp.exp(-z) / (1 + sp.exp(-z)) ** 2, lambda z, _: stats.logistic.pdf(z)),
    "probit": (PHI**y * (1 - PHI) ** (1 - y), lambda z, y: stats.norm.cdf((2 * y - 1) * z)),
    "mixture": (
        (9 * sp.exp(-(z**2) / 2) + sp.exp(-(z**2) / 18) / 3) / sp.sqrt(2 * sp.pi),
        lambda z, _: 9 * stats.norm.pdf(z) + stats.norm.pdf(z, scale=3),
    ),
}
UTILITY, PRIOR = sp.exp(-((theta - c) ** 2)), sp.exp(-(theta**2) / 8)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("count", "origin"), [(7, 0), (30, 0), (30, 1000)])
def test_a_sample_against_a_grid(name, count, origin):
    (density, pdf), rng = MODELS[name], np.random.default_rng(count)
    sample = rng.normal(0.5, 1, count).round(2)
    labels = (sample - 0.5 > rng.normal(size=count)).astype(int)

    def likelihood(t):
        return np.prod(pdf(sample - np.asarray(t)[..., None], labels), axis=-1)

    def mean_gain(weighted):
        def f(t):
            gain = np.exp(-((t - 0.5) ** 2)) - np.exp(-((t - 2) ** 2))
            return gain**weighted * likelihood(t) * np.exp(-(t**2) / 8)

        return integrate.quad(f, -12, 12, points=sample, epsabs=0, epsrel=1e-12, limit=200)[0]

    grid = Grid(UTILITY, PRIOR, sp.S.One, 0.5, 2, (-30, 30), cells=60_000)
    grid.psi *= likelihood(grid.x)
    grid.margin, grid._weight = grid.psi @ grid.mass, lambda t: grid.prior(t) * likelihood(t)

    columns = {x: (sample + origin).round(2)} | ({y: labels} if density.has(y) else {})
    prior = PRIOR.subs(theta, theta - origin)
    problem = sr.Problem(UTILITY, prior, sr.likelihood(density, columns), state=theta, action=c)
    preferred = problem.prefer(origin + 0.5, over=origin + 2)
    assert float(preferred.advantage) == pytest.approx(mean_gain(1) / mean_gain(0), 1e-10)
    utility, prior = (
        preferred.threshold(sr.SupNorm()),
        preferred.threshold(None, sr.TotalVariation()),
    )
    assert float(utility.size) == pytest.approx(grid.sup_norm(), 1e-4)
    assert float(prior.size) == pytest.approx(grid.total_variation(), 1e-3)


def test_factors_that_vanish_at_an_end_of_the_domain():
    times = np.linspace(0.2, 3, 25).round(2)
    likelihood = sr.likelihood(1 - sp.exp(-theta * x), {x: times})
    problem = sr.Problem(
        theta * c, sp.exp(-theta), likelihood, state=theta, action=c, domain=(0, sp.oo)
    )

    def moment(k):
        f = lambda t: t**k * np.prod(-np.expm1(-t * times)) * np.exp(-t)
        return integrate.quad(f, 0, 60, epsabs=0, epsrel=1e-12)[0]

    assert float(problem.expected_utility(1)) == pytest.approx(moment(1) / moment(0), 1e-10)
