"""Inputs on which SymPy, mpmath or SciPy are silently wrong, with the right values."""

import subprocess
import sys

import mpmath as mp
import pytest
import sympy as sp
from reference import c, close, problem
from reference import theta as x
from sympy import Rational as R
from sympy import cos, exp, oo, pi, sqrt, stats

import symrob as sr

a = sp.Symbol("a", real=True)
p = sp.Symbol("p", positive=True)
n = sp.Symbol("n", negative=True)
NORMAL = exp(-(x**2) / 2)


def mean(utility, prior, likelihood=1, **options):
    return problem(utility, prior, likelihood, **options).expected_utility(0)


ROWS = {
    "max of a periodic function": (sp.Max(0, cos(x)) * pi, 1, (-pi, pi), 1),
    "Meijer G": (-sp.log(1 - x), stats.Beta("B", 1, R(3, 2)), None, R(2, 3)),
    "floats in a pole": ((x + 0.1) / (x + 0.17) ** 2, 1, (0, 1), sp.log(R(117, 17)) - R(700, 1989)),
    "floats in a power": ((x - 0.7) ** 2, 1.5 * sqrt(x), (0, 1), R(11, 140)),
    "far tail": (
        sp.Heaviside(x - 7),
        stats.Normal("N", 0.3, 0.7),
        None,
        sp.erfc(R(67, 7) / sqrt(2)) / 2,
    ),
    "dropped support": (x, stats.Beta("B", 2, 3), (-2, 2), R(2, 5)),
    "Kumaraswamy": (x, stats.Kumaraswamy("K", 2, 3), None, R(16, 35)),
    "Frechet": (x, stats.Frechet("F", 3, 1, 2), None, 2 + sp.gamma(R(2, 3))),
    "Davis": (x, stats.Davis("D", 1, 4, 2), None, 2 + sp.zeta(3) / (3 * sp.zeta(4))),
    "transformed variable": (x, stats.Exponential("E", 1) ** 2, None, 2),
    "two preimages": (x, 3 * stats.Normal("N", 1, 1) ** 2 + 1, None, 7),
    "nsimplify": (x, 1, (0, R(10888, 100003)), R(5444, 100003)),
    "integer overflow": (x**20 * (1 - x / 20) ** 3, sr.Mixture([(1, 10)]), None, R(10**20, 8)),
    "underflow": ((x - R(1, 2)) ** 2, stats.Beta("B", 601, 601), None, R(1, 4 * 1203)),
    "two symbols of one name": (sp.Symbol("theta"), NORMAL * exp(x), None, 1),
    "distant peak": (x, stats.Normal("N", 50, 0.1), None, 50),
    "tiny integrand": (x**120 * (1 - x) ** 80, 1, (0, 1), 1 / (201 * sp.binomial(200, 80))),
    "kink": (exp(-abs(x - 1)), exp(-abs(x)), None, 1 / sp.E),
    "end singularity": (x, stats.Beta("B", R(1, 20), 1), None, R(1, 21)),
    "heavy tail": (1 / x, stats.Pareto("P", 1, R(1, 10)), None, R(1, 11)),
    "pulse": (x, stats.Uniform("U", 0.3, 0.301), (0, 1), R(601, 2000)),
    "branch cut": (sqrt(x), 1, (1, 4), R(14, 9)),
    "steps": (sp.floor(x) * sp.sign(x), 1, (-2, 3), R(6, 5)),
    "double exponential": (x, stats.Gumbel("G", 1, 0), None, sp.EulerGamma),
    "probit": (x, NORMAL * (1 + sp.erf(x / sqrt(2))), None, 1 / sqrt(pi)),
    "Bessel": (sp.besselj(0, x), exp(-x), (0, oo), 1 / sqrt(2)),
}


@pytest.mark.parametrize("row", ROWS)
def test_integral(row):
    utility, prior, domain, right = ROWS[row]
    value = mean(utility, prior, domain=domain)
    assert close(value.evalf(25), sp.N(right, 30), 24)
    assert value.by_rule is None or close(value.by_rule.evalf(30), sp.N(right, 30), 24)


@pytest.mark.parametrize(
    "value, point, right",
    [
        (lambda: mean(1 / (pi * (1 + (x - a) ** 2)), 1 / (1 + x**2)), {a: 0}, 1 / (2 * pi)),
        (lambda: mean(1 / (pi * (1 + (x - a) ** 2)), 1 / (1 + x**2)), {a: 3}, 2 / (13 * pi)),
        (
            lambda: mean(p * sp.Heaviside(a - x) * exp(x - a) / 2, 1, domain=(-p, 0)),
            {p: 2, a: -1},
            (1 - 1 / sp.E) / 2,
        ),
        (
            lambda: mean(exp(n * (x**2 - 4 * x)) * pi * (1 + x**2), 1 / (1 + x**2)),
            {n: -R(1, 2)},
            sqrt(2 * pi) * exp(2),
        ),
        (
            lambda: mean(exp(-((x - a) ** 2) / 2), NORMAL, exp(-((x - 1) ** 2) / 2)),
            {a: R(1, 2)},
            sqrt(R(2, 3)),
        ),
        (lambda: mean(1 / (x - a) ** 2, 1, domain=(-1, 1)), {a: 2}, R(1, 3)),
    ],
)
def test_integral_with_a_parameter(value, point, right):
    assert sp.simplify(value().exact.subs(point) - right) == 0
    assert close(value().subs(point).evalf(25), sp.N(right, 30), 24)


def test_a_pole_at_a_parameter_diverges():
    value = mean(1 / (x - a) ** 2, 1, domain=(-1, 1))
    assert value.exact.subs(a, 0) is sp.nan
    with pytest.raises(ValueError, match="diverges at 0"):
        value.subs({a: 0}).evalf()


def test_the_mean_of_a_cauchy_diverges():
    with pytest.raises(sr.DivergenceError):
        mean(x, stats.Cauchy("C", 0, 1)).evalf()


def test_a_periodic_inequality():
    signs = problem(c * (R(1, 4) - cos(x) / 2), 1, domain=(-pi, pi)).prefer(1, over=0).psi_signs
    assert signs.negative.as_set() == sp.Interval.open(-pi / 3, pi / 3)


@pytest.mark.parametrize("prior, domain", [(1, (0, 7)), (NORMAL, None)])
def test_the_minimum_of_a_product_of_cosines(prior, domain):
    preferred = problem(c * (1 + cos(x) * cos(4 * x) / 2), prior, domain=domain).prefer(1, over=0)
    assert close(preferred.worst_case(1, prior=sr.TotalVariation()).margin.evalf(), 0.5, 14)


def test_a_crossing_is_bracketed():
    signs = problem(exp(-((x - c) ** 2) / 2), NORMAL).prefer(0, over=1).psi_signs
    assert signs.zero.as_set() == sp.FiniteSet(R(1, 2))


def test_touching_zero_is_no_change_of_sign():
    signs = problem(c * (x - 1) ** 2 * (x + 3), NORMAL).prefer(1, over=0).psi_signs
    assert signs.positive.as_set() == sp.Interval.open(-3, 1) | sp.Interval.open(1, oo)


def test_sympys_search_is_stopped():
    value = mean(x ** R(3, 2) * (1 - x) ** R(5, 2) * exp(-((x - R(1, 3)) ** 2)), 1, domain=(0, 1))
    assert close(value.evalf(), 0.03536624125315, 12)
    assert value.exact is None


def test_an_interrupted_search_leaves_no_worker():
    script = """
import signal, threading, time
import sympy as sp, symrob as sr
from symrob.calculus.symbolic.solvers import _workers

started = []

def interrupt_once_it_searches():
    while not _workers:
        time.sleep(0.05)
    started.extend(_workers.values())
    time.sleep(1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

x, c = sp.symbols("x c", real=True)
utility = sp.sqrt(x**3 * (1 - x) ** 5) * sp.exp(-((x - c) ** 2))
value = sr.Problem(utility, 1, state=x, action=c, domain=(0, 1)).expected_utility(0.3)
threading.Thread(target=interrupt_once_it_searches, daemon=True).start()
try:
    value.exact
except KeyboardInterrupt:
    print(sum(worker.poll() is None for worker in started), "workers")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert run.stdout == "0 workers\n"


def test_sympys_search_completes_the_rules():
    value = mean(x * sp.sin(x), 1, domain=(0, 1))
    assert value.by_rule is None
    assert sp.simplify(value.exact - sp.sin(1) + cos(1)) == 0


def test_a_function_that_flint_lacks_is_estimated():
    value = mean(sp.elliptic_e(x), 1, domain=(0, 1))
    assert close(value.evalf(), sp.N(R(4, 3)), 14)
    assert value.enclosure() is None
    assert "estimated" in str(value)


def test_a_constant_that_cannot_yet_be_told_from_one_is_kept():
    constant = sp.sin(sp.Integer(10) ** 55) ** 2
    assert close(mean(constant * x**2, exp(-(x**2) / 2)).evalf(), constant.evalf(30), 14)


def test_a_bessel_function_under_a_slowly_falling_prior():
    value = mean(sp.besselk(0, x), exp(-x / 100), domain=(0, oo))
    assert close(value.evalf(), (sp.acos(R(1, 100)) / sp.sqrt(9999)).evalf(30), 14)


@pytest.mark.parametrize(
    ("factor", "domain"),
    [
        (lambda k: sp.erf(k * x), (0, 40)),
        (lambda k: 1 / (1 + exp(-k * x / 3 - R(1, k))), (-oo, oo)),
        (lambda k: sp.erfc(-x - R(k, 5)), (-oo, oo)),
    ],
)
def test_a_product_of_a_few_observations_is_proved(factor, domain):
    density = sp.Mul(*map(factor, range(1, 7))) * exp(-(x**2) / 2)
    f, cuts = sp.lambdify(x, density, "mpmath"), mp.linspace(max(domain[0], -12), 12, 13)
    value = mean(x, density, domain=domain)
    assert close(value.evalf(), mp.quad(lambda t: t * f(t), cuts) / mp.quad(f, cuts), 13)
    assert value.enclosure() is not None


def test_a_bounded_threshold_far_below_the_working_precision():
    near = sp.Piecewise((1, abs(x - c) < R(11, 2)), (0, True))
    preferred = problem(near, exp(-((x + 4) ** 2) / 2), domain=(0, 10)).prefer(R(9, 2), over=2)

    def mass(lower, upper):
        return mp.ncdf(-lower - 4) - mp.ncdf(-upper - 4)

    # Only lowering the utility does harm, where Δ is positive. Raising it is worth 1e-25 of that.
    size = preferred.threshold(sr.SupNorm(bounds=(0, 1))).size
    assert close(size.evalf(), mass(7.5, 10) / mass(0, 2.5), 13)


def test_a_sine_that_an_action_switches_off():
    assert problem(sp.sin(c * x) / x, 1, domain=(0, 1)).expected_utility(0) == 0


def test_dips_of_a_wave_between_the_samples():
    rippled = problem(exp(-((x - c) ** 2) / 2), (1 + sp.cos(5 * x)) * exp(-(x**2) / 2))
    with pytest.raises(sr.InputError, match="infinitely many"):
        _ = rippled.prefer(0, over=1).delta_signs.positive.intervals
    fading = problem(c * (sp.besselj(0, x) + R(1, 10)), exp(-(x**2)), domain=(0, sp.oo))
    deep = [k for k in range(2, 40, 2) if mp.j0(mp.besseljzero(1, k - 1)) < -0.1]
    assert len(fading.prefer(1, over=0).psi_signs.negative.intervals) == len(deep)


def test_terms_that_cancel_in_doubles_on_two_unknowns():
    p, q = sp.symbols("p q", real=True)
    unit = sp.Interval(R(1, 2), 1)
    found = sr.Problem(
        {"a": sp.expand((p - q) ** 12), "b": 0}, 1, state=(p, q), domain=(unit, unit)
    )
    assert float(found.prefer("a").probability) == pytest.approx(1, abs=1e-3)
