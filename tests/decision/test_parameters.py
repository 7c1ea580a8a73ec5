import pytest
import sympy as sp
from reference import c, close, expected, laplace, problem, theta

import symrob as sr

a, b, m = sp.symbols("a b m", real=True)
s = sp.Symbol("s", positive=True)
PAPER = (sp.exp(-a) * (a + 1) - sp.exp(-b) * (b + 1)) / (4 * (1 - sp.exp((a - b) / 2)))


@pytest.fixture(scope="module")
def general():
    return laplace().prefer(a, over=b, assuming=(a >= 0) & (a < b))


def test_example_1_formula_is_the_papers_and_about_as_short(general):
    found = general.threshold(utility=sr.SupNorm()).size
    assert sp.simplify(found.exact - PAPER) == 0
    assert sp.count_ops(found.exact) <= sp.count_ops(PAPER) + 2
    assert found.conditions == (a >= 0) & (a < b)


def test_example_1_sign_region(general):
    signs = general.delta_signs
    assert signs.positive.as_set() == sp.Interval.open(-(a + b) / 2, sp.oo)
    ((lower, upper),) = signs.negative.intervals
    assert (lower.exact, upper.exact) == (-sp.oo, -(a + b) / 2)
    assert -0.5 in signs.zero.subs({a: 0, b: 1})


def test_the_symbolic_witness_levels_the_margin(general):
    witness = general.threshold(utility=sr.SupNorm()).utility.subs({a: 1, b: 3})
    assert laplace().prefer(1, over=3).margin_under(utility=witness).evalf() == 0


@pytest.mark.parametrize("x, y", [(0, 1), (-1, 2), (1, -2), (-1, -3), (1, 2), (0, -1)])
def test_unsettled_breakpoints_give_cases(x, y):
    def mean(z):
        return (1 + abs(z)) * sp.exp(-abs(z)) / 2

    formula = laplace().prefer(a, over=b).margin.exact
    assert isinstance(formula, sp.Piecewise)
    assert sp.simplify(formula.subs({a: x, b: y}) - (mean(x) - mean(y))) == 0


def test_a_parameter_value_at_which_rates_meet_is_a_case():
    formula = (
        problem(sp.exp(-abs(theta - c) / s), sp.exp(-abs(theta))).prefer(0, over=1).margin.exact
    )
    assert formula.subs(s, 1) == sp.S.Half - 1 / sp.E


def test_parameters_in_the_prior_and_the_likelihood():
    posterior = problem(
        theta * c, sp.exp(-((theta - m) ** 2) / (2 * s**2)), sp.exp(-((theta - a) ** 2) / 2)
    )
    assert sp.simplify(posterior.expected_utility(1).exact - (m + a * s**2) / (1 + s**2)) == 0
    beta = problem(theta * c, theta ** (s - 1) * (1 - theta) ** 2, theta**3, domain=(0, 1))
    assert sp.simplify(beta.expected_utility(1).exact - (s + 3) / (s + 6)) == 0


def test_without_a_closed_form_subs_and_evalf_still_work(general):
    size = general.threshold(prior=sr.TotalVariation()).size
    assert size.exact is None
    assert close(size.subs({a: 0}).subs({"b": 1}).evalf(25), expected("laplace", "prior"), 23)


def test_free_parameters_are_named(general):
    with pytest.raises(sr.SymrobError, match="a, b"):
        float(general.margin)


@pytest.mark.parametrize(
    "values, cause", [({a: 2, b: 1}, "outside the conditions"), ({m: 1}, "not a free")]
)
def test_subs_refuses(general, values, cause):
    with pytest.raises(ValueError, match=cause):
        general.margin.subs(values)


def test_a_preference_that_can_fail_is_a_condition():
    size = laplace().prefer(a, over=1).threshold(utility=sr.SupNorm()).size
    assert size.conditions.subs(a, 0)
    assert not size.conditions.subs(a, 2)
    with pytest.raises(ValueError, match="better than"):
        size.subs({a: 2})
