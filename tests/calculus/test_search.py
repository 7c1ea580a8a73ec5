"""The search for minima in doubles, on functions whose minima are known by hand."""

from functools import partial

import numpy as np
import pytest

from symrob.calculus.doubles.search import (
    SimplexBudget,
    Trials,
    maximise_in_boxes,
    polish,
    typical_steps,
)


def everywhere(count):
    return np.tile([-np.inf, np.inf], (count, 1))


def on_line(f, start, limits=(-np.inf, np.inf)):
    return polish(lambda x: f(x[0]), np.array([start]), np.array([0.1]), np.array([limits]))


def test_a_narrow_well_beats_a_wide_one_that_the_scan_prefers():
    f = lambda x: min((x[0] - 2) ** 2 / 100, 4.5 * abs(x[0] + 3.24) - 1)
    points = np.linspace(-5, 5, 21)[:, None]
    trials = Trials(points, typical_steps(points), everywhere(1))
    values = np.array([f(x) for x in points])
    starts = trials.most_promising(values, 5)
    assert starts.tolist() == [[2], [-3]]
    deep, shallow = trials.local_minima(f, starts)
    assert (*deep.point, deep.value) == pytest.approx((-3.24, -1), abs=1e-10)
    assert shallow.point == pytest.approx([2])


def test_a_distant_kink_is_placed_to_twelve_digits():
    assert on_line(lambda x: abs(x - 1000 * np.pi), 0).point == pytest.approx([1000 * np.pi], 1e-12)


def test_a_minimum_at_a_limit_is_the_limit_itself():
    assert on_line(lambda x: x, 0.5, (0, 1)).point.tolist() == [0]
    corner = polish(np.sum, np.ones(2), np.full(2, 0.3), np.array([[-1.0, 1], [0, 1]]))
    assert corner.point.tolist() == [-1, 0]


def test_infinite_values_act_as_a_wall():
    found = on_line(lambda x: x - np.log(x) if x > 0 else np.inf, 30)
    assert (*found.point, found.value) == pytest.approx((1, 1))


def test_further_passes_free_a_simplex_that_stalls_at_a_kink():
    f = lambda x: np.abs(x - np.arange(5)).sum()
    search = partial(polish, f, np.full(5, 9.0), np.ones(5) / 50, everywhere(5))
    once, again = search(SimplexBudget(1, 600)), search(SimplexBudget(8, 600))
    assert again.value < 1e-9 < once.value


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_unit_does_not_matter(unit):
    f = lambda x: (x[0] / unit - 1) ** 2 + 100 * (x[1] - (x[0] / unit) ** 2) ** 2
    points = np.random.default_rng(0).normal(size=(50, 2)) * [unit, 1]
    trials = Trials(points, typical_steps(points), everywhere(2))
    starts = trials.most_promising(np.array([f(x) for x in points]), 1)
    assert trials.local_minima(f, starts)[0].point / [unit, 1] == pytest.approx([1, 1])


def test_each_box_gets_its_own_nearest_point():
    lower = np.random.default_rng(0).normal(size=(3, 40))
    boxes = [(ends, ends + 1) for ends in lower]
    score = lambda x: -((x[0] - 0.3) ** 2) - (x[2] + 0.2) ** 2 + 0 * x[1]
    first, held, last = maximise_in_boxes(score, boxes, [0, 2], rounds=7)
    assert first == pytest.approx(np.clip(0.3, *boxes[0]), abs=1e-5)
    assert last == pytest.approx(np.clip(-0.2, *boxes[2]), abs=1e-5)
    assert held == pytest.approx(lower[1] + 0.5)
