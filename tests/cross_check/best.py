"""`best` against a scan of the expected utility that NumPy works out alone."""

import random
from typing import NamedTuple

import numpy as np
import sympy as sp

import symrob as sr

theta, c = sp.symbols("theta c", real=True)

# The scan looks this far to each side of a breakpoint, for values that are only approached.
BESIDE = 1e-7
FAR = 1e5
NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


class Term(NamedTuple):
    """It may break where c - theta is one of `offsets`, and where c is one of `actions`."""

    written: sp.Expr
    computed: object
    offsets: tuple = ()
    actions: tuple = ()


def decimal(rng, low, high):
    return round(rng.uniform(low, high), rng.choice([1, 4]))


def gap(x, y):
    """x - y, without the rounding that would put a decimal on the wrong side of a step."""
    return np.round(x - y, 11)


def main_term(rng):
    w, q = decimal(rng, 0.2, 1.5), decimal(rng, 0.1, 0.9)
    d, step = theta - c, lambda value, holds: sp.Piecewise((value, holds), (0, True))
    return rng.choice([
        Term(-(d**2), lambda t, a: -((t - a) ** 2)),
        Term(-abs(d), lambda t, a: -abs(t - a), (0,)),
        Term(sp.Min(c, theta) - q * c, lambda t, a: np.minimum(a, t) - q * a, (0,)),
        Term(step(1, abs(d) <= w), lambda t, a: 1.0 * (abs(gap(t, a)) <= w), (-w, w)),
        Term(step(1, abs(d) < w), lambda t, a: 1.0 * (abs(gap(t, a)) < w), (-w, w)),
        Term(step(c + 9, d >= 0), lambda t, a: (a + 9) * (gap(t, a) >= 0), (0,)),
        Term(step(c + 9, d > 0), lambda t, a: (a + 9) * (gap(t, a) > 0), (0,)),
        Term(sp.Max(0, w - abs(d)), lambda t, a: np.maximum(0, w - abs(t - a)), (-w, 0, w)),
        Term(sp.exp(-(d**2) / w), lambda t, a: np.exp(-((t - a) ** 2) / w)),
        Term(1 / (1 + d**2), lambda t, a: 1 / (1 + (t - a) ** 2)),
        Term(-sp.log(1 + d**2), lambda t, a: -np.log1p((t - a) ** 2)),
    ])  # fmt: skip


def extra_term(rng):
    """A fixed cost, a prize at one point or on a narrow peak, or ripples."""
    at, size, far = decimal(rng, -3, 3), decimal(rng, 0.1, 2), decimal(rng, -60, 60)
    step = lambda value, holds: sp.Piecewise((value, holds), (0, True))
    return rng.choice([
        Term(sp.S.Zero, lambda a: 0),
        Term(sp.S.Zero, lambda a: 0),
        Term(step(-size, c > at), lambda a: -size * (a > at), (), (at,)),
        Term(step(-size, c >= at), lambda a: -size * (a >= at), (), (at,)),
        Term(step(size, sp.Eq(c, at)), lambda a: size * (a == at), (), (at,)),
        Term(
            3 * size * sp.exp(-(10**6) * (c - far) ** 2),
            lambda a: 3 * size * np.exp(-1e6 * (a - far) ** 2),
            (),
            (far,),
        ),
        Term(sp.cos(7 * c) / 5 - c**2 / 50, lambda a: np.cos(7 * a) / 5 - a**2 / 50),
    ])  # fmt: skip


def random_prior(rng, utility):
    """The problem, its atoms, and its density with the edges between which that is smooth."""
    kind = rng.choice(["table", "draws", "draws", "normal", "atom", "ripple", "gap", "logistic"])
    problem = lambda prior: sr.Problem(utility, prior, state=theta, action=c)
    if kind == "table":
        states = sorted({decimal(rng, -4, 4) for _ in range(rng.randint(1, 6))})
        counts = [rng.randint(1, 3) for _ in states]
        table = {x: sp.Rational(n, sum(counts)) for x, n in zip(states, counts, strict=True)}
        return problem(table), {x: float(p) for x, p in table.items()}, None, ()
    if kind == "draws":
        rows = [decimal(rng, -4, 4) for _ in range(rng.choice([2, 5, 12, 101, 400]))]
        atoms = {x: rows.count(x) / len(rows) for x in rows}
        return sr.Problem.from_draws({"theta": rows}, utility, action=c), atoms, None, ()
    mean, sd, k = decimal(rng, -2, 2), decimal(rng, 0.3, 1.5), rng.randint(2, 6)
    normal = sp.exp(-((theta - mean) ** 2) / (2 * sp.Rational(str(sd)) ** 2))
    bell = lambda t: np.exp(-(((t - mean) / sd) ** 2) / 2)
    edges = mean + sd * np.linspace(-9, 9, 37)
    if kind == "normal":
        return problem(normal), {}, bell, edges
    if kind == "atom":
        place = decimal(rng, -40, 40)
        return problem(sr.Mixture([(0.3, place), (0.7, normal)])), {place: 0.3}, bell, edges
    if kind == "ripple":
        rippled = lambda t: (1 + np.cos(k * t)) * bell(t)
        return problem((1 + sp.cos(k * theta)) * normal), {}, rippled, edges
    if kind == "gap":
        prior = sp.Piecewise((1, (abs(theta) > sd) & (abs(theta) < 2)), (0, True))
        ends = np.r_[np.linspace(-2, -sd, 4), np.linspace(sd, 2, 4)]
        return problem(prior), {}, lambda t: 1.0 * (abs(t) > sd), ends
    logistic = sp.exp(mean - theta) / (1 + sp.exp(mean - theta)) ** 2
    edges = mean + np.r_[-40:-10:5, -10:10:0.5, 10:41:5]
    return problem(logistic), {}, lambda t: np.cosh((t - mean) / 2) ** -2, edges


def random_actions(rng):
    """A set, a test of whether doubles are in it, and its ends."""
    low, high, flags = decimal(rng, -5, 0), decimal(rng, 0.5, 5), [rng.random() < 0.3 for _ in "lr"]
    interval = sp.Interval(low, high, *flags)
    inside = lambda a: (a > low if flags[0] else a >= low) & (a < high if flags[1] else a <= high)
    return rng.choice([
        (None, np.isfinite, ()),
        (None, np.isfinite, ()),
        (interval, inside, (low, high)),
        (
            sp.Union(interval, sp.Interval(6, 7), sp.FiniteSet(-6.5)),
            lambda a: inside(a) | (abs(a - 6.5) <= 0.5) | (a == -6.5),
            (low, high, 6, 7, -6.5),
        ),
        (sp.S.Integers, lambda a: a % 1 == 0, ()),
        (sp.Range(-29, 70, 3), lambda a: np.isin(a, range(-29, 70, 3)), ()),
    ])  # fmt: skip


def expected(actions, main, extra, atoms, density, edges):
    a = np.asarray(actions, float)[:, None]
    total = main.computed(np.array([*atoms]), a) @ np.array([*atoms.values()])
    if density is not None:
        kinks = np.clip(a - np.array(main.offsets), edges[0], edges[-1])
        cuts = np.sort(np.c_[np.tile(edges, (len(a), 1)), kinks])
        halves = np.diff(cuts)[..., None] / 2
        states = (cuts[:, :-1, None] + halves * (1 + NODES)).reshape(len(a), -1)
        masses = density(states) * (halves * WEIGHTS).reshape(len(a), -1)
        share = (1 - sum(atoms.values())) / masses.sum(axis=1)
        total = total + share * (main.computed(states, a) * masses).sum(axis=1)
    return total + extra.computed(a[:, 0])


def members(found):
    """A best action as a double, or some doubles in a range of them."""
    if isinstance(found, sr.Value):
        return [float(found)]
    ((lower, upper),), ((_, left_open, right_open),) = found.intervals, found.shape
    lower, upper = max(float(lower), -FAR), min(float(upper), FAR)
    inner = [lower + share * (upper - lower) for share in (0.5, 0.01, 0.99)]
    return inner + [lower] * (not left_open) + [upper] * (not right_open)


def check(seed: int) -> None:
    rng = random.Random(seed)
    main, extra = main_term(rng), extra_term(rng)
    problem, *belief = random_prior(rng, main.written + extra.written)
    among, allowed, ends = random_actions(rng)
    scan = lambda actions: expected(actions, main, extra, *belief)

    sharp = np.add.outer([*belief[0], *(belief[2] if len(belief[2]) < 9 else ())], main.offsets)
    breaks = np.unique(np.round(np.r_[sharp.ravel(), extra.actions, ends], 9))
    grid = np.r_[np.linspace(-8, 8, 401).round(9), -70:71, breaks, [*belief[0]]]
    limits = np.r_[breaks - BESIDE, breaks + BESIDE, -FAR, FAR]
    grid, limits = grid[allowed(grid)], limits[allowed(limits)]
    on_grid, at_limits = scan(grid), scan(limits) if len(limits) else np.array([-np.inf])
    top = max(on_grid.max(), at_limits.max())
    slack = 1e-9 * (1 + abs(top))
    described = f"seed {seed}: {problem.utility} among {among}"

    try:
        best = problem.best(among)
    except sr.InputError as error:
        if "No action is best" in str(error):
            assert at_limits.max() > top - slack, described
            return
        # Infinitely many integers may tie.
        if among is sp.S.Integers and "Too many" in str(error):
            assert at_limits.max() > top - slack, described
            return
        raise

    actions = np.array([x for found in best for x in members(found)])
    values = scan(actions)
    assert allowed(actions).all(), described
    assert values.min() > top - slack, described
    # In doubles, an action that sits on a step may fall on either side of it.
    if not np.isin(actions[0].round(9), breaks) or not problem.scope.reach.in_doubles:
        assert abs(float(problem.expected_utility(actions[0])) - values[0]) < slack, described
    if belief[1] is None and not problem.utility.has(sp.exp):
        for tied in grid[on_grid > values.max() - 1e-14]:
            is_listed = np.abs(actions - tied).min() < 1e-6
            assert is_listed or any(tied in x for x in best if isinstance(x, sr.Region)), described
