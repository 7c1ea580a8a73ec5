"""Every function that the gate admits or rewrites has one value on every route."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R
from sympy.codegen.numpy_nodes import logaddexp

import symrob as sr
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs
from symrob.calculus.doubles.expressions.rounding import with_error
from symrob.calculus.functions.splitting import point_value
from symrob.inputs.expressions import as_expression
from symrob.inputs.functions import FUNCTIONS, REWRITES

x, y, z, w = SYMBOLS = sp.symbols("x y z w", real=True)
POINTS = {
    1: [-7.3, -1.7, -0.6, -0.2, 0.003, 0.4, 0.9, 1.6, 3, 11.5],
    2: [-1.7, 0.4, 2, 5.5],
    3: [0.3, 0.8],
    4: [0.2, 0.7],
}
SHAPES = {
    sp.Max: [sp.Max(x, y, z)],
    sp.Min: [sp.Min(x, y, z)],
    sp.Heaviside: [sp.Heaviside(x), sp.Heaviside(x - 3, 1)],
    sp.LambertW: [sp.LambertW(x), sp.LambertW(x, -1)],
    sp.polygamma: [sp.polygamma(n, x) for n in (0, 1, 3)],
    sp.polylog: [sp.polylog(n, x) for n in (2, 3)],
    sp.zeta: [sp.zeta(x), sp.zeta(x, abs(y))],
    sp.betainc: [sp.betainc(3 * x, 5 * y, z, w), sp.betainc(2, R(5, 2), 0, x)],
    sp.betainc_regularized: [sp.betainc_regularized(3 * x, 5 * y, z, w)],
    sp.hyper: [
        sp.hyper([], [R(3, 2)], x),
        sp.hyper([R(1, 3)], [R(3, 2)], x),
        sp.hyper([1, R(1, 3)], [R(3, 2)], x),
        sp.hyper([1, 2], [R(3, 2), 3], x),
    ],
    sp.meijerg: [sp.meijerg([], [1], [0, R(1, 2)], [], x)],
    sp.lerchphi: [sp.lerchphi(sp.Heaviside(x) / 2, 2, R(3, 2))],
    sp.elliptic_pi: [sp.elliptic_pi(x * z, y)],
    sp.KroneckerDelta: [sp.KroneckerDelta(x, y)],
    sp.SingularityFunction: [sp.SingularityFunction(x, y, n) for n in (0, 2)],
    sp.UnevaluatedExpr: [sp.UnevaluatedExpr(x)],
    sp.log: [sp.log(x), sp.log(x, 10, evaluate=False), sp.log(x, abs(y), evaluate=False)],
    sp.harmonic: [sp.harmonic(x), sp.harmonic(abs(x), 2)],
    sp.digamma: [sp.digamma(x + 8, evaluate=False)],
    logaddexp: [logaddexp(x, y)],
}


def shapes(function):
    if function in SHAPES:
        return SHAPES[function]
    return [function(*SYMBOLS[:count], evaluate=False) for count in function.nargs]


def points_of(expression):
    symbols = [symbol for symbol in SYMBOLS if expression.has(symbol)]
    return symbols, np.array(list(product(POINTS[len(symbols)], repeat=len(symbols))))


def in_balls(expression, symbols, point):
    def value(route):
        values = {s: route.atom(R(str(v))) for s, v in zip(symbols, point, strict=True)}
        return point_value(route, expression, values)

    found = BallRoute({}, 80).run(value).value
    return np.nan if found is None else float(found)


def by_name(functions):
    return pytest.mark.parametrize("function", sorted(functions, key=str), ids=str)


@by_name(FUNCTIONS)
def test_doubles_agree_with_balls(function):
    for shape in shapes(function):
        expression = as_expression(shape, "utility")
        symbols, points = points_of(expression)
        right = np.array([in_balls(expression, symbols, point) for point in points])
        assert np.isfinite(right).any()
        signs, logs = compiled_in_logs(expression, symbols)(*points.T)
        for found in (
            compiled(expression, symbols)(*points.T),
            signs * np.exp(logs),
            with_error(expression, dict(zip(symbols, points.T, strict=True)))[0],
        ):
            found = np.where(np.isfinite(found), found, np.nan)
            np.testing.assert_allclose(found, right, rtol=1e-11, atol=1e-15, err_msg=str(shape))


@by_name(REWRITES)
def test_a_rewritten_function_keeps_sympys_values(function):
    for shape in shapes(function):
        symbols, points = points_of(shape)
        found = compiled(as_expression(shape, "utility"), symbols)(*points.T)
        compared = 0
        for point, value in zip(points, found, strict=True):
            exact = {s: R(str(v)) for s, v in zip(symbols, point, strict=True)}
            right = (
                shape.xreplace(exact)
                .replace(logaddexp, lambda *a: logaddexp(*a).rewrite(sp.log))
                .doit()
                .evalf(20, chop=True)
            )
            if right.is_Number and right.is_finite:
                assert value == pytest.approx(float(right), rel=1e-10), (shape, point)
                compared += 1
            elif right.is_number and not right.has(function):
                assert not np.isfinite(value), (shape, point)
        assert compared


def mean_on(draws, utility, likelihood=1):
    problem = sr.Problem.from_draws({"x": draws}, {"a": utility + 0 * x, "b": x}, likelihood)
    return float(problem.expected_utility("a"))


@pytest.mark.parametrize(
    "utility, right",
    [
        (1 - sp.betainc_regularized(R(5, 2), 3, x, 1), 0.4649912),
        (1 / sp.uppergamma(R(7, 3), x), 0.8813820),
        (sp.factorial(x - 1), 2.7023529),
        (2 * sp.harmonic(x, 2), 1.2325570),
        (sp.KroneckerDelta(x, 0.4), 1 / 3),
    ],
)
def test_special_functions_inside_arithmetic(utility, right):
    assert mean_on([0.2, 0.4, 0.7], utility) == pytest.approx(right, abs=1e-7)


def test_a_binomial_likelihood_in_the_number_of_trials():
    likelihood = sp.binomial(x, 60) * 0.3**60 * 0.7 ** (x - 60)
    assert mean_on([30, 100, 200, 300, 400], x, likelihood) == pytest.approx(200.04152, abs=1e-5)


@pytest.mark.parametrize(
    "expression, point",
    [
        (sp.exp(x) / (1 + sp.exp(x)), 800),
        (sp.log(1 + sp.exp(x)), 800),
        (sp.log(1 + sp.exp(x)), -50),
        (1 - sp.exp(-x), 1e-12),
        (1 + sp.gamma(x) / sp.gamma(x + 5), 168),
        (sp.binomial(2000, 1000) * x**1000 * (1 - x) ** 1000, 0.49),
        (sp.binomial(x, 600) / 2**x, 1300),
        (sp.beta(x, x + 1) * 4**x, 900),
        (sp.rf(x, R(601, 2)) / sp.ff(x, R(599, 2)), 700),
        (sp.log(1 + sp.erf(x)), -40),
        ((1 + sp.erf(x)) / 2, -7),
        (sp.besseli(1, x) * sp.besselk(2, x), 900),
        (sp.sinh(x) * sp.sech(x + 1) + sp.cosh(x) * sp.csch(x + 2), -900),
        (sp.uppergamma(R(7, 3), x) * sp.exp(x), 900),
        (sp.lowergamma(x + R(1, 2), 3) / 3**x, 900),
        (sp.uppergamma(x, 390) / sp.factorial(x), 400.5),
        (sp.sqrt(sp.exp(-x) + sp.exp(-2 * x)), 1000),
        (sp.ceiling(x / 10), 30),
    ],
    ids=str,
)
def test_parts_may_leave_the_range_of_doubles(expression, point):
    with mp.workdps(900 if expression.has(sp.erf) else 40):
        right = float(sp.lambdify(x, expression, "mpmath")(mp.mpf(point)))
    signs, logs = compiled_in_logs(expression, [x])(np.array([point]))
    assert compiled(expression, [x])(point) == pytest.approx(right, rel=1e-10, abs=0)
    assert signs[0] * np.exp(logs[0]) == pytest.approx(right, rel=1e-10, abs=0)


def test_a_binomial_coefficient_of_a_negative_integer():
    assert mean_on([-4, -4], sp.binomial(x, 3)) == pytest.approx(-4 * -5 * -6 / 6)


def test_an_angle_inside_a_condition():
    steep = as_expression(sp.Piecewise((1, sp.atan2(y, x) > 1), (0, True)), "utility")
    assert compiled(steep, [x, y])([1, 1, -1, -1], [1, 2, 0, -1]).tolist() == [0, 1, 1, 0]


def test_a_step_switches_off_a_factor_that_is_undefined():
    assert mean_on([-1, 4], sp.Heaviside(x) * sp.sqrt(x)) == 1
    assert mean_on([-1, 1, 4], x, sp.Heaviside(x) * sp.sqrt(x)) == pytest.approx(3)
