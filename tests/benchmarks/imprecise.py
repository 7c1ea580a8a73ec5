"""Estimation from imprecise data. All data are simulated."""

from itertools import product

import convex
import numpy as np
import statsmodels.api as sm
import sympy as sp
from decisions import peak_megabytes
from harness import ms, row, side_by_side, table, timed
from sklearn.metrics.pairwise import rbf_kernel

import symrob as sr


def minimax_logistic(y, X):
    return np.array(list(sr.regress(y, X, "logistic", "minimax").params.values()))


def two_fits(y, x):
    """The poster's recipe: fit both extreme cases, and keep the one whose slope has its sign."""
    fits = [
        sm.Logit(y, sm.add_constant(np.where(y == side, x.lower, x.upper))).fit(disp=0).params
        for side in (1, 0)
    ]
    return fits[0] if fits[0][1] > 0 else fits[1]


def agree(theirs, ours):
    return np.allclose(theirs, ours, atol=2e-3)


def main():
    table("imprecise data", "alternative", "symrob", "ratio")
    y, X = convex.simulated(0, 200_000, 1, logistic=True)
    side_by_side(
        "minimax logistic, 200,000 × 1, two statsmodels fits",
        lambda: two_fits(y.lower, X["x0"]),
        lambda: minimax_logistic(y, X),
        agree,
    )
    y, X = convex.simulated(0, 5000, 5, logistic=True)
    side_by_side(
        "minimax logistic, 5,000 × 5, cvxpy",
        lambda: convex.regression(y, X, "logistic")[1],
        lambda: minimax_logistic(y, X),
        agree,
        3,
    )
    y, X = convex.simulated(0, 2000, 3)
    rows = np.column_stack([x.lower for x in X.values()])
    grams = {"rbf": lambda: rbf_kernel(rows, gamma=0.5), "linear": lambda: rows @ rows.T}
    for rule, kernel in product(("minimin", "minimax"), grams):
        side_by_side(
            f"{rule} svr, {kernel}, 2,000 × 3, cvxpy",
            lambda k=kernel, r=rule: convex.support_vectors(
                y, grams[k](), r, "epsilon_insensitive", 1, 0.1
            ),
            lambda k=kernel, r=rule: sr.svr(y, rows, k, r, gamma=0.5).predict(rows),
            agree,
            1,
        )
    table("imprecise data", "symrob", "allocated")
    x, m = sp.symbols("x m")
    labels, many = convex.simulated(0, 1_000_000, 10, logistic=True)
    y, boxes = (
        convex.simulated(1, 1_000_000, 1)[0],
        {n: convex.simulated(0, n, 1) for n in (500, 5000)},
    )
    jobs = {
        "minimax logistic, a million × 10": lambda: minimax_logistic(labels, many),
        "minimax least squares, a million × 10": lambda: sr.regress(y, many, rule="minimax"),
        "m_estimate, minimax, Huber, a million": lambda: (
            sr.m_estimate("huber", {x: y}, m, "minimax").bounds
        ),
        "m_estimate, minimin, Cauchy loss, a million": lambda: (
            sr.m_estimate(sp.log(1 + (x - m) ** 2), {x: y}, m, "minimin").bounds
        ),
        **{
            f"lir with its set, {n:,} rows": lambda d=d: sr.lir(d[0], d[1]["x0"], 0.15).bounds
            for n, d in boxes.items()
        },
    }
    for name, job in jobs.items():
        row(name, ms(timed(job, 1)[0]), peak_megabytes(job))
