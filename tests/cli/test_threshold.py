import json
import subprocess
import sys

import sympy as sp
from reference import close, expected

from symrob.cli import main

LAPLACE = ["--utility", "exp(-abs(theta - c))", "--prior", "exp(-abs(theta))/2"]


def test_examples_1_to_3():
    command = [
        sys.executable,
        "-m",
        "symrob",
        "threshold",
        *LAPLACE,
        "--prefer",
        "0",
        "--over",
        "1",
    ]
    printed = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    for figure in ("positive on (-1/2, oo)", "0.16789", "0.17396", "0.10855", "(-0.1618", "0.0701"):
        assert figure in printed


def test_json(capsys):
    assert (
        main(["threshold", *LAPLACE, "--prefer", "0", "--over", "1", "--digits", "30", "--json"])
        == 0
    )
    report = json.loads(capsys.readouterr().out)
    for key in ("margin", "utility", "utility_unit", "prior"):
        assert close(sp.Float(report[key]["value"], 30), expected("laplace", key), 23)


def test_values_may_begin_with_a_minus(capsys):
    given = "--utility -(theta-c)^2 --prior exp(-theta^2/2) --domain -oo oo --prefer -1/2 --over -3"
    assert main(["threshold", *given.split()]) == 0
    assert "35/4" in capsys.readouterr().out


def test_a_refusal_is_one_line(capsys):
    assert main(["threshold", *LAPLACE, "--prefer", "1", "--over", "0"]) == 2
    assert capsys.readouterr().err.startswith("symrob: 0 is better than 1")


def test_text_is_never_run(tmp_path):
    target = tmp_path / "made"
    utility = f"__import__('os').mkdir({str(target)!r})"
    assert (
        main(["threshold", "--utility", utility, "--prior", "1", "--prefer", "0", "--over", "1"])
        == 2
    )
    assert not target.exists()
