"""Each equation of a derivation is worked out afresh, by mpmath's quadrature."""

from itertools import pairwise
from pathlib import Path
from runpy import run_path

import mpmath as mp
import pytest
import sympy as sp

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


@pytest.mark.parametrize("name", PAGES["PAGES"])
def test_every_equation_holds_and_the_page_is_current(name):
    checked = 0
    for derivation in PAGES["derivations"](name).values():
        for equation in (e for step in derivation.steps for e in step.equations):
            values = [float(worked_out(side, derivation.meanings)) for side in equation.sides]
            for left, right in pairwise(values):
                assert left == pytest.approx(right, rel=1e-8, abs=1e-10), str(equation)
                checked += 1
    assert checked >= 3
    assert (FOLDER / f"{name}.md").read_text(encoding="utf-8") == PAGES["page"](name)
