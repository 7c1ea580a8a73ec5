"""What the ball route gives to a formula that has given up on a closed form."""

import math

import pytest
import sympy as sp

from symrob.calculus.functions.splitting import number
from symrob.calculus.route import NoClosedFormError
from symrob.calculus.values.closed_forms import cases_of
from symrob.calculus.values.scope import Scope

x = sp.Symbol("x", real=True)


def test_a_ball_is_widened_by_the_size_of_its_radius():
    def formula(route):
        ball = route.numerics().ball
        wide = ball(ball(1, 0.25), ball(-0.25, 0.25))
        return wide.overlaps(0.25), wide.overlaps(1.75), wide > 0.2, wide < 1.8

    assert all(Scope().evaluate(formula))


def test_only_a_ball_without_error_becomes_a_fraction():
    def formula(route):
        numerics = route.numerics()
        exact, rough = (numerics.rational(numerics.ball(0.375, r)) for r in (0, 1e-9))
        return route.express(exact), numerics.is_ball(exact), numerics.is_ball(rough)

    assert Scope().evaluate(formula) == (sp.Rational(3, 8), False, True)


def test_a_route_with_more_values_leaves_its_parent_alone():
    def formula(route):
        other = route.with_values({x: sp.Integer(2)}, shares_kept=False)
        return other.to_float(number(other, sp.log(x))), x in route.bindings

    assert Scope().evaluate(formula) == (pytest.approx(math.log(2), rel=1e-15), False)


@pytest.mark.parametrize(
    "formula",
    [
        lambda route: route.numerics(),
        lambda route: route.to_float(number(route, x)),
        lambda route: route.with_values({x: sp.S.One}, shares_kept=False),
    ],
)
def test_with_a_free_parameter_there_are_no_digits(formula):
    with pytest.raises(NoClosedFormError):
        cases_of(formula, Scope().extended([x]))
