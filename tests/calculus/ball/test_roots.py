"""No root is missed, each lies in its ball, and the signs between them are right."""

from itertools import pairwise

import mpmath as mp
import pytest
import sympy as sp
from calculus.ball.enclosing import end, holds, in_mpmath, is_tight, oo, precision, smooth, x
from flint import arb, fmpq
from sympy import Rational as R
from sympy import cos, exp, log, sin

from symrob.calculus.ball import subdivision
from symrob.calculus.ball.roots import stretches
from symrob.calculus.ball.subdivision import isolate
from symrob.calculus.proof import Unproved

# The function, its interval, and each of its roots to a few digits.
ROOTS = {
    "quadratic": (x**2 - 10**6 * x + 1, -oo, oo, [1e-6, 1e6]),
    "quintic": (x**5 - 4 * x + 2, -oo, oo, [-1.5185, 0.5085, 1.2436]),
    "two terms": (x * exp(-x) - R(1, 4), -oo, oo, [0.3574, 2.1533]),
    "by logarithms": (exp(-x) * sp.atan(x) - R(1, 10), 0, oo, [0.1124, 2.4735]),
    "close pair": (exp(x) + exp(-x) - 2 - R(1, 10**6), -oo, oo, [-0.001, 0.001]),
    "far out": (log(x) + 1 / x - x ** R(1, 5), 2, oo, [332106]),
    "wave": (sin(5 * x) - x / 2, -1, 2, [-0.5705, 0, 0.5705, 1.4136, 1.6842]),
    "denominators": (1 / (1 - exp(x)) + 1 / (1 + x**2) + R(1, 2), 0, oo, [0.6]),
    "flat at the centre": (x**6 * (2 + cos(x)) - R(1, 100), -1, 1, [-0.388, 0.388]),
    "narrow bump": (
        2 * exp(-(10**4) * (x - R(1, 3)) ** 2) - 1 - exp(x - 9),
        -oo,
        oo,
        [0.325, 0.3417],
    ),
    "two small terms together": (
        1 - R(3, 5) * exp(-(x**2)) - R(3, 5) * exp(-2 * x**2),
        -oo,
        oo,
        [-0.35, 0.35],
    ),
    "exponent with a high power": (exp(1 - 10**5 * x**8) + exp(x - 9) - 2, -1, 1, [-0.2, 0.2]),
}


def true_roots(expression, guesses):
    return [mp.findroot(in_mpmath(expression), (g, g * 1.0001 + 1e-9)) for g in guesses]


@pytest.mark.parametrize("bits", [50, 200])
@pytest.mark.parametrize("name", ROOTS)
def test_every_root_is_enclosed(name, bits):
    expression, lower, upper, guesses = ROOTS[name]
    with precision(bits) as unproved:
        found = stretches(smooth(expression, lower, upper), end(lower), end(upper))
        truths = true_roots(expression, guesses)
        for stretch, truth in zip(found[:-1], truths, strict=True):
            assert holds(stretch.upper, truth)
            assert abs(truth) < 0.01 or is_tight(stretch.upper, bits)
        edges = [max(lower, truths[0] - 1), *truths, min(upper, truths[-1] + 1)]
        signs = [mp.sign(in_mpmath(expression)((a + b) / 2)) for a, b in pairwise(edges)]
        assert [stretch.sign for stretch in found] == signs
    assert not unproved


@pytest.mark.parametrize("order, power", [(1, 1), (1, 3), (2, 1)])
def test_the_derivatives_of_the_scaled_error_function_alternate_in_sign(order, power):
    scaled = exp(x**2) * sp.erfc(x)
    offset = -R((-1) ** order, 2)
    with precision(64):
        f = smooth(scaled, 0)
        for _ in range(order):
            f = f.derivative
        below, above = stretches(f**power + smooth(offset), end(0), end(3))
        assert (below.sign, above.sign) == ((-1) ** order, -((-1) ** order))
        assert holds(below.upper, *true_roots(scaled.diff(x, order) ** power + offset, [0.3]))


def test_a_tiny_term_makes_roots_where_the_large_one_nearly_vanishes():
    expression = x**2 + R(1, 2**70) - exp(x) / 2**50
    with precision(120) as unproved:
        found = isolate(smooth(expression), end(-1), end(2))
        for root, truth in zip(found, true_roots(expression, [-3e-8, 3e-8]), strict=True):
            assert holds(root, truth)
    assert not unproved


@pytest.mark.parametrize(
    "expression, lower",
    [(x + 1 - R(2, 5) * exp(-(x**2)), "-9/10"), (x - R(2, 5) * cos(20 * x) * exp(-(x**2)), -1)],
    ids=["value", "slope"],
)
def test_terms_that_are_set_aside_as_tiny_still_count(expression, lower, monkeypatch):
    monkeypatch.setattr(subdivision, "_NEGLIGIBLE", arb(0.5))
    with precision(64):
        found = isolate(smooth(expression), end(lower), end(3))
        values = map(in_mpmath(expression), mp.linspace(-0.9, 3, 200))
        assert len(found) == sum(a * b < 0 for a, b in pairwise(values)) > 0


def test_a_rational_root_is_exact():
    with precision(53):
        found = stretches(smooth((3 * x - 1) ** 2 * exp(-x)), -oo, oo)
    assert found == [(-oo, fmpq(1, 3), 1), (fmpq(1, 3), oo, 1)]


def test_a_root_that_is_only_touched_is_not_proved():
    with precision(53) as unproved:
        found = isolate(smooth(1 + cos(x)), end(2), end(4))
        assert [float(root) for root in found] == pytest.approx([float(mp.pi)])
    assert unproved == {Unproved.SAMPLED_SIGNS, Unproved.TIE}


def test_endless_roots_are_followed_only_so_far_and_not_proved():
    with precision(53) as unproved:
        *found, rest = stretches(smooth(sin(x)), end(1), oo)
        assert all(holds(stretch.upper, k * mp.pi) for k, stretch in enumerate(found[:-1], 1))
    assert len(found) > 5 and rest.sign is None
    assert Unproved.ENDLESS_OSCILLATION in unproved
