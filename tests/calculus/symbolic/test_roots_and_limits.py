"""The rules for signs and limits by themselves, against values of the function."""

import mpmath as mp
import pytest
import sympy as sp
from sympy import exp, log, oo, sqrt

from symrob.calculus.forms import Cell
from symrob.calculus.symbolic.cases import explore
from symrob.calculus.symbolic.products import X as x

a = sp.Symbol("a", real=True)


def cases_of(ask, form):
    """What ask(forms, form) gives in each case, with a value of the parameter that lies in it."""
    cases = explore(lambda route: ask(route.forms, route.substituted(form)), {a: a}, sp.true)
    return [(case.result, next(case.samples([a]))) for case in cases]


@pytest.mark.parametrize(
    "form",
    [
        (x - a) * (x - 2) ** 2,
        x**2 - 3 * x + a,
        exp(a - x) - exp(-2 * x),
        (x - 1) * (exp(-x) - 2 * exp(-2 * x)),
        (x - 3) * log(x),
        sqrt(x) - 2,
        sp.erf(x - a) / (x + 1),
        1 / x - 2 / (x + 1),
    ],
)
def test_a_sign_chart_has_the_signs_of_the_function_in_every_case(form):
    ends = sp.S.Zero, sp.Integer(4)
    for stretches, point in cases_of(lambda forms, f: forms.stretches(f, *ends), form):
        f = sp.lambdify(x, form.subs(point), "mpmath")
        chart = [(*(float(end.subs(point)) for end in s[:2]), s.sign) for s in stretches]
        for place in mp.linspace(0.013, 3.97, 40):
            (sign,) = (sign for lower, upper, sign in chart if lower < place < upper)
            assert mp.sign(f(place)) == sign


@pytest.mark.parametrize(
    "form", [(a * x + 1) / (2 * x + 3), x * exp(a * x), exp(-x) / x, sqrt(x) / sqrt(4 * x + 1)]
)
def test_a_limit_is_what_the_function_does_next_to_the_end_in_every_case(form):
    for limits, point in cases_of(lambda forms, f: forms.limits(Cell(sp.S.Zero, oo, f)), form):
        f = sp.lambdify(x, form.subs(point), "mpmath")
        for limit, place in zip(limits, (mp.mpf("1e-30"), mp.mpf("1e30")), strict=True):
            # The arctangent brings the infinities within reach of a tolerance.
            assert float(sp.atan(limit.subs(point))) == pytest.approx(mp.atan(f(place)), abs=1e-12)
