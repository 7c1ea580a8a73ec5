"""Nested integrals in doubles, against closed forms."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from symrob.calculus.box.cubature.nested import integrals
from symrob.calculus.box.shapes import indicator as where
from symrob.errors import InputError

x, y, z = sp.symbols("x y z", real=True)
R = sp.Rational
LINE, HALF, UNIT = (-math.inf, math.inf), (0, math.inf), (0, 1)


def normal(v, mean=0, sd=1):
    return sp.exp(-((v - mean) ** 2) / (2 * sp.S(sd) ** 2)) / (sd * sp.sqrt(2 * sp.pi))


def cauchy(v):
    return 1 / (sp.pi * (1 + v**2))


def integral(f, *limits, tolerance=1e-11):
    found = integrals(f, dict(zip((x, y, z), limits, strict=False)), {}, tolerance)
    return [float(part[0] * np.exp(found.logs[0])) for part in found[:2]]


ROUND = normal(x) * normal(y)
KNOWN = {
    "ridge": (
        normal(x) * normal(y, x, R(1, 1000)) * where(x + y > 1),
        special.ndtr(-1 / math.sqrt(4 + 1e-6)),
    ),
    "funnel": (normal(y, 0, 3) * normal(x, 0, sp.exp(y / 2)) * x**2, math.exp(4.5)),
    "heavy tails": (cauchy(x) * cauchy(y - x) * where(y > 1), 0.5 - math.atan(0.5) / math.pi),
    "far spike": ((ROUND + normal(x, 50, R(1, 100)) * normal(y, -7, R(1, 100))) * y, -7),
    "far apart": (normal(x, 1000, R(1, 10)) * normal(y, 0, 10**9), 1),
    "wide beside light": (normal(x) * cauchy(y / 10**5 - x) / 10**5, 1),
    "far tail": (ROUND * where(x + y > 30), special.ndtr(-30 / math.sqrt(2))),
    "tiny disc": (
        ROUND * where((x - R(7, 10)) ** 2 + (y - R(1, 3)) ** 2 < R(1, 10**6)),
        stats.ncx2.cdf(1e-6, 2, 0.49 + 1 / 9),
    ),
    "narrow band": (ROUND * where(abs(x - y) < R(1, 1000)), special.erf(5e-4)),
    "ratio": (ROUND * where(x / y > 1), 0.25),
    "kinks": (ROUND * sp.Max(x, y, 0), (1 + math.sqrt(2)) / (2 * math.sqrt(math.pi))),
    "steep notch": (  # by the first two terms of its series
        ROUND * sp.tanh(1000 * (x - y)) ** 2,
        1 - 1e-3 / math.sqrt(math.pi) * (1 - math.pi**2 / 48e6),
    ),
    "slow tail": ((1 + x + y) ** R(-5, 2), 4 / 3, HALF, HALF),
    "poles at edges": (
        where(x < y) / sp.sqrt(x * (1 - x) * y * (1 - y)),
        math.pi**2 / 2,
        UNIT,
        UNIT,
    ),
    "pole inside": (1 / sp.sqrt(abs(x - y)), 8 / 3, UNIT, UNIT),
    "simplex": (where(x + y < 1) / sp.sqrt(x * y * (1 - x - y)), 2 * math.pi, UNIT, UNIT),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_error_is_small_and_honest(name):
    f, right, *limits = KNOWN[name]
    value, error = integral(f, *(limits or (LINE, LINE)))
    assert abs(value - right) <= error + 1e-13 * abs(right)
    assert error < 1e-10 * abs(right)


def test_a_ball_in_three_unknowns():
    f = ROUND * normal(z) * where(x**2 + y**2 + z**2 < 2)
    value, _ = integral(f, LINE, LINE, LINE, tolerance=1e-10)
    assert value == pytest.approx(stats.chi2.cdf(2, 3), rel=1e-10)


@pytest.mark.parametrize(
    "f",
    [
        cauchy(x) * normal(y - x) * y,
        normal(x, 1) * normal(y, 30) * x / y,
        ROUND / (x - y),
        ROUND / (x**2 + y**2),
        normal(x - y),
    ],
)
def test_divergence(f):
    assert integrals(f, {x: LINE, y: LINE}, {}).logs[0] == math.inf


def test_each_row_has_its_own_scale():
    scales = np.array([1e-9, 1.0, 1e12])
    found = integrals(sp.exp(-abs(x - 3 * y) / y - 5000), {x: LINE}, {y: scales})
    assert found.logs == pytest.approx(np.log(2 * scales) - 5000, abs=1e-10)


def test_an_undefined_part():
    with pytest.raises(InputError, match="not a real number at x = "):
        integral(ROUND * sp.log(x + y), LINE, LINE)
