"""Each public feature on a small and a large input, from the first call to the answer.

All data are simulated. A command's time includes starting Python and importing.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import convex
import numpy as np
import pandas as pd
import sympy as sp
from harness import BYTECODE, ms, row, table, timed

import symrob as sr

theta, c, a, b, x, y, m = sp.symbols("theta c a b x y m", real=True)
TV, KL, NORM = sr.TotalVariation(), sr.KullbackLeibler(), sr.SupNorm()
PLAIN = sp.exp(-((theta - c) ** 2)), sp.exp(-(theta**2) / 2), 1
AWKWARD = (
    -sp.log(1 + (theta - c) ** 2),
    sp.exp(-theta) / (1 + sp.exp(-theta)) ** 2,
    (1 + (theta - 1.2) ** 2 / 4) ** -2.5,
)
CALLS = {
    "sign regions": lambda p: repr(prefer(p).delta_signs) + repr(prefer(p).psi_signs),
    "`best`": lambda p: float(p.best()[0]),
    "`probability` and `expected_regret`": lambda p: repr(
        [prefer(p).probability, prefer(p).expected_regret]
    ),
    "sup-norm threshold, displayed": lambda p: repr(prefer(p).threshold(NORM)),
    "total-variation threshold, displayed": lambda p: repr(prefer(p).threshold(prior=TV)),
    "its witness": lambda p: prefer(p).threshold(prior=TV).prior,
    "its derivation": lambda p: prefer(p).threshold(prior=TV).derivation.latex(),
    "its plot": lambda p: prefer(p).threshold(prior=TV).plot(),
    "unimodal contamination": lambda p: size(p, prior=sr.Contamination("unimodal")),
    "density ratio": lambda p: size(p, prior=sr.DensityRatio()),
    "Kullback–Leibler": lambda p: size(p, prior=KL),
    "joint threshold": lambda p: size(p, utility=NORM, prior=TV),
    "`posterior_range`, total variation": lambda p: bounds(p, TV),
    "`posterior_range`, Kullback–Leibler": lambda p: bounds(p, KL),
    "`optimal` among three": lambda p: p.optimal(TV, 0.05, among=[-1, 0.5, 1]),
    "`tipping_points`": lambda p: float(p.prefer(a, over=-1).tipping_points(a, (0, 4))[0]),
    "`sweep`, 100 × 100": lambda p: (
        p.prefer(a, over=b)
        .threshold(NORM)
        .size.sweep({a: np.linspace(0.3, 0.6, 100)[:, None], b: np.linspace(-2, -1, 100)})
    ),
    "`verify`": lambda p: sr.verify(sp.sqrt(2) / 9, prefer(p).margin),
}


def prefer(problem):
    return problem.prefer(0.5, over=-1)


def size(problem, **neighbourhood):
    return float(prefer(problem).threshold(**neighbourhood).size)


def bounds(problem, family):
    return [float(end) for end in problem.posterior_range(sp.atan(theta), family, 0.05)]


def sample(density, count):
    rng = np.random.default_rng(1)
    columns = {x: rng.normal(0.5, 1, count).round(3)}
    if density.has(y):
        columns[y] = (rng.logistic(size=count) < 0.5 * columns[x]).astype(int)
    likelihood = sr.likelihood(density, columns)
    return size(sr.Problem(*PLAIN[:2], likelihood, state=theta, action=c), prior=TV)


def finite(count):
    payoffs = np.random.default_rng(0).normal(size=(10, count)).round(2) + 2 * np.eye(10, 1)
    utility = {name: dict(enumerate(row)) for name, row in enumerate(payoffs)}
    problem = sr.Problem(utility, dict.fromkeys(range(count), sp.Rational(1, count)))
    return repr(problem.prefer(0).threshold(prior=TV))


def draws(count):
    gains = np.random.default_rng(0).normal(0.3, 1, count)
    return sr.Problem.from_draws({"gain": gains}, {"go": "gain", "stop": 0})


def categories(count):
    model = {k: sp.binomial(count - 1, k) * m**k * (1 - m) ** (count - 1 - k) for k in range(count)}
    counts = {k: 10 + k for k in model} | {(0, 1): 7, None: 5}
    return float(sr.min_distance(model, counts, m, (0, 1), rule="minimax").params[m])


def regression(loss, rule):
    return lambda count: sr.regress(*convex.simulated(0, count, 3), loss, rule).bounds


def command(*words):
    run = [sys.executable, "-m", "symrob", *map(str, words)]
    subprocess.run(run, check=True, capture_output=True, env=BYTECODE)


SIZED = {
    "Cauchy sample, total variation": (lambda n: sample(1 / (1 + (x - theta) ** 2), n), 20, 1000),
    "logistic slope, total variation": (
        lambda n: sample(sp.exp(y * x * theta) / (1 + sp.exp(x * theta)), n),
        20,
        1000,
    ),
    "finite states, ten alternatives": (finite, 10, 500),
    "draws, `interval`": (
        lambda n: draws(n).prefer("go").threshold(prior=TV).interval(),
        1000,
        10**6,
    ),
    "draws, `posterior_range`": (
        lambda n: float(draws(n).posterior_range(sp.Symbol("gain"), TV, 0.1)[0]),
        1000,
        10**6,
    ),
    "`Intervals.parse`, all different": (
        lambda n: sr.Intervals.parse([f"{k}-{k + 5}" for k in range(n)]),
        1000,
        100_000,
    ),
    "`min_distance`, by categories": (categories, 3, 7),
    "`regress`, absolute, minimin": (regression("absolute", "minimin"), 300, 30_000),
    "`regress`, Huber, interval dominance": (
        regression("huber", "interval_dominance"),
        300,
        30_000,
    ),
    "`regress`, squared, black box": (regression("squared", "black_box"), 300, 30_000),
    "`confidence`, minimax least squares": (
        lambda n: sr.regress(*convex.simulated(0, n, 3), rule="minimax").confidence(rng=0),
        300,
        30_000,
    ),
}


def measured(job, *arguments):
    """A quick job is run twice, since its first run may load a library."""
    seconds, _ = timed(partial(job, *arguments), 1)
    return ms(min(seconds, timed(partial(job, *arguments), 1)[0]) if seconds < 3 else seconds)


def on_new_problem(call, given):
    return call(sr.Problem(*given, state=theta, action=c))


def threshold_command(utility, prior, likelihood):
    words = "--utility", utility, "--prior", prior, "--likelihood", likelihood
    command("threshold", *words, "--prefer", 0.5, "--over", -1)


def fit_command(folder, count):
    options = "--response", "y", "--covariates", "age", "--rule", "minimax"
    command("fit", Path(folder, f"{count}.csv"), *options)


def main():
    table("from a new `Problem`", "normal model", "log loss, logistic prior, t likelihood")
    for name, call in CALLS.items():
        row(name, *(measured(on_new_problem, call, given) for given in (PLAIN, AWKWARD)))
    row("`symrob threshold`", *(measured(threshold_command, *given) for given in (PLAIN, AWKWARD)))

    table("by size", "sizes", "small", "large")
    with tempfile.TemporaryDirectory() as folder:
        for count in (300, 300_000):
            ages = np.random.default_rng(0).integers(4, 16, count) * 5
            columns = {"age": [f"{k}-{k + 4}" for k in ages], "y": np.sin(range(count)) + ages / 9}
            pd.DataFrame(columns).to_csv(Path(folder, f"{count}.csv"), index=False)
        jobs = SIZED | {"`symrob fit`": (partial(fit_command, folder), 300, 300_000)}
        for name, (job, *sizes) in jobs.items():
            row(name, "{:,} and {:,}".format(*sizes), *(measured(job, count) for count in sizes))
