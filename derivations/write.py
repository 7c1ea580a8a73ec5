"""Write the pages in this folder from symrob's own steps: `python derivations/write.py`."""

from functools import cache
from pathlib import Path

import sympy as sp

import symrob as sr

theta, c, a, b = sp.symbols("theta c a b", real=True)
LAPLACE = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)) / 2, state=theta, action=c)
ZERO_OVER_ONE = LAPLACE.prefer(0, over=1)
UNIT = sr.SupNorm(bounds=(0, 1))
SETTING = (
    "From Ruggeri, Martín and Ríos Insua (2003). The utility is $e^{-|\\theta - c|}$, the prior "
    "is $e^{-|\\theta|}/2$, and there are no data."
)


def example_1():
    preference = LAPLACE.prefer(a, over=b, assuming=(a >= 0) & (a < b))
    return {"The utility threshold for a over b": preference.threshold(utility=sr.SupNorm())}


def example_2():
    return {"0 over 1, for utilities between 0 and 1": ZERO_OVER_ONE.threshold(utility=UNIT)}


def example_3():
    return {"0 over 1, in total variation": ZERO_OVER_ONE.threshold(prior=sr.TotalVariation())}


def example_4():
    return {"0 over 1, when both move": ZERO_OVER_ONE.threshold(UNIT, sr.TotalVariation())}


def normal_model():
    prior = sp.exp(-(theta**2) / 2) / sp.sqrt(2 * sp.pi)
    likelihood = sp.exp(-((theta - 1) ** 2) / 2)
    problem = sr.Problem(sp.exp(-((theta - c) ** 2) / 2), prior, likelihood, state=theta, action=c)
    preference = problem.prefer(sp.S.Half, over=2)
    return {"The utility threshold for 1/2 over 2": preference.threshold(utility=sr.SupNorm())}


def categories():
    model = {"A": theta, "B": (1 - theta) / 2, "C": (1 - theta) / 2}
    counts = sp.symbols("n_A n_B n_C n_na", nonnegative=True)
    data = dict(zip([*model, tuple(model)], counts, strict=True))
    return {
        f"The {rule} estimate": sr.min_distance(model, data, theta, sp.Interval(0, 1), rule=rule)
        for rule in ("minimax", "minimin", "dominance")
    }


PAGES = {
    "example-1": ("Example 1", SETTING, example_1),
    "example-2": ("Example 2", SETTING, example_2),
    "example-3": ("Example 3", SETTING, example_3),
    "example-4": ("Example 4", SETTING, example_4),
    "normal-model": (
        "A normal model",
        "The prior is standard normal, one observation of unit variance gave 1, and the utility "
        "is $e^{-(\\theta - c)^2/2}$.",
        normal_model,
    ),
    "categories": (
        "Minimum distance with missing categories",
        "A has probability $\\theta$, and B and C share the rest evenly. In $n_{na}$ records the "
        "category is missing. The last step of each derivation gives the upper end of the set.",
        categories,
    ),
}


@cache
def derivations(name):
    return {title: result.derivation for title, result in PAGES[name][2]().items()}


def page(name):
    title, setting, _ = PAGES[name]
    sections = [steps.markdown(heading) for heading, steps in derivations(name).items()]
    return "\n".join([f"# {title}\n\n{setting}\n", *sections])


if __name__ == "__main__":
    for name in PAGES:
        Path(__file__).with_name(f"{name}.md").write_text(page(name), encoding="utf-8")
