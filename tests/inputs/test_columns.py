import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy as sp

import symrob as sr

X = pd.Series([0.0, 1, 2, 3, 4, 5], index=list("abcdef"), name="x")
Y = 2 * X + 1
LINE = pytest.approx([1, 2])


def line(y, X, **options):
    return list(sr.regress(y, X, rule="minimax", **options).params.values())


@pytest.mark.parametrize(
    "column",
    [
        np.ma.masked_equal([1, -999, 3], -999),
        list(np.ma.masked_equal([1, -999, 3], -999)),
        [1, None, 3],
        [1, pd.NaT, 3],
        [1, np.datetime64("NaT", "D"), 3],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 3], dtype="int64[pyarrow]"),
        pl.Series([1, None, 3]),
        pa.array([1, None, 3]),
        pd.to_datetime(pd.Series(["2020-01-01", None, "2020-01-03"])),
        pd.to_timedelta(pd.Series([1, None, 3]), unit="D"),
    ],
)
def test_a_missing_value_is_refused_by_its_row(column):
    for use in (sr.Intervals, lambda x: line([1, 2, 4], x), lambda x: line([1, 2, 4], {"x": x})):
        with pytest.raises(sr.InputError, match="missing in row 1"):
            use(column)


@pytest.mark.parametrize(
    "column, cause",
    [
        (np.array(["2020-01-01"], "datetime64[D]"), "dates or durations"),
        (pd.Series(pd.date_range("2020", periods=2, tz="UTC")), "dates or durations"),
        (pl.Series([datetime.timedelta(1)]), "dates or durations"),
        ([1, np.timedelta64(1, "D")], "dates or durations"),
        (np.array([1, 2j]), "must be numbers"),
        (["1_000"], "must be numbers"),
        ([10**400], "must be numbers"),
        ({1, 2}, "Give a list"),
        ([[1, 2], [3]], "one column"),
        (pd.DataFrame({0: [5], 1: [6]}), "not a table"),
    ],
)
def test_what_is_no_column_of_numbers_is_refused(column, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.Intervals(column)


def test_numbers_of_any_type():
    column = [Decimal("0.5"), Fraction(1, 4), sp.Rational(1, 8), True, np.float32(2), "3"]
    assert sr.Intervals(column).lower.tolist() == [0.5, 0.25, 0.125, 1, 2, 3]


@pytest.mark.parametrize(
    "frame", [pl.DataFrame, pa.table, pd.DataFrame, lambda x: pd.DataFrame(x).to_records(False)]
)
def test_frames_of_any_library(frame):
    fit = sr.regress(Y.tolist(), frame({"x": X.tolist()}), rule="minimax")
    assert fit.params == pytest.approx({"intercept": 1, "x": 2})
    assert fit.predict(frame({"note": ["new"], "x": [10]})) == pytest.approx([21])


def test_a_mask_survives_in_an_array_of_rows():
    rows = np.ma.masked_equal([[0, 1], [1, -999], [2, 0], [3, 5]], -999)
    for given in (rows, list(rows)):
        with pytest.raises(sr.InputError, match="x2.*missing in row 1"):
            line([1, 2, 3, 5], given)


def test_pandas_rows_pair_by_index():
    backwards = Y.sort_values(ascending=False)
    assert line(backwards, X) == LINE
    assert line(sr.Intervals(backwards - 1, Y + 1), X.to_frame()) == LINE
    assert line(sr.Intervals.parse(backwards.astype(str))[1:], X[:-1]) == LINE
    assert sr.lir(backwards, X).params == pytest.approx({"intercept": 1, "slope": 2})
    weights = pd.Series([0, 1, 1, 1, 1, 1], index=list("fedcba"))
    assert line(Y.where(X < 5, 99), X, weights=weights) == LINE
    assert sr.Intervals(X, weights=weights).mean() == (2, 2)
    assert sr.Intervals.censored(X, weights == 0, (0, 9)).lower.tolist() == [0, 1, 2, 3, 4, 0]


def test_equal_indexes_may_repeat_labels():
    labels = list("aabbcc")
    assert line(Y.set_axis(labels), X.set_axis(labels)) == LINE


@pytest.mark.parametrize(
    "y, x, weights, cause",
    [
        (Y[1:], X[:-1], None, r"not in the response \(row a\)"),
        (Y[1:], X, None, r"not in the response \(row a\)"),
        (Y.reset_index(drop=True), X, None, "pair by their index"),
        (Y.set_axis(list("aabbcc")), X.set_axis(list("ccbbaa")), None, "repeat labels"),
        (Y[::-1], X, [1, 2, 3, 4, 5, 6], "no index to say"),
        (Y, [1, 2], None, "differ in length"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(y, x, weights, cause):
    with pytest.raises(sr.InputError, match=cause):
        line(y, x, weights=weights)


@pytest.mark.parametrize("column", [list, pd.Series, lambda x: pd.Series(x, list("aabbcc"))])
def test_parsed_columns_pair_by_their_original_rows(column):
    y = sr.Intervals.parse(column(["1", "?", "5", "7", "9", "11"]), drop=["?"])
    x = sr.Intervals.parse(column(["0", "1", "2", "3", "?", "5"]), drop=["?"])
    whole = X.to_numpy()
    for covariate in (x, whole, whole[y.kept], column(whole)):
        assert line(y, covariate) == LINE
    assert line(y[x.kept[y.kept]], x[y.kept[x.kept]]) == LINE
    with pytest.raises(sr.InputError, match="[Ss]elect|one table"):
        line(y[:3], x[:3])


def test_unordered_categories_have_no_slope():
    codes = [1, 2, 3, 1, 2, 3]
    for column in (pd.Categorical(codes), pl.Series(map(str, codes), dtype=pl.Categorical)):
        with pytest.raises(sr.InputError, match="unordered categories"):
            line(Y, {"region": column})
    assert line([1, 3, 1, 3], {"treated": pd.Categorical([0, 1, 0, 1])}) == LINE


def test_the_kind_of_weights_travels_with_them():
    assert sr.Intervals([1, 2], weights=[3, 4]).weight_kind is None
    assert (
        sr.Intervals([1, 2], weights=[3, 4], weight_kind="sampling")[:1].weight_kind == "sampling"
    )
    counted = sr.Intervals.parse({"0-4": 3, "5-9": 1})
    assert (counted.mean(), counted.weight_kind) == ((1.25, 5.25), "counts")
    for weights, kind in (([1, 2], "survey"), ([1.5, 2], "counts"), (None, "counts")):
        with pytest.raises(sr.InputError, match="weight_kind"):
            sr.Intervals([1, 2], weights=weights, weight_kind=kind)
