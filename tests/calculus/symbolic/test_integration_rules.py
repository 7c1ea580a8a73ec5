"""Each rule of integration by itself, against mpmath's quadrature.

A rule's answer is checked on the integrands of every rule, so it has to decline those that are not
its own. An example's `at` is the value of the parameter a, which the rule sees only through signs.
"""

from functools import cache
from typing import NamedTuple

import mpmath as mp
import pytest
import sympy as sp
from sympy import exp, oo, sqrt

from symrob.calculus.route import NoClosedFormError, NotIntegrableError
from symrob.calculus.symbolic.products import X as x
from symrob.calculus.symbolic.rules import integrals
from symrob.calculus.symbolic.rules.integrands import integrands
from symrob.calculus.symbolic.rules.span import Span

a = sp.Symbol("a", real=True)
R = sp.Rational
half, third = R(1, 2), R(1, 3)
cubic = 2 * x**3 - x**2 + 3 * x + 5
quartic = x**4 + cubic


class Example(NamedTuple):
    form: sp.Expr
    lower: sp.Expr
    upper: sp.Expr
    at: sp.Expr = 1
    diverges_at: sp.Expr | None = None

    @property
    def span(self):
        def sign(number):
            assert sp.sympify(number).free_symbols <= {a}
            return int(sp.sign(sp.sympify(number).subs(a, self.at)))

        def sign_between(form, lower, upper):
            return sign(form.subs(x, max(lower, min(upper, 50) - 1) / 2 + min(upper, 50) / 2))

        return Span(sp.sympify(self.lower), sp.sympify(self.upper), sign, sign_between)


E = Example
EXAMPLES = {
    "polynomial": [
        E(cubic, -1, 2),
        E(cubic, 0, oo, diverges_at=oo),
        E(cubic, -oo, 0, diverges_at=-oo),
    ],
    "polynomial × exponential": [
        E(cubic * exp(-2 * x), 1, oo),
        E(cubic * exp(a * x), -oo, 1, at=3),
        E(cubic * exp(a * x), -1, 2, at=0),
        E(cubic * exp(a * x), 0, oo, at=0, diverges_at=oo),
        E(cubic * exp(x), 0, oo, diverges_at=oo),
        E(cubic * exp(-x), -oo, 0, diverges_at=-oo),
    ],
    "polynomial × Gaussian": [
        E(quartic * exp(-3 * x**2 + 2 * x), -oo, oo),
        E(quartic * exp(-a * x**2 + 3 * x), -1, 2, at=2),
        E(quartic * exp(2 * x**2 + x), -1, 1),
        E(exp(-(x**2)), 4, 5),
        E(exp(-(x**2)), -5, -4),
        E(exp(-a * (x - a) ** 2), 0, oo, at=2),
        E(exp(x**2), 0, oo, diverges_at=oo),
    ],
    "rational": [
        E(cubic / ((2 * x + 1) * (x - 5)), 1, 3),
        E(3 / ((x + 1) * (3 * x + 2) ** 3), 0, oo),
        E((3 * x + 1) / (2 * x**2 + 2 * x + 3) ** 3, -1, 2),
        E((x + 4) / ((x**2 + 2 * x + 5) * (x**2 + 2)), -oo, oo),
        E((x + 4) / (x**2 + a), -1, 2, at=3),
        E(1 / (x**2 + a), 1, oo, at=3),
        E(1 / (x - a), 0, 1, at=3),
        E(1 / ((x + 1) * (x + a)), 0, oo, at=3),
        E(x / (x**2 + 1), 0, oo, diverges_at=oo),
        E(1 / (x - 1), 0, 1, diverges_at=1),
        E(1 / (x + a) ** 2, 0, 1, at=0, diverges_at=0),
    ],
    "Gamma": [
        E(cubic * sqrt(2 * x - 1) * exp(-3 * x), half, oo),
        E(x * (1 - x) ** third * exp(2 * x), -1, half),
        E(x**third * exp(-2 * x**3), 0, 1),
        E(x ** R(-7, 2) * exp(-2 / x), 0, oo),
        E(exp(-2 * sqrt(x)), 0, oo),
        E(exp(x) / x, -oo, -1),
        E(cubic * x**a, 0, 2, at=-half),
        E(x**a, 2, oo, at=R(-5, 2)),
        E(x**a, 2, 3, at=-1),
        E(sqrt(x) * exp(-a * x), 1, 2, at=0),
        E((a * x + 1) ** R(-5, 2), 0, oo, at=2),
        E(x**a * exp(-x), 1, 2, at=third),
        E((x**2 + x**3) * exp(-x) / x ** R(5, 2), 0, oo),
        E(x**a * exp(-x), 0, oo, at=-1, diverges_at=0),
        E(x**a, 1, oo, at=-1, diverges_at=oo),
        E(x**a * exp(-1 / x), 0, oo, at=-1, diverges_at=oo),
        E(sqrt(x) * exp(x), 1, oo, diverges_at=oo),
        E(sqrt(x) * exp(1 / x), 0, 1, diverges_at=0),
    ],
    "Beta": [
        E(cubic * sqrt(2 * x + 1) * (5 - 3 * x) ** third, -half, R(5, 3)),
        E(x * (3 - x) ** third / sqrt(x + 1), 0, 2),
        E((x - 1) ** 61 * sqrt(x), 0, 1),
        E((-1 - x) ** 61 * sqrt(1 - x), -1, 1),
        E((x + x**2) * x**a * sqrt(1 - x), 0, 1, at=R(-3, 2)),
        E(x**a * sqrt(1 - x), 0, 1, at=-1, diverges_at=0),
        E(sqrt(x) * (1 - x) ** a, half, 1, at=-1, diverges_at=1),
    ],
    "Student": [
        E(quartic * (2 * x**2 + 3 * x + 4) ** R(-9, 2), -oo, oo),
        E(x**2 * (x**2 + 1) ** a, -oo, oo, at=-2),
        E(x**2 * (x**2 + 1) ** a, -oo, oo, at=R(-3, 2), diverges_at=oo),
        E(x * (x**2 + 1) ** a, -oo, oo, at=-1, diverges_at=oo),
    ],
}

# Each misses one condition of some rule, and converges.
NEAR_MISSES = [
    E(exp(a * x**2 + x), 0, 1, at=0),
    E(exp(-(x**3) - x), 0, 1),
    E(exp(-x) / (x**2 + 1), 0, 1),
    E(1 / (x**3 + 2), 0, 1),
    E(1 / ((x + 1) ** 8 * (x + 2) ** 8 * (x + 3)), 0, 1),
    E(1 / (x**2 - 2), 2, 3),
    E(1 / (x**2 + a), 1, 2, at=0),
    E(1 / ((x + 1) * (x + a)), 0, 1, at=1),
    E(1 / (2 + sp.cos(x)), 0, 1),
    E(sqrt(x) * exp(-x - 1 / x), 0, oo),
    E(sqrt(x) * exp(-(x**a)), 1, 2, at=0),
    E(sqrt(x) * exp(x), 0, 1),
    E(sqrt(x) * sqrt(x + 1), 0, 1),
    E(sqrt(1 - x) * sqrt(2 - x), 0, 1),
    E(sqrt(1 - x) * sqrt(a * x + 1), 0, 1, at=0),
    E(sqrt(x) * sqrt(a * x + 1), 0, 1, at=0),
    E(sqrt(x) * sqrt(1 - x) * exp(x), 0, 1),
    E(sqrt(x) * sqrt(1 - x**2), 0, 1),
    E(sqrt(x) * sqrt(1 - x) * sqrt(x + 2), 0, 1),
    E(x**a * sqrt(1 - x), half, 1, at=-1),
    E((x**2 + 1) ** R(-3, 2), 0, oo),
    E((x**4 + 1) ** R(-3, 2), -oo, oo),
    E((x**2 + 1) ** R(-3, 2) * exp(-(x**2)), -oo, oo),
    E((x**2 + 1) ** R(-3, 2) * (x**2 + 2) ** -half, -oo, oo),
]


@cache
def as_function(example):
    return sp.lambdify(x, example.form.subs(a, example.at), "mpmath")


@cache
def by_quadrature(example):
    points = [example.lower, *[0] * bool(example.lower < 0 < example.upper), example.upper]
    with mp.workdps(25):
        ends = sp.lambdify([], list(map(sp.sympify, points)), "mpmath")()
        return complex(mp.quad(as_function(example), ends))


def mass_in_shell(example, k):
    """The integral of |f| from 2^k to 2^(k + 1) towards the end where it is said to diverge."""
    end = example.diverges_at
    inward = 1 if end == example.lower else -1
    if end in (oo, -oo):
        shell = [-inward * 2**n for n in (k, k + 1)]
    else:
        shell = [end + inward * 2.0**-n for n in (k, k + 1)]
    return mp.quad(lambda t: abs(as_function(example)(t)), sorted(shell), method="gauss-legendre")


def check(rule, example):
    """Whether the rule has an answer. It fails the test if that is wrong."""
    (integrand,) = integrands(example.form)
    try:
        found = rule.apply(integrand, example.span)
    except NotIntegrableError as error:
        assert error.point == example.diverges_at, example
        return True
    except NoClosedFormError:
        return False
    if found is not None:
        assert example.diverges_at is None and not found.has(oo, -oo), example
        assert all(log.args[0].subs(a, example.at) > 0 for log in found.atoms(sp.log)), example
        value = complex(found.subs(a, example.at).evalf(20))
        assert value == pytest.approx(by_quadrature(example), rel=1e-10, abs=0), example
    return found is not None


def rule_for(family):
    (rule,) = (rule for rule in integrals.RULES if rule.family == family)
    return rule


def test_every_rule_has_examples():
    assert [rule.family for rule in integrals.RULES] == list(EXAMPLES)


@pytest.mark.parametrize("family", EXAMPLES)
def test_a_rule_gives_its_own_integrals_or_the_end_where_they_diverge(family):
    for example in EXAMPLES[family]:
        assert check(rule_for(family), example), example


@pytest.mark.parametrize("family", EXAMPLES)
def test_a_rule_is_right_or_silent_on_all_others(family):
    others = [e for name, examples in EXAMPLES.items() if name != family for e in examples]
    answered = [e for e in others + NEAR_MISSES if check(rule_for(family), e)]
    assert not set(answered) & set(NEAR_MISSES)


def test_the_examples_that_are_said_to_diverge_do():
    for example in (e for examples in EXAMPLES.values() for e in examples):
        if example.diverges_at is not None:
            assert mass_in_shell(example, 6) > 0.99 * mass_in_shell(example, 5), example


@pytest.mark.parametrize("ends", [(7, 8), (-8, -7)])
def test_a_far_normal_tail_keeps_its_digits_in_doubles(ends):
    example = E(exp(-(x**2)), *ends)
    found, _ = integrals.integrate_by_rule(example.form, example.span)
    expected = mp.exp(-49) * mp.quad(lambda t: mp.exp(49 - t**2), [7, 8])
    assert sp.lambdify([], found, "math")() == pytest.approx(float(expected), rel=1e-10, abs=0)


@pytest.mark.parametrize(
    ("example", "function"),
    [
        (E(exp(-(x**2)), 1, 2), sp.erf),
        (E(x**a * exp(-x), 0, oo), sp.gamma),
        (E(x**a * (1 - x) ** a, 0, 1), sp.gamma),
        (E(x**61 * exp(-x), 1, oo), sp.uppergamma),
    ],
)
def test_an_answer_is_in_the_function_that_a_textbook_would_use(example, function):
    found, _ = integrals.integrate_by_rule(example.form, example.span)
    assert {call.func for call in found.atoms(sp.Function)} == {function}


def test_a_sum_is_integrated_term_by_term_and_names_its_families():
    example = E(x * exp(-x) + sqrt(x) + 1 / (x + 1) + 2, 0, 3)
    found, families = integrals.integrate_by_rule(example.form, example.span)
    assert complex(found) == pytest.approx(by_quadrature(example), rel=1e-10)
    assert set(families) == {"polynomial × exponential", "Gamma", "rational"}


def test_rational_tails_that_cancel_are_taken_together():
    example = E(1 / x - 1 / (x + 1), 1, oo)
    found, _ = integrals.integrate_by_rule(example.form, example.span)
    assert complex(found) == pytest.approx(by_quadrature(example), rel=1e-10)


@pytest.mark.parametrize(
    ("example", "error"),
    [
        (E(exp(-x) + sqrt(x), 0, oo), NotIntegrableError),
        (E(exp(-x) / x - exp(-2 * x) / x, 0, oo), NoClosedFormError),  # Frullani's, which is log 2
        (E(exp(-x) + sp.sin(x), 0, 1), NoClosedFormError),
    ],
)
def test_one_divergent_term_decides_but_two_at_one_end_do_not(example, error):
    with pytest.raises(error):
        integrals.integrate_by_rule(example.form, example.span)
