"""Normal hierarchies, and their answers by a Gaussian's conditioning and SciPy's quadrature."""

import json
from pathlib import Path

import numpy as np
import sympy as sp
from scipy import integrate, stats

import symrob as sr

SEVERAL = {
    case["name"]: case
    for case in json.loads((Path(__file__).parent / "cases" / "several.json").read_text())
}
SCHOOLS = {key: SEVERAL["eight-schools"][key] for key in ("y", "s", "spread", "scale", "cost")}
LINE, HALF = (-sp.oo, sp.oo), (0, sp.oo)
mu, tau = sp.symbols("mu tau", real=True)


def normal(x, mean, deviation):
    return sp.exp(-((x - mean) ** 2) / (2 * deviation**2)) / deviation


def hierarchy(y, s, spread, scale, cost, centred=True):
    """Whether the first group's effect is worth its cost. τ is half-Cauchy."""
    unknowns = sp.symbols(f"theta:{len(y)}", real=True)
    effects = unknowns if centred else [mu + tau * z for z in unknowns]
    groups = (normal(x, mu, tau) if centred else normal(x, 0, 1) for x in unknowns)
    problem = sr.Problem(
        {"go": effects[0] - cost, "stop": 0},
        sp.Mul(normal(mu, 0, spread), 1 / (1 + (tau / scale) ** 2), *groups),
        sp.Mul(*map(normal, effects, y, s)),
        state=(mu, tau, *unknowns),
        domain=[LINE, HALF, *[LINE] * len(y)],
    )
    return problem.prefer("go", over="stop")


def simulated(groups, centre=8):
    rng = np.random.default_rng(groups)
    s = rng.uniform(5, 20, groups).round(1)
    y = rng.normal(centre, np.hypot(s, 6)).round(1)
    return {"y": y.tolist(), "s": s.tolist(), "spread": centre, "scale": 5, "cost": centre - 6}


def by_scipy(y, s, spread, scale, cost):
    """The advantage, the probability that it is positive, and the expected regret."""
    y, s = np.array(y), np.array(s)

    def given(t):
        prior = spread**2 + t**2 * np.eye(len(y))
        covariance = prior + np.diag(s**2)
        gain = np.linalg.solve(covariance, prior[0])
        mean, deviation = gain @ y - cost, np.sqrt(gain[0]) * s[0]
        size = -(np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)) / 2
        z = mean / deviation
        regret = deviation * stats.norm.pdf(z) - mean * stats.norm.sf(z)
        return size - np.log1p((t / scale) ** 2), np.array([1, mean, stats.norm.cdf(z), regret])

    def integrand(t):
        size, values = given(t)
        return np.exp(size - top) * values

    top = given(scale)[0]
    totals = integrate.quad_vec(integrand, 0, np.inf, epsrel=1e-10)[0]
    return dict(
        zip(("advantage", "probability", "expected_regret"), totals[1:] / totals[0], strict=True)
    )


def listed(name):
    """A model of several.json that is given by its expressions."""
    case = SEVERAL[name]
    symbols = {name: sp.Symbol(name, real=True) for name in case["state"]}

    def read(text):
        return sp.sympify(text, symbols)

    problem = sr.Problem(
        {"go": read(case["gain"]), "stop": 0},
        tuple(map(read, case["priors"])),
        read(case["likelihood"]),
        state=tuple(symbols.values()),
        domain=[tuple(map(read, ends)) for ends in case["domain"]],
    )
    return problem.prefer("go", over="stop")


def quantity(preferred, key):
    if key == "density_ratio":
        return preferred.threshold(prior=sr.DensityRatio()).size
    return getattr(preferred, key)
