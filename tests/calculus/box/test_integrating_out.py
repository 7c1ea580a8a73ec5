"""Integrals in several unknowns by rule, against SciPy's nested quadrature and known moments."""

from contextlib import suppress

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats
from sympy import Rational as R
from sympy import exp, log, oo, sqrt

from symrob.calculus.ball.route import BallRoute
from symrob.calculus.box.iterated import integrate_out, iterated_integral
from symrob.calculus.box.space import Box
from symrob.calculus.functions.splitting import number
from symrob.calculus.route import NotIntegrableError
from symrob.errors import InputError

x, y, z = sp.symbols("x y z", real=True)
LINE, HALF, UNIT = (-oo, oo), (0, oo), (0, 1)
TIED = exp(-((x - y) ** 2) / 2 - (y - 1) ** 2)
RATES = x**3 * exp(-2 * x) * y ** R(3, 2) * exp(-y)
SHARES = x**2 * (1 - x) ** 3 * y ** R(7, 2) * (1 - y) ** R(3, 2)
SAMPLE = y**-6 * exp(-(3 + 4 * (x - 1) ** 2) / (2 * y**2))


def where(condition):
    return sp.Piecewise((1, condition), (0, True))


def integral(expression, *ranges):
    def formula(route):
        ends = [tuple(number(route, sp.S(end)) for end in pair) for pair in ranges]
        return iterated_integral(route, expression, Box(route, [x, y, z][: len(ends)], ends))

    return BallRoute({}, 80).run(formula)


def by_scipy(expression, inner, outer, edges):
    """`edges` are where the integrand has a kink in x."""
    f = sp.lambdify((x, y), expression, "math")
    places = sp.lambdify(y, list(edges), "math")

    def row(b):
        cuts = [float(inner[0]), *sorted(np.clip(places(b), *map(float, inner))), float(inner[1])]
        pairs = zip(cuts, cuts[1:], strict=False)
        return sum(integrate.quad(f, *pair, (b,), epsabs=0, epsrel=1e-9)[0] for pair in pairs)

    return integrate.quad(row, *map(float, outer), epsabs=0, epsrel=1e-8)[0]


CASES = {
    "normal moments": (TIED * (x**2 * y + 3 * x - y**3), LINE, LINE, ()),
    "normal cut": (TIED * (x * y + x**2) * where(2 * x - y > 1), LINE, LINE, [(1 + y) / 2]),
    "normal strip": (TIED * x * where((x > y) & (x < y + 2)), LINE, LINE, [y, y + 2]),
    "two ways": (TIED * where((x > 0) | (x + y < -1)), LINE, LINE, [0, -1 - y]),
    "greater": (TIED * sp.Max(x, y), LINE, LINE, [y]),
    "distance": (TIED * abs(x - 2 * y), LINE, LINE, [2 * y]),
    "product's sign": (TIED * where(x * y > 0), LINE, LINE, [0]),
    "half-normal": (TIED * x, LINE, HALF, ()),
    "quadrant": (TIED * (x - y), HALF, HALF, ()),
    "exponential utility": (
        TIED * (1 - exp(-x / 2)) * where(exp(x) > 2),
        (-40, 40),
        LINE,
        [log(2)],
    ),
    "non-centred": (
        exp(-(x**2) / 2 - (x * y - 2) ** 2 - y) * where(x * y > 1),
        LINE,
        HALF,
        [1 / y],
    ),
    "mixture": ((exp(-(x**2)) + 3 * exp(-((x - 4) ** 2) / 8)) * TIED * x, LINE, LINE, ()),
    "Laplace prior": (exp(-abs(x)) * TIED * y, LINE, LINE, [0]),
    "rates": (RATES * (x - y) * where(x > y), HALF, HALF, [y]),
    "ratio of rates": (RATES * x / y * where(x / y < R(3, 2)), HALF, HALF, [3 * y / 2]),
    "log ratio": (RATES * where(log(x) - log(y) > R(1, 5)), HALF, HALF, [y * exp(R(1, 5))]),
    "band of rates": (RATES * where(abs(x - y) < 1), HALF, HALF, [y - 1, y + 1]),
    "rate of a rate": (x**4 * y**3 * exp(-x * y - 2 * x - y) * x, HALF, HALF, ()),
    "log rate": (exp(4 * x - y * exp(x) - 2 * y) * y**6 * where(x > 1), (-30, 30), HALF, [1]),
    "shares": (SHARES * sp.Max(x - y + R(1, 10), 0), UNIT, UNIT, [y - R(1, 10)]),
    "odds": (SHARES * where(x / (1 - x) > 2 * y / (1 - y)), UNIT, UNIT, [2 * y / (1 + y)]),
    "ratio of shares": (SHARES * (x / y - 1) * where(x < 2 * y), UNIT, UNIT, [2 * y]),
    "part of the square": (SHARES * x * y, (R(1, 5), R(7, 10)), (R(1, 2), 1), ()),
    "flat triangle": (x * y**2 * where(x + y < 1), UNIT, UNIT, [1 - y]),
    "second kind": (x**2 * (x + y) ** -7 * y**5 * exp(-y) * where(x > 1), HALF, HALF, [1]),
    "unknown variance": (SAMPLE * x * y, LINE, HALF, ()),
    "effect size": (SAMPLE * where(x / y > R(1, 2)), LINE, HALF, [y / 2]),
    "large variance": (SAMPLE * x**2 * where(y > 1), LINE, HALF, ()),
    "Student": ((1 + (x - y) ** 2) ** R(-7, 2) * x / (1 + y**4) * where(x > 0), LINE, (-3, 9), [0]),
    "no family": ((x - y) ** 2 / sp.cosh(x) / sp.cosh(y - 1), (-40, 40), (-40, 40), ()),
}


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize("name", CASES)
def test_two_unknowns_leave_at_most_one(name):
    expression, inner, outer, edges = CASES[name]
    run = integral(expression, inner, outer)
    assert float(run.value) == pytest.approx(by_scipy(expression, inner, outer, edges), rel=1e-7)
    assert run.is_proved


def test_the_best_of_three_shares():
    shapes = (13, 89), (21, 81), (18, 60)
    density = sp.Mul(
        *(
            v ** (a - 1) * (1 - v) ** (b - 1) / sp.beta(a, b)
            for v, (a, b) in zip((x, y, z), shapes, strict=True)
        )
    )
    first, second, third = (stats.beta(*pair) for pair in shapes)
    truth = integrate.quad(lambda t: second.pdf(t) * first.cdf(t) * third.cdf(t), 0, 1)[0]
    found = integral(density * where((y > x) & (y > z)), UNIT, UNIT, UNIT).value
    assert float(found) == pytest.approx(truth, rel=1e-9)


def test_rates_with_large_counts():
    """Of two gamma variables with one rate, the first's share is beta."""
    density = x**20_000 * y**20_300 * exp(-3 * x - 3 * y)
    whole, part = (integral(density * f, HALF, HALF) for f in (1, where(x > y)))
    truth = stats.beta(20_001, 20_301).sf(0.5)
    assert float(part.value / whole.value) == pytest.approx(truth, rel=1e-9)
    assert part.is_proved


@pytest.mark.parametrize(
    "expression, outer",
    [
        (x / y * exp(-(x**2) - y**2), LINE),
        (x * exp(-(x**2) / y**2) / y / (1 + y**2), HALF),
        ((x**2 - y**2 / 2) * exp(-(x**2) / y**2) / y / (1 + y**2), HALF),
        (x / (1 + (x - y) ** 2) * exp(-(y**2)), LINE),
        ((1 - exp(-x)) * exp(-(x**2) / y**2) / y / (1 + y**2), HALF),
        (exp(-((x - y) ** 2)), LINE),
    ],
    ids=str,
)
def test_an_integral_must_converge_absolutely(expression, outer):
    with pytest.raises(NotIntegrableError):
        integral(expression, LINE, outer)


def test_two_infinities_that_cancel_are_not_called_divergent():
    found = integral((exp(-x * y) - exp(-2 * x * y)) / x * exp(-y), HALF, HALF).value
    assert found is None or float(found) == pytest.approx(np.log(2))


def test_no_value_is_given_where_some_rows_diverge_or_are_undefined():
    for expression in (exp(-x * y) * y**2, exp(-x - y**2) / sp.Max(y, 0)):
        with suppress(NotIntegrableError, InputError):
            assert integral(expression, HALF, (-1, 1)).value is None


def test_a_kept_unknown_and_a_parameter_stay_free():
    s = sp.Symbol("s", positive=True)
    density = exp(-((x - y) ** 2) / (2 * s**2) - y**2 / (2 * z**2)) / (2 * sp.pi * s * z)
    found = integrate_out(density * where(x > 1), {x: LINE, y: LINE, z: HALF}, keep=[z])
    (term,) = found.terms
    assert not term.ranges
    assert dict(found.families) == {x: "normal", y: "normal"}
    assert float(term.expression.subs({s: 3, z: 4})) == pytest.approx(stats.norm.sf(1 / 5))


def test_a_model_of_no_family_comes_back_as_it_is():
    expression = exp(x + y) / (1 + exp(x + y)) ** 3 / (1 + exp(x - y)) / sqrt(1 + x**2)
    found = integrate_out(expression, {x: LINE, y: LINE})
    assert [term.expression for term in found.terms] == [expression]
    assert not found.families
