"""An expansion's error term covers the function from its start on, even if it is very short."""

import mpmath as mp
import pytest
import sympy as sp
from calculus.ball.enclosing import as_mpf, end, holds, in_mpmath, oo, precision, smooth, x
from flint import arb, fmpq
from sympy import Rational as R
from sympy import atan, cos, exp, log, pi, sin, sqrt

from symrob.calculus.ball import ends
from symrob.calculus.ball.expansion import End, expand
from symrob.calculus.ball.germs import LOG_Y, Scale
from symrob.calculus.proof import Unproved

FAR, ORIGIN = End(oo, fmpq(1), -1), End(fmpq(0), fmpq(1), 1)
Y = Scale(power=1)


def scale_at(scale, y):
    exponent = sum((scale_at(inner, y) * c for inner, c in scale.growth), arb(0))
    return exponent.exp() * y ** arb(scale.power) * y.log() ** arb(scale.logs)


def germ_at(germ, y):
    total = sum((scale_at(scale, y) * poly(1 / y) for scale, poly in germ.parts), arb(0))
    return total + scale_at(germ.error[0], y) * germ.error[1] if germ.error else total


GERMS = [
    (x**5 - 3 * x**3 + 7 * x - 20, FAR),
    (1 / (x - 3), FAR),
    (sqrt(1 + x**2) - x, FAR),
    (exp(3 / x), FAR),
    (log(1 + x) / (x - 2), FAR),
    (1 + exp(-x / 4) + exp(-x / 2) + 5 * exp(-x), FAR),
    (1 + sqrt(x) + log(x) + x ** R(1, 3), FAR),
    (1 / (1 + x * exp(-x / 2)), FAR),
    ((2 + sin(x)) * exp(-x), FAR),
    (sin(x) * cos(2 * x) / x, FAR),
    (exp(sin(x)), FAR),
    (atan(x), FAR),
    (sp.erfc(x / 4), FAR),
    (sp.loggamma(x), FAR),
    (sp.loggamma(x + R(1, 2)) / x, FAR),
    (sin(3 * x) / x, ORIGIN),
    (x**x, ORIGIN),
    (exp(-1 / x) / (1 - 2 * x), ORIGIN),
    (sp.loggamma(x), ORIGIN),
]


@pytest.mark.parametrize("expression, towards", GERMS, ids=lambda given: str(given)[:30])
def test_a_germ_encloses_its_function(expression, towards):
    with precision(200) as unproved:
        lower, upper = (4, oo) if towards is FAR else (0, "1/4")
        f, truth = smooth(expression, lower, upper), in_mpmath(expression)
        for length in (2, 3, 6):
            germ = expand(f, towards, arb(16), length)
            scale, ball = germ.envelope
            for y in map(arb, (16, 17, 20, 33, 1000)):
                value = truth(as_mpf(y) if towards is FAR else 1 / as_mpf(y))
                assert holds(germ_at(germ, y), value), (length, y)
                assert holds(scale_at(scale, y) * ball, value), (length, y)
    assert not unproved


@pytest.mark.parametrize("expression", [exp(x**2) * sp.erfc(x), sp.loggamma(x)], ids=str)
@pytest.mark.parametrize("order", [0, 1])
def test_a_divergent_series_keeps_its_remainder(expression, order):
    """So close in, the terms that are left out are larger than those that are kept."""
    with precision(200):
        f, truth = smooth(expression.subs(x, x / 8), 1), expression.subs(x, x / 8).diff(x, order)
        for length in (2, 3, 4, 5, 8):
            germ = expand(f.derivative if order else f, FAR, arb(4), length)
            assert all(holds(germ_at(germ, arb(y)), truth.subs(x, y)) for y in (4, 8, 64))


@pytest.mark.parametrize(
    "scale",
    [
        Scale(power=-2),
        Scale(power=fmpq(-1, 4), logs=2),
        Scale(((Y, fmpq(-1, 4)),), power=3),
        Scale(((Y, fmpq(-1, 4)),), logs=5),
        Scale(((Y, fmpq(-1, 4)),), power=-1),
        Scale(((Y * Y, -1), (Y, 30))),
        Scale(((LOG_Y * LOG_Y, -1),), power=5),
    ],
)
def test_the_supremum_of_a_scale(scale):
    with precision(64):
        for start in map(arb, (4, 64, 4096)):
            bound = scale.supremum(start)
            assert not any(scale_at(scale, start * 1.25**k) > bound for k in range(50))
        assert bound.is_finite()


@pytest.mark.parametrize(
    "integrand, towards, beyond",
    [
        (1 / (1 + x**2), FAR, mp.acot),
        (exp(-x), FAR, lambda a: mp.exp(-a)),
        ((x + 9999) * exp(-x), FAR, lambda a: (a + 10000) * mp.exp(-a)),
        (
            sin(x) / x**2 + 10**60 * exp(-x),
            FAR,
            lambda a: mp.sinc(a) - mp.ci(a) + 10**60 / mp.exp(a),
        ),
        (exp(-sqrt(x)), FAR, lambda a: 2 * (1 + mp.sqrt(a)) * mp.exp(-mp.sqrt(a))),
        (log(x) / x**2, FAR, lambda a: (1 + mp.log(a)) / a),
        (cos(x) / x**2, FAR, lambda a: mp.cos(a) / a + mp.si(a) - mp.pi / 2),
        (exp(x) / sqrt(x), ORIGIN, lambda a: mp.sqrt(mp.pi) * mp.erfi(mp.sqrt(a))),
    ],
    ids=lambda given: str(given)[:20] if isinstance(given, sp.Expr) else "",
)
def test_the_integral_beyond_a_point(integrand, towards, beyond):
    with precision(100) as unproved:
        tail = ends.tail(smooth(integrand, 0), towards)
        for y in (tail.start, 4 * tail.start, 1024 * tail.start, tail.start):
            assert holds(tail.beyond(y), beyond(as_mpf(towards.position(y))))
    assert not unproved


@pytest.mark.parametrize(
    "expression, last_root",
    [(x - 1000 * log(x), 9118), (sqrt(x) - 50 + sin(x), 2595), (exp(x / 8) - x**20, 1124)],
    ids=str,
)
def test_a_sign_settles_only_past_the_last_root(expression, last_root):
    assert min(expression.subs(x, last_root - k) for k in range(7)) < 0
    with precision(64) as unproved:
        sign, start = ends.settled_sign(smooth(expression, 1), FAR)
    assert sign == 1 and start > last_root and not unproved


@pytest.mark.parametrize(
    "expression, towards, truth",
    [
        (x * log(1 + 3 / x), FAR, 3),
        (sqrt(x**2 + x) - x, FAR, R(1, 2)),
        (atan(x), FAR, pi / 2),
        (x * exp(x**2) * sp.erfc(x), FAR, 1 / sqrt(pi)),
        ((1 - cos(x)) / x**2, ORIGIN, R(1, 2)),
        (x * log(x), ORIGIN, 0),
    ],
    ids=lambda given: str(given)[:20],
)
def test_a_limit_is_enclosed(expression, towards, truth):
    with precision(64) as unproved:
        assert holds(ends.limit(smooth(expression, 0), towards), truth)
    assert not unproved


@pytest.mark.parametrize(
    "expression, lower, upper",
    [
        (sin(64 * pi * x), 0, 2),
        (3 + sin(x), 4, oo),
        ((3 + sin(x)) / x, 4, oo),
        (sin(1 / x), 0, 0.25),
    ],
    ids=str,
)
def test_bounds_on_an_oscillating_function(expression, lower, upper):
    with precision(64):
        least, most = ends.bounds_on(smooth(expression, lower, upper), end(lower), end(upper))
        places = mp.linspace(lower + 0.001, min(upper, 50), 200)
        assert all(least <= arb(value) <= most for value in map(in_mpmath(expression), places))
        assert least > -5 and most < 5


def test_a_remembered_tail_is_no_more_proved_than_it_was():
    with precision(64):
        f = smooth(x**-pi, 0)
    for _ in ("afresh", "remembered"):
        with precision(64) as unproved:
            ends.tail(f, FAR)
        assert unproved == {Unproved.ROUNDED_EXPONENT}


def test_what_is_read_from_samples_or_rounded_is_not_proved():
    with precision(64) as unproved:
        assert ends.limit(smooth(sp.besselk(0, x), 0), FAR) == 0
    assert unproved == {Unproved.SAMPLED_END}
    with precision(64) as unproved:
        assert ends.limit(smooth(x**-pi, 0), FAR) == 0
    assert unproved == {Unproved.ROUNDED_EXPONENT}
