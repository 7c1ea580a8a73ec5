"""The evaluators on arrays and each entry of their table, against mpmath."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs, holds, with_unit
from symrob.calculus.doubles.expressions.enclosures import Encloser, enclosure_over, slope_of
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.doubles.expressions.precise_rows import precisely
from symrob.calculus.doubles.expressions.rounding import with_error
from symrob.calculus.doubles.expressions.table import TABLE, entry_of
from symrob.errors import InputError

x = sp.Symbol("x")
POINTS = np.array([-7.3, -1.7, -0.6, 0.003, 0.4, 0.9, 1.6, 3.25, 11.5])
# The arguments that are tried, where one argument will not do.
CALLS = {
    sp.Max: (x, 1 - x),
    sp.Min: (x, 1 - x),
    sp.Heaviside: (x, R(1, 2)),
    sp.polygamma: (0, x),
    sp.harmonic: (x,),
    sp.polylog: (2, x / 12),
    sp.betainc: (R(3, 2), 2, R(1, 10), 1 / (1 + x**2)),
    sp.betainc_regularized: (R(3, 2), 2, R(9, 10), 1 / (1 + x**2)),
    sp.elliptic_f: (x, R(1, 3)),
    sp.beta: (x, R(4, 3)),
    (sp.hyper, 0, 1): ([], [R(3, 2)], x),
    (sp.hyper, 1, 1): ([R(1, 3)], [R(3, 2)], x),
    (sp.hyper, 2, 1): ([1, R(1, 3)], [R(3, 2)], x),
}
IN_MPMATH = {
    "Heaviside": lambda x, at_zero=0.5: at_zero if x == 0 else int(x > 0),
    "betainc_regularized": lambda *given: mp.betainc(*given, regularized=True),
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "sinc": mp.sinc,
    "polygamma": mp.psi,
    "airyaiprime": lambda x: mp.airyai(x, derivative=1),
    "airybiprime": lambda x: mp.airybi(x, derivative=1),
}
COMPOUNDS = [
    x**3 - 2 * x + 1,
    1 / (x - 1) ** 3 + 1 / x**2,
    sp.sqrt(x) * sp.exp(-x),
    abs(x) ** x,
    x * sp.sin(3 * x) / (1 + sp.cosh(x)),
    sp.log(1 + x**2) - sp.erf(x / 3),
    sp.Piecewise((x, (x > -1) & (x <= 1)), (-(x**2), (x < -2) | (x >= 3)), (7, sp.Ne(x, 2))),
    sp.Piecewise((1, sp.sqrt(x) > 1), (2, True)),
]


def call_of(key):
    function = key[0] if isinstance(key, tuple) else key
    arguments = CALLS.get(key) or ((x,) if 1 in function.nargs else (R(7, 3), x))
    node = function(*arguments)
    assert entry_of(node) is TABLE[key]
    return node


def those_with(field):
    nodes = [node for node in map(call_of, TABLE) if getattr(entry_of(node), field)]
    return pytest.mark.parametrize("expression", nodes + COMPOUNDS, ids=str)


def by_mpmath(expression, points):
    """It is nan where the value is not real."""
    function = sp.lambdify(x, expression, [IN_MPMATH, "mpmath"])

    def at(point):
        try:
            value = mp.mpc(function(mp.mpf(repr(point))))
        except TypeError, ValueError:
            return mp.nan
        return value.real if abs(value.imag) < 1e-40 else mp.nan

    with mp.workdps(50):
        return np.array([at(point) for point in points.tolist()])


def reference(expression, points):
    if expression == COMPOUNDS[-1]:  # A comparison with what is not real is false.
        return np.where(points > 1, 1.0, 2.0)
    return by_mpmath(expression, points).astype(float)


@those_with("values")
def test_values(expression):
    right = reference(expression, POINTS)
    assert np.isfinite(right).any()
    np.testing.assert_allclose(compiled(expression, [x])(POINTS), right, rtol=1e-11)


@those_with("ball")
def test_balls(expression):
    right = reference(expression, POINTS)
    found = precisely(expression, {x: POINTS}).astype(float)
    np.testing.assert_allclose(found, right, rtol=1e-15)


@those_with("logs")
def test_logarithms_beyond_the_range_of_doubles(expression):
    points = np.r_[POINTS, 900.5, 2000.25]
    right = by_mpmath(expression, points)
    real = np.array([mp.isfinite(value) for value in right])
    signs, logs = compiled_in_logs(expression, [x])(points[real])
    assert signs.tolist() == [mp.sign(value) for value in right[real]]
    sizes = [float(mp.log(abs(value))) for value in right[real]]
    np.testing.assert_allclose(logs, sizes, rtol=1e-12, atol=1e-11)


@those_with("bounds")
def test_bounds_hold_all_over_a_box_and_close_in_on_a_point(expression):
    right = reference(expression, grid := np.sort(np.r_[POINTS, np.linspace(-8.01, 12.03, 41)]))
    boxes = [(i, j) for i, j in product(range(len(grid)), repeat=2) if i <= j]
    found = enclosure_over(expression, {x: Enclosure(*grid[np.array(boxes).T])})
    for (i, j), lower, upper in zip(boxes, *found, strict=True):
        inside = right[i : j + 1][np.isfinite(right[i : j + 1])]
        slack = 1e-13 * np.abs(inside)
        assert ((lower <= inside + slack) & (inside - slack <= upper)).all(), grid[[i, j]]
        if i == j and grid[i] > 0 and len(inside):
            assert upper - lower <= 1e-12 * max(abs(inside[0]), 1)


@pytest.mark.parametrize("expression", [*COMPOUNDS[:3], *COMPOUNDS[4:7], sp.Max(x, x**2)], ids=str)
def test_slopes(expression):
    points = POINTS[POINTS > 0]
    with mp.workdps(30):
        right = [float(mp.diff(sp.lambdify(x, expression, "mpmath"), p)) for p in points.tolist()]
    np.testing.assert_allclose(compiled(slope_of(expression, x), [x])(points), right, rtol=1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        sp.exp(x) - 1 - x,
        sp.expand((x - 1) ** 9),
        (1 - sp.cos(x)) / x**2,
        sp.Piecewise((sp.sqrt(1 + x**2) - 1, x < 1), (sp.log(x) - x + 1, True)),
    ],
    ids=str,
)
def test_the_error_estimate_is_about_the_true_error(expression):
    points = np.r_[np.geomspace(1e-5, 0.9, 40), 1 + np.geomspace(1e-5, 3, 40)]
    values, errors = with_error(expression, {x: points})
    shares = np.abs(values - reference(expression, points)) / errors
    assert 0.01 < shares.max() < 1


@pytest.mark.parametrize(
    "step, right", [(sp.sign(3 * x - R(3, 10)), 0), (sp.floor(x + R(9, 10)), 1)]
)
def test_a_point_within_rounding_of_a_jump_can_be_taken_to_lie_on_it(step, right):
    def at_a_tenth(snap):
        return Encloser(x, Enclosure.at(0.1), {}, {}, snap).of(step)

    assert at_a_tenth(snap=False).lower < right <= at_a_tenth(snap=False).upper
    assert at_a_tenth(snap=True) == (right, right)


def test_conditions_with_any_connective():
    either = sp.Xor(x > 0, x > 1) | sp.Not(sp.And(x > -2, x < 5))
    right = [bool(either.subs(x, point)) for point in POINTS]
    assert holds(either, {x: POINTS}).tolist() == right


def test_a_function_without_an_entry_takes_sympys_values_but_has_no_bounds():
    expression, points = sp.meijerg([], [1], [0, R(1, 2)], [], x), POINTS[POINTS > 0]
    right = [float(mp.sqrt(mp.pi) * mp.erfc(mp.sqrt(point))) for point in points]
    np.testing.assert_allclose(compiled(expression, [x])(points), right, rtol=1e-12)
    np.testing.assert_allclose(precisely(expression, {x: points}).astype(float), right, rtol=1e-12)
    with pytest.raises(InputError, match="one point at a time"):
        compiled(expression, [x])(np.arange(30_000))
    with pytest.raises(InputError, match="no bounds"):
        Encloser(x, Enclosure.at(1.0), {}, {}).of(expression)


def test_a_unit_carries_what_doubles_cannot():
    values, unit = with_unit(np.array([1.0, -1.0, 1.0]), np.array([-2000.0, -2001.0, -np.inf]))
    assert values == pytest.approx([1, -np.exp(-1), 0])
    assert float(unit.log()) == pytest.approx(-2000)
