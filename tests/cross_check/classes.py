"""Thresholds, worst cases, ranges and witnesses of one random problem, against each other.

Each witness is measured and integrated afresh in NumPy, which shows that the worst margin is
reached. A search on a grid shows that nothing in the neighbourhood does worse.
"""

import random
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from brute_force import c, joint_margin, theta, vectorised
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, xlogy

import symrob as sr

SHARP = 1e-7  # the error of the adaptive quadrature, relative to the mean of |Ψ|
ROUGH = 2e-3  # that of a search on a fixed grid
SHAPES = ("any", "symmetric", "unimodal", "symmetric_unimodal")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


class Case(NamedTuple):
    """A table has states 0, 1, ... as its atoms, no density, and dictionaries for functions."""

    utility: object
    density: sp.Expr
    atoms: dict
    likelihood: object
    actions: tuple
    domain: tuple
    marks: list  # where its functions have kinks, jumps or narrow features
    bounded: bool = True

    @property
    def is_table(self):
        return isinstance(self.utility, dict)

    def problem(self, utility=None):
        utility = self.utility if utility is None else utility
        if self.is_table:
            return sr.Problem(utility, self.atoms, self.likelihood)
        prior = sr.Distribution(self.density, self.atoms) if self.atoms else self.density
        action = None if isinstance(utility, dict) else c
        return sr.Problem(
            utility, prior, self.likelihood, state=theta, action=action, domain=self.domain
        )


def decimal(rng, lower, upper):
    """Half of them have four digits, and the round ones make kinks and atoms coincide."""
    unit = rng.choice([4, 10_000])
    ends = int(np.ceil(lower * unit)), int(upper * unit)
    if ends[0] > ends[1]:
        return decimal(rng, lower, upper)
    return sp.Rational(rng.randint(*ends), unit)


def draw_table(rng):
    states = range(rng.randint(2, 6))
    counts = [rng.choice([0, 1, 1, 2, 5, 1234]) + (state == 0) for state in states]
    prior = {state: sp.Rational(counts[state], sum(counts)) for state in states}
    utility = {name: {state: decimal(rng, 0, 1) for state in states} for name in "AB"}
    likelihood = {state: decimal(rng, 0.1 * (state == 0), 1) for state in states}
    return Case(utility, sp.S.Zero, prior, likelihood, ("A", "B"), (0, 0), [])


def draw_line(rng, atoms=True):
    marks, gaps = [], []

    def place(lower=-1.5, upper=1.5):
        marks.append(decimal(rng, lower, upper))
        return marks[-1]

    def gap(lower, upper):
        gaps.append(decimal(rng, lower, upper))
        gaps.append(-gaps[-1])
        return gaps[-2]

    def bump(narrowest=0.4, widest=1.5):
        return sp.exp(-(((theta - place()) / decimal(rng, narrowest, widest)) ** 2) / 2)

    def steps():
        cuts = sorted({place() for _ in range(rng.randint(1, 3))})
        return sp.Piecewise(*((decimal(rng, 0, 3), theta < cut) for cut in cuts), (1, True))

    def ripple():
        return 1 + rng.choice([1, decimal(rng, 0.3, 1)]) * sp.cos(decimal(rng, 2, 9) * theta)

    domain = rng.choice([(-sp.oo, sp.oo), (-sp.oo, sp.oo), (-2, 3)])
    priors = [
        lambda: bump(),
        lambda: bump() * ripple(),
        lambda: bump() * ripple(),
        lambda: bump() * steps(),
        lambda: bump(0.2, 0.6) + decimal(rng, 0.2, 2) * bump(0.2, 0.6) + bump(),
        lambda: bump() + 30 * bump(0.002, 0.02),
        lambda: sp.exp(-abs(theta - place())),
        lambda: (1 + (theta - place()) ** 2) ** -2,
    ]
    density = rng.choice(priors + [steps, ripple] * (domain[0] != -sp.oo))()
    likelihoods = [
        lambda: sp.S.One,
        lambda: sp.S.One,
        lambda: bump(),
        lambda: 1 / (1 + (theta - place()) ** 2),
        lambda: steps(),
        lambda: bump() + bump(0.005, 0.05),
    ]
    t = theta - c
    bounded = [
        lambda: sp.exp(-abs(t) / decimal(rng, 0.3, 2)),
        lambda: sp.exp(-((t / decimal(rng, 0.5, 2)) ** 2)),
        lambda: 1 / (1 + t**2),
        lambda: sp.Max(0, 1 - abs(t) / gap(0.5, 2)),
        lambda: sp.Piecewise((1, abs(t) < gap(0.2, 1.5)), (0, True)),
        lambda: (sp.exp(-(t**2)) + sp.exp(-(((t - gap(0, 1)) / decimal(rng, 0.01, 0.1)) ** 2))) / 2,
    ]
    unbounded = [lambda: -abs(t), lambda: -(t**2), lambda: -sp.Max(decimal(rng, 1, 3) * t, -t)]
    is_bounded = rng.random() < 0.8
    utility = rng.choice(bounded if is_bounded else unbounded)()
    likelihood = rng.choice(likelihoods)() if is_bounded else bump()
    a = decimal(rng, -1, 1)
    b = a + rng.choice([-1, 1]) * decimal(rng, 0.25, 1.5)
    count = rng.choice([0, 0, 1, 2]) * atoms
    masses = {place(): decimal(rng, 0.05, 1) for _ in range(count)}
    marks += [action + x for action in (a, b) for x in (0, *gaps)]
    return Case(utility, density, masses, likelihood, (a, b), domain, marks, is_bounded)


def exactly(x):
    return sp.Rational(str(x)) if isinstance(x, sp.Float) else x


def at(f, x):
    """A function at an atom, where rounding could carry it across a jump."""
    value = f.get(x) if isinstance(f, dict) else sp.sympify(f).xreplace({theta: exactly(x)})
    return float(value)


def of_action(utility, action):
    return utility[action] if isinstance(utility, dict) else utility.xreplace({c: action})


def jumps(*functions):
    """Where the conditions in a witness, which are linear in the state, change."""
    expressions = [f for f in functions if isinstance(f, sp.Basic)]
    sides = [r.lhs - r.rhs for f in expressions for r in f.atoms(sp.Rel)]
    return [
        float(-side.subs(theta, 0) / slope)
        for side in sides
        if (slope := side.diff(theta)).is_number and slope != 0
    ]


def panels(edges):
    halves = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + halves * (1 + NODES), halves * WEIGHTS


class Reference:
    """A case on Gauss nodes, followed by some atoms. `mass` is the prior's on each."""

    def __init__(self, case, prior=None, utility=None):
        self.case = case
        self.atoms = list({exactly(x): 0 for x in (*case.atoms, *(prior.atoms if prior else ()))})
        changed = [of_action(utility, x) for x in case.actions] if utility is not None else []
        self.edges = np.zeros(1) if case.is_table else self._edges(prior, changed)
        self.x, self.widths = (part.ravel() for part in panels(self.edges))
        raw = self.masses(case.density, case.atoms)
        self.total = raw.sum()
        self.mass = raw / self.total
        self.likelihood = self.values(case.likelihood)
        self.utilities = self.of_both(case.utility)
        self.gain = self.utilities[0] - self.utilities[1]
        self.psi = self.gain * self.likelihood
        self.scale = self.mass @ abs(self.psi)

    def _edges(self, prior, changed):
        """Panels that crowd around each mark, and are halved at the changed utility's kinks."""
        case = self.case
        marks = np.array([*map(float, case.marks), *jumps(prior and prior.density, *changed)])
        near, far = np.geomspace(1e-5, 0.1, 14), np.geomspace(8, 1e16, 300)
        around = (marks[:, None] + np.r_[-near, 0, near]).ravel()
        edges = np.r_[np.linspace(-8, 8, 1601), -far, far, around]
        edges = np.unique(np.clip(edges, *map(float, case.domain)))
        for f in (vectorised(u * case.density, theta) for u in changed):
            for _ in range(12):
                finer = np.sort(np.r_[edges, (edges[1:] + edges[:-1]) / 2])
                whole, halves = ((f(x) * w).sum(axis=1) for x, w in map(panels, (edges, finer)))
                rough = abs(whole - halves[::2] - halves[1::2]) > 1e-13
                if not rough.any():
                    break
                edges = np.union1d(edges, finer[1::2][rough])
        return edges

    def _on_nodes(self, f):
        return np.nan_to_num(vectorised(f, theta)(self.x)) if len(self.x) else self.x

    def values(self, f):
        return np.r_[self._on_nodes(f), [at(f, x) for x in self.atoms]]

    def of_both(self, utility):
        return np.array([self.values(of_action(utility, x)) for x in self.case.actions])

    def masses(self, density, atoms):
        atoms = {exactly(x): float(mass) for x, mass in atoms.items()}
        return np.r_[self._on_nodes(density) * self.widths, [atoms.get(x, 0) for x in self.atoms]]

    @cached_property
    def states(self):
        return np.r_[self.x, list(map(float, self.atoms))]

    def lowest(self, family, size, f):
        """The least mean of f over the members of a class that live on these states."""
        mass, mean = self.mass, self.mass @ f
        if isinstance(family, sr.TotalVariation):
            order = np.argsort(f)
            kept = np.diff(np.minimum(np.cumsum(mass[order]), 1 - size), prepend=0)
            return kept @ f[order] + size * f.min()
        if isinstance(family, sr.DensityRatio):
            return mean + (size - 1) * mass @ np.minimum(f, 0)
        if isinstance(family, sr.KullbackLeibler):
            spread, kept = mass @ abs(f) + 1e-300, mass > 0

            def dual(log_rate):
                rate = np.exp(log_rate) / spread
                return (logsumexp(-rate * f[kept], b=mass[kept]) + size) / rate

            return -minimize_scalar(dual, bounds=(-14, 20), method="bounded").fun
        return (1 - size) * mean + size * self._lowest_added(family, f)

    def _lowest_added(self, family, f):
        if family.shape == "any":
            return f.min()
        # Far panels would swamp the sums, and hold little that nearer ones do not.
        inner = abs(self.edges) < 1e4
        near = np.repeat(inner[1:] & inner[:-1], len(NODES))
        x, widths, f = self.x[near], self.widths[near], f[: len(near)][near]
        centre, ends = float(family.centre), self.edges[inner][0] + np.r_[0, np.cumsum(widths)]
        other = np.full_like(x, centre) if family.shape == "unimodal" else 2 * centre - x
        usable = (other > x[0]) & (other < x[-1]) & (abs(x - centre) > 1e-3)
        if family.shape == "symmetric":
            # The higher of the two nearest values is safe at a jump.
            after = np.searchsorted(x, other[usable])
            return (f[usable] + np.maximum(f[after - 1], f[after])).min() / 2
        areas = np.interp([x[usable], other[usable]], ends, np.r_[0, np.cumsum(f * widths)])
        return ((areas[0] - areas[1]) / (x - other)[usable]).min()

    def band(self, norm, size):
        limits = list(map(float, norm.limits))
        return np.clip(self.utilities + [[-size], [size]], *limits)


class Lattice:
    """What `joint_margin` asks of a problem."""

    def __init__(self, reference):
        case = reference.case
        self.a, self.b = map(float, case.actions)
        self.domain, self.total = tuple(map(float, case.domain)), reference.total
        self.utility = vectorised(case.utility, theta, c)
        self.prior = vectorised(case.density, theta)
        self.likelihood = vectorised(case.likelihood, theta)
        self.x, self.like = reference.x, reference.likelihood


def assert_close(found, expected, tolerance, what):
    assert found == expected or abs(found - expected) <= tolerance, (what, found, expected)


def prior_distance(family, size, reference, mass):
    """The size of the smallest neighbourhood that is seen to hold these masses."""
    stated = reference.mass
    if isinstance(family, sr.DensityRatio):
        ratios = mass[stated > 1e-200] / stated[stated > 1e-200]
        assert ratios.min() > 1 - SHARP
        assert mass[stated == 0].sum() < SHARP
        return ratios.max()
    assert_close(mass.sum(), 1, SHARP, "the worst prior's mass")
    if isinstance(family, sr.TotalVariation):
        return abs(mass - stated).sum() / 2
    if isinstance(family, sr.KullbackLeibler):
        return xlogy(mass[stated > 0], mass[stated > 0] / stated[stated > 0]).sum()
    added = mass - (1 - min(size, 1)) * stated
    assert added.min() > -SHARP, "more than the size is taken away"
    if family.shape != "any":
        offsets, count = reference.states - float(family.centre), len(reference.x)
        if "symmetric" in family.shape:
            assert_close(added @ np.tanh(offsets), 0, SHARP, "the contamination's skew")
        if "unimodal" in family.shape:
            density = added[:count] / reference.widths
            wide = reference.widths > 1e-10
            rises = np.diff(density[wide]) * np.sign(offsets[:count][wide][1:])
            across = np.diff(np.sign(offsets[:count][wide])) != 0
            assert rises[~across].max() < SHARP * (1 + density[wide].max())
            assert added[count:] @ abs(offsets[count:]) < SHARP
    return added.sum()


def check_witness(case, outcome, norm, family, size, margin, tolerance, is_tight):
    """It lies in the neighbourhood, at its edge if `is_tight`, and has the margin."""
    prior, utility = outcome.prior if family else None, outcome.utility if norm else None
    reference = Reference(case, prior, utility)
    mass, utilities, distances = reference.mass, reference.utilities, {}
    if family:
        mass = reference.masses(prior.density, prior.atoms)
        limit = min(size, float(family.sizes[1]))
        distances["prior"] = prior_distance(family, size, reference, mass), limit
    if norm:
        utilities = reference.of_both(utility)
        modest = abs(reference.utilities) < 1e6  # Doubles would lose the change beside the rest.
        distances["utility"] = abs(utilities - reference.utilities)[modest].max(), size
        lower, upper = map(float, norm.limits)
        assert lower - SHARP <= utilities.min() <= utilities.max() <= upper + SHARP
        if not norm.per_action:
            shift = sp.Rational(7, 13)
            moved = reference.values(
                utility.xreplace({theta: theta + shift, c: case.actions[0] + shift})
            )
            assert reference.mass @ abs(moved - utilities[0]) < SHARP
    for name, (distance, limit) in distances.items():
        assert distance <= limit * (1 + tolerance) + SHARP, (name, distance, limit)
        if is_tight:
            assert_close(distance, limit, limit * tolerance + SHARP, f"the distance of the {name}")
    psi = (utilities[0] - utilities[1]) * reference.likelihood
    scale = reference.scale + mass @ abs(psi)
    assert_close(mass @ psi, margin, tolerance * scale, "the witness's margin")


def check_nothing_is_worse(reference, norm, family, size, margin):
    case, scale = reference.case, reference.scale + abs(margin)
    if norm and not norm.per_action:
        if case.atoms:
            return
        lattice, bounds = Lattice(reference), tuple(map(float, norm.limits))
        if family and size >= 1:
            return
        found = joint_margin(lattice, size, bounds, reach=12, moved=size if family else 0)
        # The lattice cuts across jumps, and leaves out the far tails.
        scale = 3 * (scale + size * reference.mass @ reference.likelihood)
    else:
        low, high = reference.band(norm, size) if norm else reference.utilities
        psi = (low - high) * reference.likelihood
        share = family and min(size, float(family.sizes[1]))
        found = reference.lowest(family, share, psi) if family else reference.mass @ psi
    assert found >= margin - ROUGH * scale, ("a member is worse", found, margin)


def check_range(reference, family, size, margin):
    """At each end of the gain's range, a worst case of the gain less that end is 0."""
    case = reference.case
    first, second = (of_action(case.utility, x) for x in case.actions)
    gain = {x: first[x] - second[x] for x in first} if case.is_table else first - second
    ends = [float(end) for end in case.problem().posterior_range(gain, family, size)]
    assert ends[0] <= ends[1] + SHARP
    if abs(margin) > SHARP * reference.scale:
        assert (ends[0] > 0) == (margin > 0), ("the range's sign", ends, margin)
    for side, end in zip((1, -1), ends, strict=True):
        if not np.isfinite(end):
            continue
        excess = side * (reference.gain - end) * reference.likelihood
        scale = reference.scale + reference.mass @ abs(excess)
        assert reference.lowest(family, size, excess) > -ROUGH * scale, ("a mean lies beyond", end)
        # A step inwards, some prior must have its mean further out.
        inner = sp.Rational(repr(end + side * 1e-4 * (1 + abs(end))))
        if reference.mass @ (side * (reference.gain - float(inner)) * reference.likelihood) > SHARP:
            go = (
                {x: side * (gain[x] - inner) for x in gain}
                if case.is_table
                else side * (gain - inner)
            )
            preference = case.problem({"go": go, "stop": 0}).prefer("go")
            assert preference.worst_case(size, prior=family).margin < 0, ("none reaches", end)


def draw_neighbourhood(rng):
    kind = rng.choices(["prior", "utility", "separate", "chained"], [13, 3, 2, 2])[0]
    is_table = kind != "chained" and rng.random() < 0.25
    case = draw_table(rng) if is_table else draw_line(rng, atoms=kind != "chained")
    shape = "any" if is_table else rng.choice(SHAPES)
    centre = None if shape == "any" else decimal(rng, -1.5, 1.5)
    families = [sr.TotalVariation(), sr.Contamination(shape, centre)]
    bounds = rng.choice([None, (0, 1)]) if case.bounded else None
    if kind == "prior":
        # Tilts are slow to integrate on a line, so they are drawn less often there.
        families += [sr.DensityRatio(), sr.KullbackLeibler()]
        return case, None, rng.choices(families, [4, 8, 3, 4 if is_table else 1])[0]
    if kind == "utility":
        return case, sr.SupNorm(bounds, per_action=is_table or rng.random() < 0.3), None
    if kind == "separate":
        return case, sr.SupNorm(bounds, per_action=True), rng.choice(families)
    return case, sr.SupNorm(bounds), families[0]


def check_case(case, norm, family, size):
    reference = Reference(case)
    if case.atoms and not case.is_table:
        factor = sp.Rational(f"{1 / reference.total:.12g}")
        atoms = {x: factor * mass for x, mass in case.atoms.items()}
        reference = Reference(case := case._replace(density=factor * case.density, atoms=atoms))
    stated = reference.mass @ reference.psi
    if stated < 0:
        case = case._replace(actions=case.actions[::-1])
        reference, stated = Reference(case), -stated
    if stated <= SHARP * reference.scale + 1e-14:
        return  # Doubles cannot say which alternative to prefer.
    preference = case.problem().prefer(case.actions[0], over=case.actions[1])
    threshold = preference.threshold(norm, family)
    least = float(threshold.neighbourhood.sizes[0])
    tipping = float(threshold.size)
    tolerance = max(SHARP, 10.0 ** (1 - threshold.digits))
    if least < tipping < np.inf:
        at_threshold = preference.worst_case(threshold.size.at_most(15), norm, family)
        there = at_threshold.margin
        # A margin that rests on few digits cannot be told from 0 here, and says so.
        if threshold.digits >= 15:
            assert_close(
                float(there), 0, 100 * SHARP * reference.scale, "the margin at the threshold"
            )
        check_nothing_is_worse(reference, norm, family, tipping, 0)
        if threshold.attained:
            check_witness(case, threshold, norm, family, tipping, 0, tolerance, is_tight=True)
    size = size + least
    worst = preference.worst_case(size, norm, family)
    margin, size = float(worst.margin), float(size)
    if size < tipping:
        assert margin >= 0, ("reversed below the threshold", size, tipping, margin)
    elif size > tipping and not (norm and getattr(family, "centre", None) is not None):
        assert margin < 0, ("not reversed above the threshold", size, tipping, margin)
    if np.isfinite(margin):
        check_nothing_is_worse(reference, norm, family, size, margin)
        tolerance = max(SHARP, 10.0 ** (1 - worst.margin.digits))
        check_witness(case, worst, norm, family, size, margin, tolerance, is_tight=False)
    # Each step towards a range under tilts is a search of its own, which takes seconds on a line.
    if not norm and (case.is_table or not isinstance(family, sr.KullbackLeibler) or size < 0.03):
        check_range(reference, family, size, margin)


def check(seed: int) -> None:
    rng = random.Random(seed)
    case, norm, family = draw_neighbourhood(rng)
    size = decimal(rng, 0.01, rng.choice([0.1, 0.3, 1]))
    check_case(case, norm, family, size * (5 if isinstance(family, sr.DensityRatio) else 1))
