import math
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath as mp
import pytest
import reference
import sympy as sp
from reference import close, expected, laplace, problem, quantity, theta

import symrob as sr
from symrob.display.printing import plain

EXACT = sp.S.Half - 1 / sp.E


@pytest.fixture
def margin():
    return laplace().prefer(0, over=1).margin


def test_it_acts_as_a_number(margin):
    assert float(margin) == float(EXACT.evalf(30))
    assert (f"{margin:.4f}", f"{margin:.2e}", f"{margin:.1%}") == ("0.1321", "1.32e-01", "13.2%")
    assert f"{margin:.25f}" == str(EXACT.evalf(25))
    assert 0.13 < margin < sp.Rational(1, 7)
    assert margin == EXACT
    assert margin != EXACT + sp.Rational(1, 10**40)
    assert margin < math.inf
    with mp.workdps(60):
        assert abs(mp.mpf(margin) - (0.5 - 1 / mp.e)) < 1e-59


def test_a_value_below_the_smallest_double():
    tiny = reference.preference("large-sample").margin
    assert f"{tiny:.3e}" == "3.231e-590"
    assert tiny > 0


def test_a_value_that_cannot_be_told_from_zero_is_a_bound():
    hidden = sp.atan(sp.exp(theta)) + sp.atan(sp.exp(-theta)) - sp.pi / 2
    value = problem(hidden, 1, domain=(0, 1)).expected_utility(0)
    assert float(value) == 0
    assert 0 < value.evalf() < 1e-100
    assert "bound" in str(value)


def test_digits_out_of_reach_are_counted():
    value = problem(sp.cos(theta), 1 / (1 + theta**2) ** 2).expected_utility(0)
    with pytest.raises(sr.PrecisionError, match="of 40 digits") as failure:
        value.evalf(40)
    digits = failure.value.digits
    assert digits == 0 or close(value.evalf(digits), (2 / sp.E).evalf(40), digits - 1)


@pytest.mark.parametrize("digits", [0, -1, 2.5, 10**6])
def test_a_bad_number_of_digits(margin, digits):
    with pytest.raises(ValueError, match="digits"):
        margin.evalf(digits)


def test_the_callers_state_is_left_alone(margin):
    with mp.workprec(71), flint.ctx.workprec(23):
        assert close(margin.evalf(40), EXACT.evalf(45), 39)
        assert margin.exact == EXACT
        assert (mp.mp.prec, flint.ctx.prec, flint.ctx.cap) == (71, 23, 10)


def test_threads_at_different_precisions():
    def job(digits):
        return quantity(reference.preference("student"), "prior").evalf(digits)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(job, [25, 60, 30, 90] * 2))
    assert all(close(value, expected("student", "prior"), 23) for value in found)
    assert close(found[1], found[3], 59)


def test_enclosures_are_proved_and_hold_the_reference():
    proved = 0
    for name in reference.CASES:
        keys = ("margin", "utility", "prior")
        found = {key: quantity(reference.preference(name), key).enclosure(15) for key in keys}
        proved += all(found.values())
        for key, ends in found.items():
            if ends:
                wanted = sp.Float(expected(name, key), 30)
                slack = abs(wanted) / 10**23
                assert ends[0] - slack <= wanted <= ends[1] + slack, (name, key)
    assert proved >= 15


def test_an_interrupt_leaves_the_precision_as_it_was(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    before = flint.ctx.prec, mp.mp.prec
    hard = problem(-abs(theta - reference.c), sp.exp(-(theta**4))).prefer(0, over=1).margin
    monkeypatch.setattr("symrob.calculus.ball.balls.check_time", interrupt)  # inside quadrature
    with pytest.raises(KeyboardInterrupt):
        hard.evalf(3000)
    assert (flint.ctx.prec, mp.mp.prec) == before


def test_shown_digits_are_rounded_once():
    for numerator in range(70114000, 70116000, 37):
        value = sr.Value.of(sp.Rational(numerator, 10**9))
        assert str(value.evalf(4)) == f"{numerator / 10**9:.5f}"
    assert plain(sr.Value.of(sp.Rational(48284, 1000)).evalf(2)) == "48"


def test_an_enclosure_still_holds_as_printed(margin):
    for digits in range(3, 30):
        lower, upper = (sp.Rational(str(end)) for end in margin.enclosure(digits))
        assert lower < EXACT < upper
        assert upper - lower < EXACT / 10**digits
