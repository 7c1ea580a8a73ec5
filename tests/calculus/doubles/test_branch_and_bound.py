"""The zones that are left hold the greatest mean, and little else."""

import numpy as np
import pytest
import sympy as sp

from symrob.calculus.ball.route import BallRoute
from symrob.calculus.doubles.branch_and_bound import WeightedBoxes, WeightedMean
from symrob.calculus.doubles.expressions.intervals import Enclosure

x, c = sp.symbols("x c", real=True)


def maximum(utility, points, whole=False):
    weighted = WeightedBoxes({x: Enclosure.at(points)}, np.full(len(points), 1 / len(points)))
    mean = WeightedMean(utility, c, weighted)
    # The search keeps to the time limit of the run that it is a part of.
    return BallRoute({}, 80).run(lambda _: mean.locate_maximum(-np.inf, np.inf, whole)).value


@pytest.mark.parametrize("count", [101, 5001])
@pytest.mark.parametrize("utility, best", [(-((x - c) ** 2), np.mean), (-abs(x - c), np.median)])
def test_the_mean_and_the_median(utility, best, count):
    points = np.random.default_rng(0).exponential(size=count)
    (zone,), floor = maximum(utility, points)
    assert zone.lower <= best(points) <= zone.upper < zone.lower + 1e-3
    assert floor <= sp.lambdify((x, c), utility)(points, best(points)).mean() <= zone.ceiling


def test_a_narrow_peak_far_from_a_wide_one():
    utility = sp.exp(-((c - x) ** 2)) + 2 * sp.exp(-(10**6) * (c - 4321) ** 2)
    (zone,), _ = maximum(utility, np.array([0.0, 1.0]))
    assert 4320.999 < zone.lower <= 4321 <= zone.upper < 4321.001


def test_integers_that_tie():
    (zone,), _ = maximum(-((x - c) ** 2), np.array([2.0, 5.0]), whole=True)
    assert (zone.lower, zone.upper) == (3, 4)
