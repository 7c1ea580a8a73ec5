"""A function's value on a wide ball, real or complex, holds its value at each point of the ball."""

from itertools import product

import mpmath as mp
import pytest
import sympy as sp
from calculus.ball.enclosing import holds, in_mpmath, precision, smooth, x
from flint import acb, arb
from sympy import Rational as R
from sympy import exp, log, sqrt

from symrob.calculus.ball import long_sums
from symrob.calculus.ball.expressions.evaluation import (
    ceiling,
    evaluator,
    series,
    taylor_form,
    value_at,
)
from symrob.calculus.ball.expressions.transcendental import ERFCX, LOG_ERFC, SOFTPLUS
from symrob.calculus.proof import Unproved

SHARES = (-1, -0.5, 0, 0.5, 1)


def box(centre, radius):
    return acb(arb(centre.real, radius), arb(centre.imag, radius))


def points_of(centre, radius):
    return [mp.mpc(centre + radius * complex(*shares)) for shares in product((-1, 0, 1), repeat=2)]


@pytest.mark.parametrize(
    "expression",
    [
        exp(x**2) * sp.erfc(x),
        sp.loggamma(x),
        sp.besselj(1, 3 * x),
        sp.besseli(2, x),
        sp.besselk(R(1, 3), x),
        sp.lowergamma(R(5, 3), x / 3),
        sp.uppergamma(R(2, 3), x + 1),
        sp.betainc(R(3, 2), R(5, 2), 0, x / 12),
    ],
    ids=str,
)
def test_taylor_coefficients_on_a_real_ball(expression):
    with precision(64) as unproved:
        found = series(smooth(expression, 0, 4), arb(1.5, 0.25), 3)
        for k in range(3):
            truth = in_mpmath(expression.diff(x, k) / sp.factorial(k))
            with mp.workprec(100):
                values = [truth(mp.mpf(1.5 + share / 4)) for share in (-1, 0, 1)]
            assert all(holds(found[k], value) for value in values)
    assert not unproved


@pytest.mark.parametrize(
    "function, truth",
    [
        (SOFTPLUS, lambda z: mp.log(1 + mp.exp(z))),
        (LOG_ERFC, lambda z: mp.log(mp.erfc(z) * mp.exp(z * z)) - z * z),
        (ERFCX, lambda z: mp.erfc(z) * mp.exp(z * z)),
    ],
    ids=["softplus", "log erfc", "erfcx"],
)
def test_the_bounds_that_are_written_by_hand(function, truth):
    with precision(64), mp.workprec(80):
        for centre in (-2, -0.25, 0, 0.5, 3):
            found = function.taylor(arb(centre, 1.25), 1)[0]
            assert all(holds(found, truth(mp.mpf(centre + 1.25 * share))) for share in SHARES)
        for centre, radius in [(0j, 0.25), (-1 + 0j, 0.25), (2.5j, 0.25), (0.5 + 1j, 2**-10)]:
            found = function.continued(box(centre, radius))
            if found.is_finite() or centre != 2.5j:
                assert all(holds(found, truth(z)) for z in points_of(centre, radius))
        found = function.continued(box(3 + 0j, 2.75))
        assert all(holds(found, truth(z)) for z in points_of(3 + 0j, 2.75))


@pytest.mark.parametrize("function", [SOFTPLUS, LOG_ERFC], ids=["softplus", "log erfc"])
def test_a_slope_on_a_ball_that_reaches_far_to_both_sides(function):
    truth = in_mpmath((log(1 + exp(x)) if function is SOFTPLUS else log(sp.erfc(x))).diff(x))
    with precision(64):
        slope = function.taylor(arb(0, 1.25), 2)[1]
        assert not slope.is_finite() or all(holds(slope, truth(mp.mpf(1.25 * s))) for s in SHARES)


@pytest.mark.parametrize(
    "expression, on_the_cut",
    [
        (sqrt(x), -2),
        (x ** R(1, 3), -2),
        (log(x), -2),
        (log(1 + exp(x)), -1 + 3.14j),
        (sp.atan(x), 2j),
        (sp.loggamma(x), -0.5),
        (sp.besseli(R(1, 3), x), -2),
        (sp.lowergamma(R(1, 3), x / 4), -2),
        (sp.betainc(R(1, 3), R(1, 3), 0, x / 2), 4),
    ],
    ids=str,
)
def test_a_box_across_a_branch_cut_has_no_bound(expression, on_the_cut):
    """Quadrature takes a finite value for proof that the function is analytic on the box."""
    with precision(64):
        f = smooth(expression, 0, 1)
        assert not evaluator(f, acb)(box(complex(on_the_cut), 2**-6)).is_finite()
        assert holds(evaluator(f, acb)(acb(0.5, 0.25)), in_mpmath(expression)(mp.mpc(0.5, 0.25)))


@pytest.mark.parametrize(
    "exponent, centre, radius",
    [
        (400 * log(x) - 400 * x + 400, 1 + 0j, 0.125),
        (x**4 - 4 * x**3 + 30 * sp.sin(x), 2 + 0j, 0.5),
    ],
    ids=str,
)
def test_an_exponent_whose_terms_cancel(exponent, centre, radius):
    with precision(64):
        found = evaluator(smooth(exp(exponent, evaluate=False), 0), acb)(box(centre, radius))
        assert all(holds(found, mp.exp(in_mpmath(exponent)(z))) for z in points_of(centre, radius))


def test_softplus_has_no_bound_around_its_branch_point():
    with precision(64):
        assert not SOFTPLUS.continued(box(3.5j, 3.5)).is_finite()


def test_a_derivative_is_not_mistaken_for_its_function_off_the_line():
    with precision(64):
        found = evaluator(smooth(sp.loggamma(x), 0).derivative, acb)(acb(3, 1))
        assert not found.is_finite() or holds(found, mp.digamma(3 + 1j))


def test_a_named_constant_is_enclosed():
    with precision(64):
        (call,) = smooth(sp.EulerGamma).terms[0].factors
        assert holds(call.function.taylor(arb(0), 1)[0], mp.euler)


def test_a_function_from_mpmath_is_not_proved():
    with precision(64) as unproved:
        assert holds(value_at(smooth(sp.Shi(x)), arb(2)), mp.shi(2))
    assert unproved == {Unproved.MPMATH}


def test_a_double_exponential_on_a_long_interval():
    with precision(64):
        bound = ceiling(smooth(x - exp(x)), arb(8, 4))
        assert arb(4) - arb(4).exp() <= bound < 0
        found = evaluator(smooth(exp(x - exp(x))), acb)(acb(arb(8, 4)))
        assert all(holds(found, exp(t - exp(t))) for t in (4, 8, 12))


def test_a_taylor_form_keeps_its_remainder():
    with precision(64):
        f, ball = smooth(exp(x)), arb(0, 1)
        model = taylor_form(series(f, arb(0), 2), series(f, ball, 3), ball.rad())
        assert holds(model[0], sp.E) and holds(model[1], sp.E)


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_long_product_is_enclosed_where_a_series_stands_in_for_it(is_cut_short, monkeypatch):
    if is_cut_short:  # Otherwise the series' remainder is hidden by rounding errors.
        monkeypatch.setattr(long_sums, "SERIES_LIMIT", 5)
        monkeypatch.setattr(long_sums, "_reach", lambda _: 0.4)
    # The two products differ, since equal ones would share their series.
    likelihood = sp.Mul(*(1 / (1 + (x - R(k, 7)) ** 2) for k in range(30 + is_cut_short)))
    truth = in_mpmath(likelihood)
    with precision(100) as unproved:
        f = smooth(likelihood)
        on_complex = evaluator(f, acb)
        assert all(holds(on_complex(acb(arb(50.3, 0.1))), truth(t)) for t in (50.201, 50.399))
        for point in (2 + k / 256 for k in range(40)):
            assert holds(on_complex(acb(point)), truth(mp.mpf(point)))
        for point in (2 + k / 32 for k in range(-8, 9)):
            assert holds(value_at(f, arb(point)), truth(mp.mpf(point)))
            assert holds(on_complex(box(complex(point), 2**-25)), truth(mp.mpf(point)))
    assert not unproved
