"""Priors from SciPy and PreliZ, against those libraries' own answers."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import symrob as sr
from symrob.decision.beliefs.priors import laws
from symrob.decision.beliefs.priors.libraries import law_of
from symrob.errors import InputError

t, u = sp.symbols("theta u", real=True)
EXAMPLES = {n: shapes for n, shapes in distcont + distdiscrete if n in list(laws.FAMILIES)}


def mean(utility, prior, state=t, **options):
    return sr.Problem({"a": utility}, prior, state=state, **options).expected_utility("a")


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_family_has_the_density_that_scipy_gives_it(name):
    family = getattr(stats, name)
    placed = dict(loc=2) if hasattr(family, "pmf") else dict(loc=-0.7, scale=1.89)
    assert law_of(family(*EXAMPLES[name], **placed)).is_discrete == hasattr(family, "pmf")


@pytest.mark.parametrize(
    "prior",
    [
        stats.norm(1e6, 1e-3),
        stats.beta(601, 1400, loc=2, scale=3),
        stats.weibull_min(1.2345678901234567, scale=189),
        stats.truncnorm(-1, np.inf, 3, 2),
        stats.triang(0, 1, 2),
        stats.binom(30, 0.37),
        stats.rv_histogram(([3, 0, 1, 7], [0, 0.1, 0.5, 2, 3]), density=False),
        stats.rv_histogram(([3, 1], [0, 1, 4]), density=True)(loc=2, scale=3),
        stats.rv_discrete(values=([1, 4], [0.25, 0.75])),
        2 - 3 * stats.truncate(stats.Normal(mu=1, sigma=2), lb=0),
        stats.exp(stats.Normal(mu=1, sigma=0.5)),
        stats.abs(stats.Normal(mu=1, sigma=2)),
        stats.Mixture([stats.Normal(), stats.Uniform(a=2, b=5)], weights=[0.3, 0.7]),
        stats.make_distribution(stats.gamma)(a=2.5) / 4,
    ],
)
def test_the_mean_is_scipys(prior):
    assert float(mean(t, prior)) == pytest.approx(prior.mean(), rel=1e-7)


def test_results_are_exact():
    assert mean(t, stats.gamma(2, scale=1 / 3)).exact == sp.Rational(2, 3)
    assert mean(t**2, stats.binom(10, 0.3)).exact == sp.Rational(111, 10)
    assert mean(t, stats.beta(sp.S.Half, b=Fraction(3, 2))).exact == sp.Rational(1, 4)
    assert float(mean(t, stats.geom(1))) == 1


def test_a_fitted_shape_can_be_shown():
    assert str(mean(t, stats.gamma(2.7345678901234567, scale=189))).startswith("516.833")


def test_they_serve_in_mixtures_and_tuples():
    parts = [(0.5, stats.expon(scale=4)), (0.25, stats.bernoulli(0.5)), (0.25, stats.norm(8))]
    assert float(mean(t, sr.Mixture(parts))) == 33 / 8
    pair = stats.beta(2, 3), stats.norm(5, 2)
    assert float(mean(t * u, pair, (t, u))) == pytest.approx(2)
    joint = stats.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]])
    assert float(mean(t * u, joint, (t, u))) == pytest.approx(2.5, rel=1e-3)
    assert "exp" in str(sr.Problem({"a": t}, pair, state=(t, u)))


def test_a_domain_cuts_a_librarys_mixture_as_a_whole():
    prior = stats.Mixture([stats.Uniform(a=-3, b=1), stats.Uniform(a=1, b=2)])
    assert mean(t, prior, domain=(0, 2)).exact == sp.Rational(13, 10)


def test_a_wrong_parameterisation_is_caught(monkeypatch):
    monkeypatch.setitem(laws.FAMILIES, "gamma", laws.FAMILIES["chi2"])
    with pytest.raises(InputError, match="could not be confirmed"):
        mean(t, stats.gamma(3))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (stats.johnsonsu(1, 2), "no exact density for the family johnsonsu"),
        (stats.poisson(2, loc=0.5), "off the whole numbers"),
        (stats.norm(u, 1), "cannot hold the symbol u"),
        (stats.norm, "whole family"),
        (stats.norm(0, -1), "does not allow"),
        (stats.norm([0, 1]), "array of parameters"),
        (stats.gaussian_kde([0, 1, 3]), "from_draws"),
    ],
)
def test_refusals(prior, message):
    with pytest.raises(InputError, match=message):
        mean(t, prior)


def test_preliz():
    pz = pytest.importorskip("preliz", exc_type=ImportError)
    assert mean(t, pz.Gamma(2, 3)).exact == sp.Rational(2, 3)
    cut = pz.Truncated(pz.Normal(1, 2), 0, 3)
    assert float(mean(t, cut)) == pytest.approx(stats.truncnorm(-0.5, 1, 1, 2).mean())
    with pytest.raises(InputError, match="no parameters"):
        mean(t, pz.Normal())
