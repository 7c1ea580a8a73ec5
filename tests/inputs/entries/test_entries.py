"""Columns of entries whose plain reading would be wrong."""

import datetime
from math import inf

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symrob as sr

parse = sr.Intervals.parse


def ends(found):
    return list(zip(found.lower.tolist(), found.upper.tolist(), strict=True))


@pytest.mark.parametrize(
    "column",
    [
        {"0.5 U": (-inf, 0.5), "0.7": (0.7, 0.7), "0.2UJ": (-inf, 0.2)},
        {"0.5 ND": (-inf, 0.5), "0.4 BDL": (-inf, 0.4), "0.3 (nd)": (-inf, 0.3)},
        {"ND (0.5)": (-inf, 0.5), "<0.4 U": (-inf, 0.4), "0.3 mg/L ND": (-inf, 0.3)},
        {"$1M-$5M": (1e6, 5e6), "$1.1k": (1100, 1100), "$2bn+": (2e9, inf), "7M": (7e6, 7e6)},
        {"£500k-£1m": (5e5, 1e6), "over £2.5m": (2.5e6, inf), "1M £": (1e6, 1e6)},
        {"500K-1M": (5e5, 1e6), "<=50K": (-inf, 5e4), "2 million": (2e6, 2e6)},
        {"₹5 lakh - ₹1 crore": (5e5, 1e7), "Rs. 1,00,000": (1e5, 1e5)},
        {"5 €": (5, 5), "€6": (6, 6), "EUR 7": (7, 7), "8 euros": (8, 8), "2 Mio. €": (2e6, 2e6)},
        {"-$5": (-5, -5), "$-6": (-6, -6), "US$7": (7, 7)},
        {"$10-$15/hr": (10, 15), "$20 per hour or more": (20, inf)},
        {"10³-10⁴": (1e3, 1e4), ">10⁵": (1e5, inf), "2.5×10⁻³": (0.0025, 0.0025)},
        {"10^3 CFU/mL": (1e3, 1e3), "<3 x 10^2 cfu/ml": (-inf, 300)},
        {"5 µg/m³": (5, 5), "6 ug/m3": (6, 6), "<1 μg/m^3": (-inf, 1)},
        {"<1 MPN/100 mL": (-inf, 1), "2 MPN/100mL": (2, 2)},
        {"Aged 5 to 9 years": (5, 9), "65 or greater": (65, inf), "70+ yrs": (70, inf)},
        {"1 year old": (1, 1), "85 years and over": (85, inf), ">5-10": (5, 10)},
        {"0-10m": (0, 10), "10-20 m": (10, 20), "0": (0, 0)},
        {"50k/yr": (5e4, 5e4), "60000 a year": (6e4, 6e4)},
        {"5.2 K/uL": (5.2, 5.2), "6 k/µL": (6, 6)},
        {"<0.5 MG/L": (-inf, 0.5), "1.250": (1.25, 1.25), "950": (950, 950)},
        {"$500-$1k": (500, 1000), "$1k-$2k": (1000, 2000)},
        {"1 or 2": (1, 2), "5 but less than 10": (5, 10), "<0.5 (LOD)": (-inf, 0.5)},
        {"<5 mg/L": (-inf, 5), "1.5": (1.5, 1.5), "7": (7, 7)},
        {"25-34": (25, 34), "35-65": (35, 65), "65+ years": (65, inf)},
        {"0-39g/day": (0, 39), "40-79": (40, 79), "120+": (120, inf)},
        {"15s": (15, 15), "20s": (20, 20)},
        {"1-2 times a week": (1, 2), "3+ times per week": (3, inf)},
        {"40 U/L": (40, 40), "<5 U/L": (-inf, 5)},
        {"-5 °C": (-5, -5), "-3 to 4 ℃": (-3, 4)},
        {"<1.000": (-inf, 1), "2.345": (2.345, 2.345)},
        {"1.000-2.000": (1, 2), "0.5-1.000": (0.5, 1)},
        {"<0.5": (-inf, 0.5), "-0.02": (-0.02, -0.02), "43739": (43739, 43739)},
        {"10000-19999": (10000, 19999), "43739": (43739, 43739)},
        {"0": (0, 0), "1-25%": (1, 25), "30": (30, 30)},
        {"２５～３４": (25, 34), "\u200e7": (7, 7), "1\u202f200": (1200, 1200)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_entries_with_one_reading(column):
    assert ends(parse(list(column))) == list(column.values())


@pytest.mark.parametrize(
    "entries, cause",
    [
        *(([e], "not a known unit") for e in ("0.5 J", "5 max", "2nd", "25a", "5 mil", "3 dozen")),
        *(([e], "not a known unit") for e in ("0.5 NQ", "5*", "25ᵃ", "1½", "5+ million", "2T")),
        *(([e], "superscript") for e in ("25¹", "10²", "5 years²", "<0.5³")),
        *(([e], "multiplier or a unit") for e in ("1M-5M", "300 K", "273K", "2B")),
        *(([e], "one end or for both") for e in ("$1-5M", "1500-2000k", "2-5×10³", "-5-10k")),
        *(([e], "not a known unit") for e in ("0.5 DL", "5 MM", "5/100", "5 T")),
        (["950", "1.250", "31.000"], "group thousands"),
        (pd.Series([7, 7, 3]).value_counts(), "to_dict"),
        (["900000", "2m"], "multiplier or a unit"),
        (["20s", "30s"], "decades"),
        (["5 U", "10 U"], "unit U"),
        (["-18", "18-69", "+70"], r"sign.*'-18' \(row 0\); '\+70' \(row 2\)"),
        ([-17, "18-69", "70+"], "sign"),
        (["0-9", "10-19", "-9", "-99", "-999"], "mark a code"),
        (["10.000 - 20.000 €"], "group thousands"),
        (["unter", "500-999", "1.000-1.999"], "group thousands"),
        (["€950", "€1.234"], "group thousands"),
        (["0-9", "43739", "20-29"], "dates as numbers"),
        ([0, 43467, 43529.0, "6+"], "dates as numbers"),
        (["ND<0.000"], "rounded away"),
        (["<0.00", "1"], "rounded away"),
        ([0.1, "26-50%"], "fractions or percentages"),
        (["$5", "5 €"], "different units"),
        (["50¢", "$1"], "different units"),
        (["5 mW", "5 MW"], "different units"),
        (["$5t"], "different units"),
        (["1-2 ND"], "no upper limit alone"),
        (["1e999"], "too large"),
        ([(1, np.nan), ("a", "b"), 1j, {}], "not numbers or ranges"),
        ([datetime.timedelta(1), np.timedelta64(1, "D"), datetime.time(5)], "durations"),
        (np.array(["2020-05-09"], "datetime64[ns]"), "look like dates"),
        (np.ma.masked_equal([1, -999], -999), r"blank: '' \(row 1\)"),
        (pd.Series(["1", "?"], index=["a", "b"]), r"\(row b\)"),
        (pd.DataFrame({"1": ["2"]}), "not a table"),
        (pd.Series({"0-4": 100, "5-9": 1}), "to_dict"),
    ],
)
def test_entries_with_two_readings_are_refused(entries, cause):
    with pytest.raises(sr.InputError, match=cause):
        parse(entries)


def test_each_ambiguity_has_a_way_out():
    assert ends(parse(["10.000 - 20.000 €"], decimal=",")) == [(1e4, 2e4)]
    assert ends(parse(["10.000 - 20.000 €"], decimal=".")) == [(10, 20)]
    for unit in ("s", "U", "M", "K", "m", "J", "Widgets"):
        assert ends(parse([f"20{unit}", "30"], units=[unit])) == [(20, 20), (30, 30)]
    meanings = {"-18": "<18", "+70": (70, None)}
    found = parse(["-18", "18-69", "+70", "70"], (0, 99), meanings=meanings)
    assert ends(found) == [(0, 18), (18, 69), (70, 99), (70, 70)]


def test_a_limit_must_leave_some_value():
    assert ends(parse(["≤0", "100+"], (0, 100))) == [(0, 0), (100, 100)]
    for entry in ("<0", ">100"):
        with pytest.raises(sr.InputError, match="leave no value"):
            parse([entry], (0, 100))
    with pytest.raises(sr.InputError, match="leaves no value.*row 1"):
        sr.Intervals.censored([1, 0], [False, True], (0, None))


@pytest.mark.parametrize("code", [-999, -999.0, "-999", "−999.00", np.int16(-999)])
def test_a_code_matches_by_value(code):
    entries = [1.5, -999, "-999", " -999.0", "-9.99e2", "-$999", "-999 mg"]
    assert ends(parse(entries, drop=[code])) == ends(parse(entries, drop=code)) == [(1.5, 1.5)]
    assert ends(parse(entries, (0, 9), [code]))[1:] == [(0, 9)] * 6
    assert ends(parse(["1,5", "-999,0"], decimal=",", meanings={code: 2}))[1] == (2, 2)


def test_codes_of_other_kinds():
    assert len(parse(pd.Series([1, -999.9], dtype="float32"), drop=[-999.9])) == 1
    assert ends(parse(["25 to 34 years", "≤5"], meanings={"25-34": [25, 35], "<5": 1})) == [
        (25, 35),
        (-inf, 5),
    ]
    assert ends(parse(["1 g", "1 mg"], meanings={"1g": "1000 mg"})) == [(1000, 1000), (1, 1)]
    assert ends(parse([datetime.datetime(2026, 5, 9)], meanings={"2026-05-09": "5-9"})) == [(5, 9)]
    with pytest.raises(sr.InputError, match="two meanings"):
        parse(["1", "9"], unknown=[9], drop=["9.0"])


def test_counts_of_entries():
    repeated = pd.Series(["0-4"] * 3 + ["5-9"])
    for counts in (repeated.value_counts(), repeated.value_counts().to_dict()):
        assert (parse(counts).mean(), parse(counts).weight_kind) == ((1.25, 5.25), "counts")
    assert parse(repeated.value_counts(normalize=True)).mean() == (1.25, 5.25)
    assert sr.Intervals(pl.Series(list(repeated), dtype=pl.Categorical)).mean() == (1.25, 5.25)


def test_remarks_keep_their_direction():
    remarks = ["<", None, ">"]
    found = sr.Intervals.censored([1, 5, 7], remarks, (0, 9), above=remarks)
    assert ends(found) == [(0, 1), (5, 5), (7, 9)]
    for flags, cause in [
        ({"above": ["<", "="]}, "says '<'"),
        ({"below": [">", "="]}, "says '>'"),
        ({"below": [1, 0], "above": [1, 0]}, "both below and above"),
        ({"below": [True, None]}, "neither true nor false in row 1"),
        ({"below": np.ma.masked_equal([1, 0], 0)}, "neither true nor false in row 1"),
    ]:
        with pytest.raises(sr.InputError, match=cause):
            sr.Intervals.censored([1, 5], **flags)


@pytest.mark.parametrize(
    "entries, unit",
    [
        (["2", "3", "10", "6 months"], "month"),
        (["0.2", "0.3", "50 ppb"], "ppb"),
        (["0.2", "0.3", "<50 ppb"], "ppb"),
        (["1-2", "3-5", "Less than 6 months"], "months"),
        (["40000", "$20 per hour"], "per hour"),
    ],
)
def test_a_unit_among_bare_numbers_must_be_declared(entries, unit):
    with pytest.raises(sr.InputError, match="bare numbers may not share"):
        parse(entries)
    assert len(parse(entries, units=[unit])) == len(entries)


def test_counts_of_bins_are_never_taken_for_data():
    counts = pd.cut(pd.Series([1, 2, 7]), [0, 5, 10]).value_counts()
    assert sr.Intervals(counts).mean() == pytest.approx((5 / 3, 20 / 3))
    with pytest.raises(sr.InputError, match="counts the brackets"):
        sr.regress(counts, {}, rule="black_box")


def test_remarks_of_laboratories():
    found = sr.Intervals.censored([1, 2, 3, 4, 5], ["<", None, "=", "U", "J"])
    assert ends(found) == [(-inf, 1), (2, 2), (3, 3), (-inf, 4), (5, 5)]
    for flags in (["Y", "U"], ["J", "N"], [True, None]):
        with pytest.raises(sr.InputError, match="neither true nor false"):
            sr.Intervals.censored([1, 2], flags)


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


@settings(max_examples=600)
@given(st.text("0123456789.,-–+<>=$ ()[]ektondif", max_size=10) | st.text(max_size=8))
def test_any_text_is_read_or_refused(text):
    try:
        found = sr.Intervals.parse([text])
    except sr.InputError as refusal:
        assert "row 0" in str(refusal)
    else:
        assert found.lower[0] <= found.upper[0]
