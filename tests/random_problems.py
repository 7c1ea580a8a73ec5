"""Seeded random problems, from a grammar of the priors, likelihoods and utilities in common use.

`python tests/random_problems.py 500` checks that many against brute force.
"""

import random
import sys
import time
from typing import NamedTuple

import sympy as sp
from brute_force import Grid, c, theta

import symrob as sr

TOLERANCE = 2e-3  # the grid's own error, at a jump or a singular end


class Drawn(NamedTuple):
    utility: sp.Expr
    prior: sp.Expr
    likelihood: sp.Expr
    a: sp.Expr
    b: sp.Expr
    domain: tuple
    bounded: bool


def draw(seed, standard=False):
    """The `standard` twin is in units of the problem's own scale, where doubles are safe."""
    rng = random.Random(seed)

    def number(lower, upper):
        return sp.Rational(rng.randint(int(20 * lower), int(20 * upper)), 20)

    def bump(z):
        return sp.exp(-(((z - number(-2, 2)) / number(0.3, 2)) ** 2) / 2)

    def logistic(z):
        return 1 / (1 + sp.exp(-z))

    scale = sp.Integer(10) ** rng.choice([0, 0, 0, -1, 1, -3, 3, -6, 6])
    kind = rng.choice(["line", "line", "half", "unit"])
    origin = scale * rng.choice([0, 0, 7, -300]) if kind == "line" else sp.S.Zero
    origin, scale = (sp.S.Zero, sp.S.One) if standard else (origin, scale)
    z = (theta - origin) / scale
    heavy = False
    if kind == "line":
        domain, actions = (-sp.oo, sp.oo), (-2, 2)
        shifted = (z - number(-1, 1)) / number(0.5, 2)
        heavy = rng.random() < 0.25
        priors = [
            lambda: bump(z),
            lambda: sp.exp(-abs(shifted)),
            lambda: bump(z) + number(0.1, 3) * bump(z) + bump(4 * z),
            lambda: sp.exp(-shifted) * logistic(shifted) ** 2,
            lambda: sp.exp(-shifted - sp.exp(-shifted)),
            lambda: bump(z) * (1 + sp.erf(number(-3, 3) * z)),
            lambda: sp.Max(0, 3 - abs(shifted)),
            lambda: sp.exp(-(abs(shifted) ** number(1, 3))),
        ]
        prior = (1 + shifted**2) ** -number(1, 3) if heavy else rng.choice(priors)()
        likelihoods = [
            lambda: sp.S.One,
            lambda: bump(z),
            lambda: 1 / (1 + (z - number(-3, 3)) ** 2),
            lambda: sp.exp(-abs(z - number(-2, 2))),
            lambda: logistic(z) ** rng.randint(1, 4) * logistic(-z) ** rng.randint(0, 4),
            lambda: sp.erfc(z - number(-1, 1)),
            lambda: sp.Heaviside(z - number(-1, 0)),
        ]
    elif kind == "half":
        domain, actions = (0, sp.oo), (0.1, 4)
        heavy = rng.random() < 0.2
        priors = [
            lambda: z ** number(-0.5, 4) * sp.exp(-z * number(0.5, 2)),
            lambda: sp.exp(-(sp.log(z) ** 2) * number(1, 3)) / z,
            lambda: z ** (k := number(0, 2)) * sp.exp(-(z ** (k + 1))),
            lambda: sp.exp(-(z**2) / 2),
            lambda: sp.exp(-1 / z - z) / z ** sp.Rational(3, 2),
        ]
        tails = [(1 + z) ** -number(2, 4), sp.exp(-2 / z) / z ** number(2, 4)]
        prior = rng.choice(tails) if heavy else rng.choice(priors)()
        likelihoods = [
            lambda: sp.S.One,
            lambda: z ** rng.randint(1, 30) * sp.exp(-z * rng.randint(4, 12)),
            lambda: bump(z - 2),
            lambda: 1 - sp.exp(-z),
            lambda: sp.exp(-number(0.5, 4) / z**2) / z ** rng.randint(1, 5),
        ]
    else:
        domain, actions = (0, scale), (0.05, 0.95)
        priors = [
            lambda: z ** number(-0.5, 4) * (1 - z) ** number(-0.5, 4),
            lambda: sp.S.One,
            lambda: z * (1 - z**2) ** number(0.5, 3),
            lambda: bump(4 * z),
            lambda: sp.Piecewise((number(1, 4), z < number(0.2, 0.8)), (1, True)),
        ]
        prior = rng.choice(priors)()
        likelihoods = [
            lambda: sp.S.One,
            lambda: z ** rng.randint(0, 9) * (1 - z) ** rng.randint(0, 9),
            lambda: z ** rng.randint(20, 90) * (1 - z) ** rng.randint(20, 90),
            lambda: (sp.Rational(1, 10) + z * sp.Rational(4, 5)) ** 5 * (1 - z) ** 2,
        ]
    t = (theta - c) / (scale * number(0.3, 2))
    bounded = [
        lambda: sp.exp(-abs(t)),
        lambda: sp.exp(-(t**2)),
        lambda: 1 / (1 + t**2),
        lambda: sp.Max(0, 1 - abs(t)),
        lambda: sp.Piecewise((1, abs(t) < 1), (0, True)),
        lambda: logistic(t * number(1, 3)) * logistic(2 - t),
        lambda: (sp.exp(-4 * (t - 1) ** 2) + sp.exp(-(t**2))) / 2,
    ]
    unbounded = [
        lambda: -abs(t),
        lambda: -sp.Max(number(1, 4) * t, -t),
        lambda: -sp.sqrt(1 + t**2),
        lambda: -sp.Piecewise((t**2 / 2, abs(t) < 1), (abs(t) - sp.S.Half, True)),
        lambda: -sp.log(1 + t**2),
        lambda: -(t**2),
    ]
    is_bounded = heavy or rng.random() < 0.55
    utility = rng.choice(bounded if is_bounded else unbounded)()
    a = number(*actions)
    b = next(b for b in iter(lambda: number(*actions), None) if b != a)
    likelihood = rng.choice(likelihoods)()
    a, b = origin + scale * a, origin + scale * b
    return Drawn(utility, prior, likelihood, a, b, domain, is_bounded)


def compare(seed):
    """{quantity: (symrob's value, the grid's value)} for the problem with this seed."""
    drawn, twin = draw(seed), draw(seed, standard=True)
    grid = Grid(*twin[:-1])
    if grid.margin < 0:
        drawn, twin = (d._replace(a=d.b, b=d.a) for d in (drawn, twin))
        grid = Grid(*twin[:-1])
    problem = sr.Problem(*drawn[:3], state=theta, action=c, domain=drawn.domain)
    size = grid.mass @ abs(grid.psi.clip(-1e300, 1e300))
    if grid.margin <= 1e-2 * size:
        # Too near a tie for a grid to be a reference. The two alternatives must still be close.
        values = [float(problem.expected_utility(x)) for x in (drawn.a, drawn.b)]
        evidence = grid.mass @ grid.like
        return {"tie": (size + (values[0] - values[1]) * evidence, size + grid.margin)}
    preference = problem.prefer(drawn.a, over=drawn.b)
    found = {
        "margin": (preference.margin, grid.margin),
        "utility": (preference.threshold(utility=sr.SupNorm()).size, grid.sup_norm()),
        "prior": (preference.threshold(prior=sr.TotalVariation()).size, grid.total_variation()),
    }
    if drawn.bounded:
        size = preference.threshold(utility=sr.SupNorm(bounds=(0, 1))).size
        found["utility_unit"] = size, grid.sup_norm((0, 1))
    if (ratio := grid.density_ratio()) < 1e9:  # beyond that, the losses lie where cells are wide
        found["ratio"] = preference.threshold(prior=sr.DensityRatio()).size, ratio
        if drawn.bounded:
            size = preference.threshold(prior=sr.KullbackLeibler()).size
            found["divergence"] = size, grid.kullback_leibler()
    return {name: (float(value), reference) for name, (value, reference) in found.items()}


def disagreements(found):
    # The grid reaches 2.7e10 widths out, so it sees a threshold of 0 as about 1e-10.
    return {
        name: (value, reference)
        for name, (value, reference) in found.items()
        if value != reference
        and not abs(value - reference) <= TOLERANCE * abs(reference) + 1e-8 * (value == 0)
    }


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    wrong, refused, slowest = 0, 0, 0.0
    for seed in seeds:
        start = time.perf_counter()
        try:
            differences = disagreements(compare(seed))
        except sr.SymrobError as error:
            refused += 1
            print(seed, "refused:", error, draw(seed)[:5], flush=True)
        else:
            wrong += bool(differences)
            if differences:
                print(seed, "differs:", differences, draw(seed)[:5], flush=True)
        slowest = max(slowest, seconds := time.perf_counter() - start)
        if seconds > 3:
            print(seed, f"took {seconds:.1f} s", draw(seed)[:5], flush=True)
    print(f"{len(seeds)} problems: {wrong} differ, {refused} refused, slowest {slowest:.1f} s")
