import json
import subprocess
import sys

import pandas as pd
import pytest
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


@pytest.fixture
def fit(tmp_path, capsys):
    """Runs `symrob fit` on a file with this text, and returns what it prints."""

    def run(text, options, name="data.csv"):
        if text is not None:
            (tmp_path / name).write_text(text)
        code = main(["fit", str(tmp_path / name), *options.split()])
        printed = capsys.readouterr()
        assert code == (2 if printed.err else 0)
        return printed.out + printed.err

    return run


def mean(fit, text, options):
    return json.loads(fit(text, f"{options} --rule black_box --json"))["bounds"]["intercept"]


@pytest.mark.parametrize(
    "text, options, cause",
    [
        ("", "", "is empty"),
        ("town,v\nA,1\nB,2\nTotal,3\n\n", "", "Row 4 is labelled 'Total'"),
        ("town;v\nA;950\nB;1.200\n", "", "'1.200' in row 3"),
        ("town;v\nA;950\nB;1,200\n", "", "'1,200' in row 3"),
        ("Title\nv\n5\n7+\n", "", "unbounded in row 4. Cap them with --within,"),
        ("v\nx\n5+\n6\n7+\n", "--drop x", "unbounded in 2 rows: 3, 5."),
        ("v,w\n5,1\n7,-1\n", "--weights w", "negative or infinite in row 3"),
        ("v,f\n5,TRUE\n7,maybe\n", "--covariates v<f", "neither true nor false in row 3"),
        ("v\n1\n2\n", "--within v 0 1<2", "--within needs numbers"),
        ("v\n1\n2\n", "--confidence 0", "between 0 and 1"),
        ("v\nx\n", "--drop x", "leaves no rows"),
    ],
)
def test_fit_names_the_cause_and_the_files_own_row(fit, text, options, cause):
    assert cause in fit(text, f"--response v --rule minimax {options}")


@pytest.mark.parametrize(
    "text, options, value",
    [
        ("town;v\nA;800\nB;1.200\n", "--decimal ,", 1000),
        ("town;v\nA;800\nB;1.200\n", "--decimal .", 400.6),
        ("town;v\nA;0.8\nB;1.200\n", "", 1),
        ("town,v\nA,800\nB,1.200\n", "", 400.6),
        ("```csv\ntown,v\nA,1\nB,2\n```\n", "", 1.5),
        ("fraction,v\ntotal,1\ndissolved,2\ntotal,3\n", "", 2),
    ],
)
def test_what_is_not_ambiguous_is_read(fit, text, options, value):
    assert mean(fit, text, f"--response v {options}") == pytest.approx([value, value])


def test_a_range_beside_a_flag_stays_a_range(fit):
    text = "v,f\n5-6,FALSE\nRefused,FALSE\n4,TRUE\n"
    options = "--response v<f --within v<f 0 10 --unknown Refused"
    assert mean(fit, text, options) == pytest.approx([5 / 3, 20 / 3])


def test_a_table_on_a_later_sheet(fit, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["none"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame({"v": [1, 3]}).to_excel(book, sheet_name="Data")
    options = "--response v --rule minimax"
    assert "--sheet: Notes, Data" in fit(None, options, "book.xlsx")
    assert "2 rows were used" in fit(None, f"{options} --sheet Data", "book.xlsx")


def test_an_error_cell_is_not_a_blank(fit, tmp_path):
    pd.DataFrame({"v": [1, 2, "#DIV/0!"]}).to_excel(tmp_path / "book.xlsx", index=False)
    assert "'#ERROR' (row 4)" in fit(None, "--response v --rule minimax", "book.xlsx")


def test_the_level_is_not_rounded(fit):
    assert "97.5% confidence" in fit("v\n1\n2\n", "--response v --rule minimax --confidence 0.975")
