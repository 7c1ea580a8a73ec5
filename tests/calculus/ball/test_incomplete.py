"""The incomplete gamma and beta functions on balls, against mpmath's quadrature."""

import mpmath as mp
import pytest
import sympy as sp
from flint import acb, arb, fmpq
from sympy import Rational as R

from symrob.calculus.ball.expressions.evaluation import evaluator
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.inputs.functions import Held

x = sp.Symbol("x", real=True)
SPREADS = [-40, -6, -1, 0, 2, 9, 60]  # standard deviations from the mean


def tail(log_density, start, end, spread):
    """The integral from a point to an end of the support, away from the mode."""
    steps = [start + mp.sign(end - start) * spread * (2**k - 1) / 64 for k in range(14)]
    cuts = [t for t in steps if (end - t) * (end - start) > 0] + [end]
    top = log_density(start)
    return abs(mp.quad(lambda t: mp.exp(log_density(t) - top), cuts)) * mp.exp(top)


def assert_close(expression, truth):
    run = BallRoute({}, 100).run(lambda route: number(route, expression))
    assert run.is_proved and run.value.rel_accuracy_bits() > 60
    assert abs(mp.mpf(run.value.mid()) / truth - 1) < 1e-14


@pytest.mark.parametrize("a, b", [(5121, 94881), (R(200_001, 2), R(5, 2)), (R(7, 2), 3000)])
def test_the_smaller_tail_of_a_beta_density(a, b):
    def log_density(t):
        return float(a - 1) * mp.log(t) + float(b - 1) * mp.log(1 - t)

    mean, spread = R(a, a + b), R(f"{float(sp.sqrt(R(a * b, (a + b) ** 3))):.3g}")
    for point in (mean + k * spread for k in SPREADS if 0 < mean + k * spread < 1):
        with mp.workdps(25):
            at = mp.mpf(point.p) / point.q
            truth = tail(log_density, at, int(bool(point > mean)), float(spread))
            ends = (b, a, 0, 1 - point) if point > mean else (a, b, 0, point)
            assert_close(sp.betainc(*ends), truth)


@pytest.mark.parametrize("shape", [R(1, 2), R(7, 2), 400, 100_000])
def test_both_tails_of_a_gamma_density(shape):
    shape, spread = R(shape), int(sp.sqrt(shape)) + 1
    for point in (shape + k * spread for k in SPREADS if shape + k * spread > 0):
        with mp.workdps(25):
            s, at = (mp.mpf(v.p) / v.q for v in (shape, point))
            is_past = bool(point >= shape)
            small = tail(
                lambda t, s=s: (s - 1) * mp.log(t) - t, at, mp.inf if is_past else 0, spread
            )
            upper, lower = (small, mp.gamma(s) - small)[:: 1 if is_past else -1]
            assert_close(sp.uppergamma(Held(shape), point), upper)
            assert_close(sp.lowergamma(Held(shape), point), lower)


@pytest.mark.parametrize(
    "expression, truth",
    [
        (sp.lowergamma(Held(R(15, 2)), 20 * x), lambda z: mp.gammainc(7.5, 0, 20 * z)),
        (sp.betainc(R(9, 2), R(25, 2), 0, x), lambda z: mp.betainc(4.5, 12.5, 0, z)),
    ],
    ids=["gamma", "beta"],
)
def test_bounds_hold_off_the_real_line(expression, truth):
    """Quadrature's remainder rests on them."""

    def check(route):
        for cell in Piecewise.of(route, expression, x, (fmpq(0), fmpq(1))).cells:
            middle = float(cell.lower + cell.upper) / 2
            for radius in (1e-12, 1e-4, 0.03):
                found = evaluator(cell.form, acb)(acb(arb(middle, radius), arb(0, radius)))
                for step in (1 + 1j, 1 - 1j, -1 + 1j, -1):
                    value = truth(middle + 0.9 * radius * step)
                    assert found.is_finite() and found.contains(acb(complex(value)))

    BallRoute({}, 64).run(check)
