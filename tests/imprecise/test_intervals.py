import datetime
import json
from math import inf

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symrob as sr
from symrob.cli import main

WRITTEN = {
    "25-34": (25, 34),
    "25 – 34 years": (25, 34),
    "75+": (75, inf),
    "<5": (-inf, 5),
    "ND<10": (-inf, 10),
    "(2.0, 3.0]": (2, 3),
    "(-inf, -0.5]": (-inf, -0.5),
    "$8000 to 9999": (8000, 9999),
    "Lt $1000": (-inf, 1000),
    "$25000 or more": (25000, inf),
    "$10,000 - $14,999": (10000, 14999),
    "0-39g/day": (0, 39),
    "≥ 1.5 mg/L": (1.5, inf),
    "-5--2": (-5, -2),
    "−3 to 4": (-3, 4),
    "-7": (-7, -7),
    "1e-3": (0.001, 0.001),
    "$10k-$20k": (1e4, 2e4),
    "between 1 and 2": (1, 2),
    "18 and under": (-inf, 18),
    "5%": (5, 5),
    "Inf-Inf": None,
    "10-5": None,
    "10-20k": None,
}


@pytest.mark.parametrize("text", WRITTEN)
def test_entries_as_people_write_them(text):
    if WRITTEN[text] is None:
        with pytest.raises(sr.InputError, match="row 0"):
            sr.Intervals.parse([text])
    else:
        found = sr.Intervals.parse([text])
        assert (found.lower[0], found.upper[0]) == WRITTEN[text]


@pytest.mark.parametrize(
    "entries, cause",
    [
        (["1", "", None, np.nan], r"blank: '' \(3 rows: 1, 2, 3\)"),
        (
            ["Refused", "1-2", "Refused", "Not applicable"],
            r"'Refused' \(2 rows: 0, 2\); 'Not applicable' \(row 3\)",
        ),
        (
            ["09-May", "Oct-14", "2024-05-09", datetime.datetime(2024, 5, 9), "5/9"],
            "look like dates.*'5/9'",
        ),
        (["9-5"], "reversed"),
        (["5 mg", "1 g"], "different units"),
        (["1,5"], "decimal mark"),
    ],
)
def test_what_is_ambiguous_is_refused(entries, cause):
    with pytest.raises(ValueError, match=cause):
        sr.Intervals.parse(entries)


def test_saying_what_entries_mean():
    entries = ["refused", "<5", "N/A", "none", "1,5"]
    found = sr.Intervals.parse(
        entries, (0, 9), ["Refused"], drop=["n/a"], meanings={"None": 0}, decimal=","
    )
    assert (found.lower.tolist(), found.upper.tolist()) == ([0, 0, 0, 1.5], [9, 5, 0, 1.5])
    assert found.kept.tolist() == [True, True, False, True, True]


def test_pandas_intervals_and_flags():
    binned = pd.cut(pd.Series([1, 5]), [0, 2, 6])
    for found in (
        sr.Intervals(binned),
        sr.Intervals(pd.arrays.IntervalArray(binned)),
        sr.Intervals.parse(binned.astype(str)),
    ):
        assert found.mean() == (1, 4)
    assert sr.Intervals.censored([5, 7], ["TRUE", "FALSE"], within=(0, inf)).mean() == (3.5, 6)


def test_weights_act_as_repeated_rows():
    weighted, repeated = (
        sr.Intervals([0, 2, 9], [1, 4, inf], [2, 1, 0]),
        sr.Intervals([0, 0, 2], [1, 1, 4]),
    )
    assert weighted.mean() == repeated.mean()
    assert [weighted.quantile(p) for p in (0, 0.5, 0.7, 1)] == [(0, 1), (0, 1), (2, 4), (2, 4)]


@settings(max_examples=600)
@given(st.text("0123456789.,-–+<>=$ ()[]ektondif", max_size=10) | st.text(max_size=8))
def test_any_text_is_read_or_refused(text):
    try:
        found = sr.Intervals.parse([text])
    except sr.InputError as refusal:
        assert "row 0" in str(refusal)
    else:
        assert found.lower[0] <= found.upper[0]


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
