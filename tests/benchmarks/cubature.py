"""Two unknowns that no rule integrates out, from a new Problem each time."""

import json
from functools import partial
from pathlib import Path

import baselines
import sympy as sp
from harness import ms, row, side_by_side, table, timed

import symrob as sr

CASES = json.loads((Path(__file__).parents[1] / "cases" / "several.json").read_text())


def arguments(name):
    (case,) = (case for case in CASES if case["name"] == name)
    symbols = {s: sp.Symbol(s, real=True) for s in case["state"]}
    keys = "gain", "priors", "likelihood", "domain"
    gain, priors, likelihood, domain = (sp.sympify(case[k], symbols, rational=True) for k in keys)
    return {
        "utility": {"go": gain, "stop": 0},
        "prior": tuple(priors),
        "likelihood": likelihood,
        "state": tuple(symbols.values()),
        "domain": domain,
    }


def threshold(given, family, digits):
    return sr.Problem(**given).prefer("go").threshold(prior=family).size.evalf(digits)


def main():
    table("two unknowns", "SciPy by hand", "symrob", "ratio")
    side_by_side(
        "bioassay, density ratio, 9 digits",
        baselines.bioassay_density_ratio,
        partial(threshold, arguments("bioassay"), sr.DensityRatio(), 9),
        lambda theirs, ours: abs(ours / theirs - 1) < 1e-8,
        runs=9,
    )
    families = sr.DensityRatio(), sr.Contamination(), sr.TotalVariation(), sr.KullbackLeibler()
    table("threshold, 8 digits", *map(str, families))
    for name in ("mean-and-variance", "robust-control", "ab-large"):
        jobs = (partial(threshold, arguments(name), family, 8) for family in families)
        row(name, *(ms(timed(job, 1)[0]) for job in jobs))


if __name__ == "__main__":
    main()
