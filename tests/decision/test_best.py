"""The best action. Expected values come from symmetry, from sorting, or from SciPy."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize
from sympy import Interval, Piecewise, Rational, exp, oo

import symrob as sr

theta, c, m = sp.symbols("theta c m", real=True)
n = sp.Symbol("n", integer=True)
SQUARED, ABSOLUTE = -((theta - c) ** 2), -abs(theta - c)
GAP = Piecewise((1, (abs(theta) > 1) & (abs(theta) < 2)), (0, True))
PRICING = "Piecewise((c, d >= c), (0, True))"
FIVE = [10, 20, 35, 50, 52]


def normal(mean):
    return exp(-((theta - mean) ** 2) / 2)


def quartic(centre):
    """A symmetric prior under which the rules find no closed forms."""
    return exp(-((theta - centre) ** 4) - sp.cos(theta - centre))


def best(utility, prior, among=None, action=c, **named):
    return sr.Problem(utility, prior, state=theta, action=action, **named).best(among)


def on_draws(rows, utility, among=None, **named):
    return sr.Problem.from_draws({"d": rows}, utility, action=c, **named).best(among)


def ends(region):
    ((lower, upper),), ((_, *openness),) = region.intervals, region.shape
    return float(lower), float(upper), *map(bool, openness)


@pytest.mark.parametrize("prior", [normal(1), quartic(1), {0: 0.5, 2: 0.5}])
@pytest.mark.parametrize("among", [Interval(0, 10), None])
def test_a_fixed_cost_keeps_the_action_at_its_edge(prior, among):
    assert best(SQUARED - Piecewise((2, c > 0), (0, True)), prior, among) == [0]
    with pytest.raises(sr.InputError, match="No action is best.*towards 0"):
        best(SQUARED - Piecewise((2, c >= 0), (0, True)), prior)


@pytest.mark.parametrize("prior", [normal(1), quartic(1), {1: 1}])
def test_an_open_end_is_not_an_action(prior):
    assert best(theta * c, prior, Interval(0, 1)) == [1]
    with pytest.raises(sr.InputError, match="No action is best"):
        best(theta * c, prior, Interval.open(0, 1))


def test_the_action_keeps_to_its_symbols_assumptions():
    positive = sp.Symbol("c", positive=True)
    with pytest.raises(sr.InputError, match="No action is best"):
        best(-((theta - positive) ** 2), normal(-1), action=positive)
    assert best(-((theta - n) ** 2), normal(9), Interval.Ropen(0.5, 4), action=n) == [3]
    even, odd = sp.Symbol("k", even=True), sp.Symbol("k", odd=True)
    assert best(-((theta - even) ** 2), normal(2.9), action=even) == [2]
    assert best(-((theta - odd) ** 2), normal(2.9), sp.Range(4, 999, 3), action=odd) == [7]


@pytest.mark.parametrize("prior", [normal, quartic])
def test_integer_actions(prior):
    assert best(-((theta - n) ** 2), prior(2.3), action=n) == [2]
    assert best(ABSOLUTE, prior(2.5), sp.S.Integers) == [2, 3]
    assert best(SQUARED, prior(11.4), sp.Range(1, 10**6, 3)) == [10]
    assert best(SQUARED, prior(-4), sp.S.Naturals) == [1]
    assert best(SQUARED, prior(7.7), range(10**9)) == [8]


def test_a_utility_that_is_real_at_integers_only():
    assert best((-1) ** n - (theta - n) ** 2 / 4, {3: 1}, action=n) == [2, 4]


def test_unions_and_finite_sets():
    among = sp.Union(Interval(-1, 0), Interval(2, 3), sp.FiniteSet(7))
    assert [x.exact for x in best(SQUARED, normal(1), among)] == [0, 2]
    assert best(SQUARED, normal(6), among) == [7]
    assert on_draws([0.1, 0.3], "-(d - c)**2", sp.FiniteSet(0.1, 0.3, 1)) == [0.1, 0.3]


@pytest.mark.parametrize("prior", [GAP, GAP / (1 + exp(theta**2)), {-1: 0.5, 1: 0.5}])
def test_a_range_of_ties_is_a_region(prior):
    (tied,) = best(ABSOLUTE, prior)
    assert ends(tied) == (-1, 1, False, False)
    assert ends(pickle.loads(pickle.dumps(tied))) == ends(tied)


def test_ties_around_atoms_keep_their_open_ends():
    found = best(Piecewise((2, abs(theta - c) < 1), (1, True)), {10: 0.5, 37: 0.5})
    assert list(map(ends, found)) == [(9, 11, True, True), (36, 38, True, True)]


def test_many_states_are_searched_in_exact_arithmetic():
    (tied,) = best(ABSOLUTE, {Rational(k, 3): Rational(1, 50) for k in range(50)})
    assert ends(tied) == (8, 25 / 3, False, False)


def test_a_tiny_advantage_is_no_tie():
    assert best(-((c**2 - 1) ** 2) + c / 10**40, {0: 1}, sp.FiniteSet(-1, 1)) == [1]


def test_narrow_peaks_far_from_the_prior_are_found():
    peak = 2 * exp(-(10**6) * (c - 4321.5) ** 2)
    assert float(*best(exp(SQUARED) + peak, quartic(0))) == pytest.approx(4321.5, rel=1e-14)
    window = Piecewise((1, abs(theta - c) <= 0.01), (0, True))
    (tied,) = best(window, sr.Mixture([(0.1, 40), (0.9, quartic(0))]))
    assert ends(tied) == (39.99, 40.01, False, False)


def test_the_highest_of_many_peaks_is_found():
    # The mean is 3.3 by symmetry, and the variance does not move the peak.
    slope = lambda a: -2 * (a - 3.3) / 50 - 40 * np.sin(40 * a)
    crest = 2 * np.pi / 40 * round(3.3 * 40 / (2 * np.pi))
    found = best(SQUARED / 50 + sp.cos(40 * c), quartic(3.3))
    assert float(*found) == pytest.approx(optimize.brentq(slope, crest - 0.02, crest + 0.02))
    assert found[0].status == "estimated"


def test_a_staircase_in_the_action():
    (tied,) = best(-((theta - sp.floor(c)) ** 2), normal(2.2), Interval(0, 10))
    assert ends(tied) == (2, 3, False, True)


def test_no_action_is_best_on_the_way_to_an_asymptote():
    with pytest.raises(sr.InputError, match="keeps rising"):
        on_draws(FIVE, "d*c/(1 + c)", Interval(0, oo))
    with pytest.raises(sr.InputError, match="Too many"):
        on_draws(FIVE, "Min(c, d)", sp.S.Integers)


def test_a_window_too_narrow_to_bound_is_not_said_to_have_no_best():
    with pytest.raises(sr.PrecisionError, match="among="):
        best(Piecewise((1, abs(theta - c) < 1e-4), (0, True)), quartic(0), Interval(0.1, 0.3))


def test_a_very_heavy_tail():
    found = best(-abs(sp.log(theta) - c), theta**-1.1, domain=(1, oo))
    assert float(*found) == pytest.approx(10 * np.log(2), rel=1e-12)


def test_endless_oscillation_is_refused():
    with pytest.raises(sr.SymrobError, match="oscillates"):
        best(sp.cos(theta - c), {0: 1})


def test_a_utility_with_a_pole_where_the_density_ends():
    stein = sp.log(c / theta) - c / theta
    found = best(stein, theta**2.5 * exp(-2 * theta), domain=(0, oo))
    assert float(*found) == pytest.approx(2.5 / 2, rel=1e-13)


def test_with_parameters_a_tie_is_not_given_as_one_action():
    (action,) = best(theta * c, normal(m), Interval(0, 1))
    assert (action.subs({m: 2}), action.subs({m: -2})) == (1, 0)
    with pytest.raises(sr.InputError, match="tie"):
        float(action.subs({m: 0}))


def test_breakpoints_on_draws_are_exact():
    assert [x.exact for x in on_draws(FIVE, PRICING)] == [35]
    assert on_draws([0.1, 0.3, 0.7], "Piecewise((1, abs(d - c) <= 0.1), (0, True))") == [0.2]
    assert ends(*on_draws(FIVE, "Min(c, d)")) == (52, np.inf, False, True)
    with pytest.raises(sr.InputError, match="No action is best.*towards 35"):
        on_draws(FIVE, PRICING.replace(">=", ">"))
    with pytest.raises(sr.InputError, match="keeps rising"):
        on_draws(FIVE, "-exp(-(d - c)**2)")


@pytest.mark.parametrize("count", [1001, 20_001])
def test_textbook_losses_on_draws(count):
    rng = np.random.default_rng(0)
    rows, weights = rng.gamma(5, 8, count), rng.uniform(1, 2, count)
    prices = np.sort(rows)
    assert float(*on_draws(rows, PRICING)) == prices[np.argmax(prices * np.arange(count, 0, -1))]
    assert float(*on_draws(rows, "-abs(d - c)")) == np.median(rows)
    mean = float(*on_draws(rows, "-(d - c)**2", weights=weights))
    assert mean == pytest.approx(np.average(rows, weights=weights), rel=1e-12)
    stock = np.argmax([np.mean(3 * np.minimum(rows, k) - k) for k in range(100)])
    assert on_draws(rows, "3*Min(d, c) - c", sp.S.Naturals0) == [int(stock)]


def test_a_median_of_draws_has_a_monte_carlo_error():
    # One sample's estimate of a median's error is itself off by about a quarter.
    samples = np.random.default_rng(0).normal(size=(6, 401))
    errors = [on_draws(rows, "-abs(d - c)")[0].replicates.standard_error for rows in samples]
    assert np.mean(errors) == pytest.approx(np.sqrt(np.pi / 2 / 401), rel=0.25)


def test_a_bet_is_confined_to_where_its_utility_is_real():
    assert float(*on_draws([1, -1, 1, 1, -1, 1, -1, 1], "log(1 + c*d)")) == pytest.approx(1 / 4)


@pytest.mark.parametrize("among", [3, "ab", [], sp.S.EmptySet, sp.S.Rationals, Interval(0, theta)])
def test_actions_that_cannot_be_searched_are_refused(among):
    with pytest.raises(sr.InputError, match="among="):
        best(SQUARED, normal(0), among)


@pytest.mark.parametrize(
    ("kind", "expected"), [("even", 10), ("odd", 9), ("prime", 11), ("composite", 9)]
)
def test_a_range_is_sifted_for_the_kind_of_number_that_the_action_is(kind, expected):
    k = sp.Symbol("k", **{kind: True})
    assert best(-((theta - k) ** 2), normal(9.2), sp.Range(30), action=k) == [expected]


@pytest.mark.parametrize(
    ("kind", "among"),
    [
        ({"prime": True}, None),
        ({"irrational": True}, Interval(0, 9)),
        ({"integer": False}, None),
        ({"transcendental": True}, None),
        ({"integer": True, "prime": False}, None),
        ({"even": True}, [4, 7, 8]),
        ({"even": True}, range(9)),
    ],
)
def test_an_action_that_the_symbol_rules_out_is_never_returned(kind, among):
    k = sp.Symbol("k", **kind)
    with pytest.raises(sr.InputError, match="among="):
        best(-((theta - k) ** 2), normal(7), among, action=k)


def test_an_assumption_that_the_best_action_meets_is_no_obstacle():
    k = sp.Symbol("k", integer=True, prime=False)
    assert best(-((theta - k) ** 2), normal(9.2), action=k) == [9]


@pytest.mark.parametrize(
    ("target", "prior", "upper", "mean"),
    [
        (sp.log(1 - theta), 1, 1, -1),
        (sp.log(theta / (1 - theta)), theta**5, 1, 137 / 60),
        (sp.log(sp.cos(theta)), 1, sp.pi / 2, -np.log(2)),
        (sp.log(1 - theta), 1 / sp.sqrt(1 - theta), 1, -2),
    ],
)
def test_a_utility_need_not_exist_beyond_the_end_of_the_prior(target, prior, upper, mean):
    (found,) = best(-((c - target) ** 2), prior, domain=(0, upper))
    assert float(found) == pytest.approx(mean, rel=1e-12)


@pytest.mark.parametrize("among", [Interval(0, 20), sp.Range(21), Interval(0, oo)])
def test_a_cost_in_steps_of_the_action(among):
    # At the top of each step it is 60 (1 - exp(-c/20)) - 2c: 0, 3.27, 3.61, 1.66, ...
    utility = 3 * sp.Min(theta, c) - 10 * sp.ceiling(c / 5)
    assert best(utility, exp(-theta / 20), among, domain=(0, oo)) == [10]


@pytest.mark.parametrize("target", [sp.log(1 + exp(theta)), exp(theta) * sp.atan(theta)])
def test_a_utility_may_overflow_far_out_in_the_tail(target):
    weighted = sp.lambdify(theta, target * normal(0) / sp.sqrt(2 * sp.pi))
    (found,) = best(-((c - target) ** 2), normal(0))
    assert float(found) == pytest.approx(integrate.quad(weighted, -12, 12)[0], rel=1e-9)
