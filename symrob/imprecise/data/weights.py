"""Weighted rows: how much data they are, their median, and which of them are equal."""

import numpy as np

from symrob.errors import InputError, Option
from symrob.imprecise.data.intervals import ROUNDING, Intervals, weighted_quantiles
from symrob.imprecise.data.sample import Sample
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Positions

# Up to here, merging equal rows saves less time than it takes.
_FEW_ROWS = 4000
_ROWS_SAMPLED = 2000  # enough to tell whether most rows repeat, at little cost


def is_ambiguous(sample: Sample) -> bool:
    """Whether the weights could be counts or sampling weights, and the two would differ."""
    weights = sample.weights
    return sample.weight_kind is None and not (weights % 1).any() and bool(weights.max() > 1)


def observations(sample: Sample, purpose: str) -> Floats:
    """How many observations each row holds: its count, or one whatever its sampling weight."""
    if is_ambiguous(sample):
        raise InputError(
            f"The weights are whole numbers, and {purpose} depends on what they mean. Give ",
            Option("weight_kind", "counts"),
            " if each says how often its row was observed, or ",
            Option("weight_kind", "sampling"),
            " if it says how many of the population the row stands for.",
        )
    return sample.weights if sample.weight_kind == "counts" else np.sign(sample.weights)


def are_equal(sample: Sample, purpose: str) -> bool:
    """Whether all observations weigh the same."""
    counts = observations(sample, purpose)
    each = sample.weights[counts > 0] / counts[counts > 0]
    return bool(np.ptp(each) <= ROUNDING * each.max())


def median(values: Floats, weights: Floats) -> float:
    """The middle of the weighted medians, which is the usual median of the repeated rows."""
    halves = (1 - ROUNDING) / 2, (1 + ROUNDING) / 2
    return float(weighted_quantiles(values, weights, halves).mean())


def first_alike(columns: list[Intervals]) -> Positions:
    """For each row, an equal one that can stand for it. Bracketed data have few distinct rows."""
    ends = [end for column in columns for end in (column.lower, column.upper)]
    count = len(ends[0])
    sample = np.array([end[:: 1 + count // _ROWS_SAMPLED] for end in ends])
    if count <= _FEW_ROWS or 2 * np.unique(sample, axis=1).shape[1] > sample.shape[1]:
        return np.arange(count)
    order = np.lexsort(ends)
    starts = np.r_[True, np.any([end[order[1:]] != end[order[:-1]] for end in ends], axis=0)]
    first = np.empty(count, dtype=int)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first
