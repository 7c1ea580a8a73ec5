"""How often `confidence` covers the population's whole set. All data are simulated.

`python tests/benchmarks/coverage.py [effort]` multiplies the number of samples by the effort.

The population has 20,000 people. Their covariate is a whole number from 0 to 9, and their response
is a line plus a skewed error, known only to the unit below it. The target is the set that the rule
gives on all of them. A sample is drawn with replacement, in one of three ways:

- none: 100 people, with equal chances.
- counts: 300 people, with equal chances, tabulated into distinct rows.
- sampling: 100 people, with chances in inverse proportion to whole-number weights from 500 to
  3,000. These rise with the response, so an unweighted fit would be biased.
"""

import sys
from functools import partial

import numpy as np
import sympy as sp
from harness import row, table

import symrob as sr

LEVEL = 0.95
PEOPLE = 20_000
KINDS = (None, "counts", "sampling")
# Samples for each rule. Those that are slow to refit get fewer.
RULES = {
    "minimax": 200,
    "minimin": 300,
    "black_box": 400,
    "dominance": 400,
    "interval_dominance": 50,
}
value, m = sp.symbols("value m")


def population():
    """Rows of (response's lower end, covariate, label), and their sampling weights."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, PEOPLE)
    y = np.floor(0.4 * x + rng.gamma(4, 0.7, PEOPLE))
    labels = rng.random(PEOPLE) < 1 / (1 + np.exp(2 - 0.5 * x))
    weights = np.clip(250 * y + 300 * labels + rng.integers(0, 800, PEOPLE), 500, 3000)
    return np.c_[y, x, labels], weights


def drawn(rows, weights, kind, rng):
    """A sample's rows, and the keywords that describe its weights."""
    if kind == "sampling":
        taken = rng.choice(PEOPLE, 100, p=1 / weights / (1 / weights).sum())
        return rows[taken], {"weights": weights[taken], "weight_kind": kind}
    if kind == "counts":
        return tabulated(rows[rng.integers(PEOPLE, size=300)])
    return rows[rng.integers(PEOPLE, size=100)], {}


def tabulated(rows):
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return distinct, {"weights": counts, "weight_kind": "counts"}


def banded(values):
    return sr.Intervals(values, values + 1)


def location(loss, rule, rows, **weighting):
    return sr.m_estimate(loss, {value: banded(rows[:, 0])}, m, rule, **weighting)


def line(loss, rule, rows, **weighting):
    return sr.regress(banded(rows[:, 0]), rows[:, 1], loss, rule, **weighting)


def logistic(rule, rows, **weighting):
    return sr.regress(rows[:, 2], banded(rows[:, 1]), "logistic", rule, **weighting)


def categories(rows):
    """Low, middling and high responses, of which those with the covariate 0 go unanswered."""
    answers = np.where(rows[:, 1] == 0, 3, np.digitize(rows[:, 0], [3, 5]))
    counts = dict(zip(["low", "middle", "high", None], np.bincount(answers, None, 4), strict=True))
    model = {"low": m, "middle": (1 - m) / 2, "high": (1 - m) / 2}
    return sr.min_distance(model, counts, m, sp.Interval(0, 1), rule="minimax")


def rare_dummy(rng):
    y = rng.normal(size=30)
    return sr.regress(sr.Intervals(y, y + 0.1), np.arange(30) < 3, rule="black_box")


def skewed(count, rng):
    y = rng.lognormal(size=count)
    return sr.regress(sr.Intervals(y, y + 0.1), {}, rule="black_box")


def coverage(fitted, target, samples):
    """Each parameter's share of intervals that hold the target, with its Monte Carlo error."""
    rng, (lower, upper) = np.random.default_rng(1), np.array(target, dtype=float).T
    ends = np.array([list(fitted(rng).confidence(LEVEL, rng).values()) for _ in range(samples)])
    # A target on the edge of a band is known only to the solvers' rounding.
    shares = ((ends[..., 0] <= lower + 1e-7) & (ends[..., 1] >= upper - 1e-7)).mean(axis=0)
    return ", ".join(f"{100 * p:.1f} ± {100 * np.sqrt(p * (1 - p) / samples):.1f}" for p in shares)


def by_kind(name, estimator, samples, kinds=KINDS):
    rows, weights = population()
    everyone, counts = tabulated(rows) if kinds == KINDS else (rows, {})
    target = list(estimator(everyone, **counts).bounds.values())

    def fitted(kind, rng):
        sample, weighting = drawn(rows, weights, kind, rng)
        return estimator(sample, **weighting)

    cells = [coverage(partial(fitted, k), target, samples) if k in kinds else "" for k in KINDS]
    row(name, samples, *cells)


def main(effort=1.0):
    def scaled(samples):
        return max(round(effort * samples), 1)

    table("coverage in %, intercept first", "samples", "no weights", "counts", "sampling weights")
    for name, model in ("mean", location), ("least squares", line):
        for rule, samples in RULES.items():
            by_kind(f"{name}, {rule}", partial(model, "squared", rule), scaled(samples))
    for name, estimator, samples, kinds in [
        ("median, black_box", partial(location, "absolute", "black_box"), 100, KINDS),
        ("Huber location, black_box", partial(location, "huber", "black_box"), 150, KINDS),
        ("logistic, minimax", partial(logistic, "minimax"), 150, KINDS),
        ("median regression, minimax", partial(line, "absolute", "minimax"), 80, ["sampling"]),
        ("median regression, black_box", partial(line, "absolute", "black_box"), 50, ["sampling"]),
        ("categories, minimax", categories, 150, [None]),
    ]:
        by_kind(name, estimator, scaled(samples), kinds)
    for name, fitted, target in [
        ("a dummy set in 3 of 30 rows", rare_dummy, [(0, 0.1), (-0.1, 0.1)]),
        ("mean of 30 log-normal values", partial(skewed, 30), [(np.exp(0.5), np.exp(0.5) + 0.1)]),
        ("mean of 300 log-normal values", partial(skewed, 300), [(np.exp(0.5), np.exp(0.5) + 0.1)]),
    ]:
        row(f"{name}, black_box", scaled(400), coverage(fitted, target, scaled(400)), "", "")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
