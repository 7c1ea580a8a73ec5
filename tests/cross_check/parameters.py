"""A problem with a parameter against the same problem with numbers in it.

`sweep`, `subs`, the closed form, `conditions` and `tipping_points` must all tell one story.
"""

import math
import random
import warnings
from functools import partial

import numpy as np
import sympy as sp

import symrob as sr

theta, c, p = sp.symbols("theta c p", real=True)

RANGES = [(-3, 3), (0, 1), (-1, 2), (0, 60), (-100, 100)]
CLASSES = [sr.TotalVariation(), sr.Contamination(), sr.DensityRatio()]


def bump(x, mean, sd):
    return sp.exp(-((x - mean) ** 2) / (2 * sd**2))


def step(value, holds, otherwise=0):
    return sp.Piecewise((value, holds), (otherwise, True))


class Grammar:
    """Draws the same problem for any `value` of the parameter, which fills one or two slots."""

    def __init__(self, seed, value):
        self.rng, self.value = random.Random(seed), value
        self.span = self.rng.choice(RANGES)
        self.spot = self.decimal(*self.span)  # where narrow features lie
        self.roles = self.rng.sample(["utility", "prior", "likelihood"], self.rng.choice([1, 1, 2]))

    def decimal(self, low, high):
        return sp.Rational(str(round(self.rng.uniform(low, high), self.rng.choice([1, 1, 4]))))

    def slot(self, role, low, high):
        number = self.decimal(low, high)
        return self.value if role in self.roles else number

    def pick(self, *options):
        return self.rng.choice(options)()

    def density(self):
        x, d = partial(self.slot, "prior"), self.decimal
        line, half, unit = None, (0, sp.oo), (0, 1)
        return self.pick(
            lambda: (bump(theta, x(-2, 2), d(0.3, 2)), line),
            lambda: (bump(theta, d(-2, 2), x(0.3, 2)), line),
            lambda: (sp.exp(-abs(theta - x(-1, 1)) / d(0.3, 1)), line),
            lambda: (1 / (1 + (theta / x(0.5, 2)) ** 2) ** 2, line),
            lambda: (
                (1 + x(0, 1) * sp.cos(self.rng.randint(2, 5) * theta)) * bump(theta, 0, 1),
                line,
            ),
            lambda: (sp.Max(0, d(1, 2) - abs(theta - x(-1, 1))), line),
            lambda: (self.mixture(x(0.1, 0.9), self.spot), line),
            lambda: (self.mixture(d(0.1, 0.9), x(-2, 2)), line),
            lambda: (self.mixture(x(0.1, 0.9), bump(theta, self.spot, d(0.1, 0.2))), line),
            lambda: (theta ** (x(1, 3) - 1) * sp.exp(-theta * d(0.5, 2)), half),
            lambda: (theta ** self.rng.randint(0, 2) * sp.exp(-theta * x(0.5, 2)), half),
            lambda: (theta ** x(0, 3) * (1 - theta) ** self.rng.randint(0, 3), unit),
            lambda: (1 + x(-1, 1) * theta, (-1, 1)),
            lambda: (1 - x(-1, 1) * bump(theta, d(0.1, 0.9), d(0.1, 0.2) / 20), unit),
            lambda: (step(3, theta < x(0.1, 0.9), 1), unit),
        )

    def mixture(self, weight, part):
        return sr.Mixture([(weight, part), (1 - weight, bump(theta, 0, self.decimal(1, 20)))])

    def likelihood(self):
        x, d = partial(self.slot, "likelihood"), self.decimal
        if "likelihood" not in self.roles and self.rng.random() < 0.5:
            return 1
        return self.pick(
            lambda: bump(theta, x(-2, 2), d(0.2, 2)),
            lambda: bump(theta, x(-2, 2), d(0.2, 2)),
            lambda: sp.exp(-abs(theta - x(-2, 2))),
            lambda: 1 / (1 + (theta - x(-2, 2)) ** 2),
            lambda: step(1, theta > x(-1, 0.5)),
            lambda: sp.exp(-x(0.1, 2) * theta**2),
        )

    def gain(self):
        x, d = partial(self.slot, "utility"), self.decimal
        return self.pick(
            lambda: theta - x(-1, 1),
            lambda: x(0.5, 2) * theta + d(-1, 1),
            lambda: step(1, theta > x(-1, 1)) - d(0.1, 0.6),
            lambda: step(2, abs(theta - x(-1, 1)) < d(0.1, 1)) - d(0.1, 0.4),
            lambda: sp.Max(0, d(0.5, 2) - abs(theta - x(-1, 1))) - d(0.1, 0.3),
            lambda: bump(theta, x(-1, 1), d(0.1, 1)) - d(0.1, 0.3),
            lambda: d(1, 3) - (theta - x(-1, 1)) ** 2,
            lambda: sp.Min(theta, x(0, 2)) + d(-0.5, 1),
            lambda: d(0.9, 3) - sp.exp(-(theta**2) * abs(x(0.1, 1))) * 2,
            lambda: theta + d(0, 1) + step(-3, abs(x(-1, 1) - self.spot) < d(0.1, 0.4)),
            lambda: theta + d(0, 2) - sp.floor(x(-1, 1)),
            lambda: 1 + theta - 4 * bump(x(-1, 1), self.spot, d(0.1, 0.3)),
        )

    def table(self):
        w, d = self.slot("prior", 0.1, 0.5), self.decimal
        states = sorted({self.spot, d(-2, 0) - sp.Rational(1, 7), d(0.1, 2) + sp.Rational(1, 7)})
        masses = self.pick(
            lambda: [w, sp.S.Half - w, sp.S.Half], lambda: [w**2, 2 * w * (1 - w), (1 - w) ** 2]
        )
        q = self.slot("likelihood", 0.1, 0.9)
        likelihood = self.pick(
            self.likelihood, lambda: dict(zip(states, [q, 1 - q, d(0.1, 1)], strict=True))
        )
        return dict(zip(states, masses, strict=True)), likelihood

    def problem(self):
        """The problem and its two alternatives. All is drawn first, since it may be refused."""
        rng, options = self.rng, {}
        kind = rng.choice(["line"] * 6 + ["table", "table", "draws"])
        if rng.random() < 0.3 and kind != "draws":
            kernel = rng.choice([sp.exp(-abs(theta - c)), bump(theta, c, 1), -abs(theta - c)])
            utility, options = kernel, {"action": c}
            labels = self.decimal(-1, 1), self.slot("utility", 1.1, 3)
        else:
            utility, labels = {"go": self.gain(), "stop": 0}, ("go", "stop")
        if kind == "draws":
            rows = np.random.default_rng(rng.randrange(999)).normal(float(self.spot), 1, 60)
            utility["go"] += self.value / 100 + theta / 1000
            made = partial(sr.Problem.from_draws, {"theta": rows.round(4)}, utility)
        elif kind == "table":
            made = partial(sr.Problem, utility, *self.table(), state=theta, **options)
        else:
            (prior, domain), likelihood = self.density(), self.likelihood()
            made = partial(
                sr.Problem, utility, prior, likelihood, state=theta, domain=domain, **options
            )
        return made(), labels


def quantity(seed, value):
    problem, (first, second) = Grammar(seed, value).problem()
    rng = random.Random(-seed)
    family, size = rng.choice(CLASSES), sp.Rational(rng.randint(1, 6), 20)
    size += int(isinstance(family, sr.DensityRatio))
    per_action = isinstance(first, str) or isinstance(problem.likelihood, dict)
    prefer = partial(problem.prefer, first, over=second)
    return rng.choice([
        lambda: problem.expected_utility(first if isinstance(first, str) else second),
        lambda: problem.expected_utility(first if isinstance(first, str) else second),
        lambda: prefer().margin,
        lambda: prefer().advantage,
        lambda: prefer().probability,
        lambda: prefer().expected_regret,
        lambda: prefer().threshold(prior=family).size,
        lambda: prefer().threshold(prior=family).size,
        lambda: prefer().threshold(utility=sr.SupNorm(per_action=per_action)).size,
        lambda: prefer().worst_case(size, prior=family).margin,
        lambda: problem.posterior_range(theta > sp.Rational(1, 3), family, size)[0],
    ])()  # fmt: skip


def outcome(job):
    """The number, or nan if the input is refused."""
    try:
        return float(job())
    except sr.InputError:
        return math.nan


def same(first, second):
    return bool(np.isclose(first, second, rtol=2e-9, atol=1e-13, equal_nan=True))


def exact(x):
    return sp.Rational(repr(float(x)))


def at(expression, point):
    """A closed form or a condition at a point. SymPy's evalf cannot follow erf far into a tail."""
    decided = {}
    for relation in expression.atoms(sp.Rel):
        gap = (relation.lhs - relation.rhs).xreplace(point)
        sign = outcome(lambda gap=gap: (sr.Value.of(gap) > 0) - (sr.Value.of(gap) < 0))
        decided[relation] = sp.false if math.isnan(sign) else relation.func(int(sign), 0)
    return expression.xreplace(decided).xreplace(point)


def check(seed):
    grammar = Grammar(seed, p)
    points = np.linspace(*grammar.span, 121).round(6)
    near = int(np.argmin(abs(points - float(grammar.spot))))
    whole = np.flatnonzero(points == points.round())
    rng = random.Random(seed)
    chosen = {near, *rng.sample(range(len(points)), 3), *rng.sample(list(whole), 2)}
    value = quantity(seed, p)
    if value.parameters:
        check_value(seed, value, points, sorted(chosen))
    if seed % 2:
        check_flips(seed, grammar.span, [*points[sorted(chosen)], float(grammar.spot)])


def check_value(seed, value, points, chosen):
    repr(value)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*outside the conditions")
        swept = value.sweep({"p": points})
    (symbol,) = value.parameters
    for k in chosen:
        x = exact(points[k])
        truth = outcome(partial(quantity, seed, x))
        found = outcome(partial(value.subs, {symbol: x}))
        # Numbers can simplify an input that has no value, as in 0 * log(0), or lose an argument.
        assert same(found, truth) or math.isnan(found), f"subs {found}, not {truth}, at {x}"
        assert same(swept[k], found), f"sweep {swept[k]}, not {found}, at {x}"
        inside = at(value.conditions, {symbol: x})
        assert bool(inside) != math.isnan(found), f"{value.conditions} is {inside} at {x}"
        if inside and value.by_rule is not None:
            closed = float(sr.Value.of(at(value.by_rule, {symbol: x})))
            assert same(closed, found), f"{value.by_rule} is {closed}, not {found}, at {x}"


def check_flips(seed, span, trials):
    problem, (first, second) = Grammar(seed, p).problem()
    if "p" not in map(str, {*problem.scope.free, *getattr(second, "free_symbols", ())}):
        return
    flips = [float(x) for x in problem.prefer(first, over=second).tipping_points("p", span)]

    def advantage(x):
        numeric, labels = Grammar(seed, exact(x)).problem()
        return np.subtract(*(numeric.expected_utility(label).at_most(25) for label in labels))

    beside = [x + side * 1e-6 * (abs(x) or 1) for x in flips for side in (-1, 1)]
    places = sorted(x for x in {*np.add(trials, 1e-4), *beside} if span[0] < x < span[1])
    gaps = [outcome(partial(advantage, x)) for x in places]
    for x, gap in zip(places, gaps, strict=True):
        assert not (x in beside and math.isnan(gap)), f"the flip next to {x} is refused"
    for k in range(len(places) - 1):
        (a, b), (before, after) = places[k : k + 2], gaps[k : k + 2]
        middles = (
            outcome(partial(advantage, x)) for x in [*np.linspace(a, b, 7), *[0][: int(a < 0 < b)]]
        )
        odd = sum(a < x < b for x in flips) % 2 == 1
        if odd != ((before < 0) != (after < 0)) and min(abs(before), abs(after)) > 1e-20:
            assert any(map(math.isnan, middles)), (
                f"flips {flips}, but {before} at {a}, {after} at {b}"
            )
