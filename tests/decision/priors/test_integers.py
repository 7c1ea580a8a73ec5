"""Priors on many integers, against exact values, long sums and tables of the same states."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import stats as symbolic

import symrob as sr
from symrob.errors import DivergenceError, InputError

j = sp.Symbol("j", integer=True, nonnegative=True)
t, c, rate = sp.symbols("t c rate", real=True)
R = sp.Rational
GEOMETRIC = symbolic.Geometric("G", 0.3)
LORENTZ = R(1, 2) + sp.pi / sp.sinh(2 * sp.pi)  # from the partial fractions of coth
CLASSES = [sr.TotalVariation(), sr.Contamination(), sr.DensityRatio(), sr.KullbackLeibler()]


def mean(utility, prior, likelihood=1, **options):
    problem = sr.Problem({"a": utility}, prior, likelihood, state=t, **options)
    return problem.expected_utility("a")


@pytest.mark.parametrize(
    ("utility", "prior", "options", "exact"),
    [
        (t**2, stats.poisson(10_000), {}, 100_010_000),
        (sp.sin(t), stats.poisson(3), {}, sp.im(sp.exp(3 * (sp.exp(sp.I) - 1)))),
        (t, stats.geom(1e-7), {}, 10**7),
        (t, stats.nbinom(2.5, 0.01, loc=-7), {}, R(481, 2)),
        (t, stats.binom(10**6, 0.3), {}, 300_000),
        (t, stats.zipf(2.01), {}, sp.zeta(R(101, 100)) / sp.zeta(R(201, 100))),
        (t, symbolic.given(GEOMETRIC, GEOMETRIC > 2), {}, R(16, 3)),
        (sp.KroneckerDelta(t, 3), GEOMETRIC + 1, {}, R(21, 100)),
        (t, sr.Mixture([(0.3, sp.DiracDelta(t)), (0.7, stats.poisson(4))]), {}, R(14, 5)),
        (abs(t), 2 ** -abs(t), dict(domain=sp.S.Integers), R(4, 3)),
        (1 / (1 + t**2), 1 / (1 + t**2), dict(domain=sp.S.Integers), LORENTZ),
        (t, t, dict(domain=sp.Range(1, 10**6)), R(2 * 10**6 - 1, 3)),
        (t, stats.poisson(1000), dict(likelihood=sp.binomial(t, 300) * R(7, 10) ** t), 1000),
    ],
)
def test_means_are_proved_to_thirty_digits(utility, prior, options, exact):
    found = mean(utility, prior, **options)
    assert abs(found.evalf(30) / sp.N(exact, 40) - 1) < 1e-29
    assert "estimated" not in str(found)


def test_a_tail_of_gamma_functions_under_an_improper_prior():
    """The German tank problem: four seen, of which the highest is 60."""
    likelihood = sp.Piecewise((1 / sp.binomial(t, 4), t >= 60), (0, True))
    assert float(mean(t, 1, likelihood, domain=sp.S.Naturals0)) == pytest.approx(59 * 3 / 2, 1e-14)


def test_few_states_are_a_table():
    assert mean(t, rate**t, domain=sp.Range(2)).exact == rate / (rate + 1)
    assert mean(t, stats.binom(2, 0.5), domain=range(1, 3)).exact == R(4, 3)


@pytest.fixture(scope="module")
def twins():
    """Three of a Poisson number were seen. Beyond 90 nothing matters to fifteen digits."""
    parts = {"a": sp.Min(j, 12) - 6, "b": 0}, stats.poisson(10), sp.binomial(j, 3) / 2**j
    return sr.Problem(*parts, state=j), sr.Problem(*parts, state=j, domain=sp.Range(90))


@pytest.mark.parametrize("family", CLASSES)
def test_thresholds_and_their_witnesses(twins, family):
    preference = twins[0].prefer("a")
    found, listed = preference.threshold(prior=family), twins[1].prefer("a").threshold(prior=family)
    assert float(found.size) == pytest.approx(float(listed.size), 1e-13)
    assert abs(preference.margin_under(prior=found.prior).at_most(3)) < 1e-20
    again = twins[0].replace(prior=found.prior)
    assert again.domain == sp.S.Naturals0


@pytest.mark.parametrize("family", CLASSES[:3])
def test_ranges(twins, family):
    size = 2 if family == sr.DensityRatio() else 0.1
    found, listed = (list(map(float, p.posterior_range(j > 8, family, size))) for p in twins)
    assert found == pytest.approx(listed, 1e-12)


def test_total_variation_on_a_power_tail():
    """The mass at 1 moves towards infinity, where the gain falls to -1/2."""
    problem = sr.Problem({"a": 1 / t - R(1, 2), "b": 0}, stats.zipf(2.5), state=t)
    found = problem.prefer("a").threshold(prior=sr.TotalVariation())
    assert float(found.size) == pytest.approx(float(mpmath.zeta(3.5) / mpmath.zeta(2.5)) - 0.5)
    assert not found.attained and 1 in found.moved and 2 not in found.moved


def test_an_unbounded_loss_is_not_cut_off():
    preference = sr.Problem({"a": 5 - j, "b": 0}, GEOMETRIC, state=j).prefer("a")
    assert preference.threshold(prior=sr.Contamination()).size == 0
    worst = preference.worst_case(1e-6, prior=sr.Contamination())
    assert worst.margin == -sp.oo and preference.margin_under(prior=worst.prior) < 0


def test_bayes_actions():
    def best(utility, prior, **options):
        return list(map(float, sr.Problem(utility, prior, state=j, action=c).best(**options)))

    assert best(j - c - sp.exp(j - c), stats.poisson(3)) == [pytest.approx(3 * (np.e - 1))]
    demand = stats.poisson(40)
    assert best(5 * sp.Min(j, c) - 2 * c, demand, among=sp.S.Naturals0) == [demand.ppf(0.6)]
    assert best(-abs(j - c), demand) == [demand.median()]


def test_a_parameter_in_the_prior():
    problem = sr.Problem({"a": t}, symbolic.Poisson("P", rate), state=t)
    assert problem.domain == sp.S.Naturals0
    assert float(problem.expected_utility("a").subs({rate: 5})) == 5


def test_a_positive_symbol_does_not_drop_the_mass_at_zero():
    n = sp.Symbol("n", positive=True)
    with pytest.raises(InputError, match="declared positive"):
        sr.Problem({"a": n}, stats.poisson(3), state=n)
    assert float(sr.Problem({"a": n}, GEOMETRIC, state=n).expected_utility("a")) == 10 / 3


def test_a_plot_leaves_out_a_tail_that_cannot_be_seen():
    utility = {"a": sp.Piecewise((1, t < 4), (-1, True)), "b": 0}
    preference = sr.Problem(utility, stats.zipf(1.5), state=t).prefer("a")
    pytest.importorskip("matplotlib")
    assert 60 < preference.threshold(prior=sr.Contamination()).plot().get_xlim()[1] < 300


def test_a_plot_follows_the_witness_into_the_tail():
    pytest.importorskip("matplotlib")
    k = sp.Symbol("k", integer=True)
    problem = sr.Problem({"a": k - 60, "b": 0}, stats.poisson(100), state=k)
    found = problem.prefer("a").threshold(prior=sr.KullbackLeibler())
    assert found.plot().lines[1].get_ydata()[::2].sum() > 0.99


def test_plots(twins):
    pytest.importorskip("matplotlib")
    preference = twins[0].prefer("a")
    found = preference.threshold(prior=sr.TotalVariation())
    grid, heights = found.plot().lines[0].get_data()
    assert heights[::2] == pytest.approx(stats.poisson(10).pmf(grid[::2] + 0.5))
    assert preference.plot_psi(found).get_xlabel() == "j"


@pytest.mark.parametrize(
    ("utility", "prior", "options", "error", "message"),
    [
        (t, stats.zipf(2), {}, DivergenceError, "diverges at oo"),
        (sp.exp(t), GEOMETRIC, {}, DivergenceError, "diverges at oo"),
        (t, 1 / (1 + t**2), dict(domain=sp.S.Integers), DivergenceError, "diverges at -oo"),
        (1, 1 / t, dict(domain=sp.S.Naturals), DivergenceError, "must be proper"),
        (sp.log(t), stats.poisson(3), {}, InputError, "at t = 0"),
        (t, (t - 3) / 2**t, dict(domain=sp.S.Naturals), InputError, "negative at t = 1"),
        (t, stats.norm(), dict(domain=sp.S.Integers), InputError, "is continuous"),
        (t, 2 * GEOMETRIC, {}, InputError, "one count plus"),
        (t, {0.5: 1}, dict(domain=sp.S.Naturals0), InputError, "atom at 1/2"),
        (t, 2**-t, dict(domain=sp.Range(0, sp.oo, 2)), InputError, "step of 1"),
    ],
)
def test_refusals(utility, prior, options, error, message):
    with pytest.raises(error, match=message):
        mean(utility, prior, **options).evalf(10)
