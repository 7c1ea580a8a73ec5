"""A named loss is one object, whose declarations must agree with each other."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import linprog

import symrob as sr
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER
from symrob.imprecise.risks.linear import LinearRisk
from symrob.imprecise.risks.losses import NAMED, Absolute, Huber

y, t = sp.symbols("y t", real=True)
LOSSES = NAMED | {"huber": Huber(0.7)}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_the_arms_and_the_scores_are_those_of_the_expression(loss):
    responses = np.array([0.0, 1, 1, 0, 1])
    risk = LinearRisk(loss, [sr.Intervals(responses)], ["m"], np.ones(5))
    f = sp.lambdify((y, t), loss.expression(y, t))
    for m in (-2.2, 0.2, 0.9, 3.1):
        assert risk.at(np.array([m]), MIDDLE) == pytest.approx(f(responses, m).mean(), rel=1e-12)
        falls = (f(responses, m - 1e-6) - f(responses, m + 1e-6)) / 2e-6
        assert loss.scores(responses, np.array(m)) == pytest.approx(falls, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_an_arm_bends_only_where_it_says(loss):
    z, (flat, straight) = np.linspace(-3, 3, 40), loss.curved
    values, slopes, curvatures = loss.arm(z, 0)
    above, below = loss.arm(z + 1e-6, 0), loss.arm(z - 1e-6, 0)
    assert slopes == pytest.approx((above[0] - below[0]) / 2e-6, abs=1e-7)
    assert curvatures == pytest.approx((above[1] - below[1]) / 2e-6, abs=1e-7)
    assert ((values == 0) == (z < flat)).all()
    assert ((curvatures > 0) == ((flat < z) & (z < straight))).all()


class UpperQuartile(Absolute):
    factors = (0.25, -0.75)


@pytest.mark.parametrize("side", [LOWER, UPPER])
def test_unequal_arms_against_a_linear_programme(side):
    rng, count = np.random.default_rng(0), 15
    x = rng.normal(size=count)
    lower = x + rng.normal(size=count)
    upper = lower + rng.random(count)
    columns = [sr.Intervals(lower, upper), sr.Intervals(x)]
    found = LinearRisk(UpperQuartile(), columns, ["a", "b"], np.ones(count)).minimum(side)
    # Each row's loss is at least 0, a quarter of the excess, and three quarters of the shortfall.
    low, high = (lower, upper) if side == UPPER else (upper, lower)
    design, each = np.c_[np.ones(count), x], -np.eye(count)
    right = linprog(
        np.r_[0, 0, np.full(count, 1 / count)],
        np.block([[0.25 * design, each], [-0.75 * design, each]]),
        np.r_[0.25 * low, -0.75 * high],
        bounds=[(None, None)] * 2 + [(0, None)] * count,
    )
    assert found.value == pytest.approx(right.fun, rel=1e-8)


def test_a_slope_never_takes_the_intercepts_name():
    with pytest.raises(sr.InputError, match="its own intercept"):
        sr.svr([1, 3, 5], {"intercept": [0, 1, 2]}, "linear", "minimax")


def test_fits_survive_pickling():
    data, m = sr.Intervals([0, 1, 2, 4], [1, 2, 4, 5]), sp.Symbol("m")
    fits = [
        sr.regress(data, range(4), "huber", "minimax"),
        sr.svr(data, range(4), "rbf", "minimin"),
        sr.lir(data, range(4)),
        sr.min_distance({"a": m, "b": 1 - m}, {"a": 3, "b": 1}, m, (0, 1), rule="minimax"),
    ]
    for fit in fits:
        assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()
