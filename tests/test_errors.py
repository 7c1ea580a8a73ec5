import pickle

import numpy as np
import pandas as pd
import pytest

import symrob as sr

LABELLED = pd.Series([1.0, np.nan, 3.0], index=list("abc"))


def refusal(call):
    with pytest.raises(sr.InputError) as caught:
        call()
    return caught.value


@pytest.mark.parametrize(
    "call, rows, options",
    [
        (lambda: sr.Intervals([1, 5, 7], [2, 4, 6]), [1, 2], []),
        (lambda: sr.Intervals(LABELLED), ["b"], []),
        (lambda: sr.Intervals([1, "x"]), [1], []),
        (lambda: sr.Intervals([1, 2], weights=[1, -1]), [1], []),
        (lambda: sr.Intervals([1, 2], None, [1, 0.5], weight_kind="counts"), [1], ["weight_kind"]),
        (lambda: sr.Intervals.censored([1, 20], [True, False], (0, 9)), [1], ["within"]),
        (lambda: sr.Intervals.censored([1, 2], ["yes", "maybe"]), [1], []),
        (lambda: sr.regress([1, 2, 3], {"x": LABELLED}, rule="minimax"), ["b"], []),
        (lambda: sr.regress(sr.Intervals.parse(["1", "5+"]), {}, rule="minimax"), [1], ["within"]),
        (
            lambda: sr.Intervals.parse(["2", "1,5"], row_numbers=[10, 20]),
            [20],
            ["decimal", "unknown", "drop", "meanings"],
        ),
    ],
)
def test_a_refusal_holds_its_rows_and_options(call, rows, options):
    error = refusal(call)
    assert (error.rows, error.options) == (rows, options)


def test_rows_that_the_message_has_no_room_for_are_kept():
    error = refusal(lambda: sr.Intervals.parse(["1", *"abcdefghijk", *"aaaaaa"]))
    assert "7 rows: 1, 12, 13, 14, 15, …" in str(error)
    assert "; and 3 more. " in str(error)
    assert sorted(error.rows) == list(range(1, 18))


def test_a_refusal_survives_the_way_back_from_another_process():
    error = refusal(lambda: sr.Intervals.parse(["1", "Refused"]))
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.rows, copy.options) == (str(error), [1], error.options)
