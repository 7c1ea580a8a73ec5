import random
import tracemalloc
from functools import cache

import mpmath as mp
import pytest
import random_problems
import reference
import sympy as sp
from brute_force import Grid, joint_margin
from cross_check import classes
from reference import c, close, expected, laplace, listed, problem, quantity, theta

import symrob as sr

UNIT, TV = sr.SupNorm(bounds=(0, 1)), sr.TotalVariation()


@cache
def joint(name):
    return reference.preference(name).threshold(UNIT, TV)


def test_example_4():
    found = joint("laplace")
    assert close(found.size.evalf(30), sp.Float("0.064131568794869367612675033950", 40), 28)
    ((lower, upper),) = found.moved.intervals
    assert (f"{lower:.15f}", f"{upper:.15f}") == ("-0.103198821061444", "0.030676516721562")
    assert found.digits >= 30
    assert found.size.enclosure() is None


@pytest.mark.parametrize("rival", [1, -1])
def test_example_4_without_bounds(rival):
    size = laplace().prefer(0, over=rival).threshold(sr.SupNorm(), TV).size
    assert close(size.evalf(30), sp.Float("0.062336089156303023083992798213", 40), 28)


@pytest.mark.parametrize("name, key", listed("joint_unit"))
def test_reference_values_and_their_witnesses(name, key):
    found = joint(name)
    preferred = reference.preference(name)
    assert close(found.size.evalf(), expected(name, key), 5)
    assert all(found.size < quantity(preferred, single) for single in ("utility_unit", "prior"))
    afresh = preferred.margin_under(found.utility, found.prior)
    assert abs(afresh.evalf()) < 1e-22 * preferred.margin.evalf()
    assert close(*found.prior.atoms.values(), found.size.evalf(), 14)


@pytest.mark.parametrize("seed", [4, 5, 9, 110, 115, 117])
def test_other_problems_against_a_lattice(seed):
    drawn = random_problems.draw(seed, standard=True)
    if Grid(*drawn[:-1]).margin < 0:
        drawn = drawn._replace(a=drawn.b, b=drawn.a)
    bounds = (0, 1) if drawn.bounded else (-float("inf"), float("inf"))
    preferred = problem(*drawn[:3], domain=drawn.domain).prefer(drawn.a, over=drawn.b)
    size, grid = float(preferred.threshold(sr.SupNorm(bounds), TV).size), Grid(*drawn[:-1])
    assert joint_margin(grid, size * 0.995, bounds) > 0 > joint_margin(grid, size * 1.005, bounds)


def test_random_pairs_in_a_smaller_neighbourhood_keep_the_ranking():
    rng, preferred = random.Random(3), reference.preference("laplace")
    size, t = sp.Rational(64, 1000), theta - c
    for _ in range(12):
        # Each is a small departure from the worst pair, which is where a reversal would show.
        cuts = [sp.Rational(k + rng.randint(-40, 40), 1000) for k in (-1103, -969, -500, -103, 31)]
        signs = [(side * size, t < cut) for side, cut in zip((1, -1, 1, -1, 1), cuts, strict=True)]
        atom, start = sp.Rational(rng.randint(1000, 1130), 1000), cuts[3]
        change = sp.Piecewise(
            (-size, sp.Eq(t, atom)), (size, sp.Eq(t, atom - 1)), *signs, (-size, True)
        )
        stop = (
            -sp.log(2 - 2 * size - sp.exp(start))
            if sp.exp(start) > 1 - 2 * size
            else start + sp.log(1 + 2 * size / sp.exp(start))
        )
        density = sp.Piecewise(
            (0, (theta > start) & (theta < stop)), (sp.exp(-abs(theta)) / 2, True)
        )
        utility = sp.Min(1, sp.Max(0, sp.exp(-abs(t)) + change, evaluate=False), evaluate=False)
        assert preferred.margin_under(utility, sr.Distribution(density, {atom: size})) > 0


def test_the_worst_case_is_attained_by_its_witness():
    preferred = laplace().prefer(0, over=1)
    worst = preferred.worst_case(0.2, UNIT, TV)
    assert close(
        preferred.margin_under(worst.utility, worst.prior).evalf(), worst.margin.evalf(), 14
    )


@pytest.mark.parametrize(
    "frequency, rival, size", [(5, 1, "0.0686388"), (3, sp.Rational(4, 5), "0.06424391")]
)
def test_rippled_priors(frequency, rival, size):
    prior = (1 + sp.cos(frequency * theta)) * sp.exp(-(theta**2) / 2)
    utility = sp.exp(-((theta - c) ** 2) / 2)
    case = classes.Case(utility, prior, {}, sp.S.One, (0, rival), (-sp.oo, sp.oo), [])
    found = case.problem().prefer(0, over=rival).threshold(UNIT, TV)
    assert f"{found.size:.{len(size) - 2}f}" == size
    assert found.digits >= 15
    classes.check_witness(case, found, UNIT, TV, float(found.size), 0, 1e-10, is_tight=True)


def test_results_do_not_depend_on_what_was_asked_before():
    def ask(preferred, size):
        if size is None:
            return preferred.threshold(UNIT, TV).size.evalf(20)
        return preferred.worst_case(size, UNIT, TV).margin.evalf(20)

    sizes = [None, 0.05, 0.0500000001, 0.3, 1e-6]
    alone = {size: ask(laplace().replace().prefer(0, over=1), size) for size in sizes}
    for order in (sizes, sizes[::-1]):
        preferred = laplace().replace().prefer(0, over=1)
        assert all(close(ask(preferred, size), alone[size], 19) for size in order)


@pytest.mark.parametrize("norm", [sr.SupNorm(), sr.SupNorm(per_action=True)], ids=str)
def test_a_margin_that_rests_at_zero_is_not_yet_reversed(norm):
    # A size of 0.1 can make the data impossible, but where they are possible the gain exceeds 0.8.
    late = problem(-abs(theta - c), 1, sp.Heaviside(theta - 0.9), domain=(0, 1)).prefer(1, over=0)
    assert float(late.threshold(norm, TV).size) == pytest.approx(0.4, 1e-14)


@pytest.mark.parametrize("centre, size", [(2, 1.1), (0.5, 2 / 15), (-1, 1 / 15)])
def test_a_shaped_contamination_beside_the_utility(centre, size):
    # The lowest margin is 0.2 + min(ε, 1) centre - 2ε.
    options = sr.Problem({"go": theta + 0.2, "stop": 0}, sp.exp(-(theta**2) / 2), state=theta)
    both = sr.SupNorm(per_action=True), sr.Contamination("symmetric", centre)
    assert float(options.prefer("go").threshold(*both).size) == pytest.approx(size, 1e-14)


def test_each_action_by_itself():
    # Ψ is -1, 0 or 1 and l = 1, so the lowest margin is N - 2ε - 2ε.
    plateau = reference.preference("plateau")
    found = plateau.threshold(sr.SupNorm(per_action=True), TV)
    assert close(found.size.evalf(25), expected("plateau", "margin") / 4, 23)
    assert abs(float(plateau.margin_under(found.utility, found.prior))) < 1e-25


@pytest.mark.parametrize(
    "preferred",
    [
        lambda: laplace().prefer(0.5, over=0.5001),
        lambda: problem(-abs(theta - c), 1 / (1 + theta**2)).prefer(0, over=1),
    ],
    ids=["close rivals", "heavy tails"],
)
def test_long_chains_give_fewer_digits_in_bounded_memory(preferred):
    preferred = preferred()
    tracemalloc.start()
    size = preferred.threshold(sr.SupNorm(), TV).size
    value = float(size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert preferred.threshold(sr.SupNorm(per_action=True), TV).size < value
    assert value < quantity(preferred, "prior")
    with pytest.raises(sr.PrecisionError, match="of 25 digits"):
        size.evalf(25)


def test_atoms_are_refused():
    mixed = problem(sp.exp(-abs(theta - c)), sr.Mixture([(0.8, 0), (0.2, 1)])).prefer(0, over=1)
    with pytest.raises(ValueError, match="per_action=True"):
        mixed.threshold(UNIT, TV)


# The paper's slips

PRINTED = [
    ("-1.05583", "-0.0429", "0.0689"),
    ("-1.08496", "-0.0651", "0.10527"),
    ("-1.09985", "-0.0763", "0.1240"),
    ("-1.09237", "-0.0707", "0.1146"),
    ("-1.09610", "-0.0735", "0.1192"),
    ("-1.09424", "-0.0721", "0.1169"),
    ("-1.09517", "-0.0728", "0.1181"),
]


@cache
def papers_rows():
    """Its sizes are the unrounded midpoints, from the bracket (0, 0.1086)."""
    shares = [sp.Rational(n, 128) for n in (64, 96, 112, 104, 108, 106, 107)]
    sizes = [share * sp.Rational(1086, 10_000) for share in shares]
    return sr.six_steps(laplace().prefer(0, over=1), sizes=sizes).rows


@pytest.mark.parametrize("index", range(7))
def test_the_papers_columns(index):
    row = papers_rows()[index]
    for text, value in zip(PRINTED[index], (row.theta_hat, *row.moved.intervals[0]), strict=True):
        places = len(text.partition(".")[2])
        # Two of the paper's 21 figures are not rounded, but lie within a unit of the last place.
        if text in ("0.10527", "-1.09237"):
            assert abs(float(value) - float(text)) < 10**-places
        else:
            assert f"{value:.{places}f}" == text
    assert row.atom == 1 - sp.log(1 - row.size)


def test_the_papers_result_is_long_past_the_reversal():
    last = papers_rows()[-1]
    assert (f"{float(last.size):.5f}", f"{last.margin:.4f}") == ("0.09078", "-0.0425")


def test_the_six_steps_give_an_upper_bound():
    table = sr.six_steps(laplace().prefer(0, over=1))
    assert abs(float(table.rows[-1].margin)) < 1e-4
    assert joint("laplace").size < table.size < table.rows[0].upper
    assert len(str(table).splitlines()) == len(table.rows) + 1


def test_the_utility_switches_on_the_sign_of_delta_at_theta_minus_c():
    preferred = laplace().prefer(0, over=1)
    size = quantity(preferred, "utility").exact

    def switching_on(x):
        return sp.exp(-abs(theta - c)) + sp.Piecewise((-size, x >= -sp.S.Half), (size, True))

    assert preferred.margin_under(switching_on(theta - c)) == 0
    assert preferred.margin_under(switching_on(theta)) == preferred.margin


def test_the_exponents_in_examples_1_and_3_need_a_minus():
    with pytest.raises(sr.DivergenceError):
        problem(sp.exp(abs(theta - c)), sp.exp(-abs(theta))).expected_utility(1).evalf()
    assert laplace().prefer(0, over=1).psi.subs(theta, -2) == sp.exp(-2) - sp.exp(-3)


def test_example_2_is_cut_off():
    assert f"{quantity(laplace().prefer(0, over=1), 'utility_unit'):.4f}" == "0.1740"


def test_the_worst_prior_has_mass_one_without_a_factor():
    found = laplace().prefer(0, over=1).threshold(prior=TV)
    lower, upper = map(float, found.moved.intervals[0])
    density = sp.lambdify(theta, found.prior.density, "mpmath")
    kept = mp.quad(density, [-mp.inf, lower]) + mp.quad(density, [upper, mp.inf])
    assert abs(kept + found.prior.atoms[1] - 1) < 1e-12
