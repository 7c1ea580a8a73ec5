"""Which input matters: the time that it takes, and how often an EVPPI's interval is right.

`python tests/benchmarks/inputs.py [effort]` multiplies the number of samples by the effort. All
draws are simulated, and each true value is a closed form or a SciPy integral.
"""

import sys
from pathlib import Path

import numpy as np
from harness import ms, row, table, timed

import symrob as sr

sys.path.append(str(Path(__file__).parents[1]))
from known_information import CASES, IRRELEVANT  # noqa: E402

SAMPLES = {1_000: 100, 10_000: 40, 100_000: 10}
GAIN = (
    "0.5 + x0 + 0.8*(x1**2 - 1) + sin(2*x2) + x3*x4 + Piecewise((1.5, x5 > 0.7), (-0.5, True))"
    " + 0.4*x6 + 0.3*x7 + 0.2*x8 + 0.1*x9 + exp(x10/2) - 1"
)


def timings():
    """Of the 14 inputs, five have no effect by themselves. Each run has a fresh problem."""
    table("Draws of 14 inputs", "by_input(...).to_frame()", "For each 10,000 draws")
    for count in (10_000, 100_000, 1_000_000):
        rng = np.random.default_rng(0)
        draws = {f"x{k}": rng.normal(size=count) for k in range(14)}
        runs = 5 if count < 1_000_000 else 1
        fresh = [
            sr.Problem.from_draws(draws, {"go": GAIN, "stop": 0}).prefer("go") for _ in range(runs)
        ]
        seconds, _ = timed(lambda fresh=fresh: fresh.pop().by_input().to_frame(), runs)
        row(f"{count:,}", ms(seconds), ms(seconds * 10_000 / count))


def coverage(effort):
    table("95% intervals that hold the EVPPI", "EVPPI", *(f"{n:,} draws" for n in SAMPLES))
    for name, case in CASES.items():
        cells = []
        for count, samples in SAMPLES.items():
            seeds = range(max(round(samples * effort), 1))
            intervals = (case.value(count, seed).interval(rng=seed) for seed in seeds)
            cells.append(f"{sum(a <= case.truth <= b for a, b in intervals)} of {len(seeds)}")
        row(name, f"{case.truth:.4f}", *cells)


def irrelevance(effort):
    table("EVPPI exactly 0 for an irrelevant input", *(f"{n:,} draws" for n in SAMPLES))
    for name, case in IRRELEVANT.items():
        cells = []
        for count, samples in SAMPLES.items():
            seeds = range(max(round(4 * samples * effort), 1))
            cells.append(f"{sum(case.value(count, seed) == 0 for seed in seeds)} of {len(seeds)}")
        row(name, *cells)


main = timings  # The simulations take minutes, so they run only if this file is.

if __name__ == "__main__":
    effort = float(sys.argv[1]) if sys.argv[1:] else 1.0
    coverage(effort)
    irrelevance(effort)
