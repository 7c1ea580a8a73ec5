"""Reweighting and power scaling, against conjugate models. The draws are simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import integrate, stats

import symrob as sr
from symrob.calculus.sampling.importance import pareto_shape
from symrob.calculus.sampling.tilting import TiltedSum

draws = sr.Problem.from_draws
x, y, t = sp.symbols("x y t", real=True)
TV, NORMAL = sr.TotalVariation(), sp.exp(-(x**2) / 2)
Z = stats.norm.ppf((np.random.default_rng(0).permutation(4000) + 0.5) / 4000)
# The prior N(0, 1) and one observation of 2 with variance 1. At the power α the mean is 2/(1 + α).
MU = 1 + Z / 2**0.5
POSTERIOR = {"mu": MU, "lprior": stats.norm.logpdf(MU)}


def threshold(problem):
    return float(problem.prefer("go").threshold(prior=TV).size)


def test_a_tilted_normal_is_a_shifted_one():
    stated = sr.Problem({"go": x + 1, "stop": 0}, NORMAL, state=x)
    tilted = stated.reweight(sp.exp(t * x))
    assert sp.simplify(tilted.expected_utility("go").exact - t - 1) == 0
    assert [float(flip) for flip in tilted.prefer("go").tipping_points(t)] == [-1]
    bounded = stated.replace(utility={"go": sp.sign(x), "stop": 0})
    assert threshold(bounded.reweight(7 * sp.exp(x))) == pytest.approx(stats.norm.cdf(1) - 0.5)


def test_the_states_stay_where_the_factor_is_zero():
    cut = sr.Problem({"go": x, "stop": 0}, 1, state=x, domain=(-1, 1)).reweight(x > 0)
    assert cut.domain == sp.Interval(-1, 1)
    assert cut.prefer("go").threshold(prior=sr.Contamination()).size.exact == sp.Rational(1, 3)


def test_a_mixture_is_normalised_part_by_part_and_then_as_a_whole():
    prior = sr.Mixture([(0.25, sp.DiracDelta(x - 2)), (0.5, NORMAL), (0.25, sp.exp(-(x**4)))])
    stated = sr.Problem({"go": sp.sign(x), "stop": 0}, prior, state=x)

    def total(f):
        def density(z):
            return stats.norm.pdf(z) / 2 + stats.gennorm.pdf(z, 4) / 4

        halves = (integrate.quad(lambda z: f(z) * density(z), *ends) for ends in ((-9, 0), (0, 9)))
        return f(2) / 4 + sum(value for value, _ in halves)

    mean = total(lambda z: np.sign(z) * np.exp(z)) / total(np.exp)
    twice = stated.reweight(sp.exp(x / 4)).reweight(sp.exp(3 * x / 4))
    preferred = twice.prefer("go")
    assert float(preferred.margin) == pytest.approx(mean)
    found = preferred.threshold(prior=TV)
    assert float(found.size) == pytest.approx(mean / 2)
    assert float(preferred.margin_under(prior=found.prior)) == pytest.approx(0, abs=1e-9)
    (flip,) = stated.reweight(1 + t * sp.Heaviside(-x)).prefer("go").tipping_points(t, (0, 9))
    assert float(flip) == pytest.approx(2 / 3)


def test_a_table():
    stated = sr.Problem({"go": [-70, 50, 200], "stop": 0}, {"dry": 0.5, "wet": 0.3, "rich": 0.2})
    assert [4 * p for p in stated.reweight(np.array([1, 5, 0])).prior.values()] == [1, 3, 0]
    preferred = stated.reweight({"dry": t, "wet": 1, "rich": 1}).prefer("go")
    assert [flip.exact for flip in preferred.tipping_points(t)] == [sp.Rational(11, 7)]
    assert preferred.margin.subs({t: 0}).exact == 110
    with pytest.raises(sr.InputError, match="factor is -1 at dry"):
        stated.reweight([-1, -1, -1])


def test_infinitely_many_integers():
    n = sp.Symbol("n", integer=True)
    doubled = sr.Problem({"go": n}, stats.poisson(3), state=n).reweight(2**n)
    assert float(doubled.expected_utility("go")) == pytest.approx(6)


def test_a_marginal_of_draws_is_reweighted_only_in_what_it_keeps():
    marginal = draws({"mu": MU, "z": Z[::-1], "lprior": -(MU**2)}, {"go": "mu + z"}).marginal("mu")
    assert float(marginal.reweight("exp(mu)").expected_utility("go")) == pytest.approx(1.5, 0.03)
    with pytest.raises(sr.InputError, match="averaged out"):
        marginal.reweight("exp(z)")


def test_several_unknowns():
    stated = sr.Problem({"go": x * y}, (1, 1), state=(x, y), domain=((0, 1), (0, 1)))
    assert float(stated.reweight(x * y**2).expected_utility("go")) == pytest.approx(1 / 2)


def test_a_marginal_remembers_an_improper_prior():
    stated = sr.Problem({"go": y + 1, "stop": 0}, NORMAL, sp.exp(-((y - x) ** 2)), state=(x, y))
    preferred = stated.marginal(x).reweight(sp.exp(x)).prefer("go")
    assert float(preferred.advantage) == pytest.approx(2)
    with pytest.raises(sr.InputError, match="proper"):
        preferred.threshold(prior=TV)


def test_draws_under_another_prior():
    stated = draws(POSTERIOR, {"go": "mu - 0.8", "stop": 0})
    moved = stated.reweight("exp(m*mu)")  # The prior's mean is m, and the posterior's 1 + m/2.
    means = moved.expected_utility("go").sweep({"m": [-1, 0, 1]})
    assert means == pytest.approx([-0.3, 0.2, 0.7], abs=0.003)
    weights = np.exp(MU / 2)
    expected = threshold(draws(POSTERIOR, {"go": "mu - 0.8", "stop": 0}, weights=weights))
    for factor in ("exp(mu/2 + 5000)", weights, pd.Series(weights), sp.exp(sp.Symbol("mu") / 2)):
        assert threshold(stated.reweight(factor)) == pytest.approx(expected)
    at_half = moved.prefer("go").threshold(prior=TV).size.subs({"m": 0.5})
    assert float(at_half) == pytest.approx(expected)
    truncated = stated.reweight("mu > 1").expected_utility("go")
    assert float(truncated) == pytest.approx(0.2 + np.pi**-0.5, abs=1e-3)


def test_a_tipping_point_of_a_factor_over_draws():
    stated = draws({"mu": MU[:400]}, {"go": "mu - 0.8", "stop": 0})
    (flip,) = stated.reweight("1 + w*(mu < 0)").prefer("go").tipping_points("w", (0, 20))
    gain = MU[:400] - 0.8
    assert float(flip) == pytest.approx(-gain.sum() / gain[gain < -0.8].sum())
    beyond = stated.reweight("exp(m*mu)").prefer("go").tipping_points("m", (0, 50))
    assert not beyond and "can be trusted" in repr(beyond)


def test_weights_that_cannot_be_trusted_are_refused():
    stated = draws({"z": Z}, {"go": "z"})
    with pytest.raises(sr.InputError, match=r"Pareto k is 0\.[78]"):
        stated.reweight("exp(0.48*z^2)")
    with pytest.raises(sr.InputError, match="cannot be trusted"):
        stated.reweight("exp(0.24*z^2)").reweight("exp(0.24*z^2)")
    with pytest.raises(sr.InputError, match="cannot be trusted"):
        stated.reweight("exp(m*z)").expected_utility("go").subs({"m": 6})
    with pytest.raises(sr.InputError, match="negative"):
        stated.reweight("z")


@pytest.mark.parametrize("shape", [0.3, 0.6, 0.9, 2])
def test_the_shape_of_a_pareto_tail(shape):
    assert pareto_shape(stats.norm.sf(Z) ** -shape) == pytest.approx(shape, rel=0.06)


@pytest.mark.parametrize(("cost", "side", "power"), [(0.5, 1, 3), (-1.25, 0, 0.6)])
def test_the_power_that_flips_a_normal_mean(cost, side, power):
    found = draws(POSTERIOR, {"go": f"{np.sign(cost)}*mu - {cost}", "stop": 0}).prefer("go")
    scaling = found.power_scaling()
    flipping, other = scaling.sides["lprior"][side], scaling.sides["lprior"][1 - side]
    assert flipping.power == pytest.approx(power, rel=0.01)
    assert (flipping.rival, other.flip) == ("stop", None)
    lower, upper = flipping.flip.interval(rng=0)
    assert 0.02 < (upper - lower) / power < 0.5
    assert scaling.to_frame().loc["lprior"].iloc[side] == flipping.power
    assert "±" in scaling.summary() and "±" in str(pickle.loads(pickle.dumps(scaling)))


def test_power_scaling_says_how_far_it_can_be_trusted():
    # With no data, the weights at the power α have the Pareto shape 1 - α.
    table = {"mu": Z, "lprior_mu": -(Z**2) / 2, "lprior_flat": 0.0}
    scaling = draws(table, {"go": "50 - mu^2", "stop": 0}).prefer("go").power_scaling()
    frame = scaling.to_frame()
    assert 0.1 < frame.trusted_from["lprior_mu"] < 0.35 and frame.below.isna().all()
    assert list(frame.loc["lprior_flat", ["trusted_from", "trusted_to"]]) == [0, np.inf]
    assert "cannot be trusted" in scaling.summary()
    with pytest.raises(sr.InputError, match="no log prior"):
        draws({"mu": MU, "stop": 0}).prefer("mu").power_scaling()


def test_a_narrow_reversal_is_not_stepped_over():
    logs, terms = np.array([0.0, 1, 2]), np.array([9 - 1e-6, -6, 1])  # (e^t - 3)² - 1e-6
    assert TiltedSum(logs, terms).first_zero(0, 9) == pytest.approx(np.log(2.999))
    assert TiltedSum(logs, terms + [2e-6, 0, 0]).first_zero(0, 9) is None
