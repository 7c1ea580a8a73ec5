import mpmath as mp
import numpy as np
import pytest
import reference
import sympy as sp
from reference import c, close, laplace, problem, theta
from scipy import integrate, optimize
from sympy import stats

import symrob as sr

NORMAL = sp.exp(-(theta**2) / 2)
SHAPES = ("any", "symmetric", "unimodal", "symmetric_unimodal")
CLASSES = {
    **{shape: sr.Contamination(shape, centre=1.5) for shape in SHAPES},
    "density ratio": sr.DensityRatio(),
    "Kullback-Leibler": sr.KullbackLeibler(),
}


def observed(x):
    return sp.exp(-((x - theta) ** 2) / 2)


def test_kullback_leibler():
    size = laplace().prefer(0, over=1).threshold(prior=sr.KullbackLeibler()).size
    assert close(size.evalf(25), sp.Float("0.0715838297591618958572740", 30), 23)


def test_a_range_over_the_kullback_leibler_ball_against_scipy():
    def lower_mean(k):
        def dual(s):
            tilt = lambda t: np.exp(-s * (np.arctan(t) - k) / (1 + (t - 1) ** 2) - t * t / 2)
            total = integrate.quad(tilt, -12, 12, epsabs=1e-13)[0] / np.sqrt(2 * np.pi)
            return (np.log(total) + 0.05) / s

        return -optimize.minimize_scalar(dual, bounds=(0.01, 30), options={"xatol": 1e-9}).fun

    uncertain = sr.Problem(prior=NORMAL, likelihood=1 / (1 + (theta - 1) ** 2), state=theta)
    lower, _ = uncertain.posterior_range(sp.atan(theta), sr.KullbackLeibler(), 0.05)
    assert float(lower) == pytest.approx(optimize.brentq(lower_mean, -1, 0.4, xtol=1e-13), 1e-9)


def test_incomplete_beta_integrals_in_an_action_or_a_parameter():
    w, near = sp.Symbol("w"), sp.Piecewise((1, abs(theta - c) < 0.1), (0, True))
    shaped = problem(near, theta**w * (1 - theta) ** (7 - w), domain=(0, 1))

    def mass(centre, w):
        return integrate.quad(lambda t: t**w * (1 - t) ** (7 - w), centre - 0.1, centre + 0.1)[0]

    (flip,) = shaped.prefer(0.3, over=0.6).tipping_points(w, within=(1, 6))
    assert float(flip) == pytest.approx(
        optimize.brentq(lambda w: mass(0.3, w) - mass(0.6, w), 1, 6)
    )
    (best,) = shaped.replace(prior=theta**2.5 * (1 - theta) ** 4.5).best()
    level = lambda c: 2.5 * np.log((c + 0.1) / (c - 0.1)) + 4.5 * np.log((0.9 - c) / (1.1 - c))
    assert float(best) == pytest.approx(optimize.brentq(level, 0.2, 0.8), 1e-10)


def test_kullback_leibler_with_an_unbounded_loss():
    # Ψ = 1 - 2θ, and shifting a normal prior by 1/2 costs 1/8.
    quadratic = problem(-((theta - c) ** 2), NORMAL)
    assert close(
        quadratic.prefer(0, over=1).threshold(prior=sr.KullbackLeibler()).size.evalf(), 0.125, 14
    )
    heavy = quadratic.replace(prior=1 / (1 + theta**2) ** 3).prefer(0, over=1)
    assert heavy.threshold(prior=sr.KullbackLeibler()).size == 0


@pytest.mark.parametrize("name", CLASSES)
def test_the_worst_prior_has_the_margin_that_it_claims(name):
    preferred = reference.preference("normal-normal")
    found = preferred.threshold(prior=CLASSES[name])
    assert abs(float(preferred.margin_under(prior=found.prior))) < 1e-24
    worst = preferred.worst_case(found.size.evalf() * 1.01, prior=CLASSES[name])
    assert worst.margin < 0
    assert close(preferred.margin_under(prior=worst.prior).evalf(), worst.margin.evalf(), 13)


def test_the_unimodal_threshold_against_mpmath():
    preferred = reference.preference("normal-normal")
    psi = sp.lambdify(theta, preferred.psi, "mpmath")
    lowest = psi(mp.findroot(lambda z: (z - 1) * psi(z) - mp.quad(psi, [1, z]), 2.8))
    found = preferred.threshold(prior=sr.Contamination("unimodal", centre=1)).size
    margin = float(reference.expected("normal-normal", "margin"))
    assert close(float(found), margin / (margin - lowest), 12)


@pytest.mark.parametrize(
    "x, lower, upper", [(0.5, "0.81788", "0.96555"), (4, "0.13545", "0.99309")]
)
def test_berger_and_berliner(x, lower, upper):
    belief = sr.Problem(prior=sp.exp(-(theta**2) / 4), likelihood=observed(x), state=theta)
    inside = abs(theta - 2 * sp.nsimplify(x) / 3) < 1.959963984540054 * sp.sqrt(sp.Rational(2, 3))
    found = belief.posterior_range(inside, prior=sr.Contamination(), size=0.2)
    assert [f"{end:.5f}" for end in found] == [lower, upper]


@pytest.mark.parametrize("k, gamma", [(2, "0.276030"), (4, "0.549156"), (10, "0.901462")])
def test_derobertis_and_hartigan(k, gamma):
    flat = sr.Problem(prior=1, likelihood=observed(0), state=theta)
    assert [f"{end:.6f}" for end in flat.posterior_range(theta, sr.DensityRatio(), k)] == [
        f"-{gamma}",
        gamma,
    ]


@pytest.mark.parametrize(
    "shape, least",
    [("any", "0.12777"), ("symmetric", "0.22651"), ("symmetric_unimodal", "0.29042")],
)
def test_berger_and_sellke(shape, least):
    null = sr.Problem(prior=sr.Mixture([(1, 0)]), likelihood=observed(1.96), state=theta)
    lower, upper = null.posterior_range(sp.Eq(theta, 0), sr.Contamination(shape), 0.5)
    assert (f"{lower:.5f}", float(upper)) == (least, 1)


def test_an_unbounded_range():
    belief = sr.Problem(prior=NORMAL, state=theta)
    assert list(map(float, belief.posterior_range(theta, sr.TotalVariation(), 0.1))) == [
        -sp.oo,
        sp.oo,
    ]
    assert list(map(float, belief.posterior_range(theta > 0, sr.TotalVariation(), 0.1))) == [
        0.4,
        0.6,
    ]
    assert list(map(float, belief.posterior_range(theta > 0, sr.TotalVariation(), 0.7))) == [0, 1]


@pytest.mark.parametrize(
    "level, weight", [(0.8, "0.05090"), (0.9, "0.27354"), (0.95, "0.50933"), (0.975, "0.70823")]
)
def test_tipmap_weights(level, weight):
    (found,) = reference.trial(level).tipping_points("w", within=sp.Interval(0, 1))
    assert f"{found:.5f}" == weight


@pytest.mark.parametrize("prior", [NORMAL, 1 / (1 + theta**2)], ids=["closed form", "scanned"])
def test_every_flip_is_found(prior):
    m = sp.Symbol("m", real=True)
    utility = {
        "act": sp.exp(-((theta - m) ** 2)) - 2 * sp.exp(-((theta + m) ** 2) - 4 * m**2),
        "wait": 0,
    }
    flips = sr.Problem(utility, prior, state=theta).prefer("act").tipping_points(m, within=(-2, 2))
    # The prior is symmetric, so the sign is that of 1 - 2 exp(-4 m²).
    root = (sp.sqrt(sp.log(2)) / 2).evalf(25)
    assert len(flips) == 2
    assert close(flips[0].evalf(20), -root, 19)
    assert close(flips[1].evalf(20), root, 19)


def test_the_bayes_action_over_a_continuum():
    assert [x.exact for x in reference.preference("normal-normal").problem.best()] == [sp.S.Half]
    (median,) = problem(-abs(theta - c), stats.LogNormal("L", 1, 1)).best()
    assert close(median.evalf(), sp.E.evalf(), 14)
    twins = problem(1 / (1 + (theta - c) ** 2), observed(5) + observed(-5)).best()
    assert len(twins) == 2
    assert close(twins[0].evalf(), -twins[1].evalf(), 14)
    assert laplace().best(among=[-1, 1, 2]) == [-1, 1]
    with pytest.raises(ValueError, match="among="):
        problem(c * theta**2, NORMAL).best()


def test_probability_and_regret():
    preferred = sr.Problem({"go": theta, "stop": 0}, observed(1), state=theta).prefer("go")
    assert close(float(preferred.probability), mp.ncdf(1), 14)
    assert close(float(preferred.expected_regret), mp.npdf(1) - mp.ncdf(-1), 13)


def test_a_class_of_ones_own():
    class Discounted(sr.PriorClass):
        def lower(self, f, prior, size):
            return prior.integral(f) - size * prior.integral(f, f.signs.where(1))

    size = laplace().prefer(0, over=1).threshold(prior=Discounted()).size
    assert close(size.evalf(), 1 - 1 / reference.expected("laplace", "density_ratio"), 14)


@pytest.mark.parametrize(
    "density, posterior_mean",
    [
        (
            lambda x: sp.exp(-((x - theta) ** 2) / 2) / sp.sqrt(2 * sp.pi),
            lambda data: sum(data) / 1001,
        ),
        (lambda x: sp.exp(x * theta - sp.exp(theta)) / sp.factorial(x), None),
        (lambda x: sp.exp(-abs(x - theta)) / 2, None),
    ],
    ids=["normal", "Poisson", "Laplace"],
)
def test_a_thousand_observations(density, posterior_mean):
    x, rng = sp.Symbol("x", real=True), np.random.default_rng(1)
    data = (
        rng.poisson(2, 1000) if density(x).has(sp.factorial) else rng.normal(0.7, 1, 1000).round(2)
    )
    found = problem(theta * c, NORMAL, sr.likelihood(density(x), {x: data})).expected_utility(1)
    grid = np.linspace(0.3, 1.1, 8001)
    logs = (
        np.log(sp.lambdify((x, theta), density(x), "scipy")(data[:, None], grid)).sum(axis=0)
        - grid**2 / 2
    )
    weights = np.exp(logs - logs.max())
    assert close(float(found), grid @ weights / weights.sum(), 6)
    assert posterior_mean is None or close(float(found), posterior_mean(data), 13)


@pytest.mark.parametrize(
    ("family", "size"),
    [(sr.TotalVariation(), 0.6), (sr.Contamination(), 1), (sr.KullbackLeibler(), 1)],
    ids=str,
)
def test_a_class_that_can_make_the_data_impossible(family, size):
    uncertain = sr.Problem(prior=1, likelihood=seen(0.5, 2), state=theta, domain=(0, 1))
    assert list(map(float, uncertain.posterior_range(theta, family, size))) == [0.5, 1]


def test_shaped_contaminations_that_can_make_the_data_impossible():
    uncertain = sr.Problem(prior=1, likelihood=seen(0.5, 2), state=theta, domain=(0, 1))
    # A uniform on (0, z) leaves a posterior on (1/2, z), whose mean is at most 3/4.
    lower, upper = uncertain.posterior_range(theta, sr.Contamination("unimodal", 0), 1)
    assert (float(lower), float(upper)) == pytest.approx((0.5, 0.75), 1e-12)


def test_a_range_under_an_unbounded_likelihood():
    uncertain = sr.Problem(prior=1, likelihood=theta**-0.5, state=theta, domain=(0, 1))
    # Mass at the pole takes over the posterior, and h is 1/16 there. Mass at 1/4 cannot go lower.
    lower, _ = uncertain.posterior_range((theta - 0.25) ** 2, sr.Contamination(), 0.01)
    assert float(lower) == pytest.approx(1 / 16, 1e-12)


def test_kullback_leibler_on_atoms_alone():
    two = sr.Problem({"a": theta + 1, "b": 0}, sr.Mixture([(0.5, -2), (0.5, 5)]), state=theta)
    # The gains are -1 and 6, so the margin is 0 at the probabilities 6/7 and 1/7.
    size = two.prefer("a").threshold(prior=sr.KullbackLeibler()).size
    assert float(size) == pytest.approx(6 / 7 * np.log(12 / 7) + np.log(2 / 7) / 7, 1e-13)


def test_a_tilt_far_into_the_tail():
    far = sr.Problem({"a": theta, "b": 0}, NORMAL.subs(theta, theta - 30), state=theta)
    assert close(far.prefer("a").threshold(prior=sr.KullbackLeibler()).size.evalf(), 30**2 / 2, 14)


@pytest.mark.parametrize(
    "rule", ["maximality", "gamma_maximin", "gamma_maximax", "interval_dominance"]
)
@pytest.mark.parametrize("family", [sr.TotalVariation(), sr.KullbackLeibler()], ids=str)
def test_draws_keep_the_ties_that_exact_states_keep(rule, family):
    for seed in range(6):
        payoffs = np.random.default_rng(seed).integers(-2, 3, (3, 3)).tolist()
        columns = dict(zip("abcd", [*payoffs, payoffs[0][::-1]], strict=True))
        tables = {name: dict(enumerate(column)) for name, column in columns.items()}
        exact = sr.Problem(tables, dict.fromkeys(range(3), sp.Rational(1, 3)))
        kept = sr.Problem.from_draws(columns).optimal(family, 0.5, rule)
        assert kept == exact.optimal(family, 0.5, rule)
        assert ("a" in kept) == ("d" in kept) or rule == "maximality"


def test_maximality_ignores_priors_that_make_the_data_impossible():
    sure = sr.Problem({"a": {"s": 0, "t": 1}, "b": 0}, {"s": 0.5, "t": 0.5}, {"s": 0, "t": 1})
    assert sure.optimal(sr.TotalVariation(), 0.5) == ["a"]


def seen(lower, upper):
    return sp.Piecewise((1, (theta > lower) & (theta < upper)), (0, True))


@pytest.mark.parametrize(
    ("prior", "likelihood", "h", "family", "size", "least"),
    [
        (sp.exp(-theta), seen(1, 50), sp.exp(-theta), sr.TotalVariation(), 0.5, np.exp(-50)),
        (sp.exp(-theta), seen(0, 100), -sp.exp(theta / 2), sr.Contamination(), 1, -np.exp(50)),
        (sp.exp(-theta), theta, sp.log(theta), sr.Contamination(), 1, -np.inf),
        (sp.exp(-theta), theta**-0.5, theta, sr.KullbackLeibler(), 0.1, 0),
    ],
)
def test_ranges_that_reach_the_least_possible_value(prior, likelihood, h, family, size, least):
    uncertain = sr.Problem(prior=prior, likelihood=likelihood, state=theta, domain=(0, sp.oo))
    found = float(uncertain.posterior_range(h, family, size)[0])
    assert found == pytest.approx(least, rel=1e-12, abs=0)


@pytest.mark.parametrize("centre", [2, -3])
def test_a_shaped_contamination_has_its_full_weight_everywhere(centre):
    # Whatever is symmetric about the centre has that mean, so every member has the mean centre / 5.
    family = sr.Contamination("symmetric", centre)
    options = sr.Problem({"go": theta + 0.5, "stop": 0}, NORMAL, state=theta)
    mean, preferred = sp.Rational(centre, 5), ["go" if centre > 0 else "stop"]
    assert [end.exact for end in options.posterior_range(theta, family, 0.2)] == [mean, mean]
    assert options.prefer("go").worst_case(0.2, prior=family).margin.exact == mean + sp.S.Half
    for rule in ("maximality", "gamma_maximin", "gamma_maximax", "interval_dominance"):
        assert options.optimal(family, 0.2, rule) == preferred


def test_a_range_that_leaves_out_the_stated_mean():
    # The uniforms that end at 2 have means from -1/2 to 5/2, and the prior has the mean -2.
    skewed = sr.Problem(prior=seen(-3, -1), state=theta, domain=(-3, 3))
    found = skewed.posterior_range(theta, sr.Contamination("unimodal", 2), 0.5)
    assert list(map(float, found)) == pytest.approx([-1.25, 0.25], 1e-14)


def test_a_class_with_no_posterior_is_refused():
    uncertain = sr.Problem(prior=1, likelihood=seen(0.8, 2), state=theta, domain=(0, 1))
    with pytest.raises(sr.SymrobError, match="impossible under every prior"):
        uncertain.posterior_range(theta, sr.Contamination("symmetric", 0.2), 1)


def test_unimodal_contaminations_that_reach_a_pole():
    def threshold(gain):
        options = sr.Problem({"go": gain, "stop": 0}, theta**2, state=theta, domain=(0, 1))
        return float(options.prefer("go").threshold(prior=sr.Contamination("unimodal", 0.9)).size)

    assert threshold(5 - 1 / theta) == 0
    assert threshold(1 / theta - 1.2) == pytest.approx(0.3 / (1.5 + 10 * np.log(0.9)), 1e-13)


def test_a_distribution_must_have_mass_one_to_lose_a_share_of_it():
    doubled = sr.Problem(
        {"go": theta, "stop": 0}, sr.Distribution(0, {-1: 0.5, 3: 1.5}), state=theta
    )
    with pytest.raises(sr.SymrobError, match="total mass is 2"):
        doubled.prefer("go").threshold(prior=sr.TotalVariation())
    assert doubled.prefer("go").threshold(prior=sr.DensityRatio()).size == 9
