from math import inf

import numpy as np
import pandas as pd
import pytest

import symrob as sr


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


def ends(found):
    return list(zip(found.lower.tolist(), found.upper.tolist(), strict=True))


def test_several_quantiles():
    assert sr.Intervals([0, 2, 4], [1, 3, 5]).quantile([0.25, 0.5]) == [(0, 1), (2, 3)]


def test_a_mask_pairs_by_its_index():
    values = pd.Series([1, 2, 3], index=list("abc"))
    assert ends(sr.Intervals(values)[(values > 2)[::-1]]) == [(3, 3)]


def test_selecting_after_a_drop():
    found = sr.Intervals.parse(["1", "R", "3", "4"], drop=["R"])
    assert ends(found[np.array([True, True, False, True])]) == [(1, 1), (4, 4)]
    assert ends(found[[False, True, False]]) == [(3, 3)]
    for wrong, cause in [("a", "by position"), ([True, False], "2 entries for 3 rows")]:
        with pytest.raises(sr.InputError, match=cause):
            found[wrong]


def test_dropped_rows_may_have_gaps_elsewhere():
    y, x = sr.Intervals.parse(["1", "R", "5", "7"], drop=["R"]), pd.Series([0, np.nan, 2, 3])
    for given in (x.tolist(), x):
        assert sr.regress(y, {"x": given}, rule="minimax").params["x"] == pytest.approx(2)
    assert sr.regress(x, {"y": y}, rule="minimax").params["y"] == pytest.approx(0.5)
    labelled = sr.Intervals.parse(pd.Series(["1", "R", "5", "7"]), drop=["R"])
    assert sr.regress(labelled, {"x": x[::-1]}, rule="minimax").params["x"] == pytest.approx(2)
    assert sr.Intervals.parse(["1", "R", "4"], drop=["R"], weights=[1, np.nan, 2]).mean() == (3, 3)
    with pytest.raises(sr.InputError, match="missing in row 2"):
        sr.regress(y, {"x": [0, 1, np.nan, 3]}, rule="minimax")
