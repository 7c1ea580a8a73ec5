"""A threshold against a parameter, and the time to import."""

import subprocess
import sys

import baselines
import numpy as np
import sympy as sp
from harness import BYTECODE, ms, row, side_by_side, table

import symrob as sr

x, c, b = sp.symbols("theta c b", real=True)
RIVALS = np.linspace(0.2, 5, 10_000)
IMPORT = (
    "import sympy, time; t = time.perf_counter(); import symrob; print(time.perf_counter() - t)"
)


def sweep():
    problem = sr.Problem(sp.exp(-abs(x - c)), sp.exp(-abs(x)) / 2, state=x, action=c)
    return problem.prefer(0, over=b).threshold(prior=sr.TotalVariation()).size.sweep({b: RIVALS})


def main():
    table("Job", "SciPy by hand", "symrob", "Ratio")
    side_by_side(
        "Prior threshold at 10,000 rivals",
        lambda: baselines.laplace_prior_sweep(RIVALS),
        sweep,
        lambda theirs, ours: np.allclose(theirs, ours, rtol=1e-7, atol=0),
        runs=2,
    )
    run = [sys.executable, "-c", IMPORT]
    seconds = min(float(subprocess.check_output(run, env=BYTECODE)) for _ in range(5))
    row("`import symrob`, after SymPy", "", ms(seconds), "")
