"""The ball of a solution holds it, however roughly the equation is known."""

import mpmath as mp
import pytest
from calculus.ball.enclosing import end, holds, is_tight, oo, precision
from flint import arb

from symrob.calculus.ball.solving import root_between, root_near
from symrob.calculus.route import UnresolvedError

EQUATIONS = {
    "cube root": (lambda t: t * t * t - 2, -oo, oo, lambda: mp.cbrt(2)),
    "lambert": (lambda t: t * t.exp() - 1, 0, oo, lambda: mp.lambertw(1)),
    "huge": (lambda t: t.log() - 200, 0, oo, lambda: mp.exp(200)),
    "tiny": (lambda t: t.log() + 200, 0, 1, lambda: mp.exp(-200)),
    "nearly a step": (lambda t: (10**9 * (3 * t - 1)).atan(), -5, 5, lambda: mp.mpf(1) / 3),
}


@pytest.mark.parametrize("bits", [40, 300])
@pytest.mark.parametrize("name", EQUATIONS)
def test_a_solution_is_enclosed(name, bits):
    f, lower, upper, truth = EQUATIONS[name]
    with precision(bits):
        root = root_between(f, end(lower), end(upper))
        assert holds(root, truth()) and is_tight(root, bits)


@pytest.mark.parametrize("power", [1, 3])
def test_the_ball_holds_the_solution_of_every_equation_within_the_error(power):
    with precision(64):
        root = root_between(lambda t: (t - 0.75) ** power + arb(0, 2**-30), end(0), end(2))
        reach = mp.mpf(2) ** (-30 // power)
        assert holds(root, 0.75 - reach) and holds(root, 0.75 + reach)
        assert root.rad() < 1000 * float(reach)


def test_a_value_of_uncertain_sign_moves_neither_end():
    with precision(64):
        for lean in (-1, 1):
            root = root_between(lambda t, c=lean: t - 1 + arb(c / 16, 0.125), end(-2), end(3))
            assert holds(root, 1 - lean / 16 - 0.125) and holds(root, 1 - lean / 16 + 0.125)


def test_wrong_hints_do_no_harm():
    misleading = [(arb(5), arb(-1)), (arb(6), arb(1))]
    with precision(64):
        for hints in ({"known": misleading}, {"start": arb(50)}, {"start": arb(-3)}):
            root = root_between(lambda t: t * t - 2, end(0), oo, **hints)
            assert holds(root, mp.sqrt(2)) and is_tight(root, 64)


def test_the_root_next_to_a_guess():
    with precision(64):
        assert holds(root_near(arb.sin, arb(6), arb(0.125), (arb(5), arb(7))), 2 * mp.pi)
        assert root_near(arb.sin, arb(6), arb(0.125), (arb(5), arb(6.25))) is None


@pytest.mark.parametrize("f", [lambda t: arb(-1), lambda t: arb(0, 1), lambda t: arb.nan()])
def test_no_ball_is_given_where_no_change_of_sign_shows(f):
    with precision(40), pytest.raises(UnresolvedError):
        root_between(f, end(0), oo)
