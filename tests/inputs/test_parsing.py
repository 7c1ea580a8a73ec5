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
    "text",
    [
        "theta.func",
        "[1]",
        "'a'",
        "open(1)",
        "2 theta",
        "9**9**9",
        "1e999999999",
        "(" * 999,
        "x",
        "1 # 2",
        "1j",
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
