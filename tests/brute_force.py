"""An independent route to the thresholds: doubles on a fine grid, with no symrob in it."""

import numpy as np
import sympy as sp
from scipy.optimize import brentq, linprog, minimize_scalar

theta, c = sp.symbols("theta c", real=True)


def vectorised(expression, *symbols):
    function = sp.lambdify(symbols, expression, ["scipy", "numpy"])

    def quiet(*points):
        with np.errstate(all="ignore"):
            return np.asarray(function(*points), dtype=float) + 0 * points[0]

    return quiet


class Grid:
    """A problem on cells that crowd around 0, and towards the domain's finite ends."""

    def __init__(self, utility, prior, likelihood, a, b, domain, cells=200_000):
        self.a, self.b, self.domain = float(a), float(b), tuple(map(float, domain))
        self.utility = vectorised(utility, theta, c)
        self.prior, self.likelihood = vectorised(prior, theta), vectorised(likelihood, theta)
        self._weight = vectorised(prior * likelihood, theta)
        reach = np.sinh(np.sinh(np.linspace(-3.9, 3.9, cells)))
        near = np.geomspace(1e-13, 1, cells // 20)
        ends = [end + side * near for end, side in zip(self.domain, (1, -1), strict=True)]
        self.edges = np.unique(np.concatenate([reach, *ends, [self.a, self.b]]))
        lower, upper = self.domain
        self.edges = self.edges[(self.edges > lower) & (self.edges < upper)]
        self.x = (self.edges[1:] + self.edges[:-1]) / 2
        mass = np.nan_to_num(self.prior(self.x)) * np.diff(self.edges)
        self.total = mass.sum()
        self.mass = mass / self.total
        self.like = np.nan_to_num(self.likelihood(self.x))
        gain = self.utility(self.x, self.a) - self.utility(self.x, self.b)
        self.psi = np.where(self.like > 0, gain * self.like, 0)
        self.margin = float(np.sum(self.psi[self.mass > 0] * self.mass[self.mass > 0]))

    def weight(self, x):
        inside = (x > self.domain[0]) & (x < self.domain[1])
        return np.where(inside, np.nan_to_num(self._weight(x)), 0) / self.total

    def sup_norm(self, bounds=None):
        edges = np.unique(np.concatenate([self.edges - self.a, self.edges - self.b]))
        t = (edges[1:] + edges[:-1]) / 2
        delta = (self.weight(t + self.a) - self.weight(t + self.b)) * np.diff(edges)
        if bounds is None:
            return self.margin / np.abs(delta).sum()
        u = self.utility(t, 0.0)

        def lower(size):
            return np.clip(u - size * np.sign(delta), *bounds) @ delta

        return brentq(lower, 0, bounds[1] - bounds[0], xtol=1e-14) if lower(0) > 0 else 0.0

    def total_variation(self):
        """Moves mass, from the best states first, to the worst state."""
        lowest = np.nanmin(self.psi)
        if lowest >= 0:
            return np.inf
        order = np.argsort(self.psi)
        order = order[self.mass[order] > 0]
        moved = np.r_[np.cumsum(self.mass[order][::-1])[::-1], 0]
        kept = np.r_[0, np.cumsum(self.psi[order] * self.mass[order])]
        return float(np.interp(0, kept + lowest * moved, moved))

    def density_ratio(self):
        parts = (self.psi * self.mass)[self.mass > 0]
        losses = -parts[parts < 0].sum()
        return parts[parts > 0].sum() / losses if losses else np.inf

    def kullback_leibler(self):
        psi, mass = self.psi[self.mass > 0], self.mass[self.mass > 0]
        if psi.min() >= 0:
            return np.inf
        # The rate is sought in its logarithm, and expm1 keeps the digits of a small divergence.
        top = np.log(200 / -psi.min())
        moment = lambda s: np.expm1(-np.exp(s) * psi) @ mass
        rate = minimize_scalar(moment, bounds=(top - 40, top), options={"xatol": 1e-7}).x
        return -np.log1p(moment(rate))


def joint_margin(grid, size, bounds, reach=30, per_step=60, moved=None):
    """The lowest margin under a shared utility and total variation, on a uniform lattice.

    Every chain is followed across the whole range, with nothing left out or refined. The mass
    that is `moved` is the size, unless it is given.
    """
    moved = size if moved is None else moved
    step = abs(grid.b - grid.a)
    lower, upper = max(grid.domain[0], -reach), min(grid.domain[1], reach)
    width = step / (count := max(per_step, int(step / (upper - lower) * 20_000)))
    x = lower + width * (0.5 + np.arange(count * int(np.ceil((upper - lower) / step))))
    mass = np.where(x < upper, np.nan_to_num(grid.prior(x)), 0) * width / grid.total
    like = np.where(x < upper, np.nan_to_num(grid.likelihood(x)), 0)

    def band(x, action):
        u = grid.utility(x, action)
        return np.clip([u - size, u + size], *bounds)

    psi = like * (band(x, grid.a)[:, None] - band(x, grid.b)[None])
    psi = (psi.transpose(1, 0, 2) if grid.b > grid.a else psi).reshape(2, 2, -1, count)
    mass = mass.reshape(-1, count)

    def dual(level):
        costs, best = mass * np.minimum(psi, level), np.zeros((2, count))
        for k in range(len(mass)):
            best = (best[:, None] + costs[:, :, k]).min(axis=0)
        return moved * level - best.min(axis=0).sum()

    lowest = np.nanmin(grid.like * (band(grid.x, grid.a)[0] - band(grid.x, grid.b)[1]))
    options = {"xatol": 1e-9 * psi.max()}
    return moved * lowest - minimize_scalar(dual, bounds=(lowest, psi.max()), options=options).fun


def total_variation_by_lp(psi, masses):
    """The least mass that must move to make the margin 0, as a linear programme for HiGHS."""
    count = len(psi)
    solved = linprog(
        np.r_[np.ones(count), np.zeros(count)],
        A_ub=[np.r_[-psi, psi]],
        b_ub=[-psi @ masses],
        A_eq=[np.r_[np.ones(count), -np.ones(count)]],
        b_eq=[0],
        bounds=np.c_[np.zeros(2 * count), np.r_[masses, np.ones(count)]],
    )
    return solved.fun if solved.success else np.inf
