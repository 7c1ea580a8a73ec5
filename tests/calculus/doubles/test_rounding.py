"""Terms that cancel in doubles, on simulated draws. The references are mpmath's and SciPy's."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special

import symrob as sr
from symrob.calculus.doubles.expressions.rounding import accurate, accurate_in_logs

x, y = sp.symbols("x y", real=True)
draws = sr.Problem.from_draws


def uniform(lower, upper, count=2000):
    return np.random.default_rng(0).uniform(lower, upper, count)


def mean(utility, column, **named):
    return draws({"x": column}, {"A": utility}, **named).expected_utility("A")


@pytest.mark.parametrize(
    ("expression", "lower", "upper"),
    [
        (sp.lowergamma(20, x), 0.5, 1),
        (sp.lowergamma(sp.Rational(21, 2), x), 0, 1),
        (1 + sp.tanh(x), -200, -20),
        (3 - 3 / (1 + sp.exp(-x)), 20, 200),
        (sp.log(1 - sp.tanh(x) ** 2), -50, 50),
        (sp.erf(x + 1) - sp.erf(x), 6, 9),
        (sp.exp(x) - 1 - x, 0, 1e-9),
        (sp.expand((x - 1) ** 30), 0.5, 1.5),
        (sp.log(sp.cosh(x)), 0, 1e-9),
        (sp.cosh(x) ** 2 - sp.sinh(x) ** 2, 0, 400),
        (sp.exp(-sp.expand((x - 10**8) ** 2)), 1e8, 1e8 + 3),
        (sp.pi / 2 - sp.atan(x), 1e15, 1e17),
        (sp.besselj(0, x) - 1, 0, 1e-9),
        (sp.Piecewise((1, sp.exp(x) > 1 + x), (2, True)), 0, 1e-9),
        (sp.sign(1 - sp.cos(x)), 0, 1e-9),
    ],
    ids=lambda given: str(given)[:20],
)
def test_each_row_keeps_its_digits(expression, lower, upper):
    column, reference = uniform(lower, upper, 30), sp.lambdify(x, expression, "mpmath")
    with mpmath.workdps(400):
        expected = [float(reference(mpmath.mpf(str(value)))) for value in column]
    signs, logs = accurate_in_logs(expression, {x: column})
    np.testing.assert_allclose(accurate(expression, {x: column}), expected, rtol=1e-9)
    np.testing.assert_allclose(signs * np.exp(logs), expected, rtol=1e-9)


def test_a_mean_and_its_error_are_those_of_the_right_values():
    column = uniform(0.5, 1)
    found = mean("lowergamma(20, x)", column)
    expected = special.gammainc(20, column).mean() * special.gamma(20)
    assert float(found) == pytest.approx(expected, rel=1e-9)
    stable = mean("x**20*exp(-x)*hyper([1], [21], x)/20", column)
    assert found.interval(rng=0) == pytest.approx(stable.interval(rng=0), rel=1e-9)


def test_a_likelihood_that_cancels():
    column = uniform(0.5, 1)
    expected = np.average(column, weights=special.gammainc(20, column))
    assert float(mean("x", column, likelihood="lowergamma(20, x)")) == pytest.approx(expected)


def test_one_row_that_decides_the_mean():
    column = uniform(1, 2, 100_000)
    column[12_345] = 2e-8
    expected = np.mean(1 / (2 * np.sin(column / 2) ** 2))
    assert float(mean("1/(1 - cos(x))", column)) == pytest.approx(expected, rel=1e-9)


def test_a_condition_that_cancels_on_many_rows():
    step = sp.Piecewise((1, sp.expand((x - 1) ** 10) > 0), (0, True))
    assert accurate(step, {x: uniform(0, 2, 100_000)}).all()


def test_rounding_does_not_decide_a_sign():
    power = sp.expand((x - 1) ** 10)
    problem = draws({"x": uniform(0, 2, 100_000)}, {"A": power, "B": 0})
    assert float(problem.prefer("A").probability) == 1


@pytest.mark.parametrize(
    ("expression", "plain"),
    [
        (x * y - x, lambda x, y: x * (y - 1)),
        (sp.Max(x * y, 1) - x * y, lambda x, y: np.maximum(1 - x * y, 0)),
        (1 - 1 / (1 + sp.exp(-100 * x)), lambda x, _: special.expit(-100 * x)),
    ],
    ids=["crossing", "tied", "saturated"],
)
def test_ordinary_differences_on_a_million_draws(expression, plain):
    first, second = np.random.default_rng(0).normal(size=(2, 10**6))
    found = accurate(expression, {x: first, y: second})
    np.testing.assert_allclose(found, plain(first, second), atol=1e-13)


def test_too_many_lost_rows_are_refused_with_advice_that_works():
    column = uniform(0.5, 1, 100_000)
    with pytest.raises(sr.InputError, match=r"cancel.*hyper"):
        float(mean("lowergamma(20, x)", column))
    expected = special.gammainc(20, column).mean() * special.gamma(20)
    assert float(mean("x**20*exp(-x)*hyper([1], [21], x)/20", column)) == pytest.approx(expected)
