"""Each equation of a derivation is worked out afresh, by mpmath's quadrature."""

from itertools import pairwise
from pathlib import Path
from runpy import run_path

import mpmath as mp
import pytest
import sympy as sp

import symrob as sr

FOLDER = Path(__file__).parents[1] / "derivations"
PAGES = run_path(str(FOLDER / "write.py"))


def worked_out(side, meanings):
    for _ in range(3):
        side = side.xreplace(meanings)
    side = side.replace(lambda part: isinstance(part, sp.Integral), by_quadrature)
    return side.subs(dict.fromkeys(side.free_symbols, sp.Rational(3, 10))).evalf(20)


def by_quadrature(integral):
    ((x, *ends),) = integral.limits
    f = sp.lambdify(x, integral.function, "mpmath")
    return sp.Float(mp.quad(f, [float(end) for end in ends]))


def equalities_that_hold(derivation):
    checked = 0
    for equation in (e for step in derivation.steps for e in step.equations):
        values = [float(worked_out(side, derivation.meanings)) for side in equation.sides]
        for left, right in pairwise(values):
            assert left == pytest.approx(right, rel=1e-8, abs=1e-10), str(equation)
            checked += 1
    return checked


@pytest.mark.parametrize("name", PAGES["PAGES"])
def test_every_equation_holds_and_the_page_is_current(name):
    assert sum(map(equalities_that_hold, PAGES["derivations"](name).values())) >= 3
    assert (FOLDER / f"{name}.md").read_text(encoding="utf-8") == PAGES["page"](name)


theta = sp.Symbol("theta", real=True)
OBSERVED = sr.Problem(
    {"go": theta, "stop": 0}, sp.exp(-(theta**2) / 4), sp.exp(-((theta - 1) ** 2) / 2), state=theta
)


def meaning(derivation, name):
    return float(derivation.meanings[sp.Symbol(name, real=True)])


@pytest.mark.parametrize("end", [0, 1])
def test_both_ends_of_a_range_are_derived_for_the_stated_function(end):
    value = OBSERVED.posterior_range(theta, sr.Contamination(), 0.1)[end]
    assert meaning(value.derivation, "T") == pytest.approx(2 / 3)
    assert meaning(value.derivation, "k") == pytest.approx(float(value))
    assert equalities_that_hold(value.derivation) >= 3


@pytest.mark.parametrize("centre", [0, 0.25])
def test_a_unimodal_contamination_is_derived_in_the_stated_variable(centre):
    found = OBSERVED.prefer("go").threshold(prior=sr.Contamination("unimodal", centre))
    psi = lambda t: t * mp.exp(-((t - 1) ** 2) / 2)
    end = mp.findroot(lambda z: (z - centre) * psi(z) - mp.quad(psi, [centre, z]), -1)
    assert meaning(found.derivation, "z") == pytest.approx(float(end))
    assert equalities_that_hold(found.derivation) >= 3


def test_a_symmetric_contamination_says_that_it_mirrors():
    found = OBSERVED.prefer("go").threshold(prior=sr.Contamination("symmetric", -1))
    assert "mirror image" in str(found.derivation)


def test_a_parameter_keeps_its_name_to_itself():
    m = sp.Symbol("m", real=True)
    problem = sr.Problem({"go": theta - m, "stop": 0}, 1, state=theta, domain=(-3, 3))
    derivation = problem.prefer("go").threshold(prior=sr.Contamination()).derivation
    assert "m' = -m - 3" in str(derivation)
    assert equalities_that_hold(derivation) >= 3
