"""The reference problems, and the quantities that they list."""

import json
from pathlib import Path

import sympy as sp

import symrob as sr

theta, c = sp.symbols("theta c", real=True)

CASES = {
    case["name"]: case
    for case in json.loads((Path(__file__).parent / "cases" / "thresholds.json").read_text())
}
NEIGHBOURHOODS = {
    "utility": {"utility": sr.SupNorm()},
    "utility_unit": {"utility": sr.SupNorm(bounds=(0, 1))},
    "prior": {"prior": sr.TotalVariation()},
    "contamination": {"prior": sr.Contamination()},
    "density_ratio": {"prior": sr.DensityRatio()},
}


def expression(text):
    return sp.sympify(text, locals={"theta": theta, "c": c})


def inputs(name):
    """The bare expressions of a case: utility, prior, likelihood, a, b and the domain's ends."""
    case = CASES[name]
    keys = ("utility", "prior", "likelihood", "a", "b")
    return [expression(text) for text in (*(case[key] for key in keys), *case["domain"])]


def prefer(utility, prior, likelihood, a, b, *domain):
    problem = sr.Problem(utility, prior, likelihood, state=theta, action=c, domain=domain)
    return problem.prefer(a, over=b)


def preference(name):
    return prefer(*inputs(name))


def quantity(preferred, key):
    if key in NEIGHBOURHOODS:
        return preferred.threshold(**NEIGHBOURHOODS[key]).size
    return getattr(preferred, key)


def listed(*keys):
    """(case, key) for each of these keys that a case has."""
    return [(name, key) for name, case in CASES.items() for key in keys if key in case["expect"]]


def expected(name, key):
    text = CASES[name]["expect"][key]
    return [sp.Float(end, 30) for end in text] if isinstance(text, list) else sp.Float(text, 30)


def close(found, wanted, digits):
    return found == wanted or abs(found - wanted) <= sp.Float(10) ** -digits * abs(wanted)


def problem(utility, prior, likelihood=1, **options):
    return sr.Problem(utility, prior, likelihood, state=theta, action=c, **options)


def laplace():
    """The problem of Examples 1 to 4."""
    return problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)) / 2)


def trial(level):
    """Go if P(θ > 0) reaches the level, with weight w on earlier trials (R's tipmap example)."""
    w = sp.Symbol("w", real=True)

    def normal(mean, sd):
        return sp.exp(-((theta - sp.Rational(mean)) ** 2) / (2 * sp.Rational(sd) ** 2))

    prior = sr.Mixture(
        [
            (0.7712779 * w, normal("1.4522408", "0.2507787")),
            (0.2287221 * w, normal("1.3626942", "0.5790250")),
            (1 - w, normal("0", "5.42")),
        ]
    )
    utility = {"go": sp.Heaviside(theta), "no go": level}
    return sr.Problem(utility, prior, normal("1.02", "1.4"), state=theta).prefer("go")


def ab_test():
    """Uniform priors, and 12 and 20 successes in 100 each."""
    p, q = sp.symbols("p q", real=True)
    likelihood = p**12 * (1 - p) ** 88 * q**20 * (1 - q) ** 80
    unit = sp.Interval(0, 1)
    return sr.Problem({"A": p, "B": q}, 1, likelihood, state=(p, q), domain=(unit, unit)).prefer(
        "B"
    )
