"""Roots and integrals of many functions at once, against their closed forms."""

import numpy as np
import pytest

from symrob.calculus.doubles.elementwise import integrals, rising_root, sign_changes


def test_roots_between_ends_that_may_be_infinite():
    cubes = np.array([8, -27, 0.001, 1e6])
    lower, upper = np.array([[0, 5], [-np.inf, 0], [-np.inf, np.inf], [1, np.inf]]).T
    with np.errstate(invalid="ignore"):
        found = rising_root(lambda x, rows: x**3 - cubes[rows], lower, upper)
    assert found == pytest.approx([2, -3, 0.1, 100], rel=1e-11)


def test_functions_with_different_numbers_of_roots():
    squares, edges = np.array([4, 100, -1]), np.tile([-5, 0, np.inf], (3, 1))
    signs, roots = sign_changes(lambda x, rows: x**2 - squares[rows], edges)
    assert signs.tolist() == [1, -1, 1]
    np.testing.assert_allclose(roots, [[-2, 2], [10, np.nan], [np.nan, np.nan]], rtol=1e-12)


def test_an_integral_that_diverges_is_nan():
    powers, edges = np.array([2, 3.5, 1]), np.tile([1, 2, np.inf], (3, 1))
    found = integrals(lambda x, rows: x ** -powers[rows], edges)
    assert found == pytest.approx([1, 0.4, np.nan], rel=1e-10, nan_ok=True)
