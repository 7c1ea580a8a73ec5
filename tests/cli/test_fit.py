import datetime
import json

import pandas as pd
import pytest

import symrob as sr
from symrob.cli import main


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


CLEAN = "dose,low,high\n1-2,1.5,2.5\n3-4,2.5,4\n5+,6,7.25\n"
FIT = [
    "--response",
    "low:high",
    "--covariates",
    "dose",
    "--within",
    "dose",
    "0",
    "8",
    "--rule",
    "minimax",
    "--json",
]


def fitted(path, capsys, *more):
    code = main(["fit", str(path), *FIT, *more])
    printed = capsys.readouterr()
    return json.loads(printed.out)["params"] if code == 0 else printed.err


@pytest.mark.parametrize(
    "text, more",
    [
        (CLEAN, []),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
        ("Doses, 2026\n\n" + CLEAN.replace("\n3", "\n,,\n\n3"), []),
        (CLEAN.replace(",", "\t"), []),
        (CLEAN.replace(",", ";").replace(".", ","), ["--decimal", ","]),
    ],
)
def test_files_as_people_save_them(text, more, tmp_path, capsys):
    (path := tmp_path / "data.csv").write_bytes(text.encode())
    y, x = sr.Intervals([1.5, 2.5, 6], [2.5, 4, 7.25]), sr.Intervals([1, 3, 5], [2, 4, 8])
    assert fitted(path, capsys, *more) == pytest.approx(
        sr.regress(y, {"dose": x}, rule="minimax").params
    )


def test_files_that_need_a_word_from_the_user(tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text(CLEAN.replace(",", ";").replace(".", ","))
    assert "--decimal" in fitted(path, capsys)
    sheet = pd.DataFrame(
        {"dose": ["1-2", datetime.datetime(2026, 3, 4)], "low": [1, 2], "high": [2, 3]}
    )
    sheet.to_excel(path := tmp_path / "data.xlsx", index=False)
    assert "look like dates" in (message := fitted(path, capsys))
    assert "row 3" in message


def test_a_refusal_offers_flags(fit):
    printed = fit("v\n1,5\n3 widgets\n", "--response v --rule minimax")
    for way_out in ("pass --decimal ',')", "in --units)", "--drop to leave", "or --meaning."):
        assert way_out in printed
    options = "--response v --rule minimax --weights w --confidence 0.9"
    assert "Give --weight-kind 'counts' if" in fit("v,w\n1,2\n3,4\n", options)


def test_an_entry_that_resembles_an_option_is_quoted_as_it_is(fit):
    assert "'drop=yes' (row 3)" in fit("v\n1\ndrop=yes\n", "--response v --rule minimax")
