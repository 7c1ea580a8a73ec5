"""The dependence between rows, against what is known of an autoregression."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from symrob.calculus.sampling.chains import Chains, effective_count


def autoregression(correlation):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=100_000))


def mixing(column, index=None):
    return Chains({"x": column}, ["x"], index).mixing("x")


@pytest.mark.parametrize("correlation", [0, 0.8, 0.98])
def test_the_autocorrelation_time(correlation):
    time = (1 + correlation) / (1 - correlation)
    assert mixing(autoregression(correlation)).time == pytest.approx(time, rel=0.3)


def test_an_index_restores_the_order_of_sorted_rows():
    chain = autoregression(0.8)
    order = np.argsort(chain)
    assert mixing(chain[order]).needs_shuffling
    assert mixing(chain[order], pd.Index(order)) == mixing(chain)
    assert mixing(chain[order], pd.MultiIndex.from_arrays(divmod(order, 25_000))) == mixing(chain)


def test_the_effective_count_of_weights_whose_squares_underflow():
    assert effective_count(1e-200 * np.array([1, 1, 2])) == pytest.approx(16 / 6)
