"""The ball of an integral holds its true value."""

import mpmath as mp
import pytest
import sympy as sp
from calculus.ball.enclosing import as_mpf, end, holds, is_tight, oo, precision, smooth, x
from flint import arb, fmpq
from sympy import Rational as R
from sympy import atan, exp, log, pi, sqrt

from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.forms import BallForms
from symrob.calculus.ball.quadrature import Antiderivative, EndPiece
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError

INTEGRALS = {
    "peak": (1 / (1 + 10**4 * x**2), -1, 2, (atan(200) + atan(100)) / 100),
    "normal": (exp(-(x**2) / 2), -oo, oo, sqrt(2 * pi)),
    "distant normal": (exp(-((x - 1000) ** 2)), -oo, oo, sqrt(pi)),
    "antiderivative": (x**3 * exp(-2 * x), 0, oo, R(3, 8)),
    "power tail": (1 / (1 + x**2), 0, oo, pi / 2),
    "slow tail": (x ** R(-1, 10) / (1 + x), 0, oo, pi / sp.sin(pi / 10)),
    "logarithmic tail": (1 / (x * log(x) ** 2), 2, oo, 1 / log(2)),
    "singular ends": (1 / sqrt(x * (1 - x)), 0, 1, pi),
    "logarithmic end": (log(x) / (1 + x), 0, 1, -(pi**2) / 12),
    "high powers": (x**40 * (1 - x) ** 60, 0, 1, sp.beta(41, 61)),
    "gumbel": (exp(-x - exp(-x)), -oo, oo, 1),
    "damped wave": (exp(-x) * sp.cos(3 * x), 0, oo, R(1, 10)),
    "error function": (sp.erfc(x), 0, oo, 1 / sqrt(pi)),
    # These have branch points close to the path, which the rule's ellipses must keep clear of.
    "root": (sqrt(x**2 + R(1, 100)), -1, 1, sqrt(101) / 10 + sp.asinh(10) / 100),
    "logarithm": (log(x**2 + R(1, 100)), -1, 1, 2 * log(R(101, 100)) - 4 + 2 * atan(10) / 5),
    "arctangent": (atan(10 * x), -1, 2, 2 * atan(20) - atan(10) - log(R(401, 101)) / 20),
}


@pytest.mark.parametrize("bits", [40, 150])
@pytest.mark.parametrize("name", INTEGRALS)
def test_an_integral_is_enclosed(name, bits):
    integrand, lower, upper, truth = INTEGRALS[name]
    with precision(bits) as unproved:
        found = Antiderivative(smooth(integrand, lower, upper)).between(end(lower), end(upper))
        assert holds(found, truth)
        assert isinstance(found, fmpq) or is_tight(found, bits)
    assert not unproved


def test_integrals_that_start_from_earlier_ones():
    with precision(50):
        antiderivative = Antiderivative(smooth(exp(-(x**2))))
        for lower, upper in [(-oo, oo), (-oo, 1), ("1/2", oo), (-1, "3/4"), (6, oo), (-9, -8)]:
            found = antiderivative.between(end(lower), end(upper))
            assert holds(found, sqrt(pi) / 2 * (sp.erfc(sp.S(lower)) - sp.erfc(sp.S(upper))))
            assert is_tight(found, 50)


def test_an_end_that_is_a_ball_stands_for_each_of_its_points():
    with precision(64):
        antiderivative = Antiderivative(smooth(1 / (1 + x**2)))
        ball = arb(1, 2**-20)
        for _ in ("afresh", "from the earlier knots"):
            upto, onwards = antiderivative.between(end(0), ball), antiderivative.between(ball, oo)
            for point in (1 - R(1, 2**20), 1 + R(1, 2**20)):
                assert holds(upto, atan(point)) and holds(onwards, pi / 2 - atan(point))


@pytest.mark.parametrize("tolerance", [1, 1e-3, 1e-9, 1e-60])
@pytest.mark.parametrize(
    "integrand, beyond",
    [
        (exp(-x) / x, mp.e1),
        (sp.uppergamma(R(1, 4), x), lambda a: mp.gammainc(1.25, a) - a * mp.gammainc(0.25, a)),
        (exp(-sqrt(x)), lambda a: 2 * (1 + mp.sqrt(a)) * mp.exp(-mp.sqrt(a))),
    ],
)
def test_a_tail_that_is_cut_short_is_still_counted(integrand, beyond, tolerance):
    with precision(64):
        piece = EndPiece(smooth(integrand, 1), End(oo, end(1), -1))
        assert holds(piece.integral(arb(tolerance)), beyond(as_mpf(piece.inner)))


def test_an_integrand_that_is_known_only_to_lie_between_two_others():
    with precision(53):
        for high, upper, truth in [
            (exp(-x), 3, 1 - exp(-3)),
            (x ** R(-9, 8), oo, 8 / 4 ** R(1, 8)),
        ]:
            lower = 4 if upper == oo else 0
            either = BallForms().either(smooth(high, lower), smooth(-high, lower))
            found = Antiderivative(either).between(end(lower), end(upper))
            assert holds(found, truth) and holds(found, -truth)


def test_a_tail_with_no_expansion_is_enclosed_but_not_proved():
    with precision(53) as unproved:
        found = Antiderivative(smooth(sp.uppergamma(R(-1, 3), x), 1)).between(end(1), oo)
        third = mp.mpf(-1) / 3
        assert holds(found, mp.gammainc(1 + third, 1) - mp.gammainc(third, 1))
    assert unproved == {Unproved.SAMPLED_END}


@pytest.mark.parametrize(
    "integrand, lower, upper, where",
    [
        (1 / (1 + x), 0, oo, oo),
        (1 / (x * log(x)), 2, oo, oo),
        (x * exp(x / 1000), 0, oo, oo),
        (exp(-x) / (x - 1), 1, 2, 1),
        ((2 + sp.sin(x)) / x, 1, oo, oo),
    ],
    ids=str,
)
def test_divergence_is_found_at_its_end(integrand, lower, upper, where):
    with precision(53), pytest.raises(NotIntegrableError) as raised:
        Antiderivative(smooth(integrand, lower, upper)).between(end(lower), end(upper))
    assert raised.value.point == where
