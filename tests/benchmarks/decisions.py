"""Draws, several unknowns and tipping points. All draws are simulated."""

import tracemalloc

import numpy as np
import reference
import sympy as sp
from brute_force import total_variation_by_lp
from harness import ms, row, side_by_side, table, timed

import symrob as sr

TV = sr.TotalVariation()


def draws(count, alternatives):
    noise = np.random.default_rng(0).normal(size=(count, alternatives))
    return noise - 0.2 * np.arange(alternatives)


def threshold(array):
    return float(sr.Problem.from_draws(array).prefer(0).threshold(prior=TV).size)


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f} MB"


def main():
    table("draws", "HiGHS", "symrob", "ratio")
    few = draws(10_000, 2)
    side_by_side(
        "10,000 draws, total variation",
        lambda: total_variation_by_lp(few[:, 0] - few[:, 1], np.full(len(few), 1 / len(few))),
        lambda: threshold(few),
        lambda theirs, ours: abs(theirs - ours) < 1e-9,
        3,
    )
    table("decision", "symrob", "allocated")
    many, more = draws(1_000_000, 10), draws(10_000_000, 2)
    families = TV, sr.Contamination(), sr.DensityRatio()
    jobs = {
        "a million draws, ten alternatives": lambda: threshold(many),
        "ten million draws, two alternatives": lambda: threshold(more),
        "A/B test, three classes": lambda: [
            float(reference.ab_test().threshold(prior=f).size) for f in families
        ],
        "a tipmap weight": lambda: float(
            reference.trial(0.9).tipping_points("w", sp.Interval(0, 1))[0]
        ),
    }
    for name, job in jobs.items():
        row(name, ms(timed(job, 2)[0]), peak_megabytes(job))
