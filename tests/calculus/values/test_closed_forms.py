"""The rules may give up, but they never crash, hang or lose the digits."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import mpmath as mp
import pytest
import sympy as sp

import symrob as sr
from symrob.calculus.symbolic.rules import integrals
from symrob.calculus.values import closed_forms, rules

x, c, a, b, w = sp.symbols("theta c a b w", real=True)
R = sp.Rational


def normal(mean, sd):
    return sp.exp(-((x - mean) ** 2) / (2 * sd**2))


def go(gain, prior, likelihood=1, **options):
    return sr.Problem({"go": gain, "stop": 0}, prior, likelihood, state=x, **options)


def test_exponentials_of_long_decimals_need_no_time_limit():
    problem = go(0.9 - sp.exp(x), normal(0, 0.19), normal(-0.2744, 0.091))
    size = problem.prefer("go").threshold(prior=sr.TotalVariation()).size
    for value in (size, *problem.posterior_range(sp.exp(x), sr.Contamination(), 0.1)):
        with pytest.raises(closed_forms.NoClosedFormError) as caught:
            closed_forms.derived(value.formula, value.scope, search=False)
        assert caught.type is not rules.OutOfTimeError
        assert "(proved)" in repr(value)


def endless(f, span):
    while True:
        sp.expand((x + sp.Dummy()) ** 9)


@pytest.mark.parametrize("rule", [endless, lambda f, span: 1 / 0])
def test_a_rule_that_hangs_or_crashes_leaves_the_digits(rule, monkeypatch, caplog):
    monkeypatch.setattr(rules, "_SHOWN_SECONDS", 0.1)
    value = go(sp.exp(x), 1, domain=(0, 1)).expected_utility("go")
    with monkeypatch.context() as patched:
        patched.setattr(integrals, "RULES", [integrals.Rule("faulty", rule), *integrals.RULES])
        assert repr(value) == "1.718281828 (proved)"
    assert (value.by_rule == sp.E - 1) == (rule is endless)
    caplog.clear()


def test_thresholds_that_are_infinite_in_some_cases():
    table = sr.Problem({"A": [3, -1], "B": 0}, {"x": w, "y": 1 - w}).prefer("A")
    found = table.threshold(prior=sr.DensityRatio())
    assert "3*w/(1 - w)" in repr(found) and found.size.exact.subs(w, 1) == sp.oo
    found = go(x, normal(0, 1), normal(a, 1)).prefer("go").threshold(prior=sr.Contamination())
    margin, lowest = (
        mp.exp(-1) / mp.sqrt(2),
        (1 - mp.sqrt(2)) * mp.exp(-((1 + mp.sqrt(2)) ** 2) / 2),
    )
    assert "(exact)" in repr(found)
    assert float(found.size.exact.subs(a, 2)) == pytest.approx(margin / (margin - lowest))


def test_cases_in_which_the_problem_is_refused():
    median = sr.Problem(-abs(x - c), 1, state=x, action=c, domain=(0, 1)).prefer(a, over=b)
    # The margin is 1/4 and the infimum of Ψ is -1/2.
    assert median.threshold(prior=sr.Contamination()).size.exact.subs({a: R(1, 2), b: 1}) == R(1, 3)
    cut = go(x - 2, 1, sp.Piecewise((1 / x, x > a), (0, True)), domain=(1, 3))
    assert float(cut.prefer("go").advantage.exact.subs(a, 2)) == pytest.approx(1 / mp.log(1.5) - 2)
    gamma = go(x - 1, x ** (a - 1) * sp.exp(-x), domain=(0, sp.oo))
    assert gamma.prefer("go").probability.exact.subs(a, 2) == 2 / sp.E


def test_tidying_brings_in_no_pole():
    regret = go(x - 0.25, x**a * (1 - x) ** b, domain=(0, 1)).prefer("go").expected_regret
    assert float(regret.exact.subs({a: 3, b: 0})) == pytest.approx(1 / 5120)


def searched(_=None):
    return go(sp.sin(x), 1, domain=(0, 1)).expected_utility("go").exact


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_search_works_in_forked_and_daemonic_workers():
    fork, found = multiprocessing.get_context("fork"), [searched()]
    with fork.Pool(1) as pool, ProcessPoolExecutor(1, fork) as executor:
        found += [*pool.map(searched, [0]), executor.submit(searched).result()]
    assert found == [1 - sp.cos(1)] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
def test_ctrl_c_is_always_a_keyboard_interrupt():
    script = """
import signal, sympy as sp, symrob as sr
x = sp.Symbol("x", real=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for k in range(60):
    value = sr.Problem({"a": sp.exp(-x**2)}, 1 / (k + 1 + x**4), state=x).expected_utility("a")
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01 + k / 2000)
        value.evalf(600)
    except KeyboardInterrupt:
        print(end=".")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=90)
    assert (run.stdout, run.stderr) == ("." * 60, "")


def test_two_close_rivals_under_a_heavy_tailed_prior():
    problem = sr.Problem(normal(c, 1), 1 / (1 + x**2), normal(1, 1), state=x, action=c)
    bump = lambda t, mean: mp.exp(-((t - mean) ** 2) / 2)
    gain = lambda t: (bump(t, 0.5) - bump(t, 0.50025)) * bump(t, 1) / (1 + t**2) / mp.pi
    expected = float(mp.quad(gain, range(-9, 10)))
    assert float(problem.prefer(0.5, over=0.50025).margin) == pytest.approx(expected, rel=1e-7)


def test_an_integer_too_long_for_python_to_write_is_shown_rounded():
    assert "1.0e+5000" in repr(go(x, normal(0, 1), sp.Integer(10) ** 5000))
