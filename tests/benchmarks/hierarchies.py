"""Models whose unknowns are integrated out by rule. Each time includes building the problem."""

import sys
from functools import partial
from pathlib import Path

import sympy as sp
from harness import ms, row, table, timed

sys.path.append(str(Path(__file__).parents[1]))
from hierarchical_models import SCHOOLS, hierarchy, listed, quantity, simulated  # noqa: E402

KEYS = "advantage", "probability", "expected_regret", "density_ratio"
MODELS = {
    "Eight schools": (partial(hierarchy, **SCHOOLS), (8, 30)),
    "A/B test, 100,000 in each arm": (partial(listed, "ab-large"), (8, 30)),
    "Robust mixture prior": (partial(listed, "robust-control"), (8,)),
    "100 simulated groups": (partial(hierarchy, **simulated(100)), (8,)),
}


def answer(build, key, digits):
    return quantity(build(), key).evalf(digits)


def tipping_scale():
    scale = sp.Symbol("scale", positive=True)
    return [x.evalf(8) for x in hierarchy(**SCHOOLS | {"scale": scale}).tipping_points(scale)]


def main():
    table("Model", "Digits", *(key.replace("_", " ").capitalize() for key in KEYS))
    for name, (build, precisions) in MODELS.items():
        for digits in precisions:
            times = (timed(partial(answer, build, key, digits), runs=1)[0] for key in KEYS)
            row(name, digits, *map(ms, times))
    table("Tipping point", "Value", "Time")
    seconds, (flip,) = timed(tipping_scale, runs=1)
    row("Eight schools, the half-Cauchy scale", flip, ms(seconds))


if __name__ == "__main__":
    main()
