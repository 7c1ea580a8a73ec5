"""A threshold against a parameter, and the time to import."""

import subprocess
import sys
from functools import partial

import baselines
import numpy as np
import sympy as sp
from harness import BYTECODE, ms, row, side_by_side, table

import symrob as sr

x, c, b = sp.symbols("theta c b", real=True)
IMPORT = (
    "import sympy, time; t = time.perf_counter(); import symrob; print(time.perf_counter() - t)"
)


def sweep(rivals):
    problem = sr.Problem(sp.exp(-abs(x - c)), sp.exp(-abs(x)) / 2, state=x, action=c)
    return problem.prefer(0, over=b).threshold(prior=sr.TotalVariation()).size.sweep({b: rivals})


def main():
    table("Prior threshold at 10,000 rivals", "SciPy by hand", "symrob", "Ratio")
    for label, baseline, first in (
        ("from 0.2 to 5, against 10,000 solves", baselines.laplace_prior_sweep, 0.2),
        ("from 1 to 5, against 33 solves", baselines.laplace_prior_sweep_interpolated, 1),
    ):
        rivals = np.linspace(first, 5, 10_000)
        side_by_side(
            label,
            partial(baseline, rivals),
            partial(sweep, rivals),
            lambda theirs, ours: np.allclose(theirs, ours, rtol=1e-7, atol=0),
            runs=2,
        )
    run = [sys.executable, "-c", IMPORT]
    seconds = min(float(subprocess.check_output(run, env=BYTECODE)) for _ in range(5))
    table("start", "symrob")
    row("`import symrob`, after SymPy", ms(seconds))
