"""What the gate lets into a model, and what it refuses by name."""

from decimal import Decimal
from fractions import Fraction

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from sympy import Rational as R
from sympy import stats

import symrob as sr

t, x, y = sp.symbols("theta x y", real=True)
plain = sp.Symbol("theta")


def mean(utility, lower=1, upper=2):
    return sr.Problem({"a": utility}, 1, state=t, domain=(lower, upper)).expected_utility("a")


@pytest.mark.parametrize(
    "utility, function, cuts",
    [
        (sp.log(t, 10, evaluate=False), mp.log10, [1, 2]),
        (sp.LambertW(t / 10, -1), lambda t: mp.lambertw(t / 10, -1).real, [-3, -1]),
        (sp.atan2(1, t), lambda t: mp.atan2(1, t), [-1, 2]),
        (sp.atan2(t, -1), lambda t: mp.atan2(t, -1), [-1, 0, 2]),
        (abs(sp.exp(1 / plain)), lambda t: mp.exp(1 / t), [1, 2]),
        (sp.Derivative(abs(plain), plain), mp.sign, [-1, 0, 3]),
        (sp.binomial(t, 3), lambda t: t * (t - 1) * (t - 2) / 6, [-3, 4]),
        (sp.Piecewise((t, sp.Xor(t > 1, t > 2)), (0, True)), lambda t: t * (1 < t < 2), range(4)),
        (t * np.float32(1000.001), lambda t: t * 1000.001, [1, 2]),
        (t * sp.pi.evalf(3000), lambda t: t * mp.pi, [1, 2]),
    ],
    ids=lambda given: str(given)[:20] if isinstance(given, sp.Expr) else "",
)
def test_a_mean_against_quadrature(utility, function, cuts):
    right = mp.quad(function, list(cuts)) / (cuts[-1] - cuts[0])
    assert float(mean(utility, cuts[0], cuts[-1])) == pytest.approx(float(right), rel=1e-12)


@pytest.mark.parametrize(
    "utility", [sp.LambertW(t, -1), sp.betainc(2, 2.5, 0, t), sp.erfinv(t), sp.besselk(0, 1.5 - t)]
)
def test_a_special_function_has_no_mean_where_it_is_not_real(utility):
    with pytest.raises(sr.InputError, match="not a real number"):
        float(mean(utility))


class gamma(sp.Function):
    """Not SymPy's function of the same name."""


@pytest.mark.parametrize(
    "utility, cause",
    [
        (sp.im(sp.asin(t)), "may not be real"),
        (sp.sin(sp.re(sp.asin(t))), "may not be real"),
        (t * stats.Normal("X", 0, 1), "random variable X"),
        (sp.IndexedBase("A")[1] * t, "Indexed"),
        (t + sp.O(t**2), "Order"),
        (sp.fibonacci(t), "fibonacci"),
        (gamma(t), "cannot evaluate gamma"),
        (sp.Piecewise((1, x), (0, True)), "condition x"),
        (sp.Piecewise((1, sp.Q.positive(t)), (0, True)), "condition Q.positive"),
        (t * sp.pi.evalf(5000), "4,000 digits"),
        (Decimal("NaN"), "nan"),
        (sp.Float("1e100000"), "digits"),
    ],
)
def test_refusals_name_the_cause(utility, cause):
    with pytest.raises(sr.InputError, match=cause):
        mean(utility)


@pytest.mark.parametrize(
    "observations, count, total",
    [
        (np.array([1000.001, 1000.002, 1000.003], "float32"), 3, R("3000.006")),
        (pd.Series([1000.001, 1000.002], dtype="float32"), 2, R("2000.003")),
        ([0.1, 0.1, R(1, 10), Fraction(1, 10), Decimal("0.1")], 5, R(1, 2)),
        (np.array([200, 100], "uint8"), 2, 300),
        (np.array([True, False]), 2, 1),
        (np.array(3.0), 1, 3),
        ([], 0, 0),
    ],
)
def test_every_observation_counts(observations, count, total):
    assert sr.likelihood(t * sp.exp(-t * x), {x: observations}) == t**count * sp.exp(-total * t)


def test_observations_pair_by_their_index():
    columns = {x: pd.Series([1, 2]), y: pd.Series([5, 3], index=[1, 0])}
    assert sr.likelihood(sp.exp(t * x * y), columns) == sp.exp(13 * t)


@pytest.mark.parametrize(
    "observations, cause",
    [
        (np.ma.array([1, -999], mask=[0, 1]), "missing in row 1"),
        ([1, None], "missing in row 1"),
        ({1: 5}, "dictionary"),
        (pd.DataFrame({1: [5]}), "one column"),
        ([[1, 2]], "one column"),
        ([1, -3], "not a real number"),
    ],
)
def test_bad_observations(observations, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.likelihood(sp.exp(-((sp.log(x) - t) ** 2)), {x: observations})
