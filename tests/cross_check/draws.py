"""`from_draws` against the finite problem on the same rows, which is solved in exact arithmetic."""

import math
import random

import numpy as np
import sympy as sp

import symrob as sr

x, y, k = sp.symbols("x y k", real=True)

TV, MIXED, RATIO, KL = (
    sr.TotalVariation(),
    sr.Contamination(),
    sr.DensityRatio(),
    sr.KullbackLeibler(),
)
# In doubles, a sum of decimals that lies exactly on a step may fall on either side of it.
OFF = sp.Rational(1, 20_000)
RULES = ("maximality", "interval_dominance", "gamma_maximin", "gamma_maximax")


def decimal(rng, low, high, places=(0, 1, 4)):
    return sp.Rational(str(round(rng.uniform(low, high), rng.choice(places))))


def step(value, holds):
    return sp.Piecewise((value, holds), (0, True))


def utility(rng, rows):
    """Its steps often lie on a draw, and its coarse decimals often tie."""
    a, b = decimal(rng, -2, 2), decimal(rng, -1, 1)
    edge = rng.choice([rng.choice(rows)[x], decimal(rng, -2, 2)])
    return rng.choice([
        x, y, b, a * x + b, x + y, x * y + b, -((x - edge) ** 2), -abs(x - edge), sp.Max(x, y),
        step(a, x >= edge), step(a, x > edge) + b, step(y, x + y <= edge + OFF),
        sp.exp(-abs(x - b)),
    ])  # fmt: skip


def likelihood(rng, rows):
    edge = rng.choice(rows)[x]
    return rng.choice([
        1, 1, sp.exp(-((x - edge) ** 2) / 2), 1 / (1 + y**2), step(1, x <= edge), abs(x - edge) + 1,
        sp.exp(-800 - y),
    ])  # fmt: skip


def twins(rng):
    """The rows, and the same problem as draws and as finite states."""
    places = rng.choice([(0,), (1,), (4,), (0, 1, 4)])
    rows = [{s: decimal(rng, -2, 2, places) for s in (x, y)} for _ in range(rng.randint(2, 7))]
    rows += rng.sample(rows, rng.randint(0, 2))
    if rng.random() < 0.2:  # x and y then tie, though their sums in doubles need not
        rows = [{x: a[x], y: b[x]} for a, b in zip(rows, rng.sample(rows, len(rows)), strict=True)]
    weights = [rng.choice([0, 1, 1, 2, decimal(rng, 0, 3)]) for _ in rows]
    weights = weights if any(weights) and rng.random() < 0.5 else None
    utilities = {name: utility(rng, rows) for name in "abc"[: rng.randint(2, 3)]}
    utilities["a"] = utilities["a"] if utilities["a"].has(x, y) else utilities["a"] + x
    if rng.random() < 0.4:  # a rival that ties in one row, or on average
        values = [utilities["a"].xreplace(row) for row in rows]
        rivals = [utilities["a"].xreplace({x: y, y: x}), min(values), sum(values) / len(rows)]
        utilities["b"] = rng.choice(rivals)
    given, masses = likelihood(rng, rows), [sp.S(w) for w in weights or [1] * len(rows)]
    frame = {s.name: [float(row[s]) for row in rows] for s in (x, y)}
    doubles = weights and list(map(float, weights))

    def simulated(utilities=utilities):
        return sr.Problem.from_draws(frame, utilities, given, doubles)

    def finite(utilities=utilities):
        tables = {name: table(u, rows) for name, u in utilities.items()}
        return sr.Problem(
            tables, {i: m / sum(masses) for i, m in enumerate(masses)}, table(given, rows)
        )

    return rows, utilities, np.array(masses, float) / float(sum(masses)), simulated, finite


def table(expression, rows):
    return {i: sp.S(expression).xreplace(row) for i, row in enumerate(rows)}


def same(what, simulated, exact, unit=1):
    """Both give the same number, or both refuse."""
    first, second = (outcome(f, unit) for f in (simulated, exact))
    agree = first == second or (
        None not in (first, second) and math.isclose(first, second, rel_tol=1e-8, abs_tol=1e-10)
    )
    assert agree, f"{what}: {first} from draws, and {second} from states"


def outcome(compute, unit):
    try:
        return float(sp.S(compute().evalf(12)) / unit)
    except sr.InputError:
        return None


def distance(family, worst, stated):
    if family is TV:
        return np.abs(worst - stated).sum() / 2
    held = stated > 0
    ratios = worst[held] / stated[held]
    if family is MIXED:
        return 1 - ratios.min()
    assert not worst[~held].any()
    if family is RATIO:
        return ratios.max() / ratios.min()
    return float(worst[held] @ np.log(np.where(ratios > 0, ratios, 1)))


def check_witness(preferred, found, family, stated, margin, unit):
    """It lies in the class, and has the margin that is claimed for it."""
    assert found.prior.min() >= 0
    total = found.prior.sum()
    assert family is RATIO or math.isclose(total, 1, rel_tol=1e-9)
    assert distance(family, found.prior / total, stated) <= float(found.size) * (1 + 1e-7) + 1e-9
    again = outcome(lambda: preferred.margin_under(prior=found.prior), unit)
    assert again is None or math.isclose(again * total, margin, rel_tol=1e-7, abs_tol=1e-8), (
        f"the witness in {family} has the margin {again}, not {margin}"
    )


def check_classes(rng, problems, preferences, stated, h, unit):
    drawn, exact = preferences
    for family in (TV, MIXED, RATIO, KL):
        found = drawn.threshold(prior=family)
        same(
            f"threshold, {family}",
            lambda f=found: f.size,
            lambda f=family: exact.threshold(prior=f).size,
        )
        if found.prior is not None:
            check_witness(drawn, found, family, stated, 0, unit)
    family = rng.choice([TV, MIXED, RATIO, KL])
    size = decimal(rng, 0, 1) + (decimal(rng, 1, 3) if family is RATIO else 0)
    worst = drawn.worst_case(size, prior=family)
    same(
        f"worst case, {family}, {size}",
        lambda: worst.margin,
        lambda: exact.worst_case(size, prior=family).margin,
        unit,
    )
    check_witness(drawn, worst, family, stated, outcome(lambda: worst.margin, unit), unit)
    ranges = (p.posterior_range(f, family, size) for p, f in zip(problems, h, strict=True))
    for first, second in zip(*ranges, strict=True):
        same(f"range, {family}, {size}", lambda f=first: f, lambda f=second: f)
    if family is not KL:
        rule = rng.choice(RULES)
        kept = [problem.optimal(family, size, rule) for problem in problems]
        assert kept[0] == kept[1], f"{rule}, {family}, {size}: {kept}"


def check_utilities(rng, drawn, exact):
    norm = sr.SupNorm(rng.choice([None, (-20, 8)]), per_action=True)
    family = rng.choice([None, None, TV, MIXED])
    same(
        f"threshold, {norm}, {family}",
        lambda: drawn.threshold(norm, family).size,
        lambda: exact.threshold(norm, family).size,
    )


def check_tipping_points(utilities, simulated, finite):
    priced = {"a": utilities["a"] - k, "b": utilities["b"]}
    flips = [f(priced).prefer("a").tipping_points(k, (-50, 50)) for f in (simulated, finite)]
    assert len(flips[0]) == len(flips[1]) == 1
    same("tipping point", lambda: flips[0][0], lambda: flips[1][0])


def check(seed: int) -> None:
    rng = random.Random(seed)
    rows, utilities, stated, *makers = twins(rng)
    problems = []
    for make in makers:
        try:
            problems.append(make())
        except sr.InputError as error:
            assert "evidence is zero" in str(error)
    assert len(problems) != 1
    if not problems:
        return
    simulated, finite = problems
    for name in utilities:
        same(
            name,
            lambda n=name: simulated.expected_utility(n),
            lambda n=name: finite.expected_utility(n),
        )
    best = finite.best()
    assert simulated.best() == best, f"best: {simulated.best()}, not {best}"
    chosen = rng.choice(best)
    drawn, exact = preferences = [problem.prefer(chosen) for problem in problems]
    unit = max(value.evalf(15) for value in finite.likelihood.values())
    same("margin", lambda: drawn.margin, lambda: exact.margin, unit)
    for name in ("advantage", "probability", "expected_regret"):
        same(name, lambda n=name: getattr(drawn, n), lambda n=name: getattr(exact, n))
    h = utility(rng, rows)
    check_classes(rng, problems, preferences, stated, (h, table(h, rows)), unit)
    check_utilities(rng, drawn, exact)
    check_tipping_points(utilities, *makers)
    shown = rng.choice(
        [drawn.probability, drawn.threshold(prior=rng.choice([TV, MIXED, RATIO, KL]))]
    )
    assert "no value" not in str(shown)
