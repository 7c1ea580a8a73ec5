import re
from pathlib import Path

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import theta

import symrob as sr
from symrob.inputs.parsing import parse

SYMBOLS = {name: sp.Symbol(name, real=True) for name in ("theta", "lambda", "N", "S")}


@pytest.mark.parametrize(
    "text, meaning",
    [
        ("-theta^2/2", -(theta**2) / 2),
        ("0.1*θ² − 1e-400", theta**2 / 10 - sp.Rational(1, 10**400)),
        ("lambda*N*S", SYMBOLS["lambda"] * SYMBOLS["N"] * SYMBOLS["S"]),
        ("beta(2, 3)*e^theta", sp.beta(2, 3) * sp.exp(theta)),
        (
            "Piecewise((1, 0 < theta <= 1), (0, True))",
            sp.Piecewise((1, (theta > 0) & (theta <= 1)), (0, True)),
        ),
    ],
)
def test_reading(text, meaning):
    assert parse(text, SYMBOLS) == meaning


@pytest.mark.parametrize(
    "columns, text, mean",
    [
        ({"π": [0.1, 0.3], "z": [0, 0]}, "2*π + z", 0.4),
        ({"θ": [0.1, 0.3], "theta": [5, 5]}, "2*θ + theta", 5.4),
        ({"\u00b5": [0.1, 0.3]}, "\u00b5 + \u03bc²", 0.25),
        ({"\u00b5": [0.1, 0.3], "\u03bc": [1, 1]}, "\u00b5 + 10*\u03bc", 10.2),
        ({"R²": [0.1, 0.3], "R": [5, 5]}, "2*R² + R³", 125.4),
        ({"x₁": [0.1, 0.3], "x1": [5, 5]}, "x₁ + x1", 5.2),
        ({"β\u0302": [0.1, 0.3], "e": [5, 5]}, "β\u0302*e*1e1", 10),
        ({"x": [2, 2]}, "x⁻¹² * (x + 2)⁶", 1),
    ],
)
def test_a_columns_name_comes_before_any_other_meaning(columns, text, mean):
    problem = sr.Problem.from_draws(columns, {"A": text, "B": 0})
    assert float(problem.expected_utility("A")) == pytest.approx(mean)


@pytest.mark.parametrize(
    "text",
    [
        "theta.func",
        "[1]",
        "'a'",
        "open(1)",
        "2 theta",
        "9**9**9",
        "catalan(10**9)",
        "exp2(10**10)",
        "1e999999999",
        "(" * 999,
        "x",
        "1 # 2",
        "1j",
        "N > 1 & S > 2",
        "sqrt(N, 2)",
        "max(N - 1,000, 0)",
        "",
    ],
)
def test_refusals(text):
    with pytest.raises(sr.InputError):
        parse(text, SYMBOLS)


WORDS = [
    "theta",
    "1",
    "2.5",
    "0",
    "-",
    "+",
    "*",
    "/",
    "^",
    "(",
    ")",
    "(",
    ")",
    ",",
    "<",
    "&",
    "exp(",
    "sqrt(",
    "max(",
    "gamma(",
    "Piecewise(",
    "True",
    "oo",
    "if",
    ".",
    "[",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        assert isinstance(parse(text, SYMBOLS), sp.Basic | tuple)
    except sr.InputError as refusal:
        assert str(refusal)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("asech(theta) + acoth(theta)", sp.asech(theta) + sp.acoth(theta)),
        ("rf(theta, 0.5) * catalan(theta)", sp.rf(theta, sp.S.Half) * sp.catalan(theta)),
        ("hyper([1], (2, 3), theta)", sp.hyper([1], [2, 3], theta)),
    ],
)
def test_functions_are_read_as_sympy_spells_them(text, meaning):
    assert parse(text, {"theta": theta}) == meaning


def test_text_knows_every_function_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text(encoding="utf-8")
    names = re.findall(r"`(\w+)`", manual.partition("| Kind |")[2].partition("\n\n")[0])
    with pytest.raises(sr.InputError, match="Unknown function") as refusal:
        parse("nothing(1)", {})
    assert len(names) > 50
    assert set(names) <= set(re.findall(r"\w+", str(refusal.value)))
